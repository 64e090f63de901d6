use std::path::Path;

use radonite_geometry::{Angle, Detector, Scan};

use crate::Warning;
use crate::error::{Result, refuse};
use crate::formats::StoredArray;
use crate::formats::hdf5::{Dataset, Hdf5File, axis_order};
use crate::input::Contents;
use crate::measurement::{Measurement, Reference, Values};
use crate::setup::{Trajectory, VolumeChoice};
use crate::stack::{Part, Stack};

const FLAT_VALUE: &str = "/process/acquisition/flat_fields/flat_field_value";
const DARK_VALUE: &str = "/process/acquisition/dark_fields/dark_field_value";
const ROTATION: &str = "/process/acquisition/rotation";
const NO_FLATS_REMEDY: &str = "the file has no /exchange/data_white, so name its /exchange/data in a scan file, with \
                               `flats` (files, or the counts in open beam) or `values = \"line-integrals\"`";

pub(crate) fn open(path: &Path) -> Result<Contents> {
    let file = Hdf5File::open(path)?;
    let Some(data) = file.find("/exchange/data")? else {
        refuse!(path, "has no /exchange/data, so it is not Data Exchange; a scan file can name any of its datasets");
    };
    if data.rank() < 2 {
        refuse!(data.label(), "is a {}D array, but projections have two or three axes", data.rank());
    }
    let is_sinogram = data.rank() == 2;
    let projections = frames(data, is_sinogram)?;
    let [views, rows, columns] = projections.shape();

    let mut warnings = vec![Warning::NoCenter];
    let angles = stated_angles(&file, views)?.unwrap_or_else(|| {
        warnings.push(Warning::NoAngles);
        (0..views).map(|view| Angle::degrees(180.0 * view as f64 / (views - 1).max(1) as f64)).collect()
    });
    if has_shifts(&file)? {
        warnings.push(Warning::ShiftsNotApplied);
    }
    let values = match reference(&file, "/exchange/data_white", FLAT_VALUE, is_sinogram)? {
        None => Values::IntensitiesWithoutFlats { remedy: NO_FLATS_REMEDY },
        Some(flats) => {
            let darks = reference(&file, "/exchange/data_dark", DARK_VALUE, is_sinogram)?;
            warnings.extend(darks.is_none().then_some(Warning::NoDarks));
            Values::Intensities { flats, darks: darks.unwrap_or(Reference::Constant(0.0)) }
        }
    };
    Ok(Contents {
        measurement: Some(Measurement::new(projections, values)?),
        trajectory: Trajectory::Circular { circle: Scan::parallel(Detector::new(rows, columns), angles), center: None },
        volume: VolumeChoice::default(),
        warnings,
    })
}

fn frames(dataset: Dataset, is_sinogram: bool) -> Result<Stack> {
    let label = dataset.label().to_owned();
    if let Some(axes) = dataset.text_attribute("axes")? {
        let is_known = match dataset.rank() {
            3 => axis_order(&axes).is_some(),
            _ => !axes.to_ascii_lowercase().starts_with("x:"),
        };
        if !is_known {
            refuse!(&label, "has the axes {axes:?}, which are not supported; the usual are theta:y:x and y:theta:x");
        }
    }
    let mut part = Part::new(&label, Box::new(dataset));
    if is_sinogram {
        part.split_rows();
    }
    Stack::new(&label, vec![part])
}

/// Flats or darks: their frames, or else the constant that stands for them.
fn reference(file: &Hdf5File, frames_name: &str, value_name: &str, is_sinogram: bool) -> Result<Option<Reference>> {
    if let Some(dataset) = file.find(frames_name)?.filter(|dataset| !dataset.shape().contains(&0)) {
        let stack = frames(dataset, is_sinogram)?;
        // Beamlines write one frame of zeros when they took none.
        if stack.shape()[0] > 1 || stack.mean()?.iter().any(|&value| value != 0.0) {
            return Ok(Some(Reference::Frames(stack)));
        }
    }
    let value = file.find(value_name)?.map(|dataset| single_number(&dataset)).transpose()?;
    Ok(value.map(|value| Reference::Constant(value as f32)))
}

fn stated_angles(file: &Hdf5File, views: usize) -> Result<Option<Vec<Angle>>> {
    let check_count = |dataset: &Dataset, count: f64| {
        if count != views as f64 {
            refuse!(dataset.label(), "gives {count} angles, but there are {views} views");
        }
        Ok(())
    };
    if let Some(theta) = file.find("/exchange/theta")? {
        let numbers = theta.numbers()?;
        check_count(&theta, numbers.len() as f64)?;
        return Ok(Some(numbers.into_iter().map(unit(&theta)?).collect()));
    }
    let setting = |name: &str| file.find(&format!("{ROTATION}/{name}"));
    let Some(step) = setting("rotation_step")? else { return Ok(None) };
    let start = file.require(&format!("{ROTATION}/rotation_start"))?;
    if let Some(count) = setting("num_angles")? {
        check_count(&count, single_number(&count)?)?;
    }
    let degrees = |dataset: &Dataset| Ok(unit(dataset)?(single_number(dataset)?).to_degrees());
    let (start, step) = (degrees(&start)?, degrees(&step)?);
    Ok(Some((0..views).map(|view| Angle::degrees(start + step * view as f64)).collect()))
}

fn unit(angles: &Dataset) -> Result<fn(f64) -> Angle> {
    let units = angles.text_attribute("units")?.unwrap_or_default();
    match units.trim().to_ascii_lowercase().as_str() {
        "" | "deg" | "degree" | "degrees" | "°" => Ok(Angle::degrees),
        "rad" | "radian" | "radians" => Ok(Angle::radians),
        _ => refuse!(angles.label(), "has the units {units:?}, which are neither degrees nor radians"),
    }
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
