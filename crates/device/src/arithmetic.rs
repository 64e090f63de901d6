//! Arithmetic on whole arrays, the same on every device. `vector.cu` is its twin.

use rayon::prelude::*;

use std::ops::Range;

use crate::array::Place;
use crate::memory::element_count;
use crate::{Array, ArrayMut, ArrayRef, Device, Error, Result};

const FLOATS_PER_TASK: usize = 1 << 14;

/// `Operation` of `vector.cu`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Combine,
    Multiply,
    Divide,
    Clamp,
    Minimum,
    Maximum,
    Exp,
    Ln,
    Sqrt,
    Abs,
    Square,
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

    /// x ← min(x, other), element by element.
    pub fn minimum(&mut self, other: &Self) -> Result<()> {
        self.update(Operation::Minimum, Some(other), [0.0; 2])
    }

    /// x ← max(x, other), element by element.
    pub fn maximum(&mut self, other: &Self) -> Result<()> {
        self.update(Operation::Maximum, Some(other), [0.0; 2])
    }

    /// x ← eˣ
    pub fn exp(&mut self) -> Result<()> {
        self.update(Operation::Exp, None, [0.0; 2])
    }

    /// x ← ln x, which is −∞ at zero and NaN below.
    pub fn ln(&mut self) -> Result<()> {
        self.update(Operation::Ln, None, [0.0; 2])
    }

    /// x ← √x, which is NaN below zero.
    pub fn sqrt(&mut self) -> Result<()> {
        self.update(Operation::Sqrt, None, [0.0; 2])
    }

    /// x ← x²
    pub fn square(&mut self) -> Result<()> {
        self.update(Operation::Square, None, [0.0; 2])
    }

    /// x ← |x|
    pub fn abs(&mut self) -> Result<()> {
        self.update(Operation::Abs, None, [0.0; 2])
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
        let largest = |elements: Range<usize>| {
            let values = self.view().run(elements)?;
            Ok(values.iter().filter(|value| value.is_finite()).fold(0.0, |a, b| b.abs().max(a)).into())
        };
        Ok(self.device().in_tasks(self.shape(), &largest)?.into_iter().fold(0.0, f64::max) as f32)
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
        let sum = |elements: Range<usize>| {
            let mut products: Vec<f64> = self.view().run(elements.clone())?.iter().map(|&value| value.into()).collect();
            for other in others {
                let factors = other.view().run(elements.clone())?;
                products.iter_mut().zip(&*factors).for_each(|(product, &by)| *product *= f64::from(by));
            }
            Ok(ndarray::aview1(&products).sum())
        };
        // Summed in order, so that the result does not depend on the threads.
        Ok(self.device().in_tasks(self.shape(), &sum)?.iter().sum())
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
        let update = |first: usize, values: &mut [f32]| {
            let other = other.map(|other| other.run(first..first + values.len())).transpose()?;
            operation.apply(values, other.as_deref(), [a, b]);
            Ok(())
        };
        if let Place::Disk(part) = values.place {
            let through_memory = |elements: Range<usize>| {
                let (own, mut values) = (part.offset(elements.start), vec![0.0; elements.len()]);
                if operation != Operation::Combine || a != 0.0 {
                    own.read(&mut values)?;
                }
                update(elements.start, &mut values)?;
                own.write(&values).map(|()| 0.0)
            };
            return self.in_tasks(values.shape, &through_memory).map(drop);
        }
        let tasks = values.into_host_slice()?.par_chunks_mut(FLOATS_PER_TASK).enumerate();
        self.in_threads(|| tasks.try_for_each(|(task, values)| update(task * FLOATS_PER_TASK, values)))
    }

    /// What `work` gives for each run of the elements of this shape, in order.
    fn in_tasks(&self, shape: [usize; 3], work: &(dyn Fn(Range<usize>) -> Result<f64> + Sync)) -> Result<Vec<f64>> {
        let count = element_count(shape);
        let firsts = (0..count).into_par_iter().step_by(FLOATS_PER_TASK);
        self.in_threads(|| firsts.map(|first| work(first..count.min(first + FLOATS_PER_TASK))).collect())
    }
}

impl Operation {
    fn apply(self, values: &mut [f32], other: Option<&[f32]>, [a, b]: [f32; 2]) {
        match self {
            Self::Combine if a == 0.0 => update_with(values, other, |_, other| b * other),
            Self::Combine => update_with(values, other, |value, other| a * value + b * other),
            Self::Multiply => update_with(values, other, |value, other| value * other),
            Self::Divide => update_with(values, other, |value, other| if other == 0.0 { 0.0 } else { value / other }),
            Self::Clamp => update_with(values, None, |value, _| value.clamp(a, b)),
            Self::Minimum => update_with(values, other, f32::min),
            Self::Maximum => update_with(values, other, f32::max),
            Self::Exp => update_with(values, None, |value, _| value.exp()),
            Self::Ln => update_with(values, None, |value, _| value.ln()),
            Self::Sqrt => update_with(values, None, |value, _| value.sqrt()),
            Self::Abs => update_with(values, None, |value, _| value.abs()),
            Self::Square => update_with(values, None, |value, _| value * value),
        }
    }
}

/// With no other array, ones stand in for it.
fn update_with(values: &mut [f32], other: Option<&[f32]>, update: impl Fn(f32, f32) -> f32) {
    match other {
        Some(other) => values.iter_mut().zip(other).for_each(|(value, &other)| *value = update(*value, other)),
        None => values.iter_mut().for_each(|value| *value = update(*value, 1.0)),
    }
}
