//! The rotation that a scan's vectors describe, recovered from the vectors alone.

mod coverage;

use std::f64::consts::TAU;

use nalgebra::Matrix3;

pub use coverage::Coverage;

use crate::detector::middle;
use crate::{Beam, Scan, Vector, View};

/// A half acquisition may lack this many radians of its turn, which the views on either side then stand for.
pub const WIDEST_GAP_IN_A_TURN: f64 = TAU / 8.0;

/// A helix's axis that is found within this many radians of z is taken to be z, for which the kernels are quickest.
const NEARLY_UPRIGHT: f64 = 1e-3;

/// The axis that the views turn about, and how far each has turned.
#[derive(Debug, Clone)]
pub struct Orbit {
    /// Unit direction of the axis.
    pub axis: Vector,
    /// The point of the axis in the sources' plane, or level with the detector for a parallel beam.
    pub center: Vector,
    /// Each view's right-handed angle about the axis, in radians from an arbitrary start.
    pub angles: Vec<f64>,
}

/// The band about the axis that a full turn measures twice, when the detector reaches further on one side.
#[derive(Debug, Clone, Copy)]
pub struct Overlap {
    /// The [`Orbit::lateral`] coordinate, without its sign, that every view reaches on both sides.
    pub near: f64,
    /// The signed coordinate that the detector reaches on its longer side.
    pub far: f64,
    /// The axis's column less the middle column.
    pub offset_columns: f64,
}

impl Overlap {
    /// Whether the axis lies in an outer third of the detector.
    pub fn is_one_sided(&self) -> bool {
        self.far.abs() >= 2.0 * self.near
    }

    /// Whether the axis is far enough from the middle of so many columns for the overlap to need blending.
    pub fn is_offset(&self, columns: usize) -> bool {
        self.offset_columns.abs() > (0.02 * columns as f64).max(2.0)
    }

    /// The columns between the axis and the nearer end of the detector.
    pub fn near_columns(&self, columns: usize) -> f64 {
        middle(columns) - self.offset_columns.abs()
    }
}

impl Orbit {
    /// Fits a circle or a helix to the sources, or a cone to the directions of a parallel beam.
    pub fn fit(scan: &Scan) -> Self {
        let views = scan.views();
        // Too few distinct views fix no plane; the detector's columns then stand for the axis.
        let axis = plane_normal(&tips(scan)).unwrap_or_else(|| views[0].v.normalize());
        let in_plane = Self::about(scan, axis);
        if scan.beam() == Beam::Parallel || !in_plane.climbs(scan) {
            return in_plane;
        }
        // The sources of a helix lie in no plane, but its detector still turns about the axis.
        let normals: Vec<Vector> = views.iter().map(|view| view.normal(Beam::Cone)).collect();
        let Some(axis) = plane_normal(&normals) else { return in_plane };
        Self::about(scan, if axis.xy().norm() < NEARLY_UPRIGHT { Vector::z() } else { axis })
    }

    fn about(scan: &Scan, axis: Vector) -> Self {
        let (views, tips) = (scan.views(), tips(scan));
        let first = axis.cross(&Vector::ith(axis.iamin(), 1.0)).normalize();
        let second = axis.cross(&first);
        let (circled, hub) = match scan.beam() {
            Beam::Cone => {
                let hub = circle_center(&tips, first, second);
                (hub, hub)
            }
            Beam::Parallel => (parallel_axis_point(views, first, second), Vector::zeros()),
        };
        let height = |view: &View| axis.dot(if scan.beam() == Beam::Cone { &view.source } else { &view.detector });
        let angles = tips.iter().map(|tip| (tip - hub).dot(&second).atan2((tip - hub).dot(&first))).collect();
        Self { axis, center: circled + median(views.iter().map(height)) * axis, angles }
    }

    /// How far along the axis a view's source lies, or the ray to the middle of a parallel beam's detector.
    pub fn height(&self, beam: Beam, view: &View) -> f64 {
        match beam {
            Beam::Cone => (view.source - self.center).dot(&self.axis),
            Beam::Parallel => {
                let ray = view.source.normalize();
                (view.detector - self.center).dot(&(self.axis - self.axis.dot(&ray) * ray).normalize())
            }
        }
    }

    /// A distance along the axis in rows, as they are seen there.
    pub fn in_rows(&self, scan: &Scan, distance: f64) -> f64 {
        let first = &scan.views()[0];
        distance / (first.v.norm() * scan.scale_at(first, self.center))
    }

    /// The rows between the highest view and the lowest.
    pub fn climb_rows(&self, scan: &Scan) -> f64 {
        let [lowest, highest] = extremes(scan.views().iter().map(|view| self.height(scan.beam(), view)));
        self.in_rows(scan, highest - lowest)
    }

    /// Whether that is too many for a circle.
    pub fn climbs(&self, scan: &Scan) -> bool {
        self.climb_rows(scan) > scan.most_wobble_rows()
    }

    /// The least and the greatest angle, in radians, between the plane of rotation and a ray to the detector's middle.
    pub fn tilts(&self, scan: &Scan) -> [f64; 2] {
        extremes(scan.views().iter().map(|view| view.ray(scan.beam(), view.detector).angle(&self.axis) - TAU / 4.0))
    }

    /// Their middle, without its sign.
    pub fn tilt(&self, scan: &Scan) -> f64 {
        let [least, most] = self.tilts(scan);
        least.midpoint(most).abs()
    }

    /// Whether opposite views are tilted too far from each other to measure the same lines.
    pub fn is_laminography(&self, scan: &Scan) -> bool {
        // A cone's detector may well sit above or below the source's plane.
        self.tilt(scan).to_degrees() > if scan.beam() == Beam::Cone { 15.0 } else { 5.0 }
    }

    /// The part of `vector` that is perpendicular to the axis.
    pub fn flatten(&self, vector: Vector) -> Vector {
        vector - vector.dot(&self.axis) * self.axis
    }

    /// How far beside the axis the ray to `pixel` passes: its fan angle in a cone, its distance in a parallel beam.
    ///
    /// The same line travelled backwards has the opposite sign.
    pub fn lateral(&self, beam: Beam, view: &View, pixel: Vector) -> f64 {
        let ray = self.flatten(view.ray(beam, pixel));
        let moment = self.axis.dot(&(self.center - pixel).cross(&ray));
        match beam {
            Beam::Parallel => moment / ray.norm(),
            Beam::Cone => moment.atan2(ray.dot(&(self.center - view.source))),
        }
    }

    /// [`Self::lateral`] of a column, in the middle row.
    pub fn lateral_of_column(&self, scan: &Scan, view: &View, column: f64) -> f64 {
        let shape = scan.detector_shape();
        self.lateral(scan.beam(), view, view.pixel(shape, middle(shape[0]), column))
    }

    /// How the detector sits across the axis, if the views make a full turn, or plainly a half acquisition with a gap.
    pub fn overlap(&self, scan: &Scan) -> Option<Overlap> {
        if Coverage::bridging(&self.angles, TAU, WIDEST_GAP_IN_A_TURN).arc.is_some() {
            return None;
        }
        let is_full_turn = Coverage::new(&self.angles, TAU).arc.is_none();
        self.reach(scan).filter(|reach| is_full_turn || reach.is_one_sided())
    }

    /// How the detector sits across the axis, whatever the views cover.
    pub fn reach(&self, scan: &Scan) -> Option<Overlap> {
        let last = (scan.detector_shape()[1] - 1) as f64;
        let ends = |view: &View| [0.0, last].map(|column| self.lateral_of_column(scan, view, column));
        let lows = scan.views().iter().map(ends).map(|[a, b]| a.min(b));
        let highs = scan.views().iter().map(ends).map(|[a, b]| a.max(b));
        let (low, high) = (median(lows.clone()), median(highs.clone()));
        let axis_column = |view: &View| {
            if view.radius.is_some() {
                return scan.locate(view, self.center + self.height(Beam::Cone, view) * self.axis)[0];
            }
            let [a, b] = ends(view).map(|end| if scan.beam() == Beam::Cone { end.tan() } else { end });
            last * a / (a - b)
        };
        let offset_columns = median(scan.views().iter().map(axis_column)) - last / 2.0;
        offset_columns.is_finite().then(|| Overlap {
            near: lows.map(|low| -low).chain(highs).fold(f64::MAX, f64::min),
            far: if high > -low { high } else { low },
            offset_columns,
        })
    }
}

/// The sources, or the directions to those of a parallel beam.
fn tips(scan: &Scan) -> Vec<Vector> {
    let tip = |view: &View| if scan.beam() == Beam::Cone { view.source } else { view.source.normalize() };
    scan.views().iter().map(tip).collect()
}

/// The least and the greatest.
pub fn extremes(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values.into_iter().fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

fn mean(points: &[Vector]) -> Vector {
    points.iter().sum::<Vector>() / points.len() as f64
}

fn plane_normal(points: &[Vector]) -> Option<Vector> {
    let mean = mean(points);
    let scatter: Matrix3<f64> = points.iter().map(|point| (point - mean) * (point - mean).transpose()).sum();
    let eigen = scatter.try_symmetric_eigen(f64::EPSILON, 200)?;
    let mut order = [0, 1, 2];
    order.sort_by(|&a, &b| eigen.eigenvalues[a].total_cmp(&eigen.eigenvalues[b]));
    let noise = 1e-12 * eigen.eigenvalues[order[2]] + 1e-20 * mean.norm_squared();
    let normal = eigen.eigenvectors.column(order[0]).into_owned();
    (eigen.eigenvalues[order[1]] > noise).then(|| normal * normal[normal.iamax()].signum())
}

/// The least-squares centre of a circle through `points`, in the plane of two unit vectors.
fn circle_center(points: &[Vector], first: Vector, second: Vector) -> Vector {
    let mean = mean(points);
    let planar = |point: &Vector| [(point - mean).dot(&first), (point - mean).dot(&second)];
    // |p|² = 2 p·c + k is linear in the centre c and the constant k.
    let equations = points.iter().map(planar).map(|[x, y]| ([2.0 * x, 2.0 * y, 1.0], x * x + y * y));
    least_squares(equations)
        .map_or(Vector::zeros(), |[x, y, _]| (x + mean.dot(&first)) * first + (y + mean.dot(&second)) * second)
}

/// The point about which the detectors of a parallel beam circle, at a constant sideways offset.
fn parallel_axis_point(views: &[View], first: Vector, second: Vector) -> Vector {
    let axis = first.cross(&second);
    let equations = views.iter().map(|view| {
        let across = axis.cross(&view.source).normalize();
        let across = across * across.dot(&view.u).signum();
        ([across.dot(&first), across.dot(&second), 1.0], across.dot(&view.detector))
    });
    least_squares(equations).map_or(Vector::zeros(), |[x, y, _]| x * first + y * second)
}

/// Solves equations `row · x = value`; `None` when they do not fix all three unknowns.
fn least_squares(equations: impl Iterator<Item = ([f64; 3], f64)>) -> Option<[f64; 3]> {
    let (mut normal, mut right) = (Matrix3::zeros(), Vector::zeros());
    for (row, value) in equations {
        let row = Vector::from(row);
        normal += row * row.transpose();
        right += row * value;
    }
    let planar_scale = (normal[(0, 0)] + normal[(1, 1)]).powi(2);
    let well_posed = normal.determinant() > 1e-12 * planar_scale * normal[(2, 2)];
    normal.try_inverse().filter(|_| well_posed).map(|inverse| (inverse * right).into())
}
