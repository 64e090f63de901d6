use radonite_device::{Array, Device, Result, Scratch, Store};

use super::{LinearOperator, Way, directions_through_run};

/// Multiplies by an array, element by element: a mask, or weights. Adding into an array takes one more of its shape.
pub struct Diagonal {
    factors: Array,
    product: Scratch<Array>,
}

impl Diagonal {
    /// The operator with these factors on its diagonal.
    pub fn new(factors: Array) -> Self {
        Self { factors, product: Scratch::default() }
    }

    fn run(&self, _: Way, from: &Array, to: &mut Array, store: Store) -> Result<()> {
        if store == Store::Set {
            to.assign(from)?;
            return to.multiply(&self.factors);
        }
        let mut product = self.product.take(|| Array::zeros(self.device(), self.range()))?;
        self.apply(from, &mut product, Store::Set)?;
        to.add_scaled(1.0, &product)
    }
}

impl LinearOperator for Diagonal {
    fn device(&self) -> &Device {
        self.factors.device()
    }

    fn domain(&self) -> [usize; 3] {
        self.factors.shape()
    }

    fn range(&self) -> [usize; 3] {
        self.factors.shape()
    }

    directions_through_run!();

    fn squared_row_norms(&self, norms: &mut Array) -> Result<()> {
        self.apply(&self.factors, norms, Store::Set)
    }
}
