// The operations as plain loops, which share no code with any device. All views are on the host.
#pragma once

#include "hetlin/operation.h"

// Does any operation of one device but OP_GETRF. Returns how far from this result a correct
// device may be in any element: 0 where it must match bit for bit.
double reference_run(const Operation *operation);

// Rounding may change the pivots, so a factorization is judged by what it means: valid pivots,
// no multiplier above 1, and P original = L U to within rounding.
bool reference_accepts_factors(View original, View factors, View pivots, Error *why);
