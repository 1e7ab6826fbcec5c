// Matches each message with its other ends.
#include "world.h"

#include <string.h>

// The ranks that a message joins.
static int parties_to(Rank *rank, const Operation *message, Rank **parties) {
    const GridPosition at = rank->position;
    if (message->kind == OP_SEND || message->kind == OP_RECEIVE) {
        parties[0] = rank;
        parties[1] = rank_at(rank->world, at.row, message->peer);
        return 2;
    }
    const bool along_row = message->kind == OP_REDUCE;
    const int count = along_row ? at.q : at.p;
    for (int i = 0; i < count; i++)
        parties[i] = rank_at(rank->world, along_row ? at.row : i, along_row ? i : at.column);
    return count;
}

// The task with which another party would answer the message, if it has come to it.
static Task *answer_of(Rank *party, const Rank *rank, const Task *task) {
    const Operation *message = &task->operation;
    const bool received = message->kind == OP_SEND && party != rank;
    Task *answer = first_task(&party->devices[ON_NETWORK], received ? QUEUE_RECEIVE : task->queue);
    if (!answer || answer->started)
        return NULL;
    const bool matches = received ? answer->operation.peer == rank->position.column
                                  : answer->operation.kind == message->kind;
    return matches ? answer : NULL;
}

void start_message(Rank *rank, Queue queue) {
    const Task *task = first_task(&rank->devices[ON_NETWORK], queue);
    if (task->operation.kind == OP_RECEIVE)
        return; // its sender starts both
    Rank *parties[MAX_MODELLED_RANKS];
    Task *ends[MAX_MODELLED_RANKS];
    const int count = parties_to(rank, &task->operation, parties);
    for (int i = 0; i < count; i++) {
        ends[i] = answer_of(parties[i], rank, task);
        if (!ends[i])
            return;
    }
    for (int i = 0; i < count; i++) {
        if (operation_bytes(&ends[i]->operation) != operation_bytes(&task->operation))
            rank->world->broken = !fail(&rank->world->why, "the ends of a %s differ in size",
                                        operation_name(task->operation.kind));
        ends[i]->started = true;
        ends[i]->timing.begin = rank->world->now;
        ends[i]->partner = ends[(i + 1) % count];
    }
}

void deliver_integers(const Task *task) {
    const Operation *operation = &task->operation;
    const View target = operation->target;
    if (target.format != INT64 || task->left.receives)
        return;
    if (operation->kind == OP_COPY)
        memcpy(target.data, operation->source.data, view_extent(target) * sizeof(int64_t));
    for (const Task *end = task->partner; end && end != task; end = end->partner)
        memcpy(end->operation.target.data, target.data, view_extent(target) * sizeof(int64_t));
}
