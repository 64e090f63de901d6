//! Measured scans, from the folder that `RADONITE_SCANS` names, with nothing said of their axes.

use std::io::Write;

use radonite::io::read_array;
use radonite::ndarray::{Array1, ArrayView3};

use crate::workspace::Workspace;

/// Within 90% of the field of view's radius.
fn correlation(slices: [ArrayView3<f32>; 2]) -> f64 {
    let [found, truth] = slices.map(|slice| {
        let middle = (slice.dim().2 - 1) as f64 / 2.0;
        let inside =
            slice.indexed_iter().filter(|((_, y, x), _)| (*y as f64 - middle).hypot(*x as f64 - middle) < 0.9 * middle);
        let values: Array1<f64> = inside.map(|(_, &value)| f64::from(value)).collect();
        &values - values.mean().unwrap()
    });
    (&found * &truth).sum() / (found.pow2().sum() * truth.pow2().sum()).sqrt()
}

#[test]
fn one_command_finds_the_axis_and_gives_the_expected_slice() {
    let Some(scans) = std::env::var_os("RADONITE_SCANS").map(|folder| std::path::absolute(folder).unwrap()) else {
        return std::io::stderr()
            .write_all(b"the command's test on real scans did not run: RADONITE_SCANS is not set\n")
            .unwrap();
    };
    let workspace = Workspace::new();
    for (input, flags, expected, least) in [
        ("tooth/tooth.h5", "--slices 0:1", "tooth/expected_slice_0.npy", 0.99),
        ("cylinder/scan.toml", "--slices 40:41 --center auto", "cylinder/expected_slice_40.npy", 0.98),
    ] {
        let output = workspace
            .command(&format!("reconstruct -o a.npy --overwrite {flags}"))
            .arg(scans.join(input))
            .output()
            .unwrap();
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && notes.contains("center: found"), "{notes}");
        let found = correlation([workspace.load("a.npy").view(), read_array(scans.join(expected)).unwrap().view()]);
        println!("{input}: correlation {found:.4}\n{notes}");
        assert!(found >= least, "{input}: {found}");
    }
}
