// Finds the columns of a sinogram that no offset can mend. The CPU's `dead_columns.rs` gives the reasons for each rule.
#pragma once
#include "ring_segments.cuh"

constexpr int WIDEST_RUN = 4, WIDEST_SPIKE = 2, HALF_THE_SCAN = SEGMENTS / 2;

struct DeadColumns {
    float* means;
    const float* activities;
    int columns;
    float roughness;

    __device__ float& mean(int column, int segment) const { return means[column * SEGMENTS + segment]; }

    __device__ float activity(int column, int segment) const { return activities[column * SEGMENTS + segment]; }

    __device__ float slope(int left, int right, int segment) const {
        return (mean(right, segment) - mean(left, segment)) * (1.f / (right - left));
    }

    __device__ void measure_roughness() {
        __shared__ float largest[SEGMENTS];
        if (threadIdx.x < SEGMENTS) largest[threadIdx.x] = 0.f;
        __syncthreads();
        float own = 0.f;
        for (int at = threadIdx.x; at < columns * SEGMENTS; at += blockDim.x) own = fmaxf(own, fabsf(means[at]));
        // Floats that are not negative are in the order of their bits.
        atomicMax((int*)&largest[threadIdx.x % SEGMENTS], __float_as_int(own));
        __syncthreads();
        auto bend = [this](int first, int segment) {
            const float middle = mean(first + 1, segment);
            return (mean(first, segment) - middle) - (middle - mean(first + 2, segment));
        };
        roughness = typical_size(bend, columns - 2) + 1e-5f * median_over_scan(largest);
    }

    __device__ bool is_dead(int column, int left, int right) const {
        int stuck = 0, flickering = 0, spikes = 0;
#pragma unroll 1
        for (int segment = 0; segment < SEGMENTS; ++segment) {
            const float step = slope(left, right, segment), start = mean(left, segment);
            const float doubt = fabsf(start - mean(left - 1, segment) - step) +
                                fabsf(mean(right + 1, segment) - mean(right, segment) - step) + roughness;
            const float own = activity(column, segment);
            stuck += own < fminf(activity(left, segment), activity(right, segment)) * 0.02f;
            flickering += own > fmaxf(activity(left, segment), activity(right, segment)) * 4.f + doubt;
            spikes += fabsf(mean(column, segment) - start - step * (column - left)) > doubt * 4.f;
        }
        return stuck >= HALF_THE_SCAN || flickering >= HALF_THE_SCAN ||
               (right - left <= WIDEST_SPIKE + 1 && spikes >= HALF_THE_SCAN / 2);
    }

    // The sound column that ends a dead run beginning just after `left`, or 0.
    __device__ int end_of_run(int left) const {
        for (int right = left + 2; right < min(columns - 1, left + 2 + WIDEST_RUN); ++right) {
            int column = left + 1;
            while (column < right && is_dead(column, left, right)) ++column;
            if (column == right) return right;
        }
        return 0;
    }

    // Interpolates the means across each run, and notes it in `bridges`. `ends` has room for each column.
    __device__ void bridge(int2* bridges, int* ends) {
        measure_roughness();
        for (int left = threadIdx.x; left < columns; left += blockDim.x) {
            ends[left] = left > 0 ? end_of_run(left) : 0;
            bridges[left] = make_int2(0, 0);
        }
        __syncthreads();
        // Runs may overlap, and a bridge changes what is seen from its end, so one thread takes them in order.
        for (int left = 1; threadIdx.x == 0 && left < columns; ++left) {
            for (int right = ends[left]; right > 0; left = right, right = end_of_run(left)) {
                for (int column = left + 1; column < right; ++column) {
                    for (int segment = 0; segment < SEGMENTS; ++segment) {
                        mean(column, segment) = mean(left, segment) + slope(left, right, segment) * (column - left);
                    }
                    bridges[column] = make_int2(column - left, right - column);
                }
            }
        }
        __syncthreads();
    }
};
