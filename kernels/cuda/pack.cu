// Turns plain [view][row][column] floats into the layouts that the backprojection kernels read.
#include <cuda_fp16.h>

#include "backproject.cuh"
#include "cells.cuh"

struct Largest {
    const float* values;
    unsigned* largest_bits;
    size_t count;
};

// The largest finite magnitude. Non-negative floats order as their bits do.
extern "C" __global__ void largest_magnitude(const Largest job) {
    float largest = 0.f;
#pragma unroll 8
    for (size_t at = blockIdx.x * blockDim.x + threadIdx.x; at < job.count; at += gridDim.x * blockDim.x) {
        const float magnitude = fabsf(job.values[at]);
        if (isfinite(magnitude)) largest = fmaxf(largest, magnitude);
    }
    for (int distance = 16; distance; distance /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, distance));
    if (threadIdx.x % 32 == 0) atomicMax(job.largest_bits, __float_as_uint(largest));
}

// Launched with x over packed columns, y over layers or runs of rows, and z over views.
struct Packing {
    const float* images;
    const VoxelMap* maps;
    const unsigned* largest_bits;
    void* packed;
    int rows, columns;
};

__device__ __forceinline__ float pixel(const Packing& job, int row, int column) {
    const bool inside = (unsigned)row < job.rows && (unsigned)column < job.columns;
    return inside ? __ldg(job.images + ((size_t)blockIdx.z * job.rows + row) * job.columns + column) : 0.f;
}

// The detector interpolated at the height of a slice. A slice that sits on a row reads that row alone.
__device__ __forceinline__ float slice_value(const Packing& job, int slice, int column) {
    constexpr double ON_ROW = 1e-6;
    const double row = job.maps[blockIdx.z].row[2] * slice + job.maps[blockIdx.z].row[3];
    const int below = __double2int_rd(fmin(row + ON_ROW, (double)job.rows));
    const float fraction = row - below, value = pixel(job, below, column);
    return fraction < (float)ON_ROW ? value : value * (1.f - fraction) + pixel(job, below + 1, column) * fraction;
}

template <int SLICES, class Convert>
__device__ __forceinline__ void pack_cells(const Packing& job, Convert convert) {
    const int bin = blockIdx.x * blockDim.x + threadIdx.x, bins = bin_count(job.columns);
    if (bin >= bins) return;
    float values[SLICES];
#pragma unroll
    for (int k = 0; k < SLICES; ++k) values[k] = slice_value(job, blockIdx.y * SLICES + k, bin - BORDER);
    static_cast<float4*>(job.packed)[((size_t)blockIdx.z * gridDim.y + blockIdx.y) * bins + bin] = convert(values);
}

extern "C" __global__ void pack_cells_f32(const Packing job) {
    pack_cells<4>(job, [](const float* values) { return make_float4(values[0], values[1], values[2], values[3]); });
}

extern "C" __global__ void pack_cells_f16(const Packing job) {
    const float scale = scale_to_halves(*job.largest_bits);
    pack_cells<8>(job, [=](const float* values) {
        auto pair = [=](int k) {
            const __half2 halves = __floats2half2_rn(values[k] * scale, values[k + 1] * scale);
            return *reinterpret_cast<const float*>(&halves);
        };
        return make_float4(pair(0), pair(2), pair(4), pair(6));
    });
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
