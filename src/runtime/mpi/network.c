// The network device, over MPI's non-blocking calls.
#include "communicator.h"

typedef struct {
    MPI_Request request;
    double began;
} Message;

typedef struct {
    uint64_t submitted, collected;
    double busy_until;
    Message messages[QUEUE_DEPTH];
} MessageQueue;

typedef struct {
    Network network;
    Job *job;
    GridPosition position;
    // Ranks must start a communicator's collectives in one order, and only a queue has an order.
    MPI_Comm row, panel_column, swap_column, pivot_column;
    MPI_Op best_candidate;
    MPI_Datatype candidate_type;
    int64_t candidate_length;
    MessageQueue queues[QUEUE_COUNT];
} MpiNetwork;

static MPI_Datatype element_type(Format format) {
    return format == FP64 ? MPI_DOUBLE : format == FP32 ? MPI_FLOAT : MPI_INT64_T;
}

// Counting in lines keeps MPI's `int` counts small, however many bytes a message has.
static MPI_Datatype line_type(MpiNetwork *self, int64_t length, Format element) {
    MPI_Datatype line;
    CHECK_MPI(self->job, MPI_Type_contiguous((int)length, element_type(element), &line));
    CHECK_MPI(self->job, MPI_Type_commit(&line));
    return line;
}

static void post(MpiNetwork *self, const Operation *operation, MPI_Comm column, MPI_Datatype line,
                 MPI_Request *request) {
    Job *job = self->job;
    void *data = operation->target.data;
    const int lines = (int)view_lines(operation->target), peer = operation->peer;
    const RowGroups groups = operation->groups;
    const int me = self->position.row;
    switch (operation->kind) {
    case OP_SEND:
        CHECK_MPI(job, MPI_Isend(data, lines, line, peer, 0, self->row, request));
        break;
    case OP_RECEIVE:
        CHECK_MPI(job, MPI_Irecv(data, lines, line, peer, 0, self->row, request));
        break;
    case OP_REDUCE: {
        const bool root = peer == self->position.column;
        CHECK_MPI(job, MPI_Ireduce(root ? IN_PLACE : data, root ? data : NULL,
                                   (int)view_extent(operation->target),
                                   element_type(operation->target.format), MPI_SUM, peer, self->row,
                                   request));
        break;
    }
    case OP_BROADCAST:
        CHECK_MPI(job, MPI_Ibcast(data, lines, line, peer, column, request));
        break;
    case OP_ALLGATHER:
        CHECK_MPI(job, MPI_Iallgatherv(IN_PLACE, 0, line, data, groups.counts, groups.firsts, line,
                                       column, request));
        break;
    case OP_SCATTER: {
        void *mine = peer == me ? IN_PLACE : view_address(operation->target, groups.firsts[me], 0);
        CHECK_MPI(job, MPI_Iscatterv(data, groups.counts, groups.firsts, line, mine,
                                     groups.counts[me], line, peer, column, request));
        break;
    }
    default:
        abort(); // the scheduler sends only messages here
    }
}

static void submit(Device *device, Queue index, const Operation *operation) {
    MpiNetwork *self = (MpiNetwork *)device;
    MessageQueue *queue = &self->queues[index];
    Message *message = &queue->messages[queue->submitted++ % QUEUE_DEPTH];
    message->began = clock_seconds();
    MPI_Datatype line = line_type(self, operation->target.stride, operation->target.format);
    post(self, operation, index == QUEUE_SWAP ? self->swap_column : self->panel_column, line,
         &message->request);
    MPI_Type_free(&line); // MPI keeps it until the message is through
}

static bool collect(Device *device, Queue index, Timing *timing) {
    MpiNetwork *self = (MpiNetwork *)device;
    MessageQueue *queue = &self->queues[index];
    Message *message = &queue->messages[queue->collected % QUEUE_DEPTH];
    int done;
    CHECK_MPI(self->job, MPI_Test(&message->request, &done, MPI_STATUS_IGNORE));
    if (!done)
        return false;
    queue->collected++;
    timing->begin = message->began > queue->busy_until ? message->began : queue->busy_until;
    timing->end = queue->busy_until = clock_seconds();
    timing->busy = timing->end - timing->begin;
    return true;
}

static void keep_best_candidate(void *offered, void *best, int *count, MPI_Datatype *type) {
    int bytes;
    MPI_Type_size(*type, &bytes);
    if (*count > 0 && candidate_beats(offered, best))
        memcpy(best, offered, (size_t)bytes);
}

static void pivot_allreduce(Network *network, PivotCandidate *candidate, int64_t value_count,
                            ProgressHook progress_hook) {
    MpiNetwork *self = (MpiNetwork *)network;
    if (self->candidate_length != CANDIDATE_HEADER + value_count) {
        if (self->candidate_length)
            MPI_Type_free(&self->candidate_type);
        self->candidate_length = CANDIDATE_HEADER + value_count;
        self->candidate_type = line_type(self, self->candidate_length, FP64);
    }
    MPI_Request request;
    CHECK_MPI(self->job, MPI_Iallreduce(IN_PLACE, candidate, 1, self->candidate_type,
                                        self->best_candidate, self->pivot_column, &request));
    int done = 0;
    for (int64_t times = 0;
         CHECK_MPI(self->job, MPI_Test(&request, &done, MPI_STATUS_IGNORE)), !done; times++) {
        if (times % 32 == 31)
            progress_hook.run(progress_hook.context);
        job_idle(self->job, times);
    }
}

static void idle(Network *network, int64_t times) {
    job_idle(((MpiNetwork *)network)->job, times);
}

static void close_network(Device *device) {
    MpiNetwork *self = (MpiNetwork *)device;
    if (self->candidate_length)
        MPI_Type_free(&self->candidate_type);
    MPI_Op_free(&self->best_candidate);
    MPI_Comm_free(&self->swap_column);
    MPI_Comm_free(&self->pivot_column);
    free(self);
}

static MPI_Comm duplicate(Job *job, MPI_Comm comm) {
    MPI_Comm copy;
    MPI_Request request;
    CHECK_MPI(job, MPI_Comm_idup(comm, &copy, &request));
    job_wait(job, &request, (ProgressHook){0});
    return copy;
}

Network *network_open(const Grid *grid) {
    MpiNetwork *self = new_array(1, sizeof *self);
    self->network = (Network){
        .device = {.submit = submit, .collect = collect, .close = close_network},
        .pivot_allreduce = pivot_allreduce,
        .idle = idle,
    };
    self->job = grid->all.communicator->job;
    self->position = grid->position;
    self->row = grid->row.communicator->comm;
    self->panel_column = grid->column.communicator->comm;
    self->swap_column = duplicate(self->job, self->panel_column);
    self->pivot_column = duplicate(self->job, self->panel_column);
    CHECK_MPI(self->job, MPI_Op_create(keep_best_candidate, true, &self->best_candidate));
    return &self->network;
}
