//! Operators made of others. Each derives its adjoint from theirs.

use std::sync::Arc;

use radonite_device::{Array, Device, Error, Result, Scratch, Store};

use super::{LinearOperator, Neighbours, Way, directions_through_run, store_scaled};

/// The product `outer · inner`. It holds one array of the shape between them.
pub struct Composed<Outer, Inner> {
    outer: Outer,
    inner: Inner,
    between: Scratch<Array>,
}

impl<Outer: LinearOperator, Inner: LinearOperator> Composed<Outer, Inner> {
    /// The inner operator runs first.
    pub fn new(outer: Outer, inner: Inner) -> Result<Self> {
        check_fit("the inner operator's range", inner.range(), inner.device(), &outer)?;
        Ok(Self { outer, inner, between: Scratch::default() })
    }

    fn run(&self, way: Way, from: &Array, to: &mut Array, store: Store) -> Result<()> {
        let mut between = self.between.take(|| Array::zeros(self.device(), self.inner.range()))?;
        let (first, second): (&dyn LinearOperator, &dyn LinearOperator) =
            if way == Way::Forward { (&self.inner, &self.outer) } else { (&self.outer, &self.inner) };
        way.run(first, from, &mut between, Store::Set)?;
        way.run(second, &between, to, store)
    }
}

impl<Outer: LinearOperator, Inner: LinearOperator> LinearOperator for Composed<Outer, Inner> {
    fn device(&self) -> &Device {
        self.outer.device()
    }

    fn domain(&self) -> [usize; 3] {
        self.inner.domain()
    }

    fn range(&self) -> [usize; 3] {
        self.outer.range()
    }

    directions_through_run!();

    fn select_views(&self, views: &[usize]) -> Result<Box<dyn LinearOperator + '_>> {
        Ok(Box::new(Composed {
            outer: self.outer.select_views(views)?,
            inner: &self.inner as &dyn LinearOperator,
            between: self.between.clone(),
        }))
    }

    fn has_negative_weights(&self) -> bool {
        self.outer.has_negative_weights() || self.inner.has_negative_weights()
    }

    fn of_each_share(&self, own: f64) -> Vec<f64> {
        shares_of_either([&self.outer, &self.inner], own)
    }

    fn neighbours(&self) -> Option<Arc<dyn Neighbours>> {
        self.outer.neighbours().or_else(|| self.inner.neighbours())
    }
}

/// An operator times a number. Adding into an array takes one more of its shape.
pub struct Scaled<A> {
    factor: f32,
    operator: A,
    /// Of the domain's shape, and of the range's.
    results: [Scratch<Array>; 2],
}

impl<A: LinearOperator> Scaled<A> {
    /// `factor · operator`.
    pub fn new(factor: f32, operator: A) -> Self {
        Self { factor, operator, results: Default::default() }
    }

    fn run(&self, way: Way, from: &Array, to: &mut Array, store: Store) -> Result<()> {
        if store == Store::Set {
            way.run(&self.operator, from, to, store)?;
            return to.scale(self.factor);
        }
        let shape = to.shape();
        let mut result = self.results[usize::from(way == Way::Forward)].take(|| Array::zeros(self.device(), shape))?;
        way.run(&self.operator, from, &mut result, Store::Set)?;
        store_scaled(self.factor, &result, to, store)
    }
}

impl<A: LinearOperator> LinearOperator for Scaled<A> {
    fn device(&self) -> &Device {
        self.operator.device()
    }

    fn domain(&self) -> [usize; 3] {
        self.operator.domain()
    }

    fn range(&self) -> [usize; 3] {
        self.operator.range()
    }

    directions_through_run!();

    fn select_views(&self, views: &[usize]) -> Result<Box<dyn LinearOperator + '_>> {
        let results = [self.results[0].clone(), Scratch::default()];
        Ok(Box::new(Scaled { factor: self.factor, operator: self.operator.select_views(views)?, results }))
    }

    fn squared_row_norms(&self, norms: &mut Array) -> Result<()> {
        self.operator.squared_row_norms(norms)?;
        norms.scale(self.factor * self.factor)
    }

    fn has_negative_weights(&self) -> bool {
        self.operator.has_negative_weights()
    }

    fn of_each_share(&self, own: f64) -> Vec<f64> {
        self.operator.of_each_share(own)
    }

    fn neighbours(&self) -> Option<Arc<dyn Neighbours>> {
        self.operator.neighbours()
    }
}

/// Two operators on one domain, one above the other. It holds one array of each one's range.
///
/// Ranges with the same rows and columns are joined along the first axis. Others are flattened and joined, as
/// `[count, 1, 1]`.
pub struct Stacked<Upper, Lower> {
    upper: Upper,
    lower: Lower,
    parts: [Scratch<Array>; 2],
}

impl<Upper: LinearOperator, Lower: LinearOperator> Stacked<Upper, Lower> {
    /// The upper operator's results come first.
    pub fn new(upper: Upper, lower: Lower) -> Result<Self> {
        check_fit("the upper operator's domain", upper.domain(), upper.device(), &lower)?;
        Ok(Self { upper, lower, parts: Default::default() })
    }

    /// An array of the range from its two parts, such as measurements above zeros for a regulariser.
    pub fn join(&self, upper: &Array, lower: &Array) -> Result<Array> {
        upper.view().expect_shape("upper part", self.upper.range())?;
        lower.view().expect_shape("lower part", self.lower.range())?;
        let mut joined = Array::zeros(self.device(), self.range())?;
        for (part, (_, elements)) in [upper, lower].into_iter().zip(self.operators()) {
            self.device().copy(part.view().flat(), joined.view_mut().flat().part(elements))?;
        }
        Ok(joined)
    }

    /// Each operator, with the elements of the range that are its own.
    fn operators(&self) -> [(&dyn LinearOperator, std::ops::Range<usize>); 2] {
        let [upper, lower]: [usize; 2] = [self.upper.range(), self.lower.range()].map(|shape| shape.iter().product());
        [(&self.upper, 0..upper), (&self.lower, upper..upper + lower)]
    }

    fn run(&self, way: Way, from: &Array, to: &mut Array, mut store: Store) -> Result<()> {
        let device = self.device();
        for ((operator, elements), part) in self.operators().into_iter().zip(&self.parts) {
            let mut part = part.take(|| Array::zeros(device, operator.range()))?;
            if way == Way::Forward {
                if store == Store::Add {
                    device.copy(to.view().flat().part(elements.clone()), part.view_mut().flat())?;
                }
                operator.apply(from, &mut part, store)?;
                device.copy(part.view().flat(), to.view_mut().flat().part(elements))?;
            } else {
                device.copy(from.view().flat().part(elements), part.view_mut().flat())?;
                way.run(operator, &part, to, store)?;
                store = Store::Add;
            }
        }
        Ok(())
    }
}

impl<Upper: LinearOperator, Lower: LinearOperator> LinearOperator for Stacked<Upper, Lower> {
    fn device(&self) -> &Device {
        self.upper.device()
    }

    fn domain(&self) -> [usize; 3] {
        self.upper.domain()
    }

    fn range(&self) -> [usize; 3] {
        let (upper, lower) = (self.upper.range(), self.lower.range());
        if upper[1..] == lower[1..] {
            [upper[0] + lower[0], upper[1], upper[2]]
        } else {
            [self.operators()[1].1.end, 1, 1]
        }
    }

    directions_through_run!();

    fn has_negative_weights(&self) -> bool {
        self.upper.has_negative_weights() || self.lower.has_negative_weights()
    }

    fn of_each_share(&self, own: f64) -> Vec<f64> {
        shares_of_either([&self.upper, &self.lower], own)
    }

    fn neighbours(&self) -> Option<Arc<dyn Neighbours>> {
        self.upper.neighbours().or_else(|| self.lower.neighbours())
    }
}

/// A volume is divided if either operator on it says so.
fn shares_of_either([one, other]: [&dyn LinearOperator; 2], own: f64) -> Vec<f64> {
    let shares = one.of_each_share(own);
    if shares.len() > 1 { shares } else { other.of_each_share(own) }
}

fn check_fit(name: &str, shape: [usize; 3], device: &Device, other: &impl LinearOperator) -> Result<()> {
    if shape != other.domain() {
        return Err(Error::Invalid(format!("{name} is {shape:?}, but the other's domain is {:?}", other.domain())));
    }
    if device == other.device() { Ok(()) } else { Err(Error::WrongDevice) }
}
