//! What is to be computed, whatever the devices.

use std::ops::Range;

use radonite_algorithms::Algorithm;
use radonite_device::{Device, Error};
use radonite_geometry::{Grid, Scan, Shadows, Vector};

use super::margins::Margins;
use crate::compute::Method;
use crate::error::{Result, refuse};

/// The slices that TV solves beyond each end of a slab, and then drops.
const TV_HALO: usize = 8;

pub(crate) struct Task {
    pub(crate) method: Method,
    /// After cropping and binning.
    pub(crate) scan: Scan,
    pub(crate) grid: Grid,
    /// Those of the grid's slices that are wanted.
    pub(crate) slices: Range<usize>,
    pub(crate) shadows: Shadows,
    /// Whether a solver can take the slices apart, because each has a detector row to itself.
    pub(crate) is_separable: bool,
    /// If there are any, the grid and the slices count them.
    pub(crate) margins: Option<Margins>,
}

/// Refuses what no method could do anything with. It is quick, whatever the sizes.
pub(crate) fn check_task(method: &Method, scan: &Scan, grid: &Grid) -> Result<()> {
    /// A voxel this many times wider than the detector can only be a mistake in a unit.
    const ABSURD_WIDTHS: f64 = 100.0;
    let (view, [_, height, width]) = (&scan.views()[0], grid.voxel_size());
    let detector = scan.shape()[2] as f64 * view.u.norm() * scan.scale_at(view, Vector::zeros()).abs().max(1.0);
    if height.max(width) > ABSURD_WIDTHS * detector {
        refuse!(
            "a voxel is {} wide, but the whole detector only {detector}; check voxel_size and its unit",
            height.max(width)
        );
    }
    method.check(scan, grid)
}

impl Task {
    /// `device` lends its threads.
    pub(crate) fn new(
        method: &Method,
        device: &Device,
        scan: &Scan,
        grid: &Grid,
        slices: Range<usize>,
    ) -> Result<Self> {
        check_task(method, scan, grid)?;
        let method = method.clone().with_model_chosen(scan, grid);
        let (shadows, is_separable) = device.in_threads(|| {
            if !method.algorithm.is_iterative() {
                return (Shadows::of_voxels(scan, grid), false);
            }
            match Shadows::one_to_one(scan, grid).filter(|_| method.supersampling() == 1) {
                Some(own_rows) => (own_rows, true),
                None => (method.model().shadows(scan, grid), false),
            }
        });
        Ok(Self { method, scan: scan.clone(), grid: *grid, slices, shadows, is_separable, margins: None })
    }

    /// The same for a solver with this many more voxels on each side, and none held at zero.
    pub(crate) fn with_margins(
        method: &Method,
        device: &Device,
        (scan, grid): (&Scan, &Grid),
        slices: Range<usize>,
        voxels: [usize; 3],
    ) -> Result<Self> {
        let margins = Margins { voxels, grid: *grid, interest: method.interest.clone() };
        let (method, slices) =
            (Method { interest: None, ..method.clone() }, slices.start + voxels[0]..slices.end + voxels[0]);
        let mut task = Self::new(&method, device, scan, &margins.solved_grid()?, slices)?;
        // A ray that only grazes the added slices would put all that it met into them, and unsettle the rest.
        let mut own_rows = Shadows::rows_of_grid(scan, grid);
        if voxels[0] > 0 && !task.is_separable && !own_rows.is_empty() {
            // Rows that lie between slices cannot see those alternate. With an odd count, an even sample gets none of that.
            if own_rows.len().is_multiple_of(2) {
                own_rows.end = scan.shape()[1].min(own_rows.end + 1);
            }
            task.shadows = task.shadows.within(&own_rows);
        }
        Ok(Self { margins: Some(margins), ..task })
    }

    /// The voxels that go to the outputs.
    pub(crate) fn written(&self) -> Result<Grid> {
        let (grid, below) = self.margins.as_ref().map_or((&self.grid, 0), |margins| (&margins.grid, margins.voxels[0]));
        Ok(grid.slices(self.slices.start - below..self.slices.end - below)?)
    }

    pub(crate) fn check_in_beam(&self) -> Result<()> {
        if self.shadows.rows(&self.slices).is_empty() { Err(Error::OutsideBeam.into()) } else { Ok(()) }
    }

    pub(crate) fn iterates(&self) -> bool {
        self.method.algorithm.is_iterative()
    }

    /// The slices that a slab is solved with on each side.
    pub(crate) fn halo(&self) -> usize {
        match self.method.algorithm {
            _ if !self.iterates() => 0,
            // Rays tie each slice to all the others.
            _ if !self.is_separable => self.grid.shape()[0],
            Algorithm::Tv => TV_HALO,
            _ => 0,
        }
    }

    /// The slices that must be computed to get these.
    pub(crate) fn computed(&self, slices: &Range<usize>) -> Range<usize> {
        slices.start.saturating_sub(self.halo())..self.grid.shape()[0].min(slices.end + self.halo())
    }

    /// The corrected rows that these slices are made from.
    pub(crate) fn rows(&self, slices: &Range<usize>) -> Range<usize> {
        self.shadows.rows(&self.computed(slices))
    }

    /// Whether a solver gives a slice the same values whichever others are solved with it.
    pub(crate) fn treats_slices_apart(&self) -> bool {
        let stops_early = self.method.solver.tolerance.is_some_and(|share| share > 0.0);
        matches!(self.method.algorithm, Algorithm::Sirt | Algorithm::OsSart) && !stops_early
    }

    pub(crate) fn slab_shape(&self, slices: usize) -> [usize; 3] {
        let [_, height, width] = self.grid.shape();
        [slices, height, width]
    }

    pub(crate) fn slice_bytes(&self) -> usize {
        size_of::<f32>() * self.slab_shape(1).iter().product::<usize>()
    }

    /// The units of progress that a slice takes.
    pub(crate) fn units_per_slice(&self) -> usize {
        if self.iterates() { self.method.steps() } else { self.scan.shape()[0] }
    }
}
