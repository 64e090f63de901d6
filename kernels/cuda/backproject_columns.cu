// Backprojection for any detector pose: a thread keeps a column of voxels in registers over a batch of views, and
// a block copies the window of each view that it sees into shared memory.
//
// No texture unit takes part. Its 8-bit weights leave an error of about 3e-3 in noisy, ramp-filtered data.
#include <cuda_fp16.h>

#include "shadow.cuh"

constexpr int DEPTH = 32, MAX_VIEWS = 128;

// What changes along a voxel column: the row alone, the column too, or also the distance from the source.
enum class Pose { Upright, Rolled, Tilted };

// The pixels that a block sees of one view, and its map into them.
struct __align__(16) Window {
    float4 column, row, depth;
    int first_column, first_row;
    int columns, rows;  // no rows: the view misses the block
};

__device__ __forceinline__ Window find_window(const Backprojection& job, int view, int3 first_voxel) {
    const LocalMap map = localize(job, view, first_voxel);
    const auto [low, high, nearest_depth, is_on_detector] = find_shadow(job, map, make_int3(PATCH - 1, PATCH - 1, DEPTH - 1));
    if (!is_on_detector) return Window{};

    Window window;
    window.first_column = (__float2int_rd(low.x) + map.anchor_column) & ~3;
    window.first_row = __float2int_rd(low.y) + map.anchor_row;
    window.columns = __float2int_rd(high.x) + map.anchor_column + 2 - window.first_column;
    window.rows = __float2int_rd(high.y) + map.anchor_row + 1 - window.first_row;
    window.column = counted_from(map.column, map.depth, window.first_column - map.anchor_column);
    window.row = counted_from(map.row, map.depth, window.first_row - map.anchor_row);
    window.depth = map.depth;
    // The host sizes the windows from a bound; exceeding it must be an error, never a wrong volume.
    if (window.columns > job.window_pitch || window.rows > job.window_rows) __trap();
    return window;
}

// Eight lanes to a row, 16 bytes to a lane, with zeros outside the detector.
template <class Texel>
__device__ __forceinline__ void copy_window(const Backprojection& job, int view, const Window& window, Texel* to, int thread, int threads) {
    constexpr int PER_LOAD = 16 / sizeof(Texel);
    const int pitch = (job.columns + 3) & ~3;
    const Texel* image = static_cast<const Texel*>(job.images) + (size_t)view * (job.rows + 1) * pitch;
    for (int i = thread % 8 * PER_LOAD; i < window.columns; i += 8 * PER_LOAD) {
        const int column = window.first_column + i;
#pragma unroll 4
        for (int j = thread / 8; j < window.rows; j += threads / 8) {
            const int row = window.first_row + 1 + j;
            const bool inside = (unsigned)row <= job.rows && (unsigned)column < pitch;
            *reinterpret_cast<uint4*>(to + j * job.window_pitch + i) =
                inside ? __ldg(reinterpret_cast<const uint4*>(image + row * pitch + column)) : uint4{};
        }
    }
}

// scale * (fraction - origin), by setting the fraction's bits into the mantissa of 2^15.
__device__ __forceinline__ float fraction_of(unsigned position, float origin, float scale) {
    return fmaf(__uint_as_float(__byte_perm(position, 0x47000000, 0x7421)), scale / 256.f, -(128.f + origin) * scale);
}

__device__ __forceinline__ float2 between(float2 left, float2 right, float fraction) {
    return make_float2(fmaf(right.x - left.x, fraction, left.x), fmaf(right.y - left.y, fraction, left.y));
}

__device__ __forceinline__ float2 between(__half2 left, __half2 right, float fraction) {
    return __half22float2(__hfma2(__hsub2(right, left), __float2half2_rn(fraction), left));
}

extern __shared__ __align__(16) char shared_windows[];

template <class Texel, Pose POSE>
__device__ __forceinline__ void add_view(float (&sums)[DEPTH], const Window& window, int2 place, unsigned offset, unsigned row_bytes) {
    const float first_column = evaluate(window.column, place.x, place.y, 0), first_row = evaluate(window.row, place.x, place.y, 0);
    const float first_depth = evaluate(window.depth, place.x, place.y, 0);
    float inverse = __fdividef(1.f, first_depth);
    unsigned column = to_fixed(first_column * inverse), row = to_fixed(first_row * inverse);
    const int column_step = POSE == Pose::Upright ? 0 : __float2int_rn(window.column.z * inverse * FIXED_ONE);
    const int row_step = __float2int_rn(window.row.z * inverse * FIXED_ONE);
#pragma unroll
    for (int k = 0; k < DEPTH; ++k, column += column_step, row += row_step) {
        if (POSE == Pose::Tilted) {
            inverse = __fdividef(1.f, fmaf(window.depth.z, k, first_depth));
            column = to_fixed(fmaf(window.column.z, k, first_column) * inverse);
            row = to_fixed(fmaf(window.row.z, k, first_row) * inverse);
        }
        const Texel* at = reinterpret_cast<const Texel*>(shared_windows + advance(advance(offset, column, sizeof(Texel)), row, row_bytes));
        const float2 mean_and_step = between(at[0], at[1], fraction_of(column, 0.f, 1.f));
        const float weight = inverse * inverse;
        sums[k] = fmaf(mean_and_step.x, weight, fmaf(mean_and_step.y, fraction_of(row, 0.5f, weight), sums[k]));
    }
}

template <class Texel, Pose POSE>
__device__ __forceinline__ void backproject(const Backprojection& job) {
    __shared__ Window windows[MAX_VIEWS];
    if (is_unwanted(job)) return;
    const int3 first = make_int3(blockIdx.x * PATCH, blockIdx.y * PATCH, blockIdx.z * DEPTH);
    if (threadIdx.x < job.views) windows[threadIdx.x] = find_window(job, threadIdx.x, first);

    // job.windows is 1, 2 or 4; each window is copied by its own share of the threads.
    const int copiers = PATCH_THREADS / job.windows, slot = threadIdx.x / copiers;
    const unsigned row_bytes = job.window_pitch * sizeof(Texel), window_bytes = job.window_rows * row_bytes;
    const int2 place = place_in_patch();
    float sums[DEPTH] = {};
    for (int first_view = 0; first_view < job.views; first_view += job.windows) {
        __syncthreads();
        if (const int view = first_view + slot; view < job.views)
            copy_window(job, view, windows[view], reinterpret_cast<Texel*>(shared_windows + slot * window_bytes), threadIdx.x & (copiers - 1), copiers);
        __syncthreads();
#pragma unroll 1
        for (int view = first_view; view < min(first_view + job.windows, job.views); ++view)
            if (windows[view].rows) add_view<Texel, POSE>(sums, windows[view], place, (view - first_view) * window_bytes, row_bytes);
    }
    store_column(job, make_int3(first.x + place.x, first.y + place.y, first.z), sums);
}

#define KERNEL(name, Texel, pose, blocks_per_multiprocessor)                                                          \
    extern "C" __global__ void __launch_bounds__(PATCH_THREADS, blocks_per_multiprocessor) name(const Backprojection job) { \
        backproject<Texel, Pose::pose>(job);                                                                          \
    }

KERNEL(backproject_upright_f16, __half2, Upright, 4)
KERNEL(backproject_rolled_f16, __half2, Rolled, 4)
KERNEL(backproject_tilted_f16, __half2, Tilted, 3)
KERNEL(backproject_upright_f32, float2, Upright, 3)
KERNEL(backproject_rolled_f32, float2, Rolled, 3)
KERNEL(backproject_tilted_f32, float2, Tilted, 3)
