// The ranks of the job and the process grids laid over them. Every call that takes a Job or a Grid
// is collective over it, unless it says otherwise.
#pragma once

#include "network.h"

typedef struct Communicator Communicator;
typedef struct PendingReduction PendingReduction;
typedef struct Mailbox Mailbox;

enum { HOST_BYTES = 64 };

// A set of ranks.
typedef struct {
    int rank, size;
    Communicator *communicator;
} Group;

typedef struct {
    Group all, node;
    int world_rank; // its rank in `all`, unless this is only a part of the job
    char host[HOST_BYTES];
    char mpi_version[96];
    double began; // on clock_seconds()'s scale
    // Reports why the job is about to be aborted, and returns. It is called on rank 0, or on the
    // failing rank if rank 0 does not answer in time.
    FailureHandler on_failure;
    bool is_part; // of a job that outlives its failure; `on_failure` must then not return
    Watch watch;
    Mailbox *mailbox;
    bool sits_out;     // it has no part in the current test, so it sleeps as it waits
    ExitStatus status; // the worst so far
} Job;

typedef struct {
    int p, q;
    int row, column;
    const double *row_weights, *column_weights; // NULL for equal ones: HPL's block-cyclic layout
} GridPosition;

typedef struct {
    GridPosition position; // without weights
    bool member;           // a rank that sits out has none of the rest
    Group all, row, column;
    Network *network;
} Grid;

enum { NO_PARTNER = -1 };

typedef enum { REDUCE_SUM, REDUCE_MAX, REDUCE_MIN } Reduction;

// Fails if the launcher's ranks did not join into one job.
bool job_start(Job *job, FailureHandler on_failure, Error *why);
// Not collective. Sets the job's status to the worse of the two.
void job_worsen(Job *job, ExitStatus status);
// Ends MPI. If the job has had a signal, it may end the process too.
void job_end(Job *job, ExitStatus status);
// Not collective: says why, with this rank and its host, and ends every rank with exit 3.
_Noreturn void job_fail(Job *job, const Error *why);
FailureHandler job_failure_handler(Job *job);
// Not collective. The same for a rank that speaks for the job, and cannot count on rank 0.
_Noreturn void job_abort(Job *job, const Error *why);
// Not collective. Ends every rank with this status, and says nothing.
_Noreturn void job_end_all_ranks(ExitStatus status);
// Not collective. A short sleep, for the body of a loop that waits for other ranks.
void job_nap(Job *job);
// The ranks of this node, as a job of their own. It is a part if there are other nodes.
void job_open_node(const Job *job, Job *node);
void job_close_node(Job *node);
// Not collective. True only if the library says that it takes addresses on an NVIDIA GPU.
bool mpi_is_gpu_aware(const Job *job, Error *why);

void group_barrier(Group group);
void group_broadcast(Group group, void *data, int64_t bytes, int root);
// `all` holds `bytes` per rank: on rank 0 alone, or on every rank.
void group_gather(Group group, const void *mine, void *all, int64_t bytes);
void group_gather_to_all(Group group, const void *mine, void *all, int64_t bytes);
// Sends counts[0] items to rank 0, the next counts[1] to rank 1, and so on. Returns the items that
// this rank receives, in the order of their senders. The caller frees them.
void *group_exchange(Group group, const void *items, const int *counts, int item_bytes,
                     int64_t *received_count);
// In place. NaN may be lost by REDUCE_MAX and REDUCE_MIN.
void group_reduce(Group group, Reduction reduction, double *values, int64_t count);
// The same in two halves, between which `values` belongs to MPI and other collectives may run. The
// second is not collective. It calls the hook while it waits, and frees its argument.
PendingReduction *group_reduce_begin(Group group, Reduction reduction, double *values,
                                     int64_t count);
void group_reduce_end(PendingReduction *pending, ProgressHook progress_hook);
double group_reduce_one(Group group, Reduction reduction, double value);
// The largest magnitude among all ranks' values, or NaN if any is that.
double group_infinity_norm(Group group, const double *values, int64_t count);
uint64_t group_xor(Group group, uint64_t value);
// True if every rank is `ok`. Otherwise all get the error of the first that is not.
bool group_agree(Group group, bool ok, Error *why);
// As group_agree, with that rank and its host before the error.
bool group_agree_signed(Group group, bool ok, Error *why);
// Between two ranks only.
void group_send(Group group, const void *data, int64_t bytes, int peer);
void group_receive(Group group, void *data, int64_t bytes, int peer);

typedef enum { SENDS, RECEIVES } Direction;

typedef struct {
    void *context;
    bool (*has_run_out)(void *context);
} Patience;

// The same with a tag above 0, for a peer that may have stopped. What it receives may be shorter.
// False if it gave up: the data then stays MPI's, and the job can only be aborted.
bool group_pass_within(Group group, Direction direction, void *data, int64_t bytes, int peer,
                       int tag, Patience patience);

// Collective over the job.
Grid grid_open(Job *job, bool member, GridPosition position);
// Collective over the group. Makes a grid of 1 × 2 of this rank and its partner, which names it in
// turn. With NO_PARTNER the rank is no member.
Grid grid_open_pair(Group group, int partner);
void grid_close(Grid *grid);
