//! Measured scans, from the folder that `RADONITE_SCANS` names.

use radonite_io::Input;
use radonite_pipeline::{LineIntegrals, read_line_integrals};

use crate::support::{cpu, say};

/// The values were computed in f64 with NumPy, from files read by h5py, tifffile and Pillow.
#[test]
fn line_integrals_match_numpy() {
    let Some(scans) = std::env::var_os("RADONITE_SCANS") else { return say("did not run: RADONITE_SCANS is not set") };
    for (name, repairs, truth) in [
        ("tooth/tooth.h5", 0, [1.5474754, 1.3642532, 0.5285426]),
        ("cylinder/scan.toml", 0, [0.3809384, 1.2379433, 0.4423262]),
        ("tiff-stack/scan.toml", 91, [0.3684661, 1.8288347, 1.1705711]),
        ("disc/scan.toml", 0, [1.8539892, 2.117408, 1.8496025]),
        ("dendrite/scan.toml", 0, [1627.1459961, 1767.6322021, 1719.2600098]),
    ] {
        let input = Input::open(std::path::Path::new(&scans).join(name)).unwrap();
        let (LineIntegrals { projections, repaired, .. }, shape) =
            (read_line_integrals(&cpu(), &input).unwrap(), input.shape());
        assert_eq!(repaired, repairs, "{name}");
        assert!(projections.iter().all(|value| value.is_finite()), "{name}");
        for (truth, step) in truth.into_iter().zip(1..) {
            let found = projections[[shape[0] * step / 4, shape[1] * step / 4, shape[2] * (step + 2) / 8]];
            assert!((f64::from(found) - truth).abs() < 1e-6, "{name}: {found} against {truth}");
        }
    }
}
