// Parallel-beam backprojection in f32: a thread finds one pixel's weights and applies them to several slices.
#include "backproject.cuh"
#include "cells.cuh"

constexpr int MAX_VIEWS = PATCH_THREADS, CELL_SLICES = 4;

// Without ANY_SAMPLING, a voxel reads linearly between two bins.
template <int LAYERS, bool ANY_SAMPLING>
__device__ __forceinline__ void backproject(const Backprojection& job) {
    __shared__ float4 lines[MAX_VIEWS];  // column per x, column per y, the anchor's bits, column of the first voxel
    __shared__ float reaches[ANY_SAMPLING ? MAX_VIEWS : 1];
    if (is_unwanted(job)) return;
    const int3 first = make_int3(blockIdx.x * PATCH, blockIdx.y * PATCH, blockIdx.z * LAYERS * CELL_SLICES);
    if (threadIdx.x < job.views) {
        const LocalMap map = localize(job, threadIdx.x, first);
        lines[threadIdx.x] = make_float4(map.column.x, map.column.y, __int_as_float(map.anchor_column), map.column.w);
        if (ANY_SAMPLING) reaches[threadIdx.x] = job.maps[threadIdx.x].column_reach;
    }
    __syncthreads();

    const int2 place = place_in_patch();
    const int bins = bin_count(job.columns);
    const float4* cells = static_cast<const float4*>(job.images) + (size_t)blockIdx.z * LAYERS * bins;
    float sums[LAYERS * CELL_SLICES] = {};
#pragma unroll 2
    for (int view = 0; view < job.views; ++view, cells += (size_t)gridDim.z * LAYERS * bins) {
        const float4 line = lines[view];
        float column = fmaf(line.x, place.x, fmaf(line.y, place.y, line.w));
        auto add_pair = [&](float first_bin, float left, float right) {
            const float4* at = cells + clamped_bin(first_bin + __float_as_int(line.z), job.columns);
#pragma unroll
            for (int layer = 0; layer < LAYERS; ++layer) {
                const float4 a = __ldg(at + layer * bins), b = __ldg(at + layer * bins + 1);
                float* sum = sums + layer * CELL_SLICES;
                sum[0] = fmaf(a.x, left, fmaf(b.x, right, sum[0]));
                sum[1] = fmaf(a.y, left, fmaf(b.y, right, sum[1]));
                sum[2] = fmaf(a.z, left, fmaf(b.z, right, sum[2]));
                sum[3] = fmaf(a.w, left, fmaf(b.w, right, sum[3]));
            }
        };
        if constexpr (ANY_SAMPLING) {
            if (job.snapping_term) column = snapped(column, job.snapping_term);
            const float reach = reaches[view], slope = __fdividef(1.f, reach), first_bin = floorf(column - reach) + 1.f;
            auto hat = [&](float bin) { return __saturatef(1.f - fabsf(bin - column) * slope); };
#pragma unroll 1
            for (float on = 0.f; on < 2.f * reach; on += 2.f) add_pair(first_bin + on, hat(first_bin + on), hat(first_bin + on + 1.f));
        } else {
            const float whole = floorf(column);
            add_pair(whole, 1.f - (column - whole), column - whole);
        }
    }
    store_column(job, make_int3(first.x + place.x, first.y + place.y, first.z), sums);
}

#define KERNEL(name, layers, any_sampling) \
    extern "C" __global__ void __launch_bounds__(PATCH_THREADS) name(const Backprojection job) { backproject<layers, any_sampling>(job); }

KERNEL(backproject_4_slices, 1, false)
KERNEL(backproject_16_slices, 4, false)
KERNEL(backproject_4_slices_any_sampling, 1, true)
KERNEL(backproject_16_slices_any_sampling, 4, true)
