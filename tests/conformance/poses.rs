//! Geometry as a value: moved, sliced, stored, and differentiated by.

use radonite::ndarray::Array3;
use radonite::*;

use crate::compare::{assert_close, noise, tabulate, widen};
use crate::scans::*;
use crate::targets;

fn pose() -> Isometry {
    Isometry::shift([1.0, -2.0, 0.5]).unwrap() * Isometry::turn([1.0, 2.0, 0.5], Angle::degrees(35.0)).unwrap()
}

fn helix() -> CircularScan {
    let scan = Scan::cone(Detector::new(6, 20).pixel_size(2.0), evenly(37, 700.0))
        .source_to_axis(60.0)
        .source_to_detector(120.0);
    scan.rise_per_turn(5.0)
        .center(9.25)
        .detector_roll(Angle::radians(0.02))
        .center_shifts((0..37).map(|view| f64::from(view % 3)))
}

#[test]
fn an_oblique_slice_has_the_balls_where_its_voxels_lie() {
    let scan = Scan::cone(Detector::new(72, 72).pixel_size(2.0), evenly(120, 360.0))
        .source_to_axis(400.0)
        .source_to_detector(800.0)
        .build()
        .unwrap();
    let (phantom, cut) = (
        Phantom::new([Ellipsoid::ball([9.0, 4.0, -3.0], 12.0, 1.0).unwrap()]),
        grid([1, 48, 48], 1.0).moved(&pose()).unwrap(),
    );
    for target in targets::devices() {
        let slice = target.run_fbp(&scan, &cut, &phantom.project(&scan).unwrap());
        let mut inside = 0;
        for (index, value) in slice.indexed_iter() {
            let from_middle = crate::compare::distance(cut.position_xyz(index.into()), [9.0, 4.0, -3.0]);
            assert!(
                (from_middle - 12.0).abs() < 2.0 || (value - f32::from(from_middle < 12.0)).abs() < 0.08,
                "{index:?} on {target:?}: {value}"
            );
            inside += usize::from(from_middle < 10.0);
        }
        assert!(inside > 100);
    }
}

#[test]
fn moving_a_scan_and_its_grid_together_changes_no_projection() {
    let (scan, grid) = (helix().build().unwrap(), grid([9, 14, 16], 1.0));
    let volume = noise(grid.shape(), 1);
    for target in targets::devices() {
        let moved = target.projector(&scan.moved(&pose()).unwrap(), &grid.moved(&pose()).unwrap()).build().unwrap();
        let plain = target.projector(&scan, &grid).build().unwrap();
        assert_close(
            &moved.project(volume.view()).unwrap(),
            &widen(&plain.project(volume.view()).unwrap()),
            target.tolerance(),
            target,
        );
        let [moved, plain] = [moved, plain].map(|whole| whole.select([3, 20]).unwrap().project(volume.view()).unwrap());
        assert_close(&moved, &widen(&plain), target.tolerance(), target);
    }
}

#[test]
fn part_of_a_scan_keeps_its_settings_and_its_place() {
    let part = helix().build().unwrap().moved(&pose()).unwrap().select([30, 2, 11]).unwrap();
    assert_eq!(
        (part.center(), part.source_to_axis(), part.angles().unwrap()[1]),
        (Some(9.25), Some(60.0), evenly(37, 700.0)[2])
    );
    assert!(part.to_builder().unwrap().build().unwrap().vectors().eq(part.vectors()));
    assert!(Scan::from_vectors(Beam::Cone, [6, 20], part.vectors()).unwrap().angles().is_none());
}

#[test]
fn serde_keeps_what_was_typed_and_checks_what_it_reads() {
    let (scan, grid) = (
        helix().detector_radius(150.0).build().unwrap().moved(&pose()).unwrap(),
        grid([2, 3, 4], 0.5).moved(&pose()).unwrap(),
    );
    let listed = Scan::from_vectors(Beam::Cone, [6, 20], scan.vectors()).unwrap().with_detector_radius(150.0).unwrap();
    let all = (scan, listed, grid, Precision::Exact, ProjectorModel::Planes, Angle::degrees(30.0));
    let text = serde_json::to_string(&all).unwrap();
    assert!(text.contains(r#""center":9.25"#) && text.contains(r#""detector_roll":{"radians":0.02}"#), "{text}");
    assert_eq!(all, serde_json::from_str(&text).unwrap());
    let filter = serde_json::to_string(&Filter::new(Window::Hann).cutoff(0.5)).unwrap();
    assert_eq!(serde_json::from_str::<Filter>(&filter).unwrap().settings(), (Some(Window::Hann), 0.5, Padding::Edge));

    let typed = r#"{"circular": {"beam": "cone", "detector": {"shape": [1, 8], "pixel_size": [1, 1]}, "angles": {"degrees": [0, 90]}}}"#;
    assert!(serde_json::from_str::<Scan>(typed).unwrap_err().to_string().contains("source_to_axis"));
    assert!(serde_json::from_str::<Grid>(r#"{"shape": [0, 1, 1], "voxel_size": [1, 1, 1]}"#).is_err());
    assert!(serde_json::to_string(&Filter::custom_window(|_| 1.0)).is_err());
}

#[test]
fn the_gradient_by_the_vectors_matches_differences_of_the_reference() {
    let upright = Grid::new([9, 12, 11], [1.2, 1.0, 0.9]).unwrap();
    let volume = tabulate(upright.shape(), |[z, y, x]| {
        (-((z as f64 - 3.5).powi(2) + (y as f64 - 6.0).powi(2) + (x as f64 - 4.0).powi(2)) / 9.0).exp()
    });
    let (volume, grid) = (volume.mapv(|value| value as f32), upright.moved(&pose()).unwrap());
    let parallel = Scan::parallel(Detector::new(6, 20), evenly(37, 170.0)).tilt(Angle::degrees(40.0));
    for scan in [helix(), parallel].map(|scan| scan.build().unwrap().select([5, 14]).unwrap()) {
        let weights: Array3<f32> = noise(scan.shape(), 2);
        let sum = |view: usize, term: usize, step: f64| {
            let mut vectors: Vec<_> = scan.vectors().collect();
            vectors[view][term] += step;
            let (scan, grid) = Scan::from_vectors(scan.beam(), [6, 20], vectors).unwrap().with_upright(&grid);
            let pixel = |index| radonite_projector::reference::project_pixel(&scan, &grid, volume.view(), index);
            (tabulate(scan.shape(), pixel) * widen(&weights)).sum()
        };
        let truth = tabulate([2, 1, 12], |[view, _, term]| (sum(view, term, 1e-7) - sum(view, term, -1e-7)) / 2e-7);
        for target in targets::devices() {
            let projector = target.projector(&scan, &grid).build().unwrap();
            let found = projector
                .vector_gradient(volume.view().try_into().unwrap(), weights.view().try_into().unwrap())
                .unwrap();
            assert_close(
                &Array3::from_shape_fn([2, 1, 12], |(view, _, term)| found[view][term] as f32),
                &truth,
                1e-4,
                (scan.beam(), target),
            );
        }
    }
}
