//! Solvers at any size, on any slices, and across interruptions.

use std::ops::ControlFlow;
use std::time::Duration;

use ndarray::{Array3, s};
use radonite_device::Device;
use radonite_filter::Window;
use radonite_geometry::{Ellipsoid, Phantom, Scan};
use radonite_io::read_array;
use radonite_pipeline::{Algorithm, Error, Job, Method, Warning};
use radonite_preprocess::Corrections;

use crate::on_disk::{OnDisk, PARALLEL};
use crate::support::{assert_same, cone, cpu, device_sets, parallel, phantom};

const SIDE: usize = 48;

fn cone_text(side: usize) -> String {
    let distances = "source_to_axis = 50\nsource_to_detector = 200";
    format!("beam = 'cone'\nangles = {{ start = 0, step = 12 }}\npixel_size = {}\n{distances}", 25.6 / side as f64)
}

/// The noise is even over this span of counts.
fn noisy_counts(phantom: &Phantom, scan: &Scan, span: f32) -> Array3<f32> {
    let mut random = 1u32;
    phantom.project(scan).unwrap().mapv(|sum| {
        random = random.wrapping_mul(1664525).wrapping_add(1013904223);
        100.0 + 6e4 * (-sum).exp() + span * (random as f32 / u32::MAX as f32 - 0.5)
    })
}

/// With noise of 1%, and whatever else `spoil` does to the counts.
fn noisy(scan: &Scan, geometry: &str, spoil: impl Fn(&mut Array3<f32>)) -> OnDisk {
    let mut counts = noisy_counts(&phantom(), scan, 2e3);
    spoil(&mut counts);
    saved(counts, geometry)
}

fn saved(counts: Array3<f32>, geometry: &str) -> OnDisk {
    let folder = tempfile::tempdir().unwrap();
    let output = radonite_io::Output::new(folder.path().join("counts.npy"), radonite_io::IfExists::Refuse).unwrap();
    output.write(counts.view(), [1.0; 3]).unwrap();
    OnDisk::describe(folder, counts, "counts.npy", geometry)
}

fn noisy_cone() -> OnDisk {
    noisy(&cone(30, SIDE, 360.0).build().unwrap(), &cone_text(SIDE), |_| {})
}

/// In host memory: a fifth of MBIR's arrays, and a GPU's buffers.
fn small_budget(device: &Device) -> usize {
    4 * (5 * SIDE + 6 * 30) * SIDE * SIDE / 5 + if device.is_gpu() { 128 << 20 } else { 0 }
}

#[test]
fn every_solver_gives_the_same_from_disk_as_in_memory() {
    let scan = noisy_cone();
    let robust = Method::new(Algorithm::Mbir).robust(true).ring_offsets(true);
    let others = [Algorithm::Sirt, Algorithm::OsSart, Algorithm::Cgls, Algorithm::Mlem, Algorithm::Tv].map(Method::new);
    for method in others.into_iter().chain([robust]).map(|method| method.iterations(3)) {
        let truth = scan.run(&scan.job(&[cpu()], method.clone()));
        for devices in device_sets(&[1 << 20], 1 << 20) {
            let job = scan.job(&devices, method.clone()).memory_budget(small_budget(&devices[0]));
            let plan = job.plan().unwrap();
            assert!(plan.to_string().contains("arrays on disk") || devices[0].is_gpu(), "{plan}");
            plan.run().unwrap();
            assert_same(read_array(scan.path("volume.npy")).unwrap().view(), &truth, 2e-3, (&method, &devices));
        }
    }
}

/// Waits long enough after the second step for a checkpoint to fall due, and cancels after the third.
fn interrupt(job: &Job<'_>) -> Error {
    let watch = |progress: radonite_algorithms::Progress| match progress.done / SIDE {
        2 => {
            std::thread::sleep(Duration::from_millis(1200));
            ControlFlow::Continue(())
        }
        3 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    job.plan().unwrap().run_watched(watch).unwrap_err()
}

#[test]
fn a_cone_goes_on_from_its_checkpoint_under_another_budget() {
    let scan = noisy_cone();
    for (algorithm, devices) in [Algorithm::Cgls, Algorithm::Mbir]
        .into_iter()
        .flat_map(|algorithm| device_sets(&[64 << 20], 0).into_iter().map(move |devices| (algorithm, devices)))
    {
        let job = scan.job(&devices, Method::new(algorithm).iterations(5));
        let truth = scan.run(&job);
        let error = interrupt(&job);
        assert!(error.to_string().contains("checkpoint is kept"), "{error}");
        let summary = job.resume(true).memory_budget(small_budget(&devices[0])).plan().unwrap().run().unwrap();
        assert_eq!(summary.convergence.map(|end| [end.resumed_steps, end.steps]), Some([2, 5]));
        assert_same(read_array(scan.path("volume.npy")).unwrap().view(), &truth, 1e-3, algorithm);
        assert!(!scan.path("volume.npy.partial").exists());
    }
}

#[test]
fn a_foreign_or_damaged_checkpoint_is_named_and_a_new_start_ignores_it() {
    let scan = noisy_cone();
    let job = scan.job(&[cpu()], Method::new(Algorithm::Cgls).iterations(5));
    interrupt(&job);
    let [own, of_two_ranks] =
        ["0-48.0.2", "0-24.0.2"].map(|name| scan.path("volume.npy.partial/checkpoints").join(name));
    std::fs::rename(&own, of_two_ranks).unwrap();
    assert!(job.clone().resume(true).plan().unwrap().warnings().contains(&Warning::CheckpointUnused));
    std::fs::write(own, "cut short").unwrap();
    let error = job.clone().resume(true).plan().unwrap().run().unwrap_err().to_string();
    assert!(error.contains("0-48.0.2: cannot load"), "{error}");
    assert_eq!(job.plan().unwrap().run().unwrap().convergence.unwrap().resumed_steps, 0);
}

#[test]
fn a_preview_of_a_cone_solves_a_part_says_so_and_is_close() {
    let scan = noisy(&cone(30, 64, 360.0).build().unwrap(), &cone_text(64), |_| {});
    for method in [Method::new(Algorithm::Mbir), Method::new(Algorithm::Sirt).iterations(30).halo(4)] {
        let whole = scan.run(&scan.job(&[cpu()], method.clone()));
        let truth = whole.slice(s![31..33, .., ..]).to_owned();
        let job = scan.job(&[cpu()], method.clone()).slices(31..33).strict(true);
        let plan = job.plan().unwrap();
        assert!(
            matches!(plan.warnings(), [Warning::SolvedInPart { solved, of, .. }] if 2 * solved <= *of),
            "{:?}",
            plan.warnings()
        );
        assert_same(scan.run(&job).view(), &truth, 0.02, &method);
        assert_same(
            scan.run(&job.method(method.precision(radonite_device::Precision::Exact).halo(100))).view(),
            &truth,
            1e-6,
            "whole",
        );
    }
}

#[test]
fn separable_slices_do_not_depend_on_which_are_wanted_or_on_the_memory() {
    let darken = |counts: &mut Array3<f32>| counts.slice_mut(s![.., 28.., 10..22]).mapv_inplace(|count| count / 4.0);
    let scan = noisy(&parallel(60, 32).build().unwrap(), PARALLEL, darken);
    for method in [Algorithm::Tv, Algorithm::Mbir].map(Method::new) {
        let job = scan.job(&[cpu()], method.clone());
        let whole = scan.run(&job);
        assert_same(
            scan.run(&job.clone().slices(12..14)).view(),
            &whole.slice(s![12..14, .., ..]).to_owned(),
            0.01,
            &method,
        );
        assert_same(scan.run(&job.memory_budget(700 << 10)).view(), &whole, 0.01, &method);
        // In slabs, each stops when it has settled.
        let in_slabs = scan.run(&scan.job(&[cpu()], method.clone().halo(4)).memory_budget(2 << 20));
        assert!((&in_slabs - &whole).pow2().sum().sqrt() < 0.02 * whole.pow2().sum().sqrt(), "{method:?}");
    }
}

#[test]
fn mbir_takes_nothing_from_repaired_pixels() {
    let geometry = parallel(60, 32).build().unwrap();
    // The repair bridges the bead, and so would erase it from a third of the views.
    let blind = |counts: &mut Array3<f32>| counts.slice_mut(s![..20, 4..28, 15..27]).fill(f32::NAN);
    let [sound, blinded] = [noisy(&geometry, PARALLEL, |_| {}), noisy(&geometry, PARALLEL, blind)].map(|scan| {
        let volume = scan.run(&scan.job(&[cpu()], Method::new(Algorithm::Mbir)));
        volume.slice(s![13..16, 17..20, 19..23]).mean().unwrap()
    });
    assert!((blinded / sound - 1.0).abs() < 0.08, "{blinded}, {sound}");
}

#[test]
fn mbir_copes_with_a_sample_that_is_wider_and_taller_than_the_detector() {
    const RADIUS: f64 = 4.0;
    let scan = cone(30, 32, 360.0).build().unwrap();
    let rod = Phantom::new([Ellipsoid::new([0.0; 3], [RADIUS, RADIUS, 1e3], 0.1).unwrap()]);
    let files = saved(rod.project(&scan).unwrap().mapv(|sum| 100.0 + 6e4 * (-sum).exp()), &cone_text(32));
    let volume = files.run(&files.job(&[cpu()], Method::new(Algorithm::Mbir)));
    for slice in [0, 16, 31] {
        let mean = volume.slice(s![slice, 6..26, 6..26]).mean().unwrap();
        assert!((mean / 0.1 - 1.0).abs() < 0.03, "{slice}: {mean}");
    }
}

#[test]
fn extrapolated_columns_hide_no_noise() {
    let rod = Phantom::new([Ellipsoid::new([0.0; 3], [6.4, 6.4, 1e3], 0.1).unwrap()]);
    let scan = saved(noisy_counts(&rod, &parallel(60, 32).build().unwrap(), 6e3), PARALLEL);
    let error = |method: Method| {
        let volume = scan.run(&scan.job(&[cpu()], method).corrections(Corrections::new().extrapolate(2.0)));
        (&volume.slice(s![.., 6..26, 6..26]) - 0.1).pow2().sum().sqrt()
    };
    let of_fbp = error(Method::new(Algorithm::Fbp).filter(Window::Hann));
    for algorithm in [Algorithm::Tv, Algorithm::Mbir] {
        let own = error(Method::new(algorithm));
        assert!(own < 0.5 * of_fbp, "{algorithm}: {own}, {of_fbp}");
    }
}
