//! Solvers, on the whole volume or slab by slab.

use std::ops::{ControlFlow, Range};

use radonite_algorithms::{Algorithm, LinearOperator, Problem, SolverSettings};
use radonite_device::{Array, Device, Store, host_array};
use radonite_projector::Projector;

use super::state::Run;
use crate::compute::{RankShare, SplitProjector};
use crate::error::Result;
use crate::plan::{Work, Worker};
use crate::queue::runs;
use crate::split::Split;
use crate::write::check_finite;

/// The arrays of one solver's problem, on its operator's device.
struct Data {
    measured: Array,
    weights: Option<Array>,
    mask: Option<Array>,
    start: Option<Array>,
    repaired: usize,
}

impl Data {
    fn problem<'a>(&'a self, operator: &'a dyn LinearOperator) -> Problem<'a> {
        let mut problem = Problem::new(operator, &self.measured);
        problem = self.weights.iter().fold(problem, Problem::weights);
        problem = self.mask.iter().fold(problem, Problem::mask);
        self.start.iter().fold(problem, Problem::start)
    }

    /// That of the data term at zero, which TV's default weight follows.
    fn steepest_slope(&self, operator: &dyn LinearOperator) -> Result<f32> {
        let mut slopes = Array::zeros_for(operator.device(), "a solver's volume", operator.domain())?;
        let mut weighed = self.measured.duplicate()?;
        self.weights.iter().try_for_each(|weights| weighed.multiply(weights))?;
        operator.apply_adjoint(&weighed, &mut slopes, Store::Set)?;
        Ok(slopes.largest_magnitude()?)
    }
}

/// Slices that are solved together, and those of them to store.
struct Slab {
    solved: Range<usize>,
    wanted: Vec<Range<usize>>,
}

impl Work<'_> {
    pub(super) fn solve_slabs(&self, splits: &[Split], run: &Run<'_>) -> Result<()> {
        // Every slab must take TV's weight from all the slices.
        let mut steepest = None;
        if self.task.method.algorithm == Algorithm::Tv {
            let worker = &self.workers[0];
            for slices in runs(self.task.computed(&self.task.slices), splits[0].slices) {
                let data = self.data(worker, &worker.device, &slices, &slices)?;
                let slope = data.steepest_slope(&self.projector(worker, &slices, splits[0].batch)?)?;
                steepest = Some(slope.max(steepest.unwrap_or(0.0)));
                run.advance(0)?;
            }
        }
        run.in_parallel(splits.len(), &|index| {
            while let Some(slices) = run.queue.take(splits[index].slices) {
                let slab = Slab { solved: self.task.computed(&slices), wanted: vec![slices] };
                self.solve_on(&self.workers[index], &slab, splits[index].batch, steepest, run)?;
            }
            Ok(())
        })
    }

    fn whole(&self, run: &Run<'_>) -> Slab {
        let wanted = std::iter::from_fn(|| run.queue.take(self.task.slices.len())).collect();
        Slab { solved: self.task.computed(&self.task.slices), wanted }
    }

    pub(super) fn solve_whole(&self, batch: usize, run: &Run<'_>) -> Result<()> {
        self.solve_on(&self.workers[0], &self.whole(run), batch, None, run)
    }

    /// `spare` is the host memory for each worker's pieces.
    pub(super) fn solve_in_host(&self, spare: usize, run: &Run<'_>) -> Result<()> {
        let (method, whole, own) = (&self.task.method, self.whole(run), self.own_slab());
        let device = |worker: &Worker| {
            if worker.device.is_gpu() { worker.device.clone() } else { worker.device.cpu_with_budget(spare) }
        };
        let devices: Vec<_> = self.workers.iter().map(device).collect();
        let held = own.clone().unwrap_or(whole.solved.clone());
        let scan = self.task.scan.window(0..self.task.scan.shape()[0], &self.task.shadows.rows(&whole.solved));
        let builder = SplitProjector::builder(&devices, &scan, &self.task.grid.slices(held.clone())?)
            .model(method.model())
            .precision(method.precision)
            .detector_supersampling(method.supersampling());
        let operator: Box<dyn LinearOperator> = match own {
            Some(_) => Box::new(RankShare { own: Box::new(builder.build()?), ranks: self.ranks }),
            None => Box::new(builder.ranks(self.ranks).build()?),
        };
        let data = self.data(&self.workers[0], operator.device(), &whole.solved, &held)?;
        run.count_repairs(if self.ranks.rank() == 0 { data.repaired } else { 0 });
        self.solve(&*operator, &data, method.solver, &Slab { solved: held, ..whole }, run)
    }

    fn solve_on(&self, worker: &Worker, slab: &Slab, batch: usize, steepest: Option<f32>, run: &Run<'_>) -> Result<()> {
        let data = self.data(worker, &worker.device, &slab.solved, &slab.solved)?;
        run.count_repairs(data.repaired);
        // A solver refuses a problem with no voxel, but one slab among others may well have none.
        if let Some(mask) = data.mask.as_ref().filter(|_| self.task.is_separable)
            && mask.largest_magnitude()? == 0.0
        {
            run.advance(slab.wanted.iter().map(Range::len).sum::<usize>().saturating_mul(self.task.method.steps()))?;
            return self.store(mask, slab, run);
        }
        let (projector, mut settings) = (self.projector(worker, &slab.solved, batch)?, self.task.method.solver);
        if let Some(steepest) = steepest {
            let own = data.steepest_slope(&projector)?.max(1e-12 * steepest).max(f32::MIN_POSITIVE);
            settings.tv_strength = Some(settings.tv_strength.unwrap_or(1.0) * (steepest / own));
        }
        self.solve(&projector, &data, settings, slab, run)
    }

    fn projector(&self, worker: &Worker, solved: &Range<usize>, batch: usize) -> Result<Projector> {
        let (views, rows) = (0..self.task.scan.shape()[0], self.task.shadows.rows(solved));
        let builder = worker.outline.of_projector().part(&worker.device, views, &rows, solved.clone())?;
        Ok(builder.precision(self.task.method.precision).batch(batch).build()?)
    }

    /// The rays of the `solved` slices, and the volumes of those that are `held`, on `device`.
    fn data(&self, worker: &Worker, device: &Device, solved: &Range<usize>, held: &Range<usize>) -> Result<Data> {
        let (task, method) = (&self.task, &self.task.method);
        let (views, rows) = (0..task.scan.shape()[0], task.shadows.rows(solved));
        let (measured, repaired) =
            self.source.gather(&worker.device, &worker.corrections, [views.clone(), rows.clone()])?;
        let adopt = |values: Option<Result<_>>| -> Result<_> {
            Ok(values.transpose()?.map(|values| Array::adopt(device, values)).transpose()?)
        };
        Ok(Data {
            measured: Array::adopt(device, measured)?,
            weights: adopt(method.weights.as_ref().map(|weights| weights.window(views, rows)))?,
            mask: adopt(
                method
                    .interest
                    .as_ref()
                    .map(|interest| device.in_threads(|| interest.as_ones(&task.scan, &task.grid, held))),
            )?,
            start: adopt(method.start.as_ref().map(|start| start.window(held.clone(), 0..task.grid.shape()[1])))?,
            repaired,
        })
    }

    fn solve(
        &self,
        operator: &dyn LinearOperator,
        data: &Data,
        settings: SolverSettings,
        slab: &Slab,
        run: &Run<'_>,
    ) -> Result<()> {
        let algorithm = self.task.method.algorithm;
        let mut solver = settings.solver(algorithm, data.problem(operator), operator.range()[0], &self.task.grid)?;
        let (count, mut reported) = (slab.wanted.iter().map(Range::len).sum(), Ok(()));
        settings.driver(algorithm).run_watched(&mut *solver, |_, _| {
            reported = run.advance(count);
            if reported.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        reported?;
        self.store(solver.volume(), slab, run)
    }

    fn store(&self, volume: &Array, slab: &Slab, run: &Run<'_>) -> Result<()> {
        let (device, [_, height, width]) = (volume.device(), self.task.grid.shape());
        check_finite(volume)?;
        if let Some(margins) = &self.task.margins {
            let mut solved = host_array("a slice", [1, height, width])?;
            for slices in slab.wanted.iter().flat_map(|slices| runs(slices.clone(), 1)) {
                let place = slices.start - slab.solved.start;
                device.copy(volume.view().part(place..place + 1), solved.view_mut().try_into()?)?;
                run.sink.store_unsynced(
                    device,
                    slices.start,
                    margins.trim(&self.task.scan, &slices, solved.view())?.view(),
                )?;
            }
            return run.sink.sync(device);
        }
        let mut landings = run.sink.landings(device, 2, height * width)?;
        slab.wanted.iter().try_for_each(|slices| {
            let part = volume.view().part(slices.start - slab.solved.start..slices.end - slab.solved.start);
            run.sink.store([device; 2], slices.clone(), part, &mut landings)
        })
    }
}
