use crate::angle::doubt_unit;
use crate::detector::middle;
use crate::error::{self, GeometryError, Result};
use crate::{Angle, Beam, Detector, Scan, Vector, View};

/// Builds a scan that turns about the z axis. Made by [`Scan::parallel`] and [`Scan::cone`].
///
/// At angle t the columns step along (cos t, sin t, 0), the rows along +z, and the source lies towards
/// (sin t, −cos t, 0).
#[derive(Debug, Clone)]
#[must_use]
pub struct CircularScan {
    beam: Beam,
    detector: Detector,
    angles: Vec<Angle>,
    source_to_axis: Option<f64>,
    source_to_detector: Option<f64>,
    center: Option<f64>,
    central_row: Option<f64>,
    detector_roll: Angle,
}

impl CircularScan {
    pub(crate) fn new(beam: Beam, detector: Detector, angles: Vec<Angle>) -> Self {
        Self {
            beam,
            detector,
            angles,
            source_to_axis: None,
            source_to_detector: None,
            center: None,
            central_row: None,
            detector_roll: Angle::default(),
        }
    }

    /// The distance from a cone's source to the axis.
    pub fn source_to_axis(self, distance: f64) -> Self {
        Self { source_to_axis: Some(distance), ..self }
    }

    /// The distance from a cone's source to the detector.
    pub fn source_to_detector(self, distance: f64) -> Self {
        Self { source_to_detector: Some(distance), ..self }
    }

    /// The column hit by the ray through the origin, counted from the centre of column 0. Default: the middle.
    pub fn center(self, column: f64) -> Self {
        Self { center: Some(column), ..self }
    }

    /// The row hit by the ray through the origin, counted from the centre of row 0. Default: the middle.
    pub fn central_row(self, row: f64) -> Self {
        Self { central_row: Some(row), ..self }
    }

    /// Turns the detector in its plane, about the pixel at `center` and `central_row`, from u towards v.
    pub fn detector_roll(self, roll: Angle) -> Self {
        Self { detector_roll: roll, ..self }
    }

    /// Checks the settings and makes the scan.
    pub fn build(&self) -> Result<Scan> {
        self.detector.check()?;
        let ([rows, columns], [row_step, column_step]) = (self.detector.shape, self.detector.pixel_size);
        let (source_distance, detector_distance) = self.distances_from_axis()?;
        let columns_to_middle =
            self.center.map_or(Ok(0.0), |at| error::finite("center", at).map(|at| middle(columns) - at))?;
        let rows_to_middle =
            self.central_row.map_or(Ok(0.0), |at| error::finite("central_row", at).map(|at| middle(rows) - at))?;
        let (roll_sin, roll_cos) = error::finite("detector_roll", self.detector_roll.to_radians())?.sin_cos();
        if rows == 1 && roll_sin.abs() > 1e-12 {
            return Err(GeometryError::new(
                "detector_roll",
                "needs more than one row: a single row must lie in the slice",
            ));
        }

        let mut views = Vec::with_capacity(self.angles.len());
        for angle in &self.angles {
            let (sin, cos) = error::finite("angles", angle.to_radians())?.sin_cos();
            let (to_source, across) = (Vector::new(sin, -cos, 0.0), Vector::new(cos, sin, 0.0));
            let u = column_step * (roll_cos * across + roll_sin * Vector::z());
            let v = row_step * (roll_cos * Vector::z() - roll_sin * across);
            let detector = columns_to_middle * u + rows_to_middle * v - detector_distance * to_source;
            views.push(View { source: source_distance * to_source, detector, u, v });
        }
        error::view_count("angles", views.len())?;
        let mut scan = Scan::from_views(self.beam, self.detector.shape, views, "center, central_row or pixel_size")?;
        scan.warnings.extend(doubt_unit(&self.angles));
        Ok(scan)
    }

    fn distances_from_axis(&self) -> Result<(f64, f64)> {
        const UNUSED: &str = "has no meaning for a parallel beam";
        const NEEDED: &str = "is needed for a cone beam";
        match (self.beam, self.source_to_axis, self.source_to_detector) {
            (Beam::Parallel, None, None) => Ok((1.0, 0.0)),
            (Beam::Parallel, Some(_), _) => Err(GeometryError::new("source_to_axis", UNUSED)),
            (Beam::Parallel, _, Some(_)) => Err(GeometryError::new("source_to_detector", UNUSED)),
            (Beam::Cone, None, _) => Err(GeometryError::new("source_to_axis", NEEDED)),
            (Beam::Cone, _, None) => Err(GeometryError::new("source_to_detector", NEEDED)),
            (Beam::Cone, Some(to_axis), Some(to_detector)) => {
                error::source_distances(to_axis, to_detector).map(|()| (to_axis, to_detector - to_axis))
            }
        }
    }
}
