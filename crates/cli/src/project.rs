use std::path::PathBuf;

use radonite::io::{ArrayFile, Input, Output};
use radonite::pipeline::{Ranks, SplitProjector};
use radonite::{Array, LinearOperator, ProjectorModel, Store};

use crate::device::DeviceFlags;
use crate::{Result, console, values};

#[derive(clap::Args)]
pub struct Project {
    /// Attenuation per unit length, as [z, y, x]: .npy, .tif or .h5.
    volume: PathBuf,
    /// The geometry: a scan file (.toml), or an instrument's own. It also gives the voxel size.
    #[arg(long)]
    scan: PathBuf,
    /// The line integrals, as [view, row, column]: .npy, .tif, views/p_####.tif, .h5 or .zarr.
    #[arg(short, long)]
    output: PathBuf,
    /// The model of the rays; `auto` is the quickest that can serve [default: joseph]
    #[arg(long, value_parser = values::one_of(ProjectorModel::ALL, ProjectorModel::name))]
    projector: Option<ProjectorModel>,
    /// Make each pixel the mean of N × N rays.
    #[arg(long, value_name = "N", default_value_t = 1)]
    supersampling: usize,
    /// Replace an output that exists.
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    device: DeviceFlags,
}

impl Project {
    pub fn run(&self, options: Vec<(String, String)>) -> Result {
        let input = Input::open(&self.scan)?;
        let mut output = Output::new(&self.output, values::if_exists(self.overwrite))?.options(options);
        let volume = ArrayFile::open(&self.volume)?;
        output.check_spares(volume.files().chain(input.files()?))?;
        if let Some(unit) = input.length_unit() {
            output = output.length_unit(unit);
        }
        let (scan, volume) = (input.scan()?, volume.read_all()?);
        if let Some((index, value)) = volume.indexed_iter().find(|(_, value)| !value.is_finite()) {
            return Err(format!("{}: voxel {index:?} is {value}", self.volume.display()).into());
        }
        console::warn(input.warnings());
        console::warn(scan.warnings());
        let devices = self.device.open_all(Ranks::default())?;
        let projector = SplitProjector::builder(&devices, &scan, &input.grid_of(volume.dim().into())?)
            .model(self.projector.unwrap_or_default())
            .precision(self.device.precision())
            .detector_supersampling(self.supersampling)
            .build()?;
        let mut projections = Array::zeros(projector.device(), scan.shape())?;
        projector.apply(&Array::adopt(projector.device(), volume)?, &mut projections, Store::Set)?;
        if !projections.sum()?.is_finite() {
            return Err("the projections overflow 32-bit floats; check the scale of the volume and voxel_size".into());
        } else if projections.largest_magnitude()? == 0.0 {
            console::warn(["every line integral is zero: the volume is empty, or lies outside the beam"]);
        }
        let [row, column] = input.pixel_size().unwrap_or([1.0; 2]);
        output.write(projections.view().as_host()?, [1.0, row, column])?;
        console::result(format_args!("{}: {} line integrals", self.output.display(), console::shape(scan.shape())))
    }
}
