use std::arch::aarch64::*;

use super::Floats;

#[derive(Clone, Copy)]
pub(super) struct Neon(float32x4_t);

operators!(Neon: Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);

impl Floats for Neon {
    const LANES: usize = 4;

    #[inline(always)]
    unsafe fn read(from: *const f32) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { vld1q_f32(from) })
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { vst1q_f32(to, self.0) }
    }

    intrinsic_methods! {
        fn splat(value: f32) -> Self { Self(vdupq_n_f32(value)) }
        fn to_int_bits(self) -> Self { Self(vreinterpretq_f32_s32(vcvtq_s32_f32(self.0))) }
        fn mul_add(self, factor: Self, term: Self) -> Self { Self(vfmaq_f32(term.0, self.0, factor.0)) }
        fn floor(self) -> Self { Self(vrndmq_f32(self.0)) }
        fn sqrt(self) -> Self { Self(vsqrtq_f32(self.0)) }
        fn min(self, bound: Self) -> Self { Self(vminnmq_f32(self.0, bound.0)) }
        fn max(self, bound: Self) -> Self { Self(vmaxnmq_f32(self.0, bound.0)) }
        fn neighbours_in(self, table: [Self; 2]) -> [Self; 2] {
            // The lookup works on bytes: entry i is bytes 4i to 4i + 3.
            let table = uint8x16x2_t(vreinterpretq_u8_f32(table[0].0), vreinterpretq_u8_f32(table[1].0));
            let before = vreinterpretq_u8_u32(vmlaq_n_u32(vdupq_n_u32(0x0302_0100), vcvtq_u32_f32(self.0), 0x0404_0404));
            let after = vaddq_u8(before, vdupq_n_u8(4));
            [Self(vreinterpretq_f32_u8(vqtbl2q_u8(table, before))), Self(vreinterpretq_f32_u8(vqtbl2q_u8(table, after)))]
        }
    }
}
