// The list of parameters at the head of netlib's report.
#pragma once

#include "record/test_case.h"

// Lines 26 to 31 of an HPL.dat, which only the report's header repeats.
enum { FIELD_SWAP, FIELD_SWAP_THRESHOLD, FIELD_L1, FIELD_U, FIELD_EQUIL, FIELD_ALIGN, LAST_FIELDS };

typedef struct {
    int count;
    const int64_t *values;
} HplValues;

typedef struct {
    HplValues n, nb, p, q; // AUTOMATIC stands for the first test's value
    bool column_major;
    HplValues pfact, nbmin, ndiv, rfact, bcast, depth;
    bool first_variant_only;
    const long *last_fields; // LAST_FIELDS of them
} HplParameters;

void print_parameters(FILE *stream, const HplParameters *parameters, const TestCase *first);
