//! Ring removal. The scan is cut into segments of consecutive views, and each pixel is summarised in each segment.
//! Stripes are found in that small summary, always on the host, so only two simple passes touch every pixel.

mod cpu;
mod cuda;
mod dead_columns;
mod lanes;
mod offsets;

use radonite_device::{ArrayMut, Device, Result};
use rayon::prelude::*;

use self::lanes::Lanes;
use crate::error::refuse;

const SEGMENTS: usize = 16;
/// For each column of a row: the mean in each segment, then the mean size of the second difference between views.
const SUMMARY_PLANES: usize = 2 * SEGMENTS;
/// For each column of a row: the offset in each segment, then the distances to the sound columns left and right.
const FIX_PLANES: usize = SEGMENTS + 2;
const ROWS_PER_PASS: usize = 64;
/// A generous count of the floats per column that finding one row's fixes needs.
const FLOATS_TO_FIND_FIXES: usize = 16 * SEGMENTS;

/// Settings for ring removal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
pub struct Rings {
    widest_columns: Option<usize>,
}

impl Rings {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The widest stripe to remove, in columns after binning. Default: a 64th of the detector, from 4 to 16.
    pub fn widest_columns(self, columns: usize) -> Self {
        Self { widest_columns: Some(columns) }
    }
}

pub(crate) struct RingStep {
    device: Device,
    views: usize,
    columns: usize,
    widest: usize,
    cuda: Option<cuda::Plan>,
}

impl RingStep {
    pub(crate) fn new(device: &Device, [views, _, columns]: [usize; 3], rings: Rings) -> Result<Self> {
        // A second difference needs three views.
        let (fewest_views, fewest_columns) = (3 * SEGMENTS, 16);
        if views < fewest_views || columns < fewest_columns {
            refuse!(
                "ring removal needs {fewest_views} views of {fewest_columns} columns to tell stripes from the sample, \
                 but the scan has {views} of {columns}"
            );
        }
        let widest = rings.widest_columns.unwrap_or((columns / 64).clamp(4, 16));
        if !(1..=columns / 4).contains(&widest) {
            refuse!("the widest ring must be 1 to {} columns, a quarter of the detector, but is {widest}", columns / 4);
        }
        Ok(Self {
            device: device.clone(),
            views,
            columns,
            widest,
            cuda: device.gpu().map(cuda::Plan::new).transpose()?,
        })
    }

    pub(crate) fn working_memory(&self, rows: usize) -> usize {
        let finders =
            if self.cuda.is_some() { 0 } else { self.device.in_threads(rayon::current_num_threads).min(rows) };
        let tables = rows.min(ROWS_PER_PASS) * (SUMMARY_PLANES + FIX_PLANES);
        (tables + finders * FLOATS_TO_FIND_FIXES) * self.columns * size_of::<f32>()
    }

    /// `projections` holds all views of this many rows.
    pub(crate) fn apply(&self, rows: usize, projections: ArrayMut<'_>) -> Result<()> {
        match &self.cuda {
            Some(plan) => plan.apply(self, rows, projections),
            None => {
                let projections = projections.into_host_slice()?;
                self.device.in_threads(|| cpu::apply(self, rows, projections));
                Ok(())
            }
        }
    }

    /// Turns each row's summary into its fixes, on the current pool's threads.
    fn find_fixes(&self, summary: &[f32], fixes: &mut [f32]) {
        let columns = self.columns;
        let rows = summary.par_chunks(SUMMARY_PLANES * columns).zip(fixes.par_chunks_mut(FIX_PLANES * columns));
        rows.for_each(|(summary, fixes)| {
            let gather = |planes: &[f32]| -> Vec<Lanes> {
                (0..columns).map(|column| Lanes::from_fn(|segment| planes[segment * columns + column])).collect()
            };
            let mut means = gather(summary);
            let bridges = dead_columns::bridge(&mut means, &gather(&summary[SEGMENTS * columns..]));
            for (column, (offset, bridge)) in offsets::find(&means, self.widest).iter().zip(bridges).enumerate() {
                let planes = offset.0.into_iter().chain(bridge.map(|distance| distance as f32));
                planes.enumerate().for_each(|(plane, fix)| fixes[plane * columns + column] = fix);
            }
        });
    }
}
