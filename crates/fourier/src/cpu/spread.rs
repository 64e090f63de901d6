//! Spreads the samples over the planes, one tile that stays in the cache at a time. `N` floats share each weight.

use ndarray::{ArrayViewMut3, Axis};
use radonite_device::simd::{Floats, SimdKernel, SimdLevel};
use rayon::prelude::*;

use crate::layout::Layout;

const TILE: usize = 64;
pub(super) const MAX_WIDTH: usize = 16;

/// A tile's sums have a margin, for the parts of kernels that reach past it.
const MARGIN: usize = MAX_WIDTH + 1;
pub(super) const PITCH: usize = TILE + 2 * MARGIN;

pub(super) fn spread<const N: usize>(simd: SimdLevel, layout: &Layout, samples: &[f32], planes: &mut [f32]) {
    let (shape, samples, furthest) =
        ((N / 2, layout.sides[1], layout.sides[0]), samples.as_chunks::<N>().0, layout.furthest());
    let mut planes = ArrayViewMut3::from_shape(shape, planes.as_chunks_mut::<2>().0).expect("the slice has this shape");
    let mut tiles = Vec::new();
    for (y, band) in planes.axis_chunks_iter_mut(Axis(1), TILE).enumerate() {
        tiles.extend(
            band.into_axis_chunks_iter_mut(Axis(2), TILE).enumerate().map(|(x, tile)| ([x * TILE, y * TILE], tile)),
        );
    }
    let buffer = || vec![[0.0; N]; PITCH * PITCH];
    tiles.into_par_iter().with_max_len(4).for_each_init(buffer, |sums, (place, mut tile)| {
        sums.fill([0.0; N]);
        // The planes repeat in both directions, so a tile stands for all its copies that samples reach.
        let copies = |axis: usize| {
            let (side, reach) = (layout.sides[axis] as f64, furthest[axis] + (TILE + MAX_WIDTH) as f64);
            let numbers = ((-reach - place[axis] as f64) / side).ceil() as i64
                ..=((reach - place[axis] as f64) / side).floor() as i64;
            numbers.map(move |number| place[axis] as f64 + number as f64 * side)
        };
        let size = [tile.len_of(Axis(2)), tile.len_of(Axis(1))];
        for corner in copies(1).flat_map(|y| copies(0).map(move |x| [x, y])) {
            simd.run(Spread { layout, samples, corner, size, sums });
        }
        for ((pair, y, x), cell) in tile.indexed_iter_mut() {
            *cell = sums[(y + MARGIN) * PITCH + x + MARGIN].as_chunks().0[pair];
        }
    });
}

struct Spread<'a, const N: usize> {
    layout: &'a Layout,
    samples: &'a [[f32; N]],
    corner: [f64; 2],
    size: [usize; 2],
    sums: &'a mut [[f32; N]],
}

/// The loops are plain, and the compiler widens them to the instruction set at hand.
impl<const N: usize> SimdKernel for Spread<'_, N> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        let Layout { table, period, spokes, .. } = self.layout;
        let (width, reach, highest) = (table.width, table.width as f64 / 2.0, (period / 2 - 1) as f64);
        for (spoke, samples) in spokes.iter().zip(self.samples.chunks(*period)) {
            let (mut low, mut high) = (-highest, highest);
            for axis in 0..2 {
                let inverse = spoke.step[axis].recip().clamp(-1e20, 1e20);
                let [enters, leaves] =
                    [self.corner[axis] - reach, self.corner[axis] + (self.size[axis] - 1) as f64 + reach]
                        .map(|edge| edge * inverse);
                (low, high) = (low.max(enters.min(leaves)), high.min(enters.max(leaves)));
            }
            for frequency in low.ceil() as i64..=high.floor() as i64 {
                let (mut first, mut weights) = ([0; 2], [[0.0; MAX_WIDTH]; 2]);
                for axis in 0..2 {
                    let at = frequency as f64 * spoke.step[axis] - self.corner[axis] + MARGIN as f64;
                    first[axis] = (at - reach) as u32 as usize + 1;
                    let distance = (first[axis] as f64 - at) as f32;
                    for (tap, weight) in weights[axis][..width].iter_mut().enumerate() {
                        *weight = table.at(distance + tap as f32);
                    }
                }
                let sample = samples[(frequency + (period / 2) as i64) as usize];
                for (y, down) in weights[1][..width].iter().enumerate() {
                    for (cell, across) in
                        self.sums[(first[1] + y) * PITCH + first[0]..][..width].iter_mut().zip(&weights[0])
                    {
                        let mut sum = *cell;
                        for part in 0..N {
                            sum[part] += sample[part] * down * across;
                        }
                        *cell = sum;
                    }
                }
            }
        }
    }
}
