// The rig's cores.
#pragma once

#include "context.h"

// Collective over the node. Divides its GPUs for the whole job, and its cores as for the sweep's
// largest grid.
void divide_node(RankContext *ctx, const Sweep *sweep);
// Not collective. Puts those cores in the profile, once the rank's GPU and settings are known.
void describe_cores(RankContext *ctx);
// Not collective. Pins the calling thread to these of the rank's cores.
void pin_to(const RankContext *ctx, CoreSpan span);
