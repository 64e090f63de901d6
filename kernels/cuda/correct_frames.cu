// The corrections that see one frame at a time. They follow crates/preprocess/src/frames/cpu.rs step by step.

#include <cfloat>

struct FlatBlend {
    int before, after;  // planes of `references`
    float share_of_after;
};
static_assert(sizeof(FlatBlend) == SIZE_OF_FLAT_BLEND);

struct Frames {
    const void* raw;          // [view][window_rows][detector_columns]
    const float* references;  // [the dark, then each flat less it][reference_rows][detector_columns], or null
    const FlatBlend* blends;  // [view]
    float* corrected;         // [view][rows][columns]
    unsigned long long* repaired;
    int reference_top, reference_rows, detector_columns;
    int window_top, window_rows;
    int top, bottom, left, right;  // the detector's pixels that are in use
    int counted_top, counted_bottom;
    int first_row, rows, columns;  // after binning
    int bin_rows, bin_columns;
    float zinger_threshold;        // infinite for none
};
static_assert(sizeof(Frames) == SIZE_OF_FRAMES);

constexpr int ROW_REACH = 2, COLUMN_REACH = 32;
constexpr float LEAST_OPAQUE_RATIO = 1000.f, MOST_OPAQUE_RATIO = 65536.f;

// Marks a pixel that no photon reached.
#define STARVED __int_as_float(0x7f800000)
// Marks a pixel that says nothing about its ray.
#define UNKNOWN __int_as_float(0x7fc00000)

template <class Sample>
struct Frame {
    const Frames& job;
    const Sample* raw;
    FlatBlend blend;

    __device__ bool has(int row, int column) const {
        return row >= job.top && row < job.bottom && column >= job.left && column < job.right;
    }

    __device__ float reference(int plane, int row, int column) const {
        const size_t line = (size_t)plane * job.reference_rows + (row - job.reference_top);
        return __ldg(job.references + line * job.detector_columns + column);
    }

    __device__ float span(int row, int column) const {
        const float before = reference(blend.before, row, column);
        return before + (reference(blend.after, row, column) - before) * blend.share_of_after;
    }

    __device__ float at(int row, int column) const {
        if (!has(row, column)) return UNKNOWN;
        const float value = __ldg(raw + (row - job.window_top) * job.detector_columns + column);
        if (!job.references) return value;
        const float transmission = (value - reference(0, row, column)) / span(row, column);
        if (!(fabsf(transmission) <= FLT_MAX)) return UNKNOWN;
        return transmission >= FLT_MIN ? -logf(transmission) : STARVED;
    }

    __device__ bool is_zinger(int row, int column, float value) const {
        int valid = 0, above = 0, below = 0;
        for (int k = 0; k < 9; ++k) {
            const float near = k == 4 ? UNKNOWN : at(row + k / 3 - 1, column + k % 3 - 1);
            if (!isfinite(near)) continue;
            valid += 1;
            above += near - value > job.zinger_threshold;
            below += value - near > job.zinger_threshold;
        }
        return valid >= 2 && 4 * max(above, below) >= 3 * valid;
    }

    __device__ bool is_deep_in_shadow(int row, int column) const {
        if (at(row, column) != STARVED) return false;
#pragma unroll 1
        for (int k = 0; k < 9; ++k)
            if (isfinite(at(row + k / 3 - 1, column + k % 3 - 1))) return false;
        return true;
    }

    __device__ float median_around(int row, int column) const {
        float sorted[8];
        int count = 0;
#pragma unroll 1
        for (int k = 0; k < 9; ++k) {
            const float near = k == 4 ? UNKNOWN : at(row + k / 3 - 1, column + k % 3 - 1);
            if (!isfinite(near)) continue;
            int place = count++;
            for (; place > 0 && sorted[place - 1] > near; --place) sorted[place] = sorted[place - 1];
            sorted[place] = near;
        }
        return count ? 0.5f * sorted[(count - 1) / 2] + 0.5f * sorted[count / 2] : UNKNOWN;
    }

    // Interpolates between the nearest valid pixels either way along a line.
    __device__ float bridge(int row, int column, int row_step, int column_step, int reach) const {
        float sum = 0.f, weights = 0.f;
#pragma unroll 1
        for (int side = -1; side <= 1; side += 2)
#pragma unroll 1
            for (int distance = 2; distance <= reach; ++distance) {
                const float value = at(row + side * distance * row_step, column + side * distance * column_step);
                if (!isfinite(value)) continue;
                sum += value / distance;
                weights += 1.f / distance;
                break;
            }
        return weights > 0.f ? sum / weights : UNKNOWN;
    }

    __device__ float replacement(int row, int column, float value) const {
        if (value == STARVED)
#pragma unroll 1
            for (int k = 0; k < 9; ++k)
                if (is_deep_in_shadow(row + k / 3 - 1, column + k % 3 - 1)) {
                    const float ratio = job.references ? span(row, column) : MOST_OPAQUE_RATIO;
                    return logf(fminf(fmaxf(ratio, LEAST_OPAQUE_RATIO), MOST_OPAQUE_RATIO));
                }
        value = median_around(row, column);
        if (isnan(value)) value = bridge(row, column, 0, 1, COLUMN_REACH);
        if (isnan(value)) value = bridge(row, column, 1, 0, ROW_REACH);
        return isnan(value) ? 0.f : value;
    }
};

// A thread makes one binned pixel: x runs along a row, y over rows and z over views.
template <class Sample>
__device__ __forceinline__ void correct_frames(const Frames& job) {
    const int view = blockIdx.z, bin_column = blockIdx.x * blockDim.x + threadIdx.x;
    if (bin_column >= job.columns) return;
    const Sample* raw = (const Sample*)job.raw + (size_t)view * job.window_rows * job.detector_columns;
    const Frame<Sample> frame{job, raw, job.references ? job.blends[view] : FlatBlend{}};
    const int top = job.top + (job.first_row + blockIdx.y) * job.bin_rows;
    const int left = job.left + bin_column * job.bin_columns;
    float sum = 0.f;
    unsigned long long repaired = 0;
#pragma unroll 1
    for (int row = top; row < top + job.bin_rows; ++row)
#pragma unroll 1
        for (int column = left; column < left + job.bin_columns; ++column) {
            float value = frame.at(row, column);
            if (!isfinite(value) || (isfinite(job.zinger_threshold) && frame.is_zinger(row, column, value))) {
                value = frame.replacement(row, column, value);
                repaired += row >= job.counted_top && row < job.counted_bottom;
            }
            sum += value;
        }
    const size_t line = (size_t)view * job.rows + blockIdx.y;
    job.corrected[line * job.columns + bin_column] = sum / (job.bin_rows * job.bin_columns);
    if (repaired) atomicAdd(job.repaired, repaired);
}

extern "C" __global__ void correct_u16_frames(const Frames job) { correct_frames<unsigned short>(job); }
extern "C" __global__ void correct_f32_frames(const Frames job) { correct_frames<float>(job); }

// The count leaves the GPU in an array of floats, which hold 24 bits exactly.
struct Count {
    unsigned long long* repaired;
    float* low_and_high;
};
static_assert(sizeof(Count) == SIZE_OF_COUNT);

extern "C" __global__ void take_count(const Count job) {
    job.low_and_high[0] = (unsigned)(*job.repaired & 0xffffff);
    job.low_and_high[1] = (unsigned)(*job.repaired >> 24);
}

constexpr int MOST_TERMS = 8;

struct Polynomial {
    float* values;
    size_t count;
    float coefficients[MOST_TERMS];  // of the first power upwards
};
static_assert(sizeof(Polynomial) == SIZE_OF_POLYNOMIAL);

extern "C" __global__ void apply_polynomial(const Polynomial job) {
    const size_t at = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= job.count) return;
    const float value = job.values[at];
    float sum = 0.f;
#pragma unroll
    for (int term = MOST_TERMS - 1; term >= 0; --term) sum = (sum + job.coefficients[term]) * value;
    job.values[at] = sum;
}
