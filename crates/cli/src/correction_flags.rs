use radonite::io::Input;
use radonite::preprocess::{Corrections, Paganin, Rings};

use crate::Result;
use crate::values::{self, Part};

#[derive(clap::Args)]
#[command(next_help_heading = "Corrections")]
pub struct CorrectionFlags {
    /// Keep only these rows of the detector.
    #[arg(long, value_name = "FIRST:END", value_parser = values::part)]
    crop_rows: Option<Part>,
    /// Keep only these columns of the detector.
    #[arg(long, value_name = "FIRST:END", value_parser = values::part)]
    crop_columns: Option<Part>,
    /// Blend the flats taken before and after each view, in place of using the mean of all.
    #[arg(long)]
    pub interpolate_flats: bool,
    /// Repair pixels whose line integral stands out from their neighbours' by more than this.
    #[arg(long, value_name = "THRESHOLD")]
    zingers: Option<f32>,
    /// Average blocks of N × N pixels, or of ROWS,COLUMNS. On a single row, N alone averages columns.
    #[arg(long, value_name = "N", value_parser = bin)]
    bin: Option<Bin>,
    /// Remove the stripes of the sinograms, which become rings.
    #[arg(long)]
    rings: bool,
    /// The widest stripe to remove [default: a 64th of the detector, from 4 to 16]
    #[arg(long, value_name = "COLUMNS", requires = "rings")]
    ring_width: Option<usize>,
    /// Retrieve the phase by Paganin's method, for a material of this δ/β.
    #[arg(long, value_name = "DELTA_OVER_BETA")]
    paganin: Option<f64>,
    /// The beam's energy [default: the input's]
    #[arg(long, value_name = "KEV", requires = "paganin")]
    energy: Option<f64>,
    /// From the sample to the detector [default: the input's]
    #[arg(long, value_name = "METRES", requires = "paganin")]
    propagation_distance: Option<f64>,
    /// Replace each line integral p by A·p + B·p² + …
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', allow_hyphen_values = true)]
    beam_hardening: Option<Vec<f32>>,
}

#[derive(Clone, Copy)]
enum Bin {
    Square(usize),
    PerAxis([usize; 2]),
}

fn bin(text: &str) -> Result<Bin> {
    Ok(if text.contains(',') { Bin::PerAxis(values::per_axis(text)?) } else { Bin::Square(text.parse()?) })
}

impl CorrectionFlags {
    pub fn corrections(&self, input: &Input) -> Result<Corrections> {
        let [_, rows, columns] = input.shape();
        let rows = Part::of(self.crop_rows, rows);
        let mut all = Corrections::new().crop(rows.clone(), Part::of(self.crop_columns, columns));
        if let Some(threshold) = self.zingers {
            all = all.zingers(threshold);
        }
        if let Some(bin) = self.bin {
            all = all.bin(match bin {
                Bin::Square(side) => [if rows.len() == 1 { 1 } else { side }, side],
                Bin::PerAxis(sides) => sides,
            });
        }
        if self.rings {
            all = all.rings(self.ring_width.map_or_else(Rings::new, |columns| Rings::new().widest_columns(columns)));
        }
        if let Some(ratio) = self.paganin {
            let lacks =
                |what: &str, flags: &str| format!("--paganin needs {what}, which the input lacks; give {flags}");
            let energy = self.energy.or(input.energy_kev()).ok_or_else(|| lacks("the energy", "--energy"))?;
            let distance = self.propagation_distance.or(input.propagation_distance_m());
            let distance = distance.ok_or_else(|| lacks("the distance to the detector", "--propagation-distance"))?;
            let unit =
                input.length_unit().ok_or_else(|| lacks("the pixel's real size", "--pixel-size and --length-unit"))?;
            let paganin = Paganin::new().delta_over_beta(ratio).energy_kev(energy).propagation_distance_m(distance);
            all = all.paganin(paganin.length_unit_m(unit.metres()));
        }
        if let Some(terms) = &self.beam_hardening {
            all = all.beam_hardening(terms.iter().copied());
        }
        Ok(all)
    }
}
