//! HDF5 datasets that are put together from others.

use std::fs;

use ndarray::{Array3, ArrayView3, s};
use radonite_io::Input;
use rust_hdf5::H5File;
use rust_hdf5::format::selection::{Hyperslab, RegularHyperslab, Selection};

use crate::folder::{Folder, assert_refused, counts, line_integrals};

fn write_source(folder: &Folder, name: &str, frames: ArrayView3<f32>) {
    let file = H5File::create(folder.path(name)).unwrap();
    let shape = <[usize; 3]>::from(frames.dim()).map(|side| side as u64);
    let values: Vec<u16> = frames.iter().map(|&value| value as u16).collect();
    file.new_dataset::<u16>().shape(shape).create("frames").unwrap().write_raw(&values).unwrap();
    file.close().unwrap();
}

/// A `[first, step, count]` along each axis.
type Steps = [[usize; 3]; 3];

/// Splits the values among files, and opens the dataset that joins them again.
fn open_split(folder: &Folder, values: &Array3<f32>, parts: impl Iterator<Item = Steps>) -> Input {
    let file = H5File::create(folder.path("scan.h5")).unwrap();
    let mut dataset = file.new_dataset::<u16>().shape(<[usize; 3]>::from(values.dim()).map(|side| side as u64));
    for (number, steps) in parts.enumerate() {
        let (name, list) = (format!("{number}.h5"), |which: usize| steps.map(|axis| axis[which] as u64).to_vec());
        let part = values.slice_each_axis(|axis| {
            let [first, step, count] = steps[axis.axis.index()];
            ndarray::Slice::from(first..=first + step * (count - 1)).step_by(step as isize)
        });
        write_source(folder, &name, part);
        let slab = RegularHyperslab { start: list(0), stride: list(1), count: list(2), block: vec![1; 3] };
        let place = Selection::Hyperslab { rank: 3, form: Hyperslab::Regular(slab) };
        dataset = dataset.virtual_mapping(place, &name, "frames", list(2), Selection::All);
    }
    dataset.create("data").unwrap();
    file.close().unwrap();
    folder.open_data("projections = 'scan.h5:/data'\nvalues = 'line-integrals'").unwrap()
}

fn with_a_file_for_each_view(folder: &Folder, views: usize) -> (Input, Array3<f32>) {
    let values = Array3::from_shape_fn((views, 3, 5), |(view, row, column)| (1 + 15 * view + 5 * row + column) as f32);
    (open_split(folder, &values, (0..views).map(|view| [[view, 1, 1], [0, 1, 3], [0, 1, 5]])), values)
}

#[test]
fn interleaved_views_and_a_detector_of_modules_are_read_in_any_window() {
    let interleaved = [0, 1, 2].map(|first| [[first, 3, 4], [0, 1, 3], [0, 1, 5]]);
    let modules =
        [[[0, 1, 12], [0, 1, 1], [0, 1, 5]], [[0, 1, 12], [1, 1, 2], [0, 2, 3]], [[0, 1, 12], [1, 1, 2], [1, 2, 2]]];
    for parts in [interleaved, modules] {
        let folder = Folder::new();
        let frames = open_split(&folder, &counts(), parts.into_iter()).frames().unwrap();
        for (views, rows) in [(0..12, 0..3), (4..5, 1..2), (2..9, 0..2), (11..12, 0..3)] {
            let mut window = Array3::<f32>::zeros((views.len(), rows.len(), 5));
            frames.read(views.clone(), rows.clone(), window.as_slice_mut().unwrap()).unwrap();
            assert_eq!(window, counts().slice(s![views, rows, ..]));
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn few_of_many_sources_are_open_at_once() {
    let folder = Folder::new();
    let (input, values) = with_a_file_for_each_view(&folder, 200);
    assert_eq!(line_integrals(&input).unwrap(), values);
    let targets = fs::read_dir("/proc/self/fd").unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let open = targets.filter(|target| target.starts_with(folder.path(""))).count();
    assert!(open <= 20, "{open}");
}

#[test]
fn a_source_that_is_lost_after_opening_is_an_error() {
    let spoilers: [fn(&Folder); 3] = [
        |folder| fs::remove_file(folder.path("7.h5")).unwrap(),
        |folder| drop(folder.write("7.h5", "")),
        |folder| write_source(folder, "7.h5", Array3::ones((1, 2, 5)).view()),
    ];
    for spoil in spoilers {
        let folder = Folder::new();
        let (input, _) = with_a_file_for_each_view(&folder, 40);
        spoil(&folder);
        assert_refused(line_integrals(&input), &["7.h5"]);
    }
}
