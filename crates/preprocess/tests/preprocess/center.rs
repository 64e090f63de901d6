use ndarray::{Array3, s};
use radonite_device::Error;
use radonite_geometry::{Angle, CircularScan, Detector, Ellipsoid, Phantom, Scan};
use radonite_preprocess::{Center, find_center, find_center_by_blocks};

use crate::support::{center_of, cpu, noise, parallel, rms};

fn cone([views, rows, columns]: [usize; 3], degrees: f64) -> CircularScan {
    let detector = Detector::new(rows, columns).pixel_size(4.0);
    let width = columns as f64;
    Scan::cone(detector, Angle::evenly(views, Angle::degrees(degrees)))
        .source_to_axis(2.0 * width)
        .source_to_detector(8.0 * width)
}

/// A ball with grains in it, about an axis that it is not centred on.
pub fn rock(radius: f64) -> Phantom {
    let mut random = noise(6);
    let mut place = move || 0.3 * radius * f64::from(random()).clamp(-1.7, 1.7);
    let grains = (0..24).map(|index| {
        let center = [place(), place(), if index < 8 { 0.1 * place() } else { place() }];
        Ellipsoid::ball(center, radius * (0.05 + 0.004 * f64::from(index)), 1.0).unwrap()
    });
    Phantom::new(grains.chain([Ellipsoid::ball([0.05 * radius, -0.03 * radius, 0.0], 0.9 * radius, 0.3).unwrap()]))
}

/// Measures with `truth`, adds 1% of noise and a flickering beam, and looks for the centre knowing only `told`.
fn found(told: &CircularScan, truth: CircularScan, phantom: &Phantom) -> Center {
    let (mut projections, mut random) = (phantom.project(&truth.build().unwrap()).unwrap(), noise(7));
    let grain = 0.01 * rms(&projections) as f32;
    for mut frame in projections.outer_iter_mut() {
        let flicker = 3.0 * random();
        frame.mapv_inplace(|value| value + grain * (flicker + random()));
    }
    center_of(&told.build().unwrap(), &projections).unwrap()
}

#[test]
fn the_axis_is_found_to_a_fraction_of_a_pixel_in_every_kind_of_scan() {
    let both_ends = Scan::parallel(Detector::new(1, 256), (0..=180).map(|degrees| Angle::degrees(f64::from(degrees))));
    let shuffled =
        Scan::parallel(Detector::new(2, 256), (0..360).map(|at| Angle::degrees(f64::from(at * 77 % 360) / 2.0)));
    let mut misses = Vec::new();
    for (name, told, radius, columns) in [
        ("180°", parallel([360, 1, 256], 180.0), 100.0, [127.5, 141.3]),
        ("180° with both ends", both_ends, 100.0, [120.8, 133.1]),
        ("180° shuffled", shuffled, 100.0, [127.0, 110.6]),
        ("180°, wider than the detector", parallel([900, 4, 700], -180.0), 500.0, [341.2, 400.7]),
        ("200°", parallel([200, 1, 256], 200.0), 100.0, [127.25, 139.9]),
        ("360°", parallel([181, 1, 256], 360.0), 100.0, [127.75, 112.4]),
        ("half acquisition", parallel([360, 4, 600], 360.0), 500.0, [30.3, 551.6]),
        ("fan", cone([720, 1, 400], 360.0), 160.0, [199.5, 217.2]),
        ("fan turning backwards", cone([360, 1, 256], -360.0), 100.0, [121.7, 140.4]),
        ("cone with an offset detector", cone([240, 12, 256], 360.0), 180.0, [25.4, 222.7]),
        ("short cone", cone([210, 40, 256], 210.0), 100.0, [130.2, 116.6]),
        ("fan over only 180°", cone([360, 1, 256], 180.0), 100.0, [130.2, 116.6]),
    ] {
        for column in columns {
            let center = found(&told, told.clone().center(column), &rock(radius));
            println!("{name}: off by {:.3}; {center:?}", center.column() - column);
            if (center.column() - column).abs() > 0.15 || center.doubt().is_some() || center.detector_roll().is_some() {
                misses.push((name, column, center));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn the_roll_is_found_with_the_axis() {
    let tall_pixels = Detector::new(60, 128).pixel_sizes([2.0, 1.0]);
    let mut misses = Vec::new();
    for (name, told) in [
        ("cone", cone([120, 128, 128], 360.0)),
        (
            "cone told wrongly",
            cone([120, 100, 128], -360.0).central_row(40.0).center(9.0).detector_roll(Angle::degrees(1.0)),
        ),
        ("180°", parallel([180, 96, 128], 180.0)),
        ("tall pixels", Scan::parallel(tall_pixels, Angle::evenly(60, Angle::degrees(360.0)))),
    ] {
        for (column, roll) in [(70.8, 2.0), (61.1, -0.6)] {
            let center = found(&told, told.clone().center(column).detector_roll(Angle::degrees(roll)), &rock(52.0));
            let roll_error = center.detector_roll().map_or(f64::INFINITY, |found| found.to_degrees() - roll);
            println!("{name}: off by {:.3} and {roll_error:.3}°; {center:?}", center.column() - column);
            if (center.column() - column).abs() > 0.15 || roll_error.abs() > 0.1 || center.doubt().is_some() {
                misses.push((name, column, roll, center));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn a_centred_ball_fixes_the_axis_but_no_roll() {
    let (told, ball) = (cone([90, 64, 64], 360.0), Phantom::new([Ellipsoid::ball([0.0; 3], 22.0, 1.0).unwrap()]));
    let truth = told.clone().center(34.2).detector_roll(Angle::degrees(2.0));
    let exact = center_of(&told.build().unwrap(), &ball.project(&truth.build().unwrap()).unwrap()).unwrap();
    for center in [exact, found(&told, truth, &ball)] {
        assert!((center.column() - 34.2).abs() < 0.15 && center.detector_roll().is_none(), "{center:?}");
    }
}

#[test]
fn noise_and_repeating_patterns_raise_a_doubt() {
    for scan in [parallel([180, 1, 200], 180.0), parallel([90, 20, 200], 360.0)].map(|scan| scan.build().unwrap()) {
        let grating = Array3::from_shape_fn(scan.shape(), |(_, _, column)| (column as f32 / 3.0).sin());
        for projections in [Array3::from_shape_simple_fn(scan.shape(), noise(8)), grating] {
            let center = center_of(&scan, &projections).unwrap();
            assert!(center.doubt().is_some_and(|doubt| doubt.to_string().contains("uncertain")), "{center:?}");
        }
    }
}

#[test]
fn a_half_turn_too_noisy_for_its_seam_is_focused() {
    let (told, mut random) = (parallel([720, 1, 300], 180.0), noise(10));
    let exact = rock(130.0).project(&told.clone().center(153.4).build().unwrap()).unwrap();
    let grain = 0.15 * rms(&exact) as f32;
    for _ in 0..4 {
        let center = center_of(&told.build().unwrap(), &exact.mapv(|value| value + grain * random())).unwrap();
        println!("{center:?}");
        assert!((center.column() - 153.4).abs() < 0.25, "{center:?}");
    }
}

#[test]
fn few_views_of_a_long_scan_are_read_and_each_once() {
    let shape = [3000, 1, 128];
    for (told, most) in [(parallel(shape, 180.0), 4), (parallel(shape, 360.0), 200), (cone(shape, 360.0), 360)] {
        let (projections, mut asked) =
            (rock(50.0).project(&told.clone().center(60.4).build().unwrap()).unwrap(), Vec::new());
        let read = |view: usize, rows: std::ops::Range<usize>| {
            asked.push(view);
            Ok::<_, Error>(projections.slice(s![view, rows, ..]).to_owned())
        };
        let center = find_center(&cpu(), &told.build().unwrap(), read).unwrap();
        assert!((center.column() - 60.4).abs() < 0.15, "{center:?}");
        assert!(asked.len() <= most && asked.is_sorted_by(|a, b| a < b), "{asked:?}");
    }
}

#[test]
fn a_file_of_blocks_gives_the_same_centre_with_each_block_read_once() {
    let scan = parallel([120, 20, 64], 360.0).center(35.2).build().unwrap();
    let (projections, mut blocks) = (rock(25.0).project(&scan).unwrap(), std::collections::HashSet::new());
    let read = |views: std::ops::Range<usize>, rows: std::ops::Range<usize>| {
        assert!(blocks.insert([views.start / 50, rows.start / 8]), "{views:?} {rows:?}");
        Ok::<_, Error>(projections.slice(s![views, rows, ..]).to_owned())
    };
    let found = find_center_by_blocks(&cpu(), &scan, [50, 8], read).unwrap();
    assert_eq!((found.column(), blocks.len()), (center_of(&scan, &projections).unwrap().column(), 9));
}

#[test]
fn the_stated_error_is_honest_on_weak_samples_with_stripes() {
    let (told, mut random) = (parallel([180, 20, 128], 180.0), noise(13));
    for trial in 0..10 {
        let truth = 58.0 + 1.17 * f64::from(trial);
        let exact = rock(50.0).project(&told.clone().center(truth).build().unwrap()).unwrap();
        let stripes = ndarray::Array2::from_shape_simple_fn((20, 128), || 0.01 * random());
        let measured = exact.mapv(|value| value / 1000.0 + 0.014 * random()) + stripes;
        let center = center_of(&told.build().unwrap(), &measured).unwrap();
        let miss = (center.column() - truth).abs();
        assert!(miss < 1.5 && miss < 3.5 * center.error_columns(), "{center:?} against {truth}");
    }
}
