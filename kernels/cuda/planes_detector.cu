// Between planes and the detector, in two passes: up a plane's columns, and across the detector's lines.
// `warp.rs` explains the filter. A block has a tile of its output, and z runs over the planes.
#include "planes.cuh"

constexpr int TILE = 64;
constexpr float REACH = 1.5f;

// A warp that counts from the middle of a tile, where floats are fine enough. Its `below` starts with 1.
struct LocalWarp {
    float above[4], below_per_k, below_per_j, blur;
    int first_k, first_j, first_place;
};

__device__ __forceinline__ double above_at(const Warp& warp, int k, int j) {
    return warp.above[0] + warp.above[1] * k + (warp.above[2] + warp.above[3] * k) * j;
}

__device__ __forceinline__ double below_at(const Warp& warp, int k, int j) { return warp.below[0] + warp.below[1] * k + warp.below[2] * j; }

__device__ __forceinline__ LocalWarp localize(const Warp& warp, int k, int j, int place) {
    const double below = below_at(warp, k, j), inverse = 1. / below;
    const double per_k = warp.above[1] + warp.above[3] * j - place * warp.below[1], per_j = warp.above[2] + warp.above[3] * k - place * warp.below[2];
    return {{(float)((above_at(warp, k, j) - place * below) * inverse), (float)(per_k * inverse), (float)(per_j * inverse), (float)(warp.above[3] * inverse)},
            (float)(warp.below[1] * inverse), (float)(warp.below[2] * inverse), (float)warp.blur, k, j, place};
}

// One thread finds it for all.
template <class Find>
__device__ __forceinline__ LocalWarp for_block(Find find) {
    __shared__ LocalWarp found;
    if (threadIdx.x == 0) found = find();
    __syncthreads();
    return found;
}

__device__ __forceinline__ int middle_of(int tile, int count) { return min(tile * TILE + TILE / 2, count - 1); }

__device__ __forceinline__ LocalWarp around_pixel(const Warp& warp, int k, int j) {
    return for_block([&] { return localize(warp, k, j, __float2int_rn((float)(above_at(warp, k, j) / below_at(warp, k, j)))); });
}

__device__ __forceinline__ LocalWarp around_place(const Warp& warp, int place, int j, int count) {
    return for_block([&] {
        const double k = (place * below_at(warp, 0, j) - above_at(warp, 0, j)) / (warp.above[1] + warp.above[3] * j - place * warp.below[1]);
        return localize(warp, min(max(__double2int_rn(k), 0), count - 1), j, place);
    });
}

// One lane of a warp. Floats are counted as the warp's are.
struct Lane {
    float above, above_per_k, below, below_per_k;

    __device__ __forceinline__ Lane(const LocalWarp& warp, int lane) {
        const float j = lane - warp.first_j;
        above = fmaf(warp.above[2], j, warp.above[0]);
        above_per_k = fmaf(warp.above[3], j, warp.above[1]);
        below = fmaf(warp.below_per_j, j, 1.f);
        below_per_k = warp.below_per_k;
    }

    __device__ __forceinline__ float place_of(float k) const { return __fdividef(fmaf(above_per_k, k, above), fmaf(below_per_k, k, below)); }
    __device__ __forceinline__ float k_at(float place) const { return __fdividef(fmaf(place, below, -above), fmaf(-place, below_per_k, above_per_k)); }
};

// A row or column of a plane, with zeros beyond its ends.
struct Samples {
    const float* first;
    int stride, count;

    __device__ __forceinline__ float operator[](int place) const { return (unsigned)place < count ? __ldg(first + place * stride) : 0.f; }
};

// The running sum of the samples at an edge, less all that lie before the nearest.
struct Edge {
    float at, part;
    int nearest;

    __device__ __forceinline__ Edge(const LocalWarp& warp, float at, const Samples& samples) : at(at) {
        const float whole = rintf(at), past = at - whole, blur = warp.blur;
        auto tail = [&](float depth) { return depth * depth * fmaf(0.5f - blur / 3.f, depth, 0.5f * blur - 0.5f); };
        const float own = fmaf(fmaf(past * past, blur / 1.5f - 1.f, 1.25f - 0.5f * blur), past, 0.5f);
        nearest = warp.first_place + (int)whole;
        part = samples[nearest] * own + samples[nearest + 1] * tail(0.5f + past) - samples[nearest - 1] * tail(0.5f - past);
    }

    __device__ __forceinline__ Edge of_next_lane() const {
        Edge next = *this;
        next.at = __shfl_down_sync(~0u, at, 1), next.part = __shfl_down_sync(~0u, part, 1), next.nearest = __shfl_down_sync(~0u, nearest, 1);
        return next;
    }
};

__device__ __forceinline__ float mean_between(const Edge& before, const Edge& after, const Samples& samples) {
    float whole = 0.f;
    const int end = min(max(before.nearest, after.nearest), samples.count);
#pragma unroll 1
    for (int place = max(min(before.nearest, after.nearest), 0); place < end; ++place) whole += __ldg(samples.first + place * samples.stride);
    return __fdividef(after.part - before.part + (after.nearest < before.nearest ? -whole : whole), after.at - before.at);
}

// The share of a sample in the running sum at an edge that lies this far past it, less one half.
__device__ __forceinline__ float share(float past, float blur) {
    const float distance = fminf(fabsf(past), REACH), excess = __saturatef(fabsf(past) - 0.5f);
    const float inner = fmaf(distance * distance, blur / 1.5f - 1.f, 1.25f - 0.5f * blur) * distance;
    return copysignf(fmaf(fmaf(excess, 1.5f - blur, 0.5f - 0.5f * blur), excess * excess, inner), past);
}

// The transpose of the mean, for `place` and the next. `density(k, width)` is the value of pixel k over its width.
template <class Density>
__device__ __forceinline__ float2 spread_to_pair(const LocalWarp& warp, const Lane& lane, int place, int count, Density density) {
    const float at = place - warp.first_place, one_end = lane.k_at(at - REACH), other_end = lane.k_at(at + 1.f + REACH);
    const int first = max(__float2int_rn(fmaxf(fminf(one_end, other_end), -1e6f)) + warp.first_k, 0);
    const int last = min(__float2int_rn(fminf(fmaxf(one_end, other_end), 1e6f)) + warp.first_k, count - 1);
    float k = first - warp.first_k - 0.5f, before = lane.place_of(k);
    float2 shares = make_float2(share(before - at, warp.blur), share(before - at - 1.f, warp.blur)), sums = {};
#pragma unroll 1
    for (int pixel = first; pixel <= last; ++pixel) {
        const float after = lane.place_of(++k), value = density(pixel, after - before);
        const float2 next = make_float2(share(after - at, warp.blur), share(after - at - 1.f, warp.blur));
        sums = make_float2(fmaf(value, next.x - shares.x, sums.x), fmaf(value, next.y - shares.y, sums.y));
        before = after, shares = next;
    }
    return sums;
}

// The rays' lengths per slab along one line.
struct Lengths {
    float squared[3], depth[2];

    __device__ __forceinline__ Lengths(const float (&ray)[3][4], int line) {
        float first[4];
#pragma unroll
        for (int entry = 0; entry < 4; ++entry) first[entry] = fmaf(ray[2][entry], line, ray[0][entry]);
        auto dot = [](const float* a, const float* b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; };
        squared[0] = dot(first, first), squared[1] = 2.f * dot(first, ray[1]), squared[2] = dot(ray[1], ray[1]);
        depth[0] = first[3], depth[1] = ray[1][3];
    }

    __device__ __forceinline__ float over(float pixel, float divisor) const {
        float length;
        asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(length) : "f"(fmaf(fmaf(squared[2], pixel, squared[1]), pixel, squared[0])));
        return __fdividef(length, fmaf(depth[1], pixel, depth[0]) * divisor);
    }
};

// Holds in registers what each output needs of a plane.
struct View {
    int2 size;
    int pixels, lines, pixel_stride, line_stride;
    float ray[3][4];
    float *projection, *own_lines;

    __device__ __forceinline__ View(const PlanesJob& job) {
        const Plane& plane = job.planes[blockIdx.z];
        size = make_int2(plane.size[0], plane.size[1]);
        pixels = plane.pixels, lines = plane.lines, pixel_stride = plane.pixel_stride, line_stride = plane.line_stride;
        memcpy(ray, plane.ray, sizeof ray);
        projection = job.projections + (size_t)plane.image * pixels * lines;
        own_lines = job.lines + (size_t)blockIdx.z * job.most_lines * job.plane_pitch;
    }
};

// A thread has a column of the tile and a run of its rows, or a pair of columns and half as many rows.
constexpr int RUN = TILE * TILE / THREADS;

__device__ __forceinline__ int2 first_output() { return make_int2(blockIdx.x * TILE + threadIdx.x % TILE, blockIdx.y * TILE + threadIdx.x / TILE * RUN); }

__device__ __forceinline__ bool is_tile_outside(int width, int height) { return blockIdx.x * TILE >= width || blockIdx.y * TILE >= height; }

// Launched with x over a plane's columns and y over lines.
extern "C" __global__ void __launch_bounds__(THREADS) average_up(const PlanesJob job) {
    const View view(job);
    if (is_tile_outside(view.size.x, view.lines)) return;
    const LocalWarp warp = around_pixel(job.planes[blockIdx.z].up, middle_of(blockIdx.y, view.lines), middle_of(blockIdx.x, view.size.x));
    const auto [column, first] = first_output();
    if (column >= view.size.x || first >= view.lines) return;
    const Samples samples = {static_cast<const float*>(job.images) + (size_t)blockIdx.z * job.plane_rows * job.plane_pitch + column, job.plane_pitch, view.size.y};
    const Lane lane(warp, column);
    Edge before(warp, lane.place_of(first - warp.first_k - 0.5f), samples);
#pragma unroll 4
    for (int line = first; line < min(first + RUN, view.lines); ++line) {
        const Edge after(warp, lane.place_of(line - warp.first_k + 0.5f), samples);
        view.own_lines[line * job.plane_pitch + column] = mean_between(before, after, samples);
        before = after;
    }
}

// Adds to the projections. Launched with x over pixels and y over lines. A warp's 32 edges bound 31 pixels.
extern "C" __global__ void __launch_bounds__(THREADS, 4) average_across(const PlanesJob job) {
    const View view(job);
    const int left = blockIdx.x * (TILE - 2), pixel = left + threadIdx.x % TILE - threadIdx.x % TILE / 32, first = first_output().y;
    if (left >= view.pixels || blockIdx.y * TILE >= view.lines) return;
    const LocalWarp warp = around_pixel(job.planes[blockIdx.z].across, min(left + TILE / 2, view.pixels - 1), middle_of(blockIdx.y, view.lines));
    const float edge = min(pixel, view.pixels) - warp.first_k - 0.5f;
    const bool has_pixel = threadIdx.x % 32 < 31 && pixel < view.pixels;
#pragma unroll 2
    for (int line = first; line < min(first + RUN, view.lines); ++line) {
        const Samples samples = {view.own_lines + line * job.plane_pitch, 1, view.size.x};
        const Edge before(warp, Lane(warp, line).place_of(edge), samples), after = before.of_next_lane();
        const float value = mean_between(before, after, samples) * (Lengths(view.ray, line).over(pixel, 1.f) * job.scale);
        // No other thread of the launch has this pixel. An atomic addition does not wait for the old value.
        if (has_pixel) atomicAdd(view.projection + line * view.line_stride + pixel * view.pixel_stride, value);
    }
}

// Launched with x over a plane's columns and y over lines.
extern "C" __global__ void __launch_bounds__(THREADS) spread_across(const PlanesJob job) {
    const View view(job);
    if (is_tile_outside(view.size.x, view.lines)) return;
    const LocalWarp warp = around_place(job.planes[blockIdx.z].across, middle_of(blockIdx.x, view.size.x), middle_of(blockIdx.y, view.lines), view.pixels);
    const int column = blockIdx.x * TILE + threadIdx.x % 32 * 2, first = blockIdx.y * TILE + threadIdx.x / 32 * (RUN / 2);
    if (column >= view.size.x) return;
    for (int line = first; line < min(first + RUN / 2, view.lines); ++line) {
        const Lengths lengths(view.ray, line);
        const float* pixels = view.projection + line * view.line_stride;
        auto density = [&](int pixel, float width) { return __ldg(pixels + pixel * view.pixel_stride) * lengths.over(pixel, width); };
        *reinterpret_cast<float2*>(view.own_lines + line * job.plane_pitch + column) = spread_to_pair(warp, Lane(warp, line), column, view.pixels, density);
    }
}

// Launched with x over a plane's columns and y over its rows. `put` is given the lower of two rows.
template <class Put>
__device__ __forceinline__ void spread_up(const PlanesJob& job, Put put) {
    const View view(job);
    if (is_tile_outside(view.size.x, view.size.y)) return;
    const LocalWarp warp = around_place(job.planes[blockIdx.z].up, middle_of(blockIdx.y, view.size.y), middle_of(blockIdx.x, view.size.x), view.lines);
    const int2 first = first_output();
    if (first.x >= view.size.x) return;
    const Lane lane(warp, first.x);
    auto density = [&](int line, float width) { return __fdividef(__ldg(view.own_lines + line * job.plane_pitch + first.x), width); };
    for (int row = first.y; row < min(first.y + RUN, view.size.y); row += 2)
        put((size_t)blockIdx.z * job.plane_rows + row, first.x, spread_to_pair(warp, lane, row, view.lines, density));
}

extern "C" __global__ void __launch_bounds__(THREADS) spread_up_f32(const PlanesJob job) {
    spread_up(job, [&](size_t row, int column, float2 pair) {
        float* to = static_cast<float*>(job.images) + row * job.plane_pitch + column;
        to[0] = pair.x, to[job.plane_pitch] = pair.y;
    });
}

extern "C" __global__ void __launch_bounds__(THREADS) spread_up_f16(const PlanesJob job) {
    const float scale = scale_to_halves(*job.largest_bits), inverse_gain = 1.f / job.greatest_gain;
    spread_up(job, [&](size_t row, int column, float2 pair) {
        static_cast<__half2*>(job.images)[row / 2 * job.plane_pitch + column] = __floats2half2_rn(pair.x * inverse_gain * scale, pair.y * inverse_gain * scale);
    });
}
