//! A sample that is wider than the detector, or than the part of the volume that is wanted.

use radonite_geometry::{Grid, Numbers, Orbit, Overlap, Scan, Setting, Vector};
use radonite_io::{CenterOrigin, Input};

use super::Survey;
use crate::error::Result;
use crate::warning::Warning;

const EXTRAPOLATE: Setting<'static> = Setting("extrapolate");

impl Survey {
    /// The line integral at each edge that cuts the sample off, or 0. `scan` is cropped, and may be binned.
    fn cut_at(&self, input: &Input, scan: &Scan) -> [f32; 2] {
        let (mut cut, columns) = (self.kept.edges().cut_at(), scan.shape()[2]);
        // What lies past the near edge of a half acquisition is measured half a turn later.
        let orbit = Orbit::fit(scan);
        let is_blended =
            |overlap: &Overlap| overlap.is_one_sided() || overlap.is_offset(columns) && !orbit.climbs(scan);
        if let Some(overlap) = orbit.overlap(scan).filter(is_blended) {
            cut[usize::from(overlap.offset_columns > 0.0)] = 0.0;
        }
        let may_be_half_acquisition = input.center_origin() == CenterOrigin::Unknown && cut.contains(&0.0);
        if may_be_half_acquisition { [0.0; 2] } else { cut }
    }

    pub(crate) fn truncation_warning(&self, input: &Input, scan: &Scan) -> Option<Warning> {
        let cut = self.cut_at(input, scan);
        let edge = Some(cut[0].max(cut[1])).filter(|&edge| edge > 0.0)?;
        let orbit = Orbit::fit(scan);
        let is_one_sided = orbit.overlap(scan).is_none() && orbit.reach(scan).is_some_and(|reach| reach.is_one_sided());
        let rows: Vec<usize> = self.kept.edges().rows().map(|row| self.rows[row]).collect();
        let place = if rows == self.rows { String::new() } else { format!(" about rows {}", Numbers::of(rows)) };
        let message = if is_one_sided && cut.contains(&0.0) {
            "the sample reaches past the detector's near edge, and the views lack the full turn that would measure it \
             there, so only the part about the axis can be right; use all the views of a half acquisition"
                .into()
        } else {
            format!(
                "the sample is wider than the detector{place}, whose edges read {:.0}% of the views' peak, so values \
                 are off; give {EXTRAPOLATE} with how many times wider it is, or with auto",
                100.0 * edge / self.kept.peak()
            )
        };
        Some(Warning::data("truncated", message))
    }

    /// How many times as wide as the field of view the sample seems, if it is cut off.
    pub(crate) fn sample_width(&self, input: &Input, scan: &Scan) -> Result<Option<(f64, Warning)>> {
        const PLAUSIBLE: [f64; 2] = [1.02, 4.0];
        let sides = self.cut_at(input, scan).map(|edge| edge > 0.0);
        if sides == [false; 2] {
            return Ok(None);
        }
        let whole = input.scan()?;
        let axis = whole.locate(&whole.views()[0], Vector::zeros())[0];
        let reach = (axis - self.columns.start as f64).max((self.columns.end - 1) as f64 - axis) + 0.5;
        let radius = self.kept.cylinder_radius(&self.kept.edges(), axis, sides);
        let width = (100.0 * (radius / reach).clamp(PLAUSIBLE[0], PLAUSIBLE[1])).round() / 100.0;
        let message = format!(
            "the sample is taken to be {width} times as wide as the field of view, and all values rest on that \
             estimate; give {EXTRAPOLATE} the true figure if it is known"
        );
        Ok(Some((width, Warning::data("width-estimated", message))))
    }

    /// Whether the sample shows beside the shadow of the voxels of `grid` whose outline is these `[x, y]`.
    pub(crate) fn shows_beside(&self, input: &Input, grid: &Grid, outline: &[[f64; 2]]) -> Result<bool> {
        const HARMLESS_SHARE: f32 = 0.01;
        let (sights, slices) = (input.scan()?.sights(grid), grid.shape()[0] as f64);
        let shadow = |view: usize| {
            let corners =
                outline.iter().flat_map(|&[x, y]| [-0.5, slices - 0.5].map(|z| sights[view].locate([x, y, z])));
            let widen = |[first, last]: [f64; 2], [column, _, depth]: [f64; 3]| {
                if depth > 0.0 { [first.min(column), last.max(column)] } else { [f64::MIN, f64::MAX] }
            };
            corners.fold([f64::MAX, f64::MIN], widen)
        };
        Ok(self.kept.share_outside(&self.views(input).into_iter().map(shadow).collect::<Vec<_>>()) > HARMLESS_SHARE)
    }

    /// Whether the sample shows in the first or the last row that was read.
    pub(crate) fn shows_near_ends(&self) -> bool {
        [0, self.rows.len() - 1].into_iter().any(|row| self.kept.shows_sample(row))
    }

    /// Whether the sample shows in the rows that were read above and below these of the detector.
    pub(crate) fn shows_past(&self, rows: [f64; 2]) -> bool {
        let nearest_above = self.rows.iter().rposition(|&row| (row as f64) < rows[0]);
        let nearest_below = self.rows.iter().position(|&row| row as f64 > rows[1]);
        nearest_above.into_iter().chain(nearest_below).any(|row| self.kept.shows_sample(row))
    }
}
