//! [`Corrections`] as plain data, in the words of a recipe.

use radonite_device::Result;
use radonite_geometry::{PerAxis, Setting, Span};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{Corrections, Paganin, Rings};

/// What to do to an input's frames, beside applying its flats. What is not given is not done.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "each is described where `Corrections` takes it")]
pub struct CorrectionSettings {
    pub crop_rows: Option<Span>,
    pub crop_columns: Option<Span>,
    pub zingers: Option<f32>,
    /// On a single row, one number bins the columns alone.
    pub bin: Option<PerAxis<usize>>,
    pub rings: bool,
    pub ring_width: Option<usize>,
    /// δ/β.
    pub paganin: Option<f64>,
    /// In keV, in place of the input's.
    pub energy: Option<f64>,
    /// In metres, in place of the input's.
    pub propagation_distance: Option<f64>,
    pub beam_hardening: Option<Hardening>,
    pub extrapolate: Option<SampleWidth>,
}

/// The polynomial against beam hardening.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hardening {
    /// To be fitted to the data.
    Auto,
    /// From the linear term on.
    #[serde(untagged)]
    Terms(Vec<f32>),
}

/// How many times as wide as the field of view the sample is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected a factor, or \"auto\"")]
pub enum SampleWidth {
    /// To be estimated from the data.
    Auto,
    /// This many times.
    #[serde(untagged)]
    Times(f64),
}

impl std::str::FromStr for SampleWidth {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "auto" {
            Ok(Self::Auto)
        } else {
            text.parse().map(Self::Times).map_err(|_| "give a factor, or auto")
        }
    }
}

/// What an input knows of the things that phase retrieval needs.
#[derive(Debug, Clone, Copy, Default)]
#[allow(missing_docs, reason = "as in `Paganin`")]
pub struct Physics {
    pub energy_kev: Option<f64>,
    pub propagation_distance_m: Option<f64>,
    pub length_unit_m: Option<f64>,
}

impl CorrectionSettings {
    /// The corrections for a detector of `[rows, columns]`.
    pub fn corrections(&self, [rows, columns]: [usize; 2], physics: Physics) -> Result<Corrections> {
        for (name, is_given, needed, has_it) in [
            ("ring_width", self.ring_width.is_some(), "rings", self.rings),
            ("energy", self.energy.is_some(), "paganin", self.paganin.is_some()),
            ("propagation_distance", self.propagation_distance.is_some(), "paganin", self.paganin.is_some()),
        ] {
            if is_given && !has_it {
                refuse!("{} has no use without {}", Setting(name), Setting(needed));
            }
        }
        let rows = self.crop_rows.unwrap_or_default().within(rows);
        let bin = self.bin.map(|bin| match bin {
            PerAxis::Both(side) if rows.len() == 1 => [1, side],
            sides => sides.each(),
        });
        Ok(Corrections {
            crop: Some([rows, self.crop_columns.unwrap_or_default().within(columns)]),
            flats: None,
            air_levels: None,
            zinger_threshold: self.zingers,
            bin,
            rings: self.rings.then_some(Rings { widest_columns: self.ring_width }),
            paganin: self.paganin.map(|ratio| self.phase_retrieval(ratio, physics)).transpose()?,
            beam_hardening: if let Some(Hardening::Terms(terms)) = &self.beam_hardening {
                Some(terms.clone())
            } else {
                None
            },
            sample_width: if let Some(SampleWidth::Times(width)) = self.extrapolate { Some(width) } else { None },
        })
    }

    fn phase_retrieval(&self, delta_over_beta: f64, physics: Physics) -> Result<Paganin> {
        let needed = |value: Option<f64>, what: &str, names: &[&str]| {
            let names: Vec<_> = names.iter().map(|name| Setting(name).to_string()).collect();
            match value {
                Some(value) => Ok(value),
                None => {
                    refuse!("{} needs {what}, which the input lacks; give {}", Setting("paganin"), names.join(" and "))
                }
            }
        };
        let distance = self.propagation_distance.or(physics.propagation_distance_m);
        Ok(Paganin::new()
            .delta_over_beta(delta_over_beta)
            .energy_kev(needed(self.energy.or(physics.energy_kev), "the energy", &["energy"])?)
            .propagation_distance_m(needed(distance, "the distance to the detector", &["propagation_distance"])?)
            .length_unit_m(needed(physics.length_unit_m, "the pixel's real size", &["pixel_size", "length_unit"])?))
    }
}

impl Corrections {
    /// The settings that give these corrections again, but for their flats and [`Self::own_length_unit_m`].
    #[doc(hidden)]
    pub fn settings(&self, [rows, columns]: [usize; 2], physics: Physics) -> CorrectionSettings {
        // Taken apart, so that a new correction cannot be forgotten.
        let Self { crop, flats: _, air_levels: _, zinger_threshold, bin, rings, paganin, beam_hardening, sample_width } =
            self;
        let span = |axis: usize, count: usize| Some(crop.as_ref()?[axis].clone()).filter(|kept| *kept != (0..count));
        let phase = paganin.unwrap_or_default();
        CorrectionSettings {
            crop_rows: span(0, rows).map(Span::from),
            crop_columns: span(1, columns).map(Span::from),
            zingers: *zinger_threshold,
            bin: bin.map(PerAxis::Each),
            rings: rings.is_some(),
            ring_width: rings.and_then(|rings| rings.widest_columns),
            paganin: phase.delta_over_beta,
            energy: phase.energy_kev.filter(|&energy| Some(energy) != physics.energy_kev),
            propagation_distance: phase
                .propagation_distance_m
                .filter(|&own| Some(own) != physics.propagation_distance_m),
            beam_hardening: beam_hardening.clone().map(Hardening::Terms),
            extrapolate: sample_width.map(SampleWidth::Times),
        }
    }

    /// These, with what another has that no setting holds.
    #[doc(hidden)]
    pub fn with_lighting_of(self, other: &Self) -> Self {
        Self { flats: other.flats.clone(), air_levels: other.air_levels.clone(), ..self }
    }

    /// The unit that phase retrieval was given, unless it is the input's.
    #[doc(hidden)]
    pub fn own_length_unit_m(&self, physics: Physics) -> Option<f64> {
        self.paganin?.length_unit_m.filter(|&own| Some(own) != physics.length_unit_m)
    }
}
