//! The planner: how thick a worker's slabs are and how many views it takes at once, as a pure function of its budget.

use radonite_device::Result;

use crate::budget::{Bytes, shortfall};

/// The GPU's kernels work on this many slices at once.
const BLOCK_SLICES: usize = 64;

/// The largest piece of work that a worker holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Split {
    pub(crate) slices: usize,
    /// The views that are read and held at once.
    pub(crate) views: usize,
    /// What a compute plan takes at once: views, or for Fourier inversion slices.
    pub(crate) batch: usize,
}

impl Split {
    /// The thickest slabs up to `most` that fit `budget` beside a fair batch, and then the largest batch.
    ///
    /// With `needs_all_views` the whole scan is held, and otherwise one batch. `needs` must rise with all three numbers.
    pub(crate) fn choose(
        most: Self,
        needs_all_views: bool,
        budget: Bytes,
        needs: impl Fn(Self) -> Bytes,
    ) -> Result<Self> {
        let fits = |split: &Self| needs(*split).fits(budget);
        let split = |slices: usize, batch: usize| {
            let batch = batch.min(most.batch);
            Self { slices, views: if needs_all_views { most.views } else { batch }, batch }
        };
        let blocks = (1..=most.slices / BLOCK_SLICES).rev().map(|count| count * BLOCK_SLICES);
        let thicknesses = || [most.slices].into_iter().chain(blocks.clone()).chain([48, 32, 16, 12, 8, 6, 4, 3, 2, 1]);
        // Each batch costs a pass over the slab, and each slab a pass over the views, so the two shrink together.
        let mut candidates =
            [(BLOCK_SLICES, 96), (16, 32), (4, 8), (1, 1)].into_iter().flat_map(|(thinnest, batch)| {
                let allowed =
                    thicknesses().filter(move |slices| (most.slices.min(thinnest)..=most.slices).contains(slices));
                allowed.map(move |slices| split(slices, batch))
            });
        let Some(found) = candidates.find(fits) else {
            return Err(shortfall("even one slice at a time", needs(split(1, 1)), budget));
        };
        Ok(Self::batches(most.batch).map(|batch| split(found.slices, batch)).find(fits).unwrap_or(found))
    }

    /// The sizes worth trying, from `most` down.
    pub(crate) fn batches(most: usize) -> impl Iterator<Item = usize> {
        (1..=most).rev().filter(move |&batch| batch == most || batch < 16 || batch % 16 == 0)
    }

    /// The thickness past which little is gained: `extra_rows` are read again for each slab whatever its thickness,
    /// but several slabs are needed for the stages to overlap and for the workers to share them.
    pub(crate) fn ideal_slices([slices, height, width]: [usize; 3], extra_rows: usize, workers: usize) -> usize {
        const SMALL_VOXELS: usize = 16 << 20;
        let wanted = (2 * extra_rows).min(slices / 4).max(SMALL_VOXELS / (height * width)).max(1);
        let shared = if workers > 1 { slices.div_ceil(2 * workers) } else { slices };
        wanted.next_multiple_of(BLOCK_SLICES).min(shared)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use radonite_device::runs;

    use super::*;
    use crate::queue::{Queue, share};

    proptest! {
        #[test]
        fn every_plan_keeps_its_budget_and_covers_each_missing_slice_and_view_once(
            is_missing in prop::collection::vec(prop::bool::weighted(0.95), 1..400),
            views in 1usize..600,
            budgets in prop::collection::vec((0usize..200_000, 0usize..200_000), 1..4),
            (per_slice, extra_rows, needs_all_views, ranks) in (1usize..2000, 0usize..40, any::<bool>(), 1usize..5),
        ) {
            let needs = |split: Split| {
                let batch = split.views * (split.slices + extra_rows);
                Bytes { gpu: per_slice * split.slices + batch, host: 2 * batch }
            };
            let (most, mut splits) = (Split { slices: is_missing.len(), views, batch: views }, Vec::new());
            for budget in budgets.into_iter().map(|(gpu, host)| Bytes { gpu, host }) {
                let fits = |split| needs(split).gpu <= budget.gpu && needs(split).host <= budget.host;
                let Ok(split) = Split::choose(most, needs_all_views, budget, needs) else {
                    let least = Split { slices: 1, views: if needs_all_views { views } else { 1 }, batch: 1 };
                    prop_assert!(!fits(least));
                    continue;
                };
                prop_assert!(fits(split) && (split.views == views || !needs_all_views));
                prop_assert!(runs(0..views, split.views).flatten().eq(0..views));
                splits.push(split);
            }
            let missing: Vec<usize> = (0..is_missing.len()).filter(|&slice| is_missing[slice]).collect();
            let ranges: Vec<_> = missing.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect();
            let mut done = Vec::new();
            for queue in (0..ranks).map(|rank| Queue::new(share(&ranges, rank, ranks))) {
                for split in splits.iter().cycle() {
                    let Some(slab) = queue.take(split.slices) else { break };
                    prop_assert!((1..=split.slices).contains(&slab.len()));
                    done.extend(slab);
                }
            }
            prop_assert!(splits.is_empty() || done == missing);
        }
    }
}
