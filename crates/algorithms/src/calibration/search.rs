//! What Newton's steps cannot reach: a centre or a tilt that is far off, and the direction of rotation.

use radonite_device::{Error, Result};
use radonite_geometry::{Beam, CircularScan, Orbit};

use super::fit::fit;
use super::level::Level;
use super::parameter::{FEWEST_ROWS, LEAST_CONE_TILT};
use super::{Calibrator, Parameter};

/// The search takes the coarsest level with this many columns.
pub(super) const COLUMNS: usize = 28;

/// Another geometry must leave less than this share of the mismatch to be taken.
const CLEARLY_LESS: f64 = 0.85;

const TILTS: [f64; 12] = [-60.0, -50.0, -40.0, -30.0, -20.0, -10.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0];

/// A geometry near enough to the true one to be refined.
pub(super) fn start(calibrator: &Calibrator<'_>, level: &Level<'_>) -> Result<CircularScan> {
    let given = calibrator.given;
    let scan = calibrator.likely_center.map_or_else(|| given.clone(), |column| given.clone().center(column));
    let mut best = (level.mismatch(&scan)?, scan);
    let centers = |scan: &CircularScan| -> Vec<CircularScan> {
        // Further out, few rays are measured twice, and anything would fit.
        let (middle, reach) = (given.detector.middle()[1], (level.measured.shape()[2] / 4) as i32);
        let steps = (-reach..=reach).filter(|_| calibrator.likely_center.is_none());
        steps.map(|step| scan.clone().center(middle + f64::from(step) * level.bin[1] as f64)).collect()
    };
    let trials = centers(&best.1);
    improve(level, &mut best, trials)?;
    // A cone that turns the other way would otherwise pass for a tilted one.
    let mut trials: Vec<_> = (given.beam == Beam::Cone).then(|| best.1.clone().reversed()).into_iter().collect();
    if given.rise_per_turn != 0.0 {
        let falling = trials.iter().chain([&best.1]).map(|scan| scan.clone().rise_per_turn(-scan.rise_per_turn));
        trials.extend(falling.collect::<Vec<_>>());
    }
    improve(level, &mut best, trials)?;
    let trials = tilts(&best.1)?;
    if improve(level, &mut best, trials)? {
        let trials = centers(&best.1);
        improve(level, &mut best, trials)?;
    }
    Ok(best.1)
}

/// The laminographies that a full turn might be.
fn tilts(scan: &CircularScan) -> Result<Vec<CircularScan>> {
    let built = scan.build()?;
    if scan.rise_per_turn != 0.0 || scan.detector.shape[0] < FEWEST_ROWS || Orbit::fit(&built).overlap(&built).is_none()
    {
        return Ok(Vec::new());
    }
    // A parallel beam with the other tilt and the other direction sees a mirror image, so one of them must be trusted.
    let (own, is_cone) = (Parameter::Tilt.of(scan), scan.beam == Beam::Cone);
    let tilts =
        TILTS.into_iter().filter(|&tilt| if is_cone { tilt.abs() > LEAST_CONE_TILT } else { tilt * own >= 0.0 });
    let tilted: Vec<_> = tilts.map(|tilt| Parameter::Tilt.with(scan, tilt)).collect();
    let reversed = tilted.iter().filter(|_| is_cone || own != 0.0).map(|scan| scan.clone().reversed());
    Ok(reversed.chain(tilted.iter().cloned()).collect())
}

/// Takes the best of the trials if it is clearly better, and says whether it was. One that cannot be is passed over.
fn improve(level: &Level<'_>, best: &mut (f64, CircularScan), trials: Vec<CircularScan>) -> Result<bool> {
    let (mut limit, mut has_improved) = (CLEARLY_LESS * best.0, false);
    for trial in trials {
        match level.mismatch(&trial) {
            Ok(mismatch) if mismatch < limit => (*best, limit, has_improved) = ((mismatch, trial), mismatch, true),
            Ok(_) | Err(Error::Invalid(_) | Error::Geometry(_) | Error::OutsideBeam) => {}
            Err(other) => return Err(other),
        }
    }
    Ok(has_improved)
}

/// Fits the scan as it turns and the other way, and keeps the better. It says whether that is the given scan reversed, if
/// the two differ clearly.
pub(super) fn settle_direction(
    level: &Level<'_>,
    given: &CircularScan,
    scan: &mut CircularScan,
) -> Result<Option<bool>> {
    if scan.beam == Beam::Parallel && given.tilt.to_degrees() == 0.0 {
        return Ok(None);
    }
    let fitted = |mut scan: CircularScan| -> Result<(f64, CircularScan)> {
        fit(level, &scan.clone(), &mut scan, &[], false)?;
        Ok((level.mismatch(&scan)?, scan))
    };
    let own = fitted(scan.clone())?;
    let other = match fitted(scan.clone().reversed()) {
        // Steps in the wrong direction may lead anywhere.
        Err(Error::Invalid(_) | Error::Geometry(_) | Error::OutsideBeam) => {
            (level.mismatch(&scan.clone().reversed())?, scan.clone().reversed())
        }
        other => other?,
    };
    let is_clear = own.0.min(other.0) < CLEARLY_LESS * own.0.max(other.0);
    *scan = if is_clear && other.0 < own.0 { other.1 } else { own.1 };
    let is_reversed = scan.angles.iter().zip(&given.angles).any(|(own, given)| own.to_radians() != given.to_radians());
    Ok((is_clear || is_reversed).then_some(is_reversed))
}
