//! Samples at evenly rising places between two lines of floats. A vector of them falls within two vectors' worth of a
//! line, so permutes replace gathers. Projection and backprojection of an upright detector both come down to this.

use radonite_device::simd::{Floats, MAX_LANES};

/// The vectors in a full run of samples; their sums stay in registers.
pub const VECTORS: usize = 4;

/// Calls a method whose last constant is this count of vectors, from 1 to [`VECTORS`], so that its loops unroll.
#[macro_export]
macro_rules! with_vectors {
    ($count:expr, $kernel:ident.$method:ident::<$floats:ty>()) => {
        match $count {
            1 => $kernel.$method::<$floats, 1>(),
            2 => $kernel.$method::<$floats, 2>(),
            3 => $kernel.$method::<$floats, 3>(),
            _ => $kernel.$method::<$floats, { $crate::strip::VECTORS }>(),
        }
    };
}

/// Zeros before each line, which also follow the line before. They hold all that a run reads at once.
pub const GAP: usize = (VECTORS + 1) * MAX_LANES;

/// Beyond this step from sample to sample, a vector spans more than a table of two vectors.
pub const MAX_STEP: f64 = 1.99;

/// Where a run falls, for each of a vector's worth of runs.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Strip {
    /// The first of each run's two lines.
    pub line: [i32; MAX_LANES],
    left: [f32; MAX_LANES],
    right: [f32; MAX_LANES],
    step: [f32; MAX_LANES],
    /// For each vector of a run, where its table starts in the line and where its first sample falls in the table.
    table: [[i32; MAX_LANES]; VECTORS],
    offset: [[f32; MAX_LANES]; VECTORS],
    /// Whether each table starts a vector after the one before. They then overlap, and only the first is located.
    is_chained: bool,
}

impl Strip {
    /// Says what the steps of the next runs lie between.
    #[inline(always)]
    pub fn expect_steps<F: Floats, const N: usize>(&mut self, extremes: &[f32]) {
        self.is_chained = extremes.iter().all(|step| {
            let drift = (step - 1.0).abs() * ((N - 1) * F::LANES) as f32;
            *step > 0.0 && drift + step * (F::LANES - 1) as f32 + 1.01 < (2 * F::LANES - 1) as f32
        });
    }

    /// `line` counts from `anchor`, and the first of the two lines is limited to `0..=last`.
    #[inline(always)]
    pub fn locate_lines<F: Floats>(&mut self, line: F, weight: F, anchor: f32, last: usize) {
        let right = line.fraction() * weight;
        (line.floor() + F::splat(anchor)).clamp(0.0, last as f32).store_ints(&mut self.line);
        right.store(&mut self.right);
        (weight - right).store(&mut self.left);
    }

    /// `first` counts from `anchor`, and that from the gap's end. A line and its gap are `pitch` floats long.
    #[inline(always)]
    pub fn locate_places<F: Floats, const N: usize>(&mut self, first: F, step: F, anchor: f32, pitch: usize) {
        const ROUNDING: f32 = 1e-3;
        let (fall, tables) = if self.is_chained {
            ((step - F::splat(1.0)) * F::splat(((N - 1) * F::LANES) as f32), 1)
        } else {
            (step * F::splat((F::LANES - 1) as f32), N)
        };
        let to_lowest = fall.min(F::splat(0.0)) - F::splat(ROUNDING);
        step.store(&mut self.step);
        for k in 0..tables {
            let first = step.mul_add(F::splat((k * F::LANES) as f32), first);
            let start = (first + to_lowest).floor();
            (first - start).store(&mut self.offset[k]);
            (start + F::splat(anchor + GAP as f32)).clamp(0.0, pitch as f32).store_ints(&mut self.table[k]);
        }
    }

    /// Where in its lines a run starts to read.
    #[inline(always)]
    pub fn first_place(&self, run: usize) -> usize {
        self.table[0][run] as usize
    }

    /// Adds one run's samples.
    ///
    /// # Safety
    /// From `line`, and from `to_next` floats after it, the located pitch and another gap must be readable.
    #[inline(always)]
    pub unsafe fn add<F: Floats, const N: usize>(
        &self,
        run: usize,
        line: *const f32,
        to_next: usize,
        sums: &mut [F; N],
    ) {
        let (weights, step) = ([F::splat(self.left[run]), F::splat(self.right[run])], F::splat(self.step[run]));
        // SAFETY: the caller's promise, since the tables were clamped to the pitch.
        unsafe {
            if self.is_chained {
                let (at, drift) = (line.add(self.first_place(run)), (step - F::splat(1.0)) * F::splat(F::LANES as f32));
                let mut place = F::counting().mul_add(step, F::splat(self.offset[0][run]));
                let mut low = blend(at, to_next, weights);
                for (k, sum) in sums.iter_mut().enumerate() {
                    let high = blend(at.add((k + 1) * F::LANES), to_next, weights);
                    *sum = *sum + place.interpolate_in([low, high]);
                    (low, place) = (high, place + drift);
                }
                return;
            }
            for (k, sum) in sums.iter_mut().enumerate() {
                let at = line.add(self.table[k][run] as usize);
                let table = [blend(at, to_next, weights), blend(at.add(F::LANES), to_next, weights)];
                *sum = *sum + F::counting().mul_add(step, F::splat(self.offset[k][run])).interpolate_in(table);
            }
        }
    }
}

/// # Safety
/// A vector must be readable at `at`, and `to_next` floats after it.
#[inline(always)]
unsafe fn blend<F: Floats>(at: *const f32, to_next: usize, [left, right]: [F; 2]) -> F {
    // SAFETY: the caller's promise.
    unsafe { F::read(at).mul_add(left, F::read(at.add(to_next)) * right) }
}
