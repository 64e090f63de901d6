//! One slice as an 8-bit grey PNG.

use std::io::{self, Write};

use ndarray::ArrayView2;
use png::{BitDepth, ColorType, Encoder};

use super::record::{Encoding, Record, SOFTWARE};

/// NaN is black. Without a stated range, a constant slice is mid-grey.
pub(super) fn write(file: impl Write, slice: ArrayView2<f32>, record: &Record) -> io::Result<()> {
    let [black, white] = match record.encoding {
        Encoding::Float => window(slice),
        Encoding::Integers { low, high, .. } => [low, high],
    };
    let grey = |&value: &f32| (255.0 * (f64::from(value) - black) / (white - black)).round() as u8;
    let mut encoder = Encoder::new(file, slice.ncols() as u32, slice.nrows() as u32);
    encoder.set_color(ColorType::Grayscale);
    encoder.set_depth(BitDepth::Eight);
    encoder.add_text_chunk("Software".into(), SOFTWARE.into())?;
    encoder.add_text_chunk("radonite".into(), record.line())?;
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
