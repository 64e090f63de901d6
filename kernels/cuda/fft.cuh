// A block's circular convolution of one complex row in shared memory. The length is a multiple of 16 whose odd factor
// is 1, 3 or 5. The forward passes leave the frequencies scrambled and the inverse ones take them so: nothing is sorted.
#pragma once

__device__ __forceinline__ float2 operator+(float2 a, float2 b) { return make_float2(a.x + b.x, a.y + b.y); }
__device__ __forceinline__ float2 operator-(float2 a, float2 b) { return make_float2(a.x - b.x, a.y - b.y); }
__device__ __forceinline__ float2 operator*(float2 a, float2 b) { return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

__device__ __forceinline__ float2 turn(float share) {
    float2 point;
    sincospif(2.f * share, &point.y, &point.x);
    return point;
}

// The same for the compiler to work out.
constexpr __device__ float2 constant_turn(int k, int of) {
    const double angle = 6.283185307179586 * k / of;
    double term = 1., parts[4] = {};
    for (int power = 0; power < 40; term *= angle / ++power) parts[power % 4] += term;
    return {float(parts[0] - parts[2]), float(parts[1] - parts[3])};
}

template <int K, int OF>
__device__ __forceinline__ float2 turned(float2 value) {
    constexpr int TURN = (K % OF + OF) % OF;
    constexpr float2 FACTOR = constant_turn(TURN, OF);
    if (TURN == 0) return value;
    if (4 * TURN == OF) return make_float2(-value.y, value.x);
    if (4 * TURN == 3 * OF) return make_float2(value.y, -value.x);
    return value * FACTOR;
}

template <int INDEX>
struct Index {
    static constexpr int value = INDEX;
};

template <int COUNT, class Work>
__device__ __forceinline__ void for_constants(Work work) {
    if constexpr (COUNT > 0) for_constants<COUNT - 1>(work), work(Index<COUNT - 1>{});
}

// The transform of a few values in registers, with this sign in its exponent.
template <int SIGN, int N>
__device__ __forceinline__ void transform(float2 (&values)[N]) {
    if constexpr (N % 2) {
        float2 sums[N];
        for_constants<N>([&](auto k) {
            sums[k.value] = values[0];
            for_constants<N - 1>([&](auto j) { sums[k.value] = sums[k.value] + turned<SIGN * decltype(k)::value * (decltype(j)::value + 1), N>(values[j.value + 1]); });
        });
        for_constants<N>([&](auto k) { values[k.value] = sums[k.value]; });
    } else {
        float2 even[N / 2], odd[N / 2];
        for_constants<N / 2>([&](auto k) { even[k.value] = values[2 * k.value], odd[k.value] = values[2 * k.value + 1]; });
        transform<SIGN>(even), transform<SIGN>(odd);
        for_constants<N / 2>([&](auto k) {
            const float2 term = turned<SIGN * decltype(k)::value, N>(odd[k.value]);
            values[k.value] = even[k.value] + term, values[k.value + N / 2] = even[k.value] - term;
        });
    }
}

// Multiplies value k by k turns of `share`. Two exact factors keep the rounding errors from growing with k.
template <int N>
__device__ __forceinline__ void twiddle(float2 (&values)[N], float share) {
    const float2 one = turn(share), four = N > 4 ? turn(4 * share) : one;
    const float2 ones[4] = {{}, one, one * one, one * one * one}, fours[4] = {{}, four, four * four, four * four * four};
#pragma unroll
    for (int k = 1; k < N; ++k) values[k] = values[k] * (k < 4 ? ones[k] : k % 4 ? fours[k / 4] * ones[k % 4] : fours[k / 4]);
}

// A gap after every 16 values keeps each pass free of bank conflicts.
__device__ __forceinline__ int place_of(int index) { return index + index / 16; }

// Transforms the sets of RADIX values that lie `span` apart: a power of two, and at least 16.
template <int SIGN, int RADIX>
__device__ __forceinline__ void pass(float2* row, int length, int span) {
    for (int set = threadIdx.x; set < length / RADIX; set += blockDim.x) {
        const int offset = set & (span - 1), stride = place_of(span);
        float2 *first = row + place_of((set - offset) * RADIX + offset), values[RADIX];
        const float share = (float)(SIGN * offset) / (span * RADIX);
#pragma unroll
        for (int k = 0; k < RADIX; ++k) values[k] = first[k * stride];
        if (SIGN > 0) twiddle(values, share);
        transform<SIGN>(values);
        if (SIGN < 0) twiddle(values, share);
#pragma unroll
        for (int k = 0; k < RADIX; ++k) first[k * stride] = values[k];
    }
    __syncthreads();
}

// The passes before the last, as an odd radix, a small even one, and then sixteens.
struct Radices {
    int odd, even, sixteens;  // the last is their product

    __device__ __forceinline__ explicit Radices(int length) {
        const int bits = __ffs(length / 16) - 1;
        odd = length / 16 >> bits, even = 1 << bits % 4, sixteens = 1 << bits / 4 * 4;
    }

    // The lowest of the 16 frequencies that a set of the last pass holds.
    __device__ __forceinline__ int first_frequency(int set) const {
        int frequency = 0;
        for (int rest = sixteens; rest > 1; rest /= 16, set /= 16) frequency = 16 * frequency + set % 16;
        return (frequency * even + (set & (even - 1))) * odd + (set >> (__ffs(even) - 1));
    }

    template <int SIGN>
    __device__ __forceinline__ void odd_pass(float2* row, int length) const {
        if (odd == 3) pass<SIGN, 3>(row, length, length / 3);
        if (odd == 5) pass<SIGN, 5>(row, length, length / 5);
    }

    template <int SIGN>
    __device__ __forceinline__ void even_pass(float2* row, int length) const {
        if (even == 2) pass<SIGN, 2>(row, length, 16 * sixteens);
        if (even == 4) pass<SIGN, 4>(row, length, 16 * sixteens);
        if (even == 8) pass<SIGN, 8>(row, length, 16 * sixteens);
    }
};

// Multiplies each frequency, from 0 to the length, by `response` of it. The transforms are not normalised.
template <class Response>
__device__ __forceinline__ void convolve(float2* row, int length, Response response) {
    const Radices radices(length);
    __syncthreads();
    radices.odd_pass<-1>(row, length);
    radices.even_pass<-1>(row, length);
    for (int span = radices.sixteens; span > 1; span /= 16) pass<-1, 16>(row, length, span);
    for (int set = threadIdx.x; set < length / 16; set += blockDim.x) {
        float2 *first = row + place_of(16 * set), values[16];
        const int frequency = radices.first_frequency(set);
#pragma unroll
        for (int k = 0; k < 16; ++k) values[k] = first[k];
        transform<-1>(values);
#pragma unroll
        for (int k = 0; k < 16; ++k) values[k] = values[k] * response(frequency + k * (length / 16));
        transform<1>(values);
#pragma unroll
        for (int k = 0; k < 16; ++k) first[k] = values[k];
    }
    __syncthreads();
    for (int span = 16; span <= radices.sixteens; span *= 16) pass<1, 16>(row, length, span);
    radices.even_pass<1>(row, length);
    radices.odd_pass<1>(row, length);
}
