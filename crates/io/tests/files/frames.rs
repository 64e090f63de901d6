//! Windows, spools and fingerprints.

use std::fs::File;
use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView3, s};
use radonite_io::Frames;
use rust_hdf5::H5File;
use tiff::encoder::{Compression, TiffEncoder, colortype};

use crate::folder::{Folder, assert_refused, assert_round_trip, counts};

fn pattern(shape: (usize, usize, usize)) -> Array3<f32> {
    Array3::from_shape_fn(shape, |(view, row, column)| ((view * 7919 + row * 131 + column) % 65521) as f32)
}

fn write_every_layout(folder: &Folder, truth: &Array3<f32>) {
    let (views, rows, columns) = truth.dim();
    let whole: Vec<u16> = truth.iter().map(|&value| value as u16).collect();
    folder.npy("f.npy", truth.view().into_dyn());
    let reversed: Vec<u8> = truth.t().iter().flat_map(|&value| (value as u16).to_le_bytes()).collect();
    folder.raw_npy("fortran.npy", "<u2", true, truth.shape(), &reversed);
    folder.tiff("plain.tif", truth.outer_iter());
    folder.edf("a.edf", truth.outer_iter());
    let mut encoder =
        TiffEncoder::new(File::create(folder.path("lzw.tif")).unwrap()).unwrap().with_compression(Compression::Lzw);
    for page in whole.chunks(rows * columns) {
        let mut image = encoder.new_image::<colortype::Gray16>(columns as u32, rows as u32).unwrap();
        image.rows_per_strip(4).unwrap();
        image.write_data(page).unwrap();
    }
    let file = H5File::create(folder.path("a.h5")).unwrap();
    let new = || file.new_dataset::<u16>().shape([views, rows, columns].map(|side| side as u64));
    let frame = [1, rows as u64, columns as u64];
    for (name, builder) in
        [("plain", new()), ("chunked", new().chunk(&frame)), ("gzip", new().chunk(&[2, 5, 3]).deflate(1))]
    {
        builder.create(name).unwrap().write_raw(&whole).unwrap();
    }
    file.close().unwrap();
}

#[track_caller]
fn assert_window(frames: &Frames, truth: ArrayView3<f32>, views: Range<usize>, rows: Range<usize>) {
    let truth: Vec<f32> = truth.slice(s![views.clone(), rows.clone(), ..]).iter().copied().collect();
    let (mut floats, mut whole) = (vec![-1f32; truth.len()], vec![u16::MAX; truth.len()]);
    frames.read(views.clone(), rows.clone(), &mut floats).unwrap();
    assert!(floats == truth);
    let outcome = frames.read(views, rows, &mut whole);
    assert_eq!(outcome.is_ok(), frames.is_u16());
    match outcome {
        Ok(()) => assert!(whole.into_iter().map(f32::from).eq(truth)),
        refusal => assert_refused(refusal, &["16 unsigned bits"]),
    }
}

#[test]
fn every_layout_gives_any_window_directly_and_from_a_spool() {
    let (folder, stored) = (Folder::new(), pattern((7, 11, 9)));
    write_every_layout(&folder, &stored);
    let before = folder.names().len();
    for (name, block, transposed_block) in [
        ("f.npy", [1, 1], [1, 9]),
        ("fortran.npy", [7, 1], [7, 1]),
        ("plain.tif", [1, 1], [1, 9]),
        ("lzw.tif", [1, 4], [1, 9]),
        ("a.edf", [1, 1], [1, 9]),
        ("a.h5:/plain", [1, 1], [1, 9]),
        ("a.h5:/chunked", [1, 1], [1, 9]),
        ("a.h5:/gzip", [2, 5], [2, 9]),
    ] {
        for (transpose, block, order) in [(false, block, [0, 1, 2]), (true, transposed_block, [0, 2, 1])] {
            let frames = folder
                .open_data(&format!("projections = '{name}'\ntranspose = {transpose}"))
                .unwrap()
                .frames()
                .unwrap();
            assert_eq!((frames.block(), frames.is_u16()), (block, name != "f.npy"), "{name} {transpose}");
            assert_eq!(frames.is_cheap([1, 2]), block == [1, 1]);
            let spool = frames.spool(2..8, &folder.path(""), &|| true).unwrap().unwrap();
            assert!(frames.spool(2..8, &folder.path(""), &|| false).unwrap().is_none());
            assert!(spool.is_cheap([1, 1]) && spool.rows() == (2..8) && spool.is_u16() == frames.is_u16());
            for (views, rows) in [(0..7, 2..8), (1..6, 3..7), (6..7, 7..8)] {
                assert_window(&frames, stored.view().permuted_axes(order), views.clone(), rows.clone());
                assert_window(&spool, stored.view().permuted_axes(order), views, rows);
            }
            assert_refused(spool.read(0..1, 1..3, &mut [0f32; 18]), &["rows 1:3", "2:8"]);
            assert_refused(frames.read(0..1, 0..1, &mut [0f32; 99]), &["buffer of 99"]);
        }
    }
    assert_eq!(folder.names().len(), before + 1, "only the scan file is new");
}

#[test]
fn a_large_window_is_read_in_pieces_across_files() {
    let (folder, truth) = (Folder::new(), pattern((3, 700, 1000)));
    folder.tiff("a.tif", truth.outer_iter().take(2));
    folder.edf("b.edf", truth.outer_iter());
    let input = folder.open_data("projections = ['a.tif', 'b.edf[2:3]']\nflats = 'b.edf[0:2]'").unwrap();
    let frames = input.frames().unwrap();
    assert_window(&frames, truth.view(), 1..3, 13..690);
    assert_window(&frames.spool(13..690, &folder.path(""), &|| true).unwrap().unwrap(), truth.view(), 0..3, 500..600);
    assert_eq!(frames.spool_bytes(10), 3 * 10 * 1000 * 2);
    assert!(frames.scratch_bytes(700) < 8 << 20);
    let [flat, dark] = input.mean_flat_and_dark(20..650).unwrap().unwrap();
    assert!(flat == (&truth.slice(s![0, 20..650, ..]) + &truth.slice(s![1, 20..650, ..])) / 2.0);
    assert!(dark == Array2::<f32>::zeros((630, 1000)));
}

#[test]
fn a_scan_file_selects_frames_and_places_flats() {
    let folder = Folder::new();
    folder.npy("it's \"all\".npy", counts().into_dyn().view());
    let open = |data: &str| folder.open_data(&data.replace('@', "it's \\\"all\\\".npy"));
    let input =
        open("projections = \"@[2:10]\"\nflats = [\"@[0:2]\", \"@[10:12]\"]\nflat_positions = [-0.5, 7.5]").unwrap();
    let groups =
        input.flat_groups(2..3).unwrap().into_iter().map(|group| (group.position, group.frames, group.mean[[0, 1]]));
    assert_eq!(groups.collect::<Vec<_>>(), [(Some(-0.5), 2, 246.0), (Some(7.5), 2, 746.0)]);
    assert_round_trip(&input);
    assert_refused(open("projections = \"@[2:13]\""), &["frames 2:13", "0:12"]);
    assert_refused(open("projections = \"@[2:10]\"\nflats = \"@[9:12]\""), &["named by both"]);
    assert_refused(open("projections = \"@\"\nflats = 1\nflat_positions = [0]"), &["`flat_positions`"]);
    assert_refused(open("projections = []"), &["no files"]);
}

#[test]
fn the_fingerprint_follows_the_files_the_settings_and_the_overrides() {
    let folder = Folder::new();
    let path = folder.npy("p.npy", counts().into_dyn().view());
    let open = |more: &str| folder.open_data(&format!("projections = 'p.npy'\n{more}")).unwrap();
    let mut input = open("flats = 900");
    let first = input.identity().unwrap();
    assert_eq!(open("flats = 900.0 # the same").identity().unwrap(), first);
    assert_ne!(open("flats = 901").identity().unwrap(), first);
    input.set_center(2.01).unwrap();
    assert_ne!(input.identity().unwrap(), first);
    File::options().write(true).open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_ne!(open("flats = 900").identity().unwrap(), first);
}
