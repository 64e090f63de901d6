use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use radonite::io::{Input, Output};
use radonite::ndarray::Array3;
use radonite::{Device, Fbp, Filter, Padding, Window};
use radonite_device::host_array;

use crate::device::DeviceFlags;
use crate::{Result, console};

#[derive(clap::Args)]
pub struct Reconstruct {
    /// A scan file (.toml) or a Data Exchange file.
    input: PathBuf,
    /// The volume, as .npy or .tif; or its middle slice, as .png.
    #[arg(short, long)]
    output: PathBuf,
    /// Also write the middle slice to this PNG.
    #[arg(long, value_name = "PNG", value_parser = png_path)]
    preview: Option<PathBuf>,
    /// Replace outputs that exist.
    #[arg(long)]
    overwrite: bool,
    /// `fbp` is FDK on a cone beam.
    #[arg(long, default_value = "fbp")]
    algorithm: Algorithm,
    /// The column that the axis falls on, counted from the centre of column 0.
    #[arg(long, value_name = "COLUMN", allow_negative_numbers = true)]
    center: Option<f64>,
    /// Only these slices, from FIRST up to but not including END. Either may be left out.
    #[arg(long, value_name = "FIRST:END", value_parser = slices)]
    slices: Option<Range<Option<usize>>>,
    /// The window on the ramp, from the sharpest to the smoothest.
    #[arg(long, default_value = "ramp", value_parser = windows())]
    filter: Window,
    /// Remove frequencies above this share of the highest that the pixels hold.
    #[arg(long, value_name = "SHARE", default_value_t = 1.0)]
    cutoff: f64,
    /// What a row is taken to hold beyond the detector.
    #[arg(long, default_value = "edge", value_parser = PossibleValuesParser::new(["edge", "zero"]).map(padding))]
    padding: Padding,
    #[command(flatten)]
    device: DeviceFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Algorithm {
    Fbp,
}

fn windows() -> impl TypedValueParser<Value = Window> {
    PossibleValuesParser::new(Window::ALL.iter().map(|window| window.name())).try_map(|name| name.parse())
}

fn padding(name: String) -> Padding {
    if name == "zero" { Padding::Zero } else { Padding::Edge }
}

fn slices(text: &str) -> Result<Range<Option<usize>>> {
    let (first, end) = text.split_once(':').ok_or("write it as FIRST:END; 40:41 is slice 40 alone")?;
    let index = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose();
    Ok(index(first)?..index(end)?)
}

fn png_path(text: &str) -> Result<PathBuf> {
    if text.to_lowercase().ends_with(".png") {
        Ok(text.into())
    } else {
        Err("a preview's name must end in .png".into())
    }
}

impl Reconstruct {
    pub fn run(&self) -> Result {
        let start = Instant::now();
        let mut input = Input::open(&self.input)?;
        if let Some(column) = self.center {
            input.set_center(column)?;
        }
        let (scan, mut grid) = (input.scan()?, input.grid()?);
        if let Some(Range { start, end }) = self.slices {
            grid = grid.slices(start.unwrap_or(0)..end.unwrap_or(grid.shape()[0]))?;
        }
        let paths = [Some(&self.output), self.preview.as_ref().filter(|&preview| *preview != self.output)];
        let outputs = paths.into_iter().flatten().map(|path| Ok(Output::new(path, self.overwrite)?));
        let outputs: Vec<Output> = outputs.collect::<Result<_>>()?;

        let device = self.device.open()?;
        console::warn(input.warnings());
        let mut volume = host_array("the volume", grid.shape())?;
        let Algorithm::Fbp = self.algorithm;
        let filter = Filter::new(self.filter).cutoff(self.cutoff).padding(self.padding);
        let fbp = Fbp::builder(&device, &scan, &grid).filter(filter).precision(self.device.precision).build()?;
        console::warn(fbp.warnings());
        let projections = read(&device, &input)?;
        let watcher = console::watcher("reconstructing");
        fbp.run_watched(projections.view().try_into()?, volume.view_mut().try_into()?, watcher)?;
        if !volume.iter().all(|value| value.is_finite()) {
            return Err("the volume overflows 32-bit floats; check the scale of the projections and pixel_size".into());
        }

        outputs.iter().try_for_each(|output| output.write(volume.view(), grid.voxel_size()))?;
        let (shape, seconds) = (console::shape(grid.shape()), start.elapsed().as_secs_f64());
        console::result(format_args!("{}: {shape} voxels in {seconds:.1} s", self.output.display()))
    }
}

fn read(device: &Device, input: &Input) -> Result<Array3<f32>> {
    let bar = console::progress_bar("reading", input.shape()[0]);
    let read = device.in_threads(|| input.read_line_integrals(&|views| bar.set_position(views as u64)))?;
    drop(bar);
    if read.repaired > 0 {
        console::warn([format_args!("repaired {} pixels that had no valid value", read.repaired)]);
    }
    Ok(read.projections)
}
