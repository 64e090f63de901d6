//! Takes from the data what a request leaves open, and checks the rest against it.

use radonite_algorithms::Algorithm;
use radonite_device::Device;
use radonite_device::host::return_freed_memory;
use radonite_geometry::Setting;
use radonite_io::{CenterOrigin, Input, LeftOut};

use super::found_axis::FoundAxis;
use super::geometry::Geometry;
use super::request::Request;
use crate::check::{Normalization, Survey, Surveying, Verdict, odd_views_warning};
use crate::error::Result;
use crate::ranks::Ranks;
use crate::warning::Warning;

/// Which views have been looked at.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Checked {
    EveryView,
    /// The others must be watched as they are read.
    SomeViews,
}

/// What checking runs on.
#[derive(Clone, Copy)]
pub(crate) struct Checking<'a> {
    /// It lends its threads.
    pub(crate) device: &'a Device,
    pub(crate) memory: usize,
    pub(crate) ranks: Ranks,
    /// The whole search for the axis. Only the first rank calls it.
    pub(crate) search: &'a dyn Fn(&Input) -> Result<FoundAxis>,
}

impl Request<'_> {
    pub(crate) fn resolve(&mut self, on: Checking<'_>) -> Result<()> {
        self.normalize.iter().try_for_each(|normalize| normalize.check(&self.input, self.interpolate_flats))?;
        let survey = self.survey(on)?;
        let is_partial = survey.as_ref().is_some_and(|survey| !survey.is_complete) && !self.keeps_bad_frames;
        self.checked = Some(if is_partial { Checked::SomeViews } else { Checked::EveryView });
        let Some(mut survey) = survey else { return self.settle_axis(None, on) };

        // The checks that follow are of the frames that belong, even where the others must stay.
        let with_odd_views = self.must_keep_views().then(|| Input::clone(&self.input));
        if survey.odd != LeftOut::default() {
            self.input.to_mut().leave_out(survey.odd.clone())?;
        }
        if self.input.unchecked_shifts().is_some() {
            survey.check_shifts(self.input.to_mut())?;
        }
        self.settle_axis(Some(&survey), on)?;
        self.warnings.extend(survey.direction_warning(&self.input)?);
        self.warnings.extend(survey.jitter_warning(&self.input)?);
        let mut air_levels = self.normalize.as_ref().map(|by| survey.normalize(&self.input, by)).transpose()?;
        if let (Some(Normalization::Air), Some(levels)) = (&self.normalize, &air_levels) {
            self.warnings.extend(survey.air_warning(levels));
        }
        let is_wide = self.corrections.extrapolates();
        self.warnings.extend(survey.beam_warning(&self.input, air_levels.is_some(), is_wide));
        self.check_width(&survey, on.device)?;

        if let Some(all) = with_odd_views.filter(|_| !survey.odd.views.is_empty()) {
            let sound = self.input.view_numbers();
            let of_all = |levels: Vec<f32>| {
                all.view_numbers().iter().map(|view| sound.binary_search(view).map_or(0.0, |at| levels[at])).collect()
            };
            air_levels = air_levels.map(of_all);
            self.input.to_mut().take_views_of(&all);
            self.warnings.extend(odd_views_warning(&survey.odd.views));
        }
        if let Some(levels) = air_levels {
            self.corrections = self.corrections.clone().air_levels(levels);
        }
        drop(survey);
        // A job that follows counts on the whole of its budget.
        return_freed_memory();
        Ok(())
    }

    /// Whether the caller has something for each view, which leaving one out would put out of step.
    fn must_keep_views(&self) -> bool {
        self.keeps_every_view || self.method.weights.is_some() || self.corrections.has_flats()
    }

    /// `None`, with a warning, if the frames cannot be read and no setting needs them. The job may not need those.
    fn survey(&mut self, on: Checking<'_>) -> Result<Option<Survey>> {
        let surveying = Surveying {
            device: on.device,
            memory: on.memory,
            corrections: &self.corrections,
            interpolate_flats: self.interpolate_flats,
            normalize: self.normalize.as_ref(),
            sifts: !self.keeps_bad_frames,
        };
        // An input with nothing to read says so itself.
        match self.input.has_flats().map(|_| Survey::read(&self.input, surveying)) {
            Ok(Ok(survey)) => Ok(Some(survey)),
            Ok(Err(cause)) if self.normalize.is_some() || self.estimates_width => Err(cause),
            Ok(Err(cause)) => {
                self.warnings.push(Warning::data("unchecked", format!("the frames could not be checked: {cause}")));
                Ok(None)
            }
            Err(_) => Ok(None),
        }
    }

    fn settle_axis(&mut self, survey: Option<&Survey>, on: Checking<'_>) -> Result<()> {
        let own = match survey {
            _ if self.axis.is_some() || on.ranks.rank() > 0 => None,
            _ if self.must_find_axis() => Some((on.search)(&self.input)?),
            Some(survey) => self.check_center(survey, on)?,
            None => None,
        };
        FoundAxis::shared(own, on.ranks)?.map_or(Ok(()), |axis| self.place(axis))
    }

    /// The axis to take in place of an instrument's, if the data has another. One that a person gave gets a warning.
    fn check_center(&mut self, survey: &Survey, on: Checking<'_>) -> Result<Option<FoundAxis>> {
        let stated = match self.input.center_origin() {
            CenterOrigin::Stated(column) => column,
            CenterOrigin::Default => (self.input.shape()[2] - 1) as f64 / 2.0,
            _ => return Ok(None),
        };
        let other = self.input.other_center();
        let (verdict, found) = match survey.verdict_on_center(&self.input, stated)? {
            // One row may mislead, so the whole search has the last word.
            Verdict::Differs => self.searched(stated, on),
            Verdict::Unclear if other.is_some() => self.searched(stated, on),
            verdict => (verdict, None),
        };
        if verdict == Verdict::Agrees && other.is_some() {
            self.input.to_mut().confirm_center();
        }
        let Some(mut found) = found.filter(|_| verdict == Verdict::Differs) else { return Ok(None) };
        let (column, center) = (found.column(), Setting("center"));
        if !self.input.center_is_hint() {
            let message =
                format!("the axis is put at column {stated}, but the data has it at {column:.2}; give {center} auto");
            self.warnings.push(Warning::data("axis-differs", message));
            return Ok(None);
        }
        let is_other_reading = other.is_some_and(|other| found.verdict_on(other) == Verdict::Agrees);
        if !is_other_reading && found.warnings.is_empty() {
            let message = format!(
                "the file puts the axis at column {stated:.2}, but the data has it at {column:.2}, which is used; {center} overrides both"
            );
            found.warnings.push(Warning::data("center-replaced", message));
        }
        Ok(Some(found))
    }

    fn searched(&self, stated: f64, on: Checking<'_>) -> (Verdict, Option<FoundAxis>) {
        let found = (on.search)(&self.input).ok();
        (found.as_ref().map_or(Verdict::Unclear, |found| found.verdict_on(stated)), found)
    }

    fn check_width(&mut self, survey: &Survey, device: &Device) -> Result<()> {
        let geometry = Geometry::new(self, device)?;
        let measured = geometry.corrections.measured_scan();
        // Given arrays would not have the shape of the wider problem.
        let is_free = !self.corrections.extrapolates() && self.method.weights.is_none() && self.method.start.is_none();
        let is_circular = self.input.center_origin() != CenterOrigin::PerView;
        if (self.estimates_width || self.method.algorithm == Algorithm::Mbir && is_free && is_circular)
            && let Some((width, warning)) = survey.sample_width(&self.input, measured)?
        {
            self.corrections = self.corrections.clone().extrapolate(width);
            self.warnings.push(warning);
        } else if !self.corrections.extrapolates() {
            self.warnings.extend(survey.truncation_warning(&self.input, measured));
        }
        if self.method.algorithm.is_iterative() {
            self.surround(survey, &Geometry::new(self, device)?)?;
        }
        Ok(())
    }
}
