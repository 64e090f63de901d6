//! The flags as they were typed, which an output records beside its recipe.

use clap::ArgMatches;

/// These change how a job runs but not what it makes, so they are left out.
const UNRECORDED: &str =
    "output preview overview save_recipe overwrite resume memory device threads gpu_memory strict json";

/// Each flag that was given or has a default, as it was typed, in the order of the names. Files lose their folders.
pub fn options(command: &clap::Command, matches: &ArgMatches) -> Vec<(String, String)> {
    let recorded = command.get_arguments().filter(|flag| UNRECORDED.split(' ').all(|name| flag.get_id() != name));
    let pairs = recorded.filter_map(|flag| {
        let (id, given) = (flag.get_id().as_str(), matches.try_get_raw(flag.get_id().as_str()).ok()??);
        let names = given.map(|text| std::path::Path::new(text).file_name().unwrap_or(text).to_string_lossy());
        Some((id.replace('_', "-"), names.collect::<Vec<_>>().join(",")))
    });
    let mut pairs: Vec<_> = pairs.filter(|(_, value)| value != "false").collect();
    pairs.sort();
    pairs
}
