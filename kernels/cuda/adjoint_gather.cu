// The exact transpose of forward projection for any pose: each voxel sums the pixels near its shadow. The projector's
// `gather.rs` explains the weights. All kernels add to the volume.
#include "approximate.cuh"
#include "floor_magic.cuh"
#include "joseph.cuh"
#include "members.cuh"

constexpr int PATCH = 16, THREADS = PATCH * PATCH, MAX_PASSES = 128;

// The rays of one view that run one way through the slabs of one axis. Forms are in x, y, z and 1.
struct GatherPass {
    OverDetector direction;
    double shadow[2][4], depth[4];  // the column and the row, times the depth
    double misses[2][2][4];         // for each other axis: by the column and by the row
    double pace[3];
    int image, axis;
};
static_assert(sizeof(GatherPass) == SIZE_OF_GATHER_PASS);

struct GatherJob {
    Box box;
    const GatherPass* passes;
    const float* projections;
    void* packed;  // [pass][group of members][row][column]
    float* volume;
    size_t projections_stride;  // from member to member
    int pass_count, members, rows, columns;
    float scale;
};
static_assert(sizeof(GatherJob) == SIZE_OF_GATHER_JOB);

// Launched with x over a view's pixels and y over passes. `put` is given the pixel, its place in the view and its factor.
template <class Put>
__device__ __forceinline__ void pack(const GatherJob& job, Put put) {
    const int pixel = blockIdx.x * THREADS + threadIdx.x, row = pixel / job.columns, column = pixel % job.columns;
    if (row >= job.rows) return;
    const GatherPass& pass = job.passes[blockIdx.y];
    const Xyz direction = pass.direction.at(row, column);
    const float pace = pass.pace[0] + pass.pace[1] * column + pass.pace[2] * row;
    const bool belongs = dominant_axis(direction) == pass.axis && pace > 0.f;
    const float length = slab_length(job.box, direction, 1.f / (float)direction[pass.axis]);
    put(job.projections + (size_t)pass.image * job.rows * job.columns + pixel, pixel, belongs ? length / (pace * pace) * job.scale : 0.f);
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_passes(const GatherJob job) {
    pack(job, [&](const float* from, int pixel, float factor) {
        static_cast<float*>(job.packed)[(size_t)blockIdx.y * job.rows * job.columns + pixel] = factor ? __ldg(from) * factor : 0.f;
    });
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_member_passes(const GatherJob job) {
    pack(job, [&](const float* from, int pixel, float factor) {
        for (int group = 0; group < MEMBER_GROUPS; ++group)
            static_cast<float4*>(job.packed)[((size_t)blockIdx.y * MEMBER_GROUPS + group) * job.rows * job.columns + pixel] =
                PlainMembers{job.projections_stride, factor ? job.members : 0}.load(from, group, factor);
    });
}

// A pass as one block sees it. Voxels count from the block's first, and pixels from an anchor. Pairs are column and row.
struct __align__(16) LocalPass {
    float4 shadow[2], depth, misses[2][2];
    float pace[3];
    bool is_seen, is_inside;  // of the detector, with every pixel that is read
    unsigned char taps[2];
    float reach[2];
    int anchor[2];
};

__device__ __forceinline__ float evaluate(float4 form, float x, float y, float z) { return fmaf(form.z, z, fmaf(form.x, x, fmaf(form.y, y, form.w))); }

// No if another axis is clearly longer, with one sign, at all four corners of these pixels.
__device__ __forceinline__ bool may_dominate(const GatherPass& pass, const int (&low)[2], const int (&high)[2]) {
    unsigned winners = 0x3f;
    for (int corner = 0; corner < 4; ++corner) {
        const Xyz ray = pass.direction.at(corner / 2 ? high[1] : low[1], corner % 2 ? high[0] : low[0]);
        for (int rival = 0; rival < 6; ++rival)
            if ((rival % 2 ? -ray[rival / 2] : ray[rival / 2]) <= 1.001 * fabs(ray[pass.axis])) winners &= ~(1 << rival);
    }
    return !winners;
}

// `last` is the block's last voxel, counted from its first.
__device__ __forceinline__ LocalPass localize(const GatherJob& job, const GatherPass& pass, int3 first, int3 last) {
    auto at = [](const double (&form)[4], int x, int y, int z) { return form[0] * x + form[1] * y + form[2] * z + form[3]; };
    auto moved = [&](const double (&form)[4], int pixels = 0) {
        auto term = [&](int k) { return form[k] - pixels * pass.depth[k]; };
        return make_float4(term(0), term(1), term(2), at(form, first.x, first.y, first.z) - pixels * at(pass.depth, first.x, first.y, first.z));
    };
    LocalPass local = {};
    local.depth = moved(pass.depth);
    local.is_seen = local.is_inside = true;
    const int3 middle = make_int3(first.x + last.x / 2, first.y + last.y / 2, first.z + last.z / 2);
    int low[2], high[2];
#pragma unroll
    for (int way = 0; way < 2; ++way) {
        const int count = way ? job.rows : job.columns;
        const float centre = (float)at(pass.shadow[way], middle.x, middle.y, middle.z) / (float)at(pass.depth, middle.x, middle.y, middle.z);
        const int anchor = local.anchor[way] = fminf(fmaxf(centre, 0.f), count - 1);
        const float4 form = local.shadow[way] = moved(pass.shadow[way], anchor);
        float least = INFINITY, most = -INFINITY, nearest = INFINITY;
        for (int corner = 0; corner < 8; ++corner) {
            const float x = corner & 1 ? last.x + 1 : -1, y = corner & 2 ? last.y + 1 : -1, z = corner & 4 ? last.z + 1 : -1;
            const float depth = evaluate(local.depth, x, y, z), place = evaluate(form, x, y, z) / depth;
            least = fminf(least, place), most = fmaxf(most, place), nearest = fminf(nearest, depth);
        }
        auto step = [&](int axis, float of_form, float of_depth) {
            return axis == pass.axis ? 0.f : fmaxf(fabsf(of_form - least * of_depth), fabsf(of_form - most * of_depth)) / nearest;
        };
        const float reach = local.reach[way] = step(0, form.x, local.depth.x) + step(1, form.y, local.depth.y) + step(2, form.z, local.depth.z);
        local.taps[way] = fminf(ceilf(2.f * reach - 2e-6f), 255.f);
        local.is_seen &= most + anchor > -1.f && least + anchor < count;
        local.is_inside &= least - reach + anchor > 0.f && most + anchor + 4.f < count;
        low[way] = fmaxf(least + anchor, 0.f), high[way] = fminf(most + anchor + 1.f, count - 1);
        local.misses[0][way] = moved(pass.misses[0][way]), local.misses[1][way] = moved(pass.misses[1][way]);
        local.pace[1 + way] = pass.pace[1 + way];
    }
    local.pace[0] = pass.pace[0] + pass.pace[1] * local.anchor[0] + pass.pace[2] * local.anchor[1];
    local.is_seen = local.is_seen && may_dominate(pass, low, high);
    return local;
}

// The pace and the two misses of a ray, or their steps.
struct Ray {
    float pace, one, other;

    __device__ __forceinline__ void operator+=(Ray step) { pace += step.pace, one += step.one, other += step.other; }
    __device__ __forceinline__ float weight() const { return __saturatef(pace - fabsf(one)) * __saturatef(pace - fabsf(other)); }
};

// Where one voxel falls.
struct Fall {
    float column, row;
    Ray per_column, per_row;

    __device__ __forceinline__ Fall(const LocalPass& pass, float x, float y, float z) {
        const float inverse = reciprocal(evaluate(pass.depth, x, y, z));
        column = evaluate(pass.shadow[0], x, y, z) * inverse, row = evaluate(pass.shadow[1], x, y, z) * inverse;
        per_column = {pass.pace[1], evaluate(pass.misses[0][0], x, y, z), evaluate(pass.misses[1][0], x, y, z)};
        per_row = {pass.pace[2], evaluate(pass.misses[0][1], x, y, z), evaluate(pass.misses[1][1], x, y, z)};
    }

    __device__ __forceinline__ Ray ray_of(const LocalPass& pass, float i, float j) const {
        const float across = i - column, up = j - row;
        return {fmaf(i, per_column.pace, fmaf(j, per_row.pace, pass.pace[0])), fmaf(across, per_column.one, up * per_row.one),
                fmaf(across, per_column.other, up * per_row.other)};
    }
};

// Calls add(pixel, weight) for the pixels near a voxel's shadow that are on the detector.
template <class Add>
__device__ __forceinline__ void visit_any(const GatherJob& job, const LocalPass& pass, const Fall& fall, Add add) {
    const int left = max(__float2int_rd(fall.column - pass.reach[0]) + 1, -pass.anchor[0]);
    const int right = min(__float2int_ru(fall.column + pass.reach[0]), job.columns - pass.anchor[0]);
    const int top = min(__float2int_ru(fall.row + pass.reach[1]), job.rows - pass.anchor[1]);
#pragma unroll 1
    for (int j = max(__float2int_rd(fall.row - pass.reach[1]) + 1, -pass.anchor[1]); j < top; ++j) {
        Ray ray = fall.ray_of(pass, left, j);
        const int first = (pass.anchor[1] + j) * job.columns + pass.anchor[0];
#pragma unroll 1
        for (int i = left; i < right; ++i, ray += fall.per_column) add(first + i, ray.weight());
    }
}

// The usual case, with a fixed count of pixels that are all on the detector.
template <int COLUMNS, int ROWS, int DEPTH>
__device__ __forceinline__ void add_inside(float (&sums)[DEPTH][THREADS], const LocalPass& pass, const float* image, int pitch, float x, float y) {
    const float* anchor = image + pass.anchor[1] * pitch + pass.anchor[0];
    // Keeps the compiler from finding it anew for each row.
    asm("" : "+l"(anchor));
    const float to_first[2] = {1.f - pass.reach[0], 1.f - pass.reach[1]};
    const unsigned magic_offset = __float_as_uint(FLOOR_MAGIC) * (pitch + 1);
    float height = 0.f;
#pragma unroll 2
    for (int z = 0; z < DEPTH; ++z, ++height) {
        const Fall fall(pass, x, y, height);
        float sum = sums[z][threadIdx.x];
        const float i = __fadd_rd(fall.column + to_first[0], FLOOR_MAGIC), j = __fadd_rd(fall.row + to_first[1], FLOOR_MAGIC);
        int offset = __float_as_uint(j) * pitch + __float_as_uint(i) - magic_offset;
        Ray first = fall.ray_of(pass, i - FLOOR_MAGIC, j - FLOOR_MAGIC);
#pragma unroll
        for (int row = 0; row < ROWS; ++row, offset += pitch, first += fall.per_row) {
            Ray ray = first;
#pragma unroll
            for (int column = 0; column < COLUMNS; ++column, ray += fall.per_column) sum = fmaf(__ldg(anchor + offset + column), ray.weight(), sum);
        }
        sums[z][threadIdx.x] = sum;
    }
}

// A block has PATCH x PATCH columns of DEPTH voxels, and each half warp 4 x 4, so that its lanes read neighbouring pixels.
template <int DEPTH>
struct Block {
    const LocalPass* passes;
    int2 place;
    int depth;
    float* voxel;  // the thread's first, if it has any

    __device__ __forceinline__ Block(const GatherJob& job) {
        __shared__ LocalPass locals[MAX_PASSES];
        const int nx = job.box.sides.x, ny = job.box.sides.y, nz = job.box.sides.z, square = threadIdx.x / 16;
        const int3 first = make_int3(blockIdx.x * PATCH, blockIdx.y * PATCH, blockIdx.z * DEPTH);
        depth = min(DEPTH, nz - first.z);
        const int3 last = make_int3(min(PATCH, nx - first.x) - 1, min(PATCH, ny - first.y) - 1, depth - 1);
        if (threadIdx.x < job.pass_count) locals[threadIdx.x] = localize(job, job.passes[threadIdx.x], first, last);
        __syncthreads();
        passes = locals;
        place = make_int2(square % 4 * 4 + threadIdx.x % 4, square / 4 * 4 + threadIdx.x / 4 % 4);
        voxel = place.x <= last.x && place.y <= last.y ? job.volume + ((size_t)first.z * ny + first.y + place.y) * nx + first.x + place.x : nullptr;
    }
};

template <int DEPTH>
__device__ __forceinline__ void gather(const GatherJob& job) {
    const Block<DEPTH> block(job);
    if (!block.voxel) return;
    const float x = block.place.x, y = block.place.y;
    const float* image = static_cast<const float*>(job.packed);
    // In registers, they would need the loops unrolled past what the instruction cache holds.
    __shared__ float sums[DEPTH][THREADS];
    for (auto& sum : sums) sum[threadIdx.x] = 0.f;
    for (int index = 0; index < job.pass_count; ++index, image += job.rows * job.columns) {
        if (!block.passes[index].is_seen) continue;
        const LocalPass pass = block.passes[index];
        const int columns = pass.taps[0], rows = pass.taps[1];
        if (!pass.is_inside || columns > 3 || rows > 3 || block.depth < DEPTH) {
#pragma unroll 1
            for (int z = 0; z < block.depth; ++z) {
                float sum = 0.f;
                visit_any(job, pass, Fall(pass, x, y, z), [&](int pixel, float weight) { sum = fmaf(__ldg(image + pixel), weight, sum); });
                sums[z][threadIdx.x] += sum;
            }
        } else if (columns < 3) {
            rows < 3 ? add_inside<2, 2>(sums, pass, image, job.columns, x, y) : add_inside<2, 3>(sums, pass, image, job.columns, x, y);
        } else {
            rows < 3 ? add_inside<3, 2>(sums, pass, image, job.columns, x, y) : add_inside<3, 3>(sums, pass, image, job.columns, x, y);
        }
    }
    const size_t slice = job.box.sides.x * job.box.sides.y;
#pragma unroll
    for (int z = 0; z < DEPTH; ++z)
        if (z < block.depth) block.voxel[z * slice] += sums[z][threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(THREADS, 4) adjoint_gather(const GatherJob job) { gather<16>(job); }

extern "C" __global__ void __launch_bounds__(THREADS) adjoint_gather_thin(const GatherJob job) { gather<1>(job); }

extern "C" __global__ void __launch_bounds__(THREADS, 4) adjoint_gather_members(const GatherJob job) {
    const Block<1> block(job);
    if (!block.voxel) return;
    const size_t pixels = job.rows * job.columns;
    const float4* images = static_cast<const float4*>(job.packed);
    MemberSums sums;
    for (int index = 0; index < job.pass_count; ++index, images += MEMBER_GROUPS * pixels) {
        const LocalPass& pass = block.passes[index];
        if (pass.is_seen)
            visit_any(job, pass, Fall(pass, block.place.x, block.place.y, 0.f), [&](int pixel, float weight) { sums.add(images + pixel, pixels, weight); });
    }
    sums.add_to(block.voxel, {(size_t)(job.box.sides.x * job.box.sides.y * job.box.sides.z), job.members});
}
