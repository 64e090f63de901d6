//! One value for each segment of the scan, and filters over them that compile to vector code without branches.
//!
//! All is inlined, so that it is compiled for the widest instructions that the processor has.

use std::ops::{Add, Mul, Sub};

use super::SEGMENTS;

#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Lanes(pub(super) [f32; SEGMENTS]);

impl Lanes {
    #[inline(always)]
    pub(super) fn from_fn(lane: impl FnMut(usize) -> f32) -> Self {
        Self(std::array::from_fn(lane))
    }

    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        Self::from_fn(|lane| combine(self.0[lane], other.0[lane]))
    }

    #[inline(always)]
    pub(super) fn abs(self) -> Self {
        Self::from_fn(|lane| self.0[lane].abs())
    }

    /// One instruction, where `f32::min` takes several to handle NaN.
    #[inline(always)]
    pub(super) fn min(self, other: Self) -> Self {
        self.zip(other, |a, b| if a < b { a } else { b })
    }

    #[inline(always)]
    pub(super) fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }

    /// In how many segments this is larger than `other`.
    #[inline(always)]
    pub(super) fn count_above(self, other: Self) -> u32 {
        self.0.iter().zip(other.0).map(|(a, b)| u32::from(*a > b)).sum()
    }

    /// The median over the whole scan.
    pub(super) fn median(mut self) -> f32 {
        self.0.sort_unstable_by(f32::total_cmp);
        self.0[SEGMENTS / 2 - 1].midpoint(self.0[SEGMENTS / 2])
    }

    /// The median of the seven segments about each, which drops what lasts for less than a quarter of the scan.
    #[inline(always)]
    pub(super) fn lasting(self) -> Self {
        const REACH: usize = 3;
        let mirrored = |at: usize| SEGMENTS - 1 - (SEGMENTS - 1).abs_diff(at.abs_diff(REACH));
        let padded: [f32; SEGMENTS + 2 * REACH] = std::array::from_fn(|at| self.0[mirrored(at)]);
        let mut near: [Self; 2 * REACH + 1] = std::array::from_fn(|shift| Self::from_fn(|lane| padded[lane + shift]));
        for settled in 0..=REACH {
            for at in 0..2 * REACH - settled {
                (near[at], near[at + 1]) = (near[at].min(near[at + 1]), near[at].max(near[at + 1]));
            }
        }
        near[REACH]
    }
}

impl Add for Lanes {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
}

impl Sub for Lanes {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a - b)
    }
}

impl Mul<f32> for Lanes {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self::from_fn(|lane| self.0[lane] * factor)
    }
}

/// Combines the columns within `reach` of each, with the end columns repeated.
#[inline(always)]
fn running(values: &[Lanes], reach: usize, results: &mut [Lanes], combine: impl Fn(Lanes, Lanes) -> Lanes) {
    for (column, result) in results.iter_mut().enumerate() {
        let mut all = Lanes::default();
        for at in column..column + 2 * reach + 1 {
            all = combine(all, values[at.saturating_sub(reach).min(values.len() - 1)]);
        }
        *result = all;
    }
}

#[inline(always)]
pub(super) fn running_mean(values: &[Lanes], reach: usize, means: &mut [Lanes]) {
    running(values, reach, means, Lanes::add);
    for mean in means {
        *mean = *mean * (1.0 / (2 * reach + 1) as f32);
    }
}

/// For values that are not negative.
#[inline(always)]
pub(super) fn running_max(values: &[Lanes], reach: usize, maxima: &mut [Lanes]) {
    running(values, reach, maxima, Lanes::max);
}

/// Keeps the window sorted, taking one value out and putting one in for each column.
#[inline(always)]
pub(super) fn running_median(values: &[Lanes], reach: usize, medians: &mut [Lanes]) {
    let (width, last) = (2 * reach + 1, values.len() - 1);
    let mut sorted = vec![values[0]; width];
    sorted.push(Lanes([f32::INFINITY; SEGMENTS]));
    for newest in 0..values.len() + reach {
        let (leaving, entering) = (values[newest.saturating_sub(width)], values[newest.min(last)]);
        let mut below = Lanes([f32::NEG_INFINITY; SEGMENTS]);
        for at in 0..width {
            let (own, next) = (sorted[at], sorted[at + 1]);
            let kept = Lanes::from_fn(|lane| if own.0[lane] < leaving.0[lane] { own.0[lane] } else { next.0[lane] });
            sorted[at] = kept.min(entering).max(below);
            below = kept;
        }
        medians[newest.saturating_sub(reach)] = sorted[reach];
    }
}

/// The median size of the values, from three segments spread over the scan.
pub(super) fn typical_size(values: &[Lanes]) -> f32 {
    let mut sizes: Vec<f32> = values.iter().flat_map(|lanes| [3, 8, 12].map(|lane| lanes.0[lane].abs())).collect();
    let middle = sizes.len() / 2;
    *sizes.select_nth_unstable_by(middle, f32::total_cmp).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_running_median_equals_sorting_each_window() {
        let scrambled =
            |column: usize| Lanes::from_fn(|lane| ((column * column * 7 + lane * column + lane) % 11) as f32);
        let values: Vec<Lanes> = (0..40).map(scrambled).collect();
        for reach in [1, 2, 9] {
            let mut medians = values.clone();
            running_median(&values, reach, &mut medians);
            for (column, median) in medians.iter().enumerate() {
                for lane in 0..SEGMENTS {
                    let about = (column..=column + 2 * reach).map(|at| at.saturating_sub(reach).min(values.len() - 1));
                    let mut window: Vec<f32> = about.map(|at| values[at].0[lane]).collect();
                    window.sort_by(f32::total_cmp);
                    assert_eq!(median.0[lane], window[reach]);
                }
            }
        }
    }
}
