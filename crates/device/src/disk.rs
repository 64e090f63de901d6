//! Arrays that lie in files, for solvers whose problems are larger than memory.
//!
//! Copies and arithmetic pass through them in small pieces. A mapped file would count against the process's memory,
//! and end it with a signal when the disk is full.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use crate::array::Place;
use crate::memory::element_count;
use crate::{ArrayMut, ArrayRef, Device, Error, Result, positioned, runs};

/// The floats of a piece that passes through host memory.
const FLOATS_PER_PIECE: usize = 1 << 18;

/// A file of zeros. It has no name, so nothing is left of it however the process ends.
pub(crate) fn zeros(folder: &Path, purpose: &str, count: usize) -> Result<File> {
    let file = tempfile::tempfile_in(folder).and_then(|file| file.set_len(bytes(count)).map(|()| file));
    file.map_err(|cause| Error::Device(format!("cannot keep {purpose} in {}: {cause}", folder.display())))
}

fn bytes(floats: usize) -> u64 {
    (floats as u64).saturating_mul(size_of::<f32>() as u64)
}

fn failed(cause: io::Error) -> Error {
    Error::Device(format!("cannot use the solver's arrays on disk: {cause}"))
}

/// A file from one of its floats on.
#[derive(Clone, Copy)]
pub(crate) struct OnDisk<'a> {
    file: &'a File,
    first: usize,
}

impl<'a> OnDisk<'a> {
    pub(crate) fn new(file: &'a File) -> Self {
        Self { file, first: 0 }
    }

    pub(crate) fn offset(self, count: usize) -> Self {
        Self { first: self.first + count, ..self }
    }

    pub(crate) fn read(self, values: &mut [f32]) -> Result<()> {
        positioned::read(self.file, bytes(self.first), bytemuck::cast_slice_mut(values)).map_err(failed)
    }

    pub(crate) fn write(self, values: &[f32]) -> Result<()> {
        positioned::write(self.file, bytes(self.first), bytemuck::cast_slice(values)).map_err(failed)
    }
}

impl<'a> ArrayRef<'a> {
    /// These elements of an array in host memory or on disk.
    pub(crate) fn run(&self, elements: Range<usize>) -> Result<Cow<'a, [f32]>> {
        let Place::Disk(part) = self.place else { return Ok(self.host_slice()?[elements].into()) };
        let mut values = vec![0.0; elements.len()];
        part.offset(elements.start).read(&mut values)?;
        Ok(values.into())
    }
}

impl Device {
    /// Shows `visit` the values of an array that lies anywhere, in order and a piece at a time.
    #[doc(hidden)]
    pub fn read_pieces(&self, values: ArrayRef<'_>, visit: &mut dyn FnMut(&[f32]) -> Result<()>) -> Result<()> {
        let mut buffer = Vec::new();
        for elements in pieces(element_count(values.shape)) {
            buffer.resize(elements.len(), 0.0);
            self.copy(values.flat().part(elements), ArrayMut::of_slice(&mut buffer))?;
            visit(&buffer)?;
        }
        Ok(())
    }

    /// The same, and stores what `change` leaves in each piece.
    #[doc(hidden)]
    pub fn change_pieces(&self, values: ArrayMut<'_>, change: &mut dyn FnMut(&mut [f32]) -> Result<()>) -> Result<()> {
        let (mut values, mut buffer) = (values.flat(), Vec::new());
        for elements in pieces(values.shape[0]) {
            buffer.resize(elements.len(), 0.0);
            self.copy(values.view().part(elements.clone()), ArrayMut::of_slice(&mut buffer))?;
            change(&mut buffer)?;
            self.copy(ArrayMut::of_slice(&mut buffer).view(), values.view_mut().part(elements))?;
        }
        Ok(())
    }

    /// For two arrays of one shape, at least one of them on disk.
    pub(crate) fn copy_with_disk(&self, from: ArrayRef<'_>, to: ArrayMut<'_>) -> Result<()> {
        match (from.place, &to.place) {
            (Place::Disk(part), Place::Host(_)) => part.read(to.into_host_slice()?),
            (Place::Host(values), Place::Disk(part)) => part.write(values),
            _ => {
                let (mut to, mut buffer) = (to.flat(), Vec::new());
                for elements in pieces(to.shape[0]) {
                    buffer.resize(elements.len(), 0.0);
                    self.copy(from.flat().part(elements.clone()), ArrayMut::of_slice(&mut buffer))?;
                    self.copy(ArrayMut::of_slice(&mut buffer).view(), to.view_mut().part(elements))?;
                }
                Ok(())
            }
        }
    }
}

fn pieces(count: usize) -> impl Iterator<Item = Range<usize>> {
    runs(0..count, FLOATS_PER_PIECE)
}
