//! MRC: a header of 1024 bytes, an extended one of any length, and then the frames.

use std::io::Read;
use std::path::Path;

use radonite_geometry::MAX_VIEWS;

use super::plain::{Placement, PlainFile};
use super::samples::{Kind, Sample};
use super::{Storage, StoredArray, open_file};
use crate::error::{Error, Result, refuse};

pub(crate) const ENDINGS: [&str; 4] = ["mrc", "mrcs", "st", "ali"];

const HEADER_BYTES: usize = 1024;
/// Room for the record of every frame that a microscope writes.
const MOST_EXTENDED_BYTES: u64 = 16 << 20;

// Where the header's fields begin.
const MODE: usize = 12;
const CELLS_ALONG_X: usize = 28;
const LENGTH_ALONG_X: usize = 40;
const AXES: usize = 64;
const EXTENDED_BYTES: usize = 92;
const EXTENDED_TYPE: usize = 104;
/// Two 16-bit numbers that describe each frame's record in the extended header.
const RECORD_FORM: usize = 128;
const IMOD_STAMP: usize = 152;
const IMOD_FLAGS: usize = 156;
const FIRST_LABEL: usize = 224;

pub(crate) struct Mrc {
    pub(crate) frames: StoredArray,
    /// Each frame's tilt, if the extended header is FEI's or SerialEM's.
    pub(crate) degrees: Option<Vec<f64>>,
    pub(crate) pixel_nm: Option<f64>,
}

struct Fields<'a> {
    bytes: &'a [u8],
    big_endian: bool,
}

impl Fields<'_> {
    /// In little-endian order; zeros past the end.
    fn at<const N: usize>(&self, place: usize) -> [u8; N] {
        let byte = |index: usize| self.bytes.get(place + if self.big_endian { N - 1 - index } else { index });
        std::array::from_fn(|index| byte(index).copied().unwrap_or(0))
    }

    fn count(&self, place: usize) -> usize {
        u32::from_le_bytes(self.at(place)) as usize
    }

    fn float(&self, place: usize) -> f64 {
        f32::from_le_bytes(self.at(place)).into()
    }

    fn short(&self, place: usize) -> i16 {
        i16::from_le_bytes(self.at(place))
    }
}

pub(crate) fn open(path: &Path) -> Result<Mrc> {
    let (mut file, length) = open_file(path)?;
    let mut bytes = vec![0; HEADER_BYTES];
    file.read_exact(&mut bytes).map_err(Error::undecodable(path, "MRC"))?;
    // Old files lack the stamp of their byte order, but a width always fits in two bytes.
    let big_endian = bytes[..2] == [0, 0];
    let header = Fields { bytes: &bytes, big_endian };
    let (shape, sample) = ([8, 4, 0].map(|place| header.count(place)), sample(path, &header)?);
    if !matches!([0, 4, 8].map(|place| header.count(AXES + place)), [1, 2, 3] | [0, 0, 0]) {
        refuse!(Unsupported: path, "stores its axes in another order than columns, rows and sections");
    }
    let extended_bytes = header.count(EXTENDED_BYTES) as u64;
    let start = HEADER_BYTES as u64 + extended_bytes;
    let end = u128::from(start) + shape[0] as u128 * shape[1] as u128 * sample.bytes(shape[2]) as u128;
    if end > length.into() || shape[0] > MAX_VIEWS {
        refuse!(path, "is cut short or not an MRC file: frames of {shape:?} end at byte {end}, but it has {length}");
    }
    let mut extended = Vec::new();
    file.take(extended_bytes.min(MOST_EXTENDED_BYTES)).read_to_end(&mut extended).map_err(Error::reading(path))?;
    let (degrees, recorded_nm) = records(&header, &Fields { bytes: &extended, big_endian }, shape[0]);
    // Writers that do not know the size leave one ångström.
    let angstroms = Some(header.float(LENGTH_ALONG_X) / header.count(CELLS_ALONG_X) as f64).filter(|&size| size != 1.0);
    let is_size = |size: &f64| size.is_finite() && *size > 0.0;
    let storage = Storage::Plain(PlainFile::new(Placement::Packed(start)));
    Ok(Mrc {
        frames: StoredArray::new(path, &shape[usize::from(shape[0] == 1)..], sample, storage)?,
        degrees: degrees
            .filter(|all| all.iter().all(|tilt| tilt.abs() <= 360.0) && all.iter().any(|&tilt| tilt != all[0])),
        pixel_nm: angstroms.map(|size| size / 10.0).filter(is_size).or(recorded_nm.filter(is_size)),
    })
}

fn sample(path: &Path, header: &Fields<'_>) -> Result<Sample> {
    const IMOD: usize = 1_146_047_817;
    let has_unsigned_bytes = header.count(IMOD_STAMP) == IMOD && header.count(IMOD_FLAGS) & 1 == 0;
    let (kind, bits) = match header.count(MODE) {
        0 if has_unsigned_bytes => (Kind::Unsigned, 8),
        0 => (Kind::Signed, 8),
        1 => (Kind::Signed, 16),
        2 => (Kind::Float, 32),
        6 => (Kind::Unsigned, 16),
        12 => (Kind::Float, 16),
        mode => refuse!(Unsupported: path, "is not an MRC file of mode 0, 1, 2, 6 or 12: its mode is {mode}"),
    };
    Ok(Sample::new(kind, bits, header.big_endian).expect("each mode has a type"))
}

/// The tilts and the pixel's size in nanometres, from the extended header's record of each frame.
fn records(header: &Fields<'_>, extended: &Fields<'_>, frames: usize) -> (Option<Vec<f64>>, Option<f64>) {
    let each = |record_bytes: usize, tilt: &dyn Fn(usize) -> f64| {
        (record_bytes > 0 && frames * record_bytes <= extended.bytes.len())
            .then(|| (0..frames).map(|frame| tilt(frame * record_bytes)).collect())
    };
    let double = |place: usize| f64::from_le_bytes(extended.at(place));
    let is_old_fei = header.bytes[FIRST_LABEL..].trim_ascii_start().starts_with(b"Fei Company");
    match &header.bytes[EXTENDED_TYPE..EXTENDED_TYPE + 4] {
        b"FEI1" | b"FEI2" => (each(extended.count(0), &|record| double(record + 100)), Some(1e9 * double(156))),
        b"SERI" if header.short(RECORD_FORM + 2) & 1 == 1 => {
            let record_bytes = header.short(RECORD_FORM).max(0) as usize;
            (each(record_bytes, &|record| f64::from(extended.short(record)) / 100.0), None)
        }
        _ if is_old_fei => (each(128, &|record| extended.float(record)), Some(1e9 * extended.float(44))),
        _ => (None, None),
    }
}
