//! Paganin's phase retrieval: the transmission is divided by `1 − ℓ²∇²`, where `ℓ² = λ · distance · (δ/β) / 4π`.
//!
//! The Laplacian is that of the pixel grid. After a Fourier transform along the rows, the filter across them is then
//! a two-sided exponential. Cutting that off at a fixed distance makes a result depend on the rows within it alone.

mod cpu;
mod cuda;

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use cust_core::DeviceCopy;
use radonite_device::{ArrayMut, ArrayRef, Device, Result};
use radonite_geometry::{Fingerprint, Scan, Vector};

use crate::error::refuse;

/// Planck's constant times the speed of light.
const HC_KEV_M: f64 = 1.239_841_98e-9;
/// The share of the filter's weight that lies beyond the halo, and beyond the padding of a row.
const CUT_OFF_SHARES: [f64; 2] = [1e-3, 1e-5];
/// A longer ℓ comes from a slip of units.
const LONGEST_PIXELS: f64 = 1000.0;
/// Keeps the transmission and its logarithm finite.
const LARGEST_LINE_INTEGRAL: f32 = 20.0;

/// Settings for Paganin's phase retrieval. All four are needed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[must_use]
pub struct Paganin {
    pub(crate) energy_kev: Option<f64>,
    pub(crate) propagation_distance_m: Option<f64>,
    pub(crate) delta_over_beta: Option<f64>,
    pub(crate) length_unit_m: Option<f64>,
}

impl Paganin {
    /// Starts with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// The energy of the photons.
    pub fn energy_kev(self, energy: f64) -> Self {
        Self { energy_kev: Some(energy), ..self }
    }

    /// The distance from the sample to the detector. A cone's magnification is taken from the scan.
    pub fn propagation_distance_m(self, distance: f64) -> Self {
        Self { propagation_distance_m: Some(distance), ..self }
    }

    /// δ/β of the sample's refractive index, 1 − δ + iβ.
    pub fn delta_over_beta(self, ratio: f64) -> Self {
        Self { delta_over_beta: Some(ratio), ..self }
    }

    /// The unit of the scan's lengths: 1e-3 for millimetres, or the pixel's size if the scan has pixels of size 1.
    pub fn length_unit_m(self, unit: f64) -> Self {
        Self { length_unit_m: Some(unit), ..self }
    }

    pub(crate) fn fingerprint(self) -> Fingerprint {
        let Self { energy_kev, propagation_distance_m, delta_over_beta, length_unit_m } = self;
        Fingerprint::default()
            .with_any("energy_kev", energy_kev)
            .with_any("propagation_distance_m", propagation_distance_m)
            .with_any("delta_over_beta", delta_over_beta)
            .with_any("length_unit_m", length_unit_m)
    }

    /// ℓ in rows and in columns.
    fn smoothing_pixels(&self, scan: &Scan) -> Result<[f64; 2]> {
        let positive = |name: &str, value: Option<f64>| match value {
            Some(value) if value > 0.0 && value.is_finite() => Ok(value),
            Some(value) => refuse!("phase retrieval needs a positive {name}, but it is {value}"),
            None => refuse!("phase retrieval needs {name}"),
        };
        let wavelength = HC_KEV_M / positive("energy_kev", self.energy_kev)?;
        let (distance, ratio) = (
            positive("propagation_distance_m", self.propagation_distance_m)?,
            positive("delta_over_beta", self.delta_over_beta)?,
        );
        let (unit, view) = (positive("length_unit_m", self.length_unit_m)?, &scan.views()[0]);
        // A cone acts like a parallel beam with both the distance and the pixels divided by the magnification.
        let shrink = scan.scale_at(view, Vector::zeros());
        let length = (wavelength * distance * shrink * ratio / (4.0 * PI)).sqrt();
        let pixels = [view.v, view.u].map(|step| length / (step.norm() * shrink * unit));
        if !pixels.iter().all(|pixels| (1e-3..=LONGEST_PIXELS).contains(pixels)) {
            refuse!(
                "phase retrieval would smooth over {length:.2e} m, which is {:.2e} pixels; check length_unit_m and the \
                 pixel size, since only 0.001 to {LONGEST_PIXELS} pixels make sense",
                pixels[1]
            );
        }
        Ok(pixels)
    }
}

/// How one frequency is smoothed across the rows: by `gain · decay^|distance|`. `Smoothing` of `correct_phase.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Smoothing {
    decay: f32,
    decay_past_halo: f32,
    gain: f32,
}

radonite_device::twin!(Smoothing, SMOOTHING);

pub(crate) struct PhaseStep {
    device: Device,
    filter: Filter,
    backend: Backend,
}

struct Filter {
    detector: [usize; 2],
    halo: usize,
    /// Of a padded row.
    length: usize,
    smoothing: Vec<Smoothing>,
}

enum Backend {
    Cpu(cpu::Plan),
    Cuda(Box<cuda::Plan>),
}

impl PhaseStep {
    pub(crate) fn new(device: &Device, scan: &Scan, paganin: Paganin) -> Result<Self> {
        let filter = Filter::new(scan.detector_shape(), paganin.smoothing_pixels(scan)?);
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Plan::new(device, gpu, &filter)?)),
            None => Backend::Cpu(cpu::Plan::new(&filter)),
        };
        Ok(Self { device: device.clone(), filter, backend })
    }

    pub(crate) fn halo(&self) -> usize {
        self.filter.halo
    }

    pub(crate) fn working_memory(&self, views: usize, window_rows: usize) -> usize {
        let lines = match &self.backend {
            Backend::Cuda(plan) => plan.lines_held(views, window_rows),
            Backend::Cpu(_) => (2 * window_rows + 4) * self.device.in_threads(rayon::current_num_threads).min(views),
        };
        lines * (self.filter.length + 2) * size_of::<f32>()
    }

    /// Makes `rows` of every view of `output` from `window`, which is those rows and their halo.
    pub(crate) fn apply(
        &self,
        window: &Range<usize>,
        projections: ArrayRef<'_>,
        rows: &Range<usize>,
        output: ArrayMut<'_>,
    ) -> Result<()> {
        match &self.backend {
            Backend::Cuda(plan) => plan.apply(self, window, projections, rows, output),
            Backend::Cpu(plan) => {
                let (projections, output) = (projections.host_slice()?, output.into_host_slice()?);
                self.device.in_threads(|| plan.apply(&self.filter, window, projections, rows, output))
            }
        }
    }
}

impl Filter {
    fn new(detector @ [rows, columns]: [usize; 2], [row_pixels, column_pixels]: [f64; 2]) -> Self {
        // `decay^|n|` solves (stiffness − ℓ²∇²) y = 0 away from n = 0.
        let decay = |stiffness: f64, pixels: f64| (-2.0 * (stiffness.sqrt() / (2.0 * pixels)).asinh()).exp();
        let reach = |pixels: f64, share: f64| share.log(decay(1.0, pixels)).ceil() as usize;
        let halo = if rows == 1 { 0 } else { reach(row_pixels, CUT_OFF_SHARES[0]) };
        let length = fast_length(columns + 2 * reach(column_pixels, CUT_OFF_SHARES[1]));
        let smoothing = (0..=length / 2).map(|frequency| {
            let stiffness = 1.0 + column_pixels.powi(2) * (2.0 - 2.0 * (TAU * frequency as f64 / length as f64).cos());
            // Rounded first, so that the gain is that of the recursion as it runs.
            let decay = f64::from(decay(stiffness, row_pixels) as f32);
            let past_halo = decay.powi(halo as i32 + 1);
            let weights = 2.0 * (1.0 - past_halo) / (1.0 - decay) - 1.0;
            Smoothing {
                decay: decay as f32,
                // Subnormal products are slow.
                decay_past_halo: if past_halo < 1e-12 { 0.0 } else { past_halo as f32 },
                gain: (1.0 / (stiffness * weights * length as f64)) as f32,
            }
        });
        Self { detector, halo, length, smoothing: smoothing.collect() }
    }
}

/// The shortest even length from `least` on with no prime factor above 5, and with few factors other than 2.
fn fast_length(least: usize) -> usize {
    let with_factor = |odd: usize| odd * least.div_ceil(odd).next_power_of_two().max(2);
    [3, 5, 9, 15].into_iter().map(with_factor).fold(with_factor(1), usize::min)
}
