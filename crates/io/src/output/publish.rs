//! Gives a finished file or folder its name. After a kill at any point, doing it again finishes the work.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::Output;
use super::format::{INFO, RESULT};
use super::vacancy::exists;
use crate::error::{Error, Result};
use crate::pattern::folder_of;

/// An empty file in the partial folder, from when the result is whole and may have left it.
const PUBLISHING: &str = "publishing";
/// What the output replaces waits in the partial folder, to be put back after a failure.
const REPLACED: &str = "replaced";
const REPLACED_INFO: &str = "replaced-info";
const NEW_INFO: &str = "new-info";
pub(super) const NAMES_IN_PUBLISHING: [&str; 4] = [PUBLISHING, REPLACED, REPLACED_INFO, NEW_INFO];

/// Writes a small file, which appears only when it is whole.
pub fn write_text(path: &Path, text: &str, overwrite: bool) -> Result<()> {
    // Opened here because tempfile's own files are private to their owner, whatever the umask.
    let draft = tempfile::Builder::new().suffix(".partial").make_in(folder_of(path), |path| File::create_new(path));
    let mut draft = draft.map_err(Error::writing(path))?;
    draft.write_all(text.as_bytes()).map_err(Error::writing(path))?;
    publish_file(&draft.into_temp_path(), path, overwrite)
}

fn publish_file(draft: &Path, path: &Path, overwrite: bool) -> Result<()> {
    // A link is never made over a file, whereas a rename would replace one that appeared just now.
    if !overwrite && fs::hard_link(draft, path).is_ok() {
        return Ok(());
    } else if !overwrite && exists(path)? {
        return Err(Error::Exists { path: path.into() });
    }
    rename(draft, path)
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(Error::writing(to))
}

#[cfg(unix)]
fn are_one_file(one: &Path, other: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    one.metadata()
        .is_ok_and(|one| other.metadata().is_ok_and(|other| (one.dev(), one.ino()) == (other.dev(), other.ino())))
}

#[cfg(not(unix))]
fn are_one_file(one: &Path, other: &Path) -> bool {
    let facts =
        |path: &Path| path.metadata().and_then(|facts| Ok((facts.len(), facts.created()?, facts.modified()?))).ok();
    facts(one).is_some() && facts(one) == facts(other)
}

impl Output {
    pub(super) fn is_publishing(&self) -> bool {
        self.partial_folder().join(PUBLISHING).exists()
    }

    /// Whether the result has been renamed or linked to the output's name.
    pub(super) fn has_its_name(&self) -> Result<bool> {
        let result = self.partial_folder().join(RESULT);
        if !self.is_publishing() || !exists(&self.path)? {
            return Ok(false);
        }
        Ok(!exists(&result)? || are_one_file(&result, &self.path))
    }

    fn info_has_its_name(&self) -> bool {
        let Some(info) = self.info_file().filter(|_| self.is_publishing()) else { return false };
        fs::read(self.partial_folder().join(INFO)).is_ok_and(|draft| fs::read(info).is_ok_and(|named| named == draft))
    }

    /// [`Self::check_vacant`] for the names that the partial output has yet to take.
    pub(super) fn check_rest_vacant(&self) -> Result<()> {
        if self.has_its_name()? {
            return Ok(());
        }
        self.check_own_name()?;
        if self.info_has_its_name() { Ok(()) } else { self.check_info_name() }
    }

    /// Moves the whole result out of the partial folder. What it replaces may be left in there.
    pub(super) fn publish(&self) -> Result<()> {
        self.check_rest_vacant()?;
        if self.has_its_name()? {
            return Ok(());
        }
        let folder = self.partial_folder();
        File::create(folder.join(PUBLISHING)).map_err(Error::writing(&self.path))?;
        self.take_names(&folder).inspect_err(|_| {
            // The first failure is the one to report.
            let _ = self.put_back(&folder);
        })
    }

    fn take_names(&self, folder: &Path) -> Result<()> {
        // A folder cannot be renamed over another, and an old volume must never stand beside a new header.
        if (self.is_folder() || self.info_file().is_some()) && exists(&self.path)? {
            rename(&self.path, &folder.join(REPLACED))?;
        }
        if let Some(info) = self.info_file().filter(|_| !self.info_has_its_name()) {
            if self.overwrite && exists(&info)? {
                rename(&info, &folder.join(REPLACED_INFO))?;
            }
            fs::copy(folder.join(INFO), folder.join(NEW_INFO)).map_err(Error::writing(&info))?;
            publish_file(&folder.join(NEW_INFO), &info, self.overwrite)?;
        }
        let result = folder.join(RESULT);
        if self.is_folder() { rename(&result, &self.path) } else { publish_file(&result, &self.path, self.overwrite) }
    }

    fn put_back(&self, folder: &Path) -> Result<()> {
        match self.info_file() {
            Some(info) if exists(&folder.join(REPLACED_INFO))? => rename(&folder.join(REPLACED_INFO), &info)?,
            Some(info) if self.info_has_its_name() => fs::remove_file(&info).map_err(Error::writing(&info))?,
            _ => {}
        }
        if exists(&folder.join(REPLACED))? { rename(&folder.join(REPLACED), &self.path) } else { Ok(()) }
    }
}
