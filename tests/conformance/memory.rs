//! What each plan and solver says that it will take, against what it then takes.

use std::fmt::Debug;

use radonite::*;
use radonite_algorithms::{Algorithm, SolverSettings};
use radonite_geometry::Shadows;
use radonite_projector::ProjectorOutline;

use crate::compare::noise;
use crate::scans::{cone, grid, parallel};
use crate::targets::{self, Target};

const BATCH: usize = 32;

/// The same target, with a budget that no other test uses.
fn apart(target: &Target) -> Target {
    let device = if target.device.is_gpu() { targets::gpu() } else { Device::builder().threads(2).cpu() };
    Target { device: device.unwrap(), ..*target }
}

/// The most that `work` holds beside the projections and the volume that it is given.
fn peak(target: &Target, scan: &Scan, grid: &Grid, work: impl FnOnce(&mut Array, &mut Array)) -> usize {
    let [mut projections, mut volume] = [scan.shape(), grid.shape()].map(|shape| target.upload(&noise(shape, 1)));
    let before = target.device.memory_usage().peak_bytes;
    work(&mut projections, &mut volume);
    target.device.memory_usage().peak_bytes - before
}

/// Stating too little lets a job fail halfway, and too much refuses one that fits.
#[track_caller]
fn assert_fair(stated: usize, measured: usize, context: impl Debug) {
    println!("{context:?}: {stated} stated, {measured} measured");
    // A watchdog shortens the batches, and so leaves some of the memory unused.
    let is_watched =
        targets::all().filter_map(|target| target.device.gpu()).any(|gpu| gpu.views_per_launch(1) < usize::MAX);
    assert!(
        measured <= stated && (is_watched || stated <= 2 * measured),
        "{context:?}: {stated} stated, {measured} measured"
    );
}

fn geometries() -> [(&'static str, Scan, Grid); 4] {
    let roll = Angle::degrees(2.0);
    [
        ("parallel", parallel(64, 150, 100), 64),
        ("rolled", parallel(64, 150, 100).detector_roll(roll), 64),
        ("cone", cone(64, 150, 100), 64),
        ("rolled cone", cone(70, 150, 100).detector_roll(roll), 61),
    ]
    .map(|(name, scan, slices)| (name, scan.build().unwrap(), grid([slices, 131, 140], 1.0)))
}

fn rows_seen(scan: &Scan, grid: &Grid) -> usize {
    Shadows::of_voxels(scan, grid).rows(&(0..grid.shape()[0])).len()
}

#[test]
fn fbp_takes_what_it_states() {
    for (name, scan, grid) in geometries() {
        for (target, is_masked) in targets::devices().flat_map(|target| [false, true].map(|mask| (apart(target), mask)))
        {
            let mut builder = target.fbp(&scan, &grid).batch(BATCH);
            if is_masked {
                builder = builder.volume_of_interest(VolumeOfInterest::FieldOfView);
            }
            let stated = builder.outline().unwrap().on_device(grid.shape()[0], rows_seen(&scan, &grid), BATCH);
            let measured = peak(&target, &scan, &grid, |projections, volume| {
                builder.build().unwrap().run_into(projections.view(), volume.view_mut()).unwrap()
            });
            assert_fair(stated, measured, (&target, name, is_masked));
        }
    }
}

#[test]
fn fourier_inversion_takes_what_it_states() {
    for (name, scan, grid) in geometries().into_iter().filter(|(_, scan, _)| scan.beam() == Beam::Parallel) {
        for (target, batch) in targets::devices().flat_map(|target| [1, 16].map(|batch| (apart(target), batch))) {
            let builder = Fourier::builder(&target.device, &scan, &grid).precision(target.precision).batch(batch);
            let stated = builder.outline().unwrap().on_device(grid.shape()[0], rows_seen(&scan, &grid), batch);
            let measured = peak(&target, &scan, &grid, |projections, volume| {
                builder.build().unwrap().run_into(projections.view(), volume.view_mut()).unwrap()
            });
            assert_fair(stated, measured, (&target, name, batch));
        }
    }
}

fn solvers() -> impl Iterator<Item = (Algorithm, SolverSettings)> {
    let plain = SolverSettings::default();
    let all = Algorithm::ALL.iter().filter(|algorithm| algorithm.is_iterative()).map(move |&name| (name, plain));
    all.chain([
        (Algorithm::OsSart, SolverSettings { row_normalized: true, ..plain }),
        (Algorithm::Mlem, SolverSettings { subsets: Some(4), ..plain }),
    ])
}

#[test]
fn every_solver_and_its_projector_take_what_they_state() {
    for ((name, scan, grid), is_weighted) in geometries().into_iter().zip([false, true, true, false]) {
        let scan = scan.select((0..100).step_by(5)).unwrap();
        let [views, rows, _] = scan.shape();
        let bytes = |shape: [usize; 3]| size_of::<f32>() * shape.iter().product::<usize>();
        for (target, (algorithm, settings)) in
            targets::devices().flat_map(|target| solvers().map(move |solver| (apart(target), solver)))
        {
            let (arrays, context) = (settings.arrays(algorithm, views, is_weighted), (&target, name, algorithm));
            let stated =
                arrays.volumes * bytes(grid.shape())
                    + arrays.projections * bytes(scan.shape())
                    + ProjectorOutline::new(&target.device, (&scan, &grid), ProjectorModel::Joseph, 1)
                        .unwrap()
                        .on_device(grid.shape(), rows, BATCH);
            let measured = peak(&target, &scan, &grid, |projections, _| {
                projections.clamp(0.1, 1.0).unwrap();
                let projector = target.projector(&scan, &grid).batch(BATCH).build().unwrap();
                let problem = Problem::new(&projector, projections);
                let problem = if is_weighted { problem.weights(projections) } else { problem };
                let mut solver = settings.solver((algorithm, None), problem, (&scan, &grid)).unwrap();
                solver.step().unwrap();
                solver.step().unwrap();
            });
            assert_fair(stated, measured, context);
        }
    }
}

#[test]
fn the_other_models_take_what_they_state_for_the_whole_and_for_a_slab() {
    for (name, scan, grid) in geometries() {
        let model = if name == "parallel" { ProjectorModel::Fourier } else { ProjectorModel::Planes };
        for (target, slices) in
            targets::devices().flat_map(|target| [0..61, 40..47].map(|slices| (apart(target), slices)))
        {
            let outline = ProjectorOutline::new(&target.device, (&scan, &grid), model, 1).unwrap();
            let rows = model.shadows(&scan, &grid).rows(&slices);
            let (window, slab) = (scan.window(0..100, &rows), grid.slices(slices.clone()).unwrap());
            let measured = peak(&target, &window, &slab, |projections, volume| {
                let part = outline.part(&target.device, 0..100, &rows, slices.clone()).unwrap();
                let projector = part.precision(target.precision).batch(BATCH).build().unwrap();
                projector.apply(volume, projections, Store::Set).unwrap();
                projector.apply_adjoint(projections, volume, Store::Set).unwrap();
            });
            assert_fair(outline.on_device(slab.shape(), rows.len(), BATCH), measured, (&target, name, slices));
        }
    }
}

#[test]
fn sirt_holds_two_volumes_and_two_projection_sets_and_allocates_nothing_in_a_step() {
    let (scan, grid) = (cone(9, 12, 10).build().unwrap(), grid([8, 9, 11], 1.0));
    for target in targets::devices().map(apart) {
        let (projector, measured) = (target.projector(&scan, &grid).build(), target.upload(&noise(scan.shape(), 1)));
        let projector = projector.unwrap();
        let mut sirt = Sirt::new(&Problem::new(&projector, &measured)).unwrap();
        let (before, allocations) = (target.device.available_memory(), target.device.memory_usage().allocations);
        sirt.step().unwrap();
        assert_eq!(target.device.memory_usage().allocations, allocations, "{target:?}");
        drop(sirt);
        assert_eq!(target.device.available_memory() - before, 4 * 2 * (8 * 9 * 11 + 10 * 9 * 12));
    }
}
