// Backprojection of a batch whose members lie side by side and share each weight, for any geometry. It adds to the volumes.
#include "backproject.cuh"
#include "members.cuh"

constexpr int MAX_VIEWS = PATCH_THREADS;
constexpr float MIN_DEPTH = 1e-9f;

struct MemberBackprojection {
    Backprojection common;  // its images are [member][view][row][column]
    float4* packed;         // [view][group of members][row][column]
    int members;
};
static_assert(sizeof(MemberBackprojection) == SIZE_OF_MEMBER_BACKPROJECTION);

// Launched with x over a view's pixels and y over views.
extern "C" __global__ void __launch_bounds__(PATCH_THREADS) pack_member_views(const MemberBackprojection job) {
    const size_t pixels = job.common.rows * job.common.columns, pixel = blockIdx.x * PATCH_THREADS + threadIdx.x;
    if (pixel >= pixels) return;
    const float* from = static_cast<const float*>(job.common.images) + blockIdx.y * pixels + pixel;
    for (int group = 0; group < MEMBER_GROUPS; ++group)
        job.packed[(blockIdx.y * MEMBER_GROUPS + group) * pixels + pixel] = PlainMembers{job.common.views * pixels, job.members}.load(from, group);
}

extern "C" __global__ void __launch_bounds__(PATCH_THREADS, 3) backproject_members(const MemberBackprojection batch) {
    constexpr float ON_ROW = 1e-6f;
    __shared__ LocalMap maps[MAX_VIEWS];
    const Backprojection& job = batch.common;
    const int3 first = make_int3(blockIdx.x * PATCH, blockIdx.y * PATCH, blockIdx.z);
    if (threadIdx.x < job.views) maps[threadIdx.x] = localize(job, threadIdx.x, first);
    __syncthreads();
    const int2 place = place_in_patch();
    if (first.x + place.x >= job.nx || first.y + place.y >= job.ny) return;

    const size_t pixels = job.rows * job.columns;
    MemberSums sums;
    for (int view = 0; view < job.views; ++view) {
        const LocalMap& map = maps[view];
        const float depth = evaluate(map.depth, place.x, place.y, 0.f), inverse = __fdividef(1.f, depth);
        const float column = evaluate(map.column, place.x, place.y, 0.f) * inverse, row = evaluate(map.row, place.x, place.y, 0.f) * inverse;
        const float left = floorf(column), below = floorf(row + ON_ROW), i = left + map.anchor_column, j = below + map.anchor_row;
        if (!(depth > MIN_DEPTH && i >= -1.f && i < job.columns && j >= -1.f && j < job.rows)) continue;
        auto add_row = [&](int j, float share) {
            if ((unsigned)j >= job.rows || share < ON_ROW) return;
            const float4* at = batch.packed + view * MEMBER_GROUPS * pixels + (j * job.columns + (int)i);
            const float weight = share * inverse * inverse, right = weight * (column - left);
            if (i >= 0.f) sums.add(at, pixels, weight - right);
            if (i + 1.f < job.columns) sums.add(at + 1, pixels, right);
        };
        add_row(j, 1.f - (row - below)), add_row(j + 1.f, row - below);
    }
    const size_t slice = (size_t)job.nx * job.ny;
    sums.add_to(job.volume + first.z * slice + (size_t)(first.y + place.y) * job.nx + first.x + place.x, {slice * job.nz, batch.members});
}
