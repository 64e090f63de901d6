//! Where a job's projections come from, a window at a time.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::{Array2, Array3, ArrayView3, ArrayViewMut3, Axis, Zip, s};
use radonite_device::{Array, ArrayMut, Device, Error, host_array};
use radonite_geometry::Scan;
use radonite_io::{Frames, Input, Pixel};
use radonite_preprocess::{CorrectionPlan, Corrections};

use crate::crew::ALLOWANCE;
use crate::error::refuse;
use crate::split::runs;
use crate::{Result, machine};

/// Raw frames, and what turns them into line integrals.
pub(crate) struct Source<'a> {
    pub(crate) measured: Scan,
    corrections: Corrections,
    store: Store<'a>,
}

enum Store<'a> {
    Memory(ArrayView3<'a, f32>),
    Files(Box<Files>),
}

struct Files {
    path: PathBuf,
    frames: Frames,
    /// The threads that decode, of which there are no more than the memory allows.
    decoders: Device,
    /// A decoded copy of some rows.
    spool: Option<Frames>,
    /// The detector's rows that the job reads.
    rows: Range<usize>,
    /// A pixel is valid if it is finite and above this: the dark, or NaN where the pixel is dead.
    floor: Option<Array2<f32>>,
    flats: usize,
}

impl<'a> Source<'a> {
    pub(crate) fn in_memory(scan: &Scan, projections: ArrayView3<'a, f32>) -> Self {
        Self { measured: scan.clone(), corrections: Corrections::new(), store: Store::Memory(projections) }
    }

    /// Reads these of the detector's rows of the flats and darks, and no projections yet. Decoding gets as many
    /// threads as `like` has, or as a small share of `memory` has room for.
    pub(crate) fn open(
        input: &Input,
        corrections: &Corrections,
        interpolate: bool,
        rows: Range<usize>,
        (like, memory): (&Device, usize),
    ) -> Result<Self> {
        let (frames, [_, all_rows, columns]) = (input.frames()?, input.shape());
        let affordable = (ALLOWANCE / 2).max(memory / 8) / bytes_per_decoder(&frames).max(1);
        let threads = affordable.clamp(1, like.in_threads(rayon::current_num_threads));
        let decoders = Device::builder().threads(threads).cpu()?;
        if interpolate && input.flat_positions().len() < 2 {
            refuse!("flats can be interpolated only if the input places two or more groups of them among the views");
        }
        let widen = |part: Array2<f32>, elsewhere: f32| {
            if rows.len() == all_rows {
                return part;
            }
            let mut whole = Array2::from_elem((all_rows, columns), elsewhere);
            whole.slice_mut(s![rows.clone(), ..]).assign(&part);
            whole
        };
        let (mut corrections, mut floor, mut flats) = (corrections.clone(), None, 0);
        if let Some([flat, dark]) = decoders.in_threads(|| input.mean_flat_and_dark(rows.clone()))? {
            if corrections.has_flat() {
                refuse!("{} has its own flats, so the corrections cannot have one too", input.path().display());
            }
            let own = Zip::from(&flat).and(&dark).map_collect(|&flat, &dark| if flat > dark { dark } else { f32::NAN });
            // The highest dark stands in for the rows whose darks are not read.
            let highest = own.fold(f32::NAN, |highest, &dark| highest.max(dark));
            floor = Some(widen(own, highest));
            let (flat, dark) = (widen(flat, f32::NAN), widen(dark, f32::NAN));
            let groups = if interpolate {
                let groups = decoders.in_threads(|| input.flat_groups(rows.clone()))?.into_iter();
                groups.map(|group| (group.position.unwrap_or(0.0), widen(group.mean, f32::NAN))).collect()
            } else {
                vec![(0.0, flat)]
            };
            flats = groups.len();
            corrections = corrections.flat_groups(groups, dark);
        }
        let files = Files { path: input.path().into(), frames, decoders, spool: None, rows, floor, flats };
        Ok(Self { measured: input.scan()?, corrections, store: Store::Files(files.into()) })
    }

    pub(crate) fn plan(&self, device: &Device) -> Result<CorrectionPlan> {
        Ok(self.corrections.plan(device, &self.measured)?)
    }

    fn files(&self) -> Option<&Files> {
        if let Store::Files(files) = &self.store { Some(files) } else { None }
    }

    fn is_u16(&self) -> bool {
        self.files().is_some_and(|files| files.frames.is_u16())
    }

    /// The floats of a buffer that holds this many views and detector rows.
    pub(crate) fn buffer_length(&self, views: usize, rows: usize) -> usize {
        (views * rows * self.measured.shape()[2]).div_ceil(if self.is_u16() { 2 } else { 1 })
    }

    /// What the flats and darks take on the host, with the copy that a plan makes on its way to a device.
    pub(crate) fn reference_bytes(&self) -> usize {
        let planes = self.files().map_or(0, |files| if files.flats > 0 { files.flats + 3 } else { 0 });
        planes * self.measured.detector_shape().iter().product::<usize>() * size_of::<f32>()
    }

    /// What a plan keeps of them on its device.
    pub(crate) fn plan_bytes(&self) -> usize {
        let planes = self.files().map_or(0, |files| if files.flats > 0 { files.flats + 1 } else { 0 });
        planes * self.measured.detector_shape().iter().product::<usize>() * size_of::<f32>()
    }

    /// What the threads that decode the files take.
    pub(crate) fn decoding_bytes(&self) -> usize {
        self.files()
            .map_or(0, |files| bytes_per_decoder(&files.frames) * files.decoders.in_threads(rayon::current_num_threads))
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
        if let Store::Files(files) = &mut self.store {
            let spool = files.decoders.in_threads(|| files.frames.spool(rows, folder, goes_on))?;
            files.spool = Some(spool.ok_or(Error::Cancelled)?);
        }
        Ok(())
    }

    /// Fills the start of `buffer` with these views and detector rows. Copies from memory use the current pool.
    pub(crate) fn read(&self, views: Range<usize>, rows: Range<usize>, buffer: &mut [f32]) -> Result<()> {
        let shape = [views.len(), rows.len(), self.measured.shape()[2]];
        match &self.store {
            Store::Files(files) if self.is_u16() => {
                files.decoders.in_threads(|| files.read::<u16>(views, rows, shaped(shape, buffer)?))
            }
            Store::Files(files) => files.decoders.in_threads(|| files.read::<f32>(views, rows, shaped(shape, buffer)?)),
            Store::Memory(all) => {
                let (mut to, from) = (shaped::<f32>(shape, buffer)?, all.slice(s![views, rows, ..]));
                Zip::from(to.rows_mut()).and(from.rows()).par_for_each(|mut to, from| to.assign(&from));
                Ok(())
            }
        }
    }

    /// Corrects what [`Self::read`] left in `buffer` to these rows of the plan's scan, and counts the repairs.
    pub(crate) fn correct(
        &self,
        plan: &CorrectionPlan,
        [views, rows]: [Range<usize>; 2],
        buffer: &mut [f32],
        output: ArrayMut<'_>,
    ) -> Result<usize> {
        let shape = [views.len(), plan.input_rows(rows.clone())?.len(), self.measured.shape()[2]];
        Ok(if self.is_u16() {
            plan.apply(views, rows, shaped::<u16>(shape, buffer)?.view(), output)?
        } else {
            plan.apply(views, rows, shaped::<f32>(shape, buffer)?.view(), output)?
        })
    }

    /// The views and the corrected rows that [`Self::gather`] makes at once.
    fn gather_window(&self, plan: &CorrectionPlan, rows: usize) -> [usize; 2] {
        const WINDOW_VALUES: usize = 1 << 19;
        let [views, _, columns] = self.measured.shape();
        let fitting = |lines: usize| (WINDOW_VALUES / (lines * columns)).max(1);
        let block_views = self.files().map_or(1, |files| files.frames.block()[0]);
        if plan.needs_all_views() {
            [views, fitting(views).max(8).min(rows)]
        } else {
            [fitting(rows).next_multiple_of(block_views).min(views), rows]
        }
    }

    /// What [`Self::gather`] holds besides its result.
    pub(crate) fn gather_bytes(&self, plan: &CorrectionPlan, rows: usize) -> usize {
        let [views, rows] = self.gather_window(plan, rows);
        let raw = 4 * self.buffer_length(views, most_input_rows(plan, rows));
        raw + 2 * 4 * views * rows * plan.scan().shape()[2] + plan.working_memory(views, rows)
    }

    /// Line integrals in host memory, made in small windows, and the count of repairs.
    pub(crate) fn gather(
        &self,
        device: &Device,
        plan: &CorrectionPlan,
        [views, rows]: [Range<usize>; 2],
    ) -> Result<(Array3<f32>, usize)> {
        let columns = plan.scan().shape()[2];
        let mut all = host_array("the projections", [views.len(), rows.len(), columns])?;
        let [most_views, most_rows] = self.gather_window(plan, rows.len());
        let mut repaired = 0;
        for band in runs(rows.clone(), most_rows) {
            let (input_rows, most_views) = (plan.input_rows(band.clone())?, most_views.min(views.len()));
            let mut buffer = vec![0.0; self.buffer_length(most_views, input_rows.len())];
            let mut corrected = Array::zeros_for(device, "corrected projections", [most_views, band.len(), columns])?;
            for run in runs(views.clone(), most_views) {
                device.in_threads(|| self.read(run.clone(), input_rows.clone(), &mut buffer))?;
                let output = corrected.view_mut().part(0..run.len());
                repaired += self.correct(plan, [run.clone(), band.clone()], &mut buffer, output)?;
                let place = s![
                    run.start - views.start..run.end - views.start,
                    band.start - rows.start..band.end - rows.start,
                    ..
                ];
                all.slice_mut(place).assign(&corrected.to_host()?.slice(s![..run.len(), .., ..]));
            }
        }
        Ok((all, repaired))
    }
}

fn bytes_per_decoder(frames: &Frames) -> usize {
    frames.scratch_bytes(frames.rows().len()) as usize
}

/// The most rows of the detector that this many corrected rows are made from. Halos are widest in the middle.
pub(crate) fn most_input_rows(plan: &CorrectionPlan, rows: usize) -> usize {
    let first = plan.scan().shape()[1].saturating_sub(rows) / 2;
    plan.input_rows(first..first + rows).map_or(rows, |rows| rows.len())
}

fn shaped<T: bytemuck::Pod>(shape: [usize; 3], buffer: &mut [f32]) -> Result<ArrayViewMut3<'_, T>> {
    let view = ArrayViewMut3::from_shape(shape, bytemuck::cast_slice_mut(buffer));
    Ok(view.map_err(|_| Error::Invalid(format!("a window of {shape:?} is larger than was planned")))?)
}

impl Files {
    fn read<T: Pixel + Into<f32>>(
        &self,
        views: Range<usize>,
        rows: Range<usize>,
        mut to: ArrayViewMut3<T>,
    ) -> Result<()> {
        let spool =
            self.spool.as_ref().filter(|spool| spool.rows().start <= rows.start && rows.end <= spool.rows().end);
        spool.unwrap_or(&self.frames).read(
            views.clone(),
            rows.clone(),
            to.as_slice_mut().ok_or(Error::NotContiguous)?,
        )?;
        // A view may be blank in one window, as behind a clamp; only one that is blank in every row is a fault.
        for (view, _) in views.zip(to.axis_iter(Axis(0))).filter(|(_, frame)| self.is_blank(&rows, frame.iter())) {
            let mut frame = vec![0.0f32; self.frames.rows().len() * to.dim().2];
            self.frames.read(view..view + 1, self.frames.rows(), &mut frame)?;
            if self.is_blank(&self.frames.rows(), frame.iter()) {
                let cause =
                    if self.floor.is_some() { "at or below the dark, dead or not finite" } else { "not finite" };
                refuse!("{}: view {view} has no valid pixel: all are {cause}", self.path.display());
            }
        }
        Ok(())
    }

    fn is_blank<'v, T: Copy + Into<f32> + 'v>(&self, rows: &Range<usize>, values: impl Iterator<Item = &'v T>) -> bool {
        let mut values = values.map(|&value| -> f32 { value.into() });
        match &self.floor {
            Some(floor) => {
                !values.zip(floor.slice(s![rows.clone(), ..])).any(|(value, &floor)| value.is_finite() && value > floor)
            }
            None => !values.any(f32::is_finite),
        }
    }
}

/// What [`read_line_integrals`] returns.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LineIntegrals {
    /// `[view, row, column]`.
    pub projections: Array3<f32>,
    /// How many pixels, over all views, had no valid value and were repaired.
    pub repaired: usize,
}

/// Reads all projections into host memory as line integrals, corrected with the mean flat and the mean dark.
pub fn read_line_integrals(device: &Device, input: &Input) -> Result<LineIntegrals> {
    let [views, rows, _] = input.shape();
    let source = Source::open(input, &Corrections::new(), false, 0..rows, (device, machine::free_memory()))?;
    let (projections, repaired) = source.gather(device, &source.plan(device)?, [0..views, 0..rows])?;
    Ok(LineIntegrals { projections, repaired })
}
