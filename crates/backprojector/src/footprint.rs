//! How voxels fall on the detector, which decides the kernel.

use radonite_geometry::VoxelMap;

/// A movement of less than this many pixels counts as none.
const NEGLIGIBLE: f64 = 1e-5;

/// Whether all slices read the same columns with the same weights, each from a row that depends on z alone.
pub fn slices_share_weights(maps: &[VoxelMap], [nz, ny, nx]: [usize; 3]) -> bool {
    let across = |step: f64, count: usize| step.abs() * (count - 1) as f64;
    maps.iter().all(|map| {
        map.depth == [0.0, 0.0, 0.0, 1.0]
            && across(map.column[2], nz) < NEGLIGIBLE
            && across(map.row[0], nx) + across(map.row[1], ny) < NEGLIGIBLE
    })
}

/// What changes along a voxel column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pose {
    /// The row alone.
    Upright,
    /// The row and the column.
    Rolled,
    /// Those and the distance from the source.
    Tilted,
}

/// Bounds, over all views, on the shadow of a block of voxels anywhere in the grid.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Footprint {
    pub(crate) pose: Pose,
    /// The rows and columns between the shadow's extremes.
    pub(crate) extent: [f64; 2],
    /// The most rows between the shadows of neighbouring slices.
    pub(crate) rows_per_slice: f64,
    /// The least and the greatest depth.
    pub(crate) depths: [f64; 2],
}

impl Footprint {
    /// `None` if a source comes close to the grid, once that is rounded up to whole blocks. Shapes are `[z, y, x]`.
    pub(crate) fn bound(maps: &[VoxelMap], shape: [usize; 3], block: [usize; 3]) -> Option<Self> {
        let padded = std::array::from_fn(|axis| shape[axis].next_multiple_of(block[axis]));
        let steps = [block[2], block[1], block[0]].map(|count| (count - 1) as f64);
        let mut bound =
            Self { pose: Pose::Upright, extent: [0.0; 2], rows_per_slice: 0.0, depths: [f64::MAX, f64::MIN] };
        for map in maps {
            let corners = map.corners(padded);
            let nearest = corners.iter().map(|corner| corner[2]).fold(f64::MAX, f64::min);
            let furthest = corners.iter().map(|corner| corner[2]).fold(f64::MIN, f64::max);
            if nearest < 0.01 * furthest.max(1e-6) {
                return None;
            }
            // A coordinate c = form / depth has the slope (form′ − c · depth′) / depth, and c is extreme at a corner.
            let slope = |form: &[f64; 4], which: usize, axis: usize| {
                corners.iter().map(|corner| (form[axis] - corner[which] * map.depth[axis]).abs()).fold(0.0, f64::max)
                    / nearest
            };
            let extent = |form, which| (0..3).map(|axis| slope(form, which, axis) * steps[axis]).sum::<f64>();
            let extent = [extent(&map.row, 1), extent(&map.column, 0)];
            // Kernels count pixels from the block's own shadow, so a change of depth moves a sample by a share of that.
            let pose = if map.depth[2].abs() * steps[2] / nearest * (extent[0] + extent[1] + 8.0) > NEGLIGIBLE {
                Pose::Tilted
            } else if slope(&map.column, 0, 2) * steps[2] > NEGLIGIBLE {
                Pose::Rolled
            } else {
                Pose::Upright
            };
            bound = Self {
                depths: [bound.depths[0].min(nearest), bound.depths[1].max(furthest)],
                pose: bound.pose.max(pose),
                extent: [bound.extent[0].max(extent[0]), bound.extent[1].max(extent[1])],
                rows_per_slice: bound.rows_per_slice.max(slope(&map.row, 1, 2)),
            };
        }
        Some(bound)
    }
}
