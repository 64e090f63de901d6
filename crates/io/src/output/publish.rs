//! Gives a finished file or folder its name, and replaces only what it was asked to.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::layout::{INFO, RESULT};
use super::{Format, Output};
use crate::error::{Error, Result, refuse};

pub(crate) fn publish_file(draft: &Path, path: &Path, overwrite: bool) -> Result<()> {
    // A link is never made over a file, whereas a rename would replace one that appeared just now.
    if !overwrite && fs::hard_link(draft, path).is_ok() {
        return Ok(());
    } else if !overwrite && exists(path)? {
        return Err(Error::Exists { path: path.into() });
    }
    fs::rename(draft, path).map_err(Error::writing(path))
}

fn exists(path: &Path) -> Result<bool> {
    match path.symlink_metadata() {
        Ok(_) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        Err(cause) => Err(Error::writing(path)(cause)),
    }
}

/// The names in a folder.
pub(super) fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let entries: Vec<_> = entries.map_err(Error::reading(folder))?;
    Ok(entries.iter().map(|name| name.to_string_lossy().into_owned()).collect())
}

impl Output {
    fn is_folder(&self) -> bool {
        matches!(self.format, Format::Zarr | Format::TiffStack(_))
    }

    /// Checks that the output's names are free, or hold what may be replaced.
    pub(super) fn check_vacant(&self) -> Result<()> {
        let path = &self.path;
        let mut is_taken = exists(path)?;
        if is_taken && self.is_folder() {
            let names = names(path)?;
            let is_earlier_output = match &self.format {
                Format::TiffStack(numbering) => names.iter().all(|name| numbering.fits(name)),
                _ => {
                    names.is_empty()
                        || names.iter().any(|name| [".zgroup", ".zarray", "zarr.json"].contains(&name.as_str()))
                }
            };
            if !is_earlier_output || path.is_symlink() {
                refuse!(
                    path,
                    "is a link, or a folder with other files in it, so it is never replaced; name a new folder"
                );
            }
            is_taken = !names.is_empty();
        }
        let info = self.sibling(".info");
        if !self.overwrite && is_taken {
            return Err(Error::Exists { path: path.clone() });
        } else if !self.overwrite && self.format == Format::Vol && exists(&info)? {
            return Err(Error::Exists { path: info });
        }
        Ok(())
    }

    /// Checks that the output would replace none of the files that it is made from.
    #[doc(hidden)]
    pub fn check_spares<'a>(&self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        let Ok(own) = self.path.canonicalize() else { return Ok(()) };
        match inputs.into_iter().find(|input| input.canonicalize().is_ok_and(|input| input.starts_with(&own))) {
            Some(input) => refuse!(input, "is an input, so it is never replaced; give the output another name"),
            None => Ok(()),
        }
    }

    /// Moves the result out of the partial folder. What it replaces may be left in there.
    pub(super) fn publish(&self) -> Result<()> {
        self.check_vacant()?;
        let (path, folder) = (&self.path, self.partial_folder());
        let (result, replaced) = (folder.join(RESULT), folder.join("replaced"));
        let had_one = exists(path)?;
        // A folder cannot be renamed over another, and an old volume must never stand beside a new header.
        if had_one && (self.is_folder() || self.format == Format::Vol) {
            fs::rename(path, &replaced).map_err(Error::writing(path))?;
        }
        let outcome = match self.format {
            Format::Zarr | Format::TiffStack(_) => fs::rename(result, path).map_err(Error::writing(path)),
            Format::Vol => publish_file(&folder.join(INFO), &self.sibling(".info"), self.overwrite)
                .and_then(|()| publish_file(&result, path, self.overwrite)),
            _ => publish_file(&result, path, self.overwrite),
        };
        if outcome.is_err() && exists(&replaced)? {
            fs::rename(replaced, path).map_err(Error::writing(path))?;
        }
        outcome
    }
}
