//! The helix that a scan's vectors describe.

use std::f64::consts::{PI, TAU};

use crate::orbit::median;
use crate::view::Lattice;
use crate::{Beam, Orbit, Scan, Vector};

/// How far a source may stray from the helix: along the axis as a share of a turn's rise, and as one of the radius.
const MOST_STRAY: [f64; 2] = [0.05, 0.02];

/// At the angle β the source lies at (sin β, −cos β, 0) / `curvature` + (0, 0, `rise` · β), in the helix's own frame.
#[derive(Debug, Clone)]
pub struct Helix {
    /// The frame's origin, on the axis.
    pub origin: Vector,
    /// Its x, y and z. They are left-handed where that makes the angles grow.
    pub axes: [Vector; 3],
    /// Of each view, in radians. They never fall.
    pub angles: Vec<f64>,
    /// For each radian. It may be negative.
    pub rise: f64,
    /// One over the sources' distance from the axis; zero for a parallel beam.
    pub curvature: f64,
}

impl Helix {
    /// An error says how the views differ from a helix.
    pub fn fit(scan: &Scan, orbit: &Orbit) -> Result<Self, &'static str> {
        let (beam, views) = (scan.beam(), scan.views());
        let steps: Vec<f64> =
            orbit.angles.windows(2).map(|pair| (pair[1] - pair[0] + PI).rem_euclid(TAU) - PI).collect();
        let direction = steps.iter().sum::<f64>().signum();
        if steps.iter().any(|step| step * direction < -1e-6) {
            return Err("its views leave the plane of rotation, and do not follow a helix in order");
        }
        let mut angles = vec![0.0];
        steps.iter().for_each(|step| angles.push(angles[angles.len() - 1] + (step * direction).max(0.0)));

        let heights: Vec<f64> = views.iter().map(|view| orbit.height(beam, view)).collect();
        let (first_height, rise) = straight_line(&angles, &heights);
        let span = angles[angles.len() - 1];
        if span < 1e-3 || orbit.in_rows(scan, (rise * span).abs()) < 0.5 * scan.most_wobble_rows() {
            return Err("its views neither turn in one plane nor rise along a helix");
        }
        let outward = |source: Vector| orbit.flatten(if beam == Beam::Cone { source - orbit.center } else { source });
        let radius = median(views.iter().map(|view| outward(view.source).norm()));
        // A parallel beam has no source to stray, and its detector may lie anywhere.
        let strays = |index: usize| {
            (heights[index] - first_height - rise * angles[index]).abs() > MOST_STRAY[0] * TAU * rise.abs()
                || (outward(views[index].source).norm() / radius - 1.0).abs() > MOST_STRAY[1]
        };
        if beam == Beam::Cone && (0..views.len()).any(strays) {
            return Err("its sources stray from a helix of even pitch and radius");
        }
        if beam == Beam::Parallel && orbit.tilts(scan).iter().any(|tilt| tilt.abs() > 1f64.to_radians()) {
            return Err("its rays are tilted, and it rises along a helix too");
        }
        let inward = -outward(views[0].source).normalize();
        Ok(Self {
            origin: orbit.center + first_height * orbit.axis,
            axes: [direction * inward.cross(&orbit.axis), inward, orbit.axis],
            angles,
            rise,
            curvature: if beam == Beam::Cone { radius.recip() } else { 0.0 },
        })
    }

    /// The frame that travels with the source, at this angle: across its rays, along them, and up.
    pub fn gantry(&self, angle: f64) -> Lattice {
        let ((sin, cos), [x, y, z]) = (angle.sin_cos(), self.axes);
        (self.origin + self.rise * angle * z, [cos * x + sin * y, cos * y - sin * x, z])
    }
}

/// The least-squares line's value at zero, and its slope.
fn straight_line(places: &[f64], values: &[f64]) -> (f64, f64) {
    let [mean_place, mean_value] = [places, values].map(|all| all.iter().sum::<f64>() / all.len() as f64);
    let moment = |of: &[f64]| places.iter().zip(of).map(|(place, value)| (place - mean_place) * value).sum::<f64>();
    let slope = moment(values) / moment(places).max(f64::MIN_POSITIVE);
    (mean_value - slope * mean_place, slope)
}
