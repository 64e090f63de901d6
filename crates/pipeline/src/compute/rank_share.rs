//! A solver's volume, divided among the ranks.

use std::sync::Arc;

use radonite_algorithms::{LinearOperator, Neighbours};
use radonite_device::{Array, Device, Result, Store};

use crate::ranks::Ranks;

/// The projector of one rank's slab. Every rank holds all the projections, which are summed over the slabs.
pub(crate) struct RankShare<'a> {
    pub(crate) own: Box<dyn LinearOperator + 'a>,
    pub(crate) ranks: Ranks,
}

impl LinearOperator for RankShare<'_> {
    fn device(&self) -> &Device {
        self.own.device()
    }

    fn domain(&self) -> [usize; 3] {
        self.own.domain()
    }

    fn range(&self) -> [usize; 3] {
        self.own.range()
    }

    fn apply(&self, x: &Array, y: &mut Array, store: Store) -> Result<()> {
        self.own.apply(x, y, if self.ranks.rank() == 0 { store } else { Store::Set })?;
        self.ranks.sum_array(y)
    }

    fn apply_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
        self.own.apply_adjoint(y, x, store)
    }

    fn apply_approximate_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
        self.own.apply_approximate_adjoint(y, x, store)
    }

    fn select_views(&self, views: &[usize]) -> Result<Box<dyn LinearOperator + '_>> {
        Ok(Box::new(RankShare { own: self.own.select_views(views)?, ranks: self.ranks }))
    }

    fn squared_row_norms(&self, norms: &mut Array) -> Result<()> {
        self.own.squared_row_norms(norms)?;
        self.ranks.sum_array(norms)
    }

    fn has_negative_weights(&self) -> bool {
        self.own.has_negative_weights()
    }

    fn of_each_share(&self, own: f64) -> Vec<f64> {
        // The projection that follows reports why the ranks cannot be reached.
        self.ranks.of_each(own).unwrap_or_else(|_| vec![own])
    }

    fn neighbours(&self) -> Option<Arc<dyn Neighbours>> {
        Some(Arc::new(NextRanks(self.ranks)))
    }
}

/// The ranks hold their slabs in order.
#[derive(Debug)]
struct NextRanks(Ranks);

impl Neighbours for NextRanks {
    fn exchange(&self, ends: [&mut [f32]; 2]) -> Result<[bool; 2]> {
        let rank = self.0.rank();
        let others = [rank.checked_sub(1), Some(rank + 1).filter(|&next| next < self.0.count())];
        // Even ranks look up first and odd ranks down, so that all pairs swap at once.
        for side in [1 - rank % 2, rank % 2] {
            if let Some(other) = others[side] {
                self.0.swap(other, ends[side])?;
            }
        }
        Ok(others.map(|other| other.is_some()))
    }
}
