// A launch over the rays of one dominant axis, in voxel indices ordered (slab, across, along).
// The packed volume is contiguous `along`, and a warp's rays lie side by side in that direction.
#pragma once
#include "joseph.cuh"

// Zero voxels around the packed volume, so that a sample near its surface needs no bounds check.
constexpr int BORDER = 2;

struct Sweep {
    Box box;
    void* packed;
    const Rays* rays;
    const unsigned* largest_bits;  // of the volume, if it was packed as halves
    float* projections;
    size_t slab_stride, across_stride;
    int3 axes;  // which of x, y and z is slab, across and along
    int views, rows, columns;
    int lanes_along_rows;  // the lanes of a warp take neighbouring rows, rather than columns
    int views_per_block;
    float scale;
};

// Returns the ray's pixel, or null if there is none, or the ray misses the volume or belongs to another launch.
__device__ __forceinline__ float* trace(const Sweep& job, int view, int row, int column, Path& path) {
    if (view >= job.views || row >= job.rows || column >= job.columns) return nullptr;
    const Rays& rays = job.rays[view];
    const Xyz direction = rays.direction.at(row, column);
    if (dominant_axis(direction) != job.axes.x) return nullptr;
    path = find_path(job.box, rays.origin.at(row, column), direction, job.axes);
    return path.first < path.end ? job.projections + (rays.image * job.rows + row) * job.columns + column : nullptr;
}

// A warp's view (x) and its number within that view (y). Neighbouring views share a block: they read nearly the same voxels.
__device__ __forceinline__ int2 place_of_warp(const Sweep& job) {
    const int warp = threadIdx.x / 32, warps_per_view = blockDim.x / 32 / job.views_per_block;
    return make_int2(blockIdx.y * job.views_per_block + warp / warps_per_view, blockIdx.x * warps_per_view + warp % warps_per_view);
}

// Calls visit(texel, fraction across, fraction along − 0.5) for each slab of the path.
//
// Within a run of slabs positions are fixed point, counted from a voxel near the run's start: a float could not place
// them finely enough among thousands of voxels. Runs start at the same slabs in all lanes, which keeps loads together.
template <bool MOVES_ALONG, class Texel, class Visit>
__device__ __forceinline__ void walk(const Sweep& job, const Path& path, Texel* packed, Visit visit) {
    constexpr int RUN = 16, LEAD = RUN + 1;
    constexpr double WIDE_ONE = 1ll << 40;
    const int first_run = path.first & -RUN;
    long long position[2], slope[2];
    int step[2];
#pragma unroll
    for (int k = 0; k < 2; ++k) {
        position[k] = __double2ll_rn((path.start[k] + first_run * path.slope[k] + BORDER - LEAD) * WIDE_ONE) + (1 << 23);
        slope[k] = __double2ll_rn(path.slope[k] * WIDE_ONE);
        step[k] = (slope[k] + (1 << 15)) >> 16;
    }
    const unsigned across_bytes = job.across_stride * sizeof(Texel);
    const size_t slab_bytes = job.slab_stride * sizeof(Texel);
    auto fraction = [](unsigned fixed, float origin) {
        return fmaf(__uint_as_float(__byte_perm(fixed, 0x47000000, 0x7421)), 1.f / 256.f, -128.f - origin);
    };
    for (int run = first_run; run < path.end; run += RUN, position[0] += RUN * slope[0], position[1] += RUN * slope[1]) {
        char* slab = reinterpret_cast<char*>(packed) + (run + BORDER) * slab_bytes + (position[0] >> 40) * across_bytes;
        if (MOVES_ALONG) slab += (position[1] >> 40) * (long long)sizeof(Texel);
        unsigned across = (position[0] >> 16 & 0xffffff) + (LEAD << 24), along = (position[1] >> 16 & 0xffffff) + (LEAD << 24);
        auto sample = [&](bool is_inside) {
            char* at = slab + (size_t)(across >> 24) * across_bytes + (size_t)(MOVES_ALONG ? along >> 24 : 0) * sizeof(Texel);
            if (is_inside) visit(reinterpret_cast<Texel*>(at), reinterpret_cast<Texel*>(at + across_bytes), fraction(across, 0.f), fraction(along, 0.5f));
            slab += slab_bytes, across += step[0], along += step[1];
        };
        if (__all_sync(__activemask(), run >= path.first && run + RUN <= path.end)) {
#pragma unroll
            for (int k = 0; k < RUN; ++k) sample(true);
        } else {
#pragma unroll 4
            for (int k = run; k < run + RUN; ++k) sample(k >= path.first && k < path.end);
        }
    }
}
