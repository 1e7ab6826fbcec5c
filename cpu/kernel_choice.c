// Which gemm the trailing update uses: the one that is named, or the fastest in a race.
#include "clocks.h"
#include "tiles.h"

static bool is_available(const KernelRow *row, const Blas *blas) {
    return row->runs_here() && (row->kernels.bf16 != &blas_bf16 || blas->bf16_gemm);
}

bool cpu_kernels_named(const char *name, const Blas *blas, CpuKernels *kernels, Error *why) {
    char others[128] = "";
    const KernelRow *row, *named = NULL;
    for (int i = 0; (row = kernel_row(i)); i++) {
        named = strcmp(name, row->name) == 0 ? row : named;
        if (is_available(row, blas))
            snprintf(others + strlen(others), sizeof others - strlen(others), "%s%s",
                     *others ? ", " : "", row->name);
    }
    if (!named)
        return fail(why, "this build has no kernel '%.40s'; choose from %s", name, others);
    if (!named->runs_here())
        return fail(why, "this CPU cannot run the %s kernel; choose from %s", name, others);
    *kernels = named->kernels;
    return is_available(named, blas) ||
           fail(why, "%s has neither cblas_sbgemm nor cblas_gemm_bf16bf16f32; choose from %s",
                blas->path, others);
}

static void run_tiles(ThreadWorkspace *workspace, const Operation *operation, OperandTags tags,
                      bool brief) {
    const Domains alone = {.count = 1, .threads = 1, .firsts = {0, 1}};
    const Tiling tiling = tiling_for(operation, &workspace->packer, &alone, NULL);
    const SliceSize size = {slice_flops(RATE_BEFORE_MEASURING), .cuts_blas = brief};
    for (int64_t i = 0; i < tiling.firsts[1]; i++)
        for (Tile tile = {tiling_tile(&tiling, operation, i), .tags = tags}; !tile.is_finished;)
            run_slice(workspace, &tile, size);
}

// Times one thread's part of a step: the trsm for U12, then the gemms of the next panel's columns
// and of the rest, in the tiles and slices that this workspace would get.
static double time_step(ThreadWorkspace *workspace, const Operation *update, bool brief,
                        uint64_t tag) {
    const Range rows = {0, update->target.rows}, next_panel = {0, update->left.columns};
    View u = update->right, l = update->left;
    u.format = l.format = update->target.format;
    const Operation parts[] = {
        op_trsm(u, view_rows(l, next_panel)), gemm_block(*update, rows, next_panel),
        gemm_block(*update, rows, (Range){next_panel.end, update->target.columns})};
    const double began = clock_seconds();
    for (int i = 0; i < COUNT_OF(parts); i++)
        if (!view_is_empty(parts[i].target))
            run_tiles(workspace, &parts[i], (OperandTags){tag, tag}, brief);
    return seconds_since(began);
}

static View small_numbers(Format format, int64_t rows, int64_t columns) {
    View view = view_padded((View){.format = format}, rows, columns);
    view.data = new_aligned(64, view_room(view));
    for (int64_t i = 0; i < rows * view.stride; i++) {
        const double number = 1.0 / (double)(10000 + i % 1021);
        if (format == FP64)
            ((double *)view.data)[i] = number;
        else
            ((float *)view.data)[i] = (float)number;
    }
    return view;
}

// The two run alternately and the first to five points is chosen, since a machine's speed can
// change from moment to moment. A round gives one point, or three where the loser is far slower, as
// a library's BF16 multiply is on a CPU without the instructions.
static bool is_faster(CpuKernels challenger, CpuKernels holder, Format arithmetic,
                      KernelRace race) {
    enum { ROWS = 960, WIDEST = 1536, POINTS_NEEDED = 5, FAR_SLOWER = 8 };
    ThreadWorkspace sides[] = {{.blas = race.blas}, {.blas = race.blas}};
    packer_init(&sides[0].packer, challenger);
    packer_init(&sides[1].packer, holder);
    packer_touch(&sides[0].packer);
    packer_touch(&sides[1].packer);
    // hetlin's kernel also speeds up the panels, which are not timed here. So it wins a near tie.
    const double allowance = arithmetic != BF16 ? 1.02 : 1;
    const int64_t depth = smaller(race.nb, PACKED_DEPTH);
    const int64_t columns = smaller(depth + race.n / 2, WIDEST);
    const Operation update = op_gemm(small_numbers(matrix_format(arithmetic), ROWS, columns),
                                     view_transposed(small_numbers(arithmetic, depth, ROWS)),
                                     small_numbers(arithmetic, depth, columns));

    int points[2] = {0};
    for (int round = 1; points[0] < POINTS_NEEDED && points[1] < POINTS_NEEDED; round++) {
        double seconds[2];
        for (int side = 0; side < 2; side++)
            seconds[side] = time_step(&sides[side], &update, race.brief, round);
        watch_note(race.watch, MADE_PROGRESS);
        const int winner = seconds[0] < allowance * seconds[1] ? 0 : 1;
        points[winner] += seconds[!winner] > FAR_SLOWER * seconds[winner] ? 3 : 1;
    }
    free(update.target.data);
    free(update.left.data);
    free(update.right.data);
    packer_destroy(&sides[0].packer);
    packer_destroy(&sides[1].packer);
    return points[0] > points[1];
}

static void challenge(CpuKernels *kernels, Format arithmetic, const MicroKernel *kernel,
                      KernelRace race) {
    CpuKernels challenger = *kernels;
    *(arithmetic == FP64   ? &challenger.fp64
      : arithmetic == FP32 ? &challenger.fp32
                           : &challenger.bf16) = kernel;
    if (is_faster(challenger, *kernels, arithmetic, race))
        *kernels = challenger;
}

// OpenBLAS returns at once where Linux denies it AMX, and would win the race so.
static bool bf16_gemm_works(const Blas *blas) {
    enum { SIDE = 64 };
    const View target = small_numbers(FP32, SIDE, SIDE), both = small_numbers(BF16, SIDE, SIDE);
    const double before = view_get(target, SIDE - 1, SIDE - 1);
    const Operation gemm = op_gemm(target, both, both);
    const Room room = {new_aligned(64, view_room(both)), view_room(both)};
    blas_narrow_gemm(blas, &gemm, true, room);
    const bool works = view_get(target, SIDE - 1, SIDE - 1) < before;
    free(room.memory);
    free(both.data);
    free(target.data);
    return works;
}

void cpu_race_kernels(CpuKernels *kernels, Format arithmetic, KernelRace race) {
    const MicroKernel *widest = kernel_for(widest_kernels(), arithmetic);
    blas_enter_thread(race.blas);
    if (!race.blas_only && widest->format == arithmetic)
        challenge(kernels, arithmetic, widest, race);
    if (arithmetic == BF16 && race.blas->bf16_gemm && bf16_gemm_works(race.blas))
        challenge(kernels, arithmetic, &blas_bf16, race);
}
