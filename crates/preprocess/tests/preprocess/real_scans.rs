//! Measured scans, from the folder that `RADONITE_SCANS` names.

use std::path::Path;

use ndarray::{Array1, Array2, Array3, Axis, concatenate, s};
use radonite_geometry::{Angle, Detector, Grid, Scan};
use radonite_io::Input;
use radonite_preprocess::{Corrections, Rings};

use crate::support::{center_of, correct, devices, rms, save_picture, say, slice_of};

fn open(name: &str) -> Option<(Input, Array3<f32>)> {
    let Some(folder) = std::env::var_os("RADONITE_SCANS") else {
        say(&format!("{} did not run: RADONITE_SCANS is not set", std::thread::current().name().unwrap_or("a test")));
        return None;
    };
    let input = Input::open(Path::new(&folder).join(name)).unwrap();
    let projections = radonite_pipeline::read_line_integrals(&crate::support::cpu(), &input).unwrap().projections;
    Some((input, projections))
}

#[test]
fn centres_are_found_without_being_told() {
    for (name, truth, tolerance) in [
        ("tooth/tooth.h5", 295.75, 0.75),
        ("tiff-stack/scan.toml", 86.0, 1.0),
        ("dendrite/scan.toml", 630.0, 1.5),
        ("disc/scan.toml", 279.5, 0.5),
    ] {
        let Some((mut input, projections)) = open(name) else { return };
        input.set_center(10.0).unwrap();
        let center = center_of(&input.scan().unwrap(), &projections).unwrap();
        println!("{name}: {center:?}");
        assert!((center.column() - truth).abs() < tolerance && center.doubt().is_none(), "{name}: {center:?}");
    }
}

#[test]
fn the_centre_and_roll_of_the_cylinder_are_found_without_being_told() {
    let Some((_, projections)) = open("cylinder/scan.toml") else { return };
    let cone = Scan::cone(Detector::new(175, 175).pixel_size(0.74052), Angle::evenly(360, Angle::degrees(-360.0)));
    let center =
        center_of(&cone.source_to_axis(308.7).source_to_detector(457.7).build().unwrap(), &projections).unwrap();
    println!("cylinder: {center:?}");
    assert!((center.column() - 88.0).abs() < 0.5 && center.doubt().is_none(), "{center:?}");
    assert!(center.detector_roll().is_some_and(|roll| (roll.to_degrees() + 0.86).abs() < 0.3), "{center:?}");
}

/// Each pixel's whole distance from the middle, and its quadrant.
fn polar((row, column): (usize, usize), side: usize) -> (usize, usize) {
    let [y, x] = [row, column].map(|at| at as f64 - (side - 1) as f64 / 2.0);
    (y.hypot(x) as usize, 2 * usize::from(y > 0.0) + usize::from(x > 0.0))
}

/// The mean over each quarter circle out to `radius`, by quadrant.
fn arcs(slice: &Array2<f32>, radius: usize) -> Array2<f32> {
    let (mut sums, mut counts) = (Array2::<f32>::zeros((radius, 4)), Array2::<f32>::zeros((radius, 4)));
    for (arc, value) in slice.indexed_iter().map(|(at, value)| (polar(at, slice.nrows()), value)) {
        if arc.0 < radius {
            sums[arc] += value;
            counts[arc] += 1.0;
        }
    }
    sums / counts.mapv(|count| count.max(1.0))
}

/// The RMS of how far each circle's mean lies from that of the circles within ten pixels.
fn ring_strength(slice: &Array2<f32>, radius: usize) -> f64 {
    let circles = arcs(slice, radius + 10).mean_axis(Axis(1)).unwrap();
    let excess = |at: usize| circles[at] - circles.slice(s![at.max(11) - 10..at + 11]).mean().unwrap();
    rms(&(1..radius).map(excess).collect::<Array1<f32>>())
}

/// What is left within `radius` when everything shaped like a ring is taken out.
fn structure(slice: &Array2<f32>, radius: usize) -> Array2<f32> {
    let arcs = arcs(slice, radius);
    Array2::from_shape_fn(slice.dim(), |at| arcs.get(polar(at, slice.nrows())).map_or(0.0, |mean| slice[at] - mean))
}

#[test]
fn rings_weaken_and_the_samples_stay() {
    for (name, slice, side, radius) in [("dendrite", 0, 800, 150), ("cylinder", 131, 175, 35)] {
        let Some((input, projections)) = open(&format!("{name}/scan.toml")) else { return };
        let (scan, full) = (input.scan().unwrap(), input.grid().unwrap());
        let grid =
            Grid::new([full.shape()[0], side, side], full.voxel_size()).unwrap().slices(slice..slice + 1).unwrap();
        let before = slice_of(&scan, &grid, &projections);
        for device in devices() {
            let after = slice_of(
                &scan,
                &grid,
                &correct(&device, &Corrections::new().rings(Rings::new()), projections.view()).0,
            );
            let (mean, spread) = (before.mean().unwrap(), before.std(0.0));
            let both = concatenate![Axis(1), before, after];
            save_picture(
                &format!("rings_{name}"),
                both.mapv(|value| (110.0 + 45.0 * (value - mean) / spread) as u8).view(),
            );

            let left = ring_strength(&after, radius) / ring_strength(&before, radius);
            let [was, is] = [&before, &after].map(|slice| structure(slice, side * 9 / 20));
            let change = rms(&(is - &was)) / rms(&was);
            println!("{name}: {left:.3} of the ring strength is left, and the rest changed by {change:.3}");
            assert!(left < 0.5 && change < 0.2, "{name} on {device}: {left}, {change}");
        }
    }
}
