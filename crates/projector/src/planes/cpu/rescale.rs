//! Sums scaled and shifted sources into images: slabs into planes, or planes into slabs.
//!
//! The scales are so close to 1 that a band of rows reads a fixed pattern of source rows, and a vector of outputs reads
//! within two vectors' worth of each.

use ndarray::{ArrayView3, ArrayViewMut3, Zip, s};
use radonite_device::Store;
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel};
use rayon::prelude::*;

use super::frames::{BORDER, Frame, GAP, memory_order};
use crate::cpu::boxes;
use crate::planes::plane::Rescaling;

/// A task's images and the side of its tile. Neighbouring images read nearly the same pixels, which stay in the cache.
const IMAGES: usize = 16;
const SIDE: usize = 64;

/// The sources that are added while a band's sums stay in registers.
const SOURCES: usize = 8;

/// Row `i` of a band reads source rows `i` to `i + 2`.
const BAND: usize = 8;
const _: () = assert!(BAND + 2 <= BORDER);

/// Sizes are across and up.
pub(super) struct Sum<'a> {
    pub(super) frame: Frame,
    pub(super) sources: &'a [f32],
    pub(super) source_size: &'a (dyn Fn(usize) -> [usize; 2] + Sync),
    pub(super) image_size: &'a (dyn Fn(usize) -> [usize; 2] + Sync),
    /// For an image and a source.
    pub(super) rescaling: &'a (dyn Fn(usize, usize) -> Rescaling + Sync),
    pub(super) scale: f32,
    pub(super) store: Store,
}

/// `images` are `[image, up, across]`.
pub(super) fn sum_rescaled(simd: SimdLevel, sum: &Sum<'_>, images: ArrayViewMut3<'_, f32>) {
    let order = memory_order(images.strides());
    let buffer = || vec![0.0; IMAGES * SIDE * SIDE + MAX_LANES];
    boxes(images, [IMAGES, SIDE, SIDE]).into_par_iter().for_each_init(buffer, |buffer, (first, part)| {
        let ((count, height, width), aligned) =
            (part.dim(), buffer.as_ptr().align_offset(size_of::<[f32; MAX_LANES]>()));
        let sums = &mut buffer[aligned..][..count * SIDE * SIDE];
        sums.fill(0.0);
        simd.run(Tiles { sum, first, sums });
        let sums = ArrayView3::from_shape((count, SIDE, SIDE), sums).expect("the slice has this shape");
        let pairs =
            Zip::from(part.permuted_axes(order)).and(sums.slice_move(s![.., ..height, ..width]).permuted_axes(order));
        match sum.store {
            Store::Set => pairs.for_each(|value, &part| *value = part * sum.scale),
            Store::Add => pairs.for_each(|value, &part| *value += part * sum.scale),
        }
    });
}

/// The same tile of some images.
struct Tiles<'a> {
    sum: &'a Sum<'a>,
    /// `[image, up, across]`.
    first: [usize; 3],
    sums: &'a mut [f32],
}

/// How a vector of outputs reads a source's rows.
#[derive(Clone, Copy)]
struct Across<F> {
    /// Where its table starts in a row and its gap, if it reads anything.
    table: Option<usize>,
    first_taps: F,
    weights: [F; 3],
}

/// How a band of outputs reads a source's columns.
#[derive(Clone, Copy)]
struct Up {
    /// Where its first row starts among the sources, if it reads anything.
    row: Option<usize>,
    weights: [[f32; MAX_LANES]; 3],
    /// Whether a hat may reach a third pixel of a row.
    is_wide: bool,
}

impl SimdKernel for Tiles<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        let Self { sum, first: [first_image, bottom, left], sums } = self;
        let (count, zero) = (sum.sources.len() / sum.frame.length(), F::splat(0.0));
        let mut acrosses =
            vec![[Across { table: None, first_taps: zero, weights: [zero; 3] }; SOURCES]; SIDE / F::LANES];
        let mut ups = [[Up { row: None, weights: [[0.0; MAX_LANES]; 3], is_wide: false }; SOURCES]; SIDE / BAND];
        for first_source in (0..count).step_by(SOURCES) {
            let sources = SOURCES.min(count - first_source);
            for (image, tile) in (first_image..).zip(sums.chunks_exact_mut(SIDE * SIDE)) {
                let [width, height] = (sum.image_size)(image);
                let vectors = width.saturating_sub(left).min(SIDE).div_ceil(F::LANES);
                let bands = height.saturating_sub(bottom).min(SIDE).div_ceil(BAND);
                for (slot, source) in (first_source..first_source + sources).enumerate() {
                    let (rescaling, [columns, rows]) = ((sum.rescaling)(image, source), (sum.source_size)(source));
                    for (vector, across) in acrosses[..vectors].iter_mut().enumerate() {
                        across[slot] = Across::new(&rescaling, left + vector * F::LANES, columns);
                    }
                    for (band, up) in ups[..bands].iter_mut().enumerate() {
                        let first_row = up[slot].locate::<F>(&rescaling, bottom + band * BAND, rows);
                        up[slot].row = first_row.map(|row| source * sum.frame.length() + row * sum.frame.pitch);
                    }
                }
                for (band, up) in ups[..bands].iter().enumerate() {
                    for (vector, across) in acrosses[..vectors].iter().enumerate() {
                        let outputs = &mut tile[band * BAND * SIDE + vector * F::LANES..];
                        add_sources(sum, &up[..sources], across, outputs);
                    }
                }
            }
        }
    }
}

impl<F: Floats> Across<F> {
    #[inline(always)]
    fn new(rescaling: &Rescaling, first_output: usize, columns: usize) -> Self {
        let Rescaling { scale, start, reach } = *rescaling;
        let at = scale * first_output as f64 + start[0] + GAP as f64;
        // Half a vector is as far back as the table can start, and spares some loads a second cache line.
        let table = (at - reach + 1.0).floor() as i64 & -(F::LANES as i64 / 2);
        let places = F::counting().mul_add(F::splat(scale as f32), F::splat((at - table as f64) as f32));
        let first_taps = (places + F::splat(1.0 - reach as f32)).floor().max(F::splat(0.0));
        let slope = F::splat(reach.recip() as f32);
        let fall = (places - first_taps) * slope;
        Self {
            table: (0..(GAP + columns) as i64).contains(&table).then_some(table as usize),
            first_taps,
            weights: [fall.hat(), (fall - slope).hat(), (fall - slope - slope).hat()],
        }
    }

    #[inline(always)]
    fn interpolate<const IS_WIDE: bool>(&self, table: [F; 2]) -> F {
        let [first, second] = self.first_taps.neighbours_in(table);
        let sum = first.mul_add(self.weights[0], second * self.weights[1]);
        if IS_WIDE {
            (self.first_taps + F::splat(1.0)).neighbours_in(table)[1].mul_add(self.weights[2], sum)
        } else {
            sum
        }
    }
}

impl Up {
    /// Sets the weights, and returns the first row within the frame.
    #[inline(always)]
    fn locate<F: Floats>(&mut self, rescaling: &Rescaling, first_output: usize, rows: usize) -> Option<usize> {
        let Rescaling { scale, start, reach } = *rescaling;
        let (at, drift) = (scale * first_output as f64 + start[1] + BORDER as f64, scale - 1.0);
        let first_row = (at + (drift * (BAND - 1) as f64).min(0.0) - reach + 1.0).floor();
        let slope = F::splat(reach.recip() as f32);
        for first in (0..BAND).step_by(F::LANES) {
            let lanes = F::counting() + F::splat(first as f32);
            let mut fall = lanes.mul_add(F::splat(drift as f32), F::splat((at - first_row) as f32)) * slope;
            for weights in &mut self.weights {
                fall.hat().store(&mut weights[first..]);
                fall = fall - slope;
            }
        }
        self.is_wide = reach > 1.0;
        (first_row >= 0.0 && first_row < (BORDER + rows) as f64).then_some(first_row as usize)
    }
}

/// `outputs` starts at a vector of the band's first row.
#[inline(always)]
fn add_sources<F: Floats>(sum: &Sum<'_>, ups: &[Up], acrosses: &[Across<F>], outputs: &mut [f32]) {
    let (pitch, mut sums) = (sum.frame.pitch, [F::splat(0.0); BAND]);
    for (row, sum) in sums.iter_mut().enumerate() {
        *sum = F::load(&outputs[row * SIDE..]);
    }
    for (up, across) in ups.iter().zip(acrosses) {
        let (Some(row), Some(table)) = (up.row, across.table) else { continue };
        let first = sum.sources[row + table..][..(BAND + 1) * pitch + 2 * F::LANES].as_ptr();
        // SAFETY: the slicing checked that all the rows are there.
        unsafe {
            if up.is_wide {
                add_source::<F, true>(first, pitch, up, across, &mut sums);
            } else {
                add_source::<F, false>(first, pitch, up, across, &mut sums);
            }
        }
    }
    for (row, sum) in sums.iter().enumerate() {
        sum.store(&mut outputs[row * SIDE..]);
    }
}

/// # Safety
/// Two vectors must be readable from `first`, and at each of the next `BAND + 1` multiples of `pitch`.
#[inline(always)]
unsafe fn add_source<F: Floats, const IS_WIDE: bool>(
    first: *const f32,
    pitch: usize,
    up: &Up,
    across: &Across<F>,
    sums: &mut [F; BAND],
) {
    let mut rows = [F::splat(0.0); BAND + 2];
    for (index, row) in rows.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        let table = unsafe { [F::read(first.add(index * pitch)), F::read(first.add(index * pitch + F::LANES))] };
        *row = across.interpolate::<IS_WIDE>(table);
    }
    for (index, sum) in sums.iter_mut().enumerate() {
        for (row, weights) in rows[index..].iter().zip(&up.weights) {
            *sum = row.mul_add(F::splat(weights[index]), *sum);
        }
    }
}
