//! Groups rays by their dominant axis, and lays the volume out so that neighbouring rays read neighbouring floats.

use std::collections::BTreeMap;

use radonite_geometry::Vector;

use crate::rays::{Problem, Rays};

/// Zero voxels around a packed volume, so that a sample near its surface needs no bounds check.
pub(crate) const BORDER: usize = 2;

/// Fewer rows than this, or voxels beside them, leave too many lanes idle.
pub(crate) const ENOUGH_LANES: usize = 16;

/// How rays cross the volume. Axes are 0, 1 and 2 for x, y and z.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Course {
    /// The axis on which the rays of a vector or warp lie side by side, and the packed volume is contiguous.
    pub(crate) along: usize,
    /// The dominant axis.
    pub(crate) slab: usize,
    /// Whether those rays are of neighbouring rows, rather than columns.
    pub(crate) lanes_along_rows: bool,
}

/// The views that may have rays on one course. Their other rays belong to other sweeps.
pub(crate) struct Sweep {
    pub(crate) course: Course,
    /// Subrays of a pixel add to the same float, so a sweep holds only one of them.
    pub(crate) subray: usize,
    pub(crate) rays: Vec<Rays>,
}

impl Course {
    /// `[slab, across, along]`.
    pub(crate) fn axes(&self) -> [usize; 3] {
        [self.slab, 3 - self.slab - self.along, self.along]
    }

    fn choose(problem: &Problem, rays: &Rays, slab: usize) -> Self {
        let [rows, columns] = problem.detector;
        let up = (rays.origin.per_row + rays.direction.per_row).iamax();
        if up != slab && rows >= ENOUGH_LANES.min(columns) && problem.sides[up] >= ENOUGH_LANES {
            return Self { along: up, slab, lanes_along_rows: true };
        }
        let mut sideways = (rays.origin.per_column + rays.direction.per_column).add_scalar(1e-300);
        sideways[slab] = 0.0;
        Self { along: sideways.iamax(), slab, lanes_along_rows: false }
    }
}

/// Sweeps that share a packed volume follow each other. With `shared_rows`, that is packed along z for each subray.
pub(crate) fn sweeps(problem: &Problem, shared_rows: bool) -> Vec<Sweep> {
    let mut groups: BTreeMap<(usize, usize, Course), Vec<Rays>> = BTreeMap::new();
    for (index, rays) in problem.rays.iter().enumerate() {
        for slab in (0..3).filter(|&axis| may_dominate(rays.direction.corners(problem.detector), axis)) {
            let course = if shared_rows {
                Course { along: 2, slab, lanes_along_rows: true }
            } else {
                Course::choose(problem, rays, slab)
            };
            groups.entry((course.along, index % problem.subrays, course)).or_default().push(*rays);
        }
    }
    groups.into_iter().map(|((_, subray, course), rays)| Sweep { course, subray, rays }).collect()
}

/// No if another axis is clearly longer, with one sign, at all corners of the detector, and so everywhere on it.
pub(crate) fn may_dominate(corners: [Vector; 4], axis: usize) -> bool {
    let beats = |other: usize, sign: f64| corners.iter().all(|ray| sign * ray[other] > 1.001 * ray[axis].abs());
    !(0..3).any(|other| beats(other, 1.0) || beats(other, -1.0))
}

/// The strides of x, y and z in a packed volume with these sides, borders included, and its length.
pub(crate) fn strides(padded_sides: [usize; 3], fastest_first: [usize; 3]) -> ([usize; 3], usize) {
    let (mut strides, mut length) = ([0; 3], 1);
    for axis in fastest_first {
        strides[axis] = length;
        length *= padded_sides[axis];
    }
    (strides, length)
}
