// Who is slow. Like hardware shares a row, so that any number of ranks fits on a screen.
#include "nodes.h"
#include "sections.h"
#include "standings.h"

#include <math.h>

enum { MAX_BARS = 16, MAX_ROWS = 12, LONGEST_HOST = 28 };

static int by_rank(const void *a, const void *b) {
    return ((const Peer *)a)->rank - ((const Peer *)b)->rank;
}

static int most_notable_first(const void *a, const void *b, void *standings) {
    if (lags(standings, a) || lags(standings, b))
        return slow_peers_first(a, b);
    const int order = sits_out(standings, b) - sits_out(standings, a);
    return order ? order : by_rank(a, b);
}

static Phrase rate_if_known(double gflops) {
    return gflops > 0 ? rate(gflops) : phrase("–");
}

static void draw_each_rank(Page *page, const Standings *standings, bool rated) {
    Bar bars[MAX_BARS];
    for (const Peer *rank = standings->ranks; rank < standings->ranks + standings->count; rank++) {
        const double share = saved_number(part_of(standings, rank), "matrix_share");
        const char *remark = lags(standings, rank)       ? ", slow"
                             : sits_out(standings, rank) ? ", sits out"
                                                         : "";
        bars[rank->rank] = (Bar){
            .label =
                phrase("rank %d on %s", rank->rank,
                       shortened(saved_text(part_of(standings, rank), "host"), LONGEST_HOST).text),
            .figure =
                phrase("%s%s", (rated ? rate_if_known(rank->rate) : percent(share)).text, remark),
            .to = rated ? rank->rate : share,
            .colour = lags(standings, rank)       ? RED
                      : sits_out(standings, rank) ? GREY
                                                  : BLUE};
    }
    draw_bars(page,
              rated ? "The rate of each rank's multiplies" : "Each rank's share of the matrix",
              bars, standings->count);
}

// The ranks must be in their own order.
static void draw_many_ranks(Page *page, const Standings *standings, bool rated) {
    Dot *usual = new_array(standings->count, sizeof *usual),
        *slow = new_array(standings->count, sizeof *slow);
    int usual_count = 0, slow_count = 0;
    double highest = 0;
    for (const Peer *rank = standings->ranks; rank < standings->ranks + standings->count; rank++) {
        const Dot dot = {rank->rank,
                         100 * (rated ? rank->of_median
                                      : saved_number(part_of(standings, rank), "matrix_share"))};
        highest = fmax(highest, dot.y);
        if (lags(standings, rank))
            slow[slow_count++] = dot;
        else if (!rated || rank->rate > 0)
            usual[usual_count++] = dot;
    }
    Plot plot;
    plot_open(&plot, page, FULL_WIDTH, PLOT_HEIGHT,
              rated ? "Each rank's rate against the median of like hardware"
                    : "Each rank's share of the matrix");
    plot_axes(&plot, "Rank", rated ? "% of the median" : "% of the matrix", highest);
    plot_count_along_x(&plot, 0, standings->count - 1);
    plot_dots(&plot, "usual", usual, usual_count);
    plot_dots(&plot, "slow", slow, slow_count);
    if (rated && standings->telling)
        plot_line(&plot,
                  "set arrow from graph 0, first %g to graph 1, first %g nohead dashtype 2 "
                  "linecolor '" RED "'",
                  100 * WELL_UNDER, 100 * WELL_UNDER);
    plot_line(&plot, "plot $usual with points pointtype 7 pointsize 0.35 linecolor '" BLUE "'%s",
              slow_count ? ", $slow with points pointtype 11 pointsize 0.9 linecolor '" RED "'"
                         : "");
    plot_close(&plot);
    free(usual);
    free(slow);
}

static void write_kind(FILE *html, const Standings *standings, const Peer *peers, int count) {
    const double seconds = saved_last_seconds(standings->test->json);
    const char *gpu = peers->gpu_model;
    double share = 0, waiting = 0, slowest = 0;
    for (const Peer *peer = peers; peer < peers + count; peer++) {
        share += saved_number(part_of(standings, peer), "matrix_share");
        waiting += saved_number(json_object_get(part_of(standings, peer), "seconds"), "waiting");
        slowest = slowest > 0 ? slowest : peer->rate;
    }
    fputs("<tr>", html);
    html_element(html, "td class=words", "%s%s%s of %s", gpu, *gpu ? " and " : "",
                 counted(peers->threads, "thread").text, peers->cpu_model);
    html_element(html, "td", "%d", count);
    html_element(html, "td", "%s", rate_if_known(slowest).text);
    html_element(html, "td", "%s", rate_if_known(median_rate(peers, count)).text);
    html_element(html, "td", "%s", rate_if_known(peers[count - 1].rate).text);
    html_element(html, "td", "%s", percent(share).text);
    html_element(html, "td", "%s",
                 waiting > 0 && seconds > 0 ? percent(waiting / count / seconds).text : "–");
}

static void write_kinds(FILE *html, const Standings *standings) {
    html_open_table(html);
    fputs("<tr><th class=words>Hardware<th>Ranks<th>Slowest<th>Median<th>Fastest<th>Of the "
          "matrix<th>Waiting\n",
          html);
    int first = 0;
    for (int row = 0; row < MAX_ROWS && first < standings->count; row++) {
        const int count = count_alike(standings->ranks + first, standings->count - first);
        write_kind(html, standings, &standings->ranks[first], count);
        first += count;
    }
    html_close_table(html);
    if (first < standings->count)
        html_element(html, "p class=note", "The record lists %s of other kinds.",
                     counted(standings->count - first, "rank").text);
}

static void write_outlier(FILE *html, const Standings *standings, const Peer *rank) {
    const json_t *profile = json_array_get(machine_ranks(standings->test->record), rank->rank);
    const char *address = saved_text(json_object_get(profile, "gpu"), "pci_address");
    fputs(lags(standings, rank) ? "<tr class=slow>" : "<tr>", html);
    html_element(html, "td class=words", "rank %d on %s%s%s%s%s", rank->rank,
                 saved_text(part_of(standings, rank), "host"), *address ? ", GPU at " : "", address,
                 sits_out(standings, rank) ? "; sits out: " : "",
                 saved_text(part_of(standings, rank), "sits_out"));
    html_element(html, "td", "%s", rate_if_known(rank->rate).text);
    html_element(html, "td", "%s", rank->rate > 0 ? percent(rank->of_median).text : "–");
    html_element(html, "td", "%s",
                 percent(saved_number(part_of(standings, rank), "matrix_share")).text);
}

// The most notable ranks must come first.
static void write_outliers(const Page *page, const Standings *standings, bool rated) {
    FILE *html = page->html;
    int slow = 0, notable = 0;
    for (const Peer *rank = standings->ranks; rank < standings->ranks + standings->count; rank++) {
        slow += lags(standings, rank);
        notable += lags(standings, rank) || sits_out(standings, rank);
    }
    if (rated && !standings->telling)
        html_element(html, "p class=note", "The test was too short to tell slow ranks.");
    else if (rated && !slow && has_slow_nodes(page->collection))
        html_element(html, "p class=caution",
                     "This test shows no slow rank, but other tests do: see Nodes, above.");
    else if (rated)
        html_element(html, slow ? "p class=alarm" : "p class=note",
                     "%s ran at under %.0f%% of the median of like hardware in this test.",
                     slow ? counted(slow, "rank").text : "No rank", 100 * WELL_UNDER);
    if (notable == 0)
        return;
    html_open_table(html);
    fputs("<tr><th class=words>Outlier<th>Rate<th>Of the median<th>Of the matrix\n", html);
    for (int i = 0; i < smaller(notable, MAX_ROWS); i++)
        write_outlier(html, standings, &standings->ranks[i]);
    html_close_table(html);
    if (notable > MAX_ROWS)
        html_element(html, "p class=note", "The record lists %d more.", notable - MAX_ROWS);
}

void write_ranks(Page *page) {
    const Test *test = find_test_with_ranks(page->collection, page->collection->best);
    if (!test || json_array_size(json_object_get(test->json, "ranks")) < 2)
        return;
    const Standings kinds = standings_of(test);
    Standings sorted = kinds;
    sorted.ranks = new_array(kinds.count, sizeof *sorted.ranks);
    memcpy(sorted.ranks, kinds.ranks, kinds.count * sizeof *sorted.ranks);
    bool rated = false;
    for (int i = 0; i < kinds.count; i++)
        rated |= kinds.ranks[i].rate > 0;

    html_open_section(page->html, "ranks", "Ranks", caveat(test->basis));
    qsort(sorted.ranks, sorted.count, sizeof *sorted.ranks, by_rank);
    (sorted.count <= MAX_BARS ? draw_each_rank : draw_many_ranks)(page, &sorted, rated);
    write_kinds(page->html, &kinds);
    qsort_r(sorted.ranks, sorted.count, sizeof *sorted.ranks, most_notable_first, &sorted);
    write_outliers(page, &sorted, rated);
    if (test != page->collection->best)
        html_element(page->html, "p class=note",
                     "These are from test %d, a repeat of the best, whose ranks the record keeps.",
                     test->number);
    write_scope(page, "The rates and waits", test);
    html_close_section(page->html);
    free(kinds.ranks);
    free(sorted.ranks);
}
