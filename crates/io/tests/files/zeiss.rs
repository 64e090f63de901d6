use std::io::Write;
use std::path::Path;

use radonite_io::{Error, Input};

use crate::folder::{Folder, assert_corrected, assert_refused, assert_round_trip, counts, degrees, line_integrals};

fn floats(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    values.into_iter().flat_map(f32::to_le_bytes).collect()
}

/// A cone scan of `counts`, of which only `stored_views` were saved.
fn open(folder: &Folder, stored_views: usize) -> Result<Input, Error> {
    let mut file = cfb::create(folder.path("scan.txrm")).unwrap();
    let mut write = |name: &str, bytes: &[u8]| {
        file.create_storage_all(Path::new(name).parent().unwrap()).unwrap();
        let mut stream = file.create_stream(name).unwrap();
        stream.write_all(bytes).and_then(|()| stream.flush()).unwrap();
    };
    for (name, whole) in
        [("NoOfImages", 12u32), ("ImageHeight", 3), ("ImageWidth", 5), ("DataType", 5), ("XrayGeometry", 1)]
    {
        write(&format!("/ImageInfo/{name}"), &whole.to_le_bytes());
    }
    for (name, value) in [("PixelSize", 250.0), ("StoRADistance", -10.0), ("DtoRADistance", 30.0), ("ExpTimes", 2.0)] {
        write(&format!("/ImageInfo/{name}"), &floats([value; 12]));
    }
    write("/ImageInfo/Angles", &floats((0..12).map(|view| 10.0 * view as f32)));
    write("/Alignment/X-Shifts", &floats((0..12).map(|view| view as f32 / 8.0)));
    write("/Alignment/Y-Shifts", &floats((0..12).map(|view| -view as f32 / 16.0)));
    for (frame, number) in counts().outer_iter().take(stored_views).zip(1..) {
        let bytes: Vec<u8> = frame.iter().flat_map(|&count| (count as u16).to_le_bytes()).collect();
        write(&format!("/ImageData1/Image{number}"), &bytes);
    }
    write("/ReferenceData/DataType", &10u32.to_le_bytes());
    write("/ReferenceData/ExpTime", &floats([1.0]));
    write("/ReferenceData/Image", &floats([500.0; 15]));
    file.flush().unwrap();
    Input::open(folder.path("scan.txrm"))
}

#[test]
fn the_reference_the_cone_and_each_views_shifts_are_read() {
    let folder = Folder::new();
    let input = open(&folder, 12).unwrap();
    assert_corrected(&line_integrals(&input).unwrap(), &counts(), 1000.0, 0.0);
    assert_eq!((input.pixel_size(), degrees(&input)[2]), (Some([1.0; 2]), -20.0));
    let [column, row, depth] = input.scan().unwrap().matrices().nth(8).unwrap().map(|line| line[3]);
    assert!((column / depth - 1.0).abs() < 1e-9 && (row / depth - 1.5).abs() < 1e-9, "the origin's shadow moves");
    assert_round_trip(&input);
}

#[test]
fn a_scan_that_was_cut_short_and_another_kind_of_file_are_refused() {
    let folder = Folder::new();
    assert_refused(open(&folder, 9), &["scan.txrm", "Image10", "cut short"]);
    assert_refused(Input::open(folder.write("text.txrm", "no compound file")), &["text.txrm", "Zeiss"]);
}
