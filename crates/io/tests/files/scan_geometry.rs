use radonite_geometry::Beam;
use radonite_io::Input;

use crate::folder::{Folder, HALF_TURN, assert_refused, counts, degrees, line_integrals};

const THREE_VIEWS: &str = "beam = 'parallel'\nangles = { start = 10, step = -5, count = 3 }";

#[test]
fn every_key_of_a_cone_reaches_the_vectors() {
    let mut input = Folder::new()
        .open_geometry(
            "beam = 'cone'\nangles = [0]\npixel_size = [0.3, 0.2]\nsource_to_axis = 50\nsource_to_detector = 200\n\
             center = 2.5\ncentral_row = 0.5\ndetector_roll = 90",
        )
        .unwrap();
    assert_eq!((input.shape(), input.beam(), input.center()), ([1, 4, 10], Beam::Cone, Some(2.5)));
    let assert_middle_at_height = |input: &Input, z: f64| {
        let truth = [0.0, -50.0, 0.0, -0.3, 150.0, z, 0.0, 0.0, 0.2, -0.3, 0.0, 0.0];
        let found = input.scan().unwrap().vectors().next().unwrap();
        assert!(found.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 1e-12), "{found:?}");
    };
    assert_middle_at_height(&input, 0.4);
    input.set_center(5.5).unwrap();
    assert_refused(input.set_center(f64::NAN), &["center must be a finite number"]);
    assert_eq!(input.center(), Some(5.5));
    assert_middle_at_height(&input, -0.2);
    assert_refused(line_integrals(&input), &["scan.toml", "geometry only"]);
}

#[test]
fn angles_come_in_steps_or_lists_and_in_either_unit() {
    let folder = Folder::new();
    assert_eq!(degrees(&folder.open_geometry(THREE_VIEWS).unwrap()), [10.0, 5.0, 0.0]);
    let radians = folder.open_geometry("beam = 'parallel'\nangles = [0, 1.5707963268]\nangle_unit = 'radians'");
    assert_eq!(degrees(&radians.unwrap()), [0.0, 90.0]);
    let windows = folder.open(
        &format!("\u{feff}version = 1\n[geometry]\ndetector_shape = [1, 2]\n{THREE_VIEWS}").replace('\n', "\r\n"),
    );
    assert_eq!(windows.unwrap().shape(), [3, 1, 2]);
}

#[test]
fn vectors_keep_double_precision_and_stand_alone() {
    let folder = Folder::new();
    let views = [0.1, 0.7].map(|x| [x, -50.0, 0.0, 0.0, 150.0, 0.0, 0.2, 0.0, 0.0, 0.0, 0.0, 0.3f64]);
    let bytes: Vec<u8> = views.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect();
    folder.raw_npy("v.npy", "<f8", false, &[2, 12], &bytes);
    let geometry = "beam = 'cone'\nvectors = 'v.npy'";
    let mut input = folder.open_geometry(geometry).unwrap();
    assert_eq!(input.scan().unwrap().vectors().collect::<Vec<_>>(), views);
    assert_refused(input.set_center(3.0), &["`center`", "vectors"]);

    let numbers = ["pixel_size", "source_to_axis", "source_to_detector", "center", "central_row", "detector_roll"];
    for (key, value) in
        numbers.map(|key| (key, "1")).into_iter().chain([("angles", "[0]"), ("angle_unit", "'degrees'")])
    {
        assert_refused(folder.open_geometry(&format!("{geometry}\n{key} = {value}")), &[key, "beside `vectors`"]);
    }
    folder.npy("p.npy", counts().into_dyn().view());
    let with_data = folder.open(&format!("version = 1\ndata.projections = 'p.npy'\n[geometry]\n{geometry}"));
    assert_refused(with_data, &["v.npy", "2 vectors", "12 views"]);
    folder.raw_npy("v.npy", "<f8", false, &[12, 2], &bytes);
    assert_refused(folder.open_geometry(geometry), &["v.npy", "[12, 2]", "views × 12"]);
}

#[test]
fn shape_alone_keeps_the_voxel_and_voxel_size_alone_keeps_the_field_of_view() {
    let folder = Folder::new();
    for (rows, volume, shape, voxel_size) in [
        (4, "", [4, 10, 10], [2.0; 3]),
        (4, "shape = [1, 6, 7]", [1, 6, 7], [2.0; 3]),
        (4, "voxel_size = [4, 1, 0.5]", [2, 20, 40], [4.0, 1.0, 0.5]),
        (1, "voxel_size = 0.5", [1, 40, 40], [0.5; 3]),
        (4, "shape = [1, 6, 7]\nvoxel_size = 3", [1, 6, 7], [3.0; 3]),
    ] {
        let geometry = format!("{THREE_VIEWS}\npixel_size = 2\ndetector_shape = [{rows}, 10]");
        let grid =
            folder.open(&format!("version = 1\n[geometry]\n{geometry}\n[volume]\n{volume}")).unwrap().grid().unwrap();
        assert_eq!(grid.shape(), shape, "{volume}");
        assert!((0..3).all(|axis| (grid.voxel_size()[axis] - voxel_size[axis]).abs() < 1e-12), "{volume}");
    }
}

#[test]
fn keys_that_are_unknown_useless_or_impossible_are_refused() {
    let folder = Folder::new();
    for (lines, cause) in [
        ("centre = 3", "line 6 (`centre = 3`): unknown field `centre`"),
        ("center = 3,5", "line 6"),
        ("source_to_axis = 50", "source_to_axis has no meaning for a parallel beam"),
        ("matrices = 'm.npy'", "`angles` has no use beside `matrices`"),
        ("pixel_size = [1, 2, 3]", "`pixel_size` must list 2 numbers"),
        ("pixel_size = 0", "pixel_size must be a positive length"),
        ("[volume]\nshape = [1, 2, 3, 4]", "`shape` must list 3 numbers"),
        ("[volume]\nshape = [0, 2, 3]", "shape must be 1 to"),
        ("[volume]\nvoxel_size = -1", "voxel_size must be a positive length"),
        ("[volume]\nvoxel_size = 1e-9", "voxel_size needs"),
        ("[volume]\nsize = 1", "unknown field `size`"),
        ("[output]", "unknown field `output`"),
    ] {
        assert_refused(folder.open_geometry(&format!("{THREE_VIEWS}\n{lines}")), &["scan.toml", cause]);
    }
    for (angles, cause) in [
        ("{ start = 0, step = 1 }", "needs a count"),
        ("{ start = 0, step = 1, count = 5, end = 4 }", "expected { start, step }"),
        ("{ start = 0, step = 0, count = 5 }", "step of 0"),
        ("{ start = 0, step = 1, count = 9000000000000 }", "past the limit"),
        ("[]", "at least one view"),
    ] {
        assert_refused(folder.open_geometry(&format!("beam = 'parallel'\nangles = {angles}")), &["scan.toml", cause]);
    }
    assert_refused(folder.open("version = 2\nnew = true"), &["version 2"]);
    assert_refused(folder.open(""), &["version = 1"]);
    assert_refused(folder.open(&format!("version = 1\n[geometry]\n{THREE_VIEWS}")), &["[data]", "detector_shape"]);
}

#[test]
fn a_geometry_that_disagrees_with_the_data_gives_both_figures() {
    let folder = Folder::new();
    folder.npy("p.npy", counts().into_dyn().view());
    folder.write("a.txt", "0\n1\n");
    let open =
        |geometry: &str| folder.open(&format!("version = 1\ndata.projections = 'p.npy'\n[geometry]\n{geometry}"));
    assert_refused(open(THREE_VIEWS), &["3 angles", "12 views"]);
    assert_refused(open("beam = 'parallel'\nangles = 'a.txt'"), &["a.txt", "2 angles", "12 views"]);
    assert_refused(open(&format!("{HALF_TURN}\ndetector_shape = [5, 3]")), &["[5, 3]", "[3, 5]"]);
    assert_eq!(open(&format!("{HALF_TURN}\ndetector_shape = [3, 5]")).unwrap().shape(), [12, 3, 5]);
}

#[test]
fn other_files_are_not_inputs() {
    let folder = Folder::new();
    assert_refused(Input::open(folder.path("none.toml")), &["cannot read", "none.toml"]);
    assert_refused(Input::open(folder.path("")), &["is a folder"]);
    assert_refused(Input::open(folder.write("scan.h5", "not HDF5 at all")), &["scan.h5", "neither"]);
}
