//! Boxes and views of arrays.

use std::array;
use std::ops::Range;

use ndarray::{Slice, Zip};

use crate::array::Place;
use crate::{Array, ArrayMut, ArrayRef, Device, Error, Result, Store, host_array};

/// A box of elements, and its first corner in each of two arrays.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "the type's own text names them")]
pub struct Transfer {
    pub shape: [usize; 3],
    pub from: [usize; 3],
    pub to: [usize; 3],
    pub store: Store,
}

impl Transfer {
    /// From this corner of an array to the whole of a smaller one.
    pub fn out_of(from: [usize; 3], shape: [usize; 3]) -> Self {
        Self { shape, from, to: [0; 3], store: Store::Set }
    }

    /// From the whole of an array to this corner of a larger one.
    pub fn into_corner(to: [usize; 3], shape: [usize; 3], store: Store) -> Self {
        Self { shape, from: [0; 3], to, store }
    }

    fn ranges(&self, corner: [usize; 3]) -> [Range<usize>; 3] {
        array::from_fn(|axis| corner[axis]..corner[axis].saturating_add(self.shape[axis]))
    }
}

fn check_inside(ranges: &[Range<usize>; 3], shape: [usize; 3]) -> Result<()> {
    if ranges.iter().zip(shape).all(|(range, side)| range.start <= range.end && range.end <= side) {
        return Ok(());
    }
    Err(Error::Invalid(format!("{ranges:?} is not a part of an array of {shape:?}")))
}

/// These copy on the array's own device.
impl Array {
    /// A new array with the elements in these index ranges.
    ///
    /// ```
    /// # use radonite_device::{Array, Device};
    /// let mut array = Array::from_host(&Device::auto()?, ndarray::array![[[1.0, 2.0, 3.0]]].view())?;
    /// let tail = array.region([0..1, 0..1, 1..3])?;
    /// array.set_region([0, 0, 0], &tail)?;
    /// assert_eq!(array.to_host()?, ndarray::array![[[2.0, 3.0, 3.0]]]);
    /// # Ok::<(), radonite_device::Error>(())
    /// ```
    pub fn region(&self, ranges: [Range<usize>; 3]) -> Result<Self> {
        check_inside(&ranges, self.shape())?;
        let transfer = Transfer::out_of(ranges.each_ref().map(|range| range.start), ranges.map(|range| range.len()));
        let mut part = Self::zeros(self.device(), transfer.shape)?;
        self.device().transfer(self.view(), part.view_mut(), transfer)?;
        Ok(part)
    }

    /// Overwrites the elements from this index on with another array's.
    pub fn set_region(&mut self, corner: [usize; 3], values: &Self) -> Result<()> {
        if values.device() != self.device() {
            return Err(Error::WrongDevice);
        }
        let transfer = Transfer::into_corner(corner, values.shape(), Store::Set);
        values.device().transfer(values.view(), self.view_mut(), transfer)
    }

    /// A new array with these indices of the first axis, in this order.
    pub fn select_views(&self, views: &[usize]) -> Result<Self> {
        let [_, rows, columns] = self.shape();
        let mut chosen = Self::zeros(self.device(), [views.len(), rows, columns])?;
        chosen.assign_views(self, views)?;
        Ok(chosen)
    }

    /// [`Self::select_views`] of `all`, into this array.
    #[doc(hidden)]
    pub fn assign_views(&mut self, all: &Self, views: &[usize]) -> Result<()> {
        let count = all.shape()[0];
        if let Some(view) = views.iter().find(|&&view| view >= count) {
            return Err(Error::Invalid(format!("there is no view {view} among {count}")));
        }
        for (index, &view) in views.iter().enumerate() {
            all.device().copy(all.view().part(view..view + 1), self.view_mut().part(index..index + 1))?;
        }
        Ok(())
    }
}

impl Device {
    /// Copies a box between arrays that lie anywhere. It can add only if neither or both are on this GPU.
    #[doc(hidden)]
    pub fn transfer(&self, from: ArrayRef<'_>, to: ArrayMut<'_>, transfer: Transfer) -> Result<()> {
        let [source, target] = [transfer.from, transfer.to].map(|corner| transfer.ranges(corner));
        check_inside(&source, from.shape)?;
        check_inside(&target, to.shape)?;
        let is_one_run = [from.shape, to.shape].iter().all(|shape| shape[1..] == transfer.shape[1..]);
        match (from.place, &to.place, self.gpu()) {
            _ if transfer.shape.contains(&0) => Ok(()),
            _ if is_one_run && transfer.store == Store::Set => {
                self.copy(from.part(source[0].clone()), to.part(target[0].clone()))
            }
            (Place::Gpu(..), Place::Gpu(..), Some(gpu)) => gpu.transfer(self, from, to, transfer),
            // One download is far quicker than one for each plane.
            (Place::Gpu(..), _, _) if from.shape[1..] == transfer.shape[1..] => {
                let mut planes = host_array("a window on its way from a GPU", transfer.shape)?;
                self.copy(from.part(source[0].clone()), planes.view_mut().try_into()?)?;
                self.transfer(planes.view().try_into()?, to, Transfer { from: [0; 3], ..transfer })
            }
            (Place::Host(_), Place::Host(_), _) => {
                let (mut from, mut to) = (from.as_host()?, to.into_host_view()?);
                from.slice_each_axis_inplace(|axis| Slice::from(source[axis.axis.0].clone()));
                to.slice_each_axis_inplace(|axis| Slice::from(target[axis.axis.0].clone()));
                let lines = Zip::from(to.rows_mut()).and(from.rows());
                self.in_threads(|| match transfer.store {
                    Store::Set => lines.par_for_each(|mut to, from| to.assign(&from)),
                    Store::Add => lines.par_for_each(|mut to, from| to += &from),
                });
                Ok(())
            }
            _ => self.transfer_runs(from, to, transfer),
        }
    }

    /// One unbroken run of elements at a time.
    fn transfer_runs(&self, from: ArrayRef<'_>, mut to: ArrayMut<'_>, transfer: Transfer) -> Result<()> {
        let [planes, rows, columns] = transfer.shape;
        let rows_per_run = if from.shape[2] == columns && to.shape[2] == columns { rows } else { 1 };
        for (plane, row) in ndarray::indices((planes, rows / rows_per_run)) {
            let run = |[_, height, width]: [usize; 3], [z, y, x]: [usize; 3]| {
                let first = ((z + plane) * height + y + row) * width + x;
                first..first + rows_per_run * columns
            };
            let (source, elements) = (from.flat().part(run(from.shape, transfer.from)), run(to.shape, transfer.to));
            let target = to.view_mut().flat().part(elements);
            match transfer.store {
                Store::Set => self.copy(source, target)?,
                Store::Add => self.add_scaled(target, 1.0, Some(source))?,
            }
        }
        Ok(())
    }
}
