use std::fs;

use ndarray::{Array3, ArrayView3, Axis, concatenate, s};
use radonite_io::{CenterOrigin, Error, Input, LengthUnit};
use rust_hdf5::format::selection::{Hyperslab, HyperslabBlock, Selection};
use rust_hdf5::{H5File, H5Group};

use crate::data_exchange::{numbers, set_text};
use crate::folder::{
    Folder, assert_corrected, assert_refused, assert_round_trip, assert_warns, counts, degrees, line_integrals,
};

const DETECTOR: &str = "scan/instrument/detector";
const KEYS: [f64; 17] = [2., 1., 0., 0., 0., 0., 0., 3., 0., 0., 0., 0., 0., 0., 0., 1., 0.];

/// A dark, a flat, the views with an invalid frame among them, a flat and an alignment frame.
fn all_frames() -> Array3<f32> {
    let [dark, first_flat, junk, last_flat] =
        [100.0, 1000.0, 7.0, 1200.0].map(|level| Array3::from_elem((1, 3, 5), level));
    let [early, late] = [s![..5, .., ..], s![5.., .., ..]].map(|part| counts().slice_move(part));
    let parts = [&dark, &first_flat, &early, &junk, &late, &last_flat, &junk];
    concatenate(Axis(0), &parts.map(|part| part.view())).unwrap()
}

pub fn write_source(folder: &Folder, name: &str, frames: ArrayView3<f32>) {
    let file = H5File::create(folder.path(name)).unwrap();
    let dataset = file.new_dataset::<u16>().shape([frames.dim().0 as u64, 3, 5]).create("frames").unwrap();
    dataset.write_raw(&frames.iter().map(|&value| value as u16).collect::<Vec<_>>()).unwrap();
    file.close().unwrap();
}

fn add_entry(file: &H5File, name: &str) -> H5Group {
    let entry = file.create_group(name).unwrap();
    entry.create_group("sample").unwrap();
    let detector = entry.create_group("instrument").unwrap().create_group("detector").unwrap();
    numbers(file, &format!("{name}/instrument/detector/image_key"), &KEYS);
    let control = std::array::from_fn::<_, 17, _>(|frame| if frame == 16 { -1.0 } else { KEYS[frame] });
    numbers(file, &format!("{name}/instrument/detector/image_key_control"), &control);
    let angles: Vec<_> = (0..17).map(|frame| f64::from(10 * frame).to_radians()).collect();
    set_text(&numbers(file, &format!("{name}/sample/rotation_angle"), &angles), "units", "rad");
    detector
}

fn open(folder: &Folder, fill: impl Fn(&H5File, &H5Group)) -> Result<Input, Error> {
    let file = H5File::create(folder.path("scan.nx")).unwrap();
    fill(&file, &add_entry(&file, "scan"));
    file.close().unwrap();
    Input::open(folder.path("scan.nx"))
}

fn frame_range(first: u64, end: u64) -> Selection {
    let block = HyperslabBlock { start: vec![first, 0, 0], end: vec![end - 1, 2, 4] };
    Selection::Hyperslab { rank: 3, form: Hyperslab::Blocks(vec![block]) }
}

fn open_virtual(folder: &Folder, sources: &[(&str, u64, u64)]) -> Result<Input, Error> {
    open(folder, |_, detector| {
        let builder =
            sources.iter().fold(detector.new_dataset::<u16>().shape([17, 3, 5]), |builder, &(name, first, end)| {
                builder.virtual_mapping(
                    frame_range(first, end),
                    name,
                    "frames",
                    [end - first, 3, 5],
                    frame_range(0, end - first),
                )
            });
        builder.create("data").unwrap();
    })
}

#[test]
fn keys_sort_the_frames_and_units_are_converted() {
    let folder = Folder::new();
    write_source(&folder, "frames.h5", all_frames().view());
    let input = open(&folder, |file, detector| {
        detector.create_external_link("data", "frames.h5", "/frames").unwrap();
        for (name, value, units) in
            [("x_pixel_size", 6.5, "µm"), ("y_pixel_size", 0.013, "mm"), ("distance", 12.0, "cm")]
        {
            set_text(&numbers(file, &format!("{DETECTOR}/{name}"), &[value]), "units", units);
        }
        numbers(file, &format!("{DETECTOR}/x_rotation_axis_pixel_position"), &[2.25]);
        file.root_group().group("scan").unwrap().create_group("beam").unwrap();
        set_text(&numbers(file, "scan/beam/incident_energy", &[19.0]), "units", "keV");
    })
    .unwrap();
    assert_corrected(&line_integrals(&input).unwrap(), &counts(), 1100.0, 100.0);
    assert_eq!(degrees(&input), [20, 30, 40, 50, 60, 80, 90, 100, 110, 120, 130, 140].map(f64::from));
    assert_eq!((input.pixel_size(), input.length_unit()), (Some([13.0, 6.5]), Some(LengthUnit::Micrometre)));
    assert_eq!((input.energy_kev(), input.propagation_distance_m()), (Some(19.0), Some(0.12)));
    assert_eq!((input.center_origin(), input.warnings()), (CenterOrigin::Stated(2.25), &[][..]));
    assert_eq!(input.flat_positions(), [-0.5, 11.5]);
    assert_round_trip(&input);

    let before = input.identity().unwrap();
    fs::File::options()
        .write(true)
        .open(folder.path("frames.h5"))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    assert_ne!(input.identity().unwrap(), before, "the linked file counts");
    drop(input);
    fs::remove_file(folder.path("frames.h5")).unwrap();
    assert_refused(Input::open(folder.path("scan.nx")), &["scan.nx", "frames.h5, which is missing"]);
}

#[test]
fn a_virtual_dataset_is_read_whole_or_not_at_all() {
    let folder = Folder::new();
    write_source(&folder, "a.h5", all_frames().slice(s![..9, .., ..]));
    write_source(&folder, "b.h5", all_frames().slice(s![9.., .., ..]));
    for second in ["b.h5", "/moved/away/b.h5"] {
        let input = open_virtual(&folder, &[("a.h5", 0, 9), (second, 9, 17)]).unwrap();
        assert_corrected(&line_integrals(&input).unwrap(), &counts(), 1100.0, 100.0);
    }
    assert_refused(open_virtual(&folder, &[("a.h5", 0, 9), ("c.h5", 9, 17)]), &["c.h5, which is missing"]);
    assert_refused(folder.open_data(&format!("projections = 'scan.nx:/{DETECTOR}/data'")), &["c.h5"]);
    assert_refused(open_virtual(&folder, &[("a.h5", 0, 9)]), &["sources for only 15 of its 105 values"]);
    assert_refused(open_virtual(&folder, &[("b.h5", 0, 9), ("b.h5", 9, 17)]), &["b.h5:frames", "only 120"]);
}

#[test]
fn several_scans_must_be_told_apart_and_odd_fields_are_reported() {
    let folder = Folder::new();
    write_source(&folder, "frames.h5", all_frames().view());
    let both = open(&folder, |file, detector| {
        detector.create_external_link("data", "frames.h5", "/frames").unwrap();
        add_entry(file, "second").create_soft_link("data", &format!("/{DETECTOR}/data")).unwrap();
        file.write_vlen_strings("second/instrument/detector/x_pixel_size", &["unknown"]).unwrap();
        numbers(
            file,
            "second/sample/z_translation",
            &KEYS.iter().zip(0..).map(|(_, at)| f64::from(at)).collect::<Vec<_>>(),
        );
    });
    assert_refused(both, &["several scans", "/second"]);
    let input = Input::open(folder.path("scan.nx:/second")).unwrap();
    assert_eq!((input.shape(), input.length_unit(), input.center_origin()), ([12, 3, 5], None, CenterOrigin::Unknown));
    assert_warns(&input, &["x_pixel_size is not used", "\"unknown\""]);
    assert_warns(&input, &["not honoured", "z_translation"]);
}

#[test]
fn keys_that_do_not_match_the_frames_and_loops_of_links_are_refused() {
    let folder = Folder::new();
    write_source(&folder, "frames.h5", counts().view());
    let short = open(&folder, |_, detector| detector.create_external_link("data", "frames.h5", "/frames").unwrap());
    assert_refused(short, &["image_key", "17 values", "12 frames"]);
    assert_refused(open(&folder, |_, detector| detector.create_soft_link("data", "data").unwrap()), &["links"]);
}

fn scalar(file: &H5File, name: &str, value: f64) -> rust_hdf5::H5Dataset {
    let dataset = file.new_dataset::<f64>().scalar().create(&format!("{DETECTOR}/{name}")).unwrap();
    dataset.write_raw(&[value]).unwrap();
    dataset
}

#[test]
fn scalars_give_flips_and_an_axis_from_the_middle_and_a_monitor_gives_the_beam() {
    let folder = Folder::new();
    write_source(&folder, "frames.h5", all_frames().view());
    let input = open(&folder, |file, detector| {
        detector.create_external_link("data", "frames.h5", "/frames").unwrap();
        scalar(file, "x_rotation_axis_pixel_position", -0.5);
        scalar(file, "x_flipped", 1.0);
        detector.create_group("transformations").unwrap();
        set_text(&scalar(file, "transformations/rx", 180.0), "units", "degree");
        file.root_group().group("scan").unwrap().create_group("control").unwrap();
        numbers(file, "scan/control/data", &KEYS.map(|key| if key == 1.0 { 200.0 } else { 150.0 }));
    })
    .unwrap();
    assert_corrected(&line_integrals(&input).unwrap(), &counts().slice_move(s![.., ..;-1, ..;-1]), 1100.0, 100.0);
    assert_eq!((input.center(), input.monitor()), (Some(1.5), Some(vec![0.75; 12])));
    assert_round_trip(&input);
}
