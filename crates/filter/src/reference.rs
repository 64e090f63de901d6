//! Filtering in `f64` by plain convolution, one pixel at a time.

use std::f64::consts::TAU;

use ndarray::ArrayView3;
use radonite_device::Result;
use radonite_geometry::{Grid, Scan};
use rayon::prelude::*;
use rustfft::num_complex::Complex64;

use crate::layout::Layout;
use crate::{Filter, Padding, Weighting};

/// What `FilterPlan` should give.
pub struct ReferenceFilter {
    layout: Layout,
    /// One period of the filter's spatial kernel, for each filtered row or for all.
    taps: Vec<Vec<f64>>,
}

impl ReferenceFilter {
    pub fn new(scan: &Scan, grid: &Grid, filter: &Filter) -> Result<Self> {
        Ok(Self::of_layout(Layout::new(scan, grid, filter, &Weighting::default())?))
    }

    /// As `FilterPlan::of_rows`.
    pub fn of_rows(shape: &Scan, filter: &Filter, weights: impl Iterator<Item = f64>) -> Result<Self> {
        Ok(Self::of_layout(Layout::of_rows(shape, filter, weights)?))
    }

    fn of_layout(layout: Layout) -> Self {
        let length = layout.length;
        let taps = |&shift: &f64| {
            let tap = |distance: usize| {
                let (turn, gains) = (
                    Complex64::cis(TAU * (distance as f64 - shift) / length as f64),
                    layout.response.iter().enumerate(),
                );
                gains
                    .rev()
                    .fold(Complex64::ZERO, |sum, (k, gain)| {
                        sum * turn + gain * if 2 * k % length == 0 { 1.0 } else { 2.0 }
                    })
                    .re
            };
            (0..length).map(tap).collect()
        };
        let shifts = if layout.aligns_rows { &layout.axis_shifts[layout.rows.clone()] } else { &[0.0] };
        Self { taps: shifts.par_iter().map(taps).collect(), layout }
    }

    pub fn filtered_scan(&self) -> &Scan {
        &self.layout.filtered
    }

    /// A row of the filtered scan, weighted and padded but not yet filtered.
    pub fn padded_row(&self, projections: ArrayView3<'_, f32>, view: usize, row: usize) -> Vec<f64> {
        let measured = |index: [usize; 3]| f64::from(projections[index]);
        let flattening = self.layout.flattening.as_ref();
        self.padded_row_of(
            &|index| flattening.map_or_else(|| measured(index), |to_flat| to_flat.sample(index, measured)),
            view,
            row,
        )
    }

    /// The same of the pixels that a function gives for each `[view, row, column]` of a flat detector.
    pub fn padded_row_of(&self, pixel: &dyn Fn([usize; 3]) -> f64, view: usize, row: usize) -> Vec<f64> {
        let layout = &self.layout;
        let ([rows, columns], weights, row) = (layout.input, &layout.weights[view], layout.rows.start + row);
        let weighted = |column: usize| {
            let at = (row as f64 + weights.shear * (column as f64 - (columns - 1) as f64 / 2.0))
                .clamp(0.0, (rows - 1) as f64);
            let below = pixel([view, at as usize, column]);
            let above = if at.fract() > 0.0 { pixel([view, at as usize + 1, column]) } else { below };
            let ray = weights.first_ray + column as f64 * weights.per_column + row as f64 * weights.per_row;
            let share = layout.shares.as_ref().map_or(1.0, |shares| layout.share(shares, [view, row, column]).into());
            (below + (above - below) * at.fract()) * weights.moment.dot(&ray) / ray.norm() * share
        };
        let mut padded: Vec<f64> = (0..columns).map(weighted).collect();
        let (first, last) = if layout.padding == Padding::Edge { (padded[0], padded[columns - 1]) } else { (0.0, 0.0) };
        padded.resize(layout.padding_split(), last);
        padded.resize(layout.length, first);
        padded
    }

    /// All columns of a row of the filtered scan.
    pub fn filtered_row(&self, projections: ArrayView3<'_, f32>, view: usize, row: usize) -> Vec<f64> {
        let padded = self.padded_row(projections, view, row);
        (0..self.layout.filtered.shape()[2]).map(|column| self.filtered_pixel(&padded, row, column)).collect()
    }

    /// One column of the filtered scan, from its padded row.
    pub fn filtered_pixel(&self, padded_row: &[f64], row: usize, column: usize) -> f64 {
        let length = self.layout.length;
        let (before, from) = padded_row.split_at((column + length - self.layout.margin) % length);
        from.iter().chain(before).zip(&self.taps[row % self.taps.len()]).map(|(value, tap)| value * tap).sum()
    }
}
