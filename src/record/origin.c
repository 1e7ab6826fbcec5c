// Which job and which ranks a saved test's figures belong to.
#include "saved.h"

bool saved_is_from_earlier_job(const json_t *test) {
    return json_is_true(json_object_get(test, "from_earlier_job"));
}

bool saved_is_resumed(const json_t *test) {
    return json_object_get(test, "resumed_from_step") != NULL;
}

bool saved_ran_here(const json_t *test) {
    return !saved_is_from_earlier_job(test) && !saved_is_resumed(test);
}

double saved_last_seconds(const json_t *test) {
    return saved_number(test, "seconds") -
           saved_number(json_object_get(test, "checkpoint"), "earlier_seconds");
}

const json_t *saved_parts(const json_t *test) {
    return json_object_get(test, saved_is_from_earlier_job(test) ? "earlier_ranks" : "ranks");
}

static int64_t grid_size(const json_t *test) {
    return json_integer_value(json_object_get(test, "p")) *
           json_integer_value(json_object_get(test, "q"));
}

int64_t saved_rank_count(const SavedRecord *record, const json_t *test) {
    return saved_is_from_earlier_job(test)
               ? larger(json_array_size(saved_parts(test)), grid_size(test))
               : (int64_t)json_array_size(machine_ranks(record));
}

int64_t saved_idle_ranks(const SavedRecord *record, const json_t *test) {
    if (!saved_parts(test))
        return larger(saved_rank_count(record, test) - grid_size(test), 0);
    int64_t idle = 0;
    size_t index;
    const json_t *part;
    json_array_foreach(saved_parts(test), index, part) {
        idle += *saved_text(part, "sits_out") != '\0';
    }
    return idle;
}
