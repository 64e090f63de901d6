//! Fetches what the next views will read while the present ones are summed. A tile's windows are too small and too
//! scattered for the processor to foresee.

use std::ops::Range;

use radonite_device::simd::prefetch;

const FLOATS_PER_LINE: usize = 16;

#[derive(Default)]
pub(super) struct Ahead {
    cache_lines: Vec<usize>,
    per_step: usize,
}

impl Ahead {
    /// Queues these ranges of floats, to be fetched in this many steps.
    pub(super) fn queue(&mut self, ranges: impl Iterator<Item = Range<usize>>, steps: usize) {
        self.cache_lines.clear();
        for range in ranges {
            let lines = range.start / FLOATS_PER_LINE..range.end.div_ceil(FLOATS_PER_LINE);
            self.cache_lines.extend(lines.map(|line| line * FLOATS_PER_LINE));
        }
        self.per_step = self.cache_lines.len().div_ceil(steps);
    }

    #[inline(always)]
    pub(super) fn step(&mut self, packed: &[f32]) {
        for _ in 0..self.per_step {
            let Some(index) = self.cache_lines.pop() else { return };
            prefetch(packed, index);
        }
    }
}
