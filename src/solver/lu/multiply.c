// Shapes for the GPU's multiplies. cuBLAS has slower kernels for a multiply in which any one size,
// stride or offset is not aligned.
#include "solver.h"

void enqueue_gemm(Sequence *sequence, Operation multiply) {
    const int64_t rows = multiply.target.rows, columns = multiply.target.columns;
    const int64_t unit = size_unit(&multiply);
    const Range whole_rows = {0, rows / unit * unit}, whole_columns = {0, columns / unit * unit};
    const Operation bulk = gemm_block(multiply, whole_rows, whole_columns);
    if (multiply.target.place == HOST || !gemm_is_aligned(&bulk, GEMM_ALIGNMENT)) {
        enqueue(sequence, multiply);
        return;
    }
    // b is such an edge.
    enqueue(sequence, gemm_block(multiply, whole_rows, (Range){whole_columns.end, columns}));
    enqueue(sequence, gemm_block(multiply, (Range){whole_rows.end, rows}, (Range){0, columns}));
    enqueue(sequence, bulk);
}

int64_t column_unit(const Solver *solver) {
    const int64_t unit = gpu_line_elements(solver->storage->precision);
    return solver->layout->nb % unit == 0 && solver->layout->nb >= 64 ? unit : 1;
}
