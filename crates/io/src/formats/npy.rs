//! NumPy's `.npy` files.

use std::io::{Read, Seek};
use std::path::Path;

use super::plain::{Placement, PlainFile};
use super::samples::{Kind, Sample};
use super::{Storage, StoredArray, open_file};
use crate::error::{Error, Result, refuse};
use crate::text::excerpt;

const MAGIC: &[u8; 6] = b"\x93NUMPY";

/// Everything before the numbers of a C-ordered array.
pub(crate) fn header(numpy_type: &str, [z, y, x]: [usize; 3]) -> Vec<u8> {
    const BEFORE_TEXT: usize = 10;
    let text = format!("{{'descr': '{numpy_type}', 'fortran_order': False, 'shape': ({z}, {y}, {x})}}");
    let width = (BEFORE_TEXT + text.len() + 1).next_multiple_of(64) - BEFORE_TEXT - 1;
    let text = format!("{text:width$}\n");
    [MAGIC, &[1, 0][..], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}

pub(crate) fn open(path: &Path) -> Result<StoredArray> {
    let (mut file, length) = open_file(path)?;
    let text = header_text(path, &mut file)?;
    let Some(header) = Header::parse(&text) else {
        return Err(Error::undecodable(path, ".npy")("its header lacks descr, fortran_order or shape"));
    };
    let Some(sample) = sample_of(header.descriptor.trim_matches(['\'', '"'])) else {
        let descriptor = excerpt(header.descriptor);
        refuse!(Unsupported: path, "holds values of type {descriptor}, not integers or floats of up to 64 bits");
    };
    let offset = file.stream_position().map_err(Error::reading(path))?;
    let mut sides = header.shape.clone();
    let is_reversed = header.is_fortran;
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

fn header_text(path: &Path, file: &mut impl Read) -> Result<String> {
    let mut read = |bytes: &mut [u8]| file.read_exact(bytes).map_err(Error::undecodable(path, ".npy"));
    let (mut start, mut length) = ([0; 8], [0; 4]);
    read(&mut start)?;
    match start.strip_prefix(MAGIC) {
        Some([1, _]) => read(&mut length[..2])?,
        Some([2 | 3, _]) => read(&mut length)?,
        _ => return Err(Error::undecodable(path, ".npy")("it does not begin as one")),
    }
    let Ok(length) = u16::try_from(u32::from_le_bytes(length)) else {
        refuse!(path, "claims a header of more than 64 KiB, which no array of numbers has");
    };
    let mut text = vec![0; length.into()];
    read(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into())
}

/// The values of the header, which is a dictionary as Python writes one.
struct Header<'a> {
    /// With its quotes, or the brackets of a list of fields.
    descriptor: &'a str,
    is_fortran: bool,
    shape: Vec<usize>,
}

impl<'a> Header<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let after = |key: &str| {
            Some(text.rsplit_once(key)?.1.strip_prefix(['\'', '"'])?.trim_start().strip_prefix(':')?.trim_start())
        };
        let word = |key: &str| after(key)?.split([',', '}']).next().map(str::trim_end);
        let descriptor = match after("descr")? {
            fields if fields.starts_with('[') => &fields[..=fields.rfind(']')?],
            _ => word("descr")?,
        };
        let is_fortran = word("fortran_order")?.to_ascii_lowercase().parse().ok()?;
        let sides = after("shape")?.strip_prefix('(')?.split_once(')')?.0.trim().split_terminator(',');
        // Python 2 wrote an L after each long integer.
        let shape = sides.map(|side| side.trim().trim_end_matches('L').parse().ok()).collect::<Option<_>>()?;
        Some(Self { descriptor, is_fortran, shape })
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
