//! Python's keywords as a recipe.

use std::path::PathBuf;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PySlice};
use radonite::io::Overrides;
use radonite::pipeline::{Recipe, Settings};
use toml::Value;

use crate::error::{Result, with_keywords};

/// The recipe with each keyword set. `None` returns one to its default.
pub fn with_settings(mut recipe: Recipe, keywords: &Bound<'_, PyDict>) -> Result<Recipe> {
    for (name, given) in keywords {
        let name: String = name.extract()?;
        let named =
            |error: PyErr| PyErr::from_type(error.get_type(given.py()), format!("{name}: {}", error.value(given.py())));
        let changed = if given.is_none() {
            recipe.unset(&name)
        } else if Recipe::names_a_file(&name) {
            recipe.set_file(&name, &given.extract::<PathBuf>().map_err(named)?)
        } else {
            recipe.set(&name, value_of(&given).map_err(named)?)
        };
        recipe = match changed {
            Err(error) if is_type_error(&error.to_string()) => Err(PyTypeError::new_err(with_keywords(error)))?,
            other => other?,
        };
    }
    Ok(recipe)
}

/// The keywords of a call that takes arrays in place of files.
pub fn settings_of(keywords: &Bound<'_, PyDict>) -> Result<Settings> {
    Ok(with_settings(Recipe::new(), keywords)?.settings().clone())
}

/// Those that replace what an input's file says. Any other is an error.
pub fn overrides_of(keywords: &Bound<'_, PyDict>) -> Result<Overrides> {
    let known = serde_json::to_value(Overrides::default()).unwrap_or_default();
    if let Some(name) = keywords.keys().iter().map(|name| name.to_string()).find(|name| known.get(name).is_none()) {
        Err(PyTypeError::new_err(format!("{name} is no setting of an input's geometry or views")))?;
    }
    Ok(settings_of(keywords)?.overrides)
}

/// As for a call of any Python function, a keyword that is unknown is one too.
fn is_type_error(message: &str) -> bool {
    message.contains("invalid type") || message.starts_with("a recipe has no setting")
}

fn value_of(given: &Bound<'_, PyAny>) -> PyResult<Value> {
    if let Ok(text) = given.extract::<String>() {
        return Ok(text.into());
    } else if given.len().is_err() {
        return single_value(given);
    }
    let items = given.try_iter()?.collect::<PyResult<Vec<_>>>()?;
    let values = items.iter().map(single_value).collect::<PyResult<Vec<_>>>()?;
    if !items.is_empty() && items.iter().all(|item| item.is_instance_of::<PySlice>()) {
        return Ok(values.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",").into());
    }
    Ok(values.into())
}

fn single_value(given: &Bound<'_, PyAny>) -> PyResult<Value> {
    if let Ok(switch) = given.extract::<bool>() {
        Ok(switch.into())
    } else if given.is_instance_of::<PySlice>() {
        span_of(given)
    } else if let Ok(whole) = given.extract::<i64>() {
        Ok(whole.into())
    } else if given.extract::<u64>().is_ok() {
        // A count that is meant as "no limit".
        Ok(i64::MAX.into())
    } else {
        given.extract::<f64>().map(Value::from)
    }
}

/// `slice(2, 5)` as "2:5".
fn span_of(slice: &Bound<'_, PyAny>) -> PyResult<Value> {
    let part = |name: &str| slice.getattr(name)?.extract::<Option<i64>>();
    let step = part("step")?.filter(|&step| step != 1).map(|step| format!(":{step}")).unwrap_or_default();
    let [first, end] = [part("start")?, part("stop")?].map(|index| index.map(|at| at.to_string()).unwrap_or_default());
    Ok(format!("{first}:{end}{step}").into())
}
