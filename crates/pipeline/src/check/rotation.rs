//! The axis, the direction of rotation and the detector's shifts, against the survey's sinogram.

use ndarray::Array2;
use radonite_geometry::{Beam, Orbit, Scan, Setting};
use radonite_io::Input;
use radonite_preprocess::survey::{factor_on_shifts, jitter, move_row};
use radonite_preprocess::{center_of_sinogram, mismatch_each_way};

use super::Survey;
use super::survey::places;
use crate::error::Result;
use crate::warning::Warning;

/// What the data says of an axis that was stated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Agrees,
    Differs,
    Unclear,
}

impl Verdict {
    /// For a search that had no doubt.
    pub(crate) fn of(stated: f64, found: f64, error_columns: f64) -> Self {
        if (found - stated).abs() > 1.0 + 3.0 * error_columns { Self::Differs } else { Self::Agrees }
    }
}

impl Survey {
    /// The sinogram and its scan, with any shifts taken out of both.
    fn steady_sinogram(&self, input: &Input) -> Result<(Scan, Array2<f32>)> {
        let ((scan, shifts), views, row) =
            (input.steady_scan()?, places(input, &self.sinogram.numbers), self.sinogram.row);
        let mut values = self.sinogram.values.clone();
        if let Some(shifts) = shifts {
            values.outer_iter_mut().zip(&views).for_each(|(line, &view)| move_row(line, shifts[view][1]));
        }
        Ok((scan.select(views.iter().copied())?.window(0..views.len(), &(row..row + 1)), values))
    }

    pub(crate) fn verdict_on_center(&self, input: &Input, stated: f64) -> Result<Verdict> {
        let (scan, sinogram) = self.steady_sinogram(input)?;
        let found = center_of_sinogram(&self.cpu, &scan, sinogram.view()).ok().filter(|found| found.doubt().is_none());
        Ok(found.map_or(Verdict::Unclear, |found| Verdict::of(stated, found.column(), found.error_columns())))
    }

    /// A parallel beam that turns the other way only mirrors the volume, which no data can show.
    pub(crate) fn direction_warning(&self, input: &Input) -> Result<Option<Warning>> {
        if input.beam() != Beam::Cone {
            return Ok(None);
        }
        let (scan, sinogram) = self.steady_sinogram(input)?;
        let Ok([given, reversed]) = mismatch_each_way(&self.cpu, &scan, sinogram.view()) else { return Ok(None) };
        let remedy = match (input.overrides().reverse_rotation, input.detector_roll()) {
            (true, _) => format!("do without {}", Setting("reverse_rotation")),
            (false, Some(_)) => format!("give {}", Setting("reverse_rotation")),
            (false, None) => "check the order of the vectors or matrices".into(),
        };
        let message = format!(
            "the scan seems to turn the other way: opposite rays then differ by {:.0}%, and not by {:.0}%; {remedy}",
            100.0 * reversed,
            100.0 * given
        );
        // A short scan measures few rays twice.
        let margin = if Orbit::fit(&scan).overlap(&scan).is_some() { 0.01 } else { 0.05 };
        let is_reversed = reversed < 0.7 && reversed < 0.85 * given - margin;
        Ok(is_reversed.then(|| Warning::data("turns-the-other-way", message)))
    }

    pub(crate) fn jitter_warning(&self, input: &Input) -> Result<Option<Warning>> {
        const HARMLESS_COLUMNS: f64 = 0.4;
        let Some(angles) = input.circular_scan().map(|scan| &scan.angles) else { return Ok(None) };
        let (sinogram, numbers) = (self.steady_sinogram(input)?.1, &self.sinogram.numbers);
        // Views that are not taken in even steps jump too.
        let angle = |line: usize| angles[numbers[line]].to_radians();
        let step = |line: usize| (angle(line + 1) - angle(line)) / (numbers[line + 1] - numbers[line]) as f64;
        let unsteady = (1..numbers.len().saturating_sub(1))
            .filter(|&line| (step(line) - step(line - 1)).abs() > 0.05 * step(line).abs());
        let found = (10 * unsteady.count() < numbers.len()).then(|| jitter(sinogram.view(), numbers)).flatten();
        Ok(found.filter(|&columns| columns > HARMLESS_COLUMNS).map(|columns| {
            let message = format!(
                "the views jump from side to side by about {columns:.1} columns, which blurs the volume; `radonite \
                 calibrate` with {} finds each one's shift",
                Setting("per_view")
            );
            Warning::data("views-jitter", message)
        }))
    }

    /// Settles whether the frames show the shifts that their file lists.
    pub(crate) fn check_shifts(&self, input: &mut Input) -> Result<()> {
        let Some(listed) = input.unchecked_shifts() else { return Ok(()) };
        let views = places(input, &self.sinogram.numbers);
        let shifts: Vec<f64> = views.iter().map(|&view| listed[view]).collect();
        let pairs: Vec<usize> = (1..views.len()).filter(|&line| views[line - 1] + 1 == views[line]).collect();
        let factor = factor_on_shifts(self.sinogram.values.view(), &shifts, &pairs);
        Ok(factor.map_or(Ok(()), |factor| input.confirm_shifts(factor))?)
    }
}
