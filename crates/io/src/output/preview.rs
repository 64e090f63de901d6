//! One slice as an 8-bit grey PNG.

use std::io::{self, Write};

use ndarray::ArrayView2;
use png::{BitDepth, ColorType, Encoder};

use super::record::{Encoding, Record, SOFTWARE};

/// NaN is black. Without a stated range, a constant slice is mid-grey.
pub(super) fn write(file: impl Write, slice: ArrayView2<f32>, record: &Record) -> io::Result<()> {
    write_as(file, slice, record.encoding, record)
}

pub(super) fn write_as(
    file: impl Write,
    slice: ArrayView2<f32>,
    encoding: Encoding,
    record: &Record,
) -> io::Result<()> {
    let window = encoding.range().unwrap_or_else(|| window(slice));
    let grey = |&value: &f32| grey(value, window);
    let mut encoder = Encoder::new(file, slice.ncols() as u32, slice.nrows() as u32);
    encoder.set_color(ColorType::Grayscale);
    encoder.set_depth(BitDepth::Eight);
    encoder.add_text_chunk("Software".into(), SOFTWARE.into())?;
    encoder.add_text_chunk("radonite".into(), record.line())?;
    let mut writer = encoder.write_header()?;
    let mut stream = writer.stream_writer()?;
    slice.rows().into_iter().try_for_each(|row| stream.write_all(&row.iter().map(grey).collect::<Vec<_>>()))?;
    stream.finish()?;
    Ok(writer.finish()?)
}

pub(super) fn grey(value: f32, [black, white]: [f64; 2]) -> u8 {
    (255.0 * (f64::from(value) - black) / (white - black)).round() as u8
}

/// The values shown as black and as white, which always differ.
pub(super) fn window(slice: ArrayView2<f32>) -> [f64; 2] {
    /// One pixel in this many is clipped at each end, so that a few hot ones do not darken the rest.
    const CLIPPED_ONE_IN: usize = 200;
    let Some(last) = slice.iter().filter(|value| value.is_finite()).count().checked_sub(1) else { return [0.0, 1.0] };
    let without = |clipped: usize| [clipped, last - clipped].map(|rank| f64::from(ranked(slice, rank)));
    // A small object on an even background lies wholly among the clipped pixels.
    let found = [(last + 1) / CLIPPED_ONE_IN, 0].into_iter().map(without).find(|[low, high]| low < high);
    found.unwrap_or_else(|| {
        let level = f64::from(ranked(slice, 0));
        let margin = level.abs().max(1.0);
        [level - margin, level + margin]
    })
}

/// The finite value that has `rank` others below it. Two histograms find it, since a sorted copy may not fit in memory.
fn ranked(slice: ArrayView2<f32>, mut rank: usize) -> f32 {
    const SIGN: u32 = 1 << 31;
    // Keys are in the order of their values.
    let key = |value: &f32| if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | SIGN };
    let mut found = 0;
    for (shift, known_bits) in [(16, 0), (0, 0xffff_0000)] {
        let mut counts = vec![0; 1 << 16];
        let candidates =
            slice.iter().filter(|value| value.is_finite()).map(key).filter(|key| key & known_bits == found);
        candidates.for_each(|key| counts[usize::from((key >> shift) as u16)] += 1);
        let mut digit = 0;
        while rank >= counts[digit] {
            rank -= counts[digit];
            digit += 1;
        }
        found |= (digit as u32) << shift;
    }
    f32::from_bits(if found & SIGN == 0 { !found } else { found ^ SIGN })
}
