//! Arrays, transfers, budgets, timers and cancellation.

use std::ops::ControlFlow;

use radonite::ndarray::{Array3, Axis, Zip, s};
use radonite::{Array, ArrayRef, Detector, Device, Error, Fbp, Scan, Stage};
use rayon::prelude::*;

use crate::compare::{assert_close, noise, widen};
use crate::scans::{evenly, grid};
use crate::targets;

fn small_scan(views: usize) -> Scan {
    Scan::parallel(Detector::new(12, 24), evenly(views, 180.0)).build().unwrap()
}

#[test]
fn an_array_of_several_staging_buffers_survives_the_round_trip() {
    let values = Array3::from_shape_fn([17, 1023, 1025], |(z, y, x)| (z * 1_000_000 + y * 1025 + x) as f32);
    for target in targets::devices() {
        assert!(Array::from_host(&target.device, values.view()).unwrap().to_host().unwrap() == values, "{target:?}");
    }
}

#[test]
fn the_budget_refuses_and_is_given_back() {
    for target in targets::devices() {
        let builder = Device::builder().memory_budget(1 << 20);
        let device = if target.device.is_gpu() { builder.cuda(0) } else { builder.cpu() }.unwrap();
        let held = Array::zeros(&device, [3, 256, 256]).unwrap();
        let refusal = Array::zeros(&device, [2, 256, 256]).unwrap_err().to_string();
        assert!(refusal.contains("512.0 KiB") && refusal.contains("256.0 KiB"), "{refusal}");
        drop(held);
        assert_eq!(device.available_memory(), 1 << 20);
        assert!(matches!(Array::zeros(&target.device, [1 << 30; 3]), Err(Error::OutOfMemory { .. })));
    }
}

#[test]
fn a_wrong_shape_is_refused_and_strides_are_taken_where_a_call_copies() {
    let scan = small_scan(12);
    for target in targets::devices() {
        let fbp = target.fbp(&scan, &scan.default_grid()).build().unwrap();
        let refusal = fbp.run(noise([11, 12, 24], 1).view()).unwrap_err().to_string();
        assert!(refusal.contains("[11, 12, 24]") && refusal.contains("[12, 12, 24]"), "{refusal}");
        let strided = noise([12, 12, 24], 1).permuted_axes([1, 0, 2]);
        assert!(matches!(ArrayRef::try_from(strided.view()), Err(Error::NotContiguous)));
        assert_eq!(fbp.run(strided.view()).unwrap(), fbp.run(strided.as_standard_layout().view()).unwrap());
    }
}

#[test]
fn resident_arrays_and_many_threads_get_the_same_volume() {
    let (scan, grid) = (small_scan(600), grid([12, 20, 20], 1.0));
    let projections = noise(scan.shape(), 1);
    for target in targets::devices() {
        let fbp = target.fbp(&scan, &grid).build().unwrap();
        let truth = widen(&fbp.run(projections.view()).unwrap());
        (0..4).into_par_iter().for_each(|_| {
            let input = Array::from_host(&target.device, projections.view()).unwrap();
            let mut volume = Array::zeros(&target.device, grid.shape()).unwrap();
            fbp.run_into(input.view(), volume.view_mut()).unwrap();
            assert_close(&volume.to_host().unwrap(), &truth, 1e-6, target);
        });
    }
}

#[test]
fn progress_reaches_the_end_and_can_cancel() {
    let scan = small_scan(1500);
    let (projections, mut volume) = (noise(scan.shape(), 1), Array3::zeros(scan.default_grid().shape()));
    for target in targets::devices() {
        let fbp = target.fbp(&scan, &scan.default_grid()).build().unwrap();
        let mut run = |answer| {
            let mut seen = Vec::new();
            let (from, to) = (projections.view().try_into().unwrap(), volume.view_mut().try_into().unwrap());
            let result = fbp.run_watched(from, to, |progress| {
                seen.push((progress.done, progress.total));
                answer
            });
            (result, seen)
        };
        let (result, seen) = run(ControlFlow::Continue(()));
        assert!(result.is_ok() && seen.len() > 1 && seen.is_sorted() && seen.last() == Some(&(1500, 1500)));
        assert!(matches!(run(ControlFlow::Break(())), (Err(Error::Cancelled), reports) if reports == [seen[0]]));
    }
}

#[test]
fn each_stage_that_ran_has_a_time() {
    let scan = small_scan(12);
    for target in targets::devices() {
        let device = if target.device.is_gpu() { Device::cuda(0) } else { Device::cpu() }.unwrap();
        let fbp = Fbp::new(&device, &scan, &scan.default_grid()).unwrap();
        let (_, timings) = device.measure(|| fbp.run(noise(scan.shape(), 1).view())).unwrap();
        let ran = [Stage::Upload, Stage::Filter, Stage::Backproject, Stage::Download]
            .map(|stage| !timings.get(stage).is_zero());
        assert_eq!(ran, [device.is_gpu(), true, true, device.is_gpu()]);
    }
}

/// Those of the targets, and one whose arrays are on disk.
fn every_place(folder: &std::path::Path) -> impl Iterator<Item = Device> {
    targets::devices().map(|target| target.device.clone()).chain([Device::cpu().unwrap().cpu_on_disk(folder)])
}

#[test]
fn elementwise_functions_match_f64() {
    type Case = (fn(&mut Array, &Array) -> radonite::Result<()>, fn(f64, f64) -> f64);
    let cases: [Case; 7] = [
        (|x, _| x.exp(), |x, _| x.exp()),
        (|x, _| x.abs(), |x, _| x.abs()),
        (|x, _| x.square(), |x, _| x * x),
        (|x, _| x.abs().and_then(|()| x.sqrt()), |x, _| x.abs().sqrt()),
        (|x, _| x.add_constant(2.0).and_then(|()| x.ln()), |x, _| (x + 2.0).ln()),
        (Array::minimum, f64::min),
        (Array::maximum, f64::max),
    ];
    let [x, y] = [1, 2].map(|seed| noise([5, 301, 203], seed) - 0.5);
    for device in every_place(&std::env::temp_dir()) {
        for (index, (change, formula)) in cases.into_iter().enumerate() {
            let [mut changed, other] = [&x, &y].map(|values| Array::from_host(&device, values.view()).unwrap());
            change(&mut changed, &other).unwrap();
            let truth = Zip::from(&x).and(&y).map_collect(|&x, &y| formula(x.into(), y.into()));
            assert_close(&changed.to_host().unwrap(), &truth, 1e-6, (&device, index));
        }
    }
}

#[test]
fn regions_and_views_are_those_of_ndarray() {
    let values = noise([6, 7, 300], 1);
    for device in every_place(&std::env::temp_dir()) {
        let mut array = Array::from_host(&device, values.view()).unwrap();
        assert_eq!(array.select_views(&[4, 0, 4]).unwrap().to_host().unwrap(), values.select(Axis(0), &[4, 0, 4]));
        for ranges in [[1..3, 0..7, 0..300], [1..3, 2..5, 0..300], [0..5, 2..5, 7..290]] {
            let [z, y, x] = ranges.clone();
            assert_eq!(array.region(ranges).unwrap().to_host().unwrap(), values.slice(s![z, y, x]), "{device}");
        }
        let (corner, mut truth) = (array.region([0..2, 0..3, 0..4]).unwrap(), values.clone());
        array.set_region([4, 1, 296], &corner).unwrap();
        truth.slice_mut(s![4.., 1..4, 296..]).assign(&values.slice(s![..2, ..3, ..4]));
        assert_eq!(array.to_host().unwrap(), truth);
        assert!(array.set_region([5, 1, 296], &corner).is_err() && array.select_views(&[6]).is_err());
    }
}

#[test]
fn a_kernel_of_the_users_own_runs_in_order_and_only_on_a_gpu() {
    const SQUARE: &str = ".version 7.0\n.target sm_70\n.address_size 64
        .visible .entry square(.param .u64 values) {
            .reg .b32 %thread; .reg .b64 %at, %base; .reg .f32 %value;
            ld.param.u64 %base, [values]; mov.u32 %thread, %tid.x; mad.wide.u32 %at, %thread, 4, %base;
            ld.f32 %value, [%at]; mul.f32 %value, %value, %value; st.f32 [%at], %value; ret;
        }";
    for target in targets::devices() {
        let mut array = Array::zeros(&target.device, [2, 4, 8]).unwrap();
        array.fill(3.0).unwrap();
        // SAFETY: each of the 64 threads takes one of the 64 elements.
        let run = |address: u64| unsafe { target.device.run_kernel(SQUARE, "square", [1; 3], 64, address) };
        assert_eq!(array.gpu_address().and_then(run).is_ok(), target.device.is_gpu());
        assert_eq!(array.sum().unwrap(), 64.0 * target.pick(3.0, 9.0, 9.0));
    }
}
