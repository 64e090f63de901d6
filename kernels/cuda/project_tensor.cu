// Forward projection of a parallel beam whose rows share their weights, on tensor cores. It adds to its output.
//
// In one slab, a tile of 8 columns of 2 neighbouring views falls within 16 voxels, so
//   sums[ray, row] += weight[ray, voxel] * slab[voxel, row]
// is two m16n8k8 products for every 8 rows. Where the two views lie further apart, each has products of its own.
#include "half_scale.cuh"
#include "tensor.cuh"

constexpr int TILE_COLUMNS = 8, TILES = 2, WARPS_ACROSS = 2, WARPS = 16, LAYERS = 8, WINDOW_PAIRS = 8;

// Where a view's rays cross the slabs.
struct LevelRays {
    double first, per_column, per_slab;
    float length;
    int image;
};
static_assert(sizeof(LevelRays) == SIZE_OF_LEVEL_RAYS);

struct TensorSweep {
    // [64 rows][slab][8 rows][pair of voxels][row], with a window of zeros at both ends of the pairs. A word is a pair.
    const uint4* packed;
    const LevelRays* views;
    const unsigned* largest_bits;
    float* projections;
    int view_count, rows, columns, slabs;
    int pairs;  // with the zeros
    float scale;
};
static_assert(sizeof(TensorSweep) == SIZE_OF_TENSOR_SWEEP);

// The voxels that a tile reads in a slab, and where each view's first column falls among them.
struct __align__(16) Window {
    float first[2];
    unsigned offset;  // from the first of 32 slabs, or zero if it reads nothing
};

constexpr float NOWHERE = -1000.f;

// The second window is for a second view that does not fit in the first.
__device__ __forceinline__ void locate(const TensorSweep& job, const LevelRays (&views)[2], int column, int slab, Window& first, Window& second) {
    double at[2];
    int low[2], high[2];
#pragma unroll
    for (int k = 0; k < 2; ++k) {
        at[k] = fmin(fmax(views[k].first + column * views[k].per_column + slab * views[k].per_slab, -1e6), 1e6) + 2 * WINDOW_PAIRS;
        const double last = at[k] + (TILE_COLUMNS - 1) * views[k].per_column;
        low[k] = __double2int_rd(fmin(at[k], last)) >> 1, high[k] = __double2int_ru(fmax(at[k], last)) >> 1;
    }
    const bool both_fit = max(high[0], high[1]) - min(low[0], low[1]) < WINDOW_PAIRS;
    auto holding = [&](int pair, bool first_view, bool second_view) {
        const bool is_seen = slab < job.slabs && column < job.columns && pair > 0 && pair < job.pairs - WINDOW_PAIRS;
        const unsigned offset = is_seen ? 2 * (slab % 32 * LAYERS * job.pairs + pair) : 0;
        return Window{{first_view ? (float)(at[0] - 2 * pair) : NOWHERE, second_view ? (float)(at[1] - 2 * pair) : NOWHERE}, offset};
    };
    first = holding(both_fit ? min(low[0], low[1]) : low[0], true, both_fit);
    second = holding(both_fit ? 0 : low[1], false, true);
}

// A lane's part of a window, in 64 rows.
struct Fetched {
    uint4 words[2][2];
    float first[2];

    // `voxels` are the lane's places in the first slab, for each 32 rows.
    __device__ __forceinline__ Fetched(const Window window, const uint4* const (&voxels)[2]) : first{window.first[0], window.first[1]} {
#pragma unroll
        for (int k = 0; k < 4; ++k) words[k / 2][k % 2] = __ldg(voxels[k / 2] + window.offset + 8 * (k % 2));
    }

    // `own` is how far the lane's column lies past its first voxel in each view.
    __device__ __forceinline__ void add_to(float (&sums)[LAYERS][4], const float (&own)[2]) const {
        unsigned weights[4];
#pragma unroll
        for (int k = 0; k < 4; ++k) weights[k] = hat_pair(first[k % 2] + own[k % 2] - k / 2 * 8, 1.f);
        // One product over all 16 voxels would want its two words in neighbouring registers.
#pragma unroll
        for (int half = 0; half < 2; ++half)
#pragma unroll
            for (int layer = 0; layer < LAYERS; ++layer)
                multiply_add(sums[layer], {weights[2 * half], weights[2 * half + 1]}, (&words[layer / 4][half].x)[layer % 4]);
    }
};

// Launched with x over views, y over columns and z over groups of 64 rows.
extern "C" __global__ void __launch_bounds__(32 * WARPS, 1) project_tensor(const TensorSweep job) {
    __shared__ Window windows[WARPS][2 * 32 + 1][TILES];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, g = lane / 4, t = lane % 4;
    const int first_view = 2 * (blockIdx.x * (WARPS / WARPS_ACROSS) + warp / WARPS_ACROSS);
    const int first_column = (blockIdx.y * WARPS_ACROSS + warp % WARPS_ACROSS) * TILES * TILE_COLUMNS;
    auto view = [&](int k) -> const LevelRays& { return job.views[min(first_view + k, job.view_count - 1)]; };
    const float own[2] = {(float)(g * view(0).per_column) - 2 * t, (float)(g * view(1).per_column) - 2 * t};
    const size_t slab_length = 2 * LAYERS * job.pairs;
    // A quarter of a warp reads 128 bytes in a row.
    const uint4* voxels = job.packed + (size_t)blockIdx.z * job.slabs * slab_length + 2 * (g / 2 * job.pairs + t) + g % 2;

    float sums[TILES][LAYERS][4] = {};
    for (int first_slab = 0; first_slab < job.slabs; first_slab += 32, voxels += 32 * slab_length) {
        Window found[2][TILES];
#pragma unroll
        for (int tile = 0; tile < TILES; ++tile)
            locate(job, {view(0), view(1)}, first_column + tile * TILE_COLUMNS, first_slab + lane, found[0][tile], found[1][tile]);
        int count = 0;
#pragma unroll
        for (const auto& pair : found) {
            const bool is_seen = first_view < job.view_count && (pair[0].offset || pair[1].offset);
            const unsigned seen = __ballot_sync(~0u, is_seen), place = count + __popc(seen & (1u << lane) - 1);
            if (is_seen) windows[warp][place][0] = pair[0], windows[warp][place][1] = pair[1];
            count += __popc(seen);
        }
        if (lane == 0) windows[warp][count][0] = {};
        __syncwarp();

        // One tile's voxels are on their way while the other's are summed.
        const uint4* places[2] = {voxels, voxels + 8 * job.pairs};
        asm("" : "+l"(places[0]), "+l"(places[1]));
        Fetched first(windows[warp][0][0], places);
#pragma unroll 1
        for (int index = 0; index < count; ++index) {
            const Fetched second(windows[warp][index][1], places);
            first.add_to(sums[0], own);
            first = Fetched(windows[warp][index + 1][0], places);
            second.add_to(sums[1], own);
        }
        __syncwarp();
    }

    const float unscale = scale_from_halves(job.largest_bits);
#pragma unroll
    for (int entry = 0; entry < 4; ++entry) {
        if (first_view + entry / 2 >= job.view_count) return;
        const LevelRays& rays = view(entry / 2);
#pragma unroll
        for (int tile = 0; tile < TILES; ++tile)
#pragma unroll
            for (int layer = 0; layer < LAYERS; ++layer) {
                const int row = 64 * blockIdx.z + layer / 4 * 32 + 4 * (2 * t + entry % 2) + layer % 4, column = first_column + tile * TILE_COLUMNS + g;
                // No other thread of the launch has this pixel. An atomic addition does not wait for the old value.
                if (row < job.rows && column < job.columns)
                    atomicAdd(job.projections + ((size_t)rays.image * job.rows + row) * job.columns + column, sums[tile][layer][entry] * unscale * (rays.length * job.scale));
            }
    }
}
