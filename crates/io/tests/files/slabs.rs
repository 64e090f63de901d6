//! Outputs written by slabs, and what they replace.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ndarray::{array, s};
use radonite_io::{IfExists, Output, read_array};

use crate::folder::{Folder, assert_refused, counts};

const NAMES: [&str; 7] = ["a.npy", "a.tif", "a.h5", "a.zarr", "a.vol", "a.png", "a/z_##.tif"];
const SHAPE: [usize; 3] = [12, 3, 5];
const VOXEL: [f64; 3] = [2.0, 0.5, 0.25];

fn job(text: &str) -> [(&'static str, String); 1] {
    [("input", text.into())]
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files.extend(contents(&entry.path()).into_iter().map(|(inner, bytes)| (name.join(inner), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

#[test]
fn slabs_in_any_order_from_two_handles_and_after_a_break_equal_one_write() {
    for name in NAMES {
        let (whole, parts, volume) = (Folder::new(), Folder::new(), counts());
        Output::new(whole.path(name), IfExists::Refuse).unwrap().write(volume.view(), VOXEL).unwrap();
        let output = Output::new(parts.path(name), IfExists::Refuse).unwrap();
        let reopen = || output.reopen_partial(SHAPE, VOXEL, &job("job")).unwrap();
        assert!(reopen().is_none());

        let handles = [output.create_partial(SHAPE, VOXEL, &job("job")).unwrap(), reopen().unwrap()];
        std::thread::scope(|scope| {
            for (partial, first) in [(&handles[0], 9), (&handles[0], 2), (&handles[1], 0)] {
                scope.spawn(move || partial.write(first, counts().slice(s![first..first + 3, .., ..])).unwrap());
            }
        });
        handles.iter().for_each(|partial| partial.sync().unwrap());
        handles[0].write(5, (&volume * 0.0).slice(s![5..8, .., ..])).unwrap();
        drop(handles);

        let gap = if name == "a.png" { 6..7 } else { 5..9 };
        assert_refused(reopen().unwrap().commit(), &[&format!("slices {}:{}", gap.start, gap.end)]);
        assert!(parts.names().iter().all(|name| name.ends_with(".partial")));
        let resumed = reopen().unwrap();
        assert_eq!(resumed.missing().unwrap().as_slice(), std::slice::from_ref(&gap), "unsynced slabs do not count");
        resumed.write(5, volume.slice(s![5..9, .., ..])).unwrap();
        resumed.commit().unwrap();
        let files = contents(&parts.path(""));
        assert_eq!((parts.names(), &files), (whole.names(), &contents(&whole.path(""))), "{name}");
        assert!(files.values().map(|bytes| bytes.len() as u64).sum::<u64>() <= output.disk_bytes(SHAPE).unwrap());
    }
}

#[test]
fn a_finished_slice_whose_file_is_gone_or_cut_short_is_missing_again() {
    for name in ["a.zarr", "a/z_##.tif"] {
        let folder = Folder::new();
        let output = Output::new(folder.path(name), IfExists::Refuse).unwrap();
        let partial = output.create_partial(SHAPE, VOXEL, &job("job")).unwrap();
        partial.write(0, counts().view()).and_then(|()| partial.sync()).unwrap();
        let file = |slice: usize| {
            let name = if name == "a.zarr" { format!("0/{slice}/0/0") } else { format!("z_{slice:02}.tif") };
            output.partial_folder().join("result").join(name)
        };
        fs::remove_file(file(3)).unwrap();
        fs::write(file(7), [0; 9]).unwrap();
        assert_eq!(partial.missing().unwrap(), [3..4, 7..8], "{name}");
        assert_refused(partial.commit(), &["slices 3:4"]);
    }
}

#[test]
fn a_partial_output_is_guarded_against_other_jobs() {
    let folder = Folder::new();
    let output = Output::new(folder.path("a.h5"), IfExists::Refuse).unwrap();
    let partial = output.create_partial(SHAPE, VOXEL, &job("job")).unwrap();
    assert_refused(output.write(counts().view(), VOXEL), &["a.h5.partial", "another run"]);
    assert_refused(partial.write(1, counts().view()), &["does not fit"]);
    partial.write(0, counts().view()).and_then(|()| partial.sync()).unwrap();
    drop(partial);
    let refused = |output: &Output, voxel, text, cause| {
        assert_refused(output.reopen_partial(SHAPE, voxel, &job(text)).map(drop), &[cause])
    };
    refused(&output, VOXEL, "other", "input changed");
    refused(&output, [1.0; 3], "job", "volume changed");
    refused(&output.clone().options([("filter", "hann")]), VOXEL, "job", "options changed");
    refused(&output.clone().integers(8, [0.0, 1.0]).unwrap(), VOXEL, "job", "format changed");

    let afresh = output.create_partial(SHAPE, VOXEL, &job("job")).unwrap();
    assert_eq!(afresh.missing().unwrap()[0], 0..12);
    afresh.discard().unwrap();
    assert!(folder.names().is_empty());
    fs::create_dir(output.partial_folder()).unwrap();
    folder.write("a.h5.partial/notes", "precious");
    assert_refused(output.write(counts().view(), VOXEL), &["in the way"]);
}

#[test]
fn overwriting_replaces_an_earlier_output_whole_and_nothing_else() {
    for name in NAMES {
        let (fresh, used) = (Folder::new(), Folder::new());
        let write = |folder: &Folder, slices: usize| {
            Output::new(folder.path(name), IfExists::Overwrite)
                .unwrap()
                .write(counts().slice(s![..slices, .., ..]), VOXEL)
                .unwrap();
        };
        write(&used, 12);
        assert_refused(Output::new(used.path(name), IfExists::Refuse), &["`overwrite`"]);
        write(&used, 2);
        write(&fresh, 2);
        assert_eq!(contents(&used.path("")), contents(&fresh.path("")), "{name}");
    }
    let folder = Folder::new();
    fs::create_dir(folder.path("a.zarr")).unwrap();
    folder.write("a.zarr/notes", "precious");
    for name in ["a.zarr", "a.zarr/z_##.tif"] {
        assert_refused(Output::new(folder.path(name), IfExists::Overwrite), &["other files"]);
    }
    assert_refused(Output::new("z_##.tif", IfExists::Overwrite), &["a folder of their own"]);
    folder.write("b.vol.info", "precious");
    assert_refused(Output::new(folder.path("b.vol"), IfExists::Refuse), &["b.vol.info", "`overwrite`"]);
}

#[test]
fn integers_round_and_clip_to_the_stated_range() {
    let folder = Folder::new();
    let volume = array![[[-9.0, -1.0, 0.0, 3.0, 9.0, f32::NAN]]];
    for (name, bits, quarter, top) in
        [("a.npy", 16, 16384.0, 65535.0), ("b.npy", 8, 64.0, 255.0), ("a.png", 8, 64.0, 255.0)]
    {
        let output = Output::new(folder.path(name), IfExists::Refuse).unwrap().integers(bits, [-1.0, 3.0]).unwrap();
        output.write(volume.view(), VOXEL).unwrap();
        assert_eq!(read_array(folder.path(name)).unwrap(), array![[[0.0, 0.0, quarter, top, top, 0.0]]]);
    }
    let output = |name| Output::new(folder.path(name), IfExists::Overwrite).unwrap();
    assert_refused(output("a.tif").integers(12, [0.0, 1.0]), &["8 or 16"]);
    assert_refused(output("a.tif").integers(8, [1.0, 1.0]), &["must rise"]);
    assert_refused(output("a.vol").integers(8, [0.0, 1.0]), &["cannot hold"]);
}
