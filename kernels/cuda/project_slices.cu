// Forward projection of a parallel beam whose rows share their weights. It adds to its output.
//
// The volume is packed at the heights of the detector's rows, as [group of rows][y][x][cell]. Eight lanes take one
// column, each a 16-byte cell of rows, so that they read a whole cache line.
#include <cuda_fp16.h>

#include "half_scale.cuh"
#include "sweep.cuh"

constexpr int CELLS = 8;

struct Line {
    float4 cells[CELLS];
};

template <int ROWS, class Add>
__device__ __forceinline__ void project(const Sweep& job, Add add) {
    const int3 warp = place_of_warp(job);
    const int cell = threadIdx.x % CELLS, first_row = (warp.z * CELLS + cell) * ROWS;
    Path path;
    float* pixel = trace(job, warp.x, first_row, warp.y * (32 / CELLS) + threadIdx.x % 32 / CELLS, path);
    if (!pixel) return;
    const size_t lines_per_group = (job.box.sides.x + 2 * BORDER) * (job.box.sides.y + 2 * BORDER);
    Line* lines = reinterpret_cast<Line*>(&static_cast<Line*>(job.packed)[warp.z * lines_per_group].cells[cell]);
    float sums[ROWS] = {};
    walk<false>(job, path, lines, [&](const Line* near, const Line* far, float across, float) {
        add(sums, __ldg(near->cells), __ldg(far->cells), across);
    });
    const float unscale = scale_from_halves(job.largest_bits);
#pragma unroll
    for (int k = 0; k < ROWS; ++k)
        if (first_row + k < job.rows) pixel[k * job.columns] += sums[k] * unscale * (path.length * job.scale);
}

extern "C" __global__ void __launch_bounds__(1024, 1) project_slices_f16(const Sweep job) {
    project<8>(job, [](float (&sums)[8], float4 near, float4 far, float across) {
        const __half2 fraction = __float2half2_rn(across);
#pragma unroll
        for (int k = 0; k < 4; ++k) {
            const __half2 first = reinterpret_cast<const __half2*>(&near)[k], second = reinterpret_cast<const __half2*>(&far)[k];
            const float2 pair = __half22float2(__hfma2(__hsub2(second, first), fraction, first));
            sums[2 * k] += pair.x;
            sums[2 * k + 1] += pair.y;
        }
    });
}

extern "C" __global__ void __launch_bounds__(1024, 1) project_slices_f32(const Sweep job) {
    project<4>(job, [](float (&sums)[4], float4 near, float4 far, float across) {
#pragma unroll
        for (int k = 0; k < 4; ++k)
            sums[k] = fmaf((&near.x)[k], 1.f - across, fmaf((&far.x)[k], across, sums[k]));
    });
}
