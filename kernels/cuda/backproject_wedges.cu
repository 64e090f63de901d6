// Adds a helix's filtered wedges to a volume, each voxel with the wedge's share of its line.
#include "floor_magic.cuh"
#include "half_scale.cuh"
#include "wedge.cuh"

constexpr int PATCH = 16, THREADS = PATCH * PATCH, CELL = 4, DEPTH = 32;

// A texel holds what is bilinear between four pixels, of which the first lies a row and a column before its own place:
// the value, its steps to the next column and to the next row, and their product's factor.
template <class Texel, class Convert>
__device__ __forceinline__ void pack(const Wedges& job, Convert convert) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
    if (column >= job.columns + 2) return;
    const float* image = job.images + (size_t)blockIdx.z * job.rows * job.columns;
    auto pixel = [&](int j, int i) { return (unsigned)j < job.rows && (unsigned)i < job.columns ? __ldg(image + j * job.columns + i) : 0.f; };
    const float first = pixel(row - 1, column - 1), right = pixel(row - 1, column), up = pixel(row, column - 1);
    static_cast<Texel*>(job.texels)[((size_t)blockIdx.z * (job.rows + 2) + row) * (job.columns + 2) + column] =
        convert(make_float4(first, right - first, up - first, pixel(row, column) - up - right + first));
}

extern "C" __global__ void pack_wedges(const Wedges job) {
    pack<float4>(job, [](float4 texel) { return texel; });
}

// Adding this to a row leaves its fraction in the low 11 bits. Read as a half, those are the fraction over 2^13.
constexpr float ROW_MAGIC = 4096.f, PER_FRACTION = 8192.f;
constexpr int FRACTION_BITS = 11;

// Halves count from midway between the columns, which keeps each term and its rounding small.
extern "C" __global__ void pack_wedge_halves(const Wedges job) {
    const float step_scale = scale_to_halves(*job.largest_bits), scale = step_scale / PER_FRACTION;
    pack<uint2>(job, [=](float4 texel) {
        const float middle = fmaf(0.5f, texel.y, texel.x), up = fmaf(0.5f, texel.w, texel.z);
        const __half2 pairs[2] = {__floats2half2_rn(middle * scale, up * step_scale), __floats2half2_rn(texel.y * scale, texel.w * step_scale)};
        return *reinterpret_cast<const uint2*>(pairs);
    });
}

__device__ __forceinline__ float interpolate(float4 texel, float across, float up) {
    return fmaf(fmaf(texel.w, across, texel.z), up, fmaf(texel.y, across, texel.x));
}

// One column of a wedge's texels. A place in it is a share of the way to the last row, which can be clamped for nothing.
template <class Texel>
struct Column {
    const char* base;
    unsigned row_bytes;
    float last_row, across;

    __device__ __forceinline__ Column(const Texel* first, int pitch, float last_row, float across)
        : row_bytes(sizeof(Texel) * pitch), last_row(last_row), across(across) {
        const unsigned first_row = sizeof(Texel) == sizeof(float4) ? __float_as_uint(FLOOR_MAGIC) : __float_as_uint(ROW_MAGIC) >> FRACTION_BITS;
        base = reinterpret_cast<const char*>(first) - (size_t)first_row * row_bytes;
        // Keeps the compiler from taking the first row off each row instead, in 64 bits.
        asm("" : "+l"(base));
    }

    __device__ __forceinline__ Texel load(unsigned row) const { return __ldg(reinterpret_cast<const Texel*>(base + (size_t)row * row_bytes)); }
};

__device__ __forceinline__ float sample(const Column<float4>& column, float share) {
    const float row = __fmaf_rd(share, column.last_row, FLOOR_MAGIC);
    return interpolate(column.load(__float_as_uint(row)), column.across, fmaf(share, column.last_row, FLOOR_MAGIC - row));
}

__device__ __forceinline__ float sample(const Column<uint2>& column, float share) {
    const unsigned row = __float_as_uint(fmaf(share, column.last_row, ROW_MAGIC));
    uint2 texel = column.load(row >> FRACTION_BITS);
    const __half2 line = __hfma2(reinterpret_cast<__half2&>(texel.y), __float2half2_rn(column.across - 0.5f), reinterpret_cast<__half2&>(texel.x));
    const unsigned up = row & (1 << FRACTION_BITS) - 1;
    return __low2float(__hfma2(__high2half2(line), reinterpret_cast<const __half2&>(up), __low2half2(line)));
}

__device__ __forceinline__ double evaluate(const double (&form)[4], double x, double y, double z) {
    return form[0] * x + form[1] * y + form[2] * z + form[3];
}

// A view as one block sees it. Columns count from an anchor, since a float cannot place one finely among thousands.
struct LocalView {
    float4 column;  // for x, for y, at the block's first voxel, and the anchor
    float4 ahead;   // for x, for y, at the first voxel, and that voxel's height
    float since_start, until_end;
};

// For slices across the axis. A thread has a column of voxels, and a half warp the cell whose weights it works out.
template <class Texel>
__device__ __forceinline__ void backproject_columns(const Wedges& job) {
    __shared__ LocalView views[THREADS];
    __shared__ float4 shares[THREADS / (CELL * CELL)][DEPTH / 4 + 1];
    const int3 first = make_int3(blockIdx.x * PATCH, blockIdx.y * PATCH, job.first_slice + blockIdx.z * DEPTH);
    if (threadIdx.x < job.view_count) {
        const WedgeView& view = job.views[threadIdx.x];
        auto at_first = [&](const double (&form)[4]) { return evaluate(form, first.x, first.y, first.z); };
        const double column = at_first(view.column), anchor = rint(fmin(fmax(column, 0.), (double)job.columns));
        views[threadIdx.x] = {make_float4(view.column[0], view.column[1], column - anchor, anchor),
                              make_float4(view.ahead[0], view.ahead[1], at_first(view.ahead), at_first(view.height)),
                              view.since_start, view.until_end};
    }
    __syncthreads();

    const int cell = threadIdx.x / (CELL * CELL), member = threadIdx.x % (CELL * CELL);
    const int2 corner = make_int2(cell % (PATCH / CELL) * CELL, cell / (PATCH / CELL) * CELL);
    const int2 place = make_int2(corner.x + member % CELL, corner.y + member / CELL);
    const float2 own = make_float2(place.x, place.y), middle = make_float2(corner.x + 1.5f, corner.y + 1.5f);
    const float slice_height = job.views[0].height[2], last_row = job.rows + 1, per_row = 1.f / last_row;
    const int pitch = job.columns + 2;
    float sums[DEPTH] = {};
    for (int index = 0; index < job.view_count; ++index) {
        const LocalView view = views[index];
        auto at = [](float4 form, float2 point) { return fmaf(form.x, point.x, fmaf(form.y, point.y, form.z)); };
        const Line line = line_of(job, at(view.column, middle) + view.column.w, at(view.ahead, middle), view.since_start, view.until_end);
        const float heights[2] = {fmaf(2 * member, slice_height, view.ahead.w), fmaf(2 * member + 1, slice_height, view.ahead.w)};
        float weights[2] = {line.weight(job, heights[0], 0.f, 0), line.weight(job, heights[1], 0.f, 0)};
        if (!__any_sync(~0u, weights[0] + weights[1] > 0.f)) continue;
        line.share(job, heights, weights);
        __syncwarp();
        reinterpret_cast<float2*>(shares[cell])[member] = make_float2(weights[0], weights[1]);
        __syncwarp();

        const float near = at(view.column, own), whole = floorf(near), left = whole + view.column.w + 1.f;
        const Slant slant = slant_of(job, near + view.column.w);
        const float scale = magnification(job, slant, at(view.ahead, own));
        const float start = (fmaf(view.ahead.w - slant.lift, scale, 1.f - job.first_row)) * per_row, step = slice_height * scale * per_row;
        // The last column is all zeros.
        const Texel* texels = static_cast<const Texel*>(job.texels) + (size_t)index * (job.rows + 2) * pitch + (left >= 0.f && left < pitch ? (int)left : pitch - 1);
        const Column<Texel> column(texels, pitch, last_row, near - whole);
#pragma unroll
        for (int group = 0; group < DEPTH / 4; ++group) {
            const float4 four = shares[cell][group];
#pragma unroll
            for (int k = 0; k < 4; ++k) {
                const float value = sample(column, __saturatef(fmaf(4 * group + k, step, start)));
                sums[4 * group + k] = fmaf((&four.x)[k], value, sums[4 * group + k]);
            }
        }
    }
    const int x = first.x + place.x, y = first.y + place.y;
    if (x >= job.nx || y >= job.ny) return;
    const float unscale = job.largest_bits ? PER_FRACTION * scale_from_halves(job.largest_bits) : 1.f;
#pragma unroll
    for (int k = 0; k < DEPTH; ++k)
        if (first.z + k < job.end_slice && sums[k] != 0.f) atomicAdd(job.volume + ((size_t)(first.z + k) * job.ny + y) * job.nx + x, sums[k] * unscale);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) backproject_wedges(const Wedges job) { backproject_columns<float4>(job); }
extern "C" __global__ void __launch_bounds__(THREADS, 2) backproject_wedge_halves(const Wedges job) { backproject_columns<uint2>(job); }

// Visits each wedge that has a share in a thread's voxel, with its column and row among the texels.
template <class Visit>
__device__ __forceinline__ void for_each_wedge(const Wedges& job, int3 voxel, Visit visit) {
    auto in_cell = [&](int index) { return index / job.cell * job.cell + 0.5 * (job.cell - 1); };
    for (int index = 0; index < job.view_count; ++index) {
        const WedgeView& view = job.views[index];
        auto at_middle = [&](const double (&form)[4]) { return (float)evaluate(form, in_cell(voxel.x), in_cell(voxel.y), voxel.z); };
        auto at_own = [&](const double (&form)[4]) { return evaluate(form, voxel.x, voxel.y, voxel.z); };
        const Line line = line_of(job, at_middle(view.column), at_middle(view.ahead), view.since_start, view.until_end);
        const float heights[1] = {at_middle(view.height)};
        float weights[1] = {line.weight(job, heights[0], 0.f, 0)};
        if (weights[0] == 0.f) continue;
        line.share(job, heights, weights);
        const double column = at_own(view.column) + 1.;
        const Slant slant = slant_of(job, column - 1.);
        const float row = fmaf(heights[0] - slant.lift, magnification(job, slant, at_own(view.ahead)), 1.f - job.first_row);
        if (column >= 0. && column < job.columns + 1 && row >= 0.f && row < job.rows + 1)
            visit(index, make_int2(column, row), make_float2(column - (int)column, row - (int)row), weights[0]);
    }
}

__device__ __forceinline__ int3 voxel_of_thread(const Wedges& job) {
    return make_int3(blockIdx.x * PATCH + threadIdx.x % PATCH, blockIdx.y * PATCH + threadIdx.x / PATCH, job.first_slice + blockIdx.z);
}

// For a few slices, or ones that lean: a thread has one voxel.
extern "C" __global__ void __launch_bounds__(THREADS) backproject_wedges_direct(const Wedges job) {
    const int3 voxel = voxel_of_thread(job);
    if (voxel.x >= job.nx || voxel.y >= job.ny) return;
    float sum = 0.f;
    for_each_wedge(job, voxel, [&](int view, int2 texel, float2 fraction, float share) {
        const size_t at = ((size_t)view * (job.rows + 2) + texel.y) * (job.columns + 2) + texel.x;
        sum = fmaf(share, interpolate(__ldg(static_cast<const float4*>(job.texels) + at), fraction.x, fraction.y), sum);
    });
    job.volume[((size_t)voxel.z * job.ny + voxel.y) * job.nx + voxel.x] += sum;
}

// The transpose, which adds to the images.
extern "C" __global__ void __launch_bounds__(THREADS) scatter_to_wedges(const Wedges job) {
    const int3 voxel = voxel_of_thread(job);
    if (voxel.x >= job.nx || voxel.y >= job.ny) return;
    const float value = job.volume[((size_t)voxel.z * job.ny + voxel.y) * job.nx + voxel.x];
    for_each_wedge(job, voxel, [&](int view, int2 texel, float2 fraction, float share) {
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
            const int column = texel.x - 1 + corner % 2, row = texel.y - 1 + corner / 2;
            const float weight = (corner % 2 ? fraction.x : 1.f - fraction.x) * (corner / 2 ? fraction.y : 1.f - fraction.y);
            if ((unsigned)column < job.columns && (unsigned)row < job.rows)
                atomicAdd(job.images + ((size_t)view * job.rows + row) * job.columns + column, share * weight * value);
        }
    });
}
