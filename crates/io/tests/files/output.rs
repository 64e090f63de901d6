use std::fs::{self, File};

use ndarray::{Array3, Axis, s};
use radonite_io::{IfExists, Output, read_array};
use tiff::decoder::ifd::Value;
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::Tag;

use crate::folder::{Folder, assert_refused, counts};

fn write(folder: &Folder, name: &str, volume: &Array3<f32>) {
    Output::new(folder.path(name), IfExists::Overwrite).unwrap().write(volume.view(), [2.0, 0.5, 0.25]).unwrap();
}

fn preview(volume: &Array3<f32>) -> Array3<f32> {
    let folder = Folder::new();
    write(&folder, "a.png", volume);
    read_array(folder.path("a.png")).unwrap()
}

#[test]
fn npy_is_float32_in_c_order_from_any_layout() {
    let (folder, volume) = (Folder::new(), counts().reversed_axes());
    write(&folder, "a.npy", &volume);
    let bytes = fs::read(folder.path("a.npy")).unwrap();
    let (header, data) = bytes.split_at(bytes.len() - 4 * volume.len());
    assert!(String::from_utf8_lossy(header).contains("{'descr': '<f4', 'fortran_order': False, 'shape': (5, 3, 12)}"));
    assert_eq!(data, volume.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>());
    assert_eq!(folder.names(), ["a.npy"]);
}

#[test]
fn tiff_has_a_float_page_for_each_slice_and_the_voxel_size() {
    let (folder, volume) = (Folder::new(), counts().reversed_axes() / 7.0);
    write(&folder, "a.tif", &volume);
    let mut decoder = Decoder::new(File::open(folder.path("a.tif")).unwrap()).unwrap();
    let description = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap();
    assert!(description.starts_with("ImageJ=") && description.contains("\nslices=5\nunit=unit\nspacing=2.0\n"));
    assert!(matches!(decoder.get_tag(Tag::XResolution).unwrap(), Value::Rational(n, d) if n == 4 * d));
    for (index, slice) in volume.outer_iter().enumerate() {
        decoder.seek_to_image(index).unwrap();
        assert_eq!(decoder.dimensions().unwrap(), (12, 3));
        assert!(matches!(decoder.read_image().unwrap(), DecodingResult::F32(page) if page.iter().eq(slice)));
    }
    assert!(!decoder.more_images());

    write(&folder, "one.tif", &Array3::zeros((1, 2, 3)));
    assert!(String::from_utf8_lossy(&fs::read(folder.path("one.tif")).unwrap()).contains(r#""shape":[1,2,3]"#));
}

#[test]
fn the_preview_shows_the_middle_slice_top_row_first_despite_wild_pixels() {
    let mut volume = Array3::zeros((3, 52, 40));
    volume.index_axis_mut(Axis(0), 1).indexed_iter_mut().for_each(|((row, _), value)| *value = row as f32 * 1e-3);
    (volume[[1, 9, 9]], volume[[1, 9, 10]], volume[[1, 9, 11]]) = (1e30, f32::NAN, f32::NEG_INFINITY);
    let image = preview(&volume);
    assert_eq!(image.dim(), (1, 52, 40));
    assert!((0..52).all(|row| image[[0, row, 0]] == 5.0 * row as f32));
    assert_eq!(image.slice(s![0, 9, 9..12]).to_vec(), [255.0, 0.0, 0.0]);
}

#[test]
fn the_preview_copes_with_flat_data() {
    assert!(preview(&Array3::from_elem((1, 2, 2), 3e38)).iter().all(|&grey| grey == 128.0));
    assert!(preview(&Array3::from_elem((1, 2, 2), f32::NAN)).iter().all(|&grey| grey == 0.0));
    let mut speck = Array3::zeros((1, 40, 40));
    speck[[0, 3, 4]] = 1.0;
    assert_eq!(preview(&speck), speck * 255.0);
}

#[test]
fn nothing_is_replaced_unasked_even_if_it_appears_late() {
    let folder = Folder::new();
    let output = Output::new(folder.path("a.npy"), IfExists::Refuse).unwrap();
    assert!(folder.names().is_empty());
    let path = folder.write("a.npy", "precious");
    assert_refused(Output::new(&path, IfExists::Refuse), &["a.npy", "`overwrite`"]);
    assert_refused(output.write(counts().view(), [1.0; 3]), &["a.npy", "`overwrite`"]);
    assert_eq!((folder.names(), fs::read_to_string(&path).unwrap()), (vec!["a.npy".into()], "precious".into()));
    write(&folder, "a.npy", &counts());
    assert_eq!(read_array(path).unwrap(), counts());
}

#[test]
fn the_output_has_the_permissions_of_any_new_file() {
    let folder = Folder::new();
    write(&folder, "a.tif", &counts());
    let permissions = |path| fs::metadata(path).unwrap().permissions();
    assert_eq!(permissions(folder.path("a.tif")), permissions(folder.write("plain", "")));
}

#[test]
fn bad_destinations_and_volumes_are_refused() {
    let folder = Folder::new();
    assert_refused(Output::new(folder.path("a.nii"), IfExists::Overwrite), &["a.nii", ".npy"]);
    assert_refused(Output::new(folder.path("none/a.npy"), IfExists::Overwrite), &["no folder"]);
    assert_refused(Output::new(folder.path(""), IfExists::Overwrite), &["is a folder"]);
    assert_refused(
        Output::new(folder.path(&format!("{}.npy", "a".repeat(300))), IfExists::Overwrite),
        &["cannot write"],
    );
    let output = Output::new(folder.path("a.tif"), IfExists::Overwrite).unwrap();
    assert_refused(output.write(Array3::zeros((0, 2, 2)).view(), [1.0; 3]), &["nothing to write"]);
    assert_refused(output.write(counts().view(), [1.0, f64::NAN, 1.0]), &["voxel_size"]);
    assert!(folder.names().is_empty());
}

#[test]
fn integers_are_read_back_as_the_values_that_they_stand_for() {
    let (folder, volume) =
        (Folder::new(), Array3::from_shape_fn((2, 3, 4), |(z, y, x)| (z + y * x) as f32 / 100.0 - 0.01));
    for (name, bits, slices) in [("a.tif", 8, 2), ("a.tif", 16, 1), ("a.h5", 8, 1), ("a.h5", 16, 2)] {
        let output =
            Output::new(folder.path(name), IfExists::Overwrite).unwrap().integers(bits, [-0.02, 0.08]).unwrap();
        let volume = volume.slice(s![..slices, .., ..]);
        output.write(volume, [1.0; 3]).unwrap();
        let half_a_step = 0.0501 / f32::from(u16::MAX >> (16 - bits));
        assert!(
            (read_array(folder.path(name)).unwrap() - volume).iter().all(|error| error.abs() < half_a_step + 1e-8),
            "{name}"
        );
    }
}
