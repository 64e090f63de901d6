//! Settings that replace what an input's file says.

use radonite_geometry::{Angle, Beam, CircularScan, Numbers, PerAxis, Setting};
use serde::{Deserialize, Serialize};

use super::{CenterOrigin, Input};
use crate::error::{Error, Result, refuse};
use crate::setup::{CenterChoice, Trajectory};
use crate::{LengthUnit, Warning};

/// The setters of [`Input`] as plain data. Angles are in degrees.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "each is described at its setter")]
pub struct Overrides {
    pub center: Option<CenterChoice>,
    pub central_row: Option<f64>,
    pub detector_roll: Option<f64>,
    pub detector_tilt: Option<f64>,
    pub detector_yaw: Option<f64>,
    pub detector_radius: Option<f64>,
    /// As [`CircularScan::tilt`].
    pub tilt: Option<f64>,
    pub pixel_size: Option<PerAxis<f64>>,
    pub source_to_axis: Option<f64>,
    pub source_to_detector: Option<f64>,
    pub length_unit: Option<LengthUnit>,
    /// The unit that lengths are converted to, and that attenuation is then counted per.
    pub output_unit: Option<LengthUnit>,
    /// Makes the scan turn the other way.
    pub reverse_rotation: bool,
    /// Makes the default volume [`Scan::flat_sample_grid`](radonite_geometry::Scan::flat_sample_grid).
    pub flat_sample: bool,
    /// The only views to use, and views not to use, as the file counts them.
    pub views: Option<Numbers>,
    pub drop_views: Option<Numbers>,
}

/// Settings that replace what the file says. One that is refused changes nothing.
///
/// Vectors and matrices leave no room for them, so there they are errors.
impl Input {
    /// Puts the axis at this column, counted from the centre of column 0.
    pub fn set_center(&mut self, column: f64) -> Result<()> {
        self.set_found_axis(column, None)?;
        self.overrides.center = Some(CenterChoice::Column(column));
        Ok(())
    }

    /// Names the row hit by the ray through the origin, counted from the centre of row 0.
    pub fn set_central_row(&mut self, row: f64) -> Result<()> {
        self.change("central_row", |circle| circle.central_row = Some(row))?;
        self.contents.warnings.retain(|warning| !matches!(warning, Warning::CentralRowAmbiguous { .. }));
        self.overrides.central_row = Some(row);
        Ok(())
    }

    /// Sets the turn of the detector in its plane.
    pub fn set_detector_roll(&mut self, roll: Angle) -> Result<()> {
        self.change("detector_roll", |circle| circle.detector_roll = roll)?;
        self.overrides.detector_roll = Some(roll.to_degrees());
        Ok(())
    }

    /// As [`CircularScan::detector_tilt`].
    pub fn set_detector_tilt(&mut self, tilt: Angle) -> Result<()> {
        self.change("detector_tilt", |circle| circle.detector_tilt = tilt)?;
        self.overrides.detector_tilt = Some(tilt.to_degrees());
        Ok(())
    }

    /// As [`CircularScan::detector_yaw`].
    pub fn set_detector_yaw(&mut self, yaw: Angle) -> Result<()> {
        self.change("detector_yaw", |circle| circle.detector_yaw = yaw)?;
        self.overrides.detector_yaw = Some(yaw.to_degrees());
        Ok(())
    }

    /// Sets the `[row, column]` size of a detector pixel, in the input's [unit](Self::length_unit).
    pub fn set_pixel_sizes(&mut self, size: [f64; 2]) -> Result<()> {
        self.change("pixel_size", |circle| circle.detector.pixel_size = size)?;
        self.contents.warnings.retain(|warning| !matches!(warning, Warning::VoxelSizesDiffer { .. }));
        self.overrides.pixel_size = Some(PerAxis::Each(size));
        Ok(())
    }

    /// Replaces either or both of a cone's distances from the source. Giving both turns a parallel beam into a cone.
    pub fn set_source_distances(&mut self, to_axis: Option<f64>, to_detector: Option<f64>) -> Result<()> {
        if to_axis.is_none() && to_detector.is_none() {
            return Ok(());
        }
        self.change(if to_axis.is_some() { "source_to_axis" } else { "source_to_detector" }, |circle| {
            circle.beam = Beam::Cone;
            circle.source_to_axis = to_axis.or(circle.source_to_axis);
            circle.source_to_detector = to_detector.or(circle.source_to_detector);
        })?;
        self.overrides.source_to_axis = to_axis.or(self.overrides.source_to_axis);
        self.overrides.source_to_detector = to_detector.or(self.overrides.source_to_detector);
        Ok(())
    }

    /// Names the unit of the geometry's lengths. The numbers stay as they are.
    pub fn set_length_unit(&mut self, unit: LengthUnit) {
        self.contents.length_unit = Some(unit);
        self.overrides.length_unit = Some(unit);
    }

    pub(super) fn change(&mut self, setting: &str, edit: impl FnOnce(&mut CircularScan)) -> Result<()> {
        let circle = match &mut self.contents.trajectory {
            Trajectory::Circular(circle) => circle,
            Trajectory::Listed { key, .. } => {
                refuse!(
                    &self.path,
                    "{} cannot be used with `{key}`, which place the detector in each view",
                    Setting(setting)
                )
            }
        };
        let mut changed = circle.clone();
        edit(&mut changed);
        changed.build().map_err(Error::impossible(&self.path))?;
        *circle = changed;
        Ok(())
    }
}

#[doc(hidden)]
impl Input {
    /// Calls the setter of each that is given. An axis that is to be found is only noted.
    pub fn with(mut self, overrides: &Overrides) -> Result<Self> {
        // Taken apart, so that a new setting cannot be forgotten.
        let Overrides {
            center,
            central_row,
            detector_roll,
            detector_tilt,
            detector_yaw,
            detector_radius,
            tilt,
            pixel_size,
            source_to_axis,
            source_to_detector,
            length_unit,
            output_unit,
            reverse_rotation,
            flat_sample,
            ref views,
            ref drop_views,
        } = *overrides;
        self.choose_views(views.as_ref(), drop_views.as_ref())?;
        if reverse_rotation && !self.overrides.reverse_rotation {
            self.change("reverse_rotation", |circle| *circle = circle.clone().reversed())?;
            self.overrides.reverse_rotation = true;
        }
        self.set_source_distances(source_to_axis, source_to_detector)?;
        pixel_size.map(|size| self.set_pixel_sizes(size.each())).transpose()?;
        central_row.map(|row| self.set_central_row(row)).transpose()?;
        detector_roll.map(|degrees| self.set_detector_roll(Angle::degrees(degrees))).transpose()?;
        detector_tilt.map(|degrees| self.set_detector_tilt(Angle::degrees(degrees))).transpose()?;
        detector_yaw.map(|degrees| self.set_detector_yaw(Angle::degrees(degrees))).transpose()?;
        if detector_radius.is_some() {
            self.change("detector_radius", |circle| circle.detector_radius = detector_radius)?;
            self.overrides.detector_radius = detector_radius;
        }
        if let Some(degrees) = tilt {
            self.change("tilt", |circle| circle.tilt = Angle::degrees(degrees))?;
            self.overrides.tilt = tilt;
        }
        if flat_sample && !self.overrides.flat_sample {
            if self.contents.volume.shape.is_some() {
                refuse!(&self.path, "states the volume's shape, so {} has no use", Setting("flat_sample"));
            }
            let scan = self.contents.trajectory.scan().map_err(Error::impossible(&self.path))?;
            let grid =
                self.contents.volume.covering(&scan.flat_sample_grid()).map_err(Error::impossible(&self.path))?;
            self.contents.volume.shape = Some(grid.shape());
            self.overrides.flat_sample = true;
        }
        if let Some(to) = length_unit {
            let has_distances = self.beam() != Beam::Cone || source_to_axis.and(source_to_detector).is_some();
            let keeps_lengths = pixel_size.is_none() || !has_distances;
            let from = self.contents.length_unit.filter(|&own| own != to && keeps_lengths);
            self.contents.warnings.extend(from.map(|from| Warning::UnitRenamed { from, to }));
            self.set_length_unit(to);
        }
        if output_unit.is_some() && self.own_unit_m().is_none() {
            let [output, pixel, unit] = ["output_unit", "pixel_size", "length_unit"].map(Setting);
            refuse!(
                &self.path,
                "{output} needs the unit of the lengths, which the input lacks; give {pixel} and {unit}"
            );
        }
        self.overrides.output_unit = output_unit.or(self.overrides.output_unit);
        match center {
            Some(CenterChoice::Column(column)) => self.set_center(column)?,
            Some(CenterChoice::Auto) => self.change("center", |_| {})?,
            None => {}
        }
        self.overrides.center = center.or(self.overrides.center);
        Ok(self)
    }

    /// What the setters have been given.
    pub fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    /// Whether the axis must be found: because that was asked for, or because an instrument's file leaves it open.
    pub fn wants_axis(&self) -> bool {
        self.overrides.center == Some(CenterChoice::Auto) || self.center_origin() == CenterOrigin::Unknown
    }

    /// The geometry of all the file's views, unless vectors or matrices give it.
    pub fn circular_scan(&self) -> Option<&CircularScan> {
        self.circle()
    }

    /// Takes a geometry that was found from the data in place of that.
    pub fn set_calibrated(&mut self, calibrated: CircularScan) -> Result<()> {
        self.change("center", |circle| *circle = calibrated)?;
        self.confirm_center();
        self.contents.listed_shifts = None;
        let is_settled =
            |warning: &Warning| matches!(warning, Warning::CentralRowAmbiguous { .. } | Warning::ShiftsUnchecked);
        self.contents.warnings.retain(|warning| !is_settled(warning));
        // A record then says that the geometry is not the file's.
        self.overrides.center = self.center().map(CenterChoice::Column);
        Ok(())
    }

    /// Puts the axis where a search found it. The overrides then say that it is to be found, as for another scan.
    pub fn set_found_axis(&mut self, column: f64, roll: Option<Angle>) -> Result<()> {
        self.change("center", |circle| {
            circle.center = Some(column);
            circle.detector_roll = roll.unwrap_or(circle.detector_roll);
        })?;
        self.confirm_center();
        self.overrides.center = Some(CenterChoice::Auto);
        Ok(())
    }
}
