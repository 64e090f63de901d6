// Joseph's method: a ray steps through the slabs of its dominant axis, and is interpolated bilinearly in each.
#pragma once

// A point or direction in voxel indices.
struct Xyz {
    double x, y, z;

    __device__ __forceinline__ double operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

struct OverDetector {
    Xyz first, per_column, per_row;

    __device__ __forceinline__ Xyz at(int row, int column) const {
        auto part = [&](int axis) { return first[axis] + column * per_column[axis] + row * per_row[axis]; };
        return {part(0), part(1), part(2)};
    }
};

struct Rays {
    OverDetector origin, direction;
    size_t image;  // which of the projections these rays make
};
static_assert(sizeof(Rays) == SIZE_OF_RAYS);

struct Box {
    Xyz sides, voxel_size;
    size_t starts_at_origin;  // nothing behind a cone's source counts
};
static_assert(sizeof(Box) == SIZE_OF_BOX);

// The boundaries lie just off the diagonals, so that rounding cannot move an exact one. A quarter turn keeps them.
__device__ __forceinline__ int dominant_axis(Xyz direction) {
    constexpr double TWIST = 5e-5, HANDICAP = 0.9998;
    const double x = fabs(direction.x + TWIST * direction.y), y = fabs(direction.y - TWIST * direction.x);
    return fabs(direction.z) * HANDICAP > fmax(x, y) ? 2 : y > x ? 1 : 0;
}

// The ray's length in the world from one slab to the next.
__device__ __forceinline__ float slab_length(const Box& box, Xyz direction, double per_slab) {
    return norm3df(direction.x * per_slab * box.voxel_size.x, direction.y * per_slab * box.voxel_size.y,
                   direction.z * per_slab * box.voxel_size.z);
}

// A ray as its positions on the other two axes in slab 0, and their steps from slab to slab.
struct Path {
    double start[2], slope[2];
    int first, end;  // the slabs in which it touches a voxel
    float length;
};

// `axes` holds the dominant axis and then the other two.
__device__ __forceinline__ Path find_path(const Box& box, Xyz origin, Xyz direction, int3 axes) {
    const double source = origin[axes.x], per_slab = 1. / direction[axes.x];
    double low = -0.5, high = box.sides[axes.x] - 0.5;
    if (box.starts_at_origin && per_slab > 0.) low = fmax(low, source);
    if (box.starts_at_origin && per_slab < 0.) high = fmin(high, source);
    Path path;
#pragma unroll
    for (int k = 0; k < 2; ++k) {
        const int axis = k ? axes.z : axes.y;
        path.slope[k] = direction[axis] * per_slab;
        path.start[k] = origin[axis] - source * path.slope[k];
        const double slabs_per_voxel = 1. / (fabs(path.slope[k]) < 1e-20 ? 1e-20 : path.slope[k]);
        const double enters = (-1. - path.start[k]) * slabs_per_voxel, leaves = (box.sides[axis] - path.start[k]) * slabs_per_voxel;
        low = fmax(low, fmin(enters, leaves));
        high = fmin(high, fmax(enters, leaves));
    }
    path.first = low < high ? __double2int_rd(low) + 1 : 0;
    path.end = low < high ? __double2int_ru(high) : 0;
    path.length = slab_length(box, direction, per_slab);
    return path;
}
