// Backprojection from an upright detector on tensor cores.
//
// A warp owns a tile of 4 x 4 voxel columns. They fall within 8 detector columns, so interpolating across those is a
// matrix product, for 8 slices at once. In each slice they also fall within half a row of the tile's centre, and so
// within a row of the row nearest to that. At an offset t from this row, linear interpolation is
//   middle + t (above − below) / 2 + |t| (above − 2 middle + below) / 2,
// which takes three products. A fourth gives t.
#include "approximate.cuh"
#include "shadow.cuh"
#include "tensor.cuh"

constexpr int TILE = 4, TILES = 4, WARPS = TILES * TILES, THREADS = 32 * WARPS, MAX_VIEWS = 256;
constexpr int GROUP_SLICES = 8, GROUPS = 16, GROUPS_PER_RUN = 4, DEPTH = GROUPS * GROUP_SLICES;

// A piece is 8 columns of a row. Each is followed by a copy that starts a column earlier, so that any pair of columns is
// an aligned word. The odd pitch puts eight rows in different banks.
constexpr int PIECE_COLUMNS = 8, PIECE_BYTES = 16, MAX_PIECES = 16, MAX_ROWS = 224, ROW_BYTES = (MAX_PIECES + 1) * PIECE_BYTES;

// How far from a tile's centre its voxels may fall. Where they spread further, each quarter of the tile has a pass.
constexpr float COLUMN_REACH = 3.f, ROW_REACH = 0.5f;
constexpr int WHOLE_TILE = 4;

// The pixels that a block sees of one view, and its map into them.
struct __align__(16) Window {
    float4 column, row, depth;
    int first_piece, first_row, pieces, rows;
};

struct Pass {
    unsigned char view, quarter;
};

// Returns the passes that the view needs.
__device__ __forceinline__ int find_window(const Backprojection& job, int view, int3 first_voxel, int slices, Window& window) {
    const LocalMap map = localize(job, view, first_voxel);
    const Shadow shadow = find_shadow(job, map, make_int3(TILES * TILE - 1, TILES * TILE - 1, slices - 1));
    if (!shadow.is_on_detector) return 0;

    const int first_column = (__float2int_rd(shadow.low.x - COLUMN_REACH) + map.anchor_column) & -PIECE_COLUMNS;
    window.first_piece = 2 * first_column / PIECE_COLUMNS;
    window.pieces = 2 * ((__float2int_rd(shadow.high.x - COLUMN_REACH) + map.anchor_column - first_column) / PIECE_COLUMNS + 2);
    window.first_row = __float2int_rd(shadow.low.y - 0.5f) + map.anchor_row;
    window.rows = __float2int_rd(shadow.high.y + 2.5f) + map.anchor_row - window.first_row;
    window.column = counted_from(map.column, map.depth, first_column - map.anchor_column);
    // Then the whole part of a position is the row below the nearest.
    window.row = counted_from(map.row, map.depth, window.first_row - map.anchor_row + 0.5f);
    window.depth = map.depth;

    auto spread = [&](float4 form, float low, float high) {
        auto at = [&](float place) { return fabsf(form.x - place * map.depth.x) + fabsf(form.y - place * map.depth.y); };
        return 0.501f * (TILE - 1) * fmaxf(at(low), at(high)) / shadow.nearest_depth;
    };
    // Beyond the detector every row is zero, and any offset will do.
    const float lowest = fmaxf(shadow.low.y, -2.f - map.anchor_row), highest = fminf(shadow.high.y, job.rows + 1.f - map.anchor_row);
    const float excess = fmaxf(spread(map.column, shadow.low.x, shadow.high.x) / COLUMN_REACH, spread(map.row, lowest, highest) / ROW_REACH);
    // The host works from bounds; exceeding them must be an error, never a wrong volume.
    if (window.pieces > MAX_PIECES || window.rows > job.window_rows || excess > TILE - 1) __trap();
    return excess > 1.f ? 4 : 1;
}

// The packed layout is [view][rows + 1][piece]. Its last row is zero, and stands in for all that is off the detector.
__device__ __forceinline__ void start_window_copy(const Backprojection& job, int view, const Window& window, bool is_wanted, unsigned to) {
    constexpr int ROWS_APART = THREADS / MAX_PIECES;
    const int piece = threadIdx.x % MAX_PIECES, line = threadIdx.x / MAX_PIECES;
    const unsigned pitch = 2 * (job.columns / PIECE_COLUMNS + 1), place = window.first_piece + piece;
    const unsigned first_row = place < pitch ? window.first_row + line : job.rows;
    const int rows = is_wanted && piece < window.pieces ? window.rows - line : 0;
    const uint4* from = static_cast<const uint4*>(job.images) + (view * (job.rows + 1) * pitch + min(place, pitch - 1));
    asm("" : "+l"(from));
    to += line * ROW_BYTES + piece * PIECE_BYTES;
    auto copy = [&](int row) {
        start_copy(to + row * ROW_BYTES, reinterpret_cast<const char*>(from) + (size_t)min(first_row + row, job.rows) * (pitch * PIECE_BYTES), row < rows);
    };
    constexpr int USUAL_ROWS = 5 * ROWS_APART;
    if (rows > USUAL_ROWS) {
#pragma unroll
        for (int row = USUAL_ROWS; row < MAX_ROWS; row += ROWS_APART) copy(row);
    }
#pragma unroll
    for (int row = 0; row < USUAL_ROWS; row += ROWS_APART) copy(row);
}

// Where a column of voxels falls.
struct Ray {
    float column, first_row, row_step, inverse_depth;

    __device__ __forceinline__ Ray(const Window& window, float x, float y) {
        auto at = [&](float4 form) { return fmaf(form.x, x, fmaf(form.y, y, form.w)); };
        inverse_depth = reciprocal(at(window.depth));
        column = at(window.column) * inverse_depth;
        first_row = at(window.row) * inverse_depth;
        row_step = window.row.z * inverse_depth;
    }
};

// The left-hand matrices of one tile in one pass, with a row for each voxel column, and where the tile's centre falls.
//
// t / 2 is the product of `offsets` with the halves 1024 + byte. The bytes are the two of the centre's fraction of a row,
// the slice's number, and zeros.
struct __align__(16) Tile {
    __half weights[TILE * TILE][8];
    uint4 offsets[TILE * TILE];
    struct __align__(16) Centre {
        unsigned first_row, row_step, group_step, address;
    } centre[4];  // for each lane of four
};

// Sixteen lanes each fill in one voxel column.
__device__ __forceinline__ void prepare_tile(Tile& tile, const Window& window, int quarter, int2 corner, float gain) {
    const int index = threadIdx.x % (TILE * TILE), x = index % TILE, y = index / TILE;
    const float2 centre = quarter == WHOLE_TILE ? make_float2(1.5f, 1.5f) : make_float2(quarter % 2 ? 2.5f : 0.5f, quarter / 2 ? 2.5f : 0.5f);
    const Ray middle(window, corner.x + centre.x, corner.y + centre.y), ray(window, corner.x + x, corner.y + y);
    const unsigned first_column = __float2int_rd(middle.column - COLUMN_REACH), before = __float2int_rd(ray.column);
    *reinterpret_cast<uint4*>(tile.weights[index]) = uint4{};
    if (quarter == WHOLE_TILE || quarter == x / 2 + y / 2 * 2) {
        const float weight = gain * ray.inverse_depth * ray.inverse_depth, after = weight * (ray.column - before);
        tile.weights[index][before - first_column] = weight - after;
        tile.weights[index][before - first_column + 1] = after;
    }

    constexpr float HIGH_BYTE = 0.5f / 256, LOW_BYTE = HIGH_BYTE / 256;
    const float per_slice = 0.5f * (ray.row_step - middle.row_step), first = 0.5f * (ray.first_row - middle.first_row);
    tile.offsets[index] = make_uint4(bits_of(__floats2half2_rn(HIGH_BYTE, LOW_BYTE)), bits_of(__floats2half2_rn(per_slice, -per_slice)),
                                     bits_of(__floats2half2_rn(first / 1024, -0.25f / 1024 - HIGH_BYTE - LOW_BYTE)), 0);
    // The lowest byte of a position counts slices.
    const unsigned step = __float2int_rn(middle.row_step * FIXED_ONE), word = (first_column + 1) / 2 + index;
    const unsigned address = (word / 4 * 2 + first_column % 2) * PIECE_BYTES + word % 4 * 4;
    if (index < 4) tile.centre[index] = {to_fixed(middle.first_row) & ~255u, (step + 128 & ~255u) + 1, (GROUP_SLICES * step + 128 & ~255u) + GROUP_SLICES, address};
}

extern __shared__ __align__(16) char shared_windows[];

// `meanwhile` runs after the first few groups, whose work hides its latency.
template <int RUNS, class Work>
__device__ __forceinline__ void add_pass(float (&sums)[GROUPS][4], const Tile& tile, unsigned window_address, Work meanwhile) {
    const int lane = threadIdx.x % 32, g = lane / 4, t = lane % 4;
    auto fragment = [&](const void* matrix, int half) { return static_cast<const unsigned*>(matrix)[32 * half + lane]; };
    const unsigned weights[2] = {fragment(tile.weights, 0), fragment(tile.weights, 1)};
    const unsigned offsets[2] = {fragment(tile.offsets, 0), fragment(tile.offsets, 1)};
    const unsigned identity = bits_of(__floats2half2_rn(g == 2 * t, g == 2 * t + 1)), bytes_to_take = t == 0 ? 0x5152 : t == 1 ? 0x5450 : 0x5454;
    const Tile::Centre centre = tile.centre[t];
    const unsigned address = window_address + centre.address, group_step = centre.group_step;
    unsigned row = centre.first_row + g * centre.row_step;
#pragma unroll
    for (int group = 0; group < RUNS * GROUPS_PER_RUN; ++group, row += group_step) {
        if (group == GROUPS_PER_RUN - 1) meanwhile();
        const char* at = shared_windows + advance(address, row, ROW_BYTES);
        auto pixels = [&](int k) { return *reinterpret_cast<const __half2*>(at + k * ROW_BYTES); };
        const __half2 below = pixels(0), middle = pixels(1), above = pixels(2);
        constexpr unsigned HALF_1024 = 0x6400;
        unsigned bytes;
        asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(row), "n"(HALF_1024), "r"(bytes_to_take));
        const HalfProduct offset = multiply(offsets, bytes), slope = multiply(weights, bits_of(__hsub2(above, below)));
        const HalfProduct bend = multiply(weights, bits_of(__hfma2(middle, __float2half2_rn(-2.f), __hadd2(above, below))));
        auto rest = [&](int k) { return bits_of(__hfma2(offset.rows[k], slope.rows[k], __hmul2(__habs2(offset.rows[k]), bend.rows[k]))); };
        multiply_add(sums[group], {weights[0], weights[1], rest(0), rest(1)}, bits_of(middle), identity);
    }
}

template <int RUNS>
__device__ __forceinline__ void backproject(const Backprojection& job, int3 first, const Window* windows, const Pass* passes, int count, Tile (&tiles)[3]) {
    const unsigned shared_base = __cvta_generic_to_shared(shared_windows), window_bytes = job.window_rows * ROW_BYTES;
    const int warp = threadIdx.x / 32, half_warp = threadIdx.x / 16 % 2;
    const int2 corner = make_int2(warp % TILES * TILE, warp / TILES * TILE);
    // Weights of at most 1 keep the products within halves at any magnification.
    const float gain = job.least_depth * job.least_depth;
    // The list goes on past its end, so that looking ahead needs no check.
    auto start_copy_of = [&](int pass, unsigned buffer) {
        start_window_copy(job, passes[pass].view, windows[passes[pass].view], pass < count, shared_base + buffer);
    };
    auto prepare = [&](int pass, Tile& tile) { prepare_tile(tile, windows[passes[pass].view], passes[pass].quarter, corner, gain); };

    float sums[GROUPS][4] = {};
    if (count) start_copy_of(0, 0), prepare(half_warp, tiles[half_warp]);
    auto after = [](int slot) { return slot == 2 ? 0 : slot + 1; };
#pragma unroll 1
    for (int pass = 0, slot = 0, buffer = 0; pass < count; ++pass, slot = after(slot), buffer ^= window_bytes) {
        finish_copies();
        // Half warps prepare the next two passes. The warps of a scheduler take turns, so that it always has work.
        if ((pass + warp / 4) & 1) prepare(pass + 1 + half_warp, tiles[half_warp ? after(after(slot)) : after(slot)]);
        add_pass<RUNS>(sums, tiles[slot], buffer, [&] { start_copy_of(pass + 1, buffer ^ window_bytes); });
    }
    store_products(job, make_int3(first.x + corner.x, first.y + corner.y, first.z), sums, 1.f / gain);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) backproject_upright_tensor(const Backprojection job) {
    __shared__ Window windows[MAX_VIEWS];
    __shared__ unsigned char pass_counts[MAX_VIEWS];
    __shared__ Pass passes[4 * MAX_VIEWS + 2];
    __shared__ Tile tiles[WARPS][3];
    if (is_unwanted(job)) return;
    const int3 first = make_int3(blockIdx.x * TILES * TILE, blockIdx.y * TILES * TILE, blockIdx.z * DEPTH);
    const int view = threadIdx.x, runs = (min(job.nz - first.z, DEPTH) - 1) / (GROUPS_PER_RUN * GROUP_SLICES) + 1;
    const int own = view < job.views ? find_window(job, view, first, runs * GROUPS_PER_RUN * GROUP_SLICES, windows[view]) : 0;
    if (view < job.views) pass_counts[view] = own;
    __syncthreads();
    int count = 0;
    for (int other = 0; other < job.views; count += pass_counts[other++])
        if (other == view)
            for (int k = 0; k < own; ++k) passes[count + k] = {(unsigned char)view, (unsigned char)(own == 1 ? WHOLE_TILE : k)};
    __syncthreads();
    if (count && view < 2) passes[count + view] = passes[0];
    __syncthreads();

    Tile(&own_tiles)[3] = tiles[threadIdx.x / 32];
    if (runs == 1) backproject<1>(job, first, windows, passes, count, own_tiles);
    if (runs == 2) backproject<2>(job, first, windows, passes, count, own_tiles);
    if (runs == 3) backproject<3>(job, first, windows, passes, count, own_tiles);
    if (runs == 4) backproject<4>(job, first, windows, passes, count, own_tiles);
}
