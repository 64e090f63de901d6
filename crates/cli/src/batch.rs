//! `reconstruct` with several inputs.

use std::path::PathBuf;
use std::time::Instant;

use radonite::pipeline::{Batch, Event, Outcome};

use crate::progress::{Progress, goes_on};
use crate::{Result, console, interrupt};

pub fn run(batch: &Batch, inputs: &[PathBuf], is_json: bool) -> Result {
    interrupt::catch();
    let (start, progress) = (Instant::now(), Progress::new("reconstructing"));
    let outcomes = batch.run_watched(inputs, |event| {
        match event {
            Event::Running(index, status) if status.done > 0 => {
                progress.show((index as f64 + status.share()) / inputs.len() as f64)
            }
            Event::Ended(outcome) => progress.aside(|| tell(outcome, is_json)),
            _ => {}
        }
        goes_on()
    })?;
    drop(progress);
    let failed = outcomes.iter().filter(|outcome| outcome.error.is_some()).count();
    let skipped = outcomes.iter().filter(|outcome| outcome.is_skipped).count();
    let (done, seconds) = (outcomes.len() - failed - skipped, start.elapsed().as_secs_f64());
    if is_json {
        let scans: Vec<_> =
            outcomes.iter().map(|outcome| outcome.json(&|message| console::with_flags(message))).collect();
        console::result(
            serde_json::json!({ "scans": scans, "done": done, "skipped": skipped, "failed": failed, "seconds": seconds }),
        )?;
    } else {
        console::result(format_args!("{done} done, {skipped} skipped and {failed} failed in {seconds:.1} s"))?;
    }
    let names: Vec<_> = outcomes
        .iter()
        .filter(|outcome| outcome.error.is_some())
        .map(|outcome| outcome.input.to_string_lossy())
        .collect();
    if failed > 0 {
        Err(format!("{failed} of {} scans failed: {}", outcomes.len(), names.join(", ")).into())
    } else {
        Ok(())
    }
}

fn tell(outcome: &Outcome, is_json: bool) {
    let news = outcome.warnings.iter().filter(|_| !outcome.is_skipped);
    console::warn(news.map(|warning| format!("{}: {warning}", outcome.input.display())));
    let line = console::with_flags(outcome);
    if is_json || console::result(&line).is_err() {
        console::note(line);
    }
}
