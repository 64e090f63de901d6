//! Python's names and numbers as Radonite's types.

use pyo3::prelude::*;
use radonite::io::IfExists;

use crate::error::{Result, invalid};

pub fn choice<T: Copy>(argument: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    let names = || choices.iter().map(|(name, _)| format!("'{name}'")).collect::<Vec<_>>().join(", ");
    let found = choices.iter().find(|(name, _)| *name == given).map(|&(_, value)| value);
    found.ok_or_else(|| invalid(format!("{argument} must be one of {}, but is '{given}'", names())))
}

pub fn if_exists(overwrite: bool) -> IfExists {
    if overwrite { IfExists::Overwrite } else { IfExists::Refuse }
}

/// Those of `count` places that NumPy would take for a number, a slice, a list or a mask.
pub fn indices(given: &Bound<'_, PyAny>, count: usize) -> PyResult<Vec<usize>> {
    let all = given.py().import("numpy")?.call_method1("arange", (count,))?;
    all.get_item(given)?.call_method0("ravel")?.call_method0("tolist")?.extract()
}

/// One number for all axes, or one for each.
pub fn sizes<const AXES: usize>(given: &Bound<'_, PyAny>) -> PyResult<[f64; AXES]> {
    if given.len().is_ok() { given.extract() } else { given.extract().map(|size| [size; AXES]) }
}

/// A dictionary of a function's arguments, as a struct whose fields have their names. An error names the argument.
pub fn named_settings<'py, T>(settings: &Bound<'py, PyAny>) -> PyResult<T>
where
    T: for<'a> FromPyObject<'a, 'py, Error = PyErr>,
{
    let py = settings.py();
    settings.extract().map_err(|error: PyErr| {
        let Some(cause) = error.cause(py) else { return error };
        let field = error.value(py).to_string();
        PyErr::from_type(
            cause.get_type(py),
            format!("{}: {}", field.rsplit('.').next().unwrap_or(&field), cause.value(py)),
        )
    })
}
