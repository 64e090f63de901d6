use std::sync::Arc;

use radonite_device::{Array, Device, Error, Result, Scratch, Store};

use super::{LinearOperator, Neighbours, Way, directions_through_run, store_scaled};

/// Some views of an operator that has no quicker way than to compute them all.
pub(super) struct Subset<'a, A: ?Sized> {
    whole: &'a A,
    views: Vec<usize>,
    /// Of the whole range, and of this one's.
    arrays: Scratch<[Array; 2]>,
}

impl<'a, A: LinearOperator + ?Sized> Subset<'a, A> {
    pub(super) fn new(whole: &'a A, views: &[usize]) -> Result<Self> {
        let (count, mut sorted) = (whole.range()[0], views.to_vec());
        sorted.sort_unstable();
        if sorted.last().is_none_or(|&last| last >= count) || sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::Invalid(format!("a subset needs one or more different views below {count}")));
        }
        Ok(Self { whole, views: views.to_vec(), arrays: Scratch::default() })
    }

    fn run(&self, way: Way, from: &Array, to: &mut Array, store: Store) -> Result<()> {
        let device = self.device();
        let mut arrays = self
            .arrays
            .take(|| Ok([Array::zeros(device, self.whole.range())?, Array::zeros(device, self.range())?]))?;
        let [all, chosen] = &mut *arrays;
        if way == Way::Forward {
            self.whole.apply(from, all, Store::Set)?;
            chosen.assign_views(all, &self.views)?;
            return store_scaled(1.0, chosen, to, store);
        }
        all.fill(0.0)?;
        for (index, &view) in self.views.iter().enumerate() {
            device.copy(from.view().part(index..index + 1), all.view_mut().part(view..view + 1))?;
        }
        way.run(self.whole, all, to, store)
    }
}

impl<A: LinearOperator + ?Sized> LinearOperator for Subset<'_, A> {
    fn device(&self) -> &Device {
        self.whole.device()
    }

    fn domain(&self) -> [usize; 3] {
        self.whole.domain()
    }

    fn range(&self) -> [usize; 3] {
        let [_, rows, columns] = self.whole.range();
        [self.views.len(), rows, columns]
    }

    directions_through_run!();

    fn select_views(&self, views: &[usize]) -> Result<Box<dyn LinearOperator + '_>> {
        Ok(Box::new(Subset::new(self as &dyn LinearOperator, views)?))
    }

    fn squared_row_norms(&self, norms: &mut Array) -> Result<()> {
        norms.view().expect_shape("norms", self.range())?;
        let mut all = Array::zeros(self.device(), self.whole.range())?;
        self.whole.squared_row_norms(&mut all)?;
        norms.assign_views(&all, &self.views)
    }

    fn has_negative_weights(&self) -> bool {
        self.whole.has_negative_weights()
    }

    fn of_each_share(&self, own: f64) -> Vec<f64> {
        self.whole.of_each_share(own)
    }

    fn neighbours(&self) -> Option<Arc<dyn Neighbours>> {
        self.whole.neighbours()
    }
}
