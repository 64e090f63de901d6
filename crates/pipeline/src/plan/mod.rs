//! Fits a task to its devices and its disk, by adding up the memory that each compute plan states.

mod direct;
mod margins;
mod solving;
mod task;
mod work;
mod workers;

use std::fmt;
use std::sync::Arc;

use radonite_algorithms::MbirChoices;
use radonite_device::readable_size as size;
use radonite_io::{JobKey, JobOutputs};
use radonite_projector::ProjectorModel;

pub(crate) use self::task::{Part, Task, check_task};
pub(crate) use self::work::{Means, Mode, Work};
pub(crate) use self::workers::{PINNED_BYTES, Worker};
use crate::compute::KeptPlan;
use crate::error::{Error, Result};
use crate::warning::{Warning, refuse_doubts};
use crate::write::{disk_used, free_disk};

/// A [`Job`](crate::Job) that is known to fit. It displays as the memory and the disk that it needs.
pub struct Plan {
    pub(crate) work: Work<'static>,
    pub(crate) outputs: JobOutputs,
    pub(crate) key: JobKey,
    warnings: Vec<Warning>,
    shape: [usize; 3],
    disk_bytes: usize,
    /// Whether a doubt that the run raises is an error.
    pub(crate) is_strict: bool,
    /// The share of voxels that may lie outside the range of the integers with no warning.
    pub(crate) tolerated_clipping: f64,
    pub(crate) kept: Option<Arc<KeptPlan>>,
}

impl Plan {
    pub(crate) fn new(
        work: Work<'static>,
        outputs: JobOutputs,
        key: JobKey,
        warnings: Vec<Warning>,
        is_strict: bool,
    ) -> Result<Self> {
        if is_strict {
            refuse_doubts(&warnings)?;
        }
        let (task, partial) = (&work.task, outputs.main().partial_folder());
        let folder = outputs.main().folder().to_owned();
        let shape = task.written()?.shape();
        let volume = outputs.main().disk_bytes(shape)? as usize;
        let disk_bytes = volume + work.spool_bytes().unwrap_or(0) + work.array_disk_bytes().unwrap_or(0);
        // What an earlier run left is either kept or removed, and so counts as free.
        let free = free_disk(&folder).map(|free| free.saturating_add(disk_used(&partial)));
        if let Some(free) = free.filter(|&free| free < disk_bytes)
            && !outputs.main_has_its_name()?
        {
            return Err(Error::DiskFull { folder, needed: disk_bytes, free });
        }
        Ok(Self { work, outputs, key, warnings, shape, disk_bytes, is_strict, tolerated_clipping: 0.0, kept: None })
    }

    /// The shape of the volume that is written.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// A projector's model that would make this solver much quicker, if none was asked for.
    #[doc(hidden)]
    pub fn quicker_projector(&self) -> Option<ProjectorModel> {
        let Task { method, scan, grid, .. } = &self.work.task;
        method.solver.quicker_model(method.algorithm, scan, grid)
    }

    /// The slices that this solver would need with a halo of 8, if that were much quicker and none was asked for.
    #[doc(hidden)]
    pub fn slices_with_halo(&self) -> Option<usize> {
        let task = &self.work.task;
        let is_free = task.iterates() && task.local.is_none() && task.method.solver.halo.is_none();
        is_free.then(|| task.much_smaller_part(&self.work.workers[0].device)).flatten().map(|part| part.slices.len())
    }

    /// What MBIR has taken from the data, if that is the algorithm.
    pub fn mbir_choices(&self) -> Option<MbirChoices> {
        self.work.task.findings.mbir
    }

    /// What may spoil the result. For a job made from a recipe, the input's own warnings are among them.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Work { needs, overhead, mode, .. } = &self.work;
        write!(f, "needs {} of memory", size(overhead + needs.iter().map(|needs| needs.host).sum::<usize>()))?;
        for needs in needs.iter().filter(|needs| needs.gpu > 0) {
            write!(f, ", {} on a GPU", size(needs.gpu))?;
        }
        write!(f, " and {} of disk", size(self.disk_bytes))?;
        if let Some(bytes) = self.work.spool_bytes() {
            write!(f, " ({} of it for a decoded copy of the input)", size(bytes))?;
        }
        if let Some(margins) = &self.work.task.margins {
            let [slices, height, width] = self.work.task.grid.shape();
            let count = if margins.voxels[0] > 0 { format!("{slices} ") } else { String::new() };
            write!(f, ", solving for {count}slices of {height} × {width} voxels that hold the whole sample")?;
        }
        match mode {
            Mode::DirectSlabs(splits) | Mode::SolvedSlabs(splits) => {
                let thicknesses: Vec<_> = splits.iter().map(|split| split.slices.to_string()).collect();
                write!(f, ", in slabs of {} slices", thicknesses.join(" and "))
            }
            Mode::Whole { .. } => Ok(()),
            Mode::Split { is_on_disk: false, .. } => f.write_str(", with a split projector"),
            Mode::Split { is_on_disk: true, .. } => {
                f.write_str(", with a split projector and the solver's arrays on disk")
            }
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a plan that {self}")
    }
}
