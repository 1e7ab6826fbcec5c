// hetlin model: what the schedule would achieve at stated rates.
#include "bench/model/model.h"
#include "commands.h"

ExitStatus command_model(Job *job, CommonOptions options, const char *machine_path,
                         const GivenAssumptions *given) {
    Error ignored = {0};
    const bool ok = job->all.rank > 0 || model_sweep(job, options, machine_path, given);
    return group_agree(job->all, ok, &ignored) ? EXIT_PASSED : EXIT_BAD_INPUT;
}
