use std::ops::Range;

use radonite_device::{Error, Result};
use radonite_geometry::{Beam, Grid, Orbit, Scan, Setting, Shadows, View, Warning};

use crate::redundancy::Redundancy;
use crate::weights::{ViewWeights, axis_skew, sheared, tilt_warning, wedges_of};
use crate::{Filter, HalfAcquisition, Padding, Rebinning};

/// What a caller may say beyond the geometry.
#[derive(Debug, Clone, Default)]
pub struct Weighting {
    /// Whether to blend the overlap of an offset detector.
    pub half_acquisition: HalfAcquisition,
    /// For each row, the columns by which its axis lies past the scan's own.
    pub row_center_shifts: Option<Vec<f64>>,
    /// Whether to filter the rows that the grid does not fall on too.
    pub keeps_all_rows: bool,
}

/// All that filtering a scan for a grid takes, on any device.
pub(crate) struct Layout {
    /// What makes the projections, from those of a curved detector.
    pub(crate) flattening: Option<Rebinning>,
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
    /// For each row of the detector, the columns by which the axis lies past its place in the middle row.
    pub(crate) axis_shifts: Vec<f64>,
    /// Whether filtering moves each row by that much, so that the axis ends in one column.
    pub(crate) aligns_rows: bool,
    /// `[view][column]`, in the middle row.
    pub(crate) shares: Option<Vec<f32>>,
    pub(crate) warnings: Vec<Warning>,
}

impl Layout {
    pub(crate) fn new(scan: &Scan, grid: &Grid, filter: &Filter, weighting: &Weighting) -> Result<Self> {
        if scan.detector_radius().is_none() {
            return Self::of_flat(scan, grid, filter, weighting);
        }
        let flat = scan.flattened();
        let mut layout = Self::of_flat(&flat, grid, filter, weighting)?;
        let rows = Shadows::of_voxels(&flat, grid).rows(&(0..grid.shape()[0]));
        let rows = rows.start.min(layout.rows.start)..rows.end.max(layout.rows.end);
        layout.keep_rows(rows.clone())?;
        Ok(Self { flattening: Some(Rebinning::flattening(scan, &flat, &rows)), ..layout })
    }

    /// For rows that have been rebinned, and need only a weight for each view. Only the scan's shape counts.
    pub(crate) fn of_rows(shape: &Scan, filter: &Filter, weights: impl Iterator<Item = f64>) -> Result<Self> {
        let input @ [rows, columns] = shape.detector_shape();
        let length = transform_length(columns, 0);
        Ok(Self {
            flattening: None,
            input,
            rows: 0..rows,
            margin: 0,
            filtered: shape.clone(),
            length,
            padding: filter.padding,
            response: unnormalised_response(filter, length)?,
            weights: weights.map(ViewWeights::even).collect(),
            axis_shifts: vec![0.0; rows],
            aligns_rows: false,
            shares: None,
            warnings: Vec::new(),
        })
    }

    fn of_flat(scan: &Scan, grid: &Grid, filter: &Filter, weighting: &Weighting) -> Result<Self> {
        let orbit = Orbit::fit(scan);
        if wedges_of(scan, &orbit)?.is_some() {
            return Err(Error::unsupported("this method cannot invert a helix; use FBP"));
        }
        let tilt = tilt_warning(scan, &orbit);
        let mut redundancy = Redundancy::new(scan, &orbit, weighting.half_acquisition)?;
        let weights = (0..scan.shape()[0]).map(|view| ViewWeights::new(scan, &orbit, &redundancy, view));
        let weights: Vec<_> = weights.collect::<Result<_>>()?;

        let input = scan.detector_shape();
        let levelled = scan.views().iter().zip(&weights).map(|(view, weights)| sheared(view, weights.shear));
        let levelled = scan.with_views(input, levelled.collect());
        let skew = axis_skew(scan.beam(), &levelled.views()[0], &orbit);
        let mut axis_shifts = axis_shifts(scan, skew, weighting)?;
        let wander = axis_shifts.iter().fold(0.0, |wander, shift| shift.abs().max(wander));
        redundancy.fit_overlap(&levelled, &orbit, wander);
        let evening = redundancy.evening_shift;
        axis_shifts.iter_mut().for_each(|shift| *shift += evening);
        let wander = wander + evening.abs();
        let shares = redundancy.shares(&levelled, &orbit);

        // A roll that every view shares is taken out with the filtering, which leaves the detector upright.
        let is_shared = |view: &View| (axis_skew(scan.beam(), view, &orbit) - skew).abs() < 1e-9;
        let aligns_rows =
            evening != 0.0 || wander > 0.0 && (scan.beam() == Beam::Parallel || levelled.views().iter().all(is_shared));
        let aligned = |view: &View| View {
            detector: view.detector + evening * view.u,
            v: view.v + if aligns_rows { skew } else { 0.0 } * view.u,
            ..*view
        };
        let levelled = scan.with_views(input, levelled.views().iter().map(aligned).collect());
        let room = if aligns_rows { wander.ceil() as usize } else { 0 };
        let rows = if weighting.keeps_all_rows { 0..input[0] } else { Shadows::rows_of_grid(&levelled, grid) };
        if rows.is_empty() {
            return Err(Error::OutsideBeam);
        }
        let [margin, after] = redundancy.margins().map(|margin| margin + room);
        let shape = [rows.len(), margin + input[1] + after];
        let middle_row = (rows.start + rows.end - 1) as f64 / 2.0;
        let middle_column = (shape[1] - 1) as f64 / 2.0 - margin as f64;
        let recentred = |view: &View| View { detector: view.pixel(input, middle_row, middle_column), ..*view };

        let length = transform_length(shape[1] - 2 * room, room);
        let doubts = tilt.into_iter().chain(Warning::source_inside_volume(scan, grid));
        Ok(Self {
            flattening: None,
            input,
            rows,
            margin,
            filtered: scan.with_views(shape, levelled.views().iter().map(recentred).collect()),
            length,
            padding: filter.padding,
            response: unnormalised_response(filter, length)?,
            weights,
            axis_shifts,
            aligns_rows,
            shares,
            warnings: scan.warnings().iter().cloned().chain(doubts).chain(redundancy.warnings(scan, &orbit)).collect(),
        })
    }

    /// For projections that hold only these rows. The weights stay those of the whole scan.
    pub(crate) fn keep_rows(&mut self, rows: Range<usize>) -> Result<()> {
        if let Some(flattening) = self.flattening.take() {
            self.flattening = Some(flattening.of_rows(rows));
            return Ok(());
        } else if rows.start > self.rows.start || !(self.rows.end..=self.input[0]).contains(&rows.end) {
            return Err(Error::Invalid(format!("the volume needs rows {:?}, but was given {rows:?}", self.rows)));
        }
        self.axis_shifts = self.axis_shifts[rows.clone()].to_vec();
        self.input[0] = rows.len();
        self.rows = self.rows.start - rows.start..self.rows.end - rows.start;
        self.weights.iter_mut().for_each(|weights| weights.first_ray += rows.start as f64 * weights.per_row);
        Ok(())
    }

    /// The transpose of its convolution: from filtered rows to whole padded ones, which start `margin` before the detector.
    pub(crate) fn of_transposed_convolution(&self) -> Self {
        let input @ [rows, _] = self.filtered.detector_shape();
        Self {
            flattening: None,
            input,
            rows: 0..rows,
            margin: 0,
            filtered: self.filtered.with_views([rows, self.length], self.filtered.views().into()),
            length: self.length,
            padding: Padding::Zero,
            response: self.response.clone(),
            weights: vec![ViewWeights::even(1.0); self.weights.len()],
            axis_shifts: self.axis_shifts[self.rows.clone()].iter().map(|shift| -shift).collect(),
            aligns_rows: self.aligns_rows,
            shares: None,
            warnings: Vec::new(),
        }
    }

    /// Where the padding that follows the last column meets that which wraps round to precede the first.
    pub(crate) fn padding_split(&self) -> usize {
        (self.length + self.input[1]) / 2
    }

    /// A pixel's share of its line.
    #[inline]
    pub(crate) fn share(&self, shares: &[f32], [view, row, column]: [usize; 3]) -> f32 {
        let columns = self.input[1];
        let at = (column as f64 - self.axis_shifts[row]).clamp(0.0, (columns - 1) as f64);
        let [before, after] =
            [at as usize, (columns - 1).min(at as usize + 1)].map(|column| shares[view * columns + column]);
        before + (after - before) * (at - f64::from(at as u32)) as f32
    }

    pub(crate) fn narrow_response(&self) -> Vec<f32> {
        self.response.iter().map(|&gain| gain as f32).collect()
    }
}

fn unnormalised_response(filter: &Filter, length: usize) -> Result<Vec<f64>> {
    Ok(filter.response(length)?.iter().map(|gain| gain / length as f64).collect())
}

fn axis_shifts(scan: &Scan, skew: f64, weighting: &Weighting) -> Result<Vec<f64>> {
    let [_, rows, columns] = scan.shape();
    let by_roll = (0..rows).map(|row| skew * (row as f64 - (rows - 1) as f64 / 2.0));
    let Some(given) = &weighting.row_center_shifts else { return Ok(by_roll.collect()) };
    let problem = if scan.beam() == Beam::Cone {
        "needs a parallel beam; give a cone its detector_roll".into()
    } else if given.len() != rows {
        format!("needs one value per row ({rows}), but has {}", given.len())
    } else if !given.iter().all(|shift| shift.abs() < columns as f64) {
        format!("must be finite and less than the detector's {columns} columns")
    } else {
        return Ok(by_roll.zip(given).map(|(by_roll, given)| by_roll + given).collect());
    };
    Err(Error::Invalid(format!("{} {problem}", Setting("row_center_shifts"))))
}

/// The shortest quick length at which no filtered column wraps round onto another. The `room` on each side, which rows
/// move into, only shortens the filter's furthest tail, so a little of it does not count.
fn transform_length(columns: usize, room: usize) -> usize {
    let needed = (2 * (columns + if 32 * room > columns { 2 * room } else { 0 })).max(64);
    let power = needed.next_power_of_two();
    [power / 8 * 5, power / 4 * 3].into_iter().find(|&length| length >= needed).unwrap_or(power)
}
