//! The axis of a parallel beam over less than half a turn, from the centres of mass of its slices.
//!
//! No ray is measured twice there, so a reconstruction explains the views almost as well about a wrong axis, or with
//! shifts that vary slowly. But each slice's centre of mass must swing about the true axis.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use nalgebra::Matrix3;
use radonite_device::Result;
use radonite_geometry::{Beam, CircularScan, Vector, extremes};

use super::level::Level;
use super::parameter::FEWEST_ROWS;
use super::{Finding, Parameter};

/// A view shows a slice if it has this share of the slice's width, and a slice counts if this share of the views show it.
const MOSTLY: f64 = 0.9;

/// Of the heaviest slice's.
const LEAST_MASS: f64 = 0.1;

/// Shifts are taken from the centres of mass where they vary over more than this many radians.
const SLOW: f64 = 0.15;

/// Whether they are all that fixes its axis.
pub(super) fn are_needed(scan: &CircularScan) -> bool {
    let [least, most] = extremes(scan.angles.iter().map(|angle| angle.to_radians()));
    let span = most - least;
    scan.beam == Beam::Parallel && scan.tilt.to_degrees() == 0.0 && scan.rise_per_turn == 0.0 && span < 0.94 * PI
}

/// A slice's centre of mass in one view.
struct Sighting {
    view: usize,
    /// 1, and the cosine and the sine of the view's angle.
    terms: Vector,
    lateral: f64,
    weight: f64,
}

/// A slice's centres of mass, as a constant, a cosine and a sine.
struct Swing {
    height: f64,
    sightings: Vec<Sighting>,
    factors: Vector,
    /// Of the constant.
    weight: f64,
}

fn swings(level: &Level<'_>, scan: &CircularScan) -> Result<Vec<Swing>> {
    let (images, own) = (level.measured.to_host()?, level.scan(scan)?);
    let (shape, row_height) = (own.detector_shape(), own.views()[0].v.norm());
    let (first_height, mut slices) =
        (own.views()[0].pixel(shape, 0.0, (shape[1] - 1) as f64 / 2.0).z, BTreeMap::<i64, Vec<Sighting>>::new());
    for (index, (view, image)) in own.views().iter().zip(images.outer_iter()).enumerate() {
        // A rolled row crosses several slices. Each gathers its pixels, their mass and their moment.
        let (across, mut sums) = (Vector::z().cross(&view.source), BTreeMap::<i64, Vector>::new());
        for ((row, column), &value) in image.indexed_iter() {
            let point = view.pixel(shape, row as f64, column as f64);
            let (at, parts) = (
                (point.z - first_height) / row_height,
                Vector::new(1.0, value.into(), f64::from(value) * point.dot(&across)),
            );
            for slice in [at.floor(), at.floor() + 1.0] {
                *sums.entry(slice as i64).or_default() += (1.0 - (at - slice).abs()) * parts;
            }
        }
        let least = LEAST_MASS * sums.values().fold(0.0, |most, sum| sum.y.max(most));
        for (slice, sum) in sums.into_iter().filter(|(_, sum)| sum.x >= MOSTLY * shape[1] as f64 && sum.y > least) {
            let terms = Vector::new(1.0, across.x, across.y);
            slices.entry(slice).or_default().push(Sighting {
                view: index,
                terms,
                lateral: sum.z / sum.y,
                weight: sum.y * sum.y,
            });
        }
    }
    let fitted = |(slice, sightings): (i64, Vec<Sighting>)| {
        let normal: Matrix3<f64> = sightings.iter().map(|own| own.weight * own.terms * own.terms.transpose()).sum();
        let inverse = normal.try_inverse().filter(|_| sightings.len() as f64 >= MOSTLY * own.views().len() as f64)?;
        let factors = inverse * sightings.iter().map(|own| own.weight * own.lateral * own.terms).sum::<Vector>();
        Some(Swing {
            height: first_height + slice as f64 * row_height,
            sightings,
            factors,
            weight: inverse[(0, 0)].recip(),
        })
    };
    Ok(slices.into_iter().filter_map(fitted).collect())
}

/// Sets the centre, the roll if the sample is tall enough to show it, and the slow part of any shifts that are sought.
/// The level's views must have air on both sides.
pub(super) fn place_axis(level: &Level<'_>, scan: &mut CircularScan) -> Result<Vec<Finding>> {
    let (swings, [row_height, pixel]) = (swings(level, scan)?, scan.detector.pixel_size);
    let mean = |of: &dyn Fn(f64, f64) -> f64| {
        swings.iter().map(|own| own.weight * of(own.height, own.factors.x)).sum::<f64>()
            / swings.iter().map(|own| own.weight).sum::<f64>()
    };
    let (middle, has_roll) = (mean(&|z, _| z), swings.len() >= FEWEST_ROWS);
    let spread = mean(&|z, _| (z - middle).powi(2));
    let slope = if has_roll { mean(&|z, offset| (z - middle) * offset) / spread } else { 0.0 };
    let offset = mean(&|z, offset| offset - slope * z);
    // Slices err alike, so more of them make the result no surer.
    let scatter = mean(&|z, own| (own - offset - slope * z).powi(2)).sqrt().max(0.1 * row_height * level.bin[0] as f64);
    if level.calibrator.sampling.is_per_view && !swings.is_empty() {
        shift_slowly(level, &swings, scan);
    }
    let moves = [
        (Parameter::Center, !swings.is_empty(), offset / pixel, scatter / pixel),
        (Parameter::DetectorRoll, has_roll, slope.atan().to_degrees(), (scatter / spread.sqrt()).to_degrees()),
    ];
    let place = |(parameter, is_fixed, by, error): (Parameter, bool, f64, f64)| {
        if is_fixed {
            *scan = parameter.moved(scan, by);
        }
        Finding { parameter, found: is_fixed.then(|| [parameter.of(scan), error]) }
    };
    Ok(moves.map(place).into())
}

/// By how far the views near each one stray from the swings.
fn shift_slowly(level: &Level<'_>, swings: &[Swing], scan: &mut CircularScan) {
    let mut strays = vec![[0.0; 2]; level.views.len()];
    for (swing, own) in swings.iter().flat_map(|swing| swing.sightings.iter().map(move |own| (swing, own))) {
        strays[own.view][0] += own.weight * (own.lateral - swing.factors.dot(&own.terms));
        strays[own.view][1] += own.weight;
    }
    let (angles, count) = (&scan.angles, scan.angles.len());
    let shifts = scan.center_shifts.get_or_insert_with(|| vec![0.0; count]);
    for &view in &level.views {
        let nearness = |other: usize| (-((angles[other] - angles[view]).to_radians() / SLOW).powi(2)).exp();
        let [sum, weight] = [0, 1]
            .map(|part| level.views.iter().zip(&strays).map(|(&other, own)| nearness(other) * own[part]).sum::<f64>());
        shifts[view] += if weight > 0.0 { sum / weight / scan.detector.pixel_size[1] } else { 0.0 };
    }
}
