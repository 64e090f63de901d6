//! Lays slices out side by side, with a label over each.

use ndarray::{Array2, ArrayViewMut2, s};

const GAP: usize = 2;
/// In dots of the font: a glyph and the space after it.
const GLYPH_WIDTH: usize = 4;
/// A glyph with a dot of space above and below.
const LABEL_HEIGHT: usize = 7;

/// Five rows of three dots, an octal digit a row.
fn glyph(character: char) -> u32 {
    const DIGITS: [u32; 10] =
        [0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71122, 0o75757, 0o75717];
    match character {
        '.' => 0o00002,
        '-' => 0o00700,
        _ => character.to_digit(10).map_or(0, |digit| DIGITS[digit as usize]),
    }
}

/// The slices have one shape. The grey scale is that of the `marked` one, whose label is inverted.
pub(super) fn draw(slices: &[Array2<f32>], labels: &[String], marked: usize) -> Array2<u8> {
    let (rows, columns) = slices[marked].dim();
    let label_dots = GLYPH_WIDTH * labels.iter().map(String::len).max().unwrap_or(0) + 1;
    let dot = (columns / (2 * label_dots)).max(2);
    let (label_rows, width) = (LABEL_HEIGHT * dot, columns.max(label_dots * dot));
    let across = (slices.len() as f64).sqrt().ceil() as usize;
    let pitch = [label_rows + rows + GAP, width + GAP];
    let mut sheet = Array2::zeros((slices.len().div_ceil(across) * pitch[0] - GAP, across * pitch[1] - GAP));
    let [black, white] = grey_range(&slices[marked]);
    for (index, (slice, label)) in slices.iter().zip(labels).enumerate() {
        let (top, left) = (index / across * pitch[0], index % across * pitch[1]);
        write(sheet.slice_mut(s![top..top + label_rows, left..left + width]), label, dot, index == marked);
        let mut picture = sheet.slice_mut(s![top + label_rows..top + label_rows + rows, left..left + columns]);
        picture.zip_mut_with(slice, |grey, value| *grey = (255.0 * (value - black) / (white - black)).round() as u8);
    }
    sheet
}

/// Leaves out the darkest and the brightest thousandth.
fn grey_range(slice: &Array2<f32>) -> [f32; 2] {
    let mut values: Vec<f32> = slice.iter().copied().collect();
    let outliers = values.len() / 1000;
    [outliers, values.len() - 1 - outliers].map(|rank| *values.select_nth_unstable_by(rank, f32::total_cmp).1)
}

fn write(mut area: ArrayViewMut2<u8>, text: &str, dot: usize, is_inverted: bool) {
    let glyphs: Vec<u32> = text.chars().map(glyph).collect();
    for ((row, column), grey) in area.indexed_iter_mut() {
        let (y, x) = (row / dot, column / dot);
        let is_in_glyph = (1..=5).contains(&y) && x % GLYPH_WIDTH > 0;
        let has_dot = |glyph: &u32| (glyph >> (3 * (5 - y) + 3 - x % GLYPH_WIDTH)) & 1 == 1;
        let is_ink = is_in_glyph && glyphs.get(x / GLYPH_WIDTH).is_some_and(has_dot);
        *grey = if is_ink == is_inverted { 0 } else { 255 };
    }
}
