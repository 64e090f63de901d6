use radonite_geometry::{Angle, Beam};

use super::Input;
use crate::circle::Circle;
use crate::error::{Error, Result, refuse};
use crate::setup::Trajectory;
use crate::{LengthUnit, Warning};

/// Settings that replace what the file says. One that is refused changes nothing.
///
/// Vectors and matrices leave no room for them, so there they are errors.
impl Input {
    /// Puts the axis at this column, counted from the centre of column 0.
    pub fn set_center(&mut self, column: f64) -> Result<()> {
        self.change("--center", |circle| circle.center = Some(column))?;
        self.contents.warnings.retain(|warning| *warning != Warning::NoCenter);
        Ok(())
    }

    /// Names the row hit by the ray through the origin, counted from the centre of row 0.
    pub fn set_central_row(&mut self, row: f64) -> Result<()> {
        self.change("--central-row", |circle| circle.central_row = Some(row))
    }

    /// Sets the turn of the detector in its plane.
    pub fn set_detector_roll(&mut self, roll: Angle) -> Result<()> {
        self.change("--detector-roll", |circle| circle.roll_degrees = roll.to_degrees())
    }

    /// Sets the `[row, column]` size of a detector pixel, in the input's [unit](Self::length_unit).
    pub fn set_pixel_sizes(&mut self, size: [f64; 2]) -> Result<()> {
        self.change("--pixel-size", |circle| circle.pixel_size = size)?;
        self.contents.warnings.retain(|warning| !matches!(warning, Warning::VoxelSizesDiffer { .. }));
        Ok(())
    }

    /// Replaces either or both of a cone's distances from the source. Giving both turns a parallel beam into a cone.
    pub fn set_source_distances(&mut self, to_axis: Option<f64>, to_detector: Option<f64>) -> Result<()> {
        if to_axis.is_none() && to_detector.is_none() {
            return Ok(());
        }
        self.change("--source-to-axis or --source-to-detector", |circle| {
            circle.beam = Beam::Cone;
            circle.source_to_axis = to_axis.or(circle.source_to_axis);
            circle.source_to_detector = to_detector.or(circle.source_to_detector);
        })
    }

    /// Names the unit of the geometry's lengths. The numbers stay as they are.
    pub fn set_length_unit(&mut self, unit: LengthUnit) {
        self.contents.length_unit = Some(unit);
    }

    fn change(&mut self, flag: &str, edit: impl FnOnce(&mut Circle)) -> Result<()> {
        let circle = match &mut self.contents.trajectory {
            Trajectory::Circular(circle) => circle,
            Trajectory::Listed { key, .. } => {
                refuse!(&self.path, "{flag} cannot be used with `{key}`, which place the detector in each view")
            }
        };
        let mut changed = circle.clone();
        edit(&mut changed);
        changed.scan().map_err(Error::impossible(&self.path))?;
        *circle = changed;
        Ok(())
    }
}
