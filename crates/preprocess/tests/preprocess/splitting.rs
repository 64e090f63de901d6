//! Results depend neither on the windows nor on the device.

use ndarray::{Array2, Array3, s};
use radonite_device::{Array, Device};
use radonite_geometry::Phantom;
use radonite_preprocess::{CorrectionPlan, Corrections, Rings};

use crate::phase::paganin;
use crate::support::{assert_close, correct, cpu, devices, half_turn, noise};

const SHAPE: [usize; 3] = [50, 75, 67];

/// Counts with every kind of fault, and the steps that see one frame at a time.
fn faulty_scan() -> (Array3<u16>, Corrections) {
    let mut random = noise(5);
    let mut flat = Array2::from_shape_simple_fn((SHAPE[1], SHAPE[2]), || 20000.0 + 500.0 * random());
    let mut counts =
        Phantom::shepp_logan(36.0).unwrap().project(&half_turn(SHAPE)).unwrap().mapv(|value| (-value / 20.0).exp());
    counts *= &flat.mapv(|flat| flat * (1.0 + 0.01 * random()));
    let mut counts = counts.mapv(|count| (100.0 + count + 30.0 * random()) as u16);
    flat.slice_mut(s![20..23, ..]).fill(0.0);
    flat.slice_mut(s![40..50, 10..16]).fill(0.0);
    counts.slice_mut(s![.., 33, 30]).fill(9000);
    counts.slice_mut(s![10..13, 55..62, 40..47]).fill(90);
    counts.iter_mut().step_by(397).for_each(|count| *count = 65000);
    let groups = [(0.0, flat.clone()), (49.0, flat * 1.05)];
    (counts, Corrections::new().flat_groups(groups, Array2::from_elem((SHAPE[1], SHAPE[2]), 100.0)).zingers(0.5))
}

/// Each with its tolerance between splits: only phase retrieval rounds differently.
fn variants(frames: &Corrections) -> [(Corrections, f32); 4] {
    let retrieval = paganin().length_unit_m(8e-6);
    let binned = frames.clone().crop(2..73, 1..66).bin([2, 3]);
    [
        (frames.clone(), 0.0),
        (frames.clone().rings(Rings::new()), 0.0),
        (frames.clone().paganin(retrieval), 1e-5),
        (binned.rings(Rings::new()).paganin(retrieval).beam_hardening([1.0, 0.1]), 1e-5),
    ]
}

fn in_windows(device: &Device, plan: &CorrectionPlan, counts: &Array3<u16>, size: [usize; 2]) -> (Array3<f32>, usize) {
    let [views, rows, columns] = plan.scan().shape();
    let parts = |count: usize, size: usize| (0..count).step_by(size).map(move |start| start..count.min(start + size));
    let (mut whole, mut repaired) = (Array3::from_elem((views, rows, columns), f32::NAN), 0);
    for views in parts(views, if plan.needs_all_views() { views } else { size[0] }) {
        for rows in parts(rows, size[1]) {
            let frames = counts.slice(s![views.clone(), plan.input_rows(rows.clone()).unwrap(), ..]);
            let poison = Array3::from_elem((views.len(), rows.len(), columns), f32::NAN);
            let mut output = Array::from_host(device, poison.view()).unwrap();
            repaired +=
                plan.apply(views.clone(), rows.clone(), frames.as_standard_layout().view(), output.view_mut()).unwrap();
            whole.slice_mut(s![views.clone(), rows, ..]).assign(&output.to_host().unwrap());
        }
    }
    (whole, repaired)
}

#[test]
fn windows_and_devices_agree_with_one_run_on_the_cpu() {
    let (counts, frames) = faulty_scan();
    for (corrections, tolerance) in variants(&frames) {
        let (on_cpu, repairs) = correct(&cpu(), &corrections, counts.view());
        assert!(repairs > 10_000);
        for device in devices() {
            let (whole, repaired) = correct(&device, &corrections, counts.view());
            assert_close(&whole, &on_cpu, 5e-5, &device);
            assert_eq!(repaired, repairs);
            let plan = corrections.plan(&device, &half_turn(SHAPE)).unwrap();
            for size in [[17, 7], [50, 31]] {
                let (joined, repaired) = in_windows(&device, &plan, &counts, size);
                assert_close(&joined, &whole, tolerance, &device);
                assert_eq!(repaired, repairs);
            }
        }
    }
}

#[test]
fn a_small_budget_changes_nothing_and_the_stated_memory_is_enough() {
    let (counts, frames) = faulty_scan();
    let small = Device::builder().memory_budget(4 << 20);
    for (corrections, tolerance) in variants(&frames) {
        for roomy in devices() {
            let device = if roomy.is_gpu() { small.cuda(0) } else { small.cpu() }.unwrap();
            let plan = corrections.plan(&device, &half_turn(SHAPE)).unwrap();
            let before = device.available_memory();
            let (joined, _) = in_windows(&device, &plan, &counts, [50, 20]);
            assert_close(&joined, &correct(&roomy, &corrections, counts.view()).0, tolerance, &device);
            assert!(before - device.available_memory() <= plan.working_memory(50, 20), "{corrections:?} on {device}");
        }
    }
}

#[test]
fn the_halo_is_two_rows_for_repairs_and_seven_smoothing_lengths_for_phase() {
    let rows = |corrections: Corrections| {
        let plan = corrections.plan(&cpu(), &half_turn([1, 1000, 32])).unwrap();
        [0..10, 200..210].map(|rows| plan.input_rows(rows).unwrap())
    };
    assert_eq!(rows(Corrections::new()), [0..12, 198..212]);
    assert_eq!(rows(Corrections::new().crop(100..900, 0..32).bin([3, 1])), [100..132, 698..732]);
    // ℓ is 8.92 rows.
    assert_eq!(rows(Corrections::new().paganin(paganin())), [0..74, 136..274]);
}
