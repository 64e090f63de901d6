// Where a block of voxels falls on the detector, and fixed-point positions within that window.
#pragma once
#include "backproject.cuh"

// Columns are x and rows y, counted from the map's anchor.
struct Shadow {
    float2 low, high;
    float nearest_depth;
    bool is_on_detector;
};

// `last` is the block's last voxel, counted from its first.
__device__ __forceinline__ Shadow find_shadow(const Backprojection& job, const LocalMap& map, int3 last) {
    constexpr float SLACK = 0.01f;
    float2 low = make_float2(INFINITY, INFINITY), high = make_float2(-INFINITY, -INFINITY);
    float nearest = INFINITY;
#pragma unroll
    for (int corner = 0; corner < 8; ++corner) {
        const float x = (corner & 1) * last.x, y = (corner >> 1 & 1) * last.y, z = (corner >> 2) * last.z;
        const float depth = evaluate(map.depth, x, y, z), inverse = 1.f / depth;
        const float column = evaluate(map.column, x, y, z) * inverse, row = evaluate(map.row, x, y, z) * inverse;
        low = make_float2(fminf(low.x, column - SLACK), fminf(low.y, row - SLACK));
        high = make_float2(fmaxf(high.x, column + SLACK), fmaxf(high.y, row + SLACK));
        nearest = fminf(nearest, depth);
    }
    const bool is_on_detector = high.x + map.anchor_column > -1.f && low.x + map.anchor_column < job.columns &&
                                high.y + map.anchor_row > -1.f && low.y + map.anchor_row < job.rows;
    return {low, high, nearest, is_on_detector};
}

// The form of a column or row that is counted from `first`.
__device__ __forceinline__ float4 counted_from(float4 form, float4 depth, float first) {
    return make_float4(form.x - first * depth.x, form.y - first * depth.y, form.z - first * depth.z, form.w - first * depth.w);
}

// Positions in a window have 24 bits of fraction, of which the upper 16 are used.
constexpr float FIXED_ONE = 1 << 24;

__device__ __forceinline__ unsigned to_fixed(float position) { return __float2uint_rn(fmaf(position, FIXED_ONE, 128.f)); }

// offset + stride * whole part, in one instruction.
__device__ __forceinline__ unsigned advance(unsigned offset, unsigned position, unsigned stride) {
    return __dp2a_hi(stride << 16, position, offset);
}
