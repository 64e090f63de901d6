use std::ops::Range;

use ndarray::{Array3, Zip, s};
use radonite_backprojector::Region;
use radonite_device::{Error, Result, host_array};
use radonite_geometry::{Beam, Fingerprint, Grid, Orbit, Scan, Vector};

/// The part of the grid that is wanted. The rest comes out as zero, and blocks wholly outside cost no time.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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
    /// The same for these slices of the grid; `None` if it is a box that they miss.
    #[doc(hidden)]
    pub fn in_slices(&self, grid: &Grid, slices: &Range<usize>) -> Result<Option<Self>> {
        self.check(grid)?;
        Ok(match self {
            Self::Box([z, y, x]) => {
                let [first, end] = [z.start, z.end].map(|at| at.clamp(slices.start, slices.end) - slices.start);
                (first < end).then(|| Self::Box([first..end, y.clone(), x.clone()]))
            }
            Self::Mask(mask) if mask.dim().0 > 1 => Some(Self::Mask(mask.slice(s![slices.clone(), .., ..]).to_owned())),
            _ => Some(self.clone()),
        })
    }

    #[doc(hidden)]
    pub fn fingerprint(&self) -> Fingerprint {
        match self {
            Self::Box(ranges) => Fingerprint::of_ranges(ranges).with("kind", "box"),
            Self::FieldOfView => Fingerprint::default().with("kind", "field of view"),
            Self::Mask(mask) => Fingerprint::of(mask.iter().copied()).with("kind", "mask"),
        }
    }

    /// Whether it fits the grid.
    #[doc(hidden)]
    pub fn check(&self, grid: &Grid) -> Result<()> {
        let shape @ [_, ny, nx] = grid.shape();
        match self {
            Self::Box(ranges) => Ok(grid.region(ranges.clone()).map(drop)?),
            Self::Mask(mask) if ![[1, ny, nx], shape].contains(&mask.dim().into()) => Err(Error::Invalid(format!(
                "the mask is {:?}, but must be {shape:?} or one slice of that",
                mask.shape()
            ))),
            _ => Ok(()),
        }
    }

    /// Ones inside and zeros outside, for these slices of the grid.
    #[doc(hidden)]
    pub fn as_ones(&self, scan: &Scan, grid: &Grid, slices: &Range<usize>) -> Result<Array3<f32>> {
        let slab = grid.slices(slices.clone())?;
        let mut ones = host_array("a solver's mask", slab.shape())?;
        let Some(own) = self.in_slices(grid, slices)? else { return Ok(ones) };
        let Region { slices, mask } = own.region(scan, &slab)?;
        let last = mask.dim().0 - 1;
        Zip::indexed(&mut ones).par_for_each(|(z, y, x), value| {
            *value = f32::from(slices.contains(&z) && mask[[z.min(last), y, x]]);
        });
        Ok(ones)
    }

    pub(super) fn region(&self, scan: &Scan, grid: &Grid) -> Result<Region> {
        self.check(grid)?;
        let [nz, ny, nx] = grid.shape();
        Ok(match self {
            Self::Box(ranges) => {
                let mask =
                    Array3::from_shape_fn([1, ny, nx], |(_, y, x)| ranges[1].contains(&y) && ranges[2].contains(&x));
                Region { slices: ranges[0].clone(), mask }
            }
            Self::FieldOfView => Region { slices: 0..nz, mask: field_of_view(scan, grid) },
            Self::Mask(mask) => Region { slices: 0..nz, mask: mask.as_standard_layout().into_owned() },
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
