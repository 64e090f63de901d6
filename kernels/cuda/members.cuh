// Sixteen members of a batch side by side, so that they share each weight. Packed, they are four arrays of float4.
#pragma once

constexpr int MEMBER_GROUPS = 4;

// Members lie `stride` floats apart in a plain array, and there are `count` of them.
struct PlainMembers {
    size_t stride;
    int count;

    __device__ __forceinline__ float4 load(const float* first, int group, float factor = 1.f) const {
        auto member = [&](int index) { return index < count ? __ldg(first + index * stride) * factor : 0.f; };
        return make_float4(member(4 * group), member(4 * group + 1), member(4 * group + 2), member(4 * group + 3));
    }
};

struct MemberSums {
    float sums[4 * MEMBER_GROUPS] = {};

    __device__ __forceinline__ void add(const float4* first, size_t group_stride, float weight) {
#pragma unroll
        for (int group = 0; group < MEMBER_GROUPS; ++group) {
            const float4 values = __ldg(first + group * group_stride);
#pragma unroll
            for (int k = 0; k < 4; ++k) sums[4 * group + k] = fmaf((&values.x)[k], weight, sums[4 * group + k]);
        }
    }

    // An atomic addition does not wait for the old value.
    __device__ __forceinline__ void add_to(float* first, PlainMembers plain, float factor = 1.f) const {
#pragma unroll
        for (int member = 0; member < 4 * MEMBER_GROUPS; ++member)
            if (member < plain.count) atomicAdd(first + member * plain.stride, sums[member] * factor);
    }
};
