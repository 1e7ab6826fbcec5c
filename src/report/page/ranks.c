// One test's ranks. Like hardware shares a row, so that any number of ranks fits on a screen.
#include "sections.h"

#include <math.h>

enum { MAX_BARS = 16, MAX_ROWS = 12, LONGEST_HOST = 28 };

static const RecordedRank *rank_of(const RecordedTest *test, const Peer *peer) {
    return &test->ranks.items[peer->rank];
}

static bool sits_out(const RecordedTest *test, const Peer *peer) {
    return *rank_of(test, peer)->sits_out;
}

static int by_rank(const void *a, const void *b) {
    return ((const Peer *)a)->rank - ((const Peer *)b)->rank;
}

static int most_notable_first(const void *a, const void *b, void *test) {
    const Peer *first = a, *second = b;
    if (first->is_slow || second->is_slow)
        return slow_peers_first(a, b);
    const int order = sits_out(test, second) - sits_out(test, first);
    return order ? order : by_rank(a, b);
}

static String rate_if_known(double gflops) {
    return gflops > 0 ? format_rate(gflops) : (String){"–"};
}

static bool has_rates(Peers peers) {
    FOR_EACH(peer, peers)
        if (peer->rate > 0)
            return true;
    return false;
}

static void draw_each_rank(Page *page, const RecordedTest *test, Peers peers) {
    const bool rated = has_rates(peers);
    Bar bars[MAX_BARS];
    FOR_EACH(peer, peers) {
        const RecordedRank *rank = rank_of(test, peer);
        const char *remark = peer->is_slow ? ", slow" : *rank->sits_out ? ", sits out" : "";
        const String figure =
            rated ? rate_if_known(peer->rate) : format_percent(rank->matrix_share);
        bars[peer->rank] =
            (Bar){.label = string_printf("rank %d on %s", peer->rank,
                                         shorten_text(rank->host, LONGEST_HOST).text),
                  .figure = string_printf("%s%s", figure.text, remark),
                  .to = rated ? peer->rate : rank->matrix_share,
                  .colour = peer->is_slow     ? RED
                            : *rank->sits_out ? GREY
                                              : BLUE};
    }
    draw_bars(page,
              rated ? "The rate of each rank's multiplies" : "Each rank's share of the matrix",
              bars, peers.count);
}

// The peers must be in the order of their ranks.
static void draw_many_ranks(Page *page, const RecordedTest *test, Peers peers) {
    const bool rated = has_rates(peers);
    Dot *usual = new_array(peers.count, sizeof *usual),
        *slow = new_array(peers.count, sizeof *slow);
    int usual_count = 0, slow_count = 0;
    double highest = 0;
    FOR_EACH(peer, peers) {
        const Dot dot = {peer->rank,
                         100 * (rated ? peer->of_median : rank_of(test, peer)->matrix_share)};
        highest = fmax(highest, dot.y);
        if (peer->is_slow)
            slow[slow_count++] = dot;
        else if (!rated || peer->rate > 0)
            usual[usual_count++] = dot;
    }
    Plot plot;
    plot_open(&plot, page, FULL_WIDTH, PLOT_HEIGHT,
              rated ? "Each rank's rate against the median of like hardware"
                    : "Each rank's share of the matrix");
    plot_axes(&plot, "Rank", rated ? "% of the median" : "% of the matrix", highest);
    plot_count_along_x(&plot, 0, peers.count - 1);
    plot_dots(&plot, "usual", usual, usual_count);
    plot_dots(&plot, "slow", slow, slow_count);
    if (rated && can_judge_ranks(test))
        plot_line(&plot,
                  "set arrow from graph 0, first %g to graph 1, first %g nohead dashtype 2 "
                  "linecolor '" RED "'",
                  100 * SLOW_SHARE, 100 * SLOW_SHARE);
    plot_line(&plot, "plot $usual with points pointtype 7 pointsize 0.35 linecolor '" BLUE "'%s",
              slow_count ? ", $slow with points pointtype 11 pointsize 0.9 linecolor '" RED "'"
                         : "");
    plot_close(&plot);
    free(usual);
    free(slow);
}

static void write_hardware_row(FILE *html, const RecordedTest *test, Peers alike) {
    const Peer *first = alike.items;
    const double seconds = last_part_seconds(test), waiting = mean_waiting_seconds(test, alike);
    double share = 0, slowest = 0;
    FOR_EACH(peer, alike) {
        share += rank_of(test, peer)->matrix_share;
        slowest = slowest > 0 ? slowest : peer->rate;
    }
    fputs("<tr>", html);
    html_element(html, "td class=words", "%s%s%s of %s", first->gpu_model,
                 *first->gpu_model ? " and " : "", format_count(first->threads, "thread").text,
                 first->cpu_model);
    html_element(html, "td", "%d", alike.count);
    html_element(html, "td", "%s", rate_if_known(slowest).text);
    html_element(html, "td", "%s", rate_if_known(median_rate(alike)).text);
    html_element(html, "td", "%s", rate_if_known(first[alike.count - 1].rate).text);
    html_element(html, "td", "%s", format_percent(share).text);
    html_element(html, "td", "%s",
                 waiting > 0 && seconds > 0 ? format_percent(waiting / seconds).text : "–");
}

static void write_hardware_table(FILE *html, const RecordedTest *test) {
    const Peers peers = compare_ranks(test);
    html_open_table(html);
    fputs("<tr><th class=words>Hardware<th>Ranks<th>Slowest<th>Median<th>Fastest<th>Of the "
          "matrix<th>Waiting\n",
          html);
    int first = 0;
    for (int row = 0; row < MAX_ROWS && first < peers.count; row++) {
        const Peers alike = alike_from(peers, first);
        write_hardware_row(html, test, alike);
        first += alike.count;
    }
    html_close_table(html);
    if (first < peers.count)
        html_note(html, "The record lists %s of other kinds.",
                  format_count(peers.count - first, "rank").text);
    free(peers.items);
}

static void write_outlier(FILE *html, const RecordedTest *test, const Peer *peer) {
    const RecordedRank *rank = rank_of(test, peer);
    const char *address = rank->hardware->gpu.pci_address;
    fputs(peer->is_slow ? "<tr class=slow>" : "<tr>", html);
    html_element(html, "td class=words", "rank %d on %s%s%s%s%s", peer->rank, rank->host,
                 *address ? ", GPU at " : "", address, *rank->sits_out ? "; sits out: " : "",
                 rank->sits_out);
    html_element(html, "td", "%s", rate_if_known(peer->rate).text);
    html_element(html, "td", "%s", peer->rate > 0 ? format_percent(peer->of_median).text : "–");
    html_element(html, "td", "%s", format_percent(rank->matrix_share).text);
}

// The most notable peers must come first.
static void write_outliers(const Page *page, const RecordedTest *test, Peers peers) {
    FILE *html = page->html;
    const bool rated = has_rates(peers);
    int slow = 0, notable = 0;
    FOR_EACH(peer, peers) {
        slow += peer->is_slow;
        notable += peer->is_slow || sits_out(test, peer);
    }
    if (rated && !can_judge_ranks(test))
        html_note(html, "The test was too short to tell slow ranks.");
    else if (rated && !slow && has_slow_nodes(page->collection))
        html_caution(html, "This test shows no slow rank, but other tests do: see Nodes, above.");
    else if (rated)
        html_element(html, slow ? "p class=alarm" : "p class=note",
                     "%s ran at under %.0f%% of the median of like hardware in this test.",
                     slow ? format_count(slow, "rank").text : "No rank", 100 * SLOW_SHARE);
    if (notable == 0)
        return;
    html_open_table(html);
    fputs("<tr><th class=words>Outlier<th>Rate<th>Of the median<th>Of the matrix\n", html);
    for (int i = 0; i < smaller(notable, MAX_ROWS); i++)
        write_outlier(html, test, &peers.items[i]);
    html_close_table(html);
    if (notable > MAX_ROWS)
        html_note(html, "The record lists %d more.", notable - MAX_ROWS);
}

void write_ranks(Page *page) {
    const RecordedTest *test = find_test_with_ranks(page->collection, page->collection->best);
    if (!test || test->ranks.count < 2)
        return;
    const Peers peers = compare_ranks(test);
    html_open_section(page->html, "ranks", "Ranks", basis_label(test));
    qsort(peers.items, peers.count, sizeof(Peer), by_rank);
    (peers.count <= MAX_BARS ? draw_each_rank : draw_many_ranks)(page, test, peers);
    write_hardware_table(page->html, test);
    qsort_r(peers.items, peers.count, sizeof(Peer), most_notable_first, (void *)test);
    write_outliers(page, test, peers);
    if (test != page->collection->best)
        html_note(page->html,
                  "These are from test %d, a repeat of the best, whose ranks the record keeps.",
                  test->number);
    write_scope(page, "The rates and waits", test);
    html_close_section(page->html);
    free(peers.items);
}
