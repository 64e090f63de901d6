use std::path::{Path, PathBuf};
use std::time::Instant;

use radonite::io::Output;
use radonite::pipeline::{Algorithm, Batch, GreyRange, Job, Plan, Ranks, Recipe, Summary};
use radonite_geometry::Span;

use crate::progress::{Progress, goes_on};
use crate::recipe_flags::{RecipeFlags, yields_to_recipe};
use crate::{Result, batch, console, interrupt, values};

#[derive(clap::Args)]
#[command(mut_args(yields_to_recipe))]
pub struct Reconstruct {
    /// Scan files (.toml), or instruments' own: Data Exchange, NeXus, .xtekct, SkyScan .log, .txrm, .pca, .mrc or .par.
    #[arg(required_unless_present_any = ["recipe", "save_recipe"])]
    input: Vec<PathBuf>,
    /// The volume: .tif, slices/z_####.tif, .h5, .zarr, .nrrd, .raw, .vol or .npy; or its middle slice, as .png. In it,
    /// {name} and {folder} stand for each input's.
    #[arg(short, long, required_unless_present = "save_recipe")]
    output: Option<PathBuf>,
    /// Write these settings as a recipe (.toml).
    #[arg(long, value_name = "FILE")]
    save_recipe: Option<PathBuf>,
    /// Also write the middle slice to this PNG.
    #[arg(long, value_name = "PNG", value_parser = values::png_path)]
    preview: Option<PathBuf>,
    /// Also write three middle slices, with a scale bar and a histogram, to this PNG.
    #[arg(long, value_name = "PNG", value_parser = values::png_path)]
    overview: Option<PathBuf>,
    /// Give all the inputs one --range auto.
    #[arg(long)]
    same_range: bool,
    #[command(flatten)]
    form: OutputFlags,
    /// The host memory to stay within, such as 2GiB [default: four fifths of what is free]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    memory: Option<usize>,
    /// Replace outputs that exist.
    #[arg(long)]
    overwrite: bool,
    /// Go on from the slabs or the checkpoint that an interrupted run of the same job left, and pass over finished scans.
    #[arg(long)]
    resume: bool,
    /// Make every doubt about the data or the geometry an error.
    #[arg(long)]
    strict: bool,
    /// Print one JSON object, with the doubts.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: RecipeFlags,
}

#[derive(clap::Args, serde::Serialize)]
struct OutputFlags {
    /// Write unsigned integers of 8 or 16 bits, in place of floats.
    #[arg(long, value_name = "8|16")]
    bits: Option<u32>,
    /// The attenuations that become the least and the greatest integer.
    #[arg(long, value_name = "LOW:HIGH|auto", allow_hyphen_values = true, value_parser = values::grey_range)]
    range: Option<GreyRange>,
    /// Only these slices, from FIRST up to but not including END. Either may be left out.
    #[arg(long, value_name = "FIRST:END")]
    slices: Option<Span>,
    /// Number the files of a stack by their place in the whole volume, not from 0.
    #[arg(long)]
    number_in_volume: bool,
    /// Make a .zarr a pyramid of compressed cubes.
    #[arg(long)]
    pyramid: bool,
}

impl Reconstruct {
    pub fn run(&self, options: Vec<(String, String)>) -> Result {
        let Some(output) = &self.output else { return self.save(&self.recipe()?) };
        let is_batch = self.input.len() > 1 || self.same_range || Batch::is_pattern(output);
        Ranks::join(|ranks| {
            // A batch system's tasks may each have a job of their own.
            let name = Output::of_job(output, values::if_exists(self.overwrite)).and_then(|output| output.full_name());
            let ranks = if is_batch { ranks.if_all_have((&self.input, output)) } else { ranks.if_all_have(name.ok()) }?;
            if is_batch {
                let recipe = self.recipe()?;
                let of_recipe = recipe.file("input").filter(|_| self.input.is_empty()).map(PathBuf::from);
                let inputs: Vec<_> = self.input.iter().cloned().chain(of_recipe).collect();
                if inputs.is_empty() {
                    return Err("the recipe names no scan; give INPUT".into());
                }
                let all = self.batch(output, ranks, options)?;
                (ranks.rank() == 0).then(|| self.save(&recipe)).transpose()?;
                return batch::run(&all, &inputs, self.json);
            }
            let job = self.batch(output, ranks, options).and_then(|batch| Ok(batch.job()?));
            job.and_then(|job| self.run_one(job, output, ranks)).inspect_err(|error| {
                if ranks.count() > 1 {
                    console::note(console::with_flags(format_args!("error in rank {}: {error}", ranks.rank())));
                    ranks.abort();
                }
            })
        })?
    }

    fn recipe(&self) -> Result<Recipe> {
        let input = if let [input] = &self.input[..] { Some(&**input) } else { None };
        Ok(self.flags.recipe(input)?.set_all(&self.form)?)
    }

    fn save(&self, recipe: &Recipe) -> Result {
        Ok(self.save_recipe.iter().try_for_each(|path| recipe.write(path, values::if_exists(self.overwrite)))?)
    }

    fn batch(&self, output: &Path, ranks: Ranks, options: Vec<(String, String)>) -> Result<Batch> {
        let recipe = self.recipe()?;
        let batch = Batch::new(&self.flags.device.open_all(ranks)?, &recipe, output, values::if_exists(self.overwrite));
        let batch =
            batch.options(options).resume(self.resume).strict(self.strict).same_range(self.same_range).ranks(ranks);
        let batch = self.overview.iter().fold(self.preview.iter().fold(batch, Batch::preview), Batch::overview);
        Ok(self.memory.into_iter().fold(batch, Batch::memory_budget))
    }

    fn run_one(&self, job: Job<'_>, output: &Path, ranks: Ranks) -> Result {
        let (start, speaks) = (Instant::now(), ranks.rank() == 0);
        let job = job.resolve()?;
        let is_choosing = speaks && job.algorithm() == Algorithm::Mbir;
        let spinner = is_choosing.then(|| console::spinner("trying strengths on a few slices"));
        let plan = job.plan();
        drop(spinner);
        if speaks {
            job.axis().inspect(|axis| console::note(format_args!("center: {axis}")));
            if let Some(terms) = job.fitted_hardening() {
                console::note(format_args!(
                    "beam hardening: {}",
                    terms.iter().map(f32::to_string).collect::<Vec<_>>().join(",")
                ));
            }
            job.chosen_range().inspect(|[low, high]| console::note(format_args!("range: {low}:{high}")));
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
        speaks.then(|| self.save(&self.recipe()?)).transpose()?;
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
                "output": output.to_string_lossy(),
                "shape": shape,
                "center": job.input().center(),
                "repaired": summary.repaired,
                "range": job.chosen_range(),
                "clipped": summary.clipped,
                "beam_hardening": job.fitted_hardening(),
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
        console::result(format_args!("{}: {shape} voxels in {seconds:.1} s", output.display()))
    }
}

fn run_with_progress(plan: Plan, shows_progress: bool) -> Result<Summary> {
    interrupt::catch();
    let progress = shows_progress.then(|| Progress::new("reconstructing"));
    Ok(plan.run_watched(|status| {
        progress.iter().for_each(|progress| progress.show(status.share()));
        goes_on()
    })?)
}
