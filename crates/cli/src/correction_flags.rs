use radonite::pipeline::Normalization;
use radonite::preprocess::{Hardening, SampleWidth};
use radonite_geometry::{PerAxis, Span};
use serde::{Serialize, Serializer};

use crate::values;

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Corrections")]
pub struct CorrectionFlags {
    /// Keep only these rows of the detector.
    #[arg(long, value_name = "FIRST:END")]
    crop_rows: Option<Span>,
    /// Keep only these columns of the detector.
    #[arg(long, value_name = "FIRST:END")]
    crop_columns: Option<Span>,
    /// Blend the flats taken before and after each view, in place of using the mean of all.
    #[arg(long)]
    interpolate_flats: bool,
    /// Make up for a beam that drifts: by air that is found, by the file's monitor, or by columns such as 0:20,620:640.
    #[arg(long, value_name = "air|monitor|COLUMNS")]
    normalize: Option<Normalization>,
    /// Use the views, flats and darks that seem not to belong.
    #[arg(long)]
    keep_bad_frames: bool,
    /// Repair pixels whose line integral stands out from their neighbours' by more than this.
    #[arg(long, value_name = "THRESHOLD")]
    zingers: Option<f32>,
    /// Average blocks of N × N pixels, or of ROWS,COLUMNS. On a single row, N alone averages columns.
    #[arg(long, value_name = "N")]
    bin: Option<PerAxis<usize>>,
    /// Remove the stripes of the sinograms, which become rings.
    #[arg(long)]
    rings: bool,
    /// The widest stripe to remove. Giving it also has soft bands looked for [default: a 64th of the detector, from 4 to 16]
    #[arg(long, value_name = "COLUMNS")]
    ring_width: Option<usize>,
    /// Retrieve the phase by Paganin's method, for a material of this δ/β.
    #[arg(long, value_name = "DELTA_OVER_BETA")]
    paganin: Option<f64>,
    /// The beam's energy [default: the input's]
    #[arg(long, value_name = "KEV")]
    energy: Option<f64>,
    /// From the sample to the detector [default: the input's]
    #[arg(long, value_name = "METRES")]
    propagation_distance: Option<f64>,
    /// Replace each line integral p by A·p + B·p² + …; auto fits them to a sample of one main material.
    #[arg(long, value_name = "A,B,…|auto", value_delimiter = ',', allow_hyphen_values = true, value_parser = values::hardening)]
    #[serde(serialize_with = "joined")]
    beam_hardening: Option<Vec<Hardening>>,
    /// Take those terms from the input.
    #[arg(long)]
    vendor_hardening: bool,
    /// Continue the rows of a sample that is this many times as wide as the field of view.
    #[arg(long, value_name = "FACTOR|auto")]
    extrapolate: Option<SampleWidth>,
}

/// The flag's parts as one setting.
fn joined<S: Serializer>(parts: &Option<Vec<Hardening>>, to: S) -> Result<S::Ok, S::Error> {
    let Some(parts) = parts else { return to.serialize_none() };
    let term = |part: &Hardening| if let Hardening::Terms(terms) = part { terms.first().copied() } else { None };
    match parts.iter().map(term).collect() {
        Some(terms) => Hardening::Terms(terms).serialize(to),
        None if parts.len() == 1 => Hardening::Auto.serialize(to),
        // The recipe refuses it, and says what it takes.
        None => to.serialize_str("auto and terms"),
    }
}
