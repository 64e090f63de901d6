use radonite_backprojector::slices_share_weights;
use radonite_device::{Error, Result};
use radonite_geometry::{Grid, MAX_SIDE, Scan, VoxelMap};

use crate::kernel::Table;

/// The spectra wrap round the grid once for each pixel of a voxel's width, so the time grows with its square.
const MOST_PIXELS_PER_VOXEL: f64 = 1024.0;

/// A view's spectrum lies on a line through the origin. `Spoke` of `fourier.cu`.
#[derive(Debug, Clone, Copy, cust_core::DeviceCopy)]
#[repr(C)]
pub(crate) struct Spoke {
    /// Grid cells along x and y from one frequency to the next.
    pub(crate) step: [f64; 2],
    /// Turns of phase from one frequency to the next, which move the view's origin to the middle voxel.
    pub(crate) turns: f64,
    pub(crate) first_row: f64,
    pub(crate) rows_per_slice: f64,
}

radonite_device::twin!(Spoke, SPOKE);

/// All that inverting a filtered scan takes, on any device.
pub(crate) struct Layout {
    pub(crate) filtered: [usize; 3],
    pub(crate) volume: [usize; 3],
    /// The length of the rows' transforms.
    pub(crate) period: usize,
    /// The grid's cells along x and y.
    pub(crate) sides: [usize; 2],
    pub(crate) spokes: Vec<Spoke>,
    /// What undoes the kernel's shading in each voxel along x and y.
    pub(crate) gains: [Vec<f32>; 2],
    pub(crate) table: Table,
}

impl Layout {
    pub(crate) fn new(scan: &Scan, grid: &Grid, table: Table) -> Result<Self> {
        let (maps, [_, ny, nx]) = (scan.voxel_maps(grid), grid.shape());
        if !slices_share_weights(&maps, grid.shape()) {
            return Err(Error::unsupported(
                "Fourier inversion needs a parallel beam whose rays lie in the slices; use FBP for a cone or a tilt",
            ));
        }
        let widest = maps.iter().map(|map| map.column[0].hypot(map.column[1])).fold(0.0, f64::max);
        if widest > MOST_PIXELS_PER_VOXEL {
            return Err(Error::unsupported(format!(
                "a voxel is {widest:.3e} pixels wide, past Fourier inversion's limit of {MOST_PIXELS_PER_VOXEL}; check \
                 voxel_size"
            )));
        }
        let period = period(&maps, scan, grid)?;
        let sides = [nx, ny].map(|count| quick_length((count as f64 * table.oversampling).ceil() as usize));
        let spoke = |map: &VoxelMap| Spoke {
            step: [0, 1].map(|axis| map.column[axis] * sides[axis] as f64 / period as f64),
            turns: map.project([(nx / 2) as f64, (ny / 2) as f64, 0.0])[0] / period as f64,
            first_row: map.row[3],
            rows_per_slice: map.row[2],
        };
        let gains = [(nx, sides[0]), (ny, sides[1])].map(|(count, side)| {
            (0..count)
                .map(|index| table.shading((index as f64 - (count / 2) as f64) / side as f64).recip() as f32)
                .collect()
        });
        Ok(Self {
            filtered: scan.shape(),
            volume: grid.shape(),
            period,
            sides,
            spokes: maps.iter().map(spoke).collect(),
            gains,
            table,
        })
    }

    /// No sample lies further from the origin than this along x and y.
    pub(crate) fn furthest(&self) -> [f64; 2] {
        [0, 1].map(|axis| {
            self.spokes.iter().map(|spoke| spoke.step[axis].abs()).fold(0.0, f64::max) * self.period as f64 / 2.0
        })
    }

    /// The bytes of one pair of slices' samples and plane.
    pub(crate) fn bytes_per_pair(&self) -> usize {
        size_of::<[f32; 2]>() * (self.spokes.len() * self.period + self.sides[0] * self.sides[1])
    }
}

/// A period at which no voxel sees a repeat of the row.
pub(crate) fn period(maps: &[VoxelMap], scan: &Scan, grid: &Grid) -> Result<usize> {
    const MARGIN: f64 = 8.0;
    let columns = scan.shape()[2] as f64;
    let corners = maps.iter().flat_map(|map| map.corners(grid.shape()));
    let needed = corners.map(|[column, ..]| column.max(columns - column)).fold(columns, f64::max) + MARGIN;
    if needed > (4 * MAX_SIDE) as f64 {
        return Err(Error::unsupported(format!(
            "the volume reaches {needed:.0} columns from the detector's edge, too far for Fourier inversion"
        )));
    }
    Ok(quick_length(needed as usize))
}

/// The shortest length from `needed` on that transforms quickly, and that tiles of 16 divide.
fn quick_length(needed: usize) -> usize {
    let lengths = [1, 3, 5, 9, 15].map(|odd| odd * needed.div_ceil(odd).next_power_of_two().max(16));
    lengths.into_iter().min().unwrap_or(needed)
}
