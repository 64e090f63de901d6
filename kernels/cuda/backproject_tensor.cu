// Parallel-beam backprojection of 64 slices at once on tensor cores.
//
// The slices share their interpolation weights, so backprojection is a matrix product:
//   volume[pixel, slice] += weight[pixel, bin] * sinogram[bin, slice].
// A tile of 4 x 4 pixels touches at most 8 bins of a view, so one m16n8k16 product serves 16 pixels, 2 views and
// 8 slices. The weights are built in registers. The host checks that tiles and blocks fit their bins.
#include "backproject.cuh"
#include "cells.cuh"
#include "floor_magic.cuh"
#include "tensor.cuh"

constexpr int TILE = 4, TILES = 2;  // a warp owns TILES x TILES tiles
constexpr int WARPS_X = 4, WARPS_Y = 2, WARPS = WARPS_X * WARPS_Y, THREADS = WARPS * 32;
constexpr int BLOCK_X = WARPS_X * TILES * TILE, BLOCK_Y = WARPS_Y * TILES * TILE;
#ifndef FETCH_AT
#define FETCH_AT 0
#endif
constexpr int LAYERS = 8, CELL_SLICES = 8, CELL_BYTES = 16, MAX_VIEWS = 512;

// A tile's lowest position is that from which a hat of reach 1 would touch the same first bin.
struct Line {
    float per_x, per_y;
    float first_tile;  // the lowest position in the block's first tile, counted from the window's start
    float tile_low;    // a tile's lowest position less that of its first pixel
};

// The weights of two neighbouring bins under a hat of this slope, for a sample at which the first has fallen by `fall`.
__device__ __forceinline__ unsigned hat_pair(float fall, float slope) {
    return bits_of(__hsub2_sat(__float2half2_rn(1.f), __habs2(__floats2half2_rn(fall, fall - slope))));
}

// Adds two views to the tile at (x, y) of the block. `address` is this lane's row of the 8 x 8 matrices at bin 0.
template <int WINDOW, bool SNAPS>
__device__ __forceinline__ void add_views(float (&sums)[LAYERS][4], const Line (&lines)[2], float2 slopes, float snapping_term,
                                          float x, float y, unsigned address) {
    const int lane = threadIdx.x & 31;
    const float pixel_x = lane >> 2 & 3, pixel_y = lane >> 4, first_bin = 2 * (lane & 3);
    unsigned weights[4], start[2];
#pragma unroll
    for (int k = 0; k < 2; ++k) {
        const Line& line = lines[k];
        const float low = line.first_tile + x * line.per_x + y * line.per_y, floored = __fadd_rd(low, FLOOR_MAGIC);
        const float slope = k ? slopes.y : slopes.x;
        const float fall = fmaf(low - (floored - FLOOR_MAGIC), slope, (pixel_x * line.per_x + pixel_y * line.per_y - line.tile_low - first_bin) * slope);
        start[k] = __float_as_uint(floored);
        auto place = [&](float fall) { return SNAPS ? snapped(fall, snapping_term) : fall; };
        weights[2 * k] = hat_pair(place(fall), slope);
        weights[2 * k + 1] = hat_pair(place(fall + 2 * line.per_y * slope), slope);
    }
    address += ((lane & 8 ? start[1] : start[0]) - __float_as_uint(FLOOR_MAGIC)) * CELL_BYTES;
#pragma unroll
    for (int layer = 0; layer < LAYERS; layer += 2) {
        unsigned b[4];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                     : "r"(address + layer * WINDOW * CELL_BYTES));
        multiply_add(sums[layer], weights, b[0], b[1]);
        multiply_add(sums[layer + 1], weights, b[2], b[3]);
    }
}

// WINDOW bins hold all that a block reads of one view; GROUP views are fetched while the GROUP before are summed.
template <int WINDOW, int GROUP, bool SNAPS>
__device__ __forceinline__ void backproject(const Backprojection& job) {
    constexpr int VIEW_BYTES = LAYERS * WINDOW * CELL_BYTES;
    extern __shared__ uint4 windows[];  // [2][GROUP][LAYERS][WINDOW]
    __shared__ __align__(16) Line lines[MAX_VIEWS];
    __shared__ __align__(8) float slopes[MAX_VIEWS];
    __shared__ int window_starts[MAX_VIEWS];
    const int3 block = block_index();
    if (is_unwanted(job, block)) return;
    const int lane = threadIdx.x & 31, warp = threadIdx.x >> 5, bins = bin_count(job.columns);
    const int3 first = make_int3(block.x * BLOCK_X, block.y * BLOCK_Y, blockIdx.z * LAYERS * CELL_SLICES);
    const unsigned shared_base = __cvta_generic_to_shared(windows);

    // A view that misses the block, or pads the last group, gets a window in the zero border.
    const int padded_views = (job.views + GROUP - 1) / GROUP * GROUP;
    for (int view = threadIdx.x; view < padded_views; view += THREADS) {
        const LocalMap map = localize(job, min(view, job.views - 1), first);
        const float back_x = fminf(0.f, map.column.x), back_y = fminf(0.f, map.column.y);
        const float reach = job.maps[min(view, job.views - 1)].column_reach;
        const float start = floorf(map.column.w + (BLOCK_X - 1) * back_x + (BLOCK_Y - 1) * back_y + 1.f - reach - 1e-3f);
        slopes[view] = 1.f / reach;
        const float tile_low = (TILE - 1) * (back_x + back_y) + 1.f - reach, column = start + map.anchor_column;
        const bool seen = view < job.views && column > -WINDOW && column < job.columns;
        lines[view] = seen ? Line{map.column.x, map.column.y, map.column.w - start + tile_low, tile_low} : Line{};
        window_starts[view] = seen ? (int)column : job.columns;
    }
    __syncthreads();

    // A warp fetches from one view, 8 bins of 4 layers at a time.
    auto fetch_group = [&](int first_view) {
        const int view = first_view + warp % GROUP, first_layer = warp / GROUP * 4 + lane / 8;
        const int start = window_starts[min(view, padded_views - 1)] + lane % 8;
        const uint4* from = static_cast<const uint4*>(job.images) + (((size_t)min(view, job.views - 1) * gridDim.z + blockIdx.z) * LAYERS + first_layer) * bins;
        const unsigned to = shared_base + view % (2 * GROUP) * VIEW_BYTES + (first_layer * WINDOW + lane % 8) * CELL_BYTES;
#pragma unroll
        for (int bin = 0; bin < WINDOW; bin += 8)
#pragma unroll
            for (int layer = 0; layer < LAYERS * GROUP / WARPS; layer += 4)
                start_copy(to + (layer * WINDOW + bin) * CELL_BYTES, from + (layer * bins + clamped_bin(start + bin, job.columns)), view < padded_views);
    };

    const int warp_x = warp % WARPS_X * TILES * TILE, warp_y = warp / WARPS_X * TILES * TILE;
    const unsigned lane_address = shared_base + (lane & 8 ? VIEW_BYTES : 0) + ((lane >> 4) * WINDOW + (lane & 7)) * CELL_BYTES;
    float sums[TILES * TILES][LAYERS][4] = {};
    fetch_group(0);
    for (int first_view = 0; first_view < job.views; first_view += GROUP) {
        finish_copies();
#pragma unroll
        for (int g = 0; g < GROUP; g += 2) {
            const Line pair[2] = {lines[first_view + g], lines[first_view + g + 1]};
            const float2 pair_slopes = *reinterpret_cast<const float2*>(slopes + first_view + g);
#pragma unroll
            for (int tile = 0; tile < TILES * TILES; ++tile)
                add_views<WINDOW, SNAPS>(sums[tile], pair, pair_slopes, job.snapping_term, warp_x + tile % TILES * TILE, warp_y + tile / TILES * TILE,
                                  lane_address + (first_view % (2 * GROUP) + g) * VIEW_BYTES);
            // Here its latency is hidden.
            if (g == FETCH_AT) fetch_group(first_view + GROUP);
        }
    }

#pragma unroll
    for (int tile = 0; tile < TILES * TILES; ++tile)
        store_products(job, make_int3(first.x + warp_x + tile % TILES * TILE, first.y + warp_y + tile / TILES * TILE, first.z), sums[tile]);
}

#define KERNEL(name, window, group, snaps) \
    extern "C" __global__ void __launch_bounds__(THREADS, 1) name(const Backprojection job) { backproject<window, group, snaps>(job); }

KERNEL(backproject_tensor_40, 40, 8, false)
KERNEL(backproject_tensor_56, 56, 4, false)
KERNEL(backproject_tensor_snapped, 56, 4, true)
