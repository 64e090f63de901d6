use std::ops::Range;

use ndarray::{ArrayView3, ArrayViewMut3, Axis, Zip, s};
use radonite_device::Store;
use radonite_device::simd::{Floats, MAX_LANES, SimdLevel, prefetch};
use radonite_geometry::VoxelMap;
use rayon::prelude::*;

pub(super) use super::strip::VECTORS;
use crate::{Pulse, Region};

/// A tile is a square of this many runs of voxels each way.
pub(super) const SIDE: usize = 32;

/// The axis of the volume that a run, and so a vector's lanes, lie along.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Along {
    /// A tile's axes are `[z, y, x]`, and runs fall along the detector's rows.
    X,
    /// A tile's axes are `[y, x, z]`, and runs fall along the detector's columns.
    Z,
}

/// Sums for a box of voxels, laid out `[outer][SIDE][vectors · lanes]`.
pub(super) struct Tile<'a> {
    pub(super) sums: &'a mut [f32],
    /// The voxels that exist along the outer and the inner side.
    pub(super) sides: [usize; 2],
    pub(super) vectors: usize,
    first_voxel_xyz: [f64; 3],
    along: Along,
}

/// A voxel map in `f32`, from `(run, inner, outer, 1)` within a tile to pixels counted from a nearby anchor.
/// A float cannot place a sample finely enough among thousands of pixels, but among dozens it can.
#[derive(Clone, Copy, Default)]
pub(super) struct TileMap {
    /// The position along the detector's packed lines.
    pub(super) place: Form,
    /// The position across them.
    pub(super) line: Form,
    pub(super) depth: Form,
    pub(super) anchor_place: f32,
    pub(super) anchor_line: f32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Form {
    pub(super) per_voxel: f32,
    per_inner: f32,
    per_outer: f32,
    first: f32,
}

impl Form {
    /// The value at the start of a run.
    #[inline(always)]
    pub(super) fn at(&self, outer: usize, inner: usize) -> f32 {
        self.first + self.per_outer * outer as f32 + self.per_inner * inner as f32
    }

    /// The values at the starts of this run and the next ones along the inner side.
    #[inline(always)]
    pub(super) fn at_runs<F: Floats>(&self, outer: usize, inner: usize) -> F {
        F::counting().mul_add(F::splat(self.per_inner), F::splat(self.at(outer, inner)))
    }
}

impl Tile<'_> {
    /// The `[rows, columns]` that the tile falls on, give or take a pixel, where they are on the detector.
    pub(super) fn shadow(&self, map: &VoxelMap, detector: [usize; 2], run: usize) -> [Range<usize>; 2] {
        let corners = map.with_first_voxel(self.first_voxel_xyz).corners([run, self.sides[0], self.sides[1]]);
        [0, 1].map(|axis| {
            let places = corners.iter().map(|corner| corner[1 - axis]);
            places.clone().fold(f64::MAX, f64::min) as usize
                ..detector[axis].min((places.fold(f64::MIN, f64::max) + 2.0) as usize)
        })
    }

    /// The voxel runs in the tile.
    pub(super) fn runs(&self) -> usize {
        self.sides[0] * self.sides[1]
    }

    #[inline(always)]
    pub(super) fn localize(&self, map: &VoxelMap, [rows, columns]: [usize; 2]) -> TileMap {
        let map = map.with_first_voxel(self.first_voxel_xyz);
        let [column, row, _] = map.project([0.0; 3]);
        let (row, column) =
            (f64::from((row as i32).clamp(0, rows as i32)), f64::from((column as i32).clamp(0, columns as i32)));
        let map = map.with_first_pixel(row, column);
        let form = |[x, y, z, first]: [f64; 4]| {
            let [per_voxel, per_inner, per_outer] = if self.along == Along::X { [x, y, z] } else { [z, x, y] };
            Form {
                per_voxel: per_voxel as f32,
                per_inner: per_inner as f32,
                per_outer: per_outer as f32,
                first: first as f32,
            }
        };
        let mut axes = [(form(map.column), column as f32), (form(map.row), row as f32)];
        if self.along == Along::Z {
            axes.reverse();
        }
        let [(place, anchor_place), (line, anchor_line)] = axes;
        TileMap { place, line, depth: form(map.depth), anchor_place, anchor_line }
    }
}

/// The most voxels along `[z, y, x]` that keep a tile's shadow small enough for `f32` to place samples in it.
pub(super) fn largest_tile(maps: &[VoxelMap], [nz, ny, nx]: [usize; 3]) -> [usize; 3] {
    const MOST_PIXELS: f64 = 160.0;
    let middle = [nx, ny, nz].map(|side| (side - 1) as f64 / 2.0);
    [2, 1, 0].map(|axis| {
        let pixels = maps.iter().map(|map| {
            let depth = map.project(middle)[2];
            if depth > 0.0 { map.column[axis].abs().max(map.row[axis].abs()) / depth } else { 0.0 }
        });
        ((MOST_PIXELS / pixels.fold(0.0, f64::max)) as usize).max(1)
    })
}

const TILE_FLOATS: usize = SIDE * SIDE * VECTORS * MAX_LANES;
pub(crate) const BYTES_PER_THREAD: usize = TILE_FLOATS * size_of::<f32>();

/// Where sums go: the volume's slices from `first_slice` on.
pub(super) struct Target<'a, 'r> {
    pub(super) volume: ArrayViewMut3<'a, f32>,
    pub(super) first_slice: usize,
    pub(super) store: Store,
    /// See [`largest_tile`].
    pub(super) largest_tile: [usize; 3],
    pub(super) region: Option<&'r Region>,
    pub(super) pulse: Option<&'r Pulse>,
}

/// Has `sum` fill a zeroed tile for each wanted part of the volume, in parallel, and stores the results.
pub(super) fn for_each_tile(simd: SimdLevel, target: Target<'_, '_>, along: Along, sum: impl Fn(Tile<'_>) + Sync) {
    let Target { volume, first_slice, store, largest_tile, region, pulse } = target;
    let lanes = simd.lanes();
    let (axes, run) = (if along == Along::X { [0, 1, 2] } else { [1, 2, 0] }, VECTORS * lanes);
    let mut parts = vec![([0; 3], volume.permuted_axes(axes))];
    // Neighbours in the list then read the same detector rows.
    for (axis, size) in [(2, run), (0, SIDE), (1, SIDE)] {
        parts = parts.into_iter().flat_map(|part| split(part, axis, size.min(largest_tile[axes[axis]]))).collect();
    }
    // Not an array: that would pass through the stack, and so stay in every frame of rayon's recursion.
    let buffer = || vec![0.0f32; TILE_FLOATS + MAX_LANES];
    parts.into_par_iter().for_each_init(buffer, |buffer, (first, mut part)| {
        let (outer, inner, voxels) = part.dim();
        let (mut first_voxel, mut shape) = ([first_slice, 0, 0], [0; 3]);
        for (axis, &of_volume) in axes.iter().enumerate() {
            first_voxel[of_volume] += first[axis];
            shape[of_volume] = part.len_of(Axis(axis));
        }
        if pulse.is_some_and(|pulse| !pulse.goes_on_with(part.len()))
            || region.is_some_and(|region| !region.touches(first_voxel, shape))
        {
            return;
        }
        let vectors = voxels.div_ceil(lanes);
        let aligned = buffer.as_ptr().align_offset(size_of::<[f32; MAX_LANES]>());
        let sums = &mut buffer[aligned..][..outer * SIDE * vectors * lanes];
        sums.fill(0.0);
        let first_voxel_xyz = [2, 1, 0].map(|axis| first_voxel[axis] as f64);
        sum(Tile { sums, sides: [outer, inner], vectors, first_voxel_xyz, along });

        let sums = ArrayView3::from_shape((outer, SIDE, vectors * lanes), sums).expect("the slice has this shape");
        for (part, sums) in part.outer_iter_mut().zip(sums.outer_iter()) {
            let sums = sums.slice_move(s![..inner, ..voxels]);
            // The volume's own fastest axis goes last, so that whole cache lines are written at a time.
            let (part, sums) =
                if along == Along::X { (part, sums) } else { (part.reversed_axes(), sums.reversed_axes()) };
            // Rows of different slices lie too far apart for the processor to foresee.
            for row in part.outer_iter().filter_map(|row| row.to_slice()) {
                (0..row.len() + MAX_LANES).step_by(MAX_LANES).for_each(|index| prefetch(row, index));
            }
            for (voxels, sums) in part.into_outer_iter_mut().zip(sums.outer_iter()) {
                match store {
                    Store::Set => Zip::from(voxels).and(sums).for_each(|voxel, &sum| *voxel = sum),
                    Store::Add => Zip::from(voxels).and(sums).for_each(|voxel, &sum| *voxel += sum),
                }
            }
        }
    });
}

type Part<'a> = ([usize; 3], ArrayViewMut3<'a, f32>);

fn split((first, part): Part<'_>, axis: usize, size: usize) -> impl Iterator<Item = Part<'_>> {
    part.into_axis_chunks_iter_mut(Axis(axis), size).enumerate().map(move |(index, piece)| {
        let mut first = first;
        first[axis] = index * size;
        (first, piece)
    })
}
