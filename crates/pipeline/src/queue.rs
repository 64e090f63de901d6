//! Ranges of slices or views, and how workers and ranks divide them.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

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
