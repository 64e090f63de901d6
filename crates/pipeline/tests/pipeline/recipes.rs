//! Recipes, records and errors, as a program meets them.

use ndarray::{Array3, s};
use radonite_algorithms::{Driver, OsSart, Problem, Solver, VolumeOfInterest};
use radonite_device::{Array, Precision};
use radonite_filter::Filter;
use radonite_geometry::ErrorKind;
use radonite_io::{IfExists, Output, read_array};
use radonite_pipeline::{Algorithm, Job, Method, Recipe, Result, read_line_integrals};
use radonite_preprocess::{Corrections, Rings};
use radonite_projector::Projector;

use crate::on_disk::OnDisk;
use crate::support::{assert_same, cpu, device_sets};

fn output(disk: &OnDisk, name: &str) -> Output {
    Output::new(disk.path(name), IfExists::Overwrite).unwrap()
}

fn follow(disk: &OnDisk, recipe: &Recipe) -> Result<Array3<f32>> {
    Job::from_recipe(&[cpu()], recipe, output(disk, "again.h5"))?.plan()?.run()?;
    Ok(read_array(disk.path("again.h5"))?)
}

#[test]
fn a_job_that_a_program_built_is_made_again_from_its_record() {
    let mut disk = OnDisk::parallel();
    disk.input.set_center(15.25).unwrap();
    let method = Method::new(Algorithm::OsSart).iterations(2).relaxation(0.7).bounds(0.0, f32::INFINITY);
    let job = Job::new(&[cpu()], &disk.input, output(&disk, "first.h5"))
        .method(method.volume_of_interest(VolumeOfInterest::FieldOfView))
        .corrections(Corrections::new().crop(2..30, 0..32).bin([2, 1]).rings(Rings::new()).beam_hardening([1.0, 0.2]));
    job.slices(3..9).plan().unwrap().run().unwrap();
    let recipe = Recipe::read(disk.path("first.h5")).unwrap();
    assert_eq!(follow(&disk, &recipe).unwrap(), read_array(disk.path("first.h5")).unwrap());

    let stored: Recipe = serde_json::from_str(&serde_json::to_string(&recipe).unwrap()).unwrap();
    std::fs::write(disk.path("recipe.toml"), stored.to_string()).unwrap();
    let typed = Recipe::read(disk.path("recipe.toml")).unwrap();
    assert_eq!(follow(&disk, &typed).unwrap(), read_array(disk.path("first.h5")).unwrap());
}

#[test]
fn what_a_record_cannot_hold_must_be_given_again_or_unset() {
    let disk = OnDisk::parallel();
    let with_start = Method::new(Algorithm::Sirt).iterations(1).start(Array3::ones((32, 32, 32)));
    let with_filter = Method::default().filter(Filter::custom_window(|share| 1.0 - share));
    for (method, name) in [(with_start, "start"), (with_filter, "filter")] {
        Job::new(&[cpu()], &disk.input, output(&disk, "first.h5")).method(method).plan().unwrap().run().unwrap();
        let recipe = Recipe::read(disk.path("first.h5")).unwrap();
        let refusal = follow(&disk, &recipe).unwrap_err().to_string();
        assert!(refusal.contains(&format!("`{name}`, which its record does not hold")), "{refusal}");
        assert_ne!(follow(&disk, &recipe.unset(name).unwrap()).unwrap(), read_array(disk.path("first.h5")).unwrap());
    }
}

#[test]
fn relaxation_weights_a_mask_and_a_start_reach_the_solver_in_every_slab() {
    let (disk, device) = (OnDisk::parallel(), cpu());
    let (scan, grid) = (disk.input.scan().unwrap(), disk.input.grid().unwrap());
    let weights = Array3::from_shape_fn(scan.shape(), |(view, row, column)| ((view + 2 * row + column) % 5) as f32);
    let start = Array3::from_shape_fn(grid.shape(), |(z, y, x)| 1e-3 * ((z + y * x) % 7) as f32);
    let mut mask = Array3::from_elem(grid.shape(), false);
    mask.slice_mut(s![..20, 3..30, 2..]).fill(true);

    let projector = Projector::builder(&device, &scan, &grid).precision(Precision::Exact).build().unwrap();
    let measured = read_line_integrals(&device, &disk.input).unwrap().projections;
    let arrays = [&measured, &weights, &mask.mapv(f32::from), &start]
        .map(|values| Array::from_host(&device, values.view()).unwrap());
    let problem = Problem::new(&projector, &arrays[0]).weights(&arrays[1]).mask(&arrays[2]).start(&arrays[3]);
    let mut solver = OsSart::new(&problem, 10).unwrap().relaxation(0.6).unwrap();
    Driver::iterations(2).run(&mut solver).unwrap();
    let truth = solver.volume().to_host().unwrap();

    let method = Method::new(Algorithm::OsSart).iterations(2).relaxation(0.6).weights(weights).start(start);
    let method = method.volume_of_interest(VolumeOfInterest::Mask(mask));
    for devices in device_sets(&[2 << 20, 2 << 20], 2 << 20) {
        let job = disk.job(&devices, method.clone());
        assert!(!job.plan().unwrap().to_string().contains("32 slices"));
        assert_same(disk.run(&job).view(), &truth, 5e-5, &devices);
    }
}

#[test]
fn errors_have_a_kind_and_name_settings_without_a_front_ends_spelling() {
    let disk = OnDisk::parallel();
    let recipe = Recipe::new().set("input", disk.path("scan.toml")).unwrap();
    let cone = recipe.clone().set("source_to_axis", 50).unwrap().set("source_to_detector", 90).unwrap();
    let starved = disk.job(&[cpu()], Method::default()).memory_budget(1000).plan();
    let onto_input = Job::from_recipe(&[cpu()], &recipe, output(&disk, "counts.npy")).unwrap().plan();
    let failure = |recipe: &Recipe, name: &str, value: toml::Value| {
        recipe.clone().set(name, value).and_then(|recipe| follow(&disk, &recipe)).unwrap_err()
    };
    for (error, kind, phrase) in [
        (failure(&recipe, "tv_strength", 2.into()), ErrorKind::Invalid, "`tv_strength`"),
        (failure(&recipe, "range", vec![0, 1, 2].into()), ErrorKind::Invalid, "`range`: "),
        (failure(&cone, "algorithm", "fourier".into()), ErrorKind::Unsupported, "parallel beam"),
        (failure(&recipe, "input", "absent.toml".into()), ErrorKind::Io, "absent.toml"),
        (failure(&recipe, "beam_hardening", vec![3e38, 3e38].into()), ErrorKind::NotFinite, "overflows"),
        (starved.unwrap_err(), ErrorKind::OutOfMemory, "`memory`"),
        (onto_input.unwrap_err(), ErrorKind::Exists, "is an input"),
    ] {
        let message = error.to_string();
        assert!(error.kind() == kind && message.contains(phrase), "{:?}: {message}", error.kind());
        assert!(!message.contains("--"), "{message}");
    }
}
