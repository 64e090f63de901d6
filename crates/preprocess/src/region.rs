use std::ops::Range;

use radonite_device::Result;
use radonite_geometry::{Scan, Vector};

use crate::Corrections;
use crate::error::refuse;

/// The detector's pixels that are left by cropping and that fill whole bins.
#[derive(Debug, Clone)]
pub(crate) struct Region {
    pub(crate) detector: [usize; 2],
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
    pub(crate) bin: [usize; 2],
}

impl Region {
    pub(crate) fn new(scan: &Scan, settings: &Corrections) -> Result<Self> {
        let (detector, bin) = (scan.detector_shape(), settings.bin.unwrap_or([1; 2]));
        let mut ranges = settings.kept(detector);
        for (axis, range) in ranges.iter_mut().enumerate() {
            let (name, count, bin) = (["rows", "columns"][axis], detector[axis], bin[axis]);
            if range.start >= range.end || range.end > count {
                refuse!("the crop's {name} {}:{} must be a non-empty part of 0:{count}", range.start, range.end);
            }
            if !(1..=range.len()).contains(&bin) {
                refuse!("the binning of the {name} must be 1 to {}, but is {bin}", range.len());
            }
            range.end -= range.len() % bin;
        }
        let [rows, columns] = ranges;
        Ok(Self { detector, rows, columns, bin })
    }

    pub(crate) fn binned_shape(&self) -> [usize; 2] {
        [self.rows.len() / self.bin[0], self.columns.len() / self.bin[1]]
    }

    /// The detector's rows that make up these binned ones.
    pub(crate) fn detector_rows(&self, binned: &Range<usize>) -> Range<usize> {
        self.rows.start + binned.start * self.bin[0]..self.rows.start + binned.end * self.bin[0]
    }

    /// The scan whose pixels lie in the middles of the bins.
    pub(crate) fn binned_scan(&self, scan: &Scan) -> Scan {
        if self.binned_shape() == self.detector {
            return scan.clone();
        }
        scan.binned([self.rows.start, self.columns.start], self.bin, self.binned_shape())
    }
}

/// The column on which the origin falls, on average over the views.
pub(crate) fn axis_column(scan: &Scan) -> f64 {
    scan.views().iter().map(|view| scan.locate(view, Vector::zeros())[0]).sum::<f64>() / scan.views().len() as f64
}

/// `range` with `halo` more on either side, as far as `limits` allow.
pub(crate) fn widened(range: &Range<usize>, halo: usize, limits: &Range<usize>) -> Range<usize> {
    range.start.saturating_sub(halo).max(limits.start)..limits.end.min(range.end + halo)
}
