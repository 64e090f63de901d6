//! An input's files: its flats, read once, and its frames, read by windows.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView1, ArrayViewMut3, Axis, Zip};
use radonite_device::{Device, Error};
use radonite_geometry::Setting;
use radonite_io::{Frames, Input, Pixel};
use radonite_preprocess::Corrections;
use radonite_preprocess::survey::mean;

use super::watch::Watch;
use crate::budget::{ALLOWANCE, check_room};
use crate::error::{Result, refuse};
use crate::threads::bytes_per_thread;

/// What to read of an input, and what to do to it beside applying its flats.
pub(crate) struct Reading {
    /// Of the detector.
    pub(crate) rows: Range<usize>,
    pub(crate) corrections: Corrections,
    pub(crate) interpolate_flats: bool,
    /// Whether some views have yet to be checked for whether they belong.
    pub(crate) watches_views: bool,
}

impl Reading {
    pub(crate) fn plain(rows: Range<usize>) -> Self {
        Self { rows, corrections: Corrections::new(), interpolate_flats: false, watches_views: false }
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
    /// How far above it the flat lies, on average.
    open_beam: f32,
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
    /// The file's own number of each view.
    view_numbers: Vec<usize>,
    watch: Option<Watch>,
}

type ReadFrames<T> = fn(&Frames, Range<usize>, Range<usize>, &mut [T]) -> Result<(), radonite_io::Error>;

fn bytes_per_decoder(frames: &Frames) -> usize {
    frames.scratch_bytes(frames.rows().len()) as usize + bytes_per_thread()
}

/// As many threads as `like` has, or as a small share of `memory` has room for.
pub(crate) fn decoders(frames: &Frames, like: &Device, memory: usize) -> Result<Device> {
    let affordable = (ALLOWANCE / 4).max(memory / 8) / bytes_per_decoder(frames);
    Ok(Device::builder().threads(affordable.clamp(1, like.threads())).cpu()?)
}

impl Files {
    /// Reads the flats and darks into the corrections, and no projections yet.
    pub(super) fn open(input: &Input, reading: Reading, like: &Device, memory: usize) -> Result<(Self, Corrections)> {
        let Reading { rows, mut corrections, interpolate_flats, watches_views } = reading;
        let (frames, places) = (input.frames()?, input.flat_positions().len());
        if interpolate_flats && places < 2 {
            refuse!("flats can be interpolated only if the input places two or more groups of them among the views");
        } else if input.has_flats()? && corrections.has_flats() {
            refuse!("{} has its own flats, so the corrections cannot have one too", input.path().display());
        }
        let groups_of_flats = if interpolate_flats { places } else { input.has_flats()?.into() };
        check_room("the flats", reference_bytes(groups_of_flats, [rows.len(), input.shape()[2]])[0], memory)?;
        let decoders = decoders(&frames, like, memory)?;

        let mut floor = None;
        if let Some([flat, dark]) = decoders.in_threads(|| input.mean_flat_and_dark(rows.clone()))? {
            let of_rows_read =
                Zip::from(&flat).and(&dark).map_collect(|&flat, &dark| if flat > dark { dark } else { f32::NAN });
            let highest = of_rows_read.fold(f32::NAN, |highest, &dark| highest.max(dark));
            let open_beam = mean(flat.iter().zip(&of_rows_read).step_by(17).map(|(flat, dark)| flat - dark));
            floor = Some(Floor { highest, open_beam, of_rows_read });
            let groups = if interpolate_flats {
                drop(flat);
                let groups = decoders.in_threads(|| input.flat_groups(rows.clone()))?;
                groups.into_iter().map(|group| (group.position.unwrap_or(0.0), group.mean)).collect()
            } else {
                vec![(0.0, flat)]
            };
            corrections = corrections.flats_of_rows(rows.clone(), groups, dark);
        }
        let (path, view_numbers) = (input.path().into(), input.view_numbers());
        let watch = watches_views.then(|| Watch::new(view_numbers.len()));
        Ok((
            Self { path, frames, decoders, spool: None, rows, floor, groups_of_flats, view_numbers, watch },
            corrections,
        ))
    }

    /// The file's numbers of the views that were watched, and do not belong.
    pub(super) fn odd_views(&self) -> Vec<usize> {
        let open_beam = self.floor.as_ref().map(|floor| floor.open_beam);
        self.watch.iter().flat_map(|watch| watch.odd_views(open_beam)).map(|view| self.view_numbers[view]).collect()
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
                let (path, number, setting) = (self.path.display(), self.view_numbers[view], Setting("drop_views"));
                refuse!("{path}: view {number} has no valid pixel: all are {cause}; leave it out with {setting}");
            }
            if let Some(watch) = &self.watch {
                watch.note(view, &rows, |row| self.level_above_dark(row, window.row(row - rows.start)));
            }
        }
        Ok(())
    }

    fn level_above_dark<T: Copy + Into<f32>>(&self, row: usize, line: ArrayView1<'_, T>) -> f32 {
        let dark = |column: usize| {
            self.floor.as_ref().map_or(0.0, |floor| floor.of_rows_read[[row - self.rows.start, column]])
        };
        mean(line.iter().enumerate().map(|(column, &value)| value.into() - dark(column)))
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
