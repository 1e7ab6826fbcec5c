// How an operation is cut into tiles, and which kernel runs each.
#include "tiles.h"

// The BLAS packs both operands of every tile, which is cheap only for about 1000 each way.
enum { MULTIPLY_BAND = 2048, MULTIPLY_TILE = 1536, NARROWEST_TILE = 128 };
// Bands of whole strips, for each of hetlin's kernels.
enum { BAND_UNIT = 3 * MAX_MICRO_ROWS, SHORTEST_BAND = 300 };
// Under 5 ms on a core of 50 GF/s.
static const double BRIEF_FLOPS = 2e8;

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return larger(smaller(value, most), least);
}

// The size of equal pieces of at most `most`, in whole strips.
static int64_t even_piece(int64_t length, int64_t most, Format format) {
    return round_up(divide_up(length, divide_up(length, most)), strip_unit(format));
}

static void tile_multiply(Tiling *tiling, const Operation *multiply, const ThreadWorkspace *bench,
                          int threads) {
    const int64_t depth = larger(multiply->left.columns, 1);
    const Format format = multiply->target.format;
    if (can_pack(bench, multiply->target, multiply->right)) {
        // A band for each thread, if that leaves it enough rows to pay for packing U.
        const int64_t tallest = PACKED_LEFT_ELEMENTS / larger(depth, 192) / BAND_UNIT * BAND_UNIT;
        const int64_t wanted = larger(tiling->rows / SHORTEST_BAND, 1);
        const int64_t bands =
            round_up(divide_up(tiling->rows, larger(tallest, BAND_UNIT)), smaller(threads, wanted));
        tiling->band_rows = round_up(divide_up(tiling->rows, bands), BAND_UNIT);
        tiling->tile_columns = tiling->brief_tile_columns =
            packed_block_columns(&bench->packer, format, depth);
        return;
    }
    // Small multiplies still give every thread a band.
    const int64_t band = clamp(tiling->rows / threads, NARROWEST_TILE, MULTIPLY_BAND);
    tiling->band_rows = even_piece(tiling->rows, band, format);
    tiling->tile_columns = even_piece(tiling->columns, MULTIPLY_TILE, format);
    const int64_t brief = (int64_t)(BRIEF_FLOPS / (2.0 * tiling->band_rows * depth));
    tiling->brief_tile_columns =
        even_piece(tiling->columns, clamp(brief, 32, MULTIPLY_TILE), format);
}

Tiling tiling_for(const Operation *operation, const ThreadWorkspace *bench, int threads) {
    const bool moves = operation->kind == OP_MOVE_ROWS;
    const int64_t rows = moves ? operation_moved_rows(operation) : operation->target.rows;
    const int64_t columns = operation->target.columns;
    Tiling tiling = {rows, columns, rows, columns, columns};
    if (operation->kind == OP_GEMM && columns > 1) {
        tile_multiply(&tiling, operation, bench, threads);
    } else if (operation->kind == OP_TRSM) {
        tiling.tile_columns =
            even_piece(columns, clamp(columns / threads, 32, 256), operation->target.format);
        tiling.brief_tile_columns = tiling.tile_columns;
    } else if (operation->kind != OP_TRSV) {
        // The rest only pass over their elements: 32 thousand to a million at a time.
        const int64_t width = operation->kind == OP_GEMM || operation->kind == OP_WEIGH
                                  ? operation->left.columns
                              : operation->kind == OP_GENERATED_PRODUCT ? operation->source.rows
                                                                        : columns;
        const int64_t elements = clamp(rows * width / (2 * (int64_t)threads), 1 << 15, 1 << 20);
        tiling.band_rows = round_up(divide_up(elements, larger(width, 1)), 8);
    }
    tiling.band_rows = larger(tiling.band_rows, round_up(divide_up(rows, MAX_BANDS), 8));
    return tiling;
}

// Rows of a matrix that a list picks from, or that are counted off.
static void cut_listed_rows(View *matrix, View *list, Range rows) {
    if (list->data)
        *list = view_columns(*list, rows);
    else
        *matrix = view_rows(*matrix, rows);
}

Operation operation_tile(const Operation *operation, Range rows, Range columns) {
    Operation tile = *operation;
    tile.target = view_block(operation->target, rows, columns);
    switch (operation->kind) {
    case OP_COPY:
    case OP_ROUND:
        tile.source = view_block(tile.source, rows, columns);
        break;
    case OP_GENERATE:
        tile.left = view_columns(tile.left, rows);
        tile.right = view_columns(tile.right, columns);
        break;
    case OP_WEIGH:
        tile.left = view_rows(tile.left, rows);
        tile.source_rows = view_columns(tile.source_rows, rows);
        break;
    case OP_GENERATED_PRODUCT:
        tile.left = view_columns(tile.left, rows);
        break;
    case OP_GEMM:
        return gemm_block(*operation, rows, columns);
    case OP_MOVE_ROWS:
        tile.target = view_columns(operation->target, columns);
        tile.source = view_columns(tile.source, columns);
        cut_listed_rows(&tile.target, &tile.target_rows, rows);
        cut_listed_rows(&tile.source, &tile.source_rows, rows);
        break;
    default:
        break;
    }
    return tile;
}

void run_tile(ThreadWorkspace *bench, const Operation *tile, uint64_t tag) {
    switch (tile->kind) {
    case OP_COPY:
        copy_tile(tile->target, tile->source);
        break;
    case OP_GENERATE:
        generate_tile(tile->target, tile->left, tile->right);
        break;
    case OP_GENERATED_PRODUCT:
        generated_product_tile(tile);
        break;
    case OP_WEIGH:
        weigh_tile(tile);
        break;
    case OP_ROUND:
        round_tile(tile->target, tile->source);
        break;
    case OP_MOVE_ROWS:
        move_rows_tile(tile);
        break;
    case OP_TRSM:
        trsm_tile(bench, tile->target, tile->left, tile->divides);
        break;
    case OP_TRSV:
        blas_trsv(bench->blas, tile->target, tile->left);
        break;
    case OP_GEMM:
        gemm_tile(bench, tile->target, tile->left, tile->right, tag);
        break;
    default:
        abort(); // the rest are never queued on the CPU
    }
}

// A tile's multiply and triangular solve, by hetlin's kernel where the bench has one.

enum { LEAF_ROWS = 8 };

void workspace_init(ThreadWorkspace *bench, const Blas *blas, const MicroKernel *kernel) {
    *bench = (ThreadWorkspace){.blas = blas};
    if (kernel)
        packer_init(&bench->packer, kernel);
}

void workspace_touch(ThreadWorkspace *bench) {
    if (bench->packer.kernel)
        packer_touch(&bench->packer);
    blas_enter_thread(bench->blas);
}

void workspace_destroy(ThreadWorkspace *bench) {
    packer_destroy(&bench->packer);
}

bool can_pack(const ThreadWorkspace *bench, View target, View right) {
    return bench->packer.kernel && !target.by_columns && !right.by_columns && target.columns > 1 &&
           right.rows > 0;
}

void gemm_tile(ThreadWorkspace *bench, View target, View left, View right, uint64_t tag) {
    const MicroKernel *kernel = bench->packer.kernel;
    if (kernel && can_pack(bench, target, right) &&
        round_up(left.rows, kernel->rows) * left.columns <= PACKED_LEFT_ELEMENTS)
        packed_gemm(&bench->packer, target, left, right, tag);
    else
        blas_gemm(bench->blas, target, left, right);
}

// Forward substitution with a unit triangle, on a target in FP64 stored by rows.
FOR_EACH_VECTOR_WIDTH static void substitute(View target, View triangle) {
    for (int64_t i = 1; i < target.rows; i++) {
        double *restrict row = view_at(target, i, 0);
        for (int64_t k = 0; k < i; k++) {
            const double *restrict solved = view_at(target, k, 0);
            const double factor = *view_at(triangle, i, k);
            for (int64_t j = 0; j < target.columns; j++)
                row[j] -= factor * solved[j];
        }
    }
}

// Recursion turns nearly all of it into multiplies, and runs about twice as fast as dtrsm.
void trsm_tile(ThreadWorkspace *bench, View target, View triangle, bool divides) {
    const bool is_leaf = target.rows <= LEAF_ROWS;
    if (!target.by_columns && bench->packer.kernel && target.rows <= PACKED_DEPTH) {
        packed_trsm(&bench->packer, target, triangle, divides);
    } else if (target.by_columns || (is_leaf && (target.format != FP64 || divides))) {
        blas_trsm(bench->blas, target, triangle, divides);
    } else if (is_leaf) {
        substitute(target, triangle);
    } else {
        const Range upper = {0, round_up(target.rows / 2, LEAF_ROWS)};
        const Range lower = {upper.end, target.rows};
        trsm_tile(bench, view_rows(target, upper), view_block(triangle, upper, upper), divides);
        gemm_tile(bench, view_rows(target, lower), view_block(triangle, lower, upper),
                  view_rows(target, upper), 0);
        trsm_tile(bench, view_rows(target, lower), view_block(triangle, lower, lower), divides);
    }
}
