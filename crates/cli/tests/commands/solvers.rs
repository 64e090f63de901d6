use radonite::ndarray::s;
use radonite::{Angle, Detector, Ellipsoid, Grid, Phantom, Scan};

use crate::workspace::{AS_CONE, ATTENUATION, Workspace, difference};

#[test]
fn every_solver_finds_the_attenuation() {
    let workspace = Workspace::new();
    for algorithm in ["sirt", "os-sart", "cgls", "mlem", "tv"] {
        workspace.run(&format!("reconstruct scan.toml -o {algorithm}.npy --algorithm {algorithm}"));
        let mean = workspace.load(&format!("{algorithm}.npy")).slice(s![.., 16..24, 18..26]).mean().unwrap();
        assert!((mean / ATTENUATION - 1.0).abs() < 0.01, "{algorithm}: {mean}");
    }
}

#[test]
fn each_solver_flag_has_its_effect() {
    let workspace = Workspace::new();
    let run = |flags: &str| {
        workspace.run(&format!("reconstruct scan.toml -o a.npy --overwrite --algorithm {flags}"));
        workspace.load("a.npy")
    };
    for (plain, flag) in [
        ("os-sart --iterations 2", "--subsets 3"),
        ("mlem --iterations 2", "--subsets 3"),
        ("sirt --iterations 2", "--supersampling 2"),
        ("tv --iterations 9", "--tv-strength 50"),
        ("cgls", "--tolerance 0.3"),
        ("cgls", "--iterations 1"),
    ] {
        assert!(difference(&run(&format!("{plain} {flag}")), &run(plain)) > 1e-3, "{flag}");
    }
    let bounded = run("os-sart --min 0.001 --max 0.04");
    assert_eq!(
        [bounded.fold(1f32, |low, &value| low.min(value)), bounded.fold(0f32, |high, &value| high.max(value))],
        [0.001, 0.04]
    );
    let cone = format!("sirt --iterations 3 {AS_CONE}");
    assert!(difference(&run(&format!("{cone} --slices 1:3")), &run(&cone).slice(s![1..3, .., ..]).to_owned()) < 1e-5);
}

#[test]
fn an_option_that_the_algorithm_does_not_use_is_refused() {
    let workspace = Workspace::new();
    for (flags, cause) in [
        ("fbp --iterations 3", "no use for --iterations"),
        ("fbp --min 0", "--min"),
        ("fbp --supersampling 2", "--supersampling"),
        ("sirt --filter hann", "--filter"),
        ("sirt --subsets 2", "--subsets"),
        ("sirt --tv-strength 2", "--tv-strength"),
        ("cgls --max 1", "--max"),
        ("sirt --iterations 0", "at least 1"),
        ("sirt --min 2 --max 1", "below --max"),
        ("os-sart --subsets 91", "subsets"),
        ("tv --strength 2", "no use for --strength"),
        ("cgls --robust", "no use for --robust"),
        ("fbp --halo 2", "no use for --halo"),
        ("mbir --strength=-1", "--strength must be 0 to 10000"),
        ("mbir --max=-1", "--min must be below --max"),
        ("sirt --supersampling 9", "supersampling"),
    ] {
        workspace.refuse(&format!("reconstruct scan.toml -o a.npy --algorithm {flags}"), cause);
    }
    workspace.refuse(
        &format!("reconstruct scan.toml -o a.npy --algorithm cgls --memory 30KiB {AS_CONE}"),
        "even with its arrays on disk",
    );
}

#[test]
fn project_gives_the_analytic_line_integrals() {
    let workspace = Workspace::new();
    let geometry = "version = 1\n[geometry]\nbeam = 'cone'\nangles = { start = 0, step = 30, count = 12 }\n\
                    detector_shape = [20, 24]\nsource_to_axis = 50\nsource_to_detector = 100\n[volume]\nvoxel_size = 0.1\n";
    workspace.write("cone.toml", geometry);
    let scan = Scan::cone(Detector::new(20, 24), Angle::evenly(12, Angle::degrees(360.0)));
    let ball = Phantom::new([Ellipsoid::ball([1.0, 0.5, -0.3], 3.0, 0.05).unwrap()]);
    let truth = ball.project(&scan.source_to_axis(50.0).source_to_detector(100.0).build().unwrap()).unwrap();
    workspace.save("ball.npy", &ball.sample(&Grid::new([80, 92, 96], [0.1; 3]).unwrap()).unwrap());
    workspace.run("project ball.npy --scan cone.toml -o sharp.npy");
    workspace.run("project ball.npy --scan cone.toml -o soft.npy --supersampling 3 --device cpu,cpu");
    let [sharp, soft] = ["sharp.npy", "soft.npy"].map(|name| workspace.load(name));
    assert!(((&sharp - &truth).pow2().sum() / truth.pow2().sum()).sqrt() < 0.03);
    assert!(difference(&soft, &sharp) > 0.01 && (soft.sum() / truth.sum() - 1.0).abs() < 0.01);

    workspace.write("other.toml", &format!("{geometry}shape = [4, 4, 4]"));
    workspace.refuse("project ball.npy --scan other.toml -o a.npy", "[80, 92, 96]");
    workspace.refuse("project counts.npy --scan cone.toml -o a.npy", "(5, 0, 3) is NaN");
    workspace.refuse("project ball.npy --scan cone.toml -o ball.npy --overwrite", "is an input");
}

#[test]
fn a_tolerance_ends_any_number_of_iterations() {
    let flags = format!("--algorithm cgls --iterations {} --tolerance 0.5", usize::MAX);
    assert!(Workspace::new().run(&format!("reconstruct scan.toml -o a.npy {flags}")).0.contains("6 × 40 × 40"));
}

#[test]
fn each_projector_gives_the_attenuation_in_any_memory_and_takes_it_back_to_the_views() {
    let workspace = Workspace::new();
    for (model, scan, memory) in [("planes", AS_CONE, "950KiB"), ("planes", "", "800KiB"), ("fourier", "", "800KiB")] {
        let job =
            format!("reconstruct scan.toml --overwrite --algorithm sirt --iterations 40 --projector {model} {scan}");
        workspace.run(&format!("{job} -o whole.npy"));
        let (_, notes) = workspace.run(&format!("{job} -o split.npy --memory {memory} --threads 1"));
        assert!(!scan.is_empty() || notes.contains("slabs"), "{notes}");
        assert!(difference(&workspace.load("split.npy"), &workspace.load("whole.npy")) < 1e-3, "{model}");
        if scan.is_empty() {
            assert!((workspace.load("whole.npy")[[4, 20, 22]] / ATTENUATION - 1.0).abs() < 0.03, "{model}");
            workspace.run(&format!("project whole.npy --scan scan.toml -o views.npy --overwrite --projector {model}"));
            let measured = -((workspace.load("counts.npy")[[40, 4, 21]] - 100.0) / 1000.0).ln();
            assert!((workspace.load("views.npy")[[40, 4, 21]] / measured - 1.0).abs() < 0.01, "{model}");
        }
    }
    workspace.refuse("reconstruct scan.toml -o a.npy --algorithm mlem --projector planes", "negative weights");
    workspace.refuse("reconstruct scan.toml -o a.npy --projector planes", "fbp has no use for --projector");
    workspace.refuse(
        &format!("reconstruct scan.toml -o a.npy --algorithm cgls --projector fourier {AS_CONE}"),
        "parallel beam",
    );
    workspace.refuse(
        "reconstruct scan.toml -o a.npy --algorithm os-sart --row-normalized --projector planes",
        "--row-normalized needs",
    );
    workspace.refuse(
        "reconstruct scan.toml -o a.npy --algorithm tv --supersampling 2 --projector planes",
        "no use for --supersampling",
    );
}

#[test]
fn a_quicker_projector_is_named_unless_one_is_asked_for_and_auto_is_recorded_as_its_choice() {
    let workspace = Workspace::new();
    workspace.save("counts.npy", &radonite::ndarray::Array3::from_elem([90, 40, 40], 700.0));
    let job = format!("reconstruct scan.toml --overwrite --algorithm cgls --iterations 1 {AS_CONE} -o a.h5");
    assert!(workspace.run(&job).1.contains("--projector planes would be much quicker"));
    assert!(!workspace.run(&format!("{job} --projector joseph")).1.contains("quicker"));
    assert!(!workspace.run(&job.replace("cgls", "mlem")).1.contains("quicker"));
    workspace.run(&format!("{} --projector auto", job.replace("cgls", "mlem")));
    workspace.run(&format!("{job} --projector auto"));
    let recorded = radonite::pipeline::Recipe::read(workspace.path("a.h5")).unwrap();
    assert_eq!(recorded.settings().solver.projector, Some(radonite::ProjectorModel::Planes));
}

#[test]
fn mbir_says_what_it_chose_and_why_it_stopped_and_its_record_keeps_the_choice() {
    let workspace = Workspace::new();
    let (json, notes) = workspace.run("reconstruct scan.toml -o a.h5 --algorithm mbir --json");
    assert!(notes.contains("mbir: noise ") && notes.contains("the volume had settled"), "{notes}");
    assert!((workspace.load("a.h5")[[3, 20, 22]] / ATTENUATION - 1.0).abs() < 0.01);
    let report = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap();
    assert_eq!(report(&json)["solver"]["stop"], "converged");

    workspace.run("reconstruct --recipe a.h5 -o b.h5");
    assert!(difference(&workspace.load("b.h5"), &workspace.load("a.h5")) < 1e-6);
    let choice = |flags: &str| {
        let (json, _) = workspace.run(&format!("reconstruct --recipe a.h5 -o c.npy --overwrite --json {flags}"));
        report(&json)["mbir"]["noise"].as_f64().unwrap() as f32
    };
    let first = report(&json)["mbir"]["noise"].as_f64().unwrap() as f32;
    assert!(choice("--strength 3 --slices 1:2") == first && choice("--bin 2") != first);
}
