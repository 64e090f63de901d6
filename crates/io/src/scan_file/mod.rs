//! The scan file: TOML that names a scan's images and gives its geometry.

mod data;
mod geometry;
mod matrix_text;
mod schema;
mod writing;

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result, refuse};
use crate::setup::{Contents, VolumeChoice};
use crate::text;
use schema::{ScanFile, Versioned};
pub(crate) use writing::write;

pub(crate) fn open(path: &Path) -> Result<Contents> {
    let text = text::read(path)?;
    // The version comes first: it explains keys that would otherwise be reported as unknown.
    match parse::<Versioned>(path, &text)?.version {
        Some(1) => {}
        Some(version) => refuse!(path, "is a scan file of version {version}, but only version 1 is supported"),
        None => refuse!(path, "needs `version = 1`, above the first [table]"),
    }
    let ScanFile { data, geometry, volume, physics, .. } = parse(path, &text)?;
    let Some(geometry) = geometry else { refuse!(path, "has no [geometry] table") };

    let measurement = data.map(|data| data::open(path, &data)).transpose()?;
    let data_shape = measurement.as_ref().map(|measurement| measurement.projections.shape());
    let trajectory = geometry::trajectory(path, &geometry, data_shape)?;
    let positive = |key: &str, value: Option<f64>| match value {
        Some(number) if !(number > 0.0 && number.is_finite()) => {
            refuse!(path, "`{key}` must be positive, but is {number:?}")
        }
        _ => Ok(value),
    };
    Ok(Contents {
        volume: VolumeChoice {
            shape: volume.shape.map(|shape| exactly(path, "shape", "[z, y, x]", &shape)).transpose()?,
            voxel_size: volume.voxel_size.map(|size| per_axis(path, "voxel_size", "[z, y, x]", &size)).transpose()?,
            center_xyz: volume.center_xyz.map(|point| exactly(path, "center_xyz", "[x, y, z]", &point)).transpose()?,
        },
        length_unit: geometry.length_unit,
        energy_kev: positive("energy_kev", physics.energy_kev)?,
        propagation_distance_m: positive("propagation_distance_m", physics.propagation_distance_m)?,
        ..Contents::new("scan file", measurement, trajectory)
    })
}

fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|cause| {
        let problem = cause.message();
        let Some(before) = cause.span().and_then(|span| text.get(..span.start)) else {
            return Error::invalid(path, problem);
        };
        let index = before.matches('\n').count();
        let line = text::excerpt(text.lines().nth(index).unwrap_or_default().trim());
        Error::invalid(path, format!("line {} (`{}`): {problem}", index + 1, line.replace(char::is_control, " ")))
    })
}

/// The TOML library drops the items that a fixed array has no room for, so lists are counted here.
fn exactly<T: Copy, const N: usize>(path: &Path, key: &str, form: &str, list: &[T]) -> Result<[T; N]> {
    match list.try_into() {
        Ok(items) => Ok(items),
        Err(_) => refuse!(path, "`{key}` must list {N} numbers, {form}, but lists {}", list.len()),
    }
}

fn per_axis<const N: usize>(path: &Path, key: &str, form: &str, size: &schema::Size) -> Result<[f64; N]> {
    match size {
        schema::Size::Even(size) => Ok([*size; N]),
        schema::Size::PerAxis(sizes) => exactly(path, key, form, sizes),
    }
}
