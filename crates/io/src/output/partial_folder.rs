//! The folder of an output that is being written: the result, a manifest, an empty file for each finished range, and
//! a solver's checkpoints.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::claim::is_held_by_others;
use super::format::{INFO, RESULT, STAGED};
use super::layout::{Layout, Slices};
use super::manifest::{MANIFEST, Manifest};
use super::publish::NAMES_IN_PUBLISHING;
use super::vacancy::{exists, names};
use crate::error::{Error, Result, refuse};
use crate::pattern::folder_of;

pub(super) const FINISHED: &str = "finished";
pub(super) const CHECKPOINTS: &str = "checkpoints";

/// The marks go first and the manifest last, so that a removal that is cut short is neither resumed nor in the way.
fn own_names() -> impl Iterator<Item = &'static str> {
    [FINISHED, CHECKPOINTS].into_iter().chain(NAMES_IN_PUBLISHING).chain([STAGED, RESULT, INFO, MANIFEST])
}

/// Checks that the folder, if there is one, is a partial output that no process holds, and nothing else.
pub(super) fn check_removable(folder: &Path) -> Result<()> {
    if !exists(folder)? {
        return Ok(());
    }
    let is_partial = |names: &[String]| {
        let is_own = |name: &String| own_names().any(|own| own == name);
        names.is_empty() || names.iter().all(is_own) && names.iter().any(|name| name == MANIFEST)
    };
    if folder.is_symlink() || !folder.is_dir() || !is_partial(&names(folder)?) {
        refuse!(Exists: folder, "is in the way, and holds more than a partial output of Radonite; move it");
    }
    let manifest = File::options().write(true).open(folder.join(MANIFEST));
    if manifest.is_ok_and(|manifest| is_held_by_others(manifest.try_lock())) {
        refuse!(Busy: folder, "is being written by another run");
    }
    Ok(())
}

/// The folder stays if something else has been put in it.
pub(super) fn remove(folder: &Path) -> Result<()> {
    let ignoring = |harmless: &[ErrorKind], outcome: io::Result<()>| match outcome {
        Err(cause) if !harmless.contains(&cause.kind()) => Err(Error::writing(folder)(cause)),
        _ => Ok(()),
    };
    for path in own_names().map(|name| folder.join(name)) {
        ignoring(&[ErrorKind::NotFound], if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) })?;
    }
    ignoring(&[ErrorKind::NotFound, ErrorKind::DirectoryNotEmpty], fs::remove_dir(folder))
}

/// Returns the open manifest.
pub(super) fn lay_out(folder: &Path, layout: &Layout, manifest: &Manifest) -> io::Result<File> {
    let held = File::create_new(folder.join(MANIFEST))?;
    manifest.write(&held)?;
    // Taken now because laying out may be slow; a refusal is reported when the output is opened.
    let _ = held.try_lock_shared();
    for (name, text) in &layout.side_files {
        create_with(&folder.join(name), text.as_bytes())?.sync_all()?;
    }
    if let Slices::Packed(header) = &layout.slices {
        let file = create_with(&folder.join(RESULT), header)?;
        file.set_len(manifest.first_byte + layout.packed_bytes())?;
        file.sync_all()?;
    }
    // Last, since it marks the folder as ready.
    fs::create_dir(folder.join(FINISHED))?;
    Ok(held)
}

pub(super) fn create_with(path: &Path, start: &[u8]) -> io::Result<File> {
    fs::create_dir_all(folder_of(path))?;
    let mut file = File::create(path)?;
    file.write_all(start)?;
    Ok(file)
}
