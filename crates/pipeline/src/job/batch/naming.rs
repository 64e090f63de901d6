//! Each scan's outputs, from the names that a batch was given.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use radonite_io::Error;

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

    /// One batch for each input, with its own names. No two may write the same file, nor any an input.
    pub(super) fn of_each(&self, inputs: &[PathBuf]) -> Result<Vec<Self>> {
        let full_name = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
        let (mut writers, read) = (BTreeMap::new(), inputs.iter().map(|input| full_name(input)).collect::<Vec<_>>());
        let mut all = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            let own = Self {
                recipe: self.recipe.clone().set_file("input", input)?,
                output: named(&self.output, input),
                preview: self.preview.as_ref().map(|name| named(name, input)),
                overview: self.overview.as_ref().map(|name| named(name, input)),
                options: self.options.iter().filter(|(name, _)| name != "input").cloned().collect(),
                ranks: Ranks::default(),
                ..self.clone()
            };
            for name in own.names() {
                let other = *writers.entry(full_name(name)).or_insert(index);
                if other != index {
                    let [first, second, name] = [&inputs[other], input, name].map(|path| path.display());
                    refuse!(
                        "{first} and {second} would both be written to {name}; put {{name}} or {{folder}} in the outputs' names"
                    );
                } else if read.contains(&full_name(name)) {
                    refuse!("{} is an input of the batch, and cannot be an output too", name.display());
                }
            }
            all.push(own);
        }
        Ok(all)
    }

    /// A stack of slices makes its own last folder.
    pub(super) fn make_folders(&self) -> Result<()> {
        for name in self.names() {
            let is_stack = name.file_name().is_some_and(|name| name.to_string_lossy().contains('#'));
            if let Some(folder) = name.ancestors().nth(if is_stack { 2 } else { 1 }) {
                std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
            }
        }
        Ok(())
    }
}
