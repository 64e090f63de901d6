// Statistics over the segments of the scan, as in the CPU's `lanes.rs`.
#pragma once
#include "medians.cuh"
#include "rings.cuh"

__device__ __forceinline__ float median_over_scan(const float* segments) {
    auto values = [=](int segment) { return segments[segment]; };
    const float lower = ranked(values, SEGMENTS, SEGMENTS / 2 - 1, segments[0]);
    return 0.5f * (lower + ranked(values, SEGMENTS, SEGMENTS / 2, lower));
}

// The median of the seven segments about one, which drops what lasts for less than a quarter of the scan.
__device__ __forceinline__ float lasting_part(const float* segments, int segment) {
    constexpr int REACH = 3;
    auto near = [=](int at) { return segments[SEGMENTS - 1 - abs(SEGMENTS - 1 - abs(segment + at - REACH))]; };
    return ranked(near, 2 * REACH + 1, REACH, segments[segment]);
}

// The median size of `values(column, segment)`, from three segments spread over the scan. The whole block takes part.
template <class Values>
__device__ __forceinline__ float typical_size(Values values, int columns) {
    return median_size([=](int at) { return values(at / 3, at % 3 == 0 ? 3 : at % 3 == 1 ? 8 : 12); }, 3 * columns);
}
