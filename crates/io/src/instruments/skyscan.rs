//! The `.log` of a Bruker SkyScan, with the signs that TIGRE gives it.

use std::path::Path;

use radonite_geometry::{Angle, Detector, Scan};

use super::series::{Series, stem};
use super::settings::Settings;
use crate::angle_list::even;
use crate::error::{Result, refuse};
use crate::pattern::folder_of;
use crate::setup::Contents;
use crate::{LengthUnit, Warning};

/// Settings whose signs are not established, each with the value at which it has no effect.
const NOT_HONOURED: [(&str, f64); 5] = [
    ("Image Rotation", 0.0),
    ("Camera Offset", 0.0),
    ("Horizontal overlap (pixel)", 0.0),
    ("Postalignment", 0.0),
    ("Number of connected scans", 1.0),
];
/// The log's rounding explains a difference up to this share of the voxel.
const VOXEL_TOLERANCE: f64 = 0.005;

pub(crate) fn open(path: &Path) -> Result<Contents> {
    let settings = Settings::from_ini(path, "SkyScan", &["Acquisition", "System"])?;
    // The reconstruction's section repeats keys with meanings of its own, so it is read only for the warning.
    let whole_log = Settings::from_ini(path, "SkyScan", &["Acquisition", "System", "Reconstruction"])?;
    let mut warnings = Vec::from_iter(whole_log.unless_neutral(&NOT_HONOURED));
    if settings.text("Scanning Trajectory")?.is_some_and(|kind| !kind.eq_ignore_ascii_case("round")) {
        refuse!(path, "its Scanning Trajectory is not ROUND; describe other paths with `vectors` in a scan file");
    }

    let mut step = settings.require(Settings::step, "Rotation Step (deg)")?;
    if settings.text("Rotation Direction")?.is_some_and(|direction| direction.eq_ignore_ascii_case("cw")) {
        warnings.push(Warning::Assumed("Rotation Direction is CW, so the angles are taken to fall".into()));
        step = -step;
    }
    let prefix = settings.text("Filename Prefix")?.unwrap_or_else(|| stem(path));
    let series = Series {
        folder: folder_of(path),
        prefix: &prefix,
        digits: settings.whole("Filename Index Length", 1, 20)?,
        white_level: white_level(&settings, &whole_log)?,
    };
    let mut views = settings.require(Settings::views, "Number of Files")?;
    // The 1172 counts an image that is no view.
    let has_arc = ["_arc.tif", "arc.tif"].iter().any(|end| series.folder.join(format!("{prefix}{end}")).is_file());
    if has_arc && views > 1 && series.files()?.len() + 1 == views {
        views -= 1;
    }
    let angles = even(0.0, step, views).map(Angle::degrees);
    let shape =
        [settings.require(Settings::side, "Number of Rows")?, settings.require(Settings::side, "Number of Columns")?];
    let to_axis = settings.require(Settings::length, "Object to Source (mm)")?;
    let to_camera = settings.length("Camera to Source (mm)")?;
    let magnification = to_camera.map(|to_camera| to_camera / to_axis);
    let voxel_um = voxel_um(&settings, magnification, &mut warnings)?;
    // Older logs do not place the camera; one at the axis, with pixels of the voxel's size, sees the same rays.
    let detector = Detector::new(shape[0], shape[1]).pixel_size(voxel_um * magnification.unwrap_or(1.0) / 1000.0);
    let mut circle =
        Scan::cone(detector, angles).source_to_axis(to_axis).source_to_detector(to_camera.unwrap_or(to_axis));
    circle.central_row = settings.number("Optical Axis (line)")?.map(|line| line - 0.5);
    if let Some(used) = circle.central_row {
        let other = (shape[0] - 1) as f64 - used;
        // The wrong row tilts the rays, which moves the rim of the field by this many voxels.
        let blur = (used - other).abs() * voxel_um / 1000.0 / to_axis * shape[1] as f64 / 2.0;
        warnings.extend((blur > 1.0).then_some(Warning::CentralRowAmbiguous { used, other }));
    }

    if settings.flag("Flat Field Correction")? == Some(false) {
        warnings.push(Warning::Assumed(
            "Flat Field Correction is OFF, but the open beam is taken to be even and white".into(),
        ));
    }
    let measurement = series.open(path, &circle, &mut warnings)?;
    let contents = Contents::from_instrument("SkyScan", measurement, circle, warnings);
    Ok(Contents { length_unit: Some(LengthUnit::Millimetre), ..contents })
}

/// The counts in open beam.
fn white_level(settings: &Settings, whole_log: &Settings) -> Result<f64> {
    let full_scale = 2f64.powi(settings.whole("Depth (bits)", 1, 32)?.unwrap_or(16) as i32);
    let stated = whole_log.number("Reference Intensity")?.filter(|&level| level > 0.0 && level <= full_scale);
    Ok(stated.unwrap_or(full_scale))
}

/// The stated size is the scanner's calibration, so it wins over the one that the camera implies.
fn voxel_um(settings: &Settings, magnification: Option<f64>, warnings: &mut Vec<Warning>) -> Result<f64> {
    let even_binning = |text: &str| {
        let (across, down) = text.split_once(['x', 'X']).unwrap_or((text, text));
        across.trim().parse::<u8>().ok().filter(|&factor| factor > 0 && across.trim() == down.trim())
    };
    let binning = settings.parsed("Camera binning", "even, such as 2x2", even_binning)?.map_or(1.0, f64::from);
    let scale = binning * settings.length("Resized in image")?.unwrap_or(1.0);
    let implied =
        settings.length("Camera Pixel Size (um)")?.zip(magnification).map(|(pitch, times)| pitch * scale / times);
    match (settings.length("Image Pixel Size (um)")?, implied) {
        (Some(stated_um), Some(implied_um)) if (stated_um / implied_um - 1.0).abs() > VOXEL_TOLERANCE => {
            warnings.push(Warning::VoxelSizesDiffer { stated_um, implied_um });
            Ok(stated_um)
        }
        (Some(size), _) | (None, Some(size)) => Ok(size),
        (None, None) => refuse!(settings.path, "has no value for Image Pixel Size (um)"),
    }
}
