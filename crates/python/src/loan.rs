//! The caller's arrays, used where they are.

use std::ops::Range;
use std::ptr::{with_exposed_provenance_mut, without_provenance_mut};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use radonite::ndarray::{ArrayView3, ArrayViewMut3};
use radonite::preprocess::Frames;
use radonite::{Array, ArrayMut, ArrayRef, Device};

use crate::dlpack::{Description, describe};
use crate::error::{Result, invalid};

const LEGACY_DEFAULT_STREAM: usize = 1;

/// A contiguous array that another library owns, taken as a 3D one.
#[pyclass(frozen, module = "radonite._native")]
pub struct Loan {
    name: String,
    array: Description,
    shape: [usize; 3],
    /// The CUDA stream that the owner works on, if that is known.
    stream: Option<usize>,
    _owner: Py<PyCapsule>,
}

#[pymethods]
impl Loan {
    #[new]
    fn new(
        name: String,
        capsule: Bound<'_, PyCapsule>,
        stream: Option<usize>,
        shape: Option<[usize; 3]>,
    ) -> Result<Self> {
        let array = describe(&capsule)?;
        let fits = |shape: &[usize; 3]| {
            !shape.contains(&0)
                && shape.iter().try_fold(1usize, |count, &side| count.checked_mul(side))
                    == Some(array.shape.iter().product())
        };
        let Some(shape) = shape.or(array.shape[..].try_into().ok()).filter(fits) else {
            return Err(invalid(format!(
                "{name} must have three axes, none empty, but its shape is {:?}",
                array.shape
            )));
        };
        if !array.is_contiguous || !array.address.is_multiple_of(array.element_bytes) {
            return Err(invalid(format!(
                "{name} must be aligned and C-contiguous; copy it with ascontiguousarray() or .contiguous()"
            )));
        }
        Ok(Self { name, array, shape, stream, _owner: capsule.unbind() })
    }

    #[staticmethod]
    fn shape_in(capsule: Bound<'_, PyCapsule>) -> PyResult<Vec<usize>> {
        Ok(describe(&capsule)?.shape)
    }
}

impl Loan {
    pub fn expect_shape(&self, expected: [usize; 3]) -> Result<()> {
        if self.shape == expected {
            return Ok(());
        }
        Err(invalid(format!("the shape of {} is {:?}, but must be {expected:?}", self.name, self.shape)))
    }

    /// How many arrays of this shape it holds, one after another.
    pub fn members(&self, of: [usize; 3]) -> usize {
        self.shape[0] / of[0]
    }

    pub fn input<'a>(&'a self, device: &'a Device) -> Result<ArrayRef<'a>> {
        if !self.array.is_on_gpu {
            return Ok(self.host_floats()?.try_into()?);
        }
        self.expect_element(&["float32"])?;
        // SAFETY: the capsule keeps the floats allocated, and `in_stream_order` makes their owner wait for our work.
        Ok(unsafe { ArrayRef::from_cuda_address(device, self.array.address as u64, self.shape) }?)
    }

    /// `inputs` are the arrays that are read while this one is written.
    pub fn output<'a>(&'a self, device: &'a Device, inputs: &[&Self]) -> Result<ArrayMut<'a>> {
        self.expect_element(&["float32"])?;
        let overlaps =
            |input: &&&Self| input.bytes().start < self.bytes().end && self.bytes().start < input.bytes().end;
        if self.array.is_read_only {
            Err(invalid(format!("{} is read-only", self.name)))
        } else if let Some(input) = inputs.iter().find(overlaps) {
            Err(invalid(format!("{} shares memory with {}", self.name, input.name)))
        } else if self.array.is_on_gpu {
            // SAFETY: as for an input, and no input overlaps it.
            Ok(unsafe { ArrayMut::from_cuda_address(device, self.array.address as u64, self.shape) }?)
        } else {
            // SAFETY: the capsule keeps these aligned, contiguous and writable floats allocated; no input overlaps them.
            Ok(unsafe { ArrayViewMut3::from_shape_ptr(self.shape, self.start::<f32>()) }.try_into()?)
        }
    }

    pub fn copy_to(&self, device: &Device) -> Result<Array> {
        let (values, mut copy) = (self.input(device)?, Array::zeros(device, self.shape)?);
        in_stream_order(device, &[self], || device.copy(values, copy.view_mut()))?;
        Ok(copy)
    }

    pub fn copy_from(&self, values: &Array) -> Result<()> {
        let (device, to) = (values.device(), self.output(values.device(), &[])?);
        in_stream_order(device, &[self], || device.copy(values.view(), to))
    }

    pub fn host_floats(&self) -> Result<ArrayView3<'_, f32>> {
        self.host_view("float32")
    }

    pub fn frames(&self) -> Result<Frames<'_>> {
        self.expect_element(&["float32", "uint16"])?;
        Ok(if self.array.element == "uint16" {
            Frames::U16(self.host_view("uint16")?)
        } else {
            self.host_floats()?.into()
        })
    }

    /// `element` must be the name of `T`.
    fn host_view<T>(&self, element: &str) -> Result<ArrayView3<'_, T>> {
        self.expect_element(&[element])?;
        if self.array.is_on_gpu {
            return Err(invalid(format!("{} must be in host memory, but is on a GPU", self.name)));
        }
        // SAFETY: the capsule keeps these aligned and contiguous values allocated.
        Ok(unsafe { ArrayView3::from_shape_ptr(self.shape, self.start::<T>()) })
    }

    fn expect_element(&self, allowed: &[&str]) -> PyResult<()> {
        if allowed.contains(&self.array.element.as_str()) {
            return Ok(());
        }
        Err(PyTypeError::new_err(format!(
            "{} must be {}, but is {}",
            self.name,
            allowed.join(" or "),
            self.array.element
        )))
    }

    fn start<T>(&self) -> *mut T {
        with_exposed_provenance_mut(self.array.address)
    }

    fn bytes(&self) -> Range<usize> {
        self.array.address..self.array.address + self.shape.iter().product::<usize>() * self.array.element_bytes
    }
}

/// Runs `work` in its turn on the stream of each GPU array. If a stream is not known, it waits for the work instead.
pub fn in_stream_order(device: &Device, loans: &[&Loan], work: impl FnOnce() -> radonite::Result<()>) -> Result<()> {
    let mut streams: Vec<_> = loans.iter().filter(|loan| loan.array.is_on_gpu).map(|loan| loan.stream).collect();
    streams.dedup();
    let mut work: Box<dyn FnOnce() -> _> = Box::new(work);
    for stream in &streams {
        let stream = without_provenance_mut(stream.unwrap_or(LEGACY_DEFAULT_STREAM));
        // SAFETY: the stream is the current one of the calling thread, which cannot let go of it during this call.
        work = Box::new(move || unsafe { device.on_cuda_stream(stream, work) });
    }
    let result = work();
    if streams.contains(&None) {
        device.synchronize()?;
    }
    Ok(result?)
}
