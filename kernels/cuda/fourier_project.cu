// Projection in Fourier space: each step of `fourier.cu` transposed, in the opposite order.
#include "fourier.cuh"

// The voxel at a place of a plane, or one past the last.
__device__ __forceinline__ int unwrapped(int place, int count, int side) {
    const int index = place + count / 2;
    return min(index < side ? index : index - side, count);
}

// Launched with x along a plane's rows and y over them.
extern "C" __global__ void __launch_bounds__(THREADS) pad_planes(const Gridding job) {
    const int place = blockIdx.x * THREADS + threadIdx.x;
    if (place >= job.sides[0]) return;
    const int x = unwrapped(place, job.nx, job.sides[0]), y = unwrapped(blockIdx.y, job.ny, job.sides[1]);
    const bool inside = x < job.nx && y < job.ny;
    const float gain = inside ? job.gains[0][x] * job.gains[1][y] : 0.f;
    auto voxel = [&](int z) { return inside && z < job.nz ? __ldg(job.volume + ((size_t)z * job.ny + y) * job.nx + x) * gain : 0.f; };
#pragma unroll 4
    for (int pair = 0; pair < job.pairs; ++pair)
        job.planes[((size_t)pair * job.sides[1] + blockIdx.y) * job.sides[0] + place] =
            make_float2(voxel(job.first_slice + 2 * pair), voxel(job.first_slice + 2 * pair + 1));
}

// Copies the planes to `samples` as [y][x][pair], so that the pairs share each weight. cuFFT is ten times slower on that
// layout itself. Launched with x over runs of 32 cells and y over the planes' rows.
extern "C" __global__ void __launch_bounds__(THREADS) interleave_planes(const Gridding job) {
    __shared__ float2 tile[32][33];
    const int lane = threadIdx.x % 32, first = blockIdx.x * 32, count = min(32, job.sides[0] - first);
#pragma unroll 4
    for (int pair = threadIdx.x / 32; pair < job.pairs; pair += WARPS)
        if (lane < count) tile[pair][lane] = __ldg(job.planes + ((size_t)pair * job.sides[1] + blockIdx.y) * job.sides[0] + first + lane);
    __syncthreads();
    float2* cells = job.samples + ((size_t)blockIdx.y * job.sides[0] + first) * job.pairs;
    for (int index = threadIdx.x; index < count * job.pairs; index += THREADS) cells[index] = tile[index % job.pairs][index / job.pairs];
}

// A thread has one frequency of up to four pairs. Launched with x over the views of a batch, which read nearly the same
// cells, and y along a line.
template <int WIDTH>
__device__ __forceinline__ void interpolate(const Gridding& job) {
    constexpr int OWN_PAIRS = 4;
    const int sharers = (job.pairs + OWN_PAIRS - 1) / OWN_PAIRS, thread = blockIdx.y * THREADS + threadIdx.x, first_pair = thread % sharers;
    const int frequency = thread / sharers - job.period / 2;
    if (frequency >= job.period / 2) return;
    const Spoke& spoke = job.spokes[job.first_view + blockIdx.x];
    int first[2];
    float distance[2], along_x[WIDTH];
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
        const double at = frequency * spoke.step[axis];
        const int cell = __double2int_rd(at - WIDTH / 2) + 1, wrapped = cell % job.sides[axis];
        first[axis] = wrapped < 0 ? wrapped + job.sides[axis] : wrapped, distance[axis] = cell - at;
    }
    auto tap_place = [&](int axis, int tap) { return first[axis] + tap - (first[axis] + tap < job.sides[axis] ? 0 : job.sides[axis]); };
#pragma unroll
    for (int x = 0; x < WIDTH; ++x) along_x[x] = kernel_at(job, distance[0] + x);

    float2 sums[OWN_PAIRS] = {};
#pragma unroll 1
    for (int y = 0; y < WIDTH; ++y) {
        const float2* row = job.samples + (size_t)tap_place(1, y) * job.sides[0] * job.pairs + first_pair;
        const float along_y = kernel_at(job, distance[1] + y);
#pragma unroll
        for (int x = 0; x < WIDTH; ++x)
#pragma unroll
            for (int k = 0; k < OWN_PAIRS; ++k) {
                const float2 cell = first_pair + k * sharers < job.pairs ? __ldg(row + (tap_place(0, x) * job.pairs + k * sharers)) : float2{};
                const float weight = along_x[x] * along_y;
                sums[k] = make_float2(fmaf(cell.x, weight, sums[k].x), fmaf(cell.y, weight, sums[k].y));
            }
    }
    // The lowest frequency has no partner, and is left out.
    const float2 factor = frequency > -job.period / 2 ? factor_of(job, spoke, frequency) : float2{};
#pragma unroll
    for (int k = 0; k < OWN_PAIRS; ++k)
        if (const int pair = first_pair + k * sharers; pair < job.pairs)
            job.lines[((size_t)blockIdx.x * job.pairs + pair) * job.period + frequency + (frequency < 0 ? job.period : 0)] = times(sums[k], factor);
}

extern "C" __global__ void __launch_bounds__(THREADS) interpolate_6(const Gridding job) { interpolate<6>(job); }

extern "C" __global__ void __launch_bounds__(THREADS) interpolate_8(const Gridding job) { interpolate<8>(job); }

// Launched with x along a row, y over pairs and z over the views of a batch.
extern "C" __global__ void __launch_bounds__(THREADS) add_lines(const Gridding job) {
    const int column = blockIdx.x * THREADS + threadIdx.x, view = job.first_view + blockIdx.z, slice = job.first_slice + 2 * blockIdx.y;
    if (column >= job.columns) return;
    const float2 value = job.lines[((size_t)blockIdx.z * job.pairs + blockIdx.y) * job.period + column];
    visit_rows(job, view, slice, column, [&](float* pixel, float weight) { atomicAdd(pixel, value.x * weight); });
    visit_rows(job, view, slice + 1, column, [&](float* pixel, float weight) { atomicAdd(pixel, value.y * weight); });
}
