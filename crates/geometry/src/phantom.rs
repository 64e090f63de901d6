use std::ops::Range;

use nalgebra::{Matrix3, Rotation3};
use ndarray::{Array3, Zip};
use rayon::prelude::*;

use crate::error::{self, GeometryError, Result};
use crate::orbit::extremes;
use crate::random::Random;
use crate::{Angle, Beam, Grid, Scan, Sight, Vector, View};

/// A solid ellipsoid of constant attenuation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ellipsoid {
    center: Vector,
    /// Maps an offset from the centre to the space in which the ellipsoid is the unit ball.
    to_unit_ball: Matrix3<f64>,
    attenuation: f64,
}

impl Ellipsoid {
    /// An ellipsoid with its half-axes along x, y and z.
    pub fn new(center_xyz: [f64; 3], half_axes_xyz: [f64; 3], attenuation: f64) -> Result<Self> {
        for axis in 0..3 {
            error::finite("center_xyz", center_xyz[axis])?;
            error::length("half_axes_xyz", half_axes_xyz[axis])?;
        }
        let to_unit_ball = Matrix3::from_diagonal(&half_axes_xyz.map(f64::recip).into());
        Ok(Self { center: center_xyz.into(), to_unit_ball, attenuation: error::finite("attenuation", attenuation)? })
    }

    /// A ball.
    pub fn ball(center_xyz: [f64; 3], radius: f64, attenuation: f64) -> Result<Self> {
        Self::new(center_xyz, [error::length("radius", radius)?; 3], attenuation)
    }

    /// The ellipsoid turned about its centre by the ZYZ Euler angles: Rz(first) · Ry(second) · Rz(third).
    pub fn turned(self, euler_zyz: [Angle; 3]) -> Result<Self> {
        let mut to_unit_ball = self.to_unit_ball;
        for (axis, angle) in [Vector::z(), Vector::y(), Vector::z()].into_iter().zip(euler_zyz).rev() {
            to_unit_ball *= Rotation3::new(-axis * error::finite("euler_zyz", angle.to_radians())?);
        }
        Ok(Self { to_unit_ball, ..self })
    }

    /// Rows and columns outside of which a view does not see it.
    fn shadow(&self, scan: &Scan, view: &View) -> [Range<usize>; 2] {
        let everywhere = scan.detector_shape().map(|count| 0..count);
        let Some(from_unit_ball) = self.to_unit_ball.try_inverse() else { return everywhere };
        let steps = [0, 1, 2].map(|axis| from_unit_ball.column(axis).into_owned());
        let sight = Sight::new(view, scan.beam(), scan.detector_shape(), (self.center, steps));
        let corners: [_; 8] =
            std::array::from_fn(|corner| sight.locate([1, 2, 4].map(|bit| if corner & bit == 0 { -1.0 } else { 1.0 })));
        // On a curved detector, the corners of its box bound only the columns, and only if they lie ahead.
        let is_ahead = |[column, _, depth]: &[f64; 3]| {
            *depth > 0.0 && (column - sight.middle_column).abs() * view.u.norm() < view.radius.unwrap_or(f64::MAX)
        };
        if !corners.iter().all(is_ahead) {
            return everywhere;
        }
        let [columns, rows] = [0, 1]
            .map(|axis| extremes(corners.map(|corner| corner[axis])))
            .map(|[low, high]| low as usize..(high + 2.0) as usize);
        [if view.radius.is_some() { 0..usize::MAX } else { rows }, columns]
    }

    /// The length within the ellipsoid of `point + t · direction` for `t` from `start` on; `direction` has length 1.
    fn chord(&self, point: Vector, direction: Vector, start: f64) -> f64 {
        let (point, direction) = (self.to_unit_ball * (point - self.center), self.to_unit_ball * direction);
        let nearest = -point.dot(&direction) / direction.norm_squared();
        let inside = 1.0 - (point + nearest * direction).norm_squared();
        if inside <= 0.0 {
            return 0.0;
        }
        let half = (inside / direction.norm_squared()).sqrt();
        (nearest + half).max(start) - (nearest - half).max(start)
    }
}

/// A sum of ellipsoids, whose projections are known exactly for any scan.
///
/// ```
/// # use radonite_geometry::{Angle, Detector, Ellipsoid, Phantom, Scan};
/// let scan = Scan::parallel(Detector::new(1, 33), [Angle::degrees(0.0)]).build()?;
/// let projections = Phantom::new([Ellipsoid::ball([0.0; 3], 10.0, 0.5)?]).project(&scan)?;
/// assert!((projections[[0, 0, 16]] - 10.0).abs() < 1e-5);
/// # Ok::<(), radonite_geometry::GeometryError>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Phantom {
    ellipsoids: Vec<Ellipsoid>,
}

/// Attenuation, half-axes, centre and degrees about z of Shepp and Logan's head, in its high-contrast 3D form.
const SHEPP_LOGAN: [(f64, [f64; 3], [f64; 3], f64); 10] = [
    (1.0, [0.69, 0.92, 0.81], [0.0, 0.0, 0.0], 0.0),
    (-0.8, [0.6624, 0.874, 0.78], [0.0, -0.0184, 0.0], 0.0),
    (-0.2, [0.11, 0.31, 0.22], [0.22, 0.0, 0.0], -18.0),
    (-0.2, [0.16, 0.41, 0.28], [-0.22, 0.0, 0.0], 18.0),
    (0.1, [0.21, 0.25, 0.41], [0.0, 0.35, -0.15], 0.0),
    (0.1, [0.046, 0.046, 0.05], [0.0, 0.1, 0.25], 0.0),
    (0.1, [0.046, 0.046, 0.05], [0.0, -0.1, 0.25], 0.0),
    (0.1, [0.046, 0.023, 0.05], [-0.08, -0.605, 0.0], 0.0),
    (0.1, [0.023, 0.023, 0.02], [0.0, -0.606, 0.0], 0.0),
    (0.1, [0.023, 0.046, 0.02], [0.06, -0.605, 0.0], 0.0),
];

impl Phantom {
    /// Where ellipsoids overlap, their attenuations add.
    pub fn new(ellipsoids: impl IntoIterator<Item = Ellipsoid>) -> Self {
        Self { ellipsoids: ellipsoids.into_iter().collect() }
    }

    /// The 3D Shepp-Logan head within a ball of `radius` about the origin: skull 1, brain 0.2.
    pub fn shepp_logan(radius: f64) -> Result<Self> {
        error::length("radius", radius)?;
        let scaled = |lengths: [f64; 3]| lengths.map(|length| length * radius);
        let parts = SHEPP_LOGAN.iter().map(|&(attenuation, half_axes, center, degrees)| {
            Ellipsoid::new(scaled(center), scaled(half_axes), attenuation)?
                .turned([degrees, 0.0, 0.0].map(Angle::degrees))
        });
        Ok(Self { ellipsoids: parts.collect::<Result<_>>()? })
    }

    /// A ball of attenuation 1 about the origin, with up to 5000 round voids of many sizes that do not touch.
    ///
    /// The same seed gives the same foam.
    pub fn foam(radius: f64, voids: usize, seed: u64) -> Result<Self> {
        const MOST_VOIDS: usize = 5000;
        const TRIES: usize = 8;
        const LARGEST_VOID: f64 = 0.2;
        const WALL: f64 = 0.005;
        if voids > MOST_VOIDS {
            return Err(GeometryError::new("voids", format!("must be at most {MOST_VOIDS}, but is {voids}")));
        }
        let (mut random, mut placed) = (Random::new(seed, 0), Vec::<(Vector, f64)>::new());
        while placed.len() < voids {
            let with_room = |_| {
                let center = Vector::from_fn(|_, _| 2.0 * random.uniform() - 1.0);
                let to_others = placed.iter().map(|(other, size)| (center - other).norm() - size);
                (center, to_others.fold(1.0 - center.norm(), f64::min) - WALL)
            };
            let roomiest = (0..TRIES).map(with_room).max_by(|a, b| a.1.total_cmp(&b.1));
            placed.extend(
                roomiest.filter(|&(_, room)| room > WALL).map(|(center, room)| (center, room.min(LARGEST_VOID))),
            );
        }
        let void = |(center, size): (Vector, f64)| Ellipsoid::ball((radius * center).into(), radius * size, -1.0);
        let parts = [Ellipsoid::ball([0.0; 3], radius, 1.0)].into_iter().chain(placed.into_iter().map(void));
        Ok(Self { ellipsoids: parts.collect::<Result<_>>()? })
    }

    /// The exact line integral along the ray through each pixel's centre, `[view, row, column]`.
    ///
    /// A cone's rays start at the source and do not end at the detector, which may therefore be a virtual one.
    pub fn project(&self, scan: &Scan) -> Result<Array3<f32>> {
        let mut projections = zeros("scan", scan.shape())?;
        projections.outer_iter_mut().into_par_iter().zip(scan.views()).for_each(|(mut image, view)| {
            let shadows: Vec<_> = self.ellipsoids.iter().map(|part| (part, part.shadow(scan, view))).collect();
            image.outer_iter_mut().into_par_iter().enumerate().for_each(|(row, mut line)| {
                let in_row: Vec<_> = shadows.iter().filter(|(_, [rows, _])| rows.contains(&row)).collect();
                for (column, integral) in line.iter_mut().enumerate() {
                    let pixel = view.pixel(scan.detector_shape(), row as f64, column as f64);
                    let direction = view.ray(scan.beam(), pixel).normalize();
                    let (point, start) = match scan.beam() {
                        Beam::Parallel => (pixel, f64::NEG_INFINITY),
                        Beam::Cone => (view.source, 0.0),
                    };
                    let met = in_row.iter().filter(|(_, [_, columns])| columns.contains(&column));
                    *integral = met
                        .fold(0.0, |sum, (part, _)| sum + part.attenuation * part.chord(point, direction, start))
                        as f32;
                }
            });
        });
        Ok(projections)
    }

    #[doc(hidden)]
    pub fn ellipsoid_count(&self) -> usize {
        self.ellipsoids.len()
    }

    /// The attenuation at each voxel's centre, `[z, y, x]`.
    pub fn sample(&self, grid: &Grid) -> Result<Array3<f32>> {
        let mut volume = zeros("grid", grid.shape())?;
        Zip::indexed(&mut volume).par_for_each(|index, value| {
            let point = Vector::from(grid.position_xyz(index.into()));
            let holders =
                self.ellipsoids.iter().filter(|part| (part.to_unit_ball * (point - part.center)).norm_squared() <= 1.0);
            *value = holders.fold(0.0, |sum, part| sum + part.attenuation) as f32;
        });
        Ok(volume)
    }
}

/// `Array3::zeros` would abort the program on a shape that does not fit.
fn zeros(field: &'static str, shape: [usize; 3]) -> Result<Array3<f32>> {
    let too_large = || GeometryError::new(field, format!("of shape {shape:?} does not fit in memory"));
    let (count, mut values) = (shape.into_iter().fold(1, usize::saturating_mul), Vec::new());
    values.try_reserve_exact(count).map_err(|_| too_large())?;
    values.resize(count, 0.0);
    Array3::from_shape_vec(shape, values).map_err(|_| too_large())
}
