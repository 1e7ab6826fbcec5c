// The flops and seconds from which each thread's rate in the update is worked out.
#include "../../cpu/clocks.h"
#include "../../cpu/tiles.h"
#include "test_cpu_matrices.h"

#include <unistd.h>

enum { M = 700, N = 333, K = 600 };

static Operation random_update(int64_t columns) {
    Operation gemm = op_gemm(random_matrix(M, columns, false, 1), random_matrix(M, K, false, 2),
                             random_matrix(K, columns, false, 3));
    gemm.in_update = true;
    return gemm;
}

static void free_operands(Operation gemm) {
    free(gemm.target.data);
    free(gemm.left.data);
    free(gemm.right.data);
}

static Blas *load_blas(void) {
    Error why;
    BlasIdentity identity;
    blas_prepare_environment();
    Blas *blas = blas_load("", &identity, &why);
    assert_non_null(blas);
    return blas;
}

static void slices_add_up_to_a_tiles_flops(void **state) {
    (void)state;
    Error why;
    Blas *blas = load_blas();
    assert_true(blas_prepare_threads(blas, 1, &why));
    for (int way = 0; way < 4; way++) {
        const bool is_packed = way == 0, is_brief = way == 1, is_vector = way == 2;
        CpuKernels kernels = {0};
        assert_true(!is_packed || cpu_kernels_named("plain", blas, &kernels, &why));
        ThreadWorkspace workspace = {.blas = blas_for_thread(blas, 0, 1)};
        packer_init(&workspace.packer, kernels);
        Tile tile = {.operation = random_update(is_vector ? 1 : is_packed ? 37 : N)};
        int slices = 0;
        for (; !tile.is_finished; slices++)
            run_slice(&workspace, &tile, (SliceSize){.flops = 1e6, .cuts_blas = is_brief});
        assert_int_equal(slices > 1, is_packed || is_brief);
        assert_true(tile.multiplied == operation_flops(&tile.operation));
        free_operands(tile.operation);
        packer_destroy(&workspace.packer);
    }
    blas_close(blas);
}

// The operation's timing has the same seconds, which are those of the wall clock.
static void a_threads_rate_is_that_of_the_update_since_it_was_last_taken(void **state) {
    (void)state;
    Error why;
    Blas *blas = load_blas();
    CpuDevice *cpu = cpu_open(&(CpuSetup){.threads = 1, .main_computes = true, .blas = blas}, &why);
    assert_non_null(cpu);
    Operation gemm = random_update(N);
    for (int round = 0; round < 3; round++) {
        gemm.in_update = round != 1;
        cpu->device.submit(&cpu->device, QUEUE_MULTIPLY, &gemm);
        Timing timing;
        while (!cpu->device.collect(&cpu->device, QUEUE_MULTIPLY, &timing))
            cpu->compute_tile(cpu, true);
        const double flops = cpu->take_update_rate(cpu, 0) * timing.busy;
        assert_float_equal(flops / operation_flops(&gemm), gemm.in_update, 1e-3);
        assert_true(cpu->take_update_rate(cpu, 0) == 0);
    }
    free_operands(gemm);
    cpu->device.close(&cpu->device);
    blas_close(blas);
}

static void time_off_the_core_counts(void **state) {
    (void)state;
    TeamClocks clocks = clocks_create(1);
    const Operation gemm = random_update(N);
    clock_start(clocks.threads, &gemm);
    usleep(10000);
    clock_count_update(clocks.threads, 1e6, clock_stop(clocks.threads, 1e6, false).busy);
    assert_in_range(clock_take_update_rate(clocks.threads), 1, 1e6 / 0.01);
    free_operands(gemm);
    clocks_destroy(&clocks);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_add_up_to_a_tiles_flops),
        cmocka_unit_test(a_threads_rate_is_that_of_the_update_since_it_was_last_taken),
        cmocka_unit_test(time_off_the_core_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
