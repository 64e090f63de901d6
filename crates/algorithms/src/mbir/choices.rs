use std::fmt;

use radonite_device::Result;
use radonite_geometry::{Grid, Scan, Vector};
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::noise::Sample;

/// The edge, as a share of the sample's usual attenuation.
const EDGE_SHARE: f64 = 0.01;

/// Voxels cannot follow a sample's edges, so no ray counts as surer than this share of a voxel's own line integral.
const MODEL_ERROR: f64 = 0.1;

/// The pull that suits most samples, in one slice and in several.
const USUAL_PULLS: [f64; 2] = [0.6, 0.25];

/// What an [`Mbir`](super::Mbir) takes from the data. It displays as a line for people.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct MbirChoices {
    pub(super) noise: f64,
    /// A ray's variance is this times exp(`growth` · b), over its weight.
    pub(super) variance: f64,
    pub(super) growth: f64,
    pub(super) edge: f64,
    /// The prior's force at an edge, in standard deviations of the data's own.
    #[serde(rename = "strength")]
    pub(super) pull: f64,
    /// Whether that was tried on views that were held out.
    pub(super) is_tried: bool,
}

impl MbirChoices {
    /// The standard deviation of the line integral of a usual ray through the sample. Among few views of a finely
    /// structured sample, the estimate is too high, which the strength makes up for.
    pub fn noise(&self) -> f64 {
        self.noise
    }

    /// The difference in attenuation between neighbouring voxels above which the prior sees an edge.
    pub fn edge(&self) -> f64 {
        self.edge
    }

    /// The prior's force at an edge, in standard deviations of the force of the noise.
    pub fn strength(&self) -> f64 {
        self.pull
    }

    pub(super) fn by_rule(problem: &Problem<'_>, (scan, grid): (&Scan, &Grid), is_from_counts: bool) -> Result<Self> {
        let mut sample = Sample::new(scan.shape());
        sample.add(problem, 0)?;
        let (level_per_pixel, noise) = (sample.level_per_pixel(), sample.noise(is_from_counts));
        let (view, columns) = (&scan.views()[scan.shape()[0] / 2], scan.shape()[2] as f64);
        let pixel = view.u.norm() * scan.scale_at(view, Vector::from(grid.center_xyz())).abs();
        // Where nothing shows, a sample might hide in the noise, and any would do where there is none.
        let level_per_pixel = level_per_pixel.max(noise.usual_deviation() / columns);
        let level = if level_per_pixel > 0.0 { level_per_pixel } else { columns.recip() } / pixel;
        let deviation = noise.usual_deviation().max(MODEL_ERROR * level * voxel_width(grid));
        Ok(Self {
            noise: deviation,
            variance: deviation.powi(2) * noise.usual_weight * (-noise.growth * noise.usual_integral).exp(),
            growth: noise.growth,
            edge: EDGE_SHARE * level,
            pull: USUAL_PULLS[usize::from(grid.shape()[0] > 1)],
            is_tried: false,
        })
    }

    pub(super) fn level(&self) -> f64 {
        self.edge / EDGE_SHARE
    }
}

/// About the length of a ray within a voxel.
pub(super) fn voxel_width(grid: &Grid) -> f64 {
    let [_, depth, width] = grid.voxel_size();
    (depth * width).sqrt()
}

impl fmt::Display for MbirChoices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { noise, edge, pull, .. } = self;
        let how = if self.is_tried { "which best predicts views that were held out" } else { "by rule of thumb" };
        write!(f, "noise {noise:.2e} a ray, edges above {edge:.2e}, strength {pull:.3}, {how}")
    }
}
