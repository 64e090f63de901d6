use std::f64::consts::TAU;

use ndarray::Array3;
use radonite_geometry::{Angle, Detector, Scan};
use radonite_preprocess::{Corrections, Paganin};

use crate::support::{assert_close, correct, devices, noise};

/// At these settings the filter halves a ripple of this period.
const HALVED_PERIOD_UM: f64 = 56.05;

pub fn paganin() -> Paganin {
    Paganin::new().energy_kev(12.398).propagation_distance_m(0.1).delta_over_beta(100.0).length_unit_m(1e-6)
}

#[test]
fn a_ripple_of_56_micrometres_is_halved_and_the_mean_kept() {
    let (row_um, column_um) = (HALVED_PERIOD_UM / 24.0, HALVED_PERIOD_UM / 32.0);
    let detector =
        |magnification: f64| Detector::new(96, 128).pixel_sizes([row_um, column_um].map(|um| um * magnification));
    let parallel = Scan::parallel(detector(1.0), [Angle::default()]).build().unwrap();
    // Four times magnified, 0.4 m acts as 0.1 m.
    let cone = Scan::cone(detector(4.0), [Angle::default()]).source_to_axis(4e5 / 3.0).source_to_detector(16e5 / 3.0);
    for device in devices() {
        for (scan, paganin) in [(&parallel, paganin()), (&cone.build().unwrap(), paganin().propagation_distance_m(0.4))]
        {
            for (row_step, column_step) in [(row_um, 0.0), (0.0, column_um)] {
                let rippled = |depth: f64| {
                    Array3::from_shape_fn(scan.shape(), |(_, row, column)| {
                        let um = (row as f64 + 0.5) * row_step + (column as f64 + 0.5) * column_step;
                        (0.8 * (1.0 + depth * (TAU * um / HALVED_PERIOD_UM).cos())) as f32
                    })
                };
                let plan = Corrections::new().paganin(paganin).plan(&device, scan).unwrap();
                let retrieved = plan.run(rippled(0.01).mapv(|value| -value.ln()).view()).unwrap();
                let transmission = retrieved.projections.to_host().unwrap().mapv(|value| (-value).exp());
                // One hundredth of the ripple that is left.
                assert_close(&transmission, &rippled(0.005), 4e-5, &device);
                assert!((transmission.mapv(f64::from).mean().unwrap() - 0.8).abs() < 1e-6);
            }
        }
    }
}

#[test]
fn retrieval_undoes_propagation_on_detectors_smaller_than_the_filter_too() {
    let pixel_um = 3.0;
    let stiffness = (HALVED_PERIOD_UM / TAU / pixel_um).powi(2) as f32;
    for shape @ (_, rows, columns) in [(2, 50, 37), (3, 4, 9), (2, 1, 30)] {
        let mut random = noise(2);
        let contact = Array3::from_shape_simple_fn(shape, || 0.6 + 0.002 * random());
        let propagated = Array3::from_shape_fn(shape, |(view, row, column)| {
            let at = |row: usize, column: usize| contact[[view, row.min(rows - 1), column.min(columns - 1)]];
            let around =
                at(row + 1, column) + at(row.max(1) - 1, column) + at(row, column + 1) + at(row, column.max(1) - 1);
            -(at(row, column) - stiffness * (around - 4.0 * at(row, column))).ln()
        });
        for device in devices() {
            let corrections = Corrections::new().paganin(paganin().length_unit_m(1e-6 * pixel_um));
            let (found, _) = correct(&device, &corrections, propagated.view());
            assert_close(&found, &contact.mapv(|value| -value.ln()), 1e-4, &device);
        }
    }
}
