// Plain dense linear algebra, on views that the host can touch.
#pragma once

#include "hetlin/view.h"

// The routines below take FP64. This returns the view itself if it is FP64, or else a widened copy.
// Like tensor cores, it cuts off the bits that TF32 lacks.
View widened(View view);
// Frees a copy that `widened` made. If it was written, its numbers are first rounded back.
void narrow_back(View view, View wide, bool written);

// c += alpha a b
void reference_gemm(View c, double alpha, View a, View b);

// b = T^-1 b, for a triangle T of `a`.
typedef struct {
    bool upper, unit;
} TriangleKind;
void reference_trsm(View b, View a, TriangleKind kind);

// P a = L U, for `a` stored by columns, with pivots counted from 1; `pivots` may be NULL, for no
// pivoting. Returns the first column whose pivot is zero, counted from 1, or else 0.
int reference_getrf(View a, int64_t *pivots);
