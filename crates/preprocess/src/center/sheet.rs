//! Lays slices out side by side, with a label over each.

use ndarray::{Array2, s};
use radonite_geometry::lettering::{label_size, write_label};

const GAP: usize = 2;

/// The slices have one shape. The `marked` one has its label inverted, and sets the grey scale; or else the middle one does.
pub fn draw_sheet(slices: &[Array2<f32>], labels: &[String], marked: Option<usize>) -> Array2<u8> {
    let (rows, columns) = slices[0].dim();
    let [label_height, label_dots] = label_size(labels.iter().map(String::len).max().unwrap_or(0));
    let dot = (columns / (2 * label_dots)).max(2);
    let (label_rows, width) = (label_height * dot, columns.max(label_dots * dot));
    let across = (slices.len() as f64).sqrt().ceil() as usize;
    let pitch = [label_rows + rows + GAP, width + GAP];
    let mut sheet = Array2::zeros((slices.len().div_ceil(across) * pitch[0] - GAP, across * pitch[1] - GAP));
    let [black, white] = grey_range(&slices[marked.unwrap_or(slices.len() / 2)]);
    for (index, (slice, label)) in slices.iter().zip(labels).enumerate() {
        let (top, left) = (index / across * pitch[0], index % across * pitch[1]);
        write_label(sheet.slice_mut(s![top..top + label_rows, left..left + width]), label, dot, Some(index) == marked);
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
