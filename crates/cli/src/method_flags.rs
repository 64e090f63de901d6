use radonite::pipeline::{Algorithm, Method};
use radonite::{Filter, HalfAcquisition, Interpolation, Padding, Window};

use crate::values::one_of;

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
    #[arg(long)]
    field_of_view: bool,
    /// The most passes over the data [default: sirt and tv 100, mlem 50, cgls 20, os-sart 10]
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
    /// Stop once the residual is below this share of the data.
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f64>,
    /// The subsets of views [default: os-sart 10, mlem 1]
    #[arg(long, value_name = "N")]
    subsets: Option<usize>,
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
    pub fn method(&self) -> Method {
        let filter = (self.filter.is_some() || self.cutoff.is_some() || self.padding.is_some()).then(|| {
            let filter = Filter::new(self.filter.unwrap_or(Window::Ramp));
            filter.cutoff(self.cutoff.unwrap_or(1.0)).padding(self.padding.unwrap_or(Padding::Edge))
        });
        let bounds =
            self.min.or(self.max).map(|_| [self.min.unwrap_or(f32::NEG_INFINITY), self.max.unwrap_or(f32::INFINITY)]);
        Method::new(self.algorithm)
            .filter(filter)
            .half_acquisition(self.half_acquisition)
            .interpolation(self.interpolation)
            .field_of_view(self.field_of_view)
            .iterations(self.iterations)
            .tolerance(self.tolerance)
            .subsets(self.subsets)
            .bounds(bounds)
            .tv_strength(self.tv_strength)
            .supersampling(self.supersampling)
    }
}
