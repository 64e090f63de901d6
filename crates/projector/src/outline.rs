//! What is known of a projector before it is built, and the projectors of its parts.

use std::ops::Range;

use radonite_backprojector::{BackprojectionPlan, slices_share_weights};
use radonite_device::{Device, Result};
use radonite_geometry::{Beam, Grid, Scan};

use crate::model::Choice;
use crate::{Projector, ProjectorBuilder, ProjectorModel, cpu, cuda};

/// The model of a [`Projector`], and its memory for the scan or any window of it, on arrays that are on its device.
///
/// The memory covers projecting and one way back, as a solver goes, through the projector and subsets of its views.
#[derive(Debug, Clone)]
pub struct ProjectorOutline {
    device: Device,
    scan: Scan,
    grid: Grid,
    detector_supersampling: usize,
    shares_weights: bool,
    choice: Choice,
}

/// A view's rays in each sweep and pass that holds them, its map and its gains; all twice, for subsets.
const TABLE_BYTES_PER_PASS: usize = 3072;

/// The partial sums of a GPU's reductions.
const SUMS_BYTES: usize = 64 << 10;

impl ProjectorOutline {
    /// An error if the model cannot serve.
    pub fn new(
        device: &Device,
        (scan, grid): (&Scan, &Grid),
        model: ProjectorModel,
        supersampling: usize,
    ) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            scan: scan.clone(),
            grid: *grid,
            detector_supersampling: supersampling,
            shares_weights: scan.beam() == Beam::Parallel && slices_share_weights(&scan.voxel_maps(grid), grid.shape()),
            choice: Choice::new(model, scan, grid, supersampling)?,
        })
    }

    /// Never [`ProjectorModel::Auto`].
    pub fn model(&self) -> ProjectorModel {
        self.choice.model()
    }

    /// Starts the projector for some of the views, rows and slices. It has the whole one's weights.
    pub fn part(
        &self,
        device: &Device,
        views: Range<usize>,
        rows: &Range<usize>,
        slices: Range<usize>,
    ) -> Result<ProjectorBuilder> {
        let choice = self.choice.part(&views.clone().collect::<Vec<_>>(), slices.start);
        let builder = Projector::builder(device, &self.scan.window(views, rows), &self.grid.slices(slices)?);
        Ok(builder.detector_supersampling(self.detector_supersampling).with_choice(choice))
    }

    /// The most that it takes of its device's budget, for a volume that falls on `rows` and a batch of this many views.
    pub fn on_device(&self, volume: [usize; 3], rows: usize, batch: usize) -> usize {
        self.part_on_device(volume, [self.scan.shape()[0], rows], batch)
    }

    /// The same for a part with only this many views.
    pub fn part_on_device(&self, volume: [usize; 3], [views, rows]: [usize; 2], batch: usize) -> usize {
        let (passes, ([facets, width], choice)) = (self.passes(views), self.flat());
        let batch = batch.saturating_mul(facets);
        let on_facets =
            if let Choice::Faceted(..) = self.choice { size_of::<f32>() * views * facets * rows * width } else { 0 };
        let working = match choice {
            Choice::Joseph | Choice::Faceted(..) => self.of_joseph(volume, [passes, rows], batch),
            Choice::Planes(outline) => outline.working_bytes(&self.device, [volume[0], rows], batch),
            Choice::Fourier(outline) => outline.memory(&self.device, passes, volume[0].min(batch)),
        };
        on_facets + working + if self.device.is_gpu() { self.table_bytes(views) + SUMS_BYTES } else { 0 }
    }

    /// What it takes of host memory beside that, in tables and in its threads.
    pub fn on_host(&self) -> usize {
        let threads = if self.device.is_gpu() { 0 } else { self.device.threads() };
        let in_threads = match self.flat().1 {
            Choice::Joseph | Choice::Faceted(..) => 0,
            Choice::Planes(outline) => threads * outline.strip_bytes(),
            Choice::Fourier(outline) => outline.host_memory(threads),
        };
        let views = self.scan.shape()[0];
        self.table_bytes(views) + in_threads + BackprojectionPlan::host_memory(&self.device, self.passes(views))
    }

    /// The count and the width of the flat detectors in a view, and their model.
    fn flat(&self) -> ([usize; 2], &Choice) {
        match &self.choice {
            Choice::Faceted(facets, choice) => ([facets.count, facets.width], choice),
            choice => ([1, self.scan.shape()[2]], choice),
        }
    }

    /// Each view counts once for each facet and each ray of a pixel.
    fn passes(&self, views: usize) -> usize {
        views * self.flat().0[0] * self.detector_supersampling.pow(2)
    }

    /// What a part with this many views keeps between calls without its working memory, on the host and on a GPU.
    pub fn table_bytes(&self, views: usize) -> usize {
        let ([facets, _], choice) = self.flat();
        self.passes(views) * TABLE_BYTES_PER_PASS
            + if let Choice::Planes(outline) = choice { outline.table_bytes(views * facets) } else { 0 }
    }

    fn of_joseph(
        &self,
        volume @ [slices, height, width]: [usize; 3],
        [passes, rows]: [usize; 2],
        batch: usize,
    ) -> usize {
        let (device, sides, batch) = (&self.device, [width, height, slices], batch.min(passes));
        let (detector @ [_, columns], may_share_rows) = ([rows, self.flat().0[1]], self.scan.beam() == Beam::Parallel);
        let weighed = size_of::<f32>() * batch * rows * columns;
        let voxel_driven = weighed
            + BackprojectionPlan::memory(device, [passes, rows, columns], volume, batch, None, self.shares_weights);
        if device.is_gpu() {
            cuda::packed_bytes(sides, detector, may_share_rows) + voxel_driven.max(batch * cuda::view_bytes(detector))
        } else {
            cpu::working_bytes(device, sides, detector, may_share_rows) + voxel_driven
        }
    }
}
