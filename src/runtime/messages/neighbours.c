// What a rank knows of the others in its process row and column: where they store their columns,
// the route to each, and where their buffers are mapped.
#include "peers.h"

static Neighbour *without_gpus(int count) {
    Neighbour *neighbours = new_array(count, sizeof *neighbours);
    for (int i = 0; i < count; i++)
        neighbours[i].gpu_from = INT64_MAX;
    return neighbours;
}

Messenger messenger_create(GridPosition position, const MessageBuffers *buffers) {
    Messenger messenger = {.position = position,
                           .buffers = *buffers,
                           .row = without_gpus(position.q),
                           .column = without_gpus(position.p)};
    messenger_divide(&messenger, (bool[ROUTE_COUNT]){0});
    return messenger;
}

static void free_segments(Messenger *self) {
    for (int i = 0; i < self->segment_count; i++)
        free(self->segments[i].routes);
    free(self->segments);
    self->segment_count = 0;
}

static ColumnSegment segment_from(const Messenger *self, int64_t first, const bool *column_uses) {
    const int p = self->position.p;
    const Neighbour *me = &self->column[self->position.row];
    ColumnSegment segment = {
        first, new_array(p, sizeof(Route)), {[ROUTE_HOST] = column_uses[ROUTE_HOST]}};
    int on_gpus = 0;
    for (int row = 0; row < p; row++) {
        const Neighbour *other = &self->column[row];
        on_gpus += other->has_gpu && other->gpu_from <= first;
        segment.routes[row] =
            larger(me->gpu_from, other->gpu_from) <= first ? other->route : ROUTE_HOST;
    }
    segment.uses[ROUTE_HOST] |= on_gpus < p;
    for (Route route = ROUTE_PEER; route < ROUTE_COUNT; route++)
        segment.uses[route] = column_uses[route] && on_gpus > 1;
    return segment;
}

// A segment ends wherever some rank's columns go on in its GPU.
void messenger_divide(Messenger *self, const bool column_uses[ROUTE_COUNT]) {
    const int p = self->position.p;
    free_segments(self);
    self->segments = new_array(p + 2, sizeof *self->segments);
    for (int64_t first = 0;;) {
        self->segments[self->segment_count++] = segment_from(self, first, column_uses);
        if (first == INT64_MAX)
            return;
        int64_t next = INT64_MAX;
        for (const Neighbour *other = self->column; other < self->column + p; other++)
            next = other->gpu_from > first ? smaller(next, other->gpu_from) : next;
        first = next;
    }
}

void messenger_destroy(Messenger *self) {
    for (int i = 0; i < self->position.q; i++)
        free((void *)self->row[i].mapped);
    for (int i = 0; i < self->position.p; i++)
        free((void *)self->column[i].mapped);
    free_segments(self);
    free(self->row);
    free(self->column);
    *self = (Messenger){0};
}

const ColumnSegment *segment_at(const Messenger *self, int64_t column) {
    const ColumnSegment *segment = self->segments + self->segment_count - 1;
    while (segment->first > column)
        segment--;
    return segment;
}

bool all_have_gpus(const Neighbour *neighbours, int count) {
    for (int i = 0; i < count; i++)
        if (!neighbours[i].has_gpu)
            return false;
    return true;
}

Operation pull_from(const Messenger *self, int row, int column, View target) {
    const Neighbour *peer = row == self->position.row ? &self->row[column] : &self->column[row];
    View source = target;
    source.data = NULL;
    for (int i = 0; i < self->buffers.count; i++) {
        const uintptr_t offset = (uintptr_t)target.data - (uintptr_t)self->buffers.of[i].start;
        if (offset < (uintptr_t)self->buffers.of[i].bytes)
            source.data = peer->mapped[i] + offset;
    }
    return op_pull(target, source, row * self->position.q + column);
}
