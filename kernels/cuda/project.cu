// Forward projection for any geometry, and its transpose. Both add to their output.
//
// No texture unit takes part. Its 8-bit weights leave an error of 2e-3 or more in noise or around a hot voxel.
#include <cuda_fp16.h>

#include "half_scale.cuh"
#include "sweep.cuh"

__device__ __forceinline__ float* trace_lane(const Sweep& job, Path& path, int warps_per_lane = 1) {
    const int3 warp = place_of_warp(job);
    const int lane = warp.z / warps_per_lane * 32 + threadIdx.x % 32;
    return job.lanes_along_rows ? trace(job, warp.x, lane, warp.y, path) : trace(job, warp.x, warp.y, lane, path);
}

// A texel holds the mean of a voxel and the next one along, and the step between them.
extern "C" __global__ void __launch_bounds__(1024, 1) project_rays_f16(const Sweep job) {
    Path path;
    float* pixel = trace_lane(job, path);
    if (!pixel) return;
    float means = 0.f, steps = 0.f;
    walk<true>(job, path, static_cast<__half2*>(job.packed), [&](const __half2* near, const __half2* far, float across, float along) {
        const __half2 first = __ldg(near);
        const float2 texel = __half22float2(__hfma2(__hsub2(__ldg(far), first), __float2half2_rn(across), first));
        means += texel.x;
        steps = fmaf(texel.y, along, steps);
    });
    *pixel += (means + steps) * scale_from_halves(job.largest_bits) * (path.length * job.scale);
}

extern "C" __global__ void __launch_bounds__(1024, 1) project_rays_f32(const Sweep job) {
    Path path;
    float* pixel = trace_lane(job, path);
    if (!pixel) return;
    float sum = 0.f;
    walk<true>(job, path, static_cast<float*>(job.packed), [&](const float* near, const float* far, float across, float along) {
        auto between = [](float a, float b, float fraction) { return fmaf(b - a, fraction, a); };
        sum += between(between(__ldg(near), __ldg(far), across), between(__ldg(near + 1), __ldg(far + 1), across), along + 0.5f);
    });
    *pixel += sum * (path.length * job.scale);
}

// A texel holds a voxel of four members, and each such group has its own warps.
extern "C" __global__ void __launch_bounds__(1024, 1) project_members(const Sweep job) {
    const int groups = (job.members + 3) / 4, group = place_of_warp(job).z % groups;
    Path path;
    float* pixel = trace_lane(job, path, groups);
    if (!pixel) return;
    const size_t texels = (job.box.sides.x + 2 * BORDER) * (job.box.sides.y + 2 * BORDER) * (job.box.sides.z + 2 * BORDER);
    const float4* packed = static_cast<const float4*>(job.packed) + group * texels;
    float sums[4] = {};
    auto add_line = [&](const float4* line, float share, float along) {
        const float4 first = __ldg(line), second = __ldg(line + 1);
#pragma unroll
        for (int k = 0; k < 4; ++k) sums[k] = fmaf((&first.x)[k], share * (0.5f - along), fmaf((&second.x)[k], share * (0.5f + along), sums[k]));
    };
    // A ray that lies in a slice reads that slice alone.
    if (path.slope[0] == 0. && path.start[0] == rint(path.start[0])) {
        walk<true>(job, path, packed, [&](const float4* near, const float4*, float, float along) { add_line(near, 1.f, along); });
    } else {
        walk<true>(job, path, packed, [&](const float4* near, const float4* far, float across, float along) {
            add_line(near, 1.f - across, along), add_line(far, across, along);
        });
    }
#pragma unroll
    for (int k = 0; k < 4; ++k)
        if (4 * group + k < job.members) atomicAdd(pixel + (4 * group + k) * job.member_stride, sums[k] * (path.length * job.scale));
}

// One ray serves the views that lie whole turns on. The packed volume is half of the true one; see `pack_turns`.
template <int TURNS, class Texel>
__device__ __forceinline__ void project_turns(const Sweep& job) {
    Path path;
    float* pixel = trace_lane(job, path);
    if (!pixel) return;
    float sums[TURNS] = {};
    walk<true>(job, path, static_cast<Texel*>(job.packed), [&](const Texel* near, const Texel* far, float across, float along) {
        const Texel corners[4] = {__ldg(near), __ldg(near + 1), __ldg(far), __ldg(far + 1)};
        const __half2 fractions = __floats2half2_rn(across, along + 0.5f);
        auto between = [](__half2 a, __half2 b, __half2 fraction) { return __hfma2(__hsub2(b, a), fraction, a); };
#pragma unroll
        for (int k = 0; k < TURNS / 2; ++k) {
            auto corner = [&](int index) { return reinterpret_cast<const __half2*>(&corners[index])[k]; };
            const __half2 below = between(corner(0), corner(2), __low2half2(fractions)), above = between(corner(1), corner(3), __low2half2(fractions));
            const float2 pair = __half22float2(between(below, above, __high2half2(fractions)));
            sums[2 * k] += pair.x;
            sums[2 * k + 1] += pair.y;
        }
    });
    const float unscale = scale_from_halves(job.largest_bits);
    const long long first_image = job.rays[place_of_warp(job).x].image;
#pragma unroll
    for (int k = 0, image = first_image; k < TURNS; ++k, image = job.next_images[image])
        atomicAdd(pixel + (image - first_image) * job.rows * job.columns, sums[k] * unscale * (path.length * job.scale));
}

extern "C" __global__ void __launch_bounds__(1024, 1) project_half_turns(const Sweep job) { project_turns<2, unsigned>(job); }

extern "C" __global__ void __launch_bounds__(1024, 1) project_quarter_turns(const Sweep job) { project_turns<4, uint2>(job); }

extern "C" __global__ void __launch_bounds__(1024, 1) scatter_rays(const Sweep job) {
    Path path;
    const float* pixel = trace_lane(job, path);
    if (!pixel) return;
    const float value = *pixel * (path.length * job.scale);
    walk<true>(job, path, static_cast<float*>(job.packed), [&](float* near, float* far, float across, float along) {
        const float first = value * (0.5f - along), second = value * (0.5f + along);
        atomicAdd(near, first * (1.f - across));
        atomicAdd(near + 1, second * (1.f - across));
        atomicAdd(far, first * across);
        atomicAdd(far + 1, second * across);
    });
}
