//! Which views and which detector rows see the slices of a grid.

use std::ops::Range;

use rayon::prelude::*;

use crate::detector::middle;
use crate::{Beam, Grid, Orbit, Scan, View, VoxelMap, Wedge};

/// A position this close to a row is on it.
const ON_ROW: f64 = 1e-7;

/// Where each slice of a grid falls, from which that of any slab follows.
#[derive(Debug, Clone)]
pub struct Shadows {
    slices: Vec<Shadow>,
    detector_rows: usize,
    /// Whether they are those of a helical FBP.
    is_helical: bool,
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
            if let Some(bend) = cast.bends.get(view) {
                (low, high) = (low.min(bend.at_ends(low)) - 1.0, high.max(bend.at_ends(high)) + 1.0);
            }
            (shadow.low, shadow.high) = (shadow.low.min(low), shadow.high.max(high));
            if !rows_between(low, high, cast.detector_rows).is_empty() {
                shadow.views = joined(shadow.views, view..view + 1);
            }
        }
        shadow
    }
}

/// A ray meets a curved detector sooner than the flat one that touches it, and so nearer to the source's row.
struct Bend {
    source_row: f64,
    least_depth: f64,
}

impl Bend {
    fn new(scan: &Scan, view: &View) -> Self {
        let [(_, first), (_, last)] = scan.ends_on_tangent(view);
        let source_row = middle(scan.shape()[1]) + (view.source - view.detector).dot(&view.v) / view.v.norm_squared();
        Self { source_row, least_depth: first.min(last) }
    }

    /// The furthest that a row of the flat detector moves.
    fn at_ends(&self, row: f64) -> f64 {
        self.source_row + self.least_depth * (row - self.source_row)
    }
}

/// A scan's light on a grid.
struct Cast<'a> {
    grid: &'a Grid,
    /// Of the flattened scan.
    maps: Vec<VoxelMap>,
    /// None if its detector is flat.
    bends: Vec<Bend>,
    detector_rows: usize,
    rows_needed: RowsNeeded<'a>,
}

impl<'a> Cast<'a> {
    fn new(scan: &Scan, grid: &'a Grid, rows_needed: RowsNeeded<'a>) -> Self {
        let bends =
            scan.views().iter().filter(|view| view.radius.is_some()).map(|view| Bend::new(scan, view)).collect();
        Self { grid, maps: scan.flattened().voxel_maps(grid), bends, detector_rows: scan.shape()[1], rows_needed }
    }

    fn shadows(&self, reach: f64) -> Shadows {
        let slices = (0..self.grid.shape()[0]).into_par_iter().map(|slice| Shadow::new(self, slice..slice + 1, reach));
        Shadows { slices: slices.collect(), detector_rows: self.detector_rows, is_helical: false }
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
        let orbit = Orbit::fit(scan);
        if let Ok(Some(wedge)) = Wedge::of(scan, &orbit) {
            return Self::of_wedges(scan, &wedge, grid);
        }
        let (axis, middle) = (orbit.axis, middle(scan.flattened().shape()[2]));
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

    /// Each slice of a helix passes all the rows, in a run of the views.
    fn of_wedges(scan: &Scan, wedge: &Wedge, grid: &Grid) -> Self {
        let (detector_rows, all) = (scan.shape()[1], &wedge.views);
        let shadow = |slice: usize| {
            let seeing = wedge.seeing(grid, &(slice..slice + 1));
            // One more on each side, since a slab's own grid rounds its heights otherwise.
            let spare = seeing.start.max(all.start + 1) - 1..all.end.min(seeing.end + 1);
            let views = if seeing.is_empty() { 0..0 } else { wedge.all_sources(&spare) };
            Shadow { low: f64::MIN, high: f64::MAX, views }
        };
        Self { slices: (0..grid.shape()[0]).map(shadow).collect(), detector_rows, is_helical: true }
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
        if self.is_helical {
            return if self.views(slices).is_empty() { 0..0 } else { 0..self.detector_rows };
        }
        // Along a voxel column the row moves one way only, so a slab's first and last slices bound it.
        let (first, last) = (&self.slices[slices.start], &self.slices[slices.end - 1]);
        rows_between(first.low.min(last.low), first.high.max(last.high), self.detector_rows)
    }

    /// From the first view that sees these slices to the last. On a helix that leaves out most.
    pub fn views(&self, slices: &Range<usize>) -> Range<usize> {
        self.slices[slices.clone()].iter().map(|shadow| shadow.views.clone()).fold(0..0, joined)
    }

    /// The views that FBP reads for these slices, among this many: all, unless the scan is a helix.
    pub fn views_for_fbp(&self, slices: &Range<usize>, count: usize) -> Range<usize> {
        Some(self.views(slices)).filter(|views| self.is_helical && !views.is_empty()).unwrap_or(0..count)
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
        if self.is_helical {
            return self.detector_rows;
        }
        let thickness = thickness.min(self.slices.len());
        let rows = (0..=self.slices.len() - thickness).map(|first| self.rows(&(first..first + thickness)).len());
        rows.max().unwrap_or(0).max(1)
    }
}
