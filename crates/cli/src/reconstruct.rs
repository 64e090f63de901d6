use std::ops::{Bound, ControlFlow};
use std::path::PathBuf;
use std::time::Instant;

use radonite::Device;
use radonite::io::{Input, Output};
use radonite::pipeline::{Job, Ranks};

use crate::correction_flags::CorrectionFlags;
use crate::device::DeviceFlags;
use crate::method_flags::MethodFlags;
use crate::scan_flags::ScanFlags;
use crate::values::{self, Part};
use crate::{Result, console, interrupt, record};

#[derive(clap::Args)]
pub struct Reconstruct {
    /// A scan file (.toml), or an instrument's own: Data Exchange, NeXus, .xtekct, SkyScan .log or PyHST .par.
    input: PathBuf,
    /// The volume: .tif, slices/z_####.tif, .h5, .zarr, .vol or .npy; or its middle slice, as .png.
    #[arg(short, long)]
    output: PathBuf,
    /// Also write the middle slice to this PNG.
    #[arg(long, value_name = "PNG", value_parser = values::png_path)]
    preview: Option<PathBuf>,
    /// Write unsigned integers of 8 or 16 bits, in place of floats.
    #[arg(long, value_name = "8|16", requires = "range")]
    bits: Option<u32>,
    /// The attenuations that become the least and the greatest integer.
    #[arg(long, value_name = "LOW:HIGH", requires = "bits", allow_hyphen_values = true, value_parser = values::numbers::<2>)]
    range: Option<[f64; 2]>,
    /// Only these slices, from FIRST up to but not including END. Either may be left out.
    #[arg(long, value_name = "FIRST:END", value_parser = values::part)]
    slices: Option<Part>,
    /// The host memory to stay within, such as 2GiB [default: four fifths of what is free]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    memory: Option<usize>,
    /// Replace outputs that exist.
    #[arg(long)]
    overwrite: bool,
    /// Go on from the slabs that an interrupted run of the same command finished.
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    method: MethodFlags,
    #[command(flatten)]
    scan: ScanFlags,
    #[command(flatten)]
    corrections: CorrectionFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

impl Reconstruct {
    pub fn run(&self, options: Vec<(String, String)>) -> Result {
        Ranks::join(|ranks| {
            self.run_as(ranks, options).inspect_err(|error| {
                if ranks.count() > 1 {
                    console::note(format_args!("error in rank {}: {error}", ranks.rank()));
                    ranks.abort();
                }
            })
        })?
    }

    fn job<'a>(&self, devices: &[Device], input: &'a Input, output: Output, ranks: Ranks) -> Result<Job<'a>> {
        let Part(first, end) = self.slices.unwrap_or(Part(0, None));
        let job = Job::new(devices, input, output)
            .method(self.method.method()?.precision(self.device.precision))
            .corrections(self.corrections.corrections(input)?)
            .interpolate_flats(self.corrections.interpolate_flats)
            .slices((Bound::Included(first), end.map_or(Bound::Unbounded, Bound::Excluded)))
            .resume(self.resume)
            .ranks(ranks);
        Ok(self.memory.into_iter().fold(job, Job::memory_budget))
    }

    fn run_as(&self, ranks: Ranks, mut options: Vec<(String, String)>) -> Result {
        let (start, speaks) = (Instant::now(), ranks.rank() == 0);
        let mut input = self.scan.open(&self.input)?;
        let mut output = Output::new(&self.output, values::if_exists(self.overwrite))?;
        if let Some((bits, range)) = self.bits.zip(self.range) {
            output = output.integers(bits, range)?;
            if speaks && self.output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npy")) {
                console::warn(["a .npy file has no place for --range, so it will hold the integers alone"]);
            }
        }
        let preview = self.preview.as_ref().filter(|&preview| *preview != self.output);
        let preview = preview.map(|path| Output::new(path, values::if_exists(self.overwrite))).transpose()?;
        let devices = self.device.open_all(ranks)?;
        if self.scan.wants_axis(&input) {
            let earlier = if self.resume { output.partial_options()? } else { Vec::new() };
            let mut axis = record::restore_axis(&earlier, &mut input)?;
            if axis.is_empty() {
                self.job(&devices, &input, output.clone(), ranks)?.check_before_finding_axis()?;
                let report = self.scan.place_axis(&devices[0], &mut input)?;
                speaks.then(|| console::note(report));
                axis = record::axis(&input);
            } else if let Some(center) = input.center().filter(|_| speaks) {
                console::note(format_args!("center: kept at column {center:.3}, where the first run found it"));
            }
            options.extend(axis);
        }

        let job = self.job(&devices, &input, output.options(options.clone()), ranks)?;
        speaks.then(|| console::warn(input.warnings()));
        let plan =
            preview.into_iter().fold(job, |job, preview| job.also_write(preview.options(options.clone()))).plan()?;
        let shape = plan.shape();
        if speaks {
            console::warn(plan.warnings());
            console::note(format_args!("plan: {plan}"));
        }

        interrupt::catch();
        let bar = speaks.then(|| console::progress_bar("reconstructing"));
        let summary = plan.run_watched(|status| {
            bar.iter().for_each(|bar| {
                bar.update(|state| {
                    state.set_len(status.total as u64);
                    state.set_pos(status.done as u64);
                })
            });
            if interrupt::is_asked_to_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let Some(bar) = bar else { return Ok(()) };
        drop(bar);
        if self.resume {
            console::note(format_args!(
                "resumed: {} of {} slices were finished already",
                summary.resumed_slices, shape[0]
            ));
        }
        if summary.repaired > 0 {
            let at_most = if summary.repaired_is_upper_bound { "up to " } else { "" };
            console::warn([format_args!("repaired {at_most}{} pixels that had no valid value", summary.repaired)]);
        }
        let (shape, seconds) = (console::shape(shape), start.elapsed().as_secs_f64());
        console::result(format_args!("{}: {shape} voxels in {seconds:.1} s", self.output.display()))
    }
}
