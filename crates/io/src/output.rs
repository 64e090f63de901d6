use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use ndarray::{ArrayView3, Axis};
use radonite_geometry::Grid;
use tempfile::NamedTempFile;

use crate::error::{Error, Result, refuse};
use crate::formats::{Format, npy, png, tiff};
use crate::input::impossible;
use crate::pattern::folder_of;

/// A place to write a volume, checked before the work that makes the volume.
#[derive(Debug, Clone)]
pub struct Output {
    path: PathBuf,
    format: Format,
    overwrite: bool,
}

impl Output {
    /// Checks that `path` ends in `.npy`, `.tif`, `.tiff` or `.png`, that its folder takes new files, and that it
    /// does not exist, unless `overwrite` is set. It leaves the folder as it was.
    pub fn new(path: impl AsRef<Path>, overwrite: bool) -> Result<Self> {
        let path = path.as_ref();
        let folder = folder_of(path);
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            refuse!(path, "is a folder; the output must be a file");
        }
        let Some(format) = Format::of(path) else {
            refuse!(path, "the output must end in .npy, .tif, .tiff or .png, which selects its format");
        };
        if !folder.is_dir() {
            refuse!(path, "there is no folder {} to write it in", folder.display());
        }
        let output = Self { path: path.into(), format, overwrite };
        match path.symlink_metadata() {
            Ok(_) if !overwrite => return Err(Error::Exists { path: path.into() }),
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(output.failure(cause)),
            _ => {}
        }
        // Only an attempt shows whether a folder can be written to.
        output.create_partial().map_err(|cause| output.failure(cause))?;
        Ok(output)
    }

    /// Writes a `[z, y, x]` volume: whole and as `f32` to `.npy` and TIFF, or its middle slice as an 8-bit PNG preview.
    ///
    /// TIFF records `voxel_size`, which is `[z, y, x]` too. The file appears under its name only when it is whole, and
    /// a failure leaves the folder as it was.
    pub fn write(&self, volume: ArrayView3<f32>, voxel_size: [f64; 3]) -> Result<()> {
        if volume.is_empty() {
            refuse!(&self.path, "there is nothing to write: the volume has shape {:?}", volume.shape());
        }
        Grid::new([1; 3], voxel_size).map_err(impossible(&self.path))?;
        let whole = self.write_partial(volume, voxel_size).map_err(|cause| self.failure(cause))?;
        let renamed = if self.overwrite { whole.persist(&self.path) } else { whole.persist_noclobber(&self.path) };
        renamed.map(drop).map_err(|refusal| match refusal.error.kind() {
            ErrorKind::AlreadyExists if !self.overwrite => Error::Exists { path: self.path.clone() },
            _ => self.failure(refusal.error),
        })
    }

    fn write_partial(&self, volume: ArrayView3<f32>, voxel_size: [f64; 3]) -> io::Result<NamedTempFile> {
        let partial = self.create_partial()?;
        {
            let mut file = BufWriter::new(partial.as_file());
            match self.format {
                Format::Npy => npy::write(&mut file, volume)?,
                Format::Tiff => tiff::write(&mut file, volume, voxel_size)?,
                Format::Png => png::write_preview(&mut file, volume.index_axis(Axis(0), volume.dim().0 / 2))?,
            }
            file.flush()?;
        }
        partial.as_file().sync_all()?;
        Ok(partial)
    }

    /// A file beside the output that removes itself when dropped.
    fn create_partial(&self) -> io::Result<NamedTempFile> {
        // Opened here because tempfile's own files are private to their owner, whatever the umask.
        tempfile::Builder::new()
            .prefix(".radonite-")
            .suffix(".partial")
            .make_in(folder_of(&self.path), |path| File::create_new(path))
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::Write { path: self.path.clone(), cause }
    }
}
