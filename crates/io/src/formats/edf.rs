//! The ESRF Data Format: for each frame, `key = value ;` pairs in braces, and then the pixels.

use std::io::{BufRead, Read, Seek, SeekFrom};
use std::path::Path;

use radonite_geometry::{MAX_SIDE, MAX_VIEWS};

use super::plain::{Placement, PlainFile, Run};
use super::samples::{Kind, Sample};
use super::{Storage, StoredArray, open_file};
use crate::error::{Error, Result, refuse};
use crate::text::excerpt;

const MAX_HEADER_BYTES: u64 = 1 << 20;

pub(super) fn open(path: &Path) -> Result<StoredArray> {
    let (mut file, length) = open_file(path)?;
    let (mut planes, mut first_form, mut position) = (Vec::new(), None, 0);
    while position < length && planes.len() <= MAX_VIEWS {
        file.seek(SeekFrom::Start(position)).map_err(Error::reading(path))?;
        let (mut text, mut line_end) = (Vec::new(), Vec::new());
        let mut rest = (&mut file).take(MAX_HEADER_BYTES);
        // A value may hold a brace; the header's own is the last thing on its line.
        while !text.trim_ascii_end().ends_with(b"}")
            && rest.read_until(b'\n', &mut line_end).map_err(Error::reading(path))? > 0
        {
            text.append(&mut line_end);
        }
        let content = text.trim_ascii();
        if content.is_empty() && !planes.is_empty() && position + text.len() as u64 == length {
            break;
        }
        let Some(header) = content.strip_prefix(b"{").and_then(|content| content.strip_suffix(b"}")) else {
            refuse!(path, "is cut short, damaged or not an EDF file: frame {} has no header in braces", planes.len());
        };
        let header = Header { path, text: &String::from_utf8_lossy(header) };
        let (form, size) = header.frame()?;
        if *first_form.get_or_insert(form) != form {
            refuse!(path, "frame {} differs from frame 0 in its size or its type of number", planes.len());
        }
        let offset = position + text.len() as u64;
        position = offset.saturating_add(size);
        if position > length {
            refuse!(path, "is cut short: frame {} ends at byte {position}, but the file has {length}", planes.len());
        }
        planes.push(vec![Run { first_row: 0, offset }]);
    }
    let Some(([rows, columns], sample)) = first_form else { refuse!(path, "is empty") };
    let shape = [planes.len(), rows, columns];
    let sides = &shape[usize::from(planes.len() == 1)..];
    StoredArray::new(path, sides, sample, Storage::Plain(PlainFile::new(Placement::Listed(planes))))
}

struct Header<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Header<'_> {
    fn value(&self, key: &str) -> Option<String> {
        let mut pairs = self.text.split([';', '\n']).filter_map(|pair| pair.split_once('='));
        pairs
            .find(|(name, _)| name.trim().eq_ignore_ascii_case(key))
            .map(|(_, value)| value.trim().to_ascii_lowercase())
    }

    fn required(&self, key: &str) -> Result<String> {
        self.value(key).ok_or_else(|| Error::invalid(self.path, format!("has no {key} in its EDF header")))
    }

    fn unsupported(&self, key: &str) -> Error {
        let value = excerpt(&self.value(key).unwrap_or_default());
        Error::invalid(self.path, format!("has {key} = {value:?} in its EDF header, which is not supported"))
    }

    fn side(&self, key: &str) -> Result<usize> {
        let side = self.required(key)?.parse().ok().filter(|side| (1..=MAX_SIDE).contains(side));
        side.ok_or_else(|| Error::invalid(self.path, format!("its EDF header must have a {key} of 1 to {MAX_SIDE}")))
    }

    /// The shape and type of the frame, and the bytes that it takes.
    fn frame(&self) -> Result<(([usize; 2], Sample), u64)> {
        for (key, harmless) in [("Compression", &["none", "nocompression", "nospecificvalue"][..]), ("Dim_3", &["1"])] {
            if self.value(key).is_some_and(|value| !harmless.contains(&value.as_str())) {
                return Err(self.unsupported(key));
            }
        }
        let (rows, columns, sample) = (self.side("Dim_2")?, self.side("Dim_1")?, self.sample()?);
        let needed = rows as u64 * sample.bytes(columns) as u64;
        match self.value("Size").map_or(Ok(needed), |size| size.parse()) {
            Ok(size) if size >= needed => Ok((([rows, columns], sample), size)),
            _ => {
                refuse!(self.path, "the Size in its EDF header is not the {needed} bytes of {rows} × {columns} pixels")
            }
        }
    }

    fn sample(&self) -> Result<Sample> {
        let (kind, bits) = match self.required("DataType")?.as_str() {
            "unsignedbyte" | "unsigned8" => (Kind::Unsigned, 8),
            "unsignedshort" | "unsignedshortinteger" | "unsigned16" => (Kind::Unsigned, 16),
            "unsignedinteger" | "unsignedlong" | "unsigned32" => (Kind::Unsigned, 32),
            "unsigned64" => (Kind::Unsigned, 64),
            "signedbyte" | "signed8" => (Kind::Signed, 8),
            "signedshort" | "signed16" => (Kind::Signed, 16),
            "signedinteger" | "signedlong" | "signed32" => (Kind::Signed, 32),
            "signed64" => (Kind::Signed, 64),
            "float" | "floatvalue" | "floatieee32" | "float32" => (Kind::Float, 32),
            "double" | "doublevalue" | "doubleieee64" | "floatieee64" => (Kind::Float, 64),
            _ => return Err(self.unsupported("DataType")),
        };
        let big_endian = match self.required("ByteOrder")?.as_str() {
            "lowbytefirst" => false,
            "highbytefirst" => true,
            _ => return Err(self.unsupported("ByteOrder")),
        };
        Sample::new(kind, bits, big_endian).ok_or_else(|| self.unsupported("DataType"))
    }
}
