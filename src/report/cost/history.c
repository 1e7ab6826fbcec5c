// From a file's bytes to each zone's prices in order of time.
#include "reading.h"

static const FileKind HISTORY_FILE = {"price history", 32};

static bool read_text(Reading *reading, char *text) {
    const char first = text[strspn(text, " \t\r\n")];
    return first == '{' || first == '[' ? read_aws_history(reading, text)
                                        : read_csv_history(reading, text);
}

static int by_zone_and_time(const void *a, const void *b) {
    const PriceChange *first = a, *second = b;
    if (first->zone != second->zone)
        return first->zone - second->zone;
    return first->time != second->time ? compare_numbers(first->time, second->time)
                                       : first->line - second->line;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const Zone *)a)->name, ((const Zone *)b)->name);
}

// Pages and downloads that overlap repeat entries, which is harmless if they agree.
static bool drop_repeats(Reading *reading) {
    History *history = reading->history;
    int kept = 1;
    for (int i = 1; i < history->count; i++) {
        const PriceChange change = history->changes[i], before = history->changes[kept - 1];
        reading->line = change.line;
        if (change.zone != before.zone || change.time != before.time)
            history->changes[kept++] = change;
        else if (change.price != before.price)
            return fail_here(reading, "two prices at one instant: %.10g here, and %.10g on line %d",
                             change.price, before.price, before.line);
    }
    history->count = kept;
    return true;
}

static bool arrange(Reading *reading) {
    History *history = reading->history;
    if (history->count == 0)
        return fail(reading->why, "%.400s holds no prices", reading->path);
    qsort(history->changes, history->count, sizeof(PriceChange), by_zone_and_time);
    if (!drop_repeats(reading))
        return false;
    for (int i = 0; i < history->count; i++) {
        Zone *zone = &history->zones[history->changes[i].zone];
        if (zone->count++ == 0)
            zone->changes = &history->changes[i];
    }
    qsort(history->zones, history->zone_count, sizeof(Zone), by_name);
    return true;
}

bool history_read(const char *path, History *history, Error *why) {
    *history = (History){0};
    char *text = text_file_load(path, HISTORY_FILE, why);
    if (!text)
        return false;
    history->changes = new_array(MAX_PRICES, sizeof(PriceChange));
    Reading reading = {.path = path, .line = 1, .history = history, .why = why};
    const bool read = read_text(&reading, text) && arrange(&reading);
    free(text);
    return read;
}

void history_free(History *history) {
    free(history->changes);
    *history = (History){0};
}
