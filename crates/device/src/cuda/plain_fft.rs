//! Launches the kernels of `plain_fft.cu`, which stand in for a missing cuFFT.

use cust_core::DeviceCopy;
use radonite_kernels::PLAIN_FFT;

use super::{Buffer, Gpu, Kernel, Launch, Pointer};
use crate::Result;

const THREADS: usize = 256;

type Complex = [f32; 2];

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Pass {
    from: Pointer<Complex>,
    to: Pointer<Complex>,
    count: u64,
    step: u32,
    length: u32,
    done: u32,
    radix: u32,
    sign: f32,
}

crate::twin!(Pass, FFT_PASS);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct RealRows {
    rows: Pointer<f32>,
    spectra: Pointer<Complex>,
    whole: Pointer<Complex>,
    count: u64,
    length: u32,
    is_forward: i32,
}

crate::twin!(RealRows, REAL_ROWS);

fn over(count: usize) -> Launch {
    Launch::new([count.div_ceil(THREADS), 1, 1], THREADS)
}

pub(super) struct PlainFft {
    kernel: Kernel,
    /// Without their arrays and sign. There is an even number, so that the result ends where the input began.
    passes: Vec<Pass>,
    spare: Buffer<Complex>,
}

impl PlainFft {
    pub(super) fn new(gpu: &Gpu, shape: &[usize], batch: usize) -> Result<Self> {
        let count = shape.iter().product::<usize>() * batch;
        let (from, to) = (Pointer::NULL, Pointer::NULL);
        let copy = Pass { from, to, count: count as u64, step: 1, length: 1, done: 1, radix: 1, sign: 0.0 };
        let (mut passes, mut step) = (Vec::new(), 1);
        for length in shape.iter().rev().map(|&side| side as u32) {
            let mut done = 1;
            while done < length {
                let left = length / done;
                let radix = (2..=8).rev().chain(9..left).find(|&radix| left.is_multiple_of(radix)).unwrap_or(left);
                passes.push(Pass { step, length, done, radix, ..copy });
                done *= radix;
            }
            step *= length;
        }
        passes.resize(passes.len().next_multiple_of(2), copy);
        Ok(Self { kernel: gpu.kernel(PLAIN_FFT, "fft_pass")?, passes, spare: gpu.zeros("a transform's copy", count)? })
    }

    /// # Safety
    /// `values` must be a live buffer of the planned size.
    pub(super) unsafe fn run(&self, values: Pointer<Complex>, sign: i32) -> Result<()> {
        let (mut from, mut to) = (values, self.spare.pointer());
        for pass in &self.passes {
            // SAFETY: the caller's promise, and the spare is as large.
            unsafe { self.kernel.launch(over(pass.count as usize), Pass { from, to, sign: sign as f32, ..*pass }) }?;
            (from, to) = (to, from);
        }
        Ok(())
    }
}

/// Real rows go through complex transforms, half of them at a time, which takes no more memory than cuFFT may.
pub(super) struct PlainRowFft {
    fft: PlainFft,
    widen: Kernel,
    narrow: Kernel,
    whole: Buffer<Complex>,
    length: usize,
    count: usize,
}

impl PlainRowFft {
    pub(super) fn new(gpu: &Gpu, length: usize, count: usize) -> Result<Self> {
        Ok(Self {
            fft: PlainFft::new(gpu, &[length], count.div_ceil(2))?,
            widen: gpu.kernel(PLAIN_FFT, "widen_rows")?,
            narrow: gpu.kernel(PLAIN_FFT, "narrow_rows")?,
            whole: gpu.zeros("whole spectra", length * count.div_ceil(2))?,
            length,
            count,
        })
    }

    /// From the rows to the spectra if `sign` is −1, and otherwise back.
    ///
    /// # Safety
    /// Both must be live buffers of the planned sizes.
    pub(super) unsafe fn run(&self, rows: Pointer<f32>, spectra: Pointer<Complex>, sign: i32) -> Result<()> {
        let at_once = self.count.div_ceil(2);
        for first in (0..self.count).step_by(at_once) {
            let count = at_once.min(self.count - first) * self.length;
            let job = RealRows {
                rows: rows.offset(first * self.length),
                spectra: spectra.offset(first * (self.length / 2 + 1)),
                whole: self.whole.pointer(),
                count: count as u64,
                length: self.length as u32,
                is_forward: (sign < 0).into(),
            };
            // SAFETY: the caller's promise, and `whole` holds this many rows.
            unsafe {
                self.widen.launch(over(count), job)?;
                self.fft.run(job.whole, sign)?;
                self.narrow.launch(over(count), job)?;
            }
        }
        Ok(())
    }
}
