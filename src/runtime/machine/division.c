// The division has two stages. Augmenting paths find how many items each rank gets, and how many
// ranks share each item. A matching of least cost then decides which rank gets which item.
#include "division.h"

#include <assert.h>

// A rank that may take something.
typedef struct {
    int rank;
    Preferences *preferences;
    int home_first, home_last; // its items, if the list were simply cut into pieces
} Taker;

typedef struct {
    Division *division;
    int taker_count;
    Taker *takers;  // in order of centre
    int open_level; // free slots above it may not be taken
    bool *stuck;    // by rank: it was found unable to move since the slots last changed
} Search;

Division division_new(int ranks, int items, bool take_all) {
    // An item gains a slot only when its slots are full, so at most one of them stays empty.
    ItemSlot *slots = new_array(ranks + items, sizeof *slots);
    Preferences *of = new_array(ranks, sizeof *of);
    for (int rank = 0; rank < ranks; rank++) {
        of[rank].penalties = new_array(items, sizeof(int));
        for (int item = 0; item < items; item++)
            of[rank].penalties[item] = FORBIDDEN;
    }
    return (Division){ranks, items, take_all, of, slots, slots};
}

void division_free(Division *division) {
    for (int rank = 0; rank < division->ranks; rank++)
        free(division->of[rank].penalties);
    free(division->of);
    free(division->slots);
}

int ranks_assigned_to(const Division *division, int item) {
    int count = 0;
    for (const ItemSlot *slot = division->slots; slot < division->slots_end; slot++)
        count += slot->item == item && slot->rank != NOBODY;
    return count;
}

static bool may_take(const Division *division, int rank, int item) {
    return division->of[rank].penalties[item] != FORBIDDEN;
}

static int by_centre(const void *left, const void *right) {
    const Taker *a = left, *b = right;
    const int order = compare_numbers(a->preferences->centre, b->preferences->centre);
    return order ? order : a->rank - b->rank;
}

static void list_takers(Search *search) {
    const Division *division = search->division;
    for (int rank = 0; rank < division->ranks; rank++) {
        int item = 0;
        while (item < division->items && !may_take(division, rank, item))
            item++;
        if (item < division->items)
            search->takers[search->taker_count++] =
                (Taker){.rank = rank, .preferences = &division->of[rank]};
    }
    qsort(search->takers, search->taker_count, sizeof(Taker), by_centre);
}

// Searches for an augmenting path: takes a free slot, or that of a rank which can find another.
static bool find_slot(Search *search, int rank) {
    if (search->stuck[rank])
        return false;
    search->stuck[rank] = true;
    const Division *division = search->division;
    for (int displace = 0; displace <= 1; displace++)
        for (ItemSlot *slot = division->slots; slot < division->slots_end; slot++) {
            if (!may_take(division, rank, slot->item))
                continue;
            if (slot->rank == NOBODY ? slot->level <= search->open_level
                                     : displace && find_slot(search, slot->rank)) {
                slot->rank = rank;
                return true;
            }
        }
    return false;
}

static void forget_searches(Search *search) {
    memset(search->stuck, 0, search->division->ranks * sizeof(bool));
}

static bool give_one_more(Search *search, const Taker *taker) {
    if (!find_slot(search, taker->rank))
        return false;
    taker->preferences->count++;
    forget_searches(search);
    return true;
}

// Adds a slot to each item that a stuck rank may take.
static void add_slots(Search *search) {
    Division *division = search->division;
    for (int item = 0; item < division->items; item++)
        for (int rank = 0; rank < division->ranks; rank++)
            if (search->stuck[rank] && may_take(division, rank, item)) {
                *division->slots_end++ = (ItemSlot){item, search->open_level, NOBODY};
                break;
            }
    forget_searches(search);
}

static void assign_everyone(Search *search) {
    const Taker *end = search->takers + search->taker_count;
    for (int waiting = search->taker_count; waiting > 0; search->open_level++) {
        // A rank that finds no slot marks every rank in its way as stuck.
        for (const Taker *taker = search->takers; taker < end; taker++)
            if (taker->preferences->count == 0)
                find_slot(search, taker->rank);
        add_slots(search);
        for (const Taker *taker = search->takers; taker < end; taker++)
            if (taker->preferences->count == 0)
                waiting -= give_one_more(search, taker);
    }
}

// Whether the i-th piece is one of the longer ones when the list is cut at even intervals. Such
// cuts fall between sockets: 10 cores make 2, 3, 2, 3 rather than 3, 3, 2, 2.
static bool has_long_piece(int items, int pieces, int i) {
    return (i + 1) * items / pieces - i * items / pieces > items / pieces;
}

// Gives each rank one more item in every round, until no rank can have more.
static void deal_remaining(Search *search) {
    search->open_level = 0; // a second item is never a shared one
    for (bool dealt = true; dealt;) {
        dealt = false;
        for (int long_piece = 1; long_piece >= 0; long_piece--)
            for (int i = 0; i < search->taker_count; i++)
                if (has_long_piece(search->division->items, search->taker_count, i) == long_piece)
                    dealt |= give_one_more(search, &search->takers[i]);
    }
}

// Costs add tier by tier, and a later tier only breaks ties in the earlier ones.
enum { COST_TIERS = 4 };
typedef struct {
    int64_t tiers[COST_TIERS];
} TieredCost;

// A row of the matching: a rank's best item (nth = 0), its second best, and so on.
typedef struct {
    const Taker *taker;
    int nth;
} NthItem;

// A column of the matching, which stands for one slot.
typedef struct {
    enum { UNREACHED, REACHED, SETTLED } state;
    TieredCost distance;  // of the cheapest known path from the joining row
    int previous;         // the column before this one in that path, or -1
    TieredCost potential; // added to its costs, so that no step of a path is negative
    const NthItem *row;   // that holds it, or NULL
} Column;

typedef struct {
    const Division *division;
    int column_count;
    Column *columns;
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

// The cost of the row in that column, plus the column's potential. False if it may not go there.
static bool reduced_cost(const Matching *matching, const NthItem *row, int column,
                         TieredCost *cost) {
    const Taker *taker = row->taker;
    const ItemSlot *slot = &matching->division->slots[column];
    const int64_t penalty = taker->preferences->penalties[slot->item];
    if (penalty == FORBIDDEN)
        return false;
    const int64_t displacement =
        larger(0, larger(taker->home_first - slot->item, slot->item - taker->home_last));
    const TieredCost own = {{
        slot->level,
        row->nth == 0 ? penalty : 0,
        // Earlier items weigh more, so no rank has a third good item while another lacks a second.
        penalty * (matching->division->items - row->nth),
        // Squares make it costlier for two ranks to interleave than to keep their order.
        displacement * displacement,
    }};
    *cost = add(own, matching->columns[column].potential);
    return true;
}

// Extends the paths by moving `row` out of the column `from`, or in from outside if that is -1.
static void explore(Matching *matching, const NthItem *row, int from) {
    TieredCost start = {0}, cost;
    if (from >= 0 && reduced_cost(matching, row, from, &cost))
        start = subtract(matching->columns[from].distance, cost);
    for (int to = 0; to < matching->column_count; to++) {
        Column *column = &matching->columns[to];
        if (column->state == SETTLED || !reduced_cost(matching, row, to, &cost))
            continue;
        cost = add(start, cost);
        if (column->state == UNREACHED || compare(&cost, &column->distance) < 0)
            *column = (Column){REACHED, cost, from, column->potential, column->row};
    }
}

// Among equals a free column wins, since it ends the search.
static int settle_nearest(Matching *matching) {
    Column *columns = matching->columns;
    int best = -1;
    for (int column = 0; column < matching->column_count; column++) {
        if (columns[column].state != REACHED)
            continue;
        int order = best < 0 ? -1 : compare(&columns[column].distance, &columns[best].distance);
        if (order < 0 || (order == 0 && columns[best].row && !columns[column].row))
            best = column;
    }
    assert(best >= 0);
    columns[best].state = SETTLED;
    return best;
}

// Adds a row to the matching, along the cheapest augmenting path.
static void join(Matching *matching, const NthItem *row) {
    Column *columns = matching->columns;
    explore(matching, row, -1);
    int end = settle_nearest(matching);
    for (; columns[end].row; end = settle_nearest(matching))
        explore(matching, columns[end].row, end);

    for (int i = 0; i < matching->column_count; i++) {
        if (columns[i].state == SETTLED)
            columns[i].potential =
                add(columns[i].potential, subtract(columns[end].distance, columns[i].distance));
        columns[i].state = UNREACHED;
    }
    for (; columns[end].previous >= 0; end = columns[end].previous)
        columns[end].row = columns[columns[end].previous].row;
    columns[end].row = row;
}

// The Hungarian method: the rows, one for each item that a rank gets, join one at a time.
static void match_slots(Search *search) {
    const Division *division = search->division;
    const int slots = (int)(division->slots_end - division->slots);
    Matching matching = {division, slots, new_array(slots, sizeof(Column))};
    NthItem *rows = new_array(slots, sizeof *rows);
    int64_t total = 0, joined = 0;
    for (int rank = 0; rank < division->ranks; rank++)
        total += division->of[rank].count;
    for (Taker *taker = search->takers; taker < search->takers + search->taker_count; taker++) {
        const int count = taker->preferences->count;
        taker->home_first = joined * division->items / larger(total, 1);
        taker->home_last =
            larger(taker->home_first, (joined + count) * division->items / larger(total, 1) - 1);
        for (int nth = 0; nth < count; nth++) {
            rows[joined] = (NthItem){taker, nth};
            join(&matching, &rows[joined++]);
        }
    }
    for (int i = 0; i < slots; i++) {
        const NthItem *row = matching.columns[i].row;
        division->slots[i].rank = row ? row->taker->rank : NOBODY;
    }
    free(rows);
    free(matching.columns);
}

void divide(Division *division) {
    Search search = {.division = division,
                     .takers = new_array(division->ranks, sizeof(Taker)),
                     .stuck = new_array(division->ranks, sizeof(bool))};
    list_takers(&search);
    assign_everyone(&search);
    if (division->take_all)
        deal_remaining(&search);
    match_slots(&search);
    free(search.takers);
    free(search.stuck);
}
