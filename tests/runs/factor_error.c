// Takes hetlin's arguments and factors as it would. For each test it prints the precision, then
// ‖(A - LU) v‖ for those factors, and for the factors of a plain serial LU in the same format.
#include "bench/driver/test_run.h"
#include "bench/options/request.h"
#include "hetlin/generator.h"

// Whole, by rows.
typedef struct {
    int64_t n;
    double *entries;
} Square;

static Square mixed_matrix(int64_t n) {
    const Square a = {n, new_array(n * n, sizeof(double))};
    uint64_t state = 100;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < n; i++) {
            state = 6364136223846793005U * state + 1;
            const double entry = 0.5 - (double)state * 0x1p-64;
            a.entries[i * n + j] += i == j ? 0 : entry;
            a.entries[i * n + i] += i == j ? 0 : fabs(entry);
        }
    return a;
}

// By the format's digits alone, with no limit to the exponent: what scaling should achieve.
static float shortened(Format precision, float value) {
    int exponent;
    const double fraction = frexpf(value, &exponent), unit = unit_roundoff(precision);
    return (float)ldexp(rint(fraction / unit) * unit, exponent);
}

// row(columns) -= factors(terms) × rows(terms, columns), summed first.
static void subtract(float *row, const float *factors, const float *rows, int64_t n, Range terms,
                     Range columns, float *restrict sums) {
    memset(sums, 0, n * sizeof *sums);
    for (int64_t k = terms.first; k < terms.end; k++)
        for (int64_t j = columns.first; j < columns.end; j++)
            sums[j] += factors[k] * rows[k * n + j];
    for (int64_t j = columns.first; j < columns.end; j++)
        row[j] -= sums[j];
}

static Square reference_factors(Square a, int64_t nb, Format precision) {
    const int64_t n = a.n;
    float *lu = new_array(n * n, sizeof *lu), *narrow = new_array(n * n, sizeof *narrow);
    float *sums = new_array(n, sizeof *sums);
    for (int64_t i = 0; i < n * n; i++)
        lu[i] = (float)a.entries[i];
    for (Range block = range_piece(0, nb, n); block.first < n;
         block = range_piece(block.end, nb, n))
        for (int64_t i = block.first; i < n; i++) {
            float *row = lu + i * n;
            const Range terms = {block.first, smaller(i, block.end)}, trailing = {block.end, n};
            memset(sums, 0, n * sizeof *sums);
            for (int64_t k = block.first; k < block.end; k++) {
                row[k] = (row[k] - sums[k]) / (k < i ? lu[k * n + k] : 1);
                for (int64_t j = k + 1; k < i && j < block.end; j++)
                    sums[j] += row[k] * lu[k * n + j];
            }
            if (i < block.end)
                subtract(row, row, lu, n, terms, trailing, sums);
            const Range operand = i < block.end ? trailing : block;
            for (int64_t j = operand.first; j < operand.end; j++)
                narrow[i * n + j] = shortened(precision, row[j]);
            if (i >= block.end)
                subtract(row, narrow + i * n, narrow, n, block, trailing, sums);
        }
    const Square factors = {n, new_array(n * n, sizeof(double))};
    for (int64_t i = 0; i < n * n; i++)
        factors.entries[i] = lu[i];
    free(lu);
    free(narrow);
    free(sums);
    return factors;
}

// It frees the factors.
static double error_of(Square a, Square factors) {
    const int64_t n = a.n;
    double *v = new_array(2 * n, sizeof *v), *uv = v + n, squares = 0;
    for (int64_t i = 0; i < n; i++)
        v[i] = generator_entry(generator_state(7 * n * n + i), 1, 0);
    for (int64_t i = 0; i < n; i++) {
        double error = 0;
        for (int64_t j = i; j < n; j++)
            uv[i] += factors.entries[i * n + j] * v[j];
        for (int64_t j = 0; j < n; j++)
            error += a.entries[i * n + j] * v[j] - (j < i ? factors.entries[i * n + j] * uv[j] : 0);
        squares += (error - uv[i]) * (error - uv[i]);
    }
    free(v);
    free(factors.entries);
    return sqrt(squares);
}

// A row at a time, by way of the host's buffer for U.
static Square gather_factors(const Problem *problem, const Grid *grid) {
    const Layout *layout = problem->layout;
    const Storage *storage = problem->storage;
    const Square factors = {layout->n, new_array(layout->n * layout->n, sizeof(double))};
    const View row = view_rows(storage->update.u12.at[HOST], range_from(0, 1));
    for (int64_t i = 0; i < axis_size(&layout->rows); i++) {
        Sequence sequence = sequence_begin(problem->scheduler, QUEUE_FETCH, PHASE_SETUP);
        for (Place place = 0; place < PLACE_COUNT; place++)
            enqueue(&sequence, op_copy(view_columns(row, storage->stored[place]),
                                       storage_block(storage, place, range_from(i, 1),
                                                     storage->stored[place])));
        sequence_finish(&sequence);
        for (int64_t j = 0; j < axis_local(&layout->columns, layout->n); j++)
            factors.entries[axis_global(&layout->rows, i) * layout->n +
                            axis_global(&layout->columns, j)] = view_get(row, 0, j);
    }
    group_reduce(grid->all, REDUCE_SUM, factors.entries, layout->n * layout->n);
    return factors;
}

static void measure(RankContext *ctx, TestCase test) {
    TestRun run;
    test_run_plan(ctx, test, &run);
    test = run.plan.test;
    Grid grid = grid_open(ctx->job, true, run.plan.rank_map.position);
    const Devices devices = {ctx->team.cpu, ctx->gpu, grid.network};
    if (run.result.status != TEST_PLANNED ||
        !storage_allocate(&run.plan.storage, devices, &run.result.reason))
        job_fail(ctx->job, &run.result.reason);
    Layout layout =
        layout_create(test.n, test.nb, run.plan.rank_map.position, method_for(test.precision));
    const MessageBuffers buffers = storage_message_buffers(&run.plan.storage);
    Messenger messenger = messenger_create(grid.position, &buffers);
    const Endpoint mine = {ctx->gpu, run.plan.storage.stored[GPU].first, ctx->job->all.rank,
                           ctx->routes};
    if (!messenger_connect(&messenger, &grid, mine, &run.result.reason))
        job_fail(ctx->job, &run.result.reason);
    const Problem problem = {devices,
                             scheduler_open(devices, (SchedulerObserver){0}),
                             &layout,
                             .storage = &run.plan.storage,
                             .messenger = &messenger,
                             .sends_narrow = has_two_bytes(test.precision)};
    generate_tables(&problem);
    generate_matrix(&problem, &grid);
    lu_solve(&problem, &(Strategy){.split = test.split,
                                   .panel = ctx->gpu ? test.panel : PANEL_ON_CPU,
                                   .rates = rank_rates(ctx)});

    const Square a = mixed_matrix(test.n);
    const double error = error_of(a, gather_factors(&problem, &grid));
    if (grid.all.rank == 0)
        printf("%s %e %e\n", format_name(test.precision), error,
               error_of(a, reference_factors(a, test.nb, test.precision)));
    free(a.entries);
    scheduler_close(problem.scheduler);
    messenger_disconnect(&messenger, &grid, ctx->gpu);
    messenger_destroy(&messenger);
    layout_destroy(&layout);
    storage_release(&run.plan.storage, devices);
    grid_close(&grid);
    test_run_discard(&run);
}

static void complain(void *context, const Error *why) {
    (void)context;
    fprintf(stderr, "%s\n", why->text);
}

int main(int argc, char **argv) {
    static Request request;
    Error why;
    Job job;
    RankContext ctx;
    blas_prepare_environment();
    Machine *machine = machine_open(&why);
    if (!job_start(&job, (FailureHandler){.fail = complain}, &why) || !machine ||
        !request_read(argc, argv, &request, &why) ||
        !rank_open(&ctx, &job, machine, rank_setup(&request), &why))
        job_fail(&job, &why);
    for (int64_t index = 0; index < sweep_length(&request.sweep); index++)
        measure(&ctx, sweep_test(&request.sweep, index));
    rank_close(&ctx);
    job_end(&job, EXIT_PASSED);
    machine_close(machine);
    return 0;
}
