//! Results go to standard output; everything else to standard error. Neither panics when its reader has gone.

use std::fmt::Display;
use std::io::{ErrorKind, Write, stderr, stdout};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};
use radonite::pipeline::{Warning, refuse_doubts};
use radonite_geometry::Setting;

use crate::Result;

pub fn result(line: impl Display) -> Result {
    match writeln!(stdout(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot print the result: {error}").into()),
        _ => Ok(()),
    }
}

pub fn note(line: impl Display) {
    // One write, so that the lines of several ranks do not mix.
    let _ = stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn warn(warnings: impl IntoIterator<Item = impl Display>) {
    warnings.into_iter().for_each(|warning| note(with_flags(format_args!("warning: {warning}"))));
}

/// As `--json` has them.
pub fn doubts(warnings: &[Warning]) -> serde_json::Value {
    warnings.iter().map(|warning| serde_json::json!({"kind": warning.kind(), "message": with_flags(warning)})).collect()
}

/// Prints the warnings, unless `--strict` makes an error of them.
pub fn warn_or_refuse(warnings: &[Warning], is_strict: bool) -> Result {
    if is_strict {
        refuse_doubts(warnings)?;
    }
    warn(warnings);
    Ok(())
}

/// A message of the library's, with flags in place of its settings.
pub fn with_flags(message: impl Display) -> String {
    let flag = |name: &str| if name == "input" { "INPUT".into() } else { format!("--{}", name.replace('_', "-")) };
    Setting::respell(&message.to_string(), flag)
}

/// For work of unknown length. It is drawn only on a terminal, and cleared when dropped.
pub fn spinner(action: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(action).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner
}

pub fn shape(sides: [usize; 3]) -> String {
    sides.map(|side| side.to_string()).join(" × ")
}
