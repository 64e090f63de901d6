//! What a method's plans say of themselves before they are built.

use std::ops::Range;

use radonite_algorithms::{Algorithm, FbpOutline, FourierOutline};
use radonite_device::Device;
use radonite_geometry::{Grid, Scan, Warning};
use radonite_projector::ProjectorOutline;

use super::Method;
use crate::error::Result;

pub(crate) enum Outline {
    Fbp(FbpOutline),
    Fourier(FourierOutline),
    /// A solver's own arrays are not in it.
    Projector(ProjectorOutline),
}

impl Outline {
    /// For these slices of the grid, or any slab of them. It makes the checks that building would.
    pub(crate) fn new(
        method: &Method,
        device: &Device,
        scan: &Scan,
        grid: &Grid,
        slices: &Range<usize>,
    ) -> Result<Self> {
        let wanted = grid.slices(slices.clone())?;
        if method.algorithm.is_iterative() {
            return Ok(Self::Projector(ProjectorOutline::new(
                device,
                (scan, grid),
                method.model(),
                method.supersampling(),
            )?));
        } else if method.algorithm == Algorithm::Fourier {
            return Ok(Self::Fourier(method.fourier(device, scan, &wanted).outline()?));
        }
        let fbp = method.fbp(device, scan, &wanted);
        let Some(interest) = &method.interest else { return Ok(Self::Fbp(fbp.outline()?)) };
        Ok(Self::Fbp(match interest.mask_slices() {
            Some(count) => fbp.outline()?.with_mask(count),
            None => interest
                .in_slices(grid, slices)?
                .into_iter()
                .fold(fbp, |fbp, own| fbp.volume_of_interest(own))
                .outline()?,
        }))
    }

    pub(crate) fn of_projector(&self) -> &ProjectorOutline {
        let Self::Projector(outline) = self else { unreachable!("only a solver asks") };
        outline
    }

    pub(crate) fn warnings(&self) -> &[Warning] {
        match self {
            Self::Fbp(outline) => outline.warnings(),
            Self::Fourier(outline) => outline.warnings(),
            Self::Projector(_) => &[],
        }
    }

    /// What a plan takes of its device's budget, for a slab that falls on `rows`.
    pub(crate) fn on_device(&self, slab: [usize; 3], rows: usize, batch: usize) -> usize {
        match self {
            Self::Fbp(outline) => outline.on_device(slab[0], rows, batch),
            Self::Fourier(outline) => outline.on_device(slab[0], rows, batch),
            Self::Projector(outline) => outline.on_device(slab, rows, batch),
        }
    }

    /// What it takes of host memory beside that, in tables and in its threads.
    pub(crate) fn on_host(&self) -> usize {
        match self {
            Self::Fbp(outline) => outline.on_host(),
            Self::Fourier(outline) => outline.on_host(),
            Self::Projector(outline) => outline.on_host(),
        }
    }
}
