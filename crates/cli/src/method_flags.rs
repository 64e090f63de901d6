use std::path::{Path, PathBuf};

use radonite::pipeline::Algorithm;
use radonite::{GriddingKernel, HalfAcquisition, Interpolation, Padding, ProjectorModel, Window};
use radonite_geometry::VoxelBox;

use crate::values::{self, one_of};

#[derive(clap::Args, serde::Serialize)]
#[command(next_help_heading = "Algorithm")]
pub struct MethodFlags {
    /// `fbp` is FDK on a cone beam, and `mbir` suits noisy or few views. An option that the algorithm does not use is an error.
    #[arg(long, default_value = "fbp", value_parser = one_of(Algorithm::ALL, Algorithm::name))]
    algorithm: Option<Algorithm>,
    /// The window on the ramp, from the sharpest to the smoothest [default: ramp]
    #[arg(long, value_parser = one_of(Window::ALL, Window::name))]
    filter: Option<Window>,
    /// Remove frequencies above this share of the highest that the pixels hold [default: 1]
    #[arg(long, value_name = "SHARE")]
    cutoff: Option<f64>,
    /// What a row is taken to hold beyond the detector [default: edge]
    #[arg(long, value_parser = one_of(Padding::ALL, Padding::name))]
    padding: Option<Padding>,
    /// Whether to blend the band that a full turn on an offset detector measures twice [default: auto]
    #[arg(long, value_parser = one_of(HalfAcquisition::ALL, HalfAcquisition::name))]
    half_acquisition: Option<HalfAcquisition>,
    /// How fbp reads between the columns of a parallel beam [default: linear]
    #[arg(long, value_parser = one_of(Interpolation::ALL, Interpolation::name))]
    interpolation: Option<Interpolation>,
    /// Compute only the cylinder whose every line is measured, and leave the rest zero.
    #[arg(long, group = "interest")]
    field_of_view: bool,
    /// Compute only these voxels, each range from FIRST up to but not including END.
    #[arg(long, group = "interest", value_name = "Z0:Z1,Y0:Y1,X0:X1")]
    r#box: Option<VoxelBox>,
    /// Compute only the voxels that are not zero in this volume. One slice stands for all.
    #[arg(long, group = "interest", value_name = "FILE")]
    #[serde(skip)]
    mask: Option<PathBuf>,
    /// For each row of a parallel beam, after cropping and binning, the columns by which its axis lies past the centre.
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', allow_hyphen_values = true)]
    row_center_shifts: Option<Vec<f64>>,
    /// What carries fourier's samples to its grid [default: kaiser-bessel]
    #[arg(long, value_parser = one_of(GriddingKernel::ALL, GriddingKernel::name))]
    gridding: Option<GriddingKernel>,
    /// How many times wider than the slice that grid is [default: 1.5; 2 for the sinc]
    #[arg(long, value_name = "FACTOR")]
    oversampling: Option<f64>,
    /// The cells that the gridding kernel spans [default: 6, or 8 in exact precision; 9 for the sinc]
    #[arg(long, value_name = "CELLS")]
    kernel_width: Option<usize>,
    /// The entries that tabulate half of that kernel [default: 2047]
    #[arg(long, value_name = "N")]
    table_length: Option<usize>,
    /// The most passes over the data [default: sirt and tv 100, mlem 50, cgls 20, os-sart 10, mbir 200]
    #[arg(long, value_name = "N", value_parser = values::count)]
    iterations: Option<usize>,
    /// Stop once the residual is below this share of the data.
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f64>,
    /// The subsets of views [default: os-sart 10, mlem 1]
    #[arg(long, value_name = "N")]
    subsets: Option<usize>,
    /// The factor on each update of sirt and os-sart, between 0 and 2 [default: 1]
    #[arg(long, value_name = "FACTOR")]
    relaxation: Option<f32>,
    /// Make os-sart divide by each ray's sum of squared weights, in place of their sum.
    #[arg(long)]
    row_normalized: bool,
    /// The least value of a voxel, for every solver but cgls [default: none; mbir 0]
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    min: Option<f32>,
    /// The greatest value of a voxel, for every solver but cgls.
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    max: Option<f32>,
    /// How much tv smooths, as a multiple of a default that follows the data's scale [default: 1]
    #[arg(long, value_name = "FACTOR")]
    tv_strength: Option<f32>,
    /// How much mbir smooths, as a multiple of the strength that it chooses [default: 1]
    #[arg(long, value_name = "FACTOR")]
    strength: Option<f32>,
    /// Make mbir heed outliers less, as from zingers or metal.
    #[arg(long)]
    robust: bool,
    /// Make mbir also solve for an offset of each detector pixel, which would otherwise make a ring.
    #[arg(long)]
    ring_offsets: bool,
    /// With --slices, solve from the rays of those and of N more on each side alone [default: all rays; mbir 8]
    #[arg(long, value_name = "N")]
    halo: Option<usize>,
    /// A solver's model of the rays; `auto` is the quickest that can serve [default: joseph; mbir auto]
    #[arg(long, value_parser = one_of(ProjectorModel::ALL, ProjectorModel::name))]
    projector: Option<ProjectorModel>,
    /// A solver's rays along each side of a pixel [default: 1]
    #[arg(long, value_name = "N")]
    supersampling: Option<usize>,
    /// How much each ray counts for a solver, as an array with the shape of the corrected projections.
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    weights: Option<PathBuf>,
    /// The whole volume that a solver starts from, such as an earlier output.
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    start: Option<PathBuf>,
}

impl MethodFlags {
    pub fn files(&self) -> [(&str, Option<&Path>); 3] {
        [("mask", self.mask.as_deref()), ("weights", self.weights.as_deref()), ("start", self.start.as_deref())]
    }
}
