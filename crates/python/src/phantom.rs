use numpy::{IntoPyArray, PyArray3};
use pyo3::prelude::*;
use radonite::ndarray::Array3;
use radonite::{Angle, Array, Device, Ellipsoid, GeometryError};

use crate::error::{Result, invalid};
use crate::grid::Grid;
use crate::interrupt::abandonable;
use crate::loan::Loan;
use crate::scan::Scan;

/// A test object whose projections are known exactly for any scan.
#[pyclass(frozen, module = "radonite")]
pub struct Phantom(radonite::Phantom);

#[pymethods]
impl Phantom {
    /// From one row for each ellipsoid: its attenuation, its centre (x, y, z) and its half-axes (x, y, z), and perhaps
    /// three ZYZ Euler angles in degrees. Where ellipsoids overlap, their attenuations add.
    #[new]
    fn new(ellipsoids: Vec<Vec<f64>>) -> Result<Self> {
        let ellipsoid = |row: &Vec<f64>| -> Result<_> {
            let (Some((&[attenuation, x, y, z, a, b, c], turns)), 7 | 10) = (row.split_first_chunk(), row.len()) else {
                return Err(invalid(format!("an ellipsoid takes 7 or 10 numbers, but one has {}", row.len())));
            };
            let turns = [0, 1, 2].map(|at| Angle::degrees(turns.get(at).copied().unwrap_or(0.0)));
            Ok(Ellipsoid::new([x, y, z], [a, b, c], attenuation)?.turned(turns)?)
        };
        Ok(Self(radonite::Phantom::new(ellipsoids.iter().map(ellipsoid).collect::<Result<Vec<_>>>()?)))
    }

    /// A ball of attenuation 1 about the origin, with up to 5000 round voids. The same seed gives the same foam.
    #[staticmethod]
    #[pyo3(signature = (radius, voids = 500, seed = 0))]
    fn foam(py: Python<'_>, radius: f64, voids: usize, seed: u64) -> Result<Self> {
        Ok(Self(py.detach(|| radonite::Phantom::foam(radius, voids, seed))?))
    }

    /// The 3D Shepp-Logan head within a ball of `radius` about the origin: skull 1, brain 0.2.
    #[staticmethod]
    fn shepp_logan(radius: f64) -> Result<Self> {
        Ok(Self(radonite::Phantom::shepp_logan(radius)?))
    }

    fn __repr__(&self) -> String {
        format!("<Phantom of {} ellipsoids>", self.0.ellipsoid_count())
    }

    /// The line integral along the ray through each pixel's centre, (view, row, column).
    fn project<'py>(&self, py: Python<'py>, scan: &Scan) -> Result<Bound<'py, PyAny>> {
        let (phantom, shape, scan) = (self.0.clone(), scan.shape(py)?, scan.0.clone());
        Ok(compute(py, scan.shape(), move || phantom.project(&scan))?.call_method1("reshape", shape)?)
    }

    /// The attenuation at each voxel's centre, (z, y, x).
    fn sample<'py>(&self, py: Python<'py>, grid: &Grid) -> Result<Bound<'py, PyAny>> {
        let (phantom, shape, grid) = (self.0.clone(), grid.shape(py)?, grid.0);
        Ok(compute(py, grid.shape(), move || phantom.sample(&grid))?.call_method1("reshape", shape)?)
    }
}

#[pyfunction]
pub fn with_poisson_noise<'py>(
    py: Python<'py>,
    clean: &Loan,
    photons: f64,
    seed: u64,
) -> Result<Bound<'py, PyArray3<f32>>> {
    let mut values = clean.host_floats()?.to_owned();
    compute(py, [1; 3], move || radonite::add_poisson_noise(values.view_mut(), photons, seed).map(|()| values))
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
