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

// A round robin: of an odd number of ranks, i and j meet in round i + j modulo that number. That
// leaves rank i out of round 2 i, where it meets the last rank of an even number.
Pairings pair_within_node(const int *nodes, int ranks, int me) {
    int *listed = new_array(ranks, sizeof *listed), count = 0;
    for (int rank = 0; rank < ranks; rank++)
        if (nodes[rank] != WITHOUT_A_GPU)
            listed[count++] = rank;
    const int odd = count % 2 == 1 ? count : count - 1;
    const Pairings pairings = without_partners(count > 1 ? odd : 0);
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count; j++)
            meet(pairings, (j == odd ? 2 * i : i + j) % odd, listed[i], listed[j], me);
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
