//! Fits the polynomial that makes a sample of one main material even.
//!
//! FBP is linear, so the slice of A·p + B·p² + C·p³ is the same blend of the slices of the three powers. Least squares
//! finds the blend that is 1 in the material and 0 in the air.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array2, Axis, Zip, s};
use radonite_geometry::Setting;

use crate::error::{Result, refuse};
use crate::warning::Warning;

/// The most voxels along a side of the slices that are fitted.
const SIDE: usize = 192;

const ROUNDS: usize = 4;

/// A voxel counts as material or as air if all within this many of it are the same.
const BORDER: usize = 2;

/// How far from 1 or from 0 a voxel may lie and still be taken for material or for air.
const SPREAD: f32 = 0.35;

const FEWEST_VOXELS: usize = 50;

/// By how much a polynomial may raise the longest ray. One that does less or more is evening out two materials.
const GAINS: std::ops::Range<f64> = 0.97..3.0;

/// Material that is still more uneven than this is not one material.
const MOST_MISFIT: f64 = 0.08;

/// The means of blocks, which have less noise.
pub(super) fn coarse(slice: &Array2<f32>) -> Array2<f32> {
    let side = slice.nrows().min(slice.ncols()).div_ceil(SIDE);
    Zip::from(slice.exact_chunks([side; 2])).map_collect(|block| block.mean().unwrap_or(0.0))
}

/// Takes slices of p, of p + p² and of p + p³, which are `width` wide. Gives the terms, of which the first is 1, and the
/// unevenness that is left in the material.
pub(super) fn fit([first, second, third]: [Vec<Array2<f32>>; 3], width: f64) -> Result<(Vec<f32>, f64)> {
    let powers: Vec<[Array2<f32>; 3]> = first
        .into_iter()
        .zip(second)
        .zip(third)
        .map(|((first, second), third)| [first.clone(), second - &first, third - first])
        .collect();
    let sums = |[first, ..]: &[Array2<f32>; 3]| {
        first.sum_axis(Axis(1)).fold(0.0, |most, &sum| f64::from(sum).max(most)) / first.ncols() as f64
    };
    let longest = 1.2 * width * powers.iter().map(sums).fold(0.0, f64::max);
    for degree in [3, 2] {
        let Some((terms, misfit)) = fit_degree(&powers, degree) else { continue };
        let slope = |p: f64| {
            terms.iter().enumerate().map(|(power, term)| (power + 1) as f64 * term * p.powi(power as i32)).sum::<f64>()
        };
        // A polynomial that falls would give two thicknesses one value.
        let slopes: Vec<f64> = (0..=20).map(|step| slope(longest * f64::from(step) / 20.0) / terms[0].abs()).collect();
        if slopes.iter().all(|&slope| slope > 0.5) && GAINS.contains(&(slopes.iter().sum::<f64>() / 21.0)) {
            return Ok((terms.iter().map(|term| ((term / terms[0] * 1e5).round() / 1e5) as f32).collect(), misfit));
        }
    }
    refuse!(
        "{} auto finds no one material that hardens the beam in the middle slices; give its terms, or try some in a sweep",
        Setting("beam_hardening")
    )
}

fn fit_degree(powers: &[[Array2<f32>; 3]], degree: usize) -> Option<(DVector<f64>, f64)> {
    let (mut terms, mut misfit) = (DVector::zeros(degree), 0.0);
    terms[0] = usual_value(powers.iter().flat_map(|[first, ..]| first).copied().collect())?.recip();
    for _ in 0..ROUNDS {
        let (mut normal, mut pull, mut material) =
            (DMatrix::<f64>::zeros(degree, degree), DVector::zeros(degree), Vec::new());
        for slices in powers {
            let blend = terms
                .iter()
                .zip(slices)
                .fold(Array2::<f32>::zeros(slices[0].dim()), |sum, (&term, slice)| sum + slice * term as f32);
            for (at, level) in plain_voxels(&blend) {
                let values = DVector::from_fn(degree, |power, _| f64::from(slices[power][at]));
                normal += &values * values.transpose();
                pull += f64::from(level) * &values;
                material.extend((level == 1.0).then_some(values));
            }
        }
        if material.len() < FEWEST_VOXELS {
            return None;
        }
        terms = normal.try_inverse()? * pull;
        misfit = (material.iter().map(|values| (values.dot(&terms) - 1.0).powi(2)).sum::<f64>()
            / material.len() as f64)
            .sqrt();
    }
    Some((terms, misfit))
}

/// The value below which half of all the attenuation lies. Air and a few dense specks count for little in it.
fn usual_value(mut values: Vec<f32>) -> Option<f64> {
    values.retain(|&value| value > 0.0);
    values.sort_unstable_by(f32::total_cmp);
    let mut left = values.iter().map(|&value| f64::from(value)).sum::<f64>() / 2.0;
    values.into_iter().map(f64::from).find(|value| {
        left -= value;
        left <= 0.0
    })
}

/// The voxels well inside the material or the air, each with the value that it should have.
fn plain_voxels(blend: &Array2<f32>) -> impl Iterator<Item = ([usize; 2], f32)> {
    let (rows, columns) = blend.dim();
    ndarray::indices([rows, columns].map(|count| count.saturating_sub(2 * BORDER))).into_iter().filter_map(
        |(row, column)| {
            let around = blend.slice(s![row..=row + 2 * BORDER, column..=column + 2 * BORDER]);
            let level =
                [0.0, 1.0].into_iter().find(|level| around.iter().all(|value| (value - level).abs() < SPREAD))?;
            Some(([row + BORDER, column + BORDER], level))
        },
    )
}

pub(super) fn doubt(misfit: f64) -> Option<Warning> {
    let message = format!(
        "the sample stays uneven by {:.0}% with the fitted {}, which suits one main material; check it with a sweep",
        100.0 * misfit,
        Setting("beam_hardening")
    );
    (misfit > MOST_MISFIT).then(|| Warning::data("hardening-poor", message))
}
