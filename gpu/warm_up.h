// What the first use of a GPU costs whatever the test: loading hetlin's own kernels, and starting
// each stream. It also shows early whether this build has code for this GPU.
#pragma once

#include "context.h"

// Leaves its work in flight, and its memory to the context.
bool warm_up(Context *context, Error *why);
