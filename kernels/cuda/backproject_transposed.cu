// The transpose of bilinear backprojection, for any geometry. A thread gathers one pixel of several members of a batch:
// in each plane of voxels across its ray, it visits the box that the corners of its hat span.
#include "backproject.cuh"

constexpr int MEMBERS = 8;
constexpr float MIN_DEPTH = 1e-9f;

struct Spreading {
    const float* volumes;  // [member][z][y][x]
    const VoxelMap* maps;
    float* images;         // [member][view][row][column]
    int members, views, rows, columns;
    int sides[3];          // x, y, z
};
static_assert(sizeof(Spreading) == SIZE_OF_SPREADING);

// An affine function of a voxel's plane and its two places in that, all counted from the middle voxel.
struct Form {
    float plane, first, second, constant;
    __device__ float at(float k, float b, float c) const { return fmaf(first, b, fmaf(second, c, fmaf(plane, k, constant))); }
    __device__ Form plus(float factor, const Form& other) const {
        return {fmaf(factor, other.plane, plane), fmaf(factor, other.first, first), fmaf(factor, other.second, second), fmaf(factor, other.constant, constant)};
    }
};

// The places at which a line crosses plane 0, and their steps from plane to plane.
struct Line {
    float2 start, slope;
};

// Where two forms are both zero. `pace` has the sign of its direction across the planes.
__device__ __forceinline__ Line meeting(const Form& p, const Form& q, float& pace) {
    pace = p.first * q.second - p.second * q.first;
    auto solve = [&](float of_p, float of_q) { return make_float2((p.second * of_q - q.second * of_p) / pace, (q.first * of_p - p.first * of_q) / pace); };
    return {solve(p.constant, q.constant), solve(p.plane, q.plane)};
}

// Launched with x over a view's pixels, y over views and z over groups of members.
extern "C" __global__ void __launch_bounds__(128) spread_voxels(const Spreading job) {
    const int pixels = job.rows * job.columns, pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= pixels) return;
    const VoxelMap& map = job.maps[blockIdx.y];
    const int own_row = pixel / job.columns, own_column = pixel % job.columns;
    auto of_column = [&](int term) { return map.column[term] - own_column * map.depth[term]; };
    auto of_row = [&](int term) { return map.row[term] - own_row * map.depth[term]; };
    auto of_depth = [&](int term) { return map.depth[term]; };
    auto speed = [&](int b, int c) { return fabs(of_column(b) * of_row(c) - of_column(c) * of_row(b)); };
    const int axis = speed(0, 1) > fmax(speed(1, 2), speed(0, 2)) ? 2 : speed(0, 2) > speed(1, 2) ? 1 : 0;
    const int first_axis = axis == 0 ? 1 : 0, second_axis = axis == 2 ? 1 : 2;
    auto side = [&](int along) { return along == 0 ? job.sides[0] : along == 1 ? job.sides[1] : job.sides[2]; };
    auto stride = [&](int along) { return along == 0 ? 1 : along == 1 ? (size_t)job.sides[0] : (size_t)job.sides[0] * job.sides[1]; };
    auto form = [&](auto term) {
        const double at_middle = term(3) + term(0) * (job.sides[0] / 2) + term(1) * (job.sides[1] / 2) + term(2) * (job.sides[2] / 2);
        return Form{(float)term(axis), (float)term(first_axis), (float)term(second_axis), (float)at_middle};
    };
    const Form column = form(of_column), row = form(of_row), depth = form(of_depth);

    // A hat so wide that it has rays on both sides of a plane's direction is not bounded by its corners.
    Line corners[4];
    float least_pace = INFINITY, most_pace = -INFINITY;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
        float pace;
        corners[corner] = meeting(column.plus(corner & 1 ? 1.f : -1.f, depth), row.plus(corner & 2 ? 1.f : -1.f, depth), pace);
        least_pace = fminf(least_pace, pace), most_pace = fmaxf(most_pace, pace);
    }
    const float unbounded = least_pace > 0.f || most_pace < 0.f ? 0.f : INFINITY;

    const size_t voxels = stride(2) * job.sides[2];
    const int planes = side(axis), firsts = side(first_axis), seconds = side(second_axis), members = min(MEMBERS, job.members - (int)blockIdx.z * MEMBERS);
    const float* middle = job.volumes + blockIdx.z * MEMBERS * voxels + stride(0) * (job.sides[0] / 2) + stride(1) * (job.sides[1] / 2) + stride(2) * (job.sides[2] / 2);
    const ptrdiff_t strides[3] = {(ptrdiff_t)stride(axis), (ptrdiff_t)stride(first_axis), (ptrdiff_t)stride(second_axis)};
    float sums[MEMBERS] = {};
    for (int k = -(planes / 2); k < planes - planes / 2; ++k) {
        float2 low = make_float2(INFINITY, INFINITY), high = make_float2(-INFINITY, -INFINITY);
#pragma unroll
        for (const Line& line : corners) {
            const float b = fmaf(k, line.slope.x, line.start.x), c = fmaf(k, line.slope.y, line.start.y);
            low = make_float2(fminf(low.x, b), fminf(low.y, c)), high = make_float2(fmaxf(high.x, b), fmaxf(high.y, c));
        }
        const int first_b = ceilf(fmaxf(low.x - unbounded, -(firsts / 2))), last_b = floorf(fminf(high.x + unbounded, (firsts - 1) / 2));
        const int first_c = ceilf(fmaxf(low.y - unbounded, -(seconds / 2))), last_c = floorf(fminf(high.y + unbounded, (seconds - 1) / 2));
        for (int c = first_c; c <= last_c; ++c)
            for (int b = first_b; b <= last_b; ++b) {
                const float distance = depth.at(k, b, c), inverse = __fdividef(1.f, distance);
                const float across = 1.f - fabsf(column.at(k, b, c) * inverse), down = 1.f - fabsf(row.at(k, b, c) * inverse);
                if (!(distance > MIN_DEPTH && across > 0.f && down > 0.f)) continue;
                const float weight = across * down * inverse * inverse, *voxel = middle + k * strides[0] + b * strides[1] + c * strides[2];
#pragma unroll
                for (int member = 0; member < MEMBERS; ++member)
                    if (member < members) sums[member] = fmaf(weight, __ldg(voxel + member * voxels), sums[member]);
            }
    }
#pragma unroll
    for (int member = 0; member < MEMBERS; ++member)
        if (member < members) job.images[((size_t)(blockIdx.z * MEMBERS + member) * job.views + blockIdx.y) * pixels + pixel] = sums[member];
}
