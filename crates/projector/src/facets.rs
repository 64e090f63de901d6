//! A curved detector as narrow flat ones side by side, which every model and kernel can take.

use std::borrow::Cow;
use std::ops::Range;

use radonite_device::{Array, ArrayMut, ArrayRef, Device, Result, Scratch, Store, Transfer};
use radonite_geometry::{Beam, Scan, View};

/// No ray of a facet lies further than about this many pixels from the cylinder's.
const MOST_ERROR: f64 = 0.01;

/// How each view is divided. The last facet may reach past the detector.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Facets {
    pub(crate) count: usize,
    pub(crate) width: usize,
    columns: usize,
}

impl Facets {
    /// `None` if the detector is flat.
    pub(crate) fn of(scan: &Scan) -> Option<Self> {
        let (radius, shape @ [rows, columns]) = (scan.detector_radius()?, scan.detector_shape());
        // A ray that is not square to the surface is moved by the facet's distance from it, times its tangent.
        let tangents = |view: &View| {
            [[0, 0], [0, columns - 1], [rows - 1, 0], [rows - 1, columns - 1]].map(|[row, column]| {
                let corner = view.centred_on(shape, row as f64, column as f64);
                let ray = corner.detector - view.source;
                let ray = ray / ray.dot(&corner.normal(Beam::Cone));
                [corner.v, corner.u]
                    .map(|step| ray.dot(&step).abs() / step.norm_squared())
                    .into_iter()
                    .fold(0.0, f64::max)
            })
        };
        let pixels_per_distance = scan.views().iter().flat_map(tangents).fold(0.0, f64::max);
        let pixel = scan.views()[0].u.norm();
        let error = |count: usize| {
            let half = pixel * (columns.div_ceil(count) - 1) as f64 / 2.0;
            half * half / (4.0 * radius) * (pixels_per_distance + half / (radius * pixel))
        };
        let width = columns.div_ceil((1..columns).find(|&count| error(count) <= MOST_ERROR).unwrap_or(columns));
        Some(Self { count: columns.div_ceil(width), width, columns })
    }

    /// The scan with a view for each facet of each of its own, or as it is without any.
    pub(crate) fn scan(facets: Option<Self>, curved: &Scan) -> Cow<'_, Scan> {
        let Some(Self { count, width, columns }) = facets else { return Cow::Borrowed(curved) };
        // The chord through these two places strays as far outside the arc as inside it.
        let reach = ((width - 1) as f64 / 8f64.sqrt()).max(0.01);
        let facet = |view: &View, index: usize| {
            let middle = (index * width) as f64 + (width as f64 - columns as f64) / 2.0;
            let [first, last] = [middle - reach, middle + reach].map(|column| view.moved_by(0.0, column).detector);
            View::new([view.source, (first + last) / 2.0, (last - first) / (2.0 * reach), view.v])
        };
        let views = curved.views().iter().flat_map(|view| (0..count).map(move |index| facet(view, index)));
        Cow::Owned(curved.with_views([curved.shape()[1], width], views.collect()))
    }

    /// Those of that scan that make up these views.
    pub(crate) fn views(&self, views: &[usize]) -> Vec<usize> {
        views.iter().flat_map(|view| view * self.count..(view + 1) * self.count).collect()
    }

    /// For each facet, its columns and its first row in an array that has a view's facets one above another.
    fn pieces(&self, rows: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        (0..self.count).map(move |index| (index * self.width..self.columns.min((index + 1) * self.width), index * rows))
    }
}

/// Carries projections between a curved detector and its facets. Clones share their working memory.
#[derive(Clone)]
pub(crate) struct Faceting {
    pub(crate) device: Device,
    pub(crate) facets: Facets,
    pub(crate) scratch: Scratch<Array>,
}

impl Faceting {
    /// Has `work` overwrite the facets' projections, and stores them.
    pub(crate) fn store(
        &self,
        projections: ArrayMut<'_>,
        store: Store,
        work: impl FnOnce(ArrayMut<'_>) -> Result<()>,
    ) -> Result<()> {
        let ([views, rows, _], Facets { count, width, .. }) = (projections.shape(), self.facets);
        self.device.with_output(projections, store, |mut projections| {
            self.with_scratch([views, count * rows, width], |mut stacked| {
                work(stacked.view_mut().reshaped([views * count, rows, width]))?;
                self.facets.pieces(rows).try_for_each(|(columns, row)| {
                    let piece = Transfer {
                        shape: [views, rows, columns.len()],
                        from: [0, row, 0],
                        to: [0, 0, columns.start],
                        store,
                    };
                    self.device.transfer(stacked.view(), projections.view_mut(), piece)
                })
            })
        })
    }

    /// Hands `work` the facets' projections.
    pub(crate) fn read(&self, projections: ArrayRef<'_>, work: impl FnOnce(ArrayRef<'_>) -> Result<()>) -> Result<()> {
        let ([views, rows, _], Facets { count, width, .. }) = (projections.shape(), self.facets);
        self.with_scratch([views, count * rows, width], |mut stacked| {
            self.device.prepare_to_add(stacked.view_mut(), Store::Set)?;
            self.device.with_input(projections, |projections| {
                self.facets.pieces(rows).try_for_each(|(columns, row)| {
                    let shape = [views, rows, columns.len()];
                    let piece = Transfer { shape, from: [0, 0, columns.start], to: [0, row, 0], store: Store::Set };
                    self.device.transfer(projections, stacked.view_mut(), piece)
                })
            })?;
            work(stacked.reshaped([views * count, rows, width]).view())
        })
    }

    fn with_scratch(&self, shape: [usize; 3], work: impl FnOnce(ArrayMut<'_>) -> Result<()>) -> Result<()> {
        let allocate = |shape| Array::zeros_for(&self.device, "the projections on a curved detector's facets", shape);
        let mut scratch = self.scratch.take(|| allocate(shape))?;
        if scratch.shape()[0] < shape[0] {
            // The smaller one goes first.
            *scratch = allocate([0; 3])?;
            *scratch = allocate(shape)?;
        }
        work(scratch.view_mut().part(0..shape[0]))
    }
}
