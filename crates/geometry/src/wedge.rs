//! A helix's rays, sorted into views whose rays are parallel as seen along the axis. `wedge.cuh` is its twin.
//!
//! Such a view is a wedge: each of its columns is a fan from another source. Columns are even in the rays' distance from
//! the axis, and rows follow those of the detector. There is a wedge at the angle of each view that has the neighbours
//! for it. A line through a voxel is measured every half turn while the voxel is in the beam, and those share it.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use crate::orbit::{extremes, median};
use crate::{Beam, Grid, Helix, MAX_SIDE, Orbit, Scan, Vector, View, Warning};

/// The share of the way from the first or the last row to the middle one over which a ray's weight rises.
const ROW_TAPER: f64 = 0.4;

/// The radians over which it rises from the ends of the scan.
const END_TAPER: f64 = 0.5;

/// Outside the field of view these keep the numbers finite.
const GREATEST_SINE: f64 = 0.99;
const LEAST_DEPTH: f64 = 1e-3;

/// Keeps a weight from being 0 / 0 in a gap.
const LEAST_TOTAL: f64 = 1e-6;

/// The wedges of a helical scan.
#[derive(Debug, Clone)]
pub struct Wedge {
    /// The sources' path.
    pub helix: Helix,
    /// The views at whose angles there are wedges.
    pub views: Range<usize>,
    /// `[rows, columns]`. The first and the last row lie beyond the detector, and repeat its own.
    pub shape: [usize; 2],
    /// The height of row 0 above the source where it passes the axis, and the distance of column 0 from the axis.
    pub first: [f64; 2],
    /// From each row to the next, and from each column.
    pub steps: [f64; 2],
    /// 1 for a flat detector, whose outer columns lie further from the source, and 0 for one that is centred on it.
    pub flatness: f64,
    /// The angles at which the wedges begin and end.
    pub ends: [f64; 2],
}

/// What the rays of one column have in common.
#[derive(Debug, Clone, Copy)]
pub struct Slant {
    /// The radians by which their source is ahead of the wedge.
    pub turn: f64,
    /// Its cosine: the way from the source to the axis, in radii.
    pub reach: f64,
    /// How much further the detector is than in the middle column.
    pub stretch: f64,
}

impl Slant {
    /// What takes a height above the source to that of its row, at a point this many radii past the axis.
    pub fn magnification(&self, ahead: f64) -> f64 {
        self.stretch / (self.reach + ahead).max(LEAST_DEPTH)
    }
}

/// Rises smoothly from 0 to 1 as `x` does.
fn taper(x: f64) -> f64 {
    let x = x.clamp(0.0, 1.0);
    x * x * (3.0 - 2.0 * x)
}

impl Wedge {
    /// The constants above, for the kernels.
    pub const TAPERS: [f64; 2] = [ROW_TAPER, END_TAPER];
    /// The same.
    pub const LIMITS: [f64; 3] = [GREATEST_SINE, LEAST_DEPTH, LEAST_TOTAL];

    /// `None` for a scan that stays near one plane. An error says why one that does not has no wedges.
    pub fn of(scan: &Scan, orbit: &Orbit) -> Result<Option<Self>, &'static str> {
        if !orbit.climbs(scan) {
            return Ok(None);
        }
        match Helix::fit(scan, orbit) {
            Ok(helix) => Self::new(scan, orbit, helix).map(Some),
            // A parallel beam's views may be shifted along the axis, as long as they overlap.
            Err(_) if scan.beam() == Beam::Parallel && orbit.climb_rows(scan) < scan.shape()[1] as f64 => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    fn new(scan: &Scan, orbit: &Orbit, helix: Helix) -> Result<Self, &'static str> {
        let (view, [rows, columns]) = (&scan.views()[0], scan.detector_shape());
        let distance = (view.detector - view.source).dot(&view.normal(scan.beam()));
        let flatness = view.radius.map_or(1.0, |radius| (1.0 - distance / radius).clamp(0.0, 1.0));
        let mut wedge =
            Self { helix, views: 0..0, shape: [0; 2], first: [0.0; 2], steps: [0.0; 2], flatness, ends: [0.0; 2] };

        let scale = scan.scale_at(view, orbit.center);
        let (_, [across, _, up]) = wedge.helix.gantry(0.0);
        if view.v.normalize().dot(&up).abs() < 0.7 {
            return Err("its detector's columns lie more than 45° from the axis");
        }
        wedge.steps = [scale * view.v.dot(&up).abs(), scale * view.u.norm().min(view.u.dot(&across).abs() / 0.7)];
        let [last_row, last_column] = [rows, columns].map(|count| (count - 1) as f64);
        let covered = |(view, &angle): (&View, &f64)| {
            let place = |row: f64, column: f64| wedge.place_of(scan, view, angle, [row, column]);
            let edges =
                [0.0, 0.5, 1.0].map(|share| extremes([0.0, last_row].map(|row| place(row, share * last_column)[0])));
            let heights = [extremes(edges.map(|[low, _]| low))[1], extremes(edges.map(|[_, high]| high))[0]];
            [heights, extremes([0.0, last_column].map(|column| place(last_row / 2.0, column)[1]))]
        };
        let covered: Vec<_> = scan.views().iter().zip(&wedge.helix.angles).map(covered).collect();
        for (axis, beyond) in [(0, 1), (1, 0)] {
            let [low, high] = [0, 1].map(|end| median(covered.iter().map(|spans| spans[axis][end])));
            let span = (high - low) / wedge.steps[axis];
            if !(-0.5..MAX_SIDE as f64).contains(&span) {
                return Err("its detector is rolled so far that no row's height is seen by all the columns");
            }
            wedge.shape[axis] = span.round() as usize + 1 + 2 * beyond;
            wedge.first[axis] = low.midpoint(high) - (wedge.shape[axis] - 1) as f64 / 2.0 * wedge.steps[axis];
        }

        let ([least_turn, most_turn], angles) = (wedge.turns(), &wedge.helix.angles);
        let first = angles.partition_point(|angle| angle + least_turn < -1e-9);
        let end = angles.partition_point(|angle| angle + most_turn <= angles[angles.len() - 1] + 1e-9);
        if end < first + 2 {
            return Err("it turns by less than its fan is wide");
        }
        wedge.views = first..end;
        wedge.ends = [angles[first] - wedge.gap(first) / 2.0, angles[end - 1] + wedge.gap(end - 1) / 2.0];
        Ok(wedge)
    }

    /// The height and the distance from the axis, as `first` has them, of the ray to a view's `[row, column]`.
    fn place_of(&self, scan: &Scan, view: &View, angle: f64, [row, column]: [f64; 2]) -> [f64; 2] {
        let ((origin, axes), pixel) = (self.helix.gantry(angle), view.pixel(scan.detector_shape(), row, column));
        let in_gantry = |vector: Vector| Vector::from(axes.map(|axis| axis.dot(&vector)));
        let (point, ray) = (in_gantry(pixel - origin), in_gantry(view.ray(scan.beam(), pixel)));
        let nearest = point - ray * point.xy().dot(&ray.xy()) / ray.xy().norm_squared();
        let lateral = nearest.xy().norm().copysign(nearest.x);
        [nearest.z * self.slant(lateral).magnification(0.0), lateral]
    }

    /// Of the rays that pass the axis at this distance.
    pub fn slant(&self, lateral: f64) -> Slant {
        let sine = (lateral * self.helix.curvature).clamp(-GREATEST_SINE, GREATEST_SINE);
        let reach = (1.0 - sine * sine).sqrt();
        Slant { turn: sine.asin(), reach, stretch: 1.0 + self.flatness * (reach.recip() - 1.0) }
    }

    /// The distance of a column from the axis.
    pub fn lateral(&self, column: usize) -> f64 {
        self.first[1] + column as f64 * self.steps[1]
    }

    /// Those of the first and the last column.
    fn turns(&self) -> [f64; 2] {
        [0, self.shape[1] - 1].map(|column| self.slant(self.lateral(column)).turn)
    }

    /// The heights of the detector's two edges, where weights reach zero.
    pub fn edges(&self) -> [f64; 2] {
        [0.5, self.shape[0] as f64 - 1.5].map(|row| self.first[0] + row * self.steps[0])
    }

    /// The radians that a wedge stands for.
    pub fn gap(&self, view: usize) -> f64 {
        let [before, after] = [view.max(self.views.start + 1) - 1, (view + 1).min(self.views.end - 1)];
        (self.helix.angles[after] - self.helix.angles[before]) / (after - before) as f64
    }

    /// The views that the wedge of this one is made from.
    pub fn sources(&self, view: usize) -> Range<usize> {
        let ([least, most], angles) = (self.turns().map(|turn| self.helix.angles[view] + turn), &self.helix.angles);
        let first = angles.partition_point(|&angle| angle <= least - 1e-9).saturating_sub(1);
        first..angles.len().min(angles.partition_point(|&angle| angle <= most + 1e-9) + 1)
    }

    /// The same for a run of wedges.
    pub fn all_sources(&self, views: &Range<usize>) -> Range<usize> {
        if views.is_empty() { 0..0 } else { self.sources(views.start).start..self.sources(views.end - 1).end }
    }

    /// The wedges that may give a weight to a voxel in these slices.
    pub fn seeing(&self, grid: &Grid, slices: &Range<usize>) -> Range<usize> {
        let (helix, (first, steps), [_, height, width]) = (&self.helix, grid.lattice(), grid.shape());
        // Weights are taken in the middle of a cell of voxels, which may lie beyond the grid.
        let spans =
            [[0.0, width as f64 + 1.0], [0.0, height as f64 + 1.0], [slices.start, slices.end - 1].map(|z| z as f64)];
        let corner = |index: usize| {
            (0..3).fold(first - helix.origin, |point, axis| point + spans[axis][index >> axis & 1] * steps[axis])
        };
        let [lowest, highest] = extremes((0..8).map(|index| corner(index).dot(&helix.axes[2])));
        let furthest =
            1.0 + helix.curvature * extremes((0..8).map(|index| corner(index).cross(&helix.axes[2]).norm()))[1];
        let [below, above] = self.edges().map(|edge| edge * furthest);
        let [earliest, latest] =
            extremes([lowest - above.max(0.0), highest - below.min(0.0)].map(|height| height / helix.rise));
        let ([least_turn, most_turn], angles) = (self.turns(), &helix.angles[self.views.clone()]);
        let [start, end] =
            [earliest - most_turn, latest - least_turn].map(|limit| angles.partition_point(|&angle| angle < limit));
        self.views.start + start..self.views.start + end
    }

    /// A wedge's share of the line through a point, which is given across its rays, along them, and above its height.
    pub fn share(&self, view: usize, [lateral, ahead, height]: [f64; 3]) -> f64 {
        let (slant, [below, above], angle) = (self.slant(lateral), self.edges(), self.helix.angles[view]);
        let weight = |half_turns: i64| {
            let (side, turned) = (if half_turns % 2 == 0 { 1.0 } else { -1.0 }, half_turns as f64 * PI);
            let above_source = height - self.helix.rise * (turned + side * slant.turn);
            let row = above_source * slant.magnification(side * ahead * self.helix.curvature);
            let from_end = (angle + turned - self.ends[0]).min(self.ends[1] - angle - turned);
            taper((row - below).min(above - row) / (ROW_TAPER * (above - below) / 2.0)) * taper(from_end / END_TAPER)
        };
        let [first, last] = self.ends.map(|end| ((end - angle) / PI) as i64);
        weight(0) / ((first..=last).map(weight).sum::<f64>() + LEAST_TOTAL)
    }

    /// The doubts about the voxels within this distance of the axis.
    pub fn warnings(&self, radius: f64) -> impl Iterator<Item = Warning> + use<> {
        const RINGS: u32 = 20;
        let field = self.lateral(0).abs().min(self.lateral(self.shape[1] - 1).abs());
        let mut shares = (0..=RINGS).map(|ring| f64::from(ring) / f64::from(RINGS));
        let gaps = shares.find(|share| share * field <= radius && self.has_gaps_at(share * field)).map(|share| {
            let [below, above] = self.edges();
            let pitch = TAU * self.helix.rise.abs() / (above - below);
            Warning::GapsInHelix { pitch, complete_share: (share - f64::from(RINGS).recip()).max(0.0) }
        });
        let ([least_turn, most_turn], angles) = (self.turns(), &self.helix.angles);
        let (covered, fan) = (self.ends[1] - self.ends[0], most_turn - least_turn);
        let short = (covered < PI - 0.002).then(|| Warning::short_arc(covered + fan, PI + fan));
        let steps = angles.windows(2).map(|pair| pair[1] - pair[0]);
        let widest = extremes(steps.clone())[1];
        let bridged = (widest > 10f64.to_radians().max(5.0 * median(steps))).then(|| Warning::gap_in_angles(widest));
        [gaps, short, bridged].into_iter().flatten()
    }

    /// Whether a point this far from the axis, at some height, has a line that no half turn sees.
    fn has_gaps_at(&self, radius: f64) -> bool {
        const DIRECTIONS: u32 = 32;
        let period = TAU * self.helix.rise.abs();
        (0..DIRECTIONS).any(|direction| {
            let (sin, cos) = (TAU * f64::from(direction) / f64::from(DIRECTIONS)).sin_cos();
            let (slant, ahead) = (self.slant(radius * cos), radius * sin * self.helix.curvature);
            let seen = |side: f64, turned: f64| {
                self.edges().map(|edge| {
                    self.helix.rise * (turned + side * slant.turn) + edge / slant.magnification(side * ahead)
                })
            };
            let ([start, end], [other_start, other_end]) = (seen(1.0, 0.0), seen(-1.0, PI));
            let reach = end - (end - other_start).rem_euclid(period) + other_end - other_start;
            (end - start).max(other_end - other_start) < period && reach < start + period
        })
    }
}
