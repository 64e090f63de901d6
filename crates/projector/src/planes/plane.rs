//! One view's plane through one run of slabs.

use std::ops::Range;

use radonite_geometry::{Beam, Vector};

use super::course::Course;
use super::warp::{BLUR_ACROSS, BLUR_UP, REACH, Warp};
use crate::rays::{OverDetector, Problem, Rays};

/// A plane starts and ends at multiples of this, across and up, so that a GPU can move it in whole words.
pub(super) const ALIGNMENT: [usize; 2] = [4, 2];

/// Narrower pixels than this, in voxels, would be lost in the rounding of their edges.
const NARROWEST_PIXEL: f64 = 1.0 / 32.0;

/// Its pixels are the voxels' own, continued beyond the volume. `Plane` of `planes.cuh`.
#[derive(Debug, Clone, Copy, cust_core::DeviceCopy)]
#[repr(C)]
pub(super) struct Plane {
    /// Both count the plane's pixels from `first`.
    pub(super) across: Warp,
    pub(super) up: Warp,
    /// The ray through `p` on the plane moves by `slope + spread · p` from slab to slab, across and up.
    pub(super) slope: [f64; 2],
    pub(super) spread: f64,
    /// The part of the plane that both the run and the detector fall on.
    pub(super) first: [i32; 2],
    pub(super) size: [i32; 2],
    /// A ray's length per slab is that of the first three entries over the fourth. The terms are in 1, pixel and line.
    pub(super) ray: [[f32; 4]; 3],
    /// Which of the projections it belongs to.
    pub(super) image: i32,
    /// The count of the pixels of a line and that of the lines, and the floats from one to the next.
    pub(super) detector: [i32; 2],
    pub(super) strides: [i32; 2],
}

radonite_device::twin!(Plane, PLANE);

/// An image's pixel `p` samples a source at `scale · p + start`, under a hat that falls to zero at `reach`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rescaling {
    pub(super) scale: f64,
    pub(super) start: [f64; 2],
    pub(super) reach: f64,
}

impl Plane {
    /// The plane at `middle`, for slabs that lie `offsets` from it. `None` if the detector does not see them.
    pub(super) fn new(problem: &Problem, rays: &Rays, course: &Course, middle: f64, offsets: [f64; 2]) -> Option<Self> {
        let ([axis, across, up], [rows, columns]) = (course.runs.axes(), problem.detector.map(|count| count as i32));
        let terms = |over: OverDetector| match course.is_on_its_side {
            false => [over.first, over.per_column, over.per_row],
            true => [over.first, over.per_row, over.per_column],
        };
        let (detector, strides) =
            if course.is_on_its_side { ([rows, columns], [columns, 1]) } else { ([columns, rows], [1, columns]) };
        let (origin, direction) = (terms(rays.origin), terms(rays.direction));
        let direction = direction.map(|term| term / direction[0][axis]);

        // Where the ray of a pixel meets the plane, as (across, up, 1) times a depth.
        let to_plane = middle - origin[0][axis];
        let meeting = [0, 1, 2].map(|term| {
            let mut point = origin[0] * direction[term][axis] + direction[term] * to_plane;
            if term > 0 {
                point += origin[term] - direction[0] * origin[term][axis];
            }
            Vector::new(point[across], point[up], direction[term][axis])
        });
        let (spread, slope) = match problem.beam {
            Beam::Parallel => (0.0, direction[0]),
            Beam::Cone => (to_plane.recip(), -origin[0] / to_plane),
        };
        let ray = direction.map(|term| term.component_mul(&problem.voxel_size).push(term[axis]).cast::<f32>().into());
        let whole = Self {
            across: warp_across(meeting),
            up: warp_up(meeting, course.is_flat),
            slope: [slope[across], slope[up]],
            spread,
            first: [0; 2],
            size: [0; 2],
            ray,
            image: rays.image as i32,
            detector,
            strides,
        };
        whole.cropped([problem.sides[across], problem.sides[up]], offsets)
    }

    fn cropped(mut self, sides: [usize; 2], offsets: [f64; 2]) -> Option<Self> {
        let [pixel_ends, line_ends] = self.detector.map(|count| [-0.5, f64::from(count) - 0.5]);
        for direction in 0..2 {
            let on_plane = |face: f64, offset: f64| (face - offset * self.slope[direction]) / self.scale_at(offset);
            let shadow = extremes([-1.0, sides[direction] as f64], offsets, on_plane);
            let seen = match direction {
                0 => extremes(pixel_ends, line_ends, |pixel, line| self.across.at(pixel, line)),
                _ => extremes(line_ends, self.ends(0), |line, column| self.up.at(line, column)),
            };
            let (low, high) = (shadow[0].max(seen[0] - REACH).floor() + 1.0, shadow[1].min(seen[1] + REACH).ceil());
            if low >= high {
                return None;
            }
            let unit = ALIGNMENT[direction] as f64;
            self.first[direction] = ((low / unit).floor() * unit) as i32;
            self.size[direction] = (((high / unit).ceil() * unit) as i32).saturating_sub(self.first[direction]);
        }
        let [left, bottom] = self.first.map(f64::from);
        Some(Self { across: self.across.counted_from(left, 0.0), up: self.up.counted_from(bottom, left), ..self })
    }

    /// Why the kernels could not take this plane, or one of a part of the same run and detector.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        const MARGIN: f64 = 2.0;
        let [pixel_ends, line_ends] = self.detector.map(|count| [-0.5, f64::from(count) - 0.5]);
        let [columns, rows] = self.size.map(|count| [-MARGIN, f64::from(count - 1) + MARGIN]);
        // The warps and their inverses have poles, which must lie well away.
        let up = &self.up;
        let inverse_up = extremes(rows, columns, |row, column| up.above[1] + up.above[3] * column - row * up.below[1]);
        let inverse_across =
            extremes(columns, [0.0; 2], |column, _| self.across.above[1] - column * self.across.below[1]);
        let divisors =
            [extremes(line_ends, columns, |line, column| up.forms(line, column)[1]), inverse_up, inverse_across];
        let is_steady = |[low, high]: [f64; 2]| low / high > 0.01 && low / high < 100.0;
        let reaches_far = self.first.iter().chain(&self.size).any(|count| count.unsigned_abs() > 1 << 20);
        if reaches_far || !divisors.into_iter().all(is_steady) {
            return Err("its detector is too oblique to the volume's axes for so wide a cone");
        }
        let narrowest = self.narrowest(pixel_ends, line_ends);
        if narrowest.iter().any(|&width| width < NARROWEST_PIXEL) {
            return Err("a voxel is over 32 of its pixels wide, so the detector is better binned");
        }
        Ok(())
    }

    /// The least width of a pixel and of a line.
    fn narrowest(&self, pixel_ends: [f64; 2], line_ends: [f64; 2]) -> [f64; 2] {
        let [pixels, lines] = [pixel_ends, line_ends].map(|[low, high]| [low + 0.5, high - 0.5]);
        let columns = [0.0, f64::from(self.size[0] - 1)];
        let across = extremes(pixels, lines, |pixel, line| self.across.width(pixel, line));
        [across[0], extremes(lines, columns, |line, column| self.up.width(line, column))[0]]
    }

    /// About the most that a pixel of the plane gets from a detector of ones.
    pub(super) fn greatest_gain(&self) -> f64 {
        let [pixel_ends, line_ends] = self.detector.map(|count| [-0.5, f64::from(count) - 0.5]);
        let length = |pixel: f64, line: f64| {
            let [first, per_pixel, per_line] = self.ray.map(|term| term.map(f64::from));
            let [x, y, z, depth] = [0, 1, 2, 3].map(|at| first[at] + pixel * per_pixel[at] + line * per_line[at]);
            Vector::new(x, y, z).norm() / depth
        };
        let [width, height] = self.narrowest(pixel_ends, line_ends);
        extremes(pixel_ends, line_ends, length)[1] / (width * height)
    }

    /// Its first and last pixel, across or up.
    pub(super) fn ends(&self, direction: usize) -> [f64; 2] {
        let first = f64::from(self.first[direction]);
        [first, first + f64::from(self.size[direction] - 1)]
    }

    pub(super) fn slope_at(&self, direction: usize, place: f64) -> f64 {
        self.slope[direction] + self.spread * place
    }

    fn scale_at(&self, offset: f64) -> f64 {
        1.0 + offset * self.spread
    }

    /// How the plane samples the slab that lies `offset` from it.
    pub(super) fn reading_slab(&self, offset: f64) -> Rescaling {
        let scale = self.scale_at(offset);
        let start = [0, 1].map(|direction| scale * f64::from(self.first[direction]) + offset * self.slope[direction]);
        Rescaling { scale, start, reach: 1.0 }
    }

    /// The transpose: how that slab samples the plane.
    pub(super) fn read_by_slab(&self, offset: f64) -> Rescaling {
        let Rescaling { scale, start, .. } = self.reading_slab(offset);
        Rescaling { scale: scale.recip(), start: start.map(|start| -start / scale), reach: scale.recip() }
    }
}

fn warp_across([first, per_pixel, per_line]: [Vector; 3]) -> Warp {
    Warp {
        above: [first.x, per_pixel.x, per_line.x, 0.0],
        below: [first.z, per_pixel.z, per_line.z],
        blur: BLUR_ACROSS,
    }
}

fn warp_up([first, per_pixel, per_line]: [Vector; 3], is_flat: bool) -> Warp {
    // A line of the detector falls on the points of the plane whose product with `line + k · step` is zero.
    let line = per_pixel.cross(&first);
    let step = if is_flat { Vector::new(0.0, 0.0, -line.y) } else { per_pixel.cross(&per_line) };
    Warp { above: [-line.z, -step.z, -line.x, -step.x], below: [line.y, step.y, 0.0], blur: BLUR_UP }
}

/// The least and the greatest value at the four corners.
fn extremes(firsts: [f64; 2], seconds: [f64; 2], value: impl Fn(f64, f64) -> f64) -> [f64; 2] {
    let values = firsts.into_iter().flat_map(|first| seconds.map(|second| value(first, second)));
    values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
}

/// The offsets of a run's first and last slab from its plane.
pub(super) fn offsets(slabs: &Range<usize>, middle: f64) -> [f64; 2] {
    [slabs.start as f64 - middle, (slabs.end - 1) as f64 - middle]
}
