//! Zeiss Xradia's `.txrm` and `.xrm`: a compound file with a stream for each image and each setting.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use cfb::CompoundFile;
use ndarray::ArrayViewMut3;
use radonite_geometry::MAX_VIEWS;

use super::kept_open::{KeptOpen, Ticket};
use super::samples::{Kind, Pixel, Sample};
use super::{Storage, StoredArray};
use crate::error::{Error, Result, refuse};
use crate::memory;

/// The groups that hold one flat, and several.
pub(crate) const REFERENCE: &str = "/ReferenceData";
pub(crate) const REFERENCES: &str = "/MultiReferenceData";

/// Opening one reads its whole table of sectors.
static CONTAINERS: KeptOpen<Arc<Container>> = KeptOpen::new(4);

pub(crate) struct Container {
    path: PathBuf,
    file: Mutex<CompoundFile<File>>,
}

impl Container {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::reading(path))?;
        // The default would read a megabyte for each row that is asked for.
        let file = cfb::OpenOptions::new().max_buffer_size(64 << 10).open_with(file);
        Ok(Self { path: path.into(), file: file.map_err(Error::undecodable(path, "Zeiss"))?.into() })
    }

    /// The bytes of a stream, if there is one.
    pub(crate) fn length(&self, name: &str) -> Option<u64> {
        let entry = self.file.lock().unwrap_or_else(PoisonError::into_inner).entry(name).ok()?;
        entry.is_stream().then(|| entry.len())
    }

    fn read(&self, name: &str, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let filled = file.open_stream(name).and_then(|mut stream| {
            stream.seek(SeekFrom::Start(offset))?;
            stream.read_exact(bytes)
        });
        filled.map_err(Error::undecodable(&self.path, "Zeiss"))
    }

    /// The first `count` words of a stream; `None` if there is no such stream.
    fn words(&self, name: &str, count: usize) -> Result<Option<Vec<[u8; 4]>>> {
        let Some(held) = self.length(name).map(|bytes| bytes / 4) else { return Ok(None) };
        if held < count as u64 {
            refuse!(&self.path, "has {held} values in {name}, but needs {count}");
        }
        let mut words = vec![[0; 4]; count];
        self.read(name, 0, words.as_flattened_mut())?;
        Ok(Some(words))
    }

    pub(crate) fn floats(&self, name: &str, count: usize) -> Result<Option<Vec<f64>>> {
        Ok(self
            .words(name, count)?
            .map(|words| words.into_iter().map(|word| f32::from_le_bytes(word).into()).collect()))
    }

    pub(crate) fn float(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.floats(name, 1)?.map(|floats| floats[0]))
    }

    pub(crate) fn whole(&self, name: &str) -> Result<Option<usize>> {
        Ok(self.words(name, 1)?.map(|words| u32::from_le_bytes(words[0]) as usize))
    }

    fn required(&self, name: &str) -> Result<usize> {
        self.whole(name)?.ok_or_else(|| Error::invalid(&self.path, format!("has no {name}, as a Zeiss scan does")))
    }

    /// The projections, or the flats of [`REFERENCE`] or [`REFERENCES`].
    pub(crate) fn images(&self, group: Option<&str>) -> Result<StoredArray> {
        let path = &self.path;
        let count = |name: &str| match self.required(name)? {
            count @ ..=MAX_VIEWS => Ok(count),
            count => refuse!(path, "has {count} images, past the limit of {MAX_VIEWS}"),
        };
        let streams: Vec<String> = match group {
            None => (0..count("ImageInfo/NoOfImages")?)
                .map(|at| format!("ImageData{}/Image{}", at / 100 + 1, at + 1))
                .collect(),
            Some(REFERENCE) => vec![format!("{REFERENCE}/Image")],
            Some(REFERENCES) => (1..=count(&format!("{REFERENCES}/TotalRefImages"))?)
                .map(|at| format!("{REFERENCES}/Image{at}"))
                .collect(),
            Some(other) => refuse!(path, "has no images in {other}; its flats are {REFERENCE} or {REFERENCES}"),
        };
        let sample = match self.required(&format!("{}/DataType", group.unwrap_or("ImageInfo")))? {
            5 => Sample::new(Kind::Unsigned, 16, false),
            10 => Sample::new(Kind::Float, 32, false),
            _ => None,
        };
        let Some(sample) = sample else {
            refuse!(Unsupported: path, "has pixels that are neither 16-bit counts nor floats")
        };
        let [rows, columns] = [self.required("ImageInfo/ImageHeight")?, self.required("ImageInfo/ImageWidth")?];
        let needed = (rows as u64).saturating_mul(sample.bytes(columns) as u64);
        if let Some(name) = streams.iter().find(|name| self.length(name) != Some(needed)) {
            refuse!(path, "has no image of {rows} × {columns} pixels in {name}; was the scan cut short?");
        }
        let shape = [streams.len(), rows, columns];
        let array =
            StoredArray::new(path, &shape, sample, Storage::Xradia(Images { streams, open: CONTAINERS.ticket() }))?;
        Ok(StoredArray { dataset: group.map(Into::into), ..array })
    }
}

pub(super) struct Images {
    streams: Vec<String>,
    open: Ticket<Arc<Container>>,
}

impl Images {
    pub(super) fn read<T: Pixel>(
        &self,
        array: &StoredArray,
        start: [usize; 3],
        mut out: ArrayViewMut3<T>,
    ) -> Result<()> {
        let container = self.open.share(|| Container::open(&array.path).map(Arc::new))?;
        let (columns, row_bytes) = (array.shape[2], array.sample.bytes(array.shape[2]));
        let mut bytes = memory::bytes(&array.path, out.dim().1 * row_bytes)?;
        for (out, name) in out.outer_iter_mut().zip(&self.streams[start[0]..]) {
            container.read(name, (start[1] * row_bytes) as u64, &mut bytes)?;
            array.sample.decode_window(&bytes, columns, [0, start[2]], out);
        }
        Ok(())
    }
}
