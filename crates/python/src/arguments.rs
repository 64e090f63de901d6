//! Python's names and numbers as Radonite's types.

use pyo3::prelude::*;
use radonite::Beam;

use crate::error::{Result, invalid};

pub fn choice<T: Copy>(argument: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    let names = || choices.iter().map(|(name, _)| format!("'{name}'")).collect::<Vec<_>>().join(", ");
    let found = choices.iter().find(|(name, _)| *name == given).map(|&(_, value)| value);
    found.ok_or_else(|| invalid(format!("{argument} must be one of {}, but is '{given}'", names())))
}

pub fn beam(name: &str) -> Result<Beam> {
    choice("beam", name, &[("parallel", Beam::Parallel), ("cone", Beam::Cone)])
}

/// One number for all axes, or one for each.
pub fn sizes<const AXES: usize>(given: &Bound<'_, PyAny>) -> PyResult<[f64; AXES]> {
    if given.len().is_ok() { given.extract() } else { given.extract().map(|size| [size; AXES]) }
}
