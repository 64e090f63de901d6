use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use clap::builder::{ArgPredicate, Resettable};
use radonite::io::Output;
use radonite::pipeline::{Algorithm, Job, Plan, Ranks, Recipe, Summary};
use radonite_geometry::Span;

use crate::correction_flags::CorrectionFlags;
use crate::device::DeviceFlags;
use crate::method_flags::MethodFlags;
use crate::scan_flags::ScanFlags;
use crate::{Result, console, interrupt, values};

#[derive(clap::Args)]
#[command(mut_args(yields_to_recipe))]
pub struct Reconstruct {
    /// A scan file (.toml), or an instrument's own: Data Exchange, NeXus, .xtekct, SkyScan .log, .txrm, .pca, .mrc or .par.
    #[arg(required_unless_present = "recipe")]
    input: Option<PathBuf>,
    /// The volume: .tif, slices/z_####.tif, .h5, .zarr, .vol or .npy; or its middle slice, as .png.
    #[arg(short, long)]
    output: PathBuf,
    /// Take the settings from a recipe (.toml), or from an earlier output. INPUT and other flags replace its own.
    #[arg(long, value_name = "FILE")]
    recipe: Option<PathBuf>,
    /// Return these settings of the recipe to their defaults.
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', requires = "recipe")]
    unset: Vec<String>,
    /// Also write the middle slice to this PNG.
    #[arg(long, value_name = "PNG", value_parser = values::png_path)]
    preview: Option<PathBuf>,
    #[command(flatten)]
    form: OutputFlags,
    /// The host memory to stay within, such as 2GiB [default: four fifths of what is free]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    memory: Option<usize>,
    /// Replace outputs that exist.
    #[arg(long)]
    overwrite: bool,
    /// Go on from the slabs or the checkpoint that an interrupted run of the same job left.
    #[arg(long)]
    resume: bool,
    /// Make every doubt about the data or the geometry an error.
    #[arg(long)]
    strict: bool,
    /// Print one JSON object, with the doubts.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    method: MethodFlags,
    #[command(flatten)]
    scan: ScanFlags,
    #[command(flatten)]
    corrections: CorrectionFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

#[derive(clap::Args, serde::Serialize)]
struct OutputFlags {
    /// Write unsigned integers of 8 or 16 bits, in place of floats.
    #[arg(long, value_name = "8|16")]
    bits: Option<u32>,
    /// The attenuations that become the least and the greatest integer.
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true, value_parser = values::numbers::<2>)]
    range: Option<[f64; 2]>,
    /// Only these slices, from FIRST up to but not including END. Either may be left out.
    #[arg(long, value_name = "FIRST:END")]
    slices: Option<Span>,
}

fn yields_to_recipe(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "algorithm" | "precision" => flag.default_value_if("recipe", ArgPredicate::IsPresent, Resettable::Reset),
        _ => flag,
    }
}

impl Reconstruct {
    pub fn run(&self, options: Vec<(String, String)>) -> Result {
        Ranks::join(|ranks| {
            // A batch system's tasks may each have a job of their own.
            let output = Output::of_job(&self.output, values::if_exists(self.overwrite));
            let ranks = ranks.if_all_have(output.and_then(|output| output.full_name()).ok())?;
            self.run_as(ranks, options).inspect_err(|error| {
                if ranks.count() > 1 {
                    console::note(console::with_flags(format_args!("error in rank {}: {error}", ranks.rank())));
                    ranks.abort();
                }
            })
        })?
    }

    fn recipe(&self) -> Result<Recipe> {
        let mut recipe = self.recipe.as_ref().map(Recipe::read).transpose()?.unwrap_or_default();
        for name in &self.unset {
            recipe = recipe.unset(name)?;
        }
        recipe = recipe.set_all(&self.scan)?.set_all(&self.corrections)?.set_all(&self.method)?.set_all(&self.form)?;
        if let Some(precision) = self.device.precision {
            recipe = recipe.set("precision", precision)?;
        }
        for (name, path) in [("input", self.input.as_deref())].into_iter().chain(self.method.files()) {
            if let Some(path) = path {
                recipe = recipe.set_file(name, path)?;
            }
        }
        Ok(recipe)
    }

    fn job(&self, ranks: Ranks, options: Vec<(String, String)>) -> Result<Job<'static>> {
        let open = |path: &PathBuf| -> Result<_> {
            Ok(Output::of_job(path, values::if_exists(self.overwrite))?.options(options.clone()))
        };
        let (recipe, output) = (self.recipe()?, open(&self.output)?);
        let preview = self.preview.as_ref().filter(|&preview| *preview != self.output).map(open).transpose()?;
        let job = Job::from_recipe(&self.device.open_all(ranks)?, &recipe, output)?
            .resume(self.resume)
            .strict(self.strict)
            .ranks(ranks);
        let job = preview.into_iter().fold(job, Job::also_write);
        Ok(self.memory.into_iter().fold(job, Job::memory_budget))
    }

    fn run_as(&self, ranks: Ranks, options: Vec<(String, String)>) -> Result {
        let (start, speaks) = (Instant::now(), ranks.rank() == 0);
        let job = self.job(ranks, options)?.resolve()?;
        let is_choosing = speaks && job.algorithm() == Algorithm::Mbir;
        let spinner = is_choosing.then(|| console::spinner("trying strengths on a few slices"));
        let plan = job.plan();
        drop(spinner);
        if speaks {
            job.axis().inspect(|axis| console::note(format_args!("center: {axis}")));
            // The input's warnings may explain a refusal.
            let before_refusal = |_| if self.strict { Vec::new() } else { job.warnings() };
            console::warn(plan.as_ref().map_or_else(before_refusal, |plan| plan.warnings().to_vec()));
            if let Some(note) = job.input().unused_pixel_note() {
                console::note(console::with_flags(format_args!("note: the file states a pixel of {note}")));
            }
            plan.iter().for_each(|plan| console::note(format_args!("plan: {plan}")));
            for choices in plan.iter().filter_map(Plan::mbir_choices) {
                console::note(format_args!("mbir: {choices}"));
            }
            for slices in plan.iter().filter_map(Plan::slices_with_halo) {
                console::note(format_args!("note: --halo 8 would give a quicker preview, from {slices} slices"));
            }
            for model in plan.iter().filter_map(Plan::quicker_projector) {
                console::note(format_args!("note: --projector {model} would be much quicker on this scan"));
            }
        }
        let plan = plan?;
        let (shape, doubts, choices) = (plan.shape(), plan.warnings().to_vec(), plan.mbir_choices());
        let summary = run_with_progress(plan, speaks)?;
        if !speaks {
            return Ok(());
        }
        if self.resume && summary.convergence.is_none_or(|end| end.resumed_steps == 0) {
            console::note(format_args!(
                "resumed: {} of {} slices were finished already",
                summary.resumed_slices, shape[0]
            ));
        }
        summary.convergence.inspect(|convergence| console::note(format_args!("solver: {convergence}")));
        console::warn(summary.warnings());
        console::warn(summary.repairs());
        let seconds = start.elapsed().as_secs_f64();
        if self.json {
            return console::result(serde_json::json!({
                "output": self.output.to_string_lossy(),
                "shape": shape,
                "center": job.input().center(),
                "repaired": summary.repaired,
                "seconds": seconds,
                "solver": summary.convergence.map(|end| serde_json::json!({
                    "iterations": end.steps,
                    "residual": end.residual,
                    "stop": format!("{:?}", end.stop).to_lowercase(),
                })),
                "mbir": choices,
                "doubts": console::doubts(&[doubts, summary.warnings()].concat()),
            }));
        }
        let shape = console::shape(shape);
        console::result(format_args!("{}: {shape} voxels in {seconds:.1} s", self.output.display()))
    }
}

fn run_with_progress(plan: Plan, shows_bar: bool) -> Result<Summary> {
    interrupt::catch();
    let bar = shows_bar.then(|| console::progress_bar("reconstructing"));
    Ok(plan.run_watched(|status| {
        if let Some(bar) = &bar {
            bar.update(|state| {
                state.set_len(status.total as u64);
                state.set_pos(status.done as u64);
            });
        }
        if interrupt::is_asked_to_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?)
}
