use std::ops::ControlFlow;
use std::path::PathBuf;

use ndarray::{Array2, Array3, s};
use radonite_algorithms::Progress;
use radonite_device::{Device, Precision};
use radonite_filter::Window;
use radonite_geometry::ErrorKind;
use radonite_io::{IfExists, Input, Output, read_array};
use radonite_pipeline::{Algorithm, Error, Method, place_axis, read_line_integrals};
use radonite_preprocess::{Corrections, Paganin, Rings};

use crate::on_disk::{OnDisk, PARALLEL};
use crate::support::{assert_same, cone, cpu, device_sets, parallel};

#[test]
fn a_volume_larger_than_the_memory_streams_from_disk_to_disk() {
    let geometry = "beam = 'cone'\nangles = { start = 0, step = 1 }\npixel_size = 0.2\nsource_to_axis = 50\nsource_to_detector = 200";
    let disk = OnDisk::new(&cone(360, 128, 360.0).build().unwrap(), geometry, "views/p_###.tif");
    let truth = disk.unsplit(Corrections::new());
    assert!((truth[[64, 64, 64]] - 0.05).abs() < 5e-4);
    assert_same(disk.run(&disk.job(&[cpu()], Method::default()).memory_budget(6 << 20)).view(), &truth, 5e-5, "6 MiB");
}

#[test]
fn corrections_do_not_depend_on_the_split() {
    let disk = OnDisk::parallel();
    let paganin =
        Paganin::new().energy_kev(20.0).propagation_distance_m(0.1).delta_over_beta(100.0).length_unit_m(1e-4);
    let corrections =
        Corrections::new().zingers(0.5).bin([2, 1]).rings(Rings::new()).paganin(paganin).beam_hardening([1.0, 0.2]);
    let truth = disk.unsplit(corrections.clone());
    for devices in device_sets(&[2 << 20, 3 << 20], 40 << 20) {
        let job = disk.job(&devices, Method::default()).corrections(corrections.clone());
        assert!(job.plan().unwrap().to_string().ends_with("slabs of 4 and 4 slices"));
        assert_same(disk.run(&job).view(), &truth, 1e-4, &devices);
    }
}

#[test]
fn cropped_rows_and_chosen_slices_stay_where_they_were() {
    let disk = OnDisk::parallel();
    for method in [Method::default(), Method::new(Algorithm::Sirt).iterations(3)] {
        let job = disk.job(&[cpu()], method.clone());
        let truth = disk.run(&job).slice(s![7..18, .., ..]).to_owned();
        assert_same(disk.run(&job.clone().slices(7..=17)).view(), &truth, 5e-5, &method);
        assert_same(disk.run(&job.corrections(Corrections::new().crop(7..18, 0..32))).view(), &truth, 5e-5, &method);
    }
}

#[test]
fn slices_read_no_rows_but_their_own() {
    let disk = OnDisk::parallel();
    let job = disk.job(&[cpu()], Method::default());
    let (plan, truth) = (job.clone().slices(4..9).plan().unwrap(), disk.run(&job));
    let file = std::fs::File::options().write(true).open(disk.path("counts.npy")).unwrap();
    file.set_len(file.metadata().unwrap().len() - 2 * 20 * 32).unwrap();
    plan.run().unwrap();
    assert_same(
        read_array(disk.path("volume.npy")).unwrap().view(),
        &truth.slice(s![4..9, .., ..]).to_owned(),
        5e-5,
        "",
    );
}

#[test]
fn a_file_chunked_by_views_is_decoded_once() {
    let OnDisk { folder, counts, .. } = OnDisk::parallel();
    let file = rust_hdf5::H5File::create(folder.path().join("scan.h5")).unwrap();
    let dataset = file.new_dataset::<u16>().shape([60, 32, 32]).chunk(&[1, 32, 32]).deflate(1).create("data").unwrap();
    dataset.write_raw(counts.mapv(|count| count as u16).as_slice().unwrap()).unwrap();
    drop(dataset);
    file.close().unwrap();
    let disk = OnDisk::describe(folder, counts, "scan.h5:/data", PARALLEL);
    let job = disk.job(&[cpu()], Method::default());
    assert!(!job.plan().unwrap().to_string().contains("decoded copy"));
    let job = job.memory_budget(200 << 10);
    assert!(job.plan().unwrap().to_string().contains("120.0 KiB of it for a decoded copy"));
    assert_same(disk.run(&job).view(), &disk.unsplit(Corrections::new()), 5e-5, "spooled");
    // Decoding may take long, so it can be cancelled before any view has been reconstructed.
    let refusal = job.plan().unwrap().run_watched(|status| {
        assert_eq!(status.done, 0);
        ControlFlow::Break(())
    });
    assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Cancelled);

    // From the first slab on, the job must do without the file.
    let (plan, spoil) = (job.plan().unwrap(), std::sync::Once::new());
    let outcome = plan.run_watched(|status| {
        if status.done > 0 {
            spoil.call_once(|| std::fs::write(disk.path("scan.h5"), "").unwrap());
        }
        ControlFlow::Continue(())
    });
    assert!(outcome.is_ok() && spoil.is_completed(), "{outcome:?}");
    assert_same(read_array(disk.path("volume.npy")).unwrap().view(), &disk.unsplit(Corrections::new()), 5e-5, "spoilt");
}

#[test]
fn solvers_go_slab_by_slab_on_a_parallel_beam() {
    let disk = OnDisk::new(
        &parallel(20, 64).build().unwrap(),
        &PARALLEL.replace('3', "9").replace("0.2", "0.1"),
        "counts.npy",
    );
    // The last three choose their steps from all that they see, so they agree only as they converge.
    for (algorithm, tolerance) in [
        (Algorithm::Sirt, 5e-5),
        (Algorithm::OsSart, 5e-5),
        (Algorithm::Mlem, 1e-2),
        (Algorithm::Cgls, 5e-2),
        (Algorithm::Tv, 1e-2),
    ] {
        let job = disk.job(&[cpu()], Method::new(algorithm).iterations(20));
        let small = job.clone().memory_budget(if algorithm == Algorithm::Tv { 6 << 20 } else { 3 << 20 });
        let plan = small.plan().unwrap();
        assert!(plan.to_string().contains("in slabs of") && !plan.to_string().contains("of 64 slices"), "{plan}");
        assert_eq!(plan.warnings().len(), usize::from(tolerance > 5e-5));
        assert_same(disk.run(&small).view(), &disk.run(&job), tolerance, algorithm);
    }
}

#[test]
fn a_cancelled_job_resumes_unless_it_has_changed() {
    let disk = OnDisk::parallel();
    let job = disk.job(&[cpu()], Method::default()).memory_budget(200 << 10).resume(true);
    let halfway = |status: Progress| {
        if 2 * status.done > status.total { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let Err(Error::Unfinished { finished, .. }) = job.plan().unwrap().run_watched(halfway) else {
        panic!("it was not cancelled")
    };
    assert!(!disk.path("volume.npy").exists());
    for (other, change) in [
        (job.clone().corrections(Corrections::new().zingers(1.0)), "corrections changed"),
        (job.clone().method(Method::default().precision(Precision::Exact).filter(Window::Hann)), "method changed"),
    ] {
        assert!(other.plan().unwrap().run_watched(halfway).unwrap_err().to_string().contains(change));
    }
    let summary = job.memory_budget(1 << 30).plan().unwrap().run().unwrap();
    assert_eq!(summary.resumed_slices, finished);
    assert_same(
        read_array(disk.path("volume.npy")).unwrap().view(),
        &disk.unsplit(Corrections::new()),
        5e-5,
        "resumed",
    );
    assert!(!disk.path("volume.npy.partial").exists());
}

#[test]
fn only_a_view_that_is_blank_in_every_row_is_refused() {
    let OnDisk { folder, mut counts, .. } = OnDisk::parallel();
    let save = |counts: &Array3<f32>, path: PathBuf| {
        Output::new(path, IfExists::Overwrite).unwrap().write(counts.view(), [1.0; 3]).unwrap()
    };
    counts.slice_mut(s![7, ..25, ..]).fill(0.0);
    save(&counts, folder.path().join("counts.npy"));
    let mut disk = OnDisk::describe(folder, counts, "counts.npy", PARALLEL);
    let summary = disk.job(&[cpu()], Method::default()).memory_budget(200 << 10).plan().unwrap().run();
    assert_eq!(summary.unwrap().repaired, 25 * 32);
    assert_eq!(disk.run(&disk.job(&[cpu()], Method::default()).slices(5..6)).dim().0, 1);
    disk.counts.slice_mut(s![7, .., ..]).fill(100.0);
    save(&disk.counts, disk.path("counts.npy"));
    let refusal = read_line_integrals(&cpu(), &disk.input).unwrap_err().to_string();
    assert!(refusal.contains("scan.toml: view 7 has no valid pixel"), "{refusal}");
}

#[test]
fn a_job_that_is_planned_has_room_for_its_corrections() {
    let disk = OnDisk::new(&parallel(240, 32).build().unwrap(), &PARALLEL.replace('3', "0.75"), "counts.npy");
    let paganin =
        Paganin::new().energy_kev(20.0).propagation_distance_m(0.1).delta_over_beta(100.0).length_unit_m(2e-5);
    // Each thread has working memory of its own.
    let device = Device::builder().threads(2).cpu().unwrap();
    let job =
        disk.job(&[device], Method::default()).corrections(Corrections::new().rings(Rings::new()).paganin(paganin));
    let plans = (20..36).filter_map(|steps| job.clone().slices(14..18).memory_budget(steps * (100 << 10)).plan().ok());
    let outcomes: Vec<_> = plans.map(|plan| plan.run()).collect();
    assert!(outcomes.len() > 8 && outcomes.iter().all(Result::is_ok), "{outcomes:?}");
}

#[test]
fn an_axis_that_the_file_leaves_open_must_be_placed_and_its_flats_stay_the_only_ones() {
    let mut disk = OnDisk::new(&parallel(60, 32).center(17.0).build().unwrap(), PARALLEL, "counts.npy");
    let file = rust_hdf5::H5File::create(disk.path("scan.h5")).unwrap();
    let group = file.create_group("exchange").unwrap();
    let (flat, degrees) = (vec![60100.0; 32 * 32], (0..60).map(|view| 3.0 * view as f32).collect::<Vec<_>>());
    for (name, shape, values) in [
        ("data", &[60, 32, 32][..], disk.counts.as_slice().unwrap()),
        ("data_white", &[1, 32, 32], &flat),
        ("theta", &[60], &degrees),
    ] {
        group.new_dataset::<f32>().shape(shape).create(name).unwrap().write_raw(values).unwrap();
    }
    drop(group);
    file.close().unwrap();
    disk.input = Input::open(disk.path("scan.h5")).unwrap();
    assert!(disk.job(&[cpu()], Method::default()).plan().unwrap_err().to_string().contains("call `place_axis`"));

    place_axis(&cpu(), &mut disk.input).unwrap();
    assert!((disk.input.center().unwrap() - 17.0).abs() < 0.2);
    let job = disk.job(&[cpu()], Method::default());
    assert!(job.plan().unwrap().warnings().is_empty());
    let job = job.corrections(Corrections::new().flat(Array2::ones((32, 32)), Array2::zeros((32, 32))));
    assert!(job.plan().unwrap_err().to_string().contains("scan.h5 has its own flats"));
}

#[test]
fn a_helix_and_a_curved_detector_come_out_the_same_in_slabs() {
    let cone_of = |views| {
        format!(
            "beam = 'cone'\nangles = {{ start = 0, step = {} }}\npixel_size = 0.8\nsource_to_axis = 50\nsource_to_detector = 200\n",
            views
        )
    };
    let cases = [
        (cone(240, 32, 1440.0).rise_per_turn(4.0), cone_of(6) + "rise_per_turn = 4"),
        (cone(120, 32, 360.0).detector_radius(200.0), cone_of(3) + "detector_radius = 200"),
    ];
    for (scan, geometry) in cases {
        let disk = OnDisk::new(&scan.build().unwrap(), &geometry, "counts.npy");
        let truth = disk.unsplit(Corrections::new());
        assert!((truth[[truth.dim().0 / 2, 16, 16]] - 0.05).abs() < 2e-3);
        for devices in device_sets(&[2 << 20, 3 << 20], 40 << 20) {
            let job = disk.job(&devices, Method::default());
            assert!(job.plan().unwrap().to_string().contains("slabs of"));
            assert_same(disk.run(&job).view(), &truth, 1e-4, (&geometry, &devices));
        }
    }
}
