use std::ops::Range;
use std::path::PathBuf;

use radonite::io::read_mask;
use radonite::pipeline::{Algorithm, Method};
use radonite::{Filter, Gridding, GriddingKernel, HalfAcquisition, Interpolation, Padding, VolumeOfInterest, Window};

use crate::Result;
use crate::values::{self, one_of};

#[derive(clap::Args)]
#[command(next_help_heading = "Algorithm")]
pub struct MethodFlags {
    /// `fbp` is FDK on a cone beam. An option that the algorithm does not use is an error.
    #[arg(long, default_value = "fbp", value_parser = one_of(Algorithm::ALL, Algorithm::name))]
    algorithm: Algorithm,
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
    /// Make fbp compute only the cylinder whose every line is measured, and leave the rest zero.
    #[arg(long, group = "interest")]
    field_of_view: bool,
    /// Make fbp compute only these voxels, each range from FIRST up to but not including END.
    #[arg(long, group = "interest", value_name = "Z0:Z1,Y0:Y1,X0:X1", value_parser = values::voxel_box)]
    r#box: Option<[Range<usize>; 3]>,
    /// Make fbp compute only the voxels that are not zero in this volume. One slice stands for all.
    #[arg(long, group = "interest", value_name = "FILE")]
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
    /// The most passes over the data [default: sirt and tv 100, mlem 50, cgls 20, os-sart 10]
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
    /// Stop once the residual is below this share of the data.
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f64>,
    /// The subsets of views [default: os-sart 10, mlem 1]
    #[arg(long, value_name = "N")]
    subsets: Option<usize>,
    /// Make os-sart divide by each ray's sum of squared weights, in place of their sum.
    #[arg(long)]
    row_normalized: bool,
    /// The least value of a voxel, for every solver but cgls.
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    min: Option<f32>,
    /// The greatest value of a voxel, for every solver but cgls.
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    max: Option<f32>,
    /// How much tv smooths, as a multiple of a default that follows the data's scale [default: 1]
    #[arg(long, value_name = "FACTOR")]
    tv_strength: Option<f32>,
    /// A solver's rays along each side of a pixel [default: 1]
    #[arg(long, value_name = "N")]
    supersampling: Option<usize>,
}

impl MethodFlags {
    pub fn method(&self) -> Result<Method> {
        let filter = (self.filter.is_some() || self.cutoff.is_some() || self.padding.is_some()).then(|| {
            let filter = Filter::new(self.filter.unwrap_or(Window::Ramp));
            filter.cutoff(self.cutoff.unwrap_or(1.0)).padding(self.padding.unwrap_or(Padding::Edge))
        });
        let mut method = Method::new(self.algorithm).row_normalized(self.row_normalized);
        method = filter.into_iter().fold(method, Method::filter);
        method = self.half_acquisition.into_iter().fold(method, Method::half_acquisition);
        method = self.interpolation.into_iter().fold(method, Method::interpolation);
        method = self.interest()?.into_iter().fold(method, Method::volume_of_interest);
        method = self.row_center_shifts.clone().into_iter().fold(method, Method::row_center_shifts);
        method = self.gridding().into_iter().fold(method, Method::gridding);
        method = self.iterations.into_iter().fold(method, Method::iterations);
        method = self.tolerance.into_iter().fold(method, Method::tolerance);
        method = self.subsets.into_iter().fold(method, Method::subsets);
        method = self.tv_strength.into_iter().fold(method, Method::tv_strength);
        method = self.supersampling.into_iter().fold(method, Method::detector_supersampling);
        if self.min.or(self.max).is_some() {
            method = method.bounds(self.min.unwrap_or(f32::NEG_INFINITY), self.max.unwrap_or(f32::INFINITY));
        }
        Ok(method)
    }

    fn interest(&self) -> Result<Option<VolumeOfInterest>> {
        let Some(path) = &self.mask else {
            let field_of_view = self.field_of_view.then_some(VolumeOfInterest::FieldOfView);
            return Ok(self.r#box.clone().map(VolumeOfInterest::Box).or(field_of_view));
        };
        Ok(Some(VolumeOfInterest::Mask(read_mask(path)?)))
    }

    fn gridding(&self) -> Option<Gridding> {
        let gridding = Gridding::new(self.gridding.unwrap_or_default());
        let gridding = self.oversampling.into_iter().fold(gridding, Gridding::oversampling);
        let gridding = self.kernel_width.into_iter().fold(gridding, Gridding::width);
        let gridding = self.table_length.into_iter().fold(gridding, Gridding::table_length);
        (self.gridding.is_some() || gridding != Gridding::default()).then_some(gridding)
    }
}
