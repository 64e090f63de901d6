use std::fs;

use ndarray::{Array2, s};
use radonite_io::{CenterOrigin, Error, Input, LengthUnit};

use crate::folder::{
    Folder, assert_corrected, assert_refused, assert_round_trip, assert_warns, counts, degrees, line_integrals,
};

pub const PAR: &str = "! PyHST parameters\nFILE_PREFIX = tomo_\nFILE_POSTFIX = .edf\nLENGTH_OF_NUMERICAL_PART = 4\n\
    NUM_FIRST_IMAGE = 0 # No. of first projection file\nNUM_LAST_IMAGE = 11\nNUM_IMAGE_1 = 5\nNUM_IMAGE_2 = 3\n\
    IMAGE_PIXEL_SIZE_1 = 0.7 ! microns\nIMAGE_PIXEL_SIZE_2 = 0.9\nANGLE_BETWEEN_PROJECTIONS = 15\n\
    ROTATION_AXIS_POSITION = 2.25\nSUBTRACT_BACKGROUND = YES\nBACKGROUND_FILE = 'dark#.edf'\n\
    CORRECT_FLATFIELD = YES\nFLATFIELD_CHANGING = YES\nFLATFIELD_FILE = N.A.\nFF_PREFIX = ref\n\
    FF_NUM_FIRST_IMAGE = 0\nFF_NUM_LAST_IMAGE = 12\nFF_FILE_INTERVAL = 12\n";

fn acquisition() -> Folder {
    let folder = Folder::new();
    for (view, frame) in counts().outer_iter().enumerate() {
        folder.edf(&format!("tomo_{view:04}.edf"), [frame]);
    }
    for (name, level) in [("dark#.edf", 100.0), ("ref0000.edf", 1000.0), ("ref0012.edf", 1200.0)] {
        folder.edf(name, [Array2::from_elem((3, 5), level).view()]);
    }
    folder
}

fn open(folder: &Folder, more: &str) -> Result<Input, Error> {
    Input::open(folder.write("a.par", format!("{PAR}{more}")))
}

#[test]
fn an_edf_series_with_flats_over_the_scan() {
    let folder = acquisition();
    let input = open(&folder, "").unwrap();
    assert_corrected(&line_integrals(&input).unwrap(), &counts(), 1100.0, 100.0);
    assert_eq!((input.center_origin(), input.pixel_size()), (CenterOrigin::Stated(2.25), Some([0.9, 0.7])));
    assert_eq!((input.length_unit(), input.warnings()), (Some(LengthUnit::Micrometre), &[][..]));
    assert_eq!((degrees(&input)[1], input.flat_positions()), (-15.0, vec![0.0, 12.0]));
    assert_round_trip(&input);
    let saved = format!("\u{feff}{}", PAR.replace("\nNUM_", "\n  num_").replace('\n', " \r\n\r\n"));
    assert_eq!(Input::open(folder.write("b.par", saved)).unwrap().identity().unwrap(), input.identity().unwrap());

    fs::remove_file(folder.path("tomo_0007.edf")).unwrap();
    assert_refused(open(&folder, ""), &["tomo_0007.edf"]);
    assert_warns(&open(&Folder::new(), "").unwrap(), &["no images", "tomo_*.edf"]);
}

#[test]
fn strided_frames_of_one_file_turned_on_reading() {
    let folder = acquisition();
    folder.edf("all.edf", counts().outer_iter());
    let more =
        "FILE_PREFIX = /gone/all\nMULTIFRAME = 1\nNUM_FIRST_IMAGE = 2\nFILE_INTERVAL = 4\nROTATION_VERTICAL = NO";
    let input = open(&folder, more).unwrap();
    let truth = counts().slice_move(s![2..;4, .., ..]).permuted_axes([0, 2, 1]);
    assert_corrected(&line_integrals(&input).unwrap(), &truth, 1100.0, 100.0);
    assert_eq!((input.pixel_size(), input.flat_positions()), (Some([0.7, 0.9]), vec![-0.5, 2.5]));
    assert_warns(&input, &["FILE_PREFIX", "beside"]);
    assert_round_trip(&input);
}

#[test]
fn listed_angles_and_axis_corrections_reach_each_view() {
    let folder = acquisition();
    folder.write("angles.txt", (0..12).map(|view| format!("{}\n", view * view)).collect::<String>());
    folder.write("axis.txt", "0.5 0\n".to_owned() + &"0 0\n".repeat(11));
    let more = "ANGLES_FILE = angles.txt\nDO_AXIS_CORRECTION = YES\nAXIS_CORRECTION_FILE = axis.txt";
    let input = open(&folder, more).unwrap();
    assert_eq!(degrees(&input)[..3], [0.0, -1.0, -4.0]);
    let axis_columns: Vec<_> = input.scan().unwrap().matrices().map(|matrix| matrix[0][3]).collect();
    assert!((axis_columns[0] - 2.75).abs() < 1e-12 && (axis_columns[1] - 2.25).abs() < 1e-12);
    assert_round_trip(&input);
    folder.write("axis.txt", "0\n0,5\n");
    assert_refused(open(&folder, more), &["axis.txt", "line 2"]);
}

#[test]
fn a_cone_of_line_integrals_in_hdf5() {
    let folder = Folder::new();
    crate::nexus::write_source(&folder, "all.h5", counts().view());
    let more = "FILE_PREFIX = all.h5\nPROJ_DS_NAME = /frames\nCONICITY = 1\nSOURCE_DISTANCE = 0.5\n\
                DETECTOR_DISTANCE = 1.5\nTAKE_LOGARITHM = NO\n";
    assert_refused(open(&folder, more), &["TAKE_LOGARITHM"]);
    let input = open(&folder, &format!("{more}SUBTRACT_BACKGROUND = NO\nCORRECT_FLATFIELD = NO")).unwrap();
    assert_eq!(line_integrals(&input).unwrap(), counts());
    assert!((input.grid().unwrap().voxel_size()[2] - 0.7 / 4.0).abs() < 1e-12);
    assert_eq!((input.propagation_distance_m(), input.warnings()), (Some(1.5), &[][..]));
    assert_round_trip(&input);
}

#[test]
fn code_is_reported_and_never_decides_a_value() {
    let folder = acquisition();
    let more =
        "import numpy\nOPTIONS = { 'padding': 'E',\n  'avoidhalftomo': 'Y' }\nDO_PAGANIN = 1\nOUTPUT_FILE = N.A.";
    assert_warns(&open(&folder, more).unwrap(), &["not honoured: line 22, OPTIONS, DO_PAGANIN"]);
    for (more, line) in [
        ("ROTATION_AXIS_POSITION = 5 / 2", "line 22"),
        ("ROTATION_AXIS_POSITION += 1", "line 22"),
        ("ROTATION_AXIS_POSITION = 2,5", "line 22"),
        ("if late: ROTATION_AXIS_POSITION = 1", "line 22"),
        ("if late:\n\n    ROTATION_AXIS_POSITION = 1", "line 24"),
    ] {
        assert_refused(open(&folder, more), &["a.par", line, "ROTATION_AXIS_POSITION", "not executed"]);
    }
    assert_refused(open(&folder, "OPTIONS = {\n"), &["line 22", "never closed"]);
    assert_refused(open(&folder, "'''\nNUM_LAST_IMAGE = 3\n'''"), &["line 22", "triple quotes"]);
    assert_refused(open(&folder, "DZPERPROJ = 0.1"), &["helical"]);
    assert_refused(open(&folder, "NUM_LAST_IMAGE = 4000000000"), &["past the limit"]);
}
