//! Vectors of floats for the instruction set found at run time.
//!
//! The vector types are private, and reach a kernel only through [`SimdLevel::run`] once their instructions have been
//! detected. That is what makes their safe methods sound.

/// Implements the four arithmetic operators of a vector type through its intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the type exists only where its instructions do.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}

/// Defines methods whose bodies are intrinsics that touch no memory.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsic_methods {
    ($(fn $name:ident $arguments:tt -> $output:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name $arguments -> $output {
            // SAFETY: the type exists only where its instructions do.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use std::fmt;
use std::ops::{Add, Div, Mul, Sub};

/// The lane count of the widest vector.
pub const MAX_LANES: usize = 16;

/// A vector of [`Self::LANES`] floats.
pub trait Floats: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    /// A power of two from 4 to [`MAX_LANES`].
    const LANES: usize;

    /// `value` in every lane.
    fn splat(value: f32) -> Self;

    /// # Safety
    /// `LANES` floats must be readable at `from`.
    unsafe fn read(from: *const f32) -> Self;

    /// # Safety
    /// `LANES` floats must be writable at `to`.
    unsafe fn write(self, to: *mut f32);

    /// Each lane rounded towards zero, as the bits of an `i32`. Lanes outside `i32` give any value.
    fn to_int_bits(self) -> Self;

    /// `self · factor + term`.
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// Each lane rounded down.
    fn floor(self) -> Self;

    /// Each lane's square root.
    fn sqrt(self) -> Self;

    /// The lesser of each pair; `bound` where `self` is NaN.
    fn min(self, bound: Self) -> Self;

    /// The greater of each pair; `bound` where `self` is NaN.
    fn max(self, bound: Self) -> Self;

    /// The entries of a table of `2 · LANES` at the whole part of each lane, and the entries after those.
    /// A lane outside `0..2 · LANES − 1` gives an unspecified entry, or zero.
    fn neighbours_in(self, table: [Self; 2]) -> [Self; 2];

    /// The first `LANES` floats of a slice.
    #[inline(always)]
    fn load(from: &[f32]) -> Self {
        // SAFETY: the slicing checks the length.
        unsafe { Self::read(from[..Self::LANES].as_ptr()) }
    }

    /// Overwrites the first `LANES` floats of a slice.
    #[inline(always)]
    fn store(self, to: &mut [f32]) {
        // SAFETY: the slicing checks the length.
        unsafe { self.write(to[..Self::LANES].as_mut_ptr()) }
    }

    /// Overwrites the first `LANES` integers of a slice with the lanes, rounded towards zero.
    #[inline(always)]
    fn store_ints(self, to: &mut [i32]) {
        // SAFETY: the slicing checks the length, and `i32` has the size of `f32`.
        unsafe { self.to_int_bits().write(to[..Self::LANES].as_mut_ptr().cast()) }
    }

    /// The lanes, followed by zeros.
    #[inline(always)]
    fn to_array(self) -> [f32; MAX_LANES] {
        let mut lanes = [0.0; MAX_LANES];
        self.store(&mut lanes);
        lanes
    }

    /// The lesser and the greater of the first and the last lane.
    #[inline(always)]
    fn ends(self) -> [f32; 2] {
        let lanes = self.to_array();
        let (first, last) = (lanes[0], lanes[Self::LANES - 1]);
        if first < last { [first, last] } else { [last, first] }
    }

    /// 0, 1, 2, …
    #[inline(always)]
    fn counting() -> Self {
        Self::load(&[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.])
    }

    /// Each lane limited to `low..=high`; NaN becomes `low`.
    #[inline(always)]
    fn clamp(self, low: f32, high: f32) -> Self {
        self.max(Self::splat(low)).min(Self::splat(high))
    }

    /// Each lane less its floor.
    #[inline(always)]
    fn fraction(self) -> Self {
        self - self.floor()
    }

    /// Each lane's magnitude.
    #[inline(always)]
    fn abs(self) -> Self {
        self.max(Self::splat(0.0) - self)
    }

    /// The weight of linear interpolation at each lane's distance: 1 at 0, falling to 0 at ±1.
    #[inline(always)]
    fn hat(self) -> Self {
        (Self::splat(1.0) - self).min(Self::splat(1.0) + self).max(Self::splat(0.0))
    }

    /// A table of `2 · LANES` entries, interpolated linearly at each lane.
    #[inline(always)]
    fn interpolate_in(self, table: [Self; 2]) -> Self {
        let [before, after] = self.neighbours_in(table);
        (after - before).mul_add(self.fraction(), before)
    }
}

/// Asks for the cache line of `values[index]` ahead of its use. An index out of bounds does no harm.
#[inline(always)]
pub fn prefetch(values: &[f32], index: usize) {
    let address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and every such processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    let _ = address;
}

/// A loop written once for every vector width.
pub trait SimdKernel {
    /// Implementations, and all that they call with vectors, must be `#[inline(always)]`: only code inlined into
    /// [`SimdLevel::run`] is compiled for the wider instructions. Closures cannot promise that.
    fn run<F: Floats>(self);
}

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SimdLevel(Level);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl SimdLevel {
    /// Every level that runs here, best first.
    pub fn available() -> Vec<Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq")),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
            #[cfg(target_arch = "aarch64")]
            (Level::Neon, std::arch::is_aarch64_feature_detected!("neon")),
            (Level::Portable, true),
        ];
        levels.into_iter().filter(|&(_, present)| present).map(|(level, _)| Self(level)).collect()
    }

    pub(crate) fn best() -> Self {
        Self::available()[0]
    }

    /// [`Floats::LANES`] of this level's vectors.
    pub fn lanes(self) -> usize {
        struct CountLanes<'a>(&'a mut usize);
        impl SimdKernel for CountLanes<'_> {
            fn run<F: Floats>(self) {
                *self.0 = F::LANES;
            }
        }
        let mut lanes = 0;
        self.run(CountLanes(&mut lanes));
        lanes
    }

    /// Runs `kernel` with this level's vectors.
    pub fn run(self, kernel: impl SimdKernel) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a level exists only after detection.
            Level::Avx512 => unsafe { avx512::run(kernel) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a level exists only after detection.
            Level::Avx2 => unsafe { avx2::run(kernel) },
            #[cfg(target_arch = "aarch64")]
            Level::Neon => kernel.run::<neon::Neon>(),
            Level::Portable => kernel.run::<portable::Portable>(),
        }
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon => "NEON",
            Level::Portable => "portable",
        })
    }
}
