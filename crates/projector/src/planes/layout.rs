//! The runs of a volume with their planes, and bounds on the memory that those take.

use std::collections::BTreeMap;
use std::ops::Range;

use radonite_device::Result;

use super::course::{Course, Runs, refusal};
use super::plane::{ALIGNMENT, Plane, offsets};
use crate::rays::Problem;

/// A run of slabs, and the planes of the views that see it. Neighbours in the list look nearly the same way.
pub(super) struct Run {
    /// The axes of the slabs, and across and up a plane.
    pub(super) axes: [usize; 3],
    pub(super) slabs: Range<usize>,
    pub(super) middle: f64,
    /// Those of a slab, across and up.
    pub(super) sides: [usize; 2],
    pub(super) planes: Vec<Plane>,
}

impl Run {
    /// The problem's volume starts at `first_slice` of that which the courses were chosen for.
    pub(super) fn all(problem: &Problem, courses: &[Course], first_slice: usize) -> Vec<Self> {
        let mut groups: BTreeMap<Runs, Vec<usize>> = BTreeMap::new();
        for (view, course) in courses.iter().enumerate() {
            groups.entry(course.runs).or_default().push(view);
        }
        let mut all = Vec::new();
        for (runs, views) in groups {
            let (axes, skipped) = (runs.axes(), if runs.axis == 2 { first_slice } else { 0 });
            for whole in runs.each() {
                let middle = (whole.start + whole.end - 1) as f64 / 2.0 - skipped as f64;
                let end = whole.end.saturating_sub(skipped).min(problem.sides[runs.axis]);
                let slabs = whole.start.saturating_sub(skipped)..end;
                if slabs.is_empty() {
                    continue;
                }
                let offsets = offsets(&slabs, middle);
                let plane = |&view: &usize| Plane::new(problem, &problem.rays[view], &courses[view], middle, offsets);
                let (sides, planes) = ([1, 2].map(|at| problem.sides[axes[at]]), views.iter().filter_map(plane));
                all.push(Self { axes, slabs, middle, sides, planes: planes.collect() }.sorted());
            }
        }
        all.retain(|run| !run.planes.is_empty());
        all
    }

    /// By the side that the source is on, by whether the rays climb, by turns of a helix, and then by angle.
    fn sorted(mut self) -> Self {
        const TURN_HEIGHT: i32 = 256;
        let lowest = self.planes.iter().map(|plane| plane.first[1]).min().unwrap_or(0);
        let [centre, mid_height] = self.sides.map(|side| side as f64 / 2.0);
        let climbs = |plane: &Plane| plane.slope_at(1, mid_height) > 0.01;
        let rank =
            |plane: &Plane| (plane.spread > 0.0, climbs(plane), plane.first[1].saturating_sub(lowest) / TURN_HEIGHT);
        self.planes.sort_by(|a, b| rank(a).cmp(&rank(b)).then(a.slope_at(0, centre).total_cmp(&b.slope_at(0, centre))));
        self
    }

    pub(super) fn check(&self) -> Result<()> {
        self.planes.iter().try_for_each(|plane| plane.check().map_err(|cause| refusal(plane.image as usize, cause)))
    }

    /// The offset of one of its slabs, counted from its first, from the planes.
    pub(super) fn offset(&self, slab: usize) -> f64 {
        (self.slabs.start + slab) as f64 - self.middle
    }

    pub(super) fn sizes(&self) -> Sizes {
        let most = |count: fn(&Plane) -> i32| self.planes.iter().map(count).max().unwrap_or(0) as usize;
        Sizes {
            slabs: self.slabs.len(),
            slab: self.sides,
            plane: [most(|plane| plane.size[0]), most(|plane| plane.size[1])],
            lines: most(|plane| plane.detector[1]),
        }
    }
}

/// What working memory must hold for a run. Pairs are across and up.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sizes {
    pub(super) slabs: usize,
    pub(super) slab: [usize; 2],
    pub(super) plane: [usize; 2],
    pub(super) lines: usize,
}

/// The sizes of a run, from which those for some of its slices and rows follow.
#[derive(Debug, Clone, Copy)]
pub(super) struct Bound {
    whole: Sizes,
    is_along_z: bool,
    has_rows_as_lines: bool,
    /// By how much a plane is higher than the slices that fall on it.
    overhang: usize,
}

impl Bound {
    pub(super) fn new(run: &Run) -> Self {
        let slopes = run.planes.iter().flat_map(|plane| plane.ends(1).map(|end| plane.slope_at(1, end).abs()));
        let rise = slopes.fold(0.0, f64::max) * (run.slabs.len() - 1) as f64;
        Self {
            whole: run.sizes(),
            is_along_z: run.axes[0] == 2,
            has_rows_as_lines: run.planes.iter().all(|plane| plane.strides[0] == 1),
            overhang: rise.ceil() as usize + 1 + 2 * ALIGNMENT[1],
        }
    }

    pub(super) fn for_part(&self, slices: usize, rows: usize) -> Sizes {
        let mut sizes = self.whole;
        if self.has_rows_as_lines {
            sizes.lines = sizes.lines.min(rows);
        }
        if self.is_along_z {
            sizes.slabs = sizes.slabs.min(slices);
        } else {
            sizes.slab[1] = sizes.slab[1].min(slices);
            sizes.plane[1] = sizes.plane[1].min(slices + self.overhang);
        }
        sizes
    }
}

/// The floats of each working array: the packed slabs of a run, and one view's plane and lines.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Lengths {
    pub(super) slabs: usize,
    pub(super) plane: usize,
    pub(super) lines: usize,
}

impl Lengths {
    pub(super) fn most(all: impl Iterator<Item = Self>) -> Self {
        all.fold(Self::default(), |a, b| Self {
            slabs: a.slabs.max(b.slabs),
            plane: a.plane.max(b.plane),
            lines: a.lines.max(b.lines),
        })
    }

    pub(super) fn bytes(&self, batch: usize) -> usize {
        size_of::<f32>() * (self.slabs + batch * (self.plane + self.lines))
    }

    /// The views to take at once: as many as were asked for, or as an eighth of the free memory holds.
    pub(super) fn batch(&self, asked: Option<usize>, free_bytes: usize, most: usize) -> usize {
        let view_bytes = size_of::<f32>() * (self.plane + self.lines).max(1);
        asked.unwrap_or(free_bytes / 8 / view_bytes).clamp(1, most.max(1))
    }
}
