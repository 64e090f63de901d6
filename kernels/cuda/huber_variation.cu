// Huber's function of the differences between each voxel and its 18 nearest neighbours, with walls at the bounds.
// Launched with x along a row, y over rows and z over slices.
#include "approximate.cuh"

enum Quantity : int { COST, GRADIENT, CURVATURE };

struct Terms {
    float factors[6];  // by the axes along which a neighbour lies off, as the bits z y x, less one
    float edge;
    float bounds[2];
    float wall;
    Quantity quantity;
};

struct Neighbourhood {
    const float* volume;
    const float* pull;  // or null, for ones
    float* result;
    int sides[3];  // (z, y, x)
    Terms terms;
};
static_assert(sizeof(Neighbourhood) == SIZE_OF_NEIGHBOURHOOD);

__device__ __forceinline__ bool is_inside(int index, int side) { return (unsigned)index < (unsigned)side; }

template <Quantity QUANTITY>
__device__ __forceinline__ float of_wall(const Terms& terms, float value) {
    const float excess = value - fminf(fmaxf(value, terms.bounds[0]), terms.bounds[1]);
    if (QUANTITY == COST) return 0.5f * excess * excess;
    if (QUANTITY == GRADIENT) return excess;
    return __saturatef(1.f - fminf(value - terms.bounds[0], terms.bounds[1] - value) / terms.edge);
}

template <Quantity QUANTITY>
__device__ __forceinline__ float of_pair(float difference, float edge, float per_edge) {
    if (QUANTITY == CURVATURE) return reciprocal(fmaxf(fabsf(difference), edge));
    const float slope = fminf(fmaxf(difference * per_edge, -1.f), 1.f);
    // Each of a pair bears half of its cost.
    return QUANTITY == COST ? 0.5f * slope * (difference - 0.5f * edge * slope) : slope;
}

// Most voxels lie off the volume's faces, and need no checks.
template <Quantity QUANTITY, bool IS_ON_FACE>
__device__ __forceinline__ void sum_neighbours(const Neighbourhood& job, int z, int y, int x) {
    const Terms& terms = job.terms;
    const ptrdiff_t row = job.sides[2], slice = row * job.sides[1], at = z * slice + y * row + x;
    const float own = __ldg(job.volume + at), own_pull = job.pull ? __ldg(job.pull + at) : 1.f;
    const float per_edge = 1.f / terms.edge;
    float sum = terms.wall * own_pull * own_pull * of_wall<QUANTITY>(terms, own);
#pragma unroll
    for (int place = 0; place < 27; ++place) {
        const int dz = place / 9 - 1, dy = place / 3 % 3 - 1, dx = place % 3 - 1;
        const int axes = 4 * (dz != 0) + 2 * (dy != 0) + (dx != 0);
        if (axes == 0 || axes == 7) continue;
        if (IS_ON_FACE && !(is_inside(z + dz, job.sides[0]) && is_inside(y + dy, job.sides[1]) && is_inside(x + dx, job.sides[2]))) continue;
        const ptrdiff_t other = at + dz * slice + dy * row + dx;
        const float pulls = own_pull + (job.pull ? __ldg(job.pull + other) : 1.f);
        sum += 0.5f * terms.factors[axes - 1] * pulls * of_pair<QUANTITY>(own - __ldg(job.volume + other), terms.edge, per_edge);
    }
    job.result[at] = sum;
}

template <Quantity QUANTITY>
__device__ __forceinline__ void sum_voxel(const Neighbourhood& job) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, z = blockIdx.z;
    const bool is_within = is_inside(z - 1, max(job.sides[0] - 2, 0)) && is_inside(y - 1, max(job.sides[1] - 2, 0)) && x > 0 && x + 1 < job.sides[2];
    if (__all_sync(~0u, is_within)) sum_neighbours<QUANTITY, false>(job, z, y, x);
    else if (x < job.sides[2]) sum_neighbours<QUANTITY, true>(job, z, y, x);
}

extern "C" __global__ void huber_variation(const Neighbourhood job) {
    switch (job.terms.quantity) {
        case COST: return sum_voxel<COST>(job);
        case GRADIENT: return sum_voxel<GRADIENT>(job);
        case CURVATURE: return sum_voxel<CURVATURE>(job);
    }
}
