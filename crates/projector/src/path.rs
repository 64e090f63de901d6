//! One ray's way through the slabs of its dominant axis. `joseph.cuh` is its twin.

use std::ops::Range;

use radonite_geometry::{Beam, Vector};

use crate::rays::Problem;
use crate::sweep::BORDER;

/// The boundaries lie just off the diagonals, so that rounding cannot move an exact one. A quarter turn keeps them.
#[inline(always)]
pub(crate) fn dominant_axis(direction: &Vector) -> usize {
    const TWIST: f64 = 5e-5;
    const HANDICAP: f64 = 0.9998;
    let (x, y) = ((direction.x + TWIST * direction.y).abs(), (direction.y - TWIST * direction.x).abs());
    if direction.z.abs() * HANDICAP > x.max(y) { 2 } else { usize::from(y > x) }
}

/// A ray as its positions on the other two axes in slab 0, and their steps from slab to slab.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Path {
    pub(crate) start: [f64; 2],
    pub(crate) slope: [f64; 2],
    /// In the world, from one slab to the next.
    pub(crate) length: f64,
    /// The slabs between these two exist, and lie ahead of the source.
    ahead: [f64; 2],
}

impl Path {
    /// `axes` holds the dominant axis and then the other two.
    #[inline(always)]
    pub(crate) fn new(
        problem: &Problem,
        origin: &Vector,
        direction: &Vector,
        [slab, across, along]: [usize; 3],
    ) -> Self {
        let (source, step) = (origin[slab], direction * direction[slab].recip());
        let (low, high) = (-0.5, problem.sides[slab] as f64 - 0.5);
        Self {
            start: [origin[across] - source * step[across], origin[along] - source * step[along]],
            slope: [step[across], step[along]],
            length: step.component_mul(&problem.voxel_size).norm(),
            ahead: match problem.beam {
                Beam::Parallel => [low, high],
                Beam::Cone if direction[slab] > 0.0 => [source.max(low), high],
                Beam::Cone => [low, source.min(high)],
            },
        }
    }

    #[inline(always)]
    pub(crate) fn at(&self, slab: usize) -> [f64; 2] {
        [self.start[0] + slab as f64 * self.slope[0], self.start[1] + slab as f64 * self.slope[1]]
    }

    /// The slabs in which the ray touches a voxel. `sides` are the volume's on the other two axes.
    #[inline(always)]
    pub(crate) fn slabs(&self, sides: [usize; 2]) -> Range<usize> {
        Self::slabs_between([self], sides)
    }

    /// The slabs in which any ray that lies between these might touch a voxel.
    #[inline(always)]
    pub(crate) fn slabs_between<const N: usize>(paths: [&Self; N], sides: [usize; 2]) -> Range<usize> {
        let [mut low, mut high] = paths[0].ahead;
        for (axis, side) in sides.into_iter().enumerate() {
            for (face, inward) in [(-1.0, 1.0), (side as f64, -1.0)] {
                let (mut first, mut last) = (f64::MAX, f64::MIN);
                for path in paths {
                    let (depth, rate) = (inward * (path.start[axis] - face), inward * path.slope[axis]);
                    let crossing = -depth / if rate == 0.0 { 1e-20 } else { rate };
                    let (from, to) = if rate >= 0.0 { (crossing.max(low), high) } else { (low, crossing.min(high)) };
                    if from < to {
                        (first, last) = (first.min(from), last.max(to));
                    }
                }
                (low, high) = (first, last);
            }
        }
        if low < high { (low.floor() + 1.0) as usize..high.ceil() as usize } else { 0..0 }
    }
}

/// A path's positions in a packed volume from slab to slab, in fixed point.
pub(crate) struct Walk {
    positions: [i64; 2],
    steps: [i64; 2],
}

impl Walk {
    const ONE: f64 = (1u64 << 32) as f64;

    #[inline(always)]
    pub(crate) fn new(path: &Path, first_slab: usize) -> Self {
        let positions = path.at(first_slab).map(|position| ((position + BORDER as f64) * Self::ONE + 0.5) as i64);
        Self { positions, steps: path.slope.map(|slope| (slope * Self::ONE) as i64) }
    }

    /// Where the first of the four voxels around the ray lies in this slab, and the shares of the next on each axis.
    #[inline(always)]
    pub(crate) fn step(&mut self, strides: [usize; 2]) -> (usize, [f32; 2]) {
        let [across, along] = self.positions;
        self.positions = [across + self.steps[0], along + self.steps[1]];
        let first = (across >> 32) as usize * strides[0] + (along >> 32) as usize * strides[1];
        (first, [across as u32 as f32 / Self::ONE as f32, along as u32 as f32 / Self::ONE as f32])
    }
}
