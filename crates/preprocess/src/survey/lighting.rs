//! The flats and the dark of the rows that are surveyed.

use std::ops::Range;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, CowArray, Ix2, Zip};

use super::quantile;
use crate::Corrections;

/// Of the flat's usual brightness: dimmer pixels lie outside the beam.
const DIMMEST_SHARE: f32 = 0.05;
/// A view with no beam is taken to transmit this much.
const LEAST_TRANSMISSION: f32 = 1e-4;

/// Turns some rows of frames into line integrals. The default takes them as they are.
#[derive(Default)]
pub struct Lighting {
    dark: Array2<f32>,
    /// Each flat less the dark, which is NaN outside the beam, after its place among the views.
    spans: Vec<(f64, Array2<f32>)>,
}

/// The lighting of one view, if it has any.
pub(super) struct Lit<'a>(Option<(ArrayView2<'a, f32>, CowArray<'a, f32, Ix2>)>);

impl Lighting {
    /// The flats rise by their place, and are multiplied by `scale` once the dark is taken off.
    pub fn new(flats: impl IntoIterator<Item = (f64, Array2<f32>)>, dark: Array2<f32>, scale: f32) -> Self {
        let span = |(place, flat): (f64, Array2<f32>)| {
            let span = (flat - &dark) * scale;
            let dimmest = DIMMEST_SHARE * quantile(span.iter().copied(), 0.9).max(0.0);
            (place, span.mapv(|span| if span > dimmest && span.is_finite() { span } else { f32::NAN }))
        };
        Self { spans: flats.into_iter().map(span).collect(), dark }
    }

    /// That of these rows by the corrections' own flats, if they have any.
    pub fn of_corrections(corrections: &Corrections, rows: &[usize]) -> Option<Self> {
        let flats = corrections.flats.as_ref()?;
        let groups = flats.groups.iter().map(|(place, flat)| (*place, flat.select(Axis(0), rows)));
        Some(Self::new(groups, flats.dark.select(Axis(0), rows), 1.0))
    }

    /// Whether the frames are intensities.
    pub fn has_flats(&self) -> bool {
        !self.spans.is_empty()
    }

    /// Whether any pixel lies in the beam.
    pub fn has_beam(&self) -> bool {
        self.spans.iter().all(|(_, span)| span.iter().any(|span| span.is_finite()))
    }

    pub(super) fn of_view(&self, view: usize) -> Lit<'_> {
        let index = self.spans.partition_point(|(place, _)| *place <= view as f64).saturating_sub(1);
        let span = |(place, before): &'_ (f64, Array2<f32>)| match self.spans.get(index + 1) {
            Some((next, after)) if view as f64 > *place => {
                let share = ((view as f64 - place) / (next - place)) as f32;
                Some(Zip::from(before).and(after).map_collect(|before, after| before + share * (after - before)))
            }
            _ => None,
        };
        Lit(self.spans.get(index).map(|own| (self.dark.view(), span(own).map_or(own.1.view().into(), CowArray::from))))
    }

    /// One of a view's rows as line integrals. A pixel with no valid value takes its neighbour's.
    pub fn line_integrals(&self, view: usize, row: usize, counts: ArrayView1<'_, f32>) -> Vec<f32> {
        let (lit, counts) = (self.of_view(view), counts.to_vec());
        let mut values = lit.mean_of_cells(row, &counts, (0..counts.len()).map(|column| column..column + 1));
        let mut last = values.iter().copied().find(|value| value.is_finite()).unwrap_or(0.0);
        for value in &mut values {
            last = if value.is_finite() { *value } else { last };
            *value = last;
        }
        values
    }
}

impl Lit<'_> {
    /// The line integral of each run of columns; NaN where none is valid.
    pub(super) fn mean_of_cells(
        &self,
        row: usize,
        counts: &[f32],
        cells: impl Iterator<Item = Range<usize>>,
    ) -> Vec<f32> {
        let Some((dark, span)) = &self.0 else {
            return cells.map(|cell| ratio(counts[cell].iter().map(|&value| (value, 1.0)))).collect();
        };
        let (dark, span) = (dark.row(row), span.row(row));
        let (dark, span) = (dark.as_standard_layout(), span.as_standard_layout());
        let (dark, span) = dark.as_slice().zip(span.as_slice()).expect("the layout is standard");
        let line_integral = |cell: Range<usize>| {
            let pixels = counts[cell.clone()].iter().zip(&dark[cell.clone()]).zip(&span[cell]);
            let transmission = ratio(pixels.map(|((count, dark), &span)| (count - dark, span)));
            if transmission < LEAST_TRANSMISSION { -LEAST_TRANSMISSION.ln() } else { -transmission.ln() }
        };
        cells.map(line_integral).collect()
    }
}

/// The sum of the firsts over that of the seconds, of the pairs that are finite.
fn ratio(pairs: impl Iterator<Item = (f32, f32)>) -> f32 {
    let valid = pairs.filter(|(first, second)| (first + second).is_finite());
    let (above, below) = valid.fold((0.0, 0.0), |sums, pair| (sums.0 + pair.0, sums.1 + pair.1));
    above / below
}
