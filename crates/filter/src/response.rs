use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

use radonite_device::{Error, Result, named_variants};
use radonite_geometry::{Fingerprint, Setting};

use crate::fft;

/// A window on the ramp. Later ones in the list trade more sharpness for less noise.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Window {
    /// The plain ramp (Ram-Lak).
    #[default]
    Ramp,
    /// sinc(x / 2), where x runs from 0 to 1 at the cut-off.
    SheppLogan,
    /// cos(πx / 2).
    Cosine,
    /// 0.54 + 0.46 cos(πx).
    Hamming,
    /// 0.5 + 0.5 cos(πx).
    Hann,
    /// The cubic B-spline.
    Parzen,
}

named_variants!(Window, "filter":
    Ramp "ramp", SheppLogan "shepp-logan", Cosine "cosine", Hamming "hamming", Hann "hann", Parzen "parzen");

impl Window {
    fn gain(self, x: f64) -> f64 {
        match self {
            Self::Ramp => 1.0,
            Self::SheppLogan if x == 0.0 => 1.0,
            Self::SheppLogan => (PI * x / 2.0).sin() / (PI * x / 2.0),
            Self::Cosine => (PI * x / 2.0).cos(),
            Self::Hamming => 0.54 + 0.46 * (PI * x).cos(),
            Self::Hann => 0.5 + 0.5 * (PI * x).cos(),
            Self::Parzen if x <= 0.5 => 1.0 - 6.0 * x * x * (1.0 - x),
            Self::Parzen => 2.0 * (1.0 - x).powi(3),
        }
    }
}

/// What a row is taken to hold beyond its ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding {
    /// Its first and last values, which spares a sample wider than the detector a bright rim.
    #[default]
    Edge,
    /// Zeros.
    Zero,
}

named_variants!(Padding, "padding": Edge "edge", Zero "zero");

/// The filter of filtered backprojection. The default is the plain ramp with edge padding.
#[derive(Clone)]
#[must_use]
pub struct Filter {
    shape: Arc<dyn Fn(f64) -> f64 + Send + Sync>,
    /// Its name, if the shape has one.
    window: Option<Window>,
    shapes_the_ramp: bool,
    cutoff: f64,
    pub(crate) padding: Padding,
}

impl Filter {
    /// The ramp under a named window.
    pub fn new(window: Window) -> Self {
        Self { window: Some(window), ..Self::custom_window(move |x| window.gain(x)) }
    }

    /// The ramp times `window(x)`, where x runs from 0 to 1 at the cut-off. `window(0) = 1` keeps physical values.
    pub fn custom_window(window: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Self {
        Self { shape: Arc::new(window), window: None, shapes_the_ramp: true, cutoff: 1.0, padding: Padding::Edge }
    }

    /// `response(f)` in place of the ramp, for f from 0 to 0.5 cycles per pixel. The ramp is close to f itself.
    pub fn custom_response(response: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Self {
        Self { shapes_the_ramp: false, ..Self::custom_window(response) }
    }

    /// Removes the frequencies above this share of the highest that the pixels hold. Default: 1.
    pub fn cutoff(self, share_of_nyquist: f64) -> Self {
        Self { cutoff: share_of_nyquist, ..self }
    }

    /// How rows are continued beyond the detector.
    pub fn padding(self, padding: Padding) -> Self {
        Self { padding, ..self }
    }

    /// The window, unless the shape is the caller's own; the cut-off; and the padding.
    #[doc(hidden)]
    pub fn settings(&self) -> (Option<Window>, f64, Padding) {
        (self.window, self.cutoff, self.padding)
    }

    /// A function is known by its values.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> Fingerprint {
        const SAMPLES: u32 = 1024;
        let Self { shape, window: _, shapes_the_ramp, cutoff, padding } = self;
        let step = if *shapes_the_ramp { 1.0 } else { 0.5 } / f64::from(SAMPLES);
        Fingerprint::of((0..SAMPLES).map(|sample| shape((f64::from(sample) + 0.5) * step) as f32))
            .with("shapes_the_ramp", shapes_the_ramp)
            .with("cutoff", cutoff)
            .with("padding", padding)
    }

    /// The gain at each frequency of a real transform of `length`, for pixels of size 1.
    pub(crate) fn response(&self, length: usize) -> Result<Vec<f64>> {
        if !(self.cutoff > 0.0 && self.cutoff <= 1.0) {
            return Err(Error::Invalid(format!(
                "{} must be above 0 and at most 1, but is {}",
                Setting("cutoff"),
                self.cutoff
            )));
        }
        let gain = |(index, ramp): (usize, f64)| {
            let frequency = index as f64 / length as f64;
            let gain = match 2.0 * frequency / self.cutoff {
                x if x > 1.0 => 0.0,
                x if self.shapes_the_ramp => ramp * (self.shape)(x),
                _ => (self.shape)(frequency),
            };
            let not_finite =
                || Error::not_finite(format!("the filter's gain at {frequency} cycles per pixel is {gain}"));
            (gain as f32).is_finite().then_some(gain).ok_or_else(not_finite)
        };
        ramp(length).into_iter().enumerate().map(gain).collect()
    }
}

/// The transform of the band-limited ramp's spatial kernel. Sampling |f| instead would lower every value.
fn ramp(length: usize) -> Vec<f64> {
    let tap = |index: usize| match index.min(length - index) {
        0 => 0.25,
        distance if distance % 2 == 1 => -(PI * distance as f64).powi(-2),
        _ => 0.0,
    };
    let kernel: Vec<f64> = (0..length).map(tap).collect();
    fft::in_double_precision(&kernel)[..=length / 2].iter().map(|value| value.re).collect()
}

impl Default for Filter {
    fn default() -> Self {
        Self::new(Window::Ramp)
    }
}

impl From<Window> for Filter {
    fn from(window: Window) -> Self {
        Self::new(window)
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter").field("cutoff", &self.cutoff).field("padding", &self.padding).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ramp_follows_the_frequency_and_keeps_a_little_dc() {
        let response = Filter::default().response(256).unwrap();
        // The kernel's taps past ±128 are missing from the sum, and they add up to 2 / (π² · 256).
        assert!((response[0] - 2.0 / (PI * PI * 256.0)).abs() < 1e-7);
        for (index, gain) in response.iter().enumerate().skip(1) {
            assert!((gain - index as f64 / 256.0).abs() < 8e-4, "{index}: {gain}");
        }
    }

    #[test]
    fn windows_have_their_textbook_gain_halfway_to_the_cutoff() {
        let ramp = Filter::default().response(256).unwrap();
        for (&window, gain) in Window::ALL.iter().zip([1.0, 0.900316, 0.5f64.sqrt(), 0.54, 0.5, 0.25]) {
            let response = Filter::new(window).cutoff(0.5).response(256).unwrap();
            assert!((response[32] / ramp[32] - gain).abs() < 1e-6, "{window:?}");
            assert!(response[65..].iter().all(|&gain| gain == 0.0));
            assert_eq!(window.name().parse().ok(), Some(window));
        }
    }

    #[test]
    fn a_custom_response_replaces_the_ramp() {
        assert_eq!(Filter::custom_response(|f| 1.0 + f).response(4).unwrap(), [1.0, 1.25, 1.5]);
    }

    #[test]
    fn bad_filters_are_refused() {
        for cutoff in [0.0, -1.0, 1.5, f64::NAN] {
            assert!(Filter::default().cutoff(cutoff).response(64).unwrap_err().to_string().contains("cutoff"));
        }
        assert!(Filter::custom_window(f64::recip).response(64).unwrap_err().to_string().contains("at 0 cycles"));
    }
}
