//! Damaged copies of good files never panic a parser, or make it ask for memory out of proportion.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use radonite_io::{Error, Input, read_array};

use crate::folder::{Folder, counts, line_integrals};
use crate::laboratory::{NIKON, SKYSCAN};
use crate::{matrices, pyhst};

/// The geometry of the most views that a file may claim takes 96 MiB, and a growing list may ask for twice that.
const MOST_BYTES: usize = 192 << 20;
const WORDS: [&str; 20] = [
    "0",
    "-",
    "99999",
    "4294967296",
    "1e308",
    "1e-308",
    "nan",
    "\n",
    "\r",
    "=",
    "[",
    "]",
    "{",
    "}",
    "'",
    "\"",
    "#",
    ":",
    "é",
    "\\",
];

thread_local!(static LARGEST_REQUEST: Cell<usize> = const { Cell::new(0) });

struct Watched;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_REQUEST.set(LARGEST_REQUEST.get().max(layout.size()));
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System.alloc` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn survives_damage(
    folder: &Folder,
    name: &str,
    good: impl AsRef<[u8]>,
    read: impl Fn(&Path) -> Result<(), Error> + Sync,
) {
    read(&folder.write(name, &good)).unwrap();
    // One thread does all the work, so it sees every request.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let insert = prop_oneof![select(&WORDS[..]).prop_map(Vec::from), prop::collection::vec(any::<u8>(), 0..3)];
    let edits = prop::collection::vec((any::<Index>(), 0..4usize, insert), 1..4);
    let config = Config { cases: 300, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&edits, |edits| {
        let mut bytes = good.as_ref().to_vec();
        for (place, removed, inserted) in edits {
            let at = place.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + removed), inserted);
        }
        let path = folder.write(name, bytes);
        let (outcome, largest) = pool.install(|| (read(&path), LARGEST_REQUEST.take()));
        prop_assert!(largest <= MOST_BYTES, "asked for {largest} bytes");
        if let Err(error) = outcome {
            prop_assert!(error.to_string().contains(folder.path("").to_str().unwrap()), "no file is named: {error}");
        }
        Ok(())
    });
    outcome.unwrap();
}

fn describe(path: &Path) -> Result<(), Error> {
    Input::open(path).map(|input| drop(input.to_string()))
}

#[test]
fn instruments_settings() {
    for (name, text) in [("a.xtekct", NIKON), ("a.log", SKYSCAN), ("a.par", pyhst::PAR)] {
        survives_damage(&Folder::new(), name, text, describe);
    }
}

#[test]
fn scan_files() {
    let folder = Folder::new();
    folder.npy("p.npy", counts().into_dyn().view());
    let text = "version = 1\n[data]\nprojections = 'p.npy[2:9]'\nflats = ['p.npy[0:2]']\nflat_positions = [0]\n\
                [geometry]\nbeam = 'parallel'\nangles = { start = 0, step = 15 }\ndetector_tilt = 1\npixel_size = 2";
    survives_damage(&folder, "a.toml", text, |path| line_integrals(&Input::open(path)?).map(drop));
}

#[test]
fn lists_of_angles_matrices_and_corrections() {
    let folder = Folder::new();
    survives_damage(&folder, "a.txt", "# degrees\n0\n1.5\n3e0\n", |_| {
        folder.open_geometry("beam = 'parallel'\nangles = 'a.txt'").map(drop)
    });
    survives_damage(&folder, "m.ompl", matrices::as_text(), |_| {
        folder.open("version = 1\n[geometry]\nbeam = 'cone'\nmatrices = 'm.ompl'").map(drop)
    });
    let par = folder.write("a.par", format!("{}DO_AXIS_CORRECTION = 1\nAXIS_CORRECTION_FILE = c.txt", pyhst::PAR));
    survives_damage(&folder, "c.txt", "0.5 0\n".repeat(12), |_| describe(&par));
}

#[test]
fn images() {
    let (folder, frames) = (Folder::new(), counts());
    for path in [folder.edf("a.edf", frames.outer_iter().take(2)), folder.tiff("a.tif", frames.outer_iter().take(2))] {
        let name = path.file_name().unwrap().to_str().unwrap();
        survives_damage(&folder, name, std::fs::read(&path).unwrap(), |path| read_array(path).map(drop));
    }
}
