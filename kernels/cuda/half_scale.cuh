// Halves hold data of any magnitude once it is scaled by a power of two.
#pragma once
#include <cuda_fp16.h>

// Brings the largest magnitude, given as its bits, just under 2^13: differences of differences still fit.
__device__ __forceinline__ float scale_to_halves(unsigned largest_bits) {
    return __uint_as_float(min(266 - (largest_bits >> 23), 253u) << 23);
}

// The factor that undoes the scaling; 1 for data that was never scaled.
__device__ __forceinline__ float scale_from_halves(const unsigned* largest_bits) {
    return largest_bits ? 1.f / scale_to_halves(*largest_bits) : 1.f;
}

__device__ __forceinline__ float4 eight_halves(const float* values, float scale) {
    auto pair = [=](int k) {
        const __half2 halves = __floats2half2_rn(values[k] * scale, values[k + 1] * scale);
        return *reinterpret_cast<const float*>(&halves);
    };
    return make_float4(pair(0), pair(2), pair(4), pair(6));
}
