// How the ranks of a node divide the CPU time that their cgroups allow.
#pragma once

#include "machine.h"

// The share of rank `me`, if each rank could use `cores[rank]` of the `all_cores` that they have.
QuotaShare share_quotas(const RankOffer *offers, const int *cores, int ranks, int me,
                        int all_cores);
