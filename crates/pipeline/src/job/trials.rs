//! One slice with several values of one setting.

use std::borrow::Cow;
use std::ops::ControlFlow;

use ndarray::{Array2, Array3, ArrayView3, Axis, Zip};
use radonite_algorithms::{Findings, Progress};
use radonite_device::{Device, Error, host_array};
use radonite_geometry::lettering::rounded;
use radonite_geometry::{Grid, Setting, extremes};
use radonite_io::{LengthUnit, Output};
use radonite_preprocess::{Hardening, SampleWidth, draw_sheet, sharpness_of};
use toml::Value;

use super::Job;
use crate::compute::Method;
use crate::error::{Result, refuse};
use crate::ranks::Ranks;
use crate::recipe::{Recipe, Settings};
use crate::resolve::{Geometry, Request};
use crate::warning::Warning;

const MOST_TRIALS: usize = 200;

/// The pixels that a sheet's pictures may take side by side.
const SHEET_WIDTH: usize = 1920;

/// The settings whose right value gives the sharpest slice.
const FOCUSING: [&str; 6] = ["center", "central_row", "detector_roll", "detector_tilt", "detector_yaw", "tilt"];

/// The settings that do not change what a solver takes from the data.
const FREE_OF_FINDINGS: [&str; 4] = ["strength", "tv_strength", "iterations", "tolerance"];

/// A sweep: the middle one of a recipe's slices, with several values of one numeric setting and all else as it says.
///
/// ```no_run
/// # use {radonite_device::Device, radonite_io::{IfExists, Output}, radonite_pipeline::{Recipe, Trials}};
/// let recipe = Recipe::new().set("input", "scan.h5")?.set("region", "200:600,300:700")?;
/// let trials = Trials::run(&Device::auto()?, &recipe, "paganin", &[10.0, 100.0, 1000.0])?;
/// trials.write(Output::new("sheet.png", IfExists::Refuse)?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Trials {
    setting: String,
    values: Vec<f64>,
    slices: Array3<f32>,
    scores: Option<Vec<f64>>,
    grid: Grid,
    unit: Option<LengthUnit>,
    warnings: Vec<Warning>,
}

/// A value of `beam_hardening` is the factor of p².
fn value_of(setting: &str, number: f64) -> Value {
    match setting {
        "beam_hardening" => vec![1.0, number].into(),
        _ if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).into(),
        _ => number.into(),
    }
}

impl Trials {
    /// The data is checked, and what the recipe leaves open is found, once for all the values. A value of
    /// `beam_hardening` is the factor of the square.
    pub fn run(device: &Device, recipe: &Recipe, setting: &str, values: &[f64]) -> Result<Self> {
        Self::run_watched(device, recipe, setting, values, |_| ControlFlow::Continue(()))
    }

    /// [`Self::run`], calling `watch` before each trial. If that breaks, the sweep is cancelled.
    pub fn run_watched(
        device: &Device,
        recipe: &Recipe,
        setting: &str,
        values: &[f64],
        watch: impl Fn(Progress) -> ControlFlow<()>,
    ) -> Result<Self> {
        let name = &setting.replace('-', "_");
        if !(1..=MOST_TRIALS).contains(&values.len()) {
            refuse!("a sweep takes 1 to {MOST_TRIALS} values, but has {}", values.len());
        } else if matches!(&**name, "bits" | "range") {
            refuse!("{} does not change the slice, so it cannot be swept", Setting(name));
        }
        let recipe = if name == "ring_width" { recipe.clone().set("rings", true)? } else { recipe.clone() };
        let recipes =
            values.iter().map(|&value| recipe.clone().set(name, value_of(name, value))).collect::<Result<Vec<_>>>()?;
        // All the trials share this one's grid.
        let least = (0..values.len()).min_by(|&a, &b| values[a].total_cmp(&values[b]));
        let usual = least.filter(|_| name == "bin").unwrap_or(values.len() / 2);
        let request = Request { wants_range: false, ..Request::of_recipe(&recipes[usual])? };
        let (devices, ranks) = (vec![device.clone()], Ranks::default());
        let base = Job { request, devices, outputs: Vec::new(), memory: None, resume: false, strict: false, ranks }
            .resolve()?;
        let Geometry { grid, slices, region, .. } = base.checked_geometry()?;
        let [rows, columns] = region.unwrap_or([0..grid.shape()[1], 0..grid.shape()[2]]);
        let shown = grid.region([slices.clone(), rows, columns])?;
        let mut stack = host_array("the slices of a sweep", [values.len(), shown.shape()[1], shown.shape()[2]])?;

        let (mut findings, is_of_geometry) = (Findings::default(), FOCUSING.contains(&&**name));
        for (done, recipe) in recipes.iter().enumerate() {
            if watch(Progress::new(done, values.len())).is_break() {
                return Err(Error::Cancelled.into());
            }
            let request = base.request.varied(recipe, name, value_of(name, values[done]))?;
            let (slice, found) = base.variant(Request { findings, ..request }).slice(grid, slices.start)?;
            stack.index_axis_mut(Axis(0), done).assign(&slice);
            findings = if FREE_OF_FINDINGS.contains(&&**name) { found } else { findings };
        }
        let scan = base.input().scan()?;
        let figures = is_of_geometry
            .then(|| sharpness_of(&scan, &stack.outer_iter().map(|slice| slice.to_owned()).collect::<Vec<_>>()));
        let scores = figures.clone().map(spread);
        let mut warnings = base.warnings();
        // A value that is only being tried is no fault.
        warnings.retain(|warning| !(is_of_geometry && warning.kind() == "axis-differs"));
        let unit = base.input().length_unit();
        let mut trials =
            Self { setting: name.clone(), values: values.into(), slices: stack, scores, grid: shown, unit, warnings };
        trials.warnings.extend(figures.and_then(|figures| trials.doubt(&figures)));
        Ok(trials)
    }

    /// One for each value.
    pub fn slices(&self) -> ArrayView3<'_, f32> {
        self.slices.view()
    }

    /// For the centre, the central row or an angle of the geometry, each slice's sharpness, from 0 for the least to 100. Others have no such figure.
    pub fn scores(&self) -> Option<&[f64]> {
        self.scores.as_deref()
    }

    /// The value with the best score.
    pub fn sharpest(&self) -> Option<f64> {
        self.best().map(|index| self.values[index])
    }

    /// What may spoil the slices.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    fn best(&self) -> Option<usize> {
        self.scores()?.iter().position(|&score| score == 100.0)
    }

    fn doubt(&self, figures: &[f64]) -> Option<Warning> {
        const LEAST_GAIN: f64 = 1.005;
        let (scores, name) = (self.scores().filter(|scores| scores.len() > 2)?, Setting(&self.setting));
        let is_peak = |at: usize| {
            scores[at] > 50.0
                && scores[at.saturating_sub(1)..scores.len().min(at + 2)].iter().all(|&other| other <= scores[at])
        };
        let is_flat = figures.iter().all(|a| figures.iter().all(|b| *a <= LEAST_GAIN * b));
        if is_flat || self.values.is_sorted() && (0..scores.len()).filter(|&at| is_peak(at)).count() > 1 {
            let message = format!(
                "no trial is clearly the sharpest; try other values of {name}, or a slice away from the middle"
            );
            return Some(Warning::data("sweep-unclear", message));
        }
        let best = self.sharpest()?;
        let is_at_end =
            self.values.iter().all(|&value| value <= best) || self.values.iter().all(|&value| value >= best);
        is_at_end.then(|| {
            Warning::data(
                "sweep-at-end",
                format!("the sharpest trial is the last on its side, so try {name} beyond {best}"),
            )
        })
    }

    /// A `.png` becomes a labelled sheet, and any other output a stack to flip through.
    pub fn write(&self, output: Output) -> Result<()> {
        let values = self.values.iter().map(f64::to_string).collect::<Vec<_>>().join(",");
        let output = output.more_options([("swept".into(), format!("{}={values}", self.setting))]);
        if output.is_picture() {
            let sheet = self.sheet().mapv(f32::from).insert_axis(Axis(0));
            return Ok(output.integers(8, [0.0, 255.0])?.write(sheet.view(), [1.0; 3])?);
        }
        Ok(self.unit.into_iter().fold(output, Output::length_unit).write(self.slices(), self.grid.voxel_size())?)
    }

    fn sheet(&self) -> Array2<u8> {
        let ((count, rows, columns), most) =
            (self.slices.dim(), SHEET_WIDTH / (self.values.len() as f64).sqrt().ceil() as usize);
        let block = [rows, columns].map(|side| rows.max(columns).div_ceil(most).min(side));
        let shrunk = |index| {
            Zip::from(self.slices.index_axis(Axis(0), index).exact_chunks(block))
                .map_collect(|block| block.mean().unwrap_or(0.0))
        };
        let label = |index: usize| {
            let score = self.scores().map(|scores| format!("  {:.0}/100", scores[index]));
            rounded(self.values[index], 7) + &score.unwrap_or_default()
        };
        draw_sheet(&(0..count).map(shrunk).collect::<Vec<_>>(), &(0..count).map(label).collect::<Vec<_>>(), self.best())
    }
}

/// From 0 for the least to 100 for the greatest.
fn spread(figures: Vec<f64>) -> Vec<f64> {
    let [least, most] = extremes(figures.iter().copied());
    figures.iter().map(|figure| if most > least { 100.0 * ((figure - least) / (most - least)) } else { 0.0 }).collect()
}

impl Request<'_> {
    /// This resolved one with another value of a setting, which `recipe` has too.
    fn varied(&self, recipe: &Recipe, name: &str, value: Value) -> Result<Self> {
        let own = match Settings::default().with(name, Some(value)) {
            Ok(own) => own,
            Err(problem) => refuse!("{}: {problem}", Setting(name)),
        };
        let (given, found) = (recipe.settings(), self.settings_of_corrections());
        let mut settings = given.corrections.clone();
        if settings.extrapolate.is_none_or(|width| width == SampleWidth::Auto) {
            settings.extrapolate = found.extrapolate;
        }
        if settings.beam_hardening.as_ref().is_none_or(|terms| *terms == Hardening::Auto) {
            settings.beam_hardening = found.beam_hardening;
        }
        let mut varied = Self {
            input: Cow::Owned(self.input.as_ref().clone().with(&own.overrides)?),
            method: Method { direct: given.direct.clone(), solver: given.solver, ..self.method.clone() },
            ..self.clone()
        };
        varied.corrections =
            settings.corrections(self.detector_shape(), varied.physics())?.with_lighting_of(&self.corrections);
        Ok(varied)
    }
}
