// hetlin tune: the search, and its two files.
#include "bench/tune/tune.h"
#include "base/output_file.h"
#include "commands.h"

#include <errno.h>
#include <string.h>

typedef struct {
    const JobProfile *job;
    Request *request;
    bool grid_is_free;
    OutputFile file;
} Product;

static bool cannot_write(const Request *request, Error *why) {
    return fail(why, "cannot write %s: %s", request->product_path, strerror(errno));
}

static bool open_outputs(Product *product, TuningSetup *setup, Error *why) {
    Request *request = product->request;
    if (!*request->product_path || strcmp(request->product_path, "-") == 0)
        return fail(why, "tune needs a file for its result, as in: hetlin tune -o HPL.dat");
    if (!*request->json_path)
        snprintf(request->json_path, MAX_PATH, "%.*s.json", MAX_PATH - 6, request->product_path);
    if (!check_overwrites(request, why))
        return false;
    if (!output_file_prepare(&product->file, request->product_path))
        return cannot_write(request, why);
    setup->stream = request->quiet || strcmp(request->json_path, "-") == 0 ? NULL : stdout;
    setup->record = record_open(run_settings(request), product->job, why);
    return setup->record != NULL;
}

static bool write_input(FILE *stream, const void *contents) {
    const Product *product = contents;
    char title[128];
    snprintf(title, sizeof title, "Tuned by hetlin " HETLIN_VERSION " for %d rank%s%s",
             product->job->ranks, plural(product->job->ranks),
             job_is_simulated(product->job) ? ", on a simulated GPU" : "");
    request_write(stream, product->request, title);
    if (product->grid_is_free)
        fputs("hetlin: --grid auto\n", stream);
    return !ferror(stream);
}

static bool deliver(Product *product, const TestCase *chosen, FILE *stream, Error *why) {
    Request *request = product->request;
    product->grid_is_free = request->p.values[0] == AUTOMATIC && product->job->ranks > 1;
    request->p.values[0] = chosen->p;
    request->q.values[0] = chosen->q;
    if (!output_file_write(&product->file, write_input, product))
        return cannot_write(request, why);
    if (stream)
        say(stream, "Wrote %s, with N = %lld, NB = %lld and grid %dx%d. The runs are in %s.",
            request->product_path, (long long)chosen->n, (long long)chosen->nb, chosen->p,
            chosen->q, request->json_path);
    return true;
}

ExitStatus command_tune(RankContext *ctx, Request *request) {
    const Job *job = ctx->job;
    const bool writes = job->all.rank == 0;
    Product product = {.job = &ctx->job_profile, .request = request};
    TuningSetup setup = {.deadline = job->began + request->budget_seconds};
    Error why = {0};
    const bool ready = has_enough_ranks(request, job->all.size, &why) &&
                       (!writes || open_outputs(&product, &setup, &why));
    if (!group_agree(job->all, ready, &why))
        return reject(job, &why);
    if (writes)
        print_warnings(request, &ctx->job_profile);

    TestCase chosen;
    ExitStatus status = tune(ctx, request, &setup, &chosen, &why);
    if (status == EXIT_PASSED &&
        !group_agree(job->all, !writes || deliver(&product, &chosen, setup.stream, &why), &why))
        status = EXIT_BAD_INPUT;
    if (status != EXIT_PASSED)
        reject(job, &why);
    const bool saved =
        group_agree(job->all, !writes || record_close_after(setup.record, status), &why);
    return saved || status != EXIT_PASSED ? status : EXIT_BAD_INPUT;
}
