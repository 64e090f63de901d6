//! The small part of a scan on which MBIR makes its choices.

use std::ops::Range;

use radonite_device::{Device, Error};
use radonite_geometry::{Grid, Scan, Shadows};
use radonite_projector::ProjectorModel;

use super::search::HELD_OUT;

/// The slices of a band whose rays stay in them. Other rays add slices of their own, so they start from half as many.
const THICKNESS: usize = 8;

/// A band with no more slices than this is always searched, and so is one with no more voxels times views than this.
const FEW_SLICES: usize = 24;
const FEW_UPDATES: usize = 1 << 28;

/// Some views and rows, and all the slices that their rays cross.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "the type's own text names them")]
pub struct Band {
    pub views: Range<usize>,
    pub rows: Range<usize>,
    pub slices: Range<usize>,
    /// Those of the slices whose rays it has all of.
    pub core: Range<usize>,
    /// If not, a search would cost too much, and the band only shows the noise: its rays cross further slices.
    pub is_searched: bool,
    pub model: ProjectorModel,
}

impl Band {
    /// The thinnest band that holds a fair part of the sample. `sum_of` adds up a view's row.
    pub fn find<E: From<Error>>(
        device: &Device,
        scan: &Scan,
        grid: &Grid,
        sum_of: &dyn Fn(usize, usize) -> Result<f64, E>,
    ) -> Result<Self, E> {
        let own_rows = device.in_threads(|| Shadows::one_to_one(scan, grid));
        let (is_separable, [slices, height, width]) = (own_rows.is_some(), grid.shape());
        let shadows = own_rows.unwrap_or_else(|| device.in_threads(|| Shadows::of_rays(scan, grid, 1.0)));
        let mut cores = Vec::new();
        for core in candidates(&shadows, slices, if is_separable { THICKNESS } else { THICKNESS / 2 }) {
            let (views, rows) = (shadows.views(&core), shadows.rows(&core));
            let few_views = [1, 3, 5, 7].map(|eighths| views.start + eighths * views.len() / 8);
            let sums = few_views.into_iter().map(|view| sum_of(view, rows.start + rows.len() / 2));
            cores.push((sums.sum::<Result<f64, E>>()?.abs(), core));
        }
        let most = cores.iter().map(|(sum, _)| *sum).fold(0.0, f64::max);
        let core = &cores.iter().find(|(sum, _)| *sum >= 0.5 * most).or(cores.first()).ok_or(Error::OutsideBeam)?.1;

        let (views, rows) = (shadows.views(core), shadows.rows(core));
        let crossed = if is_separable {
            core.clone()
        } else {
            device.in_threads(|| Shadows::of_rays(&scan.window(views.clone(), &rows), grid, 1.0)).slices_in_beam()
        };
        let crossed = crossed.start.min(core.start)..crossed.end.max(core.end);
        let is_small = crossed.len() <= FEW_SLICES.max(slices / 6)
            || (crossed.len() * height * width).saturating_mul(views.len()) <= FEW_UPDATES;
        // Planes would reach further slices.
        let model = match ProjectorModel::Auto.chosen(scan, grid, 1, 1) {
            ProjectorModel::Fourier if is_separable => ProjectorModel::Fourier,
            _ => ProjectorModel::Joseph,
        };
        if is_small && views.len() >= 2 * HELD_OUT {
            return Ok(Self { views, rows, slices: crossed, core: core.clone(), is_searched: true, model });
        }
        let first = rows.start + rows.len().saturating_sub(THICKNESS) / 2;
        Ok(Self {
            views,
            rows: first..rows.end.min(first + THICKNESS),
            slices: core.clone(),
            core: core.clone(),
            is_searched: false,
            model,
        })
    }
}

/// The slab that falls on the fewest rows, and some at even heights; the thinnest shadows first, and then the most central.
fn candidates(shadows: &Shadows, slices: usize, thickness: usize) -> Vec<Range<usize>> {
    let (thickness, in_beam) = (thickness.min(slices), shadows.slices_in_beam());
    let around = |slice: usize| {
        let first = slice.saturating_sub(thickness / 2).min(slices - thickness);
        first..first + thickness
    };
    // The detector's edges cut shadows short, which must not count in their favour.
    let order = |core: &Range<usize>| (shadows.spread(core).round() as usize, (core.start + core.end).abs_diff(slices));
    let thinnest = in_beam.clone().map(around).min_by_key(order);
    let even = (1..8).map(|eighths| around(in_beam.start + eighths * in_beam.len() / 8));
    let mut cores: Vec<_> = thinnest.into_iter().chain(even).filter(|core| !shadows.views(core).is_empty()).collect();
    cores.sort_by_key(order);
    cores.dedup();
    cores
}
