#include "division.h"

#include <assert.h>

// The assignment problem: give each row its own column, at the least total cost.

// Costs add tier by tier, and a later tier only breaks ties in the earlier ones.
enum { COST_TIERS = 4 };
typedef struct {
    int64_t tiers[COST_TIERS];
} Cost;

typedef struct {
    int rows, columns;
    // False if the row may not take the column.
    bool (*price)(const void *context, int row, int column, Cost *cost);
    const void *context;
} MatchingProblem;

// The row that takes each column, or -1. Every row must be able to have one. The caller frees it.
int *cheapest_matching(const MatchingProblem *problem);

// The Hungarian method: rows join one at a time, each along the cheapest chain of displacements.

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

// First a rough assignment settles how many items each rank gets and how many ranks each item
// bears. Then a cheapest matching settles who sits where.

typedef struct {
    int rank;
    double centre;
    int quota;
    int home_first, home_last; // its items, were the row simply cut into pieces
} Party;

// A rank's wish for its best item (choice 0), its second best, and so on.
typedef struct {
    const Party *party;
    int choice;
} Wish;

typedef struct {
    const Claims *claims;
    int party_count; // the ranks that may take something,
    Party *parties;  // in order of centre
    Assignment assignment;
    int open_level; // free slots above it are not on offer
    bool *stuck;    // by rank: it was found unable to move since the assignment last changed
    Wish *wishes;
} Division;

Claims claims_new(int ranks, int items, bool take_all) {
    Claims claims = {ranks, items, take_all, new_array(ranks, sizeof(Claim))};
    for (int rank = 0; rank < ranks; rank++) {
        claims.claims[rank].penalties = new_array(items, sizeof(int));
        for (int item = 0; item < items; item++)
            claims.claims[rank].penalties[item] = FORBIDDEN;
    }
    return claims;
}

void claims_free(Claims *claims) {
    for (int rank = 0; rank < claims->ranks; rank++)
        free(claims->claims[rank].penalties);
    free(claims->claims);
}

int ranks_assigned_to(const Assignment *assignment, int item) {
    int count = 0;
    for (int i = 0; i < assignment->count; i++)
        count += assignment->slots[i].item == item && assignment->slots[i].rank != NOBODY;
    return count;
}

static bool may_take(const Division *division, int rank, int item) {
    return division->claims->claims[rank].penalties[item] != FORBIDDEN;
}

static int by_centre(const void *left, const void *right) {
    const Party *a = left, *b = right;
    return a->centre != b->centre ? (a->centre < b->centre ? -1 : 1) : a->rank - b->rank;
}

static void line_up(Division *division) {
    const Claims *claims = division->claims;
    for (int rank = 0; rank < claims->ranks; rank++) {
        int item = 0;
        while (item < claims->items && !may_take(division, rank, item))
            item++;
        if (item < claims->items)
            division->parties[division->party_count++] =
                (Party){.rank = rank, .centre = claims->claims[rank].centre};
    }
    qsort(division->parties, division->party_count, sizeof(Party), by_centre);
}

// Takes a free slot, or that of a rank which can in turn find another.
static bool find_slot(Division *division, int rank) {
    if (division->stuck[rank])
        return false;
    division->stuck[rank] = true;
    Slot *first = division->assignment.slots, *end = first + division->assignment.count;
    for (int displace = 0; displace <= 1; displace++)
        for (Slot *slot = first; slot < end; slot++) {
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
    memset(division->stuck, 0, division->claims->ranks * sizeof(bool));
}

static bool raise_quota(Division *division, Party *party) {
    if (!find_slot(division, party->rank))
        return false;
    party->quota++;
    forget_searches(division);
    return true;
}

// Adds a slot to each item that a stuck rank may take.
static void add_slots(Division *division) {
    for (int item = 0; item < division->claims->items; item++)
        for (int rank = 0; rank < division->claims->ranks; rank++)
            if (division->stuck[rank] && may_take(division, rank, item)) {
                division->assignment.slots[division->assignment.count++] =
                    (Slot){item, division->open_level, NOBODY};
                break;
            }
    forget_searches(division);
}

static void assign_everyone(Division *division) {
    int waiting = division->party_count;
    for (; waiting > 0; division->open_level++) {
        // The failed searches of those who wait mark every rank that is in their way.
        for (int i = 0; i < division->party_count; i++)
            if (division->parties[i].quota == 0)
                find_slot(division, division->parties[i].rank);
        add_slots(division);
        for (int i = 0; i < division->party_count; i++)
            if (division->parties[i].quota == 0)
                waiting -= raise_quota(division, &division->parties[i]);
    }
}

// Whether the i-th piece is one of the longer ones when the row is cut at even intervals. Such cuts
// fall between sockets: 10 cores make 2, 3, 2, 3 rather than 3, 3, 2, 2.
static bool has_long_piece(const Division *division, int i) {
    int items = division->claims->items, pieces = division->party_count;
    return (i + 1) * items / pieces - i * items / pieces > items / pieces;
}

// One more for each rank in every round, until no rank can have more.
static void deal_remaining(Division *division) {
    division->open_level = 0; // a second item is never a shared one
    for (bool dealt = true; dealt;) {
        dealt = false;
        for (int long_piece = 1; long_piece >= 0; long_piece--)
            for (int i = 0; i < division->party_count; i++)
                if (has_long_piece(division, i) == long_piece)
                    dealt |= raise_quota(division, &division->parties[i]);
    }
}

// Returns how many wishes there are.
static int list_wishes(Division *division) {
    int64_t total = 0, count = 0, items = division->claims->items;
    for (int i = 0; i < division->party_count; i++)
        total += division->parties[i].quota;
    for (int i = 0; i < division->party_count; i++) {
        Party *party = &division->parties[i];
        party->home_first = count * items / larger(total, 1);
        for (int choice = 0; choice < party->quota; choice++)
            division->wishes[count++] = (Wish){party, choice};
        party->home_last = larger(party->home_first, count * items / larger(total, 1) - 1);
    }
    return count;
}

static bool price_slot(const void *context, int row, int column, Cost *cost) {
    const Division *division = context;
    const Party *party = division->wishes[row].party;
    const Slot *slot = &division->assignment.slots[column];
    int64_t penalty = division->claims->claims[party->rank].penalties[slot->item];
    int64_t choice = division->wishes[row].choice;
    int64_t stray =
        larger(0, larger(party->home_first - slot->item, slot->item - party->home_last));
    *cost = (Cost){{
        slot->level,
        choice == 0 ? penalty : 0,
        // Earlier choices weigh more, so no rank has a third good item while another lacks a
        // second.
        penalty * (division->claims->items - choice),
        // Squares make it dearer for two ranks to interleave than to keep their order.
        stray * stray,
    }};
    return penalty != FORBIDDEN;
}

static void choose_seats(Division *division) {
    Assignment *assignment = &division->assignment;
    MatchingProblem problem = {list_wishes(division), assignment->count, price_slot, division};
    int *wishes = cheapest_matching(&problem);
    for (int i = 0; i < assignment->count; i++)
        assignment->slots[i].rank =
            wishes[i] < 0 ? NOBODY : division->wishes[wishes[i]].party->rank;
    free(wishes);
}

Assignment divide(const Claims *claims) {
    // An item gains a slot only when its slots are full, so at most one of them stays empty.
    int most_slots = claims->ranks + claims->items;
    Division division = {
        .claims = claims,
        .parties = new_array(claims->ranks, sizeof(Party)),
        .assignment.slots = new_array(most_slots, sizeof(Slot)),
        .stuck = new_array(claims->ranks, sizeof(bool)),
        .wishes = new_array(most_slots, sizeof(Wish)),
    };
    line_up(&division);
    assign_everyone(&division);
    if (claims->take_all)
        deal_remaining(&division);
    choose_seats(&division);
    free(division.parties);
    free(division.stuck);
    free(division.wishes);
    return division.assignment;
}
