// What checkpoints did for a test, in the report and in the record.
#include "record/record_json.h"
#include "report.h"
#include "safeguards.h"

void print_saves(FILE *stream, const TestResult *result, bool quiet) {
    const SaveHistory *history = &result->saves;
    if (was_resumed(result))
        say(stream, "This test was resumed from step %lld. Its time is the sum of %lld parts.",
            (long long)history->resumed_step, (long long)history->parts);
    if (history->saves > 0 && !quiet)
        say(stream, "Checkpoints: %lld, of %s in all, which cost %s", (long long)history->saves,
            format_bytes(history->bytes).text, format_seconds(history->lost_seconds).text);
}

static json_t *measured(double value) {
    return value > 0 ? number_json(value) : json_null();
}

void put_saves(json_t *test, const TestResult *result) {
    const SaveHistory *history = &result->saves;
    if (history->parts == 0)
        return;
    const double attempts = (double)(history->saves + history->failed_saves);
    json_object_set_new(
        test, "checkpoint",
        json_pack(
            "{sI sI sI sf so so so so sI sf so}", "saves", (json_int_t)history->saves,
            "failed_saves", (json_int_t)history->failed_saves, "bytes",
            (json_int_t)fmin(history->bytes, 0x1p62), "lost_seconds", history->lost_seconds,
            "save_seconds", measured(history->saves > 0 ? history->lost_seconds / attempts : 0),
            "write_seconds", measured(history->write_seconds / (double)larger(history->saves, 1)),
            "interval_seconds", measured(history->interval_seconds), "resume_seconds",
            measured(history->resume_seconds), "parts", (json_int_t)history->parts,
            "earlier_seconds", history->earlier_seconds, "resumed_from_column",
            was_resumed(result) ? json_integer(history->resumed_column) : json_null()));
    if (was_resumed(result))
        json_object_set_new(test, "resumed_from_step", json_integer(history->resumed_step));
}
