//! Looks for views that do not belong as a job reads them, in files that cost too much to decode beforehand.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use radonite_preprocess::survey::{mean, odd_views};

/// The rows of a window whose mean stands for a view.
const ROWS: usize = 4;

pub(super) struct Watch {
    /// Those of the first window that is read.
    rows: OnceLock<Range<usize>>,
    /// Each view's mean above the dark, or its mean line integral.
    levels: Mutex<Vec<Option<f32>>>,
}

impl Watch {
    pub(super) fn new(views: usize) -> Self {
        Self { rows: OnceLock::new(), levels: vec![None; views].into() }
    }

    /// `level_of` gives that of one of the detector's rows.
    pub(super) fn note(&self, view: usize, rows: &Range<usize>, level_of: impl Fn(usize) -> f32) {
        if self.rows.get_or_init(|| rows.clone()) == rows {
            let level = mean(rows.clone().step_by(rows.len().div_ceil(ROWS)).map(level_of));
            self.levels.lock().unwrap_or_else(PoisonError::into_inner)[view] = Some(level);
        }
    }

    /// `open_beam` is the flats' level, if the frames are intensities.
    pub(super) fn odd_views(&self, open_beam: Option<f32>) -> Vec<usize> {
        /// Behind more than this, the rows show too little of the beam.
        const OPAQUE: f32 = 4.0;
        let levels = self.levels.lock().unwrap_or_else(PoisonError::into_inner);
        let line_integral = |level: f32| open_beam.map_or(level, |open| -(level / open).max(1e-6).ln());
        let series: Option<Vec<f32>> = levels.iter().map(|level| level.map(line_integral)).collect();
        let series = series.filter(|series| open_beam.is_none() || mean(series.iter().copied()) < OPAQUE);
        series.map_or(Vec::new(), |series| odd_views([&series; 3], open_beam.is_some()))
    }
}
