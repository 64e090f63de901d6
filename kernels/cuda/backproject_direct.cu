// Backprojection straight from the plain images, for any geometry: thin volumes, voxels many pixels wide, and
// sources that come close to the volume or enter it.
#include "backproject.cuh"

constexpr int DEPTH = 4, MAX_VIEWS = PATCH_THREADS;
constexpr float MIN_DEPTH = 1e-9f;

__device__ __forceinline__ float interpolate(const Backprojection& job, const float* image, const LocalMap& map,
                                             float column, float row) {
    const float left = floorf(column), below = floorf(row), i = left + map.anchor_column, j = below + map.anchor_row;
    if (!(i >= -1.f && i < job.columns && j >= -1.f && j < job.rows)) return 0.f;
    auto along_row = [&](int j) {
        if ((unsigned)j >= job.rows) return 0.f;
        const float* at = image + j * job.columns + (int)i;
        const float first = i >= 0.f ? __ldg(at) : 0.f, second = i + 1.f < job.columns ? __ldg(at + 1) : 0.f;
        return fmaf(second - first, column - left, first);
    };
    const float lower = along_row(j);
    return fmaf(along_row(j + 1.f) - lower, row - below, lower);
}

extern "C" __global__ void __launch_bounds__(PATCH_THREADS) backproject_direct(const Backprojection job) {
    __shared__ LocalMap maps[MAX_VIEWS];
    if (is_unwanted(job)) return;
    const int3 first = make_int3(blockIdx.x * PATCH, blockIdx.y * PATCH, blockIdx.z * DEPTH);
    if (threadIdx.x < job.views) maps[threadIdx.x] = localize(job, threadIdx.x, first);
    __syncthreads();

    const int2 place = place_in_patch();
    float sums[DEPTH] = {};
    for (int view = 0; view < job.views; ++view) {
        const LocalMap map = maps[view];
        const float* image = static_cast<const float*>(job.images) + (size_t)view * job.rows * job.columns;
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            const float depth = evaluate(map.depth, place.x, place.y, k);
            if (first.z + k >= job.nz || depth <= MIN_DEPTH) continue;
            const float inverse = 1.f / depth;
            sums[k] += inverse * inverse * interpolate(job, image, map, evaluate(map.column, place.x, place.y, k) * inverse,
                                                       evaluate(map.row, place.x, place.y, k) * inverse);
        }
    }
    store_column(job, make_int3(first.x + place.x, first.y + place.y, first.z), sums);
}
