use radonite_backprojector::slices_share_weights;
use radonite_device::{Error, Result};
use radonite_geometry::{Grid, MAX_SIDE, Scan, VoxelMap};

use crate::kernel::Table;

/// The spectra wrap round the grid once for each pixel of a voxel's width, so the time grows with its square.
const MOST_PIXELS_PER_VOXEL: f64 = 1024.0;

/// A view's spectrum lies on a line through the origin. `Spoke` of `fourier.cuh`.
#[derive(Debug, Clone, Copy, cust_core::DeviceCopy)]
#[repr(C)]
pub(crate) struct Spoke {
    /// Grid cells along x and y from one frequency to the next.
    pub(crate) step: [f64; 2],
    /// Turns of phase from one frequency to the next, which move the view's origin to the middle voxel.
    pub(crate) turns: f64,
    pub(crate) first_row: f64,
    pub(crate) rows_per_slice: f64,
    /// A slice reads the rows under a hat that reaches this far.
    pub(crate) row_reach: f64,
    /// A pixel is blurred by its own width, and by boxes of these widths in pixels.
    pub(crate) widths: [f64; 2],
    /// Each box's response is raised by this times the square of its sine.
    pub(crate) sharpening: f64,
    pub(crate) gain: f64,
}

/// What the views are spread back over the voxels for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// They are filtered, and each voxel reads them as by linear interpolation.
    Inversion,
    /// The transpose of projecting voxels that are boxes, times this factor.
    Adjoint(f32),
}

impl Purpose {
    /// A voxel holds a mean already, so as a box it would blur twice. A third undoes both, to second order.
    pub(crate) fn sharpening(self) -> f64 {
        if matches!(self, Self::Adjoint(_)) { 1.0 / 3.0 } else { 0.0 }
    }

    /// The `row_reach`, `widths` and `gain` of a view.
    pub(crate) fn footprint(self, map: &VoxelMap, grid: &Grid) -> (f64, [f64; 2], f64) {
        let (Self::Adjoint(scale), [_, dy, dx]) = (self, grid.voxel_size()) else { return (1.0, [1.0, 0.0], 1.0) };
        let pixels_per_length = (map.column[0] / dx).hypot(map.column[1] / dy);
        (map.row[2].abs(), [map.column[0], map.column[1]], f64::from(scale) * dx * dy * pixels_per_length)
    }
}

radonite_device::twin!(Spoke, SPOKE);

/// All that inverting a filtered scan takes, on any device.
#[derive(Clone)]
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

/// What a plan's memory follows from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) views: usize,
    pub(crate) period: usize,
    pub(crate) sides: [usize; 2],
}

impl Sizes {
    /// `method` is what to call it in a refusal, and `remedy` what to use instead.
    pub(crate) fn new(scan: &Scan, grid: &Grid, oversampling: f64, [method, remedy]: [&str; 2]) -> Result<Self> {
        let (maps, [nz, ny, nx]) = (scan.voxel_maps(grid), grid.shape());
        if !slices_share_weights(&maps, [nz, ny.max(2), nx.max(2)]) {
            return Err(Error::unsupported(format!(
                "{method} needs a parallel beam whose rays lie in the slices; use {remedy} for a cone or a tilt"
            )));
        }
        let widest = maps.iter().map(|map| map.column[0].hypot(map.column[1])).fold(0.0, f64::max);
        if widest > MOST_PIXELS_PER_VOXEL {
            return Err(Error::unsupported(format!(
                "a voxel is {widest:.3e} pixels wide, past {method}'s limit of {MOST_PIXELS_PER_VOXEL}; check voxel_size"
            )));
        }
        let sides = [nx, ny].map(|count| quick_length((count as f64 * oversampling).ceil() as usize));
        Ok(Self { views: maps.len(), period: period(&maps, scan, grid, method)?, sides })
    }

    /// The bytes of one pair of slices' samples and plane.
    pub(crate) fn bytes_per_pair(&self) -> usize {
        size_of::<[f32; 2]>() * (self.views * self.period + self.sides[0] * self.sides[1])
    }
}

impl Layout {
    pub(crate) fn of_inversion(scan: &Scan, grid: &Grid, table: Table) -> Result<Self> {
        let sizes = Sizes::new(scan, grid, table.oversampling, ["Fourier inversion", "FBP"])?;
        Ok(Self::new(scan, grid, table, sizes, Purpose::Inversion))
    }

    /// `sizes` are those of this geometry, or of one that it is a part of.
    pub(crate) fn new(scan: &Scan, grid: &Grid, table: Table, sizes: Sizes, purpose: Purpose) -> Self {
        let (maps, [_, ny, nx], Sizes { period, sides, .. }) = (scan.voxel_maps(grid), grid.shape(), sizes);
        let spoke = |map: &VoxelMap| {
            let (row_reach, widths, gain) = purpose.footprint(map, grid);
            Spoke {
                step: [0, 1].map(|axis| map.column[axis] * sides[axis] as f64 / period as f64),
                turns: map.project([(nx / 2) as f64, (ny / 2) as f64, 0.0])[0] / period as f64,
                first_row: map.row[3],
                rows_per_slice: map.row[2],
                row_reach,
                widths,
                sharpening: purpose.sharpening(),
                gain,
            }
        };
        let gains = [(nx, sides[0]), (ny, sides[1])].map(|(count, side)| {
            (0..count)
                .map(|index| table.shading((index as f64 - (count / 2) as f64) / side as f64).recip() as f32)
                .collect()
        });
        Self {
            filtered: scan.shape(),
            volume: grid.shape(),
            period,
            sides,
            spokes: maps.iter().map(spoke).collect(),
            gains,
            table,
        }
    }

    /// No sample lies further from the origin than this along x and y.
    pub(crate) fn furthest(&self) -> [f64; 2] {
        [0, 1].map(|axis| {
            self.spokes.iter().map(|spoke| spoke.step[axis].abs()).fold(0.0, f64::max) * self.period as f64 / 2.0
        })
    }

    pub(crate) fn sizes(&self) -> Sizes {
        Sizes { views: self.spokes.len(), period: self.period, sides: self.sides }
    }

    pub(crate) fn select(&self, views: &[usize]) -> Self {
        let (spokes, [_, rows, columns]) = (views.iter().map(|&view| self.spokes[view]).collect(), self.filtered);
        Self {
            filtered: [views.len(), rows, columns],
            spokes,
            gains: self.gains.clone(),
            table: self.table.clone(),
            ..*self
        }
    }
}

/// A period at which no voxel sees a repeat of the row.
pub(crate) fn period(maps: &[VoxelMap], scan: &Scan, grid: &Grid, method: &str) -> Result<usize> {
    const MARGIN: f64 = 8.0;
    let columns = scan.shape()[2] as f64;
    let corners = maps.iter().flat_map(|map| map.corners(grid.shape()));
    let needed = corners.map(|[column, ..]| column.max(columns - column)).fold(columns, f64::max) + MARGIN;
    if needed > (4 * MAX_SIDE) as f64 {
        return Err(Error::unsupported(format!(
            "the volume reaches {needed:.0} columns from the detector's edge, too far for {method}"
        )));
    }
    Ok(quick_length(needed as usize))
}

/// The shortest length from `needed` on that transforms quickly, and that tiles of 16 divide.
fn quick_length(needed: usize) -> usize {
    let lengths = [1, 3, 5, 9, 15].map(|odd| odd * needed.div_ceil(odd).next_power_of_two().max(16));
    lengths.into_iter().min().unwrap_or(needed)
}
