// Collectives down a process column. Each route that its ranks use has a message of its own.
#include "peers.h"

static Operation op_by_route(const Exchange *exchange, Route route) {
    const Place place = exchange->place == GPU ? route_place(route) : HOST;
    Operation operation =
        op_exchange(exchange->kind, exchange->data.at[place], exchange->groups, exchange->root);
    operation.route = route;
    operation.routes = exchange->segment->routes;
    return operation;
}

// What goes between this rank and another by the message's route.
static Range lines_with(const Messenger *self, const Operation *message, int row, bool outward) {
    const int p = self->position.p, me = self->position.row;
    return row == me || !concerns(message, row)
               ? (Range){0}
               : lines_sent(message, outward ? me : row, outward ? row : me, p);
}

static void transfer_lines(Sequence *sequence, Mirror data, Range lines, Place from, Place to) {
    enqueue(sequence,
            op_copy(view_of_lines(data.at[to], lines), view_of_lines(data.at[from], lines)));
}

// Copies what goes through the host, down or up. Runs of lines that touch take one copy.
static void stage(const Messenger *self, Sequence *sequence, const Exchange *exchange, Place from,
                  Place to, bool outward) {
    const Operation message = op_by_route(exchange, ROUTE_HOST);
    Range run = {0};
    for (int row = 0; row < self->position.p; row++) {
        const Range lines = lines_with(self, &message, row, outward);
        if (range_size(lines) == 0)
            continue;
        if (lines.first > run.end) {
            transfer_lines(sequence, exchange->data, run, from, to);
            run.first = lines.first;
        }
        run.end = lines.end;
    }
    transfer_lines(sequence, exchange->data, run, from, to);
}

void exchange_begin(Messenger *self, const Sequence *sequence, Exchange *exchange) {
    // A queue starts its messages in order, so the one that waits for a download comes last.
    const Route order[] = {ROUTE_PEER, ROUTE_GPU_MPI, ROUTE_HOST};
    for (const Route *route = order; route < order + ROUTE_COUNT; route++) {
        const Operation message = op_by_route(exchange, *route);
        Sequence sending = *sequence;
        if (*route == ROUTE_HOST)
            stage(self, &sending, exchange, exchange->place, HOST, true);
        if (exchange->segment->uses[*route])
            enqueue(&sending, message);
        exchange->through[*route] = sending.done;
        for (int row = 0; row < self->position.p; row++)
            self->bytes_sent[*route] +=
                view_bytes(view_of_lines(message.target, lines_with(self, &message, row, true)));
    }
}

// Each rank starts with its predecessor, so that they do not all read one GPU at once.
static Event pull_and_acknowledge(const Messenger *self, Sequence sequence,
                                  const Exchange *exchange) {
    const int p = self->position.p;
    Operation message = op_by_route(exchange, ROUTE_PEER);
    sequence_wait_for(&sequence, exchange->through[ROUTE_PEER]);
    for (int distance = 1; distance < p; distance++) {
        const int row = (self->position.row - distance + p) % p;
        const Range lines = lines_with(self, &message, row, false);
        if (range_size(lines) > 0)
            enqueue(&sequence, pull_from(self, row, self->position.column,
                                         view_of_lines(message.target, lines)));
    }
    message.is_receipt = true;
    enqueue(&sequence, message);
    return sequence.done;
}

void exchange_end(Messenger *self, Sequence *sequence, const Exchange *exchange) {
    const Event acknowledged = exchange->segment->uses[ROUTE_PEER]
                                   ? pull_and_acknowledge(self, *sequence, exchange)
                                   : (Event){0};
    sequence_wait_for(sequence, exchange->through[ROUTE_HOST]);
    stage(self, sequence, exchange, HOST, exchange->place, false);
    sequence_wait_for(sequence, exchange->through[ROUTE_GPU_MPI]);
    sequence_wait_for(sequence, acknowledged);
}

void exchange_now(Messenger *self, Sequence *sequence, Exchange exchange) {
    exchange_begin(self, sequence, &exchange);
    exchange_end(self, sequence, &exchange);
}

// The root would send P - 1 copies of a large message. So it scatters that, and the ranks trade
// their pieces, which takes the time of two copies whatever P is.
void broadcast_down_column(Messenger *self, Sequence *sequence, Mirror data, Place place,
                           const ColumnSegment *segment, int root) {
    enum { SMALL_BYTES = 64 << 10 };
    const int p = self->position.p;
    Exchange exchange = {OP_BROADCAST, data, place, segment, .root = root};
    if (p > 3 && view_lines(data.at[HOST]) >= p && view_bytes(data.at[HOST]) * p > SMALL_BYTES) {
        exchange.kind = OP_SCATTER;
        exchange_now(self, sequence, exchange);
        exchange.kind = OP_ALLGATHER;
    }
    exchange_now(self, sequence, exchange);
}
