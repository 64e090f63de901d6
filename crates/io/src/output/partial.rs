//! An output that is being written.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ndarray::{ArrayView2, ArrayView3, Axis};
use radonite_device::positioned;
use radonite_geometry::Setting;
use rayon::prelude::*;

use super::claim::is_held_by_others;
use super::format::RESULT;
use super::layout::{Layout, Slices};
use super::manifest::{JobKey, MANIFEST, Manifest};
use super::overview::Overview;
use super::partial_folder::{CHECKPOINTS, FINISHED, check_removable, create_with, lay_out, remove};
use super::record::{Clipped, Encoding};
use super::vacancy::{exists, names};
use super::{Output, preview};
use crate::error::{Error, Result, refuse};
use crate::pattern::folder_of;

/// The values that a thread writes at once. Integers go in smaller pieces, since they need a buffer.
const FLOATS_PER_WRITE: usize = 1 << 20;
pub(super) const INTEGERS_PER_WRITE: usize = 1 << 17;

/// Writing by slabs.
#[doc(hidden)]
impl Output {
    /// The folder that the output is in, and so a job's other large files.
    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    /// The folder, beside the output, that holds it until it is whole.
    pub fn partial_folder(&self) -> PathBuf {
        self.sibling(".partial")
    }

    /// The folder within that for a solver's saved states. It goes with the rest.
    pub fn checkpoint_folder(&self) -> PathBuf {
        self.partial_folder().join(CHECKPOINTS)
    }

    /// Starts the output afresh, in place of any partial one that no process holds.
    ///
    /// `job` has named texts that identify what is being computed, such as the input's fingerprints.
    pub fn create_partial(
        &self,
        shape: [usize; 3],
        voxel_size: [f64; 3],
        job: &[(&'static str, String)],
    ) -> Result<PartialOutput> {
        self.create(shape, voxel_size, &JobKey { parts: job.into(), ..JobKey::default() })
    }

    pub(super) fn create(&self, shape: [usize; 3], voxel_size: [f64; 3], key: &JobKey) -> Result<PartialOutput> {
        let (layout, manifest) = self.plan(shape, voxel_size, key)?;
        let folder = self.partial_folder();
        check_removable(&folder)?;
        remove(&folder)?;
        fs::create_dir(&folder).map_err(Error::writing(&folder))?;
        let created = lay_out(&folder, &layout, &manifest).map_err(Error::writing(&self.path));
        created.and_then(|held| PartialOutput::open(self, layout, manifest.first_byte, held)).inspect_err(|_| {
            // The first failure is the one to report.
            let _ = fs::remove_dir_all(&folder);
        })
    }

    /// Opens the partial output that an earlier run left, or that another process has created; `None` if there is none.
    ///
    /// It is an error if the job, the options or the volume differ from those that it was made with.
    pub fn reopen_partial(
        &self,
        shape: [usize; 3],
        voxel_size: [f64; 3],
        job: &[(&'static str, String)],
    ) -> Result<Option<PartialOutput>> {
        self.reopen(shape, voxel_size, &JobKey { parts: job.into(), ..JobKey::default() })
    }

    pub(super) fn reopen(
        &self,
        shape: [usize; 3],
        voxel_size: [f64; 3],
        key: &JobKey,
    ) -> Result<Option<PartialOutput>> {
        let Some((earlier, held)) = self.earlier_manifest()? else { return Ok(None) };
        self.check_same_job(&earlier, shape, voxel_size, key)?;
        // Every file of the output has the record that the first run made.
        let output = self.clone().options(earlier.options).made_from(earlier.provenance);
        let (layout, _) = output.plan(shape, voxel_size, key)?;
        PartialOutput::open(self, layout, earlier.first_byte, held).map(Some)
    }

    /// A folder that cannot be looked into is an error, so that it is never taken for an empty one.
    pub(super) fn can_be_reopened(&self) -> Result<bool> {
        let folder = self.partial_folder();
        Ok(!folder.is_file() && exists(&folder.join(FINISHED))?)
    }

    pub(super) fn earlier_manifest(&self) -> Result<Option<(Manifest, File)>> {
        let folder = self.partial_folder();
        if !self.can_be_reopened()? {
            return Ok(None);
        }
        let path = folder.join(MANIFEST);
        let held = File::open(&path).map_err(Error::reading(&path))?;
        Ok(Some((Manifest::read(&path, &held)?, held)))
    }

    /// Checks that a run with this key may go on from the `earlier` one.
    pub(super) fn check_same_job(
        &self,
        earlier: &Manifest,
        shape: [usize; 3],
        voxel_size: [f64; 3],
        key: &JobKey,
    ) -> Result<()> {
        if let Some(name) = self.plan(shape, voxel_size, key)?.1.change_from(earlier, key) {
            let resume = Setting("resume");
            refuse!(
                &self.partial_folder(),
                "cannot be resumed, because its {name} changed; start again without {resume}"
            );
        }
        Ok(())
    }

    fn plan(&self, shape: [usize; 3], voxel_size: [f64; 3], key: &JobKey) -> Result<(Layout, Manifest)> {
        let layout = self.layout(shape, voxel_size)?;
        let manifest = Manifest::new(&self.format, &layout, key);
        Ok((layout, manifest))
    }
}

/// An output that takes slabs in any order, from any number of threads and processes.
///
/// Dropping it leaves its folder on disk, to be reopened.
#[doc(hidden)]
pub struct PartialOutput {
    output: Output,
    layout: Layout,
    /// The file that holds all slices, in the formats that have one.
    packed: Option<File>,
    /// Where they begin in it.
    first_byte: u64,
    unsynced: Mutex<Vec<Range<usize>>>,
    clipped: Mutex<Clipped>,
    /// Its shared lock keeps another run from starting afresh here.
    manifest: File,
}

impl PartialOutput {
    fn open(output: &Output, layout: Layout, first_byte: u64, manifest: File) -> Result<Self> {
        let path = output.partial_folder().join(RESULT);
        if is_held_by_others(manifest.try_lock_shared()) {
            refuse!(Busy: &output.partial_folder(), "is being removed by another run");
        }
        let packed = matches!(layout.slices, Slices::Packed(_)).then(|| File::options().write(true).open(&path));
        let packed = packed.transpose().map_err(Error::writing(&path))?;
        let length = first_byte.saturating_add(layout.packed_bytes());
        if packed.as_ref().is_some_and(|file| file.metadata().is_ok_and(|facts| facts.len() != length)) {
            refuse!(
                &path,
                "has been cut short or added to, so it cannot be resumed; start again without {}",
                Setting("resume")
            );
        }
        Ok(Self {
            output: output.clone(),
            layout,
            packed,
            first_byte,
            unsynced: Mutex::default(),
            clipped: Mutex::new(Clipped::NONE),
            manifest,
        })
    }

    /// Writes the `[z, y, x]` slab that begins at this slice, on the threads of the current rayon pool.
    ///
    /// Floats in standard layout are written without a copy. Otherwise each thread takes up to 4 MiB.
    pub fn write(&self, first_slice: usize, slab: ArrayView3<f32>) -> Result<()> {
        let (shape, slices) = (self.layout.record.shape, first_slice..first_slice.saturating_add(slab.dim().0));
        if slab.shape()[1..] != shape[1..] || slices.end > shape[0] {
            refuse!(
                &self.output.path,
                "a slab of {:?} at slice {first_slice} does not fit a volume of {shape:?}",
                slab.shape()
            );
        }
        let write = |index: usize| {
            let slice = slab.index_axis(Axis(0), index - first_slice);
            let own = self.layout.record.encoding.clipped(slice);
            self.clipped.lock().into_iter().for_each(|mut all| *all = all.and(own));
            self.write_slice(index, slice)
        };
        slices.clone().into_par_iter().try_for_each(write).map_err(Error::writing(&self.output.path))?;
        self.unsynced.lock().unwrap_or_else(PoisonError::into_inner).push(slices);
        Ok(())
    }

    /// Puts the slabs that this handle has written on the disk, and only then marks them as finished.
    pub fn sync(&self) -> Result<()> {
        let mut written = std::mem::take(&mut *self.unsynced.lock().unwrap_or_else(PoisonError::into_inner));
        written.sort_by_key(|range| range.start);
        let written: Vec<_> =
            written.chunk_by(|a, b| a.end == b.start).map(|run| run[0].start..run[run.len() - 1].end).collect();
        self.sync_and_mark(&written).map_err(Error::writing(&self.output.path))?;
        let Slices::Pyramid(pyramid) = &self.layout.slices else { return Ok(()) };
        pyramid.make_layers(&self.output.partial_folder(), &self.missing()?).map_err(Error::writing(&self.output.path))
    }

    /// The slices that no process has yet written and [synced](Self::sync), or whose files have since been lost, as
    /// rising ranges. A picture can lack only the middle one.
    pub fn missing(&self) -> Result<Vec<Range<usize>>> {
        let marks = names(&self.output.partial_folder().join(FINISHED))?;
        let range = |mark: &String| {
            let (first, end) = mark.split_once('-')?;
            Some(first.parse().ok()?..end.parse().ok()?)
        };
        let slices = self.layout.record.shape[0];
        let mut is_marked = vec![false; slices];
        for marked in marks.iter().filter_map(range) {
            is_marked.iter_mut().take(marked.end).skip(marked.start).for_each(|mark| *mark = true);
        }
        let kept = if self.output.is_picture() { slices / 2..slices / 2 + 1 } else { 0..slices };
        let missing: Vec<_> = kept.filter(|&slice| !is_marked[slice] || self.has_lost(slice)).collect();
        Ok(missing.chunk_by(|slice, next| slice + 1 == *next).map(|run| run[0]..run[0] + run.len()).collect())
    }

    /// Whether the slice's own file is gone or too short. Its header is not counted, since that may be another release's.
    fn has_lost(&self, slice: usize) -> bool {
        let least = match self.layout.slices {
            Slices::TiffFiles(..) | Slices::ZarrChunks => self.layout.record.slice_bytes(),
            _ => 1,
        };
        self.own_file(slice).is_some_and(|path| !path.metadata().is_ok_and(|facts| facts.len() >= least))
    }

    /// Syncs, gives the whole result its name, and removes the folder. Other processes must have synced and dropped
    /// their handles. If slices are missing it is an error, and the folder stays.
    pub fn commit(self) -> Result<()> {
        self.publish()?;
        self.discard()
    }

    /// Removes the folder and all that it put there.
    pub fn discard(self) -> Result<()> {
        let folder = self.output.partial_folder();
        // Windows and NFS cannot remove a folder that has open files in it.
        drop((self.packed, self.manifest));
        remove(&folder)
    }

    /// Of the values that this handle wrote.
    pub fn clipped(&self) -> Clipped {
        *self.clipped.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_picture(&self) -> bool {
        self.output.is_picture()
    }

    pub(super) fn publish(&self) -> Result<()> {
        self.check_whole()?;
        self.output.publish()
    }

    pub(super) fn check_whole(&self) -> Result<()> {
        self.sync()?;
        if let Some(gap) = self.missing()?.first() {
            refuse!(&self.output.path, "is not whole: slices {}:{} have not been written", gap.start, gap.end);
        }
        let folder = self.output.partial_folder();
        match &self.layout.slices {
            Slices::Pyramid(pyramid) if !pyramid.is_whole(&folder) => {
                refuse!(Busy: &self.output.path, "is not whole: another process is still compressing it")
            }
            // Once it is being published, its file may have the output's name too.
            Slices::Overview(overview) if !self.output.is_publishing() => {
                overview.draw(&folder, &self.layout.record).map_err(Error::writing(&self.output.path))
            }
            _ => Ok(()),
        }
    }

    /// The file that holds this slice, unless one holds them all.
    fn own_file(&self, slice: usize) -> Option<PathBuf> {
        let has_one = match &self.layout.slices {
            Slices::Pyramid(pyramid) => return pyramid.waiting_place(&self.output.partial_folder(), slice),
            Slices::Overview(_) => return Some(Overview::waiting_place(&self.output.partial_folder())),
            Slices::Packed(_) => false,
            Slices::Preview => slice == self.layout.record.shape[0] / 2,
            Slices::TiffFiles(..) | Slices::ZarrChunks => true,
        };
        has_one.then(|| self.output.partial_folder().join(self.layout.file_of(slice)))
    }

    fn write_slice(&self, index: usize, slice: ArrayView2<f32>) -> io::Result<()> {
        match &self.layout.slices {
            Slices::Pyramid(pyramid) => return pyramid.write_slice(&self.output.partial_folder(), index, slice),
            Slices::Overview(overview) => return overview.write_slice(&self.output.partial_folder(), index, slice),
            _ => {}
        }
        let (record, header) = (&self.layout.record, self.layout.header());
        let own = self.own_file(index).map(|path| create_with(&path, header)).transpose()?;
        let (file, start) = match (&self.packed, &own) {
            (Some(file), _) => (file, self.first_byte + index as u64 * record.slice_bytes()),
            (None, Some(file)) if matches!(self.layout.slices, Slices::Preview) => {
                return preview::write(file, slice, record);
            }
            (None, Some(file)) => (file, header.len() as u64),
            (None, None) => return Ok(()),
        };
        let values_per_write = if record.encoding == Encoding::Float { FLOATS_PER_WRITE } else { INTEGERS_PER_WRITE };
        let rows = (values_per_write / slice.ncols()).max(1);
        let band_bytes = (rows * slice.ncols() * record.encoding.size()) as u64;
        // One after another: threads that write to one file only wait for its lock.
        slice.axis_chunks_iter(Axis(0), rows).enumerate().try_for_each(|(band, values)| {
            let values = values.as_standard_layout();
            let bytes = record.encoding.encode(values.as_slice().expect("the layout is standard"));
            positioned::write(file, start + band as u64 * band_bytes, &bytes)
        })
    }

    fn sync_and_mark(&self, written: &[Range<usize>]) -> io::Result<()> {
        if let Some(file) = self.packed.as_ref().filter(|_| !written.is_empty()) {
            file.sync_data()?;
        }
        let mut own_files: Vec<_> =
            written.iter().cloned().flatten().filter_map(|slice| self.own_file(slice)).collect();
        own_files.dedup();
        own_files.par_iter().try_for_each(|path| File::options().write(true).open(path)?.sync_all())?;
        // A file for each range, because machines that share a file system cannot safely share a page of one file.
        let marks = self.output.partial_folder().join(FINISHED);
        written
            .iter()
            .try_for_each(|range| File::create(marks.join(format!("{}-{}", range.start, range.end))).map(drop))
    }
}
