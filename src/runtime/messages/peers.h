// What the files of this folder share.
#pragma once

#include "messages.h"

// Copies a message from the GPU of the rank at this position of the grid, by ROUTE_PEER.
Operation pull_from(const Messenger *self, int row, int column, View target);
