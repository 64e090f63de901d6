//! Measures of agreement, and seeded data.

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use radonite::Grid;
use radonite::ndarray::{Array3, ArrayView2, Zip};

/// Bounds the relative L2 error by `tolerance`, and the largest error by four times that share of the largest value.
#[track_caller]
pub fn assert_close(found: &Array3<f32>, truth: &Array3<f64>, tolerance: f64, context: impl Debug) {
    let errors = found.mapv(f64::from) - truth;
    let largest = |values: &Array3<f64>| values.fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let (mean, worst) = (norm(&errors), largest(&errors));
    assert!(mean <= tolerance * norm(truth), "{context:?}: relative L2 error {:.2e}", mean / norm(truth));
    assert!(worst <= 4.0 * tolerance * largest(truth), "{context:?}: largest error {:.2e}", worst / largest(truth));
}

#[track_caller]
pub fn assert_within(found: f64, truth: f64, share: f64, context: impl Debug) {
    assert!((found - truth).abs() <= share * truth.abs(), "{context:?}: {found} against {truth}");
}

pub fn norm(values: &Array3<f64>) -> f64 {
    values.fold(0.0, |sum, value| sum + value * value).sqrt()
}

pub fn widen(values: &Array3<f32>) -> Array3<f64> {
    values.mapv(f64::from)
}

/// `value` at every index of a shape, in parallel.
pub fn tabulate(shape: [usize; 3], value: impl Fn([usize; 3]) -> f64 + Sync) -> Array3<f64> {
    Zip::indexed(&Array3::from_elem(shape, ())).par_map_collect(|index, _| value(index.into()))
}

/// Uniform between −1 and 1: with no mean, a wrong weight cannot hide.
pub fn noise(shape: [usize; 3], seed: u8) -> Array3<f32> {
    let mut random = TestRng::from_seed(RngAlgorithm::XorShift, &[seed | 128, 7, 99, 31].repeat(4));
    Array3::from_shape_simple_fn(shape, || random.random_range(-1.0..1.0))
}

/// Runs `test` on the same drawn values every time.
#[track_caller]
pub fn for_drawn<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let passing = |value| {
        test(value);
        Ok(())
    };
    runner.run(&strategy, passing).unwrap();
}

/// The positions and values of the voxels within `radius` of a point.
pub fn near(volume: &Array3<f32>, grid: &Grid, point: [f64; 3], radius: f64) -> Vec<([f64; 3], f64)> {
    let voxels = volume.indexed_iter().map(|(index, &value)| (grid.position_xyz(index.into()), f64::from(value)));
    voxels.filter(|(position, _)| distance(*position, point) <= radius).collect()
}

pub fn mean_near(volume: &Array3<f32>, grid: &Grid, point: [f64; 3], radius: f64) -> f64 {
    let voxels = near(volume, grid, point, radius);
    voxels.iter().map(|(_, value)| value).sum::<f64>() / voxels.len() as f64
}

/// The centroid of what rises above `floor` within `radius` of a point.
pub fn centroid_near(volume: &Array3<f32>, grid: &Grid, point: [f64; 3], radius: f64, floor: f64) -> [f64; 3] {
    let voxels = near(volume, grid, point, radius);
    let moment = |arm: &dyn Fn([f64; 3]) -> f64| -> f64 {
        voxels.iter().map(|&(position, value)| arm(position) * (value - floor).max(0.0)).sum()
    };
    [0, 1, 2].map(|axis| moment(&|position| position[axis]) / moment(&|_| 1.0))
}

pub fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2])
}

/// The pairs of pixels of two square slices that lie within 90% of the inscribed circle.
pub fn pairs_in_view(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Vec<[f64; 2]> {
    assert_eq!(a.dim(), b.dim());
    let middle = (a.nrows() - 1) as f64 / 2.0;
    let inside = a.indexed_iter().filter(|((y, x), _)| (*y as f64 - middle).hypot(*x as f64 - middle) < 0.9 * middle);
    inside.map(|(index, &value)| [value.into(), b[index].into()]).collect()
}

pub fn means(pairs: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).sum::<f64>() / pairs.len() as f64)
}

pub fn correlation(pairs: &[[f64; 2]]) -> f64 {
    let means = means(pairs);
    let product =
        |a: usize, b: usize| pairs.iter().map(|pair| (pair[a] - means[a]) * (pair[b] - means[b])).sum::<f64>();
    product(0, 1) / (product(0, 0) * product(1, 1)).sqrt()
}
