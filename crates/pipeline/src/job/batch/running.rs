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
use radonite_io::{JobOutputs, Output};
use serde::Deserialize;

use super::{Batch, Event, Outcome};
use crate::budget::free_memory;
use crate::compute::KeptPlan;
use crate::error::{Result, refuse};
use crate::job::Job;
use crate::recipe::{GreyRange, Record};
use crate::warning::Warning;

/// The next scan is prepared in one part in this many of the memory.
const PARTS: usize = 8;

enum Prepared {
    Finished(Box<Record>),
    Checked(Box<Job<'static>>),
}

/// What the scans of one run share.
struct Shared {
    memory: usize,
    range: Option<[f64; 2]>,
    plan: Arc<KeptPlan>,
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
        let (scans, mut start) = (self.of_each(&inputs)?, Instant::now());
        let memory = self.memory.unwrap_or_else(|| free_memory() / 5 * 4 / self.ranks.local_count());
        let range = self.same_range.then(|| self.range_of_all(&scans, memory, &watch)).transpose()?.flatten();
        let shared = Shared { memory, range, plan: Arc::default() };
        let mut own = (self.ranks.rank()..scans.len()).step_by(self.ranks.count()).peekable();
        let (mut outcomes, mut ahead) = (Vec::new(), None);
        while let Some(index) = own.next() {
            let (input, output, (error, is_skipped, center, range, warnings, seconds)) =
                (inputs[index].clone(), scans[index].output.clone(), Default::default());
            let mut outcome = Outcome { input, output, error, is_skipped, center, range, warnings, seconds };
            let prepared = ahead.take().map_or_else(|| scans[index].prepare(memory), Ok);
            let next = own.peek().map(|&next| &scans[next]);
            let watch_scan = |progress| watch(Event::Running(index, progress));
            (outcome.error, ahead) = thread::scope(|scope| {
                let preparing = next.and_then(|next| {
                    thread::Builder::new().spawn_scoped(scope, || next.prepare_ahead(memory / PARTS)).ok()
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

    fn prepare(&self, memory: usize) -> Result<Prepared> {
        self.make_folders()?;
        let mut job = self.job()?.memory_budget(memory);
        if self.resume
            && let Some(record) = JobOutputs::new(job.outputs.clone(), true).finished_record()?
        {
            match Record::deserialize(&record) {
                Ok(record) if job.request.made(&record, &job.outputs[0])? => {
                    return Ok(Prepared::Finished(record.into()));
                }
                _ if self.if_exists == radonite_io::IfExists::Overwrite => {}
                _ => refuse!(
                    "{} exists, and has no record of this scan with these settings; give {} to replace it",
                    self.output.display(),
                    Setting("overwrite")
                ),
            }
        }
        Ok(Prepared::Checked(job.check_data()?.into()))
    }

    /// Also brings its files into the system's cache. What fails here is tried again in its turn, with all the memory.
    fn prepare_ahead(&self, memory: usize) -> Option<Prepared> {
        let prepared = self.prepare(memory).ok()?;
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

    /// That of the scans that are finished or begun, or else one that holds each sound scan's own.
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
        let mut range = scans.iter().filter(|_| self.resume).find_map(earlier);
        for (index, scan) in scans.iter().enumerate().take(if range.is_none() { scans.len() } else { 0 }) {
            if watch(Event::Running(index, Progress::new(0, 1))).is_break() {
                return Err(radonite_device::Error::Cancelled.into());
            }
            // A scan that fails says why in its turn.
            let Ok(Prepared::Checked(job)) = scan.prepare(memory) else { continue };
            if let Some([low, high]) = job.choose_by_slices().ok().and_then(|job| job.chosen_range()) {
                range = Some(range.map_or([low, high], |[least, most]| [low.min(least), high.max(most)]));
            }
        }
        Ok(range)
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
                outcome.is_skipped = true;
                outcome.center = record.scan.get("geometry").and_then(|geometry| geometry.get("center")?.as_float());
                outcome.range = record.recipe.get("range").and_then(|range| range.clone().try_into().ok());
                outcome.warnings = record
                    .doubts
                    .into_iter()
                    .map(|doubt| Warning::Recorded { kind: doubt.kind, message: doubt.message })
                    .collect();
                return Ok(());
            }
        };
        (outcome.center, outcome.warnings) = (job.input().center(), job.warnings());
        let job = self.range.into_iter().try_fold(job, Job::with_chosen_range)?.choose_by_slices()?;
        outcome.range = job.outputs[0].integer_form().map(|(_, range)| range);
        let mut plan = job.plan()?;
        outcome.warnings = plan.warnings().into();
        plan.kept = plan.work.has_room_to_spare().then(|| self.plan.clone());
        let summary = plan.run_watched(watch)?;
        outcome.warnings.extend(summary.warnings());
        outcome.warnings.extend(summary.repairs().map(|message| Warning::data("repaired", message)));
        Ok(())
    }
}
