//! The arrays that a method takes beside the projections. Those in files are read a window at a time.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array3, s};
use radonite_algorithms::VolumeOfInterest;
use radonite_geometry::{Fingerprint, Grid, Scan, Setting};
use radonite_io::ArrayFile;

use crate::error::{Result, refuse};

/// A solver's ray weights, or its starting volume.
#[derive(Debug, Clone)]
pub(crate) enum Values {
    Memory(Arc<Array3<f32>>),
    File(ArrayFile),
}

impl Values {
    fn shape(&self) -> [usize; 3] {
        match self {
            Self::Memory(values) => values.dim().into(),
            Self::File(file) => file.shape(),
        }
    }

    pub(crate) fn file(&self) -> Option<&ArrayFile> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub(crate) fn check_shape(&self, name: &str, like: &str, expected: [usize; 3]) -> Result<()> {
        if self.shape() != expected {
            refuse!("{} has the shape {:?}, but must have that of {like}, {expected:?}", Setting(name), self.shape());
        }
        Ok(())
    }

    /// These ranges of the first two axes.
    pub(crate) fn window(&self, planes: Range<usize>, rows: Range<usize>) -> Result<Array3<f32>> {
        match self {
            Self::Memory(values) => Ok(values.slice(s![planes, rows, ..]).as_standard_layout().into_owned()),
            Self::File(file) => Ok(file.read(planes, rows)?),
        }
    }

    pub(crate) fn fingerprint(&self) -> Result<Fingerprint> {
        let [planes, rows, _] = self.shape();
        (0..planes).try_fold(Fingerprint::default(), |sum, plane| Ok(sum.and(self.window(plane..plane + 1, 0..rows)?)))
    }
}

/// The part of the grid that is wanted.
#[derive(Debug, Clone)]
pub(crate) enum Interest {
    Given(Arc<VolumeOfInterest>),
    MaskFile(ArrayFile),
}

impl Interest {
    /// The setting of a recipe that stands for it.
    pub(crate) fn name(&self) -> &'static str {
        match self.given() {
            Some(VolumeOfInterest::FieldOfView) => "field_of_view",
            Some(VolumeOfInterest::Box(_)) => "box",
            _ => "mask",
        }
    }

    pub(crate) fn given(&self) -> Option<&VolumeOfInterest> {
        if let Self::Given(interest) = self { Some(interest) } else { None }
    }

    pub(crate) fn file(&self) -> Option<&ArrayFile> {
        if let Self::MaskFile(file) = self { Some(file) } else { None }
    }

    /// The slices of its mask, if it is one.
    pub(crate) fn mask_slices(&self) -> Option<usize> {
        match self.given() {
            Some(VolumeOfInterest::Mask(mask)) => Some(mask.dim().0),
            _ => self.file().map(|file| file.shape()[0]),
        }
    }

    /// The first slice of the grid that may be of interest, and the end of them.
    pub(crate) fn slices_of_interest(&self, grid: &Grid) -> Result<[usize; 2]> {
        self.check(grid)?;
        Ok(if let Some(VolumeOfInterest::Box([slices, ..])) = self.given() {
            [slices.start, slices.end]
        } else {
            [0, grid.shape()[0]]
        })
    }

    /// A field of view as a mask, so that it stays this scan's when the rows are extrapolated.
    pub(crate) fn fixed_to(self, scan: &Scan, grid: &Grid) -> Result<Self> {
        if self.given() != Some(&VolumeOfInterest::FieldOfView) {
            return Ok(self);
        }
        let middle = grid.shape()[0] / 2;
        Ok(Self::Given(
            VolumeOfInterest::Mask(self.as_ones(scan, grid, &(middle..middle + 1))?.mapv(|one| one > 0.0)).into(),
        ))
    }

    pub(crate) fn check(&self, grid: &Grid) -> Result<()> {
        let shape @ [_, height, width] = grid.shape();
        match self {
            Self::Given(interest) => Ok(interest.check(grid)?),
            Self::MaskFile(file) if [[1, height, width], shape].contains(&file.shape()) => Ok(()),
            Self::MaskFile(file) => {
                refuse!("the mask is {:?}, but must be {shape:?} or one slice of that", file.shape())
            }
        }
    }

    /// The same for these slices of the grid; `None` if it is a box that they miss.
    pub(crate) fn in_slices(&self, grid: &Grid, slices: &Range<usize>) -> Result<Option<VolumeOfInterest>> {
        let file = match self {
            Self::Given(interest) => return Ok(interest.in_slices(grid, slices)?),
            Self::MaskFile(file) => file,
        };
        let [stored, height, width] = file.shape();
        let slices = if stored == 1 { 0..1 } else { slices.clone() };
        let mut mask = Array3::from_elem([slices.len(), height, width], false);
        // One at a time, since each is read as floats.
        for (index, slice) in slices.enumerate() {
            mask.slice_mut(s![index..=index, .., ..]).assign(&file.read_mask(slice..slice + 1)?);
        }
        Ok(Some(VolumeOfInterest::Mask(mask)))
    }

    /// Ones inside and zeros outside, for these slices of the grid.
    pub(crate) fn as_ones(&self, scan: &Scan, grid: &Grid, slices: &Range<usize>) -> Result<Array3<f32>> {
        let slab = grid.slices(slices.clone())?;
        match self.in_slices(grid, slices)? {
            Some(own) => Ok(own.as_ones(scan, &slab, &(0..slices.len()))?),
            None => Ok(radonite_device::host_array("a solver's mask", slab.shape())?),
        }
    }

    /// The same for a mask in a file as for that mask in memory.
    pub(crate) fn fingerprint(&self) -> Result<Fingerprint> {
        match self {
            Self::Given(interest) => Ok(interest.fingerprint()),
            Self::MaskFile(file) => {
                let add = |sum: Fingerprint, slice| -> Result<_> { Ok(sum.and(file.read_mask(slice..slice + 1)?)) };
                Ok((0..file.shape()[0]).try_fold(Fingerprint::default(), add)?.with("kind", "mask"))
            }
        }
    }
}
