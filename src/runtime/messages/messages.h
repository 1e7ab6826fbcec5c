// Moves matrices between ranks, wherever each of them keeps its copy. A caller says what moves.
// This layer queues the copies and MPI messages of the route that the two ranks have.
#pragma once

#include "runtime/mpi/job.h"
#include "runtime/scheduler/scheduler.h"

// A matrix that has a copy on the host and one on the GPU. Either may be empty.
typedef struct {
    View at[PLACE_COUNT];
} Mirror;

// Copies from one place to the other. It does nothing if they are the same, or the target is empty.
static inline Operation op_transfer(Mirror mirror, Place from, Place to) {
    return op_copy(mirror.at[to], mirror.at[from]);
}

static inline Mirror mirror_block(Mirror mirror, Range rows, Range columns) {
    return (Mirror){
        {view_block(mirror.at[HOST], rows, columns), view_block(mirror.at[GPU], rows, columns)}};
}

static inline Mirror mirror_packed(Mirror mirror, int64_t rows, int64_t columns) {
    return (Mirror){
        {view_packed(mirror.at[HOST], rows, columns), view_packed(mirror.at[GPU], rows, columns)}};
}

enum { MAX_MESSAGE_BUFFERS = 24 };

// The allocations on a rank's GPU in which messages lie. A message has the same buffer, offset and
// stride on its sender and its receiver.
typedef struct {
    int count;
    struct {
        char *start; // or NULL, if this rank has no such buffer
        int64_t bytes;
    } of[MAX_MESSAGE_BUFFERS];
} MessageBuffers;

// A rank of this one's process row or column, or this one itself.
typedef struct {
    Route route; // between the two GPUs; ROUTE_HOST if either rank has none
    bool has_gpu;
    int64_t gpu_from; // it stores the local columns from this one on its GPU
    char **mapped;    // with ROUTE_PEER, the start of each of its buffers in this process
} Neighbour;

// The local columns from `first` to the next segment's, each rank's in one place.
typedef struct {
    int64_t first;
    Route *routes;          // to each rank of the process column
    bool uses[ROUTE_COUNT]; // whether any two of its ranks may have that route here
} ColumnSegment;

typedef struct {
    GridPosition position;
    MessageBuffers buffers;
    Neighbour *row, *column; // Q and P of them
    int segment_count;
    ColumnSegment
        *segments; // the last lies beyond all columns, where every GPU counts as storing them
    int64_t bytes_sent[ROUTE_COUNT]; // as they are queued
} Messenger;

// neighbours.c

// Not collective. Every neighbour has no GPU, until the caller says otherwise and then calls
// messenger_divide with the routes that any two ranks of its process column have.
Messenger messenger_create(GridPosition position, const MessageBuffers *buffers);
void messenger_divide(Messenger *self, const bool column_uses[ROUTE_COUNT]);
void messenger_destroy(Messenger *self);

// What a rank brings to messenger_connect.
typedef struct {
    GpuDevice *gpu; // or NULL
    int64_t gpu_from;
    int job_rank;
    const Route *routes; // to each rank of the job; two ranks must give each other the same
} Endpoint;

// Collective over the grid. Tells the neighbours of one another, and maps the buffers of those that
// have ROUTE_PEER. Where that fails they take ROUTE_HOST, and all ranks get false and the reason.
bool messenger_connect(Messenger *self, const Grid *grid, Endpoint mine, Error *why);
// Collective over the grid, with the scheduler drained. After it the buffers may be released.
void messenger_disconnect(Messenger *self, const Grid *grid, GpuDevice *gpu);

// The segment that has this local column.
const ColumnSegment *segment_at(const Messenger *self, int64_t column);
bool all_have_gpus(const Neighbour *neighbours, int count);

// row.c

// Work that is queued when it is first needed, and at most once.
typedef struct {
    bool queued;
    Event done;
} OnDemand;

// Data for the process row. It is made or received in one place, and copied to the other on demand.
typedef struct {
    Mirror data;
    OnDemand in[PLACE_COUNT];
} Message;

// The event that the message is in that place. The first call queues the copy.
Event message_in(Scheduler *scheduler, Message *message, Place place);
// To or from the rank in process column `peer`. They start in the order of their calls, after what
// is on QUEUE_SEND or QUEUE_RECEIVE. Sending returns the event that the data may be overwritten.
Event message_send(Messenger *self, Scheduler *scheduler, Message *message, int peer);
void message_receive(const Messenger *self, Scheduler *scheduler, Message *message, int peer);

// column.c

// A collective down the process column, for data that this rank has in `place`. That must be the
// GPU on every rank that stores the segment there, and may be the GPU on the others.
typedef struct {
    OperationKind kind;
    Mirror data;
    Place place;
    const ColumnSegment *segment;
    RowGroups groups;
    int root;
    Event through[ROUTE_COUNT]; // set by exchange_begin
} Exchange;

// In two halves, so that several exchanges can be under way. All ranks call them in one order. The
// sequence's operations after the second find the data there, and may overwrite it.
void exchange_begin(Messenger *self, const Sequence *sequence, Exchange *exchange);
void exchange_end(Messenger *self, Sequence *sequence, const Exchange *exchange);
// Both halves.
void exchange_now(Messenger *self, Sequence *sequence, Exchange exchange);
void broadcast_down_column(Messenger *self, Sequence *sequence, Mirror data, Place place,
                           const ColumnSegment *segment, int root);
