// Faults found and faults planted. They are kept as the record has them, hosts and GPUs spelled
// out, since they must outlast the job.
#include "base/text.h"
#include "record/record_json.h"
#include "record/saved.h"
#include "report.h"
#include "safeguards.h"

enum { MOST_SUSPECTS_PRINTED = 8 };

static json_t *list_at(json_t **list) {
    return *list = *list ? *list : json_array();
}

static json_t *suspect_json(const RankProfile *profile, int rank, unsigned devices) {
    static const char *const names[] = {
        [1 << HOST] = "cpu", [1 << GPU] = "gpu", [1 << HOST | 1 << GPU] = "either"};
    json_t *gpu = devices >> GPU & 1
                      ? json_pack("{so ss ss}", "model", text_json(profile->gpu.model), "uuid",
                                  profile->gpu.uuid, "pci_address", profile->gpu.pci_address)
                      : json_null();
    return json_pack("{si so ss so}", "rank", rank, "host", text_json(profile->host), "device",
                     names[devices], "gpu", gpu);
}

void add_fault(TestResult *result, const JobProfile *job, Range steps, double excess,
               const unsigned *devices) {
    json_t *ranks = json_array(), *suspects = json_array();
    for (int rank = 0; rank < job->ranks; rank++)
        if (devices[rank]) {
            json_array_append_new(ranks, json_integer(rank));
            json_array_append_new(suspects,
                                  suspect_json(&job->profiles[rank], rank, devices[rank]));
        }
    json_array_append_new(list_at(&result->lists.faults),
                          json_pack("{sI sI so so so}", "step", (json_int_t)steps.end - 1,
                                    "first_step", (json_int_t)steps.first, "excess",
                                    number_json(excess), "ranks", ranks, "suspects", suspects));
}

// A fault is listed when it is asked for, and its entry completed when it has been planted.
void add_injection(TestResult *result, const Injection *injection, Flip flip) {
    json_t *list = list_at(&result->lists.injected);
    json_t *entry = json_pack("{sI si ss si sI ss}", "step", (json_int_t)injection->step, "rank",
                              injection->rank, "site", site_name(injection->site), "bit",
                              injection->bit, "entry", (json_int_t)injection->entry, "format",
                              format_name(site_format(injection->site, result->test.precision)));
    json_t *asked = json_copy(entry);
    if (flip.done)
        json_object_update_new(
            entry, json_pack("{ss so so}", "device", flip.place == GPU ? "gpu" : "cpu", "before",
                             number_json(flip.before), "after", number_json(flip.after)));
    size_t index = 0;
    while (index < json_array_size(list) && !json_equal(json_array_get(list, index), asked) &&
           !json_equal(json_array_get(list, index), entry))
        index++;
    if (index == json_array_size(list))
        json_array_append_new(list, entry);
    else
        json_array_set_new(list, index, entry);
    json_decref(asked);
}

static void print_suspect(FILE *stream, const char *prefix, const json_t *suspect) {
    const json_t *gpu = json_object_get(suspect, "gpu");
    String devices = {0};
    if (strcmp(saved_text(suspect, "device"), "gpu") != 0)
        string_append(&devices, "", "its CPU or memory");
    if (json_is_object(gpu))
        string_append(&devices, ", or ", "its %s, %s, at %s", saved_text(gpu, "model"),
                      saved_text(gpu, "uuid"), saved_text(gpu, "pci_address"));
    say(stream, "%s  suspect: rank %.0f on %s: %s", prefix, saved_number(suspect, "rank"),
        saved_text(suspect, "host"), devices.text);
}

static void print_fault(FILE *stream, const char *prefix, const json_t *fault) {
    const json_t *suspects = json_object_get(fault, "suspects");
    const double first = saved_number(fault, "first_step"), last = saved_number(fault, "step");
    if (first == last)
        say(stream, "%sThe guard found a fault in step %.0f.", prefix, last);
    else
        say(stream, "%sThe guard found a fault in steps %.0f to %.0f.", prefix, first, last);
    for (size_t i = 0; i < json_array_size(suspects) && i < MOST_SUSPECTS_PRINTED; i++)
        print_suspect(stream, prefix, json_array_get(suspects, i));
    if (json_array_size(suspects) > MOST_SUSPECTS_PRINTED)
        say(stream, "%s  and %zu more, which the record lists", prefix,
            json_array_size(suspects) - MOST_SUSPECTS_PRINTED);
}

void print_last_fault(FILE *stream, const TestResult *result) {
    const json_t *faults = result->lists.faults;
    print_fault(stream, "hetlin: ", json_array_get(faults, json_array_size(faults) - 1));
}

void print_faults(FILE *stream, const TestResult *result, bool quiet) {
    size_t index;
    const json_t *item;
    json_array_foreach(result->lists.injected, index, item) {
        say(stream, "%s: step %.0f, rank %.0f, site %s, bit %.0f.",
            json_object_get(item, "device")
                ? "A fault was injected, so this is no valid score"
                : "A fault was to be injected, but the test did not run its step",
            saved_number(item, "step"), saved_number(item, "rank"), saved_text(item, "site"),
            saved_number(item, "bit"));
    }
    json_array_foreach(result->lists.faults, index, item) {
        print_fault(stream, "", item);
    }
    const GuardHistory *history = &result->guard;
    if (history->faults > 0 && result->status != TEST_FAILED)
        say(stream, "The test was repaired, and its time includes the work that was lost.");
    else if (history->faults == 0 && history->checks > 0 && !quiet)
        say(stream, "Guard: no fault in %lld check%s; the largest error was %.2g of its tolerance.",
            (long long)history->checks, plural(history->checks), history->closest);
}

void put_faults(json_t *test, const TestResult *result) {
    const GuardHistory *history = &result->guard;
    if (result->lists.injected)
        json_object_set(test, "injected", result->lists.injected);
    if (result->test.guard == 0 && history->checks == 0)
        return;
    json_t *faults = result->lists.faults ? json_deep_copy(result->lists.faults) : json_array(),
           *fault;
    size_t index;
    json_array_foreach(faults, index, fault) {
        json_object_set_new(
            fault, "repaired",
            json_boolean(result->status == TEST_PASSED || result->status == TEST_UNCHECKED));
    }
    json_object_update_new(test, json_pack("{so s{sI sf sf}}", "faults", faults, "guard", "checks",
                                           (json_int_t)history->checks, "seconds", history->seconds,
                                           "closest", history->closest));
}
