//! Projection: each step of the inversion transposed, in the opposite order. A Fourier transform is its own transpose.

use ndarray::{ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis, Slice};
use radonite_backprojector::row_taps;
use radonite_device::simd::{Floats, SimdKernel};
use radonite_device::{ArrayMut, ArrayRef, Device, Result};
use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::spread::MAX_WIDTH;
use super::{COLUMNS, Line, PAIRS, Plan};
use crate::layout::{Layout, Spoke};

impl Plan {
    /// Adds a run of slices to the projections.
    pub(crate) fn project(
        &self,
        device: &Device,
        layout: &Layout,
        first_slice: usize,
        volume: ArrayRef<'_>,
        projections: ArrayMut<'_>,
    ) -> Result<()> {
        let [_, planes] = &mut *self.memory.take(|| self.allocate(device))?;
        let run = Slice::from(first_slice..layout.volume[0].min(first_slice + 2 * self.pairs));
        let (slices, mut projections) =
            (volume.as_host()?.slice_axis_move(Axis(0), run), projections.into_host_view()?);
        device.in_threads(|| {
            self.transform_columns(layout, slices, planes.as_chunks_mut().0);
            self.transform_rows(layout, planes.as_chunks_mut().0);
            let (planes, period) = (&**planes, layout.period);
            let buffers = || {
                (Line::new(&self.along_rows), vec![Complex32::ZERO; self.pairs * period], Vec::with_capacity(period))
            };
            let views = projections.outer_iter_mut().into_par_iter().zip(&layout.spokes);
            views.for_each_init(buffers, |(fft, lines, factors), (mut image, spoke)| {
                self.find_factors(spoke, factors);
                if self.pairs == PAIRS {
                    device.simd().run(Interpolate::<{ 2 * PAIRS }> { layout, spoke, planes, factors, lines });
                } else {
                    device.simd().run(Interpolate::<2> { layout, spoke, planes, factors, lines });
                }
                fft.transform(lines);
                for (pair, line) in lines.chunks(period).enumerate() {
                    add_pair(layout, spoke, first_slice + 2 * pair, line, image.view_mut());
                }
            });
        });
        Ok(())
    }

    /// Fills the slices' own columns of planes that are `[y][pair][x]`.
    fn transform_columns(&self, layout: &Layout, slices: ArrayView3<'_, f32>, planes: &mut [[f32; 2]]) {
        let ([width, height], [_, ny, nx]) = (layout.sides, layout.volume);
        let planes = ArrayViewMut3::from_shape((height, self.pairs, width), planes).expect("the slice has this shape");
        let bands = planes.slice_axis_move(Axis(2), Slice::from(..nx)).into_axis_chunks_iter_mut(Axis(2), COLUMNS);
        let buffers = || (Line::new(&self.inverse[1]), vec![Complex32::ZERO; COLUMNS * height]);
        let bands = bands.into_par_iter().zip(slices.axis_chunks_iter(Axis(2), COLUMNS));
        bands.for_each_init(buffers, |(fft, lines), (mut band, slices)| {
            let lines = &mut lines[..band.len_of(Axis(2)) * height];
            for (pair, mut band) in band.axis_iter_mut(Axis(1)).enumerate() {
                lines.fill(Complex32::ZERO);
                for (slice, part) in slices.outer_iter().skip(2 * pair).zip([Complex32::ONE, Complex32::I]) {
                    for ((y, row), gain) in slice.outer_iter().enumerate().zip(&layout.gains[1]) {
                        let place = if y < ny / 2 { y + height } else { y } - ny / 2;
                        lines
                            .chunks_mut(height)
                            .zip(row)
                            .for_each(|(line, voxel)| line[place] += part * (voxel * gain));
                    }
                }
                fft.transform(lines);
                for (y, row) in band.outer_iter_mut().enumerate() {
                    row.into_iter().zip(lines.chunks(height)).for_each(|(cell, line)| *cell = [line[y].re, line[y].im]);
                }
            }
        });
    }

    /// Leaves the planes as `[y][x][pair]`, so that the pairs share each weight.
    fn transform_rows(&self, layout: &Layout, planes: &mut [[f32; 2]]) {
        let (width, nx) = (layout.sides[0], layout.volume[2]);
        let buffers = || (Line::new(&self.inverse[0]), vec![Complex32::ZERO; self.pairs * width]);
        planes.par_chunks_mut(self.pairs * width).for_each_init(buffers, |(fft, lines), row| {
            for (line, cells) in lines.chunks_mut(width).zip(row.chunks(width)) {
                line[nx..].fill(Complex32::ZERO);
                for ((value, &[re, im]), gain) in line.iter_mut().zip(cells).zip(&layout.gains[0]) {
                    *value = Complex32::new(re * gain, im * gain);
                }
                line.rotate_left(nx / 2);
            }
            fft.transform(lines);
            for (pair, line) in lines.chunks(width).enumerate() {
                row.chunks_mut(self.pairs).zip(line).for_each(|(cells, value)| cells[pair] = [value.re, value.im]);
            }
        });
    }
}

fn add_pair(layout: &Layout, spoke: &Spoke, first_slice: usize, line: &[Complex32], mut image: ArrayViewMut2<'_, f32>) {
    for (slice, part) in (first_slice..layout.volume[0]).zip(0..2) {
        for (row, weight) in
            row_taps(spoke.first_row + slice as f64 * spoke.rows_per_slice, spoke.row_reach, image.nrows())
        {
            image
                .row_mut(row)
                .into_iter()
                .zip(line)
                .for_each(|(pixel, value)| *pixel += weight * [value.re, value.im][part]);
        }
    }
}

/// Reads one view's spectra from the planes, whose cells are `N` floats.
struct Interpolate<'a, const N: usize> {
    layout: &'a Layout,
    spoke: &'a Spoke,
    planes: &'a [f32],
    factors: &'a [Complex32],
    /// `[pair][frequency]`, with the negative frequencies last.
    lines: &'a mut [Complex32],
}

/// The loops are plain, and the compiler widens them to the instruction set at hand.
impl<const N: usize> SimdKernel for Interpolate<'_, N> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        let (&Layout { ref table, period, sides, .. }, cells) = (self.layout, self.planes.as_chunks::<N>().0);
        let (width, reach) = (table.width, table.width as f64 / 2.0);
        self.lines.fill(Complex32::ZERO);
        for (index, factor) in self.factors.iter().enumerate().skip(1) {
            let (mut places, mut weights) = ([[0; MAX_WIDTH]; 2], [[0.0; MAX_WIDTH]; 2]);
            for axis in 0..2 {
                let at = (index as f64 - (period / 2) as f64) * self.spoke.step[axis];
                let (first, side) = ((at - reach).floor() + 1.0, sides[axis] as f64);
                // The planes repeat in both directions.
                let wrapped = (first - side * ((first + 0.5) / side).floor()) as u32 as usize;
                for tap in 0..width {
                    places[axis][tap] = wrapped + tap - if wrapped + tap < sides[axis] { 0 } else { sides[axis] };
                    weights[axis][tap] = table.at((first - at) as f32 + tap as f32);
                }
            }
            let mut sum = [0.0; N];
            for (y, down) in places[1][..width].iter().zip(&weights[1]) {
                let (row, mut in_row) = (&cells[y * sides[0]..][..sides[0]], [0.0; N]);
                for (&x, across) in places[0][..width].iter().zip(&weights[0]) {
                    for part in 0..N {
                        in_row[part] += row[x][part] * across;
                    }
                }
                for part in 0..N {
                    sum[part] += in_row[part] * down;
                }
            }
            let place = if index < period / 2 { index + period / 2 } else { index - period / 2 };
            for (pair, &[re, im]) in sum.as_chunks().0.iter().enumerate() {
                self.lines[pair * period + place] = Complex32::new(re, im) * factor;
            }
        }
    }
}
