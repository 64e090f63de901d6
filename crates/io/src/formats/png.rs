use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use png::{BitDepth, ColorType, Decoder, Encoder, Reader};

use super::samples::{Kind, Sample};
use super::{StoredArray, check_claimed_size, open_file};
use crate::error::{Error, Result, refuse};
use crate::memory;

pub(crate) struct PngFile {
    path: PathBuf,
    shape: [usize; 2],
}

impl PngFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let (_, shape, _) = read_header(path)?;
        Ok(Self { path: path.into(), shape })
    }
}

impl StoredArray for PngFile {
    fn shape(&self) -> [usize; 3] {
        [1, self.shape[0], self.shape[1]]
    }

    fn rank(&self) -> usize {
        2
    }

    fn block(&self) -> [usize; 3] {
        self.shape()
    }

    fn read(&self, [_, row, column]: [usize; 3], out: ArrayViewMut3<f32>) -> Result<()> {
        let (mut reader, [rows, columns], sample) = read_header(&self.path)?;
        if [rows, columns] != self.shape {
            refuse!(&self.path, "has changed its shape since it was opened");
        }
        let mut bytes = memory::bytes(&self.path, rows * columns * sample.size())?;
        reader.next_frame(&mut bytes).map_err(Error::undecodable(&self.path, "PNG"))?;
        sample.decode_window(&bytes, columns, [row, column], out.index_axis_move(Axis(0), 0));
        Ok(())
    }
}

fn read_header(path: &Path) -> Result<(Reader<BufReader<File>>, [usize; 2], Sample)> {
    let (file, length) = open_file(path)?;
    let reader = Decoder::new(file).read_info().map_err(Error::undecodable(path, "PNG"))?;
    let info = reader.info();
    if info.color_type != ColorType::Grayscale {
        refuse!(path, "is a colour, palette or transparent image; only grey images hold measurements");
    }
    let bits = info.bit_depth as usize;
    let Some(sample) = Sample::new(Kind::Unsigned, bits / 8, true) else {
        refuse!(path, "has {bits}-bit pixels; only 8 and 16 bits are supported");
    };
    let shape = [info.height as usize, info.width as usize];
    check_claimed_size(path, shape, sample.size(), length)?;
    Ok((reader, shape, sample))
}

/// Writes a slice as 8-bit grey. NaN is black, and a constant slice mid-grey.
pub(crate) fn write_preview(file: impl Write, slice: ArrayView2<f32>) -> io::Result<()> {
    let [black, white] = window(slice);
    let grey = |&value: &f32| (255.0 * (f64::from(value) - black) / (white - black)).round() as u8;
    let side = |count: usize| u32::try_from(count).map_err(io::Error::other);
    let mut encoder = Encoder::new(file, side(slice.ncols())?, side(slice.nrows())?);
    encoder.set_color(ColorType::Grayscale);
    encoder.set_depth(BitDepth::Eight);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&slice.iter().map(grey).collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}

/// The values shown as black and as white, which always differ.
fn window(slice: ArrayView2<f32>) -> [f64; 2] {
    /// One pixel in this many is clipped at each end, so that a few hot ones do not darken the rest.
    const CLIPPED_ONE_IN: usize = 200;
    let mut values: Vec<f32> = slice.iter().copied().filter(|value| value.is_finite()).collect();
    values.sort_unstable_by(f32::total_cmp);
    let Some(last) = values.len().checked_sub(1) else { return [0.0, 1.0] };
    let without = |clipped: usize| [values[clipped], values[last - clipped]].map(f64::from);
    // A small object on an even background lies wholly among the clipped pixels.
    let found = [without(values.len() / CLIPPED_ONE_IN), without(0)].into_iter().find(|[low, high]| low < high);
    found.unwrap_or_else(|| {
        let level = f64::from(values[0]);
        let margin = level.abs().max(1.0);
        [level - margin, level + margin]
    })
}
