//! Arithmetic on whole arrays, the same on every device. `vector.cu` is its twin.

use rayon::prelude::*;

use crate::{Array, ArrayMut, ArrayRef, Device, Error, Result};

const FLOATS_PER_TASK: usize = 1 << 14;

/// `Operation` of `vector.cu`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Combine,
    Multiply,
    Divide,
    Clamp,
}

/// Arrays that meet in a call must have one shape and one device. Sums are taken in `f64`.
impl Array {
    /// x ← value
    pub fn fill(&mut self, value: f32) -> Result<()> {
        self.update(Operation::Combine, None, [0.0, value])
    }

    /// x ← other
    pub fn assign(&mut self, other: &Self) -> Result<()> {
        self.combine(0.0, 1.0, other)
    }

    /// x ← factor · x
    pub fn scale(&mut self, factor: f32) -> Result<()> {
        self.update(Operation::Combine, None, [factor, 0.0])
    }

    /// x ← x + value
    pub fn add_constant(&mut self, value: f32) -> Result<()> {
        self.update(Operation::Combine, None, [1.0, value])
    }

    /// x ← x + factor · other
    pub fn add_scaled(&mut self, factor: f32, other: &Self) -> Result<()> {
        self.combine(1.0, factor, other)
    }

    /// x ← a · x + b · other
    pub fn combine(&mut self, a: f32, b: f32, other: &Self) -> Result<()> {
        self.update(Operation::Combine, Some(other), [a, b])
    }

    /// x ← x · other, element by element.
    pub fn multiply(&mut self, other: &Self) -> Result<()> {
        self.update(Operation::Multiply, Some(other), [0.0; 2])
    }

    /// x ← x / other, element by element, and 0 where `other` is 0.
    pub fn divide(&mut self, other: &Self) -> Result<()> {
        self.update(Operation::Divide, Some(other), [0.0; 2])
    }

    /// Limits every element to `low..=high`. Either may be infinite.
    pub fn clamp(&mut self, low: f32, high: f32) -> Result<()> {
        if low.is_nan() || high.is_nan() || low > high {
            return Err(Error::Invalid(format!("the lower bound {low} must not be above the upper bound {high}")));
        }
        self.update(Operation::Clamp, None, [low, high])
    }

    /// Σ x
    pub fn sum(&self) -> Result<f64> {
        self.sum_products(&[])
    }

    /// Σ x · other
    pub fn dot(&self, other: &Self) -> Result<f64> {
        self.sum_products(&[other])
    }

    /// Σ x · other · weights
    pub fn weighted_dot(&self, other: &Self, weights: &Self) -> Result<f64> {
        self.sum_products(&[other, weights])
    }

    /// √(Σ x²)
    pub fn norm(&self) -> Result<f64> {
        Ok(self.dot(self)?.sqrt())
    }

    /// The largest |x| that is finite.
    pub fn largest_magnitude(&self) -> Result<f32> {
        if let Some(gpu) = self.device().gpu() {
            return gpu.largest_magnitude(self.device(), self.view());
        }
        let values = self.view().host_slice()?.par_chunks(FLOATS_PER_TASK);
        let largest = |chunk: &[f32]| chunk.iter().filter(|value| value.is_finite()).fold(0.0, |a, b| b.abs().max(a));
        Ok(self.device().in_threads(|| values.map(largest).reduce(|| 0.0, f32::max)))
    }

    fn check_partner(&self, other: &Self) -> Result<()> {
        other.view().expect_shape("other array", self.shape())?;
        if other.device() == self.device() { Ok(()) } else { Err(Error::WrongDevice) }
    }

    fn update(&mut self, operation: Operation, other: Option<&Self>, [a, b]: [f32; 2]) -> Result<()> {
        other.map_or(Ok(()), |other| self.check_partner(other))?;
        let device = self.device().clone();
        device.update(self.view_mut(), operation, other.map(Self::view), [a, b])
    }

    fn sum_products(&self, others: &[&Self]) -> Result<f64> {
        others.iter().try_for_each(|other| self.check_partner(other))?;
        if let Some(gpu) = self.device().gpu() {
            return gpu.sum_products(self, others);
        }
        let others: Vec<&[f32]> = others.iter().map(|other| other.view().host_slice()).collect::<Result<_>>()?;
        let sum = |(task, values): (usize, &[f32])| {
            let mut products: Vec<f64> = values.iter().map(|&value| value.into()).collect();
            for other in &others {
                products
                    .iter_mut()
                    .zip(&other[task * FLOATS_PER_TASK..])
                    .for_each(|(product, &by)| *product *= f64::from(by));
            }
            ndarray::aview1(&products).sum()
        };
        let tasks = self.view().host_slice()?.par_chunks(FLOATS_PER_TASK).enumerate();
        // Summed in order, so that the result does not depend on the threads.
        Ok(self.device().in_threads(|| tasks.map(sum).collect::<Vec<f64>>()).iter().sum())
    }
}

impl Device {
    /// x ← x + factor · other, for parts of arrays on this device. With no other array, ones stand in for it.
    #[doc(hidden)]
    pub fn add_scaled(&self, values: ArrayMut<'_>, factor: f32, other: Option<ArrayRef<'_>>) -> Result<()> {
        other.map_or(Ok(()), |other| other.expect_shape("other array", values.shape()))?;
        self.update(values, Operation::Combine, other, [1.0, factor])
    }

    fn update(
        &self,
        values: ArrayMut<'_>,
        operation: Operation,
        other: Option<ArrayRef<'_>>,
        [a, b]: [f32; 2],
    ) -> Result<()> {
        if let Some(gpu) = self.gpu() {
            return gpu.update(self, values, operation, other, [a, b]);
        }
        let (values, other) = (values.into_host_slice()?, other.map(|other| other.host_slice()).transpose()?);
        let update = |(task, values): (usize, &mut [f32])| {
            let other = other.map(|other| &other[task * FLOATS_PER_TASK..]);
            match operation {
                Operation::Combine if a == 0.0 => update_with(values, other, |_, other| b * other),
                Operation::Combine => update_with(values, other, |value, other| a * value + b * other),
                Operation::Multiply => update_with(values, other, |value, other| value * other),
                Operation::Divide => {
                    update_with(values, other, |value, other| if other == 0.0 { 0.0 } else { value / other })
                }
                Operation::Clamp => update_with(values, other, |value, _| value.clamp(a, b)),
            }
        };
        self.in_threads(|| values.par_chunks_mut(FLOATS_PER_TASK).enumerate().for_each(update));
        Ok(())
    }
}

/// With no other array, ones stand in for it.
fn update_with(values: &mut [f32], other: Option<&[f32]>, update: impl Fn(f32, f32) -> f32) {
    match other {
        Some(other) => values.iter_mut().zip(other).for_each(|(value, &other)| *value = update(*value, other)),
        None => values.iter_mut().for_each(|value| *value = update(*value, 1.0)),
    }
}
