//! Reads scattered views so that no block of a file is asked for twice.

use std::ops::Range;

use ndarray::{Array3, Axis, s};
use radonite_device::{Error, host_array};

type Read<'a, E> = &'a mut dyn FnMut(Range<usize>, Range<usize>) -> Result<Array3<f32>, E>;

pub(super) struct Reader<'a, E> {
    /// The `[views, rows]` that are best read together.
    pub(super) block: [usize; 2],
    pub(super) columns: usize,
    pub(super) read: Read<'a, E>,
}

impl<E: From<Error>> Reader<'_, E> {
    /// These views, in this order, with each `bin` rows averaged.
    pub(super) fn binned(
        &mut self,
        views: impl Iterator<Item = usize>,
        rows: Range<usize>,
        bin: usize,
    ) -> Result<Array3<f32>, E> {
        let (mut order, [block_views, block_rows]) = (views.zip(0..).collect::<Vec<(usize, usize)>>(), self.block);
        order.sort_unstable();
        let mut all = host_array("the views for finding the centre", [order.len(), rows.len() / bin, self.columns])?;
        for group in order.chunk_by(|view, next| view.0 / block_views == next.0 / block_views) {
            let first = group[0].0;
            for band in rows.start / block_rows..rows.end.div_ceil(block_rows) {
                let band = (band * block_rows).max(rows.start)..((band + 1) * block_rows).min(rows.end);
                let frames = self.checked(first..group[group.len() - 1].0 + 1, band.clone())?;
                for &(view, place) in group {
                    for (line, row) in frames.index_axis(Axis(0), view - first).outer_iter().zip(band.clone()) {
                        all.slice_mut(s![place, (row - rows.start) / bin, ..]).scaled_add(1.0 / bin as f32, &line);
                    }
                }
            }
        }
        Ok(all)
    }

    fn checked(&mut self, views: Range<usize>, rows: Range<usize>) -> Result<Array3<f32>, E> {
        let (first, asked) = (views.start, [views.len(), rows.len(), self.columns]);
        let frames = (self.read)(views, rows)?;
        let problem = if frames.shape() != asked {
            format!("view {first} came as {:?}, but {:?} was asked for", &frames.shape()[1..], &asked[1..])
        } else if let Some(index) = frames.outer_iter().position(|frame| !frame.iter().all(|value| value.is_finite())) {
            format!("view {} has values that are not finite; repair them first", first + index)
        } else {
            return Ok(frames);
        };
        Err(Error::Invalid(problem).into())
    }
}
