//! Measured scans, from the folder that `RADONITE_SCANS` names.

use std::io::Write;
use std::path::PathBuf;

use radonite_io::Input;

use crate::folder::{Folder, assert_refused, assert_round_trip, assert_warns};

fn scans(test: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("RADONITE_SCANS").map(|folder| std::path::absolute(folder).unwrap());
    if folder.is_none() {
        // The test harness hides what `eprintln!` prints.
        std::io::stderr().write_all(format!("{test} did not run: RADONITE_SCANS is not set\n").as_bytes()).unwrap();
    }
    folder
}

#[test]
fn scans_open_with_their_shapes() {
    let Some(scans) = scans("scans_open_with_their_shapes") else { return };
    for (name, shape, flats_and_darks) in [
        ("tooth/tooth.h5", [181, 2, 640], 10),
        ("cylinder/scan.toml", [360, 175, 175], 0),
        ("tiff-stack/scan.toml", [91, 135, 160], 1),
        ("disc/scan.toml", [721, 1, 560], 0),
        ("dendrite/scan.toml", [360, 1, 1260], 0),
    ] {
        let input = Input::open(scans.join(name)).unwrap();
        assert_eq!(
            (input.shape(), input.flat_count(), input.dark_count()),
            (shape, flats_and_darks, flats_and_darks),
            "{name}"
        );
        assert_round_trip(&input);
    }
}

#[test]
fn the_long_angle_list_is_refused_with_both_counts() {
    let Some(scans) = scans("the_long_angle_list_is_refused_with_both_counts") else { return };
    let (views, angles) = (scans.join("tiff-stack/tiffs/raw_*.tiff"), scans.join("tiff-stack/angles.txt"));
    let scan_file =
        format!("version = 1\n[data]\nprojections = {views:?}\n[geometry]\nbeam = 'parallel'\nangles = {angles:?}");
    assert_refused(Folder::new().open(&scan_file), &["angles.txt", "111 angles", "91 views"]);
}

#[test]
fn the_nexus_master_is_read_through_its_links() {
    let Some(scans) = scans("the_nexus_master_is_read_through_its_links") else { return };
    let input = Input::open(scans.join("nexus/k11-18014.nxs")).unwrap();
    assert_eq!((input.shape(), input.flat_count(), input.dark_count()), ([3001, 22, 26], 100, 100));
    assert!(input.to_string().contains("89.99511° to 269.9946°"), "{input}");
    assert_eq!(input.flat_positions(), [-0.5, 3000.5]);
    let mut row = [0u16; 26];
    input.frames().unwrap().read(1000..1001, 5..6, &mut row).unwrap();
    assert_eq!(row[7], 38092, "as h5py reads frame 1100");
    assert_round_trip(&input);
}

#[test]
fn vendors_geometries_open_without_their_images() {
    let Some(scans) = scans("vendors_geometries_open_without_their_images") else { return };
    let nikon = Input::open(scans.join("vendor/nikon.xtekct")).unwrap();
    assert_eq!((nikon.shape(), nikon.has_data()), ([3142, 2000, 1500], false));
    assert!((nikon.scan().unwrap().default_grid().voxel_size()[2] - 0.013614837863123).abs() < 1e-8);
    assert_warns(&nikon, &["no images"]);
    assert!(assert_round_trip(&nikon).contains("step = -0.11457670273711,"));

    let matrices = scans.join("vendor/orbit.ompl");
    let orbit =
        Folder::new().open(&format!("version = 1\n[geometry]\nbeam = 'cone'\nmatrices = {matrices:?}")).unwrap();
    assert_eq!(orbit.shape(), [90, 400, 600]);
    assert!(orbit.scan().unwrap().vectors().all(|view| (view[0].hypot(view[1]) - 400.0).abs() < 1e-6));
}

#[test]
fn zeiss_and_waygate_samples_open() {
    let Some(scans) = scans("zeiss_and_waygate_samples_open") else { return };
    let zeiss = Input::open(scans.join("vendor/zeiss/txrm_test_chip_tomo.txrm")).unwrap();
    let mut row = [0u16; 256];
    zeiss.frames().unwrap().read(1..2, 0..1, &mut row).unwrap();
    assert_eq!((zeiss.shape(), &row[..5]), ([7, 256, 256], &[10, 12, 17, 9, 19][..]), "as olefile reads it");
    assert_round_trip(&zeiss);

    let waygate = Input::open(scans.join("vendor/waygate/sample.pca")).unwrap();
    assert_eq!(waygate.shape(), [900, 2024, 2014]);
    assert!((waygate.pixel_size().unwrap()[1] - 0.2).abs() < 1e-6, "the panel's pitch");
}
