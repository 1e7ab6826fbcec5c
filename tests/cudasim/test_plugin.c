// Listing, opening and failing, under each of the simulator's settings.
#include "fixtures.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static void print_list(void) {
    GpuIdentity gpus[MAX_GPUS];
    Error why = {""};
    const int count = hetlin_gpu_plugin.list(gpus, &why);
    printf("[%d] %s", count, why.text);
    for (int i = 0; i < count; i++)
        printf("%s %s %" PRId64 " %.3g;", gpus[i].uuid, gpus[i].pci_address, gpus[i].memory_bytes,
               gpus[i].nominal_rates[FP64]);
}

static void expect_list(const char *variables, const char *words) {
    expect_child(run_in_child(print_list, variables), EXIT_SUCCESS, words);
}

static void lists_what_is_visible(void **state) {
    (void)state;
    expect_list("CUDASIM_DEVICES=4", "[4]");
    expect_list(
        "CUDASIM_DEVICES=4 CUDA_VISIBLE_DEVICES=3,1,9,0 CUDASIM_MEMORY=5e9 CUDASIM_GFLOPS=7",
        "[2] GPU-51515151-5151-5151-5151-515151515103 0000:1D:00.0 5000000000 7e+09;"
        "GPU-51515151-5151-5151-5151-515151515101 0000:1B:00.0");
    expect_list("CUDASIM_DEVICES=4 CUDA_VISIBLE_DEVICES=GPU-51515151-5151-5151-5151-515151515102",
                "[1] GPU-51515151-5151-5151-5151-515151515102");
}

static void tells_none_from_unusable(void **state) {
    (void)state;
    expect_list("CUDASIM_DEVICES=0", "[0] the NVIDIA driver finds no GPU");
    expect_list("CUDA_VISIBLE_DEVICES=5", "[0] CUDA_VISIBLE_DEVICES=5");
    expect_list("CUDA_VISIBLE_DEVICES= CUDASIM_FAIL=old-driver", "[0] CUDA_VISIBLE_DEVICES is");
    expect_list("CUDASIM_FAIL=no-driver", "[0] no NVIDIA driver");
    expect_list("CUDASIM_FAIL=old-driver", "[-1] cudaGetDeviceCount failed: cudaErrorInsufficient");
    expect_list("CUDASIM_FAIL=old-driver", "supports CUDA 11.4");
    expect_list("CUDASIM_FAIL=busy", "[1]");
}

static View row_of(MatrixPair pair) {
    return view_rows(pair.gpu, range_from(0, 1));
}

// Makes every call that the plug-in has, and prints a row of the result.
static void use_everything(void) {
    enum { ORDER = 40 };
    GpuDevice *gpu = open_gpu();
    const PairLayout square = {.rows = ORDER, .columns = ORDER, .stride = ORDER + 1};
    const MatrixPair a = pair_new(gpu, square), b = pair_new(gpu, square),
                     c = pair_new(gpu, square);
    const MatrixPair list = pair_of_indices(gpu, (int64_t[]){3}, 1);
    assert_true(gpu->free_bytes(gpu, 1) > 0);
    assert_true(gpu->getrf_workspace_bytes(gpu, ORDER, ORDER) > 0);

    const Operation gather = op_gather(row_of(b), c.gpu, list.gpu);
    gpu->device.submit(&gpu->device, QUEUE_SWAP, &gather);
    gpu->device.order(&gpu->device, QUEUE_PANEL, QUEUE_SWAP, 0);
    run(gpu, op_gemm(a.gpu, b.gpu, c.gpu));
    finish(gpu, QUEUE_SWAP);
    download(gpu, a);
    for (int64_t j = 0; j < ORDER; j++)
        printf("%a ", *view_at(a.host, 0, j));

    const MatrixPair pairs[] = {a, b, c, list};
    for (int i = 0; i < COUNT_OF(pairs); i++)
        pair_free(gpu, pairs[i]);
    gpu->device.close(&gpu->device);
}

static void explains_a_busy_gpu(void **state) {
    (void)state;
    expect_child(run_in_child(use_everything, "CUDASIM_FAIL=busy"), EXIT_DEVICE_FAILED,
                 "exclusive mode");
}

static void expect_named_failure(const char *name, long call) {
    char variables[128];
    snprintf(variables, sizeof variables, "CUDASIM_FAIL=%.63s:%ld", name, call);
    const ChildResult result = run_in_child(use_everything, variables);
    expect_child(result, EXIT_DEVICE_FAILED, name);
    expect_child(result, EXIT_DEVICE_FAILED, " failed: ");
}

static void reports_any_call_that_fails(void **state) {
    (void)state;
    char path[] = "/tmp/cudasim-calls-XXXXXX", variables[64], line[96];
    FILE *log = fdopen(mkstemp(path), "r");
    assert_non_null(log);
    snprintf(variables, sizeof variables, "CUDASIM_CALL_LOG=%s", path);
    const ChildResult clean = run_in_child(use_everything, variables);
    unlink(path);
    expect_child(clean, EXIT_SUCCESS, "");

    // Read it all first, since a child's exit would move the shared file position.
    struct {
        char name[64];
        long count;
    } calls[64];
    int names = 0;
    for (; names < COUNT_OF(calls) && fgets(line, sizeof line, log); names++)
        assert_int_equal(sscanf(line, "%63s %ld", calls[names].name, &calls[names].count), 2);
    fclose(log);
    assert_true(names >= 40);

    for (int i = 0; i < names; i++) {
        const bool varies = strcmp(calls[i].name, "cudaEventQuery") == 0; // with the real clock
        const long last = varies ? 2 : calls[i].count;
        for (long call = 1; call < last; call += 1 + last / 16)
            expect_named_failure(calls[i].name, call);
        expect_named_failure(calls[i].name, last);
    }
}

static void recover_from_refusals(void) {
    GpuDevice *gpu = open_gpu();
    const MatrixPair a = pair_new(gpu, (PairLayout){.rows = 4, .columns = 4});
    const MatrixPair b = pair_new(gpu, (PairLayout){.rows = 4, .columns = 4});
    Error why;
    const int64_t available = gpu->free_bytes(gpu, 1);
    assert_in_range(available, 8000000, 9500000);
    assert_non_null(gpu->device.allocate(&gpu->device, available, &why));
    assert_null(gpu->device.allocate(&gpu->device, available, &why));
    assert_non_null(strstr(why.text, "cudaMalloc failed: cudaErrorMemoryAllocation"));
    run(gpu, op_trsm(a.gpu, b.gpu));
    assert_false(gpu->pin(gpu, a.host.data, (int64_t)sizeof(double), &why));
    assert_non_null(strstr(why.text, "cudaHostRegister failed"));
    run(gpu, op_trsm(a.gpu, b.gpu));
}

static void goes_on_after_a_refusal(void **state) {
    (void)state;
    expect_child(run_in_child(recover_from_refusals, "CUDASIM_MEMORY=1e7"), EXIT_SUCCESS, "");
}

static void factor_zeros_in_a_growing_workspace(void) {
    enum { ROWS = 200000 }; // past the host workspace that the plug-in starts with
    GpuDevice *gpu = open_gpu();
    const int64_t elements = gpu->getrf_workspace_bytes(gpu, ROWS, 2) / (int64_t)sizeof(double);
    const MatrixPair panel =
        pair_new(gpu, (PairLayout){.rows = ROWS, .columns = 2, .by_columns = true});
    const MatrixPair pivots = pair_of_indices(gpu, (int64_t[]){0, 0}, 2);
    const MatrixPair workspace = pair_new(gpu, (PairLayout){.rows = 1, .columns = elements});
    memset(panel.host.data, 0, view_bytes(panel.host));
    upload(gpu, panel);
    const Operation factor = op_getrf(panel.gpu, pivots.gpu, workspace.gpu);
    gpu->device.submit(&gpu->device, QUEUE_PANEL, &factor);
    gpu->getrf_workspace_bytes(gpu, 10 * (int64_t)ROWS, 2);
    finish(gpu, QUEUE_PANEL);
    puts("singular, but factored");
    run(gpu, op_getrf(panel.gpu, pivots.gpu, view_columns(workspace.gpu, range_from(0, 8))));
}

static void sizes_the_workspace_of_a_factorization(void **state) {
    (void)state;
    const ChildResult result = run_in_child(factor_zeros_in_a_growing_workspace, "");
    expect_child(result, EXIT_DEVICE_FAILED, "singular, but factored");
    expect_child(result, EXIT_DEVICE_FAILED, "cusolverDnXgetrf needs");
}

static void print_environment(void) {
    open_gpu();
    printf("%s %s.", getenv("CUBLAS_EMULATE_DOUBLE_PRECISION"),
           getenv("CUDA_DEVICE_MAX_CONNECTIONS"));
}

static void prepares_the_environment(void **state) {
    (void)state;
    unsetenv("CUDA_DEVICE_MAX_CONNECTIONS");
    expect_child(run_in_child(print_environment, "CUBLAS_EMULATE_DOUBLE_PRECISION=1"), 0, "0 16.");
    expect_child(run_in_child(print_environment, "CUDA_DEVICE_MAX_CONNECTIONS=2"), 0, "0 2.");
}

static bool changes_the_result(const char *variables) {
    const ChildResult plain = run_in_child(use_everything, ""),
                      changed = run_in_child(use_everything, variables);
    expect_child(changed, EXIT_SUCCESS, "0x");
    return strcmp(plain.output, changed.output) != 0;
}

static void results_change_only_on_request(void **state) {
    (void)state;
    assert_false(changes_the_result("CUDASIM_SEED=7"));
    assert_false(changes_the_result("CUDASIM_CORRUPT=cublasDtrsm")); // which only warms up
    assert_true(changes_the_result("CUDASIM_SUM_ORDER=backward"));
    assert_true(changes_the_result("CUDASIM_CORRUPT=cublasDgemm"));
    assert_true(changes_the_result("CUDASIM_CORRUPT=move_rows_kernel"));
    assert_true(changes_the_result("CUDASIM_CORRUPT=cudaMemcpy2DAsync:4")); // the download
}

// Prints the queues in the order in which their operations are collected.
static void print_finishing_order(void) {
    enum { EACH = 4 };
    GpuDevice *gpu = open_gpu();
    Operation copies[QUEUE_COUNT];
    int left[QUEUE_COUNT];
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
        const MatrixPair pair = pair_new(gpu, (PairLayout){.rows = 1, .columns = 1});
        copies[queue] = op_copy(pair.gpu, pair.host);
    }
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        for (left[queue] = 0; left[queue] < EACH; left[queue]++)
            gpu->device.submit(&gpu->device, queue, &copies[queue]);
    Timing timing;
    for (int all = EACH * QUEUE_COUNT, queue = 0; all > 0; queue = (queue + 1) % QUEUE_COUNT)
        if (left[queue] > 0 && gpu->device.collect(&gpu->device, queue, &timing)) {
            printf("%d", queue);
            left[queue]--;
            all--;
        }
}

static ChildResult finishing_order(int seed) {
    char variables[96]; // so fast that nothing waits for the real clock
    snprintf(variables, sizeof variables, "CUDASIM_SEED=%d CUDASIM_GFLOPS=2e5 CUDASIM_LINK_GBS=1e6",
             seed);
    return run_in_child(print_finishing_order, variables);
}

static void the_seed_decides_the_interleaving(void **state) {
    (void)state;
    const ChildResult first = finishing_order(1), again = finishing_order(1),
                      other = finishing_order(2);
    assert_string_equal(first.output, again.output);
    assert_string_not_equal(first.output, other.output);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_what_is_visible),
        cmocka_unit_test(tells_none_from_unusable),
        cmocka_unit_test(explains_a_busy_gpu),
        cmocka_unit_test(reports_any_call_that_fails),
        cmocka_unit_test(goes_on_after_a_refusal),
        cmocka_unit_test(sizes_the_workspace_of_a_factorization),
        cmocka_unit_test(prepares_the_environment),
        cmocka_unit_test(results_change_only_on_request),
        cmocka_unit_test(the_seed_decides_the_interleaving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
