//! Nikon's `.xtekct`, with the signs that CIL gives it.
//!
//! Our frame is CIL's turned half way round the beam, so that columns run along +x and rows along +z as stored.

use std::path::Path;

use radonite_geometry::{Angle, CircularScan, Detector, Scan, Vector};

use super::nikon_angles::take_listed_angles;
use super::series::{Series, stem};
use super::settings::Settings;
use crate::angle_list::even;
use crate::error::{Result, refuse};
use crate::pattern::folder_of;
use crate::setup::{Contents, VolumeChoice};
use crate::{LengthUnit, Warning};

/// Settings that change the picture, each with the value at which it does not.
const NOT_HONOURED: [(&str, f64); 6] = [
    ("OffsetX", 0.0),
    ("OffsetY", 0.0),
    ("OffsetZ", 0.0),
    ("ObjectOffsetY", 0.0),
    ("Scattering", 0.0),
    ("CoefX0", 0.0),
];

pub(crate) fn open(path: &Path) -> Result<Contents> {
    let settings = Settings::from_ini(path, "Nikon", &["XTekCT"])?;
    let (mut circle, height) = geometry(&settings)?;
    let mut warnings = Vec::from_iter(settings.unless_neutral(&NOT_HONOURED));
    let name = settings.text("Name")?.unwrap_or_else(|| stem(path));
    let side_files = Vec::from_iter(take_listed_angles(path, &name, &mut circle.angles, &mut warnings)?);
    let beam_hardening = hardening(&settings)?;
    warnings.extend((beam_hardening != [1.0]).then_some(Warning::HardeningNotApplied));

    let named = folder_of(path).join(settings.text("InputFolderName")?.unwrap_or_default().replace('\\', "/"));
    let separator = settings.text("InputSeparator")?.unwrap_or("_".into());
    let prefix = name + &separator;
    let series = Series {
        folder: if named.is_dir() { &named } else { folder_of(path) },
        prefix: &prefix,
        digits: None,
        white_level: settings.require(Settings::length, "WhiteLevel")?,
    };
    let measurement = series.open(path, &circle, &mut warnings)?;
    let volume = VolumeChoice {
        shape: per_axis(&settings, Settings::side, "Voxels")?,
        voxel_size: per_axis(&settings, Settings::length, "VoxelSize")?,
        center_xyz: (height != 0.0).then_some([0.0, 0.0, height]),
    };
    let unit = settings.parsed("Units", "nm, um, mm, cm or m", |text| text.parse().ok())?;
    let length_unit = Some(unit.unwrap_or(LengthUnit::Millimetre));
    let contents = Contents::from_instrument("Nikon", measurement, circle, warnings);
    Ok(Contents { volume, length_unit, side_files, beam_hardening: Some(beam_hardening), ..contents })
}

/// `Scale` times the terms from `CoefX1` on, without those at the end that are zero.
fn hardening(settings: &Settings) -> Result<Vec<f32>> {
    let (scale, mut terms) = (settings.number("Scale")?.unwrap_or(1.0), Vec::new());
    for power in 1..=4 {
        terms.push((scale * settings.number(&format!("CoefX{power}"))?.unwrap_or(f64::from(power == 1))) as f32);
    }
    terms.truncate(terms.iter().rposition(|&term| term != 0.0).map_or(1, |last| last + 1));
    Ok(terms)
}

/// `[z, y, x]`, from three keys that come together or not at all.
fn per_axis<'a, T>(
    settings: &Settings<'a>,
    read: fn(&Settings<'a>, &str) -> Result<Option<T>>,
    name: &str,
) -> Result<Option<[T; 3]>> {
    let [z, y, x] = ["Z", "Y", "X"].map(|axis| read(settings, &format!("{name}{axis}")));
    match [z?, y?, x?] {
        [Some(z), Some(y), Some(x)] => Ok(Some([z, y, x])),
        [None, None, None] => Ok(None),
        _ => refuse!(settings.path, "must give all of {name}X, {name}Y and {name}Z, or none"),
    }
}

/// The scan, and the height on the axis at which Nikon centres the volume.
fn geometry(settings: &Settings) -> Result<(CircularScan, f64)> {
    let side = |key| settings.require(Settings::side, key);
    let length = |key| settings.require(Settings::length, key);
    let or_zero = |key| settings.number(key).map(|number| number.unwrap_or(0.0));
    let shape = [side("DetectorPixelsY")?, side("DetectorPixelsX")?];
    let pixel_size = [length("DetectorPixelSizeY")?, length("DetectorPixelSizeX")?];
    let (to_object, to_detector) = (length("SrcToObject")?, length("SrcToDetector")?);
    let (detector_x, detector_z) = (or_zero("DetectorOffsetX")?, -or_zero("DetectorOffsetY")?);

    let (top, bottom) = (or_zero("CentreOfRotationTop")?, or_zero("CentreOfRotationBottom")?);
    let offset = settings.number("ObjectOffsetX")?.unwrap_or((top + bottom) / 2.0 * to_object / to_detector);
    let roll = settings.number("ObjectRoll")?.map(f64::to_radians);
    let roll = roll.unwrap_or(-(top - bottom).atan2(shape[0] as f64 * pixel_size[0]));
    let tilt = or_zero("ObjectTilt")?.to_radians();

    // Our origin is the point of the axis nearest the source, and our y runs from the source to it.
    let z = Vector::new(roll.sin(), -roll.cos() * tilt.sin(), roll.cos() * tilt.cos());
    let to_axis_point = Vector::new(offset, to_object, 0.0);
    let height = to_axis_point.dot(&z);
    let to_origin = to_axis_point - height * z;
    let y = to_origin.normalize();
    let x = y.cross(&z);
    let hit = to_origin * (to_detector / to_origin.y);
    let yaw = (-x.y).atan2(y.y).to_degrees();

    let first = 180.0 - or_zero("InitialAngle")? - yaw;
    let angles = even(
        first,
        -settings.require(Settings::step, "AngularStep")?,
        settings.require(Settings::views, "Projections")?,
    );
    let detector = Detector::new(shape[0], shape[1]).pixel_sizes(pixel_size);
    let [middle_row, middle_column] = detector.middle();
    let mut circle = Scan::cone(detector, angles.map(Angle::degrees))
        .source_to_axis(to_origin.norm())
        .source_to_detector(hit.norm())
        .central_row(middle_row + (hit.z - detector_z) / pixel_size[0])
        .detector_roll(Angle::degrees(z.x.atan2(z.z).to_degrees()))
        .detector_tilt(Angle::degrees(z.y.asin().to_degrees()))
        .detector_yaw(Angle::degrees(yaw));
    // The scanner writes zeros until the axis has been found.
    if offset != 0.0 || roll != 0.0 || detector_x != 0.0 {
        circle = circle.center(middle_column + (hit.x - detector_x) / pixel_size[1]);
    }
    Ok((circle, height))
}
