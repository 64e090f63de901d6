// Arithmetic on whole arrays. Every kernel strides over the array, so any launch covers it.
constexpr int THREADS = 256, PER_THREAD = 4;

template <class Visit>
__device__ __forceinline__ void for_each_index(size_t count, Visit visit) {
#pragma unroll 4
    for (size_t at = blockIdx.x * THREADS + threadIdx.x; at < count; at += gridDim.x * THREADS) visit(at);
}

enum Operation { Combine, Multiply, Divide, Clamp, Minimum, Maximum, Exp, Ln, Sqrt, Abs, Square };

struct Update {
    float* values;
    const float* other;  // or null, for ones
    size_t count;
    float a, b;
    Operation operation;
};
static_assert(sizeof(Update) == SIZE_OF_UPDATE);

__device__ __forceinline__ float updated(const Update& job, float value, float other) {
    switch (job.operation) {
        case Combine: return fmaf(job.a, value, job.b * other);
        case Multiply: return value * other;
        case Divide: return other == 0.f ? 0.f : value / other;
        case Minimum: return fminf(value, other);
        case Maximum: return fmaxf(value, other);
        case Exp: return expf(value);
        case Ln: return logf(value);
        case Sqrt: return sqrtf(value);
        case Abs: return fabsf(value);
        case Square: return value * value;
        default: return value < job.a ? job.a : value > job.b ? job.b : value;
    }
}

// All of a thread's reads come before its writes, so that they overlap.
extern "C" __global__ void __launch_bounds__(THREADS) update(const Update job) {
    const bool reads = job.operation != Combine || job.a != 0.f;
    for (size_t first = blockIdx.x * PER_THREAD * THREADS + threadIdx.x; first < job.count; first += gridDim.x * PER_THREAD * THREADS) {
        float values[PER_THREAD], others[PER_THREAD];
#pragma unroll
        for (int k = 0; k < PER_THREAD; ++k) {
            const size_t at = min(first + k * THREADS, job.count - 1);
            values[k] = reads ? job.values[at] : 0.f;
            others[k] = job.other ? __ldg(job.other + at) : 1.f;
        }
#pragma unroll
        for (int k = 0; k < PER_THREAD; ++k)
            if (first + k * THREADS < job.count) job.values[first + k * THREADS] = updated(job, values[k], others[k]);
    }
}

struct BoxTransfer {
    const float* from;  // both at the box's first corner
    float* to;
    size_t from_strides[2], to_strides[2];  // of planes, and of rows
    size_t planes, rows, columns;
    int add;
};
static_assert(sizeof(BoxTransfer) == SIZE_OF_BOX_TRANSFER);

extern "C" __global__ void __launch_bounds__(THREADS) transfer_box(const BoxTransfer job) {
    for_each_index(job.planes * job.rows * job.columns, [&](size_t at) {
        const size_t column = at % job.columns, row = at / job.columns % job.rows, plane = at / job.columns / job.rows;
        const float value = job.from[plane * job.from_strides[0] + row * job.from_strides[1] + column];
        float& target = job.to[plane * job.to_strides[0] + row * job.to_strides[1] + column];
        target = job.add ? target + value : value;
    });
}

struct Products {
    const float* factors[3];  // null for ones
    double* sums;             // one for each warp
    size_t count;
};
static_assert(sizeof(Products) == SIZE_OF_PRODUCTS);

extern "C" __global__ void __launch_bounds__(THREADS) sum_products(const Products job) {
    double sum = 0.;
    for_each_index(job.count, [&](size_t at) {
        auto factor = [&](int k) { return job.factors[k] ? __ldg(job.factors[k] + at) : 1.f; };
        sum += (double)factor(0) * factor(1) * factor(2);
    });
    for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) job.sums[(blockIdx.x * THREADS + threadIdx.x) / 32] = sum;
}

struct Largest {
    const float* values;
    unsigned* largest_bits;
    size_t count;
};
static_assert(sizeof(Largest) == SIZE_OF_LARGEST);

// The largest finite magnitude. Non-negative floats order as their bits do.
extern "C" __global__ void __launch_bounds__(THREADS) largest_magnitude(const Largest job) {
    float largest = 0.f;
    for_each_index(job.count, [&](size_t at) {
        const float magnitude = fabsf(__ldg(job.values + at));
        if (isfinite(magnitude)) largest = fmaxf(largest, magnitude);
    });
    for (int distance = 16; distance; distance /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, distance));
    if (threadIdx.x % 32 == 0) atomicMax(job.largest_bits, __float_as_uint(largest));
}
