//! A job as its outputs record it.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use radonite_algorithms::{Findings, VolumeOfInterest};
use radonite_device::Device;
use radonite_geometry::{Angle, Span, VoxelBox};
use radonite_io::{ArrayFile, CenterChoice, LeftOut, Output, Provenance};

use super::date::in_utc;
use super::request::Request;
use crate::compute::{Interest, Method, Values};
use crate::error::Result;
use crate::recipe::{Doubt, Found, GreyRange, InputFacts, Record, Settings};
use crate::warning::Warning;

/// Named fingerprints.
pub(crate) type Fingerprints = Vec<(&'static str, String)>;

impl Method {
    /// All of it but its arrays and a filter of the caller's own.
    pub(super) fn settings(&self) -> Settings {
        let interest = self.interest.as_ref().and_then(Interest::given);
        Settings {
            algorithm: Some(self.algorithm),
            precision: Some(self.precision),
            direct: self.direct.clone(),
            solver: self.solver,
            field_of_view: matches!(interest, Some(VolumeOfInterest::FieldOfView)),
            r#box: if let Some(VolumeOfInterest::Box(ranges)) = interest {
                Some(VoxelBox(ranges.clone()))
            } else {
                None
            },
            ..Settings::default()
        }
    }

    fn mask(&self) -> Option<&Interest> {
        self.interest.as_ref().filter(|interest| interest.mask_slices().is_some())
    }

    fn solver_arrays(&self) -> impl Iterator<Item = (&'static str, &Values)> {
        [("weights", &self.weights), ("start", &self.start)]
            .into_iter()
            .filter_map(|(name, values)| Some((name, values.as_ref()?)))
    }
}

impl Request<'_> {
    /// Of the files of frames, the geometry, and the values of each array.
    pub(crate) fn fingerprints(&self) -> Result<Fingerprints> {
        let mut all = Fingerprints::new();
        for (name, text) in self.input.identity()? {
            match name {
                "input" => all.push(("frames", text)),
                "geometry" => all.push((name, text)),
                _ => {}
            }
        }
        if let Some(mask) = self.method.mask() {
            all.push(("mask", mask.fingerprint()?.to_string()));
        }
        for (name, values) in self.method.solver_arrays() {
            all.push((name, values.fingerprint()?.to_string()));
        }
        Ok(all)
    }

    pub(crate) fn provenance(
        &self,
        main: &Output,
        fingerprints: &Fingerprints,
        doubts: &[Warning],
        devices: &[Device],
    ) -> Result<Provenance> {
        let (input, mut unrecorded) = (&self.input, self.unrecorded());
        let mut recipe = self.settings(main).table_with_defaults(input.shape()[0]);
        if self.method.own_filter.is_some() {
            recipe.remove("filter");
        }
        for (name, path) in self.named_files()? {
            match path.and_then(|path| path.into_os_string().into_string().ok()) {
                Some(path) => drop(recipe.insert(name.into(), path.into())),
                None => unrecorded.push(name.into()),
            }
        }
        let found = input.center().filter(|_| input.overrides().center == Some(CenterChoice::Auto));
        let record = Record {
            recipe,
            unrecorded,
            asked: self.asked.clone(),
            input: InputFacts {
                path: input.full_name()?.to_string_lossy().into(),
                shape: input.shape(),
                fingerprints: fingerprints.iter().map(|(name, text)| (name.to_string(), text.clone())).collect(),
            },
            scan: input.setup_tables()?,
            found: found
                .map(|center| Found { center, detector_roll: input.detector_roll().map_or(0.0, Angle::to_degrees) }),
            left_out: Some(input.left_out().clone()).filter(|left_out| *left_out != LeftOut::default()),
            margins: self.margins,
            chosen: Some(self.findings).filter(|findings| *findings != Findings::default()),
            doubts: doubts.iter().map(Doubt::of).collect(),
            devices: devices.iter().map(Device::to_string).collect(),
            date: in_utc(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()),
        };
        Ok(serde_json::to_value(record).and_then(serde_json::from_value).expect("a record is a JSON object"))
    }

    /// Whether a record is of these files, as they are now, and of the same request.
    pub(crate) fn made(&mut self, record: &Record) -> Result<bool> {
        let is_unchanged =
            |(name, now): &(&str, String)| *name == "geometry" || record.input.fingerprints.get(*name) == Some(now);
        Ok(record.asked == self.asked
            && record.input.path == self.input.full_name()?.to_string_lossy()
            && self.fingerprints_as_in(record)?.iter().all(is_unchanged))
    }

    fn settings(&self, main: &Output) -> Settings {
        let (bits, range) = main.integer_form().unzip();
        Settings {
            overrides: self.input.overrides().clone(),
            corrections: self.settings_of_corrections(),
            interpolate_flats: self.interpolate_flats,
            normalize: self.normalize.clone(),
            keep_bad_frames: self.keeps_bad_frames,
            slices: Some(self.slices).filter(|&slices| slices != Span::default()),
            bits,
            range: range.map(GreyRange::Between),
            region: self.region,
            pyramid: main.is_pyramid(),
            number_in_volume: self.numbers_in_volume,
            ..self.method.settings()
        }
    }

    /// The full name of the input and of each array; `None` for an array in memory.
    fn named_files(&self) -> Result<Vec<(&'static str, Option<PathBuf>)>> {
        let full_name = |file: Option<&ArrayFile>| std::path::absolute(file?.name()).ok();
        let mut all = vec![("input", Some(self.input.full_name()?))];
        all.extend(self.method.mask().map(|mask| ("mask", full_name(mask.file()))));
        all.extend(self.method.solver_arrays().map(|(name, values)| (name, full_name(values.file()))));
        Ok(all)
    }

    /// What only a program can give.
    fn unrecorded(&self) -> Vec<String> {
        let parts = [
            ("filter", self.method.own_filter.is_some()),
            ("flats", self.corrections.has_flats()),
            ("length_unit", self.corrections.own_length_unit_m(self.physics()).is_some()),
        ];
        parts.into_iter().filter(|&(_, is_given)| is_given).map(|(name, _)| name.into()).collect()
    }
}
