use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::workspace::{Workspace, difference};

const MIB: usize = 1 << 20;

/// Writes `big.toml` and its 16-bit counts a view at a time.
fn with_scan(shape @ [views, rows, columns]: [usize; 3]) -> Workspace {
    let workspace = Workspace::new();
    let output = radonite::io::Output::new(workspace.path("big.npy"), radonite::io::IfExists::Refuse)
        .unwrap()
        .integers(16, [0.0, 65535.0])
        .unwrap();
    let partial = output.create_partial(shape, [1.0; 3], &[]).unwrap();
    for view in 0..views {
        let count =
            |(_, row, column): (usize, usize, usize)| (500 + (view * 7 + row * 13 + column * column) % 400) as f32;
        partial.write(view, radonite::ndarray::Array3::from_shape_fn((1, rows, columns), count).view()).unwrap();
    }
    partial.commit().unwrap();
    let geometry = format!("beam = 'parallel'\nangles = {{ start = 0, step = {} }}", 180.0 / views as f64);
    workspace.write(
        "big.toml",
        &format!("version = 1\n[data]\nprojections = 'big.npy'\nflats = 1000\n[geometry]\n{geometry}"),
    );
    workspace
}

/// The kernel's high-water mark of resident memory, read until the process ends.
fn peak_memory(mut child: Child) -> usize {
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kibibytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak = kibibytes.map_or(peak, |kibibytes: usize| kibibytes << 10);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success() && peak > 0);
    peak
}

#[test]
fn resident_memory_keeps_the_budget_at_ten_times_the_size() {
    for rows in [160, 1600] {
        let workspace = with_scan([32, rows, 192]);
        let mut command = workspace.command("reconstruct big.toml -o a.npy --memory 16MiB --threads 2");
        let peak = peak_memory(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        println!("{} MiB of volume in {:.1} MiB", rows * 192 * 192 * 4 / MIB, peak as f64 / MIB as f64);
        assert!(peak <= (16 + 64) * MIB, "{rows} rows: {peak}");
    }
}

#[test]
fn resident_memory_keeps_the_budget_on_128_threads() {
    let workspace = with_scan([256, 48, 512]);
    for method in ["fbp --preview a.png", "fourier", "sirt --iterations 1 --slices :8"] {
        let job =
            format!("reconstruct big.toml -o a.npy --overwrite --memory 32MiB --threads 128 --algorithm {method}");
        let peak = peak_memory(workspace.command(&job).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        assert!(peak <= (32 + 64) * MIB, "{method}: {peak}");
    }
}

#[test]
fn the_default_budget_keeps_within_a_limit_on_addresses() {
    let workspace = with_scan([16, 256, 768]);
    let job = "reconstruct big.toml -o a.npy --bits 8 --range 0:1";
    let output = workspace.command_under(&format!("prlimit --as={}", 300 * MIB), job).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Returns once the job has been planned.
fn start(workspace: &Workspace, arguments: &str) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut child = workspace.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with("plan: needs")));
    (child, lines)
}

/// The slices that a partial output has marked as finished.
fn finished_slices(workspace: &Workspace, output: &str) -> usize {
    let marks = std::fs::read_dir(workspace.path(&format!("{output}.partial/finished"))).into_iter().flatten();
    let count =
        |mark: String| mark.split('-').map(|end| end.parse::<usize>().unwrap()).reduce(|first, end| end - first);
    marks.filter_map(|mark| count(mark.unwrap().file_name().into_string().unwrap())).sum()
}

#[test]
fn a_job_that_is_killed_at_random_moments_keeps_its_slabs_and_resumes_to_the_unbroken_result() {
    let workspace = with_scan([64, 800, 64]);
    workspace.run("reconstruct big.toml -o whole.npy --memory 1MiB");
    let job = "reconstruct big.toml -o killed.tif --memory 1MiB --resume";
    let (mut random, mut kept) = (12345u32, 0);
    for _ in 0..5 {
        random = random.wrapping_mul(1664525).wrapping_add(1013904223);
        let (mut child, _lines) = start(&workspace, job);
        loop {
            let finished = finished_slices(&workspace, "killed.tif");
            assert!(finished >= kept && child.try_wait().unwrap().is_none(), "{finished} of {kept} slices are left");
            if finished > kept {
                break;
            }
        }
        std::thread::sleep(Duration::from_micros((random >> 22).into()));
        child.kill().unwrap();
        child.wait().unwrap();
        kept = finished_slices(&workspace, "killed.tif");
    }
    // The same job in other words.
    let (_, notes) = workspace.run(&format!("{job} --filter ramp --cutoff 1.0 --slices 0:800"));
    assert!(notes.contains(&format!("resumed: {kept} of 800 slices")), "{notes}");
    assert!(difference(&workspace.load("killed.tif"), &workspace.load("whole.npy")) < 1e-6);
}

#[test]
fn ctrl_c_keeps_the_finished_slabs_for_the_same_job_only() {
    let workspace = with_scan([64, 400, 64]);
    let job = "reconstruct big.toml -o a.npy --algorithm sirt --iterations 2 --memory 3MiB";
    let (mut child, mut lines) = start(&workspace, job);
    while finished_slices(&workspace, "a.npy") == 0 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(1));
    }
    // SAFETY: the process is our own child, and has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    assert!(lines.any(|line| line.starts_with("error: cancelled") && line.contains("--resume")));
    assert!(child.wait().unwrap().code() == Some(1) && !workspace.path("a.npy").exists());
    workspace.refuse(&format!("{job} --resume --min 0"), "cannot be resumed");
    workspace.refuse(&format!("{job} --resume --center 30"), "cannot be resumed");
    assert!(!workspace.run(&format!("{job} --resume --threads 1 --preview a.png")).1.contains("resumed: 0 "));
    workspace.run(&job.replace("a.npy", "b.npy"));
    assert!(difference(&workspace.load("a.npy"), &workspace.load("b.npy")) < 1e-6);
}

#[test]
fn a_volume_too_large_for_the_disk_is_refused_with_the_figures() {
    let workspace = Workspace::new();
    workspace.write("huge.toml", &format!("{}[volume]\nshape = [32768, 32768, 32768]", crate::workspace::SCAN_FILE));
    workspace.refuse("reconstruct huge.toml -o a.npy --memory 4GiB", "it needs 8.0 GiB");
    workspace.refuse("reconstruct huge.toml -o a.npy --memory 9GiB", "the job needs 128.0 TiB");
}

#[test]
fn many_cores_do_not_use_up_a_small_budget() {
    let workspace = with_scan([32, 40, 64]);
    workspace.run("reconstruct big.toml -o few.npy");
    workspace.run("reconstruct big.toml -o many.npy --memory 2MiB --threads 32");
    assert!(difference(&workspace.load("many.npy"), &workspace.load("few.npy")) < 1e-6);
}

#[test]
fn the_search_for_the_axis_keeps_the_budget_or_is_refused() {
    let workspace = with_scan([24, 1200, 1200]);
    let job = "reconstruct big.toml -o a.npy --center auto --bin 4 --slices 150:151";
    workspace.refuse(&format!("{job} --memory 8MiB"), "for finding the axis, which --center would spare: it needs");
    let mut command = workspace.command(&format!("{job} --memory 24MiB"));
    assert!(peak_memory(command.stdout(Stdio::null()).spawn().unwrap()) <= (24 + 64) * MIB);
}

#[test]
fn every_method_finishes_within_any_budget_that_it_accepts() {
    let workspace = with_scan([120, 21, 48]);
    for method in [
        "fbp",
        "fbp --interpolation nearest",
        "fbp --field-of-view --detector-roll 3 --rings",
        "fbp --source-to-axis 90 --source-to-detector 150",
        "fourier",
        "os-sart --iterations 1",
        "tv --iterations 1 --slices 9:11",
        "cgls --iterations 1 --source-to-axis 90 --source-to-detector 150",
    ] {
        let finishes = |step: &i32| {
            let memory = 60.0 * 1.3f64.powi(*step);
            let job = format!("reconstruct big.toml -o a.npy --overwrite --memory {memory}KiB --algorithm {method}");
            let output = workspace.command(&job).output().unwrap();
            let notes = String::from_utf8(output.stderr).unwrap();
            assert!(
                output.status.success() || notes.contains("(--memory)") && !notes.contains("plan:"),
                "{job}: {notes}"
            );
            output.status.success()
        };
        assert_eq!((0..22).filter(finishes).take(4).count(), 4, "{method}");
    }
}
