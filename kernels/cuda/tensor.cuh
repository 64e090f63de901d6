// Tensor-core products, and copies that run beside them. These need compute capability 8.0.
#pragma once
#include <cuda_fp16.h>

__device__ __forceinline__ unsigned bits_of(__half2 halves) { return *reinterpret_cast<const unsigned*>(&halves); }

// sums[16 x 8] += a[16 x 8] * b[8 x 8]. Lane 4g + t holds entries 2t and 2t + 1 of rows g and g + 8 of `sums` and `a`,
// and of column g of `b`.
__device__ __forceinline__ void multiply_add(float (&sums)[4], const unsigned (&a)[2], unsigned b) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(b));
}

// The same for two such products at once.
__device__ __forceinline__ void multiply_add(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// a[16 x 8] * b[8 x 8], rounded to halves that are laid out as `a` is.
struct HalfProduct {
    __half2 rows[2];
};

__device__ __forceinline__ HalfProduct multiply(const unsigned (&a)[2], unsigned b) {
    unsigned bits[2];
    asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%4}, {%5,%5};"
        : "=r"(bits[0]), "=r"(bits[1])
        : "r"(a[0]), "r"(a[1]), "r"(b), "r"(0));
    return {*reinterpret_cast<const __half2*>(&bits[0]), *reinterpret_cast<const __half2*>(&bits[1])};
}

// product += a[16 x 16] * b[16 x 8], in halves.
__device__ __forceinline__ void multiply_add(HalfProduct& product, const unsigned (&a)[4], unsigned b0, unsigned b1) {
    unsigned bits[2] = {bits_of(product.rows[0]), bits_of(product.rows[1])};
    asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};"
        : "+r"(bits[0]), "+r"(bits[1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    product = {*reinterpret_cast<const __half2*>(&bits[0]), *reinterpret_cast<const __half2*>(&bits[1])};
}

// The weights of two neighbouring samples under a hat of this slope, where that of the first has fallen by `fall`.
__device__ __forceinline__ unsigned hat_pair(float fall, float slope) {
    return bits_of(__hsub2_sat(__float2half2_rn(1.f), __habs2(__floats2half2_rn(fall, fall - slope))));
}

// Starts to copy 16 bytes to an address in shared memory. A predicate spares the branch.
__device__ __forceinline__ void start_copy(unsigned to, const void* from, bool is_wanted = true) {
    asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0; @wanted cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(to), "l"(from), "r"((int)is_wanted));
}

// The same, or to write zeros without touching `from`.
__device__ __forceinline__ void start_copy_or_clear(unsigned to, const void* from, bool copies) {
    asm volatile("{ .reg .pred clears; setp.eq.b32 clears, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, clears; }" ::"r"(to), "l"(from), "r"((int)copies));
}

__device__ __forceinline__ void finish_copies() {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
}
