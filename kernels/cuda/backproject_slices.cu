// Parallel-beam backprojection in f32: a thread finds one pixel's weights and applies them to several slices.
#include "backproject.cuh"
#include "cells.cuh"

constexpr int MAX_VIEWS = PATCH_THREADS, CELL_SLICES = 4;

template <int LAYERS>
__device__ __forceinline__ void backproject(const Backprojection& job) {
    __shared__ float4 lines[MAX_VIEWS];  // column per x, column per y, the anchor's bits, column of the first voxel
    const int3 first = make_int3(blockIdx.x * PATCH, blockIdx.y * PATCH, blockIdx.z * LAYERS * CELL_SLICES);
    if (threadIdx.x < job.views) {
        const LocalMap map = localize(job, threadIdx.x, first);
        lines[threadIdx.x] = make_float4(map.column.x, map.column.y, __int_as_float(map.anchor_column), map.column.w);
    }
    __syncthreads();

    const int2 place = place_in_patch();
    const int bins = bin_count(job.columns);
    const float4* cells = static_cast<const float4*>(job.images) + (size_t)blockIdx.z * LAYERS * bins;
    float sums[LAYERS * CELL_SLICES] = {};
#pragma unroll 2
    for (int view = 0; view < job.views; ++view, cells += (size_t)gridDim.z * LAYERS * bins) {
        const float4 line = lines[view];
        const float column = fmaf(line.x, place.x, fmaf(line.y, place.y, line.w));
        const float whole = floorf(column), right = column - whole, left = 1.f - right;
        const float4* at = cells + clamped_bin(whole + __float_as_int(line.z), job.columns);
#pragma unroll
        for (int layer = 0; layer < LAYERS; ++layer) {
            const float4 a = __ldg(at + layer * bins), b = __ldg(at + layer * bins + 1);
            float* sum = sums + layer * CELL_SLICES;
            sum[0] = fmaf(a.x, left, fmaf(b.x, right, sum[0]));
            sum[1] = fmaf(a.y, left, fmaf(b.y, right, sum[1]));
            sum[2] = fmaf(a.z, left, fmaf(b.z, right, sum[2]));
            sum[3] = fmaf(a.w, left, fmaf(b.w, right, sum[3]));
        }
    }
    store_column(job, make_int3(first.x + place.x, first.y + place.y, first.z), sums);
}

extern "C" __global__ void __launch_bounds__(PATCH_THREADS) backproject_4_slices(const Backprojection job) {
    backproject<1>(job);
}

extern "C" __global__ void __launch_bounds__(PATCH_THREADS) backproject_16_slices(const Backprojection job) {
    backproject<4>(job);
}
