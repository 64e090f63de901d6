// Forward differences of a volume, as a field of [axis][z][y][x]. Launched with x along a row, y over rows and z over slices.

struct Differences {
    float* volume;
    float* field;
    int sides[3];    // (z, y, x), as are the components
    float gains[3];  // one over the spacing
    float radius;
    int add;
};
static_assert(sizeof(Differences) == SIZE_OF_DIFFERENCES);

struct Voxel {
    size_t at, count, strides[3];
    int index[3];
};

__device__ __forceinline__ Voxel find_voxel(const Differences& job) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const size_t row = job.sides[2], slice = row * job.sides[1];
    return {blockIdx.z * slice + blockIdx.y * row + x, slice * job.sides[0], {slice, row, 1}, {(int)blockIdx.z, (int)blockIdx.y, x}};
}

extern "C" __global__ void gradient(const Differences job) {
    const Voxel voxel = find_voxel(job);
    if (voxel.index[2] >= job.sides[2]) return;
    float differences[3];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        const size_t next = voxel.at + (voxel.index[axis] + 1 < job.sides[axis] ? voxel.strides[axis] : 0);
        differences[axis] = (job.volume[next] - job.volume[voxel.at]) * job.gains[axis] + (job.add ? job.field[axis * voxel.count + voxel.at] : 0.f);
    }
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) job.field[axis * voxel.count + voxel.at] = differences[axis];
}

extern "C" __global__ void gradient_adjoint(const Differences job) {
    const Voxel voxel = find_voxel(job);
    if (voxel.index[2] >= job.sides[2]) return;
    float sum = job.add ? job.volume[voxel.at] : 0.f;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        const float* own = job.field + axis * voxel.count + voxel.at;
        const float before = voxel.index[axis] > 0 ? *(own - voxel.strides[axis]) : 0.f;
        sum += (before - (voxel.index[axis] + 1 < job.sides[axis] ? *own : 0.f)) * job.gains[axis];
    }
    job.volume[voxel.at] = sum;
}

extern "C" __global__ void limit_lengths(const Differences job) {
    const Voxel voxel = find_voxel(job);
    if (voxel.index[2] >= job.sides[2]) return;
    float* parts = job.field + voxel.at;
    const float z = parts[0], y = parts[voxel.count], x = parts[2 * voxel.count], length = norm3df(z, y, x);
    if (length <= job.radius) return;
    const float scale = job.radius / length;
    parts[0] = z * scale, parts[voxel.count] = y * scale, parts[2 * voxel.count] = x * scale;
}
