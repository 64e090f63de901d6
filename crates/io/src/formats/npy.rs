use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use ndarray::{Array3, ArrayView3, ArrayViewMut3};
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};

use super::samples::{Kind, Sample};
use super::{StoredArray, open_file, pad_to_three};
use crate::error::{Error, Result, refuse};
use crate::memory;

pub(crate) struct NpyFile {
    path: PathBuf,
    shape: [usize; 3],
    rank: usize,
    sample: Sample,
    fortran_order: bool,
    data_offset: u64,
}

impl NpyFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let (mut file, length) = open_file(path)?;
        check_header_length(path, file.fill_buf().map_err(Error::reading(path))?)?;
        let header = Header::from_reader(&mut file).map_err(|cause| {
            // The parser's messages go on to draw the place of the fault over several lines.
            Error::undecodable(path, ".npy")(cause.to_string().lines().take(1).collect::<String>())
        })?;
        let Some(sample) = header.type_descriptor.as_string().and_then(|descriptor| sample_of(descriptor)) else {
            refuse!(path, "holds values of type {}, not integers or floats of up to 64 bits", header.type_descriptor);
        };
        let shape = pad_to_three(path, &header.shape)?;
        let data_offset = file.stream_position().map_err(Error::reading(path))?;
        let needed = shape.iter().fold(sample.size() as u64, |bytes, &side| bytes.saturating_mul(side as u64));
        let held = length.saturating_sub(data_offset);
        if held != needed {
            refuse!(path, "is cut short or damaged: shape {:?} takes {needed} bytes, but it has {held}", header.shape);
        }
        let (rank, fortran_order) = (header.shape.len(), header.layout.is_fortran());
        Ok(Self { path: path.into(), shape, rank, sample, fortran_order, data_offset })
    }

    /// The whole array, at the precision that geometry needs.
    pub(crate) fn read_f64(&self) -> Result<Array3<f64>> {
        let mut values = memory::filled(&self.path, self.shape, 0.0)?;
        self.read_as([0; 3], values.view_mut(), |value| value)?;
        Ok(values)
    }

    fn read_as<T>(&self, mut start: [usize; 3], mut out: ArrayViewMut3<T>, narrow: impl Fn(f64) -> T) -> Result<()> {
        let mut shape = self.shape;
        if self.fortran_order {
            shape.reverse();
            start.reverse();
            out = out.reversed_axes();
        }
        let (mut file, _) = open_file(&self.path)?;
        let row_bytes = shape[2] * self.sample.size();
        let mut bytes = memory::bytes(&self.path, out.dim().1 * row_bytes)?;
        for (mut plane, index) in out.outer_iter_mut().zip(start[0]..) {
            let offset = self.data_offset + (index as u64 * shape[1] as u64 + start[1] as u64) * row_bytes as u64;
            file.seek(SeekFrom::Start(offset))
                .and_then(|_| file.read_exact(&mut bytes))
                .map_err(Error::reading(&self.path))?;
            for (out, row) in plane.outer_iter_mut().zip(bytes.chunks_exact(row_bytes)) {
                self.sample.decode(&row[start[2] * self.sample.size()..], out, &narrow);
            }
        }
        Ok(())
    }
}

impl StoredArray for NpyFile {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn rank(&self) -> usize {
        self.rank
    }

    fn block(&self) -> [usize; 3] {
        if self.fortran_order { [self.shape[0], self.shape[1], 1] } else { [1, 1, self.shape[2]] }
    }

    fn read(&self, start: [usize; 3], out: ArrayViewMut3<f32>) -> Result<()> {
        self.read_as(start, out, |value| value as f32)
    }
}

/// From version 2 a header may claim 4 GiB, which the parser would allocate unchecked.
fn check_header_length(path: &Path, start: &[u8]) -> Result<()> {
    match start.strip_prefix(b"\x93NUMPY") {
        Some(&[2..=u8::MAX, _, _, _, third, fourth, ..]) if third != 0 || fourth != 0 => {
            refuse!(path, "claims a header of more than 64 KiB, which no array of numbers has")
        }
        _ => Ok(()),
    }
}

fn sample_of(descriptor: &str) -> Option<Sample> {
    let code = descriptor.strip_prefix(['<', '>', '|', '='])?;
    let (kind, size) = code.split_at_checked(1)?;
    let kind = match kind {
        "u" | "b" => Kind::Unsigned,
        "i" => Kind::Signed,
        "f" => Kind::Float,
        _ => return None,
    };
    Sample::new(kind, size.parse().ok()?, descriptor.starts_with('>'))
}

/// Writes in C order whatever the layout of `volume`.
pub(crate) fn write(mut file: impl Write, volume: ArrayView3<f32>) -> io::Result<()> {
    let header =
        Header { type_descriptor: f32::type_descriptor(), layout: Layout::Standard, shape: volume.shape().to_vec() };
    file.write_all(&header.to_bytes().map_err(io::Error::other)?)?;
    for slice in volume.outer_iter() {
        let slice = slice.as_standard_layout();
        f32::write_slice(slice.as_slice().expect("the layout is standard"), &mut file).map_err(
            |cause| match cause {
                ndarray_npy::WriteDataError::Io(cause) => cause,
                other => io::Error::other(other),
            },
        )?;
    }
    Ok(())
}
