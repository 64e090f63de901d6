//! Finds views that are others turned about the middle of the volume, so that one ray can serve several.

use std::f64::consts::{PI, TAU};

use radonite_geometry::{Beam, Vector};

use crate::rays::{OverDetector, Problem, Rays};

/// Rays that stray this many voxels from a true turn change a projection of noise by at most √3 times as much.
const MOST_STRAY: f64 = 3.5e-4;

/// The views that come in whole sets, each a turn past the one before.
pub(crate) struct Turns {
    /// 2 or 4 to a circle.
    pub(crate) count: usize,
    /// For each view, the one that is a turn on.
    pub(crate) next: Vec<Option<usize>>,
}

impl Turns {
    /// The finest turn that holds for most of the views.
    pub(crate) fn find(problem: &Problem) -> Option<Self> {
        let is_square = problem.sides[0] == problem.sides[1] && problem.voxel_size.x == problem.voxel_size.y;
        let found = [4, 2].into_iter().skip((!is_square).into()).map(|count| Self::sets_of(problem, count));
        found.into_iter().find(|turns| 4 * turns.next.iter().flatten().count() >= 3 * turns.next.len())
    }

    fn sets_of(problem: &Problem, count: usize) -> Self {
        const CANDIDATES: usize = 8;
        let views: Vec<&Rays> = problem.subray(0).collect();
        let heading = |rays: &Rays| rays.direction.first.y.atan2(rays.direction.first.x);
        let mut by_heading: Vec<(f64, usize)> = views.iter().map(|rays| heading(rays)).zip(0..).collect();
        by_heading.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut next = vec![None; views.len()];
        for first in 0..views.len() {
            let (mut set, mut wanted) = (vec![first], *views[first]);
            while next[first].is_none() && set.len() < count {
                wanted = (0..4 / count).fold(wanted, |rays, _| quarter_turned(problem, &rays));
                let least = (heading(&wanted) - 1e-5 + PI).rem_euclid(TAU) - PI;
                let start = by_heading.partition_point(|&(heading, _)| heading < least);
                let mut near = (start..start + CANDIDATES).map(|at| by_heading[at % views.len()].1);
                let fits = |&view: &usize| {
                    next[view].is_none() && !set.contains(&view) && stray(problem, views[view], &wanted) < MOST_STRAY
                };
                let Some(view) = near.find(fits) else { break };
                set.push(view);
            }
            if set.len() == count {
                (0..count).for_each(|turn| next[set[turn]] = Some(set[(turn + 1) % count]));
            }
        }
        Self { count, next }
    }

    /// The rays to trace through the half of the volume below the middle of y. Turns give them the other half.
    pub(crate) fn half(&self, problem: &Problem) -> Problem {
        let [rows, columns] = problem.detector;
        let along_y = |view: usize| {
            let ray = problem.rays[view * problem.subrays].direction.at(rows / 2, columns / 2);
            ray.y.abs() - ray.x.abs()
        };
        // Of each four, the opposite two that cross the cut most squarely.
        let mut is_traced = vec![false; self.next.len()];
        for (view, next) in self.next.iter().enumerate() {
            let Some(next) = *next else { continue };
            let opposite = self.next[next].unwrap_or(view);
            let before = self.next[opposite].unwrap_or(next);
            let rank = |a: usize, b: usize| (along_y(a.min(b)), a.min(b));
            is_traced[view] = self.count == 2 || rank(view, opposite) > rank(next, before);
        }
        let [nx, ny, nz] = problem.sides;
        Problem { sides: [nx, ny.div_ceil(2), nz], ..problem.with_views(|view| is_traced[view]) }
    }

    /// The views that are in no set.
    pub(crate) fn rest(&self, problem: &Problem) -> Problem {
        problem.with_views(|view| self.next[view].is_none())
    }
}

/// Only two such turns take a volume that is not square to itself, and those hold whatever its voxels' shape.
fn quarter_turned(problem: &Problem, rays: &Rays) -> Rays {
    let middle = Vector::from(problem.sides.map(|side| (side - 1) as f64 / 2.0));
    let turn = |vector: Vector| Vector::new(-vector.y, vector.x, vector.z);
    let turned = |over: OverDetector, about: Vector| OverDetector {
        first: about + turn(over.first - about),
        per_column: turn(over.per_column),
        per_row: turn(over.per_row),
    };
    Rays { origin: turned(rays.origin, middle), direction: turned(rays.direction, Vector::zeros()), ..*rays }
}

/// The furthest apart, within the volume, that the corner rays of two views come.
fn stray(problem: &Problem, a: &Rays, b: &Rays) -> f64 {
    let middle = Vector::from(problem.sides.map(|side| (side - 1) as f64 / 2.0));
    let lines = |rays: &Rays| {
        let directions = rays.direction.corners(problem.detector).map(|direction| direction.normalize());
        rays.origin.corners(problem.detector).into_iter().zip(directions)
    };
    let apart = |((from_a, way_a), (from_b, way_b)): ((Vector, Vector), (Vector, Vector))| {
        let (nearest, reach) = ((middle - from_a).dot(&way_a), middle.xy().norm() + 1.0);
        let shift = from_a - from_b;
        // A parallel ray is the same wherever along it it is said to start.
        let shift = if problem.beam == Beam::Parallel { shift - shift.dot(&way_a) * way_a } else { shift };
        (shift + nearest * (way_a - way_b)).norm() + reach * (way_a - way_b).norm()
    };
    lines(a).zip(lines(b)).map(apart).fold(0.0, f64::max)
}
