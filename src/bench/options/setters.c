#include "setters.h"

#include "quantity.h"
#include "text.h"

#include <string.h>

enum { MOST_CORES = 4096, MOST_REPEATS = 1000000000 };

static bool is_auto(Item item) {
    return same_text(item.text, "auto");
}

// The first item replaces whatever list was there.
static int64_t *slot(IntegerList *list, Item item) {
    list->count = item.index + 1;
    return &list->values[item.index];
}

static bool integer_or_auto(Item item, Bounds bounds, int64_t *value, Error *why) {
    *value = AUTOMATIC;
    return is_auto(item) || quantity_integer(item.text, bounds, value, why);
}

bool set_path(Item item, char path[MAX_PATH], Error *why) {
    if (*item.text == '\0')
        return fail(why, "is empty");
    if (snprintf(path, MAX_PATH, "%s", item.text) >= MAX_PATH)
        return fail(why, "is longer than a path can be");
    return true;
}

static bool read_sizing(const char *text, Sizing *sizing, Error *why) {
    Number number;
    if (same_text(text, "max") || same_text(text, "best")) {
        sizing->kind = same_text(text, "max") ? SIZE_LARGEST : SIZE_BEST;
        return true;
    }
    if (number_read(text, ".", &number, why) && same_text(number.end, "%")) {
        *sizing = (Sizing){SIZE_MEMORY_SHARE, number.value / 100};
        return (number.value > 0 && number.value <= 100) ||
               fail(why, "is not a share of memory above 0%% and up to 100%%");
    }
    sizing->kind = SIZE_SECONDS;
    return quantity_seconds(text, &sizing->amount, why) ||
           fail(why, "is not an order such as 20000, a share of memory such as 80%%, a time "
                     "such as 30s, max or best");
}

bool set_order(Item item, Request *request, Error *why) {
    int64_t *order = slot(&request->n, item);
    Sizing *sizing = &request->sizings[item.index];
    *order = 0;
    *sizing = (Sizing){SIZE_GIVEN, 0};
    if (quantity_real(item.text, &(double){0}, why))
        return quantity_integer(item.text, (Bounds){0, MAX_ORDER}, order, why);
    return request->command == COMMAND_MODEL
               ? fail(why, "is not a plain number; give the order itself, such as 20000")
               : read_sizing(item.text, sizing, why);
}

bool set_block_size(Item item, Request *request, Error *why) {
    request->block_sizes_from_file = false;
    return integer_or_auto(item, (Bounds){1, MAX_NB}, slot(&request->nb, item), why);
}

bool set_grid(Item item, Request *request, Error *why) {
    request->grids_from_file = false;
    int64_t *p = slot(&request->p, item), *q = slot(&request->q, item);
    *p = *q = AUTOMATIC;
    if (is_auto(item))
        return true;
    const Bounds side = {1, MAX_RANKS};
    Number rows;
    if (!number_read(item.text, "", &rows, why) || !starts_with_one_of(rows.end, "xX") ||
        !number_to_integer(rows, side, p, why) || !quantity_integer(rows.end + 1, side, q, why) ||
        *p * *q > MAX_RANKS)
        return fail(why, "is not a grid PxQ of 1 to %d ranks, such as 2x4", MAX_RANKS);
    return true;
}

bool set_precision(Item item, Request *request, Error *why) {
    if (request->command == COMMAND_TUNE && item.index > 0)
        return fail(why, "is one too many; each precision needs a tuning of its own");
    for (int precision = 0; precision < PRECISION_COUNT; precision++)
        if (strcasecmp(item.text, format_name(precision)) == 0) {
            *slot(&request->precision, item) = precision;
            return true;
        }
    return fail(why, "is not fp64, fp32, tf32, bf16 or fp16");
}

bool set_variants(Item item, Request *request, Error *why) {
    request->first_variant_only = same_text(item.text, "first");
    return request->first_variant_only || same_text(item.text, "all") ||
           fail(why, "is not all or first");
}

bool set_threads(Item item, Request *request, Error *why) {
    int64_t threads;
    if (!integer_or_auto(item, (Bounds){1, MOST_CORES}, &threads, why))
        return false;
    request->threads = (int)threads;
    return true;
}

bool set_blas(Item item, Request *request, Error *why) {
    return set_path(item, request->blas, why);
}

bool set_gpu(Item item, Request *request, Error *why) {
    if (is_auto(item))
        request->gpu = GPU_AUTO;
    else if (same_text(item.text, "off"))
        request->gpu = GPU_OFF;
    else if (same_text(item.text, "require"))
        request->gpu = GPU_REQUIRE;
    else
        return fail(why, "is not auto, off or require");
    return true;
}

bool set_gpu_memory(Item item, Request *request, Error *why) {
    request->gpu_memory = AUTOMATIC;
    return is_auto(item) || quantity_bytes(item.text, &request->gpu_memory, why);
}

bool set_split(Item item, Request *request, Error *why) {
    double share = AUTOMATIC;
    if (!is_auto(item) && (!quantity_real(item.text, &share, why) || share < 0 || share > 1))
        return fail(why, "is not auto or a number from 0 to 1, such as 0.9");
    request->split.count = item.index + 1;
    request->split.values[item.index] = share;
    return true;
}

bool set_panel(Item item, Request *request, Error *why) {
    int64_t *panel = slot(&request->panel, item);
    if (same_text(item.text, "cpu"))
        *panel = PANEL_ON_CPU;
    else if (same_text(item.text, "gpu"))
        *panel = PANEL_ON_GPU;
    else if (!integer_or_auto(item, (Bounds){1, MAX_NB}, panel, why))
        return fail(why, "is not auto, cpu, gpu or a width from 1 to %d", MAX_NB);
    return true;
}

bool set_host_cores(Item item, Request *request, Error *why) {
    return integer_or_auto(item, (Bounds){0, MOST_CORES}, slot(&request->host_cores, item), why);
}

bool set_expected_gpus(Item item, Request *request, Error *why) {
    int64_t count = 0;
    const bool valid = quantity_integer(item.text, (Bounds){0, MAX_RANKS}, &count, why);
    request->expected_gpus = (int)count;
    return valid;
}

// Positive numbers with colons between them. Returns how many: 0 if one is bad, and more than
// `room` if there are too many.
static int read_colon_list(const char *text, double *values, int room) {
    for (int count = 0; count < room; text++) {
        const int length = (int)strcspn(text, ":");
        char word[64];
        double *value = &values[count++];
        if (snprintf(word, sizeof word, "%.*s", length, text) >= (int)sizeof word ||
            !quantity_real(word, value, &(Error){0}) || *value < 1e-6 || *value > 1e15)
            return 0;
        text += length;
        if (*text == '\0')
            return count;
    }
    return room + 1;
}

bool set_balance(Item item, Request *request, Error *why) {
    RealList *weights = &request->weights;
    weights->count = 0;
    request->balance = is_auto(item)                 ? BALANCE_AUTO
                       : same_text(item.text, "off") ? BALANCE_OFF
                                                     : BALANCE_GIVEN;
    if (request->balance != BALANCE_GIVEN)
        return true;
    weights->count = read_colon_list(item.text, weights->values, MAX_LIST);
    if (weights->count > MAX_LIST)
        return fail(why, "has more than %d weights; auto has no limit", MAX_LIST);
    return weights->count > 0 ||
           fail(why, "is not auto, off or one positive weight for each rank, such as 2:1");
}

bool set_rates(Item item, Request *request, Error *why) {
    double rates[3] = {0};
    const int count = read_colon_list(item.text, rates, COUNT_OF(rates));
    request->rates = (GivenRates){1e9 * rates[0], 1e9 * rates[1], 1e9 * rates[2]};
    return (count > 0 && count <= COUNT_OF(rates)) ||
           fail(why, "is not a thread's GF/s, a GPU's and its link's GB/s, such as 60:48000:50");
}

static bool set_positive(Item item, double unit, double *value, Error *why) {
    if (!quantity_real(item.text, value, why) || *value < 1e-6 || *value > 1e15)
        return fail(why, "is not a positive number with no unit");
    *value *= unit;
    return true;
}

bool set_rpeak(Item item, Request *request, Error *why) {
    return set_positive(item, 1e9, &request->rpeak, why);
}

bool set_power(Item item, Request *request, Error *why) {
    return set_positive(item, 1, &request->power_watts, why);
}

bool set_metered_run(Item item, Request *request, Error *why) {
    return set_path(item, request->metered_run, why);
}

bool set_budget(Item item, Request *request, Error *why) {
    return quantity_seconds(item.text, &request->budget_seconds, why);
}

bool set_checkpoint(Item item, Request *request, Error *why) {
    return set_path(item, request->checkpoint_path, why);
}

bool set_checkpoint_interval(Item item, Request *request, Error *why) {
    request->checkpoint_seconds = AUTOMATIC;
    return is_auto(item) || quantity_seconds(item.text, &request->checkpoint_seconds, why);
}

bool set_time_limit(Item item, Request *request, Error *why) {
    return quantity_seconds(item.text, &request->time_limit, why);
}

bool set_repeat(Item item, Request *request, Error *why) {
    request->repeat_count = 1;
    request->repeat_seconds = 0;
    double ignored;
    if (quantity_real(item.text, &ignored, why))
        return quantity_integer(item.text, (Bounds){1, MOST_REPEATS}, &request->repeat_count, why);
    return quantity_seconds(item.text, &request->repeat_seconds, why);
}

bool set_assumption(Item item, Request *request, Error *why) {
    Assumption given = {0};
    size_t name_length = strcspn(item.text, "=");
    if (name_length == 0 || item.text[name_length] != '=')
        return fail(why, "is not NAME=VALUE");
    if (name_length >= sizeof given.name)
        return fail(why, "has a name of more than %zu characters", sizeof given.name - 1);
    if (!quantity_real(item.text + name_length + 1, &given.value, why) || given.value < 0)
        return fail(why, "needs a finite number, 0 or more, as its value");
    memcpy(given.name, item.text, name_length);

    int place = 0;
    while (place < request->assumption_count &&
           !same_text(request->assumptions[place].name, given.name))
        place++;
    if (place == MAX_ASSUMPTIONS)
        return fail(why, "is past the limit of %d names", MAX_ASSUMPTIONS);
    request->assumptions[place] = given;
    request->assumption_count = (int)larger(request->assumption_count, place + 1);
    return true;
}

bool set_json(Item item, Request *request, Error *why) {
    return set_path(item, request->json_path, why);
}

bool set_trace(Item item, Request *request, Error *why) {
    return set_path(item, request->trace_path, why);
}

bool set_machine(Item item, Request *request, Error *why) {
    return set_path(item, request->machine_path, why);
}

bool set_product(Item item, Request *request, Error *why) {
    return set_path(item, request->product_path, why);
}

#define FLAG_SETTER(flag)                                                                          \
    bool set_##flag(Item item, Request *request, Error *why) {                                     \
        (void)item, (void)why;                                                                     \
        request->flag = true;                                                                      \
        return true;                                                                               \
    }

FLAG_SETTER(quiet)
FLAG_SETTER(progress)
FLAG_SETTER(reproducible)
FLAG_SETTER(top500)
