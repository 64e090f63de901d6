//! Solvers, on the whole volume or slab by slab.

use std::ops::{ControlFlow, Range};

use radonite_algorithms::{Algorithm, MbirBuilder, Solver, Stop};
use radonite_device::{Array, host_array, runs};

use super::checkpoint::Checkpointed;
use super::convergence::Convergence;
use super::posed::Posed;
use super::state::Run;
use crate::error::Result;
use crate::plan::{Mode, Work};
use crate::split::Split;
use crate::write::check_finite;

impl Work<'_> {
    pub(super) fn solve_slabs(&self, splits: &[Split], run: &Run<'_>) -> Result<()> {
        run.in_parallel(splits.len(), &|index| {
            while let Some(slices) = run.queue.take(splits[index].slices) {
                let (worker, batch) = (&self.workers[index], splits[index].batch);
                let posed = self.pose_on(worker, self.task.part(&slices), batch, &|| run.advance(0))?;
                run.count_repairs(posed.repaired);
                self.solve(&posed, &[slices], run)?;
            }
            Ok(())
        })
    }

    pub(super) fn solve_whole(&self, run: &Run<'_>) -> Result<()> {
        let wanted: Vec<_> = std::iter::from_fn(|| run.queue.take(self.task.slices.len())).collect();
        let posed = self.pose_whole(&|| run.advance(0))?;
        run.count_repairs(if self.ranks.rank() == 0 { posed.repaired } else { 0 });
        self.solve(&posed, &wanted, run)
    }

    fn solve(&self, posed: &Posed, wanted: &[Range<usize>], run: &Run<'_>) -> Result<()> {
        let (task, method, count) = (&self.task, &self.task.method, wanted.iter().map(Range::len).sum::<usize>());
        // A solver refuses a problem with no voxel, but one slab among others may well have none.
        if let Some(mask) =
            posed.mask.as_ref().filter(|_| task.is_separable && !matches!(self.mode, Mode::Split { .. }))
            && mask.largest_magnitude()? == 0.0
        {
            run.advance(count.saturating_mul(method.steps()))?;
            return self.store(mask, posed, wanted, run);
        }
        let solver = self.solver(posed)?;
        let mut solver = Checkpointed::resume(solver, run.checkpoints.as_deref(), &posed.part.slices, self.ranks)?;
        let resumed_steps = solver.steps();
        run.advance(count.saturating_mul(resumed_steps))?;

        let (mut settings, mut reported) = (method.solver, Ok(()));
        settings.iterations = Some(method.steps().saturating_sub(resumed_steps));
        let outcome = settings.driver(method.algorithm).run_watched(&mut solver, |_, _| {
            reported = run.advance(count);
            if reported.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        reported?;
        let (steps, residual) = (solver.steps(), outcome.residuals.last().copied().unwrap_or(0.0));
        run.note_convergence(Convergence { steps, resumed_steps, residual, stop: outcome.stop });
        if outcome.stop != Stop::Iterations {
            run.advance(count.saturating_mul(method.steps() - steps))?;
        }
        self.store(solver.volume(), posed, wanted, run)
    }

    fn solver<'a>(&self, posed: &'a Posed) -> Result<Box<dyn Solver + Send + 'a>> {
        let (task, settings, geometry) = (&self.task, self.task.method.solver, (&posed.scan, &posed.grid));
        if task.method.algorithm != Algorithm::Mbir {
            return Ok(settings.solver((task.method.algorithm, task.findings.tv), posed.problem(), geometry)?);
        }
        let builder =
            settings.mbir(posed.problem(), geometry).worker(&posed.worker).watched(&posed.part.slices, task.settling());
        Ok(Box::new(task.findings.mbir.into_iter().fold(builder, MbirBuilder::choices).build()?))
    }

    fn store(&self, volume: &Array, posed: &Posed, wanted: &[Range<usize>], run: &Run<'_>) -> Result<()> {
        let (device, [_, height, width], first) = (volume.device(), self.task.grid.shape(), posed.part.slices.start);
        let part = |slices: &Range<usize>| volume.view().part(slices.start - first..slices.end - first);
        check_finite(volume)?;
        if self.task.margins.is_none() && self.task.region.is_none() && !device.is_on_disk() {
            let mut landings = run.sink.landings(device, 2, height * width)?;
            return wanted
                .iter()
                .try_for_each(|slices| run.sink.store([device; 2], slices.clone(), part(slices), &mut landings));
        }
        let mut solved = host_array("a slice", [1, height, width])?;
        for slices in wanted.iter().flat_map(|slices| runs(slices.clone(), 1)) {
            device.copy(part(&slices), solved.view_mut().try_into()?)?;
            let trimmed =
                self.task.margins.as_ref().map(|margins| margins.trim(&self.task.scan, &slices, solved.view()));
            let trimmed = trimmed.transpose()?;
            let kept = trimmed.as_ref().unwrap_or(&solved);
            let [y, x] = self.task.region.clone().unwrap_or([0..kept.dim().1, 0..kept.dim().2]);
            run.sink.store_unsynced(
                device,
                slices.start,
                kept.slice(ndarray::s![.., y, x]).as_standard_layout().view(),
            )?;
        }
        run.sink.sync(device)
    }
}
