// Filters detector rows: in one kernel if a padded row fits shared memory, and otherwise in steps around cuFFT, which are
// launched with x along a row and y over a run of rows.
#include "fft.cuh"

// A pixel's weight is dot(moment, ray) / |ray|, where ray = first_ray + column * per_column + row * per_row.
struct ViewWeights {
    float3 first_ray, per_column, per_row, moment;
    float shear;  // rows climbed per column by the lines that are filtered
};
static_assert(sizeof(ViewWeights) == SIZE_OF_VIEW_WEIGHTS);

struct Filtering {
    const float* projections;   // [view][input_rows][columns]
    const ViewWeights* views;
    const float* redundancy;    // [view][columns] in the middle row, or null
    const float* axis_shifts;   // [input_rows]: columns by which the axis lies past its place in the middle row
    const float* response;      // [length / 2 + 1]
    float* padded;              // [line][length]
    float2* spectra;            // [line][length / 2 + 1]
    float* filtered;            // [view][rows][filtered_columns]
    size_t first_line;          // counts through [view][rows]
    int view_count, input_rows, columns;
    int first_row, rows;
    int margin, filtered_columns;  // the filtered row starts `margin` columns before the detector
    int length;
    int pad_with_edges;
    int aligns_rows;  // each row is moved by its axis shift
};
static_assert(sizeof(Filtering) == SIZE_OF_FILTERING);

constexpr int PER_THREAD = 4;

__device__ __forceinline__ int place_in_row(int k) { return (blockIdx.x * PER_THREAD + k) * blockDim.x + threadIdx.x; }

__device__ __forceinline__ float weighted(const Filtering& job, int view, const ViewWeights& weights, int row, int column, float value) {
    const float x = weights.first_ray.x + column * weights.per_column.x + row * weights.per_row.x;
    const float y = weights.first_ray.y + column * weights.per_column.y + row * weights.per_row.y;
    const float z = weights.first_ray.z + column * weights.per_column.z + row * weights.per_row.z;
    value *= (weights.moment.x * x + weights.moment.y * y + weights.moment.z * z) * rsqrtf(x * x + y * y + z * z);
    if (!job.redundancy) return value;
    const float shift = -job.axis_shifts[row], whole = floorf(shift);
    auto share = [&](int at) { return __ldg(job.redundancy + (size_t)view * job.columns + min(max(at, 0), job.columns - 1)); };
    const float before = share(column + (int)whole);
    return value * fmaf(share(column + (int)whole + 1) - before, shift - whole, before);
}

__device__ __forceinline__ const float* pixel_at(const Filtering& job, int view, int row, int column) {
    return job.projections + (size_t)view * job.input_rows * job.columns + column + min(max(row, 0), job.input_rows - 1) * job.columns;
}

// The rows by which a filtered line lies above its own row at a column.
__device__ __forceinline__ double climb_at(const Filtering& job, const ViewWeights& weights, int column) { return weights.shear * (column - 0.5 * (job.columns - 1)); }

__device__ __forceinline__ float weighted_pixel(const Filtering& job, int view, const ViewWeights& weights, int row, int column) {
    float value;
    if (weights.shear == 0.f) {
        value = __ldg(pixel_at(job, view, row, column));
    } else {
        const double climb = climb_at(job, weights, column), whole = floor(climb);
        const float below = __ldg(pixel_at(job, view, row + (int)whole, column));
        value = fmaf(__ldg(pixel_at(job, view, row + (int)whole + 1, column)) - below, climb - whole, below);
    }
    return weighted(job, view, weights, row, column, value);
}

// The transform wraps round, so the padding's first half follows the last column and its second precedes the first.
__device__ __forceinline__ bool follows_last_column(const Filtering& job, int at) { return at < (job.length + job.columns) / 2; }

// Where in the padded row a column of the filtered one is.
__device__ __forceinline__ int padded_place(const Filtering& job, int column) { return column - job.margin + (column < job.margin ? job.length : 0); }

// The factor on a frequency from 0 to the length.
__device__ __forceinline__ float2 response_at(const Filtering& job, int frequency, float shift) {
    const int from_zero = 2 * frequency > job.length ? frequency - job.length : frequency;
    const float gain = __ldg(job.response + abs(from_zero));
    if (!job.aligns_rows) return make_float2(gain, 0.f);
    const float2 phase = turn(from_zero * (shift / job.length));
    return make_float2(gain * phase.x, 2 * frequency == job.length ? 0.f : gain * phase.y);
}

// A block takes one row of two views, as the real and the imaginary part. Launched with x over rows and y over pairs.
extern "C" __global__ void __launch_bounds__(256, 3) filter_row_pairs(const Filtering job) {
    extern __shared__ float2 pair[];
    const int row = job.first_row + blockIdx.x, views[2] = {2 * (int)blockIdx.y, min(2 * (int)blockIdx.y + 1, job.view_count - 1)};
    const ViewWeights weights[2] = {job.views[views[0]], job.views[views[1]]};
#pragma unroll 4
    for (int column = threadIdx.x; column < job.columns; column += blockDim.x)
        pair[place_of(column)] = make_float2(weighted_pixel(job, views[0], weights[0], row, column), weighted_pixel(job, views[1], weights[1], row, column));
    __syncthreads();
    for (int at = job.columns + threadIdx.x; at < job.length; at += blockDim.x)
        pair[place_of(at)] = job.pad_with_edges ? pair[place_of(follows_last_column(job, at) ? job.columns - 1 : 0)] : float2{};

    const float shift = job.axis_shifts[row];
    convolve(pair, job.length, [&](int frequency) { return response_at(job, frequency, shift); });
    auto line = [&](int view) { return job.filtered + ((size_t)view * job.rows + blockIdx.x) * job.filtered_columns; };
    for (int column = threadIdx.x; column < job.filtered_columns; column += blockDim.x) {
        const float2 values = pair[place_of(padded_place(job, column))];
        line(views[1])[column] = values.y;
        line(views[0])[column] = values.x;
    }
}

extern "C" __global__ void weigh_and_pad(const Filtering job) {
    const size_t line = job.first_line + blockIdx.y;
    const int view = line / job.rows, row = job.first_row + line % job.rows;
    const ViewWeights weights = job.views[view];
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) {
        const int at = place_in_row(k);
        if (at >= job.length) return;
        const int column = follows_last_column(job, at) ? min(at, job.columns - 1) : 0;
        const bool is_zero = at >= job.columns && !job.pad_with_edges;
        job.padded[(size_t)blockIdx.y * job.length + at] = is_zero ? 0.f : weighted_pixel(job, view, weights, row, column);
    }
}

extern "C" __global__ void apply_response(const Filtering job) {
    const int frequencies = job.length / 2 + 1;
    float2* spectrum = job.spectra + (size_t)blockIdx.y * frequencies;
    float2 values[PER_THREAD];
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k)
        if (const int at = place_in_row(k); at < frequencies) values[k] = spectrum[at];
    const float shift = job.axis_shifts[job.first_row + (job.first_line + blockIdx.y) % job.rows];
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k)
        if (const int at = place_in_row(k); at < frequencies) spectrum[at] = values[k] * response_at(job, at, shift);
}

extern "C" __global__ void crop(const Filtering job) {
    const float* from = job.padded + (size_t)blockIdx.y * job.length;
    float* to = job.filtered + (job.first_line + blockIdx.y) * job.filtered_columns;
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k)
        if (const int at = place_in_row(k); at < job.filtered_columns)
            to[at] = __ldg(from + padded_place(job, at));
}

// The transpose of weighing and padding. It reads whole padded rows from `filtered`, which start `margin` before the
// detector, and adds to the projections. A warp takes a row.
extern "C" __global__ void unweigh(const Filtering job) {
    const size_t line = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) / 32;
    if (line >= (size_t)job.view_count * job.rows) return;
    const int lane = threadIdx.x % 32, view = line / job.rows, row = job.first_row + line % job.rows;
    auto padded = [&](int at) { return job.filtered[line * job.length + (at + job.margin) % job.length]; };
    float before_first = 0.f, after_last = 0.f;
    for (int at = job.columns + lane; job.pad_with_edges && at < job.length; at += 32) (follows_last_column(job, at) ? after_last : before_first) += padded(at);
    for (int apart = 16; apart > 0; apart /= 2) {
        before_first += __shfl_xor_sync(~0u, before_first, apart);
        after_last += __shfl_xor_sync(~0u, after_last, apart);
    }
    const ViewWeights weights = job.views[view];
    for (int column = lane; column < job.columns; column += 32) {
        const float sum = padded(column) + (column == 0 ? before_first : 0.f) + (column == job.columns - 1 ? after_last : 0.f);
        const float value = weighted(job, view, weights, row, column, sum);
        const double climb = climb_at(job, weights, column), whole = floor(climb);
        const float share = climb - whole;
        atomicAdd(const_cast<float*>(pixel_at(job, view, row + (int)whole, column)), value * (1.f - share));
        if (share > 0.f) atomicAdd(const_cast<float*>(pixel_at(job, view, row + (int)whole + 1, column)), value * share);
    }
}
