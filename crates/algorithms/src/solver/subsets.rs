//! The views of a problem dealt into ordered subsets.

use radonite_device::{Array, Error, Result, Store};

use super::stability::least_sum;
use crate::{LinearOperator, Problem};

pub(super) struct Subset<'a> {
    pub(super) operator: Box<dyn LinearOperator + 'a>,
    /// Working memory of the range's shape.
    pub(super) rays: Array,
    measured: Part<'a>,
    weights: Option<Part<'a>>,
}

enum Part<'a> {
    Whole(&'a Array),
    Copied(Array),
}

impl Part<'_> {
    fn get(&self) -> &Array {
        match self {
            Self::Whole(array) => array,
            Self::Copied(array) => array,
        }
    }
}

impl<'a> Subset<'a> {
    /// The sets of projections that this many subsets hold: their working memory, and copies if there are several.
    pub(super) fn projections(count: usize, has_weights: bool) -> usize {
        1 + if count > 1 { 1 + usize::from(has_weights) } else { 0 }
    }

    /// Every `count`-th view goes to one subset. Those that follow each other lie far apart in angle.
    pub(super) fn deal(problem: &Problem<'a>, count: usize) -> Result<Vec<Self>> {
        let [views, rows, columns] = problem.operator.range();
        if !(1..=views).contains(&count) {
            return Err(Error::Invalid(format!("subsets must be 1 to the number of views, {views}, but is {count}")));
        }
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|first| first.reverse_bits());
        let subset = |first: usize| {
            let views: Vec<usize> = (first..views).step_by(count).collect();
            let new_part = || problem.new_projections([views.len(), rows, columns]);
            let part = |whole: &'a Array| {
                if count == 1 {
                    return Ok(Part::Whole(whole));
                }
                let mut copy = new_part()?;
                copy.assign_views(whole, &views).map(|()| Part::Copied(copy))
            };
            let operator =
                if count == 1 { Box::new(problem.operator) } else { problem.operator.select_views(&views)? };
            let (measured, weights) = (part(problem.measured)?, problem.weights.map(part).transpose()?);
            Ok(Self { operator, rays: new_part()?, measured, weights })
        };
        order.into_iter().map(subset).collect()
    }

    /// The working memory, the measurements and their weights.
    pub(super) fn parts(&mut self) -> (&mut Array, &Array, Option<&Array>) {
        (&mut self.rays, self.measured.get(), self.weights.as_ref().map(Part::get))
    }

    /// Backprojects the working memory.
    pub(super) fn backproject(&self, exactly: bool, volume: &mut Array, store: Store) -> Result<()> {
        if exactly {
            self.operator.apply_adjoint(&self.rays, volume, store)
        } else {
            self.operator.apply_approximate_adjoint(&self.rays, volume, store)
        }
    }
}

/// Sets `largest` to each voxel's greatest backprojection of any subset's working memory. One volume then scales the
/// steps of all subsets safely, where their own would take a volume each.
///
/// It is kept above zero, so that a volume can be multiplied by it and divided again.
pub(super) fn largest_column_sums(
    problem: &Problem<'_>,
    subsets: &[Subset<'_>],
    exactly: bool,
    largest: &mut Array,
) -> Result<()> {
    subsets[0].backproject(exactly, largest, Store::Set)?;
    if subsets.len() > 1 {
        let mut excess = problem.new_volume()?;
        for subset in &subsets[1..] {
            subset.backproject(exactly, &mut excess, Store::Set)?;
            excess.add_scaled(-1.0, largest)?;
            excess.clamp(0.0, f32::INFINITY)?;
            largest.add_scaled(1.0, &excess)?;
        }
    }
    let most = problem.largest_voxel(largest)?;
    if most == 0.0 && !exactly {
        let cause = "no ray passes a voxel's centre; check the geometry, the mask and the ray weights, or use CGLS if the beam is thinner than a voxel";
        return Err(Error::Invalid(cause.into()));
    } else if most == 0.0 {
        return Err(missed());
    }
    largest.clamp(least_sum(problem.operator, 1e-4) * most, f32::INFINITY)
}

pub(crate) fn missed() -> Error {
    Error::Invalid("no ray crosses the volume; check the geometry, the mask and the ray weights".into())
}
