// libcudasim-mpi.so, which is preloaded. It makes any MPI GPU-aware for the simulator's memory, and
// sends a vector clock with each message, so that the simulator knows what orders two ranks. Its
// requests are completed by MPI_Test or MPI_Wait alone.
#include "mpi_link.h"

#include <mpi.h>

MpiLink cudasim_mpi_link;
static MpiLink *const self = &cudasim_mpi_link;

enum { CLOCK_TAGS = 1 << 14 }; // the tag of a message's clock is its own plus this

typedef struct Message Message;
struct Message {
    Message *next;
    // The caller's. MPI may give one handle to all sends that complete at once, so it is a new one.
    MPI_Request handle;
    MPI_Request data, clock;
    MPI_Status status;
    RankTimes times;
    DeviceMessage *on_device; // or NULL
};

static Message *messages;

static _Noreturn void refuse(const char *text) {
    fprintf(stderr, "cudasim: %s\n", text);
    abort();
}

__attribute__((constructor)) static void read_setting(void) {
    const char *answer = getenv("CUDASIM_MPI_AWARE");
    answer = answer && *answer ? answer : "yes";
    self->is_gpu_aware = strcmp(answer, "yes") == 0;
    if (!self->is_gpu_aware && strcmp(answer, "no") != 0)
        refuse("CUDASIM_MPI_AWARE is neither yes nor no");
}

int MPIX_Query_cuda_support(void); // NOLINT(readability-redundant-declaration): only MPICH has it
int MPIX_Query_cuda_support(void) {
    return self->is_gpu_aware;
}

int MPI_Init_thread(int *count, char ***arguments, int required, int *provided) {
    const int error = PMPI_Init_thread(count, arguments, required, provided);
    if (error == MPI_SUCCESS)
        PMPI_Comm_rank(MPI_COMM_WORLD, &self->rank);
    if (self->rank >= MOST_RANKS)
        refuse("the simulated MPI takes at most 64 ranks");
    return error;
}

static int give_status(void *message, MPI_Status *status) {
    *status = ((Message *)message)->status;
    return MPI_SUCCESS;
}

static int free_message(void *message) {
    free(message);
    return MPI_SUCCESS;
}

static int ignore_cancel(void *message, int is_complete) {
    (void)message, (void)is_complete;
    return MPI_SUCCESS;
}

static int64_t contiguous_bytes(int count, MPI_Datatype type) {
    MPI_Count size, first, extent;
    PMPI_Type_size_x(type, &size);
    PMPI_Type_get_extent_x(type, &first, &extent);
    if (first != 0 || extent != size)
        refuse("a datatype with gaps in device memory is not simulated");
    return count * (int64_t)size;
}

static int post(bool receives, void *buffer, int count, MPI_Datatype type, int peer, int tag,
                MPI_Comm comm, MPI_Request *request) {
    if (peer == MPI_ANY_SOURCE || tag < 0 || tag >= CLOCK_TAGS)
        refuse("the simulated MPI takes no wildcard, and no tag from 16384 on");
    const int64_t bytes =
        self->begin && self->is_device_memory(buffer) ? contiguous_bytes(count, type) : 0;
    DeviceMessage *on_device = bytes > 0 ? self->begin(buffer, bytes, receives, &buffer) : NULL;
    if (bytes > 0 && !on_device) {
        PMPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
        return MPI_ERR_OTHER;
    }
    Message *message = new_array(1, sizeof *message);
    self->heard.of[self->rank] = machine_time();
    *message = (Message){.next = messages, .times = self->heard, .on_device = on_device};
    messages = message;
    PMPI_Grequest_start(give_status, free_message, ignore_cancel, message, &message->handle);
    *request = message->handle;
    if (receives) {
        PMPI_Irecv(&message->times, MOST_RANKS, MPI_INT64_T, peer, CLOCK_TAGS + tag, comm,
                   &message->clock);
        return PMPI_Irecv(buffer, count, type, peer, tag, comm, &message->data);
    }
    PMPI_Isend(&message->times, MOST_RANKS, MPI_INT64_T, peer, CLOCK_TAGS + tag, comm,
               &message->clock);
    return PMPI_Isend(buffer, count, type, peer, tag, comm, &message->data);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
    return post(false, (void *)buf, count, datatype, dest, tag, comm, request);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request) {
    return post(true, buf, count, datatype, source, tag, comm, request);
}

// Any other request is a collective's. It counts as ordering all that has happened so far.
static int test_collective(MPI_Request *request, int *done, MPI_Status *status) {
    const bool is_active = *request != MPI_REQUEST_NULL;
    const int error = PMPI_Test(request, done, status);
    if (error == MPI_SUCCESS && is_active && *done)
        self->heard = all_ranks_at(machine_time());
    return error;
}

static int test_parts(Message *message, int *done) {
    int error = PMPI_Test(&message->clock, done, MPI_STATUS_IGNORE);
    if (error == MPI_SUCCESS && *done && message->data != MPI_REQUEST_NULL)
        error = PMPI_Test(&message->data, done, &message->status);
    if (error == MPI_SUCCESS && *done && message->on_device)
        *done = self->try_to_end(message->on_device);
    return error;
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) {
    Message **link = &messages;
    while (*link && (*link)->handle != *request)
        link = &(*link)->next;
    Message *message = *link;
    if (!message)
        return test_collective(request, flag, status);
    const int error = test_parts(message, flag);
    if (error != MPI_SUCCESS || !*flag)
        return error;
    for (int rank = 0; rank < MOST_RANKS; rank++)
        self->heard.of[rank] = larger(self->heard.of[rank], message->times.of[rank]);
    *link = message->next;
    message->status.MPI_ERROR = MPI_SUCCESS;
    PMPI_Grequest_complete(*request);
    return PMPI_Wait(request, status);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    int done = 0, error = MPI_SUCCESS;
    while (error == MPI_SUCCESS && !done)
        error = MPI_Test(request, &done, status);
    return error;
}

// The blocking calls must send and take clocks too, since they match the others.
int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    MPI_Request request;
    const int error = post(false, (void *)buf, count, datatype, dest, tag, comm, &request);
    return error == MPI_SUCCESS ? MPI_Wait(&request, MPI_STATUS_IGNORE) : error;
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
    MPI_Request request;
    const int error = post(true, buf, count, datatype, source, tag, comm, &request);
    return error == MPI_SUCCESS ? MPI_Wait(&request, status) : error;
}
