//! Finds a scan's geometry from its own projections.
//!
//! A quick reconstruction, projected again, explains all that is consistent in the views. What is left over shows how
//! the geometry is wrong. It is found on coarse pixels first, and then on finer ones.

mod filters;
mod fit;
mod level;
mod moments;
mod parameter;
mod sampling;
mod search;
mod shifts;

use ndarray::{Array3, Axis};
use radonite_device::{Device, Error, Result};
use radonite_geometry::CircularScan;

use self::fit::{Estimate, fit};
use self::level::{Level, Treatment};
pub use self::parameter::Parameter;
use self::sampling::Binned;
pub use self::sampling::Sampling;
pub use self::shifts::Shifts;

/// What the data says of one parameter.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "in the parameter's own unit")]
pub struct Finding {
    pub parameter: Parameter,
    /// With its standard error; `None` if the data does not fix it.
    pub found: Option<[f64; 2]>,
}

/// The geometry that the projections show.
#[derive(Debug, Clone)]
pub struct Calibrated {
    /// It keeps the given values that the data agrees with, or does not fix.
    pub scan: CircularScan,
    /// For each parameter that the scan has.
    pub findings: Vec<Finding>,
    /// Whether it turns the other way, if the data shows that.
    pub is_reversed: Option<bool>,
    /// If they were asked for.
    pub shifts: Option<Shifts>,
    /// The share of the views' detail that no volume explains, with the given geometry and with the found one.
    pub mismatch: [f64; 2],
    /// Whether a short arc's sample has air above and below it, but not on both sides.
    pub seems_transposed: bool,
}

/// What to calibrate.
pub struct Calibrator<'a> {
    /// It does the reconstructions.
    pub device: &'a Device,
    /// With all the file's views and pixels.
    pub given: &'a CircularScan,
    /// Which of them the projections hold.
    pub sampling: &'a Sampling,
    /// A column where the axis may be, from another search.
    pub likely_center: Option<f64>,
    /// Is asked between steps whether to go on.
    pub goes_on: &'a (dyn Fn() -> bool + Sync),
}

impl Calibrator<'_> {
    /// `projections` are the line integrals that the sampling names.
    pub fn run(&self, projections: Array3<f32>) -> Result<Calibrated> {
        let pyramid = self.sampling.pyramid(self.device, projections);
        let searched =
            pyramid.iter().position(|(_, views)| views.dim().2 >= search::COLUMNS).unwrap_or(pyramid.len() - 1);
        let views = pyramid[searched].1.view();
        let whole = shifts::treatment(views);
        // Heavy noise hides the air, until the rows are added up.
        let of_sums = shifts::treatment(views.sum_axis(Axis(1)).insert_axis(Axis(1)).view());
        let geometry = Treatment::Geometry { is_cut_off: ![whole, of_sums].contains(&Treatment::ShiftsByOutline) };
        let mut found = Calibrated {
            scan: self.given.clone(),
            findings: Vec::new(),
            is_reversed: None,
            shifts: None,
            mismatch: [1.0; 2],
            seems_transposed: whole != Treatment::ShiftsByOutline
                && views.dim().1 >= parameter::FEWEST_ROWS
                && self.goes_by_moments(shifts::treatment(views.permuted_axes([0, 2, 1]))),
        };
        if self.goes_by_moments(whole) {
            self.by_moments(&pyramid, &mut found)?;
        } else {
            self.by_mismatch(&pyramid, searched, geometry, whole, &mut found)?;
        }
        let finest = Level::new(self, &pyramid[pyramid.len() - 1], &found.scan, geometry)?;
        Ok(Calibrated {
            mismatch: [finest.mismatch(self.given).unwrap_or(1.0), finest.mismatch(&found.scan)?],
            ..found
        })
    }

    fn goes_by_moments(&self, treatment: Treatment) -> bool {
        treatment == Treatment::ShiftsByOutline && moments::are_needed(self.given)
    }

    fn by_mismatch(
        &self,
        pyramid: &[Binned],
        searched: usize,
        geometry: Treatment,
        whole: Treatment,
        found: &mut Calibrated,
    ) -> Result<()> {
        found.scan = search::start(self, &Level::new(self, &pyramid[searched], self.given, geometry)?)?;
        let mut estimates = Vec::<Estimate>::new();
        for (index, views) in pyramid.iter().enumerate() {
            self.align(views, whole, found)?;
            if index < searched {
                continue;
            }
            let level = Level::new(self, views, &found.scan, geometry)?;
            if index == searched {
                found.is_reversed = search::settle_direction(&level, self.given, &mut found.scan)?;
            }
            let before = found.scan.clone();
            estimates = fit(&level, self.given, &mut found.scan, &estimates, index + 1 == pyramid.len())?;
            // Shifts have taken up some of what the other parameters now explain.
            if estimates.iter().any(|estimate| estimate.has_moved_far(&before, &found.scan)) {
                self.align(views, whole, found)?;
            }
        }
        found.findings =
            estimates.iter().map(|estimate| Finding { parameter: estimate.parameter, found: estimate.found }).collect();
        Ok(())
    }

    fn by_moments(&self, pyramid: &[Binned], found: &mut Calibrated) -> Result<()> {
        for views in pyramid {
            let level = Level::new(self, views, &found.scan, Treatment::ShiftsByOutline)?;
            for _ in 0..2 {
                moments::place_axis(&level, &mut found.scan)?;
                self.align(views, Treatment::ShiftsByOutline, found)?;
                found.findings = moments::place_axis(&level, &mut found.scan)?;
            }
        }
        let (roll, given) = (Parameter::DetectorRoll, self.given.detector_roll);
        let agrees = |found| fit::agrees(found, given.to_degrees());
        if found.findings.iter().any(|finding| finding.parameter == roll && finding.found.is_none_or(agrees)) {
            found.scan.detector_roll = given;
        }
        Ok(())
    }

    /// If each view's shift is wanted.
    fn align(&self, views: &Binned, treatment: Treatment, found: &mut Calibrated) -> Result<()> {
        tracing::info!(bin = ?views.0, "calibrating");
        if self.sampling.is_per_view {
            let keeps_center = self.goes_by_moments(treatment);
            found.shifts =
                Some(shifts::align(&Level::new(self, views, &found.scan, treatment)?, &mut found.scan, keeps_center)?);
        }
        Ok(())
    }

    fn check_wanted(&self) -> Result<()> {
        if (self.goes_on)() { Ok(()) } else { Err(Error::Cancelled) }
    }
}
