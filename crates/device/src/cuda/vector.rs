//! Launches the kernels of `vector.cu`. Callers have checked that the arrays match.

use cust_core::DeviceCopy;
use radonite_kernels::VECTOR;

use super::{Buffer, Gpu, Kernel, Launch, Pointer};
use crate::arithmetic::Operation;
use crate::memory::element_count;
use crate::{Array, ArrayMut, ArrayRef, Device, Result, Store, Transfer};

const THREADS: usize = 256;

/// Enough blocks to fill any GPU.
const REDUCING_BLOCKS: usize = 1024;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Update {
    values: Pointer<f32>,
    other: Pointer<f32>,
    count: u64,
    constants: [f32; 2],
    operation: i32,
}

crate::twin!(Update, UPDATE);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Products {
    factors: [Pointer<f32>; 3],
    sums: Pointer<f64>,
    count: u64,
}

crate::twin!(Products, PRODUCTS);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Largest {
    values: Pointer<f32>,
    largest_bits: Pointer<u32>,
    count: u64,
}

crate::twin!(Largest, LARGEST);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct BoxTransfer {
    from: Pointer<f32>,
    to: Pointer<f32>,
    from_strides: [u64; 2],
    to_strides: [u64; 2],
    shape: [u64; 3],
    add: i32,
}

crate::twin!(BoxTransfer, BOX_TRANSFER);

fn over(count: usize, most_blocks: usize) -> Launch {
    Launch::new([count.div_ceil(4 * THREADS).clamp(1, most_blocks), 1, 1], THREADS)
}

/// The largest finite magnitude of an array, kept on the GPU: kernels that pack halves scale by it.
pub struct HalfScale {
    kernel: Kernel,
    bits: Buffer<u32>,
}

impl HalfScale {
    /// Allocates its one word.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { kernel: gpu.kernel(VECTOR, "largest_magnitude")?, bits: gpu.zeros("a scale", 1)? })
    }

    /// Queues the search, and returns where the result's bits will be.
    pub fn measure(&self, device: &Device, values: ArrayRef<'_>) -> Result<Pointer<u32>> {
        let (count, largest_bits) = (element_count(values.shape()), self.bits.pointer());
        let job = Largest { values: values.gpu_pointer(device)?, largest_bits, count: count as u64 };
        // SAFETY: the word is ours, and the array holds `count` floats.
        unsafe {
            device.gpu().ok_or(crate::Error::WrongDevice)?.clear(largest_bits, 1)?;
            self.kernel.launch(over(count, 2 * REDUCING_BLOCKS), job)?;
        }
        Ok(largest_bits)
    }
}

impl Gpu {
    pub(crate) fn update(
        &self,
        device: &Device,
        values: ArrayMut<'_>,
        operation: Operation,
        other: Option<ArrayRef<'_>>,
        constants: [f32; 2],
    ) -> Result<()> {
        let count = element_count(values.shape());
        let job = Update {
            values: values.view().gpu_pointer(device)?,
            other: other.map_or(Ok(Pointer::NULL), |other| other.gpu_pointer(device))?,
            count: count as u64,
            constants,
            operation: operation as i32,
        };
        // SAFETY: both arrays hold `count` floats.
        unsafe { self.kernel(VECTOR, "update")?.launch(over(count, 1 << 20), job) }
    }

    pub(crate) fn transfer(
        &self,
        device: &Device,
        from: ArrayRef<'_>,
        to: ArrayMut<'_>,
        box_of: Transfer,
    ) -> Result<()> {
        let strides = |[_, rows, columns]: [usize; 3]| [(rows * columns) as u64, columns as u64];
        let first = |[_, rows, columns]: [usize; 3], [z, y, x]: [usize; 3]| (z * rows + y) * columns + x;
        let job = BoxTransfer {
            from: from.gpu_pointer(device)?.offset(first(from.shape(), box_of.from)),
            to: to.view().gpu_pointer(device)?.offset(first(to.shape(), box_of.to)),
            from_strides: strides(from.shape()),
            to_strides: strides(to.shape()),
            shape: box_of.shape.map(|side| side as u64),
            add: (box_of.store == Store::Add).into(),
        };
        // SAFETY: the box lies within both arrays.
        unsafe { self.kernel(VECTOR, "transfer_box")?.launch(over(element_count(box_of.shape), 1 << 20), job) }
    }

    pub(crate) fn sum_products(&self, first: &Array, others: &[&Array]) -> Result<f64> {
        let sums = self.partial_sums.take(|| self.zeros("partial sums", REDUCING_BLOCKS * THREADS / 32))?;
        let factors = [pointer(Some(first))?, pointer(others.first().copied())?, pointer(others.get(1).copied())?];
        let count = element_count(first.shape());
        let shape = over(count, REDUCING_BLOCKS);
        // SAFETY: the arrays hold `count` floats, and `sums` a value for each warp.
        unsafe {
            self.kernel(VECTOR, "sum_products")?
                .launch(shape, Products { factors, sums: sums.pointer(), count: count as u64 })?;
            Ok(self.read(sums.pointer(), shape.blocks[0] * THREADS / 32)?.iter().sum())
        }
    }

    pub(crate) fn largest_magnitude(&self, device: &Device, values: ArrayRef<'_>) -> Result<f32> {
        let scale = self.half_scale.take(|| HalfScale::new(self))?;
        // SAFETY: that is the scale's one word.
        Ok(f32::from_bits(unsafe { self.read(scale.measure(device, values)?, 1) }?[0]))
    }
}

fn pointer(array: Option<&Array>) -> Result<Pointer<f32>> {
    array.map_or(Ok(Pointer::NULL), |array| array.view().gpu_pointer(array.device()))
}
