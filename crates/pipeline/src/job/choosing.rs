//! What a few reconstructed slices settle: the polynomial against beam hardening, and the range of the integers.

use ndarray::{Array2, Axis};
use radonite_algorithms::{Findings, VolumeOfInterest};
use radonite_filter::Window;
use radonite_geometry::{Grid, Setting, Span};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Job, hardening};
use crate::compute::{Interest, Method};
use crate::error::{Error, Result, refuse};
use crate::ranks::Ranks;
use crate::resolve::{Geometry, Request};

/// Where the slices that set the range lie, as shares of those that are written.
const FOR_RANGE: [f64; 5] = [0.1, 0.3, 0.5, 0.7, 0.9];

/// Those for the polynomial stay near the middle of the whole volume, where a cone makes no shading of its own.
const FOR_HARDENING: [f64; 3] = [0.4, 0.5, 0.6];

/// The share of the values that is left out at each end, and the share of the span that is then added there.
const OUTLIERS: f64 = 1e-4;
const HEADROOM: f64 = 0.1;

/// The most values that one slice gives the range.
const MOST_VALUES: usize = 1 << 19;

impl<'a> Job<'a> {
    pub(super) fn choose_by_slices(mut self) -> Result<Self> {
        let _turn = self.ranks.turn()?;
        if std::mem::take(&mut self.request.wants_hardening) {
            let (terms, misfit) = match self.resumed("beam_hardening")? {
                Some(terms) => (terms, 0.0),
                None => self.by_first_rank(|| self.fit_hardening())?,
            };
            self.request.warnings.extend(hardening::doubt(misfit));
            self.request.corrections = self.request.corrections.clone().beam_hardening(terms.iter().copied());
            self.request.fitted_hardening = Some(terms);
        }
        if self.request.wants_range {
            let range = self.resumed("range")?.map_or_else(|| self.by_first_rank(|| self.sampled_range()), Ok)?;
            self = self.with_chosen_range(range)?;
        }
        Ok(self)
    }

    pub(super) fn with_chosen_range(mut self, range: [f64; 2]) -> Result<Self> {
        if let Some((bits, _)) = self.outputs[0].integer_form() {
            self.outputs[0] = self.outputs[0].clone().integers(bits, range)?;
        }
        (self.request.wants_range, self.request.chose_range) = (false, true);
        Ok(self)
    }

    /// A setting of the run that is resumed. Another machine would choose it a little differently.
    fn resumed<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.earlier_run()?.and_then(|run| T::deserialize(run.provenance.get("recipe")?.get(name)?).ok()))
    }

    fn by_first_rank<T: Serialize + DeserializeOwned>(&self, choose: impl FnOnce() -> Result<T>) -> Result<T> {
        let own = (self.ranks.rank() == 0).then(choose).transpose()?;
        match serde_json::from_slice(&self.ranks.of_first(serde_json::to_vec(&own).unwrap_or_default())?) {
            Ok(chosen) => Ok(chosen),
            Err(_) => {
                refuse!("a value that was chosen from the data is not finite; check the scale of the projections")
            }
        }
    }

    /// One that reconstructs into memory, by itself.
    pub(super) fn variant(&self, request: Request<'a>) -> Self {
        Self { request, resume: false, ranks: Ranks::default(), ..self.clone() }
    }

    /// One slice of a grid, and what a solver took from the data for it.
    pub(super) fn slice(&self, grid: Grid, slice: usize) -> Result<(Array2<f32>, Findings)> {
        let geometry = || Geometry::on(&self.request, &self.devices[0], Some((grid, slice..slice + 1)));
        let (mut work, _) = self.work(&geometry)?;
        work.task.findings = self.findings(&work)?;
        Ok((work.run_in_memory()?.remove_axis(Axis(0)), work.task.findings))
    }

    /// Those at these shares of the wanted slices that the beam reaches.
    fn slices_at(&self, shares: &[f64]) -> Result<Vec<Array2<f32>>> {
        let Geometry { grid, slices, .. } = Geometry::new(&self.request, &self.devices[0])?;
        let mut places: Vec<usize> =
            shares.iter().map(|share| slices.start + (share * slices.len() as f64) as usize).collect();
        places.dedup();
        let made = places.into_iter().map(|slice| Ok(self.slice(grid, slice)?.0));
        made.filter(|slice| !matches!(slice, Err(Error::Compute(radonite_device::Error::OutsideBeam)))).collect()
    }

    fn fit_hardening(&self) -> Result<(Vec<f32>, f64)> {
        let interest = Some(Interest::Given(VolumeOfInterest::FieldOfView.into()));
        let with_terms = |terms: &[f32]| {
            let corrections = self.request.corrections.clone().beam_hardening(terms.iter().copied());
            let (method, slices) = (Method { interest: interest.clone(), ..smooth_fbp() }, Span::default());
            let request = Request { corrections, method, slices, region: None, margins: None, ..self.request.clone() };
            Ok(self.variant(request).slices_at(&FOR_HARDENING)?.iter().map(hardening::coarse).collect())
        };
        let [first, second, third]: [Result<Vec<_>>; 3] = [&[1.0][..], &[1.0, 1.0], &[1.0, 0.0, 1.0]].map(with_terms);
        let grid = Geometry::new(&self.request, &self.devices[0])?.grid;
        hardening::fit([first?, second?, third?], grid.shape()[2] as f64 * grid.voxel_size()[2])
    }

    /// The job's hardening must have been settled.
    fn sampled_range(&self) -> Result<[f64; 2]> {
        let (own, is_solved) = (&self.request, self.request.method.algorithm.is_iterative());
        let by_fbp = Method { interest: own.method.interest.clone(), ..smooth_fbp() };
        let quick = is_solved
            .then(|| self.variant(Request { method: by_fbp, margins: None, ..own.clone() }).slices_at(&FOR_RANGE));
        let slices = match quick {
            Some(Ok(slices)) => slices,
            _ => self.variant(own.clone()).slices_at(if is_solved { &[0.5] } else { &FOR_RANGE })?,
        };
        // An odd step does not keep to the same few columns.
        let thinned = slices.iter().flat_map(|slice| slice.iter().step_by((slice.len() / MOST_VALUES) | 1));
        let mut values: Vec<f32> = thinned.copied().collect();
        values.sort_unstable_by(f32::total_cmp);
        let kept = &values
            [(OUTLIERS * values.len() as f64) as usize..values.len() - (OUTLIERS * values.len() as f64) as usize];
        let [low, high] = [kept.first(), kept.last()].map(|value| f64::from(value.copied().unwrap_or(0.0)));
        if low >= high {
            refuse!("{} auto finds only the value {low} in a few slices; give the range", Setting("range"));
        }
        // Round numbers, which people can type again.
        let (room, digit) = (HEADROOM * (high - low), (high - low).log10().floor() as i32 - 2);
        let rounded =
            |value: f64| format!("{}e{digit}", (value / 10f64.powi(digit)).round() + 0.0).parse().unwrap_or(value);
        Ok([low - room, high + room].map(rounded))
    }
}

fn smooth_fbp() -> Method {
    Method::default().filter(Window::Hann)
}
