use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, Kernel, Launch, Pointer, RawUpload};
use radonite_device::{Array, ArrayMut, Device, Error, Result, Scratch};

use super::references::{FlatBlend, References};
use super::{FrameStep, Window};
use crate::workspace::{Growing, THREADS};

/// Two batches can go up while the GPU is still busy with other work.
const MOST_BYTES_PER_BATCH: usize = 1 << 30;
/// The limit of a launch's third axis.
const MOST_VIEWS_PER_BATCH: usize = 65535;

/// `Frames` of `correct_frames.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Job {
    raw: Pointer<u8>,
    references: Pointer<f32>,
    blends: Pointer<FlatBlend>,
    corrected: Pointer<f32>,
    repaired: Pointer<u64>,
    reference_top_and_rows: [u32; 2],
    detector_columns: u32,
    window_top_and_rows: [u32; 2],
    top_bottom_left_right: [u32; 4],
    counted: [u32; 2],
    first_row: u32,
    binned_shape: [u32; 2],
    bin: [u32; 2],
    zinger_threshold: f32,
}

radonite_device::twin!(Job, FRAMES);

/// `Count` of `correct_frames.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Count {
    repaired: Pointer<u64>,
    low_and_high: Pointer<f32>,
}

radonite_device::twin!(Count, COUNT);

/// A type that frames come in.
pub(super) trait Sample: Sized {
    fn send(values: &[Self], upload: &mut RawUpload, device: &Device, work: Work<'_>) -> Result<()>;
    fn kernel(plan: &Plan) -> &Kernel;
}

type Work<'a> = &'a dyn Fn(Pointer<u8>) -> Result<()>;

impl Sample for u16 {
    fn send(values: &[Self], upload: &mut RawUpload, device: &Device, work: Work<'_>) -> Result<()> {
        upload.send_u16(device, values, work)
    }

    fn kernel(plan: &Plan) -> &Kernel {
        &plan.correct_u16
    }
}

impl Sample for f32 {
    fn send(values: &[Self], upload: &mut RawUpload, device: &Device, work: Work<'_>) -> Result<()> {
        upload.send_f32(device, values, work)
    }

    fn kernel(plan: &Plan) -> &Kernel {
        &plan.correct_f32
    }
}

pub(super) struct Plan {
    correct_u16: Kernel,
    correct_f32: Kernel,
    take_count: Kernel,
    blends: Buffer<FlatBlend>,
    /// What the two halves of a count are worth.
    place_values: Array,
    batch_bytes: usize,
    upload: Growing<RawUpload>,
    counter: Scratch<(Buffer<u64>, Array)>,
}

impl Plan {
    pub(super) fn new(device: &Device, gpu: &Gpu, references: Option<&References>) -> Result<Self> {
        let kernel = |name| gpu.kernel(radonite_kernels::CORRECT_FRAMES, name);
        let place_values = Array::from_host(device, ndarray::array![[[1.0, (1 << 24) as f32]]].view())?;
        // The first sum allocates the device's room for sums, which no window should have to find.
        place_values.sum()?;
        Ok(Self {
            place_values,
            correct_u16: kernel("correct_u16_frames")?,
            correct_f32: kernel("correct_f32_frames")?,
            take_count: kernel("take_count")?,
            blends: match references {
                Some(references) => gpu.table("the flats' weights", &references.blends)?,
                None => gpu.zeros("the flats' weights", 1)?,
            },
            batch_bytes: (device.available_memory() / 64).min(MOST_BYTES_PER_BATCH),
            upload: Growing::default(),
            counter: Scratch::default(),
        })
    }

    pub(super) fn working_memory(&self, views: usize, frame_bytes: usize) -> usize {
        2 * self.batch_bytes.clamp(frame_bytes, views * frame_bytes) + size_of::<(u64, [f32; 2])>()
    }

    pub(super) fn apply<T: Sample>(
        &self,
        step: &FrameStep,
        window: &Window,
        frames: &[T],
        output: ArrayMut<'_>,
    ) -> Result<usize> {
        let (device, region) = (&step.device, &step.region);
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let counter =
            self.counter.take(|| Ok((gpu.zeros("a counter", 1)?, Array::zeros_for(device, "a count", [1, 1, 2])?)))?;
        let (rows, columns) = (window.rows.len(), region.binned_shape()[1]);
        let (counted, narrow) = (region.detector_rows(&window.counted), |count: usize| count as u32);
        let references = step.references.as_ref().map(|references| references.planes.view().gpu_pointer(device));
        let reference_rows = step.references.as_ref().map_or(0..0, |references| references.rows.clone());
        let job = Job {
            raw: Pointer::NULL,
            references: references.unwrap_or(Ok(Pointer::NULL))?,
            blends: self.blends.pointer().offset(window.views.start),
            corrected: output.view().gpu_pointer(device)?,
            repaired: counter.0.pointer(),
            reference_top_and_rows: [reference_rows.start, reference_rows.len()].map(narrow),
            detector_columns: narrow(region.detector[1]),
            window_top_and_rows: [window.input_rows.start, window.input_rows.len()].map(narrow),
            top_bottom_left_right: [region.rows.start, region.rows.end, region.columns.start, region.columns.end]
                .map(narrow),
            counted: [counted.start, counted.end].map(narrow),
            first_row: narrow(window.rows.start),
            binned_shape: [rows, columns].map(narrow),
            bin: region.bin.map(narrow),
            zinger_threshold: step.zinger_threshold,
        };
        // SAFETY: the counter is one element long.
        unsafe { gpu.clear(job.repaired, 1) }?;

        let frame = frames.len() / window.views.len();
        let batch =
            (self.batch_bytes / (frame * size_of::<T>())).clamp(1, window.views.len().min(MOST_VIEWS_PER_BATCH));
        let bytes = batch * frame * size_of::<T>();
        let send_all = |upload: &mut RawUpload| {
            frames.chunks(batch * frame).zip((0..).step_by(batch)).try_for_each(|(values, first)| {
                let (blends, corrected) = (job.blends.offset(first), job.corrected.offset(first * rows * columns));
                let shape = Launch::new([columns.div_ceil(THREADS), rows, values.len() / frame], THREADS);
                // SAFETY: the frames and the output were checked against the window, which has every row in reach.
                let launch = |raw| unsafe { T::kernel(self).launch(shape, Job { raw, blends, corrected, ..job }) };
                T::send(values, upload, device, &launch)
            })
        };
        self.upload.with(bytes, || RawUpload::new(gpu, bytes), send_all)?;

        let count = Count { repaired: job.repaired, low_and_high: counter.1.view().gpu_pointer(device)? };
        // SAFETY: one thread reads the counter and writes the array's two floats.
        unsafe { self.take_count.launch(Launch::new([1; 3], 1), count) }?;
        // A download would queue behind the slab that is on its way to the disk, and pin buffers of its own.
        Ok(counter.1.dot(&self.place_values)? as usize)
    }
}
