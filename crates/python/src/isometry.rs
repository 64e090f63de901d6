use pyo3::prelude::*;
use radonite::Angle;

use crate::error::Result;

/// A rigid move of a scan or a grid. `a * b` does `b` first. It is made from a 3 × 4 matrix, or by `shift` and `turn`.
#[pyclass(frozen, eq, module = "radonite")]
#[derive(PartialEq)]
pub struct Isometry(pub radonite::Isometry);

#[pymethods]
impl Isometry {
    #[new]
    fn new(matrix: [[f64; 4]; 3]) -> Result<Self> {
        Ok(Self(radonite::Isometry::from_matrix(matrix)?))
    }

    /// Moves everything by (x, y, z).
    #[staticmethod]
    fn shift(by_xyz: [f64; 3]) -> Result<Self> {
        Ok(Self(radonite::Isometry::shift(by_xyz)?))
    }

    /// Turns everything right-handed about this direction through the origin.
    #[staticmethod]
    #[pyo3(signature = (axis_xyz, *, degrees))]
    fn turn(axis_xyz: [f64; 3], degrees: f64) -> Result<Self> {
        Ok(Self(radonite::Isometry::turn(axis_xyz, Angle::degrees(degrees))?))
    }

    /// It maps (x, y, z, 1) to the moved point.
    #[getter]
    fn matrix(&self) -> [[f64; 4]; 3] {
        self.0.matrix()
    }

    /// The move that undoes it.
    fn inverse(&self) -> Self {
        Self(self.0.inverse())
    }

    fn __mul__(&self, first: &Self) -> Self {
        Self(self.0 * first.0)
    }

    fn __getnewargs__(&self) -> ([[f64; 4]; 3],) {
        (self.matrix(),)
    }

    pub fn __repr__(&self) -> String {
        format!("Isometry({:?})", self.matrix())
    }
}
