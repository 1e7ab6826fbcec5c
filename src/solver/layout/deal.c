#include "deal.h"

static bool is_sooner(Bid a, Bid b) {
    return a.done_at != b.done_at ? a.done_at < b.done_at : a.owner < b.owner;
}

static void sift_down(Dealer *dealer, int place) {
    Bid *heap = dealer->heap;
    const Bid bid = heap[place];
    for (int child; (child = 2 * place + 1) < dealer->owners; place = child) {
        child += child + 1 < dealer->owners && is_sooner(heap[child + 1], heap[child]);
        if (!is_sooner(heap[child], bid))
            break;
        heap[place] = heap[child];
    }
    heap[place] = bid;
}

static Bid bid_of(const Dealer *dealer, int owner) {
    return (Bid){(double)(dealer->loads[owner] + dealer->nb) / dealer->weights[owner], owner};
}

Dealer dealer_create(const double *weights, int owners, int64_t nb) {
    Dealer dealer = {weights, owners, nb, new_array(owners, sizeof(int64_t)),
                     new_array(owners, sizeof(Bid))};
    for (int owner = 0; owner < owners; owner++)
        dealer.heap[owner] = bid_of(&dealer, owner);
    for (int place = owners / 2 - 1; place >= 0; place--)
        sift_down(&dealer, place);
    return dealer;
}

void dealer_destroy(Dealer *dealer) {
    free(dealer->loads);
    free(dealer->heap);
}

int dealer_next(Dealer *dealer, int64_t size) {
    const int owner = dealer->heap[0].owner;
    dealer->loads[owner] += size;
    dealer->heap[0] = bid_of(dealer, owner);
    sift_down(dealer, 0);
    return owner;
}
