use radonite_geometry::{Angle, Detector, Scan};
use radonite_io::CenterOrigin;

use crate::folder::{Folder, assert_refused, assert_round_trip, assert_same_rays};

fn matrices() -> Vec<[[f64; 4]; 3]> {
    let circle = Scan::cone(Detector::new(4, 10), Angle::evenly(5, Angle::degrees(360.0)));
    circle.source_to_axis(50.0).source_to_detector(200.0).center(3.0).build().unwrap().matrices().collect()
}

pub fn as_text() -> String {
    let line = |matrix: [[f64; 4]; 3]| matrix.map(|row| row.map(|number| format!("{number:e}")).join(" ")).join("; ");
    let lines: String = matrices().into_iter().map(|matrix| format!("[{}] \n", line(matrix))).collect();
    format!("#> spacing=\"1.2\" detector_size_px=\"10 4\"\n{lines}")
}

#[test]
fn matrices_come_from_npy_or_text() {
    let folder = Folder::new();
    let bytes: Vec<u8> =
        matrices().iter().flatten().flatten().flat_map(|number| (-3.0 * number).to_le_bytes()).collect();
    folder.raw_npy("m.npy", "<f8", false, &[5, 3, 4], &bytes);
    folder.write("m.ompl", as_text());
    folder.write("m.txt", format!("\u{feff}{}", as_text().replace(['[', ']', ';'], "").replace('\n', "\r\n\r\n")));
    for name in ["m.npy", "m.ompl", "m.txt"] {
        let mut input = folder.open_geometry(&format!("beam = 'cone'\nmatrices = '{name}'")).unwrap();
        assert_same_rays(input.scan().unwrap().vectors(), Scan::from_matrices([4, 10], matrices()).unwrap().vectors());
        assert_eq!(input.center_origin(), CenterOrigin::PerView);
        assert_refused(input.set_central_row(1.0), &["`central_row`", "`matrices`"]);
        assert_round_trip(&input);
    }
    assert_refused(folder.open_geometry("beam = 'parallel'\nmatrices = 'm.npy'"), &["`beam`", "cone"]);
    folder.raw_npy("m.npy", "<f8", false, &[5, 4, 3], &bytes);
    assert_refused(folder.open_geometry("beam = 'cone'\nmatrices = 'm.npy'"), &["m.npy", "views × 3 × 4"]);
}

#[test]
fn faulty_text_is_refused_with_its_line() {
    let folder = Folder::new();
    for (text, phrases) in [
        (as_text() + "[1 2 3]", ["line 7", "12 numbers"]),
        (as_text().replace('.', ","), ["line 2", "decimal points"]),
        (as_text().replace("10 4", "4 10"), ["[4, 10]", "[10, 4]"]),
        (String::new(), ["m.ompl", "no matrices"]),
    ] {
        folder.write("m.ompl", text);
        assert_refused(folder.open_geometry("beam = 'cone'\nmatrices = 'm.ompl'"), &phrases);
    }
}
