use std::path::PathBuf;
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray3};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBool;
use radonite::{Angle, Device, io, pipeline};
use radonite_geometry::Setting;

use crate::arguments::choice;
use crate::error::{Result, invalid, warn};
use crate::grid::Grid;
use crate::interrupt::abandonable;
use crate::scan::Scan;

/// A scan on disk: a scan file (.toml), Data Exchange or NeXus, or a Nikon, SkyScan or PyHST file.
///
/// `center` is the column of the axis, or "auto" to find it and the detector's roll from the data. Without it, an axis
/// that an instrument's file leaves open is found too. `str()` describes the scan.
#[pyclass(frozen, module = "radonite")]
pub struct Input(Arc<io::Input>);

#[pymethods]
impl Input {
    #[new]
    #[pyo3(signature = (path, *, center = None, detector_roll_degrees = None))]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        center: Option<&Bound<'_, PyAny>>,
        detector_roll_degrees: Option<f64>,
    ) -> Result<Self> {
        let word = center.and_then(|center| center.extract::<String>().ok());
        let must_find =
            word.map_or(Ok(false), |word| choice("a center that is no number", &word, &[("auto", true)]))?;
        if center.is_some_and(|center| center.is_instance_of::<PyBool>()) {
            Err(PyTypeError::new_err("center must be a column or 'auto', but is a bool"))?;
        }
        let column = center.filter(|_| !must_find).map(|center| center.extract()).transpose()?;
        let (input, doubts) = abandonable(py, move || {
            let cpu = Device::cpu()?;
            let mut input = cpu.in_threads(|| io::Input::open(path))?;
            let overrides = must_find || column.is_some() || detector_roll_degrees.is_some();
            if overrides && input.center_origin() == io::CenterOrigin::PerView {
                return Err(invalid("vectors or matrices place this scan's detector, so it takes no center or roll"));
            }
            column.map(|column| input.set_center(column)).transpose()?;
            detector_roll_degrees.map(|roll| input.set_detector_roll(Angle::degrees(roll))).transpose()?;
            let is_readable = input.has_data() && !input.warnings().contains(&io::Warning::NoFlats);
            if !(must_find || is_readable && input.wants_axis()) {
                return Ok((input, Vec::new()));
            }
            let found = pipeline::find_axis(&cpu, &mut input)?;
            Ok((input, found.warnings))
        })?;
        warn(py, 1, input.warnings())?;
        warn(py, 1, input.scan()?.warnings())?;
        let keyword = |name: &str| name.replace("roll", "roll_degrees");
        warn(py, 1, doubts.iter().map(|doubt| Setting::respell(&doubt.to_string(), keyword)))?;
        Ok(Self(input.into()))
    }

    /// The geometry.
    #[getter]
    fn scan(&self) -> Result<Scan> {
        Ok(Scan(self.0.scan()?))
    }

    /// The scan's default grid, changed by what the file says of the volume.
    #[getter]
    fn grid(&self) -> Result<Grid> {
        Ok(Grid(self.0.grid()?))
    }

    /// The column of the axis, if it was stated or found.
    #[getter]
    fn center(&self) -> Option<f64> {
        self.0.center()
    }

    /// The energy of the beam, if the file states it.
    #[getter]
    fn energy_kev(&self) -> Option<f64> {
        self.0.energy_kev()
    }

    /// The distance from the sample to the detector, if the file states it.
    #[getter]
    fn propagation_distance_m(&self) -> Option<f64> {
        self.0.propagation_distance_m()
    }

    /// The unit of the geometry's lengths, if the file states it: 1e-3 for millimetres.
    #[getter]
    fn length_unit_m(&self) -> Option<f64> {
        self.0.length_unit().map(io::LengthUnit::metres)
    }

    /// Reads all projections as line integrals, corrected with the mean flat and the mean dark.
    fn read<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArray3<f32>>> {
        let input = self.0.clone();
        let pipeline::LineIntegrals { projections, repaired, .. } =
            abandonable(py, move || Ok(pipeline::read_line_integrals(&Device::cpu()?, &input)?))?;
        warn(py, 1, (repaired > 0).then(|| format!("pixels with no valid value were repaired: {repaired}")))?;
        Ok(projections.into_pyarray(py))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Input({:?})", self.0.path())
    }
}
