use ndarray::s;
use radonite_geometry::{Ellipsoid, Phantom};
use radonite_preprocess::Corrections;

use crate::support::{assert_close, assert_refused, cpu, devices, half_turn, parallel, slice_of};

#[test]
fn a_cylinder_of_the_stated_width_has_its_true_value_about_any_axis() {
    let cylinder = Phantom::new([Ellipsoid::new([0.0; 3], [100.0, 100.0, 1e6], 1.0).unwrap()]);
    for axis in [63.5, 58.0] {
        let scan = parallel([180, 1, 128], 180.0).center(axis).build().unwrap();
        let (grid, cut_off) = (scan.default_grid(), cylinder.project(&scan).unwrap());
        assert!(slice_of(&scan, &grid, &cut_off)[[64, 64]] < 0.85);
        for device in devices() {
            let plan = Corrections::new().extrapolate(100.0 / (127.5 - axis)).plan(&device, &scan).unwrap();
            let widened = plan.run(cut_off.view()).unwrap().projections.to_host().unwrap();
            let middle = slice_of(plan.scan(), &grid, &widened).slice_move(s![30..98, 30..98]);
            assert_close(&middle, &middle.mapv(|_| 1.0), 0.02, &device);
        }
    }
}

#[test]
fn a_width_that_adds_nothing_or_too_much_is_refused() {
    for width in [1.0, f64::NAN, 17.0] {
        assert_refused(Corrections::new().extrapolate(width).plan(&cpu(), &half_turn([4, 1, 16])), "extrapolate");
    }
}
