//! Each view's own shift: it is registered with the projection of a reconstruction, again and again.

use nalgebra::{DMatrix, DVector, Matrix2, Vector2};
use ndarray::{ArrayView2, ArrayView3, Axis, s};
use radonite_device::Result;
use radonite_geometry::{CircularScan, Vector};
use rayon::prelude::*;

use super::level::{Level, Treatment, looked_at};
use super::parameter::FEWEST_ROWS;
use super::{Parameter, filters};

const ITERATIONS: usize = 10;

/// The steps that each new one is blended from. Shifts that vary slowly would otherwise take hundreds.
const REMEMBERED: usize = 6;

/// In a level's pixels.
const SETTLED: f64 = 0.002;

/// How far the views were moved, as root mean squares of `[rows, columns]`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shifts {
    /// All in all.
    pub size: [f64; 2],
    /// At the finest level, which is more than the error that it leaves.
    pub last_change: [f64; 2],
}

/// By its outline if the sample has air on both sides, and else by its detail.
pub(super) fn treatment(views: ArrayView3<'_, f32>) -> Treatment {
    const QUIET: f32 = 0.2;
    const FAINT: f32 = 0.1;
    let steps =
        (&views.slice(s![.., .., 1..]) - &views.slice(s![.., .., ..-1])).pow2().sum_axis(Axis(0)).sum_axis(Axis(0));
    let is_quiet = |step: f32| step < QUIET * steps.mean().unwrap_or(0.0);
    // A rod that leaves through a side is as even there as air.
    let profile = views.sum_axis(Axis(0)).sum_axis(Axis(0));
    let (least, most) = profile.fold((f32::MAX, f32::MIN), |(least, most), &sum| (least.min(sum), most.max(sum)));
    let is_air = |step: f32, sum: f32| is_quiet(step) && sum - least < FAINT * (most - least);
    if is_air(steps[0], profile[0]) && is_air(steps[steps.len() - 1], profile[steps.len()]) {
        Treatment::ShiftsByOutline
    } else {
        Treatment::ShiftsByDetail
    }
}

/// With `keeps_center`, it does not move all the views alike.
pub(super) fn align(level: &Level<'_>, scan: &mut CircularScan, keeps_center: bool) -> Result<Shifts> {
    let (start, moves) = (scan.clone(), rigid_moves(level, scan)?);
    let (measured, mut shifts) = (level.band_of(&level.measured)?, DVector::zeros(moves.nrows()));
    let mut history: Vec<[DVector<f64>; 2]> = Vec::new();
    for _ in 0..ITERATIONS {
        let rest = level.unexplained(&shifted(level, &start, &shifts), 2)?;
        let views = measured.outer_iter().into_par_iter().zip(rest.outer_iter());
        let steps: Vec<_> = level
            .calibrator
            .device
            .in_threads(|| views.map(|(measured, rest)| register(level, measured, rest)).collect());
        let step = without_rigid_moves(&moves, DVector::from_column_slice(steps.as_flattened()), keeps_center);
        let is_settled = step.norm() < SETTLED * (step.len() as f64).sqrt();
        history.push([shifts, step]);
        shifts = blended(&history[history.len().saturating_sub(REMEMBERED)..]);
        if is_settled {
            break;
        }
    }
    *scan = shifted(level, &start, &shifts);

    // What all the views share belongs to the centre.
    let mean = |list: &[f64]| level.views.iter().map(|&view| list[view]).sum::<f64>() / level.views.len() as f64;
    let shared = scan.center_shifts.as_deref().map_or(0.0, mean);
    *scan = Parameter::Center.moved(scan, shared);
    scan.center_shifts.iter_mut().for_each(|list| level.views.iter().for_each(|&view| list[view] -= shared));
    let size = |list: &Option<Vec<f64>>| {
        list.as_ref().map_or(0.0, |list| mean(&list.iter().map(|shift| shift * shift).collect::<Vec<_>>()).sqrt())
    };
    let change = |axis: usize| {
        shifts.iter().skip(axis).step_by(2).fold(0.0, |sum: f64, shift| sum.hypot(*shift)) * level.bin[axis] as f64
    };
    Ok(Shifts {
        size: [size(&scan.central_row_shifts), size(&scan.center_shifts)],
        last_change: [0, 1].map(|axis| change(axis) / (level.views.len() as f64).sqrt()),
    })
}

/// With each of the level's views moved by a further `[rows, columns]` of its pixels.
fn shifted(level: &Level<'_>, scan: &CircularScan, shifts: &DVector<f64>) -> CircularScan {
    let (mut scan, count) = (scan.clone(), scan.angles.len());
    let has_rows = scan.detector.shape[0] >= FEWEST_ROWS;
    for (axis, list) in
        [&mut scan.central_row_shifts, &mut scan.center_shifts].into_iter().enumerate().skip((!has_rows).into())
    {
        let list = list.get_or_insert_with(|| vec![0.0; count]);
        for (place, &view) in level.views.iter().enumerate() {
            list[view] += shifts[2 * place + axis] * level.bin[axis] as f64;
        }
    }
    scan
}

/// The `[rows, columns]`, up to one of each, by which a view lies past the projection that left this `rest` of it.
fn register(level: &Level<'_>, measured: ArrayView2<'_, f32>, rest: ArrayView2<'_, f32>) -> [f64; 2] {
    let (projected, has_rows) = (&measured - &rest, measured.nrows() >= FEWEST_ROWS);
    let (mut normal, mut pull) = (Matrix2::<f64>::zeros(), Vector2::zeros());
    for ((row, column), &weight) in level.window.indexed_iter().filter(|(_, weight)| **weight > 0.0) {
        let [down, along] = filters::slopes(projected.view(), [row, column]).map(|slope| f64::from(weight * slope));
        let slope = Vector2::new(if has_rows { down } else { 0.0 }, along);
        normal += slope * slope.transpose();
        pull -= slope * f64::from(weight * rest[[row, column]]);
    }
    // A sample that is the same all along the axis must not slide along it.
    let steadied = normal + Matrix2::identity() * 0.01 * normal.trace();
    steadied.try_inverse().map_or([0.0; 2], |inverse| (inverse * pull).map(|step| step.clamp(-1.0, 1.0)).into())
}

/// The shifts that moving the sample along x, y and z would make, and last those of another centre.
fn rigid_moves(level: &Level<'_>, scan: &CircularScan) -> Result<DMatrix<f64>> {
    let scan = level.scan(scan)?;
    let mut moves = DMatrix::zeros(2 * level.views.len(), 4);
    for (place, view) in scan.views().iter().enumerate() {
        let (point, step) = (looked_at(&scan, view), 1e-3 * view.u.norm() * scan.scale_at(view, Vector::zeros()));
        for axis in 0..3 {
            let [before, after] = [point, point + Vector::ith(axis, step)].map(|point| scan.locate(view, point));
            moves[(2 * place, axis)] = 1e3 * (after[1] - before[1]);
            moves[(2 * place + 1, axis)] = 1e3 * (after[0] - before[0]);
        }
        moves[(2 * place + 1, 3)] = 1.0;
    }
    Ok(moves)
}

/// No data can tell those from a sample that lay elsewhere.
fn without_rigid_moves(moves: &DMatrix<f64>, shifts: DVector<f64>, keeps_center: bool) -> DVector<f64> {
    let mut amounts = least_squares(moves, &shifts);
    if !keeps_center {
        amounts[3] = 0.0;
    }
    shifts - moves * amounts
}

/// Anderson's mixing: the blend of the earlier shifts whose step is least, moved by that step.
fn blended(history: &[[DVector<f64>; 2]]) -> DVector<f64> {
    let [shifts, step] = &history[history.len() - 1];
    let changes = |which: usize| {
        DMatrix::from_fn(step.len(), history.len() - 1, |row, pair| {
            history[pair + 1][which][row] - history[pair][which][row]
        })
    };
    let (of_shifts, of_steps) = (changes(0), changes(1));
    let correction = (of_shifts + &of_steps) * least_squares(&of_steps, step);
    shifts + step - correction.map(|pixels| pixels.clamp(-1.0, 1.0))
}

fn least_squares(columns: &DMatrix<f64>, values: &DVector<f64>) -> DVector<f64> {
    let (normal, count) = (columns.tr_mul(columns), columns.ncols());
    let steadied = &normal + DMatrix::identity(count, count) * 1e-6 * normal.trace();
    steadied.try_inverse().map_or(DVector::zeros(count), |inverse| inverse * columns.tr_mul(values))
}
