// Packs a run of slabs, and sums scaled and shifted sources into images in f32: slabs into planes, or planes into slabs.
#include "planes.cuh"

constexpr int SIDE = 32;

// A block turns a tile of one row of slabs, or of one pair of rows. Its lanes read along the volume's own x.
template <int ROWS, class Convert>
__device__ __forceinline__ void pack_slabs(const PlanesJob& job, Convert convert) {
    __shared__ float tile[ROWS][SIDE][SIDE + 1];
    const int lane = threadIdx.x % 32, first_x = blockIdx.x * SIDE, first_slab = blockIdx.y * SIDE;
    const bool is_turned = job.volume_strides[1] != 1;
#pragma unroll
    for (int line = threadIdx.x / 32; line < SIDE; line += WARPS)
#pragma unroll
        for (int k = 0; k < ROWS; ++k) {
            const int i = is_turned ? lane : line, j = is_turned ? line : lane, slab = first_slab + i, x = first_x + j, y = blockIdx.z * ROWS + k;
            const bool exists = slab < job.slab_count && x < job.sides[0] && y < job.sides[1];
            tile[k][i][j] = exists ? __ldg(job.volume + slab * job.volume_strides[0] + x * job.volume_strides[1] + y * job.volume_strides[2]) : 0.f;
        }
    __syncthreads();
    using Word = decltype(convert(0.f, 0.f));
    for (int i = threadIdx.x / 32; i < min(SIDE, job.slab_count - first_slab) && first_x + lane < job.slab_pitch; i += WARPS)
        static_cast<Word*>(job.slabs)[((size_t)(first_slab + i) * gridDim.z + blockIdx.z) * job.slab_pitch + first_x + lane] =
            convert(tile[0][i][lane], tile[ROWS - 1][i][lane]);
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_slabs_f32(const PlanesJob job) {
    pack_slabs<1>(job, [](float value, float) { return value; });
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_slabs_f16(const PlanesJob job) {
    const float scale = scale_to_halves(*job.largest_bits);
    pack_slabs<2>(job, [=](float lower, float upper) { return __floats2half2_rn(lower * scale, upper * scale); });
}

// The scales are so close to 1 that row i of a band reads only source rows i to i + 2.
constexpr int BAND = 8;

// A rescaling for one warp, counted from a pixel of the source.
struct __align__(16) Local {
    float drift, x, y, slope;
    int2 anchor, size;
};

template <class Way>
__device__ __forceinline__ Local locate(const Way& way, int image, int source) {
    const Rescaling map = way.rescaling(image, source);
    const double x = map.scale * way.corner.x + map.start[0], y = map.scale * way.corner.y + map.start[1];
    const int2 anchor = make_int2(__double2int_rd(x), __double2int_rd(y));
    return {(float)(map.scale - 1.), (float)(x - anchor.x), (float)(y - anchor.y), map.slope, anchor, way.source_size(source)};
}

__device__ __forceinline__ bool is_seen(const Local& map) {
    constexpr int MOST_READ = SIDE + 6;
    return map.anchor.x > -MOST_READ && map.anchor.x < map.size.x + 2 && map.anchor.y > -MOST_READ && map.anchor.y < map.size.y + 2;
}

template <int TAPS>
__device__ __forceinline__ void add_source(float (&sums)[SIDE], const Local map, const float* source, int pitch) {
    const int lane = threadIdx.x % 32;
    const float reach = __fdividef(1.f, map.slope), x = fmaf(lane, map.drift, map.x);
    // Taps that are moved into the source lie outside their hat.
    const int column = min(max(map.anchor.x + lane + __float2int_rd(x - reach) + 1, 0), map.size.x - TAPS);
    float across[TAPS];
#pragma unroll
    for (int tap = 0; tap < TAPS; ++tap) across[tap] = __saturatef(1.f - fabsf(x - (column + tap - map.anchor.x - lane)) * map.slope);

    const float drift = map.drift * map.slope;
#pragma unroll
    for (int band = 0; band < SIDE; band += BAND) {
        const float y = fmaf(band, map.drift, map.y), below = floorf(y + fminf(0.f, (BAND - 1) * map.drift) - reach) + 1.f;
        const int first_row = map.anchor.y + band + (int)below;
        const float* pixels = source + (long long)first_row * pitch + column;
        float rows[BAND + 2] = {};
#pragma unroll
        for (int row = 0; row < BAND + 2; ++row, pixels += pitch) {
            const bool exists = (unsigned)(first_row + row) < map.size.y;
#pragma unroll
            for (int tap = 0; tap < TAPS; ++tap) rows[row] = fmaf(exists ? __ldg(pixels + tap) : 0.f, across[tap], rows[row]);
        }
#pragma unroll
        for (int tap = 0; tap < 3; ++tap) {
            const float fall = (y - below - tap) * map.slope;
#pragma unroll
            for (int row = 0; row < BAND; ++row)
                sums[band + row] = fmaf(rows[row + tap], __saturatef(1.f - fabsf(fmaf(row, drift, fall))), sums[band + row]);
        }
    }
}

// A warp owns a tile of one image, and each lane a column of it. Each lane also locates one source in 32.
template <class Way, int TAPS>
__device__ __forceinline__ void sum_rescaled(const PlanesJob& job) {
    __shared__ Local locals[WARPS][32];
    const Way way(job, {SIDE, SIDE});
    const int image = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (!way.has_tile(image, {SIDE, SIDE})) return;
    float sums[SIDE] = {};
    for (int first = 0; first < way.source_count(); first += 32) {
        const Local own = locate(way, image, min(first + lane, way.source_count() - 1));
        __syncwarp();
        locals[image][lane] = own;
        __syncwarp();
        for (unsigned seen = __ballot_sync(~0u, first + lane < way.source_count() && is_seen(own)); seen; seen &= seen - 1) {
            const int index = __ffs(seen) - 1;
            const float* source = static_cast<const float*>(way.sources()) + (size_t)(first + index) * way.source_rows() * way.source_pitch();
            add_source<TAPS>(sums, locals[image][index], source, way.source_pitch());
        }
    }
    const auto output = way.output(image);
#pragma unroll
    for (int row = 0; row < SIDE; ++row) output.put(lane, row, sums[row]);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) slabs_to_planes_f32(const __grid_constant__ PlanesJob job) {
    sum_rescaled<SlabsToPlanes, 2>(job);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) planes_to_slabs_f32(const __grid_constant__ PlanesJob job) {
    sum_rescaled<PlanesToSlabs, 3>(job);
}
