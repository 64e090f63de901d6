use std::ops::Range;

use nalgebra::Matrix3;

use crate::Isometry;
use crate::detector::middle;
use crate::error::{self, GeometryError, Result};
use crate::view::{Lattice, Vector};

/// A box of voxels. It lies along the world's axes until it is [moved](Self::moved).
///
/// ```
/// # use radonite_geometry::Grid;
/// let grid = Grid::new([5, 3, 3], [2.0, 1.0, 1.0])?.with_center_xyz([10.0, 0.0, 0.0])?;
/// assert_eq!(grid.position_xyz([0, 0, 0]), [9.0, -1.0, -4.0]);
/// assert_eq!(grid.slices(4..5)?.center_xyz(), [10.0, 0.0, 4.0]);
/// # Ok::<(), radonite_geometry::GeometryError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grid {
    shape: [usize; 3],
    voxel_size: [f64; 3],
    center_xyz: [f64; 3],
    /// Its own x, y and z in the world, as columns.
    axes: Matrix3<f64>,
}

impl Grid {
    /// A grid centred on the origin. Both arguments are `[z, y, x]`.
    pub fn new(shape: [usize; 3], voxel_size: [f64; 3]) -> Result<Self> {
        error::sides("shape", &shape)?;
        for size in voxel_size {
            error::length("voxel_size", size)?;
        }
        Ok(Self::unchecked(shape, voxel_size))
    }

    pub(crate) fn unchecked(shape: [usize; 3], voxel_size: [f64; 3]) -> Self {
        Self { shape, voxel_size, center_xyz: [0.0; 3], axes: Matrix3::identity() }
    }

    /// The same grid with its middle at this point of the world.
    pub fn with_center_xyz(self, center_xyz: [f64; 3]) -> Result<Self> {
        for coordinate in center_xyz {
            error::finite("center_xyz", coordinate)?;
        }
        Ok(Self { center_xyz, ..self })
    }

    /// The same voxels somewhere else. One slice that is turned and shifted is an oblique cut.
    pub fn moved(&self, by: &Isometry) -> Result<Self> {
        Self { axes: by.turn * self.axes, ..*self }.with_center_xyz(by.apply(self.center_xyz))
    }

    /// The move that brings it here from about the origin and along the world's axes.
    pub fn pose(&self) -> Isometry {
        Isometry { turn: self.axes, shift: self.center_xyz.into() }
    }

    #[doc(hidden)]
    pub fn is_upright(&self) -> bool {
        self.axes == Matrix3::identity()
    }

    pub(crate) fn upright_at(&self, center_xyz: [f64; 3]) -> Self {
        Self { center_xyz, axes: Matrix3::identity(), ..*self }
    }

    /// The part of the grid in these `[z, y, x]` index ranges. Its voxels stay where they are.
    pub fn region(&self, ranges: [Range<usize>; 3]) -> Result<Self> {
        let mut part = *self;
        for (axis, range) in ranges.iter().enumerate() {
            let count = self.shape[axis];
            if range.is_empty() || range.end > count {
                let problem = format!("{}:{} must be a non-empty part of 0:{count}", range.start, range.end);
                return Err(GeometryError::new(["slices", "y range", "x range"][axis], problem));
            }
            part.shape[axis] = range.len();
            let offset = (range.start as f64 + middle(range.len()) - middle(count)) * self.voxel_size[axis];
            part.center_xyz = (Vector::from(part.center_xyz) + offset * self.axes.column(2 - axis)).into();
        }
        Ok(part)
    }

    /// The part of the grid in this range of slices.
    pub fn slices(&self, slices: Range<usize>) -> Result<Self> {
        self.region([slices, 0..self.shape[1], 0..self.shape[2]])
    }

    /// Voxel counts, `[z, y, x]`.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// Voxel spacing, `[z, y, x]`.
    pub fn voxel_size(&self) -> [f64; 3] {
        self.voxel_size
    }

    /// The middle of the grid in the world.
    pub fn center_xyz(&self) -> [f64; 3] {
        self.center_xyz
    }

    /// The first voxel's centre, and the steps to the next along x, y and z.
    #[doc(hidden)]
    pub fn lattice(&self) -> Lattice {
        (self.position_xyz([0; 3]).into(), [0, 1, 2].map(|axis| self.voxel_size[2 - axis] * self.axes.column(axis)))
    }

    /// Where the centre of the voxel with this `[z, y, x]` index lies in the world.
    pub fn position_xyz(&self, index: [usize; 3]) -> [f64; 3] {
        self.pose().apply([2, 1, 0].map(|axis| (index[axis] as f64 - middle(self.shape[axis])) * self.voxel_size[axis]))
    }
}
