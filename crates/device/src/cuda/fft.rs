//! Fourier transforms on a GPU: by cuFFT where it is found, and otherwise by plain kernels.

use super::cufft::{self, Cufft, Kind};
use super::plain_fft::{PlainFft, PlainRowFft};
use super::{Buffer, Gpu, Pointer};
use crate::Result;

enum Engine<Plans, Plain> {
    Cufft(Plans),
    Plain(Plain),
}

/// Real transforms of a fixed batch of rows, there and back, with the memory that they work in.
pub struct RowFft {
    /// cuFFT's forward plan comes first.
    engine: Engine<[cufft::Plan; 2], PlainRowFft>,
    rows: Buffer<f32>,
    spectra: Buffer<[f32; 2]>,
}

impl RowFft {
    /// Plans `count` rows of an even `length`.
    pub fn new(gpu: &Gpu, length: usize, count: usize) -> Result<Self> {
        let engine = match Cufft::find(gpu) {
            Some(library) => {
                let plan = |kind| library.plan(gpu, kind, &[length], count);
                Engine::Cufft([plan(Kind::FromReal)?, plan(Kind::ToReal)?])
            }
            None => Engine::Plain(PlainRowFft::new(gpu, length, count)?),
        };
        let rows = gpu.zeros("padded rows", length * count)?;
        Ok(Self { engine, rows, spectra: gpu.zeros("spectra", (length / 2 + 1) * count)? })
    }

    /// `[count][length]` reals.
    pub fn rows(&self) -> Pointer<f32> {
        self.rows.pointer()
    }

    /// `[count][length / 2 + 1]` complex numbers.
    pub fn spectra(&self) -> Pointer<[f32; 2]> {
        self.spectra.pointer()
    }

    /// Queues the transform from the rows to the spectra.
    pub fn forward(&mut self) -> Result<()> {
        // SAFETY: both buffers have the sizes that the plan was made for.
        unsafe {
            match &self.engine {
                Engine::Cufft([forward, _]) => forward.run(self.rows(), self.spectra(), -1),
                Engine::Plain(plain) => plain.run(self.rows(), self.spectra(), -1),
            }
        }
    }

    /// Queues the unnormalised transform back, which spoils the spectra.
    pub fn inverse(&mut self) -> Result<()> {
        // SAFETY: both buffers have the sizes that the plan was made for.
        unsafe {
            match &self.engine {
                Engine::Cufft([_, inverse]) => inverse.run(self.spectra(), self.rows(), 1),
                Engine::Plain(plain) => plain.run(self.rows(), self.spectra(), 1),
            }
        }
    }
}

/// Unnormalised complex transforms in place, of a fixed batch of rows or planes, with the memory that they work in.
pub struct ComplexFft {
    engine: Engine<cufft::Plan, PlainFft>,
    values: Buffer<[f32; 2]>,
}

impl ComplexFft {
    /// Plans transforms of this shape.
    pub fn new(gpu: &Gpu, shape: &[usize], batch: usize) -> Result<Self> {
        let values = gpu.zeros("Fourier transforms", shape.iter().product::<usize>() * batch)?;
        let engine = match Cufft::find(gpu) {
            Some(library) => Engine::Cufft(library.plan(gpu, Kind::Complex, shape, batch)?),
            None => Engine::Plain(PlainFft::new(gpu, shape, batch)?),
        };
        Ok(Self { engine, values })
    }

    /// What is transformed.
    pub fn values(&self) -> Pointer<[f32; 2]> {
        self.values.pointer()
    }

    /// Queues the transform with this sign in its exponent: −1 is the forward one.
    pub fn transform(&mut self, sign: i32) -> Result<()> {
        // SAFETY: the buffer has the size that the plan was made for.
        unsafe {
            match &self.engine {
                Engine::Cufft(plan) => plan.run(self.values(), self.values(), sign),
                Engine::Plain(plain) => plain.run(self.values(), sign),
            }
        }
    }
}
