// The network device. Down a process column every rank sends straight to those that need its rows,
// so an exchange is through after one or two polls. A library's collective may take a poll for each
// of P rounds.
#include "communicator.h"

// A queue's messages have its number as their tag, since only a queue has an order.
enum { TAG_PIVOT = QUEUE_COUNT };

typedef struct {
    int count;
    MPI_Request *requests; // room for a send to each rank of the process column, and a receive
    double began;
} PendingMessage;

typedef struct {
    uint64_t submitted, collected;
    double busy_until;
    PendingMessage messages[QUEUE_DEPTH];
} MessageQueue;

typedef struct {
    Network network;
    Job *job;
    GridPosition position;
    MPI_Comm row, column;
    MessageQueue queues[QUEUE_COUNT];
    MPI_Request *requests; // of all the messages
    double *candidates;    // those received in one round of a search for a pivot
    int64_t candidate_length;
} MpiNetwork;

static MPI_Datatype element_type(Format format) {
    return format == FP64 ? MPI_DOUBLE : format == FP32 ? MPI_FLOAT : MPI_INT64_T;
}

// What MPI is given of these lines of a message.
typedef struct {
    void *start;
    int count;
} Lines;

static Lines lines_of(const Operation *message, Range lines) {
    if (message->route == ROUTE_PEER)
        return (Lines){NULL, 0};
    return (Lines){view_of_lines(message->target, lines).data, (int)range_size(lines)};
}

// Each rank starts with its successor, so that they do not all send to one rank at once.
static void post_down_column(MpiNetwork *self, const Operation *operation, int tag,
                             MPI_Datatype line, PendingMessage *message) {
    const int p = self->position.p, me = self->position.row;
    for (int distance = 1; distance < p; distance++) {
        const int from = (me - distance + p) % p;
        const Range range = lines_sent(operation, from, me, p);
        const Lines lines = lines_of(operation, range);
        if (range_size(range) > 0 && concerns(operation, from))
            CHECK_MPI(self->job, MPI_Irecv(lines.start, lines.count, line, from, tag, self->column,
                                           &message->requests[message->count++]));
    }
    for (int distance = 1; distance < p; distance++) {
        const int to = (me + distance) % p;
        const Range range = lines_sent(operation, me, to, p);
        const Lines lines = lines_of(operation, range);
        if (range_size(range) > 0 && concerns(operation, to))
            CHECK_MPI(self->job, MPI_Isend(lines.start, lines.count, line, to, tag, self->column,
                                           &message->requests[message->count++]));
    }
}

static void post_along_row(MpiNetwork *self, const Operation *operation, MPI_Datatype line,
                           PendingMessage *message) {
    const View target = operation->target;
    const Lines lines = lines_of(operation, range_from(0, view_lines(target)));
    const int peer = operation->peer, tag = operation->is_receipt;
    const bool is_root = peer == self->position.column;
    MPI_Request *request = &message->requests[message->count++];
    if (operation->kind == OP_SEND)
        CHECK_MPI(self->job,
                  MPI_Isend(lines.start, lines.count, line, peer, tag, self->row, request));
    else if (operation->kind == OP_RECEIVE)
        CHECK_MPI(self->job,
                  MPI_Irecv(lines.start, lines.count, line, peer, tag, self->row, request));
    else
        CHECK_MPI(self->job,
                  MPI_Ireduce(is_root ? IN_PLACE : target.data, is_root ? target.data : NULL,
                              (int)view_extent(target), element_type(target.format), MPI_SUM, peer,
                              self->row, request));
}

static void submit(Device *device, Queue index, const Operation *operation) {
    MpiNetwork *self = (MpiNetwork *)device;
    MessageQueue *queue = &self->queues[index];
    PendingMessage *message = &queue->messages[queue->submitted++ % QUEUE_DEPTH];
    message->began = clock_seconds();
    message->count = 0;
    // Counting in lines keeps MPI's `int` counts small, however many bytes a message has.
    MPI_Datatype line;
    CHECK_MPI(self->job, MPI_Type_contiguous((int)operation->target.stride,
                                             element_type(operation->target.format), &line));
    CHECK_MPI(self->job, MPI_Type_commit(&line));
    if (goes_down_column(operation))
        post_down_column(self, operation, (int)index, line, message);
    else
        post_along_row(self, operation, line, message);
    MPI_Type_free(&line); // MPI keeps it until the message is through
}

// Each request is tested until it is done, and then never again.
static bool is_through(Job *job, PendingMessage *message) {
    for (; message->count > 0; message->count--) {
        int done;
        CHECK_MPI(job, MPI_Test(&message->requests[message->count - 1], &done, MPI_STATUS_IGNORE));
        if (!done)
            return false;
    }
    return true;
}

static bool collect(Device *device, Queue index, Timing *timing) {
    MpiNetwork *self = (MpiNetwork *)device;
    MessageQueue *queue = &self->queues[index];
    PendingMessage *message = &queue->messages[queue->collected % QUEUE_DEPTH];
    if (!is_through(self->job, message))
        return false;
    queue->collected++;
    timing->begin = message->began > queue->busy_until ? message->began : queue->busy_until;
    timing->end = queue->busy_until = clock_seconds();
    timing->busy = timing->end - timing->begin;
    return true;
}

// Trades candidates with the ranks at distances stride, 2 stride, ..., and keeps the best.
static void trade_candidates(MpiNetwork *self, PivotCandidate *candidate, int length, int stride,
                             ProgressHook progress_hook) {
    const int p = self->position.p, me = self->position.row;
    const int peers = (int)smaller(pivot_radix(p), divide_up(p, stride)) - 1;
    MPI_Request requests[2 * MOST_PIVOT_RADIX];
    PendingMessage message = {.requests = requests};
    for (int i = 1; i <= peers; i++) {
        CHECK_MPI(self->job, MPI_Irecv(self->candidates + (int64_t)(i - 1) * length, length,
                                       MPI_DOUBLE, (me - i * stride + p) % p, TAG_PIVOT,
                                       self->column, &requests[message.count++]));
        CHECK_MPI(self->job, MPI_Isend(candidate, length, MPI_DOUBLE, (me + i * stride) % p,
                                       TAG_PIVOT, self->column, &requests[message.count++]));
    }
    for (int64_t times = 0; !is_through(self->job, &message); times++) {
        if (times % 32 == 31)
            progress_hook.run(progress_hook.context);
        job_idle(self->job, times);
    }
    for (int i = 0; i < peers; i++) {
        const PivotCandidate *offered = (PivotCandidate *)(self->candidates + (int64_t)i * length);
        if (candidate_beats(offered, candidate))
            memcpy(candidate, offered, length * sizeof(double));
    }
}

// After the round with a stride of s, a rank has the best of the s × radix ranks before it. Hearing
// of a candidate twice does no harm, so P may be any number.
static void pivot_allreduce(Network *network, PivotCandidate *candidate, int64_t value_count,
                            ProgressHook progress_hook) {
    MpiNetwork *self = (MpiNetwork *)network;
    const int length = (int)(CANDIDATE_HEADER + value_count), p = self->position.p;
    if (self->candidate_length < length) {
        free(self->candidates);
        self->candidates = new_array((int64_t)MOST_PIVOT_RADIX * length, sizeof(double));
        self->candidate_length = length;
    }
    for (int stride = 1; stride < p; stride *= pivot_radix(p))
        trade_candidates(self, candidate, length, stride, progress_hook);
}

static void idle(Network *network, int64_t times) {
    job_idle(((MpiNetwork *)network)->job, times);
}

static void close_network(Device *device) {
    MpiNetwork *self = (MpiNetwork *)device;
    free(self->requests);
    free(self->candidates);
    free(self);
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
    self->column = grid->column.communicator->comm;
    const int64_t room = 2L * grid->position.p;
    self->requests = new_array(room * QUEUE_COUNT * QUEUE_DEPTH, sizeof(MPI_Request));
    for (int i = 0; i < QUEUE_COUNT * QUEUE_DEPTH; i++)
        self->queues[i / QUEUE_DEPTH].messages[i % QUEUE_DEPTH].requests =
            self->requests + i * room;
    return &self->network;
}
