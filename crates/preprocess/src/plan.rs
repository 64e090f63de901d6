use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ndarray::Array3;
use radonite_device::{Array, ArrayMut, Device, Result, host_array};
use radonite_geometry::Scan;

use crate::error::refuse;
use crate::extrapolation::ExtrapolationStep;
use crate::frames::{FrameStep, Window};
use crate::hardening::HardeningStep;
use crate::phase::PhaseStep;
use crate::region::{Region, widened};
use crate::rings::RingStep;
use crate::workspace::Growing;
use crate::{Corrections, Frames};

/// [`Corrections`] made ready for one scan on one device.
pub struct CorrectionPlan {
    device: Device,
    /// After cropping and binning.
    scan: Scan,
    frames: FrameStep,
    air_levels: Option<Arc<[f32]>>,
    rings: Option<RingStep>,
    phase: Option<PhaseStep>,
    hardening: Option<HardeningStep>,
    extrapolation: Option<ExtrapolationStep>,
    /// The window with the rows that phase retrieval needs above and below it.
    with_halo: Growing<Array>,
}

/// What [`CorrectionPlan::run`] returns.
#[derive(Debug)]
#[non_exhaustive]
pub struct Corrected {
    /// The line integrals of [`CorrectionPlan::scan`], on the plan's device.
    pub projections: Array,
    /// How many of the detector's pixels, over all views, were invalid or zingers.
    pub repaired: usize,
}

impl CorrectionPlan {
    pub(crate) fn new(device: &Device, measured: &Scan, settings: &Corrections) -> Result<Self> {
        let region = Region::new(measured, settings)?;
        let scan = region.binned_scan(measured);
        Ok(Self {
            rings: settings.rings.map(|rings| RingStep::new(device, &scan, rings)).transpose()?,
            phase: settings.paganin.map(|paganin| PhaseStep::new(device, &scan, paganin)).transpose()?,
            hardening: settings.beam_hardening.as_ref().map(|terms| HardeningStep::new(device, terms)).transpose()?,
            frames: FrameStep::new(device, scan.shape()[0], region, settings)?,
            air_levels: settings.air_levels.clone(),
            extrapolation: settings
                .sample_width
                .map(|width| ExtrapolationStep::new(device, &scan, width))
                .transpose()?,
            with_halo: Growing::default(),
            device: device.clone(),
            scan,
        })
    }

    /// The geometry of the corrected projections, after cropping, binning and extrapolation.
    pub fn scan(&self) -> &Scan {
        self.extrapolation.as_ref().map_or(&self.scan, ExtrapolationStep::scan)
    }

    /// The part of [`Self::scan`] that was measured.
    #[doc(hidden)]
    pub fn measured_scan(&self) -> &Scan {
        &self.scan
    }

    /// Its columns among those of [`Self::scan`].
    #[doc(hidden)]
    pub fn measured_columns(&self) -> Range<usize> {
        let first = self.extrapolation.as_ref().map_or(0, ExtrapolationStep::columns_before);
        first..first + self.scan.shape()[2]
    }

    /// Corrects a whole scan.
    pub fn run<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Corrected> {
        let shape @ [views, rows, _] = self.scan().shape();
        let mut projections = Array::zeros_for(&self.device, "the corrected projections", shape)?;
        let whole_detector = 0..self.frames.detector_shape()[0];
        let repaired = self.correct(0..views, 0..rows, whole_detector, frames.into(), projections.view_mut())?;
        Ok(Corrected { projections, repaired })
    }

    /// Whether every window must hold all views, as ring removal needs.
    #[doc(hidden)]
    pub fn needs_all_views(&self) -> bool {
        self.rings.is_some()
    }

    /// The detector's rows that are needed to make these rows of [`Self::scan`].
    #[doc(hidden)]
    pub fn input_rows(&self, rows: Range<usize>) -> Result<Range<usize>> {
        check_part("rows", &rows, self.scan.shape()[1])?;
        Ok(self.frames.input_rows(&widened(&rows, self.halo(), &(0..self.scan.shape()[1]))))
    }

    /// The most bytes on the device that [`Self::apply`] uses, besides its input and output, for any window of up to
    /// this many views and corrected rows. The plan keeps them for the next window.
    ///
    /// The flats were allocated with the plan, and are not counted.
    #[doc(hidden)]
    pub fn working_memory(&self, views: usize, rows: usize) -> usize {
        let [all_views, all_rows, columns] = self.scan.shape();
        let (views, rows) = (views.clamp(1, all_views), rows.max(1).saturating_add(2 * self.halo()).min(all_rows));
        let with_halo = views * rows * columns * size_of::<f32>();
        self.frames.working_memory(views, rows)
            + self.rings.as_ref().map_or(0, |rings| rings.working_memory(rows))
            + self.phase.as_ref().map_or(0, |phase| with_halo + phase.working_memory(views, rows))
            + self.extrapolation.as_ref().map_or(0, |step| step.working_memory(views * rows))
    }

    /// Corrects one window of [`Self::scan`] into `output`, which is on the plan's device.
    ///
    /// `frames` holds these views, the detector's rows that [`Self::input_rows`] names, and all its columns. Returns
    /// the number of repaired pixels in the window's own rows, so that the windows' counts add up to the scan's.
    #[doc(hidden)]
    pub fn apply<'a>(
        &self,
        views: Range<usize>,
        rows: Range<usize>,
        frames: impl Into<Frames<'a>>,
        output: ArrayMut<'_>,
    ) -> Result<usize> {
        self.correct(views, rows.clone(), self.input_rows(rows)?, frames.into(), output)
    }

    /// How much each pixel of such a window was exposed: its flat less its dark, zero where it is repaired, and little
    /// where it is extrapolated. The plan must be the CPU's.
    #[doc(hidden)]
    pub fn exposures(&self, views: Range<usize>, rows: Range<usize>, frames: Frames<'_>) -> Result<Array3<f32>> {
        let mut measured = host_array("the exposures", [views.len(), rows.len(), self.scan.shape()[2]])?;
        let window = Window { views, input_rows: self.input_rows(rows.clone())?, counted: rows.clone(), rows };
        self.frames.exposures(&window, frames, measured.view_mut().try_into()?)?;
        self.extrapolation.iter().try_fold(measured, |measured, step| step.widen_exposures(&measured))
    }

    fn halo(&self) -> usize {
        self.phase.as_ref().map_or(0, PhaseStep::halo)
    }

    fn correct(
        &self,
        views: Range<usize>,
        rows: Range<usize>,
        input_rows: Range<usize>,
        frames: Frames<'_>,
        output: ArrayMut<'_>,
    ) -> Result<usize> {
        let [all_views, all_rows, columns] = self.scan().shape();
        check_part("views", &views, all_views)?;
        if self.needs_all_views() && views.len() < all_views {
            refuse!("ring removal needs all {all_views} views at once, but was given {}:{}", views.start, views.end);
        }
        output.view().expect_shape("corrected projections", [views.len(), rows.len(), columns])?;
        let window = Window { views, input_rows, rows: widened(&rows, self.halo(), &(0..all_rows)), counted: rows };
        match &self.extrapolation {
            Some(step) => step.apply(output, |measured| self.correct_measured(&window, frames, measured)),
            None => self.correct_measured(&window, frames, output),
        }
    }

    /// `target` holds the window's views.
    fn subtract_air(&self, window: &Window, target: ArrayMut<'_>) -> Result<()> {
        let Some(levels) = &self.air_levels else { return Ok(()) };
        let mut values = target.flat();
        for (index, level) in levels[window.views.clone()].iter().enumerate() {
            self.device.add_scaled(values.view_mut().member(index, window.views.len()), -level, None)?;
        }
        Ok(())
    }

    fn correct_measured(&self, window: &Window, frames: Frames<'_>, mut output: ArrayMut<'_>) -> Result<usize> {
        let columns = self.scan.shape()[2];
        let before_phase = |mut target: ArrayMut<'_>| -> Result<usize> {
            let repaired = self.frames.apply(window, frames, target.view_mut())?;
            self.subtract_air(window, target.view_mut())?;
            self.rings.as_ref().map_or(Ok(()), |rings| rings.apply(window.rows.len(), target))?;
            Ok(repaired)
        };
        let repaired = match &self.phase {
            None => before_phase(output.view_mut())?,
            Some(phase) => {
                let lines = window.views.len() * window.rows.len();
                let make = || Array::zeros_for(&self.device, "the rows for phase retrieval", [lines, 1, columns]);
                self.with_halo.with(lines, make, |with_halo| {
                    let repaired = before_phase(with_halo.view_mut().part(0..lines))?;
                    phase.apply(&window.rows, with_halo.view().part(0..lines), &window.counted, output.view_mut())?;
                    Ok(repaired)
                })?
            }
        };
        self.hardening.as_ref().map_or(Ok(()), |hardening| hardening.apply(output))?;
        Ok(repaired)
    }
}

fn check_part(name: &str, part: &Range<usize>, count: usize) -> Result<()> {
    if part.is_empty() || part.end > count {
        refuse!("the {name} {}:{} must be a non-empty part of 0:{count}", part.start, part.end);
    }
    Ok(())
}

impl fmt::Debug for CorrectionPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "corrections to {:?} on {}", self.scan.shape(), self.device)
    }
}
