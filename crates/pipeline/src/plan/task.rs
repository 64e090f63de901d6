//! What is to be computed, whatever the devices.

use std::ops::Range;

use radonite_algorithms::{Algorithm, Findings};
use radonite_device::{Device, Error};
use radonite_geometry::{Grid, Scan, Shadows, Vector};

use super::margins::Margins;
use crate::compute::Method;
use crate::error::{Result, refuse};

/// The slices that a solver with a prior solves beyond each end of a slab, and then drops.
const USUAL_HALO: usize = 8;

/// Voxels times views.
const FEW_UPDATES: usize = 1 << 28;

/// Views, rows and slices that are solved together.
#[derive(Debug, Clone)]
pub(crate) struct Part {
    pub(crate) views: Range<usize>,
    pub(crate) rows: Range<usize>,
    pub(crate) slices: Range<usize>,
}

pub(crate) struct Task {
    pub(crate) method: Method,
    /// After cropping and binning.
    pub(crate) scan: Scan,
    pub(crate) grid: Grid,
    /// Those of the grid's slices that are wanted.
    pub(crate) slices: Range<usize>,
    /// The `[y, x]` of a solver's slices that is written, if not all. It does not count the margins.
    pub(crate) region: Option<[Range<usize>; 2]>,
    pub(crate) shadows: Shadows,
    /// Whether a solver can take the slices apart, because each has a detector row to itself.
    pub(crate) is_separable: bool,
    /// If there are any, the grid and the slices count them.
    pub(crate) margins: Option<Margins>,
    /// What is solved, if rays tie all slices together and yet only some are.
    pub(crate) local: Option<Part>,
    pub(crate) findings: Findings,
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
        let (scan, findings) = (scan.clone(), Findings::default());
        let task = Self {
            method,
            scan,
            grid: *grid,
            slices,
            region: None,
            shadows,
            is_separable,
            margins: None,
            local: None,
            findings,
        };
        Ok(task.localized(device))
    }

    fn localized(self, device: &Device) -> Self {
        let local = match self.method.solver.halo {
            Some(halo) => self.local_part(device, halo),
            None if self.method.algorithm == Algorithm::Mbir => self.much_smaller_part(device),
            None => None,
        };
        Self { local, ..self }
    }

    /// The rays of the wanted slices and their halo, and the slices that those cross, if that is not everything.
    fn local_part(&self, device: &Device, halo: usize) -> Option<Part> {
        let (core, all) = (self.widened(&self.slices, halo), 0..self.grid.shape()[0]);
        let (views, rows) = (self.shadows.views(&core), self.shadows.rows(&core));
        let is_whole = (&views, &rows) == (&self.shadows.views(&all), &self.shadows.rows(&all));
        // A detector of one row would be taken for a 2D scan.
        if self.is_separable || is_whole || views.is_empty() || rows.len() < 2 {
            return None;
        }
        let window = self.scan.window(views.clone(), &rows);
        let crossed = device.in_threads(|| self.method.model().shadows(&window, &self.grid)).slices_in_beam();
        Some(Part { views, rows, slices: crossed.start.min(core.start)..crossed.end.max(core.end) })
    }

    /// That of the usual halo, if it halves the work.
    pub(crate) fn much_smaller_part(&self, device: &Device) -> Option<Part> {
        let whole = self.scan.shape()[0] * self.grid.shape()[0];
        self.local_part(device, USUAL_HALO).filter(|part| 2 * part.views.len() * part.slices.len() <= whole)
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
        Ok(Self { margins: Some(margins), ..task }.localized(device))
    }

    /// The voxels that go to the outputs.
    pub(crate) fn written(&self) -> Result<Grid> {
        let (grid, (first, _)) =
            (self.margins.as_ref().map_or(&self.grid, |margins| &margins.grid), self.place_in_volume());
        let slices = first..first + self.slices.len();
        Ok(self
            .region
            .clone()
            .map_or_else(|| grid.slices(slices.clone()), |[y, x]| grid.region([slices.clone(), y, x]))?)
    }

    /// By the margins, at each end.
    fn added_slices(&self) -> usize {
        self.margins.as_ref().map_or(0, |margins| margins.voxels[0])
    }

    /// The first slice that is written, and the count of the whole volume's.
    pub(crate) fn place_in_volume(&self) -> (usize, usize) {
        let below = self.added_slices();
        (self.slices.start - below, self.grid.shape()[0] - 2 * below)
    }

    pub(crate) fn check_in_beam(&self) -> Result<()> {
        if self.shadows.rows(&self.slices).is_empty() { Err(Error::OutsideBeam.into()) } else { Ok(()) }
    }

    pub(crate) fn iterates(&self) -> bool {
        self.method.algorithm.is_iterative()
    }

    /// The slices that must settle, if not all. A part's outer ones, and those of a margin, have too few rays ever to.
    pub(crate) fn settling(&self) -> Option<Range<usize>> {
        let added = self.added_slices();
        match self.local {
            Some(_) => Some(self.slices.clone()),
            None => (added > 0 && !self.is_separable).then(|| added..self.grid.shape()[0] - added),
        }
    }

    /// The slices that a slab is solved with on each side.
    pub(crate) fn halo(&self) -> usize {
        let updates = self.grid.shape().iter().product::<usize>().saturating_mul(self.scan.shape()[0]);
        match self.method.algorithm {
            _ if !self.iterates() => 0,
            // Rays tie each slice to all the others.
            _ if !self.is_separable => self.grid.shape()[0],
            // Slabs would stop after different steps, which a quick solve has no need to put up with.
            Algorithm::Mbir if self.method.solver.halo.is_none() && updates <= FEW_UPDATES => self.grid.shape()[0],
            Algorithm::Tv | Algorithm::Mbir => self.method.solver.halo.unwrap_or(USUAL_HALO).min(self.grid.shape()[0]),
            _ => self.method.solver.halo.unwrap_or(0).min(self.grid.shape()[0]),
        }
    }

    fn widened(&self, slices: &Range<usize>, halo: usize) -> Range<usize> {
        slices.start.saturating_sub(halo)..self.grid.shape()[0].min(slices.end.saturating_add(halo))
    }

    /// What must be computed to get these slices, and from what.
    pub(crate) fn part(&self, wanted: &Range<usize>) -> Part {
        self.local.clone().unwrap_or_else(|| {
            let slices = self.widened(wanted, self.halo());
            Part { views: 0..self.scan.shape()[0], rows: self.shadows.rows(&slices), slices }
        })
    }

    /// The corrected rows that these slices are made from.
    pub(crate) fn rows(&self, slices: &Range<usize>) -> Range<usize> {
        self.part(slices).rows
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
