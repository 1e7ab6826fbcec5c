// What the figures rest on, beyond what was measured.
#include "estimate.h"

static void add(json_t *list, const char *sentence) {
    json_array_append_new(list, json_string(sentence));
}

static void add_general(json_t *list, const Workload *workload) {
    add(list, "The instances are as fast as the recorded machine.");
    if (workload->instances != workload->hosts)
        add(list,
            "--instances differs from the record's hosts; the run time is not scaled for it.");
    add(list, "Billing is by the second. Booting, generating and checking the matrix, storage and "
              "traffic are left out.");
}

static void add_saving(json_t *list, const Estimate *estimate) {
    const Workload *workload = &estimate->workload;
    if (!can_save(workload)) {
        add(list, "The test has no save time, so each interruption starts the run over. To price "
                  "checkpoints, give --save-time or record a run with --checkpoint DIR.");
        return;
    }
    add(list, "An interruption comes without notice, stops all instances, and loses the work since "
              "the last save that is wholly on disk. Every save takes the same time.");
    if (workload->write.origin == ASSUMED)
        add(list, "A save is on disk as soon as computing goes on.");
    if (workload->resume.origin == ASSUMED)
        add(list, "No resume was measured, so one takes as long as writing a save; --resume-time "
                  "sets it.");
    if (estimate->has_given_interval && estimate->given_interval < write_lag(workload))
        add(list,
            "The given interval is lengthened, so that each save is on disk before the next.");
}

static void add_replay(json_t *list, const Estimate *estimate) {
    const Period *period = &estimate->bids.period;
    add(list, "In the replay you pay the market price, not the bid, and are interrupted only while "
              "the price exceeds the bid. The provider may also take instances back for lack of "
              "capacity, which no price history shows.");
    add(list, "Prices will behave as they did. A bid must meet the deadline from every start that "
              "was replayed, and its figures are the means over those starts.");
    if (period->until - period->from < period->deadline)
        add(list, "The history is shorter than the deadline, so its last price holds on.");
    if (estimate->history.assumes_utc)
        add(list, "Times without an offset are in UTC.");
    if (estimate->history.has_more_pages)
        add(list, "The history has a NextToken, so it is only one page of AWS's answer; leave out "
                  "--max-items and --no-paginate to get it all.");
    if (estimate->bids.thinned)
        add(list, "The history has too many different prices to try each as a bid; an even "
                  "selection was tried.");
}

json_t *list_assumptions(const Estimate *estimate) {
    json_t *list = json_array();
    add_general(list, &estimate->workload);
    if (estimate->has_on_demand)
        add(list, "On demand, the run is never interrupted and never saves.");
    if (estimate->has_spot)
        add(list, "At the given rate, each instance is interrupted independently and at random, "
                  "also while it saves or resumes. The spot price is constant.");
    if (estimate->has_spot || estimate->has_history) {
        add_saving(list, estimate);
        add(list, estimate->workload.restart.origin == ASSUMED
                      ? "New instances are up at once; --restart-time sets a wait."
                      : "The wait for new instances is not billed.");
    }
    if (estimate->has_history)
        add_replay(list, estimate);
    return list;
}
