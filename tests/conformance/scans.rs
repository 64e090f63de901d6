//! The scans and objects that tests share.

use proptest::prelude::*;
use radonite::ndarray::Array3;
use radonite::{Angle, Beam, CircularScan, Detector, Ellipsoid, Grid, Phantom, Scan};
use radonite_geometry::Vector;

use crate::compare::{assert_within, centroid_near, distance, mean_near};

pub const BALL: f64 = 0.05;
pub const BEAD: f64 = 0.5;
pub const BEAD_XYZ: [f64; 3] = [1.0, 0.5, -0.3];

pub fn evenly(count: usize, degrees: f64) -> Vec<Angle> {
    Angle::evenly(count, Angle::degrees(degrees)).collect()
}

pub fn grid(shape: [usize; 3], voxel_size: f64) -> Grid {
    Grid::new(shape, [voxel_size; 3]).unwrap()
}

/// Pixels of size 1, with the axis off the middle.
pub fn parallel(rows: usize, columns: usize, views: usize) -> CircularScan {
    Scan::parallel(Detector::new(rows, columns), evenly(views, 180.0)).center(columns as f64 / 2.0 + 1.3)
}

/// Pixels of size 1 at the axis, which is off the middle.
pub fn cone(rows: usize, columns: usize, views: usize) -> CircularScan {
    let scan = Scan::cone(Detector::new(rows, columns).pixel_size(1.5), evenly(views, 360.0));
    scan.source_to_axis(300.0).source_to_detector(450.0).center(columns as f64 / 2.0 - 2.7)
}

/// A laboratory cone beam that magnifies four times; lengths are millimetres.
pub fn lab_cone(detector: Detector, angles: impl IntoIterator<Item = Angle>) -> CircularScan {
    Scan::cone(detector, angles).source_to_axis(50.0).source_to_detector(200.0)
}

/// 360 views of 128² pixels of 0.2 mm.
pub fn lab_scan() -> CircularScan {
    lab_cone(Detector::new(128, 128).pixel_size(0.2), evenly(360, 360.0))
}

/// A ball with a dense bead off its centre, which shows flips and wrong weights.
pub fn ball_and_bead(radius: f64) -> Phantom {
    Phantom::new([Ellipsoid::ball([0.0; 3], radius, BALL).unwrap(), Ellipsoid::ball(BEAD_XYZ, 0.35, BEAD).unwrap()])
}

/// A cylinder of attenuation 1 along z.
pub fn disc(x: f64, y: f64, radius: f64) -> Phantom {
    Phantom::new([Ellipsoid::new([x, y, 0.0], [radius, radius, 1e6], 1.0).unwrap()])
}

#[track_caller]
pub fn assert_ball_and_bead(volume: &Array3<f32>, grid: &Grid, context: impl std::fmt::Debug) {
    assert_within(mean_near(volume, grid, [-0.6, -0.3, 0.1], 0.8), BALL, 0.01, ("ball", &context));
    assert_within(mean_near(volume, grid, BEAD_XYZ, 0.17), BALL + BEAD, 0.02, ("bead", &context));
    let centroid = centroid_near(volume, grid, BEAD_XYZ, 0.6, BALL);
    assert!(distance(centroid, BEAD_XYZ) < 0.01, "{context:?}: the bead is at {centroid:?}");
}

/// Centres, radii and attenuations of balls that lie apart, within a radius of 1 and a height of ±0.6.
const BALLS: [([f64; 3], f64, f64); 4] = [
    ([0.0, 0.0, 0.0], 0.3, 1.0),
    ([0.68, 0.1, 0.2], 0.22, 0.5),
    ([-0.3, 0.62, -0.3], 0.24, 2.0),
    ([-0.35, -0.55, 0.33], 0.25, 1.0),
];

pub fn balls(scale: f64) -> Phantom {
    Phantom::new(
        BALLS.map(|(at, radius, value)| Ellipsoid::ball(at.map(|at| scale * at), scale * radius, value).unwrap()),
    )
}

/// The largest error in the mean of a ball's middle, as a share of its value.
pub fn error_in_balls(volume: &Array3<f32>, grid: &Grid, scale: f64) -> f64 {
    let error = |(at, radius, value): ([f64; 3], f64, f64)| {
        (mean_near(volume, grid, at.map(|at| scale * at), 0.6 * scale * radius) / value - 1.0).abs()
    };
    BALLS.map(error).into_iter().max_by(f64::total_cmp).unwrap()
}

/// The scan with each view's four vectors changed.
pub fn moved(scan: &Scan, change: impl Fn(usize, [Vector; 4]) -> [Vector; 4]) -> Scan {
    let vectors = scan.vectors().enumerate().map(|(view, numbers)| {
        let vectors = change(view, [0, 3, 6, 9].map(|at| Vector::from_column_slice(&numbers[at..at + 3])));
        std::array::from_fn(|at| vectors[at / 3][at % 3])
    });
    let [_, rows, columns] = scan.shape();
    Scan::from_vectors(scan.beam(), [rows, columns], vectors).unwrap()
}

/// Leans the whole of each view out of the plane of rotation, about its level axis.
pub fn tilted(scan: &Scan, degrees: f64) -> Scan {
    let (sin, cos) = degrees.to_radians().sin_cos();
    moved(scan, |_, vectors| {
        let axis = Vector::z().cross(&vectors[0]).normalize();
        vectors.map(|vector| cos * vector + sin * axis.cross(&vector) + (1.0 - cos) * axis.dot(&vector) * axis)
    })
}

/// Odd sizes, any ratio of voxel to pixel, offsets, rolls, tilts, and sources near and far.
pub fn any_geometry() -> impl Strategy<Value = (Scan, Grid)> {
    let maybe = |range: std::ops::Range<f64>| prop_oneof![2 => Just(0.0), 1 => range];
    let detector = (2..48usize, 5..70usize, -3.0..3.0, -2.0..2.0, maybe(-20.0..20.0), maybe(-70.0..70.0));
    let orbit = (any::<bool>(), 0.8..6.0, prop::collection::vec(0.0..360.0, 1..12));
    let volume = ([1..72usize, 1..40, 1..40], [-1.5..1.5f64, -1.5..1.5, -1.5..1.5], any::<bool>(), -3.0..3.0);
    (detector, orbit, volume).prop_map(|(detector, orbit, volume)| {
        let ((rows, columns, off_column, off_row, roll, tilt), (is_cone, distance, angles)) = (detector, orbit);
        let (shape, octaves, is_cubic, shift) = volume;
        let size = if is_cubic { [octaves[0].exp2(); 3] } else { octaves.map(f64::exp2) };
        let reach = (0..3).map(|axis| (shape[axis] as f64 * size[axis]).powi(2)).sum::<f64>().sqrt() + 10.0;
        let (detector, angles) = (Detector::new(rows, columns), angles.into_iter().map(Angle::degrees));
        let scan = match if is_cone { Beam::Cone } else { Beam::Parallel } {
            Beam::Parallel => Scan::parallel(detector, angles),
            Beam::Cone => Scan::cone(detector.pixel_size(1.5), angles)
                .source_to_axis(distance * reach)
                .source_to_detector(1.5 * distance * reach),
        };
        let scan = scan.center(columns as f64 / 2.0 + off_column).central_row(rows as f64 / 2.0 + off_row);
        let scan = scan.detector_roll(Angle::degrees(roll)).build().unwrap();
        let grid = Grid::new(shape, size).unwrap().with_center_xyz([shift, -0.5 * shift, 0.2 * shift]).unwrap();
        (if tilt == 0.0 { scan } else { tilted(&scan, tilt) }, grid)
    })
}
