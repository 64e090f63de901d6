//! Scans to and from 3 × 4 projection matrices.

use nalgebra::Matrix3;

use crate::detector::middle;
use crate::error::{self, GeometryError, Result};
use crate::scan::collect_views;
use crate::{Beam, Grid, Scan, Vector, View};

impl Scan {
    /// A scan from one matrix per view, which maps the world's `(x, y, z, 1)` to `w · (column, row, 1)`.
    ///
    /// Each may have any scale or sign. Matrices do not say how far away the detector is, so it is placed through
    /// the point that the views look at. If `w` is constant, the beam is parallel.
    pub fn from_matrices(
        detector_shape: [usize; 2],
        matrices: impl IntoIterator<Item = [[f64; 4]; 3]>,
    ) -> Result<Self> {
        let matrices = collect_views(matrices);
        error::view_count("matrices", matrices.len())?;
        let beam = beam_of(&matrices[0]);
        let view = |(index, matrix): (usize, &[[f64; 4]; 3])| {
            let fault = |fault| GeometryError::new("matrices", format!("of view {index}: {fault}"));
            if !matrix.as_flattened().iter().all(|entry| entry.is_finite()) {
                return Err(fault("a number is not finite"));
            }
            if beam_of(matrix) != beam {
                return Err(fault("parallel and cone beams are mixed"));
            }
            invert(beam, matrix, detector_shape).ok_or_else(|| fault("the matrix is singular"))
        };
        let mut views: Vec<View> = matrices.iter().enumerate().map(view).collect::<Result<_>>()?;
        if beam == Beam::Cone {
            let target = looked_at(&views);
            views.iter_mut().for_each(|view| *view = with_detector_through(view, target));
        }
        Self::from_views(beam, detector_shape, views, "matrices")
    }

    /// Each view's matrix, as [`Scan::from_matrices`] takes it, scaled so that `w` is 1 in the detector's plane.
    ///
    /// No matrix describes a curved detector, so all its numbers are NaN.
    pub fn matrices(&self) -> impl ExactSizeIterator<Item = [[f64; 4]; 3]> {
        self.views().iter().map(|view| {
            if view.radius.is_some() {
                return [[f64::NAN; 4]; 3];
            }
            let map = view.voxel_map(self.beam(), self.detector_shape(), &Grid::unchecked([1; 3], [1.0; 3]));
            [map.column, map.row, map.depth]
        })
    }
}

fn beam_of([.., depth]: &[[f64; 4]; 3]) -> Beam {
    if depth[..3] == [0.0; 3] { Beam::Parallel } else { Beam::Cone }
}

/// A cone's detector comes out at any distance, and perhaps behind the source.
fn invert(beam: Beam, matrix: &[[f64; 4]; 3], [rows, columns]: [usize; 2]) -> Option<View> {
    let scale = match beam {
        Beam::Parallel => matrix[2][3],
        Beam::Cone => Vector::from_column_slice(&matrix[2][..3]).amax(),
    };
    let mut linear = Matrix3::from_fn(|row, column| matrix[row][column] / scale);
    let mut offset = Vector::from_fn(|row, _| matrix[row][3] / scale);
    if beam == Beam::Parallel {
        linear.set_row(2, &linear.row(1).cross(&linear.row(0)).normalize());
        offset.z = 0.0;
    }
    let volume_if_square = linear.row_iter().map(|row| row.norm()).product::<f64>();
    let inverse = linear.try_inverse().filter(|_| linear.determinant().abs() > 1e-14 * volume_if_square)?;
    let [u, v, ray] = [0, 1, 2].map(|column| inverse.column(column).into_owned());
    let (origin, to_middle) = (-inverse * offset, middle(columns) * u + middle(rows) * v);
    Some(match beam {
        Beam::Parallel => View::new([-ray, origin + to_middle, u, v]),
        Beam::Cone => View::new([origin, origin + ray + to_middle, u, v]),
    })
}

/// The point nearest to all central rays; the origin along any direction that they leave open.
fn looked_at(views: &[View]) -> Vector {
    let (mut normal, mut right) = (Matrix3::identity() * 1e-9, Vector::zeros());
    for view in views {
        let ray = (view.detector - view.source).normalize();
        let across = Matrix3::identity() - ray * ray.transpose();
        normal += across;
        right += across * view.source;
    }
    let point = normal.try_inverse().unwrap_or_default() * right;
    // Rays from one source meet only in it.
    let is_apart = |view: &View| (view.source - point).norm() > 1e-3 * view.source.norm();
    if views.iter().all(is_apart) { point } else { Vector::zeros() }
}

fn with_detector_through(view: &View, point: Vector) -> View {
    let normal = view.u.cross(&view.v);
    let scale = (point - view.source).dot(&normal) / (view.detector - view.source).dot(&normal);
    let detector = view.source + scale * (view.detector - view.source);
    View::new([view.source, detector, scale * view.u, scale * view.v])
}
