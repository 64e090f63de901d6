use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::sizes;
use crate::error::{Result, invalid};
use crate::isometry::Isometry;

/// A box of voxels. `shape` and `voxel_size` are (z, y, x), or (y, x) for an image. `center_xyz` is its middle in the world.
#[pyclass(frozen, eq, module = "radonite")]
#[derive(PartialEq)]
pub struct Grid(pub radonite::Grid, pub bool);

impl Grid {
    /// The first of the three axes that its arrays have.
    fn first_axis(&self) -> usize {
        self.1.into()
    }
}

#[pymethods]
impl Grid {
    #[new]
    #[pyo3(signature = (shape, voxel_size = None, center_xyz = [0.0; 3]))]
    #[pyo3(text_signature = "(shape, voxel_size=1.0, center_xyz=(0.0, 0.0, 0.0))")]
    fn new(shape: Vec<usize>, voxel_size: Option<&Bound<'_, PyAny>>, center_xyz: [f64; 3]) -> Result<Self> {
        let grid = match shape[..] {
            [z, y, x] => radonite::Grid::new([z, y, x], voxel_size.map_or(Ok([1.0; 3]), sizes)?),
            [y, x] => {
                let [dy, dx] = voxel_size.map_or(Ok([1.0; 2]), sizes)?;
                radonite::Grid::new([1, y, x], [dx, dy, dx])
            }
            _ => return Err(invalid(format!("shape must be (z, y, x) or (y, x), but is {shape:?}"))),
        };
        Ok(Self(grid?.with_center_xyz(center_xyz)?, shape.len() == 2))
    }

    /// Voxel counts.
    #[getter]
    pub fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.0.shape()[self.first_axis()..])
    }

    #[getter]
    fn _shape(&self) -> (usize, usize, usize) {
        self.0.shape().into()
    }

    /// Voxel spacing.
    #[getter]
    fn voxel_size<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.0.voxel_size()[self.first_axis()..])
    }

    /// The middle of the grid in the world.
    #[getter]
    fn center_xyz(&self) -> (f64, f64, f64) {
        self.0.center_xyz().into()
    }

    /// The move that brings it here from about the origin and along the world's axes.
    #[getter]
    fn pose(&self) -> Isometry {
        Isometry(self.0.pose())
    }

    /// The same voxels somewhere else. An image that is turned and shifted is an oblique slice.
    fn moved(&self, by: &Isometry) -> Result<Self> {
        Ok(Self(self.0.moved(&by.0)?, self.1))
    }

    fn _repr_svg_(&self) -> String {
        self.0.to_svg()
    }

    fn __hash__(&self) -> usize {
        self.0.shape().iter().product()
    }

    #[staticmethod]
    fn _restored(text: &str, is_2d: bool) -> Result<Self> {
        Ok(Self(serde_json::from_str(text).map_err(invalid)?, is_2d))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<impl IntoPyObject<'py>> {
        Ok((py.get_type::<Self>().getattr("_restored")?, (serde_json::to_string(&self.0).map_err(invalid)?, self.1)))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let start = format!("Grid({}, voxel_size={}", self.shape(py)?, self.voxel_size(py)?);
        Ok(if self.0.is_upright() {
            format!("{start}, center_xyz={:?})", self.center_xyz())
        } else {
            format!("{start}).moved({})", self.pose().__repr__())
        })
    }
}
