//! No command replaces what it did not write, and no accident costs finished work.

use std::fs;
use std::io::Write;
use std::ops::ControlFlow;
use std::process::Command;
use std::sync::Once;

use radonite::Device;
use radonite::io::{IfExists, Input, Output};
use radonite::ndarray::Array3;
use radonite::pipeline::Job;

use crate::workspace::{SCAN_FILE, Workspace};

#[test]
fn no_command_replaces_a_file_that_it_reads() {
    let workspace = Workspace::new();
    let counts = workspace.load("counts.npy").mapv(|count| count.max(200.0));
    workspace.save("volume.npy", &Array3::ones((6, 40, 40)));
    workspace.save("weights.npy", &counts);
    workspace.save("sinogram.png", &counts.clone().permuted_axes([1, 0, 2]));
    workspace.write("picture.toml", &SCAN_FILE.replace("counts.npy", "sinogram.png").replace("darks = 100", ""));
    std::os::unix::fs::symlink("volume.npy", workspace.path("link.npy")).unwrap();
    for command in [
        "project volume.npy --scan scan.toml -o counts.npy",
        "center picture.toml --sweep sinogram.png",
        "reconstruct picture.toml -o a.npy --preview sinogram.png",
        "reconstruct scan.toml --mask volume.npy -o ./volume.npy",
        "reconstruct scan.toml --mask link.npy -o volume.npy",
        "reconstruct scan.toml --algorithm sirt --start volume.npy -o volume.npy",
        "reconstruct scan.toml --algorithm sirt --weights weights.npy -o weights.npy",
    ] {
        workspace.refuse(&format!("{command} --overwrite"), "is an input");
    }
}

#[test]
fn overwriting_spares_whatever_else_has_been_put_in_a_folder() {
    for (output, stranger) in [
        ("a.zarr", "a.zarr/notes.txt"),
        ("a.zarr", "a.zarr/0/3/labels"),
        ("a/z_##.tif", "a/z_99.tif"),
        ("a.vol", "a.vol.info"),
        ("a.h5", "a.h5.writing"),
    ] {
        let workspace = Workspace::new();
        workspace.run(&format!("reconstruct scan.toml -o {output}"));
        workspace.write(stranger, "precious");
        workspace
            .refuse(&format!("reconstruct scan.toml -o {output} --overwrite"), stranger.rsplit('/').next().unwrap());
        assert_eq!(fs::read(workspace.path(stranger)).unwrap(), b"precious");
    }
    let workspace = Workspace::new();
    workspace.run("reconstruct scan.toml -o a.zarr");
    workspace.refuse("reconstruct scan.toml -o a.zarr --overwrite --preview a.zarr/a.png", "would be lost");
}

#[test]
fn of_two_jobs_on_one_output_the_second_is_told_why_it_cannot_run() {
    let workspace = Workspace::new();
    let input = Input::open(workspace.path("scan.toml")).unwrap();
    let job =
        Job::new(&[Device::cpu().unwrap()], &input, Output::new(workspace.path("a.tif"), IfExists::Refuse).unwrap());
    let meanwhile = Once::new();
    let watch = |_| {
        meanwhile.call_once(|| {
            for flags in ["", "--overwrite", "--resume", "--overwrite --filter hann"] {
                workspace.refuse(&format!("reconstruct scan.toml -o a.tif {flags}"), "being written by another run");
            }
        });
        ControlFlow::Continue(())
    };
    job.plan().unwrap().run_watched(watch).unwrap();
    workspace.run("reconstruct scan.toml -o b.tif");
    assert!(meanwhile.is_completed() && workspace.load("a.tif") == workspace.load("b.tif"));
}

#[test]
fn slabs_whose_marks_cannot_be_listed_are_kept() {
    let workspace = Workspace::new();
    let input = Input::open(workspace.path("scan.toml")).unwrap();
    let job =
        Job::new(&[Device::cpu().unwrap()], &input, Output::new(workspace.path("a.tif"), IfExists::Refuse).unwrap());
    let [marks, aside] = ["a.tif.partial/finished", "aside"].map(|name| workspace.path(name));
    let outcome = job.plan().unwrap().run_watched(|_| {
        fs::rename(&marks, &aside).unwrap();
        ControlFlow::Break(())
    });
    assert!(outcome.is_err() && workspace.path("a.tif.partial/result").exists());
}

/// Whether the command was killed, just before its `number`th such call to the system.
fn is_killed_at(workspace: &Workspace, arguments: &str, call: &str, number: usize) -> bool {
    let options = format!("-o /dev/null -e trace={call} -e inject={call}:signal=KILL:when={number}");
    !workspace.command_under(&format!("strace {options}"), arguments).output().unwrap().status.success()
}

#[test]
fn a_kill_before_any_change_of_a_name_can_be_resumed() {
    if !Command::new("strace").args(["-o", "/dev/null", "true"]).status().is_ok_and(|status| status.success()) {
        return std::io::stderr()
            .write_all(b"the test of kills while publishing did not run: it needs strace\n")
            .unwrap();
    }
    let workspace = Workspace::new();
    for (output, voxels, flags) in [
        ("a.npy", "a.npy", "--preview a.png"),
        ("a.vol", "a.vol", ""),
        ("a.vol", "a.vol", "--overwrite"),
        ("a.zarr", "a.zarr/0/0/0/0", "--overwrite"),
    ] {
        let job = format!("reconstruct scan.toml -o {output} --slices 2:3 {flags}");
        let clear = || {
            for path in workspace.names().iter().filter(|name| name.starts_with("a.")).map(|name| workspace.path(name))
            {
                if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
            }
        };
        clear();
        workspace.run(&job);
        let result = || (workspace.names(), fs::read(workspace.path(voxels)).unwrap());
        let (truth, mut kills) = (result(), 0);
        for call in ["/^mkdir", "/^rename", "/^link", "?unlink", "unlinkat", "?rmdir"] {
            for number in 1.. {
                clear();
                if flags == "--overwrite" {
                    workspace.run(&job.replace("2:3", "0:1"));
                }
                if !is_killed_at(&workspace, &job, call, number) {
                    break;
                }
                workspace.run(&format!("{job} --resume"));
                assert!(result() == truth, "{job}: {call} {number}: {:?}", workspace.names());
                kills += 1;
            }
        }
        assert!(kills >= 8, "{job}: {kills}");
    }
}

#[test]
fn absurd_voxels_are_refused() {
    let workspace = Workspace::new();
    workspace.write("scan.toml", &format!("{SCAN_FILE}[volume]\nshape = [1, 8, 8]\nvoxel_size = 1e6"));
    for algorithm in ["fbp", "fourier", "sirt"] {
        workspace.refuse(&format!("reconstruct scan.toml -o a.npy --algorithm {algorithm}"), "check voxel_size");
    }
}
