//! Fourier transforms on the CPU.
//!
//! rustfft's planner compiles all its algorithms anew for each crate and each type of float that uses it, which takes
//! about half a minute every time. So every crate plans here, and only in `f32`.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftDirection, FftPlanner};

/// A complex transform.
#[inline(never)]
pub fn complex_fft(length: usize, direction: FftDirection) -> Arc<dyn Fft<f32>> {
    FftPlanner::new().plan_fft(length, direction)
}

/// The transform of a real row, and its inverse.
#[inline(never)]
pub fn real_ffts(length: usize) -> (Arc<dyn RealToComplex<f32>>, Arc<dyn ComplexToReal<f32>>) {
    let mut planner = RealFftPlanner::new();
    (planner.plan_fft_forward(length), planner.plan_fft_inverse(length))
}

/// A plain transform for tables that are made once. It is quick where the length is a power of two times a small number.
pub(crate) fn in_double_precision(values: &[f64]) -> Vec<Complex64> {
    let length = values.len();
    let roots: Vec<_> = (0..length).map(|index| Complex64::cis(-TAU * index as f64 / length as f64)).collect();
    let mut spectrum = vec![Complex64::ZERO; length];
    transform_every(1, values, &roots, &mut spectrum);
    spectrum
}

/// Transforms every `stride`-th value, by Cooley and Tukey's halving while the length is even.
fn transform_every(stride: usize, values: &[f64], roots: &[Complex64], spectrum: &mut [Complex64]) {
    let length = spectrum.len();
    if length % 2 == 1 {
        for (frequency, sum) in spectrum.iter_mut().enumerate() {
            *sum = (0..length).map(|index| values[index * stride] * roots[frequency * index % length * stride]).sum();
        }
        return;
    }
    let (of_even, of_odd) = spectrum.split_at_mut(length / 2);
    transform_every(2 * stride, values, roots, of_even);
    transform_every(2 * stride, &values[stride..], roots, of_odd);
    for (frequency, (even, odd)) in of_even.iter_mut().zip(of_odd).enumerate() {
        let turned = *odd * roots[frequency * stride];
        (*even, *odd) = (*even + turned, *even - turned);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plain_transform_is_the_sum_that_defines_it() {
        for length in [1, 3, 64, 80, 96] {
            let values: Vec<f64> = (0..length).map(|index| f64::from(index * index % 17) - 5.0).collect();
            for (found, frequency) in in_double_precision(&values).into_iter().zip(0..) {
                let wave = |index: i32| Complex64::cis(-TAU * f64::from(frequency * index) / f64::from(length));
                let sum: Complex64 = values.iter().zip(0..).map(|(value, index)| value * wave(index)).sum();
                assert!((found - sum).norm() < 1e-10, "frequency {frequency} of {length}");
            }
        }
    }
}
