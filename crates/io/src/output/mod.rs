//! Volumes on disk. Every format is laid out first, so that slices can be written in any order.

mod blosc;
mod claim;
mod format;
mod hdf5;
pub(crate) mod headers;
mod job;
mod layout;
mod manifest;
mod overview;
mod partial;
mod partial_folder;
mod preview;
mod publish;
mod pyramid;
mod record;
mod tiff;
mod vacancy;
mod zarr;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ndarray::ArrayView3;
use radonite_geometry::{Grid, Setting};

use crate::LengthUnit;
use crate::error::{Error, Result, refuse};
use crate::formats::ending;
use crate::pattern::{self, folder_of};
use claim::Claim;
use format::{Format, Numbering};
pub use job::{EarlierRun, JobOutputs, OpenOutputs};
use layout::Layout;
pub use manifest::JobKey;
pub use partial::PartialOutput;
pub use publish::write_text;
pub use record::Provenance;
pub(crate) use record::scale_in_record;
use record::{Encoding, Record};

/// What to do when a file to be written is there already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum IfExists {
    /// Leave it, and return [`Error::Exists`].
    Refuse,
    /// Replace it, once the new one is whole.
    Overwrite,
}

/// A place to write a volume, checked before the work that makes the volume.
///
/// ```
/// # use radonite_io::{IfExists, LengthUnit, Output, read_array};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("volume.tif");
/// let output = Output::new(&path, IfExists::Refuse)?.length_unit(LengthUnit::Millimetre);
/// let volume = ndarray::Array3::from_elem((4, 8, 8), 0.02);
/// output.write(volume.view(), [0.1; 3])?;
/// assert_eq!(read_array(&path)?, volume);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Output {
    /// The file or the folder that appears when the volume is whole.
    path: PathBuf,
    format: Format,
    overwrite: bool,
    encoding: Encoding,
    center_xyz: Option<[f64; 3]>,
    unit: Option<LengthUnit>,
    options: Vec<(String, String)>,
    provenance: Provenance,
}

impl Output {
    /// Checks that `path` names a format, that its folder takes new files, and that `if_exists` allows it.
    /// It leaves the folder as it was.
    ///
    /// The endings are `.npy`, `.tif`, `.tiff`, `.h5`, `.hdf5`, `.zarr`, `.nrrd`, `.raw`, `.vol` and `.png`. A name such as
    /// `slices/z_####.tif` makes the folder `slices`, with a file for each slice.
    pub fn new(path: impl AsRef<Path>, if_exists: IfExists) -> Result<Self> {
        let output = Self::of_job(path.as_ref(), if_exists)?;
        // A job that was killed while it took the name can still be resumed.
        if !output.is_publishing() && Claim::published(&output.claim_file())?.is_none() {
            output.check_vacant()?;
        }
        Ok(output)
    }

    /// Leaves it to [`JobOutputs::check`] whether the name is free, since a job that is resumed may have taken it.
    #[doc(hidden)]
    pub fn of_job(given: &Path, if_exists: IfExists) -> Result<Self> {
        let overwrite = if_exists == IfExists::Overwrite;
        let is_folder = given.is_dir() || given.to_string_lossy().ends_with(std::path::is_separator);
        let format = match ending(given).as_str() {
            "zarr" => Format::Zarr,
            _ if is_folder => refuse!(given, "is a folder; name a file, or numbered files as in slices/z_####.tif"),
            "npy" => Format::Npy,
            "tif" | "tiff" => Numbering::of(&pattern::name(given)).map_or(Format::Tiff, Format::TiffStack),
            "h5" | "hdf5" => Format::Hdf5,
            "vol" => Format::Vol,
            "nrrd" => Format::Nrrd,
            "raw" if pattern::name(given).contains(char::is_control) => {
                refuse!(given, "has a control character in its name, which the header beside it cannot hold")
            }
            "raw" => Format::Raw,
            "png" => Format::Png,
            _ => {
                refuse!(
                    given,
                    "the output must end in .npy, .tif, .h5, .zarr, .nrrd, .raw, .vol or .png, which selects its format"
                )
            }
        };
        let target = if matches!(format, Format::TiffStack(_)) { folder_of(given) } else { given };
        let Some(path) = target.file_name().map(|name| target.with_file_name(name)) else {
            refuse!(given, "numbered files need a folder of their own, as in slices/z_####.tif");
        };
        let folder = folder_of(&path);
        if !folder.is_dir() {
            refuse!(given, "there is no folder {} to write it in", folder.display());
        }
        // Only an attempt shows whether a folder can be written to.
        tempfile::tempfile_in(folder).map_err(Error::writing(given))?;
        let output = Self {
            path,
            format,
            overwrite,
            encoding: Encoding::Float,
            center_xyz: None,
            unit: None,
            options: Vec::new(),
            provenance: Provenance::new(),
        };
        match output.partial_folder().symlink_metadata() {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::writing(given)(cause)),
            _ => Ok(output),
        }
    }

    /// Makes a `.zarr` a pyramid of compressed cubes, which viewers open at once whatever its size.
    pub fn pyramid(self) -> Result<Self> {
        if !matches!(self.format, Format::Zarr | Format::Pyramid) {
            refuse!(&self.path, "{} needs an output that ends in .zarr", Setting("pyramid"));
        }
        Ok(Self { format: Format::Pyramid, ..self })
    }

    /// Makes a `.png` show the three middle slices, with a scale bar and a histogram.
    pub fn overview(self) -> Result<Self> {
        if !matches!(self.format, Format::Png | Format::Overview) {
            refuse!(&self.path, "an overview's name must end in .png");
        }
        Ok(Self { format: Format::Overview, ..self })
    }

    /// Numbers a stack's files as the slices from `first` on, of a volume that has this many.
    #[doc(hidden)]
    pub fn numbered_within(self, first: usize, slices: usize) -> Result<Self> {
        let Format::TiffStack(numbering) = self.format else {
            refuse!(&self.path, "{} needs numbered files, as in slices/z_####.tif", Setting("number_in_volume"));
        };
        Ok(Self { format: Format::TiffStack(numbering.within(first, slices)), ..self })
    }

    /// Whether it is a [pyramid](Self::pyramid).
    #[doc(hidden)]
    pub fn is_pyramid(&self) -> bool {
        self.format == Format::Pyramid
    }

    /// Records the unit of the voxel size.
    #[must_use]
    pub fn length_unit(self, unit: LengthUnit) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// Records where the middle of this grid lies.
    #[doc(hidden)]
    #[must_use]
    pub fn placed_as(self, grid: &Grid) -> Self {
        Self { center_xyz: grid.is_upright().then(|| grid.center_xyz()), ..self }
    }

    /// Records the names and values of the options that made the volume, in this order.
    #[must_use]
    pub fn options(self, options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        Self { options: options.into_iter().map(|(name, value)| (name.into(), value.into())).collect(), ..self }
    }

    /// Adds these keys to the record.
    #[doc(hidden)]
    #[must_use]
    pub fn made_from(self, provenance: Provenance) -> Self {
        Self { provenance, ..self }
    }

    /// Adds to the [options](Self::options).
    #[doc(hidden)]
    #[must_use]
    pub fn more_options(mut self, options: impl IntoIterator<Item = (String, String)>) -> Self {
        self.options.extend(options);
        self
    }

    /// The bits and the range of its [integers](Self::integers), if it has them.
    #[doc(hidden)]
    pub fn integer_form(&self) -> Option<(u32, [f64; 2])> {
        self.encoding.range().map(|range| (8 * self.encoding.size() as u32, range))
    }

    /// Whether the format has a place for the record.
    #[doc(hidden)]
    pub fn has_record(&self) -> bool {
        self.format != Format::Npy
    }

    /// Writes unsigned integers of 8 or 16 `bits`: `low` and below as 0, `high` and above as the largest. NaN is 0.
    pub fn integers(self, bits: u32, [low, high]: [f64; 2]) -> Result<Self> {
        let path = &self.path;
        if !matches!(bits, 8 | 16) {
            refuse!(path, "integers must have 8 or 16 bits, not {bits}");
        } else if !(high - low > 1e-300 && (high - low).is_finite()) {
            refuse!(path, "the range of the integers must rise between finite numbers, but is {low:?} to {high:?}");
        } else if self.format == Format::Vol || (matches!(self.format, Format::Png | Format::Overview) && bits == 16) {
            refuse!(path, "this format cannot hold {bits}-bit integers; use .tif, .h5, .zarr or .npy");
        }
        Ok(Self { encoding: Encoding::Integers { bits, low, high }, ..self })
    }

    /// Writes a `[z, y, x]` volume, whose `voxel_size` is `[z, y, x]` too. A PNG gets the middle slice only.
    ///
    /// The result appears under its name only when it is whole, and a failure leaves the folder as it was.
    pub fn write(&self, volume: ArrayView3<'_, f32>, voxel_size: [f64; 3]) -> Result<()> {
        if volume.is_empty() {
            refuse!(&self.path, "there is nothing to write: the volume has shape {:?}", volume.shape());
        }
        self.check_vacant()?;
        let _claim = Claim::take(&self.claim_file())?;
        let partial = self.create_partial(volume.dim().into(), voxel_size, &[])?;
        let outcome = partial.write(0, volume).and_then(|()| partial.publish());
        let removal = partial.discard();
        outcome.and(removal)
    }

    /// The disk that a volume of this shape takes, at most. Committing it takes no more.
    #[doc(hidden)]
    pub fn disk_bytes(&self, shape: [usize; 3]) -> Result<u64> {
        Ok(self.layout(shape, [1.0; 3])?.disk_bytes())
    }

    /// Whether it keeps the middle slice alone.
    #[doc(hidden)]
    pub fn is_picture(&self) -> bool {
        self.format == Format::Png
    }

    fn layout(&self, shape: [usize; 3], voxel_size: [f64; 3]) -> Result<Layout> {
        // Projections are written too, and they may have more views than a grid has slices.
        Grid::new([shape[0].min(1), shape[1], shape[2]], voxel_size).map_err(Error::impossible(&self.path))?;
        if shape[0] > radonite_geometry::MAX_VIEWS {
            refuse!(&self.path, "{} slices are past the limit of {}", shape[0], radonite_geometry::MAX_VIEWS);
        }
        let record = Record {
            shape,
            voxel_size,
            center_xyz: self.center_xyz,
            unit: self.unit,
            encoding: self.encoding,
            options: self.options.clone(),
            provenance: self.provenance.clone(),
        };
        Ok(Layout::new(&self.format, &pattern::name(&self.path), record))
    }

    fn claim_file(&self) -> PathBuf {
        self.sibling(".writing")
    }

    /// The output's name with more on its end.
    fn sibling(&self, ending: &str) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push(ending);
        name.into()
    }
}
