//! Fourier inversion with threads. Two slices travel as one complex plane.

mod project;
mod spread;

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Axis, Slice};
use radonite_backprojector::row_taps;
use radonite_device::{ArrayMut, ArrayRef, Device, HostBuffer, Result, Scratch, Store};
use radonite_filter::complex_fft;
use rayon::prelude::*;
use rustfft::num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftDirection};

use crate::kernel::sinc;
use crate::layout::{Layout, Sizes, Spoke};

/// The pairs that share their gridding weights, where there are enough of them.
const PAIRS: usize = 4;

/// The columns of a plane that a thread transforms together.
const COLUMNS: usize = 16;

fn pairs_at_once(most_pairs: usize) -> usize {
    if most_pairs >= PAIRS { PAIRS } else { 1 }
}

/// What a plan takes of the budget.
pub(crate) fn memory(sizes: Sizes, most_pairs: usize) -> usize {
    pairs_at_once(most_pairs) * sizes.bytes_per_pair()
}

/// The most that a thread holds in any of the steps.
pub(crate) fn bytes_per_thread(Sizes { period, sides, .. }: Sizes) -> usize {
    let lines = ((PAIRS + 3) * period).max((COLUMNS + 2) * sides[0].max(sides[1]));
    size_of::<Complex32>() * lines.max(PAIRS * spread::PITCH * spread::PITCH)
}

#[derive(Clone)]
pub(crate) struct Plan {
    sizes: Sizes,
    pub(crate) pairs: usize,
    along_rows: Arc<dyn Fft<f32>>,
    /// Along x and y.
    inverse: [Arc<dyn Fft<f32>>; 2],
    /// Each frequency's blur by a pixel's width, over the period.
    blur: Vec<f64>,
    /// The samples, `[view][frequency + period / 2][pair]`, and the planes, `[pair][y][x]`.
    memory: Scratch<[HostBuffer; 2]>,
}

/// A line and the scratch memory of its transform.
struct Line<'a>(&'a dyn Fft<f32>, Vec<Complex32>);

impl<'a> Line<'a> {
    fn new(fft: &'a Arc<dyn Fft<f32>>) -> Self {
        Self(&**fft, vec![Complex32::ZERO; fft.get_inplace_scratch_len()])
    }

    fn transform(&mut self, values: &mut [Complex32]) {
        self.0.process_with_scratch(values, &mut self.1);
    }
}

impl Plan {
    pub(crate) fn new(layout: &Layout, most_pairs: usize) -> Self {
        let period = layout.period as f64;
        Self {
            sizes: layout.sizes(),
            pairs: pairs_at_once(most_pairs),
            along_rows: complex_fft(layout.period, FftDirection::Forward),
            inverse: layout.sides.map(|side| complex_fft(side, FftDirection::Inverse)),
            blur: (0..layout.period).map(|index| sinc(index as f64 / period - 0.5) / period).collect(),
            memory: Scratch::default(),
        }
    }

    /// Allocates the working memory now.
    pub(crate) fn reserve(&self, device: &Device) -> Result<()> {
        self.memory.take(|| self.allocate(device)).map(drop)
    }

    fn allocate(&self, device: &Device) -> Result<[HostBuffer; 2]> {
        let Sizes { views, period, sides } = self.sizes;
        let samples = device.host_buffer("the views' spectra", 2 * self.pairs * views * period)?;
        Ok([samples, device.host_buffer("Fourier planes", 2 * self.pairs * sides[0] * sides[1])?])
    }

    /// What each frequency of a view is multiplied by, from the lowest on.
    fn find_factors(&self, spoke: &Spoke, factors: &mut Vec<Complex32>) {
        let (period, lowest) = (self.sizes.period as f64, -((self.sizes.period / 2) as f64));
        // The phase and each box's sine go round by the same angle from one frequency to the next.
        let angles = [TAU * spoke.turns, PI * spoke.widths[0] / period, PI * spoke.widths[1] / period];
        let (turns, mut phases) = (angles.map(Complex64::cis), angles.map(|angle| Complex64::cis(angle * lowest)));
        factors.clear();
        factors.extend(self.blur.iter().enumerate().map(|(index, blur)| {
            let of_box = |which: usize| {
                let angle = angles[which] * (lowest + index as f64);
                let sine = phases[which].im;
                if angle.abs() < 1e-4 { 1.0 } else { sine / angle * (1.0 + spoke.sharpening * sine * sine) }
            };
            let factor = phases[0] * (blur * spoke.gain * of_box(1) * of_box(2));
            phases = [0, 1, 2].map(|which| phases[which] * turns[which]);
            Complex32::new(factor.re as f32, factor.im as f32)
        }));
    }

    pub(crate) fn apply(
        &self,
        device: &Device,
        layout: &Layout,
        first_slice: usize,
        (filtered, volume): (ArrayRef<'_>, ArrayMut<'_>),
        store: Store,
    ) -> Result<()> {
        let [samples, planes] = &mut *self.memory.take(|| self.allocate(device))?;
        let run = Slice::from(first_slice..layout.volume[0].min(first_slice + 2 * self.pairs));
        let (filtered, mut slices) = (filtered.as_host()?, volume.into_host_view()?.slice_axis_move(Axis(0), run));
        device.in_threads(|| {
            self.transform_views(layout, first_slice, filtered, samples);
            if self.pairs == PAIRS {
                spread::spread::<{ 2 * PAIRS }>(device.simd(), layout, samples, planes);
            } else {
                spread::spread::<2>(device.simd(), layout, samples, planes);
            }
            let planes = planes.as_chunks_mut().0.chunks_mut(layout.sides[0] * layout.sides[1]);
            planes
                .zip(slices.axis_chunks_iter_mut(Axis(0), 2))
                .for_each(|(plane, pair)| self.invert(layout, plane, pair, store));
        });
        Ok(())
    }

    fn transform_views(&self, layout: &Layout, first_slice: usize, filtered: ArrayView3<'_, f32>, samples: &mut [f32]) {
        let period = layout.period;
        let views = samples.as_chunks_mut::<2>().0.par_chunks_mut(period * self.pairs).zip(&layout.spokes).enumerate();
        let buffers = || (Line::new(&self.along_rows), vec![Complex32::ZERO; period], Vec::with_capacity(period));
        views.for_each_init(buffers, |(fft, line, factors), (view, (samples, spoke))| {
            self.find_factors(spoke, factors);
            for pair in 0..self.pairs {
                load_pair(layout, spoke, first_slice + 2 * pair, filtered.index_axis(Axis(0), view), line);
                fft.transform(line);
                line.rotate_left(period / 2);
                for ((sample, value), factor) in
                    samples[pair..].iter_mut().step_by(self.pairs).zip(&*line).zip(&*factors)
                {
                    let product = value * factor;
                    *sample = [product.re, product.im];
                }
            }
        });
    }

    /// Transforms along x, and then along y only the columns that the slices need.
    fn invert(&self, layout: &Layout, plane: &mut [[f32; 2]], mut slices: ArrayViewMut3<'_, f32>, store: Store) {
        let ([width, height], [_, ny, nx]) = (layout.sides, layout.volume);
        let buffers = |axis: usize, lines: usize| {
            move || (Line::new(&self.inverse[axis]), vec![Complex32::ZERO; lines * layout.sides[axis]])
        };
        plane.par_chunks_mut(width).for_each_init(buffers(0, 1), |(fft, line), row| {
            line.iter_mut().zip(&*row).for_each(|(value, &[re, im])| *value = Complex32::new(re, im));
            fft.transform(line);
            line.rotate_right(nx / 2);
            row.iter_mut()
                .zip(&*line)
                .zip(&layout.gains[0])
                .for_each(|((cell, value), gain)| *cell = [value.re * gain, value.im * gain]);
        });
        let bands = slices.axis_chunks_iter_mut(Axis(2), COLUMNS).into_par_iter().enumerate();
        bands.for_each_init(buffers(1, COLUMNS), |(fft, lines), (index, mut band)| {
            let lines = &mut lines[..band.len_of(Axis(2)) * height];
            for (y, row) in plane.chunks(width).enumerate() {
                lines
                    .chunks_mut(height)
                    .zip(&row[index * COLUMNS..])
                    .for_each(|(line, &[re, im])| line[y] = Complex32::new(re, im));
            }
            fft.transform(lines);
            for (part, mut slice) in band.outer_iter_mut().enumerate() {
                for ((y, row), gain) in slice.outer_iter_mut().enumerate().zip(&layout.gains[1]) {
                    let values =
                        lines.chunks(height).map(|line| line[if y < ny / 2 { y + height } else { y } - ny / 2]);
                    for (voxel, value) in row.into_iter().zip(values) {
                        *voxel = [value.re, value.im][part] * gain + if store == Store::Add { *voxel } else { 0.0 };
                    }
                }
            }
        });
    }

    pub(crate) fn release_memory(&self) {
        self.memory.release();
    }
}

fn load_pair(layout: &Layout, spoke: &Spoke, first_slice: usize, image: ArrayView2<'_, f32>, line: &mut [Complex32]) {
    line.fill(Complex32::ZERO);
    for (slice, part) in (first_slice..layout.volume[0]).zip([Complex32::ONE, Complex32::I]) {
        for (row, weight) in
            row_taps(spoke.first_row + slice as f64 * spoke.rows_per_slice, spoke.row_reach, image.nrows())
        {
            line.iter_mut().zip(image.row(row)).for_each(|(value, pixel)| *value += part * (weight * pixel));
        }
    }
}
