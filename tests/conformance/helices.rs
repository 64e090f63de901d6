//! FBP of helical scans.

use radonite::ndarray::{Array3, Axis, concatenate, s};
use radonite::*;
use radonite_algorithms::reference::fbp_voxels;
use radonite_geometry::{Shadows, Vector};

use crate::compare::{assert_close, noise, widen};
use crate::scans::*;
use crate::targets;

const ROWS: usize = 16;

/// Pixels of size 1 at the axis, and this many turns at a pitch.
fn helix(beam: Beam, columns: usize, [views, turns, pitch]: [f64; 3]) -> CircularScan {
    let (detector, angles) = (Detector::new(ROWS, columns), evenly((views * turns.abs()) as usize, 360.0 * turns));
    let scan = match beam {
        Beam::Parallel => Scan::parallel(detector, angles),
        Beam::Cone => Scan::cone(detector.pixel_size(2.0), angles).source_to_axis(130.0).source_to_detector(260.0),
    };
    scan.rise_per_turn(pitch * ROWS as f64)
}

#[test]
fn balls_keep_their_values_at_any_pitch_in_either_direction() {
    let (grid, phantom) = (grid([40, 64, 64], 1.0), balls(30.0));
    for (pitch, turns) in [(0.5, 8.0), (-0.8, 5.0), (1.0, -4.5), (-1.4, -3.5)] {
        let [cone, parallel] = [Beam::Cone, Beam::Parallel].map(|beam| helix(beam, 64, [120.0, turns, pitch]));
        let askew = cone
            .clone()
            .center(33.2)
            .central_row(6.0)
            .detector_roll(Angle::degrees(0.5))
            .detector_yaw(Angle::degrees(2.0));
        for (name, scan) in
            [("flat", cone.clone()), ("curved", cone.detector_radius(260.0)), ("askew", askew), ("parallel", parallel)]
        {
            let scan = scan.build().unwrap();
            let projections = phantom.project(&scan).unwrap();
            for target in targets::devices() {
                let fbp = target.fbp(&scan, &grid).build().unwrap();
                assert_eq!((fbp.kernel_name(), fbp.warnings()), ("wedges", &[][..]), "{name} at {pitch}");
                let error = error_in_balls(&fbp.run(projections.view()).unwrap(), &grid, 30.0);
                println!("{name} at {pitch}: {error:.4}");
                assert!(error < 0.015, "{target:?}, {name} at {pitch}: {error}");
            }
        }
    }
}

/// The same scan about another axis.
fn leaning(scan: &Scan) -> Scan {
    let (sin, cos) = 0.5f64.sin_cos();
    moved(scan, |_, vectors| vectors.map(|at| Vector::new(at.x, cos * at.y - sin * at.z, sin * at.y + cos * at.z)))
}

#[test]
fn every_kernel_agrees_with_double_precision() {
    let cone = helix(Beam::Cone, 21, [17.0, 3.0, 0.9]).center(11.3);
    let shifted = cone.clone().detector_radius(400.0).detector_roll(Angle::degrees(2.0));
    let shifted = shifted
        .center_shifts((0..51).map(|view| f64::from(view).sin()))
        .central_row_shifts((0..51).map(|view| f64::from(view).cos()));
    let cases = [
        (cone.build().unwrap(), grid([70, 7, 18], 0.7)),
        (shifted.build().unwrap(), grid([9, 18, 5], 1.1)),
        (helix(Beam::Parallel, 21, [13.0, -2.5, 1.3]).build().unwrap(), grid([35, 6, 7], 1.0)),
        (cone.build().unwrap(), Grid::new([11, 9, 9], [3.0, 2.7, 2.7]).unwrap()),
        (cone.build().unwrap(), grid([1, 19, 19], 1.0)),
        (leaning(&cone.build().unwrap()), grid([9, 9, 9], 1.0)),
    ];
    for (case, (scan, grid)) in cases.iter().enumerate() {
        let projections = noise(scan.shape(), 1);
        let voxels: Vec<[usize; 3]> = ndarray::indices(grid.shape()).into_iter().map(Into::into).collect();
        let truth = fbp_voxels(scan, grid, &Filter::default(), projections.view(), &voxels).unwrap();
        let truth = Array3::from_shape_vec(grid.shape(), truth).unwrap();
        for target in targets::all() {
            for batch in [3, 256] {
                let volume = target.fbp(scan, grid).batch(batch).build().unwrap().run(projections.view()).unwrap();
                assert_close(&volume, &truth, target.tolerance(), (target, case, batch));
            }
        }
    }
}

#[test]
fn a_helix_about_any_axis_gives_the_right_values() {
    let (scan, grid) = (leaning(&helix(Beam::Cone, 40, [70.0, 5.0, 0.9]).build().unwrap()), grid([24, 36, 36], 1.0));
    for target in targets::devices() {
        let volume = target.run_fbp(&scan, &grid, &balls(18.0).project(&scan).unwrap());
        assert!(error_in_balls(&volume, &grid, 18.0) < 0.015, "{target:?}");
    }
}

#[test]
fn a_slab_needs_only_the_views_that_see_it() {
    let (scan, grid) = (helix(Beam::Cone, 32, [40.0, 12.0, -0.8]).build().unwrap(), grid([120, 32, 32], 1.0));
    let (projections, shadows) = (noise(scan.shape(), 2), Shadows::of_voxels(&scan, &grid));
    for target in targets::devices() {
        let slab = |first: usize| {
            let (slices, mut seen) = (first..first + 12, Array3::from_elem(scan.shape(), f32::NAN));
            let views = shadows.views_for_fbp(&slices, 480);
            assert!(views.len() < 120, "{views:?}");
            seen.slice_mut(s![views.clone(), .., ..]).assign(&projections.slice(s![views, .., ..]));
            target.run_fbp(&scan, &grid.slices(slices).unwrap(), &seen)
        };
        let slabs: Vec<_> = (0..120).step_by(12).map(slab).collect();
        let joined = concatenate(Axis(0), &slabs.iter().map(|slab| slab.view()).collect::<Vec<_>>()).unwrap();
        assert_close(&joined, &widen(&target.run_fbp(&scan, &grid, &projections)), target.tolerance(), target);
    }
}

#[test]
fn a_pitch_gets_a_warning_where_it_leaves_gaps() {
    let (grid, phantom, device) = (grid([40, 64, 64], 1.0), balls(30.0), Device::cpu().unwrap());
    for (pitch, has_gaps) in [(1.6, false), (1.85, true), (2.6, true)] {
        let scan = helix(Beam::Cone, 64, [120.0, 3.0, pitch]).build().unwrap();
        let fbp = Fbp::new(&device, &scan, &grid).unwrap();
        assert_eq!(matches!(fbp.warnings(), [Warning::GapsInHelix { .. }]), has_gaps, "{pitch}: {:?}", fbp.warnings());
        let error = error_in_balls(&fbp.run(phantom.project(&scan).unwrap().view()).unwrap(), &grid, 30.0);
        assert!(if has_gaps { pitch < 2.0 || error > 0.1 } else { error < 0.015 }, "{pitch}: {error}");
    }
}

#[test]
fn what_a_helix_cannot_have_is_refused() {
    let (plain, device) = (helix(Beam::Cone, 32, [40.0, 3.0, 1.0]), Device::cpu().unwrap());
    let (scan, grid) = (plain.build().unwrap(), grid([8, 32, 32], 1.0));
    let refusal = |scan: &Scan| Fbp::new(&device, scan, &grid).unwrap_err().to_string();
    assert!(refusal(&plain.center(4.0).build().unwrap()).contains("half acquisition"));
    assert!(refusal(&scan.select((0..120).map(|view| view ^ 1)).unwrap()).contains("in order"));
    let uneven = moved(&scan, |view, [source, detector, u, v]| {
        let lift = 0.002 * (view as f64 - 60.0).powi(2) * Vector::z();
        [source + lift, detector + lift, u, v]
    });
    assert!(refusal(&uneven).contains("even pitch"));
    assert!(Fbp::new(&device, &scan, &grid).unwrap().stream(4).is_err_and(|error| error.to_string().contains("helix")));
    let parallel = helix(Beam::Parallel, 32, [40.0, 3.0, 1.0]).build().unwrap();
    assert!(Fourier::new(&device, &parallel, &grid).unwrap_err().to_string().contains("use FBP"));
}
