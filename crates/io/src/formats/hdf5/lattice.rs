//! The selections of a virtual dataset, as lattices whose axes can be matched one to one.

use std::ops::Range;

use radonite_geometry::MAX_VIEWS;
use rust_hdf5::format::selection::{Hyperslab, RegularHyperslab, Selection};

/// No dataset is put together from more pieces than this.
pub(super) const MOST_PIECES: usize = 4 * MAX_VIEWS;

/// Rising indices along one axis, as ranges.
type Indices = Vec<Range<usize>>;

/// The values at every combination of the indices of its axes, in C order.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Lattice(pub(super) Vec<Indices>);

fn count(indices: &Indices) -> usize {
    indices.iter().map(Range::len).sum()
}

/// Those of the indices whose places in the list are in this range.
pub(super) fn at_places(indices: &[Range<usize>], places: Range<usize>) -> Indices {
    let mut before = 0;
    let parts = indices.iter().map(|run| {
        let [start, end] =
            [places.start, places.end].map(|place| run.start + place.saturating_sub(before).min(run.len()));
        before += run.len();
        start..end
    });
    parts.filter(|part| !part.is_empty()).collect()
}

impl Lattice {
    /// What a selection takes from an array of this shape, in its order. `None` if it is damaged or too scattered.
    pub(super) fn all_of(selection: &Selection, sides: &[usize]) -> Option<Vec<Self>> {
        let of_corners = |first: &[u64], last: &[u64]| -> Option<Indices> {
            let side = |axis: usize| first[axis] as usize..(last[axis] as usize).saturating_add(1).min(sides[axis]);
            (first.len() == sides.len() && last.len() == sides.len()).then(|| (0..sides.len()).map(side).collect())
        };
        let lattices = match selection {
            Selection::None => Vec::new(),
            Selection::All => vec![Self::of_box(sides.iter().map(|&side| 0..side).collect())],
            Selection::Points(list) => {
                list.points.iter().map(|point| of_corners(point, point).map(Self::of_box)).collect::<Option<_>>()?
            }
            Selection::Hyperslab { form: Hyperslab::Regular(slab), .. } => vec![Self::regular(slab, sides)?],
            Selection::Hyperslab { form: Hyperslab::Blocks(blocks), .. } => {
                let boxes = blocks.iter().map(|block| of_corners(&block.start, &block.end));
                Self::of_boxes(boxes.collect::<Option<_>>()?, sides.len())?
            }
        };
        Some(lattices.into_iter().filter(|lattice| lattice.len() > 0).collect())
    }

    fn of_box(ranges: Indices) -> Self {
        Self(ranges.into_iter().map(|range| vec![range]).collect())
    }

    fn regular(slab: &RegularHyperslab, sides: &[usize]) -> Option<Self> {
        let along = |axis: usize| {
            let [start, stride, blocks, block] =
                [&slab.start, &slab.stride, &slab.count, &slab.block].map(|list| list[axis] as usize);
            let from = |first: usize, length: usize| first..first.saturating_add(length).min(sides[axis]);
            if stride <= block {
                return Some(vec![from(start, block.saturating_mul(blocks))]);
            }
            let firsts = (start..sides[axis]).step_by(stride).take(blocks);
            (firsts.len() <= MOST_PIECES).then(|| firsts.map(|first| from(first, block)).collect())
        };
        (slab.start.len() == sides.len()).then(|| (0..sides.len()).map(along).collect::<Option<_>>().map(Self))?
    }

    /// Older files list the blocks of a regular selection one by one.
    fn of_boxes(mut boxes: Vec<Indices>, rank: usize) -> Option<Vec<Self>> {
        boxes.retain(|ranges| !ranges.iter().any(Range::is_empty));
        let along = |axis: usize| {
            let mut runs: Indices = boxes.iter().map(|ranges| ranges[axis].clone()).collect();
            runs.sort_by_key(|run| (run.start, run.end));
            runs.dedup();
            runs
        };
        let axes: Vec<Indices> = (0..rank).map(along).collect();
        let are_apart = axes.iter().all(|runs| runs.windows(2).all(|pair| pair[0].end <= pair[1].start));
        if are_apart && axes.iter().map(Vec::len).fold(1, usize::saturating_mul) == boxes.len() {
            return Some(vec![Self(axes)]);
        }
        // The rows of unlike boxes take turns in C order.
        let (mut rows, mut rest): (Vec<_>, Vec<_>) = (Vec::new(), boxes.into_iter().map(Self::of_box).collect());
        while let Some(lattice) = rest.pop() {
            match lattice.long_axes().first() {
                _ if rows.len() > MOST_PIECES => return None,
                Some(&axis) if axis + 1 < rank => rest.extend(lattice.split(1).into_iter().rev()),
                _ => rows.push(lattice),
            }
        }
        rows.sort_by_cached_key(|row| row.0.iter().map(|runs| runs[0].start).collect::<Vec<_>>());
        Some(rows)
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(count).fold(1, usize::saturating_mul)
    }

    /// Those with more than one index.
    pub(super) fn long_axes(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|&axis| count(&self.0[axis]) > 1).collect()
    }

    fn long_sides(&self) -> Vec<usize> {
        self.0.iter().map(count).filter(|&side| side > 1).collect()
    }

    /// The values for each index of the first long axis.
    fn layer(&self) -> usize {
        self.len() / self.long_sides().first().unwrap_or(&1)
    }

    /// This many layers, but at least one and never all; and the rest. It must have more than one value.
    fn split(self, layers: usize) -> [Self; 2] {
        let axis = self.long_axes()[0];
        let all = count(&self.0[axis]);
        let layers = layers.clamp(1, all - 1);
        [0..layers, layers..all].map(|places| {
            let mut part = self.clone();
            part.0[axis] = at_places(&self.0[axis], places);
            part
        })
    }

    /// Cuts two lists into pairs with equal long sides, until either ends. `None` if that takes too many.
    pub(super) fn paired(mut ones: Vec<Self>, mut others: Vec<Self>) -> Option<Vec<[Self; 2]>> {
        ones.reverse();
        others.reverse();
        let mut pairs = Vec::new();
        while let (Some(one), Some(other)) = (ones.pop(), others.pop()) {
            if pairs.len() > MOST_PIECES {
                return None;
            } else if one.long_sides() == other.long_sides() {
                pairs.push([one, other]);
            } else if (one.len(), one.layer()) > (other.len(), other.layer()) {
                let layers = other.len() / one.layer();
                ones.extend(one.split(layers).into_iter().rev());
                others.push(other);
            } else {
                let layers = one.len() / other.layer();
                others.extend(other.split(layers).into_iter().rev());
                ones.push(one);
            }
        }
        Some(pairs)
    }
}
