//! Which rows and views a survey reads, so that it costs a large job little.

use std::ops::Range;

use ndarray::{Array3, Axis, s};
use radonite_device::{host_array, runs};
use radonite_io::Frames;

use crate::error::Result;

/// The values that are read at once, unless the files' blocks are larger.
const VALUES_PER_READ: usize = 1 << 19;

/// A few rows spread over these, one of which is the nearest to `central`.
pub(super) fn rows(among: &Range<usize>, central: usize, views: usize) -> Vec<usize> {
    /// With more, the summaries would outgrow the memory that a job allows for each view.
    const MOST_VIEWS_FOR_ALL_ROWS: usize = 1 << 13;
    let tenths: &[usize] = if views <= MOST_VIEWS_FOR_ALL_ROWS { &[1, 3, 7, 9] } else { &[] };
    let mut rows: Vec<usize> =
        tenths.iter().map(|tenth| among.start + among.len() * tenth / 10).chain([central]).collect();
    rows.sort_unstable();
    rows.dedup();
    rows
}

/// The runs of rows that must be read for these: those in one block of the files are read together.
fn bands<'a>(frames: &Frames, rows: &'a [usize]) -> impl Iterator<Item = &'a [usize]> + use<'a> {
    let block_rows = frames.block()[1];
    rows.chunk_by(move |row, next| row / block_rows == next / block_rows)
}

/// All views, unless that would decode much of a large scan. Then whole blocks of them, from the first to the last.
pub(super) fn views(frames: &Frames, rows: &[usize]) -> Vec<usize> {
    const CHEAP_VALUES: usize = 32 << 20;
    const CHEAP_SHARE: f64 = 0.02;
    let ([views, all_rows, columns], [block_views, block_rows]) = (frames.shape(), frames.block());
    let decoded_rows = (bands(frames, rows).count() * block_rows).min(all_rows);
    let affordable = ((CHEAP_SHARE * (views * all_rows) as f64) as usize).max(CHEAP_VALUES / columns) / decoded_rows;
    if block_rows == 1 || affordable >= views {
        return (0..views).collect();
    }
    let (blocks, count) = (views.div_ceil(block_views), (affordable / block_views).max(2));
    // Half a turn's axis rests on two views at each end.
    let ends = [1, views.saturating_sub(2)].map(|view| view.min(views - 1) / block_views);
    let mut chosen: Vec<usize> = (0..count).map(|index| index * (blocks - 1) / (count - 1)).chain(ends).collect();
    chosen.sort_unstable();
    chosen.dedup();
    chosen.into_iter().flat_map(|block| block * block_views..views.min((block + 1) * block_views)).collect()
}

/// Hands `take` these rows of these rising frames, a run at a time, after the run's place in the list.
pub(super) fn read(
    frames: &Frames,
    chosen: &[usize],
    rows: &[usize],
    take: &mut dyn FnMut(usize, &Array3<f32>),
) -> Result<()> {
    let ([_, _, columns], [block_views, block_rows]) = (frames.shape(), frames.block());
    let (frames, lines) = (frames.select(chosen), rows.len().max(block_rows));
    // Each thread is to have a block to decode.
    let most =
        (VALUES_PER_READ / (lines * columns)).max(1).next_multiple_of(block_views * rayon::current_num_threads());
    for run in runs(0..chosen.len(), most) {
        let (mut values, mut place) = (host_array("the rows that are checked", [run.len(), rows.len(), columns])?, 0);
        for band in bands(&frames, rows) {
            let span = band[0]..band[band.len() - 1] + 1;
            let mut read = host_array("the rows that are checked", [run.len(), span.len(), columns])?;
            frames.read_f32(run.clone(), span.clone(), read.as_slice_mut().expect("the layout is standard"))?;
            for row in band {
                values.slice_mut(s![.., place, ..]).assign(&read.index_axis(Axis(1), row - span.start));
                place += 1;
            }
        }
        take(run.start, &values);
    }
    Ok(())
}

/// What [`read`] holds for each thread.
pub(super) fn bytes_per_thread(frames: &Frames) -> usize {
    let [block_views, block_rows] = frames.block();
    size_of::<f32>() * block_views * (block_rows + 5) * frames.shape()[2] + frames.scratch_bytes(block_rows) as usize
}
