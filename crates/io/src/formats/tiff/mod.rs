//! TIFF files of grey pages that share a shape and a type.

mod chunks;
mod codec;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use ndarray::{ArrayViewMut2, ArrayViewMut3, s};
use radonite_geometry::MAX_VIEWS;
use tiff::decoder::{ChunkType, Decoder, DecodingResult, Limits};
use tiff::tags::{ByteOrder, Tag};
use tiff::{ColorType, TiffError};

use self::chunks::{Chunk, Chunks};
use self::codec::{Codec, Compression};
use super::kept_open::{KeptOpen, Ticket};
use super::plain::{Placement, PlainFile, Run};
use super::samples::{Kind, Pixel, Sample};
use super::{Storage, StoredArray, check_claimed_size, open_file};
use crate::error::{Error, Result, refuse};

pub(super) fn open(path: &Path) -> Result<StoredArray> {
    let mut reader = PageReader::open(path)?;
    let stated_pages = reader.stated_pages();
    let mut numbers = Vec::new();
    let (mut planes, mut first, mut chunk_rows) = (Vec::new(), None::<([usize; 2], Sample)>, 0);
    for number in 0..=2 * MAX_VIEWS {
        let is_last = !reader.decoder.more_images();
        if !reader.is_thumbnail() || is_last && first.is_none() {
            let page = match first {
                Some((shape, sample)) => reader.page_like(path, number, shape, sample)?,
                None => reader.page(path)?,
            };
            (first, chunk_rows) = (Some((page.shape, page.sample)), chunk_rows.max(page.chunk[0]));
            planes.push(page.runs);
            numbers.push(number);
        }
        if is_last {
            break;
        }
        reader.decoder.next_image().map_err(damaged(path))?;
    }
    let Some(([rows, columns], sample)) = first else { refuse!(path, "has only thumbnails") };
    let mut pages = planes.len();
    let mut placement = planes.into_iter().collect::<Option<Vec<_>>>().map(Placement::Listed);
    // ImageJ past 4 GiB, and tifffile on request, list only the first page of a stack, and the others follow it.
    if let Some(stated) = stated_pages.filter(|&stated| stated > pages) {
        let size = stated as u128 * rows as u128 * sample.bytes(columns) as u128;
        let start = match &placement {
            Some(Placement::Listed(planes)) if pages == 1 && planes[0].len() == 1 => Some(planes[0][0].offset),
            _ => None,
        };
        let Some(start) = start.filter(|&start| u128::from(start) + size <= reader.length.into()) else {
            refuse!(path, "is cut short: it is described as a stack of {stated} images, but holds fewer");
        };
        (pages, placement) = (stated, Some(Placement::Packed(start)));
    }
    let sides = &[pages, rows, columns][usize::from(pages == 1)..];
    if let Some(placement) = placement {
        return StoredArray::new(path, sides, sample, Storage::Plain(PlainFile::new(placement)));
    }
    let array =
        StoredArray::new(path, sides, sample, Storage::CodedTiff(CodedPages { numbers, idle: IDLE_READERS.ticket() }))?;
    Ok(StoredArray { block: [1, chunk_rows, columns], ..array })
}

/// The `ImageDescription` of the first page.
pub(crate) fn description(path: &Path) -> Result<Option<String>> {
    Ok(PageReader::open(path)?.description())
}

/// Enough for every thread of a large machine to have its own.
static IDLE_READERS: KeptOpen<PageReader> = KeptOpen::new(128);

/// Pages that are compressed or tiled.
pub(super) struct CodedPages {
    /// Each frame's place among the file's pages.
    numbers: Vec<usize>,
    /// A reader remembers where the pages are, which a new one must find by walking them all.
    idle: Ticket<PageReader>,
}

impl CodedPages {
    pub(super) fn read<T: Pixel>(
        &self,
        array: &StoredArray,
        start: [usize; 3],
        mut out: ArrayViewMut3<T>,
    ) -> Result<()> {
        /// Shorter files are closed, since a series may have thousands of them.
        const PAGES_WORTH_KEEPING_OPEN: usize = 128;
        let (path, [pages, rows, columns]) = (&array.path, array.shape);
        let mut reader = self.idle.take().map_or_else(|| PageReader::open(path), Ok)?;
        for (out, &index) in out.outer_iter_mut().zip(&self.numbers[start[0]..]) {
            reader.decoder.seek_to_image(index).map_err(damaged(path))?;
            let page = reader.page_like(path, index, [rows, columns], array.sample)?;
            reader.decode(path, &page, [start[1], start[2]], out)?;
        }
        if pages >= PAGES_WORTH_KEEPING_OPEN {
            self.idle.keep(reader);
        }
        Ok(())
    }
}

struct Page {
    shape: [usize; 2],
    /// The shape of a strip or a tile.
    chunk: [usize; 2],
    sample: Sample,
    white_is_zero: bool,
    /// Where the rows are, if they are stored as they are.
    runs: Option<Vec<Run>>,
    compression: Compression,
    chunks: Chunks,
}

struct PageReader {
    length: u64,
    decoder: Decoder<BufReader<File>>,
}

impl PageReader {
    fn open(path: &Path) -> Result<Self> {
        let (file, length) = open_file(path)?;
        let mut limits = Limits::default();
        // A frame may be one strip of any size; strips are checked against the file's length instead.
        limits.intermediate_buffer_size = usize::MAX;
        // A record lists every angle.
        limits.ifd_value_size = 64 << 20;
        Ok(Self { length, decoder: Decoder::new(file).map_err(damaged(path))?.with_limits(limits) })
    }

    fn description(&mut self) -> Option<String> {
        self.decoder.get_tag_ascii_string(Tag::ImageDescription).ok()
    }

    /// The pages that ImageJ's or tifffile's description counts.
    fn stated_pages(&mut self) -> Option<usize> {
        let description = self.description()?;
        if let Some(lines) = description.strip_prefix("ImageJ=") {
            return lines.lines().find_map(|line| line.strip_prefix("images=")?.parse().ok());
        }
        let facts: serde_json::Value = serde_json::from_str(&description).ok()?;
        let [leading @ .., _, _] = &facts["shape"].as_array().filter(|_| facts["truncated"] == true)?[..] else {
            return None;
        };
        leading.iter().try_fold(1usize, |pages, side| pages.checked_mul(side.as_u64()? as usize))
    }

    fn is_thumbnail(&mut self) -> bool {
        const REDUCED_OR_MASK: u32 = 0b101;
        matches!(self.decoder.find_tag_unsigned::<u32>(Tag::NewSubfileType), Ok(Some(kind)) if kind & REDUCED_OR_MASK != 0)
    }

    fn page_like(&mut self, path: &Path, index: usize, [rows, columns]: [usize; 2], sample: Sample) -> Result<Page> {
        let page = self.page(path)?;
        let [height, width] = page.shape;
        if page.shape != [rows, columns] {
            refuse!(path, "page {index} is {height} × {width} pixels, but page 0 is {rows} × {columns}");
        } else if page.sample != sample {
            refuse!(path, "page {index} holds another type of number than page 0");
        }
        Ok(page)
    }

    fn tag(&mut self, path: &Path, tag: Tag, default: u16) -> Result<u16> {
        let values = self.decoder.find_tag_unsigned_vec::<u16>(tag).map_err(damaged(path))?;
        Ok(values.and_then(|values| values.first().copied()).unwrap_or(default))
    }

    fn page(&mut self, path: &Path) -> Result<Page> {
        let Ok(ColorType::Gray(bits)) = self.decoder.colortype() else {
            refuse!(Unsupported: path, "is a colour, palette or multi-channel image; only grey images hold measurements");
        };
        let (number, predictor) = (self.tag(path, Tag::Compression, 1)?, self.tag(path, Tag::Predictor, 1)?);
        let Some(compression) = Compression::of_tag(number) else {
            refuse!(Unsupported: path, "has compression {number}, which is not read; convert it, as with `tiffcp -c zip`");
        };
        let kind = match self.tag(path, Tag::SampleFormat, 1)? {
            1 => Some(Kind::Unsigned),
            2 => Some(Kind::Signed),
            3 => Some(Kind::Float),
            _ => None,
        };
        let big_endian = self.decoder.byte_order() == ByteOrder::BigEndian;
        let Some(sample) = kind.and_then(|kind| Sample::new(kind, bits.into(), big_endian)) else {
            refuse!(Unsupported: path, "has {bits}-bit pixels of a kind that is not supported: use 1 to 16, 32 or 64-bit numbers");
        };
        if self.tag(path, Tag::FillOrder, 1)? != 1 {
            refuse!(Unsupported: path, "stores the bits of each byte in reverse (FillOrder 2), which is not supported");
        }
        let (columns, rows) = self.decoder.dimensions().map_err(damaged(path))?;
        let (chunk_columns, chunk_rows) = self.decoder.chunk_dimensions();
        let shape = [rows as usize, columns as usize];
        let chunk = [chunk_rows.clamp(1, rows.max(1)) as usize, chunk_columns.max(1) as usize];
        check_claimed_size(path, [shape[0], shape[1].max(chunk[1])], sample, self.length)?;

        let has_strips = self.decoder.get_chunk_type() == ChunkType::Strip;
        let tags = if has_strips {
            [Tag::StripOffsets, Tag::StripByteCounts]
        } else {
            [Tag::TileOffsets, Tag::TileByteCounts]
        };
        let [offsets, counts] = tags.map(|tag| self.decoder.get_tag_u64_vec(tag).map_err(damaged(path)));
        let spans: Vec<_> = offsets?.into_iter().zip(counts?).collect();
        let end = spans.iter().map(|(offset, count)| offset.saturating_add(*count)).max().unwrap_or(0);
        if end > self.length {
            refuse!(path, "is cut short: its pixels end at byte {end}, but it has {}", self.length);
        } else if spans.len() < shape[0].div_ceil(chunk[0]) * shape[1].div_ceil(chunk[1]) {
            refuse!(path, "is damaged: it lists too few strips or tiles for {rows} × {columns} pixels");
        }

        let white_is_zero = self.tag(path, Tag::PhotometricInterpretation, 1)? == 0;
        let is_plain = has_strips && matches!(compression, Compression::Bytes(Codec::Stored)) && predictor == 1;
        let runs = is_plain.then(|| runs(path, &spans, shape[0], chunk[0], sample.bytes(shape[1]))).transpose()?;
        // A tile is stored whole, even where it hangs over the page.
        let stored = [if has_strips { chunk[0] } else { chunk_rows as usize }, chunk[1]];
        check_claimed_size(path, stored, sample, self.length)?;
        let chunks = Chunks { spans, shape: stored, predictor, sample, big_endian };
        Ok(Page { shape, chunk, sample, white_is_zero, runs, compression, chunks })
    }

    /// Decodes only the strips or tiles that the window at `start` touches.
    fn decode<T: Pixel>(
        &mut self,
        path: &Path,
        page: &Page,
        start: [usize; 2],
        mut out: ArrayViewMut2<T>,
    ) -> Result<()> {
        let end = [start[0] + out.nrows(), start[1] + out.ncols()];
        let touched = |axis: usize| start[axis] / page.chunk[axis]..end[axis].div_ceil(page.chunk[axis]);
        for place in touched(0).flat_map(|down| touched(1).map(move |across| [down, across])) {
            let index = place[0] * page.shape[1].div_ceil(page.chunk[1]) + place[1];
            let corner = [0, 1].map(|axis| place[axis] * page.chunk[axis]);
            let used_rows = page.chunk[0].min(page.shape[0] - corner[0]);
            let chunk = Chunk { path, file: self.decoder.inner().get_ref(), index, used_rows };
            let (bytes, sample) = match page.compression {
                Compression::Bytes(codec) => page.chunks.decode(chunk, codec)?,
                Compression::Jpeg2000 => page.chunks.decode_jpeg_2000(chunk)?,
                Compression::Jpeg => (self.decode_jpeg(path, page, index)?, page.sample.in_native_order()),
            };
            let [top, left] = [0, 1].map(|axis| corner[axis].max(start[axis]));
            let [bottom, right] = [0, 1].map(|axis| (corner[axis] + page.chunk[axis]).min(end[axis]));
            let out = out.slice_mut(s![top - start[0]..bottom - start[0], left - start[1]..right - start[1]]);
            sample.decode_window(&bytes, page.chunk[1], [top - corner[0], left - corner[1]], out);
        }
        Ok(())
    }

    fn decode_jpeg(&mut self, path: &Path, page: &Page, index: usize) -> Result<Vec<u8>> {
        if page.sample.bits() != 8 {
            refuse!(Unsupported: path, "has JPEG, which is read only with pixels of 8 bits");
        }
        let mut pixels = DecodingResult::U8(Vec::new());
        self.decoder.read_chunk_to_buffer(&mut pixels, index as u32, page.chunk[1]).map_err(damaged(path))?;
        let mut bytes = pixels.as_buffer(0).as_bytes().to_owned();
        if page.white_is_zero {
            // The decoder inverts such pages for display, but the stored numbers are the counts.
            bytes.iter_mut().for_each(|byte| *byte = !*byte);
        }
        Ok(bytes)
    }
}

/// Joins the strips, each an offset and a size, that follow each other.
fn runs(path: &Path, strips: &[(u64, u64)], rows: usize, strip_rows: usize, row_bytes: usize) -> Result<Vec<Run>> {
    let (mut runs, mut next) = (Vec::new(), None);
    for (&(offset, size), first_row) in strips.iter().zip((0..rows).step_by(strip_rows)) {
        let needed = strip_rows.min(rows - first_row) as u64 * row_bytes as u64;
        if size < needed {
            refuse!(path, "is damaged: the strip at row {first_row} has {size} bytes, but its pixels take {needed}");
        } else if next != Some(offset) {
            runs.push(Run { first_row, offset });
        }
        next = Some(offset + needed);
    }
    Ok(runs)
}

fn damaged(path: &Path) -> impl Fn(TiffError) -> Error {
    Error::undecodable(path, "TIFF")
}
