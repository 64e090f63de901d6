//! The locked file beside an output by which one job has it to itself.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use crate::error::{Error, Result, refuse};

/// What the file holds while the job tidies up. Until then it is empty.
#[derive(Serialize, Deserialize)]
pub(super) struct Published {
    /// The outputs that have their names.
    pub(super) published: Vec<String>,
    pub(super) manifest: Manifest,
}

const START: &[u8] = br#"{"published":"#;

/// The system releases the lock of a process that dies, so a file that is left behind stops nobody.
pub(super) struct Claim {
    path: PathBuf,
    file: File,
}

/// File systems without locks go unguarded.
pub(super) fn is_held_by_others(attempt: std::result::Result<(), TryLockError>) -> bool {
    matches!(attempt, Err(TryLockError::WouldBlock))
}

fn refuse_if_held(path: &Path, attempt: std::result::Result<(), TryLockError>) -> Result<()> {
    if is_held_by_others(attempt) {
        refuse!(Busy: &path.with_extension(""), "is being written by another run; wait for it, or name another output");
    }
    Ok(())
}

impl Claim {
    pub(super) fn take(path: &Path) -> Result<Self> {
        loop {
            let opened = File::options().read(true).write(true).create(true).truncate(false).open(path);
            let file = opened.map_err(Error::writing(path))?;
            refuse_if_held(path, file.try_lock())?;
            // Its last holder may have removed it between the opening and the locking.
            if is_still_named(&file, path).map_err(Error::writing(path))? {
                read(path, &file)?;
                return Ok(Self { path: path.into(), file });
            }
        }
    }

    /// Refuses what [`Self::take`] would, and makes no file.
    pub(super) fn check_free(path: &Path) -> Result<()> {
        let Some(file) = open(path)? else { return Ok(()) };
        refuse_if_held(path, file.try_lock_shared())?;
        read(path, &file).map(drop)
    }

    /// What a job left that was killed when its outputs had their names.
    pub(super) fn published(path: &Path) -> Result<Option<Published>> {
        open(path)?.map_or(Ok(None), |file| read(path, &file))
    }

    /// The same for a claim that is held. Some systems let no other handle read it.
    pub(super) fn own_published(&self) -> Result<Option<Published>> {
        read(&self.path, &self.file)
    }

    /// `None` empties it.
    pub(super) fn note(&self, published: Option<&Published>) -> Result<()> {
        let write = |mut file: &File| -> io::Result<()> {
            file.set_len(0)?;
            file.rewind()?;
            let Some(published) = published else { return Ok(()) };
            io::Write::write_all(&mut file, &serde_json::to_vec(published)?)?;
            file.sync_all()
        };
        write(&self.file).map_err(Error::writing(&self.path))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // While it is still locked, so that nobody takes a file that is about to go.
        let _ = fs::remove_file(&self.path);
    }
}

fn open(path: &Path) -> Result<Option<File>> {
    match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some).map_err(Error::reading(path)),
    }
}

fn read(path: &Path, mut file: &File) -> Result<Option<Published>> {
    let mut start = Vec::new();
    file.rewind().and_then(|()| file.take(START.len() as u64).read_to_end(&mut start)).map_err(Error::reading(path))?;
    if !START.starts_with(&start) {
        refuse!(Exists: path, "is in the way, and Radonite did not write it; move it");
    }
    // A note that was cut short says nothing, and the partial folders are then still there.
    Ok(serde_json::from_reader(start.chain(io::BufReader::new(file))).ok())
}

#[cfg(unix)]
fn is_still_named(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    match path.metadata() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        named => Ok(named?.ino() == file.metadata()?.ino()),
    }
}

#[cfg(not(unix))]
fn is_still_named(_: &File, path: &Path) -> io::Result<bool> {
    path.try_exists()
}
