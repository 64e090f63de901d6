//! The planner: how thick a worker's slabs are and how many views it takes at once, as a pure function of its budget.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use radonite_device::{Device, Error, Result};

use crate::error::size;

/// The GPU's kernels work on this many slices at once.
const BLOCK_SLICES: usize = 64;

/// Bytes on a GPU and in host memory. A CPU's worker has only the latter.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Bytes {
    pub(crate) gpu: usize,
    pub(crate) host: usize,
}

impl Bytes {
    /// What a worker on this device takes, if it holds so much on the device and so much more in host memory.
    pub(crate) fn on(device: &Device, resident: usize, host: usize) -> Self {
        if device.is_gpu() { Self { gpu: resident, host } } else { Self { gpu: 0, host: resident + host } }
    }

    pub(crate) fn fits(self, budget: Self) -> bool {
        self.gpu <= budget.gpu && self.host <= budget.host
    }
}

/// The largest piece of work that a worker holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Split {
    pub(crate) slices: usize,
    pub(crate) views: usize,
}

impl Split {
    /// The thickest slabs up to `most` that fit `budget` beside a fair batch of views, and then the largest batch.
    ///
    /// With `needs_all_views`, the batch is the whole scan. `needs` must rise with both numbers.
    pub(crate) fn choose(
        most: Self,
        needs_all_views: bool,
        budget: Bytes,
        needs: impl Fn(Self) -> Bytes,
    ) -> Result<Self> {
        let fits = |split: &Self| needs(*split).fits(budget);
        let batch = |views: usize| if needs_all_views { most.views } else { views.min(most.views) };
        let blocks = (1..=most.slices / BLOCK_SLICES).rev().map(|count| count * BLOCK_SLICES);
        let thicknesses = || [most.slices].into_iter().chain(blocks.clone()).chain([48, 32, 16, 12, 8, 6, 4, 3, 2, 1]);
        // Each batch costs a pass over the slab, and each slab a pass over the views, so the two shrink together.
        let mut candidates =
            [(BLOCK_SLICES, 96), (16, 32), (4, 8), (1, 1)].into_iter().flat_map(|(thinnest, views)| {
                let allowed =
                    thicknesses().filter(move |slices| (most.slices.min(thinnest)..=most.slices).contains(slices));
                allowed.map(move |slices| Self { slices, views: batch(views) })
            });
        let Some(found) = candidates.find(fits) else {
            return Err(shortfall("even one slice at a time", needs(Self { slices: 1, views: batch(1) }), budget));
        };
        let larger = (1..=most.views).rev().filter(|&views| views == most.views || views < 16 || views % 16 == 0);
        Ok(larger.map(|views| Self { views: batch(views), ..found }).find(fits).unwrap_or(found))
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

pub(crate) fn shortfall(purpose: &str, needed: Bytes, budget: Bytes) -> Error {
    let (memory, needed, available) = match needed.host > budget.host {
        true => ("memory (--memory)", needed.host, budget.host),
        false => ("GPU memory", needed.gpu, budget.gpu),
    };
    Error::Invalid(format!(
        "not enough {memory} for {purpose}: it needs {}, and {} is available",
        size(needed),
        size(available)
    ))
}

pub(crate) fn runs(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(step).map(move |start| start..range.end.min(start + step))
}

/// Work that each worker takes in pieces of its own size, so that a faster or larger device does more.
pub(crate) struct Queue(Mutex<Vec<Range<usize>>>);

impl Queue {
    pub(crate) fn new(ranges: impl IntoIterator<Item = Range<usize>, IntoIter: DoubleEndedIterator>) -> Self {
        Self(Mutex::new(ranges.into_iter().rev().filter(|range| !range.is_empty()).collect()))
    }

    pub(crate) fn take(&self, most: usize) -> Option<Range<usize>> {
        let mut ranges = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let next = ranges.pop()?;
        let end = next.end.min(next.start + most);
        ranges.extend(Some(end..next.end).filter(|rest| !rest.is_empty()));
        Some(next.start..end)
    }

    pub(crate) fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

/// One of `parts` near-equal shares of the ranges, in order.
pub(crate) fn share(ranges: &[Range<usize>], part: usize, parts: usize) -> Vec<Range<usize>> {
    let total: usize = ranges.iter().map(Range::len).sum();
    let (wanted, mut before) = ([part, part + 1].map(|edge| edge * total / parts), 0);
    let pieces = ranges.iter().map(|range| {
        let [start, end] = wanted.map(|edge| range.start + edge.saturating_sub(before).min(range.len()));
        before += range.len();
        start..end
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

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
            let (most, mut splits) = (Split { slices: is_missing.len(), views }, Vec::new());
            for budget in budgets.into_iter().map(|(gpu, host)| Bytes { gpu, host }) {
                let fits = |split| needs(split).gpu <= budget.gpu && needs(split).host <= budget.host;
                let Ok(split) = Split::choose(most, needs_all_views, budget, needs) else {
                    let least = Split { slices: 1, views: if needs_all_views { views } else { 1 } };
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
