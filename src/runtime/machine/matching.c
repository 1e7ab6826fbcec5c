// The Hungarian method: rows join one at a time, each along the cheapest chain of displacements.
#include "matching.h"

#include "hetlin/basics.h"

#include <assert.h>

typedef struct {
    enum { UNREACHED, REACHED, SETTLED } state;
    Cost distance; // of the cheapest known chain from the joining row
    int previous;  // the column before this one in that chain, or -1
    Cost toll;     // keeps every holder's own column its cheapest, so that no step is negative
} Column;

typedef struct {
    const MatchingProblem *problem;
    Column *columns;
    int *holders;
} Search;

static Cost add(Cost a, Cost b) {
    for (int tier = 0; tier < COST_TIERS; tier++)
        a.tiers[tier] += b.tiers[tier];
    return a;
}

static Cost subtract(Cost a, Cost b) {
    for (int tier = 0; tier < COST_TIERS; tier++)
        a.tiers[tier] -= b.tiers[tier];
    return a;
}

static int compare(const Cost *a, const Cost *b) {
    for (int tier = 0; tier < COST_TIERS; tier++)
        if (a->tiers[tier] != b->tiers[tier])
            return a->tiers[tier] < b->tiers[tier] ? -1 : 1;
    return 0;
}

static bool price_with_toll(const Search *search, int row, int column, Cost *cost) {
    if (!search->problem->price(search->problem->context, row, column, cost))
        return false;
    *cost = add(*cost, search->columns[column].toll);
    return true;
}

// Extends the chains by moving `row` out of the column `from`, or in from outside if that is -1.
static void explore(Search *search, int row, int from) {
    Cost start = {0}, cost;
    if (from >= 0 && price_with_toll(search, row, from, &cost))
        start = subtract(search->columns[from].distance, cost);
    for (int to = 0; to < search->problem->columns; to++) {
        Column *column = &search->columns[to];
        if (column->state == SETTLED || !price_with_toll(search, row, to, &cost))
            continue;
        cost = add(start, cost);
        if (column->state == UNREACHED || compare(&cost, &column->distance) < 0)
            *column = (Column){REACHED, cost, from, column->toll};
    }
}

// Among equals a free column wins, since it ends the search.
static int settle_nearest(Search *search) {
    Column *columns = search->columns;
    int best = -1;
    for (int column = 0; column < search->problem->columns; column++) {
        if (columns[column].state != REACHED)
            continue;
        int order = best < 0 ? -1 : compare(&columns[column].distance, &columns[best].distance);
        if (order < 0 || (order == 0 && search->holders[best] >= 0 && search->holders[column] < 0))
            best = column;
    }
    assert(best >= 0);
    columns[best].state = SETTLED;
    return best;
}

static void join(Search *search, int row) {
    Column *columns = search->columns;
    explore(search, row, -1);
    int end = settle_nearest(search);
    for (; search->holders[end] >= 0; end = settle_nearest(search))
        explore(search, search->holders[end], end);

    for (int i = 0; i < search->problem->columns; i++) {
        if (columns[i].state == SETTLED)
            columns[i].toll =
                add(columns[i].toll, subtract(columns[end].distance, columns[i].distance));
        columns[i].state = UNREACHED;
    }
    for (; columns[end].previous >= 0; end = columns[end].previous)
        search->holders[end] = search->holders[columns[end].previous];
    search->holders[end] = row;
}

int *cheapest_matching(const MatchingProblem *problem) {
    Search search = {problem, new_array(problem->columns, sizeof(Column)),
                     new_array(problem->columns, sizeof(int))};
    for (int column = 0; column < problem->columns; column++)
        search.holders[column] = -1;
    for (int row = 0; row < problem->rows; row++)
        join(&search, row);
    free(search.columns);
    return search.holders;
}
