use std::fs;

use ndarray::{Array1, Array2, Array3, Axis, s};
use radonite_io::Warning;

use crate::folder::{Folder, assert_corrected, assert_refused, counts, line_integrals};

const SERIES: &str = "projections = 'p2_*.tif'\nflats = 1000";

fn folder_with_series() -> Folder {
    let folder = Folder::new();
    for (view, frame) in counts().outer_iter().enumerate() {
        folder.tiff(&format!("p2_{view}.tif"), [frame]);
    }
    folder
}

#[test]
fn a_series_is_read_in_number_order_and_corrected_with_the_mean_flat_and_dark() {
    let folder = folder_with_series();
    let level = |value| Array2::from_elem((3, 5), value);
    folder.tiff("flat_before.tif", [level(900.0).view(), level(1000.0).view()]);
    folder.tiff("flat_after.tif", [level(1400.0).view()]);
    folder.write("._flat_after.tif", "left by macOS");
    folder.png("dark.png", level(100.0).view());
    let input = folder.open_data("projections = 'p2_*.tif'\nflats = '*flat_?????*'\ndarks = 'dark.png'").unwrap();
    assert_eq!((input.shape(), input.flat_count(), input.dark_count(), input.warnings()), ([12, 3, 5], 3, 1, &[][..]));

    assert_corrected(&line_integrals(&input).unwrap(), &counts(), 1100.0, 100.0);
}

#[test]
fn transposing_turns_the_projections_and_the_flats() {
    let folder = Folder::new();
    for (view, frame) in counts().outer_iter().enumerate() {
        folder.png(&format!("{}deg.png", view * 15), frame.t());
    }
    folder.tiff("flat.tif", [Array2::from_elem((5, 3), 900.0).view()]);
    let read = folder.read_data("projections = '*deg.png'\nflats = 'flat.tif'\ndarks = 50\ntranspose = true").unwrap();
    assert_corrected(&read, &counts(), 900.0, 50.0);
}

#[test]
fn one_2d_array_is_a_sinogram_and_its_flats_are_rows() {
    let folder = Folder::new();
    let truth = counts().slice_move(s![.., ..1, ..]);
    let sinogram = truth.index_axis(Axis(1), 0);
    folder.tiff("sinogram.tif", [sinogram]);
    folder.npy("turned.npy", sinogram.t().into_dyn());
    folder.npy("flats.npy", Array2::from_shape_fn((2, 5), |(row, _)| 900.0 + 200.0 * row as f32).into_dyn().view());
    folder.npy("row.npy", Array1::from_elem(5, 1000.0).into_dyn().view());
    for data in [
        "projections = 'sinogram.tif'\nflats = 'flats.npy'",
        "projections = 'turned.npy'\nflats = 'row.npy'\ntranspose = true",
    ] {
        assert_corrected(&folder.read_data(data).unwrap(), &truth, 1000.0, 0.0);
    }
    assert_refused(folder.open_data("projections = 'row.npy'"), &["row.npy", "1D"]);
}

#[test]
fn intensities_without_flats_are_described_but_not_read() {
    let input = folder_with_series().open_data("projections = 'p2_*.tif'").unwrap();
    assert_eq!(input.warnings(), [Warning::NoFlats]);
    assert_refused(line_integrals(&input), &["give `flats`", "line-integrals"]);
}

#[test]
fn keys_that_name_nothing_or_would_be_ignored_are_refused() {
    let folder = folder_with_series();
    folder.npy("flat.npy", Array3::ones((2, 5, 3)).into_dyn().view());
    for (lines, cause) in [
        ("flats = 1\nvalues = 'line-integrals'", "`flats` has no use"),
        ("darks = 1\nvalues = 'line-integrals'", "`darks` has no use"),
        ("darks = 1", "`darks` has no use without `flats`"),
        ("flats = inf", "finite"),
        ("flats = true", "a pattern or a number"),
        ("flat = 1", "unknown field `flat`"),
        ("flats = 'f_*.tif'", "f_*.tif: no file matches"),
        ("flats = 'f.tif'", "f.tif"),
        ("flats = '*/f.tif'", "not in its folders"),
        ("flats = '.'", "must name a file"),
        ("flats = 'f.h5'", "scan.h5:/path"),
        ("flats = './p2_3.tif'", "p2_3.tif: is named by both `projections` and `flats`"),
        ("flats = 'flat.npy'", "flat.npy: the flats are 5 × 3 pixels, but the projections are 3 × 5"),
    ] {
        assert_refused(folder.open_data(&format!("projections = 'p2_*.tif'\n{lines}")), &[cause]);
    }
}

#[test]
fn a_faulty_series_is_refused_with_the_file() {
    for (name, cause) in
        [("p2_07.tif", "same number"), ("p2_flat.tif", "narrow the pattern"), ("p2_13.tif", "12 is missing")]
    {
        let folder = folder_with_series();
        fs::copy(folder.path("p2_0.tif"), folder.path(name)).unwrap();
        assert_refused(folder.open_data(SERIES), &[name, cause]);
    }
    let folder = folder_with_series();
    folder.tiff("p2_10.tif", [Array2::zeros((3, 4)).view()]);
    assert_refused(folder.open_data(SERIES), &["p2_10.tif: is 3 × 4", "p2_0.tif is 3 × 5"]);
    folder.write("p2_10.tif", &fs::read(folder.path("p2_0.tif")).unwrap()[..30]);
    assert_refused(folder.open_data(SERIES), &["p2_10.tif", "cut short"]);
    fs::remove_file(folder.path("p2_10.tif")).unwrap();
    assert_refused(folder.open_data(SERIES), &["p2_11.tif: follows p2_9.tif", "10 is missing"]);
}

#[test]
fn views_of_another_type_or_with_another_count_of_pages_are_refused() {
    let (folder, counts) = (Folder::new(), counts());
    for view in 0..12 {
        folder.tiff(&format!("p{view}.tif"), counts.outer_iter().take(if view == 3 { 2 } else { 1 }));
        folder.npy(&format!("p{view}.npy"), counts.index_axis(Axis(0), view).into_dyn());
    }
    folder.raw_npy("p3.npy", "|u1", false, &[3, 5], &[9; 15]);
    assert_refused(folder.open_data("projections = 'p*.tif'"), &["p3.tif", "has 2 frames"]);
    assert_refused(folder.open_data("projections = 'p*.npy'"), &["p3.npy", "of the same series holds"]);
}
