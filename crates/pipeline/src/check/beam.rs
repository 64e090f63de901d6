//! A beam that differs from the one in the flats.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use radonite_geometry::{Numbers, Setting};
use radonite_io::Input;
use radonite_preprocess::survey::{FAINTEST, mean};

use super::Survey;
use crate::error::{Result, refuse};
use crate::warning::Warning;

const NORMALIZE: Setting<'static> = Setting("normalize");

/// What gives the strength of the beam in each view.
#[derive(Debug, Clone, PartialEq)]
pub enum Normalization {
    /// The columns at the ends of the rows that the sample never covers.
    Air,
    /// The file's own readings.
    Monitor,
    /// These columns, counted before any cropping or binning.
    Columns(Numbers),
}

radonite_geometry::serde_as_text!(Normalization);

impl fmt::Display for Normalization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Air => f.write_str("air"),
            Self::Monitor => f.write_str("monitor"),
            Self::Columns(columns) => columns.fmt(f),
        }
    }
}

impl FromStr for Normalization {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "air" => Ok(Self::Air),
            "monitor" => Ok(Self::Monitor),
            _ => text
                .parse()
                .map(Self::Columns)
                .map_err(|_| "give air, monitor, or the columns of air as in 0:20,620:640"),
        }
    }
}

impl Normalization {
    pub(super) fn reads_air(&self) -> bool {
        *self != Self::Monitor
    }

    /// The runs of those that are given, on a detector of this many.
    pub(super) fn air_columns(&self, count: usize) -> Result<Option<Vec<Range<usize>>>> {
        const MOST_RUNS: usize = 8;
        let Self::Columns(columns) = self else { return Ok(None) };
        let marks = columns.marks(count).unwrap_or_default();
        let named: Vec<usize> = (0..marks.len()).filter(|&column| marks[column]).collect();
        let runs: Vec<_> =
            named.chunk_by(|column, next| column + 1 == *next).map(|run| run[0]..run[0] + run.len()).collect();
        if !(1..=MOST_RUNS).contains(&runs.len()) {
            refuse!("{NORMALIZE} is {columns}, but must name 1 to {MOST_RUNS} runs of the columns 0:{count}");
        }
        Ok(Some(runs))
    }

    /// Refuses what can be refused before any frame is read.
    pub(crate) fn check(&self, input: &Input, interpolate_flats: bool) -> Result<()> {
        if *self == Self::Monitor && input.monitor().is_none() {
            refuse!("{NORMALIZE} is monitor, but {} has none; give air in its place", input.path().display());
        } else if *self == Self::Monitor && interpolate_flats {
            refuse!(
                "the monitor and {} would both make up for the beam; give one of them",
                Setting("interpolate_flats")
            );
        }
        self.air_columns(input.shape()[2]).map(drop)
    }
}

impl Survey {
    fn found_air(&self) -> Option<Vec<f32>> {
        self.others.first().unwrap_or(&self.kept).air_levels()
    }

    /// The line integral of air in each of the input's views, which is then taken from the survey's own.
    pub(crate) fn normalize(&mut self, input: &Input, by: &Normalization) -> Result<Vec<f32>> {
        let levels = match by {
            Normalization::Monitor => input.monitor().iter().flatten().map(|share| -share.ln() as f32).collect(),
            Normalization::Columns(_) => {
                let runs: Vec<_> = self.others.drain(..).map(|run| run.means()).collect();
                (0..runs[0].len()).map(|view| mean(runs.iter().map(|run| run[view]))).collect()
            }
            Normalization::Air => match self.found_air() {
                Some(levels) => levels,
                None => refuse!("{NORMALIZE} finds no air at either end of the rows; give it the columns, or monitor"),
            },
        };
        let numbers = input.view_numbers();
        if let Some(view) = levels.iter().position(|level| !level.is_finite()) {
            refuse!("{NORMALIZE} finds no beam in view {}; leave it out with {}", numbers[view], Setting("drop_views"));
        }
        let own: Vec<f32> = self.views(input).into_iter().map(|view| levels[view]).collect();
        self.others.iter_mut().chain([&mut self.kept]).for_each(|profiles| profiles.subtract(&own));
        Ok(levels)
    }

    /// After these levels of air that was found have been taken off: the inside of a wide sample looks like air too.
    pub(crate) fn air_warning(&self, levels: &[f32]) -> Option<Warning> {
        let least = levels.iter().copied().fold(f32::MAX, f32::min);
        let message = format!(
            "the ends of the rows, which read {least:.2} or more, are taken for air; if the sample covers them, values \
             are far too low, so give {} in place of {NORMALIZE}, and if not, give that the columns of air",
            Setting("extrapolate")
        );
        (least > FAINTEST.max(0.5 * self.kept.peak())).then(|| Warning::data("air-assumed", message))
    }

    /// Whether air reads far enough from zero to change the volume. A sample that is said to be wide explains a level.
    pub(crate) fn beam_warning(&self, input: &Input, is_normalized: bool, is_wide: bool) -> Option<Warning> {
        /// Of the sample's peak.
        const HARMLESS_SHARE: f32 = 0.06;
        let of_monitor = || {
            input.monitor().filter(|_| !is_normalized).map(|all| all.iter().map(|share| -share.ln() as f32).collect())
        };
        let (levels, by) =
            self.found_air().map(|levels| (levels, "air")).or_else(|| Some((of_monitor()?, "monitor")))?;
        let levels: Vec<f32> = levels.into_iter().filter(|level| level.is_finite()).collect();
        let usual = mean(levels.iter().copied());
        let (size, harmless) =
            (mean(levels.iter().map(|level| level * level)).sqrt(), HARMLESS_SHARE * (self.kept.peak() - usual));
        // Noise in so few columns changes from one view to the next, and stripes stay; a drift does neither.
        let drift = mean(levels.windows(2).map(|pair| (pair[0] - usual) * (pair[1] - usual))).max(0.0).sqrt();
        let noise = (size * size - usual * usual - drift * drift).max(0.0).sqrt();
        let is_offset = size > harmless && usual.abs() > FAINTEST + noise.max(self.kept.noise());
        let by_chance = noise * (3.0 / (levels.len() as f32).sqrt()).sqrt();
        let is_drifting = drift > by_chance.max(FAINTEST / 4.0) && (if is_wide { drift } else { size }) > harmless;
        if !(is_offset && !is_wide || is_drifting) {
            return None;
        }
        let [low, high] = [f32::min, f32::max].map(|pick| levels.iter().copied().fold(usual, pick));
        let cause = if self.has_flats {
            let [weakest, strongest] = [high, low].map(|level| 100.0 * (-level).exp());
            format!("the beam in the views is {weakest:.0}% to {strongest:.0}% of that in the flats")
        } else {
            format!("air reads {low:.3} to {high:.3} where it should read 0")
        };
        let message = format!(
            "{cause}, so values are off; give {NORMALIZE} {by}, or {} if the sample covers the detector",
            Setting("extrapolate")
        );
        Some(Warning::data("beam-differs", message))
    }
}
