#include "tiles.h"

static bool can_pack(const ThreadWorkspace *workspace, View target, View left, View right) {
    const Packer *packer = &workspace->packer;
    return packed_can_multiply(packer, target, right) &&
           round_up(left.rows, packer_kernel(packer, left.format)->rows) * left.columns <=
               PACKED_LEFT_ELEMENTS;
}

// Beyond this depth the right operand is read from too far away, and packing pays.
enum { DEEPEST_THIN_GEMM = 96 };

void gemm_by_columns(const ThreadWorkspace *workspace, View target, View left, View right) {
    const MicroKernel *kernel = packer_kernel(&workspace->packer, target.format);
    if (!kernel || left.columns > DEEPEST_THIN_GEMM || target.columns % kernel->thin_columns != 0) {
        blas_gemm(workspace->blas, target, left, right);
        return;
    }
    const Range whole = {0, target.rows / kernel->lanes * kernel->lanes};
    const Range odd = {whole.end, target.rows};
    const Operation gemm = op_gemm(view_rows(target, whole), view_rows(left, whole), right);
    kernel->thin_gemm(&gemm);
    blas_gemm(workspace->blas, view_rows(target, odd), view_rows(left, odd), right);
}

static void gemm_tile(ThreadWorkspace *workspace, View target, View left, View right,
                      uint64_t right_tag) {
    if (target.by_columns && left.by_columns && right.by_columns)
        gemm_by_columns(workspace, target, left, right);
    else if (can_pack(workspace, target, left, right))
        packed_gemm(&workspace->packer, target, left, right, (OperandTags){.right = right_tag});
    else
        blas_gemm(workspace->blas, target, left, right);
}

// Recursion turns nearly all the work into gemms, and runs about twice as fast as dtrsm.
void trsm_tile(ThreadWorkspace *workspace, View target, View triangle, bool divides) {
    const bool is_leaf = target.rows <= LEAF_WIDTH;
    if (!target.by_columns && packer_kernel(&workspace->packer, target.format) &&
        target.rows <= PACKED_DEPTH) {
        packed_trsm(&workspace->packer, target, triangle, divides);
    } else if (is_leaf && (target.format != FP64 || divides)) {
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

static bool is_for_blas_bf16(const ThreadWorkspace *workspace, const Operation *gemm) {
    return kernel_for(workspace->packer.kernels, gemm->left.format) == &blas_bf16;
}

static void run_whole(ThreadWorkspace *workspace, const Operation *tile) {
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
    case OP_SWAP_ROWS:
        swap_rows_tile(tile);
        break;
    case OP_TRSV:
        blas_trsv(workspace->blas, tile->target, tile->left);
        break;
    case OP_GEMM:
        if (is_narrow(tile->left.format))
            blas_narrow_gemm(workspace->blas, tile, is_for_blas_bf16(workspace, tile),
                             packer_lend(&workspace->packer));
        else
            blas_gemm(workspace->blas, tile->target, tile->left, tile->right);
        break;
    default:
        abort(); // the rest are never queued on the CPU
    }
}

// A gemm is done in passes down its rows, so `done` is passes × rows + the rows of this pass.
static void advance(Tile *tile, Range rows, int64_t passes) {
    tile->done += range_size(rows);
    tile->is_finished = tile->done == passes * tile->operation.target.rows;
}

// A pass is one layer of the depth. Both operands stay packed from slice to slice, and an entry's
// sum does not depend on the slices, so these can be as short as the thread's rate requires.
static double packed_gemm_slice(ThreadWorkspace *workspace, Tile *tile, double flops) {
    const Operation *gemm = &tile->operation;
    const MicroKernel *kernel = packer_kernel(&workspace->packer, gemm->left.format);
    const int64_t height = gemm->target.rows, depth = gemm->left.columns;
    const int64_t step = kernel_layer_depth(kernel, depth);
    const Range layer = range_piece(tile->done / height * step, step, depth);
    const double row_flops =
        (double)(2 * gemm->target.columns * range_size(layer)) * (kernel->format == FP64   ? 1
                                                                  : kernel->format == FP32 ? 0.5
                                                                                           : 0.25);
    const int64_t units = larger(llround(flops / row_flops / ROW_UNIT), 1);
    const Range rows = range_piece(tile->done % height, units * ROW_UNIT, height);
    packed_gemm_part(&workspace->packer, gemm, rows, layer, tile->tags);
    tile->multiplied += 2.0 * (double)(range_size(rows) * gemm->target.columns * range_size(layer));
    advance(tile, rows, divide_up(depth, step));
    return row_flops * (double)range_size(rows);
}

// A pass is a run of columns. The BLAS packs both operands at every call, so its slices are square,
// and longer than others. Their shape can change how it rounds, so it never depends on a rate.
static void blas_gemm_slice(ThreadWorkspace *workspace, Tile *tile, bool brief) {
    const double flops = is_for_blas_bf16(workspace, &tile->operation) ? 4 * 7e7 : 7e7;
    const View target = tile->operation.target;
    const int64_t side =
        (int64_t)sqrt(flops / 2 / (double)larger(tile->operation.left.columns, 1)) + 1;
    const int64_t width = even_piece(target.columns, side, strip_unit(target.format));
    const int64_t height = brief ? even_piece(target.rows, side, ROW_UNIT) : target.rows;
    const Range rows = range_piece(tile->done % target.rows, height, target.rows);
    const bool takes_rest = !brief && rows.first == 0;
    const Range columns = range_piece(tile->done / target.rows * width,
                                      takes_rest ? target.columns : width, target.columns);
    const Operation block = gemm_block(tile->operation, rows, columns);
    run_whole(workspace, &block);
    tile->multiplied += operation_flops(&block);
    advance(tile, rows, divide_up(target.columns, width));
    tile->is_finished |= takes_rest;
}

// A pass solves for one layer of rows, and then subtracts that from the rows below, a few at a
// time.
static void trsm_slice(ThreadWorkspace *workspace, Tile *tile) {
    enum { ROWS = 6 * ROW_UNIT };
    const View target = tile->operation.target, triangle = tile->operation.left;
    const int64_t step = layer_depth(target.rows), first = tile->done % target.rows;
    const Range layer = range_piece(tile->done / target.rows * step, step, target.rows);
    const Range rows = first == layer.first ? layer : range_piece(first, ROWS, target.rows);
    if (first == layer.first)
        trsm_tile(workspace, view_rows(target, layer), view_block(triangle, layer, layer),
                  tile->operation.divides);
    else
        gemm_tile(workspace, view_rows(target, rows), view_block(triangle, rows, layer),
                  view_rows(target, layer), tile->tags.right);
    tile->done += range_size(rows) + (rows.end == target.rows ? layer.end : 0);
    tile->is_finished = layer.end == target.rows;
}

double run_slice(ThreadWorkspace *workspace, Tile *tile, SliceSize size) {
    const Operation *operation = &tile->operation;
    if (operation->kind == OP_TRSM) {
        trsm_slice(workspace, tile);
    } else if (operation->kind != OP_GEMM || operation->target.columns == 1) {
        run_whole(workspace, operation);
        tile->multiplied = operation_flops(operation);
        tile->is_finished = true;
    } else if (can_pack(workspace, operation->target, operation->left, operation->right)) {
        return packed_gemm_slice(workspace, tile, size.flops);
    } else {
        blas_gemm_slice(workspace, tile, size.cuts_blas);
    }
    return 0;
}
