//! From a job to its plan.

use std::borrow::Cow;
use std::ops::Range;

use radonite_algorithms::{Findings, TvScale};
use radonite_io::{CenterOrigin, EarlierRun, JobOutputs, Output};
use serde::Deserialize;

use super::Job;
use crate::budget::default_budget;
use crate::compute::Method;
use crate::error::{Result, refuse};
use crate::plan::{Means, Plan, Task, Work, check_task};
use crate::read::{Reading, Source};
use crate::resolve::{Checked, FoundAxis, Geometry, Request, outside_warning};
use crate::warning::Warning;

/// The share of voxels that a range from percentiles is expected to clip.
const FEW_CLIPPED: f64 = 1e-3;

impl Job<'_> {
    /// Checks a few rows of the frames, reads the flats and divides the work. Frames that do not belong are left out.
    /// MBIR chooses its strength here, on a few slices.
    ///
    /// A job that cannot fit is refused here, with the figures.
    /// So is one from [`Self::new`] whose input leaves the axis open; [`place_axis`](crate::place_axis) finds it.
    pub fn plan(&self) -> Result<Plan> {
        let (request, input) = (&self.request, &*self.request.input);
        if input.center_origin() == CenterOrigin::Unknown && !request.must_find_axis() {
            let path = input.path().display();
            refuse!("{path} does not say where the axis is; call `place_axis` or `Input::set_center` first");
        } else if request.checked.is_none() || request.has_choices_left() {
            return self.clone().resolve()?.plan();
        }
        let _turn = self.ranks.turn()?;
        let (work, of_work) = self.work(&|| self.checked_geometry())?;
        // The record and the key name the projector that was chosen.
        let method = Method { interest: request.method.interest.clone(), ..work.task.method.clone() };
        let margins = work.task.margins.as_ref().map(|margins| margins.voxels);
        let mut request = Request { method, margins, input: Cow::Borrowed(input), ..request.clone() };
        let (doubts, fingerprints) = ([request.all_warnings(), of_work].concat(), request.fingerprints()?);
        let (key, written) = (request.key(&work.task.slices, &fingerprints)?, work.task.written()?);
        // A caller that opened the input has its warnings.
        let is_news = |doubt: &&Warning| request.is_from_recipe || self.strict || !matches!(doubt, Warning::Input(_));
        let of_resuming = work.unusable_checkpoints(&self.outputs[0].checkpoint_folder()).filter(|_| self.resume);
        let warnings = doubts.iter().filter(is_news).cloned().chain(of_resuming).collect();
        let outputs = self.numbered_outputs(&work.task)?;
        let mut plan = Plan::new(work, JobOutputs::new(outputs.clone(), self.resume), key, warnings, self.strict)?;
        plan.tolerated_clipping = if request.chose_range { FEW_CLIPPED } else { 0.0 };

        // Last, since it takes longest.
        request.findings = self.findings(&plan.work)?;
        plan.work.task.findings = request.findings;
        let provenance = request.provenance(&self.outputs[0], &fingerprints, &doubts, &self.devices)?;
        let described = |output: &Output| {
            let output = output.clone().placed_as(&written).made_from(provenance.clone());
            let output = output.more_options(request.axis.iter().flat_map(FoundAxis::options));
            input.length_unit().into_iter().fold(output, Output::length_unit)
        };
        plan.outputs = JobOutputs::new(outputs.iter().map(described).collect(), self.resume);
        Ok(plan)
    }

    fn numbered_outputs(&self, task: &Task) -> Result<Vec<Output>> {
        let mut outputs = self.outputs.clone();
        if self.request.numbers_in_volume {
            let (first, count) = task.place_in_volume();
            outputs[0] = outputs[0].clone().numbered_within(first, count)?;
        }
        Ok(outputs)
    }

    /// Those of the run that is resumed or of the record, if it has them. Another machine would find them a little
    /// different.
    pub(super) fn findings(&self, work: &Work<'_>) -> Result<Findings> {
        let earlier = self.earlier_run()?.map(|run| run.provenance);
        let of_earlier = earlier.as_ref().and_then(|record| Findings::deserialize(record.get("chosen")?).ok());
        let known = of_earlier.unwrap_or(self.request.findings);
        if self.ranks.all(known != Findings::default())? {
            return Ok(known);
        }
        let corrections = &work.workers[0].corrections;
        let open = |rows, memory| self.source(corrections.input_rows(rows)?, memory, false);
        let found = work.findings(self.means(), &open)?;
        let is_of_first_release = earlier.is_some_and(|record| !record.contains_key("recipe"));
        Ok(if is_of_first_release { Findings { tv: found.tv.map(TvScale::ignoring_noise), ..found } } else { found })
    }

    pub(super) fn earlier_run(&self) -> Result<Option<EarlierRun>> {
        Ok(JobOutputs::new(self.outputs.clone(), self.resume).earlier_run()?)
    }

    fn means(&self) -> Means<'_> {
        Means {
            devices: &self.devices,
            memory: self.budget(),
            ranks: self.ranks,
            folder: self.outputs.first().map(Output::folder),
            per_writer: JobOutputs::bytes_per_writer(&self.outputs),
        }
    }

    /// For these rows of the detector.
    fn source(&self, rows: Range<usize>, memory: usize, watches_views: bool) -> Result<Source<'static>> {
        let (corrections, interpolate_flats) = (self.request.corrections.clone(), self.request.interpolate_flats);
        let reading = Reading { rows, corrections, interpolate_flats, watches_views };
        Source::open(&self.request.input, reading, &self.devices[0], memory)
    }

    pub(super) fn budget(&self) -> usize {
        self.memory.unwrap_or_else(|| default_budget() / self.ranks.local_count())
    }

    /// Makes every check that reads no frames, those of the outputs included.
    pub(super) fn checked_geometry(&self) -> Result<Geometry> {
        let Some(device) = self.devices.first() else { refuse!("a job needs at least one device") };
        let geometry = Geometry::new(&self.request, device)?;
        check_task(&self.request.method, geometry.corrections.scan(), &geometry.grid)?;
        JobOutputs::new(self.outputs.clone(), self.resume).check(&self.request.files()?)?;
        Ok(if self.outputs.iter().all(Output::is_picture) { geometry.middle_slice_alone() } else { geometry })
    }

    /// With the margins that the request has, if they fit.
    pub(super) fn work(&self, geometry: &dyn Fn() -> Result<Geometry>) -> Result<(Work<'static>, Vec<Warning>)> {
        match self.work_with(geometry()?, self.request.margins) {
            // Ranks that had different margins could not work together.
            Err(cause) if self.request.margins.is_some() && self.ranks.count() == 1 => {
                let (work, warnings) = self.work_with(geometry()?, None)?;
                Ok((work, [warnings, vec![outside_warning(&format!("that fails ({cause})"))]].concat()))
            }
            other => other,
        }
    }

    fn work_with(
        &self,
        Geometry { corrections, grid, slices, region }: Geometry,
        margins: Option<[usize; 3]>,
    ) -> Result<(Work<'static>, Vec<Warning>)> {
        let (request, device) = (&self.request, &self.devices[0]);
        let mut method = request.method.clone();
        if request.corrections.extrapolates() {
            method.interest =
                method.interest.map(|interest| interest.fixed_to(corrections.measured_scan(), &grid)).transpose()?;
        }
        // A direct method computes only the region. A solver needs all that the rays cross.
        let (grid, region) = match region {
            Some([rows, columns]) if !method.algorithm.is_iterative() => {
                (grid.region([0..grid.shape()[0], rows, columns])?, None)
            }
            region => (grid, region),
        };
        let task = match margins {
            Some(voxels) => Task::with_margins(&method, device, (corrections.scan(), &grid), slices, voxels)?,
            None => Task::new(&method, device, corrections.scan(), &grid, slices)?,
        };
        let task = Task { region, ..task };
        // Cropping may have taken the axis off the detector.
        let is_circular = request.input.center_origin() != CenterOrigin::PerView;
        let unseen_axis = radonite_geometry::Warning::axis_off_detector(&task.scan).filter(|_| is_circular);
        if let Some(problem) = unseen_axis.as_ref().filter(|_| !task.iterates()) {
            refuse!("{problem}");
        }
        task.check_in_beam()?;
        let rows = corrections.input_rows(task.rows(&task.slices))?;
        drop(corrections);
        let source = self.source(rows, self.budget(), request.checked == Some(Checked::SomeViews))?;
        let work = Work::new(task, source, self.means())?;
        let mut warnings = work.warnings();
        warnings.extend(unseen_axis.map(Warning::Scan).filter(|warning| !work.warnings().contains(warning)));
        Ok((work, warnings))
    }
}
