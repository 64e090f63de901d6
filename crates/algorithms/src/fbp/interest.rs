use std::ops::Range;

use ndarray::{Array3, Zip};
use radonite_backprojector::Region;
use radonite_device::{Error, Result};
use radonite_geometry::{Beam, Grid, Orbit, Scan, Vector};

/// The part of the grid that is wanted. The rest comes out as zero, and blocks wholly outside cost no time.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum VolumeOfInterest {
    /// The voxels in these `[z, y, x]` index ranges.
    Box([Range<usize>; 3]),
    /// The cylinder about the axis of rotation whose every line is measured.
    FieldOfView,
    /// The voxels that are `true` in a `[z, y, x]` array of the grid's shape. One slice stands for all.
    Mask(Array3<bool>),
}

impl VolumeOfInterest {
    pub(super) fn region(&self, scan: &Scan, grid: &Grid) -> Result<Region> {
        let [nz, ny, nx] = grid.shape();
        Ok(match self {
            Self::Box(ranges) => {
                grid.region(ranges.clone())?;
                let mask =
                    Array3::from_shape_fn([1, ny, nx], |(_, y, x)| ranges[1].contains(&y) && ranges[2].contains(&x));
                Region { slices: ranges[0].clone(), mask }
            }
            Self::FieldOfView => Region { slices: 0..nz, mask: field_of_view(scan, grid) },
            Self::Mask(mask) if [[1, ny, nx], [nz, ny, nx]].contains(&mask.dim().into()) => {
                Region { slices: 0..nz, mask: mask.as_standard_layout().into_owned() }
            }
            Self::Mask(mask) => {
                return Err(Error::Invalid(format!(
                    "the mask is {:?}, but must be {:?} or one slice of that",
                    mask.shape(),
                    grid.shape()
                )));
            }
        })
    }
}

fn field_of_view(scan: &Scan, grid: &Grid) -> Array3<bool> {
    let (orbit, [nz, ny, nx], [dz, dy, dx]) = (Orbit::fit(scan), grid.shape(), grid.voxel_size());
    // A full turn measures each line from one side or the other.
    let pick = if orbit.overlap(scan).is_some() { f64::max } else { f64::min };
    let radii = scan.views().iter().map(|view| {
        let [first, last] =
            [-0.5, scan.shape()[2] as f64 - 0.5].map(|column| orbit.lateral_of_column(scan, view, column).abs());
        let lateral = pick(first, last);
        if scan.beam() == Beam::Cone {
            lateral.sin() * orbit.flatten(view.source - orbit.center).norm()
        } else {
            lateral
        }
    });
    let radius = radii.fold(f64::MAX, f64::min);
    let is_upright = orbit.axis.xy().norm() * nz as f64 * dz < 0.1 * dy.min(dx);
    let mut mask = Array3::from_elem([if is_upright { 1 } else { nz }, ny, nx], false);
    Zip::indexed(&mut mask).par_for_each(|index, is_inside| {
        *is_inside = orbit.flatten(Vector::from(grid.position_xyz(index.into())) - orbit.center).norm() <= radius;
    });
    mask
}
