use std::arch::x86_64::*;

use super::{Floats, SimdKernel};

#[target_feature(enable = "avx2,fma")]
pub(super) fn run(kernel: impl SimdKernel) {
    kernel.run::<Avx2>();
}

#[derive(Clone, Copy)]
struct Avx2(__m256);

operators!(Avx2: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

impl Floats for Avx2 {
    const LANES: usize = 8;

    #[inline(always)]
    unsafe fn read(from: *const f32) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { _mm256_loadu_ps(from) })
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { _mm256_storeu_ps(to, self.0) }
    }

    intrinsic_methods! {
        fn splat(value: f32) -> Self { Self(_mm256_set1_ps(value)) }
        fn to_int_bits(self) -> Self { Self(_mm256_castsi256_ps(_mm256_cvttps_epi32(self.0))) }
        fn mul_add(self, factor: Self, term: Self) -> Self { Self(_mm256_fmadd_ps(self.0, factor.0, term.0)) }
        fn floor(self) -> Self { Self(_mm256_floor_ps(self.0)) }
        fn sqrt(self) -> Self { Self(_mm256_sqrt_ps(self.0)) }
        fn abs(self) -> Self { Self(_mm256_andnot_ps(_mm256_set1_ps(-0.0), self.0)) }
        fn min(self, bound: Self) -> Self { Self(_mm256_min_ps(self.0, bound.0)) }
        fn max(self, bound: Self) -> Self { Self(_mm256_max_ps(self.0, bound.0)) }
        fn neighbours_in(self, table: [Self; 2]) -> [Self; 2] {
            let before = _mm256_cvttps_epi32(self.0);
            let after = _mm256_add_epi32(before, _mm256_set1_epi32(1));
            [Self::look_up(table, before), Self::look_up(table, after)]
        }
    }
}

impl Avx2 {
    intrinsic_methods! {
        fn look_up(table: [Self; 2], index: __m256i) -> Self {
            let is_high = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(index));
            let low = _mm256_permutevar8x32_ps(table[0].0, index);
            Self(_mm256_blendv_ps(low, _mm256_permutevar8x32_ps(table[1].0, index), is_high))
        }
    }
}
