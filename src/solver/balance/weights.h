// Weights for a grid whose seats are taken.
#pragma once

#include "placement.h"

// Sets the placement's weights, pace and flags, so that the slowest rank finishes as early as can
// be found while no rank's share exceeds its room. If the rooms cannot hold the matrix, the weights
// overfill them evenly, and the pace is far below that of any placement that fits.
void weigh(Placement *placement, const Standing *standings);
