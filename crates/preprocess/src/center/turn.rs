//! Which views of a scan see the same rays from opposite sides.
//!
//! The ray at the fan angle γ of the view at β has the direction β − γ. It is measured again, backwards, at −γ in the
//! view at β + π − 2γ. A parallel beam has γ = 0.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use radonite_device::Result;
use radonite_geometry::{Beam, Coverage, Orbit, Scan, Vector, WIDEST_GAP_IN_A_TURN};

use crate::error::refuse;

const MOST_VIEWS: usize = 360;
const MOST_DIRECTIONS: usize = 48;
const FEWEST_COLUMNS: usize = 16;
const FEWEST_ROWS_FOR_ROLL: usize = 16;
/// Radians within which two views count as one.
const SAME_ANGLE: f64 = 1e-6;
/// How far short of half a turn the views may end.
const WIDEST_SEAM_DEGREES: f64 = 10.0;
/// Opposite rays of a cone differ away from the sources' plane, and only a full turn averages that out.
const SHORT_SCAN_CONE_DEGREES: f64 = 2.0;

#[derive(Clone)]
pub(super) struct Turn {
    /// The angle and number of each distinct view, by rising angle.
    pub(super) all_views: Vec<(f64, usize)>,
    /// Those of them that are compared.
    pub(super) views: Vec<(f64, usize)>,
    /// The directions of the rays to compare.
    pub(super) directions: Vec<f64>,
    pub(super) is_full: bool,
    /// Whether the views come near enough to a full turn for a half acquisition.
    pub(super) may_be_offset: bool,
    /// By how many radians the views fall short of half a turn, where that leaves no ray measured twice.
    pub(super) seam: f64,
    /// The rows to read.
    pub(super) rows: Range<usize>,
    pub(super) columns: usize,
    pub(super) central_row: f64,
    /// The size of a column over that of a row.
    pub(super) aspect: f64,
    /// The roll that the scan was given, in radians.
    pub(super) given_roll: f64,
    pub(super) may_fit_roll: bool,
    /// From the source to the detector; infinite for a parallel beam.
    distance_columns: f64,
    /// Of a curved detector.
    radius_columns: Option<f64>,
}

/// The `[column, row]` at which every view sees the origin.
pub(super) fn origin_pixel(scan: &Scan) -> Result<[f64; 2]> {
    let places = scan.views().iter().map(|view| scan.locate(view, Vector::zeros()));
    let [column, row, _] = scan.locate(&scan.views()[0], Vector::zeros());
    let distances = places.map(|at| (at[0] - column).hypot(at[1] - row));
    if let Some((view, distance)) = distances.enumerate().find(|(_, distance)| distance.is_nan() || *distance > 0.05) {
        refuse!(
            "only a circular scan has one centre, but view {view} sees the origin {distance:.2} pixels from view 0 (calibration takes helices and shifts)"
        );
    }
    Ok([column, row])
}

impl Turn {
    pub(super) fn new(scan: &Scan) -> Result<Self> {
        Self::turning(scan, 1.0)
    }

    /// With a `direction` of −1, the scan turns the other way.
    pub(super) fn turning(scan: &Scan, direction: f64) -> Result<Self> {
        let ([count, rows, columns], view, orbit) = (scan.shape(), &scan.views()[0], Orbit::fit(scan));
        let [_, central_row] = origin_pixel(scan)?;
        if columns < FEWEST_COLUMNS {
            refuse!("finding the centre needs at least {FEWEST_COLUMNS} columns, but the scan has {columns}");
        }
        let (normal, up) = (view.normal(scan.beam()), orbit.axis * orbit.axis.dot(&view.v).signum());
        if up.dot(&view.v.normalize()) < 0.9 || up.dot(&view.ray(scan.beam(), Vector::zeros()).normalize()).abs() > 0.05
        {
            refuse!("finding the centre needs an axis that runs along the detector's columns, square to the beam");
        }
        let distance =
            if scan.beam() == Beam::Cone { normal.dot(&(view.detector - view.source)) } else { f64::INFINITY };
        let handedness = direction * orbit.axis.dot(&view.u.cross(&normal)).signum();
        let angles: Vec<f64> = orbit.angles.iter().map(|angle| angle * handedness).collect();
        let arc = Coverage::new(&angles, TAU).arc;
        let start = arc.map_or(angles[0], |(start, _)| start);
        let mut views: Vec<_> = angles.iter().map(|angle| (angle - start).rem_euclid(TAU)).zip(0..count).collect();
        views.sort_by(|a, b| a.0.total_cmp(&b.0));
        views.dedup_by(|later, earlier| later.0 - earlier.0 < SAME_ANGLE);
        if views.len() < 4 {
            refuse!("finding the centre needs at least 4 different angles, but the scan has {}", views.len());
        }

        let is_short_cone = arc.is_some() && scan.beam() == Beam::Cone;
        let reach = if is_short_cone { distance / view.v.norm() * SHORT_SCAN_CONE_DEGREES.to_radians() } else { 1e9 };
        let nearest = |row: f64| (row.round() as usize).min(rows - 1);
        let mut turn = Self {
            all_views: views.clone(),
            views,
            directions: Vec::new(),
            is_full: arc.is_none(),
            may_be_offset: Coverage::bridging(&angles, TAU, WIDEST_GAP_IN_A_TURN).arc.is_none(),
            seam: 0.0,
            rows: nearest(central_row - reach)..nearest(central_row + reach) + 1,
            columns,
            central_row,
            aspect: view.u.norm() / view.v.norm(),
            given_roll: up.dot(&view.u.normalize()).asin(),
            may_fit_roll: rows >= FEWEST_ROWS_FOR_ROLL && !is_short_cone,
            distance_columns: distance / view.u.norm(),
            radius_columns: view.radius.map(|radius| radius / view.u.norm()),
        };
        turn.choose_views()?;
        Ok(turn)
    }

    /// The same without this many views at each end, if what is left will do.
    pub(super) fn trimmed(&self, count: usize) -> Option<Self> {
        let views =
            self.all_views.get(count..self.all_views.len().checked_sub(count)?).filter(|views| views.len() >= 4)?;
        let mut turn = Self { all_views: views.into(), views: views.into(), ..self.clone() };
        turn.choose_views().ok().map(|()| turn)
    }

    /// The same seam, with one view made up at each of these angles.
    pub(super) fn of_two_ends(&self, angles: [f64; 2]) -> Self {
        Self { views: angles.into_iter().zip(0..).collect(), may_fit_roll: false, ..self.clone() }
    }

    pub(super) fn fan_angle(&self, columns_from_axis: f64) -> f64 {
        let Some(radius) = self.radius_columns else { return (columns_from_axis / self.distance_columns).atan() };
        let (sin, cos) = (columns_from_axis / radius).sin_cos();
        (radius * sin).atan2(self.distance_columns - radius * (1.0 - cos))
    }

    fn widest_fan_angle(&self) -> f64 {
        self.fan_angle(self.columns as f64 / 2.0)
    }

    fn choose_views(&mut self) -> Result<()> {
        let (count, fan) = (self.views.len(), self.widest_fan_angle());
        let (first, last) = (self.views[0].0, self.views[count - 1].0);
        let place = |angle: f64| self.views.partition_point(|view| view.0 < angle);
        let shortfall = PI - (last - first);
        let mut is_needed = vec![false; count];
        if !self.is_full && shortfall > fan - SAME_ANGLE {
            if shortfall > WIDEST_SEAM_DEGREES.to_radians() * 1.001 {
                let span = (last - first).to_degrees();
                refuse!("finding the centre needs views from opposite sides, but these span only {span:.1}°");
            }
            // Each end is continued to the middle of the seam, from a view about as far inside it as the seam is wide.
            let inner = [place(first + 0.7 * shortfall).max(1), place(last - 0.7 * shortfall).saturating_sub(1)];
            [0, inner[0], inner[1], count - 1].into_iter().for_each(|view| is_needed[view] = true);
            (self.seam, self.directions) = (shortfall.max(SAME_ANGLE), vec![first - shortfall / 2.0]);
        } else {
            let span = if self.is_full { PI } else { (2.0 * fan - shortfall).min(PI) };
            let directions = ((span / (last - first) * count as f64).ceil() as usize).clamp(1, MOST_DIRECTIONS);
            let direction = |index: usize| first - fan + span * (index as f64 + 0.5) / directions as f64;
            self.directions = (0..directions).map(direction).collect();
            let turns: &[f64] = if self.is_full { &[-TAU, 0.0, TAU] } else { &[0.0] };
            let sides = self.directions.iter().flat_map(|direction| [*direction, direction + PI]);
            for side in sides.flat_map(|side| turns.iter().map(move |turn| side + turn)) {
                is_needed[place(side - fan).saturating_sub(1)..count.min(place(side + fan) + 1)].fill(true);
            }
        }
        let needed: Vec<_> =
            self.views.iter().zip(is_needed).filter(|(_, needed)| *needed).map(|(view, _)| *view).collect();
        let kept = needed.len().min(MOST_VIEWS);
        self.views = (0..kept).map(|index| needed[index * (needed.len() - 1) / (kept - 1)]).collect();
        Ok(())
    }

    /// The two of [`Self::views`] that give the view at `angle`, and the share of the second.
    pub(super) fn blend_at(&self, angle: f64) -> Option<([usize; 2], f32)> {
        let count = self.views.len();
        let (first, last) = (self.views[0].0, self.views[count - 1].0);
        let angle = if self.is_full { first + (angle - first).rem_euclid(TAU) } else { angle };
        if self.is_full && angle > last {
            return Some(([count - 1, 0], ((angle - last) / (first + TAU - last)) as f32));
        }
        let after = self.views.partition_point(|view| view.0 < angle).clamp(1, count - 1);
        let share = (angle - self.views[after - 1].0) / (self.views[after].0 - self.views[after - 1].0);
        (self.seam > 0.0 || (first..=last).contains(&angle)).then_some(([after - 1, after], share as f32))
    }
}
