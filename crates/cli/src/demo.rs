use std::path::{Path, PathBuf};
use std::time::Instant;

use radonite::io::{IfExists, Output};
use radonite::ndarray::{Array3, Zip};
use radonite::{Angle, Detector, Fbp, Phantom, Scan};

use crate::device::DeviceFlags;
use crate::{Result, console};

const SIDE: usize = 192;
const VIEWS: usize = 300;

#[derive(clap::Args)]
pub struct Demo {
    /// The folder for the picture. It is made if need be, and nothing in it is overwritten.
    #[arg(short, long, value_name = "DIR", default_value = "demo")]
    output: PathBuf,
    #[command(flatten)]
    device: DeviceFlags,
}

impl Demo {
    pub fn run(&self) -> Result {
        let device = self.device.open()?;
        std::fs::create_dir_all(&self.output)
            .map_err(|error| format!("cannot make the folder {}: {error}", self.output.display()))?;
        let path = unused_name(&self.output);
        let picture = Output::new(&path, IfExists::Refuse)?;

        let scan = Scan::cone(Detector::new(SIDE, SIDE).pixel_size(1.5), Angle::evenly(VIEWS, Angle::degrees(360.0)))
            .source_to_axis(1000.0)
            .source_to_detector(1500.0)
            .build()?;
        let (grid, head) = (scan.default_grid(), Phantom::shepp_logan(SIDE as f64 / 2.0)?);
        let (projections, truth) = device.in_threads(|| (head.project(&scan), head.sample(&grid)));
        let (projections, truth) = (projections?, truth?);
        let fbp = Fbp::builder(&device, &scan, &grid).precision(self.device.precision()).build()?;
        let start = Instant::now();
        let volume = fbp.run(projections.view())?;
        let seconds = start.elapsed().as_secs_f64();
        picture.write(volume.view(), grid.voxel_size())?;

        console::result(format_args!("FDK of a Shepp-Logan head: {VIEWS} views of {SIDE}² to {SIDE}³ voxels"))?;
        console::result(format_args!(
            "error:   {:.4} mean absolute, with the skull at 1",
            mean_error(&volume, &truth)
        ))?;
        let gups = (VIEWS * volume.len()) as f64 / seconds / 1e9;
        console::result(format_args!(
            "speed:   {:.0} ms, {gups:.1} GUPS (billion voxel updates a second)",
            seconds * 1e3
        ))?;
        console::result(format_args!("picture: {}", path.display()))
    }
}

fn unused_name(folder: &Path) -> PathBuf {
    let numbered = (2u32..).map(|number| folder.join(format!("slice-{number}.png")));
    let mut names = std::iter::once(folder.join("slice.png")).chain(numbered);
    names.find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
}

/// Over the voxels inside the head.
fn mean_error(volume: &Array3<f32>, truth: &Array3<f32>) -> f64 {
    let (sum, count) = Zip::from(volume).and(truth).fold((0.0, 0.0), |(sum, count), value, &truth| {
        if truth > 0.05 { (sum + f64::from((value - truth).abs()), count + 1.0) } else { (sum, count) }
    });
    sum / count
}
