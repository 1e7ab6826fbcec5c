// A test's index is a number in mixed radix, with one digit for each list.
#include "input.h"

// Outermost first.
enum {
    PRECISION,
    GRID,
    ORDER,
    NB,
    SPLIT,
    PANEL,
    HOST_CORES,
    DEPTH,
    BCAST,
    RFACT,
    PFACT,
    NBMIN,
    NDIV,
    AXES
};

typedef struct {
    int along[AXES];
} Position;

static Position extent(const Request *request) {
    Position counts = {{
        [PRECISION] = request->precision.count,
        [GRID] = request->p.count,
        [ORDER] = request->n.count,
        [NB] = request->nb.count,
        [SPLIT] = request->split.count,
        [PANEL] = request->panel.count,
        [HOST_CORES] = request->host_cores.count,
        [DEPTH] = request->depth.count,
        [BCAST] = request->bcast.count,
        [RFACT] = request->rfact.count,
        [PFACT] = request->pfact.count,
        [NBMIN] = request->nbmin.count,
        [NDIV] = request->ndiv.count,
    }};
    if (request->first_variant_only)
        for (int axis = DEPTH; axis < AXES; axis++)
            counts.along[axis] = 1;
    return counts;
}

int64_t sweep_length(const Request *request) {
    Position counts = extent(request);
    int64_t length = 1;
    // Stopping past the limit keeps the product from overflowing; request_read refuses it.
    for (int axis = 0; axis < AXES && length <= MAX_TESTS; axis++)
        length *= counts.along[axis];
    return length;
}

int64_t sweep_variants(const Request *request) {
    const Position counts = extent(request);
    int64_t variants = 1;
    for (int axis = DEPTH; axis < AXES; axis++)
        variants *= counts.along[axis];
    return variants;
}

TestCase sweep_test(const Request *request, int64_t index) {
    Position counts = extent(request);
    int at[AXES];
    for (int axis = AXES - 1; axis >= 0; axis--) {
        at[axis] = (int)(index % counts.along[axis]);
        index /= counts.along[axis];
    }
    TestCase test = {
        .n = request->n.values[at[ORDER]],
        .sizing = request->sizings[at[ORDER]],
        .precision = (Format)request->precision.values[at[PRECISION]],
        .guard = request->guard,
        .nb = request->nb.values[at[NB]],
        .p = (int)request->p.values[at[GRID]],
        .q = (int)request->q.values[at[GRID]],
        .column_major = request->column_major,
        .split = request->split.values[at[SPLIT]],
        .panel = request->panel.values[at[PANEL]],
        .host_cores = (int)request->host_cores.values[at[HOST_CORES]],
    };
    static const char fact_letters[] = "LCR";
    snprintf(test.variant, sizeof test.variant, "W%c%d%d%c%d%c%d", test.column_major ? 'C' : 'R',
             (int)request->depth.values[at[DEPTH]], (int)request->bcast.values[at[BCAST]],
             fact_letters[request->rfact.values[at[RFACT]]], (int)request->ndiv.values[at[NDIV]],
             fact_letters[request->pfact.values[at[PFACT]]], (int)request->nbmin.values[at[NBMIN]]);
    return test;
}
