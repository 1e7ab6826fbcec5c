#include "reading.h"

bool fail_too_many(const Reading *reading) {
    return fail_here(reading, "a history may have up to %d prices; take a shorter period",
                     MAX_PRICES);
}

int count_line_ends(const char *text, const char *end) {
    int count = 0;
    for (; text < end; text++)
        count += *text == '\n' || (*text == '\r' && text[1] != '\n');
    return count;
}

static const struct {
    const char *key, *kinds, *option;
} traits[TRAIT_COUNT] = {
    [TRAIT_INSTANCE_TYPE] = {"InstanceType", "instance types", "--instance-types"},
    [TRAIT_PRODUCT] = {"ProductDescription", "products", "--product-descriptions"},
};

const char *trait_key(Trait trait) {
    return traits[trait].key;
}

const char *keep_trait(Reading *reading, Trait trait, const char *name) {
    History *history = reading->history;
    char *kept = trait == TRAIT_PRODUCT ? history->product : history->instance_type;
    if (history->count == 0)
        snprintf(kept, MAX_MARKET_NAME, "%s", name);
    return kept;
}

bool fail_mixture(const Reading *reading, Trait trait, const char *names) {
    return fail_here(reading, "the history mixes the %s %s; ask aws for one, with %s",
                     traits[trait].kinds, names, traits[trait].option);
}

bool fail_name(const Reading *reading, const char *key) {
    return fail_here(reading, "%s is not a name of under %d bytes", key, MAX_MARKET_NAME);
}

static bool find_zone(const Reading *reading, const char *name, int *zone) {
    History *history = reading->history;
    for (*zone = 0; *zone < history->zone_count; ++*zone)
        if (strcmp(history->zones[*zone].name, name) == 0)
            return true;
    if (history->zone_count == MAX_ZONES)
        return fail_here(reading, "a history may have up to %d zones", MAX_ZONES);
    snprintf(history->zones[history->zone_count++].name, MAX_MARKET_NAME, "%s", name);
    return true;
}

bool add_change(Reading *reading, const char *zone, PriceChange change) {
    History *history = reading->history;
    if (history->count == MAX_PRICES)
        return fail_too_many(reading);
    if (!find_zone(reading, zone, &change.zone))
        return false;
    change.line = reading->line;
    history->changes[history->count++] = change;
    return true;
}
