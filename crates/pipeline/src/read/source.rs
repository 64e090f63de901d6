//! Where a job's projections come from, a window at a time.

use std::ops::Range;
use std::path::Path;

use ndarray::{Array3, ArrayView3, ArrayViewMut3, Zip, s};
use radonite_device::{Array, ArrayMut, Device, Error, Transfer, host_array, runs};
use radonite_geometry::Scan;
use radonite_io::{Frames, Input};
use radonite_preprocess::{CorrectionPlan, Corrections, Frames as Raw};

use super::files::{Files, Reading, reference_bytes};
use crate::error::Result;

/// Raw frames, and what turns them into line integrals.
pub(crate) struct Source<'a> {
    pub(crate) measured: Scan,
    corrections: Corrections,
    store: Store<'a>,
}

/// Sees each window's views and rows, and its frames.
type Visit<'a> = &'a mut dyn FnMut([Range<usize>; 2], Raw<'_>) -> Result<()>;

enum Store<'a> {
    Memory(ArrayView3<'a, f32>),
    Files(Box<Files>),
}

impl<'a> Source<'a> {
    pub(crate) fn in_memory(scan: &Scan, projections: ArrayView3<'a, f32>) -> Self {
        Self { measured: scan.clone(), corrections: Corrections::new(), store: Store::Memory(projections) }
    }

    /// Reads the flats and darks within `memory`, and no projections yet.
    pub(crate) fn open(input: &Input, reading: Reading, like: &Device, memory: usize) -> Result<Self> {
        let (files, corrections) = Files::open(input, reading, like, memory)?;
        Ok(Self { measured: input.scan()?, corrections, store: Store::Files(files.into()) })
    }

    pub(crate) fn plan(&self, device: &Device) -> Result<CorrectionPlan> {
        Ok(self.corrections.plan(device, &self.measured)?)
    }

    /// One that can correct a single view.
    pub(crate) fn plan_without_rings(&self, device: &Device) -> Result<CorrectionPlan> {
        Ok(self.corrections.clone().without_rings().plan(device, &self.measured)?)
    }

    /// Whether the frames are counts, whose noise follows from them.
    pub(crate) fn has_flats(&self) -> bool {
        self.corrections.has_flats()
    }

    fn files(&self) -> Option<&Files> {
        if let Store::Files(files) = &self.store { Some(files) } else { None }
    }

    /// The file's numbers of the views that were found not to belong as they were read.
    pub(crate) fn odd_views(&self) -> Vec<usize> {
        self.files().map(Files::odd_views).unwrap_or_default()
    }

    fn is_u16(&self) -> bool {
        self.files().is_some_and(|files| files.frames.is_u16())
    }

    /// The floats of a buffer that holds this many views and detector rows.
    pub(crate) fn buffer_length(&self, views: usize, rows: usize) -> usize {
        (views * rows * self.measured.shape()[2]).div_ceil(if self.is_u16() { 2 } else { 1 })
    }

    /// What the flats and darks take: in host memory, and in each plan on its device.
    pub(crate) fn reference_bytes(&self) -> [usize; 2] {
        let columns = self.measured.shape()[2];
        self.files().map_or([0, 0], |files| reference_bytes(files.groups_of_flats, [files.rows.len(), columns]))
    }

    /// What the threads that decode the files take.
    pub(crate) fn decoding_bytes(&self) -> usize {
        self.files().map_or(0, Files::decoding_bytes)
    }

    /// Whether windows of this `[views, rows]` would decode the same blocks again and again.
    pub(crate) fn decodes_again(&self, [views, rows]: [usize; 2]) -> bool {
        self.files().is_some_and(|files| {
            !files.frames.is_cheap([views, if rows >= files.rows.len() { usize::MAX } else { rows }])
        })
    }

    /// The disk for a decoded copy of this many rows.
    pub(crate) fn spool_bytes(&self, rows: usize) -> usize {
        self.files().map_or(0, |files| files.frames.spool_bytes(rows) as usize)
    }

    pub(crate) fn spool(
        &mut self,
        rows: Range<usize>,
        folder: &Path,
        goes_on: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        match &mut self.store {
            Store::Files(files) => files.spool(rows, folder, goes_on),
            Store::Memory(_) => Ok(()),
        }
    }

    /// Fills the start of `buffer` with these views and detector rows. Copies from memory use `device`'s threads.
    pub(crate) fn read(
        &self,
        device: &Device,
        views: Range<usize>,
        rows: Range<usize>,
        buffer: &mut [f32],
    ) -> Result<()> {
        let shape = [views.len(), rows.len(), self.measured.shape()[2]];
        match &self.store {
            Store::Files(files) if self.is_u16() => {
                files.decoders.in_threads(|| files.read(Frames::read_u16, views, rows, shaped(shape, buffer)?))
            }
            Store::Files(files) => {
                files.decoders.in_threads(|| files.read(Frames::read_f32, views, rows, shaped(shape, buffer)?))
            }
            Store::Memory(all) => {
                let (mut to, from) = (shaped::<f32>(shape, buffer)?, all.slice(s![views, rows, ..]));
                let lines = Zip::from(to.rows_mut()).and(from.rows());
                device.in_threads(|| lines.par_for_each(|mut to, from| to.assign(&from)));
                Ok(())
            }
        }
    }

    /// Corrects what [`Self::read`] left in `buffer` to these rows of the plan's scan, and counts the repairs.
    pub(crate) fn correct(
        &self,
        plan: &CorrectionPlan,
        [views, rows]: [Range<usize>; 2],
        buffer: &[f32],
        output: ArrayMut<'_>,
    ) -> Result<usize> {
        Ok(plan.apply(views.clone(), rows.clone(), self.frames(plan, [views, rows], buffer)?, output)?)
    }

    fn frames<'b>(
        &self,
        plan: &CorrectionPlan,
        [views, rows]: [Range<usize>; 2],
        buffer: &'b [f32],
    ) -> Result<Raw<'b>> {
        let shape = [views.len(), plan.input_rows(rows)?.len(), self.measured.shape()[2]];
        Ok(if self.is_u16() { Raw::U16(filled(shape, buffer)?) } else { Raw::F32(filled(shape, buffer)?) })
    }

    /// The views and the corrected rows that [`Self::gather`] makes at once.
    fn gather_window(&self, plan: &CorrectionPlan, rows: usize) -> [usize; 2] {
        const WINDOW_VALUES: usize = 1 << 19;
        const LEAST_WINDOWS: usize = 8;
        let [views, _, columns] = self.measured.shape();
        let columns = columns.max(plan.scan().shape()[2]);
        let fitting = |lines: usize| (WINDOW_VALUES / (lines * columns)).max(1);
        let block_views = self.files().map_or(1, |files| files.frames.block()[0]);
        if plan.needs_all_views() {
            [views, fitting(views).max(8).min(rows)]
        } else {
            [fitting(rows).min(views.div_ceil(LEAST_WINDOWS)).next_multiple_of(block_views).min(views), rows]
        }
    }

    /// What [`Self::gather`] holds besides its result.
    pub(crate) fn gather_bytes(&self, plan: &CorrectionPlan, rows: usize) -> usize {
        let [views, rows] = self.gather_window(plan, rows);
        let raw = 4 * self.buffer_length(views, most_input_rows(plan, rows));
        raw + 2 * 4 * views * rows * plan.scan().shape()[2] + plan.working_memory(views, rows)
    }

    /// Line integrals in host memory, and the count of repairs.
    pub(crate) fn gather(
        &self,
        device: &Device,
        plan: &CorrectionPlan,
        [views, rows]: [Range<usize>; 2],
    ) -> Result<(Array3<f32>, usize)> {
        let mut all = host_array("the projections", [views.len(), rows.len(), plan.scan().shape()[2]])?;
        let repaired = self.gather_into(device, plan, [views, rows], all.view_mut().try_into()?, &mut |_, _| Ok(()))?;
        Ok((all, repaired))
    }

    /// The same into an array that lies anywhere, in small windows.
    pub(crate) fn gather_into(
        &self,
        device: &Device,
        plan: &CorrectionPlan,
        [views, rows]: [Range<usize>; 2],
        mut all: ArrayMut<'_>,
        visit: Visit<'_>,
    ) -> Result<usize> {
        let (columns, mut repaired) = (plan.scan().shape()[2], 0);
        let [most_views, most_rows] = self.gather_window(plan, rows.len());
        // Ring removal needs more views than may be wanted.
        let read = if plan.needs_all_views() { 0..most_views } else { views.clone() };
        for band in runs(rows.clone(), most_rows) {
            let (input_rows, most_views) = (plan.input_rows(band.clone())?, most_views.min(read.len()));
            let mut buffer = vec![0.0; self.buffer_length(most_views, input_rows.len())];
            let mut corrected = Array::zeros_for(device, "corrected projections", [most_views, band.len(), columns])?;
            for run in runs(read.clone(), most_views) {
                self.read(device, run.clone(), input_rows.clone(), &mut buffer)?;
                let (window, output) = ([run.clone(), band.clone()], corrected.view_mut().part(0..run.len()));
                repaired += self.correct(plan, window.clone(), &buffer, output)?;
                let kept = run.start.max(views.start)..run.end.min(views.end);
                let among_read = kept.start - run.start..kept.end - run.start;
                let (corner, shape) =
                    ([kept.start - views.start, band.start - rows.start, 0], [kept.len(), band.len(), columns]);
                let place = Transfer::into_corner(corner, shape, radonite_device::Store::Set);
                device.transfer(corrected.view().part(among_read.clone()), all.view_mut(), place)?;
                visit([kept, band.clone()], self.frames(plan, window, &buffer)?.of_views(among_read))?;
            }
        }
        Ok(repaired)
    }
}

/// The most rows of the detector that this many corrected rows are made from. Halos are widest in the middle.
pub(crate) fn most_input_rows(plan: &CorrectionPlan, rows: usize) -> usize {
    let first = plan.scan().shape()[1].saturating_sub(rows) / 2;
    plan.input_rows(first..first + rows).map_or(rows, |rows| rows.len())
}

fn shaped<T: bytemuck::Pod>(shape: [usize; 3], buffer: &mut [f32]) -> Result<ArrayViewMut3<'_, T>> {
    Ok(ArrayViewMut3::from_shape(shape, bytemuck::cast_slice_mut(buffer)).map_err(|_| too_large(shape))?)
}

fn filled<T: bytemuck::Pod>(shape: [usize; 3], buffer: &[f32]) -> Result<ArrayView3<'_, T>> {
    Ok(ArrayView3::from_shape(shape, bytemuck::cast_slice(buffer)).map_err(|_| too_large(shape))?)
}

fn too_large(shape: [usize; 3]) -> Error {
    Error::Invalid(format!("a window of {shape:?} is larger than was planned"))
}
