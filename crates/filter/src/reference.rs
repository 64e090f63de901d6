//! Filtering in `f64` by plain convolution, one pixel at a time.

use std::f64::consts::TAU;

use ndarray::ArrayView3;
use radonite_device::Result;
use radonite_geometry::{Grid, Scan};

use crate::layout::Layout;
use crate::{Filter, Padding};

/// What `FilterPlan` should give.
pub struct ReferenceFilter {
    layout: Layout,
    /// One period of the filter's spatial kernel.
    taps: Vec<f64>,
}

impl ReferenceFilter {
    pub fn new(scan: &Scan, grid: &Grid, filter: &Filter) -> Result<Self> {
        let layout = Layout::new(scan, grid, filter)?;
        let length = layout.length;
        let cosines: Vec<f64> = (0..length).map(|step| (TAU * step as f64 / length as f64).cos()).collect();
        let tap = |distance: usize| {
            (0..length).map(|k| layout.response[k.min(length - k)] * cosines[k * distance % length]).sum()
        };
        Ok(Self { taps: (0..length).map(tap).collect(), layout })
    }

    pub fn filtered_scan(&self) -> &Scan {
        &self.layout.filtered
    }

    /// A row of the filtered scan, weighted and padded but not yet filtered.
    pub fn padded_row(&self, projections: ArrayView3<'_, f32>, view: usize, row: usize) -> Vec<f64> {
        let layout = &self.layout;
        let ([rows, columns], weights, row) = (layout.input, &layout.weights[view], layout.rows.start + row);
        let weighted = |column: usize| {
            let at = (row as f64 + weights.shear * (column as f64 - (columns - 1) as f64 / 2.0))
                .clamp(0.0, (rows - 1) as f64);
            let [below, above] =
                [at.floor(), at.ceil()].map(|row| f64::from(projections[[view, row as usize, column]]));
            let ray = weights.first_ray + column as f64 * weights.per_column + row as f64 * weights.per_row;
            let share = layout.shares.as_ref().map_or(1.0, |shares| shares[view * columns + column].into());
            (below + (above - below) * at.fract()) * weights.moment.dot(&ray) / ray.norm() * share
        };
        let mut padded: Vec<f64> = (0..columns).map(weighted).collect();
        let (first, last) = if layout.padding == Padding::Edge { (padded[0], padded[columns - 1]) } else { (0.0, 0.0) };
        padded.resize(layout.padding_split(), last);
        padded.resize(layout.length, first);
        padded
    }

    /// One column of the filtered scan, from its padded row.
    pub fn filtered_pixel(&self, padded_row: &[f64], column: usize) -> f64 {
        let length = self.layout.length;
        let (before, from) = padded_row.split_at((column + length - self.layout.margin) % length);
        from.iter().chain(before).zip(&self.taps).map(|(value, tap)| value * tap).sum()
    }
}
