// Backprojection in Fourier space: the steps around cuFFT. Two slices travel as one complex plane, and up to 32 such
// pairs lie in the lanes of a warp, so that they share the gridding weights.

// A view's spectrum lies on a line through the origin.
struct Spoke {
    double step[2];  // grid cells along x and y from one frequency to the next
    double turns;    // of phase from one frequency to the next, which moves the view's origin to the middle voxel
    double first_row, rows_per_slice;
};
static_assert(sizeof(Spoke) == SIZE_OF_SPOKE);

struct Gridding {
    const float* filtered;  // [view][rows][columns]
    const Spoke* spokes;
    const float2* inverse_steps;
    const float* table;     // the kernel from distance 0 to `reach`, and a zero
    const float* gains[2];  // undo the kernel's shading along x and y
    float2* lines;          // [view of the batch][pair][period]
    float2* samples;        // [view][frequency + period / 2][pair]
    float2* planes;         // [pair][sides[1]][sides[0]]
    float* volume;
    int first_view, views, rows, columns;
    int first_slice, pairs, period;
    int sides[2];
    int nx, ny, nz;
    int table_end;
    float reach, entries_per_cell;
    float furthest[2];  // no sample lies further from the origin
};
static_assert(sizeof(Gridding) == SIZE_OF_GRIDDING);

constexpr int THREADS = 256, WARPS = THREADS / 32;

// Launched with x along a line, y over pairs and z over the views of a batch.
extern "C" __global__ void __launch_bounds__(THREADS) load_lines(const Gridding job) {
    const int column = blockIdx.x * THREADS + threadIdx.x, view = job.first_view + blockIdx.z;
    if (column >= job.period) return;
    auto value = [&](int slice) {
        constexpr double ON_ROW = 1e-6;
        if (column >= job.columns || slice >= job.nz) return 0.f;
        auto pixel = [&](int row) { return (unsigned)row < job.rows ? job.filtered[((size_t)view * job.rows + row) * job.columns + column] : 0.f; };
        const double row = job.spokes[view].first_row + slice * job.spokes[view].rows_per_slice;
        const int below = __double2int_rd(fmin(row + ON_ROW, (double)job.rows));
        const float fraction = row - below;
        return fraction < (float)ON_ROW ? pixel(below) : pixel(below) * (1.f - fraction) + pixel(below + 1) * fraction;
    };
    const int slice = job.first_slice + 2 * blockIdx.y;
    job.lines[((size_t)blockIdx.z * job.pairs + blockIdx.y) * job.period + column] = make_float2(value(slice), value(slice + 1));
}

// Shifts each spectrum, blurs it as linear interpolation would, and turns it so that pairs come last.
// Launched with x over runs of 32 frequencies and z over the views of a batch.
extern "C" __global__ void __launch_bounds__(THREADS) weigh_spectra(const Gridding job) {
    __shared__ float2 tile[32][33];
    const int lane = threadIdx.x % 32, view = job.first_view + blockIdx.z, first = blockIdx.x * 32;
    const int frequency = first + lane - job.period / 2;
    const double turns = frequency * job.spokes[view].turns;
    const float cycles = (float)frequency / job.period, sinc = frequency ? sinpif(cycles) / (3.14159265f * cycles) : 1.f;
    float sine, cosine;
    sincospif(2. * (turns - rint(turns)), &sine, &cosine);
    for (int pair = threadIdx.x / 32; pair < job.pairs && first + lane < job.period; pair += WARPS) {
        const float2 value = job.lines[((size_t)blockIdx.z * job.pairs + pair) * job.period + frequency + (frequency < 0 ? job.period : 0)];
        const float gain = sinc * sinc / job.period;
        tile[pair][lane] = make_float2(gain * (value.x * cosine - value.y * sine), gain * (value.x * sine + value.y * cosine));
    }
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

__device__ __forceinline__ float kernel_at(const Gridding& job, float distance) {
    const float place = fminf(fabsf(distance) * job.entries_per_cell, job.table_end);
    const float* entry = job.table + (int)place;
    return fmaf(__ldg(entry + 1) - __ldg(entry), place - truncf(place), __ldg(entry));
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

// A warp gathers a tile of the planes, which repeat in both directions. A block has 4 x 2 tiles.
extern "C" __global__ void __launch_bounds__(THREADS, 3) grid_samples(const Gridding job) {
    __shared__ float4 weights[WARPS][2 * GROUP];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    // The busiest tiles lie at both ends of y, so those go first.
    const int band = blockIdx.y % 2 ? gridDim.y - 1 - blockIdx.y / 2 : blockIdx.y / 2;
    const int place[2] = {(int)(blockIdx.x * 4 + warp % 4) * TILE, (band * 2 + warp / 4) * TILE};
    auto first_copy = [&](int axis) {
        return place[axis] - (int)((place[axis] + TILE + job.reach + job.furthest[axis]) / job.sides[axis]) * job.sides[axis];
    };
    float2 sums[TILE][TILE] = {};
    for (int y = first_copy(1); y - job.reach < job.furthest[1]; y += job.sides[1])
        for (int x = first_copy(0); x - job.reach < job.furthest[0]; x += job.sides[0])
            for (int first_view = 0; first_view < job.views; first_view += 32) {
                const Run run = first_view + lane < job.views ? find_run(job, first_view + lane, {x, y}) : Run{};
                for (unsigned owners = __ballot_sync(~0u, run.count > 0); owners; owners &= owners - 1)
                    add_run(job, sums, first_view + __ffs(owners) - 1, run, __ffs(owners) - 1, weights[warp]);
            }
    if (lane >= job.pairs) return;
#pragma unroll
    for (int y = 0; y < TILE; ++y)
#pragma unroll
        for (int x = 0; x < TILE; x += 2)
            *reinterpret_cast<float4*>(job.planes + ((size_t)lane * job.sides[1] + place[1] + y) * job.sides[0] + place[0] + x) =
                make_float4(sums[y][x].x, sums[y][x].y, sums[y][x + 1].x, sums[y][x + 1].y);
}

// The middle voxel is at the planes' origin. Launched with x along a row, y over rows and z over pairs.
extern "C" __global__ void __launch_bounds__(THREADS) crop_planes(const Gridding job) {
    const int x = blockIdx.x * THREADS + threadIdx.x, y = blockIdx.y, slice = job.first_slice + 2 * blockIdx.z;
    if (x >= job.nx || slice >= job.nz) return;
    auto wrapped = [](int index, int count, int side) { return index - count / 2 + (index < count / 2 ? side : 0); };
    const float2 value = job.planes[((size_t)blockIdx.z * job.sides[1] + wrapped(y, job.ny, job.sides[1])) * job.sides[0] + wrapped(x, job.nx, job.sides[0])];
    const float gain = job.gains[0][x] * job.gains[1][y];
    float* to = job.volume + ((size_t)slice * job.ny + y) * job.nx + x;
    *to = value.x * gain;
    if (slice + 1 < job.nz) to[(size_t)job.ny * job.nx] = value.y * gain;
}
