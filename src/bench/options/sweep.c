// Numbers the tests of a sweep as nested loops would reach them: one loop for each SweepAxis, and
// inside those, one for each of netlib's lists.
#include "parser.h"

// netlib's lists, outermost first.
enum { DEPTH, BCAST, RFACT, PFACT, NBMIN, NDIV, NETLIB_LISTS };

static const IntegerList *netlib_list(const NetlibTuning *netlib, int list) {
    return (const IntegerList *[]){&netlib->depth, &netlib->bcast, &netlib->rfact,
                                   &netlib->pfact, &netlib->nbmin, &netlib->ndiv}[list];
}

// Stopping past the limit keeps a product from overflowing; request_read refuses such a sweep.
static int64_t times(int64_t length, int count) {
    return smaller(length, MAX_TESTS + 1) * count;
}

int64_t sweep_variants(const Sweep *sweep) {
    int64_t variants = 1;
    for (int list = 0; list < NETLIB_LISTS && !sweep->netlib.first_variant_only; list++)
        variants = times(variants, netlib_list(&sweep->netlib, list)->count);
    return variants;
}

int64_t sweep_length(const Sweep *sweep) {
    int64_t length = sweep_variants(sweep);
    for (SweepAxis axis = FIRST_AXIS; axis < AXIS_END; axis++)
        length = times(length, sweep->count[axis]);
    return length;
}

// Writes the token of the report's T/V column, such as WR11C2R4.
static void name_variant(const NetlibTuning *netlib, int64_t variant, TestCase *test) {
    static const char fact_letters[] = "LCR";
    int value[NETLIB_LISTS];
    for (int list = NETLIB_LISTS - 1; list >= 0; list--) {
        const IntegerList *values = netlib_list(netlib, list);
        value[list] = (int)values->values[variant % values->count];
        variant /= values->count;
    }
    snprintf(test->variant, sizeof test->variant, "W%c%d%d%c%d%c%d", test->column_major ? 'C' : 'R',
             value[DEPTH], value[BCAST], fact_letters[value[RFACT]], value[NDIV],
             fact_letters[value[PFACT]], value[NBMIN]);
}

TestCase sweep_test(const Sweep *sweep, int64_t index) {
    TestCase test = sweep->common;
    const int64_t variants = sweep_variants(sweep);
    name_variant(&sweep->netlib, index % variants, &test);
    index /= variants;
    int64_t item[AXIS_END] = {0};
    for (SweepAxis axis = AXIS_END - 1; axis >= FIRST_AXIS; axis--) {
        item[axis] = index % sweep->count[axis];
        index /= sweep->count[axis];
    }
    for (const Option *option = option_table; option->name; option++)
        if (option->axis != NOT_SWEPT)
            value_copy(option, &sweep->values[item[option->axis]], &test);
    return test;
}

int sweep_most_ranks(const Sweep *sweep, int available) {
    int most = 1;
    for (int i = 0; i < sweep->count[AXIS_GRID]; i++)
        most = (int)larger(most, test_ranks(&sweep->values[i], available));
    return most;
}

bool sweep_fits_job(const Sweep *sweep, const char *input_path, int ranks, Error *why) {
    const bool from_file = sweep->from_fields[AXIS_GRID];
    for (int i = 0; i < sweep->count[AXIS_GRID]; i++) {
        const TestCase *grid = &sweep->values[i];
        const int needed = test_ranks(grid, ranks);
        if (needed > ranks)
            return fail(why,
                        "%s%s: the grid %dx%d needs %d ranks and the job has %d; start it with "
                        "mpiexec -n %d, or give another --grid",
                        from_file ? input_path : "--grid", from_file ? ": lines 11 and 12" : "",
                        grid->p, grid->q, needed, ranks, needed);
    }
    return true;
}
