use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use radonite::{io, pipeline};

use crate::arguments::if_exists;
use crate::device::Device;
use crate::error::{Result, warn_of};
use crate::grid::Grid;
use crate::interrupt::stoppable;
use crate::recipe::overrides_of;
use crate::scan::Scan;

/// The geometry that a scan's projections show, as `calibrate` finds it. `str()` gives a table.
#[pyclass(frozen, module = "radonite")]
pub struct Calibration(pipeline::Calibration);

#[pymethods]
impl Calibration {
    #[staticmethod]
    fn _run(
        py: Python<'_>,
        device: &Device,
        path: PathBuf,
        keywords: &Bound<'_, PyDict>,
        per_view: bool,
        memory: Option<usize>,
        strict: bool,
    ) -> Result<Self> {
        let (device, overrides) = (device.get()?, overrides_of(keywords)?);
        let found = stoppable(py, None, |tell| {
            let builder =
                pipeline::Calibration::builder(device, &io::Input::open(path)?.with(&overrides)?).per_view(per_view);
            Ok(memory
                .into_iter()
                .fold(builder, |builder, bytes| builder.memory_budget(bytes))
                .run_while(&|| tell(0.0).is_continue())?)
        })?;
        if strict {
            pipeline::refuse_doubts(found.warnings())?;
        }
        warn_of(py, 2, found.warnings(), str::to_owned)?;
        Ok(Self(found))
    }

    /// The geometry that was found. It keeps the values that the data agrees with, or does not fix.
    #[getter]
    fn scan(&self) -> Result<Scan> {
        Ok(Scan(self.0.input().scan()?, false))
    }

    /// The grid that goes with it.
    #[getter]
    fn grid(&self) -> Result<Grid> {
        Ok(Grid(self.0.input().grid()?, false))
    }

    /// The value and the standard error of each parameter that the data fixes, in pixels or degrees.
    #[getter]
    fn found<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let names = ["center", "central_row", "detector_roll", "detector_yaw", "tilt"];
        pyo3::types::IntoPyDict::into_py_dict(
            names.into_iter().filter_map(|name| Some((name, <(f64, f64)>::from(self.0.found(name)?)))),
            py,
        )
    }

    /// Whether the scan turns the other way than was stated. None if the data does not show that.
    #[getter]
    fn is_reversed(&self) -> Option<bool> {
        self.0.is_reversed()
    }

    /// Writes a scan file (.toml) with this geometry.
    #[pyo3(signature = (path, *, overwrite = false))]
    fn write(&self, path: PathBuf, overwrite: bool) -> Result<()> {
        Ok(self.0.input().write_scan_file(path, if_exists(overwrite))?)
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}
