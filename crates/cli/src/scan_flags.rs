//! The flags that replace what an input says of its geometry.

use std::path::Path;

use radonite::io::{CenterChoice, Input, LengthUnit};
use radonite::pipeline::Recipe;
use radonite_geometry::{Numbers, PerAxis};

use crate::Result;

#[derive(clap::Args, serde::Serialize)]
#[command(next_help_heading = "Geometry, in place of the input's")]
pub struct ScanFlags {
    /// The column that the axis falls on, from the centre of column 0 before any cropping or binning; or `auto`.
    #[arg(long, value_name = "COLUMN|auto", allow_negative_numbers = true)]
    pub center: Option<CenterChoice>,
    /// The row hit by the ray through the origin.
    #[arg(long, value_name = "ROW", allow_negative_numbers = true)]
    central_row: Option<f64>,
    /// The turn of the detector in its plane.
    #[arg(long, value_name = "DEGREES", allow_negative_numbers = true)]
    detector_roll: Option<f64>,
    /// The lean of the detector about the level line through that column and row.
    #[arg(long, value_name = "DEGREES", allow_negative_numbers = true)]
    detector_tilt: Option<f64>,
    /// The swing of the detector about the upright line through that column and row.
    #[arg(long, value_name = "DEGREES", allow_negative_numbers = true)]
    detector_yaw: Option<f64>,
    /// The radius of a curved detector, whose pixel size is then a length of arc.
    #[arg(long, value_name = "LENGTH")]
    detector_radius: Option<f64>,
    /// A laminography's angle between its rays and the plane of rotation.
    #[arg(long, value_name = "DEGREES", allow_negative_numbers = true)]
    tilt: Option<f64>,
    /// Fit the volume to a flat sample in a laminography.
    #[arg(long)]
    flat_sample: bool,
    /// The size of a detector pixel, or ROW,COLUMN.
    #[arg(long, value_name = "LENGTH")]
    pixel_size: Option<PerAxis<f64>>,
    /// A cone's distance from the source to the axis. With --source-to-detector it makes a parallel beam a cone.
    #[arg(long, value_name = "LENGTH")]
    source_to_axis: Option<f64>,
    /// A cone's distance from the source to the detector.
    #[arg(long, value_name = "LENGTH")]
    source_to_detector: Option<f64>,
    /// The unit that the lengths are in: nm, um, mm, cm or m.
    #[arg(long, value_name = "UNIT")]
    length_unit: Option<LengthUnit>,
    /// Convert the lengths to this unit, so that attenuation is counted per it.
    #[arg(long, value_name = "UNIT")]
    output_unit: Option<LengthUnit>,
    /// Make the scan turn the other way.
    #[arg(long)]
    reverse_rotation: bool,
    /// Use only these views: numbers from 0, FIRST:END or FIRST:END:STEP, with commas between them.
    #[arg(long, value_name = "LIST")]
    views: Option<Numbers>,
    /// Leave these views out.
    #[arg(long, value_name = "LIST")]
    drop_views: Option<Numbers>,
}

impl ScanFlags {
    pub fn open(&self, path: &Path) -> Result<Input> {
        Ok(Input::open(path)?.with(&Recipe::new().set_all(self)?.settings().overrides)?)
    }
}
