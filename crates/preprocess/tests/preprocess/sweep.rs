use ndarray::{Array2, s};
use radonite_device::Error;
use radonite_geometry::Phantom;
use radonite_preprocess::{Doubt, Sweep};

use crate::center::rock;
use crate::support::{assert_close, cpu, noise, parallel, rms, save_picture, slice_of};

#[test]
fn the_sharpest_slice_is_that_of_70_5_and_equals_a_full_run() {
    for (degrees, phantom) in [180.0, 360.0]
        .into_iter()
        .flat_map(|degrees| [(degrees, Phantom::shepp_logan(52.0).unwrap()), (degrees, rock(52.0))])
    {
        let told = parallel([240, 1, 128], degrees);
        let (truth, told) = (told.clone().center(70.5).build().unwrap(), told.build().unwrap());
        let (exact, grid, mut random) = (phantom.project(&truth).unwrap(), told.default_grid(), noise(9));
        let grain = 0.005 * rms(&exact) as f32;
        for projections in [exact.mapv(|value| value + grain * random()), exact] {
            let centers = (-6..=6).map(|step| 70.5 + f64::from(step) / 2.0);
            let sweep = Sweep::run(&told, centers, |scan| Ok::<_, Error>(slice_of(scan, &grid, &projections))).unwrap();
            assert_eq!(sweep.centers()[sweep.sharpest()], 70.5, "{degrees}°: {:?}", sweep.sharpness());
            assert_close(&sweep.slices()[6], &slice_of(&truth, &grid, &projections), 1e-5, &cpu());
            save_picture(&format!("sweep_{degrees}"), sweep.sheet().view());
        }
    }
}

#[test]
fn the_sheet_shows_each_slice_under_its_centre() {
    let scan = parallel([4, 1, 128], 180.0).build().unwrap();
    let step = Array2::from_shape_fn((10, 100), |(_, column)| f32::from(column >= 50));
    let mut slices = [Array2::from_elem((10, 100), 0.2), step, Array2::zeros((10, 100))].into_iter();
    let sheet = Sweep::run(&scan, [69.0, 70.5, 72.0], |_| Ok::<_, Error>(slices.next().unwrap())).unwrap().sheet();
    // Two by two tiles, each 14 rows of label over its slice.
    let (rows, columns) = sheet.dim();
    assert_eq!(rows, 2 * (14 + 10) + 2);
    let second = sheet.slice(s![..24, columns / 2 + 1..]);
    assert_eq!([sheet[[20, 10]], second[[20, 49]], second[[20, 50]]], [51, 0, 255]);
    let dots = second.slice(s![2..12;2, 2..40;2]).mapv(|grey| if grey == 0 { '#' } else { ' ' });
    let lines: Vec<String> = dots.outer_iter().map(|line| line.iter().collect()).collect();
    #[rustfmt::skip]
    assert_eq!(lines, [
        "### ###     ### ###",
        "  # # #     #   # #",
        "  # # #     ### # #",
        " #  # #       # # #",
        " #  ###  #  ### ###",
    ]);
}

#[test]
fn a_sweep_says_when_its_best_is_at_an_end_or_no_better() {
    let told = parallel([180, 1, 128], 180.0);
    let (scan, grid) = (told.build().unwrap(), told.build().unwrap().default_grid());
    let projections = rock(50.0).project(&told.center(66.0).build().unwrap()).unwrap();
    let doubt = |first: f64| {
        let centers = (0..5).map(|step| first + f64::from(step));
        Sweep::run(&scan, centers, |trial| Ok::<_, Error>(slice_of(trial, &grid, &projections))).unwrap().doubt()
    };
    assert_eq!([doubt(64.0), doubt(61.0)], [None, Some(Doubt::SweepEndsSharpest)]);
    let same = Sweep::run(&scan, [1.0, 2.0, 3.0], |_| Ok::<_, Error>(Array2::eye(9))).unwrap();
    assert_eq!(same.doubt(), Some(Doubt::SweepIsFlat));
}
