use std::fs::{self, File};

use ndarray::{Array2, Array3, array};
use png::{BitDepth, ColorType};
use radonite_io::read_array;
use tiff::encoder::compression::{CompressionAlgorithm, Lzw};
use tiff::encoder::{Compression, TiffEncoder, colortype};
use tiff::tags::Tag;

use crate::folder::{Folder, assert_refused, counts};

#[test]
fn npy_of_every_type_and_byte_order() {
    let folder = Folder::new();
    macro_rules! check {
        ($($code:literal: $values:expr),+) => {$(
            let truth = Array3::from_shape_vec((1, 1, 2), $values.map(|value| value as f32).to_vec()).unwrap();
            for (order, bytes) in [('<', $values.map(|n| n.to_le_bytes())), ('>', $values.map(|n| n.to_be_bytes()))] {
                let path = folder.raw_npy("a.npy", &format!("{order}{}", $code), false, &[1, 2], bytes.as_flattened());
                assert_eq!(read_array(path).unwrap(), truth, "{order}{}", $code);
            }
        )+};
    }
    check!("u1": [1, u8::MAX], "u2": [1, u16::MAX], "u4": [1, u32::MAX], "u8": [1, u64::MAX], "f4": [0.1, -3e30f32]);
    check!("i1": [1, i8::MIN], "i2": [1, i16::MIN], "i4": [1, i32::MIN], "i8": [1, i64::MIN], "f8": [0.1, -3e30f64]);

    let halves = [0x3c00, 0xc100, 0x7bff, 0x0001, 0xfc00].map(u16::to_le_bytes);
    let found = read_array(folder.raw_npy("a.npy", "<f2", false, &[1, 5], halves.as_flattened())).unwrap();
    assert_eq!(found, array![[[1.0, -2.5, 65504.0, 2f32.powi(-24), f32::NEG_INFINITY]]]);
    assert_refused(read_array(folder.raw_npy("a.npy", "<c8", false, &[1, 1], &[0; 8])), &["a.npy", "<c8"]);
}

#[test]
fn a_large_fortran_array_is_read_in_pieces() {
    let truth = Array3::from_shape_fn((130, 150, 230), |(z, y, x)| ((z * 31 + y * 7 + x * 3) % 251) as f32);
    let bytes: Vec<u8> = truth.t().iter().map(|&value| value as u8).collect();
    assert!(read_array(Folder::new().raw_npy("a.npy", "|u1", true, truth.shape(), &bytes)).unwrap() == truth);
}

#[test]
fn tiff_pages_in_order_compressed_or_marked_white_is_zero() {
    let folder = Folder::new();
    let many = Array3::from_shape_fn((301, 2, 3), |(z, y, x)| (z * 6 + y * 3 + x) as f32);
    assert_eq!(read_array(folder.tiff("a.TIFF", many.outer_iter())).unwrap(), many);

    let encoder = || TiffEncoder::new(File::create(folder.path("b.tif")).unwrap()).unwrap();
    encoder().with_compression(Compression::Lzw).write_image::<colortype::GrayI16>(2, 1, &[-300, 7]).unwrap();
    assert_eq!(read_array(folder.path("b.tif")).unwrap(), array![[[-300.0, 7.0]]]);

    let write_tagged = |tag: Tag, number: Option<u16>, text: &str| {
        let mut encoder = encoder();
        let mut page = encoder.new_image::<colortype::Gray16>(2, 1).unwrap();
        match number {
            Some(number) => page.encoder().write_tag(tag, number).unwrap(),
            None => page.encoder().write_tag(tag, text).unwrap(),
        }
        page.write_data(&[300, 7]).unwrap();
        read_array(folder.path("b.tif"))
    };
    assert_eq!(write_tagged(Tag::PhotometricInterpretation, Some(0), "").unwrap(), array![[[300.0, 7.0]]]);
    assert_refused(write_tagged(Tag::ImageDescription, None, "ImageJ=1.54\nimages=90\n"), &["b.tif", "90 images"]);
    assert_refused(write_tagged(Tag::ImageWidth, Some(u16::MAX), ""), &["b.tif"]);
}

#[test]
fn png_of_8_and_16_bits() {
    let folder = Folder::new();
    let narrow = folder.raw_png("a.png", [2, 1], ColorType::Grayscale, BitDepth::Eight, &[3, 250]);
    assert_eq!(read_array(narrow).unwrap(), array![[[3.0], [250.0]]]);
    assert_eq!(read_array(folder.png("a.png", array![[258.0, 65000.0]].view())).unwrap(), array![[[258.0, 65000.0]]]);
}

#[test]
fn colour_and_uneven_pages_are_refused() {
    let folder = Folder::new();
    assert_refused(
        read_array(folder.raw_png("a.png", [1, 1], ColorType::Rgb, BitDepth::Eight, &[1; 3])),
        &["a.png", "colour"],
    );
    assert_refused(read_array(folder.raw_png("a.png", [1, 1], ColorType::Grayscale, BitDepth::One, &[0])), &["1-bit"]);
    let mut encoder = TiffEncoder::new(File::create(folder.path("a.tif")).unwrap()).unwrap();
    encoder.write_image::<colortype::RGB8>(1, 1, &[1; 3]).unwrap();
    assert_refused(read_array(folder.path("a.tif")), &["a.tif", "colour"]);
    let uneven = folder.tiff("b.tif", [Array2::zeros((2, 3)).view(), Array2::zeros((3, 2)).view()]);
    assert_refused(read_array(uneven), &["b.tif", "page 1 is 3 × 2"]);
}

#[test]
fn absurd_headers_are_refused() {
    let folder = Folder::new();
    let claim =
        |shape: &[usize], bytes: usize| read_array(folder.raw_npy("a.npy", "|u1", false, shape, &vec![0; bytes]));
    assert_refused(claim(&[1 << 30, 1 << 30, 1 << 30], 8), &["a.npy", "cut short"]);
    assert_refused(claim(&[1, 40000], 40000), &["past the limit of 32768"]);
    assert_refused(claim(&[0, 4, 4], 0), &["empty"]);
    assert_refused(claim(&[1, 1, 1, 1], 1), &["more than three axes"]);
    assert_refused(claim(&[4], 4), &["1D"]);
    assert_refused(read_array(folder.write("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{")), &["claims a header"]);
}

#[test]
fn a_cut_file_is_never_misread_and_a_damaged_one_never_panics() {
    let (folder, volume) = (Folder::new(), counts());
    let frames = || volume.outer_iter().take(2);
    for path in [
        folder.npy("a.npy", volume.view().into_dyn()),
        folder.tiff("a.tif", frames()),
        folder.png("a.png", frames().next().unwrap()),
    ] {
        let (whole, truth) = (fs::read(&path).unwrap(), read_array(&path).unwrap());
        let read = |bytes: &[u8]| {
            fs::write(&path, bytes).unwrap();
            read_array(&path).inspect_err(|error| assert!(error.to_string().contains("a."), "{error}"))
        };
        for at in 0..whole.len() {
            assert!(read(&whole[..at]).ok().is_none_or(|found| found == truth), "{path:?} cut at {at}");
            for byte in [0, 0x7f, 0xff] {
                let mut damaged = whole.clone();
                damaged[at] = byte;
                assert!(read(&damaged).ok().is_none_or(|found| found.len() < 1 << 22), "{path:?} damaged at {at}");
            }
        }
    }
}

/// One uncompressed big-endian page, with a strip for each row, stored last row first.
fn scattered_tiff(columns: u32, bits: u32, rows: [&[u8]; 2], description: &str) -> Vec<u8> {
    let size = rows[0].len() as u32;
    let shorts = |first: u32, second: u32| first << 16 | second;
    let text_at = 8 + 2 * size;
    let fields = [
        (256, 4, 1, columns),
        (257, 4, 1, 2),
        (258, 3, 1, shorts(bits, 0)),
        (262, 3, 1, shorts(1, 0)),
        (270, 2, description.len() as u32 + 1, text_at),
        (273, 3, 2, shorts(8 + size, 8)),
        (278, 4, 1, 1),
        (279, 3, 2, shorts(size, size)),
    ];
    let directory = (text_at + description.len() as u32 + 1).to_be_bytes();
    let mut bytes = [b"MM\0*", &directory, rows[1], rows[0], description.as_bytes(), &[0, 0, 8]].concat();
    for (tag, kind, count, value) in fields {
        bytes.extend([shorts(tag, kind), count, value].map(u32::to_be_bytes).as_flattened());
    }
    [bytes, vec![0; 4]].concat()
}

#[test]
fn tiff_that_is_big_endian_or_packed_with_strips_in_any_order() {
    let folder = Folder::new();
    let read = |columns, bits, rows| read_array(folder.write("a.tif", scattered_tiff(columns, bits, rows, "a test")));
    assert_eq!(read(2, 16, [&[1, 2, 0, 3], &[0, 4, 255, 255]]).unwrap(), array![[[258.0, 3.0], [4.0, 65535.0]]]);
    let twelve = read(3, 12, [&[0x12, 0x34, 0x56, 0xff, 0xf0], &[0, 0x10, 0x02, 0, 0x30]]).unwrap();
    assert_eq!(twelve, array![[[291.0, 1110.0, 4095.0], [1.0, 2.0, 3.0]]]);
    assert_refused(read(9, 16, [&[0; 4], &[0; 4]]), &["a.tif", "strip at row 0 has 4 bytes"]);
}

#[test]
fn an_imagej_stack_that_lists_only_its_first_page() {
    let folder = Folder::new();
    radonite_io::Output::new(folder.path("a.tif"), radonite_io::IfExists::Refuse)
        .unwrap()
        .write(counts().view(), [1.0; 3])
        .unwrap();
    let mut bytes = fs::read(folder.path("a.tif")).unwrap();
    let link_to_second_page = 10 + 12 * usize::from(bytes[8]);
    bytes[link_to_second_page..][..4].fill(0);
    assert_eq!(read_array(folder.write("a.tif", bytes)).unwrap(), counts());
}

#[test]
fn edf_of_one_or_many_frames() {
    let folder = Folder::new();
    let path = folder.edf("a.edf", counts().outer_iter());
    assert_eq!(read_array(&path).unwrap(), counts());
    let whole = fs::read(&path).unwrap();
    assert_refused(read_array(folder.write("a.edf", &whole[..whole.len() - 1])), &["a.edf", "cut short", "frame 11"]);

    let header = "{\r\ndim_1=2;DIM_2 = 1;\r\nDataType = FloatValue ;\r\nByteOrder = LowByteFirst ;\r\n}\r\n";
    let read = |header: &str| {
        read_array(folder.write("b.edf", [header.as_bytes(), &0.5f32.to_le_bytes(), &(-2f32).to_le_bytes()].concat()))
    };
    assert_eq!(read(header).unwrap(), array![[[0.5, -2.0]]]);
    assert_refused(read(&header.replace("=2;", "=2000000000;")), &["b.edf", "Dim_1 of 1 to 32768"]);
    assert_refused(read(&header.replace("=2;", "=2;Compression=ByteOffset;")), &["b.edf", "byteoffset"]);
}

#[test]
fn edf_compressed_by_the_frame_or_as_a_whole() {
    use std::io::Write;
    let folder = Folder::new();
    let mut whole = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    whole.write_all(&fs::read(folder.edf("a.edf", counts().outer_iter())).unwrap()).unwrap();
    assert_eq!(read_array(folder.write("a.edf.gz", whole.finish().unwrap())).unwrap(), counts());

    let mut frame = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    frame.write_all(&[0.5f32.to_le_bytes(), (-2f32).to_le_bytes()].concat()).unwrap();
    let frame = frame.finish().unwrap();
    let header = format!(
        "{{\nDim_1=2;Dim_2=1;DataType=FloatValue;ByteOrder=LowByteFirst;Compression=ZCompression;Size={};\n}}\n",
        frame.len()
    );
    assert_eq!(read_array(folder.write("b.edf", [header.as_bytes(), &frame].concat())).unwrap(), array![[[0.5, -2.0]]]);
}

#[test]
fn lzw_tiles_that_overhang_the_image() {
    let truth = Array3::from_shape_fn((1, 16, 21), |(_, y, x)| (y * 3 + x / 4) as f32);
    let folder = Folder::new();
    let mut encoder = TiffEncoder::new(File::create(folder.path("a.tif")).unwrap()).unwrap();
    let mut page = encoder.image_directory().unwrap();
    let tiles = [0, 16].map(|left| {
        let pixels =
            Array2::from_shape_fn((16, 16), |(y, x)| truth.get((0, y, left + x)).map_or(0, |&value| value as u8));
        let mut coded = Vec::new();
        Lzw.write_to(&mut coded, pixels.as_slice().unwrap()).unwrap();
        (page.write_data(coded.as_slice()).unwrap() as u32, coded.len() as u32)
    });
    for (tag, value) in [(256, 21u16), (257, 16), (258, 8), (259, 5), (262, 1), (322, 16), (323, 16)] {
        page.write_tag(Tag::from_u16_exhaustive(tag), value).unwrap();
    }
    page.write_tag(Tag::TileOffsets, &tiles.map(|tile| tile.0)[..]).unwrap();
    page.write_tag(Tag::TileByteCounts, &tiles.map(|tile| tile.1)[..]).unwrap();
    page.finish().unwrap();
    assert_eq!(read_array(folder.path("a.tif")).unwrap(), truth);
}

/// One page of one strip, in the machine's byte order.
fn coded_tiff(folder: &Folder, fields: [(u16, u16); 5], strip: &[u8]) -> std::path::PathBuf {
    let mut encoder = TiffEncoder::new(File::create(folder.path("a.tif")).unwrap()).unwrap();
    let mut page = encoder.image_directory().unwrap();
    let offset = page.write_data(strip).unwrap() as u32;
    for (tag, value) in fields.into_iter().chain([(257, 2), (262, 1), (278, 2)]) {
        page.write_tag(Tag::from_u16_exhaustive(tag), value).unwrap();
    }
    page.write_tag(Tag::StripOffsets, offset).unwrap();
    page.write_tag(Tag::StripByteCounts, strip.len() as u32).unwrap();
    page.finish().unwrap();
    folder.path("a.tif")
}

#[test]
fn zstandard_tiff_with_each_predictor() {
    let folder = Folder::new();
    let read = |[compression, bits, format, predictor]: [u16; 4], plain: &[u8]| {
        let fields = [(256, 2), (258, bits), (259, compression), (317, predictor), (339, format)];
        read_array(coded_tiff(&folder, fields, &rust_zstd::compress(plain, 3)))
    };
    let words = [255u16, 1, 7, 65535].map(u16::to_ne_bytes);
    assert_eq!(read([50000, 16, 1, 1], words.as_flattened()).unwrap(), array![[[255.0, 1.0], [7.0, 65535.0]]]);
    assert_eq!(read([34926, 16, 1, 2], words.as_flattened()).unwrap(), array![[[255.0, 256.0], [7.0, 6.0]]]);
    // 1 is 3f800000 and −2 is c0000000.
    let row = [0x3f, 0x81, 0xc0, 0x80, 0, 0, 0, 0];
    assert_eq!(read([50000, 32, 3, 3], &row.repeat(2)).unwrap(), array![[[1.0, -2.0], [1.0, -2.0]]]);
    assert_eq!(
        read([50000, 12, 1, 1], &[0x12, 0x34, 0x56, 0xff, 0xf0, 0x01]).unwrap(),
        array![[[291.0, 1110.0], [4095.0, 1.0]]]
    );
    assert_refused(read([50000, 16, 1, 1], &[0; 6]), &["a.tif", "too few pixels"]);
    assert_refused(read([50000, 16, 1, 1], &[0; 99]), &["a.tif", "damaged"]);
    assert_refused(read([34887, 16, 1, 1], &[0; 8]), &["a.tif", "compression 34887"]);
}

#[test]
fn hdf5_of_zstandard_and_blosc() {
    use rust_hdf5::format::messages::filter::{BloscCompressor, BloscShuffle, FilterPipeline};

    let (folder, truth) = (Folder::new(), counts());
    let file = rust_hdf5::H5File::create(folder.path("a.h5")).unwrap();
    let blosc = FilterPipeline::blosc(BloscCompressor::Lz4, 5, BloscShuffle::Byte).unwrap();
    for (name, filters) in [("zstandard", FilterPipeline::zstd(3)), ("blosc", blosc)] {
        let dataset = file.new_dataset::<f32>().shape([12, 3, 5]).chunk(&[6, 3, 5]).filter_pipeline(filters);
        dataset.create(name).unwrap().write_raw(truth.as_slice().unwrap()).unwrap();
    }
    file.close().unwrap();
    for name in ["a.h5:/zstandard", "a.h5:/blosc"] {
        assert_eq!(read_array(folder.path(name)).unwrap(), truth);
    }
}
