//! Sizes a split projector's pieces to its devices.

use std::path::{Path, PathBuf};

use radonite_device::{Device, Error, Precision, Result};
use radonite_geometry::{Grid, Scan, Shadows};
use radonite_projector::{MAX_SUPERSAMPLING, ProjectorModel, ProjectorOutline};

use super::kept_projectors::KeptProjectors;
use super::split_projector::SplitProjector;
use crate::budget::{Bytes, free_memory, usable_memory};
use crate::ranks::Ranks;
use crate::split::Split;

/// A device's part in the work.
pub(super) struct Worker {
    pub(super) device: Device,
    pub(super) outline: ProjectorOutline,
    /// The size of its pieces.
    pub(super) split: Split,
    /// How many threads feed it.
    pub(super) threads: usize,
    /// What its pieces may take. The rest is for the projectors that it keeps.
    budget: Bytes,
    pub(super) projectors: KeptProjectors,
}

/// Settings for a [`SplitProjector`]. Made by [`SplitProjector::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct SplitProjectorBuilder {
    devices: Vec<Device>,
    pub(super) scan: Scan,
    pub(super) grid: Grid,
    pub(super) precision: Precision,
    pub(super) model: ProjectorModel,
    supersampling: usize,
    pub(super) ranks: Ranks,
    /// The host memory for each GPU's rays.
    staging: usize,
    /// The folder for its arrays, if they are not in host memory.
    folder: Option<PathBuf>,
}

/// What a device holds for one piece of a volume whose slices are `[height, width]`, and what waits in host memory.
fn piece_bytes(
    outline: &ProjectorOutline,
    [height, width]: [usize; 2],
    [rows, columns]: [usize; 2],
    split: Split,
) -> [usize; 2] {
    // A detector of one row would be taken for a 2D scan.
    let (slab, rows) = ([split.slices, height, width], rows.max(2));
    let rays = size_of::<f32>() * split.views * rows * columns;
    let working = outline.part_on_device(slab, [split.views, rows], split.views.min(FEW_VIEWS));
    [size_of::<f32>() * slab.iter().product::<usize>() + rays + working, rays]
}

/// The memory in which a device gets on at a fair pace, if a slice falls on this many rows: its own, and the host's.
pub(crate) fn least_projector_bytes(outline: &ProjectorOutline, scan: &Scan, grid: &Grid, rows: usize) -> [usize; 2] {
    let ([views, _, columns], [_, height, width]) = (scan.shape(), grid.shape());
    let views = views.min(FEW_VIEWS);
    piece_bytes(outline, [height, width], [rows, columns], Split { slices: 1, views, batch: views })
}

impl SplitProjectorBuilder {
    /// Default: [`Precision::Fast`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Default: [`ProjectorModel::Joseph`].
    pub fn model(self, model: ProjectorModel) -> Self {
        Self { model, ..self }
    }

    /// Makes each pixel the mean of n × n rays. Default: 1.
    pub fn detector_supersampling(self, n: usize) -> Self {
        Self { supersampling: n, ..self }
    }

    /// Shares the slabs among processes. Each holds whole arrays, and all must make the same calls with equal ones.
    pub fn ranks(self, ranks: Ranks) -> Self {
        Self { ranks, ..self }
    }

    pub(crate) fn placed(self, staging: usize, folder: Option<&Path>) -> Self {
        Self { staging, folder: folder.map(PathBuf::from), ..self }
    }

    /// Plans each device's pieces from the memory that it has now.
    pub fn build(&self) -> Result<SplitProjector> {
        let first =
            self.devices.first().ok_or_else(|| Error::Invalid("a projector needs at least one device".into()))?;
        if !(1..=MAX_SUPERSAMPLING).contains(&self.supersampling) {
            let problem =
                format!("detector supersampling must be 1 to {MAX_SUPERSAMPLING}, but is {}", self.supersampling);
            return Err(Error::Invalid(problem));
        }
        let host = self
            .folder
            .as_ref()
            .map_or_else(|| first.cpu_with_budget(free_memory()), |folder| first.cpu_on_disk(folder));
        self.build_on(host, &[])
    }

    /// For these views of its projector.
    pub(super) fn subset(&self, views: &[usize], of: &SplitProjector) -> Result<SplitProjector> {
        let scan = self.scan.select(views.iter().copied())?;
        Self { scan, ..self.clone() }.build_on(of.host.clone(), &of.workers)
    }

    /// A subset has the budgets of its `parents`.
    fn build_on(&self, host: Device, parents: &[Worker]) -> Result<SplitProjector> {
        let settings = Self { model: self.model.chosen(&self.scan, &self.grid, self.supersampling, 1), ..self.clone() };
        let shadows = host.in_threads(|| settings.model.shadows(&self.scan, &self.grid));
        let worker = |(index, device)| settings.worker(device, &shadows, parents.get(index));
        let workers = self.devices.iter().enumerate().map(worker).collect::<Result<_>>()?;
        Ok(SplitProjector { settings, host, shadows, workers })
    }

    fn worker(&self, device: &Device, shadows: &Shadows, parent: Option<&Worker>) -> Result<Worker> {
        let ([views, _, columns], [slices, height, width]) = (self.scan.shape(), self.grid.shape());
        let thickest = slices.div_ceil(self.ranks.count() * (2 * self.devices.len() - 1));
        let outline = ProjectorOutline::new(device, (&self.scan, &self.grid), self.model, self.supersampling)?;
        let needs = |split: Split| {
            let [resident, staged] =
                piece_bytes(&outline, [height, width], [shadows.most_rows(split.slices), columns], split);
            Bytes::on(device, resident, staged)
        };
        let all = Bytes::on(device, usable_memory(device), if device.is_gpu() { self.staging } else { 0 });
        // A GPU's tables are in both memories.
        let for_tables = if device.is_gpu() { all.gpu.min(all.host) } else { all.host } / 8;
        let rest = Bytes { gpu: all.gpu.saturating_sub(for_tables), host: all.host - for_tables };
        let few = views.min(FEW_VIEWS);
        let (budget, projectors) = match parent {
            Some(parent) => (parent.budget, parent.projectors.sharing_room()),
            None if needs(Split { slices: 1, views: few, batch: few }).fits(rest) => {
                (rest, KeptProjectors::new(for_tables))
            }
            None => (all, KeptProjectors::new(0)),
        };
        let shared_by = |threads: usize| {
            let most = Split { slices: thickest.div_ceil(threads), views, batch: views };
            let budget = Bytes { gpu: budget.gpu / threads, host: budget.host / threads };
            Split::choose(most, false, budget, needs).map(|split| (split, threads))
        };
        // Two threads keep a GPU busy: one's slab travels while the other's is computed.
        let overlapped = shared_by(2).ok().filter(|(split, _)| device.is_gpu() && split.slices >= OVERLAPPED_SLICES);
        let (split, threads) = overlapped.map_or_else(|| shared_by(1), Ok)?;
        Ok(Worker { device: device.clone(), outline, split, threads, budget, projectors })
    }
}

/// A projector's batches size themselves to what is free, so room for a few views is enough.
const FEW_VIEWS: usize = 8;

/// Halving a budget costs more than overlap gains if it leaves slabs thinner than this.
const OVERLAPPED_SLICES: usize = 32;

/// The most host memory for the rays on their way to or from one GPU.
pub(crate) const STAGING_BYTES: usize = 512 << 20;

impl SplitProjector {
    /// Starts a projector whose work these devices share, each within its own memory budget.
    pub fn builder(devices: &[Device], scan: &Scan, grid: &Grid) -> SplitProjectorBuilder {
        let (precision, model, ranks) = Default::default();
        let (scan, grid) = scan.with_upright(grid);
        SplitProjectorBuilder {
            devices: devices.into(),
            scan,
            grid,
            precision,
            model,
            supersampling: 1,
            ranks,
            staging: STAGING_BYTES,
            folder: None,
        }
    }
}
