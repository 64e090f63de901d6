use numpy::{IntoPyArray, PyArray2, PyArray3};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use radonite::ndarray::{Array2, Array3};
use radonite::{Angle, Detector};

use crate::arguments::{self, sizes};
use crate::error::{Result, invalid, warn};
use crate::grid::Grid;

/// The rays of a measurement, turning about the z axis. `beam` is "parallel" or "cone"; a cone with one row is a fan.
///
/// `detector_shape` and `pixel_size` are (row, column). The angles of the views are given as `degrees` or as `radians`.
/// A cone needs both distances from its source. `center` and `central_row` name the pixel hit by the ray through the
/// origin, and default to the middle. `rise_per_turn` makes a helix, and `tilt_degrees` a laminography. About that
/// pixel the detector is rolled in its plane, then tilted about the level line, then yawed about the upright one.
/// `detector_radius` bends it into a cylinder, and the shifts move that pixel in each view.
#[pyclass(frozen, module = "radonite")]
pub struct Scan(pub radonite::Scan);

#[pymethods]
impl Scan {
    #[new]
    #[pyo3(signature = (
        beam, detector_shape, *, degrees = None, radians = None, pixel_size = [1.0; 2], source_to_axis = None,
        source_to_detector = None, center = None, central_row = None, detector_roll_degrees = 0.0, rise_per_turn = 0.0,
        tilt_degrees = 0.0, detector_tilt_degrees = 0.0, detector_yaw_degrees = 0.0, detector_radius = None,
        center_shifts = None, central_row_shifts = None,
    ))]
    #[pyo3(text_signature = "(beam, detector_shape, *, degrees=None, radians=None, pixel_size=1.0, \
        source_to_axis=None, source_to_detector=None, center=None, central_row=None, detector_roll_degrees=0.0, \
        rise_per_turn=0.0, tilt_degrees=0.0, detector_tilt_degrees=0.0, detector_yaw_degrees=0.0, \
        detector_radius=None, center_shifts=None, central_row_shifts=None)")]
    #[allow(clippy::too_many_arguments, reason = "Python names them")]
    fn new(
        py: Python<'_>,
        beam: &str,
        detector_shape: [usize; 2],
        degrees: Option<Vec<f64>>,
        radians: Option<Vec<f64>>,
        #[pyo3(from_py_with = sizes)] pixel_size: [f64; 2],
        source_to_axis: Option<f64>,
        source_to_detector: Option<f64>,
        center: Option<f64>,
        central_row: Option<f64>,
        detector_roll_degrees: f64,
        rise_per_turn: f64,
        tilt_degrees: f64,
        detector_tilt_degrees: f64,
        detector_yaw_degrees: f64,
        detector_radius: Option<f64>,
        center_shifts: Option<Vec<f64>>,
        central_row_shifts: Option<Vec<f64>>,
    ) -> Result<Self> {
        let angles: Vec<_> = match (degrees, radians) {
            (Some(degrees), None) => degrees.into_iter().map(Angle::degrees).collect(),
            (None, Some(radians)) => radians.into_iter().map(Angle::radians).collect(),
            _ => Err(PyTypeError::new_err("give the angles as either degrees= or radians="))?,
        };
        let detector = Detector::new(detector_shape[0], detector_shape[1]).pixel_sizes(pixel_size);
        let mut scan = match arguments::beam(beam)? {
            radonite::Beam::Parallel => radonite::Scan::parallel(detector, angles),
            radonite::Beam::Cone => radonite::Scan::cone(detector, angles),
        };
        scan = source_to_axis.into_iter().fold(scan, |scan, distance| scan.source_to_axis(distance));
        scan = source_to_detector.into_iter().fold(scan, |scan, distance| scan.source_to_detector(distance));
        scan = center.into_iter().fold(scan, |scan, column| scan.center(column));
        scan = central_row.into_iter().fold(scan, |scan, row| scan.central_row(row));
        scan = detector_radius.into_iter().fold(scan, |scan, radius| scan.detector_radius(radius));
        scan = center_shifts.into_iter().fold(scan, |scan, columns| scan.center_shifts(columns));
        scan = central_row_shifts.into_iter().fold(scan, |scan, rows| scan.central_row_shifts(rows));
        let scan = scan
            .detector_roll(Angle::degrees(detector_roll_degrees))
            .detector_tilt(Angle::degrees(detector_tilt_degrees))
            .detector_yaw(Angle::degrees(detector_yaw_degrees))
            .rise_per_turn(rise_per_turn)
            .tilt(Angle::degrees(tilt_degrees))
            .build()?;
        warn(py, 1, scan.warnings())?;
        Ok(Self(scan))
    }

    /// Any trajectory, from twelve numbers per view in ASTRA's order: the source (or the direction of a parallel ray),
    /// the middle of the detector, the step to the next column and the step to the next row.
    #[staticmethod]
    #[pyo3(signature = (beam, detector_shape, vectors, detector_radius = None))]
    fn from_vectors(
        beam: &str,
        detector_shape: [usize; 2],
        vectors: Vec<[f64; 12]>,
        detector_radius: Option<f64>,
    ) -> Result<Self> {
        let flat = radonite::Scan::from_vectors(arguments::beam(beam)?, detector_shape, vectors)?;
        Ok(Self(detector_radius.map(|radius| flat.with_detector_radius(radius)).unwrap_or(Ok(flat))?))
    }

    /// Any trajectory, from one 3 × 4 matrix per view that maps the world's (x, y, z, 1) to w · (column, row, 1).
    #[staticmethod]
    fn from_matrices(detector_shape: [usize; 2], matrices: Vec<[[f64; 4]; 3]>) -> Result<Self> {
        Ok(Self(radonite::Scan::from_matrices(detector_shape, matrices)?))
    }

    /// "parallel" or "cone".
    #[getter]
    fn beam(&self) -> String {
        self.0.beam().to_string()
    }

    /// The shape of its projections, (views, rows, columns).
    #[getter]
    fn shape(&self) -> (usize, usize, usize) {
        self.0.shape().into()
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
        Ok(Self(self.0.select(views.iter().map(|view| view.extract()).collect::<PyResult<Vec<usize>>>()?)?))
    }

    /// (rows, columns, columns) voxels about the origin, each the size of a pixel seen there. It is wider for an offset
    /// detector, and taller for a helix.
    fn default_grid(&self) -> Grid {
        Grid(self.0.default_grid())
    }

    /// The default grid's voxels about a flat sample in a laminography.
    fn flat_sample_grid(&self) -> Grid {
        Grid(self.0.flat_sample_grid())
    }

    fn __eq__(&self, other: &Self) -> bool {
        (self.0.beam(), self.0.shape(), self.0.views()) == (other.0.beam(), other.0.shape(), other.0.views())
    }

    fn __hash__(&self) -> usize {
        self.0.shape().iter().product()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        let [_, rows, columns] = self.0.shape();
        Ok((
            py.get_type::<Self>().getattr("from_vectors")?,
            (self.beam(), [rows, columns], self.vectors(py), self.detector_radius()),
        ))
    }

    fn __repr__(&self) -> String {
        let [views, rows, columns] = self.0.shape();
        format!("<{}-beam Scan of {views} views, {rows} rows and {columns} columns>", self.0.beam())
    }
}
