//! The geometry that a scan on disk shows.

use std::fmt;

use ndarray::{Array3, s};
use radonite_algorithms::calibration::{Calibrated, Calibrator, Parameter, Sampling};
use radonite_device::{Device, Error};
use radonite_geometry::{Beam, CircularScan, Numbers, Orbit, Scan};
use radonite_io::{Input, Overrides};
use radonite_preprocess::{Center, Corrections, find_center};
use serde_json::json;

use super::axis::search;
use super::inspection::sound_frames;
use crate::budget::default_budget;
use crate::check::left_out_warnings;
use crate::error::{Result, refuse};
use crate::read::{Reading, Source};
use crate::warning::Warning;

/// Above this share of the views' detail, what no volume explains is more than noise usually is.
const POOR_MATCH: f64 = 0.6;

/// The geometry that a scan's own projections show, with no marker in them. It displays as a table for people.
///
/// ```no_run
/// # use {radonite_device::Device, radonite_io::{IfExists, Input}, radonite_pipeline::Calibration};
/// let found = Calibration::builder(&Device::auto()?, &Input::open("scan.h5")?).per_view(true).run()?;
/// println!("{found}");
/// found.input().write_scan_file("calibrated.toml", IfExists::Refuse)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Calibration {
    input: Input,
    given: CircularScan,
    found: Calibrated,
    warnings: Vec<Warning>,
}

/// Settings for a [`Calibration`]. Made by [`Calibration::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct CalibrationBuilder {
    device: Device,
    input: Input,
    is_per_view: bool,
    memory: Option<usize>,
}

impl CalibrationBuilder {
    /// Also finds each view's own shift, along the rows and the columns.
    pub fn per_view(self, is_per_view: bool) -> Self {
        Self { is_per_view, ..self }
    }

    /// The bytes of host memory that it may use. With few, it stops at coarser pixels. Default: most of what is free.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Frames that do not belong play no part.
    pub fn run(&self) -> Result<Calibration> {
        self.run_while(&|| true)
    }

    /// [`Self::run`], which is cancelled once `goes_on` says no.
    #[doc(hidden)]
    pub fn run_while(&self, goes_on: &(dyn Fn() -> bool + Sync)) -> Result<Calibration> {
        let (device, memory) = (&self.device, self.memory.unwrap_or_else(default_budget));
        self.input.has_flats()?;
        let sound = sound_frames(device, &self.input)?;
        let Some(given) = sound.circular_scan() else {
            refuse!(
                "calibration needs a scan file's angles and distances, but vectors or matrices place this detector"
            );
        };
        let sampling = Sampling::new(device, given, &sound.view_numbers(), self.is_per_view, memory / 2)?;
        let (binned, projections) = read(device, &sound, &sampling, memory / 2)?;
        let of_seam = self.center_of_half_turn(&sound, memory / 2)?;
        let likely_center = of_seam
            .map(|found| found.column())
            .or_else(|| center_by_opposites(device, &binned, &projections, sampling.bin));
        let calibrator = Calibrator { device, given, sampling: &sampling, likely_center, goes_on };
        let mut found = calibrator.run(projections)?;
        of_seam.into_iter().for_each(|center| prefer_if_surer(&mut found, center));
        found.scan = rounded(found.scan, given);

        let mut input = self.input.clone();
        input.set_calibrated(found.scan.clone())?;
        let warnings = left_out_warnings(sound.left_out()).into_iter().chain(doubts(&found, given)).collect();
        Ok(Calibration { input, given: given.clone(), found, warnings })
    }

    /// Half a turn of a parallel beam shows its centre mostly where its ends meet, which is best seen in the finest pixels.
    fn center_of_half_turn(&self, input: &Input, memory: usize) -> Result<Option<Center>> {
        let scan = input.scan()?;
        let is_half_turn = scan.beam() == Beam::Parallel && Orbit::fit(&scan).overlap(&scan).is_none();
        let found = (is_half_turn && !self.is_per_view).then(|| search(&self.device, input, memory).ok()).flatten();
        Ok(found.map(|(center, _)| center).filter(|center| center.doubt().is_none()))
    }
}

fn read(device: &Device, input: &Input, sampling: &Sampling, memory: usize) -> Result<(Scan, Array3<f32>)> {
    let views = Some(Numbers::of(sampling.views.iter().copied()));
    let chosen = input.clone().with(&Overrides { views, ..Overrides::default() })?;
    let reading = Reading { corrections: Corrections::new().bin(sampling.bin), ..Reading::plain(0..input.shape()[1]) };
    let source = Source::open(&chosen, reading, device, memory)?;
    let plan = source.plan(device)?;
    let [views, rows, _] = plan.scan().shape();
    Ok((plan.scan().clone(), source.gather(device, &plan, [0..views, 0..rows])?.0))
}

/// It also finds an axis at the detector's edge, where a reconstruction would explain anything.
fn center_by_opposites(device: &Device, scan: &Scan, projections: &Array3<f32>, [_, bin]: [usize; 2]) -> Option<f64> {
    let read = |view, rows| Ok::<_, Error>(projections.slice(s![view, rows, ..]).to_owned());
    let found =
        find_center(&device.cpu_with_budget(usize::MAX), scan, read).ok().filter(|found| found.doubt().is_none())?;
    Some((found.column() + 0.5) * bin as f64 - 0.5)
}

fn prefer_if_surer(found: &mut Calibrated, center: Center) {
    let own = &mut found.findings[0];
    if own.found.is_none_or(|[_, error]| error > center.error_columns().max(0.1)) {
        own.found = Some([center.column(), center.error_columns().max(0.1)]);
        found.scan.center = Some(center.column());
    }
}

/// Without digits that mean nothing, so that the scan file can be read.
fn rounded(mut scan: CircularScan, given: &CircularScan) -> CircularScan {
    let round = |value: f64, parts: f64| (value * parts).round() / parts + 0.0;
    for parameter in Parameter::ALL {
        if parameter.of(&scan) != parameter.of(given) {
            scan = parameter.with(&scan, round(parameter.of(&scan), 1e4));
        }
    }
    for (list, before) in
        [(&mut scan.center_shifts, &given.center_shifts), (&mut scan.central_row_shifts, &given.central_row_shifts)]
    {
        if list != before {
            list.iter_mut().flatten().for_each(|shift| *shift = round(*shift, 1e3));
        }
    }
    scan
}

fn doubts(found: &Calibrated, given: &CircularScan) -> impl Iterator<Item = Warning> + use<> {
    let remedy = if found.shifts.is_none() {
        format!(", or give {}", radonite_geometry::Setting("per_view"))
    } else {
        String::new()
    };
    let poor = format!(
        "the views still agree poorly: no volume explains {:.0}% of their detail; check the angles and the distances{remedy}",
        100.0 * found.mismatch[1]
    );
    let no_center = found.findings[0].found.is_none() && found.shifts.is_none();
    let transposed = "the sample has air above and below it but leaves the frames at a side; if the axis runs along the rows, \
        as in many tilt series, the result is wrong: give `transpose` in a scan file";
    let has_moved = |parameter: Parameter| {
        let change = (parameter.of(&found.scan) - parameter.of(given)).abs();
        change > if parameter == Parameter::CentralRow { 2.0 } else { 0.3 }
    };
    let is_in_vain = found.mismatch[1] > 0.97 * found.mismatch[0] && Parameter::ALL[1..].iter().copied().any(has_moved);
    let in_vain = "the views agree hardly better with the pose that was found, which may only make up for wrong angles or distances";
    let doubts = [
        is_in_vain.then(|| Warning::data("calibration-no-gain", in_vain.into())),
        found.seems_transposed.then(|| Warning::data("axis-along-rows", transposed.into())),
        (found.mismatch[1] > POOR_MATCH).then(|| Warning::data("calibration-poor", poor)),
        no_center.then(|| {
            Warning::data("center-not-fixed", "the data does not fix the centre; check it with a sweep".into())
        }),
    ];
    doubts.into_iter().flatten()
}

impl Calibration {
    /// Starts one on the geometry that the input states.
    pub fn builder(device: &Device, input: &Input) -> CalibrationBuilder {
        CalibrationBuilder { device: device.clone(), input: input.clone(), is_per_view: false, memory: None }
    }

    /// The input with the geometry that was found. It keeps the values that the data agrees with, or does not fix.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The value that the data shows and its standard error, for `center`, `central_row`, `detector_roll`,
    /// `detector_yaw` or `tilt`, in pixels or degrees. `None` if the data does not fix it.
    pub fn found(&self, name: &str) -> Option<[f64; 2]> {
        self.found.findings.iter().find(|finding| finding.parameter.name() == name)?.found
    }

    /// Whether the scan turns the other way than was stated. `None` if the data does not show that.
    pub fn is_reversed(&self) -> Option<bool> {
        self.found.is_reversed
    }

    /// What may spoil the result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// All of it but the warnings, for programs.
    #[doc(hidden)]
    pub fn json(&self) -> serde_json::Value {
        let Calibrated { scan, shifts, mismatch: [before, after], .. } = &self.found;
        let mut all = json!({
            "reversed": self.is_reversed(),
            "rise_per_turn": scan.rise_per_turn,
            "shifts_rms": shifts.map(|shifts| shifts.size),
            "mismatch": { "before": before, "after": after },
        });
        for parameter in Parameter::ALL {
            all[parameter.name()] = parameter.of(scan).into();
            all["errors"][parameter.name()] = self.found(parameter.name()).map(|[_, error]| error).into();
        }
        all
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for parameter in Parameter::ALL {
            let (name, was, is) = (parameter.name(), parameter.of(&self.given), parameter.of(&self.found.scan));
            let unit = if matches!(parameter, Parameter::Center | Parameter::CentralRow) { "" } else { "°" };
            let Some([value, error]) = self.found(name) else {
                let verdict =
                    if is == was { "left alone".into() } else { format!("a rough guess, and was {was:.2}{unit}") };
                writeln!(f, "{name:<15}{is:.2}{unit}, {verdict}: the data does not fix it")?;
                continue;
            };
            let digits = (1.0 - error.log10().floor()).clamp(0.0, 4.0) as usize;
            let verdict = if is == was { "so it stays" } else { "and was" };
            writeln!(f, "{name:<15}{value:.digits$}{unit} ± {error:.digits$}, {verdict} {was:.2}{unit}")?;
        }
        let direction = match self.is_reversed() {
            None => "left alone: the data does not fix it",
            Some(true) => "reversed",
            Some(false) => "as stated",
        };
        writeln!(f, "{:<15}{direction}", "rotation")?;
        if self.found.scan.rise_per_turn != self.given.rise_per_turn {
            writeln!(
                f,
                "{:<15}{}, and was {}",
                "rise_per_turn", self.found.scan.rise_per_turn, self.given.rise_per_turn
            )?;
        }
        if let Some(shifts) = self.found.shifts {
            let ([rows, columns], change) = (shifts.size, shifts.last_change[0].max(shifts.last_change[1]));
            writeln!(
                f,
                "{:<15}{columns:.2} columns and {rows:.2} rows RMS; the last round moved them by {change:.2}",
                "shifts"
            )?;
        }
        let [before, after] = self.found.mismatch.map(|share| 100.0 * share);
        write!(f, "{:<15}{after:.0}% of the views' detail, and was {before:.0}%", "mismatch")
    }
}
