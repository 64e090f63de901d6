//! What the model decides for each view. A part of a scan keeps the decisions of the whole, and so its weights.

use std::ops::Range;

use radonite_device::{Error, Result};
use radonite_geometry::{Beam, Vector};

use crate::path::dominant_axis;
use crate::rays::{Problem, Rays};

/// No slab falls on its run's plane scaled by more than this, up or down. The kernels' windows rest on it.
const MOST_RESCALING: f64 = 0.078;

pub(super) const LONGEST_RUN: usize = 256;

/// Each run costs a pass over the detector, so with more than this many Joseph's model is the quicker by far.
const MOST_RUNS: usize = 128;

/// The tangent of 85°.
const STEEPEST_RAY: f64 = 11.4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Course {
    pub(super) runs: Runs,
    /// Whether the detector's lines, which lie across the planes, are its columns rather than its rows.
    pub(super) is_on_its_side: bool,
    /// A single row meets a single slice once, however thick either is.
    pub(super) is_flat: bool,
}

/// The volume's slabs along one axis, cut into runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Runs {
    pub(super) axis: usize,
    slabs: usize,
    length: usize,
}

impl Runs {
    /// The axes of the slabs, and across and up a plane.
    pub(super) fn axes(&self) -> [usize; 3] {
        [[0, 1, 2], [1, 0, 2], [2, 0, 1]][self.axis]
    }

    pub(super) fn each(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let Self { slabs, length, .. } = *self;
        (0..slabs).step_by(length).map(move |first| first..slabs.min(first + length))
    }
}

impl Course {
    pub(super) fn of_views(problem: &Problem) -> Result<Vec<Self>> {
        problem.rays.iter().map(|rays| Self::new(problem, rays).map_err(|cause| refusal(rays.image, cause))).collect()
    }

    fn new(problem: &Problem, rays: &Rays) -> Result<Self, &'static str> {
        let corners = rays.direction.outer_corners(problem.detector);
        // At the side of a wide fan, the source may be level with the slabs that the rays cross most squarely.
        let to_volume = Vector::from(problem.sides.map(|side| side as f64 / 2.0)) - rays.origin.first;
        Self::along(problem, rays, dominant_axis(&(corners[0] + corners[3]))).or_else(|cause| match problem.beam {
            Beam::Cone => Self::along(problem, rays, dominant_axis(&to_volume)).map_err(|_| cause),
            Beam::Parallel => Err(cause),
        })
    }

    fn along(problem: &Problem, rays: &Rays, axis: usize) -> Result<Self, &'static str> {
        let corners = rays.direction.outer_corners(problem.detector);
        let central = corners[0] + corners[3];
        if corners.iter().any(|ray| ray.amax() > STEEPEST_RAY * ray[axis] * central[axis].signum()) {
            return Err("its cone is so wide that some rays run along the slabs");
        }

        let slabs = problem.sides[axis];
        let source = rays.origin.first[axis];
        let distance = match problem.beam {
            Beam::Parallel => f64::MAX,
            Beam::Cone if central[axis] > 0.0 => -source,
            Beam::Cone => source - (slabs - 1) as f64,
        };
        let longest = 1.0 + distance * (2.0 * MOST_RESCALING / (1.0 - MOST_RESCALING));
        // Powers of two, so that most views share their runs.
        let longest = 1 << (longest as usize).clamp(1, LONGEST_RUN).ilog2();
        if distance < 1.0 || slabs > longest * MOST_RUNS {
            return Err("its source is too close to the volume, or level with a part of it");
        }
        let length = slabs.div_ceil(slabs.div_ceil(longest)).next_multiple_of(8).min(longest);
        let runs = Runs { axis, slabs, length };

        // A step on the detector, as it falls on a plane.
        let [_, across, up] = runs.axes();
        let fall = |step: Vector| step - central * (step[axis] / central[axis]);
        let column = fall(rays.origin.per_column + rays.direction.per_column);
        let row = fall(rays.origin.per_row + rays.direction.per_row);
        let is_on_its_side = (row[across] * column[up]).abs() > (column[across] * row[up]).abs();
        let is_flat = problem.detector[0] == 1 && problem.sides[up] == 1 && !is_on_its_side;
        Ok(Self { runs, is_on_its_side, is_flat })
    }
}

pub(super) fn refusal(view: usize, cause: &str) -> Error {
    Error::unsupported(format!("the planes projector cannot take view {view}: {cause}; use joseph or auto"))
}
