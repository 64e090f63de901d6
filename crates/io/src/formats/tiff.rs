use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use ndarray::{ArrayView3, ArrayViewMut3};
use tiff::decoder::{ChunkType, Decoder, Limits};
use tiff::encoder::{Rational, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard, colortype};
use tiff::tags::{PhotometricInterpretation, SampleFormat, Tag};
use tiff::{ColorType, TiffError, TiffResult};

use super::samples::{Kind, Sample};
use super::{StoredArray, check_claimed_size, open_file};
use crate::error::{Error, Result, refuse};
use crate::memory;

/// A TIFF file of grey pages that share a shape.
pub(crate) struct TiffFile {
    path: PathBuf,
    shape: [usize; 3],
}

impl TiffFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut reader = PageReader::open(path)?;
        let imagej_pages = reader.imagej_pages();
        let [rows, columns] = reader.page()?.shape;
        let mut pages = 1;
        while reader.decoder.more_images() {
            reader.decoder.next_image().map_err(damaged(path))?;
            reader.page_of_shape(pages, [rows, columns])?;
            pages += 1;
        }
        if let Some(stated) = imagej_pages.filter(|&stated| stated > pages) {
            refuse!(
                path,
                "is an ImageJ stack of {stated} images that lists only {pages}; save it as BigTIFF or a series"
            );
        }
        Ok(Self { path: path.into(), shape: [pages, rows, columns] })
    }
}

impl StoredArray for TiffFile {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn rank(&self) -> usize {
        if self.shape[0] == 1 { 2 } else { 3 }
    }

    fn block(&self) -> [usize; 3] {
        [1, self.shape[1], self.shape[2]]
    }

    fn read(&self, [first, row, column]: [usize; 3], mut out: ArrayViewMut3<f32>) -> Result<()> {
        let [_, rows, columns] = self.shape;
        let mut reader = PageReader::open(&self.path)?;
        for (out, index) in out.outer_iter_mut().zip(first..) {
            reader.decoder.seek_to_image(index).map_err(damaged(&self.path))?;
            let page = reader.page_of_shape(index, [rows, columns])?;
            let mut bytes = memory::bytes(&self.path, rows * columns * page.sample.size())?;
            reader.decoder.read_image_bytes(&mut bytes).map_err(damaged(&self.path))?;
            if page.white_is_zero {
                // The decoder inverts such pages for display, but the stored numbers are the counts.
                bytes.iter_mut().for_each(|byte| *byte = !*byte);
            }
            page.sample.decode_window(&bytes, columns, [row, column], out);
        }
        Ok(())
    }
}

struct Page {
    shape: [usize; 2],
    sample: Sample,
    white_is_zero: bool,
}

struct PageReader<'a> {
    path: &'a Path,
    length: u64,
    decoder: Decoder<BufReader<File>>,
}

impl<'a> PageReader<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let (file, length) = open_file(path)?;
        let mut limits = Limits::default();
        // A frame may be one strip of any size; strips are checked against the file's length instead.
        limits.intermediate_buffer_size = usize::MAX;
        Ok(Self { path, length, decoder: Decoder::new(file).map_err(damaged(path))?.with_limits(limits) })
    }

    /// Past 4 GiB, ImageJ lists only the first page of a stack, which would pass for a single image.
    fn imagej_pages(&mut self) -> Option<usize> {
        let description = self.decoder.get_tag_ascii_string(Tag::ImageDescription).ok()?;
        description.strip_prefix("ImageJ=")?.lines().find_map(|line| line.strip_prefix("images=")?.parse().ok())
    }

    fn page_of_shape(&mut self, index: usize, [rows, columns]: [usize; 2]) -> Result<Page> {
        let page = self.page()?;
        let [height, width] = page.shape;
        if page.shape != [rows, columns] {
            refuse!(self.path, "page {index} is {height} × {width} pixels, but page 0 is {rows} × {columns}");
        }
        Ok(page)
    }

    fn page(&mut self) -> Result<Page> {
        let (path, damaged) = (self.path, damaged(self.path));
        let Ok(ColorType::Gray(bits)) = self.decoder.colortype() else {
            refuse!(path, "is a colour, palette or multi-channel image; only grey images hold measurements");
        };
        let photometric = self.decoder.find_tag_unsigned(Tag::PhotometricInterpretation).map_err(&damaged)?;
        let white_is_zero = photometric == Some(PhotometricInterpretation::WhiteIsZero.to_u16());
        let kind = match self.decoder.image_buffer_layout().map_err(&damaged)?.sample_format {
            SampleFormat::Uint => Some(Kind::Unsigned),
            _ if white_is_zero => refuse!(path, "is marked white-is-zero, which is supported only for unsigned pixels"),
            SampleFormat::Int => Some(Kind::Signed),
            SampleFormat::IEEEFP => Some(Kind::Float),
            _ => None,
        };
        let sample = kind.and_then(|kind| Sample::new(kind, usize::from(bits / 8), cfg!(target_endian = "big")));
        let Some(sample) = sample.filter(|_| bits % 8 == 0) else {
            refuse!(path, "has {bits}-bit pixels of a kind that is not supported: use 8, 16, 32 or 64-bit numbers");
        };
        let (columns, rows) = self.decoder.dimensions().map_err(&damaged)?;
        let shape = [rows as usize, columns as usize];
        check_claimed_size(path, shape, sample.size(), self.length)?;
        let end = self.end_of_pixels().map_err(&damaged)?;
        if end > self.length {
            refuse!(path, "is cut short: its pixels end at byte {end}, but it has {}", self.length);
        }
        Ok(Page { shape, sample, white_is_zero })
    }

    fn end_of_pixels(&mut self) -> TiffResult<u64> {
        let (offsets, counts) = match self.decoder.get_chunk_type() {
            ChunkType::Strip => (Tag::StripOffsets, Tag::StripByteCounts),
            ChunkType::Tile => (Tag::TileOffsets, Tag::TileByteCounts),
        };
        let (offsets, counts) = (self.decoder.get_tag_u64_vec(offsets)?, self.decoder.get_tag_u64_vec(counts)?);
        Ok(offsets.iter().zip(counts).map(|(offset, count)| offset.saturating_add(count)).max().unwrap_or(0))
    }
}

fn damaged(path: &Path) -> impl Fn(TiffError) -> Error {
    Error::undecodable(path, "TIFF")
}

/// Writes one float page for each slice.
pub(crate) fn write(file: impl Write + Seek, volume: ArrayView3<f32>, voxel_size: [f64; 3]) -> io::Result<()> {
    let written = if needs_big_tiff(volume.dim().into()) {
        write_pages::<TiffKindBig>(file, volume, voxel_size)
    } else {
        write_pages::<TiffKindStandard>(file, volume, voxel_size)
    };
    written.map_err(|cause| match cause {
        TiffError::IoError(cause) => cause,
        other => io::Error::other(other),
    })
}

fn needs_big_tiff(shape: [usize; 3]) -> bool {
    // Generous bounds on a page's tags and on its table of strips.
    let [pages, rows, columns] = shape.map(|side| side as u64);
    let pixel_bytes = 4 * rows * columns;
    pages * (pixel_bytes + pixel_bytes / 10_000 + 1024) > u64::from(u32::MAX)
}

fn write_pages<K: TiffKind>(file: impl Write + Seek, volume: ArrayView3<f32>, voxel_size: [f64; 3]) -> TiffResult<()> {
    let (slices, rows, columns) = volume.dim();
    let mut encoder = TiffEncoder::<_, K>::new_generic(file)?;
    for (index, slice) in volume.outer_iter().enumerate() {
        let mut page = encoder.new_image::<colortype::Gray32Float>(columns.try_into()?, rows.try_into()?)?;
        if index == 0 {
            // A stated shape makes tifffile keep the three axes of a single slice, but misread a tiny stack.
            let shape = if slices == 1 { format!(r#""shape": {:?}, "#, volume.shape()) } else { String::new() };
            let description = format!(r#"{{{shape}"voxel_size": {voxel_size:?}}}"#);
            page.encoder().write_tag(Tag::ImageDescription, description.as_str())?;
        }
        page.encoder().write_tag(Tag::YResolution, pixels_per_unit(voxel_size[1]))?;
        page.encoder().write_tag(Tag::XResolution, pixels_per_unit(voxel_size[2]))?;
        page.write_data(slice.as_standard_layout().as_slice().expect("the layout is standard"))?;
    }
    Ok(())
}

fn pixels_per_unit(size: f64) -> Rational {
    let scale = 1e9 / size.max(1.0);
    let whole = |value: f64| (value.round() as u32).max(1);
    Rational { n: whole(scale), d: whole(scale * size) }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;

    #[test]
    fn big_tiff_starts_before_offsets_overflow() {
        assert!(!needs_big_tiff([1000, 1024, 1024]));
        assert!(needs_big_tiff([1024, 1024, 1024]));
        assert!(needs_big_tiff([1 << 20, 1, 1000]), "the tags take this one past 4 GiB");
    }

    #[test]
    fn big_tiff_reads_back() {
        let volume = Array3::from_shape_fn((3, 4, 5), |(z, y, x)| (z * 100 + y * 10 + x) as f32);
        let mut file = tempfile::Builder::new().suffix(".tif").tempfile().unwrap();
        write_pages::<TiffKindBig>(&mut file, volume.view(), [1.0; 3]).unwrap();
        assert_eq!(std::fs::read(file.path()).unwrap()[..4], *b"II+\0");
        assert_eq!(crate::read_array(file.path()).unwrap(), volume);
    }
}
