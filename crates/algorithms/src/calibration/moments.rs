//! The axis of a parallel beam over less than half a turn, from the centres of mass of its rows.
//!
//! No ray is measured twice there, so a reconstruction explains the views almost as well about a wrong axis. But each
//! slice's centre of mass must swing about the true one.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use nalgebra::{Matrix2, Matrix3, Vector2};
use radonite_device::Result;
use radonite_geometry::{Beam, CircularScan, Vector};

use super::Parameter;
use super::level::Level;

/// A slice counts if this share of the views show it, with this share of the heaviest row's mass.
const LEAST_VIEWS: f64 = 0.9;
const LEAST_MASS: f32 = 0.1;

/// Whether they are all that fixes its axis.
pub(super) fn are_needed(scan: &CircularScan) -> bool {
    let radians = scan.angles.iter().map(|angle| angle.to_radians());
    let span = radians.clone().fold(f64::MIN, f64::max) - radians.fold(f64::MAX, f64::min);
    scan.beam == Beam::Parallel && scan.tilt.to_degrees() == 0.0 && scan.rise_per_turn == 0.0 && span < 0.94 * PI
}

/// The sums that fit one slice's centres of mass by a constant, a cosine and a sine.
#[derive(Default)]
struct Swing {
    normal: Matrix3<f64>,
    pull: Vector,
    views: usize,
}

/// Sets the centre, and the roll if the sample is tall enough to show it. The level's views must have air on both sides.
pub(super) fn place_axis(level: &Level<'_>, scan: &mut CircularScan) -> Result<()> {
    let (views, own) = (level.measured.to_host()?, level.scan(scan)?);
    let (masses, row_height) = (views.sum_axis(ndarray::Axis(2)), own.views()[0].v.norm());
    let (least, mut slices) = (LEAST_MASS * masses.fold(0.0, |most: f32, &mass| most.max(mass)), BTreeMap::<i64, Swing>::new());
    for ((index, row), &mass) in masses.indexed_iter().filter(|(_, mass)| **mass > least) {
        let moment: f32 = views.slice(ndarray::s![index, row, ..]).iter().enumerate().map(|(column, value)| column as f32 * value).sum();
        let view = &own.views()[index];
        let (point, across) = (view.pixel(own.detector_shape(), row as f64, (moment / mass).into()), Vector::z().cross(&view.source));
        let (terms, weight) = (Vector::new(1.0, across.x, across.y), f64::from(mass).powi(2));
        let slice = slices.entry((point.z / row_height).floor() as i64).or_default();
        slice.normal += weight * terms * terms.transpose();
        slice.pull += weight * point.dot(&across) * terms;
        slice.views += 1;
    }
    let (mut normal, mut pull, mut count) = (Matrix2::<f64>::zeros(), Vector2::zeros(), 0);
    for (place, slice) in slices.iter().filter(|(_, slice)| slice.views as f64 >= LEAST_VIEWS * masses.nrows() as f64) {
        let Some(inverse) = slice.normal.try_inverse() else { continue };
        let terms = Vector2::new(1.0, (*place as f64 + 0.5) * row_height);
        normal += terms * terms.transpose() / inverse[(0, 0)];
        pull += terms * (inverse * slice.pull).x / inverse[(0, 0)];
        count += 1;
    }
    let [offset, slope] = match normal.try_inverse().filter(|_| count >= super::parameter::FEWEST_ROWS) {
        Some(inverse) => (inverse * pull).into(),
        None if count > 0 => [pull.x / normal[(0, 0)], 0.0],
        None => return Ok(()),
    };
    *scan = Parameter::DetectorRoll.moved(&Parameter::Center.moved(scan, offset / scan.detector.pixel_size[1]), slope.atan().to_degrees());
    Ok(())
}
