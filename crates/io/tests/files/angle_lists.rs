use radonite_io::{Error, Input};

use crate::folder::{Folder, assert_refused, degrees};

fn open(list: impl AsRef<[u8]>) -> Result<Input, Error> {
    let folder = Folder::new();
    folder.write("angles.txt", list);
    folder.open_geometry("beam = 'parallel'\nangles = 'angles.txt'")
}

#[test]
fn lists_read_as_people_save_them() {
    for list in [
        "-1.5\n0\n20\n",
        "\u{feff}-1.5\r\n0\r\n20",
        "-1.5\r0\r20\r",
        "# degrees\n\n  -1.5 # first, 0,5\n\t0\n\n+2e1\n\n",
        "-1.5,\n0,\n,,\n\"20\";\n",
        "-1.5,0,20",
        "-1.5, 0, 20\n",
        "-1.5 0\t20",
        "angle\n-1.5\n0\n20\n",
        "# index, angle\r\n0 -1.5\r\n1 0\r\n2 20\r\n",
        "1: -1.5\n2: 0\n3: 20\n",
        ",0\n0,-1.5\n1,0.0\n2,20.0\n",
        "time;Theta (deg);dose\n5;-1.5;1\n6;0;1\n9;20;1\n",
    ] {
        assert_eq!(degrees(&open(list).unwrap()), [-1.5, 0.0, 20.0], "{list:?}");
    }
}

#[test]
fn doubtful_lists_are_refused_with_the_line() {
    for (list, line, cause) in [
        ("0\n0,5\n1\n", "line 2", "decimal comma"),
        ("0,5; 1,0; 1,5", "line 1", "decimal comma"),
        ("0,5, 1,0, 1,5", "line 1", "decimal comma"),
        ("\"0,5\",\"1,0\"", "line 1", "decimal comma"),
        ("1.000,5\n1.001,5", "line 1", "2 numbers"),
        ("3 0.0\r\n7 0.5\r\n", "line 1", "2 numbers"),
        ("time x y\n0 1 2\n1 2 3\n", "line 2", "3 numbers"),
        ("0\nangle\n1\n", "line 2", "`angle` is not a finite number"),
        ("0\n#DIV/0!\n2\n", "line 2", "spreadsheet"),
        ("0\n\nnan\n", "line 3", "not a finite number"),
    ] {
        assert_refused(open(list), &["angles.txt", line, cause]);
    }
    assert_refused(open("index,angle\n0,\n1,\n"), &["angles.txt", "no angles beside"]);
    assert_refused(open("# none\n"), &["angles.txt", "no angles"]);
    assert_refused(open(b"\xff\xfe0\x00"), &["angles.txt", "UTF-8"]);
}
