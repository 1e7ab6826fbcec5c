// A history as aws ec2 describe-spot-price-history writes it, or its list alone.
#include "history.h"

enum { MOST_NAMES_LISTED = 5 };

// Jansson keeps no line numbers, so errors find them in the text. An entry holds no objects, so
// each starts at the next opening brace.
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

// Also points the reader at the key's line, or at the entry's if the key is absent.
static const json_t *visit_key(HistoryReader *reader, const Entry *entry, int key) {
    char quoted[32];
    const int length = snprintf(quoted, sizeof quoted, "\"%s\"", AWS_KEYS[key]);
    const char *found = memmem(entry->start, 1 + strcspn(entry->start + 1, "{}"), quoted, length);
    reader->line = entry->line + (found ? count_line_ends(entry->start, found) : 0);
    return json_object_get(entry->json, AWS_KEYS[key]);
}

static bool read_name(HistoryReader *reader, const Entry *entry, int key, const char **name) {
    const json_t *value = visit_key(reader, entry, key);
    *name = text_at(entry->json, AWS_KEYS[key]);
    return !value || (json_is_string(value) && strlen(*name) < MAX_MARKET_NAME) ||
           fail_name(reader, key);
}

static String list_names(const json_t *list, int key) {
    json_t *seen = json_object(), *entry;
    String names = {""};
    size_t index;
    json_array_foreach(list, index, entry) {
        const char *name = text_at(entry, AWS_KEYS[key]);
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

static bool read_traits(HistoryReader *reader, const json_t *list, const Entry *entry) {
    for (int trait = 0; trait < TRAIT_COUNT; trait++) {
        const char *name;
        if (!read_name(reader, entry, trait, &name))
            return false;
        if (strcmp(name, keep_trait(reader, trait, name)) != 0)
            return fail_mixture(reader, trait, list_names(list, trait).text);
    }
    return true;
}

// A string as it is, and any other value as JSON spells it.
static bool read_value(HistoryReader *reader, const Entry *entry, int key, String *spelled) {
    const json_t *value = visit_key(reader, entry, key);
    *spelled = (String){""};
    if (!value)
        return fail_here(reader, "entry %d has no %s", reader->history->count + 1, AWS_KEYS[key]);
    if (json_is_string(value))
        string_append(spelled, "", "%s", json_string_value(value));
    else
        json_dumpb(value, spelled->text, sizeof spelled->text - 1, JSON_ENCODE_ANY);
    return true;
}

static bool read_entry(HistoryReader *reader, const json_t *list, const Entry *entry) {
    const int zone_key = json_object_get(entry->json, AWS_KEYS[KEY_ZONE]) ? KEY_ZONE : KEY_ZONE_ID;
    const char *zone;
    String time, price;
    PriceChange change = {0};
    return read_value(reader, entry, KEY_TIME, &time) &&
           read_time(reader, time.text, &change.time) && read_traits(reader, list, entry) &&
           read_name(reader, entry, zone_key, &zone) &&
           read_value(reader, entry, KEY_PRICE, &price) &&
           read_price(reader, price.text, &change.price) && add_change(reader, zone, change);
}

static bool read_entries(HistoryReader *reader, const char *text, const json_t *root) {
    const json_t *list = json_is_array(root) ? root : json_object_get(root, "SpotPriceHistory");
    if (!json_is_array(list))
        return fail(reader->why,
                    "%.200s has no list SpotPriceHistory, as aws ec2 "
                    "describe-spot-price-history writes",
                    reader->path);
    const char *key = strstr(text, "\"SpotPriceHistory\"");
    Entry entry = {.start = text, .line = 1};
    for (size_t i = 0; i < json_array_size(list); i++) {
        entry.json = json_array_get(list, i);
        move_to_next_brace(&entry, i == 0 && key ? key : entry.start + 1);
        if (!read_entry(reader, list, &entry))
            return false;
    }
    reader->history->has_more_pages = *text_at(root, "NextToken") != '\0';
    return true;
}

// Before the parser spends memory on them. One brace may be the outer object's.
static bool check_entry_count(HistoryReader *reader, const char *text) {
    int braces = 0;
    for (const char *brace = text; (brace = strchr(brace, '{')); brace++)
        if (++braces > MAX_PRICES + 1) {
            reader->line = 1 + count_line_ends(text, brace);
            return fail_too_many(reader);
        }
    return true;
}

bool read_aws_history(HistoryReader *reader, const char *text) {
    if (!check_entry_count(reader, text))
        return false;
    json_error_t error;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!root) {
        reader->line = error.line;
        return fail_here(reader, "the JSON is damaged: %s", json_flaw(&error).text);
    }
    const bool read = read_entries(reader, text, root);
    json_decref(root);
    return read;
}
