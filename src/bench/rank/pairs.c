#include "pairs.h"

static Pairings without_partners(int rounds) {
    const Pairings pairings = {rounds, new_array(rounds, sizeof(int))};
    for (int round = 0; round < rounds; round++)
        pairings.partners[round] = NO_PARTNER;
    return pairings;
}

static void meet(Pairings pairings, int round, int a, int b, int me) {
    if (a == me || b == me)
        pairings.partners[round] = a == me ? b : a;
}

int round_robin_rounds(int count) {
    return count < 2 ? 0 : count % 2 == 1 ? count : count - 1;
}

// Of an odd number, i and j meet in round i + j modulo that number. That leaves i out of round 2 i,
// where it meets the last of an even number.
int round_robin_partner(int place, int count, int round) {
    const int odd = round_robin_rounds(count);
    if (place == odd)
        return round % 2 == 0 ? round / 2 : (round + odd) / 2;
    const int partner = (round - place + odd) % odd;
    return partner != place ? partner : odd < count ? odd : NO_PARTNER;
}

Pairings pair_within_node(const int *nodes, int ranks, int me) {
    int *listed = new_array(ranks, sizeof *listed), count = 0;
    for (int rank = 0; rank < ranks; rank++)
        if (nodes[rank] != WITHOUT_A_GPU)
            listed[count++] = rank;
    const Pairings pairings = without_partners(round_robin_rounds(count));
    for (int round = 0; round < pairings.rounds; round++)
        for (int place = 0; place < count; place++) {
            const int partner = round_robin_partner(place, count, round);
            if (partner != NO_PARTNER)
                meet(pairings, round, listed[place], listed[partner], me);
        }
    free(listed);
    return pairings;
}

// Lists the ranks with GPUs node by node, with the node that has the most first, and returns their
// number.
static int list_by_node(const int *nodes, int ranks, int *listed, int *most) {
    int *counts = new_array(ranks, sizeof *counts), *next = new_array(ranks, sizeof *next);
    int largest = 0;
    for (int rank = 0; rank < ranks; rank++)
        if (nodes[rank] != WITHOUT_A_GPU)
            counts[nodes[rank]]++;
    for (int node = 0; node < ranks; node++)
        largest = counts[node] > counts[largest] ? node : largest;
    int count = *most = counts[largest];
    for (int node = 0; node < ranks; node++)
        if (node != largest) {
            next[node] = count;
            count += counts[node];
        }
    for (int rank = 0; rank < ranks; rank++)
        if (nodes[rank] != WITHOUT_A_GPU)
            listed[next[nodes[rank]]++] = rank;
    free(counts);
    free(next);
    return count;
}

// The list is cut in two, and the shorter part serves the longer in turns. Partners are then too
// far apart in the list to share a node, or the first part is the largest node alone.
Pairings pair_between_nodes(const int *nodes, int ranks, int me) {
    int *listed = new_array(ranks, sizeof *listed), most;
    const int count = list_by_node(nodes, ranks, listed, &most);
    const int first = (int)larger(count / 2, most), second = count - first;
    const int shorter = (int)smaller(first, second), longer = count - shorter;
    const Pairings pairings = without_partners(shorter > 0 ? (int)divide_up(longer, shorter) : 0);
    for (int i = 0; shorter > 0 && i < longer; i++)
        meet(pairings, i / shorter, listed[i % first], listed[first + i % second], me);
    free(listed);
    return pairings;
}
