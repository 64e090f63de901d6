use nalgebra::{Matrix3, Rotation3};
use ndarray::{Array3, Zip};

use crate::error::{self, GeometryError, Result};
use crate::{Angle, Beam, Grid, Scan, Vector};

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

    /// The exact line integral along the ray through each pixel's centre, `[view, row, column]`.
    ///
    /// A cone's rays start at the source and do not end at the detector, which may therefore be a virtual one.
    pub fn project(&self, scan: &Scan) -> Result<Array3<f32>> {
        let mut projections = zeros("scan", scan.shape())?;
        Zip::indexed(&mut projections).par_for_each(|(view, row, column), integral| {
            let view = &scan.views()[view];
            let pixel = view.pixel(scan.detector_shape(), row as f64, column as f64);
            let direction = view.ray(scan.beam(), pixel).normalize();
            let (point, start) = match scan.beam() {
                Beam::Parallel => (pixel, f64::NEG_INFINITY),
                Beam::Cone => (view.source, 0.0),
            };
            *integral = self.sum(|part| part.chord(point, direction, start));
        });
        Ok(projections)
    }

    /// The attenuation at each voxel's centre, `[z, y, x]`.
    pub fn sample(&self, grid: &Grid) -> Result<Array3<f32>> {
        let mut volume = zeros("grid", grid.shape())?;
        Zip::indexed(&mut volume).par_for_each(|index, value| {
            let point = Vector::from(grid.position_xyz(index.into()));
            *value = self.sum(|part| f64::from((part.to_unit_ball * (point - part.center)).norm_squared() <= 1.0));
        });
        Ok(volume)
    }

    fn sum(&self, share: impl Fn(&Ellipsoid) -> f64) -> f32 {
        self.ellipsoids.iter().map(|part| part.attenuation * share(part)).sum::<f64>() as f32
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
