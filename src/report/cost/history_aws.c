// A history as aws ec2 describe-spot-price-history writes it, or its list alone.
#include "reading.h"

#include "base/text.h"

enum { MOST_NAMES_LISTED = 5 };

// Jansson keeps no positions, so the text is followed alongside: entries hold no objects, and so
// each starts at the next brace.
typedef struct {
    const json_t *json;
    const char *start;
    int line;
} Entry;

static void move_to_next_brace(Entry *entry, const char *from) {
    const char *brace = strchr(from, '{');
    if (!brace)
        return;
    entry->line += count_line_ends(entry->start, brace);
    entry->start = brace;
}

// Also points the reading at the key's line, or at the entry's if the key is absent.
static const json_t *visit_key(Reading *reading, const Entry *entry, const char *key) {
    char quoted[32];
    const int length = snprintf(quoted, sizeof quoted, "\"%s\"", key);
    const char *found = memmem(entry->start, 1 + strcspn(entry->start + 1, "{}"), quoted, length);
    reading->line = entry->line + (found ? count_line_ends(entry->start, found) : 0);
    return json_object_get(entry->json, key);
}

static bool read_name(Reading *reading, const Entry *entry, const char *key, const char **name) {
    const json_t *value = visit_key(reading, entry, key);
    *name = saved_text(entry->json, key);
    return !value || (json_is_string(value) && strlen(*name) < MAX_MARKET_NAME) ||
           fail_name(reading, key);
}

static String list_names(const json_t *list, const char *key) {
    json_t *seen = json_object(), *entry;
    String names = {""};
    size_t index;
    json_array_foreach(list, index, entry) {
        const char *name = saved_text(entry, key);
        if (json_object_get(seen, name))
            continue;
        json_object_set_new(seen, name, json_null());
        if (json_object_size(seen) <= MOST_NAMES_LISTED)
            string_append(&names, ", ", "'%.40s'", name);
    }
    if (json_object_size(seen) > MOST_NAMES_LISTED)
        string_append(&names, " ", "and %zu more", json_object_size(seen) - MOST_NAMES_LISTED);
    json_decref(seen);
    return names;
}

static bool read_kind(Reading *reading, const json_t *list, const Entry *entry) {
    for (Trait trait = 0; trait < TRAIT_COUNT; trait++) {
        const char *name;
        if (!read_name(reading, entry, trait_key(trait), &name))
            return false;
        if (strcmp(name, keep_trait(reading, trait, name)) != 0)
            return fail_mixture(reading, trait, list_names(list, trait_key(trait)).text);
    }
    return true;
}

// A string as it is, and any other value as JSON spells it.
static bool read_value(Reading *reading, const Entry *entry, const char *key, String *spelled) {
    const json_t *value = visit_key(reading, entry, key);
    *spelled = (String){""};
    if (!value)
        return fail_here(reading, "entry %d has no %s", reading->history->count + 1, key);
    if (json_is_string(value))
        string_append(spelled, "", "%s", json_string_value(value));
    else
        json_dumpb(value, spelled->text, sizeof spelled->text - 1, JSON_ENCODE_ANY);
    return true;
}

static bool read_entry(Reading *reading, const json_t *list, const Entry *entry) {
    const char *zone_key = json_object_get(entry->json, "AvailabilityZone") ? "AvailabilityZone"
                                                                            : "AvailabilityZoneId";
    const char *zone;
    String time, price;
    PriceChange change = {0};
    return read_value(reading, entry, "Timestamp", &time) &&
           read_time(reading, time.text, &change.time) && read_kind(reading, list, entry) &&
           read_name(reading, entry, zone_key, &zone) &&
           read_value(reading, entry, "SpotPrice", &price) &&
           read_price(reading, price.text, &change.price) && add_change(reading, zone, change);
}

static bool read_entries(Reading *reading, const char *text, const json_t *root) {
    const json_t *list = json_is_array(root) ? root : json_object_get(root, "SpotPriceHistory");
    if (!json_is_array(list))
        return fail(reading->why,
                    "%.200s has no list SpotPriceHistory, as aws ec2 "
                    "describe-spot-price-history writes",
                    reading->path);
    const char *key = strstr(text, "\"SpotPriceHistory\"");
    Entry entry = {.start = text, .line = 1};
    for (size_t i = 0; i < json_array_size(list); i++) {
        entry.json = json_array_get(list, i);
        move_to_next_brace(&entry, i == 0 && key ? key : entry.start + 1);
        if (!read_entry(reading, list, &entry))
            return false;
    }
    reading->history->has_more_pages = *saved_text(root, "NextToken") != '\0';
    return true;
}

// Before the parser spends memory on them. One brace may be the outer object's.
static bool check_entry_count(Reading *reading, const char *text) {
    int braces = 0;
    for (const char *brace = text; (brace = strchr(brace, '{')); brace++)
        if (++braces > MAX_PRICES + 1) {
            reading->line = 1 + count_line_ends(text, brace);
            return fail_too_many(reading);
        }
    return true;
}

bool read_aws_history(Reading *reading, const char *text) {
    if (!check_entry_count(reading, text))
        return false;
    json_error_t error;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!root) {
        reading->line = error.line;
        return fail_here(reading, "the JSON is damaged: %s", json_flaw(&error).text);
    }
    const bool read = read_entries(reading, text, root);
    json_decref(root);
    return read;
}
