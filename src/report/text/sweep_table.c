// A sweep's settings side by side, with the best for each N marked.
#include "report.h"

#include <math.h>

// A longer table has only its best rows.
enum { MOST_ROWS_LISTED = 100 };

SweepTable sweep_table_create(RunSettings settings) {
    const int64_t rows = settings.sweep_length / settings.sweep_variants;
    if (!settings.compares_settings)
        return (SweepTable){0};
    return (SweepTable){.row_count = rows,
                        .variants = settings.sweep_variants,
                        .rows = new_array(rows, sizeof(SweepRow))};
}

void sweep_table_add(SweepTable *table, const TestResult *result) {
    if (!table->rows)
        return;
    table->rows_seen = table->tests_seen++ / table->variants + 1;
    SweepRow *row = &table->rows[(table->rows_seen - 1) % table->row_count];
    const TestCase *test = &result->test;
    if (row->runs + row->failures == 0)
        *row = (SweepRow){test->n,          test->nb,    test->panel,     test->p,          test->q,
                          test->host_cores, test->split, test->precision, .least = INFINITY};
    row->failures += result->status == TEST_FAILED;
    if (result->status != TEST_PASSED && result->status != TEST_UNCHECKED)
        return;
    row->runs++;
    row->sum += result->gflops;
    row->least = fmin(row->least, result->gflops);
    row->most = fmax(row->most, result->gflops);
}

// A setting that ever gave a wrong answer has no score.
static double score_of(const SweepRow *row) {
    return row->runs > 0 && row->failures == 0 ? row->sum / (double)row->runs : 0;
}

static void print_row(FILE *stream, const SweepRow *row, const SweepRow *best, bool simulated) {
    char grid[24], outcome[96];
    snprintf(grid, sizeof grid, "%dx%d", row->p, row->q);
    int length =
        snprintf(outcome, sizeof outcome, "%12s", row->failures > 0 ? "wrong answer" : "no score");
    if (score_of(row) > 0 && simulated)
        length = snprintf(outcome, sizeof outcome, "%12s %6.1f%%", "-",
                          100 * score_of(row) / score_of(best));
    else if (score_of(row) > 0)
        length = snprintf(outcome, sizeof outcome, "%12.5g %6.1f%%", score_of(row),
                          100 * score_of(row) / score_of(best));
    if (score_of(row) > 0 && row->runs > 1)
        snprintf(outcome + length, sizeof outcome - length, "  %lld runs, spread %.0f%%",
                 (long long)row->runs, 100 * (row->most - row->least) / score_of(row));
    say(stream, "%c %9lld %6lld %7s %6s %6s %5s %s", row == best && score_of(row) > 0 ? '*' : ' ',
        (long long)row->n, (long long)row->nb, grid, format_setting(row->split).text,
        format_setting((double)row->panel).text, format_setting(row->host_cores).text, outcome);
}

static void print_order(FILE *stream, const SweepTable *table, int64_t n, bool simulated) {
    const SweepRow *end = table->rows + table->row_count, *best = NULL;
    for (const SweepRow *row = table->rows; row < end; row++)
        if (row->n == n && (!best || score_of(row) > score_of(best)))
            best = row;
    for (const SweepRow *row = table->rows; best && row < end; row++)
        if (row->n == n && (row == best || table->row_count <= MOST_ROWS_LISTED))
            print_row(stream, row, best, simulated);
}

static void print_precision(FILE *stream, const SweepTable *table, bool simulated) {
    const Format precision = table->rows->precision;
    say(stream, "The sweep%s%s, with * at the best for each N%s:",
        is_mixed(precision) ? " of HPL-MxP in " : "",
        is_mixed(precision) ? format_name(precision) : "",
        table->row_count > MOST_ROWS_LISTED ? "; the record has the others" : "");
    say(stream, "  %9s %6s %7s %6s %6s %5s %12s %7s", "order", "block", "grid", "split", "panel",
        "feed", "mean GF/s", "of best");
    for (int64_t done = -1;;) {
        int64_t next = INT64_MAX;
        for (const SweepRow *row = table->rows; row < table->rows + table->row_count; row++)
            next = row->n > done ? smaller(next, row->n) : next;
        if (next == INT64_MAX)
            return;
        print_order(stream, table, done = next, simulated);
    }
}

// The precision is the sweep's outermost loop, so its rows lie together.
void print_sweep_table(FILE *stream, const SweepTable *table, bool simulated) {
    const int64_t filled = smaller(table->row_count, table->rows_seen);
    for (int64_t first = 0, end = 0; first < filled; first = end) {
        while (end < filled && table->rows[end].precision == table->rows[first].precision)
            end++;
        print_precision(stream,
                        &(SweepTable){.row_count = end - first, .rows = table->rows + first},
                        simulated);
    }
}
