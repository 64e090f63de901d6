// The exact transpose of forward projection for a cone beam whose detector columns are parallel to z.
//
// The rays of a detector column then lie in one upright plane. A warp owns a column of voxels, finds the few detector
// columns that pass within a voxel of it, and gathers their rows.
#include "floor_magic.cuh"
#include "joseph.cuh"

constexpr int WARPS_X = 8, WARPS_Y = 2, THREADS = WARPS_X * WARPS_Y * 32, PER_LANE = 8, DEPTH = 32 * PER_LANE;

// Zero rows at each end of a packed column; also the most rows that one voxel can touch.
constexpr int PAD = 8;

struct Gathering {
    Box box;
    const Rays* rays;
    const float* projections;
    float* packed;  // [view][column][rows + 2 * PAD], times each ray's length per slab
    float* volume;
    int views, rows, columns;
    int candidates;  // no voxel is touched by more columns of one view
    int add;
    float scale;
};
static_assert(sizeof(Gathering) == SIZE_OF_GATHERING);

extern "C" __global__ void __launch_bounds__(256) pack_upright(const Gathering job) {
    __shared__ float tile[32][33];
    const Rays& rays = job.rays[blockIdx.z];
    const int lane = threadIdx.x % 32, first_column = blockIdx.x * 32, first_row = blockIdx.y * 32 - PAD;
    for (int line = threadIdx.x / 32; line < 32; line += 8) {
        const int row = first_row + line, column = first_column + lane;
        tile[line][lane] = 0.f;
        if ((unsigned)row >= job.rows || column >= job.columns) continue;
        const Xyz direction = rays.direction.at(row, column);
        const float length = slab_length(job.box, direction, 1.f / (float)direction[dominant_axis(direction)]);
        tile[line][lane] = job.projections[(rays.image * job.rows + row) * job.columns + column] * (length * job.scale);
    }
    __syncthreads();
    for (int line = threadIdx.x / 32; line < 32; line += 8)
        if (first_column + line < job.columns && first_row + lane < job.rows + PAD)
            job.packed[((size_t)blockIdx.z * job.columns + first_column + line) * (job.rows + 2 * PAD) + first_row + PAD + lane] = tile[lane][line];
}

// How one detector column passes a column of voxels. Rows are counted from an anchor, to keep floats precise.
struct __align__(16) Crossing {
    float lowest, rows_per_voxel;  // the first voxel's hat starts at row `lowest`
    float weight, fall_per_row;    // the hat's height, and its slope
    const float* pixels;
    int anchor, taps;
};

__device__ __forceinline__ bool find_crossing(const Gathering& job, int view, int candidate, int3 voxel, Crossing& crossing) {
    const Rays& rays = job.rays[view];
    const OverDetector& beam = rays.direction;
    const Xyz to_voxel = {voxel.x - rays.origin.first.x, voxel.y - rays.origin.first.y, voxel.z - rays.origin.first.z};
    auto cross = [&](Xyz direction) { return to_voxel.x * direction.y - to_voxel.y * direction.x; };
    const double miss_at_first = cross(beam.first), miss_per_column = cross(beam.per_column);
    const float shadow = fminf(fmaxf(-(float)miss_at_first / (float)miss_per_column, -1e6f), 1e6f);
    const int column = __float2int_ru(shadow - 0.5f * job.candidates) + candidate;
    if ((unsigned)column >= job.columns) return false;

    const Xyz direction = beam.at(0, column);
    const int axis = dominant_axis({direction.x, direction.y, 0.});
    crossing.weight = 1.f - fabsf((float)(miss_at_first + column * miss_per_column) / (float)direction[axis]);
    const double rows_per_voxel = direction[axis] / (to_voxel[axis] * beam.per_row.z);
    const double lowest = to_voxel.z * rows_per_voxel - direction.z / beam.per_row.z - fabs(rows_per_voxel);
    const float reach = fabsf(rows_per_voxel);
    if (!(crossing.weight > 0.f && fabs(lowest - 0.5 * job.rows) < 0.5 * job.rows + (DEPTH + 2) * reach)) return false;
    crossing.lowest = lowest - floor(lowest);
    crossing.anchor = __double2int_rd(lowest) + 1 + PAD - __float_as_int(FLOOR_MAGIC);
    crossing.rows_per_voxel = rows_per_voxel;
    crossing.fall_per_row = crossing.weight / reach;
    crossing.taps = min(__float2int_ru(2.f * reach), PAD);
    crossing.pixels = job.packed + ((size_t)view * job.columns + column) * (job.rows + 2 * PAD);
    return true;
}

__device__ __forceinline__ void add_crossing(float (&sums)[PER_LANE], const Crossing crossing, int rows) {
    const float* pixels[PER_LANE];
    float fall[PER_LANE];
#pragma unroll
    for (int k = 0; k < PER_LANE; ++k) {
        const float lowest = fmaf(threadIdx.x % 32 + 32 * k, crossing.rows_per_voxel, crossing.lowest);
        const float floored = __fadd_rd(lowest, FLOOR_MAGIC);
        // A row before the padding wraps round, and so is clamped to the zeros after the column.
        pixels[k] = crossing.pixels + min(__float_as_uint(floored) + crossing.anchor, rows + PAD);
        fall[k] = fmaf(floored - (FLOOR_MAGIC - 1.f) - lowest, crossing.fall_per_row, -crossing.weight);
    }
    auto add_tap = [&](int tap) {
#pragma unroll
        for (int k = 0; k < PER_LANE; ++k)
            sums[k] = fmaf(__ldg(pixels[k] + tap), __saturatef(crossing.weight - fabsf(fmaf(tap, crossing.fall_per_row, fall[k]))), sums[k]);
    };
    if (crossing.taps <= 2) {
        add_tap(0), add_tap(1);
    } else {
        add_tap(0), add_tap(1), add_tap(2);
#pragma unroll 1
        for (int tap = 3; tap < crossing.taps; ++tap) add_tap(tap);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) adjoint_upright(const Gathering job) {
    __shared__ Crossing crossings[THREADS / 32][32];
    __shared__ float columns[THREADS / 32][DEPTH + 2];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    auto place = [](int warp, int z) {
        return make_int3(blockIdx.x * WARPS_X + warp % WARPS_X, blockIdx.y * WARPS_Y + warp / WARPS_X, blockIdx.z * DEPTH + z);
    };
    float sums[PER_LANE] = {};
    for (int first = 0; first < job.views * job.candidates; first += 32) {
        const int view = (first + lane) / job.candidates;
        Crossing crossing;
        const bool crosses = view < job.views && find_crossing(job, view, (first + lane) % job.candidates, place(warp, 0), crossing);
        const unsigned found = __ballot_sync(~0u, crosses);
        if (crosses) crossings[warp][__popc(found & (1u << lane) - 1)] = crossing;
        // Keeping the warps together lets them share the cached rows.
        __syncthreads();
#pragma unroll 1
        for (int index = 0; index < __popc(found); ++index) add_crossing(sums, crossings[warp][index], job.rows);
        __syncwarp();
    }

#pragma unroll
    for (int k = 0; k < PER_LANE; ++k) columns[warp][lane + 32 * k] = sums[k];
    __syncthreads();
    const int nx = job.box.sides.x, ny = job.box.sides.y, nz = job.box.sides.z, owner = threadIdx.x % (THREADS / 32);
    for (int z = threadIdx.x / (THREADS / 32); z < DEPTH; z += 32)
        if (const int3 voxel = place(owner, z); voxel.x < nx && voxel.y < ny && voxel.z < nz) {
            float& to = job.volume[((size_t)voxel.z * ny + voxel.y) * nx + voxel.x];
            to = columns[owner][z] + (job.add ? to : 0.f);
        }
}
