use radonite_geometry::Sight;
use rayon::prelude::*;

use super::{Lane, Rebinning, Taps, Window};

/// The column and the rows at which one view sees a lane.
struct Reading<'a> {
    lane: &'a Lane,
    sight: &'a Sight,
    /// Where its image starts among those that are held.
    image: usize,
    share: f64,
    /// Where the lane runs along a column, as it mostly does: that column's taps, the first row and the step.
    upright: Option<(Taps, [f64; 2])>,
}

impl<'a> Reading<'a> {
    /// Those of each column of a view that is made, with the column.
    fn all(rebinning: &'a Rebinning, window: Window, view: usize) -> Vec<(usize, Self)> {
        const SAME_COLUMN: f64 = 1e-7;
        let (pixels, last_row) = (rebinning.held_rows.len() * rebinning.held_columns, (rebinning.rows - 1).max(1));
        let of_lane = |(column, lane): (usize, &'a Lane)| {
            rebinning.sources(view, lane).map(move |(source, share)| {
                let sight = &rebinning.sights[source];
                let [first, middle, last] = [0, last_row, 2 * last_row].map(|row| lane.ray(sight, row).0);
                let is_upright =
                    (last[0] - first[0]).abs() + (first[1] + last[1] - 2.0 * middle[1]).abs() < SAME_COLUMN;
                let rows = [first[1], (middle[1] - first[1]) / last_row as f64];
                let upright = is_upright.then(|| (rebinning.column_taps(first[0]), rows));
                (column, Self { lane, sight, image: window.slot(source) * pixels, share, upright })
            })
        };
        rebinning.lanes.iter().enumerate().flat_map(of_lane).collect()
    }

    /// Visits the pixels that a row reads, with their weights.
    #[inline]
    fn for_each_tap(&self, rebinning: &Rebinning, row: usize, mut visit: impl FnMut(usize, f64)) {
        let (columns, read_row, gain) = match self.upright {
            Some((columns, [first, step])) => {
                let height = self.lane.first_height + row as f64 * self.lane.height_per_row;
                (columns, first + row as f64 * step, self.lane.gain(height))
            }
            None => {
                let ([column, row], gain) = self.lane.ray(self.sight, row);
                (rebinning.column_taps(column), row, gain)
            }
        };
        for (row, row_weight) in rebinning.row_taps(read_row) {
            let (line, line_weight) = (self.image + row * rebinning.held_columns, self.share * gain * row_weight);
            columns.iter().for_each(|&(column, weight)| visit(line + column, line_weight * weight));
        }
    }
}

pub(super) fn rebin(rebinning: &Rebinning, window: Window, held: &[f32], made: &mut [f32]) {
    let columns = rebinning.lanes.len();
    made.par_chunks_mut(rebinning.rows * columns).enumerate().for_each(|(index, image)| {
        let readings = Reading::all(rebinning, window, window.first_made + index);
        image.par_chunks_mut(columns).enumerate().for_each(|(row, line)| {
            line.fill(0.0);
            for (column, reading) in &readings {
                let mut sum = 0.0;
                reading.for_each_tap(rebinning, row, |at, weight| sum += weight * f64::from(held[at]));
                line[*column] += sum as f32;
            }
        });
    });
}

pub(super) fn add_transposed(rebinning: &Rebinning, window: Window, made: &[f32], held: &mut [f32]) {
    let columns = rebinning.lanes.len();
    for (index, image) in made.chunks(rebinning.rows * columns).enumerate() {
        let readings = Reading::all(rebinning, window, window.first_made + index);
        for (row, line) in image.chunks(columns).enumerate() {
            for (column, reading) in &readings {
                reading.for_each_tap(rebinning, row, |at, weight| held[at] += weight as f32 * line[*column]);
            }
        }
    }
}
