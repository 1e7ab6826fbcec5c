// Ranges that are pinned in pieces, and copies that cross from one piece to the next.
#include "fixtures.h"

#include <string.h>
#include <sys/mman.h>

#define SMALL_PIECES "CUDASIM_PIN_LIMIT=1048576"

enum { MIB = 1 << 20 };

static char *reserve(int64_t bytes) {
    char *memory = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}

// Closing the GPU fails if any piece is left.
static void pin_and_unpin(char *memory, int64_t bytes) {
    GpuDevice *gpu = open_gpu();
    Error why = {"pinned"};
    if (gpu->pin(gpu, memory, bytes, &why))
        gpu->unpin(gpu, memory);
    puts(why.text);
    gpu->device.close(&gpu->device);
}

static void pin_more_than_one_call_takes(void) {
    const int64_t bytes = (int64_t)520 << 30;
    pin_and_unpin(reserve(bytes), bytes);
}

static void pin_from_within_a_page(void) {
    pin_and_unpin(reserve(9L * MIB) + 24, 8L * MIB + 1000);
}

static void pin_4_mib(void) {
    pin_and_unpin(reserve(4L * MIB), 4L * MIB);
}

static void pins_any_size_at_any_address(void **state) {
    (void)state;
    // Nine pieces, and no refusal on the way.
    const ChildResult huge =
        run_in_child(pin_more_than_one_call_takes, "CUDASIM_CALL_LOG=/dev/stdout");
    expect_child(huge, EXIT_SUCCESS, "cudaHostRegister 9\n");
    expect_child(huge, EXIT_SUCCESS, "cudaHostUnregister 9\n");
    expect_child(run_in_child(pin_from_within_a_page, SMALL_PIECES), EXIT_SUCCESS, "pinned");
}

static void a_failure_undoes_the_earlier_pieces(void **state) {
    (void)state;
    // 4 and 2 MiB are refused, and two pieces are taken.
    const ChildResult result =
        run_in_child(pin_4_mib, SMALL_PIECES " CUDASIM_FAIL=cudaHostRegister:5 "
                                             "CUDASIM_CALL_LOG=/dev/stdout");
    expect_child(result, EXIT_SUCCESS, "(out of memory) after 2097152 of 4194304 bytes");
    expect_child(result, EXIT_SUCCESS, "cudaHostUnregister 2\n");
    expect_child(run_in_child(pin_4_mib, "CUDASIM_PIN_LIMIT=0"), EXIT_SUCCESS,
                 "after 0 of 4194304");
}

static void pin_twice_and_unpin_twice(void) {
    GpuDevice *gpu = open_gpu();
    const MatrixPair pair = pair_new(gpu, (PairLayout){.rows = 512, .columns = 1024});
    Error why;
    assert_false(gpu->pin(gpu, pair.host.data, view_bytes(pair.host), &why));
    upload(gpu, pair);
    gpu->unpin(gpu, pair.host.data);
    puts("still pinned after the refusal");
    gpu->unpin(gpu, pair.host.data);
}

static void a_range_is_pinned_once(void **state) {
    (void)state;
    const ChildResult result = run_in_child(pin_twice_and_unpin_twice, SMALL_PIECES);
    expect_child(result, EXIT_DEVICE_FAILED, "still pinned");
    expect_child(result, EXIT_DEVICE_FAILED, "no pinned range starts at");
}

// Sends a block to a packed buffer on the GPU and back, to a matrix of zeros.
static void check_round_trip(GpuDevice *gpu, PairLayout layout, Range rows, Range columns) {
    const MatrixPair source = pair_new(gpu, layout), target = pair_new(gpu, layout);
    const View packed = view_packed(target.gpu, range_size(rows), range_size(columns));
    memset(target.host.data, 0, view_extent(target.host) * sizeof(double));
    run(gpu, op_copy(packed, view_block(source.host, rows, columns)));
    run(gpu, op_copy(view_block(target.host, rows, columns), packed));
    int64_t wrong = 0;
    for (int64_t i = 0; i < layout.rows; i++)
        for (int64_t j = 0; j < layout.columns; j++) {
            const bool copied =
                i >= rows.first && i < rows.end && j >= columns.first && j < columns.end;
            wrong += *view_at(target.host, i, j) != (copied ? *view_at(source.host, i, j) : 0);
        }
    printf("%lld wrong; ", (long long)wrong);
    pair_free(gpu, source);
    pair_free(gpu, target);
}

static void copy_across_pieces(void) {
    GpuDevice *gpu = open_gpu();
    const PairLayout even = {.rows = 512, .columns = 1024}, odd = {.rows = 601, .columns = 701};
    check_round_trip(gpu, odd, (Range){1, 600}, (Range){0, 701});   // no gaps
    check_round_trip(gpu, odd, (Range){0, 601}, (Range){1, 700});   // lines straddle
    check_round_trip(gpu, odd, (Range){3, 601}, (Range){0, 1});     // pieces end in gaps
    check_round_trip(gpu, even, (Range){0, 512}, (Range){1, 1024}); // lines end with the pieces
    const PairLayout long_lines = {.rows = 300000, .columns = 3, .by_columns = true};
    check_round_trip(gpu, long_lines, (Range){5, 299999}, (Range){0, 3}); // over three pieces
    gpu->device.close(&gpu->device);
}

static void copies_cross_pieces(void **state) {
    (void)state;
    expect_child(run_in_child(copy_across_pieces, SMALL_PIECES), EXIT_SUCCESS,
                 "0 wrong; 0 wrong; 0 wrong; 0 wrong; 0 wrong; ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pins_any_size_at_any_address),
        cmocka_unit_test(a_failure_undoes_the_earlier_pieces),
        cmocka_unit_test(a_range_is_pinned_once),
        cmocka_unit_test(copies_cross_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
