//! The grids that suit a scan.

use crate::orbit::{extremes, median};
use crate::{Grid, MAX_SIDE, Orbit, Scan, Vector, View};

/// An axis this far from the middle of the detector, as a share of its width, widens the default grid.
const WIDENING_OFFSET: f64 = 0.1;

impl Scan {
    /// `[rows, columns, columns]` voxels about the origin, each the size of a pixel seen at the origin.
    ///
    /// A full turn with the axis more than a tenth of the detector's width off its middle gets a wider grid,
    /// which reaches as far as the detector's far edge. A helix gets a slice more for each row that it climbs.
    /// It goes with a circular scan that is [moved](Self::moved).
    pub fn default_grid(&self) -> Grid {
        if let Some(grid) = self.moved_grid(Self::default_grid) {
            return grid;
        }
        let [rows, columns] = self.detector_shape;
        let size_at_origin = |step: fn(&View) -> Vector| {
            median(self.views.iter().map(|view| step(view).norm() * self.scale_at(view, Vector::zeros())))
        };
        let (height, width) = (size_at_origin(|view| view.v), size_at_origin(|view| view.u));
        let offset = Orbit::fit(self).overlap(self).map_or(0.0, |overlap| overlap.offset_columns.abs());
        let extra = if offset > WIDENING_OFFSET * columns as f64 { (2.0 * offset).round() as usize } else { 0 };
        let side = columns.saturating_add(extra).min(MAX_SIDE);
        Grid::unchecked(
            [rows.saturating_add(self.helix_climb(height)).min(MAX_SIDE), side, side],
            [height, width, width],
        )
    }

    fn moved_grid(&self, of_unmoved: fn(&Self) -> Grid) -> Option<Grid> {
        let (pose, mut circle) = (self.circle.as_ref()?.pose?, self.to_builder()?);
        circle.pose = None;
        of_unmoved(&circle.build().ok()?).moved(&pose).ok()
    }

    /// The whole slices by which the detector moves along z, if that is more than any wobble.
    fn helix_climb(&self, slice: f64) -> usize {
        let [lowest, highest] = extremes(self.views.iter().map(|view| view.detector.z / slice));
        let climb = highest - lowest;
        let is_upright = self.views.iter().all(|view| view.v.iamax() == 2);
        if is_upright && climb > self.most_wobble_rows() { climb.round() as usize } else { 0 }
    }

    /// The default grid's voxels about a flat sample in a laminography: the widest slices that the detector spans, and
    /// as many as every view sees of those. They are at least a quarter of the rows, and all of them without a tilt.
    pub fn flat_sample_grid(&self) -> Grid {
        if let Some(grid) = self.moved_grid(Self::flat_sample_grid) {
            return grid;
        }
        let whole = self.default_grid();
        let ([slices, _, side], size @ [slice, _, width]) = (whole.shape(), whole.voxel_size());
        let (sin, cos) = Orbit::fit(self).tilt(self).sin_cos();
        let seen_height = slices as f64 * slice;
        let side = side.min((seen_height / (sin * width)).ceil() as usize);
        let thickness = ((seen_height - side as f64 * width * sin) / cos / slice).round() as usize;
        Grid::unchecked([thickness.clamp(slices.div_ceil(4), slices), side, side], size)
    }
}
