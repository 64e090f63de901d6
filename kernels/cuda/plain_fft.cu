// Fourier transforms of any length through global memory, by Stockham's method, for machines without cuFFT.
// Every kernel has a thread for each complex value.

__device__ __forceinline__ size_t own_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }

// Joins transforms of length `done` into ones that are `radix` times as long.
struct FftPass {
    const float2* from;
    float2* to;
    size_t count;
    unsigned step;  // from one value of a line to the next
    unsigned length, done, radix;
    float sign;
};
static_assert(sizeof(FftPass) == SIZE_OF_FFT_PASS);

extern "C" __global__ void fft_pass(const FftPass job) {
    const size_t index = own_index();
    if (index >= job.count) return;
    const unsigned place = index / job.step % job.length, joined = job.done * job.radix, frequency = place % joined;
    const float2* line = job.from + (index - (size_t)place * job.step);
    const unsigned first = place / joined * job.done + place % job.done;
    float2 sum = {};
    for (unsigned part = 0, phase = 0; part < job.radix; ++part, phase = (phase + frequency) % joined) {
        const float2 value = line[(size_t)(first + part * (job.length / job.radix)) * job.step];
        float sine, cosine;
        sincospif(job.sign * 2.f * phase / joined, &sine, &cosine);
        sum.x += value.x * cosine - value.y * sine;
        sum.y += value.x * sine + value.y * cosine;
    }
    job.to[index] = sum;
}

struct RealRows {
    float* rows;      // [row][length]
    float2* spectra;  // [row][length / 2 + 1]
    float2* whole;    // [row][length]
    size_t count;
    unsigned length;
    int is_forward;
};
static_assert(sizeof(RealRows) == SIZE_OF_REAL_ROWS);

extern "C" __global__ void widen_rows(const RealRows job) {
    const size_t index = own_index();
    if (index >= job.count) return;
    if (job.is_forward) {
        job.whole[index] = make_float2(job.rows[index], 0.f);
        return;
    }
    const unsigned place = index % job.length, mirrored = job.length - place;
    const float2 value = job.spectra[index / job.length * (job.length / 2 + 1) + min(place, mirrored)];
    job.whole[index] = make_float2(value.x, place > mirrored ? -value.y : value.y);
}

extern "C" __global__ void narrow_rows(const RealRows job) {
    const size_t index = own_index();
    if (index >= job.count) return;
    const unsigned place = index % job.length;
    if (!job.is_forward) {
        job.rows[index] = job.whole[index].x;
    } else if (place <= job.length / 2) {
        job.spectra[index / job.length * (job.length / 2 + 1) + place] = job.whole[index];
    }
}
