use std::path::PathBuf;
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray3};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBool, PyDict};
use radonite::pipeline::Inspection;
use radonite::{Angle, Device, io, pipeline};

use crate::arguments::{choice, indices};
use crate::error::{Result, invalid, warn, warn_of};
use crate::grid::Grid;
use crate::interrupt::abandonable;
use crate::recipe::{overrides_of, settings_of};
use crate::scan::Scan;

/// A scan on disk: a scan file (.toml), Data Exchange or NeXus, or a Nikon, SkyScan, Zeiss, Waygate, MRC or PyHST file.
///
/// `center` is the column of the axis, or "auto" to find it and the detector's roll from the data. Without it, an axis
/// that an instrument's file leaves open is found too. `str()` describes the scan.
///
/// A few rows of the frames are checked, and doubts come as warnings with a `kind`; `strict` makes them a ValueError.
/// `views`, `drop_views`, `reverse_rotation`, `output_unit` and `normalize` are as in a recipe, and so is any other
/// setting of the geometry, such as `pixel_size`.
#[pyclass(frozen, module = "radonite")]
pub struct Input(Arc<Inspection>);

#[pymethods]
impl Input {
    #[new]
    #[pyo3(signature = (
        path, *, center = None, detector_roll_degrees = None, views = None, drop_views = None,
        reverse_rotation = false, output_unit = None, normalize = None, strict = false, **geometry
    ))]
    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        center: Option<&Bound<'_, PyAny>>,
        detector_roll_degrees: Option<f64>,
        views: Option<&Bound<'_, PyAny>>,
        drop_views: Option<&Bound<'_, PyAny>>,
        reverse_rotation: bool,
        output_unit: Option<&Bound<'_, PyAny>>,
        normalize: Option<&Bound<'_, PyAny>>,
        strict: bool,
        geometry: Option<&Bound<'_, PyDict>>,
    ) -> Result<Self> {
        let word = center.and_then(|center| center.extract::<String>().ok());
        let must_find =
            word.map_or(Ok(false), |word| choice("a center that is no number", &word, &[("auto", true)]))?;
        if center.is_some_and(|center| center.is_instance_of::<PyBool>()) {
            Err(PyTypeError::new_err("center must be a column or 'auto', but is a bool"))?;
        }
        let column = center.filter(|_| !must_find).map(|center| center.extract()).transpose()?;
        let keywords =
            [("views", views), ("drop_views", drop_views), ("output_unit", output_unit), ("normalize", normalize)];
        let settings = settings_of(&keywords.into_py_dict(py)?)?;
        let geometry = geometry.map(overrides_of).transpose()?.unwrap_or_default();
        let inspection = abandonable(py, move || {
            let cpu = Device::cpu()?;
            let mut input = cpu.in_threads(|| io::Input::open(path))?.with(&geometry)?;
            let overrides = must_find || column.is_some() || detector_roll_degrees.is_some();
            if overrides && input.center_origin() == io::CenterOrigin::PerView {
                return Err(invalid("vectors or matrices place this scan's detector, so it takes no center or roll"));
            }
            column.map(|column| input.set_center(column)).transpose()?;
            detector_roll_degrees.map(|roll| input.set_detector_roll(Angle::degrees(roll))).transpose()?;
            let center = must_find.then_some(io::CenterChoice::Auto);
            let input = input.with(&io::Overrides { center, reverse_rotation, ..settings.overrides })?;
            let is_readable = input.has_data() && !input.warnings().contains(&io::Warning::NoFlats);
            Ok(Inspection::new(&cpu, &input, settings.normalize, must_find || is_readable)?)
        })?;
        if strict {
            pipeline::refuse_doubts(&inspection.warnings)?;
        }
        warn_of(py, 1, &inspection.warnings, |name| name.replace("roll", "roll_degrees"))?;
        Ok(Self(inspection.into()))
    }

    /// The geometry.
    #[getter]
    fn scan(&self) -> Result<Scan> {
        Ok(Scan(self.0.input.scan()?, false))
    }

    /// The scan's default grid, changed by what the file says of the volume.
    #[getter]
    fn grid(&self) -> Result<Grid> {
        Ok(Grid(self.0.input.grid()?, false))
    }

    /// The column of the axis, if it was stated or found.
    #[getter]
    fn center(&self) -> Option<f64> {
        self.0.input.center()
    }

    /// The energy of the beam, if the file states it.
    #[getter]
    fn energy_kev(&self) -> Option<f64> {
        self.0.input.energy_kev()
    }

    /// The distance from the sample to the detector, if the file states it.
    #[getter]
    fn propagation_distance_m(&self) -> Option<f64> {
        self.0.input.propagation_distance_m()
    }

    /// The unit of the geometry's lengths, if the file states it: 1e-3 for millimetres.
    #[getter]
    fn length_unit_m(&self) -> Option<f64> {
        self.0.input.length_unit().map(io::LengthUnit::metres)
    }

    /// Reads projections as line integrals, corrected with the mean flat and the mean dark.
    ///
    /// `views` is a slice or a list of numbers, and `rows` a slice. Only those are read.
    #[pyo3(signature = (views = None, rows = None))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        views: Option<&Bound<'py, PyAny>>,
        rows: Option<&Bound<'py, PyAny>>,
    ) -> Result<Bound<'py, PyArray3<f32>>> {
        let (inspection, [all_views, all_rows, _]) = (self.0.clone(), self.0.input.shape());
        let chosen =
            |given: Option<_>, count| given.map_or_else(|| Ok((0..count).collect()), |given| indices(given, count));
        let (views, rows): (Vec<_>, Vec<_>) = (chosen(views, all_views)?, chosen(rows, all_rows)?);
        if rows.windows(2).any(|pair| pair[0] + 1 != pair[1]) {
            return Err(invalid("rows must follow one another"));
        }
        let rows = rows.first().map_or(0..0, |&first| first..first + rows.len());
        let pipeline::LineIntegrals { projections, repaired, warnings, .. } =
            abandonable(py, move || Ok(inspection.read_part(&Device::cpu()?, &views, rows)?))?;
        warn_of(py, 1, &warnings, str::to_owned)?;
        warn(py, 1, (repaired > 0).then(|| format!("pixels with no valid value were repaired: {repaired}")))?;
        Ok(projections.into_pyarray(py))
    }

    fn __str__(&self) -> String {
        self.0.input.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Input({:?})", self.0.input.path())
    }
}
