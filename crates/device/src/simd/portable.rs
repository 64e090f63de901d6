use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use super::Floats;

/// Plain arrays, for processors with none of the other instruction sets.
#[derive(Clone, Copy)]
pub(super) struct Portable([f32; 4]);

macro_rules! lane_by_lane {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Portable {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }
    )*};
}

lane_by_lane!(Add add, Sub sub, Mul mul, Div div);

impl Floats for Portable {
    const LANES: usize = 4;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([value; 4])
    }

    #[inline(always)]
    unsafe fn read(from: *const f32) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { from.cast::<[f32; 4]>().read() })
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<[f32; 4]>().write(self.0) }
    }

    #[inline(always)]
    fn to_int_bits(self) -> Self {
        Self(self.0.map(|lane| f32::from_bits(lane as i32 as u32)))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    #[inline(always)]
    fn floor(self) -> Self {
        Self(self.0.map(f32::floor))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.map(f32::sqrt))
    }

    #[inline(always)]
    fn min(self, bound: Self) -> Self {
        Self(from_fn(|lane| self.0[lane].min(bound.0[lane])))
    }

    #[inline(always)]
    fn max(self, bound: Self) -> Self {
        Self(from_fn(|lane| self.0[lane].max(bound.0[lane])))
    }

    #[inline(always)]
    fn neighbours_in(self, table: [Self; 2]) -> [Self; 2] {
        let entry = |index: usize| table[index / 4 % 2].0[index % 4];
        [0, 1].map(|next| Self(self.0.map(|lane| entry(lane as u8 as usize + next))))
    }
}
