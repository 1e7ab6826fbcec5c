// Which rank drives which GPU.
#pragma once

#include "topology.h"

typedef struct {
    int index;   // into the rank's own offer, or -1
    int sharers; // ranks that drive that GPU, this one included
} GpuChoice;

// One choice for each rank. The caller frees them.
GpuChoice *choose_gpus(const Machine *machine, const RankOffer *offers, int ranks);
