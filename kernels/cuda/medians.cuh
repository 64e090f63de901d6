// Order statistics that move no values, so that windows of any width need no memory.
#pragma once
#include <math_constants.h>

// The value that has `rank` of the `count` others below it. Each pass steps from `guess` to its neighbour in size.
template <class Values>
__device__ __forceinline__ float ranked(Values values, int count, int rank, float guess) {
    while (true) {
        int below = 0, above = 0;
        float next_down = -CUDART_INF_F, next_up = CUDART_INF_F;
        for (int at = 0; at < count; ++at) {
            const float value = values(at);
            if (value < guess) ++below, next_down = fmaxf(next_down, value);
            if (value > guess) ++above, next_up = fminf(next_up, value);
        }
        if (below > rank) {
            guess = next_down;
        } else if (above >= count - rank) {
            guess = next_up;
        } else {
            return guess;
        }
    }
}

// The upper median of the values' sizes, found bit by bit by the whole block.
template <class Values>
__device__ __forceinline__ float median_size(Values values, int count) {
    __shared__ int below[31];
    __syncthreads();
    if (threadIdx.x < 31) below[threadIdx.x] = 0;
    __syncthreads();
    unsigned found = 0;
    for (int bit = 30; bit >= 0; --bit) {
        const unsigned trial = found | 1u << bit;
        int own = 0;
        for (int at = threadIdx.x; at < count; at += blockDim.x) own += __float_as_uint(fabsf(values(at))) < trial;
        if (own) atomicAdd(&below[bit], own);
        __syncthreads();
        if (below[bit] <= count / 2) found = trial;
    }
    return __uint_as_float(found);
}
