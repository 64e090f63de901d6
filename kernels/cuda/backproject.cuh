// What every backprojection kernel shares: its parameters, its geometry and its way of writing the volume.
#pragma once
#include "half_scale.cuh"

// From voxel indices (x, y, z, 1) to depth * (column, row, 1).
struct VoxelMap {
    double column[4], row[4], depth[4];
    double row_reach, column_reach;  // of the hat that a voxel reads under, where slices share their weights
};
static_assert(sizeof(VoxelMap) == SIZE_OF_VOXEL_MAP);

struct Backprojection {
    const void* images;            // the kernel's own layout
    const VoxelMap* maps;
    const unsigned* largest_bits;  // of the data, if it was packed as halves
    const bool* wanted_blocks;     // or null for all
    float* volume;
    int views, rows, columns;
    int nx, ny, nz;
    int first_slice;               // of the maps, where `volume` and `nz` are a part of theirs
    int add;                       // to the volume, rather than overwriting it
    float snapping_term;           // see `snapped`
    float least_depth;             // no voxel in any view is nearer
    int window_pitch, window_rows, windows;  // shared memory of the kernels that size it at run time
};
static_assert(sizeof(Backprojection) == SIZE_OF_BACKPROJECTION);

// Blocks are dealt out in bands, so that those which run together cover a square and read the same pixels.
__device__ __forceinline__ int3 block_index() {
    constexpr int BAND = 16;
    const int first_y = blockIdx.y / BAND * BAND, height = min(BAND, gridDim.y - first_y);
    const int in_band = (blockIdx.y - first_y) * gridDim.x + blockIdx.x;
    return make_int3(in_band / height, first_y + in_band % height, blockIdx.z);
}

__device__ __forceinline__ bool is_unwanted(const Backprojection& job, int3 block = make_int3(blockIdx.x, blockIdx.y, blockIdx.z)) {
    return job.wanted_blocks && !job.wanted_blocks[((size_t)block.z * gridDim.y + block.y) * gridDim.x + block.x];
}

// A small position rounded to a whole step, by adding a term so large that a float keeps nothing finer.
__device__ __forceinline__ float snapped(float position, float term) {
    constexpr float TIE_BREAK = 1.f / 1021.f;
    return position + TIE_BREAK + term - term;
}

__device__ __forceinline__ double evaluate(const double (&form)[4], int3 voxel) {
    return form[0] * voxel.x + form[1] * voxel.y + form[2] * voxel.z + form[3];
}

__device__ __forceinline__ float evaluate(float4 form, float x, float y, float z) {
    return fmaf(form.x, x, fmaf(form.y, y, fmaf(form.z, z, form.w)));
}

// A voxel map that counts voxels from a block's first and pixels from a nearby anchor.
// A float cannot place a sample finely enough among thousands of pixels, but among dozens it can.
struct LocalMap {
    float4 column, row, depth;
    int anchor_column, anchor_row;
};

__device__ __forceinline__ LocalMap localize(const Backprojection& job, int view, int3 first_voxel) {
    const VoxelMap& map = job.maps[view];
    first_voxel.z += job.first_slice;
    const double depth = evaluate(map.depth, first_voxel);
    auto relative = [&](const double (&form)[4], int count, int& anchor) {
        const double at = evaluate(form, first_voxel);
        anchor = fminf(fmaxf((float)at / (float)depth, 0.f), count);
        return make_float4(form[0] - anchor * map.depth[0], form[1] - anchor * map.depth[1],
                           form[2] - anchor * map.depth[2], at - anchor * depth);
    };
    LocalMap local;
    local.column = relative(map.column, job.columns, local.anchor_column);
    local.row = relative(map.row, job.rows, local.anchor_row);
    local.depth = make_float4(map.depth[0], map.depth[1], map.depth[2], depth);
    return local;
}

// A block of 256 threads covers 16 x 16 voxels, and each half warp 4 x 4, so that its lanes read neighbouring pixels.
constexpr int PATCH = 16, PATCH_THREADS = PATCH * PATCH;

__device__ __forceinline__ int2 place_in_patch() {
    const int square = threadIdx.x >> 4;
    return make_int2((square & 3) * 4 + (threadIdx.x & 3), (square >> 2) * 4 + (threadIdx.x >> 2 & 3));
}

// Stores `count` sums, `step` slices apart from `voxel` on. An atomic addition does not wait for the old value.
template <int count>
__device__ __forceinline__ void store_column(const Backprojection& job, int3 voxel, float (&sums)[count], int step = 1, float factor = 1.f) {
    if (voxel.x >= job.nx || voxel.y >= job.ny) return;
    const float scale = scale_from_halves(job.largest_bits);
    const size_t stride = (size_t)step * job.ny * job.nx;
    float* first = job.volume + ((size_t)voxel.z * job.ny + voxel.y) * job.nx + voxel.x;
#pragma unroll
    for (int k = 0; k < count; ++k) {
        if (voxel.z + k * step >= job.nz) break;
        const float value = sums[k] * factor * scale;
        if (job.add) atomicAdd(first + k * stride, value); else first[k * stride] = value;
    }
}

// Stores a warp's tensor-core products, each for 4 x 4 voxel columns and 8 slices. Of each a lane holds two columns,
// two rows apart, in two neighbouring slices.
template <int count>
__device__ __forceinline__ void store_products(const Backprojection& job, int3 corner, const float (&sums)[count][4], float factor = 1.f) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int entry = 0; entry < 4; ++entry) {
        float column[count];
#pragma unroll
        for (int k = 0; k < count; ++k) column[k] = sums[k][entry];
        const int3 voxel = make_int3(corner.x + lane / 4 % 4, corner.y + lane / 16 + (entry & 2), corner.z + 2 * (lane % 4) + (entry & 1));
        store_column(job, voxel, column, 8, factor);
    }
}
