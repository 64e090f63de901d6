use radonite_io::{Input, LengthUnit};

use crate::folder::{Folder, assert_refused, assert_round_trip, assert_warns, counts, degrees, line_integrals};

/// `counts` in mode 1, with pixels of 20 Å and tilts from −55° in SerialEM's extended header.
fn stack(big_endian: bool) -> Vec<u8> {
    let word = |value: u32| if big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
    let short = |value: i16| if big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
    let mut bytes = vec![0; 1024];
    for (place, value) in [(0, 5), (4, 3), (8, 12), (12, 1), (28, 5), (40, 100f32.to_bits()), (92, 24)] {
        bytes[place..place + 4].copy_from_slice(&word(value));
    }
    bytes[104..108].copy_from_slice(b"SERI");
    bytes[128..132].copy_from_slice(&[short(2), short(1)].concat());
    bytes.extend((0..12).flat_map(|view| short(1000 * view - 5500)));
    bytes.extend(counts().iter().flat_map(|&count| short(count as i16)));
    bytes
}

#[test]
fn tilts_come_from_a_list_or_else_from_the_header() {
    for big_endian in [false, true] {
        let folder = Folder::new();
        let path = folder.write("series.st", stack(big_endian));
        let input = Input::open(&path).unwrap();
        assert_eq!(line_integrals(&input).unwrap(), counts());
        assert_eq!((input.pixel_size(), input.length_unit()), (Some([2.0; 2]), Some(LengthUnit::Nanometre)));
        assert_eq!(degrees(&input)[..2], [-55.0, -45.0]);
        assert_warns(&input, &["taken as line integrals"]);
        assert_round_trip(&input);

        folder.write(
            "series.st.mdoc",
            (0..12).map(|view| format!("[ZValue = {view}]\nTiltAngle = {view}\n")).collect::<String>(),
        );
        assert_eq!(degrees(&Input::open(&path).unwrap())[..2], [0.0, 1.0]);
        folder.write("series.tlt", "1\n2\n");
        assert_refused(Input::open(&path), &["series.tlt", "2 tilts", "12 views"]);
    }
}

#[test]
fn a_stack_that_is_cut_short_is_refused() {
    assert_refused(Input::open(Folder::new().write("a.mrc", &stack(false)[..1100])), &["a.mrc", "cut short"]);
}
