use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use radonite::ndarray::{Array2, Array3};
use radonite::{Angle, Beam, CircularScan, Detector};
use radonite_geometry::lettering::rounded;

use crate::arguments::{self, indices};
use crate::error::{Result, invalid, warn};
use crate::grid::Grid;
use crate::isometry::Isometry;
use crate::scan_settings::{self, angles_needed, change, keywords};

/// The rays of a measurement, turning about the z axis. `beam` is "parallel", "cone" or "fan".
///
/// A number of columns as the `detector_shape` makes a 2D scan, whose arrays are sinograms (view, column) and images
/// (y, x). `scan[::2]` takes views, as NumPy would.
///
/// `detector_shape` and `pixel_size` are (row, column). The angles of the views are given as `degrees` or as `radians`.
/// A cone needs both distances from its source. `center` and `central_row` name the pixel hit by the ray through the
/// origin, and default to the middle. `rise_per_turn` makes a helix, and `tilt_degrees` a laminography. About that
/// pixel the detector is rolled in its plane, then tilted about the level line, then yawed about the upright one.
/// `detector_radius` bends it into a cylinder, and the shifts move that pixel in each view.
#[pyclass(frozen, module = "radonite")]
pub struct Scan(pub radonite::Scan, pub bool);

impl Scan {
    fn with(&self, other: radonite::Scan) -> Self {
        Self(other, self.1)
    }

    fn built(py: Python<'_>, circle: &CircularScan, is_2d: bool) -> Result<Self> {
        let scan = circle.build()?;
        warn(py, 1, scan.warnings())?;
        Ok(Self(scan, is_2d && circle.detector.shape[0] == 1))
    }

    fn in_unit<'py>(&self, py: Python<'py>, unit: fn(Angle) -> f64) -> Option<Bound<'py, PyArray1<f64>>> {
        Some(PyArray1::from_iter(py, self.0.angles()?.iter().copied().map(unit)))
    }
}

/// With the detector's `[rows, columns]`, and whether the scan is 2D.
fn beam_and_detector(name: &str, shape: &Bound<'_, PyAny>) -> Result<(Beam, [usize; 2], bool)> {
    let (shape, is_2d) = scan_settings::detector_shape(shape)?;
    if name == "fan" && !is_2d {
        return Err(invalid("a fan's detector_shape is its number of columns"));
    }
    Ok((
        arguments::choice("beam", name, &[("parallel", Beam::Parallel), ("cone", Beam::Cone), ("fan", Beam::Cone)])?,
        shape,
        is_2d,
    ))
}

#[pymethods]
impl Scan {
    #[new]
    #[pyo3(signature = (beam, detector_shape, **settings))]
    #[pyo3(text_signature = "(beam, detector_shape, *, degrees=None, radians=None, pixel_size=1.0, \
        source_to_axis=None, source_to_detector=None, center=None, central_row=None, detector_roll_degrees=0.0, \
        rise_per_turn=0.0, tilt_degrees=0.0, detector_tilt_degrees=0.0, detector_yaw_degrees=0.0, \
        detector_radius=None, center_shifts=None, central_row_shifts=None)")]
    fn new(
        py: Python<'_>,
        beam: &str,
        detector_shape: &Bound<'_, PyAny>,
        settings: Option<&Bound<'_, PyDict>>,
    ) -> Result<Self> {
        let (beam, [rows, columns], is_2d) = beam_and_detector(beam, detector_shape)?;
        let mut circle = match beam {
            Beam::Parallel => radonite::Scan::parallel(Detector::new(rows, columns), []),
            Beam::Cone => radonite::Scan::cone(Detector::new(rows, columns), []),
        };
        if !change(&mut circle, settings)? {
            Err(angles_needed())?;
        }
        Self::built(py, &circle, is_2d)
    }

    /// Any trajectory, from twelve numbers per view in ASTRA's order: the source (or the direction of a parallel ray),
    /// the middle of the detector, the step to the next column and the step to the next row.
    #[staticmethod]
    #[pyo3(signature = (beam, detector_shape, vectors, detector_radius = None))]
    fn from_vectors(
        beam: &str,
        detector_shape: &Bound<'_, PyAny>,
        vectors: Vec<[f64; 12]>,
        detector_radius: Option<f64>,
    ) -> Result<Self> {
        let (beam, shape, is_2d) = beam_and_detector(beam, detector_shape)?;
        Ok(Self(listed(beam, shape, vectors, detector_radius)?, is_2d))
    }

    /// Any trajectory, from one 3 × 4 matrix per view that maps the world's (x, y, z, 1) to w · (column, row, 1).
    #[staticmethod]
    fn from_matrices(detector_shape: [usize; 2], matrices: Vec<[[f64; 4]; 3]>) -> Result<Self> {
        Ok(Self(radonite::Scan::from_matrices(detector_shape, matrices)?, false))
    }

    /// "parallel", "cone" or "fan".
    #[getter]
    fn beam(&self) -> String {
        if self.1 && self.0.beam() == Beam::Cone { "fan".into() } else { self.0.beam().to_string() }
    }

    /// The shape of its projections: (views, rows, columns), or (views, columns) for a 2D scan.
    #[getter]
    pub fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let shape @ [views, _, columns] = self.0.shape();
        if self.1 { PyTuple::new(py, [views, columns]) } else { PyTuple::new(py, shape) }
    }

    #[getter]
    fn _shape(&self) -> (usize, usize, usize) {
        self.0.shape().into()
    }

    /// The angle of each view. Like the other settings, it is None if vectors or matrices made the scan.
    #[getter]
    fn degrees<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        self.in_unit(py, Angle::to_degrees)
    }

    /// The same in radians.
    #[getter]
    fn radians<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        self.in_unit(py, Angle::to_radians)
    }

    /// None in a parallel beam.
    #[getter]
    fn source_to_axis(&self) -> Option<f64> {
        self.0.source_to_axis()
    }

    /// None in a parallel beam.
    #[getter]
    fn source_to_detector(&self) -> Option<f64> {
        self.0.source_to_detector()
    }

    /// The column of the axis.
    #[getter]
    fn center(&self) -> Option<f64> {
        self.0.center()
    }

    /// The row hit by the ray through the origin.
    #[getter]
    fn central_row(&self) -> Option<f64> {
        self.0.central_row()
    }

    /// All the keywords that it was made with, but the angles. They do not tell of a move, nor where a part of a
    /// helix lies; `replace` keeps both.
    #[getter]
    fn settings<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.0.to_builder().map(|circle| keywords(py, &circle)).transpose()
    }

    /// The scan with these of its keywords changed, as in `scan.replace(center=101.5)`.
    #[pyo3(signature = (**settings))]
    fn replace(&self, py: Python<'_>, settings: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        let mut circle = self
            .0
            .to_builder()
            .ok_or_else(|| invalid("vectors or matrices made this scan, so it has no settings; use with_vectors"))?;
        change(&mut circle, settings)?;
        Self::built(py, &circle, self.1)
    }

    /// The same beam and detector with other vectors.
    fn with_vectors(&self, vectors: Vec<[f64; 12]>) -> Result<Self> {
        listed(self.0.beam(), self.0.detector_shape(), vectors, self.0.detector_radius()).map(|scan| self.with(scan))
    }

    /// The same scan with its sources and detectors moved.
    fn moved(&self, by: &Isometry) -> Result<Self> {
        Ok(self.with(self.0.moved(&by.0)?))
    }

    /// A picture of the scan and a grid, by default its own.
    #[pyo3(signature = (grid = None))]
    fn to_svg(&self, grid: Option<&Grid>) -> String {
        self.0.to_svg(&grid.map_or_else(|| self.0.default_grid(), |grid| grid.0))
    }

    fn _repr_svg_(&self) -> String {
        self.to_svg(None)
    }

    /// None if the detector is flat.
    #[getter]
    fn detector_radius(&self) -> Option<f64> {
        self.0.detector_radius()
    }

    /// The twelve numbers of each view, as `from_vectors` takes them.
    fn vectors<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        Array2::from(self.0.vectors().collect::<Vec<_>>()).into_pyarray(py)
    }

    /// The matrix of each view, as `from_matrices` takes them.
    fn matrices<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArray3<f64>>> {
        if self.0.detector_radius().is_some() {
            return Err(invalid("no matrix describes a curved detector"));
        }
        Ok(Array3::from(self.0.matrices().collect::<Vec<_>>()).into_pyarray(py))
    }

    /// The scan made of these views, in this order.
    fn select(&self, views: Vec<Bound<'_, PyAny>>) -> Result<Self> {
        if views.iter().any(|view| view.extract::<bool>().is_ok()) {
            Err(PyTypeError::new_err("select takes the numbers of views, not a mask; use numpy.flatnonzero"))?;
        }
        Ok(self.with(self.0.select(views.iter().map(|view| view.extract()).collect::<PyResult<Vec<usize>>>()?)?))
    }

    /// (rows, columns, columns) voxels about the origin, each the size of a pixel seen there. It is wider for an offset
    /// detector, and taller for a helix.
    fn default_grid(&self) -> Grid {
        Grid(self.0.default_grid(), self.1 && self.0.default_grid().shape()[0] == 1)
    }

    /// The default grid's voxels about a flat sample in a laminography.
    fn flat_sample_grid(&self) -> Grid {
        Grid(self.0.flat_sample_grid(), false)
    }

    fn __eq__(&self, other: &Self) -> bool {
        (self.0.beam(), self.0.shape(), self.0.views(), self.1)
            == (other.0.beam(), other.0.shape(), other.0.views(), other.1)
    }

    fn __hash__(&self) -> usize {
        self.0.shape().iter().product()
    }

    fn __getitem__(&self, views: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(self.with(self.0.select(indices(views, self.0.shape()[0])?)?))
    }

    #[staticmethod]
    fn _restored(text: &str, is_2d: bool) -> Result<Self> {
        Ok(Self(serde_json::from_str(text).map_err(invalid)?, is_2d))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<impl IntoPyObject<'py>> {
        // Settings that were scaled to another unit give the vectors only to rounding.
        let is_exact =
            self.0.to_builder().is_some_and(|circle| circle.build().is_ok_and(|built| built.views() == self.0.views()));
        let stored =
            if is_exact { self.0.clone() } else { self.0.with_views(self.0.detector_shape(), self.0.views().into()) };
        Ok((py.get_type::<Self>().getattr("_restored")?, (serde_json::to_string(&stored).map_err(invalid)?, self.1)))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let [views, rows, columns] = self.0.shape();
        let rows = if self.1 { String::new() } else { format!(", {rows} rows") };
        let mut text = format!("<{}-beam Scan of {views} views{rows} and {columns} columns", self.beam());
        if let Some(angles) = self.0.angles() {
            let [first, last] = [0, views - 1].map(|view| rounded(angles[view].to_degrees(), 6));
            text += &format!(", from {first}° to {last}°");
        }
        for (name, value) in self.settings(py)?.into_iter().flatten() {
            text +=
                &if name.to_string().ends_with("shifts") { format!(", {name}") } else { format!(", {name}={value}") };
        }
        Ok(text + ">")
    }
}

fn listed(beam: Beam, shape: [usize; 2], vectors: Vec<[f64; 12]>, radius: Option<f64>) -> Result<radonite::Scan> {
    let flat = radonite::Scan::from_vectors(beam, shape, vectors)?;
    Ok(radius.map(|radius| flat.with_detector_radius(radius)).unwrap_or(Ok(flat))?)
}
