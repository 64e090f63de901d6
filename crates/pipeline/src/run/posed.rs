//! A solver's problem: its operator, and its arrays where that has them.

use std::ops::Range;

use ndarray::Array3;
use radonite_algorithms::{Algorithm, LinearOperator, Problem};
use radonite_device::{Array, Device, Store, Transfer, runs};
use radonite_geometry::{Grid, Scan};

use crate::compute::{RankShare, SplitProjector};
use crate::error::Result;
use crate::plan::{Mode, Part, Work, Worker};

/// The voxels of a mask or a start that pass through host memory at once, unless a slice has more.
const VOXELS_PER_PASS: usize = 1 << 18;

pub(super) struct Posed {
    operator: Box<dyn LinearOperator>,
    /// Its slices are those that this rank holds.
    pub(super) part: Part,
    pub(super) scan: Scan,
    pub(super) grid: Grid,
    /// What computes for it, within its own budget.
    pub(super) worker: Device,
    measured: Array,
    weights: Option<Array>,
    pub(super) mask: Option<Array>,
    start: Option<Array>,
    pub(super) repaired: usize,
}

impl Posed {
    pub(super) fn problem(&self) -> Problem<'_> {
        let mut problem = Problem::new(&*self.operator, &self.measured);
        problem = self.weights.iter().fold(problem, Problem::weights);
        problem = self.mask.iter().fold(problem, Problem::mask);
        self.start.iter().fold(problem, Problem::start)
    }
}

/// Called between windows. An error stops the reading.
pub(super) type GoOn<'a> = &'a dyn Fn() -> radonite_device::Result<()>;

impl Work<'_> {
    /// All that is solved, in a mode that has one solver.
    pub(super) fn pose_whole(&self, go_on: GoOn<'_>) -> Result<Posed> {
        match self.mode {
            Mode::Whole { batch } => self.pose_on(&self.workers[0], self.held_part(), batch, go_on),
            Mode::Split { spare, is_on_disk } => self.pose_split(spare, is_on_disk, go_on),
            Mode::DirectSlabs(_) | Mode::SolvedSlabs(_) => unreachable!("these have no one solver"),
        }
    }

    /// With its arrays on the worker's device.
    pub(super) fn pose_on(&self, worker: &Worker, part: Part, batch: usize, go_on: GoOn<'_>) -> Result<Posed> {
        let outline = worker.outline.of_projector();
        let builder = outline.part(&worker.device, part.views.clone(), &part.rows, part.slices.clone())?;
        let projector = builder.precision(self.task.method.precision).batch(batch).build()?;
        self.pose(Box::new(projector), worker, part, go_on)
    }

    /// `spare` is the host memory for each worker's pieces.
    fn pose_split(&self, spare: usize, is_on_disk: bool, go_on: GoOn<'_>) -> Result<Posed> {
        let (method, part) = (&self.task.method, self.held_part());
        let device = |worker: &Worker| {
            if worker.device.is_gpu() { worker.device.clone() } else { worker.device.cpu_with_budget(spare) }
        };
        let devices: Vec<_> = self.workers.iter().map(device).collect();
        let scan = self.task.scan.window(part.views.clone(), &part.rows);
        let builder = SplitProjector::builder(&devices, &scan, &self.task.grid.slices(part.slices.clone())?)
            .model(method.model())
            .precision(method.precision)
            .detector_supersampling(method.supersampling())
            .placed(spare, self.folder.as_deref().filter(|_| is_on_disk));
        let operator: Box<dyn LinearOperator> = match self.own_slab() {
            Some(_) => Box::new(RankShare { own: Box::new(builder.build()?), ranks: self.ranks }),
            None => Box::new(builder.ranks(self.ranks).build()?),
        };
        Ok(Posed { worker: devices[0].clone(), ..self.pose(operator, &self.workers[0], part, go_on)? })
    }

    fn pose(&self, operator: Box<dyn LinearOperator>, worker: &Worker, part: Part, go_on: GoOn<'_>) -> Result<Posed> {
        let (task, method, device) = (&self.task, &self.task.method, operator.device());
        let mut measured = Array::zeros_for(device, "the projections", operator.range())?;
        let mut weights = method
            .has_ray_weights()
            .then(|| Array::zeros_for(device, "the ray weights", operator.range()))
            .transpose()?;
        let repaired = self.gather_rays(worker, &part, &mut measured, weights.as_mut(), go_on)?;

        let volume = |window: &dyn Fn(Range<usize>) -> Result<Array3<f32>>| -> Result<Array> {
            let mut volume = Array::zeros_for(device, "a solver's mask or start", operator.domain())?;
            let thickness = (VOXELS_PER_PASS * size_of::<f32>() / task.slice_bytes()).max(1);
            for slices in runs(part.slices.clone(), thickness) {
                let place = slices.start - part.slices.start..slices.end - part.slices.start;
                device.copy(window(slices)?.view().try_into()?, volume.view_mut().part(place))?;
            }
            Ok(volume)
        };
        let mask = method
            .interest
            .as_ref()
            .map(|interest| volume(&|slices| device.in_threads(|| interest.as_ones(&task.scan, &task.grid, &slices))));
        let start = method.start.as_ref().map(|start| volume(&|slices| start.window(slices, 0..task.grid.shape()[1])));
        Ok(Posed {
            mask: mask.transpose()?,
            start: start.transpose()?,
            scan: task.scan.window(part.views.clone(), &part.rows),
            grid: task.grid.slices(part.slices.clone())?,
            worker: worker.device.clone(),
            operator,
            part,
            measured,
            weights,
            repaired,
        })
    }

    /// MBIR's weights are the pixels' exposures, times any that were given. Returns the count of repairs.
    fn gather_rays(
        &self,
        worker: &Worker,
        part: &Part,
        measured: &mut Array,
        mut weights: Option<&mut Array>,
        go_on: GoOn<'_>,
    ) -> Result<usize> {
        let (method, device) = (&self.task.method, &worker.device);
        let is_mbir = method.algorithm == Algorithm::Mbir;
        let on_cpu =
            (is_mbir && device.is_gpu()).then(|| self.source.plan(&device.cpu_with_budget(usize::MAX))).transpose()?;
        let exposing = is_mbir.then_some(on_cpu.as_ref().unwrap_or(&worker.corrections));
        let window = [part.views.clone(), part.rows.clone()];
        self.source.gather_into(
            device,
            &worker.corrections,
            window,
            measured.view_mut(),
            &mut |[views, rows], frames| {
                let given =
                    method.weights.as_ref().map(|given| given.window(views.clone(), rows.clone())).transpose()?;
                let exposures = exposing.map(|plan| plan.exposures(views.clone(), rows.clone(), frames)).transpose()?;
                if let (Some(all), Some(own)) =
                    (&mut weights, given.into_iter().chain(exposures).reduce(|one, other| one * other))
                {
                    let corner = [views.start - part.views.start, rows.start - part.rows.start, 0];
                    device.transfer(
                        own.view().try_into()?,
                        all.view_mut(),
                        Transfer::into_corner(corner, own.dim().into(), Store::Set),
                    )?;
                }
                Ok(go_on()?)
            },
        )
    }
}
