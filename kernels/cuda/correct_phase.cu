// The steps around cuFFT of Paganin's filter: a transform along the rows, and a recursion across them.

// Across the rows, one frequency is smoothed by gain * decay^|distance|, up to a distance of `halo`.
struct Smoothing {
    float decay, decay_past_halo, gain;
};
static_assert(sizeof(Smoothing) == SIZE_OF_SMOOTHING);

struct Phase {
    const float* projections;    // [view][window_rows][columns]
    const Smoothing* smoothing;  // [length / 2 + 1]
    float* padded;               // [view][window_rows][length]
    float2* spectra;             // [view][window_rows][length / 2 + 1]
    float2* smoothed;            // like `spectra`
    float* retrieved;            // [view][rows][columns]
    int detector_rows, columns;
    int window_top, window_rows;
    int first_row, rows;
    int halo, length;
};
static_assert(sizeof(Phase) == SIZE_OF_PHASE);

constexpr float LARGEST_LINE_INTEGRAL = 20.f;

__device__ __forceinline__ int place_in_row() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __forceinline__ int mirrored(int index, int count) {
    if ((unsigned)index < (unsigned)count) return index;
    const int folded = (index < 0 ? -1 - index : index) % (2 * count);
    return min(folded, 2 * count - 1 - folded);
}

// y runs over the window's rows and z over views.
extern "C" __global__ void pad_transmission(const Phase job) {
    const int at = place_in_row();
    if (at >= job.length) return;
    const size_t line = (size_t)blockIdx.z * job.window_rows + blockIdx.y;
    const int column = mirrored(at < (job.length + job.columns) / 2 ? at : at - job.length, job.columns);
    const float value = __ldg(job.projections + line * job.columns + column);
    job.padded[line * job.length + at] = expf(-fminf(fmaxf(value, -LARGEST_LINE_INTEGRAL), LARGEST_LINE_INTEGRAL));
}

// A thread takes the real or the imaginary part of one frequency; y runs over views.
extern "C" __global__ void smooth_across_rows(const Phase job) {
    const int at = place_in_row(), stride = job.length + 2;
    if (at >= stride) return;
    const Smoothing smoothing = job.smoothing[at / 2];
    const size_t start = (size_t)blockIdx.y * job.window_rows * stride + at;
    float* __restrict__ spectra = (float*)job.spectra + start;
    float* __restrict__ smoothed = (float*)job.smoothed + start;
    auto place = [&](int row) { return (size_t)(mirrored(row, job.detector_rows) - job.window_top) * stride; };
#pragma unroll
    for (int step = 1; step >= -1; step -= 2) {
        const int first = step > 0 ? job.first_row : job.first_row + job.rows - 1;
        float sum = 0.f;
#pragma unroll 8
        for (int back = job.halo; back > 0; --back) sum = sum * smoothing.decay + spectra[place(first - step * back)];
        // Loading a run of rows before any store keeps many loads in flight.
        constexpr int RUN = 8;
        for (int done = 0; done < job.rows; done += RUN) {
            float own[RUN], leaving[RUN], earlier[RUN];
#pragma unroll
            for (int k = 0; k < RUN; ++k) {
                const int row = first + step * min(done + k, job.rows - 1);
                own[k] = spectra[place(row)];
                leaving[k] = row != first ? spectra[place(row - step * (job.halo + 1))] : 0.f;
                earlier[k] = step > 0 ? 0.f : smoothed[place(row)];
            }
#pragma unroll
            for (int k = 0; k < RUN; ++k) {
                if (done + k >= job.rows) break;
                sum = sum * smoothing.decay + own[k] - smoothing.decay_past_halo * leaving[k];
                smoothed[place(first + step * (done + k))] =
                    step > 0 ? sum - own[k] : (sum + earlier[k]) * smoothing.gain;
            }
        }
    }
}

// In the last two, y runs over the output's rows and z over views.
__device__ __forceinline__ size_t output_line(const Phase& job) {
    return (size_t)blockIdx.z * job.window_rows + job.first_row - job.window_top + blockIdx.y;
}

extern "C" __global__ void keep_smoothed(const Phase job) {
    const int at = place_in_row(), frequencies = job.length / 2 + 1;
    const size_t place = output_line(job) * frequencies + at;
    if (at < frequencies) job.spectra[place] = job.smoothed[place];
}

extern "C" __global__ void crop_logarithm(const Phase job) {
    const int at = place_in_row();
    if (at >= job.columns) return;
    const float transmission = fmaxf(job.padded[output_line(job) * job.length + at], expf(-LARGEST_LINE_INTEGRAL));
    job.retrieved[((size_t)blockIdx.z * job.rows + blockIdx.y) * job.columns + at] = -logf(transmission);
}
