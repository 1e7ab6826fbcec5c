// What the records hold against nodes: a burn-in's verdict, a fault or a low rate. And what became
// of a campaign's planted faults.
#include "record/campaign.h"
#include "report/text/report.h"
#include "sections.h"

enum { MAX_ROWS = 16 };

// The worst first.
static const char *const VERDICTS[] = {"suspect", "slow", "not judged", "sound"};

static int count_verdicts(const Record *record, const char *verdict) {
    int count = 0;
    FOR_EACH(node, record->burn_in.nodes)
        count += same_string(node->verdict, verdict);
    return count;
}

// A rank that some tests name, as slow or as a suspect.
typedef struct {
    const char *name;
    int count;
    double share;             // its lowest of its peers' rate, or 0 for a suspect
    const RecordedTest *test; // the first with that share
} NamedRank;

typedef struct {
    LIST_OF(NamedRank) ranks;
    json_t *index_by_name;
    Arena memory;
} NamedRanks;

static NamedRanks no_named_ranks(void) {
    NamedRanks named = {0};
    named.index_by_name = arena_hold(&named.memory, json_object());
    return named;
}

static String rank_name(int64_t rank, const char *host, const char *gpu_address) {
    return string_printf("rank %lld on %s%s%s", (long long)rank, host,
                         *gpu_address ? ", GPU at " : "", gpu_address);
}

static void name_rank(NamedRanks *named, String name, const RecordedTest *test, double share) {
    const json_t *index = json_object_get(named->index_by_name, name.text);
    if (!index) {
        json_object_set_new_nocheck(named->index_by_name, name.text,
                                    json_integer(named->ranks.count));
        APPEND(&named->memory, named->ranks,
               (NamedRank){arena_text(&named->memory, name.text), 1, share, test});
        return;
    }
    NamedRank *known = &named->ranks.items[json_integer_value(index)];
    known->count++;
    if (share < known->share) {
        known->share = share;
        known->test = test;
    }
}

// In all tests but the one that the section on ranks shows.
static NamedRanks find_slow_ranks(const Collection *collection) {
    const RecordedTest *shown = find_test_with_ranks(collection, collection->best);
    NamedRanks named = no_named_ranks();
    FOR_EACH(test, collection->tests) {
        const Peers peers = test == shown ? (Peers){0} : compare_ranks(test);
        FOR_EACH(peer, peers) {
            const MachineRank *hardware = test->ranks.items[peer->rank].hardware;
            if (peer->is_slow)
                name_rank(&named, rank_name(peer->rank, hardware->host, hardware->gpu.pci_address),
                          test, peer->of_median);
        }
        free(peers.items);
    }
    return named;
}

static NamedRanks find_suspects(const Collection *collection) {
    NamedRanks named = no_named_ranks();
    FOR_EACH(test, collection->tests)
        FOR_EACH(fault, test->faults)
            FOR_EACH(suspect, fault->suspects)
                name_rank(&named, rank_name(suspect->rank, suspect->host, suspect->gpu.pci_address),
                          test, 0);
    return named;
}

static int count_slow_ranks(const Collection *collection) {
    NamedRanks slow = find_slow_ranks(collection);
    arena_free(&slow.memory);
    return slow.ranks.count;
}

bool has_slow_nodes(const Collection *collection) {
    FOR_EACH(record, collection->records)
        if (count_verdicts(record, "slow") > 0)
            return true;
    return count_slow_ranks(collection) > 0;
}

// Such as "1 node slow, 3 nodes sound".
static String sum_up(const Record *record) {
    String text = {""};
    for (int i = 0; i < COUNT_OF(VERDICTS); i++)
        if (count_verdicts(record, VERDICTS[i]) > 0)
            string_append(&text, ", ", "%s %s",
                          format_count(count_verdicts(record, VERDICTS[i]), "node").text,
                          VERDICTS[i]);
    if (record->burn_in.changed_answers > 0)
        string_append(&text, "; ", "the fingerprint changed in %lld of its tests",
                      (long long)record->burn_in.changed_answers);
    return text;
}

void write_node_alarms(FILE *html, const Collection *collection) {
    FOR_EACH(record, collection->records) {
        const bool alarming = count_verdicts(record, "suspect") || count_verdicts(record, "slow") ||
                              record->burn_in.changed_answers > 0;
        if (alarming || count_verdicts(record, "not judged"))
            html_element(html, alarming ? "p class=alarm" : "p class=caution",
                         "The burn-in of %s: %s.", record->path, sum_up(record).text);
    }
    const int64_t slow = count_slow_ranks(collection);
    if (slow > 0)
        html_caution(html, "Other tests show %s.", format_count(slow, "slow rank").text);
}

static void write_rest(FILE *html, int64_t count) {
    if (count > MAX_ROWS)
        html_note(html, "The records list %lld more.", (long long)count - MAX_ROWS);
}

// A verdict of a newer hetlin goes with "not judged".
static int severity(const NodeVerdict *node) {
    for (int i = 0; i < COUNT_OF(VERDICTS); i++)
        if (same_string(node->verdict, VERDICTS[i]))
            return i;
    return COUNT_OF(VERDICTS) - 2;
}

static void write_burn_in(FILE *html, const Record *record) {
    html_element(html, "h3", "The burn-in of %s, after %lld tests: %s", record->path,
                 (long long)record->burn_in.tests, sum_up(record).text);
    html_open_table(html);
    fputs("<tr><th class=words>Node<th class=words>Verdict<th class=words>Evidence\n", html);
    int rows = 0;
    for (int level = 0; level < COUNT_OF(VERDICTS); level++)
        FOR_EACH(node, record->burn_in.nodes) {
            if (severity(node) != level || rows++ >= MAX_ROWS)
                continue;
            fputs(same_string(node->verdict, "suspect") ? "<tr class=failed>"
                  : same_string(node->verdict, "slow")  ? "<tr class=slow>"
                                                        : "<tr>",
                  html);
            html_element(html, "td class=words", "%s", node->host);
            html_element(html, "td class=words", "%s", node->verdict);
            html_element(html, "td class=words", "%s", burn_in_evidence(node).text);
        }
    html_close_table(html);
    write_rest(html, rows);
}

static int most_often_first(const void *a, const void *b) {
    const NamedRank *first = a, *second = b;
    const int order = first->count != second->count ? second->count - first->count
                                                    : compare_numbers(first->share, second->share);
    return order ? order : strverscmp(first->name, second->name);
}

static void write_named_ranks(FILE *html, const NamedRanks *named, const char *title,
                              const char *headings) {
    NamedRank *ranks = named->ranks.items;
    const int count = named->ranks.count;
    if (count == 0)
        return;
    qsort(ranks, count, sizeof *ranks, most_often_first);
    html_element(html, "h3", "%s", title);
    html_open_table(html);
    fputs(headings, html);
    for (const NamedRank *rank = ranks; rank < ranks + smaller(count, MAX_ROWS); rank++) {
        fputs("<tr>", html);
        html_element(html, "td class=words", "%s", rank->name);
        html_element(html, "td", "%d", rank->count);
        html_element(
            html, "td class=words", "%s%s",
            rank->share > 0 ? string_printf("%s, in ", format_percent(rank->share).text).text : "",
            test_name(rank->test).text);
    }
    html_close_table(html);
    write_rest(html, count);
}

void write_nodes(Page *page) {
    const Collection *collection = page->collection;
    NamedRanks suspects = find_suspects(collection), slow = find_slow_ranks(collection);
    bool any = suspects.ranks.count + slow.ranks.count > 0;
    FOR_EACH(record, collection->records)
        any |= record->burn_in.exists;
    if (any) {
        html_open_section(page->html, "nodes", "Nodes", "");
        FOR_EACH(record, collection->records)
            if (record->burn_in.exists)
                write_burn_in(page->html, record);
        write_named_ranks(page->html, &suspects, "Suspects of the guard's faults",
                          "<tr><th class=words>Suspect<th>Faults<th class=words>First in\n");
        write_named_ranks(
            page->html, &slow,
            string_printf("Ranks at under %.0f%% of the median of like hardware, in other tests",
                          100 * SLOW_SHARE)
                .text,
            "<tr><th class=words>Rank<th>Tests<th class=words>Lowest\n");
        html_close_section(page->html);
    }
    arena_free(&suspects.memory);
    arena_free(&slow.memory);
}

static const struct {
    const char *label, *colour;
} FATES[FATE_COUNT] = {{"harmless", GREY},
                       {"absorbed by refinement", GREEN},
                       {"caught by the guard", BLUE},
                       {"caught only by the residual", AMBER},
                       {"silent wrong answer", RED}};

typedef struct {
    String name;
    double counts[FATE_COUNT], trials;
} FateRow;

static FateRow count_fates(const Collection *collection, Format precision, Bits bits) {
    FateRow row = {.name = string_printf("%s %s", format_name(precision), bits_name(bits))};
    FOR_EACH(record, collection->records)
        FOR_EACH(cell, record->campaign.cells) {
            if (!same_string(cell->precision, format_name(precision)) ||
                !same_string(cell->bits, bits_name(bits)))
                continue;
            for (Count fate = 0; fate < FATE_COUNT; fate++) {
                const double count =
                    fmin(fmax(number_named(cell->counts, count_name(fate)), 0), 1e12);
                row.counts[fate] += count;
                row.trials += count;
            }
        }
    return row;
}

static void draw_fates(Page *page, const FateRow *rows, int count) {
    enum { ROW_HEIGHT = 22, AXIS_HEIGHT = 70 };
    Plot plot;
    plot_open(&plot, page, FULL_WIDTH, count * ROW_HEIGHT + AXIS_HEIGHT,
              "The fate of each flipped bit");
    plot_line(&plot, "set xrange [0:100]\nset yrange [%d.5:-0.5]\nset ytics ()\nset xlabel %s",
              count - 1, plot_text(&plot, "Share of the faults, %").text);
    plot_line(&plot, "set lmargin 18");
    for (int i = 0; i < count; i++) {
        plot_line(&plot, "set ytics add (%s %d)", plot_text(&plot, rows[i].name.text).text, i);
        double left = 0;
        for (Count fate = 0; fate < FATE_COUNT; fate++) {
            const double right = left + 100 * rows[i].counts[fate] / rows[i].trials;
            if (right > left)
                plot_line(&plot,
                          "set object rectangle from %f,%f to %f,%f front fillcolor '%s' fillstyle "
                          "solid noborder",
                          left, i - 0.35, right, i + 0.35, FATES[fate].colour);
            left = right;
        }
    }
    for (Count fate = 0; fate < FATE_COUNT; fate++)
        plot_legend(&plot, FATES[fate].colour, FATES[fate].label);
    plot_line(&plot, "plot -1 notitle");
    plot_close(&plot);
}

void write_campaign(Page *page) {
    FateRow rows[PRECISION_COUNT * BITS_COUNT];
    int count = 0;
    double trials = 0, caught = 0;
    for (int index = 0; index < COUNT_OF(rows); index++) {
        rows[count] =
            count_fates(page->collection, (Format)(index / BITS_COUNT), (Bits)(index % BITS_COUNT));
        trials += rows[count].trials;
        caught += rows[count].counts[FATE_GUARD];
        count += rows[count].trials > 0;
    }
    if (count == 0)
        return;
    const Confidence interval = confidence_of(caught, trials);
    html_open_section(page->html, "campaign", "Planted faults", "");
    fputs("<div class=plots>\n", page->html);
    draw_fates(page, rows, count);
    fputs("</div>\n", page->html);
    html_note(page->html,
              "The guard caught %s of %.0f faults (95%% interval: %s to %s). The other sections "
              "describe the runs without a fault.",
              format_percent(caught / trials).text, trials, format_percent(interval.least).text,
              format_percent(interval.most).text);
    html_close_section(page->html);
}
