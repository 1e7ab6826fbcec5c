// The sections on nodes that a burn-in, a fault or a low rate points to, and on what became of a
// campaign's injected faults.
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
    double share;             // of its peers' median rate, at the lowest; 0 for a suspect
    const RecordedTest *test; // the first with that share
} NamedRank;

typedef struct {
    LIST_OF(NamedRank) ranks;
    json_t *index_by_name;
} NamedRanks;

// Such as "rank 3 on node3, GPU at 0000:01:00.0".
static String rank_name(int64_t rank, const char *host, const char *gpu_address) {
    enum { LONGEST_HOST = 120, LONGEST_ADDRESS = 28 }; // so that no letter is cut in half
    String name =
        string_printf("rank %lld on %s", (long long)rank, shorten_text(host, LONGEST_HOST).text);
    if (*gpu_address)
        string_append(&name, ", ", "GPU at %s", shorten_text(gpu_address, LONGEST_ADDRESS).text);
    return name;
}

static void name_rank(Page *page, NamedRanks *named, String name, const RecordedTest *test,
                      double share) {
    if (!json_object_get(named->index_by_name, name.text)) {
        json_object_set_new(named->index_by_name, name.text, json_integer(named->ranks.count));
        APPEND(&page->memory, named->ranks,
               (NamedRank){arena_text(&page->memory, name.text), 0, share, test});
    }
    NamedRank *known = &named->ranks.items[(int)number_at(named->index_by_name, name.text)];
    known->count++;
    if (share < known->share) {
        known->share = share;
        known->test = test;
    }
}

// In all tests but the one that the section on ranks shows.
static NamedRanks find_slow_ranks(Page *page) {
    const RecordedTest *shown = find_test_with_ranks(page->collection, page->collection->best);
    NamedRanks named = {.index_by_name = arena_hold(&page->memory, json_object())};
    FOR_EACH(test, page->collection->tests) {
        const Peers peers = test == shown ? (Peers){0} : compare_ranks(test);
        FOR_EACH(peer, peers) {
            const MachineRank *rank = test->ranks.items[peer->rank].hardware;
            if (peer->is_slow)
                name_rank(page, &named, rank_name(peer->rank, rank->host, rank->gpu.pci_address),
                          test, peer->of_median);
        }
        free(peers.items);
    }
    return named;
}

static NamedRanks find_suspects(Page *page) {
    NamedRanks named = {.index_by_name = arena_hold(&page->memory, json_object())};
    FOR_EACH(test, page->collection->tests)
        FOR_EACH(fault, test->faults)
            FOR_EACH(suspect, fault->suspects)
                name_rank(page, &named,
                          rank_name(suspect->rank, suspect->host, suspect->gpu.pci_address), test,
                          0);
    return named;
}

bool has_slow_nodes(Page *page) {
    FOR_EACH(record, page->collection->records)
        if (count_verdicts(record, "slow") > 0)
            return true;
    return find_slow_ranks(page).ranks.count > 0;
}

// Such as "1 node slow, 3 nodes sound".
static String sum_up(const Record *record) {
    String text = {""};
    for (int i = 0; i < COUNT_OF(VERDICTS); i++) {
        const int count = count_verdicts(record, VERDICTS[i]);
        if (count > 0)
            string_append(&text, ", ", "%d node%s %s", count, plural(count), VERDICTS[i]);
    }
    if (record->burn_in.changed_answers > 0)
        string_append(&text, "; ", "the fingerprint changed in %lld of its tests",
                      (long long)record->burn_in.changed_answers);
    return text;
}

void write_node_alarms(Page *page) {
    FOR_EACH(record, page->collection->records) {
        const bool alarming = count_verdicts(record, "suspect") || count_verdicts(record, "slow") ||
                              record->burn_in.changed_answers > 0;
        if (alarming || count_verdicts(record, "not judged"))
            html_element(page->html, alarming ? "p class=alarm" : "p class=caution",
                         "The burn-in of %s: %s.", record->path, sum_up(record).text);
    }
    const int slow = find_slow_ranks(page).ranks.count;
    html_count(page->html, "caution", "Other tests show %s.", slow, "slow rank");
}

static void close_table(FILE *html, int count) {
    html_close_table(html);
    if (count > MAX_ROWS)
        html_note(html, "The records list %d more.", count - MAX_ROWS);
}

// A verdict of a newer hetlin goes with "not judged".
static int severity(const BurnInNode *node) {
    for (int i = 0; i < COUNT_OF(VERDICTS); i++)
        if (same_string(node->verdict, VERDICTS[i]))
            return i;
    return COUNT_OF(VERDICTS) - 2;
}

static void write_burn_in(FILE *html, const Record *record) {
    html_element(html, "h3", "The burn-in of %s, after %lld tests: %s", record->path,
                 (long long)record->burn_in.tests, sum_up(record).text);
    html_open_table(html, "<th class=words>Node<th class=words>Verdict<th class=words>Evidence");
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
    close_table(html, rows);
}

static int most_often_first(const void *a, const void *b) {
    const NamedRank *first = a, *second = b;
    const int order = first->count != second->count ? second->count - first->count
                                                    : compare_numbers(first->share, second->share);
    return order ? order : strverscmp(first->name, second->name);
}

static void write_named_ranks(FILE *html, NamedRanks named, const char *title,
                              const char *headings) {
    NamedRank *ranks = named.ranks.items;
    const int count = named.ranks.count;
    if (count == 0)
        return;
    qsort(ranks, count, sizeof *ranks, most_often_first);
    html_element(html, "h3", "%s", title);
    html_open_table(html, headings);
    for (const NamedRank *rank = ranks; rank < ranks + smaller(count, MAX_ROWS); rank++) {
        fputs("<tr>", html);
        html_element(html, "td class=words", "%s", rank->name);
        html_element(html, "td", "%d", rank->count);
        if (rank->share > 0)
            html_element(html, "td class=words", "%s, in %s", format_percent(rank->share).text,
                         test_name(rank->test).text);
        else
            html_element(html, "td class=words", "%s", test_name(rank->test).text);
    }
    close_table(html, count);
}

void write_nodes(Page *page) {
    FOR_EACH(record, page->collection->records)
        if (record->burn_in.exists)
            write_burn_in(page->html, record);
    write_named_ranks(page->html, find_suspects(page), "Suspects of the guard's faults",
                      "<th class=words>Suspect<th>Faults<th class=words>First in");
    write_named_ranks(page->html, find_slow_ranks(page),
                      "Ranks that were slow beside like hardware, in other tests",
                      "<th class=words>Rank<th>Tests<th class=words>Lowest");
}

static const struct {
    const char *label, *colour;
} OUTCOMES[OUTCOME_COUNT] = {{"harmless", GREY},
                             {"absorbed by refinement", GREEN},
                             {"caught by the guard", BLUE},
                             {"caught only by the residual", AMBER},
                             {"silent wrong answer", RED}};

typedef struct {
    String name;
    double counts[OUTCOME_COUNT], trials;
} OutcomeRow;

static OutcomeRow count_outcomes(const Collection *collection, Format precision, Bits bits) {
    OutcomeRow row = {.name = string_printf("%s %s", format_name(precision), bits_name(bits))};
    FOR_EACH(record, collection->records)
        FOR_EACH(cell, record->campaign.cells)
            if (same_string(cell->precision, format_name(precision)) &&
                same_string(cell->bits, bits_name(bits)))
                for (Count outcome = 0; outcome < OUTCOME_COUNT; outcome++)
                    row.counts[outcome] +=
                        fmin(fmax(number_named(cell->counts, count_name(outcome)), 0), 1e12);
    for (Count outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        row.trials += row.counts[outcome];
    return row;
}

static void draw_outcomes(Page *page, const OutcomeRow *rows, int count) {
    enum { ROW_HEIGHT = 22, AXIS_HEIGHT = 70 };
    Plot *plot = plot_open(page, FULL_WIDTH, count * ROW_HEIGHT + AXIS_HEIGHT,
                           "The outcome of each flipped bit");
    plot_line(plot, "set xrange [0:100]\nset yrange [%d.5:-0.5]\nset ytics ()\nset xlabel %s",
              count - 1, plot_text(plot, "Share of the faults, %").text);
    int64_t margin = 18;
    for (int i = 0; i < count; i++)
        margin = larger(margin, (int64_t)strlen(rows[i].name.text) + 3);
    plot_line(plot, "set lmargin %d", (int)margin);
    for (int i = 0; i < count; i++) {
        plot_line(plot, "set ytics add (%s %d)", plot_text(plot, rows[i].name.text).text, i);
        double left = 0;
        for (Count outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
            const double right = left + 100 * rows[i].counts[outcome] / rows[i].trials;
            if (right > left)
                plot_line(plot,
                          "set object rectangle from %f,%f to %f,%f front fillcolor '%s' fillstyle "
                          "solid noborder",
                          left, i - 0.35, right, i + 0.35, OUTCOMES[outcome].colour);
            left = right;
        }
    }
    for (Count outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        plot_legend(plot, OUTCOMES[outcome].colour, OUTCOMES[outcome].label);
    plot_line(plot, "plot -1 notitle");
    plot_close(plot);
}

void write_campaign(Page *page) {
    OutcomeRow rows[PRECISION_COUNT * BITS_COUNT];
    int count = 0;
    double trials = 0, caught = 0;
    for (int index = 0; index < COUNT_OF(rows); index++) {
        rows[count] = count_outcomes(page->collection, (Format)(index / BITS_COUNT),
                                     (Bits)(index % BITS_COUNT));
        trials += rows[count].trials;
        caught += rows[count].counts[OUTCOME_GUARD];
        count += rows[count].trials > 0;
    }
    if (count == 0)
        return;
    const Confidence interval = confidence_of(caught, trials);
    fputs("<div class=plots>\n", page->html);
    draw_outcomes(page, rows, count);
    fputs("</div>\n", page->html);
    html_note(page->html,
              "The guard caught %s of %.0f faults (95%% interval: %s to %s). The other sections "
              "describe the runs without a fault.",
              format_percent(caught / trials).text, trials, format_percent(interval.least).text,
              format_percent(interval.most).text);
}
