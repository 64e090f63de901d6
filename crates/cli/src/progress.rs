//! How far the work is: a bar on a terminal, and plain lines in a log.

use std::io::{IsTerminal, stderr};
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{console, interrupt};

/// A log gets a line for each tenth of the work, but not more often than the first, nor less often than the second.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

pub struct Progress {
    action: &'static str,
    bar: ProgressBar,
    start: Instant,
    /// When the last line was written, and the tenths that it told of.
    last_line: Mutex<(Instant, usize)>,
}

impl Progress {
    /// The bar is cleared when this is dropped.
    pub fn new(action: &'static str) -> Self {
        let style = ProgressStyle::with_template("{msg:>14} {bar:40} {percent}%, {eta} left");
        let bar = ProgressBar::new(1000).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let (bar, start) = (bar.with_message(action).with_finish(ProgressFinish::AndClear), Instant::now());
        Self { action, bar, start, last_line: Mutex::new((start, 0)) }
    }

    /// Shows the share that is done.
    pub fn show(&self, share: f64) {
        self.bar.set_position((1000.0 * share) as u64);
        let mut last = self.last_line.lock().unwrap_or_else(PoisonError::into_inner);
        let tenths = (10.0 * share) as usize;
        if share > 0.0 && last.0.elapsed() >= PAUSES[usize::from(tenths <= last.1)] && !stderr().is_terminal() {
            let seconds = self.start.elapsed().as_secs_f64();
            let left = seconds * (1.0 - share) / share;
            console::note(format_args!(
                "{}: {:.0}% after {seconds:.0} s, {left:.0} s left",
                self.action,
                100.0 * share
            ));
            *last = (Instant::now(), tenths);
        }
    }

    /// Lets other lines be printed.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}

pub fn goes_on() -> ControlFlow<()> {
    if interrupt::is_asked_to_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}
