// MPI does not start while some host or link is dead, and no rank can ask another before it has. So
// a thread says that this is what the job is waiting for.
#include "base/units.h"
#include "state.h"

// MPI cannot say yet, so this goes by the launcher's variables. Of two ranks, one should be alive.
static bool is_among_first_ranks(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                        "SLURM_PROCID"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const char *rank = getenv(names[i]);
        if (rank)
            return strtol(rank, NULL, 10) < 2;
    }
    return false;
}

typedef struct {
    Ticker ticker;
    double began;
} StartWatch;

static void *warn_if_late(void *context) {
    StartWatch *self = context;
    while (ticker_wait(&self->ticker))
        if (clock_seconds() - self->began >= USUAL_PATIENCE) {
            say(stderr,
                "hetlin: warning: MPI has not started after %s; some host of the job, or its "
                "link, may be down",
                format_seconds(USUAL_PATIENCE).text);
            break;
        }
    return NULL;
}

bool watchdog_start_job(Job *job, FailureHandler on_failure, Error *why) {
    StartWatch watch = {.began = clock_seconds()};
    if (is_among_first_ranks())
        ticker_start(&watch.ticker, warn_if_late, &watch);
    const bool started = job_start(job, on_failure, why);
    ticker_stop(&watch.ticker);
    return started;
}
