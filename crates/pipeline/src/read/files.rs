//! An input's files: its flats, read once, and its frames, read by windows.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayViewMut3, Axis, Zip};
use radonite_device::{Device, Error};
use radonite_io::{Frames, Input, Pixel};
use radonite_preprocess::Corrections;

use crate::budget::{ALLOWANCE, check_room};
use crate::error::{Result, refuse};
use crate::threads::bytes_per_thread;

/// What to read of an input, and what to do to it beside applying its flats.
pub(crate) struct Reading {
    /// Of the detector.
    pub(crate) rows: Range<usize>,
    pub(crate) corrections: Corrections,
    pub(crate) interpolate_flats: bool,
}

impl Reading {
    pub(crate) fn plain(rows: Range<usize>) -> Self {
        Self { rows, corrections: Corrections::new(), interpolate_flats: false }
    }
}

/// What this many groups of flats take, with their dark: in host memory, and in each plan on its device.
pub(super) fn reference_bytes(groups: usize, [rows, columns]: [usize; 2]) -> [usize; 2] {
    // The host also has the floor, and a plane on its way to a device.
    let planes = if groups == 0 { [0, 0] } else { [groups + 3, groups + 1] };
    planes.map(|planes| planes * rows * columns * size_of::<f32>())
}

/// A pixel is valid if it is finite and above this: the dark, or NaN where the pixel is dead.
struct Floor {
    of_rows_read: Array2<f32>,
    /// It stands in for the rows whose darks are not read.
    highest: f32,
}

pub(super) struct Files {
    path: PathBuf,
    pub(super) frames: Frames,
    /// The threads that decode, of which there are no more than the memory allows.
    pub(super) decoders: Device,
    /// A decoded copy of some rows.
    spool: Option<Frames>,
    /// The detector's rows that the job reads.
    pub(super) rows: Range<usize>,
    floor: Option<Floor>,
    pub(super) groups_of_flats: usize,
}

type ReadFrames<T> = fn(&Frames, Range<usize>, Range<usize>, &mut [T]) -> Result<(), radonite_io::Error>;

fn bytes_per_decoder(frames: &Frames) -> usize {
    frames.scratch_bytes(frames.rows().len()) as usize + bytes_per_thread()
}

impl Files {
    /// Reads the flats and darks into the corrections, and no projections yet. Decoding gets as many threads as `like`
    /// has, or as a small share of `memory` has room for.
    pub(super) fn open(input: &Input, reading: Reading, like: &Device, memory: usize) -> Result<(Self, Corrections)> {
        let Reading { rows, mut corrections, interpolate_flats } = reading;
        let (frames, places) = (input.frames()?, input.flat_positions().len());
        if interpolate_flats && places < 2 {
            refuse!("flats can be interpolated only if the input places two or more groups of them among the views");
        } else if input.has_flats()? && corrections.flats_fingerprint().is_some() {
            refuse!("{} has its own flats, so the corrections cannot have one too", input.path().display());
        }
        let groups_of_flats = if interpolate_flats { places } else { input.has_flats()?.into() };
        check_room("the flats", reference_bytes(groups_of_flats, [rows.len(), input.shape()[2]])[0], memory)?;
        let affordable = (ALLOWANCE / 4).max(memory / 8) / bytes_per_decoder(&frames);
        let decoders = Device::builder().threads(affordable.clamp(1, like.threads())).cpu()?;

        let mut floor = None;
        if let Some([flat, dark]) = decoders.in_threads(|| input.mean_flat_and_dark(rows.clone()))? {
            let of_rows_read =
                Zip::from(&flat).and(&dark).map_collect(|&flat, &dark| if flat > dark { dark } else { f32::NAN });
            floor =
                Some(Floor { highest: of_rows_read.fold(f32::NAN, |highest, &dark| highest.max(dark)), of_rows_read });
            let groups = if interpolate_flats {
                drop(flat);
                let groups = decoders.in_threads(|| input.flat_groups(rows.clone()))?;
                groups.into_iter().map(|group| (group.position.unwrap_or(0.0), group.mean)).collect()
            } else {
                vec![(0.0, flat)]
            };
            corrections = corrections.flats_of_rows(rows.clone(), groups, dark);
        }
        Ok((
            Self { path: input.path().into(), frames, decoders, spool: None, rows, floor, groups_of_flats },
            corrections,
        ))
    }

    /// What the threads that decode take.
    pub(super) fn decoding_bytes(&self) -> usize {
        bytes_per_decoder(&self.frames) * self.decoders.threads()
    }

    pub(super) fn spool(
        &mut self,
        rows: Range<usize>,
        folder: &Path,
        goes_on: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        let spool = self.decoders.in_threads(|| self.frames.spool(rows, folder, goes_on))?;
        self.spool = Some(spool.ok_or(Error::Cancelled)?);
        Ok(())
    }

    pub(super) fn read<T: Pixel + Into<f32>>(
        &self,
        read_frames: ReadFrames<T>,
        views: Range<usize>,
        rows: Range<usize>,
        mut to: ArrayViewMut3<T>,
    ) -> Result<()> {
        let spool =
            self.spool.as_ref().filter(|spool| spool.rows().start <= rows.start && rows.end <= spool.rows().end);
        read_frames(
            spool.unwrap_or(&self.frames),
            views.clone(),
            rows.clone(),
            to.as_slice_mut().ok_or(Error::NotContiguous)?,
        )?;
        // A view may be blank in one window, as behind a clamp; only one that is blank in every row is a fault.
        for (view, window) in views.zip(to.axis_iter(Axis(0))) {
            let has_valid_pixel = rows.clone().zip(window.rows()).any(|(row, line)| self.has_valid_pixel(row, line));
            if !has_valid_pixel && self.is_blank(view, to.dim().2)? {
                let cause =
                    if self.floor.is_some() { "at or below the dark, dead or not finite" } else { "not finite" };
                refuse!("{}: view {view} has no valid pixel: all are {cause}", self.path.display());
            }
        }
        Ok(())
    }

    fn is_blank(&self, view: usize, columns: usize) -> Result<bool> {
        let rows = self.frames.rows();
        let mut frame = vec![0.0f32; rows.len() * columns];
        self.frames.read_f32(view..view + 1, rows.clone(), &mut frame)?;
        Ok(!rows.zip(frame.chunks(columns)).any(|(row, line)| self.has_valid_pixel(row, line)))
    }

    fn has_valid_pixel<'v, T: Copy + Into<f32> + 'v>(&self, row: usize, line: impl IntoIterator<Item = &'v T>) -> bool {
        let floor_at = |column: usize| match &self.floor {
            Some(floor) if self.rows.contains(&row) => floor.of_rows_read[[row - self.rows.start, column]],
            Some(floor) => floor.highest,
            None => f32::NEG_INFINITY,
        };
        line.into_iter()
            .map(|&value| value.into())
            .enumerate()
            .any(|(column, value): (usize, f32)| value.is_finite() && value > floor_at(column))
    }
}
