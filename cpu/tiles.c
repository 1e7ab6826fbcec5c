#include "tiles.h"

// The BLAS packs both operands of every tile, which is cheap only from about 1000 × 1000.
enum { GEMM_BAND = 2048, GEMM_TILE = 1536, NARROWEST_TILE = 128 };
// A multiple of BAND_UNIT rows is a whole number of strips for every micro-kernel.
enum { BAND_UNIT = 3 * MAX_MICRO_ROWS, SHORTEST_BAND = 300 };
// A brief tile takes under 5 ms on a core of 50 GF/s.
static const double BRIEF_FLOPS = 2e8;

// Whether hetlin's own kernel can do this gemm.
static bool can_pack(const ThreadWorkspace *workspace, View target, View right) {
    return workspace->packer.kernel && !target.by_columns && !right.by_columns &&
           target.columns > 1 && right.rows > 0;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return larger(smaller(value, most), least);
}

// Cuts `length` into equal pieces of at most `most`. Returns their size, rounded up to strips.
static int64_t even_piece(int64_t length, int64_t most, Format format) {
    return round_up(divide_up(length, divide_up(length, most)), strip_unit(format));
}

static void tile_gemm(Tiling *tiling, const Operation *gemm, const ThreadWorkspace *workspace,
                      int threads) {
    const int64_t depth = larger(gemm->left.columns, 1);
    const Format format = gemm->target.format;
    if (can_pack(workspace, gemm->target, gemm->right)) {
        // A band for each thread, unless bands would be too short to pay for packing U for each.
        const int64_t tallest = PACKED_LEFT_ELEMENTS / larger(depth, 192) / BAND_UNIT * BAND_UNIT;
        const int64_t wanted = larger(tiling->rows / SHORTEST_BAND, 1);
        const int64_t bands =
            round_up(divide_up(tiling->rows, larger(tallest, BAND_UNIT)), smaller(threads, wanted));
        tiling->band_rows = round_up(divide_up(tiling->rows, bands), BAND_UNIT);
        tiling->tile_columns = tiling->brief_tile_columns =
            packed_block_columns(&workspace->packer, format, depth);
        return;
    }
    // Even a small gemm gives every thread a band.
    const int64_t band = clamp(tiling->rows / threads, NARROWEST_TILE, GEMM_BAND);
    tiling->band_rows = even_piece(tiling->rows, band, format);
    tiling->tile_columns = even_piece(tiling->columns, GEMM_TILE, format);
    const int64_t brief = (int64_t)(BRIEF_FLOPS / (2.0 * tiling->band_rows * depth));
    tiling->brief_tile_columns = even_piece(tiling->columns, clamp(brief, 32, GEMM_TILE), format);
}

Tiling tiling_for(const Operation *operation, const ThreadWorkspace *workspace, int threads) {
    const bool moves = operation->kind == OP_MOVE_ROWS;
    const int64_t rows = moves ? operation_moved_rows(operation) : operation->target.rows;
    const int64_t columns = operation->target.columns;
    Tiling tiling = {rows, columns, rows, columns, columns};
    if (operation->kind == OP_GEMM && columns > 1) {
        tile_gemm(&tiling, operation, workspace, threads);
    } else if (operation->kind == OP_TRSM) {
        tiling.tile_columns =
            even_piece(columns, clamp(columns / threads, 32, 256), operation->target.format);
        tiling.brief_tile_columns = tiling.tile_columns;
    } else if (operation->kind != OP_TRSV) {
        // The rest read each element once, so a tile is a band of 2^15 to 2^20 elements.
        const int64_t width = operation->kind == OP_GEMM || operation->kind == OP_ROW_SUMS
                                  ? operation->left.columns
                              : operation->kind == OP_GENERATED_PRODUCT ? operation->source.rows
                                                                        : columns;
        const int64_t elements = clamp(rows * width / (2 * (int64_t)threads), 1 << 15, 1 << 20);
        tiling.band_rows = round_up(divide_up(elements, larger(width, 1)), 8);
    }
    tiling.band_rows = larger(tiling.band_rows, round_up(divide_up(rows, MAX_BANDS), 8));
    return tiling;
}

// Restricts one side of an OP_MOVE_ROWS to these entries of its list, or rows if it has no list.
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
    case OP_ROW_SUMS:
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

static void gemm_tile(ThreadWorkspace *workspace, View target, View left, View right,
                      uint64_t tag) {
    const MicroKernel *kernel = workspace->packer.kernel;
    if (kernel && can_pack(workspace, target, right) &&
        round_up(left.rows, kernel->rows) * left.columns <= PACKED_LEFT_ELEMENTS)
        packed_gemm(&workspace->packer, target, left, right, tag);
    else
        blas_gemm(workspace->blas, target, left, right);
}

// Recursion turns nearly all the work into gemms, and runs about twice as fast as dtrsm.
void trsm_tile(ThreadWorkspace *workspace, View target, View triangle, bool divides) {
    const bool is_leaf = target.rows <= LEAF_WIDTH;
    if (!target.by_columns && workspace->packer.kernel && target.rows <= PACKED_DEPTH) {
        packed_trsm(&workspace->packer, target, triangle, divides);
    } else if (target.by_columns || (is_leaf && (target.format != FP64 || divides))) {
        blas_trsm(workspace->blas, target, triangle, divides);
    } else if (is_leaf) {
        leaf_trsm(target, triangle);
    } else {
        const Range upper = {0, round_up(target.rows / 2, LEAF_WIDTH)};
        const Range lower = {upper.end, target.rows};
        trsm_tile(workspace, view_rows(target, upper), view_block(triangle, upper, upper), divides);
        gemm_tile(workspace, view_rows(target, lower), view_block(triangle, lower, upper),
                  view_rows(target, upper), 0);
        trsm_tile(workspace, view_rows(target, lower), view_block(triangle, lower, lower), divides);
    }
}

void run_tile(ThreadWorkspace *workspace, const Operation *tile, uint64_t tag) {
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
    case OP_ROW_SUMS:
        row_sums_tile(tile);
        break;
    case OP_ROUND:
        round_tile(tile->target, tile->source);
        break;
    case OP_MOVE_ROWS:
        move_rows_tile(tile);
        break;
    case OP_TRSM:
        trsm_tile(workspace, tile->target, tile->left, tile->divides);
        break;
    case OP_TRSV:
        blas_trsv(workspace->blas, tile->target, tile->left);
        break;
    case OP_GEMM:
        gemm_tile(workspace, tile->target, tile->left, tile->right, tag);
        break;
    default:
        abort(); // the rest are never queued on the CPU
    }
}
