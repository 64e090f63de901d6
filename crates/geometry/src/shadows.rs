//! Which views and which detector rows see the slices of a grid.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Beam, Grid, Orbit, Scan, View, VoxelMap};

/// A position this close to a row is on it.
const ON_ROW: f64 = 1e-7;

/// Where each slice of a grid falls, from which that of any slab follows.
#[derive(Debug, Clone)]
pub struct Shadows {
    slices: Vec<Shadow>,
    detector_rows: usize,
}

/// Where a box of voxels falls.
#[derive(Debug, Clone)]
struct Shadow {
    /// The lowest and the highest row that any view needs. They may lie off the detector.
    low: f64,
    high: f64,
    /// From the first view to the last that needs a row of the detector.
    views: Range<usize>,
}

/// The lowest and the highest row that are needed to read a view at `[column, row]`.
type RowsNeeded<'a> = &'a (dyn Fn(usize, [f64; 2]) -> [f64; 2] + Sync);

fn own_row(_view: usize, [_, row]: [f64; 2]) -> [f64; 2] {
    [row, row]
}

impl Shadow {
    /// Of these slices, grown by `reach` voxels on every side.
    fn new(cast: &Cast<'_>, slices: Range<usize>, reach: f64) -> Self {
        let [_, height, width] = cast.grid.shape();
        let spans =
            [0..width, 0..height, slices].map(|span| [span.start as f64 - reach, (span.end - 1) as f64 + reach]);
        let count = if spans[2][0] == spans[2][1] { 4 } else { 8 };
        let corners: Vec<_> = (0..count).map(|corner| [0, 1, 2].map(|axis| spans[axis][corner >> axis & 1])).collect();
        let mut shadow = Self { low: f64::MAX, high: f64::MIN, views: 0..0 };
        for (view, map) in cast.maps.iter().enumerate() {
            let (mut low, mut high) = (f64::MAX, f64::MIN);
            for &corner in &corners {
                let [column, row, depth] = map.project(corner);
                let [below, above] = (cast.rows_needed)(view, [column, row]);
                // A box that reaches behind the source may fall anywhere.
                if !(depth > 0.0 && below.is_finite() && above.is_finite()) {
                    return Self { low: f64::MIN, high: f64::MAX, views: 0..cast.maps.len() };
                }
                (low, high) = (low.min(below), high.max(above));
            }
            (shadow.low, shadow.high) = (shadow.low.min(low), shadow.high.max(high));
            if !rows_between(low, high, cast.detector_rows).is_empty() {
                shadow.views = joined(shadow.views, view..view + 1);
            }
        }
        shadow
    }
}

/// A scan's light on a grid.
struct Cast<'a> {
    grid: &'a Grid,
    maps: Vec<VoxelMap>,
    detector_rows: usize,
    rows_needed: RowsNeeded<'a>,
}

impl<'a> Cast<'a> {
    fn new(scan: &Scan, grid: &'a Grid, rows_needed: RowsNeeded<'a>) -> Self {
        Self { grid, maps: scan.voxel_maps(grid), detector_rows: scan.shape()[1], rows_needed }
    }

    fn shadows(&self, reach: f64) -> Shadows {
        let slices = (0..self.grid.shape()[0]).into_par_iter().map(|slice| Shadow::new(self, slice..slice + 1, reach));
        Shadows { slices: slices.collect(), detector_rows: self.detector_rows }
    }
}

/// The rows of a detector between which these positions are interpolated.
fn rows_between(low: f64, high: f64, detector_rows: usize) -> Range<usize> {
    let end = detector_rows.min(((high - ON_ROW).ceil() + 1.0) as usize);
    end.min((low + ON_ROW).floor() as usize)..end
}

fn joined(one: Range<usize>, other: Range<usize>) -> Range<usize> {
    match (one.is_empty(), other.is_empty()) {
        (true, _) => other,
        (_, true) => one,
        _ => one.start.min(other.start)..one.end.max(other.end),
    }
}

impl Shadows {
    /// The rows that the centres of a whole grid's voxels fall between. None if it lies outside the beam.
    pub fn rows_of_grid(scan: &Scan, grid: &Grid) -> Range<usize> {
        let shadow = Shadow::new(&Cast::new(scan, grid, &own_row), 0..grid.shape()[0], 0.0);
        rows_between(shadow.low, shadow.high, scan.shape()[1])
    }

    /// For filtered backprojection, which may filter along level lines that cross a rolled detector's rows.
    pub fn of_voxels(scan: &Scan, grid: &Grid) -> Self {
        let (axis, middle) = (Orbit::fit(scan).axis, (scan.shape()[2] - 1) as f64 / 2.0);
        let shear = |view: &View| {
            let forward = if scan.beam() == Beam::Cone { view.normal(Beam::Cone) } else { view.source.normalize() };
            let up = axis - axis.dot(&forward) * forward;
            -view.u.dot(&up) / view.v.dot(&up)
        };
        let shears: Vec<f64> = scan.views().iter().map(shear).collect();
        let rows_needed = |view: usize, [column, row]: [f64; 2]| {
            let shear = shears[view];
            let (line, reach) = (row - shear * (column - middle), shear.abs() * middle);
            // A line is interpolated between rows, and a voxel between lines.
            let reach = reach + if reach > ON_ROW { 1.0 } else { 0.0 };
            [row.min(line - reach), row.max(line + reach)]
        };
        Cast::new(scan, grid, &rows_needed).shadows(0.0)
    }

    /// For a projector, whose rays fill their pixels and feel the voxels within `reach` of them.
    pub fn of_rays(scan: &Scan, grid: &Grid, reach: f64) -> Self {
        Cast::new(scan, grid, &own_row).shadows(reach)
    }

    /// The same without the rows beyond these, of which there must be some.
    #[doc(hidden)]
    pub fn within(mut self, rows: &Range<usize>) -> Self {
        for shadow in &mut self.slices {
            [shadow.low, shadow.high] =
                [shadow.low, shadow.high].map(|row| row.clamp(rows.start as f64, (rows.end - 1) as f64));
        }
        self
    }

    /// One row for each slice, if every slice is measured by a row of its own and by no other.
    pub fn one_to_one(scan: &Scan, grid: &Grid) -> Option<Self> {
        let is_level = |view: &View| view.v.xy().norm() < 1e-9 * view.v.norm() && view.source.z.abs() < 1e-9;
        if scan.beam() != Beam::Parallel || !scan.views().iter().all(is_level) {
            return None;
        }
        let own = Cast::new(scan, grid, &own_row).shadows(0.0);
        let first = own.slices[0].low.round();
        let is_on_its_row = |(shadow, slice): (&Shadow, u32)| {
            [shadow.low, shadow.high].iter().all(|row| (row - first - f64::from(slice)).abs() < ON_ROW)
        };
        let is_in_beam = own.rows(&(0..own.slices.len())).len() == own.slices.len();
        (is_in_beam && own.slices.iter().zip(0..).all(is_on_its_row)).then_some(own)
    }

    /// The rows that see these slices. None if they lie outside the beam.
    pub fn rows(&self, slices: &Range<usize>) -> Range<usize> {
        // Along a voxel column the row moves one way only, so a slab's first and last slices bound it.
        let (first, last) = (&self.slices[slices.start], &self.slices[slices.end - 1]);
        rows_between(first.low.min(last.low), first.high.max(last.high), self.detector_rows)
    }

    /// From the first view that sees these slices to the last. On a helix that leaves out most.
    pub fn views(&self, slices: &Range<usize>) -> Range<usize> {
        self.slices[slices.clone()].iter().map(|shadow| shadow.views.clone()).fold(0..0, joined)
    }

    /// How many rows these slices would spread over on an endless detector.
    pub fn spread(&self, slices: &Range<usize>) -> f64 {
        let (first, last) = (&self.slices[slices.start], &self.slices[slices.end - 1]);
        first.high.max(last.high) - first.low.min(last.low)
    }

    /// From the first slice that any view sees to the last.
    pub fn slices_in_beam(&self) -> Range<usize> {
        let seen = self.slices.iter().enumerate().filter(|(_, shadow)| !shadow.views.is_empty());
        seen.map(|(slice, _)| slice..slice + 1).fold(0..0, joined)
    }

    /// The most rows that any slab of up to this many slices needs.
    pub fn most_rows(&self, thickness: usize) -> usize {
        let thickness = thickness.min(self.slices.len());
        let rows = (0..=self.slices.len() - thickness).map(|first| self.rows(&(first..first + thickness)).len());
        rows.max().unwrap_or(0).max(1)
    }
}
