// Sums scaled and shifted sources into images on tensor cores: slabs into planes, or planes into slabs.
//
// Each source adds Wy * source * Wx' to an image, with banded W. A warp owns 64 x 64 pixels of one image. The scales are
// so close to 1 that eight of them read only the octet of source pixels under them, and the next one.
#include "planes.cuh"
#include "tensor.cuh"

constexpr int SIDE = 64, OCTETS = SIDE / 8, MIDDLE = (SIDE - 8) / 2, MAX_SOURCES = 256;

// What one warp reads of a source: columns, and pairs of rows.
constexpr int OWN_COLUMNS = SIDE + 8, OWN_PAIRS = OWN_COLUMNS / 2;

// A rescaling for one warp, counted from its first word and already times the slope. No slope: it reads nothing.
struct __align__(16) Local {
    float drift, x, y, slope;
};

// What a block reads of a source.
struct __align__(16) Window {
    int first_column, first_pair;
    unsigned short columns, pairs;
    unsigned source_size;  // its columns over 4, and its pairs above those
};

struct Tables {
    Local locals[MAX_SOURCES][WARPS];
    unsigned short first_words[MAX_SOURCES][WARPS];
    Window windows[MAX_SOURCES];
    int first_seen, end_seen;
};

template <class Way>
__device__ __forceinline__ void locate(const Way& way, int source, Tables& tables) {
    const int2 size = way.source_size(source);
    int2 starts[WARPS], low = {INT_MAX, INT_MAX}, high = {INT_MIN, INT_MIN};
#pragma unroll
    for (int image = 0; image < WARPS; ++image) {
        tables.locals[source][image] = {};
        starts[image] = {};
        if (!way.has_tile(image, {SIDE, SIDE})) continue;
        const Rescaling map = way.rescaling(image, source);
        const double x = map.scale * way.corner.x + map.start[0], y = map.scale * way.corner.y + map.start[1];
        const float drift = map.scale - 1., back = fminf(0.f, (SIDE - 1) * drift) - 1.f / map.slope;
        const int2 start = {__double2int_rd(x + back) + 1, (__double2int_rd(y + back) + 1) >> 1};
        if (start.x <= -OWN_COLUMNS || start.x >= size.x || start.y <= -OWN_PAIRS || start.y >= size.y / 2) continue;
        tables.locals[source][image] = {drift * map.slope, (float)(x - start.x) * map.slope, (float)(y - 2 * start.y) * map.slope, map.slope};
        starts[image] = start;
        low = {min(low.x, start.x & ~3), min(low.y, start.y)};
        high = {max(high.x, start.x + OWN_COLUMNS), max(high.y, start.y + OWN_PAIRS)};
    }
    tables.windows[source] = {};
    if (low.x > high.x) return;
    // The host sizes the windows from a bound; exceeding it must be an error, never a wrong volume.
    if (high.x - low.x > way.job.window_pitch || high.y - low.y > way.job.window_pairs) __trap();
#pragma unroll
    for (int image = 0; image < WARPS; ++image)
        tables.first_words[source][image] = (starts[image].y - low.y) * way.job.window_pitch + starts[image].x - low.x;
    tables.windows[source] = {low.x, low.y, (unsigned short)(high.x - low.x), (unsigned short)(high.y - low.y), (unsigned)size.x / 4 | (unsigned)size.y / 2 << 16};
    atomicMin(&tables.first_seen, source);
    atomicMax(&tables.end_seen, source + 1);
}

// A warp takes every eighth pair of rows, and a lane four columns of it. What lies outside the source becomes zero.
template <class Way>
__device__ __forceinline__ void start_window_copy(const Way& way, int source, const Window window, unsigned address) {
    const int pitch = way.source_pitch(), warp = threadIdx.x / 32;
    const unsigned source_columns = 4 * (window.source_size & 0xffff), source_pairs = window.source_size >> 16;
    const unsigned* first = static_cast<const unsigned*>(way.sources()) +
                            ((long long)source * (way.source_rows() / 2) + window.first_pair + warp) * pitch + window.first_column;
    for (int column = threadIdx.x % 32 * 4; column < window.columns; column += 128) {
        const unsigned pairs_here = (unsigned)(window.first_column + column) < source_columns ? source_pairs : 0;
        const unsigned* from = first + column;
        unsigned to = address + 4 * (warp * way.job.window_pitch + column);
#pragma unroll 1
        for (int pair = warp; pair < window.pairs; pair += WARPS, from += WARPS * pitch, to += 4 * WARPS * way.job.window_pitch)
            start_copy_or_clear(to, from, (unsigned)(window.first_pair + pair) < pairs_here);
    }
}

// A lane's weights along one direction. Of the two octets that an output reads, its pair of pixels can matter in one.
struct Weights {
    float middle, drift, slope;
    __half2 peaks[2];

    __device__ __forceinline__ Weights(const Local map, float start) : drift(map.drift), slope(map.slope) {
        const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
        middle = fmaf(g + MIDDLE, drift, fmaf(g - 2 * t, slope, start));
        const bool is_in_next = middle > 4.5f * slope;
        if (is_in_next) middle = fmaf(-8.f, slope, middle);
        peaks[0] = __float2half2_rn(!is_in_next), peaks[1] = __float2half2_rn(is_in_next);
    }

    // In the octet under this one of the outputs, or in the next.
    __device__ __forceinline__ unsigned at(int octet, int next) const { return under(peaks[next], octet); }

    // The compiler would set a plain zero anew for each product.
    __device__ __forceinline__ unsigned zero(int octet) const { return under(__float2half2_rn(0.f), octet); }

    __device__ __forceinline__ unsigned under(__half2 peak, int octet) const {
        const float steps = 8 * octet - MIDDLE;
        return bits_of(__hsub2_sat(peak, __habs2(__floats2half2_rn(fmaf(steps, drift, middle), fmaf(steps, drift, middle - slope)))));
    }
};

// `words` is the warp's first. Each column of octets is interpolated along y into halves, and two such then along x.
__device__ __forceinline__ void add_source(float (&sums)[OCTETS / 2][OCTETS][4], const Local map, const unsigned* words, int pitch) {
    words += threadIdx.x % 4 * pitch + threadIdx.x % 32 / 4;
    const Weights along_x(map, map.x), along_y(map, map.y);
    // Even and odd columns of octets keep their own registers, which spares moving one to the other's.
    unsigned columns[OCTETS / 2][4];
#pragma unroll
    for (int j = 0; j <= OCTETS; ++j) {
        unsigned pixels[OCTETS + 1];
#pragma unroll
        for (int i = 0; i <= OCTETS; ++i) pixels[i] = words[4 * i * pitch + 8 * j];
        // A product waits for the one that it adds to, so each step is taken for all rows before the next.
        HalfProduct rows[OCTETS / 2];
#pragma unroll
        for (int i = 0; i < OCTETS / 2; ++i) rows[i] = multiply({along_y.zero(2 * i), along_y.at(2 * i + 1, 1)}, pixels[2 * i + 2]);
#pragma unroll
        for (int i = 0; i < OCTETS / 2; ++i) {
            const unsigned weights[4] = {along_y.at(2 * i, 0), along_y.zero(2 * i + 1), along_y.at(2 * i, 1), along_y.at(2 * i + 1, 0)};
            multiply_add(rows[i], weights, pixels[2 * i], pixels[2 * i + 1]);
            columns[i][j % 2 * 2] = bits_of(rows[i].rows[0]), columns[i][j % 2 * 2 + 1] = bits_of(rows[i].rows[1]);
        }
#pragma unroll
        for (int i = 0; i < OCTETS / 2; ++i)
            if (j > 0) multiply_add(sums[i][j - 1], columns[i], along_x.at(j - 1, 1 - j % 2), along_x.at(j - 1, j % 2));
    }
}

// One group of windows is fetched while the group before is summed.
template <class Way>
__device__ __forceinline__ void sum_rescaled(const PlanesJob& job) {
    extern __shared__ __align__(16) unsigned windows[];  // [2][job.windows][window_pairs][window_pitch]
    __shared__ Tables tables;
    const Way way(job, {SIDE, SIDE});
    if (threadIdx.x == 0) tables.first_seen = way.source_count(), tables.end_seen = 0;
    __syncthreads();
    if (threadIdx.x < way.source_count()) locate(way, threadIdx.x, tables);
    __syncthreads();

    const int warp = threadIdx.x / 32, first = tables.first_seen, end = tables.end_seen, window_words = job.window_pairs * job.window_pitch;
    const unsigned shared_base = __cvta_generic_to_shared(windows);
    auto fetch = [&](int source, int slot) {
        if (source < end) start_window_copy(way, source, tables.windows[source], shared_base + 4 * slot * window_words);
    };
    for (int k = 0; k < job.windows; ++k) fetch(first + k, k);
    float sums[OCTETS / 2][OCTETS][4] = {};
    for (int group = first, slot = 0; group < end; group += job.windows, slot ^= job.windows) {
        finish_copies();
        for (int k = 0; k < job.windows; ++k) fetch(group + job.windows + k, (slot ^ job.windows) + k);
#pragma unroll 1
        for (int k = 0; k < min(job.windows, end - group); ++k)
            if (const Local map = tables.locals[group + k][warp]; map.slope)
                add_source(sums, map, windows + (slot + k) * window_words + tables.first_words[group + k][warp], job.window_pitch);
    }

    if (!way.has_tile(warp, {SIDE, SIDE})) return;
    const auto output = way.output(warp);
    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
#pragma unroll
    for (int i = 0; i < OCTETS; ++i)
#pragma unroll
        for (int j = 0; j < OCTETS; ++j) output.put(8 * j + 2 * t, 8 * i + g, sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) slabs_to_planes_tensor(const __grid_constant__ PlanesJob job) {
    sum_rescaled<SlabsToPlanes>(job);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) planes_to_slabs_tensor(const __grid_constant__ PlanesJob job) {
    sum_rescaled<PlanesToSlabs>(job);
}
