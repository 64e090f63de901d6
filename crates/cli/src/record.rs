//! The options that an output records.

use clap::ArgMatches;
use radonite::Angle;
use radonite::io::Input;

use crate::Result;

const CENTER_FOUND: &str = "center-found";
const ROLL_USED: &str = "detector-roll-used";

/// These change how a job runs but not what it makes, so a resumed run may give other ones.
const UNRECORDED: [&str; 8] = ["output", "preview", "overwrite", "resume", "memory", "device", "threads", "gpu_memory"];

/// Each flag that was given or has a default, as it was typed, in the order of the names. Files lose their folders.
///
/// A resumed run must have the same list, so a new flag must take its default elsewhere than from clap.
pub fn options(command: &clap::Command, matches: &ArgMatches) -> Vec<(String, String)> {
    let recorded = command.get_arguments().filter(|flag| !UNRECORDED.contains(&flag.get_id().as_str()));
    let pairs = recorded.filter_map(|flag| {
        let (id, given) = (flag.get_id().as_str(), matches.try_get_raw(flag.get_id().as_str()).ok()??);
        let names = given.map(|text| std::path::Path::new(text).file_name().unwrap_or(text).to_string_lossy());
        Some((id.replace('_', "-"), names.collect::<Vec<_>>().join(",")))
    });
    let mut pairs: Vec<_> = pairs.filter(|(_, value)| value != "false").collect();
    pairs.sort();
    pairs
}

/// Where the axis was found.
pub fn axis(input: &Input) -> Vec<(String, String)> {
    let roll = input.detector_roll().map(|roll| roll.to_degrees()).filter(|&roll| roll != 0.0);
    let found = [(CENTER_FOUND, input.center()), (ROLL_USED, roll)];
    found.into_iter().filter_map(|(name, value)| Some((name.into(), value?.to_string()))).collect()
}

/// Puts the axis where an `earlier` run found it, if it did, and returns the options that say so. Another machine or
/// release would find it a little elsewhere, and the slabs would not match.
pub fn restore_axis(earlier: &[(String, String)], input: &mut Input) -> Result<Vec<(String, String)>> {
    let mut restored = Vec::new();
    for option @ (name, value) in earlier {
        match name.as_str() {
            CENTER_FOUND => input.set_center(value.parse()?)?,
            ROLL_USED => input.set_detector_roll(Angle::degrees(value.parse()?))?,
            _ => continue,
        }
        restored.push(option.clone());
    }
    Ok(restored)
}
