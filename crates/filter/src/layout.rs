use std::ops::Range;

use radonite_device::{Error, Result};
use radonite_geometry::{Grid, Orbit, Scan, View, Warning};

use crate::redundancy::Redundancy;
use crate::weights::{ViewWeights, check_orbit, sheared};
use crate::{Filter, Padding};

/// All that filtering a scan for a grid takes, on any device.
pub(crate) struct Layout {
    /// `[rows, columns]` of the projections.
    pub(crate) input: [usize; 2],
    /// The rows that the grid's voxels fall on.
    pub(crate) rows: Range<usize>,
    /// Columns of the filtered rows that lie before the detector's first.
    pub(crate) margin: usize,
    /// The geometry of the filtered projections.
    pub(crate) filtered: Scan,
    /// The transform's length.
    pub(crate) length: usize,
    pub(crate) padding: Padding,
    /// The gain at each frequency, over `length` since the transforms are not normalised.
    pub(crate) response: Vec<f64>,
    pub(crate) weights: Vec<ViewWeights>,
    /// `[view][column]`.
    pub(crate) shares: Option<Vec<f32>>,
    pub(crate) warnings: Vec<Warning>,
}

impl Layout {
    pub(crate) fn new(scan: &Scan, grid: &Grid, filter: &Filter) -> Result<Self> {
        let orbit = Orbit::fit(scan);
        let tilt = check_orbit(scan, &orbit)?;
        let redundancy = Redundancy::new(scan, &orbit)?;
        let weights = (0..scan.shape()[0]).map(|view| ViewWeights::new(scan, &orbit, &redundancy, view));
        let weights: Vec<_> = weights.collect::<Result<_>>()?;

        let input = scan.detector_shape();
        let levelled = scan.views().iter().zip(&weights).map(|(view, weights)| sheared(view, weights.shear));
        let levelled = scan.with_views(input, levelled.collect());
        let (rows, [margin, after]) = (seen_rows(&levelled, grid)?, redundancy.margins());
        let shape = [rows.len(), margin + input[1] + after];
        let middle_row = (rows.start + rows.end - 1) as f64 / 2.0;
        let middle_column = (shape[1] - 1) as f64 / 2.0 - margin as f64;
        let recentred = |view: &View| View { detector: view.pixel(input, middle_row, middle_column), ..*view };

        let length = transform_length(shape[1]);
        Ok(Self {
            input,
            rows,
            margin,
            filtered: scan.with_views(shape, levelled.views().iter().map(recentred).collect()),
            length,
            padding: filter.padding,
            response: filter.response(length)?.iter().map(|gain| gain / length as f64).collect(),
            weights,
            shares: redundancy.shares(&levelled, &orbit),
            warnings: scan.warnings().iter().cloned().chain(tilt).chain(redundancy.warnings(scan, &orbit)).collect(),
        })
    }

    /// Where the padding that follows the last column meets that which wraps round to precede the first.
    pub(crate) fn padding_split(&self) -> usize {
        (self.length + self.input[1]) / 2
    }

    pub(crate) fn narrow_response(&self) -> Vec<f32> {
        self.response.iter().map(|&gain| gain as f32).collect()
    }
}

/// The shortest quick length at which no filtered column wraps round onto another.
fn transform_length(columns: usize) -> usize {
    let needed = (2 * columns).max(64);
    let power = needed.next_power_of_two();
    [power / 8 * 5, power / 4 * 3].into_iter().find(|&length| length >= needed).unwrap_or(power)
}

fn seen_rows(scan: &Scan, grid: &Grid) -> Result<Range<usize>> {
    const ON_ROW: f64 = 1e-6;
    let all = 0..scan.shape()[1];
    let (mut low, mut high) = (f64::MAX, f64::MIN);
    for [_, row, depth] in scan.voxel_maps(grid).iter().flat_map(|map| map.corners(grid.shape())) {
        if depth <= 0.0 {
            return Ok(all);
        }
        (low, high) = (low.min(row), high.max(row));
    }
    let seen = (low + ON_ROW).floor() as usize..all.end.min(((high - ON_ROW).ceil() + 1.0) as usize);
    if seen.is_empty() {
        return Err(Error::Invalid(format!(
            "the volume lies outside the beam: it falls on rows {low:.1} to {high:.1} of a detector with {}; check \
             central_row and the volume's position",
            all.end
        )));
    }
    Ok(seen)
}
