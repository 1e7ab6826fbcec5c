// Which gemm the trailing update uses: hetlin's own kernel, but only where it beats the BLAS.
#include "tiles.h"

static bool is_supported(const MicroKernel *kernel) {
#ifdef __x86_64__
    if (kernel == &avx512_kernel)
        return __builtin_cpu_supports("avx512f");
    if (kernel == &avx2_kernel)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
    return kernel == &plain_kernel;
}

static const MicroKernel *const kernels[] = {&avx512_kernel, &avx2_kernel, &plain_kernel};

static const MicroKernel *widest_kernel(void) {
    for (int i = 0; i < COUNT_OF(kernels); i++)
        if (is_supported(kernels[i]))
            return kernels[i];
    return &plain_kernel;
}

const MicroKernel *cpu_usual_kernel(void) {
    return widest_kernel() == &plain_kernel ? NULL : widest_kernel();
}

const char *cpu_kernel_name(const MicroKernel *kernel) {
    return kernel ? kernel->name : "blas";
}

bool cpu_kernel_named(const char *name, const MicroKernel **kernel, Error *why) {
    *kernel = NULL;
    for (int i = 0; i < COUNT_OF(kernels); i++)
        if (strcmp(name, kernels[i]->name) == 0)
            *kernel = kernels[i];
    if (*kernel)
        return is_supported(*kernel) || fail(why, "this CPU cannot run the %s kernel", name);
    return strcmp(name, "blas") == 0 ||
           fail(why, "there is no kernel '%.40s': choose blas, avx512, avx2 or plain", name);
}

// Times one thread's part of a step: the trsm for U12, then the gemms of the next panel's columns
// and of the rest, in tiles of the width that this workspace would get.
static double time_step(ThreadWorkspace *workspace, const Operation *update, bool brief,
                        uint64_t tag) {
    const int64_t depth = update->left.columns, columns = update->target.columns;
    const Tiling tiling = tiling_for(update, workspace, 1);
    const int64_t width = brief ? tiling.brief_tile_columns : tiling.tile_columns;
    const double began = clock_seconds();
    trsm_tile(workspace, update->right, view_rows(update->left, range_from(0, depth)), false);
    for (Range next = {0, depth}; next.first < columns;
         next = range_piece(next.end, width, columns)) {
        const Operation tile = operation_tile(update, range_from(0, update->target.rows), next);
        run_tile(workspace, &tile, tag);
    }
    return seconds_since(began);
}

static View small_numbers(int64_t rows, int64_t columns) {
    View view = view_padded((View){0}, rows, columns);
    double *numbers = view.data = new_aligned(64, view_room(view));
    for (int64_t i = 0; i < rows * view.stride; i++)
        numbers[i] = 1.0 / (double)(10000 + i % 1021);
    return view;
}

// The two run alternately and the first to five wins is chosen, since a machine's speed can change
// from moment to moment.
const MicroKernel *cpu_fastest_kernel(const Blas *blas, int64_t n, int64_t nb, bool brief) {
    enum { ROWS = 960, WIDEST = 1536, WINS_NEEDED = 5 };
    const MicroKernel *widest = widest_kernel();
    ThreadWorkspace with_blas = {.blas = blas}, with_kernel = {.blas = blas};
    packer_init(&with_kernel.packer, widest);
    blas_enter_thread(blas);
    const int64_t depth = smaller(nb, PACKED_DEPTH), columns = smaller(depth + n / 2, WIDEST);
    const Operation update =
        op_gemm(small_numbers(ROWS, columns), view_transposed(small_numbers(depth, ROWS)),
                small_numbers(depth, columns));

    int wins = 0;
    for (int round = 1; wins < WINS_NEEDED && round - wins <= WINS_NEEDED; round++)
        wins += time_step(&with_kernel, &update, brief, round) <
                time_step(&with_blas, &update, brief, round);
    free(update.target.data);
    free(update.left.data);
    free(update.right.data);
    packer_destroy(&with_kernel.packer);
    return wins == WINS_NEEDED ? widest : NULL;
}
