use std::f64::consts::TAU;

use crate::angle::doubt_unit;
use crate::curved::checked_radius;
use crate::detector::middle;
use crate::error::{self, GeometryError, Result};
use crate::scan::collect_views;
use crate::{Angle, Beam, Detector, Isometry, Scan, Vector, View, Warning};

/// Builds a scan that turns about the z axis: a circle, a helix or a laminography.
///
/// Made by [`Scan::parallel`] and [`Scan::cone`].
///
/// At angle t the columns step along (cos t, sin t, 0), the rows along +z, and the source lies towards
/// (sin t, −cos t, 0).
#[derive(Debug, Clone)]
#[must_use]
#[non_exhaustive]
pub struct CircularScan {
    // Open to the crate that reads and writes scan files.
    #[doc(hidden)]
    pub beam: Beam,
    #[doc(hidden)]
    pub detector: Detector,
    #[doc(hidden)]
    pub angles: Vec<Angle>,
    #[doc(hidden)]
    pub source_to_axis: Option<f64>,
    #[doc(hidden)]
    pub source_to_detector: Option<f64>,
    #[doc(hidden)]
    pub center: Option<f64>,
    #[doc(hidden)]
    pub central_row: Option<f64>,
    #[doc(hidden)]
    pub detector_roll: Angle,
    #[doc(hidden)]
    pub detector_tilt: Angle,
    #[doc(hidden)]
    pub detector_yaw: Angle,
    #[doc(hidden)]
    pub detector_radius: Option<f64>,
    #[doc(hidden)]
    pub center_shifts: Option<Vec<f64>>,
    #[doc(hidden)]
    pub central_row_shifts: Option<Vec<f64>>,
    #[doc(hidden)]
    pub rise_per_turn: f64,
    #[doc(hidden)]
    pub tilt: Angle,
    /// Where a helix that is part of a longer one is level with the origin.
    pub(crate) level_radians: Option<f64>,
    pub(crate) pose: Option<Isometry>,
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
            detector_tilt: Angle::default(),
            detector_yaw: Angle::default(),
            detector_radius: None,
            center_shifts: None,
            central_row_shifts: None,
            rise_per_turn: 0.0,
            tilt: Angle::default(),
            level_radians: None,
            pose: None,
        }
    }

    /// Another detector, in place of the one that it was started with.
    pub fn detector(self, detector: Detector) -> Self {
        Self { detector, ..self }
    }

    /// Other angles, in place of those that it was started with.
    pub fn angles(self, angles: impl IntoIterator<Item = Angle>) -> Self {
        Self { angles: collect_views(angles), level_radians: None, ..self }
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

    /// Leans the rolled detector about the same pixel, by up to 89°: right-handed about x, as it lies at angle 0.
    pub fn detector_tilt(self, tilt: Angle) -> Self {
        Self { detector_tilt: tilt, ..self }
    }

    /// Swings the rolled and tilted detector about the same pixel, by up to 89°: right-handed about z.
    pub fn detector_yaw(self, yaw: Angle) -> Self {
        Self { detector_yaw: yaw, ..self }
    }

    /// Bends a cone's detector towards the source into a cylinder of this radius, about a line along its columns. The
    /// pixel at `center` stays where it is, and the pixel size becomes the length of an arc. With the distance from the
    /// source to the detector, the cylinder is centred on the source.
    pub fn detector_radius(self, radius: f64) -> Self {
        Self { detector_radius: Some(radius), ..self }
    }

    /// Corrects an axis that wandered: in each view it lies this many columns past `center`.
    pub fn center_shifts(self, columns: impl IntoIterator<Item = f64>) -> Self {
        Self { center_shifts: Some(collect_views(columns)), ..self }
    }

    /// The same along the axis: in each view the origin lies this many rows past `central_row`.
    pub fn central_row_shifts(self, rows: impl IntoIterator<Item = f64>) -> Self {
        Self { central_row_shifts: Some(collect_views(rows)), ..self }
    }

    /// Makes the scan helical: source and detector rise this far along z as the angle grows by a turn. Halfway between
    /// the least and the greatest angle they are level with the origin.
    pub fn rise_per_turn(self, distance: f64) -> Self {
        Self { rise_per_turn: distance, ..self }
    }

    /// Makes the scan a laminography: source and detector swing about the origin, until the source lies this far above
    /// the plane of rotation.
    pub fn tilt(self, tilt: Angle) -> Self {
        Self { tilt, ..self }
    }

    /// The same scan turning the other way, and rising as it did.
    #[doc(hidden)]
    pub fn reversed(mut self) -> Self {
        self.angles.iter_mut().for_each(|angle| *angle = angle.reversed());
        Self { rise_per_turn: 0.0 - self.rise_per_turn, level_radians: self.level_radians.map(|level| -level), ..self }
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

        let radius = self.detector_radius.map(|radius| checked_radius(self.beam, radius)).transpose()?;
        let lean = out_of_plane("detector_tilt", self.detector_tilt)?;
        let yaw = out_of_plane("detector_yaw", self.detector_yaw)?;
        let (tilt_sin, tilt_cos) = error::finite("tilt", self.tilt.to_radians())?.sin_cos();
        let rise_per_radian = error::finite("rise_per_turn", self.rise_per_turn)? / TAU;
        let radians =
            self.angles.iter().map(|angle| error::finite("angles", angle.to_radians())).collect::<Result<Vec<_>>>()?;
        let halfway = error::finite("level_radians", self.level())?;

        let mut views = Vec::with_capacity(radians.len());
        let shifts = self.checked_shifts("center_shifts", &self.center_shifts)?.into_iter();
        let shifts = shifts.zip(self.checked_shifts("central_row_shifts", &self.central_row_shifts)?);
        for (angle, (shift, row_shift)) in radians.into_iter().zip(shifts) {
            let (sin, cos) = angle.sin_cos();
            let (outward, across) = (Vector::new(sin, -cos, 0.0), Vector::new(cos, sin, 0.0));
            let (to_source, up) =
                (tilt_cos * outward + tilt_sin * Vector::z(), tilt_cos * Vector::z() - tilt_sin * outward);
            let posed = |step| turned(turned(step, across, lean), up, yaw);
            let u = posed(column_step * (roll_cos * across + roll_sin * up));
            let v = posed(row_step * (roll_cos * up - roll_sin * across));
            let lift = rise_per_radian * (angle - halfway) * Vector::z();
            let source = if self.beam == Beam::Cone { source_distance * to_source + lift } else { to_source };
            let about_origin = View { source, detector: lift - detector_distance * to_source, u, v, radius };
            views.push(about_origin.moved_by(rows_to_middle - row_shift, columns_to_middle - shift));
        }
        error::view_count("angles", views.len())?;
        let mut scan = Scan::from_views(self.beam, self.detector.shape, views, "center, central_row or pixel_size")?;
        scan.check_curve()?;
        // A helix may well span hundreds of radians.
        scan.warnings.extend(doubt_unit(&self.angles).filter(|_| self.rise_per_turn == 0.0));
        scan.warnings.extend(Warning::axis_off_detector(&scan));
        scan.warnings.extend(Warning::angles_all_alike(&scan));
        if let Some(pose) = &self.pose {
            scan.views = Scan::from_views(self.beam, self.detector.shape, scan.moved_views(pose), "shift")?.views;
        }
        Ok(Scan { circle: Some(self.clone().into()), ..scan })
    }

    fn checked_shifts(&self, field: &'static str, shifts: &Option<Vec<f64>>) -> Result<Vec<f64>> {
        let Some(shifts) = shifts else { return Ok(vec![0.0; self.angles.len()]) };
        if shifts.len() != self.angles.len() {
            let problem = format!("needs one value per view ({}), but has {}", self.angles.len(), shifts.len());
            return Err(GeometryError::new(field, problem));
        }
        shifts.iter().map(|&shift| error::finite(field, shift)).collect()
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

/// The sine and the cosine of a turn that must leave the detector facing the source.
fn out_of_plane(field: &'static str, turn: Angle) -> Result<(f64, f64)> {
    let degrees = turn.to_degrees();
    if !(-89.0..=89.0).contains(&degrees) {
        return Err(GeometryError::new(field, format!("must be within ±89 degrees, but is {degrees:?}")));
    }
    Ok(turn.to_radians().sin_cos())
}

/// Rodrigues' rotation about a unit `axis`.
fn turned(step: Vector, axis: Vector, (sin, cos): (f64, f64)) -> Vector {
    step * cos + axis.cross(&step) * sin + axis * axis.dot(&step) * (1.0 - cos)
}
