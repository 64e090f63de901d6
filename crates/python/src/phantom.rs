use numpy::{IntoPyArray, PyArray3};
use pyo3::prelude::*;
use radonite::ndarray::Array3;
use radonite::{Array, Device, GeometryError};

use crate::error::Result;
use crate::grid::Grid;
use crate::interrupt::abandonable;
use crate::scan::Scan;

/// A test object whose projections are known exactly for any scan.
#[pyclass(frozen, module = "radonite")]
pub struct Phantom(radonite::Phantom);

#[pymethods]
impl Phantom {
    /// The 3D Shepp-Logan head within a ball of `radius` about the origin: skull 1, brain 0.2.
    #[staticmethod]
    fn shepp_logan(radius: f64) -> Result<Self> {
        Ok(Self(radonite::Phantom::shepp_logan(radius)?))
    }

    /// The line integral along the ray through each pixel's centre, (view, row, column).
    fn project<'py>(&self, py: Python<'py>, scan: &Scan) -> Result<Bound<'py, PyArray3<f32>>> {
        let (phantom, scan) = (self.0.clone(), scan.0.clone());
        compute(py, scan.shape(), move || phantom.project(&scan))
    }

    /// The attenuation at each voxel's centre, (z, y, x).
    fn sample<'py>(&self, py: Python<'py>, grid: &Grid) -> Result<Bound<'py, PyArray3<f32>>> {
        let (phantom, grid) = (self.0.clone(), grid.0);
        compute(py, grid.shape(), move || phantom.sample(&grid))
    }
}

fn compute(
    py: Python<'_>,
    shape: [usize; 3],
    work: impl FnOnce() -> std::result::Result<Array3<f32>, GeometryError> + Send + 'static,
) -> Result<Bound<'_, PyArray3<f32>>> {
    // Threads of its own, since rayon's global ones do not survive a fork.
    let cpu = Device::cpu()?;
    // This makes an array that does not fit a MemoryError.
    drop(Array::zeros(&cpu, shape)?);
    Ok(abandonable(py, move || Ok(cpu.in_threads(work)?))?.into_pyarray(py))
}
