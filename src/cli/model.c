// hetlin model: what the schedule would achieve at stated rates.
#include "bench/model/model.h"
#include "commands.h"

ExitStatus command_model(Job *job, const Request *request) {
    Error ignored = {0};
    const bool ok = job->all.rank > 0 || model_sweep(job, request);
    return group_agree(job->all, ok, &ignored) ? EXIT_PASSED : EXIT_BAD_INPUT;
}
