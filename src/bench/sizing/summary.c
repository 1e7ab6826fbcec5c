// Plans a test from a summary of the ranks, which need not be this job's.
#include "report/text/report.h"
#include "sizing.h"

#include <math.h>

// A node's ranks divide its memory as they divide its work.
Sketch sketch_of_job(const RankContext *ctx, int ranks) {
    const Job *job = ctx->job;
    const double rate = job->all.rank < ranks ? rank_rate_at_split(ctx, AUTOMATIC) : 0;
    const double node_rate = group_reduce_one(job->node, REDUCE_SUM, rate),
                 bytes = rank_node_bytes(ctx);
    const double gpu_bytes = (double)ctx->profile.gpu_budget;
    const Means mine = {.rates = rank_rates(ctx),
                        .threads = ctx->team.roles.compute.count,
                        .host_bytes = rate > 0 ? bytes * rate / node_rate : 0,
                        .gpu_bytes = gpu_bytes,
                        .shared_bytes = rank_gpu_is_integrated(ctx) ? gpu_bytes : 0};
    Sketch sketch = {.count = job->all.rank == 0 ? (int)smaller(ranks, job->all.size) : 0};
    sketch.ranks = new_array(job->all.rank == 0 ? job->all.size : 0, sizeof mine);
    group_gather(job->all, &mine, sketch.ranks, sizeof mine);
    return sketch;
}

void sketch_destroy(Sketch *sketch) {
    free(sketch->ranks);
}

// The mean of the grid's ranks, but the least memory where weights cannot move work to the roomy.
static Means typical_rank(const Sketch *sketch, int ranks, bool weighted) {
    const int count = (int)smaller(sketch->count, ranks);
    Means mean = {0};
    double least_bytes = INFINITY;
    for (const Means *rank = sketch->ranks; rank < sketch->ranks + count; rank++) {
        for (Place place = 0; place < PLACE_COUNT; place++)
            mean.rates.multiply[place] += rank->rates.multiply[place] / count;
        mean.rates.link += rank->rates.link / count;
        mean.threads = (int)larger(mean.threads, rank->threads);
        mean.host_bytes += rank->host_bytes / count;
        mean.gpu_bytes += rank->gpu_bytes / count;
        mean.shared_bytes += rank->shared_bytes / count;
        least_bytes = fmin(least_bytes, total_bytes(rank));
    }
    if (!weighted)
        mean.host_bytes = fmax(least_bytes - mean.gpu_bytes + mean.shared_bytes, 0);
    return mean;
}

NominalCapacity sketch_capacity(const Sketch *sketch, int ranks) {
    const Means rank = typical_rank(sketch, ranks, true);
    return (NominalCapacity){ranks, ranks * rank.rates.multiply[HOST],
                             ranks * rank.rates.multiply[GPU], ranks * rank.gpu_bytes};
}

// Every rank is taken to have the buffers of the first, which has the most.
static StorageShape plan_first_rank(const Means *rank, const TestCase *test, Storage *storage) {
    StorageShape shape = storage_shape((Devices){.cpu = &(CpuDevice){.threads = rank->threads}},
                                       (int64_t)rank->gpu_bytes, &rank->rates, test,
                                       grid_position(0, test->p, test->q, false));
    shape.host_part = 0;
    storage_plan(storage, &shape);
    return shape;
}

double sketch_gpu_buffers(const Sketch *sketch, const TestCase *test) {
    const Means rank = typical_rank(sketch, test->p * test->q, true);
    Storage storage;
    plan_first_rank(&rank, test, &storage);
    return (double)(storage.bytes[GPU] - view_room(storage.matrix.at[GPU]));
}

TestResult sketch_plan(const Sketch *sketch, const JobOptions *job, TestCase test) {
    const int ranks = test_ranks(&test, sketch->count);
    const NominalCapacity capacity = sketch_capacity(sketch, ranks);
    const Means rank = typical_rank(sketch, ranks, job->balance.kind == BALANCE_AUTO);
    choose_defaults(&capacity, &test);
    Storage storage;
    const StorageShape shape = plan_first_rank(&rank, &test, &storage);

    const int64_t element = matrix_element_bytes(test.precision);
    const int64_t buffers =
        storage.bytes[HOST] + storage.bytes[GPU] - shape.rows * shape.columns * element;
    TestResult result = {.test = test,
                         .memory_bytes = test.n * (test.n + 1) * element + buffers * ranks,
                         .fit = FIT_NO};
    const double need =
        host_need(&storage, rank.threads) + fmin((double)storage.bytes[GPU], rank.shared_bytes);
    if (need > rank.host_bytes)
        fail(&result.reason, "a rank needs %s of host memory and has %s", format_bytes(need).text,
             format_bytes(rank.host_bytes).text);
    else if (storage.bytes[GPU] > shape.gpu_budget)
        fail(&result.reason, "a rank's buffers at this NB exceed its GPU's %s",
             format_bytes(rank.gpu_bytes).text);
    else
        result.fit = FIT_YES;
    return result;
}
