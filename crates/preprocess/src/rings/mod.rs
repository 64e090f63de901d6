//! Ring removal. The scan is cut into segments of consecutive views, and each pixel is summarised in each segment.
//! Stripes are found in that small summary, always on the host, so only two simple passes touch every pixel.

mod cpu;
mod cuda;
mod dead_columns;
mod lanes;
mod offsets;

use radonite_device::simd::{Floats, SimdKernel};
use radonite_device::{ArrayMut, Device, Result, Scratch};
use rayon::prelude::*;

use self::lanes::Lanes;
use self::offsets::Detail;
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
    lines: Scratch<Lines>,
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
            lines: Scratch::default(),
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
                self.device.in_threads(|| cpu::apply(self, rows, projections))
            }
        }
    }

    /// Turns each row's summary into its fixes, on the current pool's threads.
    fn find_fixes(&self, summary: &[f32], fixes: &mut [f32]) -> Result<()> {
        let columns = self.columns;
        let rows = summary.par_chunks(SUMMARY_PLANES * columns).zip(fixes.par_chunks_mut(FIX_PLANES * columns));
        let line = || vec![Lanes::default(); columns];
        rows.try_for_each(|(summary, fixes)| {
            let lines = &mut *self.lines.take(|| Ok(([line(), line(), line()], Detail::new(columns))))?;
            self.device.simd().run(Row { summary, fixes, widest: self.widest, lines });
            Ok(())
        })
    }
}

/// The working memory of one row. It is kept, since fresh pages for each row would cost more than the arithmetic.
type Lines = ([Vec<Lanes>; 3], Detail);

struct Row<'a> {
    summary: &'a [f32],
    fixes: &'a mut [f32],
    widest: usize,
    lines: &'a mut Lines,
}

impl SimdKernel for Row<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        let (columns, ([means, activities, offsets], detail)) = (self.summary.len() / SUMMARY_PLANES, self.lines);
        for (plane, values) in self.summary.chunks(columns).enumerate() {
            let to = if plane < SEGMENTS { &mut *means } else { &mut *activities };
            to.iter_mut().zip(values).for_each(|(lanes, &value)| lanes.0[plane % SEGMENTS] = value);
        }
        let bridges = dead_columns::bridge(means, activities, offsets);
        offsets.fill(Lanes::default());
        offsets::find(means, self.widest, detail, offsets);
        for (plane, fixes) in self.fixes.chunks_mut(columns).enumerate() {
            for ((fix, offset), bridge) in fixes.iter_mut().zip(&*offsets).zip(&bridges) {
                *fix = if plane < SEGMENTS { offset.0[plane] } else { bridge[plane - SEGMENTS] as f32 };
            }
        }
    }
}
