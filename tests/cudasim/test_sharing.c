// Memory shared between two processes: what it carries, what is refused, and what is caught.
#include "fixtures.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ORDER = 16, ABORTED = 128 + SIGABRT };

// The owner shares its `a`, which the reader maps as `remote`.
static GpuDevice *gpu;
static MatrixPair a, b;
static View remote;
static GpuMemoryHandle handle;
static int other_process;

static void tell(const void *data, size_t bytes) {
    if (send(other_process, data, bytes, MSG_NOSIGNAL) != (ssize_t)bytes)
        _exit(EXIT_SUCCESS); // it has ended, and its status counts
}

static void hear(void *data, size_t bytes) {
    if (recv(other_process, data, bytes, MSG_WAITALL) != (ssize_t)bytes)
        _exit(EXIT_SUCCESS);
}

static void meet(void) {
    tell("", 1);
    hear(&(char){0}, 1);
}

static void submit(Operation operation) {
    gpu->device.submit(&gpu->device, QUEUE_FETCH, &operation);
}

static void *map_or_exit(void) {
    Error why;
    void *mapped = gpu->map(gpu, &handle, &why);
    if (mapped)
        return mapped;
    run(gpu, op_trsm(a.gpu, b.gpu)); // which fails if an error is left over
    fprintf(stderr, "refused: %s\n", why.text);
    exit(EXIT_SUCCESS);
}

static void connect_to_owner(bool owns) {
    if (!owns) {
        remote = a.gpu;
        remote.data = map_or_exit();
    }
    meet();
}

static Operation pull_columns(Range columns) {
    return op_pull(view_columns(b.gpu, columns), view_columns(remote, columns), 0);
}

static Operation pull_all(void) {
    return pull_columns(range_from(0, ORDER));
}

static void close_all(void) {
    pair_free(gpu, a);
    pair_free(gpu, b);
    gpu->device.close(&gpu->device);
}

// The first round reads what was written before the memory was shared. Odd ones have gaps.
static void carry_data(bool owns) {
    enum { ROUNDS = 300 }; // more than the ledger keeps
    connect_to_owner(owns);
    int wrong = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const Range columns = {round % 2 ? 3 : 0, ORDER};
        for (int64_t i = 0; round > 0 && i < view_extent(a.host); i++)
            ((double *)a.host.data)[i] += 1;
        if (owns && round > 0)
            upload(gpu, a);
        meet();
        if (!owns) {
            run(gpu, pull_columns(columns));
            download(gpu, b);
            for (int64_t i = 0; i < ORDER; i++)
                for (int64_t j = 0; j < ORDER; j++)
                    wrong +=
                        (*view_at(b.host, i, j) == *view_at(a.host, i, j)) != (j >= columns.first);
        }
        meet();
    }
    if (!owns) {
        gpu->unmap(gpu, remote.data);
        fprintf(stderr, "[%d wrong]", wrong);
    }
    meet();
    close_all();
}

// The first process submits its operation and the second runs its own, before the first is seen.
static void overlap(bool is_first, Operation operation) {
    if (is_first) {
        submit(operation);
        for (int i = 0; i < 50; i++) // so that it has all but surely run
            run(gpu, op_copy(view_rows(b.host, (Range){0, 1}), view_rows(b.gpu, (Range){0, 1})));
    }
    meet();
    if (!is_first)
        run(gpu, operation);
    meet();
}

static Operation write_or_read(bool owns, Range written) {
    const Range rows = {1, ORDER}, read = {0, 8};
    return owns ? op_copy(view_columns(a.gpu, written), view_columns(a.host, written))
                : op_pull(view_block(b.gpu, rows, read), view_block(remote, rows, read), 0);
}

static void read_an_unseen_write(bool owns) {
    connect_to_owner(owns);
    overlap(owns, write_or_read(owns, (Range){7, ORDER}));
}

static void overwrite_an_unseen_read(bool owns) {
    connect_to_owner(owns);
    overlap(!owns, write_or_read(owns, (Range){7, ORDER}));
}

static void read_beside_an_unseen_write(bool owns) {
    connect_to_owner(owns);
    overlap(owns, write_or_read(owns, (Range){8, ORDER}));
}

static void read_in_both_processes(bool owns) {
    connect_to_owner(owns);
    overlap(owns, owns ? op_copy(a.host, a.gpu) : pull_all());
}

// A kernel's rows are known only when it runs, and by then the read is over.
static void read_during_a_kernel_that_runs_later(bool owns) {
    connect_to_owner(owns);
    if (owns)
        submit(op_copy(a.gpu, b.gpu));
    meet();
    if (!owns)
        run(gpu, pull_all());
    meet();
    if (owns)
        finish(gpu, QUEUE_FETCH);
}

static void write_through_a_mapping(bool owns) {
    connect_to_owner(owns);
    if (!owns)
        run(gpu, op_copy(remote, b.host));
    meet();
}

static void read_past_the_end(bool owns) {
    connect_to_owner(owns);
    if (!owns) {
        remote.data = view_at(remote, 0, 1);
        run(gpu, pull_all());
    }
    meet();
}

static void free_while_mapped(bool owns) {
    connect_to_owner(owns);
    if (owns)
        pair_free(gpu, a);
    meet();
}

// The next allocation is likely to get the same address and file descriptor.
static void open_after_free(bool owns) {
    if (owns) {
        pair_free(gpu, a);
        a = pair_new(gpu, (PairLayout){.rows = ORDER, .columns = ORDER});
        assert_true(gpu->share(gpu, a.gpu.data, &handle, &(Error){0}));
    }
    meet();
    connect_to_owner(owns);
}

static void read_after_unmapping(bool owns) {
    connect_to_owner(owns);
    if (!owns) {
        gpu->unmap(gpu, remote.data);
        run(gpu, pull_all());
    }
    meet();
}

static void unmap_in_flight(bool owns) {
    connect_to_owner(owns);
    if (!owns) {
        submit(pull_all());
        gpu->unmap(gpu, remote.data);
    }
    meet();
}

static void open_twice_and_close_once(bool owns) {
    connect_to_owner(owns);
    if (!owns) {
        if (map_or_exit() != remote.data)
            exit(EXIT_FAILURE);
        gpu->unmap(gpu, remote.data);
        run(gpu, pull_all());
        close_all();
    }
    meet();
}

static void open_its_own_handle(bool owns) {
    if (owns)
        map_or_exit();
    meet();
}

static void share_the_middle(bool owns) {
    if (owns)
        gpu->share(gpu, view_at(a.gpu, 1, 0), &handle, &(Error){0});
    meet();
}

// At 100 kB/s. A busy host can only lengthen the time between the two events.
static void time_and_count_a_pull(bool owns) {
    connect_to_owner(owns);
    if (!owns) {
        gpu->mark_timed(gpu, true);
        submit(pull_all());
        run(gpu, op_copy(view_rows(a.gpu, (Range){0, 2}), view_rows(a.host, (Range){0, 2})));
        const Timing pull = finish(gpu, QUEUE_FETCH);
        run(gpu, op_copy(view_rows(a.host, (Range){0, 1}), view_rows(a.gpu, (Range){0, 1})));
        gpu->mark_timed(gpu, false);
        if (pull.busy < 0.99 * (double)view_bytes(remote) / 1e5)
            exit(EXIT_FAILURE);
    }
    meet();
}

typedef struct {
    const char *name;
    void (*play)(bool owns);
    const char *variables;
    int status;
    const char *words;
} SharingCase;

static const SharingCase *current;

static void play_part(bool owns) {
    setenv("CUDA_VISIBLE_DEVICES", owns || !getenv("CUDASIM_DEVICES") ? "0" : "1", 1);
    const PairLayout square = {.rows = ORDER, .columns = ORDER};
    gpu = open_gpu();
    a = pair_new(gpu, square);
    b = pair_new(gpu, square);
    Error why;
    if (owns && !gpu->share(gpu, a.gpu.data, &handle, &why)) {
        run(gpu, op_trsm(a.gpu, b.gpu));
        fprintf(stderr, "refused: %s\n", why.text);
        return;
    }
    if (owns) {
        tell(&handle, sizeof handle);
    } else {
        hear(&handle, sizeof handle);
        run(gpu, op_copy(a.gpu, b.gpu)); // so that the reader's own `a` is not the owner's
    }
    current->play(owns);
}

// Ends with the higher of the two statuses.
static void play_both_parts(void) {
    int ends[2], highest = 0;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    for (int owns = 0; owns < 2; owns++)
        if (fork() == 0) {
            alarm(60);
            other_process = ends[owns];
            close(ends[!owns]);
            play_part(owns);
            exit(EXIT_SUCCESS);
        }
    close(ends[0]);
    close(ends[1]);
    for (int status; wait(&status) > 0;)
        highest =
            (int)larger(highest, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    exit(highest);
}

static void check_case(void **state) {
    enum { SEEDS = 3 };
    current = *state;
    for (int seed = 0; seed < SEEDS; seed++) {
        char variables[256];
        snprintf(variables, sizeof variables, "CUDASIM_SEED=%d %s", seed, current->variables);
        expect_child(run_in_child(play_both_parts, variables), current->status, current->words);
    }
}

#define CAUGHT(play, words)                                                                        \
    { #play, play, "", ABORTED, words }
#define ALLOWED(play, variables, words)                                                            \
    { #play " " variables, play, variables, EXIT_SUCCESS, words }
#define FAILS(variables, words)                                                                    \
    { variables, carry_data, variables, EXIT_DEVICE_FAILED, words }

int main(void) {
    static SharingCase cases[] = {
        ALLOWED(carry_data, "CUDASIM_ISOLATED=1 CUDASIM_PEER_GROUP=1", "[0 wrong]"),
        ALLOWED(carry_data, "CUDASIM_DEVICES=2 CUDASIM_PEER_GROUP=2", "[0 wrong]"),
        ALLOWED(carry_data, "CUDASIM_CORRUPT=peer-copy:2", "[1 wrong]"),
        ALLOWED(carry_data, "CUDASIM_DEVICES=2 CUDASIM_PEER_GROUP=1", "nvidia-smi topo"),
        ALLOWED(carry_data, "CUDASIM_DEVICES=2 CUDASIM_ISOLATED=1", "--gpu-bind=none"),
        ALLOWED(carry_data, "CUDASIM_MEMORY_KIND=integrated", "not an integrated one"),
        ALLOWED(carry_data, "CUDASIM_FAIL=cudaIpcGetMemHandle", "refused: cudaIpcGetMemHandle"),
        ALLOWED(carry_data, "CUDASIM_FAIL=cudaIpcOpenMemHandle", "refused: cudaIpcOpenMemHandle"),
        FAILS("CUDASIM_FAIL=cudaIpcCloseMemHandle", "cudaIpcCloseMemHandle failed"),
        FAILS("CUDASIM_FAIL=peer-copy:2", "cudaMemcpy2DAsync failed"),
        CAUGHT(read_an_unseen_write, "race between processes"),
        CAUGHT(overwrite_an_unseen_read, "race between processes"),
        ALLOWED(read_beside_an_unseen_write, "", ""),
        ALLOWED(read_in_both_processes, "", ""),
        CAUGHT(read_during_a_kernel_that_runs_later, "race between processes"),
        CAUGHT(write_through_a_mapping, "writes to another process's memory"),
        CAUGHT(read_past_the_end, "out of bounds"),
        CAUGHT(free_while_mapped, "still mapped"),
        CAUGHT(open_after_free, "has been freed"),
        CAUGHT(read_after_unmapping, "not device memory"),
        CAUGHT(unmap_in_flight, "in flight"),
        CAUGHT(open_twice_and_close_once, "mappings left (1)"),
        ALLOWED(open_its_own_handle, "", "cudaErrorDeviceUninitialized"),
        CAUGHT(share_the_middle, "inside an allocation"),
        ALLOWED(time_and_count_a_pull, "CUDASIM_PEER_GBS=1e-4 CUDASIM_TIMED_LOG=/dev/stdout",
                "\"uploaded_bytes\": 256, \"downloaded_bytes\": 128, \"pulled_bytes\": 2048"),
    };
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (int i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, check_case, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
