#include "nodes.h"

#include "base/text.h"
#include "report/text/report.h"
#include "sections.h"
#include "standings.h"

enum { MAX_ROWS = 16 };

// The worst first.
static const char *const VERDICTS[] = {"suspect", "slow", "not judged", "sound"};

static const json_t *burn_in_of(const SavedRecord *record) {
    return json_object_get(record->root, "burn_in");
}

static int count_verdicts(const SavedRecord *record, const char *verdict) {
    int count = 0;
    size_t index;
    const json_t *node;
    json_array_foreach(json_object_get(burn_in_of(record), "nodes"), index, node) {
        count += saved_text_is(node, "verdict", verdict);
    }
    return count;
}

// A tally is an object from the names of ranks to [how often, the index of a test, a share]. The
// test is the first with the least share. This takes the name's reference.
static void tally_rank(json_t *tally, json_t *name, int test, double share) {
    const char *key = json_string_value(or_exit(name));
    int count = 0, known_test = test;
    double least = share;
    json_unpack(json_object_get(tally, key), "[iif]", &count, &known_test, &least);
    json_object_set_new(
        tally, key,
        json_pack("[iif]", count + 1, share < least ? test : known_test, fmin(share, least)));
    json_decref(name);
}

static json_t *rank_name(double rank, const char *host, const json_t *gpu) {
    const char *address = saved_text(gpu, "pci_address");
    return json_sprintf("rank %.0f on %s%s%s", rank, host, *address ? ", GPU at " : "", address);
}

// The section on ranks has one test's. These are all the others'.
static json_t *tally_slow_ranks(const Collection *collection) {
    const Test *shown = find_test_with_ranks(collection, collection->best);
    json_t *tally = json_object();
    for (int i = 0; i < collection->test_count; i++) {
        const Test *test = &collection->tests[i];
        if (test == shown)
            continue;
        const Standings standings = standings_of(test);
        for (const Peer *rank = standings.ranks; rank < standings.ranks + standings.count; rank++) {
            const json_t *profile = json_array_get(machine_ranks(test->record), rank->rank);
            if (lags(&standings, rank))
                tally_rank(tally,
                           rank_name(rank->rank, saved_text(profile, "host"),
                                     json_object_get(profile, "gpu")),
                           i, rank->of_median);
        }
        free(standings.ranks);
    }
    return tally;
}

static json_t *tally_suspects(const Collection *collection) {
    json_t *tally = json_object();
    size_t index, other;
    const json_t *fault, *suspect;
    for (int i = 0; i < collection->test_count; i++)
        json_array_foreach(json_object_get(collection->tests[i].json, "faults"), index, fault) {
            json_array_foreach(json_object_get(fault, "suspects"), other, suspect) {
                tally_rank(tally,
                           rank_name(saved_number(suspect, "rank"), saved_text(suspect, "host"),
                                     json_object_get(suspect, "gpu")),
                           i, 0);
            }
        }
    return tally;
}

static int64_t count_slow_ranks(const Collection *collection) {
    json_t *tally = tally_slow_ranks(collection);
    const int64_t count = (int64_t)json_object_size(tally);
    json_decref(tally);
    return count;
}

bool has_slow_nodes(const Collection *collection) {
    for (int i = 0; i < collection->record_count; i++)
        if (count_verdicts(&collection->records[i], "slow") > 0)
            return true;
    return count_slow_ranks(collection) > 0;
}

// Such as "1 node slow, 3 nodes sound".
static String sum_up(const SavedRecord *record) {
    String text = {""};
    for (int i = 0; i < COUNT_OF(VERDICTS); i++)
        if (count_verdicts(record, VERDICTS[i]) > 0)
            string_append(&text, ", ", "%s %s",
                          counted(count_verdicts(record, VERDICTS[i]), "node").text, VERDICTS[i]);
    if (saved_number(burn_in_of(record), "changed_answers") > 0)
        string_append(&text, "; ", "the fingerprint changed in %.0f of its tests",
                      saved_number(burn_in_of(record), "changed_answers"));
    return text;
}

void write_node_alarms(FILE *html, const Collection *collection) {
    for (const SavedRecord *record = collection->records;
         record < collection->records + collection->record_count; record++) {
        const bool alarming = count_verdicts(record, "suspect") || count_verdicts(record, "slow") ||
                              saved_number(burn_in_of(record), "changed_answers") > 0;
        if (alarming || count_verdicts(record, "not judged"))
            html_element(html, alarming ? "p class=alarm" : "p class=caution",
                         "The burn-in of %s: %s.", record->path, sum_up(record).text);
    }
    const int64_t slow = count_slow_ranks(collection);
    if (slow > 0)
        html_element(html, "p class=caution", "Other tests show %s.",
                     counted(slow, "slow rank").text);
}

static void write_rest(FILE *html, int64_t count) {
    if (count > MAX_ROWS)
        html_element(html, "p class=note", "The records list %lld more.",
                     (long long)count - MAX_ROWS);
}

// A verdict of a newer hetlin goes with "not judged".
static int severity(const json_t *node) {
    for (int i = 0; i < COUNT_OF(VERDICTS); i++)
        if (saved_text_is(node, "verdict", VERDICTS[i]))
            return i;
    return COUNT_OF(VERDICTS) - 2;
}

static void write_burn_in(FILE *html, const SavedRecord *record) {
    const json_t *nodes = json_object_get(burn_in_of(record), "nodes"), *node;
    html_element(html, "h3", "The burn-in of %s, after %.0f tests: %s", record->path,
                 saved_number(burn_in_of(record), "tests"), sum_up(record).text);
    html_open_table(html);
    fputs("<tr><th class=words>Node<th class=words>Verdict<th class=words>Evidence\n", html);
    int rows = 0;
    size_t index;
    for (int level = 0; level < COUNT_OF(VERDICTS); level++)
        json_array_foreach(nodes, index, node) {
            if (severity(node) != level || rows++ >= MAX_ROWS)
                continue;
            fputs(saved_text_is(node, "verdict", "suspect") ? "<tr class=failed>"
                  : saved_text_is(node, "verdict", "slow")  ? "<tr class=slow>"
                                                            : "<tr>",
                  html);
            html_element(html, "td class=words", "%s", saved_text(node, "host"));
            html_element(html, "td class=words", "%s", saved_text(node, "verdict"));
            html_element(html, "td class=words", "%s", burn_in_evidence(node).text);
        }
    html_close_table(html);
    write_rest(html, rows);
}

typedef struct {
    const char *name;
    int count, test;
    double share;
} Row;

static int most_often_first(const void *a, const void *b) {
    const Row *first = a, *second = b;
    const int order = first->count != second->count ? second->count - first->count
                                                    : compare_numbers(first->share, second->share);
    return order ? order : strverscmp(first->name, second->name);
}

// `headings` are the table's. A share is shown if there is one.
static void write_tally(const Page *page, json_t *tally, const char *title, const char *headings) {
    if (json_object_size(tally) == 0)
        return;
    FILE *html = page->html;
    Row *rows = new_array((int64_t)json_object_size(tally), sizeof *rows);
    int count = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(tally, name, entry) {
        Row *row = &rows[count++];
        row->name = name;
        json_unpack(entry, "[iif]", &row->count, &row->test, &row->share);
    }
    qsort(rows, count, sizeof *rows, most_often_first);
    html_element(html, "h3", "%s", title);
    html_open_table(html);
    fputs(headings, html);
    for (const Row *row = rows; row < rows + smaller(count, MAX_ROWS); row++) {
        fputs("<tr>", html);
        html_element(html, "td class=words", "%s", row->name);
        html_element(html, "td", "%d", row->count);
        html_element(html, "td class=words", "%s%s",
                     row->share > 0 ? phrase("%s, in ", percent(row->share).text).text : "",
                     test_name(&page->collection->tests[row->test]).text);
    }
    html_close_table(html);
    write_rest(html, count);
    free(rows);
}

void write_nodes(Page *page) {
    const Collection *collection = page->collection;
    json_t *suspects = tally_suspects(collection), *slow = tally_slow_ranks(collection);
    bool any = json_object_size(suspects) + json_object_size(slow) > 0;
    for (int i = 0; i < collection->record_count; i++)
        any |= burn_in_of(&collection->records[i]) != NULL;
    if (any) {
        html_open_section(page->html, "nodes", "Nodes", "");
        for (int i = 0; i < collection->record_count; i++)
            if (burn_in_of(&collection->records[i]))
                write_burn_in(page->html, &collection->records[i]);
        write_tally(page, suspects, "Suspects of the guard's faults",
                    "<tr><th class=words>Suspect<th>Faults<th class=words>First in\n");
        write_tally(page, slow,
                    phrase("Ranks at under %.0f%% of the median of like hardware, in other tests",
                           100 * WELL_UNDER)
                        .text,
                    "<tr><th class=words>Rank<th>Tests<th class=words>Lowest\n");
        html_close_section(page->html);
    }
    json_decref(suspects);
    json_decref(slow);
}
