//! A solver puts all that the rays met into its voxels, so where the sample reaches past them it must be given more.

use ndarray::Axis;
use radonite_algorithms::Algorithm;
use radonite_geometry::{Beam, Grid, Scan, Setting, Shadows};

use super::geometry::Geometry;
use super::request::Request;
use crate::check::Survey;
use crate::compute::Interest;
use crate::error::Result;
use crate::warning::Warning;

/// Of the voxels that the detector resolves: a solver is not given more than this unasked.
const MOST_VOXELS_SHARE: f64 = 2.0;

impl Request<'_> {
    /// Sets the margins that a solver needs, or warns that it cannot have them.
    pub(super) fn surround(&mut self, survey: &Survey, Geometry { corrections, grid, .. }: &Geometry) -> Result<()> {
        let (scan, field) = (corrections.scan(), corrections.scan().default_grid());
        let outline = outline(self.method.interest.as_ref(), corrections.measured_scan(), grid)?;
        let is_beside = self.corrections.extrapolates() || survey.shows_beside(&self.input, grid, &outline)?;
        let is_past = self.reaches_past_slices(survey, scan, grid)?;
        // The other solvers keep their defaults, under which the end slices take up what lies beyond them.
        let is_tall =
            self.method.algorithm == Algorithm::Mbir && self.method.start.is_none() && survey.shows_near_ends();
        let beyond_ends = if is_tall { slices_beyond_ends(scan, grid) } else { 0 };
        if !is_beside && !is_past && beyond_ends == 0 {
            return Ok(());
        }
        let half = |grid: &Grid, axis: usize| grid.shape()[axis] as f64 * grid.voxel_size()[axis] / 2.0;
        let margin = |axis: usize| {
            let lacking = half(&field, axis) + grid.center_xyz()[2 - axis].abs() - half(grid, axis);
            if is_beside { (lacking / grid.voxel_size()[axis] - 1e-6).ceil() as usize } else { 0 }
        };
        let mut margins = [beyond_ends, margin(1), margin(2)];
        if is_past && scan.beam() == Beam::Parallel {
            margins[0] = (field.voxel_size()[0] / grid.voxel_size()[0]).ceil() as usize + 1;
        } else if is_past {
            // A ray through the grid's furthest corner climbs this much on its way through the field.
            let view = &scan.views()[0];
            let distance = (view.source.xy().norm() - half(&field, 2)).max(half(&field, 2));
            let height = (grid.center_xyz()[2] - view.source.z).abs() + half(grid, 0);
            margins[0] = ((height * 2.0 * half(&field, 2) / distance + field.voxel_size()[0]) / grid.voxel_size()[0])
                .ceil() as usize
                + 1;
        }
        let voxels = |shape: [usize; 3]| shape.iter().map(|&side| side as f64).product::<f64>();
        let widened = std::array::from_fn(|axis| grid.shape()[axis].saturating_add(margins[axis].saturating_mul(2)));
        let is_affordable = voxels(widened) <= MOST_VOXELS_SHARE * voxels(field.shape()).max(voxels(grid.shape()));
        if margins == [0; 3] && self.method.interest.is_none() {
            return Ok(());
        } else if self.method.start.is_some() {
            self.warnings.push(outside_warning(&format!("{} covers the volume alone", Setting("start"))));
        } else if !is_affordable {
            self.warnings.push(outside_warning("its voxels are too fine to cover the whole sample with"));
        } else {
            self.margins = Some(margins);
        }
        Ok(())
    }

    /// Whether rays leave the wanted slices through the sample, where those are fewer than the detector sees.
    fn reaches_past_slices(&self, survey: &Survey, scan: &Scan, grid: &Grid) -> Result<bool> {
        let field = scan.default_grid();
        let [slices, height, width] = grid.shape().map(|side| side as f64);
        let [first, end] = match self.method.interest.as_ref() {
            Some(interest) => interest.slices_of_interest(grid)?.map(|slice| slice as f64),
            None => [0.0, slices],
        };
        let is_short = (end - first) * grid.voxel_size()[0] < 0.9 * field.shape()[0] as f64 * field.voxel_size()[0];
        if !is_short || Shadows::one_to_one(scan, grid).is_some() {
            return Ok(false);
        }
        let sight = self.input.scan()?.select([self.input.shape()[0] / 2])?.sights(grid)[0];
        let [one, other] = [first, end].map(|z| sight.locate([width / 2.0, height / 2.0, z - 0.5])[1]);
        Ok(survey.shows_past([one.min(other), one.max(other)]))
    }
}

/// The slices beyond each end of the grid that rays cross within the field of view, up to a quarter of its own.
fn slices_beyond_ends(scan: &Scan, grid: &Grid) -> usize {
    let ([slices, height, width], most) = (grid.shape(), grid.shape()[0].div_ceil(4));
    if slices == 1 || Shadows::one_to_one(scan, grid).is_some() {
        return 0;
    }
    // The square whose corners reach about as far as the field of view.
    let shape = [slices + 2 * most, (3 * height).div_ceil(4), (3 * width).div_ceil(4)];
    let taller = Grid::new(shape, grid.voxel_size()).and_then(|taller| taller.with_center_xyz(grid.center_xyz()));
    let crossed = taller.map_or(0..0, |taller| Shadows::of_rays(scan, &taller, 0.0).slices_in_beam());
    if crossed.is_empty() {
        0
    } else {
        most.saturating_sub(crossed.start).max(crossed.end.saturating_sub(most + slices))
    }
}

/// `why` says what keeps the solver from having more voxels.
pub(crate) fn outside_warning(why: &str) -> Warning {
    let message = format!(
        "the sample reaches past the voxels that are solved for, which take up all of it and read too high; more cannot \
         be added, since {why}; solve for the whole sample, or use fbp"
    );
    Warning::data("outside-volume", message)
}

/// Corners, as `[x, y]` in voxels, whose shadows span that of the voxels of interest.
fn outline(interest: Option<&Interest>, scan: &Scan, grid: &Grid) -> Result<Vec<[f64; 2]>> {
    const MOST_LINES: usize = 64;
    let [_, height, width] = grid.shape();
    // The first and the last voxel of interest in each line along x.
    let mut lines = vec![interest.is_none().then_some([0, width - 1]); height];
    if let Some(interest) = interest {
        let [first, end] = interest.slices_of_interest(grid)?;
        for slice in first..if interest.mask_slices() > Some(1) { end } else { end.min(first + 1) } {
            let ones = interest.as_ones(scan, grid, &(slice..slice + 1))?.remove_axis(Axis(0));
            for (line, ends) in ones.outer_iter().zip(&mut lines) {
                if let Some((left, right)) =
                    line.iter().position(|&one| one > 0.0).zip(line.iter().rposition(|&one| one > 0.0))
                {
                    *ends = Some(ends.map_or([left, right], |[first, last]| [first.min(left), last.max(right)]));
                }
            }
        }
    }
    let step = height.div_ceil(MOST_LINES);
    let corners = |(index, band): (usize, &[Option<[usize; 2]>])| {
        let (left, right) =
            (band.iter().flatten().map(|ends| ends[0]).min()?, band.iter().flatten().map(|ends| ends[1]).max()?);
        let (top, bottom) = ((index * step) as f64 - 0.5, (index * step + band.len()) as f64 - 0.5);
        Some([top, bottom].into_iter().flat_map(move |y| [[left as f64 - 0.5, y], [right as f64 + 0.5, y]]))
    };
    Ok(lines.chunks(step).enumerate().filter_map(corners).flatten().collect())
}
