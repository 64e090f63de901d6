//! Finds the frames of a scan among the groups of a NeXus file.

use crate::Warning;
use crate::error::{Error, Result, refuse};
use crate::formats::hdf5::{Dataset, Hdf5File, label};

/// A group with frames and their keys.
pub(super) struct Detector {
    pub(super) entry: String,
    pub(super) instrument: String,
    pub(super) name: String,
}

impl Detector {
    pub(super) fn path(&self) -> String {
        format!("{}/{}/{}", self.entry, self.instrument, self.name)
    }

    fn is_nxtomo(&self, file: &Hdf5File) -> bool {
        let definition = file.find(&format!("{}/definition", self.entry)).ok().flatten();
        definition.and_then(|dataset| dataset.text()).is_some_and(|name| name.trim() == "NXtomo")
    }
}

/// Those at or under `wanted`, in an instrument of the usual name if there are any.
fn detectors(file: &Hdf5File, wanted: &str) -> Vec<Detector> {
    let children = |group: &str| file.members(group).iter().map(|name| format!("{group}/{name}")).collect::<Vec<_>>();
    let mut entries = children("");
    entries.extend(entries.iter().flat_map(|entry| children(entry)).collect::<Vec<_>>());
    let is_wanted = |detector: &Detector| {
        let members = file.members(&detector.path());
        (detector.path() + "/").starts_with(wanted)
            && ["data", "image_key"].iter().all(|name| members.iter().any(|member| member == name))
    };
    let in_instrument = |entry: &String, instrument: &str| {
        let names = file.members(&format!("{entry}/{instrument}")).into_iter();
        let all = names.map(|name| Detector { entry: entry.clone(), instrument: instrument.into(), name });
        all.filter(is_wanted).collect::<Vec<_>>()
    };
    let mut found: Vec<_> = entries.iter().flat_map(|entry| in_instrument(entry, "instrument")).collect();
    if found.is_empty() {
        for entry in &entries {
            found.extend(file.members(entry).iter().flat_map(|instrument| in_instrument(entry, instrument)));
        }
        // The group `data` of a nested entry only links to its detector.
        found.retain(|detector| detector.name != "data");
    }
    if found.iter().any(|detector| detector.is_nxtomo(file)) {
        found.retain(|detector| detector.is_nxtomo(file));
    }
    found
}

/// The one detector at or under the group `within`, and its frames.
pub(super) fn choose_detector(
    file: &Hdf5File,
    within: &str,
    warnings: &mut Vec<Warning>,
) -> Result<(Detector, Dataset)> {
    let wanted = format!("{}/", within.trim_end_matches('/'));
    let mut detectors = detectors(file, &wanted);
    let several_entries = detectors.iter().any(|detector| detector.entry != detectors[0].entry);
    let paths: Vec<_> = detectors.iter().map(Detector::path).collect();
    detectors.sort_by_key(|detector| detector.name != "detector");
    let (mut usable, mut faults) = (Vec::<(Detector, Dataset)>::new(), Vec::new());
    for detector in detectors {
        match file.require(&format!("{}/data", detector.path())) {
            Ok(data) if usable.iter().any(|(_, earlier)| earlier.is_same(&data)) => {}
            Ok(data) if data.sides().len() == 3 => usable.push((detector, data)),
            Ok(data) => faults.push(Error::invalid(data.label(), "does not have the three axes of a stack of frames")),
            Err(fault) => faults.push(fault),
        }
    }
    // NXtomo prescribes the name, so others beside it are hard links to it, or no part of the scan.
    if usable.first().is_some_and(|(first, _)| first.name == "detector" && first.is_nxtomo(file)) {
        usable.truncate(1);
    }
    let path = file.path();
    if several_entries || usable.len() > 1 {
        refuse!(
            path,
            "holds several scans ({}); name one, as in {}",
            paths.join(", "),
            label(path, &paths[0]).display()
        );
    }
    let faults: Vec<_> = faults.iter().map(Error::to_string).collect();
    match usable.pop() {
        Some(found) => {
            warnings.extend(faults.iter().map(|fault| Warning::Assumed(format!("a detector is passed over: {fault}"))));
            Ok(found)
        }
        None if faults.is_empty() => refuse!(
            path,
            "has no /exchange/data, and no NeXus detector with `data` and `image_key` under {wanted}; \
             a scan file can name any of its datasets"
        ),
        None => refuse!(path, "has no frames that can be read: {}", faults.join("; ")),
    }
}
