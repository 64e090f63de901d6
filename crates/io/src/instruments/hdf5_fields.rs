//! Numbers with `units` attributes, as Data Exchange and NeXus store them.

use crate::error::{Result, refuse};
use crate::formats::hdf5::{Dataset, Hdf5File};
use crate::units::AngleUnit;
use crate::{LengthUnit, Warning, text};

/// `None` if the dataset does not say.
pub(super) fn angle_unit(angles: &Dataset) -> Result<Option<AngleUnit>> {
    let units = angles.text_attribute("units")?.unwrap_or_default();
    match units.trim().to_ascii_lowercase().as_str() {
        "" => Ok(None),
        "deg" | "degree" | "degrees" | "°" => Ok(Some(AngleUnit::Degrees)),
        "rad" | "radian" | "radians" => Ok(Some(AngleUnit::Radians)),
        _ => refuse!(angles.label(), "has the units {units:?}, which are neither degrees nor radians"),
    }
}

/// Reads values that a scan can do without, so that a faulty one is a warning and not an error.
pub(super) struct OptionalFields<'a> {
    pub(super) file: &'a Hdf5File,
    /// The group that names are relative to.
    pub(super) base: &'a str,
    pub(super) warnings: &'a mut Vec<Warning>,
}

impl OptionalFields<'_> {
    pub(super) fn number(&mut self, names: &[&str]) -> Option<f64> {
        self.first(names, |value, _| Ok(value))
    }

    pub(super) fn length(&mut self, names: &[&str]) -> Option<(f64, LengthUnit)> {
        self.first(names, |value, units| {
            Ok((positive(value)?, units.parse::<LengthUnit>().map_err(|error| error.to_string())?))
        })
    }

    pub(super) fn metres(&mut self, names: &[&str]) -> Option<f64> {
        self.length(names).map(|(length, unit)| unit.convert(length, LengthUnit::Metre))
    }

    pub(super) fn energy_kev(&mut self, names: &[&str]) -> Option<f64> {
        self.first(names, |value, units| match units.trim().to_ascii_lowercase().as_str() {
            "kev" => positive(value),
            "ev" => positive(value / 1000.0),
            _ => Err(format!("its units, {units:?}, are neither keV nor eV")),
        })
    }

    pub(super) fn seconds(&mut self, names: &[&str]) -> Option<f64> {
        self.first(names, |value, units| match units.trim().to_ascii_lowercase().as_str() {
            "" | "s" | "sec" | "second" | "seconds" => positive(value),
            "ms" => positive(value / 1000.0),
            _ => Err(format!("its units, {units:?}, are neither s nor ms")),
        })
    }

    /// The first of the datasets that exists and whose value and units `convert` accepts.
    fn first<T>(&mut self, names: &[&str], convert: impl Fn(f64, &str) -> Outcome<T>) -> Option<T> {
        names.iter().find_map(|name| {
            let name = format!("{}/{name}", self.base);
            let found = self.file.find(&name).transpose()?;
            let value = found.map_err(|error| error.to_string()).and_then(|dataset| {
                let units = dataset.text_attribute("units").map_err(|error| error.to_string())?;
                convert(steady_value(&dataset)?, &units.unwrap_or_default())
            });
            value.map_err(|why| self.warnings.push(Warning::Assumed(format!("{name} is not used: {why}")))).ok()
        })
    }
}

type Outcome<T> = std::result::Result<T, String>;

fn positive(value: f64) -> Outcome<f64> {
    if value > 0.0 { Ok(value) } else { Err(format!("{value} is not positive")) }
}

/// One number, the same as text, or the mean of one reading for each frame.
fn steady_value(dataset: &Dataset) -> Outcome<f64> {
    if let Some(words) = dataset.text() {
        return text::finite_number(words.trim()).ok_or_else(|| format!("{:?} is not a number", text::excerpt(&words)));
    }
    let numbers = dataset.numbers().map_err(|error| error.to_string())?;
    let first = numbers.first().copied().unwrap_or(f64::NAN);
    let mean = first + numbers.iter().map(|number| number - first).sum::<f64>() / numbers.len() as f64;
    let is_steady = mean.is_finite() && numbers.iter().all(|number| (number - mean).abs() <= 0.01 * mean.abs());
    if is_steady { Ok(mean) } else { Err("it is not one finite number".into()) }
}
