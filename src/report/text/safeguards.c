// What checkpoints and ABFT did in a test, and a burn-in's verdict on the nodes.
#include "report.h"

enum { MOST_SUSPECTS_LISTED = 8, MOST_NODES_LISTED = 16 };

void print_saves(FILE *stream, const RecordedTest *test, bool quiet) {
    const RecordedSaves *saves = &test->checkpoint;
    if (is_resumed(test))
        say(stream, "This test was resumed from step %lld. Its time is the sum of %lld parts.",
            (long long)test->resumed_from_step, (long long)saves->parts);
    if (saves->saves > 0 && !quiet)
        say(stream, "Checkpoints: %lld, of %s in all, which cost %s", (long long)saves->saves,
            format_bytes((double)saves->bytes).text, format_seconds(saves->lost_seconds).text);
}

static void print_suspect(FILE *stream, const char *prefix, const Suspect *suspect) {
    const SuspectGpu *gpu = &suspect->gpu;
    String devices = {""};
    if (!same_string(suspect->device, "gpu"))
        string_append(&devices, "", "its CPU or memory");
    if (gpu->exists)
        string_append(&devices, ", or ", "its %s, %s, at %s", gpu->model, gpu->uuid,
                      gpu->pci_address);
    say(stream, "%s  suspect: rank %lld on %s: %s", prefix, (long long)suspect->rank, suspect->host,
        devices.text);
}

static void print_fault(FILE *stream, const char *prefix, const RecordedFault *fault) {
    const long long first = fault->first_step, last = fault->step;
    if (first == last)
        say(stream, "%sThe guard found a fault in step %lld.", prefix, last);
    else
        say(stream, "%sThe guard found a fault in steps %lld to %lld.", prefix, first, last);
    for (int i = 0; i < smaller(fault->suspects.count, MOST_SUSPECTS_LISTED); i++)
        print_suspect(stream, prefix, &fault->suspects.items[i]);
    if (fault->suspects.count > MOST_SUSPECTS_LISTED)
        say(stream, "%s  and %d more, which the record lists", prefix,
            fault->suspects.count - MOST_SUSPECTS_LISTED);
}

void print_last_fault(FILE *stream, RecordedFaults faults) {
    print_fault(stream, "hetlin: ", &faults.items[faults.count - 1]);
}

void print_faults(FILE *stream, const RecordedTest *test, bool quiet) {
    FOR_EACH(injection, test->injected)
        say(stream, "%s: step %lld, rank %lld, site %s, bit %lld.",
            was_injected(injection)
                ? "A fault was injected, so this is no valid score"
                : "A fault was to be injected, but the test did not run its step",
            (long long)injection->step, (long long)injection->rank, injection->site,
            (long long)injection->bit);
    FOR_EACH(fault, test->faults)
        print_fault(stream, "", fault);
    if (test->faults.count > 0 && !has_status(test, TEST_FAILED))
        say(stream, "The test was repaired, and its time includes the work that was lost.");
    else if (test->faults.count == 0 && test->guard.checks > 0 && !quiet)
        say(stream, "Guard: no fault in %s; the largest error was %.2g of its tolerance.",
            format_count(test->guard.checks, "check").text, test->guard.closest);
}

String burn_in_evidence(const BurnInNode *node) {
    const bool has_peers = isfinite(node->against_peers), has_start = isfinite(node->against_start);
    String facts = format_count(node->faults, "fault");
    if (has_peers)
        string_append(&facts, ", ", "%.0f%% of its peers' rate", 100 * node->against_peers);
    if (has_start)
        string_append(&facts, ", ", "%.0f%% of its first runs' rate", 100 * node->against_start);
    if (!has_peers && !has_start && same_string(node->verdict, "sound"))
        string_append(&facts, "; ", "its rate was not compared");
    FOR_EACH(reason, node->reasons)
        string_append(&facts, "; ", "%s", *reason);
    return facts;
}

void print_burn_in(FILE *stream, const RecordedBurnIn *burn_in) {
    int unlisted_sound = 0, unjudged = 0;
    say(stream, "Burn-in, after %lld tests, of which %lld ended in a wrong answer:",
        (long long)burn_in->tests, (long long)burn_in->wrong_answers);
    FOR_EACH(node, burn_in->nodes) {
        if (same_string(node->verdict, "sound") && burn_in->nodes.count > MOST_NODES_LISTED)
            unlisted_sound++;
        else if (!same_string(node->verdict, "not judged") || unjudged++ < MOST_NODES_LISTED)
            say(stream, "  %s is %s: %s", node->host, node->verdict, burn_in_evidence(node).text);
    }
    if (unjudged > MOST_NODES_LISTED)
        say(stream, "  %d more nodes are not judged", unjudged - MOST_NODES_LISTED);
    if (unlisted_sound > 0)
        say(stream, "  %d nodes are sound", unlisted_sound);
    if (burn_in->changed_answers > 0)
        say(stream, "  The fingerprint changed in %lld tests, which names no node.",
            (long long)burn_in->changed_answers);
    else if (burn_in->changed_answers == 0)
        say(stream, "  No fingerprint changed.");
}
