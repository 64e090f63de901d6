//! What a job is to make, whatever it runs on and wherever it writes.

use std::borrow::Cow;
use std::path::Path;

use radonite_algorithms::Findings;
use radonite_geometry::{Setting, Span, VoxelRegion};
use radonite_io::{ArrayFile, Input, Overrides};
use radonite_preprocess::{CorrectionSettings, Corrections, Hardening, Physics, SampleWidth};

use super::checking::Checked;
use super::found_axis::FoundAxis;
use super::recording::Fingerprints;
use crate::check::{Normalization, left_out_warnings};
use crate::compute::{Interest, Method, Values};
use crate::error::{Result, refuse};
use crate::recipe::{GreyRange, Recipe, Record, VOLUMES_OF_INTEREST};
use crate::warning::Warning;

#[derive(Debug, Clone)]
pub(crate) struct Request<'a> {
    pub(crate) input: Cow<'a, Input>,
    pub(crate) method: Method,
    pub(crate) corrections: Corrections,
    pub(crate) interpolate_flats: bool,
    pub(crate) normalize: Option<Normalization>,
    /// Whether the sample's width is to be estimated, and the rows extrapolated to it.
    pub(crate) estimates_width: bool,
    pub(crate) keeps_bad_frames: bool,
    /// Views that do not belong are then named, and stay.
    pub(crate) keeps_every_view: bool,
    pub(crate) slices: Span,
    pub(crate) region: Option<VoxelRegion>,
    /// As the record has it.
    pub(crate) asked: Option<String>,
    pub(crate) numbers_in_volume: bool,
    /// Whether a few slices have yet to settle these, and what they have settled.
    pub(crate) wants_range: bool,
    pub(crate) wants_hardening: bool,
    pub(crate) chose_range: bool,
    pub(crate) fitted_hardening: Option<Vec<f32>>,
    /// Then the job finds its own axis, and passes the input's warnings on.
    pub(crate) is_from_recipe: bool,
    pub(crate) axis: Option<FoundAxis>,
    /// How much of the data has been looked at, once the request is resolved.
    pub(crate) checked: Option<Checked>,
    /// The voxels on each side of the volume that a solver must solve for too.
    pub(crate) margins: Option<[usize; 3]>,
    /// What a solver has taken from the data, in this run or in the recorded one.
    pub(crate) findings: Findings,
    /// What reading the recipe and checking the data raised.
    pub(crate) warnings: Vec<Warning>,
}

impl<'a> Request<'a> {
    pub(crate) fn new(input: Cow<'a, Input>) -> Self {
        Self {
            input,
            method: Method::default(),
            corrections: Corrections::new(),
            interpolate_flats: false,
            normalize: None,
            estimates_width: false,
            keeps_bad_frames: false,
            keeps_every_view: false,
            slices: Span::default(),
            region: None,
            asked: None,
            numbers_in_volume: false,
            wants_range: false,
            wants_hardening: false,
            chose_range: false,
            fitted_hardening: None,
            is_from_recipe: false,
            axis: None,
            checked: None,
            margins: None,
            findings: Findings::default(),
            warnings: Vec::new(),
        }
    }

    /// Opens the recipe's files, and reads no frames.
    pub(crate) fn of_recipe(recipe: &Recipe) -> Result<Self> {
        match recipe.unrecorded.first().map(String::as_str) {
            Some("input") => refuse!("the record does not say where its input is; give {}", Setting("input")),
            Some(name) => refuse!(
                "the recorded job had {}, which its record does not hold; give it again, or unset it",
                Setting(name)
            ),
            None => {}
        }
        let Some(path) = recipe.file("input") else { refuse!("the recipe names no scan; give {}", Setting("input")) };
        let settings = recipe.settings();
        let mut request = Self {
            method: method_of(recipe)?,
            interpolate_flats: settings.interpolate_flats,
            normalize: settings.normalize.clone(),
            estimates_width: settings.corrections.extrapolate == Some(SampleWidth::Auto),
            keeps_bad_frames: settings.keep_bad_frames,
            slices: settings.slices.unwrap_or_default(),
            region: settings.region,
            numbers_in_volume: settings.number_in_volume,
            wants_range: settings.range == Some(GreyRange::Auto),
            wants_hardening: settings.corrections.beam_hardening == Some(Hardening::Auto),
            is_from_recipe: true,
            warnings: recipe.warnings.clone(),
            ..Self::new(Cow::Owned(Input::open(path)?.with(&settings.overrides)?))
        };
        // An input with no frames says so when they are needed.
        request.asked = request.fingerprint_of(recipe).ok();
        if let Some(record) = &recipe.record {
            request.follow_record(recipe, record)?;
        }
        request.corrections = settings.corrections.corrections(request.detector_shape(), request.physics())?;
        if settings.vendor_hardening {
            if settings.corrections.beam_hardening.is_some() {
                refuse!("give only one of {} and {}", Setting("vendor_hardening"), Setting("beam_hardening"));
            }
            request.corrections = request.corrections.beam_hardening(request.input.vendor_hardening()?.iter().copied());
        }
        Ok(request)
    }

    /// Takes the recorded geometry unless the recipe has been given another, and says which files have changed.
    fn follow_record(&mut self, recipe: &Recipe, record: &Record) -> Result<()> {
        let recorded: Option<Overrides> = record.recipe.clone().try_into().ok();
        let keeps_geometry = recipe.is_inherited("input") && recorded.as_ref() == Some(&recipe.settings().overrides);
        if keeps_geometry {
            if let Some(left_out) = record.left_out.as_ref().filter(|_| !self.keeps_bad_frames) {
                self.input.to_mut().leave_out(left_out.clone())?;
            }
            if let Some(found) = record.found {
                self.place(FoundAxis::of_record(found, &record.doubts))?;
            }
            self.take_recorded_shifts(record)?;
            if self.input.setup_tables()? != record.scan {
                self.input.to_mut().restore_setup(record.scan.clone())?;
                self.warnings.push(Warning::RecordedGeometryUsed);
            }
        }
        for (name, now) in self.fingerprints_as_in(record)? {
            let (is_the_same_file, what) = match name {
                "frames" => (recipe.is_inherited("input"), "the name, size or time of a file of frames".to_owned()),
                "geometry" => (keeps_geometry, "the file of vectors or matrices".to_owned()),
                _ => (recipe.is_inherited(name), format!("the file of {}", Setting(name))),
            };
            if is_the_same_file && record.input.fingerprints.get(name).is_some_and(|then| *then != now) {
                self.warnings.push(Warning::ChangedSinceRecord { what });
            }
        }
        let is_unchanged = !self.warnings.iter().any(|warning| matches!(warning, Warning::ChangedSinceRecord { .. }));
        if keeps_geometry && is_unchanged && recipe.poses_recorded_problem() {
            self.findings = record.chosen.unwrap_or_default();
        }
        Ok(())
    }

    /// A record's fingerprints are of the frames that it used.
    pub(super) fn fingerprints_as_in(&mut self, record: &Record) -> Result<Fingerprints> {
        let lacking = record.left_out.as_ref().filter(|&frames| frames != self.input.left_out());
        let Some(left_out) = lacking else { return self.fingerprints() };
        let whole = self.input.clone();
        // An input that lacks those frames has changed, which its fingerprints show.
        self.input.to_mut().leave_out(left_out.clone()).ok();
        let fingerprints = self.fingerprints();
        self.input = whole;
        fingerprints
    }

    /// Reads a file's list of shifts as the recorded run found that it must be read.
    fn take_recorded_shifts(&mut self, record: &Record) -> Result<()> {
        let was_settled = !record.doubts.iter().any(|doubt| doubt.kind == radonite_io::Warning::ShiftsUnchecked.kind());
        for factor in [0.0, 1.0, -1.0].into_iter().filter(|_| was_settled) {
            if self.input.unchecked_shifts().is_some() {
                let mut trial = Input::clone(&self.input);
                trial.confirm_shifts(factor)?;
                if trial.setup_tables()? == record.scan {
                    self.input = Cow::Owned(trial);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn has_choices_left(&self) -> bool {
        self.wants_range || self.wants_hardening
    }

    pub(crate) fn must_find_axis(&self) -> bool {
        self.is_from_recipe && self.axis.is_none() && self.input.wants_axis()
    }

    pub(crate) fn place(&mut self, axis: FoundAxis) -> Result<()> {
        axis.place(self.input.to_mut())?;
        self.axis = Some(axis);
        Ok(())
    }

    /// All that no output may replace.
    pub(crate) fn files(&self) -> Result<Vec<&Path>> {
        Ok(self.input.files()?.into_iter().chain(self.method.files().flat_map(ArrayFile::files)).collect())
    }

    /// Those of the recipe, the data, the axis and the input.
    pub(crate) fn all_warnings(&self) -> Vec<Warning> {
        let of_axis = self.axis.iter().flat_map(|axis| &axis.warnings);
        let is_hardened = self.wants_hardening || self.settings_of_corrections().beam_hardening.is_some();
        let still_holds =
            |warning: &&radonite_io::Warning| !(is_hardened && **warning == radonite_io::Warning::HardeningNotApplied);
        let of_input = self.input.warnings().iter().filter(still_holds).cloned().map(Warning::Input);
        let left_out = left_out_warnings(self.input.left_out());
        left_out.iter().chain(&self.warnings).chain(of_axis).cloned().chain(of_input).collect()
    }

    pub(crate) fn settings_of_corrections(&self) -> CorrectionSettings {
        self.corrections.settings(self.detector_shape(), self.physics())
    }

    pub(crate) fn detector_shape(&self) -> [usize; 2] {
        let [_, rows, columns] = self.input.shape();
        [rows, columns]
    }

    pub(crate) fn physics(&self) -> Physics {
        Physics {
            energy_kev: self.input.energy_kev(),
            propagation_distance_m: self.input.propagation_distance_m(),
            length_unit_m: self.input.unit_m(),
        }
    }
}

fn method_of(recipe: &Recipe) -> Result<Method> {
    let (settings, open) = (recipe.settings(), |name: &str| recipe.file(name).map(ArrayFile::open).transpose());
    let given = settings.volumes_of_interest().map(|interest| Interest::Given(interest.into()));
    let mut interests: Vec<_> = given.chain(open("mask")?.map(Interest::MaskFile)).collect();
    if interests.len() > 1 {
        let [first, second, third] = VOLUMES_OF_INTEREST.map(Setting);
        refuse!("give only one of {first}, {second} and {third}");
    }
    if settings.region.is_some() && (settings.r#box.is_some() || recipe.file("mask").is_some()) {
        refuse!(
            "{} cannot stand beside {} or {}, which count the whole volume's voxels",
            Setting("region"),
            Setting("box"),
            Setting("mask")
        );
    }
    Ok(Method {
        algorithm: settings.algorithm.unwrap_or_default(),
        precision: settings.precision.unwrap_or_default(),
        direct: settings.direct.clone(),
        solver: settings.solver,
        own_filter: None,
        interest: interests.pop(),
        weights: open("weights")?.map(Values::File),
        start: open("start")?.map(Values::File),
    })
}
