// The simulator catches each kind of misuse, and lets the nearest correct program pass.
#include "fixtures.h"

#include <pthread.h>
#include <signal.h>

enum { ORDER = 16, ABORTED = 128 + SIGABRT };

// What every case starts with, in its own process.
static GpuDevice *gpu;
static MatrixPair a, b, c;

static void submit(Queue queue, Operation operation) {
    gpu->device.submit(&gpu->device, queue, &operation);
}

static void await_oldest(Queue queue, Queue other) {
    gpu->device.order(&gpu->device, queue, other, 0);
}

static void on_two_queues(Operation one, Operation other) {
    submit(QUEUE_SWAP, one);
    submit(QUEUE_MULTIPLY, other);
    finish(gpu, QUEUE_SWAP);
    finish(gpu, QUEUE_MULTIPLY);
}

static void write_then_read(void) {
    on_two_queues(op_copy(a.gpu, b.gpu), op_trsm(c.gpu, a.gpu));
}

static void read_then_write(void) {
    on_two_queues(op_trsm(c.gpu, a.gpu), op_copy(a.gpu, b.gpu));
}

static void read_twice(void) {
    on_two_queues(op_copy(b.gpu, a.gpu), op_trsm(c.gpu, a.gpu));
}

static void write_then_read_through_a_third_queue(void) {
    submit(QUEUE_SWAP, op_copy(a.gpu, b.gpu));
    await_oldest(QUEUE_FETCH, QUEUE_SWAP);
    submit(QUEUE_FETCH, op_copy(c.gpu, c.host));
    await_oldest(QUEUE_PANEL, QUEUE_FETCH);
    run(gpu, op_trsm(c.gpu, a.gpu));
}

static void wait_for_the_operation_before_the_write(void) {
    submit(QUEUE_SWAP, op_copy(c.gpu, b.gpu));
    submit(QUEUE_SWAP, op_copy(a.gpu, b.gpu));
    await_oldest(QUEUE_PANEL, QUEUE_SWAP);
    run(gpu, op_trsm(c.gpu, a.gpu));
    finish(gpu, QUEUE_SWAP); // a kernel's rows are checked when it runs
    finish(gpu, QUEUE_SWAP);
}

static void read_after_collecting_the_write(void) {
    submit(QUEUE_SWAP, op_copy(a.gpu, b.gpu));
    finish(gpu, QUEUE_SWAP);
    run(gpu, op_trsm(c.gpu, a.gpu));
}

// The write has all but surely run by the time of the read, but the host has not seen it.
static void read_long_after_the_write(void) {
    submit(QUEUE_SWAP, op_copy(a.gpu, b.gpu));
    for (int i = 0; i < 50; i++)
        upload(gpu, c);
    run(gpu, op_trsm(c.gpu, a.gpu));
}

static void solve_columns(Range one, Range other) {
    on_two_queues(op_trsm(view_columns(a.gpu, one), b.gpu),
                  op_trsm(view_columns(a.gpu, other), b.gpu));
}

static void write_adjacent_columns(void) {
    solve_columns((Range){0, 7}, (Range){7, ORDER});
}

static void write_one_shared_column(void) {
    solve_columns((Range){0, 8}, (Range){7, ORDER});
}

static void scatter_beside_a_write(int64_t written_row) {
    const MatrixPair rows = pair_of_indices(gpu, (int64_t[]){9, 2}, 2);
    const Range row = range_from(written_row, 1);
    on_two_queues(op_scatter(a.gpu, rows.gpu, view_rows(b.gpu, range_from(0, 2))),
                  op_copy(view_rows(a.gpu, row), view_rows(c.gpu, row)));
}

static void write_between_scattered_rows(void) {
    scatter_beside_a_write(3);
}

static void write_a_scattered_row(void) {
    scatter_beside_a_write(9);
}

static void gather_while_the_list_arrives(void) {
    const MatrixPair rows = pair_of_indices(gpu, (int64_t[]){9, 2}, 2);
    on_two_queues(op_copy(rows.gpu, rows.host),
                  op_gather(view_rows(a.gpu, range_from(0, 2)), b.gpu, rows.gpu));
}

static void move_a_row_that_is_also_written(void) {
    const MatrixPair to = pair_of_indices(gpu, (int64_t[]){9, 2}, 2);
    const MatrixPair from = pair_of_indices(gpu, (int64_t[]){2, 5}, 2);
    run(gpu, op_move_rows(a.gpu, to.gpu, a.gpu, from.gpu));
}

static void gather_a_row_past_the_end(void) {
    const MatrixPair rows = pair_of_indices(gpu, (int64_t[]){ORDER}, 1);
    run(gpu, op_gather(view_rows(a.gpu, range_from(0, 1)), b.gpu, rows.gpu));
}

static void multiply_in_place(void) {
    run(gpu, op_gemm(a.gpu, a.gpu, b.gpu));
}

static void multiply_one_element_too_far(void) {
    a.gpu.data = view_at(a.gpu, 0, 1);
    run(gpu, op_gemm(a.gpu, b.gpu, c.gpu));
}

static void multiply_host_memory(void) {
    run(gpu, op_gemm(a.gpu, b.host, c.gpu));
}

static void multiply_freed_memory(void) {
    pair_free(gpu, b);
    run(gpu, op_gemm(a.gpu, b.gpu, c.gpu));
}

static void copy_pageable_memory(void) {
    gpu->unpin(gpu, a.host.data);
    upload(gpu, a);
}

static void *peek(void *element) {
    printf("%g\n", *(volatile double *)element);
    return NULL;
}

static void touch_device_memory_from_a_worker(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, peek, view_at(a.gpu, 3, 4));
    pthread_join(worker, NULL);
}

static void *upload_a(void *unused) {
    upload(gpu, a);
    return unused;
}

static void call_from_a_worker(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, upload_a, NULL);
    pthread_join(worker, NULL);
}

static void read_new_memory(void) {
    Error why;
    a.gpu.data = gpu->device.allocate(&gpu->device, view_bytes(a.gpu), &why);
    download(gpu, a);
    peek(view_at(a.host, ORDER - 1, ORDER - 1));
}

static void upload_what_is_being_downloaded(void) {
    on_two_queues(op_copy(a.host, a.gpu), op_copy(b.gpu, a.host));
}

static void change_a_source_in_flight(void) {
    submit(QUEUE_FETCH, op_copy(a.gpu, a.host));
    *view_at(a.host, 3, 4) = 1;
    finish(gpu, QUEUE_FETCH);
}

static void change_a_target_in_flight(void) {
    submit(QUEUE_RETURN, op_copy(a.host, a.gpu));
    *view_at(a.host, 3, 4) = 1;
    finish(gpu, QUEUE_RETURN);
}

static void change_the_gaps_of_a_source(void) {
    const Range columns = {0, 4};
    submit(QUEUE_FETCH, op_copy(view_columns(a.gpu, columns), view_columns(a.host, columns)));
    *view_at(a.host, 3, 4) = 1;
    finish(gpu, QUEUE_FETCH);
}

static void read_a_target_long_after_but_unseen(void) {
    submit(QUEUE_RETURN, op_copy(a.host, a.gpu));
    for (int i = 0; i < 50; i++)
        upload(gpu, c);
    peek(view_at(a.host, 3, 4));
}

// a -> host -> b, then c -> the same host memory, all in one queue.
static void relay_through_the_host(void) {
    const double from_a = *view_at(a.host, 3, 4), from_c = *view_at(c.host, 3, 4);
    const Operation chain[] = {op_copy(c.host, a.gpu), op_copy(b.gpu, c.host),
                               op_copy(c.host, c.gpu), op_copy(b.host, b.gpu)};
    for (int i = 0; i < COUNT_OF(chain); i++)
        submit(QUEUE_FETCH, chain[i]);
    for (int i = 0; i < COUNT_OF(chain); i++)
        finish(gpu, QUEUE_FETCH);
    assert_true(*view_at(b.host, 3, 4) == from_a && *view_at(c.host, 3, 4) == from_c);
}

static void allocate_in_flight(void) {
    submit(QUEUE_FETCH, op_copy(a.gpu, a.host));
    pair_new(gpu, (PairLayout){.rows = 1, .columns = 1});
}

static void close_with_memory(void) {
    gpu->device.close(&gpu->device);
}

static void close_with_pinned_ranges(void) {
    const MatrixPair pairs[] = {a, b, c};
    for (int i = 0; i < COUNT_OF(pairs); i++)
        gpu->device.release(&gpu->device, pairs[i].gpu.data, view_bytes(pairs[i].gpu));
    gpu->device.close(&gpu->device);
}

typedef struct {
    const char *name;
    ChildMain *child_main;
    int status;
    const char *words;
} MisuseCase;

static const MisuseCase *current;

static void set_and_play(void) {
    const PairLayout square = {.rows = ORDER, .columns = ORDER};
    gpu = open_gpu();
    a = pair_new(gpu, square);
    b = pair_new(gpu, square);
    c = pair_new(gpu, square);
    current->child_main();
}

static void check_case(void **state) {
    enum { SEEDS = 8 };
    current = *state;
    for (int seed = 0; seed < SEEDS; seed++) {
        char variables[32];
        snprintf(variables, sizeof variables, "CUDASIM_SEED=%d", seed);
        expect_child(run_in_child(set_and_play, variables), current->status, current->words);
    }
}

#define CAUGHT(child_main, words)                                                                  \
    { #child_main, child_main, ABORTED, words }
#define ALLOWED(child_main, words)                                                                 \
    { #child_main, child_main, EXIT_SUCCESS, words }

int main(void) {
    static MisuseCase cases[] = {
        CAUGHT(write_then_read, "race"),
        CAUGHT(read_then_write, "race"),
        ALLOWED(read_twice, ""),
        ALLOWED(write_then_read_through_a_third_queue, ""),
        CAUGHT(wait_for_the_operation_before_the_write, "race"),
        ALLOWED(read_after_collecting_the_write, ""),
        CAUGHT(read_long_after_the_write, "race"),
        ALLOWED(write_adjacent_columns, ""),
        CAUGHT(write_one_shared_column, "race"),
        ALLOWED(write_between_scattered_rows, ""),
        CAUGHT(write_a_scattered_row, "race"),
        CAUGHT(gather_while_the_list_arrives, "race"),
        CAUGHT(move_a_row_that_is_also_written, "another operand"),
        CAUGHT(gather_a_row_past_the_end, "out of bounds"),
        CAUGHT(multiply_in_place, "another operand"),
        CAUGHT(multiply_one_element_too_far, "out of bounds"),
        CAUGHT(multiply_host_memory, "not device memory"),
        CAUGHT(multiply_freed_memory, "not device memory"),
        CAUGHT(copy_pageable_memory, "pinned"),
        CAUGHT(touch_device_memory_from_a_worker, "host code touched device memory"),
        CAUGHT(call_from_a_worker, "cudaSetDevice"),
        ALLOWED(read_new_memory, "nan"),
        CAUGHT(upload_what_is_being_downloaded, "race"),
        CAUGHT(change_a_source_in_flight, "wrote to the source"),
        CAUGHT(change_a_target_in_flight, "wrote to the target"),
        ALLOWED(change_the_gaps_of_a_source, ""),
        ALLOWED(read_a_target_long_after_but_unseen, "nan"),
        ALLOWED(relay_through_the_host, ""),
        CAUGHT(allocate_in_flight, "in flight"),
        CAUGHT(close_with_memory, "device allocations left"),
        CAUGHT(close_with_pinned_ranges, "pinned ranges left"),
    };
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (int i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, check_case, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
