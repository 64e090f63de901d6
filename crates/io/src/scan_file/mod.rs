//! The scan file: TOML that names a scan's images and gives its geometry.

mod data;
mod geometry;
mod matrix_text;
mod schema;
mod writing;

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result, refuse};
use crate::measurement::Measurement;
use crate::pattern::beside;
use crate::setup::{CenterChoice, Contents, VolumeChoice};
use crate::{Warning, text};
use schema::{Angles, ScanFile, Versioned};
pub(crate) use writing::{setup_tables, write};

pub(crate) const FORMAT: &str = "scan file";

pub(crate) fn open(path: &Path) -> Result<Contents> {
    let text = text::read(path)?;
    // The version comes first: it explains keys that would otherwise be reported as unknown.
    match parse::<Versioned>(path, &text)?.version {
        Some(1) => {}
        Some(version) => {
            refuse!(Unsupported: path, "is a scan file of version {version}, but only version 1 is supported")
        }
        None => refuse!(path, "needs `version = 1`, above the first [table]"),
    }
    let file: ScanFile = parse(path, &text)?;
    if file.geometry.is_none() {
        refuse!(path, "has no [geometry] table");
    }
    let measurement = file.data.as_ref().map(|data| data::open(path, data)).transpose()?;
    let mut chosen_views = None;
    if let Some((views, measurement)) =
        file.data.as_ref().and_then(|data| data.views.as_ref()).zip(measurement.as_ref())
    {
        let count = measurement.projections.shape()[0];
        let Some(marks) = views.marks(count).filter(|_| !views.is_empty()) else {
            refuse!(path, "`views` is \"{views}\", but must name some of the views 0:{count}");
        };
        chosen_views = Some((0..count).filter(|&view| marks[view]).collect());
    }
    Ok(Contents { chosen_views, ..contents(path, file, measurement)? })
}

/// The same frames with the setup that these tables give. `path` is the input's.
pub(crate) fn restore(own: &Contents, path: &Path, mut tables: toml::Table) -> Result<Contents> {
    tables.insert("version".into(), 1.into());
    let unfit =
        |cause: toml::de::Error| Error::invalid(path, format!("its recorded geometry is damaged: {}", cause.message()));
    let restored = contents(path, tables.try_into().map_err(unfit)?, own.measurement.clone())?;
    let side_files = [&own.side_files[..], &restored.side_files].concat();
    let Contents { trajectory, volume, length_unit, energy_kev, propagation_distance_m, .. } = restored;
    Ok(Contents { trajectory, volume, length_unit, energy_kev, propagation_distance_m, side_files, ..own.clone() })
}

fn contents(path: &Path, file: ScanFile, measurement: Option<Measurement>) -> Result<Contents> {
    let ScanFile { geometry, volume, physics, .. } = file;
    let Some(geometry) = geometry else { refuse!(path, "has no [geometry] table") };
    let angle_list = if let Some(Angles::File(name)) = &geometry.angles { Some(name) } else { None };
    let lists = angle_list.into_iter().chain(&geometry.vectors).chain(&geometry.matrices);
    let side_files = lists.map(|name| beside(path, name)).collect();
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
        warnings: Vec::from_iter((geometry.center == Some(CenterChoice::Auto)).then_some(Warning::NoCenter)),
        energy_kev: positive("energy_kev", physics.energy_kev)?,
        propagation_distance_m: positive("propagation_distance_m", physics.propagation_distance_m)?,
        side_files,
        ..Contents::new(FORMAT, measurement, trajectory)
    })
}

/// Reads a TOML file whole. An error quotes the line.
pub fn read_toml(path: &Path) -> Result<toml::Table> {
    parse(path, &text::read(path)?)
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
