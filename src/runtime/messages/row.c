// Messages between two ranks of a process row.
#include "peers.h"

Event message_in(Scheduler *scheduler, Message *message, Place place) {
    const Place other = other_place(place);
    if (!message->in[place].queued) {
        Sequence copy = sequence_begin(scheduler, QUEUE_PANEL_COPY, PHASE_BROADCAST);
        sequence_wait_for(&copy, message->in[other].done);
        enqueue(&copy, op_transfer(message->data, other, place));
        message->in[place] = (OnDemand){.queued = true, .done = copy.done};
    }
    return message->in[place].done;
}

static Operation op_by_route(OperationKind kind, const Message *message, int peer, Route route) {
    Operation operation = op_message(kind, message->data.at[route_place(route)], peer);
    operation.route = route;
    return operation;
}

// Receipts have queues of their own, so that none waits behind a later message.
static Event enqueue_receipt(const Sequence *after, Operation message) {
    const bool sends = message.kind == OP_RECEIVE;
    Sequence receipt =
        sequence_fork(after, sends ? QUEUE_SEND_RECEIPT : QUEUE_RECEIVE_RECEIPT, after->phase);
    message.kind = sends ? OP_SEND : OP_RECEIVE;
    message.is_receipt = true;
    enqueue(&receipt, message);
    return receipt.done;
}

Event message_send(Messenger *self, Scheduler *scheduler, Message *message, int peer) {
    const Route route = self->row[peer].route;
    const Operation send = op_by_route(OP_SEND, message, peer, route);
    Sequence sequence = sequence_begin(scheduler, QUEUE_SEND, PHASE_BROADCAST);
    sequence_wait_for(&sequence, message_in(scheduler, message, route_place(route)));
    enqueue(&sequence, send);
    self->bytes_sent[route] += view_bytes(send.target);
    return route == ROUTE_PEER ? enqueue_receipt(&sequence, send) : sequence.done;
}

void message_receive(const Messenger *self, Scheduler *scheduler, Message *message, int peer) {
    const Route route = self->row[peer].route;
    const Operation receive = op_by_route(OP_RECEIVE, message, peer, route);
    Sequence sequence = sequence_begin(scheduler, QUEUE_RECEIVE, PHASE_BROADCAST);
    enqueue(&sequence, receive);
    if (route == ROUTE_PEER) {
        sequence.queue = QUEUE_PANEL_COPY;
        enqueue(&sequence, pull_from(self, self->position.row, peer, receive.target));
        enqueue_receipt(&sequence, receive);
    }
    message->in[route_place(route)] = (OnDemand){.queued = true, .done = sequence.done};
}
