use std::fmt;
use std::path::PathBuf;

use radonite_algorithms::Progress;

use crate::error::Error;
use crate::recipe::Record;
use crate::warning::Warning;

/// What became of one scan of a [`Batch`](super::Batch). It displays as one line.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// As it was given.
    pub input: PathBuf,
    /// The name of its volume.
    pub output: PathBuf,
    /// Why that was not made.
    pub error: Option<Error>,
    /// Whether an earlier batch had finished it.
    pub is_skipped: bool,
    /// The column of the axis, if it was stated or found.
    pub center: Option<f64>,
    /// That of the volume's integers.
    pub range: Option<[f64; 2]>,
    /// The terms against beam hardening, if this run fitted them.
    pub beam_hardening: Option<Vec<f32>>,
    /// What may spoil the volume.
    pub warnings: Vec<Warning>,
    /// From the end of the scan before it.
    pub seconds: f64,
}

/// What a [`Batch`](super::Batch) tells as it runs.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// How far the scan at this place among the inputs is.
    Running(usize, Progress),
    /// A scan has ended, well or not.
    Ended(&'a Outcome),
}

impl Outcome {
    pub(super) fn new(input: PathBuf, output: PathBuf) -> Self {
        let (error, is_skipped, center, range, beam_hardening, warnings, seconds) = Default::default();
        Self { input, output, error, is_skipped, center, range, beam_hardening, warnings, seconds }
    }

    pub(super) fn skip(&mut self, record: Option<Record>) {
        self.is_skipped = true;
        let Some(Record { scan, recipe, doubts, .. }) = record else {
            let message = "a .npy file has no record, so it is kept whichever settings made it";
            return self.warnings.push(Warning::data("kept-unchecked", message.into()));
        };
        self.center = scan.get("geometry").and_then(|geometry| geometry.get("center")?.as_float());
        self.range = recipe.get("range").and_then(|range| range.clone().try_into().ok());
        self.warnings =
            doubts.into_iter().map(|doubt| Warning::Recorded { kind: doubt.kind, message: doubt.message }).collect();
    }

    /// For programs. `spell` words a message of the library's.
    #[doc(hidden)]
    pub fn json(&self, spell: &dyn Fn(&dyn fmt::Display) -> String) -> serde_json::Value {
        let doubt = |warning: &Warning| serde_json::json!({ "kind": warning.kind(), "message": spell(warning) });
        serde_json::json!({
            "input": self.input.to_string_lossy(),
            "output": self.output.to_string_lossy(),
            "status": if self.error.is_some() { "failed" } else if self.is_skipped { "skipped" } else { "done" },
            "error": self.error.as_ref().map(|error| spell(error)),
            "center": self.center,
            "range": self.range,
            "beam_hardening": self.beam_hardening,
            "doubts": self.warnings.iter().map(doubt).collect::<Vec<_>>(),
            "seconds": self.seconds,
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (input, output) = (self.input.display(), self.output.display());
        match &self.error {
            Some(error) => return write!(f, "{input}: failed: {error}"),
            None if self.is_skipped => write!(f, "{input}: {output} was finished already")?,
            None => write!(f, "{input}: {output} in {:.1} s", self.seconds)?,
        }
        if let Some(center) = self.center {
            write!(f, ", center {center:.2}")?;
        }
        if let Some([low, high]) = self.range {
            write!(f, ", range {low}:{high}")?;
        }
        if let Some(terms) = &self.beam_hardening {
            write!(f, ", beam hardening {terms:?}")?;
        }
        let kinds: Vec<_> = self.warnings.iter().map(Warning::kind).collect();
        if kinds.is_empty() { Ok(()) } else { write!(f, ", doubts: {}", kinds.join(", ")) }
    }
}
