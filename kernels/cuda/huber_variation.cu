// Huber's function of the differences between each voxel and its 18 nearest neighbours.
// Launched with x along a row, y over rows and z over slices.

struct Neighbourhood {
    const float* volume;
    const float* pull;  // or null, for ones
    float* result;
    int sides[3];      // (z, y, x)
    float factors[6];  // by the axes along which a neighbour lies off, as the bits z y x, less one
    float edge;
    int is_cost;  // or else the gradient
    int add;
};
static_assert(sizeof(Neighbourhood) == SIZE_OF_NEIGHBOURHOOD);

__device__ __forceinline__ bool is_inside(int index, int side) { return (unsigned)index < (unsigned)side; }

extern "C" __global__ void huber_variation(const Neighbourhood job) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, z = blockIdx.z;
    if (x >= job.sides[2]) return;
    const ptrdiff_t row = job.sides[2], slice = row * job.sides[1], at = z * slice + y * row + x;
    const float own = __ldg(job.volume + at), own_pull = job.pull ? __ldg(job.pull + at) : 1.f;
    const float per_edge = 1.f / job.edge;
    float sum = 0.f;
#pragma unroll
    for (int place = 0; place < 27; ++place) {
        const int dz = place / 9 - 1, dy = place / 3 % 3 - 1, dx = place % 3 - 1;
        const int axes = 4 * (dz != 0) + 2 * (dy != 0) + (dx != 0);
        if (axes == 0 || axes == 7) continue;
        if (!is_inside(z + dz, job.sides[0]) || !is_inside(y + dy, job.sides[1]) || !is_inside(x + dx, job.sides[2])) continue;
        const ptrdiff_t other = at + dz * slice + dy * row + dx;
        const float difference = own - __ldg(job.volume + other);
        const float slope = fminf(fmaxf(difference * per_edge, -1.f), 1.f);
        const float pull = 0.5f * (own_pull + (job.pull ? __ldg(job.pull + other) : 1.f));
        // Each of a pair bears half of its cost.
        const float term = job.is_cost ? 0.5f * slope * (difference - 0.5f * job.edge * slope) : slope;
        sum += job.factors[axes - 1] * pull * term;
    }
    job.result[at] = job.add ? job.result[at] + sum : sum;
}
