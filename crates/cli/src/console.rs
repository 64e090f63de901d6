//! Results go to standard output; everything else to standard error. Neither panics when its reader has gone.

use std::fmt::Display;
use std::io::{ErrorKind, Write, stderr, stdout};
use std::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use radonite::Progress;

use crate::Result;

pub fn result(line: impl Display) -> Result {
    match writeln!(stdout(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot print the result: {error}").into()),
        _ => Ok(()),
    }
}

pub fn note(line: impl Display) {
    let _ = writeln!(stderr(), "{line}");
}

pub fn warn(warnings: impl IntoIterator<Item = impl Display>) {
    warnings.into_iter().for_each(|warning| note(format_args!("warning: {warning}")));
}

/// Drawn only on a terminal, and cleared when dropped.
pub fn progress_bar(action: &'static str, total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:>14} {bar:40} {pos}/{len}, {eta} left");
    ProgressBar::new(total as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(action)
        .with_finish(ProgressFinish::AndClear)
}

/// A watcher for a plan that moves a progress bar.
pub fn watcher(action: &'static str) -> impl FnMut(Progress) -> ControlFlow<()> {
    let bar = progress_bar(action, 1);
    move |progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        ControlFlow::Continue(())
    }
}

pub fn shape(sides: [usize; 3]) -> String {
    sides.map(|side| side.to_string()).join(" × ")
}
