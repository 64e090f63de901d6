// The geometry and the weights of a helix's wedges, as `Wedge` of the geometry has them. Heights count in rows.
#pragma once
#include "approximate.cuh"

// Linear forms of a voxel's (x, y, z, 1).
struct WedgeView {
    double column[4];
    double ahead[4];   // past the axis, in radii
    double height[4];  // above the source of the ray through the axis
    float since_start, until_end;  // radians, over the width of the ends' taper
};
static_assert(sizeof(WedgeView) == SIZE_OF_WEDGE_VIEW);

struct Wedges {
    float* images;   // [view][rows][columns]
    void* texels;    // [view][rows + 2][columns + 2]
    const unsigned* largest_bits;  // of the images, if the texels are halves
    const WedgeView* views;
    float* volume;
    int view_count, rows, columns;
    int nx, ny, first_slice, end_slice;
    int cell;  // the voxels along x and y that share their weights
    float first_sine, sine_per_column, flatness;
    float rise;       // for each radian
    float first_row;  // its height
    float middle, half_height;  // of the detector
    float row_taper, half_turn;  // one over the taper's width; and π over that of the ends
    float greatest_sine, least_depth, least_total;
};
static_assert(sizeof(Wedges) == SIZE_OF_WEDGES);

// What the rays of one column have in common.
struct Slant {
    float lift, reach, stretch;
};

// Taylor's series is within 2e-7 for fans of up to 35°, and far cheaper.
__device__ __forceinline__ float arcsine(float sine) {
    const float squared = sine * sine;
    if (squared > 0.09f) return asinf(sine);
    return fmaf(sine * squared, fmaf(squared, fmaf(squared, fmaf(squared, 35.f / 1152, 5.f / 112), 3.f / 40), 1.f / 6), sine);
}

__device__ __forceinline__ Slant slant_of(const Wedges& job, float column) {
    const float sine = fminf(fmaxf(fmaf(column, job.sine_per_column, job.first_sine), -job.greatest_sine), job.greatest_sine);
    const float squared = fmaf(-sine, sine, 1.f), inverse = reciprocal_root(squared);
    return {job.rise * arcsine(sine), squared * inverse, fmaf(job.flatness, inverse - 1.f, 1.f)};
}

__device__ __forceinline__ float magnification(const Wedges& job, const Slant& slant, float ahead) {
    return slant.stretch * reciprocal(fmaxf(slant.reach + ahead, job.least_depth));
}

__device__ __forceinline__ float taper(float x) {
    x = __saturatef(x);
    return x * x * fmaf(-2.f, x, 3.f);
}

// A line through a column of voxels, as one wedge measures it and as those do that lie half turns away.
struct Line {
    float lift, since_start, until_end;
    float magnifications[2];  // after even and odd counts of half turns

    __device__ __forceinline__ float weight(const Wedges& job, float height, float half_turns, int parity) const {
        constexpr float PI = 3.14159265358979f;
        const float row = fmaf(-PI * job.rise, half_turns, parity ? height + lift : height - lift) * magnifications[parity];
        const float from_end = fminf(fmaf(half_turns, job.half_turn, since_start), fmaf(-half_turns, job.half_turn, until_end));
        return taper((job.half_height - fabsf(row - job.middle)) * job.row_taper) * taper(from_end);
    }

    // The wedge's share at each of these heights, the least or the greatest of which is the first and the other the last.
    template <int COUNT>
    __device__ __forceinline__ void share(const Wedges& job, const float (&heights)[COUNT], float (&weights)[COUNT]) const {
        constexpr float PI = 3.14159265358979f;
        const float per_height = reciprocal(PI * job.rise), mean = 0.5f * (heights[0] + heights[COUNT - 1]);
        float totals[COUNT] = {};
#pragma unroll
        for (int parity = 0; parity < 2; ++parity) {
            const float shrinking = reciprocal(magnifications[parity]);
            const float centre = ((parity ? mean + lift : mean - lift) - job.middle * shrinking) * per_height;
            const float reach = fabsf(fmaf(job.half_height, shrinking, fabsf(mean - heights[0])) * per_height);
            const float first = fmaxf(centre - reach, -since_start * reciprocal(job.half_turn));
            const float last = fminf(centre + reach, until_end * reciprocal(job.half_turn));
            for (float half_turns = fmaf(2.f, ceilf(0.5f * (first - parity)), parity); half_turns <= last; half_turns += 2.f) {
#pragma unroll
                for (int k = 0; k < COUNT; ++k) totals[k] += weight(job, heights[k], half_turns, parity);
            }
        }
#pragma unroll
        for (int k = 0; k < COUNT; ++k) weights[k] *= reciprocal(fmaxf(totals[k], weights[k]) + job.least_total);
    }
};

__device__ __forceinline__ Line line_of(const Wedges& job, float column, float ahead, float since_start, float until_end) {
    const Slant slant = slant_of(job, column);
    return {slant.lift, since_start, until_end, {magnification(job, slant, ahead), magnification(job, slant, -ahead)}};
}
