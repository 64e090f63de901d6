//! Times each correction on a slab of a 16-bit scan of 2048 views of 2048 × 2048 pixels.
//!
//! `cargo run --release -p radonite-preprocess --example correction_speed [ROWS_PER_SLAB [VIEWS]]`

use std::error::Error;
use std::time::Instant;

use ndarray::{Array2, Array3, Zip};
use radonite_device::{Array, Device};
use radonite_geometry::{Angle, Detector, Scan};
use radonite_preprocess::{Corrections, Paganin, Rings};

const SIDE: usize = 2048;
const REPEATS: usize = 3;

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |index: usize, default: usize| std::env::args().nth(index).map_or(Ok(default), |text| text.parse());
    let (slab, views) = (argument(1, 256)?.min(SIDE), argument(2, SIDE)?);
    let device = Device::auto()?;
    let scan = Scan::parallel(Detector::new(SIDE, SIDE), Angle::evenly(views, Angle::degrees(180.0))).build()?;
    let rows = (SIDE - slab) / 2..(SIDE - slab) / 2 + slab;
    let mut output = Array::zeros(&device, [views, slab, SIDE])?;

    // One pixel in a thousand is dead.
    let flat =
        Array2::from_shape_fn((SIDE, SIDE), |(row, column)| if hash(row * SIDE + column) < 1e-3 { 0.0 } else { 4e4 });
    let groups = [(0.0, flat.clone()), (views as f64, flat * 1.02)];
    let flats = Corrections::new().flat_groups(groups, Array2::from_elem((SIDE, SIDE), 100.0));
    let paganin =
        Paganin::new().energy_kev(25.0).propagation_distance_m(0.1).delta_over_beta(200.0).length_unit_m(1.3e-6);

    println!("{device}: {views} views × {slab} rows × {SIDE} columns a slab. Every line includes any upload.");
    println!(
        "{:24}{:>11}{:>13}{:>14}{:>11}{:>13}",
        "", "input rows", "ms / 64 rows", "G pixels / s", "s / scan", "working MiB"
    );
    for (name, corrections) in [
        ("repairs only", Corrections::new()),
        ("flats", flats.clone()),
        ("flats, zingers", flats.clone().zingers(0.3)),
        ("flats, beam hardening", flats.clone().beam_hardening([1.0, 0.1])),
        ("flats, rings", flats.clone().rings(Rings::new())),
        ("flats, Paganin", flats.clone().paganin(paganin)),
        ("flats, rings, Paganin", flats.rings(Rings::new()).paganin(paganin)),
    ] {
        let plan = corrections.plan(&device, &scan)?;
        let input_rows = plan.input_rows(rows.clone())?.len();
        let frames = counts([views, input_rows, SIDE]);
        let mut times = Vec::new();
        for _ in 0..=REPEATS {
            let start = Instant::now();
            plan.apply(0..views, rows.clone(), frames.view(), output.view_mut())?;
            device.synchronize()?;
            times.push(start.elapsed().as_secs_f64());
        }
        // The first run allocates.
        times[1..].sort_by(f64::total_cmp);
        let per_row = times[1 + REPEATS / 2] / slab as f64;
        println!(
            "{name:24}{input_rows:>11}{:>13.1}{:>14.2}{:>11.2}{:>13}",
            64e3 * per_row,
            (views * SIDE) as f64 / per_row / 1e9,
            SIDE as f64 * per_row,
            plan.working_memory(views, slab) >> 20
        );
    }
    Ok(())
}

/// A moving shadow, with stripes and noise.
fn counts(shape: [usize; 3]) -> Array3<u16> {
    let mut counts = Array3::zeros(shape);
    Zip::indexed(&mut counts).par_for_each(|(view, row, column), count| {
        let (pixel, shadow) = (row * SIDE + column, ((column + view / 4) % 600).abs_diff(300) as f32);
        *count = (2e4 + 20.0 * shadow + 300.0 * hash(pixel) + 400.0 * hash(view * SIDE * SIDE + pixel + 1)) as u16;
    });
    counts
}

/// A number from 0 to 1 that looks random.
fn hash(index: usize) -> f32 {
    let mixed = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f32 / (1 << 24) as f32
}
