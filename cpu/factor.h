// LU of a tall panel, on the CPU.
#pragma once

#include "panel_threads.h"

enum { LEAF_WIDTH = 8 };

typedef struct {
    _Alignas(128) double magnitude;
    int64_t row;
} Candidate;

// Runs an OP_GETRF, with the calling thread as the crew's leader. `candidates` has one entry per
// thread, and `row` room for a row of the target.
void factor_panel(PanelThreads *panel_threads, const Operation *operation, Candidate *candidates,
                  double *row);

// One pass over some rows of a leaf, which finishes column j - 1 and prepares column j:
//   leaf(:, j - 1) *= scale;  leaf(:, j) -= leaf(:, 0 .. j - 1) × u;
// then finds column j's first entry of largest magnitude. With j = leaf.columns it only scales.
Candidate leaf_pass(View leaf, int64_t j, double scale, const double *u);
