//! Array arithmetic, and the operators that are built from others.

use radonite::ndarray::{Array3, Axis, concatenate, s};
use radonite::*;

use crate::compare::{assert_close, assert_within, noise, norm, widen};
use crate::scans::{cone, grid};
use crate::targets;

fn apply(operator: &dyn LinearOperator, x: &Array3<f32>) -> Array3<f32> {
    let (x, mut y) = (
        Array::from_host(operator.device(), x.view()).unwrap(),
        Array::zeros(operator.device(), operator.range()).unwrap(),
    );
    y.fill(f32::NAN).unwrap();
    operator.apply(&x, &mut y, Store::Set).unwrap();
    operator.apply(&x, &mut y, Store::Add).unwrap();
    y.into_host().unwrap() / 2.0
}

#[test]
fn arithmetic_matches_ndarray() {
    let (a, mut b) = (noise([3, 101, 123], 1), noise([3, 101, 123], 2));
    b[[1, 2, 3]] = 0.0;
    for target in targets::devices() {
        let (mut x, y) = (target.upload(&a), target.upload(&b));
        let (wide_a, wide_b) = (widen(&a), widen(&b));
        assert_within(x.sum().unwrap(), wide_a.sum(), 1e-9, target);
        assert_within(x.dot(&y).unwrap(), (&wide_a * &wide_b).sum(), 1e-9, target);
        assert_within(x.weighted_dot(&x, &y).unwrap(), (&wide_a * &wide_a * &wide_b).sum(), 1e-9, target);
        assert_within(x.norm().unwrap(), norm(&wide_a), 1e-9, target);
        assert_eq!(x.largest_magnitude().unwrap(), a.fold(0.0, |largest, value| value.abs().max(largest)));

        x.combine(2.0, -3.0, &y).and(x.add_constant(0.5)).and(x.divide(&y)).and(x.clamp(-4.0, 9.0)).unwrap();
        x.multiply(&y).and(x.scale(0.25)).and(x.add_scaled(7.0, &y)).unwrap();
        let quotient = ((2.0 * wide_a - 3.0 * &wide_b + 0.5) / &wide_b).mapv(|value| value.clamp(-4.0, 9.0));
        assert_close(&x.to_host().unwrap(), &(0.25 * quotient * &wide_b + 7.0 * &wide_b), 1e-6, target);
        assert!(x.dot(&Array::zeros(&target.device, [3, 1, 1]).unwrap()).is_err() && x.clamp(1.0, 0.0).is_err());
    }
}

#[test]
fn the_gradient_of_a_ramp_is_its_slopes() {
    let grid = Grid::new([3, 4, 150], [2.0, 0.5, 1.0]).unwrap();
    let ramp = Array3::from_shape_fn(grid.shape(), |(z, y, x)| (4 * z + 3 * y + 3 * x) as f32);
    for target in targets::devices() {
        let gradient = Gradient::new(&target.device, &grid);
        let slopes = apply(&gradient, &ramp);
        assert_eq!(slopes.slice(s![..;3, 0, 0]).to_vec(), [2.0, 6.0, 3.0]);
        assert_eq!(slopes.slice(s![2..;3, 3, 149]).to_vec(), [0.0; 3]);
        let mut field = target.upload(&slopes);
        gradient.limit_lengths(&mut field, 3.5).unwrap();
        assert_close(
            &field.to_host().unwrap().slice_move(s![..;3, ..1, ..1]),
            &widen(&slopes.slice(s![..;3, ..1, ..1]).mapv(|v| v / 2.0)),
            1e-6,
            target,
        );
        let (estimate, bound) =
            (estimate_norm(&gradient, 50).unwrap().powi(2), f64::from(gradient.squared_norm_bound()));
        assert!(0.8 * bound < estimate && estimate <= bound, "{estimate} against {bound}");
    }
}

#[test]
fn combined_operators_compute_what_they_say_and_keep_their_adjoints() {
    let (scan, grid) = (cone(9, 12, 6).build().unwrap(), grid([8, 9, 12], 1.0));
    let (x, factors) = (noise(grid.shape(), 1), noise(grid.shape(), 2));
    for target in targets::devices().filter(|target| target.precision == Precision::Exact) {
        let projector = target.projector(&scan, &grid).build().unwrap();
        let project = |volume: &Array3<f32>| projector.project(volume.view()).unwrap();
        let (diagonal, gradient) = (Diagonal::new(target.upload(&factors)), Gradient::new(&target.device, &grid));
        let composed = Composed::new(Scaled::new(-2.0, &projector), &diagonal).unwrap();
        let truths: [(Box<dyn LinearOperator>, Array3<f32>); 5] = [
            (Box::new(&composed), project(&(&x * &factors)) * -2.0),
            (composed.select_views(&[4, 0]).unwrap(), project(&(&x * &factors)).select(Axis(0), &[4, 0]) * -2.0),
            (diagonal.select_views(&[5, 2]).unwrap(), (&x * &factors).select(Axis(0), &[5, 2])),
            (Box::new(&gradient), apply(&gradient, &x)),
            (Box::new(Stacked::new(&projector, &diagonal).unwrap()), concatenate![Axis(0), project(&x), &x * &factors]),
        ];
        for (index, (operator, truth)) in truths.iter().enumerate() {
            assert_close(&apply(operator, &x), &widen(truth), 1e-5, (target, index));
            assert!(adjoint_mismatch(operator).unwrap() < 1e-4, "{target:?}: {index}");
        }
        assert_within(estimate_norm(&diagonal, 300).unwrap(), 1.0, 0.01, target);
        assert!(Composed::new(&diagonal, &projector).is_err());
    }
}

#[test]
fn unlike_ranges_stack_flat() {
    let (scan, grid) = (cone(5, 7, 3).build().unwrap(), grid([4, 5, 6], 1.0));
    for target in targets::devices() {
        let (projector, gradient) =
            (target.projector(&scan, &grid).build().unwrap(), Gradient::new(&target.device, &grid));
        let (stack, x) = (Stacked::new(&projector, &gradient).unwrap(), noise(grid.shape(), 1));
        let joined = stack.join(&target.upload(&apply(&projector, &x)), &target.upload(&apply(&gradient, &x))).unwrap();
        assert_eq!(stack.range(), [3 * 5 * 7 + 3 * 4 * 5 * 6, 1, 1]);
        assert_close(&apply(&stack, &x), &widen(&joined.to_host().unwrap()), 1e-6, target);
    }
}

/// The identity on one of two shares of a volume, the other of which reports 7.
struct Share(Device);

impl LinearOperator for Share {
    fn device(&self) -> &Device {
        &self.0
    }

    fn domain(&self) -> [usize; 3] {
        [2; 3]
    }

    fn range(&self) -> [usize; 3] {
        [2; 3]
    }

    fn apply(&self, x: &Array, y: &mut Array, store: Store) -> Result<()> {
        y.combine(f32::from(store == Store::Add), 1.0, x)
    }

    fn apply_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
        self.apply(y, x, store)
    }

    fn of_each_share(&self, own: f64) -> Vec<f64> {
        vec![own, 7.0]
    }
}

#[test]
fn combined_operators_keep_the_shares_of_a_divided_volume() {
    let share = Share(Device::cpu().unwrap());
    let whole = Diagonal::new(Array::zeros(&share.0, [2; 3]).unwrap());
    let combined: [Box<dyn LinearOperator>; 6] = [
        Box::new(Scaled::new(2.0, &share)),
        Box::new(Composed::new(&share, &whole).unwrap()),
        Box::new(Composed::new(&whole, &share).unwrap()),
        Box::new(Stacked::new(&share, &whole).unwrap()),
        Box::new(Stacked::new(&whole, &share).unwrap()),
        share.select_views(&[1]).unwrap(),
    ];
    combined.iter().for_each(|operator| assert_eq!(operator.of_each_share(1.0), [1.0, 7.0]));
}
