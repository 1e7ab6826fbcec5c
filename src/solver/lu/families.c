// Which operations may share a kernel. NVIDIA's libraries choose one by the operands' formats,
// orientations, alignment and sizes, and do not say how.
#include "lu.h"

#include <search.h>

typedef struct {
    int kind, format, orientations, alignment, variant;
    int rows, columns, depth;
} Family;

// Sizes within a factor of 2^(1 / fineness) count as alike.
static int size_class(int64_t size, int fineness) {
    return (int)(fineness * log2((double)larger(size, 1)));
}

static bool needs_library(const Operation *operation) {
    switch (operation->kind) {
    case OP_GEMM:
    case OP_TRSM:
    case OP_TRSV:
        return true;
    case OP_GETRF:
        return operation->target.format == FP64;
    case OP_COPY:
        return operation->target.by_columns != operation->source.by_columns;
    default:
        return false;
    }
}

static Family family_of(const Operation *operation) {
    const View target = operation->target, left = operation->left;
    const bool multiplies = operation->kind == OP_GEMM;
    return (Family){
        .kind = operation->kind,
        .format = multiplies ? left.format : target.format,
        .orientations = target.by_columns | left.by_columns << 1 | operation->right.by_columns << 2,
        .alignment = multiplies ? gemm_is_aligned(operation, GEMM_ALIGNMENT) +
                                      gemm_is_aligned(operation, cache_line(GPU))
                                : 0,
        .variant = operation->divides | operation->in_update << 1 | operation->reserved << 2,
        // cuSOLVER has some 15 panel kernels for different heights.
        .rows = size_class(target.rows, operation->kind == OP_GETRF ? 4 : 1),
        .columns = size_class(target.columns, 1),
        .depth = size_class(left.columns, 1)};
}

static int compare_families(const void *a, const void *b) {
    return memcmp(a, b, sizeof(Family));
}

bool families_add(Families *families, const Operation *operation) {
    if (!needs_library(operation))
        return false;
    const Family family = family_of(operation);
    if (tfind(&family, &families->tree, compare_families))
        return false;
    Family *kept = new_array(1, sizeof family);
    *kept = family;
    or_exit(tsearch(kept, &families->tree, compare_families));
    return true;
}

void families_clear(Families *families) {
    tdestroy(families->tree, free);
    families->tree = NULL;
}
