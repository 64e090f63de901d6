//! Each scan's outputs, from the names that a batch was given.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use radonite_io::{Error, IfExists, Input};

use super::Batch;
use crate::error::{Result, refuse};
use crate::ranks::Ranks;

const MARKS: [&str; 2] = ["{name}", "{folder}"];

fn named(pattern: &Path, input: &Path) -> PathBuf {
    let Some(mut rest) = pattern.to_str() else { return pattern.into() };
    let full = std::fs::canonicalize(input.parent().unwrap_or(input).join(".")).unwrap_or_default();
    let parts = [input.file_stem(), full.file_name()].map(Option::unwrap_or_default);
    let mut name = OsString::new();
    while let Some((at, mark)) = (0..2).filter_map(|mark| Some((rest.find(MARKS[mark])?, mark))).min() {
        name.extend([rest[..at].as_ref(), parts[mark]]);
        rest = &rest[at + MARKS[mark].len()..];
    }
    name.push(rest);
    name.into()
}

impl Batch {
    /// Whether an output's name has a place for an input's.
    #[doc(hidden)]
    pub fn is_pattern(name: &Path) -> bool {
        MARKS.iter().any(|mark| name.to_string_lossy().contains(mark))
    }

    fn names(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.output].into_iter().chain(&self.preview).chain(&self.overview)
    }

    /// With the names of its recipe's input filled in.
    pub(super) fn named(&self) -> Self {
        let name = |pattern: &PathBuf| {
            self.recipe.file("input").map_or_else(|| pattern.clone(), |input| named(pattern, input))
        };
        Self {
            output: name(&self.output),
            preview: self.preview.as_ref().map(name),
            overview: self.overview.as_ref().map(name),
            ..self.clone()
        }
    }

    /// One batch for each input, with its own names. No two may write to one place, nor any over what another reads.
    pub(super) fn of_each(&self, inputs: &[PathBuf]) -> Result<Vec<Self>> {
        let options: Vec<_> = self.options.iter().filter(|(name, _)| name != "input").cloned().collect();
        let (mut writers, mut all) = (BTreeMap::new(), Vec::new());
        for (index, input) in inputs.iter().enumerate() {
            let recipe = self.recipe.clone().set_file("input", input)?;
            let own = Self { recipe, options: options.clone(), ranks: Ranks::default(), ..self.clone() }.named();
            for place in own.names().map(|name| place_of(name)) {
                let other = *writers
                    .entry(place.canonicalize().or_else(|_| path::absolute(place)).unwrap_or_default())
                    .or_insert(index);
                if other != index {
                    let [first, second, place] = [&inputs[other], input, place].map(Path::display);
                    refuse!(
                        "{first} and {second} would both be written to {place}; put {{name}} or {{folder}} in that name"
                    );
                }
            }
            all.push(own);
        }
        // Only what exists can be lost.
        for input in inputs.iter().filter(|_| self.if_exists == IfExists::Overwrite) {
            let opened = Input::open(input).ok();
            let files = opened.iter().flat_map(|opened| opened.files().unwrap_or_default()).chain([&**input]);
            if let Some(file) = files
                .filter_map(|file| file.canonicalize().ok())
                .find(|file| file.ancestors().any(|place| writers.contains_key(place)))
            {
                refuse!("{} is read for {}, so no output may replace it", file.display(), input.display());
            }
        }
        Ok(all)
    }

    pub(super) fn make_folders(&self) -> Result<()> {
        let mut folders = self.names().filter_map(|name| place_of(name).parent());
        Ok(folders.try_for_each(|folder| std::fs::create_dir_all(folder).map_err(Error::writing(folder)))?)
    }
}

/// What an output takes for itself: its file, or a stack's folder.
fn place_of(name: &Path) -> &Path {
    let is_stack = name.file_name().is_some_and(|name| name.to_string_lossy().contains("##"));
    name.parent().filter(|_| is_stack).unwrap_or(name)
}
