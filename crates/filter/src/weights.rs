//! The weight of each pixel before filtering, from the view's own vectors.
//!
//! A view adds `∫ m·θ p h ds / depth²` to a voxel, where θ is the ray's direction, h the ramp's kernel, and
//! m = (the axis as the detector sees it) × (the source's step between views). For a circle m·θ is Feldkamp's cosine weight.

use std::f64::consts::TAU;

use radonite_device::{Error, Result};
use radonite_geometry::{Beam, Orbit, Scan, Vector, View, Warning, Wedge};

use crate::redundancy::Redundancy;

/// The share of error that filtering along rolled rows may cause before the rows are levelled.
const ROLL_ERROR: f64 = 2e-3;

/// A pixel's weight is `moment · ray / |ray|`, where `ray = first_ray + column · per_column + row · per_row`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ViewWeights {
    pub(crate) first_ray: Vector,
    pub(crate) per_column: Vector,
    pub(crate) per_row: Vector,
    pub(crate) moment: Vector,
    /// Rows climbed per column by the lines that are filtered; they cross their rows in the middle column.
    pub(crate) shear: f64,
}

impl ViewWeights {
    pub(crate) fn new(scan: &Scan, orbit: &Orbit, redundancy: &Redundancy, index: usize) -> Result<Self> {
        let (beam, view) = (scan.beam(), &scan.views()[index]);
        let forward = forward(beam, view);
        let (level, up) = (forward.cross(&orbit.axis), up(orbit, forward));
        let roll_tangent = view.u.dot(&up) / view.u.dot(&level.normalize());
        if roll_tangent.is_nan() || roll_tangent.abs() > 1.0 || view.v.dot(&up).abs() < 0.1 * view.v.norm() {
            return Err(Error::unsupported(format!(
                "FBP filters along the detector's rows, but in view {index} they lie more than 45° from the plane of \
                 rotation; check detector_roll, or transpose the images if the axis runs along their rows"
            )));
        }
        // Opposite views cancel the first-order error of a roll, and levelling blurs a little along the axis.
        let roll_error = roll_tangent.abs().powi(if redundancy.is_full_turn { 2 } else { 1 });
        // A parallel beam is always levelled, since its slices then share their weights.
        let harmless = if beam == Beam::Parallel { 0.0 } else { ROLL_ERROR };
        let shear =
            if roll_error > harmless && roll_tangent.abs() > 1e-12 { -view.u.dot(&up) / view.v.dot(&up) } else { 0.0 };
        let levelled = sheared(view, shear);

        let scale = redundancy.even_share() / levelled.u.dot(&level.normalize()).abs();
        let gap = redundancy.coverage.weights[index];
        Ok(match beam {
            Beam::Parallel => {
                let none = Vector::zeros();
                // Tilted rays swing by the cosine of their tilt, which is the length of `level`.
                let moment = scale * gap * level.norm() * forward;
                Self { first_ray: forward, per_column: none, per_row: none, moment, shear }
            }
            Beam::Cone => {
                let distance = (view.detector - view.source).dot(&forward);
                Self {
                    first_ray: (levelled.pixel(scan.detector_shape(), 0.0, 0.0) - view.source) / distance,
                    per_column: levelled.u / distance,
                    per_row: levelled.v / distance,
                    moment: scale * gap / distance * up.cross(&source_velocity(scan, orbit, redundancy, index)),
                    shear,
                }
            }
        })
    }

    /// The same for every pixel.
    pub(crate) fn even(weight: f64) -> Self {
        let (ray, none) = (Vector::x(), Vector::zeros());
        Self { first_ray: ray, per_column: none, per_row: none, moment: weight * ray, shear: 0.0 }
    }

    /// The same weights in the `f32` that kernels use: the four vectors, then the shear.
    pub(crate) fn narrowed(&self) -> ([[f32; 3]; 4], f32) {
        (
            [self.first_ray, self.per_column, self.per_row, self.moment].map(|vector| vector.cast().into()),
            self.shear as f32,
        )
    }
}

/// The view whose rows are the lines that are filtered.
pub(crate) fn sheared(view: &View, shear: f64) -> View {
    View { u: view.u + shear * view.v, ..*view }
}

/// The columns by which the axis's shadow moves from one row to the next.
pub(crate) fn axis_skew(beam: Beam, view: &View, orbit: &Orbit) -> f64 {
    let level = forward(beam, view).cross(&orbit.axis);
    let skew = -view.v.dot(&level) / view.u.dot(&level);
    if skew.abs() > 1e-12 { skew } else { 0.0 }
}

fn forward(beam: Beam, view: &View) -> Vector {
    match beam {
        Beam::Parallel => -view.source.normalize(),
        Beam::Cone => view.normal(beam),
    }
}

/// The axis as the detector sees it.
fn up(orbit: &Orbit, forward: Vector) -> Vector {
    (orbit.axis - orbit.axis.dot(&forward) * forward).normalize()
}

/// The source's movement per radian, counting changes in its distance from the axis.
fn source_velocity(scan: &Scan, orbit: &Orbit, redundancy: &Redundancy, index: usize) -> Vector {
    let outward = |index: usize| orbit.flatten(scan.views()[index].source - orbit.center);
    let [before, after] = redundancy.coverage.neighbours[index];
    let turned = (orbit.angles[after] - orbit.angles[before]).rem_euclid(TAU);
    let widening = if turned > 0.0 { (outward(after).norm() / outward(before).norm()).ln() / turned } else { 0.0 };
    orbit.axis.cross(&outward(index)) + widening * outward(index)
}

/// A helix's wedges, or `None` for a rotation in one plane. Any other scan is refused.
pub fn wedges_of(scan: &Scan, orbit: &Orbit) -> Result<Option<Wedge>> {
    let refusal =
        |cause| Error::unsupported(format!("FBP cannot invert this scan: {cause}; use a solver such as SIRT or CGLS"));
    let [least_tilt, most_tilt] = orbit.tilts(scan);
    if scan.beam() == Beam::Parallel && most_tilt - least_tilt > 5f64.to_radians() {
        return Err(refusal("its views do not turn in one plane"));
    }
    Wedge::of(scan, orbit).map_err(refusal)
}

/// The doubt about rays that are tilted out of the plane of rotation.
pub fn tilt_warning(scan: &Scan, orbit: &Orbit) -> Option<Warning> {
    let tilt = orbit.tilt(scan);
    let is_tilted = orbit.is_laminography(scan) || scan.beam() == Beam::Parallel && tilt > 1f64.to_radians();
    is_tilted.then(|| Warning::tilted_rays(tilt))
}
