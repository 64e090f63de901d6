//! A direct method, made ready for one slab.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use radonite_algorithms::{Algorithm, Fbp, FbpBuilder, Fourier, FourierBuilder};
use radonite_device::{ArrayMut, ArrayRef, Device, Error};
use radonite_geometry::{Grid, Scan};

use super::Method;
use crate::error::Result;

pub(crate) enum SlabPlan {
    Fbp(Box<Fbp>),
    Fourier(Box<Fourier>),
}

impl SlabPlan {
    /// For projections that hold these rows of the whole `scan`; `None` if no ray reaches these slices of the grid, or
    /// none of them is of interest.
    pub(crate) fn new(
        method: &Method,
        device: &Device,
        (scan, rows): (&Scan, Range<usize>),
        (grid, slices): (&Grid, &Range<usize>),
        batch: usize,
    ) -> Result<Option<Self>> {
        if rows.is_empty() {
            return Ok(None);
        }
        let slab = &grid.slices(slices.clone())?;
        let plan = if method.algorithm == Algorithm::Fourier {
            let fourier = method.fourier(device, scan, slab).batch(batch);
            fourier.build().and_then(|plan| Ok(Self::Fourier(plan.for_rows(rows)?.into())))
        } else {
            let mut fbp = method.fbp(device, scan, slab).batch(batch);
            if let Some(interest) = &method.interest {
                let Some(interest) = interest.in_slices(grid, slices)? else { return Ok(None) };
                fbp = fbp.volume_of_interest(interest);
            }
            fbp.build().and_then(|plan| Ok(Self::Fbp(plan.for_rows(rows)?.into())))
        };
        match plan {
            // The rows have a margin, so a slab may be given some and yet fall on none.
            Err(Error::OutsideBeam) => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    /// Takes the views in rising runs. Fourier inversion takes them all in one.
    pub(crate) fn add_run(&self, first_view: usize, projections: ArrayRef<'_>, slab: ArrayMut<'_>) -> Result<()> {
        match self {
            Self::Fbp(plan) => Ok(plan.add_run(first_view, projections, slab)?),
            Self::Fourier(plan) => Ok(plan.run_into(projections, slab)?),
        }
    }
}

/// The last plan of a batch, whose scans all have one method. It serves the next if that has the same geometry.
#[derive(Default)]
pub(crate) struct KeptPlan(Mutex<Option<(Purpose, Arc<SlabPlan>)>>);

#[derive(PartialEq)]
struct Purpose {
    scan: Scan,
    rows: Range<usize>,
    grid: Grid,
    slices: Range<usize>,
    batch: usize,
}

impl KeptPlan {
    pub(crate) fn get_or(
        &self,
        (scan, rows): (&Scan, Range<usize>),
        (grid, slices): (&Grid, &Range<usize>),
        batch: usize,
        build: impl FnOnce() -> Result<Option<SlabPlan>>,
    ) -> Result<Option<Arc<SlabPlan>>> {
        let purpose = Purpose { scan: scan.clone(), rows, grid: *grid, slices: slices.clone(), batch };
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.as_ref().is_none_or(|(own, _)| *own != purpose) {
            *kept = None;
            *kept = build()?.map(|plan| (purpose, plan.into()));
        }
        Ok(kept.as_ref().map(|(_, plan)| plan.clone()))
    }
}

impl Method {
    pub(super) fn fbp(&self, device: &Device, scan: &Scan, grid: &Grid) -> FbpBuilder {
        let builder = self.direct.fbp(device, scan, grid).precision(self.precision);
        self.own_filter.clone().into_iter().fold(builder, FbpBuilder::filter)
    }

    pub(super) fn fourier(&self, device: &Device, scan: &Scan, grid: &Grid) -> FourierBuilder {
        let builder = self.direct.fourier(device, scan, grid).precision(self.precision);
        self.own_filter.clone().into_iter().fold(builder, FourierBuilder::filter)
    }
}
