// Kernels with one thread for each pixel, launched with x over columns, y over rows and z over views.
#include "joseph.cuh"

struct SquaredWeights {
    Box box;
    const Rays* rays;  // [view][subray]
    float* sums;
    int subrays, rows, columns;
    float scale;
};
static_assert(sizeof(SquaredWeights) == SIZE_OF_SQUARED_WEIGHTS);

struct Subray {
    Path path;
    int3 axes;
};

__device__ __forceinline__ Subray find_subray(const SquaredWeights& job, int subray, int column) {
    const Rays& rays = job.rays[(size_t)blockIdx.z * job.subrays + subray];
    const Xyz direction = rays.direction.at(blockIdx.y, column);
    const int axis = dominant_axis(direction);
    const int3 axes = make_int3(axis, (axis + 1) % 3, (axis + 2) % 3);
    return {find_path(job.box, rays.origin.at(blockIdx.y, column), direction, axes), axes};
}

__device__ __forceinline__ float weight_at(const Subray& ray, Xyz voxel) {
    const double slab = voxel[ray.axes.x];
    auto hat = [&](int k, int axis) { return __saturatef(1.f - fabsf(ray.path.start[k] + slab * ray.path.slope[k] - voxel[axis])); };
    return slab >= ray.path.first && slab < ray.path.end ? hat(0, ray.axes.y) * hat(1, ray.axes.z) : 0.f;
}

// The inner product of two rays' rows of the matrix.
__device__ __forceinline__ double overlap(const Box& box, const Subray& ray, const Subray& other) {
    double sum = 0.;
    for (int slab = ray.path.first; slab < ray.path.end; ++slab)
#pragma unroll
        for (int tap = 0; tap < 4; ++tap) {
            const double across = floor(ray.path.start[0] + slab * ray.path.slope[0]) + (tap & 1);
            const double along = floor(ray.path.start[1] + slab * ray.path.slope[1]) + (tap >> 1);
            if (across < 0. || across >= box.sides[ray.axes.y] || along < 0. || along >= box.sides[ray.axes.z]) continue;
            auto index = [&](int axis) { return axis == ray.axes.x ? slab : axis == ray.axes.y ? across : along; };
            const Xyz voxel = {index(0), index(1), index(2)};
            sum += weight_at(ray, voxel) * weight_at(other, voxel);
        }
    return sum * ray.path.length * other.path.length;
}

// The squared norm of the mean of each pixel's rows.
extern "C" __global__ void squared_weights(const SquaredWeights job) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column >= job.columns) return;
    double sum = 0.;
    for (int first = 0; first < job.subrays; ++first) {
        const Subray ray = find_subray(job, first, column);
        for (int second = first; second < job.subrays; ++second)
            sum += (first == second ? 1. : 2.) * overlap(job.box, ray, find_subray(job, second, column));
    }
    job.sums[((size_t)blockIdx.z * job.rows + blockIdx.y) * job.columns + column] = sum * job.scale * job.scale;
}

// A pixel's gain is the length of first + column * per_column + row * per_row.
struct Gain {
    float3 first, per_column, per_row;
};
static_assert(sizeof(Gain) == SIZE_OF_GAIN);

struct Weighing {
    const float* projections;
    const Gain* gains;
    float* weighed;
    int rows, columns;
    float scale;
};
static_assert(sizeof(Weighing) == SIZE_OF_WEIGHING);

extern "C" __global__ void weigh_rays(const Weighing job) {
    constexpr int ROWS = 8;
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    const Gain gain = job.gains[blockIdx.z];
#pragma unroll
    for (int k = 0; k < ROWS; ++k)
        if (const int row = blockIdx.y * ROWS + k; row < job.rows && column < job.columns) {
            const size_t at = ((size_t)blockIdx.z * job.rows + row) * job.columns + column;
            job.weighed[at] = __ldg(job.projections + at) * job.scale *
                              norm3df(gain.first.x + column * gain.per_column.x + row * gain.per_row.x,
                                      gain.first.y + column * gain.per_column.y + row * gain.per_row.y,
                                      gain.first.z + column * gain.per_column.z + row * gain.per_row.z);
        }
}
