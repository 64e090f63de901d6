// Parallel-beam backprojection of a slice that has no others to share its weights with. A block keeps each view's window
// in shared memory as straight pieces, so that a sample is one load and one product.
#include "backproject.cuh"
#include "cells.cuh"
#include "floor_magic.cuh"

constexpr int SIDE = 32, THREADS = 128, OWN_ROWS = SIDE * SIDE / THREADS, MAX_VIEWS = 256;

// The bins of all the views whose windows are held at once.
constexpr int HELD = 2048;

// The host checks that a block's shadow fits its window, whose length is `window_pitch` and divides HELD.
extern "C" __global__ void __launch_bounds__(THREADS) backproject_one_slice(const Backprojection job) {
    __shared__ float4 lines[MAX_VIEWS];  // column per x and per y, that of the first voxel in the window, the window's start
    __shared__ float2 pieces[HELD];      // the height at the window's middle, and the slope
    if (is_unwanted(job)) return;
    const int3 first = make_int3(blockIdx.x * SIDE, blockIdx.y * SIDE, blockIdx.z);
    const int window = job.window_pitch, middle = window / 2, bins = bin_count(job.columns), at_once = HELD / window;
    for (int view = threadIdx.x; view < job.views; view += THREADS) {
        const LocalMap map = localize(job, view, first);
        const float centre = rintf(map.column.w + 0.5f * (SIDE - 1) * (map.column.x + map.column.y));
        const int start = fminf(fmaxf(centre, -1e6f), 1e6f) + map.anchor_column - middle;
        lines[view] = make_float4(map.column.x, map.column.y, map.column.w - centre, __int_as_float(start));
    }

    // A warp covers 8 x 4 voxels at a time, which read neighbouring bins.
    const int x = threadIdx.x / 32 * 8 + threadIdx.x % 8, y = threadIdx.x / 8 % 4, shift = __ffs(window) - 1;
    float sums[OWN_ROWS] = {};
    for (int first_view = 0; first_view < job.views; first_view += at_once) {
        const int views = min(at_once, job.views - first_view);
        __syncthreads();
#pragma unroll 4
        for (int index = threadIdx.x; index < views * window; index += THREADS) {
            const int view = first_view + (index >> shift), bin = index & window - 1;
            const float* at = static_cast<const float*>(job.images) + ((size_t)view * job.nz + first.z) * bins + clamped_bin(__float_as_int(lines[view].w) + bin, job.columns);
            const float left = __ldg(at), slope = __ldg(at + 1) - left;
            pieces[index] = make_float2(fmaf(middle - bin, slope, left), slope);
        }
        __syncthreads();
#pragma unroll 2
        for (int view = 0; view < views; ++view) {
            const float4 line = lines[first_view + view];
            const float own = fmaf(line.x, x, fmaf(line.y, y, line.z));
            const unsigned origin = sizeof(float2) * (view * window + middle - __float_as_uint(FLOOR_MAGIC));
#pragma unroll
            for (int k = 0; k < OWN_ROWS; ++k) {
                const float column = fmaf(line.y, 4 * k, own);
                const unsigned bytes = origin + (unsigned)sizeof(float2) * __float_as_uint(__fadd_rd(column, FLOOR_MAGIC));
                const float2 piece = *reinterpret_cast<const float2*>(reinterpret_cast<const char*>(pieces) + bytes);
                sums[k] += fmaf(piece.y, column, piece.x);
            }
        }
    }
#pragma unroll
    for (int k = 0; k < OWN_ROWS; ++k) {
        float sum[1] = {sums[k]};
        store_column(job, make_int3(first.x + x, first.y + y + 4 * k, first.z), sum);
    }
}
