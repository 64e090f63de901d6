use ndarray::{Array1, Array2, Array3, s};
use radonite_geometry::{Ellipsoid, Phantom};
use radonite_preprocess::{Corrections, Rings};

use crate::center::rock;
use crate::support::{assert_close, correct, cpu, devices, half_turn, noise, rms, slice_of};

fn ring_removal() -> Corrections {
    Corrections::new().rings(Rings::new())
}

#[test]
fn phantoms_without_rings_change_by_under_one_percent() {
    for columns in [64, 128, 256, 512] {
        let radius = columns as f64 / 2.0;
        let ball =
            |x: f64, size: f64, value: f64| Ellipsoid::ball([x * radius, 0.0, 0.0], size * radius, value).unwrap();
        let scan = half_turn([columns * 3 / 4, 1, columns]);
        for (name, phantom) in [
            ("head", Phantom::shepp_logan(radius).unwrap()),
            ("centred tube", Phantom::new([ball(0.0, 0.8, 1.0), ball(0.0, 0.7, -1.0)])),
            ("wobbling disc", Phantom::new([ball(0.01, 0.7, 1.0)])),
            ("ball and bead", Phantom::new([ball(0.0, 0.62, 0.05), ball(0.3, 0.05, 1.0)])),
        ] {
            let (clean, mut random) = (phantom.project(&scan).unwrap(), noise(3));
            let grain = 0.002 * rms(&clean) as f32;
            for projections in [clean.mapv(|value| value + grain * random()), clean] {
                let slice = slice_of(&scan, &scan.default_grid(), &projections);
                for device in devices() {
                    let (corrected, _) = correct(&device, &ring_removal(), projections.view());
                    let change = rms(&(slice_of(&scan, &scan.default_grid(), &corrected) - &slice)) / rms(&slice);
                    println!("{name}, {columns} columns: {:.3}%", 100.0 * change);
                    assert!(change < 0.01, "{name} on {columns} columns changed by {change} on {device}");
                }
            }
        }
    }
}

#[test]
fn full_partial_wide_stuck_and_flickering_stripes_are_removed() {
    let (scan, mut random) = (half_turn([360, 1, 512]), noise(4));
    let clean =
        Phantom::shepp_logan(250.0).unwrap().project(&scan).unwrap().mapv(|value| value / 100.0 + 0.004 * random());
    let mut striped: Array3<f32> = &clean + &Array1::from_shape_simple_fn(512, || 0.01 * random());
    let weak = rms(&(&striped - &clean));
    striped.slice_mut(s![100..220, .., 150]).mapv_inplace(|value| value + 0.4);
    striped.slice_mut(s![..150, .., 180..182]).mapv_inplace(|value| value - 0.3);
    striped.slice_mut(s![180.., .., 205..208]).mapv_inplace(|value| value + 0.03);
    striped.slice_mut(s![.., .., 230..236]).mapv_inplace(|value| value + 0.3);
    striped.slice_mut(s![.., .., 290..293]).fill(0.6);
    striped.slice_mut(s![.., .., 330]).mapv_inplace(|value| value + 0.2 * random());
    for device in devices() {
        let (before, after) = (&striped - &clean, correct(&device, &ring_removal(), striped.view()).0 - &clean);
        let left =
            |errors: &Array3<f32>, columns: std::ops::Range<usize>| rms(&errors.slice(s![.., .., columns]).to_owned());
        for (name, columns, share) in [
            ("partial", 150..151, 0.1),
            ("partial pair", 180..182, 0.1),
            ("faint partial", 205..208, 0.5),
            ("wide", 230..236, 0.1),
            ("stuck", 290..293, 0.2),
            ("flickering", 330..331, 0.1),
        ] {
            let found = left(&after, columns.clone()) / left(&before, columns);
            println!("{name}: {found:.3} is left");
            assert!(found < share, "{found} of the {name} stripe is left on {device}");
        }
        assert!(left(&after, 340..400) < 0.5 * weak, "{} of {weak} is left on {device}", left(&after, 340..400));
    }
}

/// Each row has its own faults, some of them side by side or at the detector's edge, and there are more rows than a pass.
#[test]
fn each_row_is_mended_as_it_is_alone_on_the_cpu() {
    let (shape @ [_, rows, columns], mut random) = ([53, 131, 203], noise(6));
    let mut striped = Phantom::shepp_logan(100.0).unwrap().project(&half_turn(shape)).unwrap() / 50.0;
    striped += &Array2::from_shape_simple_fn((rows, columns), || 0.01 * random());
    striped.mapv_inplace(|value| value + 0.004 * random());
    for row in 0..rows {
        let at = |step: usize| row * step % (columns - 9);
        striped.slice_mut(s![.., row, at(7)..at(7) + 1 + row % 5]).fill(0.6);
        striped.slice_mut(s![10..40, row, at(11)..at(11) + 6; 2]).mapv_inplace(|value| value + 0.4);
        striped.slice_mut(s![.., row, at(13)..at(13) + 9]).mapv_inplace(|value| value + 0.3);
        striped.slice_mut(s![.., row, columns - 1 - row % 4]).mapv_inplace(|value| value + 0.2 * random());
    }
    for widest in [1, 2, 3, 16, columns / 4] {
        let removal = Corrections::new().rings(Rings::new().widest_columns(widest));
        for device in devices() {
            let together = correct(&device, &removal, striped.view()).0;
            for row in (0..rows).map(|row| s![.., row..row + 1, ..]) {
                let alone = correct(&cpu(), &removal, striped.slice(row).to_owned().view()).0;
                assert_close(&together.slice(row).to_owned(), &alone, 5e-5, &device);
            }
        }
    }
}

#[test]
fn lone_stripes_of_two_percent_are_removed_but_for_a_few_on_the_samples_edges() {
    let (scan, mut random) = (half_turn([600, 1, 256]), noise(11));
    let clean = rock(120.0).project(&scan).unwrap().mapv(|value| value / 100.0 + 0.005 * random());
    for device in devices() {
        let untouched = correct(&device, &ring_removal(), clean.view()).0;
        let stays = |&column: &usize| {
            let mut striped = clean.clone();
            striped.slice_mut(s![.., .., column]).mapv_inplace(|value| value + 0.02);
            let left = correct(&device, &ring_removal(), striped.view()).0 - &untouched;
            left.slice(s![.., .., column]).mean().unwrap().abs() > 0.006
        };
        let stayed: Vec<_> = (32..224).step_by(6).filter(stays).collect();
        assert!(stayed.len() <= 4, "of 32, those in columns {stayed:?} stay on {device}");
    }
}

#[test]
fn a_greater_width_removes_soft_bands_and_brings_no_narrow_rings_back() {
    let (scan, mut random) = (half_turn([360, 1, 512]), noise(12));
    let clean = rock(240.0).project(&scan).unwrap().mapv(|value| value / 150.0 + 0.008 * random());
    let band = |column: usize, middle: f32, width: f32| (-0.5 * ((column as f32 - middle) / width).powi(2)).exp();
    let bands = Array1::from_shape_fn(512, |at| 0.04 * band(at, 200.0, 5.0) - 0.04 * band(at, 340.0, 4.0));
    let narrow = Array1::from_shape_simple_fn(512, || 0.01 * random());
    let error = |projections: &Array3<f32>| rms(&slice_of(&scan, &scan.default_grid(), &(projections - &clean)));
    let wide = Corrections::new().rings(Rings::new().widest_columns(31));
    for device in devices() {
        let left = |corrections: &Corrections, stripes: &Array1<f32>| {
            error(&correct(&device, corrections, (&clean + stripes).view()).0) / error(&(&clean + stripes))
        };
        let shares = [left(&wide, &bands), left(&wide, &narrow), left(&ring_removal(), &narrow)];
        assert!(shares[0] < 0.7 && shares[1] < 1.1 * shares[2], "{shares:?} on {device}");
    }
}
