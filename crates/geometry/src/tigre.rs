use nalgebra::Rotation3;

use crate::angle::doubt_unit;
use crate::error::{self, GeometryError, Result};
use crate::scan::collect_views;
use crate::{Angle, Beam, Detector, Scan, Vector, View};

/// Builds a cone-beam scan from the parameters that TIGRE uses. Made by [`Scan::tigre`].
///
/// Every setting takes either one value, for all views, or one value per view. The world's origin is the middle of
/// the volume. A plain circle at TIGRE's angle α is [`Scan::cone`] at α + 90°.
#[derive(Debug, Clone)]
#[must_use]
pub struct TigreScan {
    detector: Detector,
    angles: Vec<[Angle; 3]>,
    source_to_axis: Vec<f64>,
    source_to_detector: Vec<f64>,
    origin_offset_xyz: Vec<[f64; 3]>,
    detector_offset_uv: Vec<[f64; 2]>,
    detector_rotation: Vec<[Angle; 3]>,
    center_of_rotation: Vec<f64>,
}

impl TigreScan {
    pub(crate) fn new(detector: Detector, angles: Vec<[Angle; 3]>) -> Self {
        Self {
            detector,
            angles,
            source_to_axis: Vec::new(),
            source_to_detector: Vec::new(),
            origin_offset_xyz: vec![[0.0; 3]],
            detector_offset_uv: vec![[0.0; 2]],
            detector_rotation: vec![[Angle::default(); 3]],
            center_of_rotation: vec![0.0],
        }
    }

    /// `DSO`. Required.
    pub fn source_to_axis(self, distances: impl IntoIterator<Item = f64>) -> Self {
        Self { source_to_axis: collect_views(distances), ..self }
    }

    /// `DSD`. Required.
    pub fn source_to_detector(self, distances: impl IntoIterator<Item = f64>) -> Self {
        Self { source_to_detector: collect_views(distances), ..self }
    }

    /// `offOrigin`, in MATLAB's order; TIGRE's Python lists it as (z, y, x).
    pub fn origin_offset_xyz(self, offsets: impl IntoIterator<Item = [f64; 3]>) -> Self {
        Self { origin_offset_xyz: collect_views(offsets), ..self }
    }

    /// `offDetector`, as lengths in MATLAB's order; TIGRE's Python lists it as (v, u).
    pub fn detector_offset_uv(self, offsets: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self { detector_offset_uv: collect_views(offsets), ..self }
    }

    /// `rotDetector`: roll in the detector's plane, pitch about its rows and yaw about its columns, applied in that
    /// order about its middle.
    pub fn detector_rotation(self, roll_pitch_yaw: impl IntoIterator<Item = [Angle; 3]>) -> Self {
        Self { detector_rotation: collect_views(roll_pitch_yaw), ..self }
    }

    /// `COR`: a length by which source and detector move sideways together.
    pub fn center_of_rotation(self, shifts: impl IntoIterator<Item = f64>) -> Self {
        Self { center_of_rotation: collect_views(shifts), ..self }
    }

    /// Checks the settings and makes the scan.
    pub fn build(&self) -> Result<Scan> {
        self.detector.check()?;
        error::view_count("angles", self.angles.len())?;
        let views = (0..self.angles.len()).map(|index| self.view(index)).collect::<Result<_>>()?;
        let mut scan = Scan::from_views(Beam::Cone, self.detector.shape, views, "detector_rotation")?;
        scan.warnings.extend(doubt_unit(&self.angles.iter().map(|euler| euler[0]).collect::<Vec<_>>()));
        Ok(scan)
    }

    fn view(&self, index: usize) -> Result<View> {
        let radians = |angles: [Angle; 3]| angles.map(Angle::to_radians);
        let [alpha, theta, psi] = self.setting("angles", &self.angles, index, radians)?;
        let [roll, pitch, yaw] = self.setting("detector_rotation", &self.detector_rotation, index, radians)?;
        let [to_axis] = self.setting("source_to_axis", &self.source_to_axis, index, |value| [value])?;
        let [to_detector] = self.setting("source_to_detector", &self.source_to_detector, index, |value| [value])?;
        let [shift] = self.setting("center_of_rotation", &self.center_of_rotation, index, |value| [value])?;
        let [off_u, off_v] = self.setting("detector_offset_uv", &self.detector_offset_uv, index, |value| value)?;
        let origin = self.setting("origin_offset_xyz", &self.origin_offset_xyz, index, |value| value)?;
        error::source_distances(to_axis, to_detector)?;

        let about = |axis: Vector, angle: f64| Rotation3::new(axis * angle);
        let gantry = about(Vector::z(), alpha) * about(Vector::y(), theta) * about(Vector::z(), psi);
        let panel = gantry * about(Vector::z(), yaw) * about(Vector::y(), pitch) * about(Vector::x(), roll);
        let translation = shift * Vector::new(-alpha.sin(), alpha.cos(), 0.0) - Vector::from(origin);
        let [row_step, column_step] = self.detector.pixel_size;
        Ok(View {
            radius: None,
            source: gantry * Vector::new(to_axis, 0.0, 0.0) + translation,
            detector: gantry * Vector::new(to_axis - to_detector, off_u, off_v) + translation,
            u: panel * Vector::new(0.0, column_step, 0.0),
            v: panel * Vector::new(0.0, 0.0, row_step),
        })
    }

    /// The numbers of one setting at one view.
    fn setting<T: Copy, const N: usize>(
        &self,
        field: &'static str,
        values: &[T],
        view: usize,
        to_numbers: impl Fn(T) -> [f64; N],
    ) -> Result<[f64; N]> {
        let (given, views) = (values.len(), self.angles.len());
        if given != 1 && given != views {
            return Err(GeometryError::new(
                field,
                format!("needs one value or one per view ({views}), but has {given}"),
            ));
        }
        let numbers = to_numbers(values[view % given]);
        numbers.iter().try_for_each(|&number| error::finite(field, number).map(drop))?;
        Ok(numbers)
    }
}
