//! What a run must share with an earlier one to resume it: what the settings mean, and not how they were spelled.

use std::ops::Range;

use radonite_filter::Filter;
use radonite_fourier::Gridding;
use radonite_geometry::Fingerprint;
use radonite_io::JobKey;
use toml::Value;

use super::recording::Fingerprints;
use super::request::Request;
use crate::compute::{Interest, Method};
use crate::error::Result;
use crate::recipe::{Recipe, Settings};

impl Request<'_> {
    /// Of a recipe and of the input that it has just opened, but for the files of frames.
    pub(super) fn fingerprint_of(&self, recipe: &Recipe) -> Result<String> {
        let (own, settings) = (recipe.settings(), self.method.settings());
        let settings = Settings { algorithm: settings.algorithm, precision: settings.precision, ..own.clone() };
        let (table, identity) = (settings.table_without_defaults(self.input.shape()[0]), self.input.identity()?);
        let sum = table.iter().fold(Fingerprint::default(), |sum, (name, value)| sum.with(name, of_value(value)));
        let sum = self.method.files().fold(sum, |sum, _| sum.with("file", true));
        Ok(identity
            .iter()
            .filter(|(name, _)| *name != "input")
            .fold(sum, |sum, (name, text)| sum.with(name, text))
            .to_string())
    }

    pub(crate) fn key(&self, slices: &Range<usize>, fingerprints: &Fingerprints) -> Result<JobKey> {
        let settings = self.method.settings().table_without_defaults(self.input.shape()[0]);
        let mut method =
            settings.iter().fold(Fingerprint::default(), |sum, (name, value)| sum.with(name, of_value(value)));
        method = method.with_any("own_filter", self.method.own_filter.as_ref().map(Filter::fingerprint));
        for (name, text) in fingerprints.iter().filter(|(name, _)| !matches!(*name, "frames" | "geometry")) {
            method = method.with(name, text);
        }
        let corrections = self.corrections.fingerprint().with("interpolate_flats", self.interpolate_flats);
        let corrections = corrections.with_any("normalize", self.normalize.as_ref());
        method = method.with_any("margins", self.margins.map(Fingerprint::of_counts));

        let region = self.region.map(|region| format!(",{region}")).unwrap_or_default();
        let mut parts = self.input.identity()?;
        parts.extend([
            ("method", method.to_string()),
            ("corrections", corrections.to_string()),
            ("slices", format!("{}:{}{region}", slices.start, slices.end)),
        ]);
        let could_be_former = settings.keys().all(|name| FORMER_SETTINGS.split(' ').any(|former| former == name))
            && self.method.weights.is_none()
            && self.method.start.is_none()
            && self.margins.is_none();
        let former = could_be_former.then(|| former_fingerprint(&self.method)).transpose()?;
        let former_parts = former.map(|former| ("method", former.to_string())).into_iter().collect();
        Ok(JobKey { parts, former_parts, ignores_options: self.is_from_recipe })
    }
}

/// Not of its text, which another release of the TOML library may write otherwise.
fn of_value(value: &Value) -> Fingerprint {
    match value {
        Value::Float(number) => Fingerprint::of([*number]),
        Value::Array(items) => items.iter().fold(Fingerprint::default(), |sum, item| sum.with("item", of_value(item))),
        Value::String(text) => Fingerprint::default().with("text", text),
        whole_or_switch => Fingerprint::default().with("value", whole_or_switch),
    }
}

/// Those that version 0.1 had. Neither this list nor the function below ever changes.
const FORMER_SETTINGS: &str = "algorithm precision filter cutoff padding half_acquisition interpolation field_of_view box \
    row_center_shifts gridding oversampling kernel_width table_length row_normalized iterations tolerance subsets min max \
    tv_strength supersampling";

/// As the partial outputs of version 0.1 have it.
fn former_fingerprint(method: &Method) -> Result<Fingerprint> {
    let (direct, solver) = (&method.direct, &method.solver);
    Ok(Fingerprint::default()
        .with("algorithm", method.algorithm)
        .with("precision", method.precision)
        .with_any("filter", method.own_filter.clone().or(direct.filter()).as_ref().map(Filter::fingerprint))
        .with_any("half_acquisition", direct.half_acquisition)
        .with_any("interpolation", direct.interpolation)
        .with_any("volume_of_interest", method.interest.as_ref().map(Interest::fingerprint).transpose()?)
        .with_any("row_center_shifts", direct.row_center_shifts.clone().map(Fingerprint::of))
        .with_any("gridding", direct.gridding().as_ref().map(Gridding::fingerprint))
        .with("row_normalized", solver.row_normalized)
        .with_any("iterations", solver.iterations)
        .with_any("tolerance", solver.tolerance)
        .with_any("subsets", solver.subsets)
        .with_any("bounds", solver.bounds().map(Fingerprint::of))
        .with_any("tv_strength", solver.tv_strength)
        .with_any("detector_supersampling", solver.supersampling))
}
