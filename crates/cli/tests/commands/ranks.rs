//! Several processes. These tests need the `mpi` feature and its `mpirun`.

use crate::workspace::Workspace;

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_refuses_to_be_one_of_several_ranks() {
    std::io::Write::write_all(&mut std::io::stderr(), b"the tests of MPI did not run: they need --features mpi\n")
        .unwrap();
    let output = Workspace::new().command("reconstruct scan.toml -o a.npy").env("PMI_SIZE", "2").output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("--features mpi"));
}

/// Runs one rank for each list of arguments.
#[cfg(feature = "mpi")]
fn launch(workspace: &Workspace, ranks: &[&str]) -> (bool, String) {
    let of_rank = |arguments: &&str| {
        ["-n", "1", env!("CARGO_BIN_EXE_radonite")]
            .into_iter()
            .chain(arguments.split_whitespace())
            .map(String::from)
            .collect()
    };
    let arguments = ranks.iter().map(of_rank).collect::<Vec<Vec<_>>>().join(&":".to_owned());
    let mut command = std::process::Command::new("mpirun");
    let output =
        command.args(arguments).current_dir(workspace.path(".")).env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[cfg(feature = "mpi")]
#[test]
fn two_and_three_ranks_give_what_one_does() {
    use crate::workspace::{AS_CONE, difference};

    let workspace = Workspace::new();
    for (beam, algorithm) in [
        (AS_CONE, "fbp"),
        (AS_CONE, "sirt --iterations 3"),
        (AS_CONE, "cgls --iterations 3"),
        (AS_CONE, "os-sart --iterations 2"),
        (AS_CONE, "os-sart --iterations 2 --row-normalized"),
        (AS_CONE, "tv --iterations 2"),
        (AS_CONE, "mlem --iterations 2"),
        (AS_CONE, "mbir --iterations 3"),
        (AS_CONE, "tv --iterations 2 --memory 350KiB"),
        ("", "tv --iterations 2"),
        ("", "cgls --iterations 3"),
        ("", "os-sart --iterations 2"),
    ] {
        let job = |name: &str| format!("reconstruct scan.toml -o {name} --overwrite {beam} --algorithm {algorithm}");
        workspace.run(&job("one.npy"));
        for count in [2, 3] {
            let (succeeded, text) = launch(&workspace, &vec![job("several.tif").as_str(); count]);
            assert!(succeeded && text.matches("several.tif: 6 × 40 × 40").count() == 1, "{text}");
            assert!(
                difference(&workspace.load("several.tif"), &workspace.load("one.npy")) < 1e-4,
                "{algorithm} on {count}"
            );
        }
    }
}

#[cfg(feature = "mpi")]
#[test]
fn a_rank_whose_slab_is_not_wanted_still_takes_part() {
    let workspace = Workspace::new();
    let job =
        |name| format!("reconstruct scan.toml -o {name} {} --algorithm cgls --slices 1:2", crate::workspace::AS_CONE);
    workspace.run(&(job("one.npy") + " --iterations 3"));
    let (succeeded, text) = launch(&workspace, &[(job("three.npy") + " --iterations 3").as_str(); 3]);
    assert!(succeeded, "{text}");
    assert!(crate::workspace::difference(&workspace.load("three.npy"), &workspace.load("one.npy")) < 1e-4);
}

#[cfg(feature = "mpi")]
#[test]
fn a_failing_rank_ends_the_job_with_its_message() {
    let (workspace, job) = (Workspace::new(), "reconstruct scan.toml -o a.npy");
    let (succeeded, text) = launch(&workspace, &[job, &format!("{job} --memory 1KiB")]);
    assert!(!succeeded && text.contains("error in rank 1: not enough memory"), "{text}");
    assert!(!workspace.path("a.npy").exists());
}

#[cfg(feature = "mpi")]
#[test]
fn each_rank_decodes_its_own_rows_of_an_awkward_file() {
    let workspace = Workspace::new();
    workspace.run("reconstruct scan.toml -o one.npy");
    // A transposed frame is decoded whole.
    workspace.save("counts.npy", &workspace.load("counts.npy").permuted_axes([0, 2, 1]));
    workspace.write("scan.toml", &crate::workspace::SCAN_FILE.replace("darks", "transpose = true\ndarks"));
    let (succeeded, text) = launch(&workspace, &["reconstruct scan.toml -o two.npy --memory 25KiB"; 2]);
    // Three rows each, and two more for repairs.
    assert!(succeeded && text.contains("140.6 KiB of it for a decoded copy"), "{text}");
    assert!(crate::workspace::difference(&workspace.load("two.npy"), &workspace.load("one.npy")) < 1e-5);
}

#[test]
fn a_task_of_slurm_without_mpi_runs_alone() {
    let workspace = Workspace::new();
    let task = [("SLURM_NTASKS", "8"), ("SLURM_STEP_NUM_TASKS", "8"), ("SLURM_PROCID", "3")];
    assert!(workspace.command("reconstruct scan.toml -o a.npy").envs(task).output().unwrap().status.success());
    assert_eq!(workspace.load("a.npy").dim(), (6, 40, 40));
}

#[cfg(feature = "mpi")]
#[test]
fn ranks_with_outputs_of_their_own_run_alone() {
    let workspace = Workspace::new();
    let jobs = ["reconstruct scan.toml -o a.npy", "reconstruct scan.toml -o b.npy --slices 1:3"];
    let (succeeded, text) = launch(&workspace, &jobs);
    assert!(succeeded && workspace.load("a.npy").dim().0 == 6 && workspace.load("b.npy").dim().0 == 2, "{text}");
}

#[cfg(feature = "mpi")]
#[test]
fn ranks_with_unequal_memory_agree_on_one_plan() {
    let (workspace, job) = (Workspace::new(), "reconstruct scan.toml -o a.npy --algorithm cgls --iterations 30");
    let (succeeded, text) = launch(&workspace, &[job, &format!("{job} --memory 420KiB")]);
    assert!(succeeded && text.contains("does not fit in memory"), "{text}");
    assert!((workspace.load("a.npy")[[4, 20, 22]] / crate::workspace::ATTENUATION - 1.0).abs() < 0.05);
}
