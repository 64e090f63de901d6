use std::ops::Range;
use std::sync::Arc;

use radonite_device::{Error, Result};
use rayon::prelude::*;
use realfft::num_complex::Complex32;
use realfft::{ComplexToReal, RealToComplex};

use super::{Filter, LARGEST_LINE_INTEGRAL};
use crate::logarithm::ln;

pub(super) struct Plan {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

impl Plan {
    pub(super) fn new(filter: &Filter) -> Self {
        let (forward, inverse) = radonite_filter::real_ffts(filter.length);
        Self { forward, inverse }
    }

    pub(super) fn apply(
        &self,
        filter: &Filter,
        window: &Range<usize>,
        projections: &[f32],
        rows: &Range<usize>,
        output: &mut [f32],
    ) -> Result<()> {
        let (columns, frequencies) = (filter.detector[1], filter.smoothing.len());
        let scratch_length = self.forward.get_scratch_len().max(self.inverse.get_scratch_len());
        let buffers = || {
            let lengths = [window.len() * frequencies, rows.len() * frequencies, scratch_length];
            (vec![0.0; filter.length], lengths.map(|length| vec![Complex32::ZERO; length]))
        };
        let least = (-LARGEST_LINE_INTEGRAL).exp();
        let views = projections.par_chunks(window.len() * columns).zip(output.par_chunks_mut(rows.len() * columns));
        let result = views.try_for_each_init(buffers, |(padded, [spectra, smoothed, scratch]), (frame, output)| {
            for (line, spectrum) in frame.chunks(columns).zip(spectra.chunks_mut(frequencies)) {
                pad_transmission(line, padded);
                self.forward.process_with_scratch(padded, spectrum, scratch)?;
            }
            smooth_across_rows(filter, window, spectra, rows, smoothed);
            for (line, spectrum) in output.chunks_mut(columns).zip(smoothed.chunks_mut(frequencies)) {
                self.inverse.process_with_scratch(spectrum, padded, scratch)?;
                line.iter_mut().zip(&*padded).for_each(|(value, transmission)| *value = -ln(transmission.max(least)));
            }
            Ok(())
        });
        result.map_err(|error: realfft::FftError| Error::Invalid(format!("phase retrieval failed: {error}")))
    }
}

/// Mirroring at the detector's edges keeps the mean transmission.
fn mirrored(index: isize, count: usize) -> usize {
    let folded = index.rem_euclid(2 * count as isize) as usize;
    folded.min(2 * count - 1 - folded)
}

/// The transform wraps round, so the padding's first half follows the last column and its second precedes the first.
fn pad_transmission(line: &[f32], padded: &mut [f32]) {
    let (columns, length) = (line.len(), padded.len());
    for (transmission, value) in padded.iter_mut().zip(line) {
        *transmission = (-value.clamp(-LARGEST_LINE_INTEGRAL, LARGEST_LINE_INTEGRAL)).exp();
    }
    for at in columns..length {
        let beyond = if at < (length + columns) / 2 { at as isize } else { at as isize - length as isize };
        padded[at] = padded[mirrored(beyond, columns)];
    }
}

/// Each half of the exponential is a running sum, from which the row that leaves the halo is taken out again.
fn smooth_across_rows(
    filter: &Filter,
    window: &Range<usize>,
    spectra: &[Complex32],
    rows: &Range<usize>,
    smoothed: &mut [Complex32],
) {
    let (frequencies, halo) = (filter.smoothing.len(), filter.halo as isize);
    let spectrum = |row| &spectra[(mirrored(row, filter.detector[0]) - window.start) * frequencies..][..frequencies];
    for (first, step) in [(rows.start as isize, 1), (rows.end as isize - 1, -1)] {
        let mut sums = vec![Complex32::ZERO; frequencies];
        for done in -halo..rows.len() as isize {
            let row = first + step * done;
            for ((sum, own), smoothing) in sums.iter_mut().zip(spectrum(row)).zip(&filter.smoothing) {
                *sum = *sum * smoothing.decay + own;
            }
            if done > 0 {
                let leaving = spectrum(row - step * (halo + 1));
                for ((sum, leaving), smoothing) in sums.iter_mut().zip(leaving).zip(&filter.smoothing) {
                    *sum -= leaving * smoothing.decay_past_halo;
                }
            }
            if done >= 0 {
                let results = smoothed[(row as usize - rows.start) * frequencies..].iter_mut().zip(&sums);
                if step > 0 {
                    results.zip(spectrum(row)).for_each(|((result, sum), own)| *result = sum - own);
                } else {
                    results.zip(&filter.smoothing).for_each(|((result, sum), by)| *result = (sum + *result) * by.gain);
                }
            }
        }
    }
}
