//! A reconstruction from disk to disk.

use std::ops::ControlFlow;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use radonite::io::{IfExists, Output};
use radonite::pipeline::{Job, Recipe};

use crate::arguments::named_settings;
use crate::device::Device;
use crate::error::{Result, log, warn, warn_of};
use crate::interrupt::{abandonable, stoppable};
use crate::recipe::with_settings;

/// What changes how a job runs, but not what it makes.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Running {
    output: PathBuf,
    devices: Vec<Device>,
    memory: Option<usize>,
    overwrite: bool,
    resume: bool,
    strict: bool,
}

#[pyfunction]
pub fn reconstruct(
    py: Python<'_>,
    recipe: Option<PathBuf>,
    keywords: &Bound<'_, PyDict>,
    #[pyo3(from_py_with = named_settings)] running: Running,
) -> Result<()> {
    let recipe = with_settings(recipe.map(Recipe::read).transpose()?.unwrap_or_default(), keywords)?;
    let devices = running.devices.iter().map(|device| device.get().cloned()).collect::<PyResult<Vec<_>>>()?;
    let plan = abandonable(py, move || {
        let if_exists = if running.overwrite { IfExists::Overwrite } else { IfExists::Refuse };
        let job = Job::from_recipe(&devices, &recipe, Output::of_job(&running.output, if_exists)?)?;
        Ok(running
            .memory
            .into_iter()
            .fold(job, Job::memory_budget)
            .resume(running.resume)
            .strict(running.strict)
            .plan()?)
    })?;
    warn_of(py, 2, plan.warnings(), str::to_owned)?;
    log(py, plan.mbir_choices())?;
    let summary = stoppable(py, |must_stop| {
        Ok(plan.run_watched(|_| if must_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })?)
    })?;
    log(py, summary.convergence)?;
    warn_of(py, 2, &summary.warnings(), str::to_owned)?;
    Ok(warn(py, 2, summary.repairs())?)
}
