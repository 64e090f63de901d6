//! Stripes that keep their strength through the scan, and that stand out by their shape and not by their size.
//!
//! The device sums groups of views, and the stripes are found in those sums in host memory.

mod bands;
mod bump;
mod lone;

use ndarray::{Array3, ArrayView2, Axis, s};
use radonite_device::{Array, ArrayMut, Device, Error, Result};
use radonite_geometry::Scan;
use rayon::prelude::*;

use self::bands::Bands;
use self::lone::Lone;
use crate::workspace::Growing;

/// The rows of all groups' sums that are held at once.
const LINES_PER_PASS: usize = 1024;

/// Finds one kind of stripe in a row.
trait Finder: Send + Sync {
    /// The views of each group.
    fn groups(&self) -> &[Vec<usize>];

    /// Sets each column's offset, given the means of the groups.
    fn find(&self, means: ArrayView2<'_, f32>, offsets: &mut [f32]);

    /// What [`Self::find`] takes for each column.
    fn floats_per_column(&self) -> usize;
}

pub(super) struct SteadyStripes {
    device: Device,
    views: usize,
    columns: usize,
    finders: Vec<Box<dyn Finder>>,
    sums: Growing<Array>,
}

impl SteadyStripes {
    pub(super) fn new(device: &Device, scan: &Scan, widest: usize, finds_bands: bool) -> Result<Self> {
        let [views, _, columns] = scan.shape();
        let mut finders: Vec<Box<dyn Finder>> = vec![Box::new(Lone::new(views, widest))];
        if finds_bands && let Some(bands) = Bands::new(scan, widest)? {
            finders.push(Box::new(bands));
        }
        Ok(Self { device: device.clone(), views, columns, finders, sums: Growing::default() })
    }

    fn lines(&self, rows: usize) -> usize {
        self.finders.iter().map(|finder| finder.groups().len() * rows).max().unwrap_or(0).min(LINES_PER_PASS)
    }

    pub(super) fn working_memory(&self, rows: usize) -> usize {
        let of_thread = self.finders.iter().map(|finder| finder.floats_per_column()).max().unwrap_or(0);
        let threads = if self.device.is_gpu() { 0 } else { self.device.threads().min(rows) };
        // The sums, their copy in host memory, and the offsets.
        size_of::<f32>() * self.columns * (2 * self.lines(rows) + rows.min(LINES_PER_PASS) + threads * of_thread)
    }

    /// `projections` holds all views of this many rows.
    pub(super) fn remove(&self, rows: usize, projections: ArrayMut<'_>) -> Result<()> {
        let (lines, mut projections) = (self.lines(rows), projections.flat());
        let make = || Array::zeros_for(&self.device, "the sums of ring removal", [lines * self.columns, 1, 1]);
        self.sums.with(lines, make, |sums| {
            for finder in &self.finders {
                let most = lines / finder.groups().len();
                for first in (0..rows).step_by(most) {
                    let band = first * self.columns..rows.min(first + most) * self.columns;
                    self.remove_from_band(&**finder, band, sums, projections.view_mut())?;
                }
            }
            Ok(())
        })
    }

    /// `band` is the part of each view that holds some whole rows.
    fn remove_from_band(
        &self,
        finder: &dyn Finder,
        band: std::ops::Range<usize>,
        sums: &mut Array,
        mut projections: ArrayMut<'_>,
    ) -> Result<()> {
        let (device, groups, length) = (&self.device, finder.groups(), band.len());
        sums.fill(0.0)?;
        for (index, group) in groups.iter().enumerate() {
            for &view in group {
                let values = projections.view().member(view, self.views).part(band.clone());
                let sum = sums.view_mut().part(index * length..(index + 1) * length);
                device.add_scaled(sum, 1.0 / group.len() as f32, Some(values))?;
            }
        }
        let mut means = Array3::zeros([groups.len(), length / self.columns, self.columns]);
        device.copy(sums.view().part(0..means.len()), ArrayMut::try_from(means.view_mut())?.flat())?;
        let mut offsets = Array3::zeros([length, 1, 1]);
        let rows = offsets.as_slice_mut().ok_or(Error::NotContiguous)?.par_chunks_mut(self.columns).enumerate();
        device.in_threads(|| rows.for_each(|(row, offsets)| finder.find(means.index_axis(Axis(1), row), offsets)));
        device.copy(offsets.slice(s![.., .., ..]).try_into()?, sums.view_mut().part(0..length))?;
        (0..self.views).try_for_each(|view| {
            let values = projections.view_mut().member(view, self.views).part(band.clone());
            device.add_scaled(values, -1.0, Some(sums.view().part(0..length)))
        })
    }
}
