use std::arch::x86_64::*;

use super::{Floats, SimdKernel};

#[target_feature(enable = "avx512f,avx512dq")]
pub(super) fn run(kernel: impl SimdKernel) {
    kernel.run::<Avx512>();
}

#[derive(Clone, Copy)]
struct Avx512(__m512);

operators!(Avx512: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

impl Floats for Avx512 {
    const LANES: usize = 16;

    #[inline(always)]
    unsafe fn read(from: *const f32) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { _mm512_loadu_ps(from) })
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { _mm512_storeu_ps(to, self.0) }
    }

    intrinsic_methods! {
        fn splat(value: f32) -> Self { Self(_mm512_set1_ps(value)) }
        fn to_int_bits(self) -> Self { Self(_mm512_castsi512_ps(_mm512_cvttps_epi32(self.0))) }
        fn mul_add(self, factor: Self, term: Self) -> Self { Self(_mm512_fmadd_ps(self.0, factor.0, term.0)) }
        fn floor(self) -> Self { Self(_mm512_roundscale_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(self.0)) }
        fn fraction(self) -> Self { Self(_mm512_reduce_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(self.0)) }
        fn sqrt(self) -> Self { Self(_mm512_sqrt_ps(self.0)) }
        fn abs(self) -> Self { Self(_mm512_andnot_ps(_mm512_set1_ps(-0.0), self.0)) }
        fn min(self, bound: Self) -> Self { Self(_mm512_min_ps(self.0, bound.0)) }
        fn max(self, bound: Self) -> Self { Self(_mm512_max_ps(self.0, bound.0)) }
        fn neighbours_in(self, table: [Self; 2]) -> [Self; 2] {
            let before = _mm512_cvttps_epi32(self.0);
            let after = _mm512_add_epi32(before, _mm512_set1_epi32(1));
            let [Self(low), Self(high)] = table;
            [Self(_mm512_permutex2var_ps(low, before, high)), Self(_mm512_permutex2var_ps(low, after, high))]
        }
    }
}
