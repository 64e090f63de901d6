// Turns plain [view][row][column] floats into the layouts that the backprojection kernels read,
// and tidies the volume after them.
#include <cuda_fp16.h>

#include "backproject.cuh"
#include "cells.cuh"

// Launched with x over packed columns, y over layers or runs of rows, and z over views.
struct Packing {
    const float* images;
    const VoxelMap* maps;
    const unsigned* largest_bits;
    void* packed;
    int rows, columns;
};
static_assert(sizeof(Packing) == SIZE_OF_PACKING);

__device__ __forceinline__ float pixel(const Packing& job, int row, int column) {
    const bool inside = (unsigned)row < job.rows && (unsigned)column < job.columns;
    return inside ? __ldg(job.images + ((size_t)blockIdx.z * job.rows + row) * job.columns + column) : 0.f;
}

// The detector interpolated at the height of a slice. A slice that sits on a row reads that row alone.
__device__ __forceinline__ float slice_value(const Packing& job, int slice, int column) {
    const VoxelMap& map = job.maps[blockIdx.z];
    const double at = map.row[2] * slice + map.row[3], reach = map.row_reach * (1. - 1e-6);
    const int first = max(__double2int_ru(at - reach), 0), last = min(__double2int_rd(at + reach), job.rows - 1);
    const float slope = __fdividef(1.f, map.row_reach), past_first = at - first;
    float sum = first <= last ? pixel(job, first, column) * (1.f - fabsf(past_first) * slope) : 0.f;
#pragma unroll 1
    for (int k = 1; k <= last - (long long)first; ++k) sum = fmaf(pixel(job, first + k, column), 1.f - fabsf(past_first - k) * slope, sum);
    return sum;
}

template <int SLICES, class Cell = float4, class Convert>
__device__ __forceinline__ void pack_cells(const Packing& job, Convert convert) {
    const int bin = blockIdx.x * blockDim.x + threadIdx.x, bins = bin_count(job.columns);
    if (bin >= bins) return;
    float values[SLICES];
#pragma unroll
    for (int k = 0; k < SLICES; ++k) values[k] = slice_value(job, blockIdx.y * SLICES + k, bin - BORDER);
    static_cast<Cell*>(job.packed)[((size_t)blockIdx.z * gridDim.y + blockIdx.y) * bins + bin] = convert(values);
}

extern "C" __global__ void pack_single_cells(const Packing job) {
    pack_cells<1, float>(job, [](const float* values) { return values[0]; });
}

extern "C" __global__ void pack_cells_f32(const Packing job) {
    pack_cells<4>(job, [](const float* values) { return make_float4(values[0], values[1], values[2], values[3]); });
}

extern "C" __global__ void pack_cells_f16(const Packing job) {
    const float scale = scale_to_halves(*job.largest_bits);
    pack_cells<8>(job, [=](const float* values) { return eight_halves(values, scale); });
}

// Texel j of a column holds the mean of rows j - 1 and j, and the step between them. The layout is
// [view][rows + 1][columns rounded up to 4]. Centring keeps both terms small, so halves lose little.
template <class Texel, class Convert>
__device__ __forceinline__ void pack_texels(const Packing& job, Convert convert) {
    constexpr int RUN = 8;
    const int column = blockIdx.x * blockDim.x + threadIdx.x, pitch = (job.columns + 3) & ~3, first = blockIdx.y * RUN;
    if (column >= pitch) return;
    Texel* texels = static_cast<Texel*>(job.packed) + ((size_t)blockIdx.z * (job.rows + 1) + first) * pitch + column;
    float values[RUN + 1];
#pragma unroll
    for (int k = 0; k <= RUN; ++k) values[k] = pixel(job, first + k - 1, column);
#pragma unroll
    for (int k = 0; k < RUN; ++k)
        if (first + k <= job.rows) texels[k * pitch] = convert(values[k], values[k + 1]);
}

extern "C" __global__ void pack_texels_f32(const Packing job) {
    pack_texels<float2>(job, [](float below, float above) { return make_float2(0.5f * (below + above), above - below); });
}

extern "C" __global__ void pack_texels_f16(const Packing job) {
    const float scale = scale_to_halves(*job.largest_bits);
    pack_texels<__half2>(job, [=](float below, float above) {
        return __floats2half2_rn(0.5f * (below * scale + above * scale), above * scale - below * scale);
    });
}

// Each row twice, the second time one column later, as [view][rows + 1][chunk of 8 columns][copy].
extern "C" __global__ void pack_row_pairs(const Packing job) {
    const int chunks = job.columns / 8 + 1, index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= (job.rows + 1) * chunks) return;
    float values[9];
#pragma unroll
    for (int k = 0; k < 9; ++k) values[k] = pixel(job, index / chunks, index % chunks * 8 + k - 1);
    const float scale = scale_to_halves(*job.largest_bits);
    float4* to = static_cast<float4*>(job.packed) + 2 * ((size_t)blockIdx.z * (job.rows + 1) * chunks + index);
    to[0] = eight_halves(values + 1, scale);
    to[1] = eight_halves(values, scale);
}

struct Clearing {
    float* volume;
    const bool* mask;  // [mask_slices][ny][nx]
    int mask_slices, first_slice, end_slice;
    int nx;
};
static_assert(sizeof(Clearing) == SIZE_OF_CLEARING);

// Zeroes the voxels that are not wanted. Launched with x along a row, y over rows and z over slices.
extern "C" __global__ void clear_outside(const Clearing job) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, z = blockIdx.z;
    auto at = [&](int z) { return ((size_t)z * gridDim.y + blockIdx.y) * job.nx + x; };
    if (x < job.nx && (z < job.first_slice || z >= job.end_slice || !job.mask[at(min(z, job.mask_slices - 1))])) job.volume[at(z)] = 0.f;
}
