// A launch over the rays of one dominant axis, in voxel indices ordered (slab, across, along).
// The packed volume is contiguous `along`, and a warp's rays lie side by side in that direction.
#pragma once
#include "floor_magic.cuh"
#include "joseph.cuh"

// Zero voxels around the packed volume, so that a sample near its surface needs no bounds check.
constexpr int BORDER = 2;

struct Sweep {
    Box box;
    void* packed;
    const Rays* rays;
    const unsigned* largest_bits;  // of the volume, if it was packed as halves
    float* projections;
    const int* next_images;  // for each image, the one a turn on, if the texels hold several turns
    size_t member_stride;    // of the projections, if the texels hold members of a batch
    unsigned slab_stride, across_stride;
    int3 axes;  // which of x, y and z is slab, across and along
    int views, rows, columns;
    int lanes_along_rows;  // the lanes of a warp take neighbouring rows, rather than columns
    int views_per_block, bands;
    int members;
    float scale;
};
static_assert(sizeof(Sweep) == SIZE_OF_SWEEP);

// Returns the ray's pixel, or null if there is none, or the ray misses the volume or belongs to another launch.
__device__ __forceinline__ float* trace(const Sweep& job, int view, int row, int column, Path& path) {
    if (view >= job.views || row >= job.rows || column >= job.columns) return nullptr;
    const Rays& rays = job.rays[view];
    const Xyz direction = rays.direction.at(row, column);
    if (dominant_axis(direction) != job.axes.x) return nullptr;
    path = find_path(job.box, rays.origin.at(row, column), direction, job.axes);
    return path.first < path.end ? job.projections + (rays.image * job.rows + row) * job.columns + column : nullptr;
}

// A warp's view (x), its number within that view (y), and its group of lanes (z).
// Neighbouring views read nearly the same voxels, so they share a block, and a band of the detector is done together.
__device__ __forceinline__ int3 place_of_warp(const Sweep& job) {
    const int warp = threadIdx.x / 32, warps_per_view = blockDim.x / 32 / job.views_per_block;
    const int block = blockIdx.z % job.bands * gridDim.x + blockIdx.x;
    return make_int3(blockIdx.y * job.views_per_block + warp / warps_per_view, block * warps_per_view + warp % warps_per_view, blockIdx.z / job.bands);
}

// Calls visit(near texel, far texel, fraction across, fraction along − 0.5) for each slab of the path.
//
// Within a run of slabs positions count from a voxel at the run's start: a float could not place them finely enough
// among thousands of voxels. Runs start at the same slabs in all lanes, which keeps their loads together.
template <bool MOVES_ALONG, class Texel, class Visit>
__device__ __forceinline__ void walk(const Sweep& job, const Path& path, Texel* packed, Visit visit) {
    constexpr int RUN = 16;
    constexpr double FIXED_ONE = 1ll << 32;
    const int first_run = path.first & -RUN;
    long long position[2], run_step[2];
    float slope[2];
#pragma unroll
    for (int k = 0; k < 2; ++k) {
        position[k] = __double2ll_rn((path.start[k] + first_run * path.slope[k] + BORDER) * FIXED_ONE);
        run_step[k] = __double2ll_rn(RUN * path.slope[k] * FIXED_ONE);
        slope[k] = path.slope[k];
    }
    const unsigned magic_offset = __float_as_uint(FLOOR_MAGIC) * (job.across_stride + MOVES_ALONG);
    for (int run = first_run; run < path.end; run += RUN, position[0] += run_step[0], position[1] += run_step[1]) {
        Texel* near = packed + (long long)(run + BORDER) * job.slab_stride + (position[0] >> 32) * job.across_stride + (MOVES_ALONG ? position[1] >> 32 : 0);
        Texel* far = near + job.across_stride;
        // Hides how the two are related, or the compiler trades one instruction a sample for four.
        asm("" : "+l"(near), "+l"(far));
        const float start[2] = {(unsigned)position[0] / (float)FIXED_ONE, (unsigned)position[1] / (float)FIXED_ONE - 0.5f};
        auto sample = [&](int k) {
            const float across = fmaf(k, slope[0], start[0]), line = __fadd_rd(across, FLOOR_MAGIC);
            const float along = fmaf(k, slope[1], start[1]), place = along + FLOOR_MAGIC;
            const int offset = __float_as_uint(line) * job.across_stride + (MOVES_ALONG ? __float_as_uint(place) : 0) + (k * job.slab_stride - magic_offset);
            visit(near + offset, far + offset, across - (line - FLOOR_MAGIC), along - (place - FLOOR_MAGIC));
        };
        if (__all_sync(__activemask(), run >= path.first && run + RUN <= path.end)) {
#pragma unroll
            for (int k = 0; k < RUN; ++k) sample(k);
        } else {
#pragma unroll 4
            for (int k = max(path.first - run, 0); k < min(path.end - run, RUN); ++k) sample(k);
        }
    }
}
