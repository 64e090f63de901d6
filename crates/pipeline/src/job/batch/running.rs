//! Runs a batch's scans one after another, and prepares each while the one before it runs.

use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use radonite_algorithms::Progress;
use radonite_geometry::{ErrorKind, Setting};
use radonite_io::{IfExists, JobOutputs, Output};
use serde::Deserialize;

use super::{Batch, Event, Outcome};
use crate::budget::{default_budget, free_memory};
use crate::compute::KeptPlan;
use crate::error::{Result, refuse};
use crate::job::Job;
use crate::recipe::{GreyRange, Record};
use crate::warning::{Warning, refuse_doubts};

/// The next scan is prepared in one part in this many of the memory.
const PARTS: usize = 8;

enum Prepared {
    /// With its record, if its format has one.
    Finished(Option<Box<Record>>),
    Checked(Box<Job<'static>>),
}

/// What the scans of one run share.
struct Shared {
    memory: usize,
    range: Option<[f64; 2]>,
    plan: Arc<KeptPlan>,
    is_strict: bool,
}

impl Batch {
    /// An error is one of the batch as a whole, such as two outputs of one name. Each scan's own is in its outcome.
    pub fn run(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<Outcome>> {
        self.run_watched(inputs, |_| ControlFlow::Continue(()))
    }

    /// [`Self::run`], calling `watch` from any thread, one call at a time. If that breaks, the batch is cancelled.
    pub fn run_watched(
        &self,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
        watch: impl Fn(Event<'_>) -> ControlFlow<()> + Sync,
    ) -> Result<Vec<Outcome>> {
        let inputs: Vec<PathBuf> = inputs.into_iter().map(|input| input.as_ref().into()).collect();
        self.recipe.settings().integer_form()?;
        let (scans, mut start) = (self.of_each(&inputs)?, Instant::now());
        let memory = self.memory.unwrap_or_else(|| default_budget() / self.ranks.local_count());
        let range = self.same_range.then(|| self.range_of_all(&scans, memory, &watch)).transpose()?.flatten();
        let shared = Shared { memory, range, plan: Arc::default(), is_strict: self.strict };
        let mut own = (self.ranks.rank()..scans.len()).step_by(self.ranks.count()).peekable();
        let (mut outcomes, mut ahead) = (Vec::new(), None);
        while let Some(index) = own.next() {
            let mut outcome = Outcome::new(inputs[index].clone(), scans[index].output.clone());
            let prepared = ahead.take().map_or_else(|| scans[index].prepare(memory, range), Ok);
            let next = own.peek().map(|&next| &scans[next]);
            let watch_scan = |progress| watch(Event::Running(index, progress));
            (outcome.error, ahead) = thread::scope(|scope| {
                let preparing = next.and_then(|next| {
                    thread::Builder::new().spawn_scoped(scope, || next.prepare_ahead(memory / PARTS, range)).ok()
                });
                let error = prepared.and_then(|prepared| shared.finish(prepared, &mut outcome, &watch_scan)).err();
                (error, preparing.and_then(|preparing| preparing.join().ok()?))
            });
            if let Some(cancelled) = outcome.error.take_if(|error| error.kind() == ErrorKind::Cancelled) {
                return Err(cancelled);
            }
            outcome.seconds = std::mem::replace(&mut start, Instant::now()).elapsed().as_secs_f64();
            if watch(Event::Ended(&outcome)).is_break() {
                return Err(radonite_device::Error::Cancelled.into());
            }
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }

    /// `range` is that which all the scans are to have.
    fn prepare(&self, memory: usize, range: Option<[f64; 2]>) -> Result<Prepared> {
        self.make_folders()?;
        let mut job = self.job_as_named()?.memory_budget(memory);
        let outputs = JobOutputs::new(job.outputs.clone(), true);
        let Some(stored) = self.resume.then(|| outputs.finished_record()).transpose()?.flatten() else {
            return Ok(Prepared::Checked(job.check_data()?.into()));
        };
        let has_range =
            range.is_none_or(|range| stored.is_null() || stored["recipe"]["range"] == serde_json::json!(range));
        let record = Record::deserialize(&stored).ok();
        let is_same = has_range && record.as_ref().map_or(Ok(stored.is_null()), |record| job.request.made(record))?;
        let problem = match outputs.first_missing() {
            None if is_same => return Ok(Prepared::Finished(record.map(Box::new))),
            _ if self.if_exists == IfExists::Overwrite => return Ok(Prepared::Checked(job.check_data()?.into())),
            Some(missing) if is_same => format!("{} does not", missing.display()),
            _ => "has no record of this scan with these settings".into(),
        };
        refuse!("{} exists, but {problem}; give {} to make it again", self.output.display(), Setting("overwrite"))
    }

    /// Also brings its files into the system's cache. What fails here is tried again in its turn, with all the memory.
    fn prepare_ahead(&self, memory: usize, range: Option<[f64; 2]>) -> Option<Prepared> {
        let prepared = self.prepare(memory, range).ok()?;
        // Checks that were short of memory may have been passed over.
        if let Prepared::Checked(job) = &prepared {
            if job.request.warnings.iter().any(|warning| warning.kind() == "unchecked") {
                return None;
            }
            let mut left = if job.request.slices == Default::default() { (free_memory() / 4) as u64 } else { 0 };
            for file in job.input().files().ok()?.into_iter().filter_map(|path| File::open(path).ok()) {
                left -=
                    io::copy(&mut io::BufReader::with_capacity(1 << 20, file.take(left)), &mut io::sink()).unwrap_or(0);
            }
        }
        Some(prepared)
    }

    /// That which the scans that are finished or begun share, or else one that holds each sound scan's own.
    fn range_of_all(
        &self,
        scans: &[Self],
        memory: usize,
        watch: &dyn Fn(Event<'_>) -> ControlFlow<()>,
    ) -> Result<Option<[f64; 2]>> {
        if self.recipe.settings().range != Some(GreyRange::Auto) {
            refuse!("{} needs {} auto", Setting("same_range"), Setting("range"));
        }
        let earlier = |scan: &Self| {
            let outputs = JobOutputs::new(vec![Output::of_job(&scan.output, self.if_exists).ok()?], true);
            let recipe = match outputs.finished_record().ok()? {
                Some(record) => record["recipe"].clone(),
                None => outputs.earlier_run().ok()??.provenance.remove("recipe")?,
            };
            <[f64; 2]>::deserialize(&recipe["range"]).ok()
        };
        let mut ranges: Vec<_> = scans.iter().filter(|_| self.resume).filter_map(earlier).collect();
        ranges.dedup();
        if let [shared] = ranges[..] {
            return Ok(Some(shared));
        }
        for (index, scan) in scans.iter().enumerate() {
            if watch(Event::Running(index, Progress::new(0, 1))).is_break() {
                return Err(radonite_device::Error::Cancelled.into());
            }
            // A scan that fails says why in its turn.
            let Ok(Prepared::Checked(job)) = scan.prepare(memory, None) else { continue };
            ranges.extend(job.choose_by_slices().ok().and_then(|job| job.chosen_range()));
        }
        Ok(ranges.into_iter().reduce(|[low, high], [least, most]| [low.min(least), high.max(most)]))
    }
}

impl Shared {
    fn finish(
        &self,
        prepared: Prepared,
        outcome: &mut Outcome,
        watch: &(dyn Fn(Progress) -> ControlFlow<()> + Sync),
    ) -> Result<()> {
        let job = match prepared {
            Prepared::Checked(job) => job.memory_budget(self.memory - self.memory / PARTS),
            Prepared::Finished(record) => {
                outcome.skip(record.map(|record| *record));
                return if self.is_strict { refuse_doubts(&outcome.warnings) } else { Ok(()) };
            }
        };
        (outcome.center, outcome.warnings) = (job.input().center(), job.warnings());
        let job = self.range.into_iter().try_fold(job, Job::with_chosen_range)?.choose_by_slices()?;
        outcome.range = job.outputs[0].integer_form().map(|(_, range)| range);
        outcome.beam_hardening = job.request.fitted_hardening.clone();
        let mut plan = job.plan()?;
        outcome.warnings = plan.warnings().into();
        plan.kept = plan.work.has_room_to_spare().then(|| self.plan.clone());
        let summary = plan.run_watched(watch)?;
        outcome.warnings.extend(summary.warnings());
        outcome.warnings.extend(summary.repairs().map(|message| Warning::data("repaired", message)));
        Ok(())
    }
}
