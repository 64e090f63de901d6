//! Sends detector frames to the GPU in the type that they were recorded in.

use cudarc::driver::sys;

use super::{Buffer, Event, Gpu, Pointer};
use crate::{Device, Error, Result, Stage};

/// Two buffers on the GPU, so that one fills while kernels read the other.
pub struct RawUpload {
    /// Each with the moment at which its last reader is done.
    slots: [(Buffer<u8>, Event); 2],
    bytes: usize,
}

impl RawUpload {
    /// Makes room for two batches of this many bytes.
    pub fn new(gpu: &Gpu, bytes: usize) -> Result<Self> {
        let slot = || Ok::<_, Error>((gpu.zeros("a batch of frames on the GPU", bytes)?, gpu.compute.mark()?));
        Ok(Self { slots: [slot()?, slot()?], bytes })
    }

    /// Uploads 16-bit values through the pinned buffers; `work` then queues the kernels that read them.
    pub fn send_u16(
        &mut self,
        device: &Device,
        values: &[u16],
        work: impl FnOnce(Pointer<u8>) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: any four bytes are a float, and staging only copies them.
        self.send(device, unsafe { values.align_to() }, work)
    }

    /// The same for floats.
    pub fn send_f32(
        &mut self,
        device: &Device,
        values: &[f32],
        work: impl FnOnce(Pointer<u8>) -> Result<()>,
    ) -> Result<()> {
        self.send(device, (&[], values, &[]), work)
    }

    /// Staging moves whole aligned words, so a loose value at either end goes by itself.
    fn send(
        &mut self,
        device: &Device,
        (head, words, tail): (&[u16], &[f32], &[u16]),
        work: impl FnOnce(Pointer<u8>) -> Result<()>,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let tail_start = size_of_val(head) + size_of_val(words);
        assert!(tail_start + size_of_val(tail) <= self.bytes, "a batch is larger than its buffer");
        self.slots.swap(0, 1);
        let ((buffer, is_free), stream) = (&mut self.slots[0], &gpu.upload.stream);
        let start = buffer.pointer();
        stream.wait_for(is_free)?;
        device.timed_on(Some(stream), Stage::Upload, || {
            for (loose, at) in [(head, 0), (tail, tail_start)].into_iter().filter(|(loose, _)| !loose.is_empty()) {
                // SAFETY: the size was checked above, and the driver reads pageable memory before it returns.
                gpu.context.call("uploading", || unsafe {
                    sys::cuMemcpyHtoDAsync_v2(
                        start.offset(at).0,
                        loose.as_ptr().cast(),
                        size_of_val(loose),
                        stream.handle,
                    )
                })?;
            }
            let mut to = Pointer::<f32>::NULL;
            to.0 = start.offset(size_of_val(head)).0;
            // SAFETY: the size was checked above, and freeing the buffer waits for all streams.
            unsafe { gpu.upload.upload(&device.0.threads, words, to) }
        })?;
        gpu.compute.wait_for(&stream.mark()?)?;
        work(start)?;
        *is_free = gpu.compute.mark()?;
        Ok(())
    }
}
