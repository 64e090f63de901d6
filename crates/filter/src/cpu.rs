use std::f64::consts::TAU;
use std::sync::Arc;

use radonite_device::{Error, Result};
use rayon::prelude::*;
use realfft::{ComplexToReal, RealToComplex};
use rustfft::num_complex::{Complex32, Complex64};

use crate::Padding;
use crate::fft::real_ffts;
use crate::layout::Layout;
use crate::weights::ViewWeights;

pub(crate) struct Plan {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    response: Vec<f32>,
}

impl Plan {
    pub(crate) fn new(layout: &Layout) -> Self {
        let (forward, inverse) = real_ffts(layout.length);
        Self { forward, inverse, response: layout.narrow_response() }
    }

    pub(crate) fn apply(
        &self,
        layout: &Layout,
        first_view: usize,
        projections: &[f32],
        filtered: &mut [f32],
    ) -> Result<()> {
        let ([input_rows, columns], [_, rows, filtered_columns]) = (layout.input, layout.filtered.shape());
        let scratch_length = self.forward.get_scratch_len().max(self.inverse.get_scratch_len());
        let buffers =
            || (self.forward.make_input_vec(), self.forward.make_output_vec(), vec![0.0.into(); scratch_length]);
        let lines = filtered.par_chunks_mut(filtered_columns).enumerate();
        lines.try_for_each_init(buffers, |(padded, spectrum, scratch), (line, filtered)| {
            let image = &projections[line / rows * input_rows * columns..][..input_rows * columns];
            weigh_and_pad(layout, first_view + line / rows, image, layout.rows.start + line % rows, padded);
            self.forward.process_with_scratch(padded, spectrum, scratch).map_err(fft_failed)?;
            spectrum.iter_mut().zip(&self.response).for_each(|(value, gain)| *value *= gain);
            if layout.aligns_rows {
                advance(spectrum, layout.axis_shifts[layout.rows.start + line % rows] / layout.length as f64);
            }
            self.inverse.process_with_scratch(spectrum, padded, scratch).map_err(fft_failed)?;
            let (before, rest) = filtered.split_at_mut(layout.margin);
            before.copy_from_slice(&padded[layout.length - layout.margin..]);
            rest.copy_from_slice(&padded[..rest.len()]);
            Ok(())
        })
    }
}

fn fft_failed(error: realfft::FftError) -> Error {
    Error::Device(format!("the FFT failed: {error}"))
}

/// Moves a row towards its start by this share of its length.
fn advance(spectrum: &mut [Complex32], share: f64) {
    let (turn, mut phase) = (Complex64::cis(TAU * share), Complex64::ONE);
    for value in spectrum.iter_mut() {
        *value *= Complex32::new(phase.re as f32, phase.im as f32);
        phase *= turn;
    }
    spectrum[spectrum.len() - 1].im = 0.0;
}

fn weigh_and_pad(layout: &Layout, view: usize, image: &[f32], row: usize, padded: &mut [f32]) {
    let columns = layout.input[1];
    let (line, padding) = padded.split_at_mut(columns);
    read_line(image, row, layout.weights[view].shear, line);
    weigh_and_share(layout, [view, row], line);
    let (after_last, before_first) = padding.split_at_mut(layout.padding_split() - columns);
    let (first, last) = if layout.padding == Padding::Edge { (line[0], line[columns - 1]) } else { (0.0, 0.0) };
    after_last.fill(last);
    before_first.fill(first);
}

fn weigh_and_share(layout: &Layout, [view, row]: [usize; 2], line: &mut [f32]) {
    weigh(&layout.weights[view], row, line);
    if let Some(shares) = &layout.shares {
        line.iter_mut().enumerate().for_each(|(column, value)| *value *= layout.share(shares, [view, row, column]));
    }
}

/// The transpose of weighing and padding, which adds to the projections. The padded rows start `margin` before the detector.
pub(crate) fn unweigh(layout: &Layout, first_view: usize, padded: &mut [f32], projections: &mut [f32]) {
    let ([rows, columns], length) = (layout.input, layout.length);
    let views = padded.par_chunks_mut(layout.rows.len() * length).zip(projections.par_chunks_mut(rows * columns));
    views.enumerate().for_each(|(view, (lines, image))| {
        for (row, padded) in layout.rows.clone().zip(lines.chunks_mut(length)) {
            padded.rotate_left(layout.margin);
            let (line, padding) = padded.split_at_mut(columns);
            if layout.padding == Padding::Edge {
                let (after_last, before_first) = padding.split_at(layout.padding_split() - columns);
                line[columns - 1] += after_last.iter().sum::<f32>();
                line[0] += before_first.iter().sum::<f32>();
            }
            weigh_and_share(layout, [first_view + view, row], line);
            for (column, value) in line.iter().enumerate() {
                let ([below, above], share) =
                    sheared_rows([rows, columns], [row, column], layout.weights[first_view + view].shear);
                image[below * columns + column] += value * (1.0 - share);
                image[above * columns + column] += value * share;
            }
        }
    });
}

/// The two rows between which a filtered line passes a column, and the second one's share.
#[inline]
fn sheared_rows([rows, columns]: [usize; 2], [row, column]: [usize; 2], shear: f64) -> ([usize; 2], f32) {
    let at = (row as f64 + shear * (column as f64 - (columns - 1) as f64 / 2.0)).clamp(0.0, (rows - 1) as f64);
    ([at as usize, (rows - 1).min(at as usize + 1)], (at - f64::from(at as u32)) as f32)
}

fn read_line(image: &[f32], row: usize, shear: f64, line: &mut [f32]) {
    let columns = line.len();
    if shear == 0.0 {
        return line.copy_from_slice(&image[row * columns..][..columns]);
    }
    let shape = [image.len() / columns, columns];
    for (column, value) in line.iter_mut().enumerate() {
        let (rows, share) = sheared_rows(shape, [row, column], shear);
        let [below, above] = rows.map(|row| image[row * columns + column]);
        *value = below + (above - below) * share;
    }
}

fn weigh(weights: &ViewWeights, row: usize, line: &mut [f32]) {
    let (first, step) = (weights.first_ray + row as f64 * weights.per_row, weights.per_column);
    let [along, along_step] = [first, step].map(|ray| weights.moment.dot(&ray) as f32);
    let [a, b, c] = [step.norm_squared(), 2.0 * first.dot(&step), first.norm_squared()].map(|term| term as f32);
    for (value, column) in line.iter_mut().zip(0i32..i32::MAX) {
        let column = column as f32;
        *value *= (along + column * along_step) / ((a * column + b) * column + c).sqrt();
    }
}
