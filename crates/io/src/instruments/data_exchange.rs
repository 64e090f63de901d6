//! Data Exchange: parallel-beam scans under `/exchange` in an HDF5 file.

use radonite_geometry::{CircularScan, Detector, Scan};

use super::hdf5_fields::{OptionalFields, angle_unit};
use crate::Warning;
use crate::angle_list::even;
use crate::error::{Result, refuse};
use crate::formats::hdf5::{Dataset, Hdf5File, axis_order};
use crate::measurement::{Measurement, Reference, Values};
use crate::part::Part;
use crate::setup::Contents;
use crate::stack::Stack;
use crate::units::AngleUnit;

const FLAT_VALUE: &str = "/process/acquisition/flat_fields/flat_field_value";
const DARK_VALUE: &str = "/process/acquisition/dark_fields/dark_field_value";
const FLATS: &str = "/process/acquisition/flat_fields";
const ROTATION: &str = "/process/acquisition/rotation";
const NO_FLATS_REMEDY: &str = "the file has no /exchange/data_white, so name its /exchange/data in a scan file, with \
                               `flats` (files, or the counts in open beam) or `values = \"line-integrals\"`";

pub(super) fn open(file: &Hdf5File, data: Dataset) -> Result<Contents> {
    let rank = data.sides().len();
    if rank < 2 {
        refuse!(data.label(), "is a {rank}D array, but projections have two or three axes");
    }
    let is_sinogram = rank == 2;
    let projections = frames(data, is_sinogram)?;
    let [views, rows, columns] = projections.shape();

    let mut warnings = Vec::new();
    let (angles, unit) = stated_angles(file, views)?.unwrap_or_else(|| {
        warnings.push(Warning::NoAngles);
        (even(0.0, 180.0 / (views - 1).max(1) as f64, views).collect(), AngleUnit::Degrees)
    });
    let circle = Scan::parallel(Detector::new(rows, columns), angles.into_iter().map(|angle| unit.angle(angle)));
    if has_shifts(file)? {
        warnings.push(Warning::ShiftsNotApplied);
    }
    let flats = match reference(file, "/exchange/data_white", FLAT_VALUE, is_sinogram)? {
        Some(Reference::Frames(flats)) => Some(Reference::Frames(place_flats(file, flats, &circle, &mut warnings)?)),
        constant_or_none => constant_or_none,
    };
    let darks = reference(file, "/exchange/data_dark", DARK_VALUE, is_sinogram)?;
    let values = Values::intensities(flats, darks, NO_FLATS_REMEDY, &mut warnings);

    let measurement =
        Measurement { flat_scale: flat_scale(file, &mut warnings), ..Measurement::new(projections, values)? };

    let mut fields = OptionalFields { file, base: "/measurement/instrument", warnings: &mut warnings };
    let distances = ["sample/detector_distance", "sample_motor_stack/detector_distance", "detector/distance"];
    let (energy_kev, propagation_distance_m) =
        (fields.energy_kev(&["monochromator/energy"]), fields.metres(&distances));
    // The volume does not depend on the pixel's size, so a faulty one is no reason for doubt.
    let pixels = ["detection_system/objective/resolution", "objective/resolution", "detector/actual_pixel_size_x"];
    let unused_pixel_m = OptionalFields { warnings: &mut Vec::new(), ..fields }.metres(&pixels);
    Ok(Contents {
        energy_kev,
        propagation_distance_m,
        unused_pixel_m,
        ..Contents::from_instrument("Data Exchange", Some(measurement), circle, warnings)
    })
}

/// The projections' exposure over that of the flats, if the file says that they differ.
fn flat_scale(file: &Hdf5File, warnings: &mut Vec<Warning>) -> Option<f32> {
    let differs = file.find(&format!("{FLATS}/different_flat_exposure")).ok()??;
    if !differs.is_set() && !differs.text().is_some_and(|word| word.trim().eq_ignore_ascii_case("different")) {
        return None;
    }
    let mut fields = OptionalFields { file, base: "", warnings };
    let of_views = fields.seconds(&["measurement/instrument/detector/exposure_time"]);
    let of_flats = fields.seconds(&[&format!("{}/flat_exposure_time", &FLATS[1..])]);
    if of_views.and(of_flats).is_none() {
        warnings.push(Warning::Assumed(
            "the flats had another exposure, but the file lacks one of the two times, so they are used as they are; \
             give `flat_scale` in a scan file"
                .into(),
        ));
    }
    Some((of_views? / of_flats?) as f32).filter(|&scale| scale != 1.0)
}

/// Puts each flat at the view nearest to its `theta_white`.
fn place_flats(file: &Hdf5File, flats: Stack, circle: &CircularScan, warnings: &mut Vec<Warning>) -> Result<Stack> {
    let Some(dataset) = file.find("/exchange/theta_white")? else { return Ok(flats) };
    let (angles, unit) = (dataset.numbers()?, unit(&dataset)?);
    if angles.len() != flats.shape()[0] {
        warnings.push(Warning::Assumed(
            "/exchange/theta_white is not used: it does not have one angle for each flat".into(),
        ));
        return Ok(flats);
    }
    let (mut parts, mut first) = (Vec::new(), 0);
    for run in angles.chunk_by(|angle, next| angle == next) {
        let gap = |view: usize| (circle.angles[view].to_degrees() - unit.angle(run[0]).to_degrees()).abs();
        let nearest = (0..circle.angles.len()).min_by(|&a, &b| gap(a).total_cmp(&gap(b)));
        let mut part = flats.parts()[0].select(first..first + run.len());
        part.position = nearest.map(|view| view as f64);
        parts.push((nearest, part));
        first += run.len();
    }
    parts.sort_by_key(|(nearest, _)| *nearest);
    Stack::new(flats.label(), parts.into_iter().map(|(_, part)| part).collect())
}

fn frames(dataset: Dataset, is_sinogram: bool) -> Result<Stack> {
    let label = dataset.label().to_owned();
    if let Some(axes) = dataset.text_attribute("axes")? {
        let is_known = match dataset.sides().len() {
            // Some writers name the first axis alone.
            3 => {
                axis_order(&axes).is_some()
                    || axes.trim().to_ascii_lowercase().starts_with("theta") && !axes.contains(':')
            }
            _ => !axes.to_ascii_lowercase().starts_with("x:"),
        };
        if !is_known {
            refuse!(&label, "has the axes {axes:?}, which are not supported; the usual are theta:y:x and y:theta:x");
        }
    }
    let mut part = Part::new(dataset.into_array()?);
    if is_sinogram {
        part.split_rows();
    }
    Stack::new(&label, vec![part])
}

/// Flats or darks: their frames, or else the constant that stands for them.
fn reference(file: &Hdf5File, frames_name: &str, value_name: &str, is_sinogram: bool) -> Result<Option<Reference>> {
    if let Some(dataset) = file.find(frames_name)?.filter(|dataset| dataset.len() > 0) {
        let stack = frames(dataset, is_sinogram)?;
        // Beamlines write one frame of zeros when they took none.
        if stack.shape()[0] > 1 || stack.mean(0..1, 0..stack.shape()[1])?.iter().any(|&value| value != 0.0) {
            return Ok(Some(Reference::Frames(stack)));
        }
    }
    let value = file.find(value_name)?.map(|dataset| single_number(&dataset)).transpose()?;
    Ok(value.map(|value| Reference::Constant(value as f32)))
}

fn stated_angles(file: &Hdf5File, views: usize) -> Result<Option<(Vec<f64>, AngleUnit)>> {
    let check_count = |dataset: &Dataset, count: f64| {
        if count != views as f64 {
            refuse!(dataset.label(), "gives {count} angles, but there are {views} views");
        }
        Ok(())
    };
    if let Some(theta) = file.find("/exchange/theta")? {
        let numbers = theta.numbers()?;
        check_count(&theta, numbers.len() as f64)?;
        return Ok(Some((numbers, unit(&theta)?)));
    }
    let setting = |name: &str| file.find(&format!("{ROTATION}/{name}"));
    let prefix = if setting("rotation_step")?.is_some() { "rotation_" } else { "" };
    let Some(step) = setting(&format!("{prefix}step"))? else { return Ok(None) };
    let start = file.require(&format!("{ROTATION}/{prefix}start"))?;
    if let Some(count) = setting("num_angles")? {
        check_count(&count, single_number(&count)?)?;
    }
    let degrees = |dataset: &Dataset| match unit(dataset)? {
        AngleUnit::Degrees => single_number(dataset),
        AngleUnit::Radians => single_number(dataset).map(f64::to_degrees),
    };
    let (start, step) = (degrees(&start)?, degrees(&step)?);
    Ok(Some((even(start, step, views).collect(), AngleUnit::Degrees)))
}

fn unit(angles: &Dataset) -> Result<AngleUnit> {
    Ok(angle_unit(angles)?.unwrap_or(AngleUnit::Degrees))
}

fn has_shifts(file: &Hdf5File) -> Result<bool> {
    for name in ["/exchange/data_shift_x", "/exchange/data_shift_y"] {
        if let Some(shifts) = file.find(name)?
            && shifts.numbers()?.iter().any(|&shift| shift != 0.0)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn single_number(dataset: &Dataset) -> Result<f64> {
    match dataset.numbers()?[..] {
        [number] if number.is_finite() => Ok(number),
        _ => refuse!(dataset.label(), "must be one finite number"),
    }
}
