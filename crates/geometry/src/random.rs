//! Seeded random numbers that are the same on every machine and with any count of threads.

use std::f64::consts::TAU;

use ndarray::{ArrayViewMut3, Zip};

use crate::error::{GeometryError, Result};

/// A counter, stirred.
pub(crate) struct Random(u64);

impl Random {
    /// One of many streams with this seed.
    pub(crate) fn new(seed: u64, stream: u64) -> Self {
        Self(stirred(stirred(seed) ^ stream))
    }

    /// Between 0 and 1, and neither.
    pub(crate) fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(GOLDEN_RATIO);
        ((stirred(self.0) >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    fn poisson(&mut self, mean: f64) -> f64 {
        /// From here on, a normal number that is given the right skew is off by under 1e-4 in any probability.
        const MANY: f64 = 64.0;
        if mean >= MANY {
            let normal = (-2.0 * self.uniform().ln()).sqrt() * (TAU * self.uniform()).cos();
            return (mean + mean.sqrt() * normal + (normal * normal - 1.0) / 6.0).round();
        }
        let (mut count, mut chance, mut left) = (0.0, (-mean).exp(), self.uniform());
        while left > chance && chance > 0.0 {
            (left, count) = (left - chance, count + 1.0);
            chance *= mean / count;
        }
        count
    }
}

const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

fn stirred(bits: u64) -> u64 {
    let once = |bits: u64| (bits ^ bits >> 31).wrapping_mul(GOLDEN_RATIO);
    once(once(once(bits.wrapping_add(GOLDEN_RATIO)))).rotate_left(32)
}

/// Makes line integrals those that a detector would measure which counts `photons` a pixel in the open beam.
///
/// The same seed gives the same noise. A pixel that counts none is taken to have half a photon.
///
/// ```
/// let mut projections = ndarray::Array3::from_elem([10, 100, 100], 2.0);
/// radonite_geometry::add_poisson_noise(projections.view_mut(), 1e4, 1)?;
/// assert!((projections.std(0.0) / (2f32.exp() / 1e4).sqrt() - 1.0).abs() < 0.01);
/// # Ok::<(), radonite_geometry::GeometryError>(())
/// ```
pub fn add_poisson_noise(line_integrals: ArrayViewMut3<'_, f32>, photons: f64, seed: u64) -> Result<()> {
    if !(photons > 0.0 && photons <= 1e15) {
        return Err(GeometryError::new("photons", format!("must be above 0 and at most 1e15, but is {photons:?}")));
    } else if let Some(value) = line_integrals.iter().find(|value| !(-100.0..=f32::MAX).contains(*value)) {
        return Err(GeometryError::new("line_integrals", format!("must be finite and above −100, but one is {value}")));
    }
    let (_, rows, columns) = line_integrals.dim();
    Zip::indexed(line_integrals).par_for_each(|(view, row, column), integral| {
        let mut random = Random::new(seed, ((view * rows + row) * columns + column) as u64);
        *integral = (photons / random.poisson(photons * f64::from(-*integral).exp()).max(0.5)).ln() as f32;
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_have_the_moments_of_poisson_s() {
        for mean in [0.3, 7.0, 63.0, 65.0, 1e4] {
            let counts: Vec<f64> = (0..200_000).map(|stream| Random::new(3, stream).poisson(mean)).collect();
            let moment =
                |power| counts.iter().map(|count| ((count - mean) / mean.sqrt()).powi(power)).sum::<f64>() / 2e5;
            assert!(moment(1).abs() < 0.01 && (moment(2) - 1.0).abs() < 0.02, "{mean}");
            assert!((moment(3) - mean.sqrt().recip()).abs() < 0.07, "{mean}");
        }
    }
}
