use std::io::{BufRead, Seek};
use std::path::Path;

use ndarray_npy::npy::header::Header;

use super::plain::{Placement, PlainFile};
use super::samples::{Kind, Sample};
use super::{Storage, StoredArray, open_file};
use crate::error::{Error, Result, refuse};

pub(crate) fn open(path: &Path) -> Result<StoredArray> {
    let (mut file, length) = open_file(path)?;
    check_header_length(path, file.fill_buf().map_err(Error::reading(path))?)?;
    let header = Header::from_reader(&mut file).map_err(|cause| {
        // The parser's messages go on to draw the place of the fault over several lines.
        Error::undecodable(path, ".npy")(cause.to_string().lines().take(1).collect::<String>())
    })?;
    let Some(sample) = header.type_descriptor.as_string().and_then(|descriptor| sample_of(descriptor)) else {
        refuse!(path, "holds values of type {}, not integers or floats of up to 64 bits", header.type_descriptor);
    };
    let offset = file.stream_position().map_err(Error::reading(path))?;
    let mut sides = header.shape.clone();
    let is_reversed = header.layout.is_fortran();
    if is_reversed {
        sides.reverse();
    }
    let mut array = StoredArray::new(path, &sides, sample, Storage::Plain(PlainFile::new(Placement::Packed(offset))))?;
    if is_reversed {
        array.axes[3 - sides.len()..].reverse();
    }
    let needed = sides.iter().fold(sample.bytes(1) as u64, |bytes, &side| bytes.saturating_mul(side as u64));
    let held = length.saturating_sub(offset);
    if held != needed {
        refuse!(path, "is cut short or damaged: shape {:?} takes {needed} bytes, but it has {held}", header.shape);
    }
    Ok(array)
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
    Sample::new(kind, 8 * usize::from(size.parse::<u8>().ok()?), descriptor.starts_with('>'))
}
