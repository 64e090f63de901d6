// How a weighted sum of Joseph's line integrals changes with each view's vectors. All lengths are counted in voxels.

struct PosedView {
    double source[3], first_pixel[3], u[3], v[3];
};

struct Sloping {
    const float* volume;
    const float* weights;  // [view][row][column]
    const PosedView* views;
    float* slopes;         // [view][row][12]
    double voxel_size[3];
    int sides[3];          // x, y, z
    int rows, columns, is_cone;
};
static_assert(sizeof(Sloping) == SIZE_OF_SLOPING);

// As `dominant_axis` of the projector.
__device__ __forceinline__ int dominant_axis(const double (&direction)[3]) {
    const double x = fabs(direction[0] + 5e-5 * direction[1]), y = fabs(direction[1] - 5e-5 * direction[0]);
    return fabs(direction[2]) * 0.9998 > fmax(x, y) ? 2 : y > x;
}

// Adds the slopes of one ray's integral, times a weight, by its origin and by its direction.
__device__ void ray_slopes(const Sloping& job, const double (&origin)[3], const double (&direction)[3], double weight, double (&by_origin)[3], double (&by_direction)[3]) {
    const int a = dominant_axis(direction), b = a == 0 ? 1 : 0, c = a == 2 ? 1 : 2;
    const size_t strides[3] = {1, (size_t)job.sides[0], (size_t)job.sides[0] * job.sides[1]};
    double sum = 0, along_b = 0, along_c = 0, moment_b = 0, moment_c = 0;
    for (int plane = 0; plane < job.sides[a]; ++plane) {
        const double t = (plane - origin[a]) / direction[a], at_b = origin[b] + t * direction[b], at_c = origin[c] + t * direction[c];
        if ((job.is_cone && t <= 0) || !(at_b > -1 && at_b < job.sides[b] && at_c > -1 && at_c < job.sides[c])) continue;
        const int i = floor(at_b), j = floor(at_c);
        auto voxel = [&](int i, int j) { return (unsigned)i < job.sides[b] && (unsigned)j < job.sides[c] ? __ldg(job.volume + plane * strides[a] + i * strides[b] + j * strides[c]) : 0.f; };
        const float past_b = at_b - i, past_c = at_c - j, first = voxel(i, j), next = voxel(i, j + 1), step = voxel(i + 1, j) - first, next_step = voxel(i + 1, j + 1) - next;
        const float near = fmaf(past_b, step, first), slope_c = fmaf(past_b, next_step, next) - near, slope_b = fmaf(past_c, next_step - step, step);
        sum += fmaf(past_c, slope_c, near);
        // A ray within a single slice sits on a ridge.
        if (job.sides[b] > 1) along_b += slope_b, moment_b += t * slope_b;
        if (job.sides[c] > 1) along_c += slope_c, moment_c += t * slope_c;
    }
    double squared = 0;
    for (int axis = 0; axis < 3; ++axis) squared += direction[axis] * job.voxel_size[axis] * direction[axis] * job.voxel_size[axis];
    const double scale = weight * sqrt(squared) / fabs(direction[a]);
    by_origin[b] = scale * along_b, by_origin[c] = scale * along_c;
    by_origin[a] = -scale * (along_b * direction[b] + along_c * direction[c]) / direction[a];
    by_direction[b] = scale * moment_b, by_direction[c] = scale * moment_c;
    by_direction[a] = -scale * (moment_b * direction[b] + moment_c * direction[c] + sum) / direction[a];
    for (int axis = 0; axis < 3; ++axis) by_direction[axis] += scale * sum * direction[axis] * job.voxel_size[axis] * job.voxel_size[axis] / squared;
}

// A warp takes a row. Launched with x over views and y over rows.
extern "C" __global__ void vector_slopes(const Sloping job) {
    const PosedView& view = job.views[blockIdx.x];
    const size_t line = (size_t)blockIdx.x * job.rows + blockIdx.y;
    double sums[12] = {};
    for (int column = threadIdx.x; column < job.columns; column += 32) {
        double origin[3], direction[3], by_origin[3], by_direction[3];
        for (int axis = 0; axis < 3; ++axis) {
            const double pixel = view.first_pixel[axis] + column * view.u[axis] + blockIdx.y * view.v[axis];
            origin[axis] = job.is_cone ? view.source[axis] : pixel;
            direction[axis] = job.is_cone ? pixel - view.source[axis] : -view.source[axis];
        }
        ray_slopes(job, origin, direction, job.weights[line * job.columns + column], by_origin, by_direction);
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
            const double by_pixel = job.is_cone ? by_direction[axis] : by_origin[axis];
            sums[axis] += (job.is_cone ? by_origin[axis] : 0) - by_direction[axis];
            sums[3 + axis] += by_pixel;
            sums[6 + axis] += by_pixel * (column - 0.5 * (job.columns - 1));
            sums[9 + axis] += by_pixel * (blockIdx.y - 0.5 * (job.rows - 1));
        }
    }
#pragma unroll
    for (int term = 0; term < 12; ++term) {
        for (int apart = 16; apart > 0; apart /= 2) sums[term] += __shfl_xor_sync(~0u, sums[term], apart);
        if (threadIdx.x == 0) job.slopes[12 * line + term] = sums[term];
    }
}
