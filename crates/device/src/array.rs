use std::fmt;
use std::fs::File;
use std::ops::Range;

use ndarray::{Array3, ArrayView3, ArrayViewMut3};

use crate::cuda::{Buffer, Pointer};
use crate::disk::{self, OnDisk};
use crate::memory::element_count;
use crate::{Device, Error, HostBuffer, Result, host_array};

/// A 3D array of `f32` that lives on a device, last index fastest.
///
/// ```
/// # use radonite_device::{Array, Device};
/// let array = Array::from_host(&Device::auto()?, ndarray::array![[[1.0, 2.0, 2.0]]].view())?;
/// assert_eq!(array.dot(&array)?, 9.0);
/// assert_eq!(array.to_host()?.dim(), (1, 1, 3));
/// # Ok::<(), radonite_device::Error>(())
/// ```
pub struct Array {
    shape: [usize; 3],
    storage: Storage,
    device: Device,
}

enum Storage {
    Host(HostBuffer),
    Gpu(Buffer<f32>),
    Disk(File),
}

/// An input of a plan: a borrowed [`Array`], or an ndarray in host memory (through `try_into`, without a copy).
#[derive(Clone, Copy)]
pub struct ArrayRef<'a> {
    pub(crate) shape: [usize; 3],
    pub(crate) place: Place<'a, &'a [f32]>,
}

/// An output of a plan: a borrowed [`Array`], or an ndarray in host memory (through `try_into`, without a copy).
pub struct ArrayMut<'a> {
    pub(crate) shape: [usize; 3],
    pub(crate) place: Place<'a, &'a mut [f32]>,
}

#[derive(Clone, Copy)]
pub(crate) enum Place<'a, Slice> {
    Host(Slice),
    Gpu(&'a Device, Pointer<f32>),
    Disk(OnDisk<'a>),
}

impl Array {
    /// An array of zeros, counted against the device's memory budget.
    pub fn zeros(device: &Device, shape: [usize; 3]) -> Result<Self> {
        Self::zeros_for(device, &format!("an array of {shape:?}"), shape)
    }

    /// [`Self::zeros`], with what to call the array if it does not fit.
    #[doc(hidden)]
    pub fn zeros_for(device: &Device, purpose: &str, shape: [usize; 3]) -> Result<Self> {
        let storage = match (device.gpu(), &device.0.folder) {
            (Some(gpu), _) => Storage::Gpu(gpu.zeros(purpose, element_count(shape))?),
            (None, Some(folder)) => Storage::Disk(disk::zeros(folder, purpose, element_count(shape))?),
            (None, None) => Storage::Host(device.host_buffer(purpose, element_count(shape))?),
        };
        Ok(Self { shape, storage, device: device.clone() })
    }

    /// A copy of an ndarray on the device.
    pub fn from_host(device: &Device, values: ArrayView3<'_, f32>) -> Result<Self> {
        let values = values.as_standard_layout();
        let values = ArrayRef::try_from(values.view())?;
        let mut array = Self::zeros(device, values.shape)?;
        device.copy(values, array.view_mut())?;
        Ok(array)
    }

    /// Moves an ndarray to the device. The CPU keeps it as it is, without a copy.
    pub fn adopt(device: &Device, values: Array3<f32>) -> Result<Self> {
        let shape = ArrayRef::try_from(values.view())?.shape;
        if device.is_gpu() || device.is_on_disk() {
            return Self::from_host(device, values.view());
        }
        let (floats, start) = values.into_raw_vec_and_offset();
        let buffer = HostBuffer::adopt(&device.0.budget, floats, start.unwrap_or(0), element_count(shape))?;
        Ok(Self { shape, storage: Storage::Host(buffer), device: device.clone() })
    }

    /// Moves the array to host memory. From the CPU, that needs no second array.
    pub fn into_host(self) -> Result<Array3<f32>> {
        let Storage::Host(buffer) = self.storage else { return self.to_host() };
        Array3::from_shape_vec(self.shape, buffer.into_vec()).map_err(|_| Error::NotContiguous)
    }

    /// A new array on the same device with the same values.
    pub fn duplicate(&self) -> Result<Self> {
        let mut copy = Self::zeros(&self.device, self.shape)?;
        copy.assign(self)?;
        Ok(copy)
    }

    /// A copy in host memory.
    pub fn to_host(&self) -> Result<Array3<f32>> {
        let mut values = host_array("a copy in host memory", self.shape)?;
        self.device.copy(self.view(), values.view_mut().try_into()?)?;
        Ok(values)
    }

    /// The array's shape.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// Where the array lives.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The array as an input.
    pub fn view(&self) -> ArrayRef<'_> {
        let place = match &self.storage {
            Storage::Host(values) => Place::Host(&values[..]),
            Storage::Gpu(buffer) => Place::Gpu(&self.device, buffer.pointer()),
            Storage::Disk(file) => Place::Disk(OnDisk::new(file)),
        };
        ArrayRef { shape: self.shape, place }
    }

    /// The array as an output.
    pub fn view_mut(&mut self) -> ArrayMut<'_> {
        let place = match &mut self.storage {
            Storage::Host(values) => Place::Host(&mut values[..]),
            Storage::Gpu(buffer) => Place::Gpu(&self.device, buffer.pointer()),
            Storage::Disk(file) => Place::Disk(OnDisk::new(file)),
        };
        ArrayMut { shape: self.shape, place }
    }
}

impl<'a> ArrayRef<'a> {
    /// The array's shape.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The values as an ndarray, without a copy; an error if they are on a GPU.
    pub fn as_host(&self) -> Result<ArrayView3<'a, f32>> {
        ArrayView3::from_shape(self.shape, self.host_slice()?).map_err(|_| Error::NotContiguous)
    }

    #[doc(hidden)]
    pub fn host_slice(&self) -> Result<&'a [f32]> {
        match self.place {
            Place::Host(values) => Ok(values),
            Place::Gpu(..) | Place::Disk(_) => Err(Error::WrongDevice),
        }
    }

    #[doc(hidden)]
    pub fn gpu_pointer(&self, device: &Device) -> Result<Pointer<f32>> {
        match self.place {
            Place::Gpu(owner, pointer) if owner == device => Ok(pointer),
            _ => Err(Error::WrongDevice),
        }
    }

    /// A range of the first axis.
    #[doc(hidden)]
    pub fn part(self, range: Range<usize>) -> Self {
        let (shape, elements) = part_of(self.shape, range);
        let place = match self.place {
            Place::Host(values) => Place::Host(&values[elements]),
            Place::Gpu(device, pointer) => Place::Gpu(device, pointer.offset(elements.start)),
            Place::Disk(part) => Place::Disk(part.offset(elements.start)),
        };
        Self { shape, place }
    }

    /// One of `count` equal parts of the first axis.
    #[doc(hidden)]
    pub fn member(self, index: usize, count: usize) -> Self {
        let length = self.shape[0] / count;
        self.part(index * length..(index + 1) * length)
    }

    /// The elements as `[count, 1, 1]`, so that [`Self::part`] takes any run of them.
    #[doc(hidden)]
    pub fn flat(self) -> Self {
        Self { shape: [element_count(self.shape), 1, 1], ..self }
    }

    /// `array` says what to call this array if its shape is another.
    #[doc(hidden)]
    pub fn expect_shape(&self, array: &str, expected: [usize; 3]) -> Result<()> {
        if self.shape == expected {
            return Ok(());
        }
        Err(Error::Shape { array: array.into(), expected, found: self.shape })
    }
}

impl<'a> ArrayMut<'a> {
    /// As `[count, 1, 1]`.
    #[doc(hidden)]
    pub fn of_slice(values: &'a mut [f32]) -> Self {
        Self { shape: [values.len(), 1, 1], place: Place::Host(values) }
    }

    /// The array's shape.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The array as an input.
    pub fn view(&self) -> ArrayRef<'_> {
        let place = match &self.place {
            Place::Host(values) => Place::Host(&**values),
            Place::Gpu(device, pointer) => Place::Gpu(device, *pointer),
            Place::Disk(part) => Place::Disk(*part),
        };
        ArrayRef { shape: self.shape, place }
    }

    /// A shorter borrow, which leaves this one usable afterwards.
    pub fn view_mut(&mut self) -> ArrayMut<'_> {
        let place = match &mut self.place {
            Place::Host(values) => Place::Host(&mut **values),
            Place::Gpu(device, pointer) => Place::Gpu(device, *pointer),
            Place::Disk(part) => Place::Disk(*part),
        };
        ArrayMut { shape: self.shape, place }
    }

    /// The values as an ndarray, without a copy; an error if they are on a GPU.
    pub fn into_host_view(self) -> Result<ArrayViewMut3<'a, f32>> {
        ArrayViewMut3::from_shape(self.shape, self.into_host_slice()?).map_err(|_| Error::NotContiguous)
    }

    /// The elements as `[count, 1, 1]`, so that [`Self::part`] takes any run of them.
    #[doc(hidden)]
    pub fn flat(self) -> Self {
        Self { shape: [element_count(self.shape), 1, 1], ..self }
    }

    /// The same elements in another shape, which must have as many.
    #[doc(hidden)]
    pub fn reshaped(self, shape: [usize; 3]) -> Self {
        assert_eq!(element_count(shape), element_count(self.shape));
        Self { shape, ..self }
    }

    #[doc(hidden)]
    pub fn into_host_slice(self) -> Result<&'a mut [f32]> {
        match self.place {
            Place::Host(values) => Ok(values),
            Place::Gpu(..) | Place::Disk(_) => Err(Error::WrongDevice),
        }
    }

    /// A range of the first axis.
    #[doc(hidden)]
    pub fn part(self, range: Range<usize>) -> Self {
        let (shape, elements) = part_of(self.shape, range);
        let place = match self.place {
            Place::Host(values) => Place::Host(&mut values[elements]),
            Place::Gpu(device, pointer) => Place::Gpu(device, pointer.offset(elements.start)),
            Place::Disk(part) => Place::Disk(part.offset(elements.start)),
        };
        Self { shape, place }
    }

    /// One of `count` equal parts of the first axis.
    #[doc(hidden)]
    pub fn member(self, index: usize, count: usize) -> Self {
        let length = self.shape[0] / count;
        self.part(index * length..(index + 1) * length)
    }
}

/// `range` in consecutive pieces of `step`, of which the last may be shorter.
pub fn runs(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(step).map(move |start| start..range.end.min(start + step))
}

/// The members of a batch, given its volumes and its projections, each with the shape of one member.
pub fn batch_size(volumes: (ArrayRef<'_>, [usize; 3]), projections: (ArrayRef<'_>, [usize; 3])) -> Result<usize> {
    let members = volumes.0.shape[0].div_ceil(volumes.1[0]);
    for (name, (array, [length, rows, columns])) in
        [("batch of volumes", volumes), ("batch of projections", projections)]
    {
        array.expect_shape(name, [members.saturating_mul(length), rows, columns])?;
    }
    Ok(members)
}

fn part_of([count, rows, columns]: [usize; 3], range: Range<usize>) -> ([usize; 3], Range<usize>) {
    assert!(range.start <= range.end && range.end <= count, "{range:?} is not a part of 0..{count}");
    ([range.len(), rows, columns], range.start * rows * columns..range.end * rows * columns)
}

impl<'a> TryFrom<ArrayView3<'a, f32>> for ArrayRef<'a> {
    type Error = Error;

    fn try_from(view: ArrayView3<'a, f32>) -> Result<Self> {
        Ok(Self { shape: view.dim().into(), place: Place::Host(view.to_slice().ok_or(Error::NotContiguous)?) })
    }
}

impl<'a> TryFrom<ArrayViewMut3<'a, f32>> for ArrayMut<'a> {
    type Error = Error;

    fn try_from(view: ArrayViewMut3<'a, f32>) -> Result<Self> {
        Ok(Self { shape: view.dim().into(), place: Place::Host(view.into_slice().ok_or(Error::NotContiguous)?) })
    }
}

impl fmt::Debug for ArrayRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place {
            Place::Host(_) => write!(f, "{:?} in host memory", self.shape),
            Place::Gpu(device, _) => write!(f, "{:?} on {device}", self.shape),
            Place::Disk(_) => write!(f, "{:?} on disk", self.shape),
        }
    }
}

impl fmt::Debug for ArrayMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
