// hetlin cost: what a recorded run would cost on demand and on spot.
#include "base/files.h"
#include "commands.h"

#include <errno.h>

static bool write_json(const Estimate *estimate, const char *path, Error *why) {
    OutputFile file;
    return (output_file_prepare(&file, path) &&
            output_file_write(&file, estimate_write_json, estimate)) ||
           fail(why, "cannot write %.400s: %s", path, strerror(errno));
}

static bool price_record(const Record *record, CostOptions options, Error *why) {
    Estimate *estimate = estimate_open(record, options.market, options.save_interval, why);
    if (!estimate)
        return false;
    const char *json_path = options.json_path;
    if (strcmp(json_path, "-") != 0)
        estimate_print(stdout, estimate);
    const bool ok = (!*json_path || write_json(estimate, json_path, why)) &&
                    estimate_check_deadline(estimate, why);
    estimate_close(estimate);
    return ok;
}

ExitStatus command_cost(CostOptions options, Error *why) {
    Record record;
    const bool ok =
        record_read(options.record_path, &record, why) && price_record(&record, options, why);
    record_free(&record);
    return ok ? EXIT_PASSED : EXIT_BAD_INPUT;
}
