//! What a file says beside its geometry, or says in a way that the data must confirm.

use radonite_geometry::{Beam, Grid, Orbit, Scan, Setting, Vector};

use super::{CenterOrigin, Input};
use crate::error::{Result, refuse};
use crate::setup::Trajectory;
use crate::{LengthUnit, Warning, scan_file};

#[doc(hidden)]
impl Input {
    /// Whether an instrument placed the axis, and neither a person nor the data has yet.
    pub fn center_is_hint(&self) -> bool {
        let is_stated = matches!(self.center_origin(), CenterOrigin::Stated(_));
        is_stated && self.contents.format != scan_file::FORMAT && self.overrides.center.is_none()
    }

    /// The other column that the file's axis may mean.
    pub fn other_center(&self) -> Option<f64> {
        self.warnings().iter().find_map(|warning| match warning {
            Warning::CenterAmbiguous { other, .. } => Some(*other),
            _ => None,
        })
    }

    pub fn confirm_center(&mut self) {
        self.contents
            .warnings
            .retain(|warning| !matches!(warning, Warning::NoCenter | Warning::CenterAmbiguous { .. }));
    }

    /// For each view in use, the shifts that the file lists and that the frames have not been checked for.
    pub fn unchecked_shifts(&self) -> Option<Vec<f64>> {
        Some(self.of_chosen_views(self.contents.listed_shifts.as_ref()?))
    }

    /// Takes the axis to move by this many times the listed shifts.
    pub fn confirm_shifts(&mut self, factor: f64) -> Result<()> {
        let Some(listed) = self.contents.listed_shifts.take() else { return Ok(()) };
        self.contents.warnings.retain(|warning| *warning != Warning::ShiftsUnchecked);
        let shifts = (factor != 0.0).then(|| listed.iter().map(|shift| factor * shift).collect());
        self.change("center", |circle| circle.center_shifts = shifts)
    }

    /// The scan without its shifts, and the `[rows, columns]` by which the axis lies past its place in each view.
    pub fn steady_scan(&self) -> Result<(Scan, Option<Vec<[f64; 2]>>)> {
        let Some(mut circle) = self.circle().cloned() else { return Ok((self.scan()?, None)) };
        let lists = [circle.central_row_shifts.take(), circle.center_shifts.take()];
        let of_view = |view: usize| lists.each_ref().map(|list| list.as_ref().map_or(0.0, |list| list[view]));
        let shifts = lists.iter().any(Option::is_some).then(|| self.view_numbers().into_iter().map(of_view).collect());
        Ok((self.scan_of(&Trajectory::Circular(circle))?, shifts))
    }

    /// The beam in each view in use, as a share of that in the flats.
    pub fn monitor(&self) -> Option<Vec<f64>> {
        Some(self.of_chosen_views(self.contents.measurement.as_ref()?.monitor.as_ref()?))
    }

    /// The vendor's terms against beam hardening.
    pub fn vendor_hardening(&self) -> Result<&[f32]> {
        match &self.contents.beam_hardening {
            Some(terms) => Ok(terms),
            None => refuse!(
                &self.path,
                "has no terms for {}; give {}",
                Setting("vendor_hardening"),
                Setting("beam_hardening")
            ),
        }
    }

    /// A pixel's size at the sample in metres, if the file states it and its geometry still counts in pixels.
    pub fn unused_pixel_m(&self) -> Option<f64> {
        self.contents
            .unused_pixel_m
            .filter(|_| self.overrides.pixel_size.is_none() && self.contents.length_unit.is_none())
    }

    /// The metres in one unit of the scan's lengths.
    pub fn unit_m(&self) -> Option<f64> {
        self.length_unit().map(LengthUnit::metres).or(self.unused_pixel_m())
    }
}

/// A calibration may leave the origin anywhere, and the default grid with it.
pub(super) fn missed_orbit(scan: &Scan, grid: &Grid) -> Option<Warning> {
    /// Of the grid's side.
    const HARMLESS_SHARE: f64 = 0.1;
    let (orbit, views) = (Orbit::fit(scan), scan.views());
    let turned = |view: usize| (orbit.angles[view] - orbit.angles[0]).cos();
    // Too short an arc fixes no centre.
    (0..views.len()).find(|&view| turned(view) < 0.0)?;
    // Where the rays to the detectors' middles pass the axis.
    let height = |view: &radonite_geometry::View| {
        let ray = view.ray(scan.beam(), view.detector);
        let flat = orbit.flatten(ray);
        orbit.axis.dot(&(view.detector + ray * flat.dot(&(orbit.center - view.detector)) / flat.norm_squared()))
    };
    let mean_height = views.iter().map(height).sum::<f64>() / views.len() as f64;
    let center: Vector = orbit.flatten(orbit.center) + mean_height * orbit.axis;
    let side = |axis: usize| grid.shape()[axis] as f64 * grid.voxel_size()[axis];
    // A cone's detector may well sit above or below the source's plane.
    let harmless_rise = side(0) * if scan.beam() == Beam::Cone { 0.5 } else { 0.25 };
    let is_far = orbit.flatten(center).norm() > HARMLESS_SHARE * side(2) || mean_height.abs() > harmless_rise;
    is_far.then(|| Warning::GridMissesOrbit { center_xyz: center.into() })
}
