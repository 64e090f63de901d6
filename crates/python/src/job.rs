//! Reconstructions from disk to disk.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use radonite::pipeline::{Batch, Event, Recipe};

use crate::arguments::{if_exists, named_settings};
use crate::device::Device;
use crate::error::{Result, log, warn, warn_of, with_keywords};
use crate::interrupt::{abandonable, stoppable};
use crate::recipe::with_settings;

/// What changes how a job runs, but not what it makes.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Running {
    output: PathBuf,
    preview: Option<PathBuf>,
    overview: Option<PathBuf>,
    devices: Vec<Device>,
    memory: Option<usize>,
    overwrite: bool,
    resume: bool,
    strict: bool,
    progress: Option<Py<PyAny>>,
}

impl Running {
    fn batch(&self, recipe: &Recipe) -> Result<Batch> {
        let devices = self.devices.iter().map(|device| device.get().cloned()).collect::<PyResult<Vec<_>>>()?;
        let batch = Batch::new(&devices, recipe, &self.output, if_exists(self.overwrite))
            .resume(self.resume)
            .strict(self.strict);
        let batch = self.overview.iter().fold(self.preview.iter().fold(batch, Batch::preview), Batch::overview);
        Ok(self.memory.into_iter().fold(batch, Batch::memory_budget))
    }
}

pub fn recipe_of(file: Option<PathBuf>, keywords: &Bound<'_, PyDict>) -> Result<Recipe> {
    with_settings(file.map(Recipe::read).transpose()?.unwrap_or_default(), keywords)
}

#[pyfunction]
pub fn reconstruct(
    py: Python<'_>,
    recipe: Option<PathBuf>,
    keywords: &Bound<'_, PyDict>,
    #[pyo3(from_py_with = named_settings)] running: Running,
) -> Result<()> {
    let batch = running.batch(&recipe_of(recipe, keywords)?)?;
    let (plan, job) = abandonable(py, move || {
        let job = batch.job()?.resolve()?;
        Ok((job.plan()?, job))
    })?;
    warn_of(py, 2, plan.warnings(), str::to_owned)?;
    log(py, job.fitted_hardening().map(|terms| format!("beam hardening: {terms:?}")))?;
    log(py, job.chosen_range().map(|range| format!("range: {range:?}")))?;
    log(py, plan.mbir_choices())?;
    let summary =
        stoppable(py, running.progress.as_ref(), |tell| Ok(plan.run_watched(|status| tell(status.share()))?))?;
    log(py, summary.convergence)?;
    warn_of(py, 2, &summary.warnings(), str::to_owned)?;
    Ok(warn(py, 2, summary.repairs())?)
}

/// Gives the outcomes as JSON.
#[pyfunction]
pub fn reconstruct_batch(
    py: Python<'_>,
    inputs: Vec<PathBuf>,
    same_range: bool,
    recipe: Option<PathBuf>,
    keywords: &Bound<'_, PyDict>,
    #[pyo3(from_py_with = named_settings)] running: Running,
) -> Result<String> {
    let batch = running.batch(&recipe_of(recipe, keywords)?)?.same_range(same_range);
    let outcomes = stoppable(py, running.progress.as_ref(), |tell| {
        Ok(batch.run_watched(&inputs, |event| match event {
            Event::Running(index, status) => tell((index as f64 + status.share()) / inputs.len() as f64),
            _ => tell(0.0),
        })?)
    })?;
    let has_news = |outcome: &&radonite::pipeline::Outcome| {
        outcome.error.is_some() || !(outcome.is_skipped || outcome.warnings.is_empty())
    };
    warn(py, 2, outcomes.iter().filter(has_news))?;
    Ok(outcomes
        .iter()
        .map(|outcome| outcome.json(&|message| with_keywords(message)))
        .collect::<serde_json::Value>()
        .to_string())
}

#[pyfunction]
pub fn save_recipe(
    path: PathBuf,
    overwrite: bool,
    recipe: Option<PathBuf>,
    keywords: &Bound<'_, PyDict>,
) -> Result<()> {
    Ok(recipe_of(recipe, keywords)?.write(path, if_exists(overwrite))?)
}

/// The `radonite` command.
#[pyfunction]
pub fn command(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
    radonite_device::cuda::look_for_cufft_in(crate::device::package_folders(py)?);
    Ok(py.detach(|| radonite_cli::run(arguments)))
}
