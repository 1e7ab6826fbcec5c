// Introduces the ranks of a process row or column to one another, and maps their GPUs' buffers.
#include "messages.h"

// What a rank tells its neighbours.
typedef struct {
    int job_rank;
    bool has_gpu;
    int64_t gpu_from;
    bool is_shared[MAX_MESSAGE_BUFFERS];
    GpuMemoryHandle handles[MAX_MESSAGE_BUFFERS];
} Introduction;

// A process row or column.
typedef struct {
    Group group;
    Neighbour *neighbours;
} Line;

static bool has_peers(Line line) {
    for (int i = 0; i < line.group.size; i++)
        if (line.neighbours[i].route == ROUTE_PEER)
            return true;
    return false;
}

// The caller frees the list.
static Introduction *introduce(Line line, const Introduction *mine) {
    Introduction *all = new_array(line.group.size, sizeof *all);
    group_gather_to_all(line.group, mine, all, sizeof *mine);
    return all;
}

static void meet(Line line, Endpoint mine) {
    const Introduction me = {mine.job_rank, mine.gpu != NULL, mine.gpu_from, {0}, {{{0}}}};
    Introduction *all = introduce(line, &me);
    for (int i = 0; i < line.group.size; i++) {
        const bool is_direct = mine.gpu && all[i].has_gpu && i != line.group.rank;
        line.neighbours[i] =
            (Neighbour){is_direct ? mine.routes[all[i].job_rank] : ROUTE_HOST, all[i].has_gpu,
                        all[i].has_gpu ? all[i].gpu_from : INT64_MAX, NULL};
    }
    free(all);
}

static bool share_buffers(const MessageBuffers *buffers, GpuDevice *gpu, Introduction *me,
                          Error *why) {
    for (int i = 0; i < buffers->count; i++) {
        me->is_shared[i] =
            buffers->of[i].start && gpu->share(gpu, buffers->of[i].start, &me->handles[i], why);
        if (buffers->of[i].start && !me->is_shared[i])
            return false;
    }
    return true;
}

static bool map_buffers(Neighbour *peer, const Introduction *its, GpuDevice *gpu, Error *why) {
    peer->mapped = (char **)new_array(MAX_MESSAGE_BUFFERS, sizeof(char *));
    for (int i = 0; i < MAX_MESSAGE_BUFFERS; i++)
        if (its->is_shared[i] && !(peer->mapped[i] = gpu->map(gpu, &its->handles[i], why)))
            return false;
    return true;
}

// A rank on which a call has failed makes no more, and has no peers in this line.
static bool map_peers(Line line, const Introduction *me, GpuDevice *gpu, bool ok, Error *why) {
    Introduction *all = introduce(line, me);
    for (int i = 0; i < line.group.size; i++)
        ok = ok && (line.neighbours[i].route != ROUTE_PEER ||
                    map_buffers(&line.neighbours[i], &all[i], gpu, why));
    bool *succeeded = new_array(line.group.size, sizeof *succeeded);
    group_gather_to_all(line.group, &ok, succeeded, sizeof ok);
    for (int i = 0; i < line.group.size; i++)
        if (line.neighbours[i].route == ROUTE_PEER && !(ok && succeeded[i]))
            line.neighbours[i].route = ROUTE_HOST;
    free(succeeded);
    free(all);
    return ok;
}

static void divide_column(Messenger *self, Group column) {
    double used[ROUTE_COUNT] = {0};
    for (int row = 0; row < column.size; row++)
        used[self->column[row].route] += row != column.rank;
    group_reduce(column, REDUCE_MAX, used, ROUTE_COUNT);
    bool uses[ROUTE_COUNT];
    for (Route route = 0; route < ROUTE_COUNT; route++)
        uses[route] = used[route] > 0;
    messenger_divide(self, uses);
}

bool messenger_connect(Messenger *self, const Grid *grid, Endpoint mine, Error *why) {
    const Line row = {grid->row, self->row}, column = {grid->column, self->column};
    meet(row, mine);
    meet(column, mine);
    Introduction me = {0};
    bool ok =
        !(has_peers(row) || has_peers(column)) || share_buffers(&self->buffers, mine.gpu, &me, why);
    ok = map_peers(row, &me, mine.gpu, ok, why);
    ok = map_peers(column, &me, mine.gpu, ok, why);
    divide_column(self, grid->column);
    return group_agree_signed(grid->all, ok, why);
}

static void unmap_buffers(Line line, GpuDevice *gpu) {
    for (Neighbour *peer = line.neighbours; peer < line.neighbours + line.group.size; peer++)
        for (int i = 0; peer->mapped && i < MAX_MESSAGE_BUFFERS; i++)
            if (peer->mapped[i])
                gpu->unmap(gpu, peer->mapped[i]);
}

void messenger_disconnect(Messenger *self, const Grid *grid, GpuDevice *gpu) {
    unmap_buffers((Line){grid->row, self->row}, gpu);
    unmap_buffers((Line){grid->column, self->column}, gpu);
    group_barrier(grid->all);
}
