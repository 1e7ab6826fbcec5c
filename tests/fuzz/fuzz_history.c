// The input is a price history, which is read and replayed. Its length picks the options.
#include "harness.h"
#include "report/cost/cost.h"

static const char RECORD[] =
    "{\"format\": 1, \"software\": {\"hetlin\": \"0\"}, \"machine\": {\"ranks\": [{\"host\": "
    "\"a\"}]},"
    "\"threshold\": 16, \"simulated\": false, \"tests\": [{\"n\": 100000, \"nb\": 1, \"p\": 1,"
    "\"q\": 1, \"variant\": \"\", \"precision\": \"fp64\", \"settings\": {}, \"status\": "
    "\"passed\","
    "\"seconds\": 7200}]}";
static const char *const OPTIONS[] = {
    "--deadline 8h --save-time 3m --restart-time 5m --checkpoint-every 20m --price 4",
    "--deadline 3h --instances 4",
    "--deadline 100h --save-time 1s --resume-time 1h",
    "--deadline 1h",
};

static Record record;
static Request *requests[COUNT_OF(OPTIONS)];

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    const Path path = write_scratch("run.json", RECORD, strlen(RECORD));
    for (int i = 0; i < COUNT_OF(OPTIONS); i++)
        requests[i] = request_of("cost %s --price-history %s %s", path.text,
                                 scratch_path("prices").text, OPTIONS[i]);
    const bool opened = record_read(requests[0]->records.paths[0], &record, &(Error){0});
    assert(opened);
    return 0;
}

size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room, unsigned seed) {
    return mutate_json(data, size, room, seed);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    write_scratch("prices", data, size);
    const Request *request = requests[size % COUNT_OF(OPTIONS)];
    Error why = {0};
    Estimate *estimate =
        estimate_open(&record, &request->market, request->run.checkpoint_seconds, &why);
    if (!estimate) {
        assert(*why.text);
        return 0;
    }
    estimate_print(stdout, estimate);
    estimate_write_json(stdout, estimate);
    // The highest bid is never interrupted, whatever the prices.
    const bool has_time = request->market.deadline_seconds >= record.tests.items[0].seconds;
    const bool in_time = estimate_check_deadline(estimate, &why);
    assert(in_time == has_time);
    estimate_close(estimate);
    return 0;
}
