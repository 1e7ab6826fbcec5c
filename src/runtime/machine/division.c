// The division has two stages. Augmenting paths find how many items each rank gets, and how many
// ranks share each item. A matching of least cost then decides which rank gets which item.
#include "division.h"

#include <assert.h>

// Costs add tier by tier, and a later tier only breaks ties in the earlier ones.
enum { COST_TIERS = 4 };
typedef struct {
    int64_t tiers[COST_TIERS];
} TieredCost;

// The assignment problem: give each row its own column, at the least total cost.
typedef struct {
    int rows, columns;
    // False if the row may not take the column.
    bool (*cost_of)(const void *context, int row, int column, TieredCost *cost);
    const void *context;
} MatchingProblem;

typedef struct {
    enum { UNREACHED, REACHED, SETTLED } state;
    TieredCost distance;  // of the cheapest known path from the joining row
    int previous;         // the column before this one in that path, or -1
    TieredCost potential; // added to its costs, so that no step of a path is negative
} MatchingColumn;

typedef struct {
    const MatchingProblem *costs;
    MatchingColumn *columns;
    int *row_of; // by column, or -1
} Matching;

static TieredCost add(TieredCost a, TieredCost b) {
    for (int tier = 0; tier < COST_TIERS; tier++)
        a.tiers[tier] += b.tiers[tier];
    return a;
}

static TieredCost subtract(TieredCost a, TieredCost b) {
    for (int tier = 0; tier < COST_TIERS; tier++)
        a.tiers[tier] -= b.tiers[tier];
    return a;
}

static int compare(const TieredCost *a, const TieredCost *b) {
    for (int tier = 0; tier < COST_TIERS; tier++)
        if (a->tiers[tier] != b->tiers[tier])
            return a->tiers[tier] < b->tiers[tier] ? -1 : 1;
    return 0;
}

static bool reduced_cost(const Matching *matching, int row, int column, TieredCost *cost) {
    if (!matching->costs->cost_of(matching->costs->context, row, column, cost))
        return false;
    *cost = add(*cost, matching->columns[column].potential);
    return true;
}

// Extends the paths by moving `row` out of the column `from`, or in from outside if that is -1.
static void explore(Matching *matching, int row, int from) {
    TieredCost start = {0}, cost;
    if (from >= 0 && reduced_cost(matching, row, from, &cost))
        start = subtract(matching->columns[from].distance, cost);
    for (int to = 0; to < matching->costs->columns; to++) {
        MatchingColumn *column = &matching->columns[to];
        if (column->state == SETTLED || !reduced_cost(matching, row, to, &cost))
            continue;
        cost = add(start, cost);
        if (column->state == UNREACHED || compare(&cost, &column->distance) < 0)
            *column = (MatchingColumn){REACHED, cost, from, column->potential};
    }
}

// Among equals a free column wins, since it ends the search.
static int settle_nearest(Matching *matching) {
    MatchingColumn *columns = matching->columns;
    int best = -1;
    for (int column = 0; column < matching->costs->columns; column++) {
        if (columns[column].state != REACHED)
            continue;
        int order = best < 0 ? -1 : compare(&columns[column].distance, &columns[best].distance);
        if (order < 0 ||
            (order == 0 && matching->row_of[best] >= 0 && matching->row_of[column] < 0))
            best = column;
    }
    assert(best >= 0);
    columns[best].state = SETTLED;
    return best;
}

static void join(Matching *matching, int row) {
    MatchingColumn *columns = matching->columns;
    explore(matching, row, -1);
    int end = settle_nearest(matching);
    for (; matching->row_of[end] >= 0; end = settle_nearest(matching))
        explore(matching, matching->row_of[end], end);

    for (int i = 0; i < matching->costs->columns; i++) {
        if (columns[i].state == SETTLED)
            columns[i].potential =
                add(columns[i].potential, subtract(columns[end].distance, columns[i].distance));
        columns[i].state = UNREACHED;
    }
    for (; columns[end].previous >= 0; end = columns[end].previous)
        matching->row_of[end] = matching->row_of[columns[end].previous];
    matching->row_of[end] = row;
}

// The Hungarian method: rows join one at a time, each along the cheapest augmenting path. Returns
// the row that takes each column, or -1. Every row must be able to have one. The caller frees it.
static int *cheapest_matching(const MatchingProblem *costs) {
    Matching matching = {costs, new_array(costs->columns, sizeof(MatchingColumn)),
                         new_array(costs->columns, sizeof(int))};
    for (int column = 0; column < costs->columns; column++)
        matching.row_of[column] = -1;
    for (int row = 0; row < costs->rows; row++)
        join(&matching, row);
    free(matching.columns);
    return matching.row_of;
}

// What one rank gets.
typedef struct {
    int rank;
    double centre;
    int count;                 // of items
    int home_first, home_last; // its items, if the row were simply cut into pieces
} RankShare;

// A row of the matching: a rank's best item (nth = 0), its second best, and so on.
typedef struct {
    const RankShare *share;
    int nth;
} NthItem;

typedef struct {
    const DivisionProblem *problem;
    int share_count;
    RankShare *shares; // of the ranks that may take something, in order of centre
    Assignment assignment;
    int open_level; // free slots above it may not be taken
    bool *stuck;    // by rank: it was found unable to move since the assignment last changed
    NthItem *choices;
} Division;

DivisionProblem division_problem_new(int ranks, int items, bool take_all) {
    DivisionProblem problem = {ranks, items, take_all, new_array(ranks, sizeof(Preferences))};
    for (int rank = 0; rank < ranks; rank++) {
        problem.of[rank].penalties = new_array(items, sizeof(int));
        for (int item = 0; item < items; item++)
            problem.of[rank].penalties[item] = FORBIDDEN;
    }
    return problem;
}

void division_problem_free(DivisionProblem *problem) {
    for (int rank = 0; rank < problem->ranks; rank++)
        free(problem->of[rank].penalties);
    free(problem->of);
}

int ranks_assigned_to(const Assignment *assignment, int item) {
    int count = 0;
    for (int i = 0; i < assignment->count; i++)
        count += assignment->slots[i].item == item && assignment->slots[i].rank != NOBODY;
    return count;
}

static bool may_take(const Division *division, int rank, int item) {
    return division->problem->of[rank].penalties[item] != FORBIDDEN;
}

static int by_centre(const void *left, const void *right) {
    const RankShare *a = left, *b = right;
    return a->centre != b->centre ? (a->centre < b->centre ? -1 : 1) : a->rank - b->rank;
}

static void order_ranks(Division *division) {
    const DivisionProblem *problem = division->problem;
    for (int rank = 0; rank < problem->ranks; rank++) {
        int item = 0;
        while (item < problem->items && !may_take(division, rank, item))
            item++;
        if (item < problem->items)
            division->shares[division->share_count++] =
                (RankShare){.rank = rank, .centre = problem->of[rank].centre};
    }
    qsort(division->shares, division->share_count, sizeof(RankShare), by_centre);
}

// Searches for an augmenting path: takes a free slot, or that of a rank which can in turn find
// another.
static bool find_slot(Division *division, int rank) {
    if (division->stuck[rank])
        return false;
    division->stuck[rank] = true;
    ItemSlot *first = division->assignment.slots, *end = first + division->assignment.count;
    for (int displace = 0; displace <= 1; displace++)
        for (ItemSlot *slot = first; slot < end; slot++) {
            if (!may_take(division, rank, slot->item))
                continue;
            if (slot->rank == NOBODY ? slot->level <= division->open_level
                                     : displace && find_slot(division, slot->rank)) {
                slot->rank = rank;
                return true;
            }
        }
    return false;
}

static void forget_searches(Division *division) {
    memset(division->stuck, 0, division->problem->ranks * sizeof(bool));
}

static bool give_one_more(Division *division, RankShare *share) {
    if (!find_slot(division, share->rank))
        return false;
    share->count++;
    forget_searches(division);
    return true;
}

// Adds a slot to each item that a stuck rank may take.
static void add_slots(Division *division) {
    for (int item = 0; item < division->problem->items; item++)
        for (int rank = 0; rank < division->problem->ranks; rank++)
            if (division->stuck[rank] && may_take(division, rank, item)) {
                division->assignment.slots[division->assignment.count++] =
                    (ItemSlot){item, division->open_level, NOBODY};
                break;
            }
    forget_searches(division);
}

static void assign_everyone(Division *division) {
    int waiting = division->share_count;
    for (; waiting > 0; division->open_level++) {
        // A rank that finds no slot marks every rank in its way as stuck.
        for (int i = 0; i < division->share_count; i++)
            if (division->shares[i].count == 0)
                find_slot(division, division->shares[i].rank);
        add_slots(division);
        for (int i = 0; i < division->share_count; i++)
            if (division->shares[i].count == 0)
                waiting -= give_one_more(division, &division->shares[i]);
    }
}

// Whether the i-th piece is one of the longer ones when the row is cut at even intervals. Such cuts
// fall between sockets: 10 cores make 2, 3, 2, 3 rather than 3, 3, 2, 2.
static bool has_long_piece(const Division *division, int i) {
    int items = division->problem->items, pieces = division->share_count;
    return (i + 1) * items / pieces - i * items / pieces > items / pieces;
}

// Gives each rank one more item in every round, until no rank can have more.
static void deal_remaining(Division *division) {
    division->open_level = 0; // a second item is never a shared one
    for (bool dealt = true; dealt;) {
        dealt = false;
        for (int long_piece = 1; long_piece >= 0; long_piece--)
            for (int i = 0; i < division->share_count; i++)
                if (has_long_piece(division, i) == long_piece)
                    dealt |= give_one_more(division, &division->shares[i]);
    }
}

// Lists a choice for each item that a rank gets, and returns how many there are.
static int list_choices(Division *division) {
    int64_t total = 0, count = 0, items = division->problem->items;
    for (int i = 0; i < division->share_count; i++)
        total += division->shares[i].count;
    for (int i = 0; i < division->share_count; i++) {
        RankShare *share = &division->shares[i];
        share->home_first = count * items / larger(total, 1);
        for (int nth = 0; nth < share->count; nth++)
            division->choices[count++] = (NthItem){share, nth};
        share->home_last = larger(share->home_first, count * items / larger(total, 1) - 1);
    }
    return count;
}

static bool cost_of_slot(const void *context, int row, int column, TieredCost *cost) {
    const Division *division = context;
    const RankShare *share = division->choices[row].share;
    const ItemSlot *slot = &division->assignment.slots[column];
    int64_t penalty = division->problem->of[share->rank].penalties[slot->item];
    int64_t nth = division->choices[row].nth;
    int64_t displacement =
        larger(0, larger(share->home_first - slot->item, slot->item - share->home_last));
    *cost = (TieredCost){{
        slot->level,
        nth == 0 ? penalty : 0,
        // Earlier choices weigh more, so no rank has a third good item while another lacks a
        // second.
        penalty * (division->problem->items - nth),
        // Squares make it costlier for two ranks to interleave than to keep their order.
        displacement * displacement,
    }};
    return penalty != FORBIDDEN;
}

static void match_slots(Division *division) {
    Assignment *assignment = &division->assignment;
    MatchingProblem costs = {list_choices(division), assignment->count, cost_of_slot, division};
    int *rows = cheapest_matching(&costs);
    for (int i = 0; i < assignment->count; i++)
        assignment->slots[i].rank = rows[i] < 0 ? NOBODY : division->choices[rows[i]].share->rank;
    free(rows);
}

Assignment divide(const DivisionProblem *problem) {
    // An item gains a slot only when its slots are full, so at most one of them stays empty.
    int most_slots = problem->ranks + problem->items;
    Division division = {
        .problem = problem,
        .shares = new_array(problem->ranks, sizeof(RankShare)),
        .assignment.slots = new_array(most_slots, sizeof(ItemSlot)),
        .stuck = new_array(problem->ranks, sizeof(bool)),
        .choices = new_array(most_slots, sizeof(NthItem)),
    };
    order_ranks(&division);
    assign_everyone(&division);
    if (problem->take_all)
        deal_remaining(&division);
    match_slots(&division);
    free(division.shares);
    free(division.stuck);
    free(division.choices);
    return division.assignment;
}
