//! A second opinion for half a turn with few rows. Its two ends hold little data, whereas a slice uses every view.

use ndarray::{Array1, Array2, Array3, Axis, s};
use radonite_backprojector::BackprojectionPlan;
use radonite_device::{Array, Device, Error, Precision, Result, Store};
use radonite_filter::{FilterPlan, Window};
use radonite_geometry::{Angle, Detector, Grid, Scan};

use super::reader::Reader;
use super::turn::Turn;
use super::{Center, sharpness};

const MOST_VIEWS: usize = 1024;
const LARGEST_SLICE: usize = 1024;
/// Trial centres either way, a column apart.
pub(super) const REACH: i32 = 5;

/// Moves `center` to where the slice is sharpest, unless the slice's quarters disagree about that.
pub(super) fn refine<E: From<Error>>(
    device: &Device,
    turn: &Turn,
    center: Center,
    reader: &mut Reader<'_, E>,
) -> Result<Center, E> {
    let mut views: Vec<_> = turn.all_views.iter().step_by(turn.all_views.len().div_ceil(MOST_VIEWS)).collect();
    views.sort_unstable_by_key(|view| view.1);
    let mut sinogram = reader.binned(views.iter().map(|view| view.1), turn.rows.clone(), turn.rows.len())?;
    remove_stripes(&mut sinogram);
    let scan = Scan::parallel(Detector::new(1, turn.columns), views.iter().map(|view| Angle::radians(view.0)));
    let sinogram = Array::from_host(device, sinogram.view())?;
    let half = (turn.columns / 3).min(LARGEST_SLICE / 2);
    let mut figures = Vec::new();
    for step in -REACH..=REACH {
        let scan = scan.clone().center(center.column + f64::from(step)).build().map_err(Error::from)?;
        let slice = reconstruct(device, &scan, &sinogram, 2 * half)?;
        let quarters = slice.exact_chunks((half, half)).into_iter();
        figures.push([slice.view()].into_iter().chain(quarters).map(sharpness::of_half_turn).collect::<Vec<_>>());
    }
    let peak_of = |part: usize| peak(&figures.iter().map(|parts| parts[part]).collect::<Vec<_>>());
    let Some(whole) = peak_of(0) else { return Ok(center) };
    let miss = |quarter: usize| peak_of(quarter).map_or(f64::from(REACH), |peak| peak - whole);
    let mut misses = [1, 2, 3, 4].map(|quarter| miss(quarter).abs());
    misses.sort_by(f64::total_cmp);
    // The median spares a quarter with nothing in it. As a standard deviation it is halved, for the mean of four.
    let error_columns = 1.48 * misses[1].midpoint(misses[2]) / 2.0;
    // Four quarters may well agree by chance, so the seam's opinion counts too.
    let error_columns = error_columns.hypot((whole - f64::from(REACH)).abs().min(center.error_columns) / 2.0);
    // The quarters share the sinogram's stripes, which on simulated scans doubles the error that their spread implies.
    let focused =
        Center { column: center.column + whole - f64::from(REACH), error_columns: 2.0 * error_columns, ..center };
    Ok(if focused.error_columns < center.error_columns { focused } else { center })
}

/// Rings are sharpest where their stripes happen to line up, which would draw the centre there.
fn remove_stripes(sinogram: &mut Array3<f32>) {
    const COLUMNS_EACH_SIDE: usize = 6;
    let Some(mean) = sinogram.slice(s![.., 0, ..]).mean_axis(Axis(0)) else { return };
    let about = |column: usize| {
        let reach = COLUMNS_EACH_SIDE.min(column).min(mean.len() - 1 - column);
        mean.slice(s![column - reach..=column + reach]).mean().unwrap_or(0.0)
    };
    *sinogram -= &Array1::from_shape_fn(mean.len(), |column| mean[column] - about(column));
}

/// With a smooth filter, since only noisy scans come here.
fn reconstruct(device: &Device, scan: &Scan, sinogram: &Array, side: usize) -> Result<Array2<f32>> {
    let (grid, views) = (Grid::new([1, side, side], [1.0; 3])?, 0..scan.shape()[0]);
    let filter = FilterPlan::new(device, scan, &grid, &Window::Parzen.into())?;
    let mut filtered = Array::zeros(device, filter.filtered_scan().shape())?;
    filter.apply(views.clone(), sinogram.view(), filtered.view_mut())?;
    let mut slice = Array::zeros(device, grid.shape())?;
    let backprojection = BackprojectionPlan::new(device, filter.filtered_scan(), &grid, Precision::Exact)?;
    backprojection.apply_views(views, filtered.view(), slice.view_mut(), Store::Set)?;
    Ok(slice.to_host()?.slice_move(s![0, .., ..]))
}

/// The fractional index of the largest figure, unless that is the first or the last.
fn peak(figures: &[f64]) -> Option<f64> {
    let top = (0..figures.len()).max_by(|&a, &b| figures[a].total_cmp(&figures[b]))?;
    let (before, after) = (figures.get(top.checked_sub(1)?)?, figures.get(top + 1)?);
    Some(top as f64 + 0.5 * (after - before) / (2.0 * figures[top] - before - after))
}
