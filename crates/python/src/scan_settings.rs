//! The keywords of a circular scan.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use radonite::{Angle, CircularScan};

use crate::arguments::sizes;

/// `[rows, columns]`, and whether it was given as the columns of a 2D scan.
pub fn detector_shape(given: &Bound<'_, PyAny>) -> PyResult<([usize; 2], bool)> {
    if given.len().is_ok() { Ok((given.extract()?, false)) } else { Ok(([1, given.extract()?], true)) }
}

/// Sets each keyword, and says whether the angles were among them.
pub fn change(scan: &mut CircularScan, keywords: Option<&Bound<'_, PyDict>>) -> PyResult<bool> {
    let mut lists_of_angles = 0;
    for (name, value) in keywords.into_iter().flatten() {
        let (name, py): (String, _) = (name.extract()?, value.py());
        if matches!(&*name, "degrees" | "radians") {
            if value.is_none() {
                continue;
            }
            lists_of_angles += 1;
        }
        set(scan, &name, &value)
            .map_err(|error| PyErr::from_type(error.get_type(py), format!("{name}: {}", error.value(py))))?;
    }
    if lists_of_angles > 1 { Err(angles_needed()) } else { Ok(lists_of_angles == 1) }
}

pub fn angles_needed() -> PyErr {
    PyTypeError::new_err("give the angles as either degrees= or radians=")
}

fn set(scan: &mut CircularScan, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
    let degrees = || value.extract().map(Angle::degrees);
    match name {
        "degrees" => *scan = scan.clone().angles(value.extract::<Vec<f64>>()?.into_iter().map(Angle::degrees)),
        "radians" => *scan = scan.clone().angles(value.extract::<Vec<f64>>()?.into_iter().map(Angle::radians)),
        "detector_shape" => scan.detector.shape = detector_shape(value)?.0,
        "pixel_size" => scan.detector.pixel_size = sizes(value)?,
        "source_to_axis" => scan.source_to_axis = value.extract()?,
        "source_to_detector" => scan.source_to_detector = value.extract()?,
        "center" => scan.center = value.extract()?,
        "central_row" => scan.central_row = value.extract()?,
        "detector_roll_degrees" => scan.detector_roll = degrees()?,
        "detector_tilt_degrees" => scan.detector_tilt = degrees()?,
        "detector_yaw_degrees" => scan.detector_yaw = degrees()?,
        "detector_radius" => scan.detector_radius = value.extract()?,
        "center_shifts" => scan.center_shifts = value.extract()?,
        "central_row_shifts" => scan.central_row_shifts = value.extract()?,
        "rise_per_turn" => scan.rise_per_turn = value.extract()?,
        "tilt_degrees" => scan.tilt = degrees()?,
        _ => return Err(PyTypeError::new_err("a scan has no such setting")),
    }
    Ok(())
}

/// Those that are given, but for the angles.
pub fn keywords<'py>(py: Python<'py>, scan: &CircularScan) -> PyResult<Bound<'py, PyDict>> {
    let (all, unless_zero) = (PyDict::new(py), |value: f64| (value != 0.0).then_some(value));
    all.set_item("pixel_size", <(f64, f64)>::from(scan.detector.pixel_size))?;
    let numbers = [
        ("source_to_axis", scan.source_to_axis),
        ("source_to_detector", scan.source_to_detector),
        ("center", scan.center),
        ("central_row", scan.central_row),
        ("detector_roll_degrees", unless_zero(scan.detector_roll.to_degrees())),
        ("detector_tilt_degrees", unless_zero(scan.detector_tilt.to_degrees())),
        ("detector_yaw_degrees", unless_zero(scan.detector_yaw.to_degrees())),
        ("detector_radius", scan.detector_radius),
        ("rise_per_turn", unless_zero(scan.rise_per_turn)),
        ("tilt_degrees", unless_zero(scan.tilt.to_degrees())),
    ];
    numbers.into_iter().try_for_each(|(name, value)| value.map_or(Ok(()), |value| all.set_item(name, value)))?;
    for (name, shifts) in [("center_shifts", &scan.center_shifts), ("central_row_shifts", &scan.central_row_shifts)] {
        shifts.iter().try_for_each(|shifts| all.set_item(name, numpy::PyArray1::from_slice(py, shifts)))?;
    }
    Ok(all)
}
