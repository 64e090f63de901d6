//! Shares each line through the object among the views that measure it.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use radonite_device::{Error, Result, named_variants};
use radonite_geometry::{Beam, Coverage, Orbit, Overlap, Scan, WIDEST_GAP_IN_A_TURN, Warning};
use rayon::prelude::*;

/// Recorded angles are rounded, so an arc may fall this many radians short without a warning.
const ARC_TOLERANCE: f64 = 0.002;

/// With the axis in an outer third of the detector, a longer arc than this was meant as a half acquisition.
const LONGEST_SHORT_SCAN: f64 = 0.7 * TAU;

/// A blend over fewer columns than this on each side of the axis aliases, unless they lie evenly about it.
const NARROW_OVERLAP_COLUMNS: f64 = 8.0;

/// Whether a full turn is taken as a half acquisition: one whose detector reaches further on one side of the axis, so
/// that the band about the axis, which it measures twice, must be blended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HalfAcquisition {
    /// When the axis is more than 2% of the detector's width, and two columns, off its middle.
    #[default]
    Auto,
    /// Always. A scan of less than a full turn is then an error, unless the axis lies in an outer third of the detector
    /// and no more than 45° are missing.
    On,
    /// Never. Values are then right only within the band.
    Off,
}

named_variants!(HalfAcquisition, "half acquisition": Auto "auto", On "on", Off "off");

pub(crate) struct Redundancy {
    pub(crate) coverage: Coverage,
    pub(crate) is_full_turn: bool,
    sharing: Sharing,
    /// The columns by which filtering moves every row, so that a narrow overlap lies evenly about the axis.
    pub(crate) evening_shift: f64,
    /// The columns of an overlap that is too narrow all the same.
    too_narrow: Option<f64>,
}

enum Sharing {
    /// The same share for every ray.
    Even(f64),
    /// Parker's weights over an arc with this start and length.
    ShortScan(f64, f64),
    /// A full turn on a detector that reaches further on one side.
    Offset(Overlap),
}

impl Redundancy {
    pub(crate) fn new(scan: &Scan, orbit: &Orbit, half_acquisition: HalfAcquisition) -> Result<Self> {
        let turn = Coverage::new(&orbit.angles, TAU);
        let is_full_turn = turn.arc.is_none();
        let columns = scan.shape()[2] as f64;
        let offset = match half_acquisition {
            // In a laminography no view makes up for what the opposite one lacks, so blending is a last resort.
            HalfAcquisition::Auto if orbit.is_laminography(scan) => orbit.overlap(scan).filter(Overlap::is_one_sided),
            HalfAcquisition::Auto => orbit.overlap(scan).filter(|overlap| overlap.is_offset(scan.shape()[2])),
            HalfAcquisition::On => {
                let short = || Error::Invalid("a half acquisition needs views over a full turn".into());
                Some(orbit.overlap(scan).ok_or_else(short)?)
            }
            HalfAcquisition::Off => None,
        };
        let (coverage, sharing) = match (offset, scan.beam(), turn.arc) {
            (Some(overlap), ..) if overlap.near <= 0.0 => {
                return Err(Error::Invalid(format!(
                    "the axis of rotation (center) is off the detector, at column {:.1} of {columns}, so no ray passes \
                     through the middle of the object",
                    overlap.offset_columns + (columns - 1.0) / 2.0
                )));
            }
            (Some(overlap), ..) => {
                (Coverage::bridging(&orbit.angles, TAU, WIDEST_GAP_IN_A_TURN), Sharing::Offset(overlap))
            }
            (None, Beam::Parallel, None) if orbit.is_laminography(scan) => (turn, Sharing::Even(0.5)),
            (None, Beam::Parallel, _) => (Coverage::new(&orbit.angles, PI), Sharing::Even(1.0)),
            (None, Beam::Cone, None) => (turn, Sharing::Even(0.5)),
            (None, Beam::Cone, Some((start, length))) => (turn, Sharing::ShortScan(start, length)),
        };
        Ok(Self { coverage, is_full_turn, sharing, evening_shift: 0.0, too_narrow: None })
    }

    /// Keeps a blend within the overlap of every row, when the axis wanders this many columns among them.
    pub(crate) fn fit_overlap(&mut self, scan: &Scan, orbit: &Orbit, wander: f64) {
        /// An evened overlap of this many columns leaves under 5% of error at the axis.
        const FEWEST_EVENED_COLUMNS: f64 = 2.75;
        let Sharing::Offset(overlap) = &mut self.sharing else { return };
        let near_columns = overlap.near_columns(scan.shape()[2]);
        overlap.near *= (1.0 - wander / near_columns).max(0.1);
        if !overlap.is_one_sided() || near_columns - wander >= NARROW_OVERLAP_COLUMNS {
            return;
        }
        let first_ray = |view| orbit.lateral_of_column(scan, view, 0.0);
        let is_steady = |view| (first_ray(view) - first_ray(&scan.views()[0])).abs() < 1e-3 * overlap.near;
        let past_half_column = overlap.offset_columns - (2.0 * overlap.offset_columns).round() / 2.0;
        if wander > 0.0 || !scan.views().iter().all(is_steady) {
            self.too_narrow = Some((near_columns - wander).max(0.0));
        } else if past_half_column.abs() > 1e-3 {
            self.evening_shift = past_half_column;
            self.too_narrow = Some(near_columns).filter(|&columns| columns < FEWEST_EVENED_COLUMNS);
        }
    }

    /// The factor common to all rays.
    pub(crate) fn even_share(&self) -> f64 {
        if let Sharing::Even(share) = self.sharing { share } else { 1.0 }
    }

    /// Each ray's own factor, `[view][column]`, where rays differ.
    pub(crate) fn shares(&self, scan: &Scan, orbit: &Orbit) -> Option<Vec<f32>> {
        let [views, _, columns] = scan.shape();
        let table = |share: &(dyn Fn(f64, f64) -> f64 + Sync)| {
            let entry = |(view, column): (usize, usize)| {
                share(orbit.angles[view], orbit.lateral_of_column(scan, &scan.views()[view], column as f64)) as f32
            };
            Some((0..views * columns).into_par_iter().map(|at| entry((at / columns, at % columns))).collect())
        };
        match self.sharing {
            Sharing::Even(_) => None,
            Sharing::ShortScan(start, length) => {
                table(&|angle, fan| parker((angle - start).rem_euclid(TAU), fan, length))
            }
            Sharing::Offset(overlap) if self.evening_shift != 0.0 => {
                let mut shares = table(&|_, lateral| smooth_rise(lateral * overlap.far.signum() / overlap.near))?;
                shares.chunks_mut(columns).for_each(|row| undo_interpolation(row, self.evening_shift as f32));
                Some(shares)
            }
            Sharing::Offset(overlap) => table(&|_, lateral| blend(lateral, overlap)),
        }
    }

    /// Columns to add before and after the detector: filtering spreads the blended rows past their short end.
    pub(crate) fn margins(&self) -> [usize; 2] {
        let Sharing::Offset(overlap) = self.sharing else { return [0; 2] };
        [-1.0, 1.0].map(|side| (2.0 * side * overlap.offset_columns).ceil() as usize)
    }

    pub(crate) fn warnings(&self, scan: &Scan, orbit: &Orbit) -> impl Iterator<Item = Warning> {
        let fan_angle = || {
            let edge = |column: usize| orbit.lateral_of_column(scan, &scan.views()[0], column as f64).abs();
            2.0 * edge(0).min(edge(scan.shape()[2] - 1))
        };
        let needed = if scan.beam() == Beam::Cone { PI + fan_angle() } else { PI };
        let short = self.coverage.arc.filter(|&(_, covered)| covered < needed - ARC_TOLERANCE);
        let short = short.map(|(_, covered)| Warning::short_arc(covered, needed));
        let is_one_sided = || orbit.reach(scan).is_some_and(|reach| reach.is_one_sided());
        let open_turn = Coverage::bridging(&orbit.angles, TAU, WIDEST_GAP_IN_A_TURN).arc;
        let open_turn = open_turn
            .filter(|&(_, covered)| covered > LONGEST_SHORT_SCAN && is_one_sided() || orbit.is_laminography(scan));
        let short = open_turn.map(|(_, covered)| Warning::short_arc(covered, TAU)).or(short);
        let gap = self.coverage.bridged_gap.filter(|_| !scan.warnings().contains(&Warning::AnglesAllAlike));
        [short, gap.map(Warning::gap_in_angles), self.too_narrow.map(Warning::narrow_overlap)].into_iter().flatten()
    }
}

/// Rises smoothly from 0 to 1 as `x` does, so that `rise(x) + rise(1 − x) = 1`.
fn rise(x: f64) -> f64 {
    (FRAC_PI_2 * x.clamp(0.0, 1.0)).sin().powi(2)
}

/// Rises from 0 to 1 as `x` goes from −1 to 1, with a bell for its slope, which holds almost no high frequencies.
fn smooth_rise(x: f64) -> f64 {
    const STEEPNESS: f64 = 2.2;
    const TERMS: u8 = 30;
    // The error function's series.
    let integral = |end: f64| {
        let (mut term, mut sum) = (end, 0.0);
        for index in (0..TERMS).map(f64::from) {
            sum += term / (2.0 * index + 1.0);
            term *= -end * end / (index + 1.0);
        }
        sum
    };
    if x.abs() >= 1.0 { x.signum().max(0.0) } else { 0.5 + 0.5 * integral(STEEPNESS * x) / integral(STEEPNESS) }
}

/// Shares are read `shift` columns before each pixel. This makes the table whose readings are the given ones.
fn undo_interpolation(shares: &mut [f32], shift: f32) {
    let (count, part) = (shares.len(), shift.abs());
    let place = |step: usize| if shift > 0.0 { step } else { count - 1 - step };
    for step in 1..count {
        shares[place(step)] = (shares[place(step)] - part * shares[place(step - 1)]) / (1.0 - part);
    }
}

/// The ray at `(angle, fan)` is measured again at `(angle + π + 2 fan, −fan)`, if the arc reaches that far.
fn parker(angle: f64, fan: f64, arc: f64) -> f64 {
    let taper = |from_end: f64, width: f64| if from_end < width { rise(from_end / width) } else { 1.0 };
    taper(angle, arc - PI - 2.0 * fan) * taper(arc - angle, arc - PI + 2.0 * fan)
}

/// One half about the axis, falling to 0 at the detector's short end and rising to 1 opposite it.
fn blend(lateral: f64, overlap @ Overlap { near, far, .. }: Overlap) -> f64 {
    if overlap.is_one_sided() {
        // One slope across a narrow overlap bends least, and the ramp magnifies every bend.
        return rise(0.5 + 0.5 * lateral * far.signum() / near);
    }
    let width = (far.abs() - near).max(1e-9 * near);
    0.5 + 0.5 * (lateral * far).signum() * rise((lateral.abs() - near + width) / width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parker_weights_of_a_line_sum_to_one() {
        for arc in [170f64, 185.0, 200.0, 270.0, 345.0].map(f64::to_radians) {
            for (step, fan) in (1..100).flat_map(|step| [-0.17, -0.02, 0.0, 0.1].map(|fan| (step, fan))) {
                let angle = arc * f64::from(step) / 100.0;
                let again = (angle + PI + 2.0 * fan).rem_euclid(TAU);
                let total = parker(angle, fan, arc) + if again < arc { parker(again, -fan, arc) } else { 0.0 };
                assert!((total - 1.0).abs() < 1e-12, "arc {arc}, angle {angle}, fan {fan}: {total}");
            }
        }
    }
}
