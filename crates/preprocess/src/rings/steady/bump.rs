//! Fits a bump of a known shape on a parabola, by least squares.

use std::ops::Range;

pub(super) struct Bump {
    /// With zeros on either side, which fix the parabola.
    pub(super) shape: Vec<f32>,
    /// Orthonormal: a constant, a slope, a bend, and what the shape has beside them.
    basis: [Vec<f32>; 4],
    /// The length of that rest before it was normalised.
    norm: f32,
}

fn dot(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

impl Bump {
    pub(super) fn new(shape: Vec<f32>) -> Self {
        let middle = (shape.len() - 1) as f32 / 2.0;
        let power = |exponent: i32| (0..shape.len()).map(|at| (at as f32 / middle - 1.0).powi(exponent)).collect();
        let (mut basis, mut norm): ([Vec<f32>; 4], _) = ([power(0), power(1), power(2), shape.clone()], 0.0);
        for index in 0..basis.len() {
            let (earlier, [own, ..]) = basis.split_at_mut(index) else { unreachable!("the index is in range") };
            for other in earlier {
                let along = dot(own, other);
                own.iter_mut().zip(other).for_each(|(value, other)| *value -= along * *other);
            }
            norm = dot(own, own).sqrt();
            own.iter_mut().for_each(|value| *value /= norm);
        }
        Self { shape, basis, norm }
    }

    /// The height of the bump that starts at `first`.
    pub(super) fn height(&self, profile: &[f32], first: usize) -> f32 {
        // Without its level, the profile keeps its digits.
        let values = profile[first..].iter().map(|value| value - profile[first]);
        values.zip(&self.basis[3]).map(|(value, weight)| value * weight).sum::<f32>() / self.norm
    }

    /// How many times more of the profile that bump explains than is left over.
    pub(super) fn clarity(&self, profile: &[f32], first: usize) -> f32 {
        let value = |at: usize| profile[first + at] - profile[first];
        let along = self
            .basis
            .each_ref()
            .map(|axis| axis.iter().enumerate().map(|(at, weight)| weight * value(at)).sum::<f32>());
        let left =
            |at: usize| value(at) - self.basis.iter().zip(along).map(|(axis, along)| axis[at] * along).sum::<f32>();
        along[3].abs() / ((0..self.shape.len()).map(|at| left(at).powi(2)).sum::<f32>().sqrt() + f32::MIN_POSITIVE)
    }
}

/// A stripe that may be there.
pub(super) struct Candidate<T> {
    pub(super) clarity: f32,
    /// The columns that no other may share.
    pub(super) core: Range<usize>,
    pub(super) stripe: T,
}

/// The clearest of those that overlap.
pub(super) fn clearest<T>(mut candidates: Vec<Candidate<T>>, columns: usize) -> impl Iterator<Item = T> {
    candidates.sort_by(|a, b| b.clarity.total_cmp(&a.clarity));
    let mut is_taken = vec![false; columns];
    candidates.into_iter().filter_map(move |Candidate { core, stripe, .. }| {
        let is_free = !is_taken[core.clone()].contains(&true);
        is_free.then(|| is_taken[core].fill(true)).map(|()| stripe)
    })
}

/// Rises from 0 to 1 between two values, so that rounding cannot switch a stripe on or off. It is 0 for NaN.
pub(super) fn ramp(value: f32, [from, to]: [f32; 2]) -> f32 {
    if value.is_nan() { 0.0 } else { ((value - from) / (to - from)).clamp(0.0, 1.0) }
}
