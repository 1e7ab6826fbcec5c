// Two ranks play the scene that the argument names, for tests/runs/test_simulated_mpi.py. Rank 0
// sends its `a`, or shares it, and rank 1 gets it in its `b`.
#include "fixtures.h"

#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

// Large enough that MPI would have the kernel copy it between the processes.
enum { ORDER = 256 };

static GpuDevice *gpu;
static MatrixPair a, b;
static bool sends;

static void complete(MPI_Request *request) {
    for (int done = 0; !done;)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
}

static void post(View rows, MPI_Request *request) {
    MPI_Datatype line;
    MPI_Type_contiguous((int)rows.stride, MPI_DOUBLE, &line);
    MPI_Type_commit(&line);
    const int error =
        sends ? MPI_Isend(rows.data, (int)rows.rows, line, 1, 0, MPI_COMM_WORLD, request)
              : MPI_Irecv(rows.data, (int)rows.rows, line, 0, 0, MPI_COMM_WORLD, request);
    MPI_Type_free(&line);
    if (error != MPI_SUCCESS) {
        fprintf(stderr, "the call failed\n");
        exit(EXIT_DEVICE_FAILED);
    }
}

static View own_end(void) {
    return sends ? a.gpu : b.gpu;
}

static void transfer(View rows) {
    MPI_Request request;
    post(rows, &request);
    complete(&request);
}

static void barrier(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    complete(&request);
}

// Both ranks' `a` start alike.
static void count_wrong(void) {
    int wrong = 0;
    download(gpu, b);
    for (int64_t i = 0; i < view_extent(a.host); i++)
        wrong += ((double *)b.host.data)[i] != ((double *)a.host.data)[i];
    if (!sends)
        fprintf(stderr, "[%d wrong]\n", wrong);
}

// Single rows may complete at once. They are all under way together, and end in reverse.
static void carry(void) {
    enum { SINGLE_ROWS = 3 };
    MPI_Request requests[SINGLE_ROWS + 1];
    gpu->mark_timed(gpu, true);
    const double began = clock_seconds();
    for (int i = 0; i <= SINGLE_ROWS; i++)
        post(view_rows(own_end(), (Range){i, i < SINGLE_ROWS ? i + 1 : ORDER}), &requests[i]);
    for (int i = SINGLE_ROWS; i >= 0; i--)
        complete(&requests[i]);
    fprintf(stderr, "[%f seconds]\n", clock_seconds() - began);
    gpu->mark_timed(gpu, false);
    count_wrong();
}

static void send_to_the_host(void) {
    transfer(sends ? a.gpu : b.host);
    upload(gpu, b);
    count_wrong();
}

static void reduce(void) {
    MPI_Request request;
    MPI_Ireduce(a.host.data, b.gpu.data, ORDER, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD, &request);
    complete(&request);
}

static void after_unseen(Operation operation) {
    gpu->device.submit(&gpu->device, QUEUE_FETCH, &operation);
    transfer(own_end());
    finish(gpu, QUEUE_FETCH);
}

static void send_an_unseen_write(void) {
    after_unseen(op_copy(a.gpu, a.host));
}

static void receive_over_an_unseen_read(void) {
    after_unseen(op_copy(b.host, b.gpu));
}

// Its rows are known only when it runs, which is after the message.
static void send_what_a_kernel_will_write(void) {
    after_unseen(op_copy(view_rows(a.gpu, (Range){0, 1}), view_rows(a.gpu, (Range){1, 2})));
}

// The operation is submitted during the message, and runs after it.
static void during_the_message(Operation operation) {
    MPI_Request request;
    post(own_end(), &request);
    gpu->device.submit(&gpu->device, QUEUE_FETCH, &operation);
    complete(&request);
    finish(gpu, QUEUE_FETCH);
}

static void overwrite_a_send(void) {
    during_the_message(op_copy(a.gpu, a.host));
}

static void read_a_receive(void) {
    during_the_message(op_copy(b.host, b.gpu));
}

static void read_a_send(void) {
    during_the_message(op_copy(a.host, a.gpu));
    count_wrong();
}

static void receive_twice_at_once(void) {
    MPI_Request request;
    post(own_end(), &request);
    transfer(own_end());
    complete(&request);
}

static void empty_message(int from) {
    MPI_Request request;
    if (sends == (from == 0))
        MPI_Isend(NULL, 0, MPI_BYTE, sends, 1, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(NULL, 0, MPI_BYTE, sends, 1, MPI_COMM_WORLD, &request);
    complete(&request);
}

// Files put the ranks in the order that a missing message would have, as luck might.
static void signal_by(bool is_message, int from, const char *file) {
    if (is_message)
        empty_message(from);
    else if (sends == (from == 0))
        fclose(or_exit(fopen(file, "w")));
    else
        while (unlink(file) != 0)
            usleep(1000);
}

typedef enum { NONE, READY, RECEIPT, CLOSED } Missing;

static void pull_without(Missing missing) {
    GpuMemoryHandle handle;
    MPI_Request request;
    Error why;
    View remote = a.gpu;
    assert_true(gpu->share(gpu, a.gpu.data, &handle, &why));
    MPI_Ibcast(&handle, sizeof handle, MPI_BYTE, 0, MPI_COMM_WORLD, &request);
    complete(&request);
    if (!sends)
        remote.data = or_exit(gpu->map(gpu, &handle, &why));
    signal_by(false, 1, "mapped"); // so that the broadcast has ended before the write
    if (sends)
        upload(gpu, a);
    signal_by(missing != READY, 0, "ready");
    if (!sends)
        run(gpu, op_pull(b.gpu, remote, 0));
    signal_by(missing != RECEIPT, 1, "receipt");
    if (sends)
        upload(gpu, a);
    empty_message(0);
    if (!sends)
        gpu->unmap(gpu, remote.data);
    if (missing == CLOSED)
        signal_by(false, 1, "closed");
    else
        barrier();
    count_wrong();
}

static void pull(void) {
    pull_without(NONE);
}

static void pull_with_no_ready_message(void) {
    pull_without(READY);
}

static void pull_with_no_receipt(void) {
    pull_without(RECEIPT);
}

static void free_with_no_barrier(void) {
    pull_without(CLOSED);
}

#define SCENE(play)                                                                                \
    { #play, play }
static const struct {
    const char *name;
    void (*play)(void);
} SCENES[] = {
    SCENE(carry),
    SCENE(send_to_the_host),
    SCENE(reduce),
    SCENE(send_an_unseen_write),
    SCENE(receive_over_an_unseen_read),
    SCENE(send_what_a_kernel_will_write),
    SCENE(overwrite_a_send),
    SCENE(read_a_receive),
    SCENE(read_a_send),
    SCENE(receive_twice_at_once),
    SCENE(pull),
    SCENE(pull_with_no_ready_message),
    SCENE(pull_with_no_receipt),
    SCENE(free_with_no_barrier),
};

int main(int count, char **arguments) {
    int provided, rank;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sends = rank == 0;
    int (*const query)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    fprintf(stderr, "[%s]\n", query && query() ? "aware" : "unaware");
    gpu = open_gpu();
    a = pair_new(gpu, (PairLayout){.rows = ORDER, .columns = ORDER});
    b = pair_new(gpu, (PairLayout){.rows = ORDER, .columns = ORDER});
    for (int i = 0; i < COUNT_OF(SCENES); i++)
        if (count > 1 && strcmp(arguments[1], SCENES[i].name) == 0)
            SCENES[i].play();
    pair_free(gpu, a);
    pair_free(gpu, b);
    gpu->device.close(&gpu->device);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
