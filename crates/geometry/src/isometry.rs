use std::ops::Mul;

use nalgebra::Matrix3;

use crate::error::{self, GeometryError, Result};
use crate::{Angle, Vector};

/// A rigid move of the world: a turn about the origin, and then a shift. `a * b` does `b` first.
///
/// ```
/// # use radonite_geometry::{Angle, Isometry};
/// let pose = Isometry::shift([1.0, 0.0, 0.0])? * Isometry::turn([0.0, 0.0, 1.0], Angle::degrees(90.0))?;
/// assert_eq!(pose.apply([2.0, 0.0, 0.0]).map(f64::round), [1.0, 2.0, 0.0]);
/// # Ok::<(), radonite_geometry::GeometryError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Isometry {
    pub(crate) turn: Matrix3<f64>,
    pub(crate) shift: Vector,
}

impl Default for Isometry {
    fn default() -> Self {
        Self { turn: Matrix3::identity(), shift: Vector::zeros() }
    }
}

impl Isometry {
    /// Moves everything by this much.
    pub fn shift(by_xyz: [f64; 3]) -> Result<Self> {
        by_xyz.into_iter().try_for_each(|length| error::finite("shift", length).map(drop))?;
        Ok(Self { shift: by_xyz.into(), ..Self::default() })
    }

    /// Turns everything right-handed about this direction through the origin.
    pub fn turn(axis_xyz: [f64; 3], angle: Angle) -> Result<Self> {
        let axis = Vector::from(axis_xyz).normalize();
        if !axis.iter().all(|part| part.is_finite()) || axis == Vector::zeros() {
            return Err(GeometryError::new("axis", format!("must be finite and not zero, but is {axis_xyz:?}")));
        }
        let (sin, cos) = error::finite("angle", angle.to_radians())?.sin_cos();
        let turn = cos * Matrix3::identity() + sin * axis.cross_matrix() + (1.0 - cos) * axis * axis.transpose();
        Ok(Self { turn, ..Self::default() })
    }

    /// From the matrix that maps `(x, y, z, 1)` to the moved point. It must neither stretch nor mirror.
    pub fn from_matrix(rows: [[f64; 4]; 3]) -> Result<Self> {
        let mut turn = Matrix3::from_fn(|row, column| rows[row][column]);
        let fault = turn.transpose() * turn - Matrix3::identity();
        if !(fault.norm() < 1e-6 && turn.determinant() > 0.0) {
            return Err(GeometryError::new("matrix", "must be a rotation, which neither stretches nor mirrors"));
        }
        // The rounding of single floats would add up over several moves.
        if fault.norm() > 1e-11 {
            turn -= 0.5 * turn * fault;
        }
        Ok(Self { turn, ..Self::shift(rows.map(|row| row[3]))? })
    }

    /// As [`Self::from_matrix`] takes it.
    pub fn matrix(&self) -> [[f64; 4]; 3] {
        [0, 1, 2].map(|row| [self.turn[(row, 0)], self.turn[(row, 1)], self.turn[(row, 2)], self.shift[row]])
    }

    /// The move that undoes it.
    pub fn inverse(&self) -> Self {
        let turn = self.turn.transpose();
        Self { turn, shift: -(turn * self.shift) }
    }

    /// Where it takes a point.
    pub fn apply(&self, point_xyz: [f64; 3]) -> [f64; 3] {
        (self.turn * Vector::from(point_xyz) + self.shift).into()
    }
}

impl Mul for Isometry {
    type Output = Self;

    fn mul(self, first: Self) -> Self {
        Self { turn: self.turn * first.turn, shift: self.apply(first.shift.into()).into() }
    }
}
