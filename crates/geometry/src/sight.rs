//! Where a view sees a point, whatever its detector's shape. `rebin.cu` is its twin.

use crate::detector::middle;
use crate::view::{Lattice, evaluate};
use crate::{Beam, Grid, Scan, Vector, View};

/// Takes the points of a lattice to one view's pixels.
#[derive(Debug, Clone, Copy)]
pub struct Sight {
    /// Of a flat detector: its projection matrix. Of a curved one: the ray from the source to the point, along the
    /// middle column's tangent in radii, in rows, and along its normal in radii.
    pub forms: [[f64; 4]; 3],
    /// The source in those terms, counted from the cylinder's axis and from row 0.
    pub source: [f64; 3],
    /// The column at which that tangent touches.
    pub middle_column: f64,
    /// Zero if the detector is flat.
    pub columns_per_radian: f64,
}

impl Sight {
    /// Of a view on a detector of `[rows, columns]`.
    pub fn new(view: &View, beam: Beam, shape: [usize; 2], lattice @ (first, steps): Lattice) -> Self {
        let Some(radius) = view.radius else {
            let map = view.map(beam, shape, lattice);
            let forms = [map.column, map.row, map.depth];
            return Self { forms, source: [0.0; 3], middle_column: 0.0, columns_per_radian: 0.0 };
        };
        let away = view.normal(beam);
        let duals = [view.u.normalize() / radius, view.v / view.v.norm_squared(), away / radius];
        let from_axis = view.source - (view.detector - radius * away) + middle(shape[0]) * view.v;
        Self {
            forms: duals.map(|dual| [steps[0], steps[1], steps[2], first - view.source].map(|step| dual.dot(&step))),
            source: duals.map(|dual| dual.dot(&from_axis)),
            middle_column: middle(shape[1]),
            columns_per_radian: radius / view.u.norm(),
        }
    }

    /// The `[column, row, depth]` of the lattice's point `[x, y, z]`. Depth is 0 at a source, and 1 on the detector.
    #[inline]
    pub fn locate(&self, point: [f64; 3]) -> [f64; 3] {
        let [across, up, ahead] = self.forms.map(|form| evaluate(form, point));
        if self.columns_per_radian == 0.0 {
            return [across / ahead, up / ahead, ahead];
        }
        // The source lies within the cylinder, so the ray leaves it once.
        let [x, row, z] = self.source;
        let (square, half_linear) = (across * across + ahead * ahead, x * across + z * ahead);
        let reach = ((half_linear * half_linear + square * (1.0 - x * x - z * z)).sqrt() - half_linear) / square;
        let turn = (x + reach * across).atan2(z + reach * ahead);
        [self.middle_column + turn * self.columns_per_radian, row + reach * up, reach.recip()]
    }
}

impl Scan {
    /// Where each view sees the voxels of a grid.
    #[doc(hidden)]
    pub fn sights(&self, grid: &Grid) -> Vec<Sight> {
        self.views().iter().map(|view| Sight::new(view, self.beam(), self.detector_shape(), grid.lattice())).collect()
    }

    /// The `[column, row, depth]` at which one of its views sees a point of the world.
    #[doc(hidden)]
    pub fn locate(&self, view: &View, point: Vector) -> [f64; 3] {
        Sight::new(view, self.beam(), self.detector_shape(), (point, [Vector::zeros(); 3])).locate([0.0; 3])
    }
}
