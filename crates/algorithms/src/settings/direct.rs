use radonite_device::{Device, Result};
use radonite_filter::{Filter, HalfAcquisition, Padding, Window};
use radonite_fourier::{Gridding, GriddingKernel};
use radonite_geometry::{Grid, Scan};
use serde::{Deserialize, Serialize};

use super::{Algorithm, unused};
use crate::{Fbp, FbpBuilder, Fourier, FourierBuilder, Interpolation};

/// The settings of FBP and of Fourier inversion. `None` takes the default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "each is described where its builder takes it")]
pub struct DirectSettings {
    pub filter: Option<Window>,
    pub cutoff: Option<f64>,
    pub padding: Option<Padding>,
    pub half_acquisition: Option<HalfAcquisition>,
    pub row_center_shifts: Option<Vec<f64>>,
    pub interpolation: Option<Interpolation>,
    pub gridding: Option<GriddingKernel>,
    pub oversampling: Option<f64>,
    pub kernel_width: Option<usize>,
    pub table_length: Option<usize>,
}

impl DirectSettings {
    /// The names of those that are given, and that the algorithm has no use for.
    pub fn unused(&self, algorithm: Algorithm) -> Vec<&'static str> {
        // Taken apart, so that a new setting cannot be forgotten.
        let Self {
            filter,
            cutoff,
            padding,
            half_acquisition,
            row_center_shifts,
            interpolation,
            gridding,
            oversampling,
            kernel_width,
            table_length,
        } = self;
        let (is_direct, is_fourier) = (!algorithm.is_iterative(), algorithm == Algorithm::Fourier);
        unused([
            ("filter", filter.is_some(), is_direct),
            ("cutoff", cutoff.is_some(), is_direct),
            ("padding", padding.is_some(), is_direct),
            ("half_acquisition", half_acquisition.is_some(), is_direct),
            ("row_center_shifts", row_center_shifts.is_some(), is_direct),
            ("interpolation", interpolation.is_some(), algorithm == Algorithm::Fbp),
            ("gridding", gridding.is_some(), is_fourier),
            ("oversampling", oversampling.is_some(), is_fourier),
            ("kernel_width", kernel_width.is_some(), is_fourier),
            ("table_length", table_length.is_some(), is_fourier),
        ])
    }

    /// The defaults that depend on nothing but the algorithm.
    pub fn defaults(algorithm: Algorithm) -> Self {
        if algorithm.is_iterative() {
            return Self::default();
        }
        let (filter, cutoff, padding) = Filter::default().settings();
        Self {
            filter,
            cutoff: Some(cutoff),
            padding: Some(padding),
            half_acquisition: Some(HalfAcquisition::default()),
            interpolation: (algorithm == Algorithm::Fbp).then(Interpolation::default),
            gridding: (algorithm == Algorithm::Fourier).then(GriddingKernel::default),
            ..Self::default()
        }
    }

    /// Makes the checks that need no grid.
    pub fn check(&self, algorithm: Algorithm, scan: &Scan) -> Result<()> {
        algorithm.refuse_unused(&self.unused(algorithm))?;
        if algorithm == Algorithm::Fourier {
            crate::fourier::check_beam(scan)?;
        }
        self.gridding().unwrap_or_default().check()
    }

    /// `None` if no part of it is given.
    pub fn filter(&self) -> Option<Filter> {
        let mut filter = Filter::new(self.filter.unwrap_or_default()).padding(self.padding.unwrap_or_default());
        if let Some(share) = self.cutoff {
            filter = filter.cutoff(share);
        }
        (self.filter.is_some() || self.cutoff.is_some() || self.padding.is_some()).then_some(filter)
    }

    /// `None` if no part of it is given.
    pub fn gridding(&self) -> Option<Gridding> {
        let mut gridding = Gridding::new(self.gridding.unwrap_or_default());
        gridding = self.oversampling.into_iter().fold(gridding, Gridding::oversampling);
        gridding = self.kernel_width.into_iter().fold(gridding, Gridding::width);
        gridding = self.table_length.into_iter().fold(gridding, Gridding::table_length);
        (self.gridding.is_some() || gridding != Gridding::default()).then_some(gridding)
    }

    /// An FBP with these settings.
    pub fn fbp(&self, device: &Device, scan: &Scan, grid: &Grid) -> FbpBuilder {
        let builder = Fbp::builder(device, scan, grid)
            .filter(self.filter().unwrap_or_default())
            .half_acquisition(self.half_acquisition.unwrap_or_default())
            .interpolation(self.interpolation.unwrap_or_default());
        self.row_center_shifts.clone().into_iter().fold(builder, FbpBuilder::row_center_shifts)
    }

    /// A Fourier inversion with these settings.
    pub fn fourier(&self, device: &Device, scan: &Scan, grid: &Grid) -> FourierBuilder {
        let builder = Fourier::builder(device, scan, grid)
            .filter(self.filter().unwrap_or_default())
            .half_acquisition(self.half_acquisition.unwrap_or_default())
            .gridding(self.gridding().unwrap_or_default());
        self.row_center_shifts.clone().into_iter().fold(builder, FourierBuilder::row_center_shifts)
    }
}
