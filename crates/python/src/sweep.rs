use std::path::PathBuf;

use numpy::{PyArray3, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use radonite::io::Output;
use radonite::pipeline::Trials;

use crate::arguments::if_exists;
use crate::device::Device;
use crate::error::{Result, warn_of};
use crate::interrupt::stoppable;
use crate::job::recipe_of;

/// One slice with several values of one setting, as `sweep` makes it.
#[pyclass(frozen, module = "radonite")]
pub struct Sweep(Trials);

#[pymethods]
impl Sweep {
    #[staticmethod]
    fn _run(
        py: Python<'_>,
        device: &Device,
        setting: &str,
        values: Vec<f64>,
        recipe: Option<PathBuf>,
        keywords: &Bound<'_, PyDict>,
        progress: Option<Py<PyAny>>,
    ) -> Result<Self> {
        let (device, recipe) = (device.get()?, recipe_of(recipe, keywords)?);
        let trials = stoppable(py, progress.as_ref(), |tell| {
            Ok(Trials::run_watched(device, &recipe, setting, &values, |status| tell(status.share()))?)
        })?;
        warn_of(py, 2, trials.warnings(), str::to_owned)?;
        Ok(Self(trials))
    }

    /// (value, y, x).
    #[getter]
    fn slices<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray3<f32>> {
        self.0.slices().to_pyarray(py)
    }

    /// For the centre, the central row or an angle, each slice's sharpness from 0 to 100. Otherwise None.
    #[getter]
    fn scores(&self) -> Option<Vec<f64>> {
        self.0.scores().map(Vec::from)
    }

    /// The value with the best score.
    #[getter]
    fn sharpest(&self) -> Option<f64> {
        self.0.sharpest()
    }

    /// A .png becomes a labelled sheet, and any other output a stack to flip through.
    #[pyo3(signature = (path, *, overwrite = false))]
    fn write(&self, py: Python<'_>, path: PathBuf, overwrite: bool) -> Result<()> {
        py.detach(|| Ok(self.0.write(Output::new(path, if_exists(overwrite))?)?))
    }

    fn __repr__(&self) -> String {
        let sharpest = self.sharpest().map(|value| format!(", sharpest at {value}")).unwrap_or_default();
        format!("<Sweep of slices {:?}{sharpest}>", self.0.slices().dim())
    }
}
