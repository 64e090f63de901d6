//! Whether an output may take its name: it replaces no input, and in a folder nothing but what Radonite wrote.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::format::Format;
use super::headers::{VGI_START, VOL_INFO_START};
use super::{Output, zarr};
use crate::error::{Error, Result, refuse};
use crate::pattern::{self, folder_of};
use crate::stored_record::read_record;

pub(super) fn exists(path: &Path) -> Result<bool> {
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

/// With no link in its folder, whether or not it exists.
fn resolved(path: &Path) -> Result<PathBuf> {
    Ok(folder_of(path).canonicalize().map_err(Error::writing(path))?.join(path.file_name().unwrap_or_default()))
}

/// Nothing can be renamed onto one. Only Linux lists them.
fn is_mount_point(path: &Path) -> Result<bool> {
    let listed = resolved(path)?.to_string_lossy().replace(' ', "\\040");
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
    Ok(mounts.lines().any(|line| line.split(' ').nth(4) == Some(&listed)))
}

/// The first thing under `store/inner` that has no place in a Zarr output.
fn stranger_in_zarr(store: &Path, inner: &Path, levels: usize) -> Result<Option<PathBuf>> {
    for name in names(&store.join(inner))? {
        let name = inner.join(name);
        let path = store.join(&name);
        if path.is_symlink() || !zarr::has_place_for(&name, path.is_dir(), levels) {
            return Ok(Some(name));
        }
        if path.is_dir()
            && let Some(stranger) = stranger_in_zarr(store, &name, levels)?
        {
            return Ok(Some(stranger));
        }
    }
    Ok(None)
}

impl Output {
    pub(super) fn is_folder(&self) -> bool {
        matches!(self.format, Format::Zarr | Format::Pyramid | Format::TiffStack(_))
    }

    /// The header that stands beside a `.vol` or a `.raw`.
    pub(super) fn info_file(&self) -> Option<PathBuf> {
        match self.format {
            Format::Vol => Some(self.sibling(".info")),
            Format::Raw => Some(self.path.with_extension("vgi")),
            _ => None,
        }
    }

    /// The name by which jobs in any working folder know it.
    #[doc(hidden)]
    pub fn full_name(&self) -> Result<PathBuf> {
        resolved(&self.path)
    }

    /// Checks that the output's names are free, or hold what may be replaced.
    pub(super) fn check_vacant(&self) -> Result<()> {
        self.check_own_name()?;
        self.check_info_name()
    }

    pub(super) fn check_own_name(&self) -> Result<()> {
        let path = &self.path;
        if !exists(path)? {
            return Ok(());
        } else if is_mount_point(path)? {
            refuse!(Exists: path, "is a mount point, which an output cannot take the place of; name something inside it");
        }
        if self.is_folder() {
            if path.is_symlink() || !path.is_dir() {
                refuse!(Exists: path, "is a link or a file, so no folder ever replaces it; name a new folder");
            } else if names(path)?.is_empty() {
                return Ok(());
            } else if let Some(name) = self.stranger()? {
                let name = name.display();
                refuse!(Exists: path, "is a folder with other files in it, such as {name}, so it is never replaced; name a new folder");
            }
        }
        if self.overwrite { Ok(()) } else { Err(Error::Exists { path: path.clone() }) }
    }

    pub(super) fn check_info_name(&self) -> Result<()> {
        let Some(info) = self.info_file() else { return Ok(()) };
        if !exists(&info)? {
            return Ok(());
        } else if !self.overwrite {
            return Err(Error::Exists { path: info });
        }
        // An instrument's own `.vgi` describes another volume.
        let text = crate::text::read_settings(&info)?;
        if !(text.starts_with(VOL_INFO_START) || text.starts_with(VGI_START) && read_record(&info).is_ok()) {
            refuse!(Exists: &info, "is not the header of a volume, so it is never replaced; give the output another name");
        }
        Ok(())
    }

    /// Something in the output's folder that Radonite did not write.
    fn stranger(&self) -> Result<Option<PathBuf>> {
        if let Format::TiffStack(numbering) = &self.format {
            let is_own = |name: &String| numbering.fits(name) && read_record(&self.path.join(name)).is_ok();
            return Ok(names(&self.path)?.into_iter().find(|name| !is_own(name)).map(Into::into));
        }
        let record = read_record(&self.path).ok();
        let levels = record.as_ref().and_then(|record| record["levels"].as_u64()).unwrap_or(0);
        Ok(stranger_in_zarr(&self.path, Path::new(""), levels as usize)?.or(record.is_none().then(|| ".zattrs".into())))
    }

    /// All that writing it may replace or remove.
    fn touched_names(&self) -> impl Iterator<Item = PathBuf> {
        [self.path.clone(), self.partial_folder(), self.claim_file()].into_iter().chain(self.info_file())
    }

    /// Checks that the output would replace none of the files that it is made from.
    #[doc(hidden)]
    pub fn check_spares<'a>(&self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        let own: Vec<_> = self.touched_names().filter_map(|name| name.canonicalize().ok()).collect();
        let is_inside = |input: &&Path| {
            !own.is_empty() && input.canonicalize().is_ok_and(|input| own.iter().any(|name| input.starts_with(name)))
        };
        match inputs.into_iter().find(is_inside) {
            Some(input) => refuse!(Exists: input, "is an input, so it is never replaced; give the output another name"),
            None => Ok(()),
        }
    }

    /// Checks that writing this output would not remove `other`.
    pub(super) fn check_apart_from(&self, other: &Self) -> Result<()> {
        for name in self.touched_names() {
            if other.full_name()?.starts_with(resolved(&name)?) {
                refuse!(
                    &other.path,
                    "would be lost when {} is written; give it a place of its own",
                    pattern::name(&name)
                );
            }
        }
        Ok(())
    }
}
