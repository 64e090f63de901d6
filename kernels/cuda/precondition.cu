// MBIR's preconditioner, as `preconditioner.rs` explains it.
// A block takes a tile of one slice, a warp a row of its cells, and a thread a column of one cell.

constexpr int TILE = 32, CELL = 8, CELLS = TILE / CELL;

struct Preconditioning {
    const float* gradient;
    const float* sureness;
    float* result;  // at first, the prior's curvature
    int height;
    int width;
    float data_curvature;
    float cell_share;  // of a cell's sum, to take off each of its voxels
    float tile_share;
};
static_assert(sizeof(Preconditioning) == SIZE_OF_PRECONDITIONING);

// Over the groups of lanes whose numbers differ in the bits from `first` up to `end`.
__device__ __forceinline__ float sum_lanes(float value, int first, int end) {
    for (int bit = first; bit < end; bit *= 2) value += __shfl_xor_sync(~0u, value, bit);
    return value;
}

extern "C" __global__ void precondition(const Preconditioning job) {
    __shared__ float row_sums[CELLS];
    const int warp = threadIdx.x / TILE, x = blockIdx.x * TILE + threadIdx.x % TILE, top = blockIdx.y * TILE + warp * CELL;
    const int rows = x < job.width ? job.height - top : 0;
    const size_t first = ((size_t)blockIdx.z * job.height + top) * job.width + x;

    float scales[CELL], values[CELL], column_sum = 0.f;
#pragma unroll
    for (int row = 0; row < CELL; ++row) {
        if (row >= rows) break;
        const size_t at = first + (size_t)row * job.width;
        const float sureness = __ldg(job.sureness + at);
        scales[row] = rsqrtf(job.result[at] + job.data_curvature * sureness * sureness);
        values[row] = scales[row] * __ldg(job.gradient + at);
        column_sum += values[row];
    }

    const float cell_sum = sum_lanes(column_sum, 1, CELL), row_sum = sum_lanes(cell_sum, CELL, TILE);
    if (threadIdx.x % TILE == 0) row_sums[warp] = row_sum;
    __syncthreads();
    float smooth_part = job.cell_share * cell_sum;
    for (const float sum : row_sums) smooth_part += job.tile_share * sum;

#pragma unroll
    for (int row = 0; row < CELL; ++row) {
        if (row >= rows) break;
        job.result[first + (size_t)row * job.width] = scales[row] * (values[row] - smooth_part);
    }
}
