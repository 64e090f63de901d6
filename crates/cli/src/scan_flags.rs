//! The flags that replace what an input says of its geometry.

use std::path::Path;

use radonite::io::{CenterOrigin, Input, LengthUnit};
use radonite::pipeline::place_axis;
use radonite::{Angle, Beam, Device};

use crate::{Result, console, values};

#[derive(clap::Args)]
#[command(next_help_heading = "Geometry, in place of the input's")]
pub struct ScanFlags {
    /// The column that the axis falls on, from the centre of column 0 before any cropping or binning; or `auto`.
    #[arg(long, value_name = "COLUMN|auto", allow_negative_numbers = true, value_parser = center)]
    pub center: Option<CenterFlag>,
    /// The row hit by the ray through the origin.
    #[arg(long, value_name = "ROW", allow_negative_numbers = true)]
    central_row: Option<f64>,
    /// The turn of the detector in its plane.
    #[arg(long, value_name = "DEGREES", allow_negative_numbers = true)]
    detector_roll: Option<f64>,
    /// The size of a detector pixel, or ROW,COLUMN.
    #[arg(long, value_name = "LENGTH", value_parser = values::per_axis::<f64>)]
    pixel_size: Option<[f64; 2]>,
    /// A cone's distance from the source to the axis. With --source-to-detector it makes a parallel beam a cone.
    #[arg(long, value_name = "LENGTH")]
    source_to_axis: Option<f64>,
    /// A cone's distance from the source to the detector.
    #[arg(long, value_name = "LENGTH")]
    source_to_detector: Option<f64>,
    /// The unit that the lengths are in: nm, um, mm, cm or m.
    #[arg(long, value_name = "UNIT")]
    length_unit: Option<LengthUnit>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CenterFlag {
    Auto,
    Column(f64),
}

fn center(text: &str) -> Result<CenterFlag> {
    let column = || text.parse().map(CenterFlag::Column).map_err(|_| "give a column, or auto".into());
    if text == "auto" { Ok(CenterFlag::Auto) } else { column() }
}

impl ScanFlags {
    pub fn open(&self, path: &Path) -> Result<Input> {
        let mut input = Input::open(path)?;
        input.set_source_distances(self.source_to_axis, self.source_to_detector)?;
        self.pixel_size.map(|size| input.set_pixel_sizes(size)).transpose()?;
        self.central_row.map(|row| input.set_central_row(row)).transpose()?;
        self.detector_roll.map(|degrees| input.set_detector_roll(Angle::degrees(degrees))).transpose()?;
        self.length_unit.inspect(|&unit| self.rename_unit(&mut input, unit));
        match self.center {
            Some(CenterFlag::Column(column)) => input.set_center(column)?,
            Some(CenterFlag::Auto) if input.center_origin() == CenterOrigin::PerView => {
                return Err(
                    "--center cannot be used with vectors or matrices, which place the detector in each view".into()
                );
            }
            _ => {}
        }
        Ok(input)
    }

    fn rename_unit(&self, input: &mut Input, unit: LengthUnit) {
        let has_distances = input.beam() != Beam::Cone || self.source_to_axis.and(self.source_to_detector).is_some();
        let keeps_lengths = self.pixel_size.is_none() || !has_distances;
        if let Some(own) = input.length_unit().filter(|&own| own != unit && keeps_lengths) {
            console::warn([format!(
                "the input gives its lengths in {own}; --length-unit does not convert them, but takes the same numbers \
                 as {unit}"
            )]);
        }
        input.set_length_unit(unit);
    }

    /// Whether the axis must be found: because that was asked for, or because an instrument's file leaves it open.
    pub fn wants_axis(&self, input: &Input) -> bool {
        self.center == Some(CenterFlag::Auto) || input.center_origin() == CenterOrigin::Unknown
    }

    /// Finds the axis, puts it in `input`, and returns what to tell the user.
    pub fn place_axis(&self, device: &Device, input: &mut Input) -> Result<String> {
        let given = input.detector_roll().map(Angle::to_degrees);
        let found =
            place_axis(device, input).map_err(|cause| format!("cannot find the axis: {cause}; give --center"))?;
        console::warn(found.doubt());
        let mut report = format!("center: found at column {:.2} ± {:.2}", found.column(), found.error_columns());
        match (input.detector_roll().map(Angle::to_degrees).filter(|&roll| Some(roll) != given), self.detector_roll) {
            (None, _) => {}
            (Some(roll), None) => report += &format!(", with the detector rolled by {roll:.2}°"),
            (Some(roll), Some(typed)) => {
                console::warn([format!("that centre goes with a roll of {roll:.2}°, not that of --detector-roll")]);
                input.set_detector_roll(Angle::degrees(typed))?;
            }
        }
        Ok(report)
    }
}
