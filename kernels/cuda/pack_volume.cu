// Turns a plain [z][y][x] volume into the layouts that the projection kernels read, borders included, and back.
#include <cuda_fp16.h>

#include "half_scale.cuh"
#include "members.cuh"

constexpr int BORDER = 2, TILE = 32, THREADS = 256;

struct VolumePacking {
    float* volume;
    void* packed;
    const unsigned* largest_bits;
    size_t x_stride, y_stride, z_stride;  // of the packed copy
    double first_z, z_per_row;            // where the detector's rows lie, for cells
    int nx, ny, nz;
    int add;  // when unpacking
    int members;
};
static_assert(sizeof(VolumePacking) == SIZE_OF_VOLUME_PACKING);

__device__ __forceinline__ float voxel(const VolumePacking& job, int x, int y, int z) {
    const bool inside = (unsigned)x < job.nx && (unsigned)y < job.ny && (unsigned)z < job.nz;
    return inside ? __ldg(job.volume + ((size_t)z * job.ny + y) * job.nx + x) : 0.f;
}

// A block turns a tile of x and a second axis: z if the packed copy is contiguous in z, and otherwise y.
template <class Texel, class Convert>
__device__ __forceinline__ void pack_texels(const VolumePacking& job, Convert convert) {
    __shared__ float tile[TILE + 1][TILE + 1];
    auto place = [&](int x, int second) {
        x += blockIdx.x * TILE, second += blockIdx.y * TILE;
        return job.z_stride == 1 ? make_int3(x, blockIdx.z, second) : make_int3(x, second, blockIdx.z);
    };
#pragma unroll
    for (int k = 0; k < 5; ++k)
        if (const int at = threadIdx.x + k * THREADS; at < (TILE + 1) * (TILE + 1)) {
            const int3 from = place(at % (TILE + 1), at / (TILE + 1));
            tile[at / (TILE + 1)][at % (TILE + 1)] = voxel(job, from.x - BORDER, from.y - BORDER, from.z - BORDER);
        }
    __syncthreads();
    const bool along_x = job.x_stride == 1;
    for (int line = threadIdx.x / TILE; line < TILE; line += THREADS / TILE) {
        const int x = along_x ? threadIdx.x % TILE : line, second = along_x ? line : threadIdx.x % TILE;
        const int3 to = place(x, second);
        if (to.x < job.nx + 2 * BORDER && to.y < job.ny + 2 * BORDER && to.z < job.nz + 2 * BORDER)
            static_cast<Texel*>(job.packed)[to.x * job.x_stride + to.y * job.y_stride + to.z * job.z_stride] =
                convert(tile[second][x], tile[second + !along_x][x + along_x]);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_rays_f32(const VolumePacking job) {
    pack_texels<float>(job, [](float value, float) { return value; });
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_rays_f16(const VolumePacking job) {
    const float scale = scale_to_halves(*job.largest_bits);
    pack_texels<__half2>(job, [=](float value, float next) {
        return __floats2half2_rn(0.5f * (value * scale + next * scale), next * scale - value * scale);
    });
}

// The half of the volume below the middle of y, contiguous in z. A texel holds a voxel and those that turns about the
// middle take it to. The middle plane of an odd volume is in both halves, so it counts half.
template <int TURNS>
__device__ __forceinline__ void pack_turns(const VolumePacking& job) {
    constexpr int SIDE = 8;
    __shared__ __align__(8) __half tile[SIDE][SIDE][TILE + 1][TURNS];
    const int3 first = make_int3(blockIdx.x * SIDE - BORDER, blockIdx.y * SIDE - BORDER, blockIdx.z * TILE - BORDER);
    const int half_ny = (job.ny + 1) / 2, fast = threadIdx.x % SIDE, slow = threadIdx.x / SIDE % SIDE;
    const float scale = scale_to_halves(*job.largest_bits);
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn) {
        // Lanes run along the x of the voxels that they read.
        const int quarters = turn * 4 / TURNS, i = quarters % 2 ? slow : fast, j = quarters % 2 ? fast : slow;
        const int x = first.x + i, y = first.y + j, back_x = job.nx - 1 - x, back_y = job.ny - 1 - y;
        const int2 turned[4] = {{x, y}, {back_y, x}, {back_x, back_y}, {y, back_x}};
        const float share = y >= half_ny ? 0.f : y == back_y ? 0.5f * scale : scale;
#pragma unroll
        for (int z = threadIdx.x / (SIDE * SIDE); z < TILE; z += THREADS / (SIDE * SIDE))
            tile[j][i][z][turn] = share ? share * voxel(job, turned[quarters].x, turned[quarters].y, first.z + z) : 0.f;
    }
    __syncthreads();
    struct __align__(2 * TURNS) Texel { __half turns[TURNS]; };
    const int i = threadIdx.x / TILE, z = threadIdx.x % TILE;
    for (int j = 0; j < SIDE; ++j)
        if (first.x + i < job.nx + BORDER && first.y + j < half_ny + BORDER && first.z + z < job.nz + BORDER)
            static_cast<Texel*>(job.packed)[(first.x + i + BORDER) * job.x_stride + (first.y + j + BORDER) * job.y_stride + first.z + z + BORDER] =
                *reinterpret_cast<const Texel*>(tile[j][i][z]);
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_half_turns(const VolumePacking job) { pack_turns<2>(job); }

extern "C" __global__ void __launch_bounds__(THREADS) pack_quarter_turns(const VolumePacking job) { pack_turns<4>(job); }

extern "C" __global__ void __launch_bounds__(THREADS) unpack_rays(const VolumePacking job) {
    const int x = blockIdx.x * THREADS + threadIdx.x, y = blockIdx.y, z = blockIdx.z;
    if (x >= job.nx) return;
    float& to = job.volume[((size_t)z * job.ny + y) * job.nx + x];
    const size_t from = (x + BORDER) * job.x_stride + (y + BORDER) * job.y_stride + (z + BORDER) * job.z_stride;
    to = static_cast<const float*>(job.packed)[from] + (job.add ? to : 0.f);
}

// The volume at the height of a detector row. A row that sits on a slice reads that slice alone.
__device__ __forceinline__ float row_value(const VolumePacking& job, int x, int y, int row) {
    constexpr double ON_SLICE = 1e-6;
    const double z = job.first_z + row * job.z_per_row;
    const int below = __double2int_rd(fmin(z + ON_SLICE, (double)job.nz));
    const float fraction = z - below, value = voxel(job, x, y, below);
    return fraction < (float)ON_SLICE || below >= job.nz ? value : value * (1.f - fraction) + voxel(job, x, y, below + 1) * fraction;
}

// A block fills the eight cells of 32 voxel columns.
template <int ROWS, class Convert>
__device__ __forceinline__ void pack_cells(const VolumePacking& job, Convert convert) {
    const int x = blockIdx.x * TILE + threadIdx.x / 8, cell = threadIdx.x % 8, pitch = job.nx + 2 * BORDER;
    if (x >= pitch) return;
    float values[ROWS];
#pragma unroll
    for (int k = 0; k < ROWS; ++k) values[k] = row_value(job, x - BORDER, blockIdx.y - BORDER, (blockIdx.z * 8 + cell) * ROWS + k);
    static_cast<float4*>(job.packed)[(((size_t)blockIdx.z * gridDim.y + blockIdx.y) * pitch + x) * 8 + cell] = convert(values);
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_slices_f32(const VolumePacking job) {
    pack_cells<4>(job, [](const float* values) { return make_float4(values[0], values[1], values[2], values[3]); });
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_slices_f16(const VolumePacking job) {
    const float scale = scale_to_halves(*job.largest_bits);
    pack_cells<8>(job, [=](const float* values) { return eight_halves(values, scale); });
}

// For `project_tensor.cu`, whose slabs are those of x or of y. A thread packs 8 rows of a pair of voxels, and lanes run along x.
template <int SLAB_AXIS>
__device__ __forceinline__ void pack_pairs(const VolumePacking& job) {
    constexpr int ZERO_PAIRS = 8, ROWS = 8, LAYERS = 8;
    const int slabs = SLAB_AXIS ? job.ny : job.nx, pairs = ((SLAB_AXIS ? job.nx : job.ny) + 1) / 2 + 2 * ZERO_PAIRS;
    const int in_lanes = blockIdx.x * THREADS + threadIdx.x, slab = SLAB_AXIS ? blockIdx.y : in_lanes, pair = SLAB_AXIS ? in_lanes : blockIdx.y;
    if (slab >= slabs || pair >= pairs) return;
    float values[2 * ROWS];
#pragma unroll
    for (int k = 0; k < 2 * ROWS; ++k) {
        const int across = 2 * (pair - ZERO_PAIRS) + k % 2;
        values[k] = row_value(job, SLAB_AXIS ? across : slab, SLAB_AXIS ? slab : across, blockIdx.z * ROWS + k / 2);
    }
    const float scale = scale_to_halves(*job.largest_bits);
    float4* to = static_cast<float4*>(job.packed) + 2 * ((((size_t)(blockIdx.z / LAYERS) * slabs + slab) * LAYERS + blockIdx.z % LAYERS) * pairs + pair);
    to[0] = eight_halves(values, scale), to[1] = eight_halves(values + 8, scale);
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_pairs_of_y(const VolumePacking job) { pack_pairs<0>(job); }

extern "C" __global__ void __launch_bounds__(THREADS) pack_pairs_of_x(const VolumePacking job) { pack_pairs<1>(job); }

// A texel holds a voxel of four members. Launched with x and y over a tile of the packed slice z, borders included.
extern "C" __global__ void __launch_bounds__(THREADS) pack_members(const VolumePacking job) {
    // Squares of 4 x 8 read and write whole sectors, whichever of the two is contiguous.
    const int x = blockIdx.x * TILE + threadIdx.x / 32 % 4 * 8 + threadIdx.x % 8, z = blockIdx.z;
    const size_t texels = (size_t)(job.nx + 2 * BORDER) * (job.ny + 2 * BORDER) * (job.nz + 2 * BORDER);
    for (int y = blockIdx.y * TILE + threadIdx.x / 128 * 4 + threadIdx.x / 8 % 4; y < min((blockIdx.y + 1) * TILE, job.ny + 2 * BORDER); y += 8) {
        if (x >= job.nx + 2 * BORDER) return;
        const bool inside = (unsigned)(x - BORDER) < job.nx && (unsigned)(y - BORDER) < job.ny && (unsigned)(z - BORDER) < job.nz;
        const PlainMembers plain = {(size_t)job.nx * job.ny * job.nz, inside ? job.members : 0};
        const float* from = job.volume + ((long long)(z - BORDER) * job.ny + y - BORDER) * job.nx + x - BORDER;
        for (int group = 0; group < MEMBER_GROUPS; ++group)
            static_cast<float4*>(job.packed)[group * texels + x * job.x_stride + y * job.y_stride + z * job.z_stride] = plain.load(from, group);
    }
}
