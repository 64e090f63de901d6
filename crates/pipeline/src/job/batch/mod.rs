//! Many scans with one recipe.

mod naming;
mod outcome;
mod running;

use std::path::PathBuf;

use radonite_device::Device;
use radonite_io::{IfExists, Output};

pub use self::outcome::{Event, Outcome};
use super::Job;
use crate::error::Result;
use crate::ranks::Ranks;
use crate::recipe::Recipe;

/// Many scans with one recipe. The next is checked and read while the last is written, and one that fails stops no other.
///
/// In the outputs' names, `{name}` stands for an input's name without its ending, and `{folder}` for that of its folder.
///
/// ```no_run
/// # use {radonite_device::Device, radonite_io::IfExists, radonite_pipeline::{Batch, Recipe}};
/// let recipe = Recipe::new().set("bits", 16)?.set("range", "auto")?;
/// let batch = Batch::new(&[Device::auto()?], &recipe, "out/{name}.tif", IfExists::Refuse).same_range(true);
/// for outcome in batch.run(["a.h5", "b.h5"])? {
///     println!("{outcome}");
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Batch {
    devices: Vec<Device>,
    recipe: Recipe,
    output: PathBuf,
    preview: Option<PathBuf>,
    overview: Option<PathBuf>,
    if_exists: IfExists,
    options: Vec<(String, String)>,
    memory: Option<usize>,
    resume: bool,
    strict: bool,
    same_range: bool,
    ranks: Ranks,
}

impl Batch {
    /// The folders that `output` names are made as they are needed.
    pub fn new(devices: &[Device], recipe: &Recipe, output: impl Into<PathBuf>, if_exists: IfExists) -> Self {
        let (preview, overview, options, memory, resume, strict, same_range, ranks) = Default::default();
        let (devices, recipe, output) = (devices.into(), recipe.clone(), output.into());
        Self {
            devices,
            recipe,
            output,
            preview,
            overview,
            if_exists,
            options,
            memory,
            resume,
            strict,
            same_range,
            ranks,
        }
    }

    /// Also writes each volume's middle slice to a PNG of this name.
    pub fn preview(self, name: impl Into<PathBuf>) -> Self {
        Self { preview: Some(name.into()), ..self }
    }

    /// Also writes each volume's [overview](Output::overview) to a PNG of this name.
    pub fn overview(self, name: impl Into<PathBuf>) -> Self {
        Self { overview: Some(name.into()), ..self }
    }

    /// As [`Job::memory_budget`], for the whole batch.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Passes over the scans that an earlier batch finished with the same settings, and goes on with any that it began.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    /// As [`Job::strict`].
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// With a `range` of `"auto"`, gives all the volumes one range that suits every scan.
    pub fn same_range(self, same_range: bool) -> Self {
        Self { same_range, ..self }
    }

    /// Deals the scans out among processes. Each gets the outcomes of its own.
    pub fn ranks(self, ranks: Ranks) -> Self {
        Self { ranks, ..self }
    }
}

/// For the front ends, which take one scan and many by the same options.
#[doc(hidden)]
impl Batch {
    pub fn options(self, options: Vec<(String, String)>) -> Self {
        Self { options, ..self }
    }

    /// That of the recipe's own input.
    pub fn job(&self) -> Result<Job<'static>> {
        self.named().job_as_named()
    }

    fn job_as_named(&self) -> Result<Job<'static>> {
        let open =
            |path: &PathBuf| -> Result<_> { Ok(Output::of_job(path, self.if_exists)?.options(self.options.clone())) };
        let main = open(&self.output)?;
        let preview = self.preview.as_ref().filter(|&preview| *preview != self.output).map(open).transpose()?;
        let overview = self.overview.as_ref().map(open).transpose()?.map(Output::overview).transpose()?;
        let job = Job::from_recipe(&self.devices, &self.recipe, main)?
            .resume(self.resume)
            .strict(self.strict)
            .ranks(self.ranks);
        let job = preview.into_iter().chain(overview).fold(job, Job::also_write);
        Ok(self.memory.into_iter().fold(job, Job::memory_budget))
    }
}
