// Parallel-beam backprojection of 64 slices at once on tensor cores.
//
// The slices share their interpolation weights, so backprojection is a matrix product:
//   volume[pixel, slice] += weight[pixel, bin] * sinogram[bin, slice].
// A tile of 4 x 4 pixels touches at most 8 bins of a view, so one m16n8k16 product serves 16 pixels, 2 views and
// 8 slices. Where voxels are coarse it touches up to 16, and a product serves one view. The weights are built in
// registers. The host checks that tiles and blocks fit their bins.
#include "backproject.cuh"
#include "cells.cuh"
#include "floor_magic.cuh"
#include "tensor.cuh"

constexpr int TILE = 4, TILES = 2;  // a warp owns TILES x TILES tiles
constexpr int WARPS_X = 4, WARPS_Y = 2, WARPS = WARPS_X * WARPS_Y, THREADS = WARPS * 32;
constexpr int BLOCK_X = WARPS_X * TILES * TILE, BLOCK_Y = WARPS_Y * TILES * TILE;
constexpr int LAYERS = 8, CELL_SLICES = 8, CELL_BYTES = 16;

// Positions in one view. A tile's lowest is that from which a hat of reach 1 would touch the same first bin.
struct Line {
    float per_x, per_y;
    float first_tile;  // the lowest position in the block's first tile, counted from the window's start
    float slope;
};

// How far a hat has fallen, counted from a tile's lowest position.
struct Fall {
    float per_x, per_y, at_first_pixel, slope;
};

// Where each of a warp's tiles starts in one view.
struct __align__(16) Starts {
    float falls[TILES * TILES];  // from its first bin to its lowest position
    unsigned bytes[TILES * TILES];
};

// Adds one view or two to a warp's tiles. `address` is this lane's row of the 8 x 8 matrices at bin 0.
template <int WINDOW, int VIEWS, bool SNAPS>
__device__ __forceinline__ void add_views(float (&sums)[TILES * TILES][LAYERS][4], const Fall* falls, const Starts* starts,
                                          float snapping_term, unsigned address) {
    const int lane = threadIdx.x & 31;
    const float pixel_x = lane >> 2 & 3, pixel_y = lane >> 4, first_bin = 2 * (lane & 3);
    const uint4 own_bytes = *reinterpret_cast<const uint4*>(starts[lane >> 3 & VIEWS - 1].bytes);
    unsigned weights[TILES * TILES][4];
#pragma unroll
    for (int k = 0; k < 2; ++k) {
        const float4 fall = *reinterpret_cast<const float4*>(falls + k % VIEWS), of_tiles = *reinterpret_cast<const float4*>(starts[k % VIEWS].falls);
        const float near = fmaf(pixel_x, fall.x, fmaf(pixel_y, fall.y, fmaf(-first_bin - k / VIEWS * 8, fall.w, fall.z))), far = fmaf(2.f, fall.y, near);
        auto place = [&](float fall) { return SNAPS ? snapped(fall, snapping_term) : fall; };
#pragma unroll
        for (int tile = 0; tile < TILES * TILES; ++tile) {
            weights[tile][2 * k] = hat_pair(place((&of_tiles.x)[tile] + near), fall.w);
            weights[tile][2 * k + 1] = hat_pair(place((&of_tiles.x)[tile] + far), fall.w);
        }
    }
#pragma unroll
    for (int tile = 0; tile < TILES * TILES; ++tile)
#pragma unroll
        for (int layer = 0; layer < LAYERS; layer += 2) {
            unsigned b[4];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                         : "r"(address + (&own_bytes.x)[tile] + layer * WINDOW * CELL_BYTES));
            multiply_add(sums[tile][layer], weights[tile], b[0], b[1]);
            multiply_add(sums[tile][layer + 1], weights[tile], b[2], b[3]);
        }
}

// WINDOW bins hold all that a block reads of one view; GROUP views are fetched while the GROUP before are summed.
template <int WINDOW, int GROUP, int VIEWS, bool SNAPS>
__device__ __forceinline__ void backproject(const Backprojection& job) {
    constexpr int VIEW_BYTES = LAYERS * WINDOW * CELL_BYTES, MAX_VIEWS = 128 * GROUP;
    extern __shared__ uint4 windows[];  // [2][GROUP][LAYERS][WINDOW]
    __shared__ __align__(16) Line lines[MAX_VIEWS];
    __shared__ __align__(16) Fall falls[MAX_VIEWS];
    __shared__ Starts starts[WARPS][2][GROUP];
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
        const float tile_low = (TILE - 1) * (back_x + back_y) + 1.f - reach, column = start + map.anchor_column;
        const bool seen = view < job.views && column > -WINDOW && column < job.columns;
        const float slope = 1.f / reach;
        lines[view] = seen ? Line{map.column.x, map.column.y, map.column.w - start + tile_low, slope} : Line{};
        falls[view] = {map.column.x * slope, map.column.y * slope, -tile_low * slope, slope};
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

    // A lane finds where one tile starts in one view.
    const int warp_x = warp % WARPS_X * TILES * TILE, warp_y = warp / WARPS_X * TILES * TILE;
    auto locate_group = [&](int first_view) {
        const int tile = lane % (TILES * TILES), view = lane / (TILES * TILES) % GROUP;
        const Line line = lines[min(first_view + view, padded_views - 1)];
        const float low = line.first_tile + (warp_x + tile % TILES * TILE) * line.per_x + (warp_y + tile / TILES * TILE) * line.per_y;
        const float floored = __fadd_rd(low, FLOOR_MAGIC);
        Starts& own = starts[warp][first_view / GROUP % 2][view];
        if (lane >= GROUP * TILES * TILES) return;
        own.falls[tile] = (low - (floored - FLOOR_MAGIC)) * line.slope;
        own.bytes[tile] = (__float_as_uint(floored) - __float_as_uint(FLOOR_MAGIC)) * CELL_BYTES;
    };

    const unsigned lane_address = shared_base + (lane & 8 ? (VIEWS == 2 ? VIEW_BYTES : 8 * CELL_BYTES) : 0) + ((lane >> 4) * WINDOW + (lane & 7)) * CELL_BYTES;
    float sums[TILES * TILES][LAYERS][4] = {};
    fetch_group(0), locate_group(0);
    for (int first_view = 0; first_view < job.views; first_view += GROUP) {
        finish_copies();
#pragma unroll
        for (int g = 0; g < GROUP; g += VIEWS) {
            add_views<WINDOW, VIEWS, SNAPS>(sums, falls + first_view + g, starts[warp][first_view / GROUP % 2] + g, job.snapping_term,
                                     lane_address + (first_view % (2 * GROUP) + g) * VIEW_BYTES);
            // Here their latency is hidden.
            if (g == 0) fetch_group(first_view + GROUP), locate_group(first_view + GROUP);
        }
    }

#pragma unroll
    for (int tile = 0; tile < TILES * TILES; ++tile)
        store_products(job, make_int3(first.x + warp_x + tile % TILES * TILE, first.y + warp_y + tile / TILES * TILE, first.z), sums[tile]);
}

#define KERNEL(name, window, group, views, snaps) \
    extern "C" __global__ void __launch_bounds__(THREADS, 1) name(const Backprojection job) { backproject<window, group, views, snaps>(job); }

KERNEL(backproject_tensor_40, 40, 8, 2, false)
KERNEL(backproject_tensor_56, 56, 4, 2, false)
KERNEL(backproject_tensor_80, 80, 4, 1, false)
KERNEL(backproject_tensor_120, 120, 4, 1, false)
KERNEL(backproject_tensor_snapped, 56, 4, 2, true)
