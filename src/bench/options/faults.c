// The options that find faults, and that plant them.
#include "quantity.h"
#include "setters.h"
#include "text.h"

enum { MOST_TRIALS = 10000000 };

bool set_guard(Item item, Request *request, Error *why) {
    request->guard = AUTOMATIC;
    return *item.text == '\0' || same_text(item.text, "auto") ||
           quantity_integer(item.text, (Bounds){1, MAX_ORDER}, &request->guard, why);
}

bool set_trials(Item item, Request *request, Error *why) {
    return quantity_integer(item.text, (Bounds){1, MOST_TRIALS}, &request->trials, why);
}

bool set_seed(Item item, Request *request, Error *why) {
    return quantity_integer(item.text, (Bounds){0, INT32_MAX}, &request->seed, why);
}

enum { STEP, RANK, SITE, BIT, ENTRY, KEY_COUNT };

static bool read_value(int key, const char *text, int64_t *value) {
    const int64_t most[KEY_COUNT] = {MAX_ORDER, MAX_RANKS, 0, 63, INT32_MAX};
    if (!text || *value != AUTOMATIC)
        return false;
    for (Site site = 0; key == SITE && site < SITE_COUNT; site++)
        *value = same_text(text, site_name(site)) ? site : *value;
    return key == SITE ? *value != AUTOMATIC
                       : quantity_integer(text, (Bounds){0, most[key]}, value, &(Error){0});
}

bool set_injection(Item item, Request *request, Error *why) {
    static char *const keys[] = {"step", "rank", "site", "bit", "entry", NULL};
    if (request->injection_count == MAX_INJECTIONS)
        return fail(why, "is past the limit of %d faults", MAX_INJECTIONS);
    int64_t values[KEY_COUNT] = {AUTOMATIC, AUTOMATIC, AUTOMATIC, AUTOMATIC, AUTOMATIC};
    char *copy = or_exit(strdup(item.text)), *text = NULL;
    bool valid = true;
    for (char *rest = copy; valid && *rest;) {
        const int key = getsubopt(&rest, keys, &text);
        valid = key >= 0 && read_value(key, text, &values[key]);
    }
    free(copy);
    for (int key = STEP; key <= BIT; key++)
        valid &= values[key] != AUTOMATIC;
    request->injections[request->injection_count++] =
        (Injection){values[STEP], (int)values[RANK], (Site)values[SITE], (int)values[BIT],
                    larger(values[ENTRY], 0)};
    return valid || fail(why, "is not step=K,rank=R,site=S,bit=B, with a site of trailing, "
                              "panel, u or swap and a bit from 0 to 63");
}
