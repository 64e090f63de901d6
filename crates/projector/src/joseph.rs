//! Joseph's model on either device.

use std::ops::DerefMut;
use std::sync::{Arc, OnceLock};

use radonite_device::{ArrayMut, ArrayRef, Result, Scratch, Stage, Store};

use crate::rays::Problem;
use crate::settings::Settings;
use crate::stack::Stack;
use crate::voxel_driven::{VoxelDriven, built_once};
use crate::{cpu, cuda};

/// With fewer members than this, most of a batch's lanes would idle.
const FEWEST_MEMBERS: usize = 4;

/// In a thicker volume, parallel rays share their weights among its own slices.
const THIN: usize = 8;

pub(crate) struct Joseph {
    settings: Settings,
    problem: Problem,
    backend: Backend,
    /// The model that this one holds some views of, and which.
    parent: Option<(Arc<Joseph>, Vec<usize>)>,
    shared_rows: bool,
    exact: OnceLock<VoxelDriven>,
    stack: Scratch<Stack>,
}

enum Backend {
    Cpu(cpu::Plan),
    Cuda(Box<cuda::Plan>),
}

impl Joseph {
    pub(crate) fn new(settings: &Settings, parent: Option<(Arc<Self>, Vec<usize>)>) -> Result<Self> {
        let Settings { device, scan, grid, precision, batch, .. } = settings;
        let problem = Problem::new(scan, grid, settings.detector_supersampling, settings.scale);
        let shared_rows =
            parent.as_ref().map_or_else(|| problem.rows_share_weights(), |(parent, _)| parent.shared_rows);
        let backend = match (device.gpu(), parent.as_ref().map(|(parent, _)| &parent.backend)) {
            (_, Some(Backend::Cpu(plan))) => Backend::Cpu(plan.select(device, &problem)),
            (Some(gpu), Some(Backend::Cuda(plan))) => Backend::Cuda(Box::new(plan.select(gpu, &problem)?)),
            (Some(gpu), _) => Backend::Cuda(Box::new(cuda::Plan::new(gpu, &problem, shared_rows, *precision, *batch)?)),
            (None, _) => Backend::Cpu(cpu::Plan::new(device, &problem, shared_rows)),
        };
        let (exact, stack) = (OnceLock::new(), Scratch::default());
        Ok(Self { settings: settings.clone(), problem, backend, parent, shared_rows, exact, stack })
    }

    pub(crate) fn kernel_names(&self) -> Result<[&str; 2]> {
        let [forward, transpose] = match &self.backend {
            Backend::Cpu(plan) => plan.kernel_names(),
            Backend::Cuda(plan) => plan.kernel_names(),
        };
        Ok([forward, if self.shared_rows { self.exact()?.kernel_name() } else { transpose }])
    }

    /// Both arrays are on the device.
    pub(crate) fn project(&self, volume: ArrayRef<'_>, mut projections: ArrayMut<'_>, store: Store) -> Result<()> {
        let (device, problem) = (&self.settings.device, &self.problem);
        device.prepare_to_add(projections.view_mut(), store)?;
        match &self.backend {
            Backend::Cpu(plan) => plan.project(device, problem, volume, projections),
            Backend::Cuda(plan) => plan.project(device, problem, volume, projections),
        }
    }

    /// The volume is on the device; the projections may be in host memory.
    pub(crate) fn transpose(&self, projections: ArrayRef<'_>, volume: ArrayMut<'_>, store: Store) -> Result<()> {
        let (device, problem) = (&self.settings.device, &self.problem);
        if self.shared_rows {
            return self.exact()?.apply(projections, volume, store);
        }
        device.with_input(projections, |projections| {
            device.timed(Stage::Backproject, || match &self.backend {
                Backend::Cpu(plan) => plan.transpose(device, problem, projections, volume, store),
                Backend::Cuda(plan) => plan.transpose(device, problem, projections, volume, store),
            })
        })
    }

    /// Whether this many volumes are quicker side by side in the lanes than one after another, and then fit.
    pub(crate) fn shares_weights_among(&self, members: usize) -> bool {
        let (device, problem) = (&self.settings.device, &self.problem);
        let can_share = match &self.backend {
            Backend::Cpu(plan) => plan.can_take_members(device, problem),
            Backend::Cuda(plan) => plan.can_take_members(device, problem),
        };
        members >= FEWEST_MEMBERS && problem.sides[2] <= THIN && can_share
    }

    /// Adds to the projections. Both arrays are on the device, and hold the members one after another.
    pub(crate) fn project_members(&self, volumes: ArrayRef<'_>, projections: ArrayMut<'_>) -> Result<()> {
        let (device, problem) = (&self.settings.device, &self.problem);
        if let Some(mut stack) = self.stack_for(volumes.shape()[0])? {
            return stack.project(volumes, projections);
        }
        match &self.backend {
            Backend::Cpu(plan) => plan.project_members(device, problem, volumes, projections),
            Backend::Cuda(plan) => plan.project_members(device, problem, volumes, projections),
        }
    }

    /// The transpose, which adds to the volumes.
    pub(crate) fn transpose_members(&self, projections: ArrayRef<'_>, volumes: ArrayMut<'_>) -> Result<()> {
        let (device, problem) = (&self.settings.device, &self.problem);
        if let Some(mut stack) = self.stack_for(volumes.shape()[0])? {
            return stack.transpose(projections, volumes);
        }
        device.timed(Stage::Backproject, || match &self.backend {
            Backend::Cpu(plan) => plan.transpose_members(device, problem, projections, volumes),
            Backend::Cuda(plan) => plan.transpose_members(device, problem, projections, volumes),
        })
    }

    /// The last call's, if it has as many members.
    fn stack_for(&self, members: usize) -> Result<Option<impl DerefMut<Target = Stack>>> {
        if !Stack::suits(&self.settings, &self.problem, members) {
            return Ok(None);
        }
        let make = move || Stack::new(&self.settings, members);
        let mut stack = self.stack.take(make)?;
        if stack.members() != members {
            *stack = make()?;
        }
        Ok(Some(stack))
    }

    pub(crate) fn squared_row_norms(&self, sums: ArrayMut<'_>) -> Result<()> {
        let device = &self.settings.device;
        match device.gpu() {
            Some(gpu) => cuda::squared_weights(gpu, &self.problem, sums.view().gpu_pointer(device)?),
            None => cpu::squared_weights(device, &self.problem, sums),
        }
    }

    fn exact(&self) -> Result<&VoxelDriven> {
        built_once(&self.exact, || match &self.parent {
            Some((parent, views)) => parent.exact()?.select(views),
            None => VoxelDriven::exact(&self.settings, &self.problem),
        })
    }

    pub(crate) fn release_memory(&self) {
        match &self.backend {
            Backend::Cpu(plan) => plan.release_memory(),
            Backend::Cuda(plan) => plan.release_memory(),
        }
        self.stack.release();
        self.exact.get().into_iter().for_each(VoxelDriven::release_memory);
    }
}
