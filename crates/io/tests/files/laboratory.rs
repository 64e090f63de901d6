//! Nikon, SkyScan and Waygate.

use std::fs;

use radonite_geometry::{Angle, Beam, Vector};
use radonite_io::{CenterOrigin, Error, IfExists, Input, LengthUnit, Warning};

use crate::folder::{
    Folder, assert_corrected, assert_refused, assert_round_trip, assert_same_rays, assert_warns, counts, degrees,
    line_integrals,
};

pub const NIKON: &str = "[XTekCT]\nName=part\nSrcToObject=50\nSrcToDetector=200\nDetectorPixelsX=5\n\
    DetectorPixelsY=3\nDetectorPixelSizeX=0.2\nDetectorPixelSizeY=0.3\nWhiteLevel=1000\nProjections=12\n\
    InitialAngle=10\nAngularStep=30\n";

pub const SKYSCAN: &str = "[System]\nCamera Pixel Size (um)=   20.00\n[Acquisition]\nFilename Prefix=bone_\n\
    Filename Index Length=4\nNumber Of Files=   12\nNumber of Rows= 3\nNumber of Columns= 5\nDepth (bits)=16\n\
    Camera binning=2x2\nObject to Source (mm)=50.000\nCamera to Source (mm)=200.000\nImage Pixel Size (um)=10.00\n\
    Optical Axis (line)=  2\nRotation Step (deg)=15.000\n";

fn open(name: &str, text: impl AsRef<[u8]>) -> Result<Input, Error> {
    Input::open(Folder::new().write(name, text))
}

fn rays(input: &Input) -> Vec<[f64; 12]> {
    input.scan().unwrap().vectors().collect()
}

fn with_images(prefix: &str, first: usize) -> Folder {
    let folder = Folder::new();
    for (frame, number) in counts().outer_iter().zip(first..) {
        folder.tiff(&format!("{prefix}{number:04}.tif"), [frame]);
    }
    folder.write(&format!("{prefix}rec0001.tif"), "not a projection");
    folder
}

#[test]
fn nikon_old_and_new_keys_give_the_same_axis() {
    let old = open("a.xtekct", format!("{NIKON}CentreOfRotationTop=0.4\nCentreOfRotationBottom=0.4")).unwrap();
    let new = open("a.xtekct", format!("{NIKON}ObjectOffsetX=0.1")).unwrap();
    assert_same_rays(rays(&old), rays(&new));
    assert!((old.center().unwrap() - 4.0).abs() < 1e-12, "0.4 mm is two pixels from the middle");
    assert_eq!(open("a.xtekct", format!("{NIKON}ObjectOffsetX=0")).unwrap().center_origin(), CenterOrigin::Unknown);
}

/// The source and the pixels, seen from the turning object, worked out in CIL's laboratory frame.
#[test]
fn nikon_offsets_roll_and_tilt_match_the_laboratory_frame() {
    let keys = "ObjectOffsetX=3\nDetectorOffsetX=0.7\nDetectorOffsetY=-0.4\n";
    let input = open("a.xtekct", format!("{NIKON}{keys}")).unwrap();
    let laboratory = [[3.0, -50.0, 0.0], [3.0 - 0.7, 150.0, -0.4], [-0.2, 0.0, 0.0], [0.0, 0.0, -0.3]];
    let truth = (0..12).map(|view| {
        let (sin, cos) = (180.0 - 10.0 - 30.0 * f64::from(view)).to_radians().sin_cos();
        let seen = laboratory.map(|[x, y, z]| [-(x * cos + y * sin), y * cos - x * sin, -z]);
        seen.as_flattened().try_into().unwrap()
    });
    assert_same_rays(rays(&input), truth);

    // With a leaning axis, compare what does not depend on the frame: how each vector lies to the axis.
    let input = open("a.xtekct", format!("{NIKON}{keys}ObjectRoll=2\nObjectTilt=5")).unwrap();
    let (roll, tilt) = (2f64.to_radians(), 5f64.to_radians());
    let down = -Vector::new(roll.sin(), roll.cos() * tilt.sin(), roll.cos() * tilt.cos());
    let center = Vector::from(input.grid().unwrap().center_xyz());
    for view in input.scan().unwrap().views() {
        let found = [view.source - center, view.detector - center, view.u, view.v];
        for (found, truth) in found.into_iter().zip(laboratory.map(Vector::from)) {
            assert!((found.z - truth.dot(&down)).abs() < 1e-9 && (found.norm() - truth.norm()).abs() < 1e-9);
            assert!((found.cross(&view.v).z - truth.cross(&Vector::from(laboratory[3])).dot(&down)).abs() < 1e-9);
        }
    }
    assert_round_trip(&input);
}

#[test]
fn nikon_images_are_found_checked_and_divided_by_the_white_level() {
    let folder = with_images("part_", 1);
    let volume = "VoxelsX=4\nVoxelsY=5\nVoxelsZ=6\nCoefX1=1\nCoefX2=0.25\n[Xrays]\nProjections=7";
    let path = folder.write("other.XTEKCT", format!("{NIKON}{volume}"));
    let input = Input::open(&path).unwrap();
    assert_corrected(&line_integrals(&input).unwrap(), &counts(), 1000.0, 0.0);
    assert_eq!((input.grid().unwrap().shape(), input.length_unit()), ([6, 5, 4], Some(LengthUnit::Millimetre)));
    assert_warns(&input, &["beam hardening", "vendor_hardening"]);
    assert_eq!(input.vendor_hardening().unwrap(), [1.0, 0.25]);
    assert!(assert_round_trip(&input).contains("part_????.tif"));
    input.write_scan_file(folder.path("own.toml"), IfExists::Refuse).unwrap();
    assert!(fs::read_to_string(folder.path("own.toml")).unwrap().contains("projections = \"part_????.tif\""));

    fs::remove_file(folder.path("part_0012.tif")).unwrap();
    assert_refused(Input::open(&path), &["other.XTEKCT", "12 views", "11 in"]);
    fs::remove_file(folder.path("part_0005.tif")).unwrap();
    assert_refused(Input::open(&path), &["part_0006.tif", "5 is missing"]);
}

#[test]
fn a_geometry_without_images_is_described_but_not_read() {
    let input = open("a.xtekct", NIKON).unwrap();
    assert_eq!((input.shape(), input.beam(), input.has_data()), ([12, 3, 5], Beam::Cone, false));
    assert_refused(line_integrals(&input), &["no images", "part_*.tif"]);
    let description = input.to_string();
    for line in ["format              Nikon", "pixel size          0.3 × 0.2 mm", "center              not in the file"]
    {
        assert!(description.lines().any(|found| found == line), "{description}");
    }
}

#[test]
fn settings_read_as_people_save_them_or_name_their_line() {
    for (name, text) in [("a.xtekct", NIKON), ("a.log", SKYSCAN)] {
        let truth = rays(&open(name, text).unwrap());
        for saved in [
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
            text.to_uppercase().replace('=', "\t= ").replace('\n', "  \n\n  ").into_bytes(),
            [text.as_bytes(), b"; Projections=1\nOperator=Zo\xeb \xb5CT\n"].concat(),
        ] {
            assert_eq!(rays(&open(name, saved).unwrap()), truth);
        }
    }
    for (from, to, phrases) in [
        ("X=0.2", "X=0,2", ["line 7", "point"]),
        ("Projections=12", "Projections=99999999999", ["line 10", "1048576"]),
        ("Name=part", "Projections=13", ["line 10", "line 2"]),
        ("SrcToObject=50", "", ["no value", "SrcToObject"]),
        ("[XTekCT]", "[Other]", ["[XTekCT]", "Nikon"]),
    ] {
        assert_refused(open("a.xtekct", NIKON.replace(from, to)), &phrases);
    }
}

#[test]
fn skyscan_geometry_and_images() {
    let folder = with_images("bone_", 0);
    let input = Input::open(folder.write("a.log", format!("{SKYSCAN}[Reconstruction]\nPostalignment=1.5"))).unwrap();
    assert_corrected(&line_integrals(&input).unwrap(), &counts(), 65536.0, 0.0);
    assert_same_rays([rays(&input)[0]], [[0.0, -50.0, 0.0, 0.0, 150.0, -0.02, 0.04, 0.0, 0.0, 0.0, 0.0, 0.04]]);
    assert_eq!((degrees(&input)[1], input.center_origin(), input.warnings().len()), (15.0, CenterOrigin::Unknown, 2));
    assert_warns(&input, &["not honoured: Postalignment"]);
    assert_round_trip(&input);
    let wider = folder.write("a.log", SKYSCAN.replace("Columns= 5", "Columns= 6"));
    assert_refused(Input::open(wider), &["a.log", "3 × 6", "3 × 5"]);
}

#[test]
fn skyscan_reports_both_voxel_sizes_when_they_differ() {
    let input = open("a.log", SKYSCAN.replace("=10.00", "=9.62")).unwrap();
    assert_warns(&input, &["9.62 µm", "10.0000 µm"]);
    assert!((input.grid().unwrap().voxel_size()[2] - 0.00962).abs() < 1e-12);
}

#[test]
fn overrides_replace_the_file_and_a_refused_one_changes_nothing() {
    let mut input = open("a.log", SKYSCAN).unwrap();
    input.set_center(1.5).unwrap();
    input.set_central_row(0.25).unwrap();
    input.set_detector_roll(Angle::degrees(2.0)).unwrap();
    input.set_pixel_sizes([0.3, 0.2]).unwrap();
    input.set_source_distances(Some(300.0), Some(400.0)).unwrap();
    assert_refused(input.set_source_distances(None, Some(100.0)), &["source_to_detector"]);
    assert_refused(input.set_pixel_sizes([0.0, 1.0]), &["pixel_size"]);
    let truth = Folder::new().open(
        "version = 1\n[geometry]\nbeam = 'cone'\ndetector_shape = [3, 5]\nangles = { start = 0, step = 15, count = 12 }\n\
         center = 1.5\ncentral_row = 0.25\ndetector_roll = 2\npixel_size = [0.3, 0.2]\nsource_to_axis = 300\n\
         source_to_detector = 400",
    );
    assert_same_rays(rays(&input), rays(&truth.unwrap()));
    assert_eq!((input.center_origin(), input.propagation_distance_m()), (CenterOrigin::Stated(1.5), Some(0.1)));
    assert!(!input.warnings().contains(&Warning::NoCenter));
    assert_round_trip(&input);
    let plain = Folder::new().open_geometry("beam = 'parallel'\nangles = [0]").unwrap();
    assert_eq!(plain.center_origin(), CenterOrigin::Default);
}

#[test]
fn nikon_drops_a_closing_frame_and_takes_listed_angles() {
    let folder = with_images("part_", 1);
    folder.tiff("part_0013.tif", counts().outer_iter().take(1));
    let even = Input::open(folder.write("part.xtekct", NIKON)).unwrap();
    assert_corrected(&line_integrals(&even).unwrap(), &counts(), 1000.0, 0.0);

    let lines: String = (0..12).map(|view| format!("{}: {}.0\r\n", view + 1, 10 + 2 * view * view)).collect();
    folder.write("part.ang", format!("Proj  Angle(deg)\r\n{lines}"));
    let listed = Input::open(folder.path("part.xtekct")).unwrap();
    assert_warns(&listed, &["part.ang", "are used"]);
    assert_eq!(degrees(&listed)[0] - degrees(&listed)[3], 18.0 * (degrees(&even)[0] - degrees(&even)[1]) / 30.0);
    let refused = Input::open(folder.write("part.xtekct", format!("{NIKON}[CTPro]\nAngleFile_Use=False"))).unwrap();
    assert_eq!(degrees(&refused), degrees(&even));
}

#[test]
fn skyscan_counts_its_arc_image_and_states_the_open_beam() {
    let folder = with_images("bone_", 0);
    folder.tiff("bone_arc.tif", counts().outer_iter().take(1));
    let log = SKYSCAN.replace("   12", "13") + "Reference Intensity=58000\n";
    let input = Input::open(folder.write("bone_.log", log)).unwrap();
    assert_corrected(&line_integrals(&input).unwrap(), &counts(), 58000.0, 0.0);

    let tall = SKYSCAN.replace("Rows= 3", "Rows= 1000").replace("Columns= 5", "Columns= 2000");
    assert_warns(&open("a.log", tall.replace("(line)=  2", "(line)=100")).unwrap(), &["from the bottom", "899.5"]);
    let centred = open("a.log", tall.replace("(line)=  2", "(line)=501")).unwrap();
    assert!(centred.warnings().iter().all(|warning| warning.kind() != "central-row-ambiguous"));
}

#[test]
fn waygate_takes_its_angles_and_monitor_from_the_table() {
    let folder = with_images("part", 1);
    let settings = "[Geometry]\nFOD=50\nFDD=200\nVoxelSizeX=0.05\ncy=1.5\n[CT]\nNumberImages=12\nRotationSector=360\n\
                    [CalibValue]\nNumberImages=18\n[Image]\nDimX=5\nDimY=3\nFreeRay=1000\n";
    let even = Input::open(folder.write("part.pca", settings)).unwrap();
    assert_corrected(&line_integrals(&even).unwrap(), &counts(), 1000.0, 0.0);
    assert_eq!((even.pixel_size(), degrees(&even)[1]), (Some([0.2; 2]), 30.0));

    let rows: String = (0..13).map(|view| format!("{}\t{}\t900\t{}\r\n", view + 1, 29 * view, view % 2)).collect();
    folder.write("part.pcp", format!("datos\r\nImgNr\tRotPos\tMeanGV\tXDShift\r\n{rows}"));
    let listed = Input::open(folder.path("part.pca")).unwrap();
    assert_eq!((degrees(&listed)[1], listed.monitor()), (29.0, Some(vec![0.9; 12])));
    assert_warns(&listed, &["shifted between views"]);
    assert_round_trip(&listed);
    folder.write("part.pcp", "ImgNr\tRotPos\n1\t0\n");
    assert_refused(Input::open(folder.path("part.pca")), &["part.pcp", "1 views", "12"]);
}
