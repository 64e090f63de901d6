use pyo3::prelude::*;

use crate::arguments::sizes;
use crate::error::Result;

/// A box of voxels. `shape` and `voxel_size` are (z, y, x), and `center_xyz` is its middle in the world.
#[pyclass(frozen, eq, module = "radonite")]
#[derive(PartialEq)]
pub struct Grid(pub radonite::Grid);

#[pymethods]
impl Grid {
    #[new]
    #[pyo3(signature = (shape, voxel_size = [1.0; 3], center_xyz = [0.0; 3]))]
    #[pyo3(text_signature = "(shape, voxel_size=1.0, center_xyz=(0.0, 0.0, 0.0))")]
    fn new(
        shape: [usize; 3],
        #[pyo3(from_py_with = sizes)] voxel_size: [f64; 3],
        center_xyz: [f64; 3],
    ) -> Result<Self> {
        Ok(Self(radonite::Grid::new(shape, voxel_size)?.with_center_xyz(center_xyz)?))
    }

    /// Voxel counts, (z, y, x).
    #[getter]
    fn shape(&self) -> (usize, usize, usize) {
        self.0.shape().into()
    }

    /// Voxel spacing, (z, y, x).
    #[getter]
    fn voxel_size(&self) -> (f64, f64, f64) {
        self.0.voxel_size().into()
    }

    /// The middle of the grid in the world.
    #[getter]
    fn center_xyz(&self) -> (f64, f64, f64) {
        self.0.center_xyz().into()
    }

    fn __hash__(&self) -> usize {
        self.0.shape().iter().product()
    }

    fn __getnewargs__(&self) -> ([usize; 3], [f64; 3], [f64; 3]) {
        (self.0.shape(), self.0.voxel_size(), self.0.center_xyz())
    }

    fn __repr__(&self) -> String {
        format!("Grid({:?}, voxel_size={:?}, center_xyz={:?})", self.shape(), self.voxel_size(), self.center_xyz())
    }
}
