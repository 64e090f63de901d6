//! The views that are compared, with their rows binned, at ever fewer columns.

use ndarray::{Array3, ArrayView1, Axis, Zip, s};
use radonite_device::Error;

use super::reader::Reader;
use super::turn::Turn;

/// Of the finest level. All the others together take as much again.
const MOST_FLOATS: usize = 16 << 20;
const MOST_ROWS: usize = 96;
const MOST_COARSEST_COLUMNS: usize = 256;

pub(super) struct Level {
    /// `[view, row, column]`, with the views of the [`Turn`].
    pub(super) frames: Array3<f32>,
    /// Column n lies on the detector's column `n · column_step`.
    pub(super) column_step: f64,
    pub(super) row_step: f64,
    /// The detector's row on which row 0 lies.
    pub(super) first_row: f64,
}

/// How many of the detector's rows make one of a level.
fn row_step(turn: &Turn) -> usize {
    turn.rows.len().div_ceil((MOST_FLOATS / (turn.views.len() * turn.columns)).clamp(1, MOST_ROWS))
}

/// Of all levels.
pub(super) fn bytes(turn: &Turn) -> usize {
    2 * size_of::<f32>() * turn.views.len() * (turn.rows.len() / row_step(turn)) * turn.columns
}

pub(super) fn read<E: From<Error>>(turn: &Turn, reader: &mut Reader<'_, E>) -> Result<Level, E> {
    let bin = row_step(turn);
    let first_row = turn.rows.start + turn.rows.len() % bin / 2;
    let rows = first_row..first_row + turn.rows.len() / bin * bin;
    let frames = reader.binned(turn.views.iter().map(|view| view.1), rows, bin)?;
    Ok(Level { frames, column_step: 1.0, row_step: bin as f64, first_row: first_row as f64 + (bin - 1) as f64 / 2.0 })
}

/// From the finest level to the coarsest, each smoothed by about one of its own pixels.
pub(super) fn build(mut finest: Level) -> Vec<Level> {
    smooth(&mut finest.frames, Axis(2));
    // Binning has already smoothed the rows, and more would understate the roll.
    if finest.row_step == 1.0 {
        smooth(&mut finest.frames, Axis(1));
    }
    std::iter::successors(Some(finest), |finer| (finer.frames.dim().2 > MOST_COARSEST_COLUMNS).then(|| halved(finer)))
        .collect()
}

fn halved(finer: &Level) -> Level {
    let mut frames = finer.frames.slice(s![.., .., ..;2]).to_owned();
    smooth(&mut frames, Axis(2));
    Level { frames, column_step: 2.0 * finer.column_step, ..*finer }
}

/// Levels past the coarsest, with few rows, in which a weak sample rises above noise and stripes.
pub(super) fn softer(coarsest: &Level) -> impl Iterator<Item = Level> + use<> {
    const MOST_ROWS: usize = 4;
    const FEWEST_COLUMNS: usize = 24;
    let (views, rows, columns) = coarsest.frames.dim();
    let bin = rows.div_ceil(MOST_ROWS);
    let mean = |(view, row, column): (usize, usize, usize)| {
        coarsest.frames.slice(s![view, row * bin..(row + 1) * bin, column]).sum() / bin as f32
    };
    let binned = Level {
        frames: Array3::from_shape_fn((views, rows / bin, columns), mean),
        column_step: coarsest.column_step,
        row_step: coarsest.row_step * bin as f64,
        first_row: coarsest.first_row + coarsest.row_step * (bin - 1) as f64 / 2.0,
    };
    std::iter::successors(Some(binned), |finer| (finer.frames.dim().2 >= 2 * FEWEST_COLUMNS).then(|| halved(finer)))
}

fn smooth(frames: &mut Array3<f32>, axis: Axis) {
    Zip::from(frames.lanes_mut(axis)).par_for_each(|mut line| {
        let plain = line.to_owned();
        line.indexed_iter_mut().for_each(|(at, value)| *value = smoothed(plain.view(), at));
    });
}

fn smoothed(line: ArrayView1<f32>, at: usize) -> f32 {
    let near = |shift: usize| line[(at + shift).saturating_sub(2).min(line.len() - 1)];
    (near(0) + near(4) + 4.0 * (near(1) + near(3)) + 6.0 * near(2)) / 16.0
}
