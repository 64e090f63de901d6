//! The ESRF Data Format: for each frame, `key = value ;` pairs in braces, and then the pixels.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::{GzDecoder, MultiGzDecoder, ZlibDecoder};
use ndarray::ArrayViewMut3;
use radonite_geometry::{MAX_SIDE, MAX_VIEWS};

use super::plain::{Placement, PlainFile, Run};
use super::samples::{Kind, Pixel, Sample};
use super::{Storage, StoredArray, check_claimed_size, open_file};
use crate::error::{Error, Result, refuse};
use crate::memory;
use crate::text::excerpt;

const MAX_HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Compression {
    None,
    Gzip,
    Zlib,
}

#[derive(Clone, Copy, PartialEq)]
struct Form {
    shape: [usize; 2],
    sample: Sample,
    compression: Compression,
}

/// The bytes of an EDF file, through gzip if the whole file is compressed.
enum Content {
    Plain(BufReader<std::fs::File>, u64),
    Zipped(Box<dyn BufRead>),
}

impl Content {
    fn open(path: &Path, is_zipped: bool) -> Result<Self> {
        let (file, length) = open_file(path)?;
        Ok(if is_zipped {
            Self::Zipped(Box::new(BufReader::new(MultiGzDecoder::new(file))))
        } else {
            Self::Plain(file, length)
        })
    }

    fn reader(&mut self) -> &mut dyn BufRead {
        match self {
            Self::Plain(file, _) => file,
            Self::Zipped(reader) => reader,
        }
    }

    /// Moves on from `position` by this many bytes or to the end, and returns how far that was.
    fn skip(&mut self, position: u64, bytes: u64) -> io::Result<u64> {
        match self {
            Self::Plain(file, length) => {
                let bytes = bytes.min(length.saturating_sub(position));
                file.seek_relative(bytes as i64).map(|()| bytes)
            }
            Self::Zipped(reader) => io::copy(&mut reader.take(bytes), &mut io::sink()),
        }
    }

    fn header(&mut self) -> io::Result<Vec<u8>> {
        let (mut text, mut rest) = (Vec::new(), self.reader().take(MAX_HEADER_BYTES));
        // A value may hold a brace; the header's own is the last thing on its line.
        while !text.trim_ascii_end().ends_with(b"}") && rest.read_until(b'\n', &mut text)? > 0 {}
        Ok(text)
    }
}

pub(super) fn open(path: &Path, is_zipped: bool) -> Result<StoredArray> {
    let (mut content, damaged) = (Content::open(path, is_zipped)?, Error::undecodable(path, "EDF"));
    let (mut offsets, mut first_form, mut position, mut general) = (Vec::new(), None, 0, String::new());
    while offsets.len() <= MAX_VIEWS {
        let (text, index) = (content.header().map_err(&damaged)?, offsets.len());
        let is_padding = text.iter().all(|&byte| byte == 0 || byte.is_ascii_whitespace());
        if is_padding && (text.is_empty() || index > 0) && (text.len() as u64) < MAX_HEADER_BYTES {
            break;
        }
        let Some(own) = text.trim_ascii().strip_prefix(b"{").and_then(|rest| rest.strip_suffix(b"}")) else {
            refuse!(path, "is cut short, damaged or not an EDF file: frame {index} has no header in braces");
        };
        let own = String::from_utf8_lossy(own);
        let header = Header { path, text: &format!("{own};{general}") };
        let offset = position + text.len() as u64;
        if position == 0 && header.value("EDF_DataFormatVersion").is_some() && header.value("EDF_DataBlockID").is_none()
        {
            // A general header has no pixels, and holds defaults for the frames.
            (general, position) = (own.into(), offset);
            continue;
        }
        let (form, [needed, size]) = header.frame()?;
        if *first_form.get_or_insert(form) != form {
            refuse!(path, "frame {index} differs from frame 0 in its size or its type of number");
        }
        // Some writers count the header in the size, which the last frame can do without.
        position = offset + content.skip(offset, size).map_err(&damaged)?;
        if position < offset.saturating_add(needed) {
            refuse!(
                path,
                "is cut short: frame {index} ends at byte {}, but the file has {position}",
                offset.saturating_add(needed)
            );
        }
        offsets.push(offset);
    }
    let Some(Form { shape: [rows, columns], sample, compression }) = first_form else { refuse!(path, "is empty") };
    let shape = [offsets.len(), rows, columns];
    let sides = &shape[usize::from(offsets.len() == 1)..];
    if !is_zipped && compression == Compression::None {
        let planes = offsets.into_iter().map(|offset| vec![Run { first_row: 0, offset }]).collect();
        return StoredArray::new(path, sides, sample, Storage::Plain(PlainFile::new(Placement::Listed(planes))));
    }
    check_claimed_size(path, [rows, columns], sample, position)?;
    let array =
        StoredArray::new(path, sides, sample, Storage::CodedEdf(CodedFrames { offsets, is_zipped, compression }))?;
    Ok(StoredArray { block: [if is_zipped { shape[0] } else { 1 }, rows, columns], ..array })
}

/// Frames that are compressed one by one, or with their whole file.
pub(super) struct CodedFrames {
    offsets: Vec<u64>,
    is_zipped: bool,
    compression: Compression,
}

impl CodedFrames {
    pub(super) fn read<T: Pixel>(
        &self,
        array: &StoredArray,
        start: [usize; 3],
        mut out: ArrayViewMut3<T>,
    ) -> Result<()> {
        let (path, [_, rows, columns]) = (&array.path, array.shape);
        let (mut content, mut position) = (Content::open(path, self.is_zipped)?, 0);
        let mut bytes = memory::bytes(path, rows * array.sample.bytes(columns))?;
        for (out, &offset) in out.outer_iter_mut().zip(&self.offsets[start[0]..]) {
            let damaged = Error::undecodable(path, "EDF");
            content.skip(position, offset.saturating_sub(position)).map_err(&damaged)?;
            let mut rest = content.reader().take(u64::MAX);
            let filled = match self.compression {
                Compression::None => rest.read_exact(&mut bytes),
                Compression::Gzip => GzDecoder::new(&mut rest).read_exact(&mut bytes),
                Compression::Zlib => ZlibDecoder::new(&mut rest).read_exact(&mut bytes),
            };
            filled.map_err(damaged)?;
            position = offset + (u64::MAX - rest.limit());
            array.sample.decode_window(&bytes, columns, [start[1], start[2]], out);
        }
        Ok(())
    }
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
        Error::unsupported(self.path, format!("has {key} = {value:?} in its EDF header, which is not supported"))
    }

    fn side(&self, key: &str) -> Result<usize> {
        let side = self.required(key)?.parse().ok().filter(|side| (1..=MAX_SIDE).contains(side));
        side.ok_or_else(|| Error::invalid(self.path, format!("its EDF header must have a {key} of 1 to {MAX_SIDE}")))
    }

    /// The frame's form, and the bytes that it needs and that it takes.
    fn frame(&self) -> Result<(Form, [u64; 2])> {
        if self.value("Dim_3").is_some_and(|depth| depth != "1") {
            return Err(self.unsupported("Dim_3"));
        }
        let compression = match self.value("Compression").as_deref() {
            None | Some("none" | "nocompression" | "uncompressed" | "nospecificvalue") => Compression::None,
            Some("gz" | "gzip" | "gzipcompression") => Compression::Gzip,
            Some("z" | "zlib" | "zcompression") => Compression::Zlib,
            Some(_) => return Err(self.unsupported("Compression")),
        };
        let (rows, columns, sample) = (self.side("Dim_2")?, self.side("Dim_1")?, self.sample()?);
        let (form, plain) =
            (Form { shape: [rows, columns], sample, compression }, rows as u64 * sample.bytes(columns) as u64);
        match self.value("EDF_BinarySize").or_else(|| self.value("Size")).map(|size| size.parse()) {
            Some(Ok(size)) if compression != Compression::None => Ok((form, [size; 2])),
            Some(Ok(size)) if size >= plain => Ok((form, [plain, size])),
            None if compression == Compression::None => Ok((form, [plain; 2])),
            _ => refuse!(self.path, "the Size in its EDF header is not the {plain} bytes of {rows} × {columns} pixels"),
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
