// Groups of ranks, a grid's rows and columns among them, and the collectives outside the LU.
#include "communicator.h"

Group group_adopt(Job *job, MPI_Comm comm) {
    Group group = {.communicator = new_array(1, sizeof(Communicator))};
    *group.communicator = (Communicator){.comm = comm, .job = job};
    MPI_Comm_rank(comm, &group.rank);
    MPI_Comm_size(comm, &group.size);
    return group;
}

void group_close(Group *group) {
    MPI_Comm_free(&group->communicator->comm);
    free(group->communicator);
    *group = (Group){0};
}

// Runs a non-blocking call, whose last two arguments it supplies, to its end.
#define RUN(group, function, ...)                                                                  \
    do {                                                                                           \
        const Communicator *on = (group).communicator;                                             \
        MPI_Request request;                                                                       \
        job_check(on->job, function(__VA_ARGS__, on->comm, &request), #function);                  \
        job_wait(on->job, &request, (ProgressHook){0});                                            \
    } while (0)

void group_barrier(Group group) {
    group_reduce_one(group, REDUCE_MAX, 0);
}

void group_broadcast(Group group, void *data, int64_t bytes, int root) {
    RUN(group, MPI_Ibcast, data, (int)bytes, MPI_BYTE, root);
}

void group_gather(Group group, const void *mine, void *all, int64_t bytes) {
    RUN(group, MPI_Igather, mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, 0);
}

void group_gather_to_all(Group group, const void *mine, void *all, int64_t bytes) {
    RUN(group, MPI_Iallgather, mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE);
}

// Where each rank's items begin, and then their total.
static int *firsts_of(const int *counts, int ranks) {
    int *firsts = new_array(ranks + 1, sizeof *firsts);
    for (int rank = 0; rank < ranks; rank++)
        firsts[rank + 1] = firsts[rank] + counts[rank];
    return firsts;
}

void *group_exchange(Group group, const void *items, const int *counts, int item_bytes,
                     int64_t *received_count) {
    Job *job = group.communicator->job;
    int *coming = new_array(group.size, sizeof *coming);
    RUN(group, MPI_Ialltoall, counts, 1, MPI_INT, coming, 1, MPI_INT);
    int *from = firsts_of(counts, group.size), *to = firsts_of(coming, group.size);
    *received_count = to[group.size];
    void *received = new_array(*received_count, item_bytes);
    MPI_Datatype item;
    CHECK_MPI(job, MPI_Type_contiguous(item_bytes, MPI_BYTE, &item));
    CHECK_MPI(job, MPI_Type_commit(&item));
    RUN(group, MPI_Ialltoallv, items, counts, from, item, received, coming, to, item);
    MPI_Type_free(&item);
    free(coming);
    free(from);
    free(to);
    return received;
}

struct PendingReduction {
    Job *job;
    MPI_Request request;
    double mine[]; // in place, SimGrid's SMPI would free its own copy before it has sent it
};

PendingReduction *group_reduce_begin(Group group, Reduction reduction, double *values,
                                     int64_t count) {
    const MPI_Op operations[] = {
        [REDUCE_SUM] = MPI_SUM, [REDUCE_MAX] = MPI_MAX, [REDUCE_MIN] = MPI_MIN};
    const Communicator *on = group.communicator;
    PendingReduction *pending = new_array(1, sizeof *pending + count * sizeof *values);
    pending->job = on->job;
    memcpy(pending->mine, values, count * sizeof *values);
    CHECK_MPI(on->job, MPI_Iallreduce(pending->mine, values, (int)count, MPI_DOUBLE,
                                      operations[reduction], on->comm, &pending->request));
    return pending;
}

void group_reduce_end(PendingReduction *pending, ProgressHook progress_hook) {
    job_wait(pending->job, &pending->request, progress_hook);
    free(pending);
}

void group_reduce(Group group, Reduction reduction, double *values, int64_t count) {
    group_reduce_end(group_reduce_begin(group, reduction, values, count), (ProgressHook){0});
}

double group_reduce_one(Group group, Reduction reduction, double value) {
    group_reduce(group, reduction, &value, 1);
    return value;
}

double group_infinity_norm(Group group, const double *values, int64_t count) {
    double found[2] = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        found[0] = fmax(found[0], fabs(values[i]));
        found[1] = fmax(found[1], isnan(values[i]) ? 1 : 0);
    }
    group_reduce(group, REDUCE_MAX, found, 2);
    return found[1] > 0 ? NAN : found[0];
}

uint64_t group_xor(Group group, uint64_t value) {
    RUN(group, MPI_Iallreduce, IN_PLACE, &value, 1, MPI_UINT64_T, MPI_BXOR);
    return value;
}

bool group_agree(Group group, bool ok, Error *why) {
    const int first = (int)group_reduce_one(group, REDUCE_MIN, ok ? group.size : group.rank);
    if (first < group.size)
        group_broadcast(group, why, sizeof *why, first);
    return first == group.size;
}

bool group_agree_signed(Group group, bool ok, Error *why) {
    if (!ok)
        job_sign(group.communicator->job, why);
    return group_agree(group, ok, why);
}

void group_send(Group group, const void *data, int64_t bytes, int peer) {
    RUN(group, MPI_Isend, data, (int)bytes, MPI_BYTE, peer, 0);
}

void group_receive(Group group, void *data, int64_t bytes, int peer) {
    RUN(group, MPI_Irecv, data, (int)bytes, MPI_BYTE, peer, 0);
}

bool group_pass_within(Group group, Direction direction, void *data, int64_t bytes, int peer,
                       int tag, Patience patience) {
    const Communicator *on = group.communicator;
    MPI_Request request;
    if (direction == SENDS)
        CHECK_MPI(on->job, MPI_Isend(data, (int)bytes, MPI_BYTE, peer, tag, on->comm, &request));
    else
        CHECK_MPI(on->job, MPI_Irecv(data, (int)bytes, MPI_BYTE, peer, tag, on->comm, &request));
    return job_wait_within(on->job, &request, (ProgressHook){0}, patience);
}

static Group split(Group whole, int colour, int key) {
    Job *job = whole.communicator->job;
    MPI_Comm part;
    CHECK_MPI(job, MPI_Comm_split(whole.communicator->comm, colour, key, &part));
    return group_adopt(job, part);
}

static Grid grid_of(Group all, bool member, GridPosition position) {
    Grid grid = {.position = {position.p, position.q, position.row, position.column, NULL, NULL},
                 .member = member,
                 .all = all};
    if (grid.member) {
        grid.row = split(grid.all, grid.position.row, grid.position.column);
        grid.column = split(grid.all, grid.position.column, grid.position.row);
        grid.network = network_open(&grid);
    }
    return grid;
}

Grid grid_open(Job *job, bool member, GridPosition position) {
    return grid_of(split(job->all, member, job->all.rank), member, position);
}

Grid grid_open_pair(Group group, int partner) {
    const bool member = partner != NO_PARTNER;
    group_barrier(group); // a split blocks, and would not notice a rank that has failed
    const Group pair =
        split(group, member ? (int)smaller(group.rank, partner) : group.rank, group.rank);
    return grid_of(pair, member, (GridPosition){.p = 1, .q = 2, .column = pair.rank});
}

void grid_close(Grid *grid) {
    if (grid->member) {
        grid->network->device.close(&grid->network->device);
        group_close(&grid->row);
        group_close(&grid->column);
    }
    group_close(&grid->all);
    *grid = (Grid){0};
}
