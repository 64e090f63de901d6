use std::f64::consts::{PI, TAU};

use radonite_device::{Error, Precision, Result};
use radonite_geometry::{Fingerprint, Setting};

/// What spreads a polar sample over the Cartesian grid.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GriddingKernel {
    /// Kaiser-Bessel: the more accurate at any width and oversampling.
    #[default]
    KaiserBessel,
    /// A sinc under a Hamming window, as in PyHST.
    HammingSinc,
}

radonite_device::named_variants!(GriddingKernel, "gridding kernel": KaiserBessel "kaiser-bessel", HammingSinc "hamming-sinc");

/// How Fourier inversion carries its samples to the grid. What is not set follows from the kernel and the precision.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[must_use]
pub struct Gridding {
    kernel: GriddingKernel,
    oversampling: Option<f64>,
    width: Option<usize>,
    table_length: Option<usize>,
}

impl Gridding {
    /// This kernel with its default settings.
    pub fn new(kernel: GriddingKernel) -> Self {
        Self { kernel, ..Self::default() }
    }

    /// How many times wider than the slice the grid is, from 1.125 to 4. Default: 1.5, or 2 for the sinc.
    pub fn oversampling(self, factor: f64) -> Self {
        Self { oversampling: Some(factor), ..self }
    }

    /// The grid cells that the kernel spans, from 3 to 16. Default: 6, or 8 in exact precision; 9 for the sinc.
    pub fn width(self, cells: usize) -> Self {
        Self { width: Some(cells), ..self }
    }

    /// The entries that tabulate the kernel from its middle to its end, from 16 to 65536. Default: 2047.
    pub fn table_length(self, entries: usize) -> Self {
        Self { table_length: Some(entries), ..self }
    }

    #[doc(hidden)]
    pub fn fingerprint(&self) -> Fingerprint {
        let Self { kernel, oversampling, width, table_length } = *self;
        Fingerprint::default()
            .with("kernel", kernel)
            .with_any("oversampling", oversampling)
            .with_any("width", width)
            .with_any("table_length", table_length)
    }

    /// The kernel, the oversampling, the width and the table's length, as far as they were set.
    #[doc(hidden)]
    pub fn settings(&self) -> (GriddingKernel, Option<f64>, Option<usize>, Option<usize>) {
        (self.kernel, self.oversampling, self.width, self.table_length)
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.checked(Precision::Fast).map(drop)
    }

    /// The oversampling, the width and the table's length.
    fn checked(&self, precision: Precision) -> Result<(f64, usize, usize)> {
        let (oversampling, width) = match (self.kernel, precision) {
            (GriddingKernel::HammingSinc, _) => (2.0, 9),
            (_, Precision::Exact) => (1.5, 8),
            _ => (1.5, 6),
        };
        Ok((
            within("oversampling", self.oversampling.unwrap_or(oversampling), 1.125, 4.0)?,
            within("kernel_width", self.width.unwrap_or(width), 3, 16)?,
            within("table_length", self.table_length.unwrap_or(2047), 16, 65536)?,
        ))
    }

    pub(crate) fn tabulate(&self, precision: Precision) -> Result<Table> {
        let (oversampling, width, length) = self.checked(precision)?;
        let last = length - 1;
        let reach = width as f64 / 2.0;
        // Beatty, Nishimura and Pauly's choice, which puts the first side lobe just past the nearest alias.
        let beta = PI * ((width as f64 * (1.0 - 0.5 / oversampling)).powi(2) - 0.8).sqrt();
        let value = |share: f64| match self.kernel {
            GriddingKernel::KaiserBessel => bessel_i0(beta * (1.0 - share * share).sqrt()) / bessel_i0(beta),
            GriddingKernel::HammingSinc => sinc(share * reach) * (0.54 + 0.46 * (PI * share).cos()),
        };
        let entries = (0..last).map(|entry| value(entry as f64 / last as f64) as f32).chain([0.0; 2]).collect();
        Ok(Table { entries, oversampling, width, entries_per_cell: last as f32 / reach as f32 })
    }
}

impl From<GriddingKernel> for Gridding {
    fn from(kernel: GriddingKernel) -> Self {
        Self::new(kernel)
    }
}

fn within<T: PartialOrd + std::fmt::Display>(name: &str, value: T, low: T, high: T) -> Result<T> {
    if low <= value && value <= high {
        Ok(value)
    } else {
        Err(Error::Invalid(format!("{} must be {low} to {high}, but is {value}", Setting(name))))
    }
}

fn bessel_i0(x: f64) -> f64 {
    (1..80).rev().fold(1.0, |sum, k| 1.0 + sum * (x / f64::from(2 * k)).powi(2))
}

pub(crate) fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) }
}

/// The kernel, which is linear between its entries and zero from its reach on.
#[derive(Clone)]
pub(crate) struct Table {
    /// From distance 0 to the reach, and one more zero.
    pub(crate) entries: Vec<f32>,
    pub(crate) oversampling: f64,
    pub(crate) width: usize,
    pub(crate) entries_per_cell: f32,
}

impl Table {
    #[inline(always)]
    pub(crate) fn at(&self, distance: f32) -> f32 {
        let place = (distance.abs() * self.entries_per_cell).min((self.entries.len() - 2) as f32);
        let (entry, fraction) = (place as u32 as usize, place - place as u32 as f32);
        self.entries[entry] + (self.entries[entry + 1] - self.entries[entry]) * fraction
    }

    /// The kernel's Fourier transform at this many cycles per cell.
    pub(crate) fn shading(&self, cycles: f64) -> f64 {
        let spacing = f64::from(self.entries_per_cell).recip();
        // Clenshaw's recurrence sums the cosines without computing each.
        let cosine = (TAU * cycles * spacing).cos();
        let (first, second) = self.entries[1..]
            .iter()
            .rev()
            .fold((0.0, 0.0), |(a, b), &entry| (f64::from(entry) + 2.0 * cosine * a - b, a));
        (f64::from(self.entries[0]) + 2.0 * (first * cosine - second)) * spacing * sinc(cycles * spacing).powi(2)
    }
}
