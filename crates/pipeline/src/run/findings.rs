//! What a solver takes from the whole scan, so that any slices and any division of the work give the same volume.

use std::ops::{ControlFlow, Range};

use radonite_algorithms::{Algorithm, Band, Findings, MbirChoices, SolverSettings, TvScale, TvSurvey};
use radonite_device::{Error, runs};

use super::posed::Posed;
use crate::compute::Method;
use crate::error::Result;
use crate::plan::{Means, Mode, PINNED_BYTES, Part, Task, Work};
use crate::ranks::Ranks;
use crate::read::Source;

/// Opens the input for these corrected rows, within this much memory.
pub(crate) type Open<'a, 's> = &'a dyn Fn(Range<usize>, usize) -> Result<Source<'s>>;

impl Work<'_> {
    /// The first rank finds them, alone. A solver that has the whole scan, all of it measured, finds TV's scale by itself.
    pub(crate) fn findings(&self, means: Means<'_>, open: Open<'_, '_>) -> Result<Findings> {
        let (task, algorithm) = (&self.task, self.task.method.algorithm);
        let is_whole =
            !matches!(self.mode, Mode::SolvedSlabs(_)) && task.part(&task.slices).slices.len() == task.grid.shape()[0];
        let is_extrapolated = self.workers[0].corrections.measured_columns().len() < task.scan.shape()[2];
        // The smaller job counts the device's pinned buffers itself.
        let pinned = if means.devices[0].is_gpu() { PINNED_BYTES } else { 0 };
        let memory = means.memory.saturating_sub(self.overhead.saturating_sub(pinned));
        let alone = Means { devices: &means.devices[..1], memory, ranks: Ranks::default(), ..means };
        let own = match algorithm {
            Algorithm::Tv | Algorithm::Mbir if self.ranks.rank() > 0 => Findings::default(),
            Algorithm::Mbir => Findings { mbir: Some(choose_for_mbir(task, alone, open)?), tv: None },
            Algorithm::Tv if task.is_separable && !is_whole || is_extrapolated => {
                Findings { tv: Some(survey_for_tv(task, alone, open)?), mbir: None }
            }
            Algorithm::Tv => Findings::default(),
            _ => return Ok(Findings::default()),
        };
        let text = self.ranks.of_first(serde_json::to_vec(&own).unwrap_or_default())?;
        let overflow =
            |_| Error::not_finite("the solver's scale overflows 32-bit floats; check the scale of the projections");
        let shared = serde_json::from_slice(&text).map_err(overflow)?;
        Ok(if self.ranks.count() > 1 { shared } else { own })
    }

    fn with_spool(mut self) -> Result<Self> {
        let rows = self.rows_read(std::slice::from_ref(&self.task.slices)).filter(|_| self.needs_spool());
        if let Some((rows, folder)) = rows.zip(self.folder.as_ref()) {
            self.source.spool(rows, folder, &|| true)?;
        }
        Ok(self)
    }
}

fn choose_for_mbir(task: &Task, means: Means<'_>, open: Open<'_, '_>) -> Result<MbirChoices> {
    let band = find_band(task, means, open)?;
    tracing::info!(?band, "choosing MBIR's strength");
    let solver = SolverSettings { projector: Some(band.model), supersampling: None, halo: None, ..task.method.solver };
    let method = Method { solver, interest: None, start: None, ..task.method.clone() };
    let part = Part { views: band.views.clone(), rows: band.rows.clone(), slices: band.slices.clone() };
    let of_band = Task::new(&method, &means.devices[0], &task.scan, &task.grid, band.slices.clone())?;
    let of_band = Task { is_separable: false, local: Some(part), ..of_band };
    let work = Work::new(of_band, open(band.rows.clone(), means.memory)?, means)?.with_spool()?;
    let posed = work.pose_whole(&|| Ok(()))?;
    // Weights that were given may have the growth of the noise in them already.
    let builder = solver.mbir(posed.problem(), (&posed.scan, &posed.grid)).worker(&posed.worker);
    let builder = builder.from_counts(work.source.has_flats() && method.weights.is_none());
    Ok(builder.choose(&band, &mut || ControlFlow::Continue(()))?)
}

fn find_band(task: &Task, means: Means<'_>, open: Open<'_, '_>) -> Result<Band> {
    let (source, cpu) = (open(0..task.scan.shape()[1], means.memory)?, means.devices[0].cpu_with_budget(usize::MAX));
    let plan = source.plan_without_rings(&cpu)?;
    let of_line = |view: usize, row: usize| -> Result<f64> {
        let mut line = source.gather(&cpu, &plan, [view..view + 1, row..row + 1])?.0;
        if let Some(weights) = &task.method.weights {
            line *= &weights.window(view..view + 1, row..row + 1)?;
        }
        Ok(line.sum().into())
    };
    Band::find(&cpu, &task.scan, &task.grid, &of_line)
}

fn survey_for_tv(task: &Task, means: Means<'_>, open: Open<'_, '_>) -> Result<TvScale> {
    // SIRT has room for what a survey needs, in the thickest slabs.
    let solver = SolverSettings { projector: task.method.solver.projector, ..SolverSettings::default() };
    let method = Method { algorithm: Algorithm::Sirt, solver, interest: None, start: None, ..task.method.clone() };
    let all = Task::new(&method, &means.devices[0], &task.scan, &task.grid, 0..task.grid.shape()[0])?;
    let (rows, [views, _, columns]) = (all.rows(&all.slices), task.scan.shape());
    let work = Work::new(all, open(rows.clone(), means.memory)?, means)?.with_spool()?;
    let mut survey =
        TvSurvey::new([views, rows.len(), columns]).measured_columns(work.workers[0].corrections.measured_columns());
    let mut add = |posed: Posed| survey.add(&posed.problem(), posed.part.rows.start - rows.start);
    match &work.mode {
        Mode::SolvedSlabs(splits) => {
            for slices in runs(work.task.slices.clone(), splits[0].slices) {
                add(work.pose_on(&work.workers[0], work.task.part(&slices), splits[0].batch, &|| Ok(()))?)?;
            }
        }
        _ => add(work.pose_whole(&|| Ok(()))?)?,
    }
    Ok(survey.scale())
}
