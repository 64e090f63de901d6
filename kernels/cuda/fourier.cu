// Backprojection in Fourier space: the steps around the transforms. Up to 32 pairs of slices lie in the lanes of a warp,
// so that they share the gridding weights.
#include "fourier.cuh"

// Launched with x along a line, y over pairs and z over the views of a batch.
extern "C" __global__ void __launch_bounds__(THREADS) load_lines(const Gridding job) {
    const int column = blockIdx.x * THREADS + threadIdx.x, view = job.first_view + blockIdx.z;
    if (column >= job.period) return;
    auto value = [&](int slice) {
        float sum = 0.f;
        visit_rows(job, view, slice, column, [&](const float* pixel, float weight) { sum = fmaf(__ldg(pixel), weight, sum); });
        return sum;
    };
    const int slice = job.first_slice + 2 * blockIdx.y;
    job.lines[((size_t)blockIdx.z * job.pairs + blockIdx.y) * job.period + column] = make_float2(value(slice), value(slice + 1));
}

// Shifts each spectrum, blurs it, and turns it so that pairs come last.
// Launched with x over runs of 32 frequencies and z over the views of a batch.
extern "C" __global__ void __launch_bounds__(THREADS) weigh_spectra(const Gridding job) {
    __shared__ float2 tile[32][33];
    const int lane = threadIdx.x % 32, view = job.first_view + blockIdx.z, first = blockIdx.x * 32;
    const int frequency = first + lane - job.period / 2;
    const float2 factor = factor_of(job, job.spokes[view], frequency);
    for (int pair = threadIdx.x / 32; pair < job.pairs && first + lane < job.period; pair += WARPS)
        tile[pair][lane] = times(job.lines[((size_t)blockIdx.z * job.pairs + pair) * job.period + frequency + (frequency < 0 ? job.period : 0)], factor);
    __syncthreads();
    for (int k = threadIdx.x / 32; k < 32 && first + k < job.period && lane < job.pairs; k += WARPS)
        job.samples[((size_t)view * job.period + first + k) * job.pairs + lane] = tile[lane][k];
}

constexpr int TILE = 4, GROUP = 32 / (2 * TILE);

// The samples of one view that come near a tile.
struct Run {
    int first, count;
    float start[2], step[2];  // in cells from the tile's corner
};

__device__ __forceinline__ Run find_run(const Gridding& job, int view, const int (&corner)[2]) {
    const float2 inverse = __ldg(job.inverse_steps + view);
    float low = 1 - job.period / 2, high = job.period / 2 - 1;
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
        const float enters = (corner[axis] - job.reach) * (axis ? inverse.y : inverse.x);
        const float leaves = (corner[axis] + (TILE - 1) + job.reach) * (axis ? inverse.y : inverse.x);
        low = fmaxf(low, fminf(enters, leaves));
        high = fminf(high, fmaxf(enters, leaves));
    }
    Run run = {};
    if (ceilf(low) > high) return run;
    run.first = __float2int_ru(low);
    run.count = __float2int_rd(high) + 1 - run.first;
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
        run.start[axis] = run.first * job.spokes[view].step[axis] - corner[axis];
        run.step[axis] = job.spokes[view].step[axis];
    }
    return run;
}

// The warp finds the weights of GROUP samples at once, one to a lane; then each lane applies them all to its own pair.
__device__ __forceinline__ void add_run(const Gridding& job, float2 (&sums)[TILE][TILE], int view, const Run& own, int owner, float4* weights) {
    auto shared = [&](auto value) { return __shfl_sync(~0u, value, owner); };
    const int lane = threadIdx.x % 32, count = shared(own.count), is_y = lane / TILE % 2;
    const float start_x = shared(own.start[0]), start_y = shared(own.start[1]), step_x = shared(own.step[0]), step_y = shared(own.step[1]);
    const float2* samples = job.samples + ((size_t)view * job.period + shared(own.first) + job.period / 2) * job.pairs + min(lane, job.pairs - 1);
    for (int first = 0; first < count; first += GROUP) {
        float2 values[GROUP];
#pragma unroll
        for (int k = 0; k < GROUP; ++k) values[k] = __ldg(samples + min(first + k, count - 1) * job.pairs);
        const float weight = kernel_at(job, fmaf(first + lane / (2 * TILE), is_y ? step_y : step_x, is_y ? start_y : start_x) - lane % TILE);
        __syncwarp();
        reinterpret_cast<float*>(weights)[lane] = weight;
        __syncwarp();
#pragma unroll
        for (int k = 0; k < GROUP; ++k) {
            if (first + k >= count) break;
            const float4 along_x = weights[2 * k], along_y = weights[2 * k + 1];
#pragma unroll
            for (int y = 0; y < TILE; ++y) {
                const float real = values[k].x * (&along_y.x)[y], imaginary = values[k].y * (&along_y.x)[y];
#pragma unroll
                for (int x = 0; x < TILE; ++x)
                    sums[y][x] = make_float2(fmaf(real, (&along_x.x)[x], sums[y][x].x), fmaf(imaginary, (&along_x.x)[x], sums[y][x].y));
            }
        }
    }
}

// A warp gathers a tile of the planes, and a block has 4 x 2 tiles. The busiest lie at both ends of y, so those go first.
__device__ __forceinline__ int2 own_tile(const Gridding& job) {
    const int warp = threadIdx.x / 32, turn = job.first_band + blockIdx.y;
    const int band = turn % 2 ? job.sides[1] / (2 * TILE) - 1 - turn / 2 : turn / 2;
    return make_int2((blockIdx.x * 4 + warp % 4) * TILE, (band * 2 + warp / 4) * TILE);
}

// Calls visit(first view, this lane's run) for the views in turns of 32. The planes repeat in both directions.
template <class Visit>
__device__ __forceinline__ void visit_runs(const Gridding& job, int2 tile, Visit visit) {
    auto first_copy = [&](int place, int axis) { return place - (int)((place + TILE + job.reach + job.furthest[axis]) / job.sides[axis]) * job.sides[axis]; };
    const int lane = threadIdx.x % 32;
    for (int y = first_copy(tile.y, 1); y - job.reach < job.furthest[1]; y += job.sides[1])
        for (int x = first_copy(tile.x, 0); x - job.reach < job.furthest[0]; x += job.sides[0])
            for (int first_view = 0; first_view < job.views; first_view += 32)
                visit(first_view, first_view + lane < job.views ? find_run(job, first_view + lane, {x, y}) : Run{});
}

__device__ __forceinline__ void store_tile(const Gridding& job, int pair, int2 tile, const float2 (&sums)[TILE][TILE]) {
#pragma unroll
    for (int y = 0; y < TILE; ++y)
#pragma unroll
        for (int x = 0; x < TILE; x += 2)
            *reinterpret_cast<float4*>(job.planes + ((size_t)pair * job.sides[1] + tile.y + y) * job.sides[0] + tile.x + x) =
                make_float4(sums[y][x].x, sums[y][x].y, sums[y][x + 1].x, sums[y][x + 1].y);
}

extern "C" __global__ void __launch_bounds__(THREADS, 3) grid_samples(const Gridding job) {
    __shared__ float4 weights[WARPS][2 * GROUP];
    const int lane = threadIdx.x % 32;
    float2 sums[TILE][TILE] = {};
    visit_runs(job, own_tile(job), [&](int first_view, const Run& run) {
        for (unsigned owners = __ballot_sync(~0u, run.count > 0); owners; owners &= owners - 1)
            add_run(job, sums, first_view + __ffs(owners) - 1, run, __ffs(owners) - 1, weights[threadIdx.x / 32]);
    });
    if (lane < job.pairs) store_tile(job, lane, own_tile(job), sums);
}

// The same for the pair that z names. Each lane adds the samples of its own views.
extern "C" __global__ void __launch_bounds__(THREADS, 3) grid_one_pair(const Gridding job) {
    float2 sums[TILE][TILE] = {};
    visit_runs(job, own_tile(job), [&](int first_view, const Run& run) {
        const float2* samples = job.samples + ((size_t)(first_view + threadIdx.x % 32) * job.period + run.first + job.period / 2) * job.pairs + blockIdx.z;
        for (int k = 0; k < run.count; ++k) {
            const float2 value = __ldg(samples + k * job.pairs);
            float along_x[TILE];
#pragma unroll
            for (int x = 0; x < TILE; ++x) along_x[x] = kernel_at(job, fmaf(k, run.step[0], run.start[0]) - x);
#pragma unroll
            for (int y = 0; y < TILE; ++y) {
                const float along_y = kernel_at(job, fmaf(k, run.step[1], run.start[1]) - y);
#pragma unroll
                for (int x = 0; x < TILE; ++x)
                    sums[y][x] = make_float2(fmaf(value.x * along_y, along_x[x], sums[y][x].x), fmaf(value.y * along_y, along_x[x], sums[y][x].y));
            }
        }
    });
#pragma unroll
    for (int cell = 0; cell < TILE * TILE; ++cell)
#pragma unroll
        for (int distance = 16; distance; distance /= 2) {
            float2& sum = sums[cell / TILE][cell % TILE];
            sum = make_float2(sum.x + __shfl_xor_sync(~0u, sum.x, distance), sum.y + __shfl_xor_sync(~0u, sum.y, distance));
        }
    if (threadIdx.x % 32 == 0) store_tile(job, blockIdx.z, own_tile(job), sums);
}

// Launched with x along a row, y over rows and z over pairs.
extern "C" __global__ void __launch_bounds__(THREADS) crop_planes(const Gridding job) {
    const int x = blockIdx.x * THREADS + threadIdx.x, y = blockIdx.y, slice = job.first_slice + 2 * blockIdx.z;
    if (x >= job.nx || slice >= job.nz) return;
    const float2 value = job.planes[((size_t)blockIdx.z * job.sides[1] + wrapped(y, job.ny, job.sides[1])) * job.sides[0] + wrapped(x, job.nx, job.sides[0])];
    const float gain = job.gains[0][x] * job.gains[1][y];
    auto store = [&](int z, float part) {
        float& voxel = job.volume[((size_t)z * job.ny + y) * job.nx + x];
        voxel = part * gain + (job.add ? voxel : 0.f);
    };
    store(slice, value.x);
    if (slice + 1 < job.nz) store(slice + 1, value.y);
}
