//! Reads the description of an array from a DLPack capsule. The layouts are those of `dlpack.h`.

use std::ffi::c_void;

use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const READ_ONLY_FLAG: u64 = 1;
const CUDA_DEVICES: [i32; 2] = [2, 13];
const HOST_DEVICES: [i32; 2] = [1, 3];

/// `DLTensor`, which is also how the unversioned `DLManagedTensor` starts.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    axes: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    major_and_minor: [u32; 2],
    manager_and_deleter: [*mut c_void; 2],
    flags: u64,
    tensor: Tensor,
}

/// An array, for as long as its capsule lives. The capsule is not consumed, so its own destructor frees the array.
pub struct Description {
    pub address: usize,
    pub shape: Vec<usize>,
    /// Such as `float32`.
    pub element: String,
    pub element_bytes: usize,
    pub is_contiguous: bool,
    pub is_on_gpu: bool,
    pub is_read_only: bool,
}

pub fn describe(capsule: &Bound<'_, PyCapsule>) -> PyResult<Description> {
    let (tensor, flags) = match capsule.pointer_checked(Some(c"dltensor_versioned")) {
        // SAFETY: the name says what the capsule holds, and every version starts with its number.
        Ok(pointer) if unsafe { pointer.cast::<u32>().read() } != 1 => {
            return Err(PyBufferError::new_err("the array needs a DLPack newer than 1.x"));
        }
        Ok(pointer) => {
            // SAFETY: the name and the version say what the capsule holds.
            let versioned = unsafe { pointer.cast::<Versioned>().as_ref() };
            (&versioned.tensor, versioned.flags)
        }
        // SAFETY: the name says what the capsule holds.
        Err(_) => (unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>().as_ref() }, 0),
    };
    let is_on_gpu = CUDA_DEVICES.contains(&tensor.device_type);
    if !is_on_gpu && !HOST_DEVICES.contains(&tensor.device_type) {
        return Err(PyBufferError::new_err("the array is neither in host memory nor on a CUDA GPU"));
    }
    // SAFETY: DLPack's lists have an entry for each axis.
    let entry = |list: *const i64, axis: i32| unsafe { list.add(axis as usize).read() };
    let (mut is_contiguous, mut step) = (true, 1i64);
    for axis in (0..tensor.axes).rev() {
        let count = entry(tensor.shape, axis);
        is_contiguous &= count <= 1 || tensor.strides.is_null() || entry(tensor.strides, axis) == step;
        step = step.saturating_mul(count);
    }
    let kinds = ["int", "uint", "float", "handle", "bfloat", "complex", "bool"];
    let kind = kinds.get(usize::from(tensor.type_code)).filter(|_| tensor.lanes == 1).unwrap_or(&"unknown");
    Ok(Description {
        address: tensor.data.expose_provenance() + tensor.byte_offset as usize,
        shape: (0..tensor.axes).map(|axis| entry(tensor.shape, axis) as usize).collect(),
        element: format!("{kind}{}", tensor.bits),
        element_bytes: usize::from(tensor.bits).div_ceil(8),
        is_contiguous,
        is_on_gpu,
        is_read_only: flags & READ_ONLY_FLAG != 0,
    })
}
