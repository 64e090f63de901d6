//! An axis that comes from the data: by a search, or from a run that made one.

use std::fmt;

use radonite_device::{Device, Error};
use radonite_geometry::{Angle, ErrorKind, Setting};
use radonite_io::{EarlierRun, Input};
use serde::Deserialize;

use super::axis::search;
use crate::check::Verdict;
use crate::error::Result;
use crate::ranks::Ranks;
use crate::recipe::{Doubt, Found};
use crate::warning::Warning;

const CENTER_FOUND: &str = "center-found";
const ROLL_USED: &str = "detector-roll-used";

/// Where the axis was put. It displays as how, for people.
#[derive(Debug, Clone)]
pub struct FoundAxis {
    found: Found,
    origin: Origin,
    /// The doubts about it.
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Clone, Copy)]
enum Origin {
    Search { error_columns: f64, changed_roll: bool },
    FirstRun,
    Record,
    FirstRank,
}

impl FoundAxis {
    /// A roll that was set is kept, with a warning if the data has another.
    pub(crate) fn search(device: &Device, input: &Input, memory: usize) -> Result<Self> {
        let (center, roll) = search(device, input, memory).map_err(|cause| match cause {
            crate::Error::Compute(cause) if matches!(cause.kind(), ErrorKind::Invalid | ErrorKind::Unsupported) => {
                Error::Invalid(format!("cannot find the axis: {cause}; give {}", Setting("center"))).into()
            }
            other => other,
        })?;
        let mut warnings: Vec<_> = center.doubt().map(Warning::Center).into_iter().collect();
        let mut roll = roll.map(Angle::to_degrees);
        if input.overrides().detector_roll.is_some() {
            warnings.extend(roll.take().map(|found_degrees| Warning::RollDiffers { found_degrees }));
        }
        let own_roll = input.detector_roll().map_or(0.0, Angle::to_degrees);
        Ok(Self {
            found: Found { center: center.column(), detector_roll: roll.unwrap_or(own_roll) },
            origin: Origin::Search { error_columns: center.error_columns(), changed_roll: roll.is_some() },
            warnings,
        })
    }

    pub(super) fn column(&self) -> f64 {
        self.found.center
    }

    /// What it says of an axis that was stated.
    pub(super) fn verdict_on(&self, stated: f64) -> Verdict {
        match self.origin {
            _ if self.warnings.iter().any(|warning| matches!(warning, Warning::Center(_))) => Verdict::Unclear,
            Origin::Search { error_columns, .. } => Verdict::of(stated, self.column(), error_columns),
            // A run keeps only an axis that it used.
            _ => Verdict::Differs,
        }
    }

    /// Another machine or release would find it a little elsewhere, and the slabs would not match.
    pub(crate) fn of_first_run(run: &EarlierRun) -> Option<Self> {
        let number = |wanted: &str| run.options.iter().find(|(name, _)| name == wanted)?.1.parse().ok();
        let found = Found { center: number(CENTER_FOUND)?, detector_roll: number(ROLL_USED).unwrap_or(0.0) };
        let doubts = run.provenance.get("doubts").and_then(|doubts| Vec::deserialize(doubts).ok()).unwrap_or_default();
        Some(Self { found, origin: Origin::FirstRun, warnings: Doubt::about_axis(&doubts) })
    }

    pub(crate) fn of_record(found: Found, doubts: &[Doubt]) -> Self {
        Self { found, origin: Origin::Record, warnings: Doubt::about_axis(doubts) }
    }

    /// The first rank's own, if it has one, on every rank.
    pub(crate) fn shared(own: Option<Self>, ranks: Ranks) -> Result<Option<Self>> {
        let mut numbers = own.as_ref().map_or([0.0; 3], |own| [1.0, own.found.center, own.found.detector_roll]);
        ranks.sum(&mut numbers)?;
        let [count, center, detector_roll] = numbers;
        let of_first = Self { found: Found { center, detector_roll }, origin: Origin::FirstRank, warnings: Vec::new() };
        Ok(own.or((count > 0.0).then_some(of_first)))
    }

    pub(crate) fn place(&self, input: &mut Input) -> Result<()> {
        let Found { center, detector_roll } = self.found;
        let is_new = input.detector_roll().map(Angle::to_degrees) != Some(detector_roll);
        Ok(input.set_found_axis(center, is_new.then(|| Angle::degrees(detector_roll)))?)
    }

    /// As an output's options have it.
    pub(crate) fn options(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let Found { center, detector_roll } = self.found;
        let numbers =
            [(CENTER_FOUND, center)].into_iter().chain((detector_roll != 0.0).then_some((ROLL_USED, detector_roll)));
        numbers.map(|(name, number)| (name.into(), number.to_string()))
    }
}

impl fmt::Display for FoundAxis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Found { center, detector_roll } = self.found;
        match self.origin {
            Origin::Search { error_columns, changed_roll } => {
                write!(f, "found at column {center:.2} ± {error_columns:.2}")?;
                if changed_roll { write!(f, ", with the detector rolled by {detector_roll:.2}°") } else { Ok(()) }
            }
            Origin::FirstRun => write!(f, "kept at column {center:.3}, where the first run found it"),
            Origin::Record => write!(f, "kept at column {center:.3}, where the recorded run found it"),
            Origin::FirstRank => write!(f, "at column {center:.3}, where the first rank put it"),
        }
    }
}
