//! Which kernel suits a geometry, and the sizes that it is launched with. The constants mirror the kernels'.

use radonite_device::Precision;
use radonite_device::cuda::Gpu;
use radonite_geometry::VoxelMap;

use crate::Sampling;
use crate::footprint::{Footprint, Pose, slices_share_weights};
use crate::problem::Problem;

pub(super) const THREADS: usize = 256;

/// With this many slices or fewer, a kernel that computes a deep block wastes more than it gains.
const THIN: usize = 4;

#[derive(Clone)]
pub(super) struct Choice {
    pub(super) module: &'static str,
    pub(super) name: String,
    /// The voxels of a block, `[z, y, x]`.
    pub(super) block: [usize; 3],
    pub(super) threads: usize,
    pub(super) max_views: usize,
    pub(super) shared_bytes: usize,
    /// The pitch, rows and count of the windows in shared memory, where the kernel is told them.
    pub(super) windows: [usize; 3],
    pub(super) least_depth: f32,
    pub(super) packing: Option<PackedLayout>,
}

#[derive(Clone, Copy)]
pub(super) struct PackedLayout {
    pub(super) name: &'static str,
    pub(super) makes_halves: bool,
    /// Whether it holds the rows at the heights of the slices.
    pub(super) is_by_slice: bool,
    /// The packing kernel's threads along x and blocks along y.
    pub(super) columns: usize,
    pub(super) layers: usize,
    pub(super) words_per_view: usize,
}

impl Choice {
    pub(super) fn new(gpu: &Gpu, problem: &Problem, precision: Precision) -> Self {
        let halves = precision != Precision::Exact;
        if problem.sampling != Sampling::Linear || slices_share_weights(&problem.maps, problem.volume) {
            let tensor = halves && gpu.has_tensor_cores() && problem.volume[0] > 2 * THIN;
            let tensor = tensor.then(|| Self::tensor(gpu, problem)).flatten();
            tensor.or_else(|| Self::one_slice(problem)).unwrap_or_else(|| Self::slices(problem))
        } else {
            let is_deep = problem.volume[0] > THIN;
            let tensor = (halves && gpu.has_tensor_cores()).then(|| Self::upright_tensor(gpu, problem)).flatten();
            tensor
                .or_else(|| is_deep.then(|| Self::columns(gpu, problem, halves)).flatten())
                .unwrap_or_else(Self::direct)
        }
    }

    fn direct() -> Self {
        Self {
            module: radonite_kernels::BACKPROJECT_DIRECT,
            name: "backproject_direct".into(),
            block: [4, 16, 16],
            threads: THREADS,
            max_views: THREADS,
            shared_bytes: 0,
            windows: [0; 3],
            least_depth: 1.0,
            packing: None,
        }
    }

    fn slices(problem: &Problem) -> Self {
        let slices = if problem.volume[0] > 2 * THIN { 16 } else { 4 };
        Self {
            module: radonite_kernels::BACKPROJECT_SLICES,
            name: format!(
                "backproject_{slices}_slices{}",
                if problem.sampling == Sampling::Linear { "" } else { "_any_sampling" }
            ),
            block: [slices, 16, 16],
            packing: Some(PackedLayout::cells(problem.detector, problem.volume[0].next_multiple_of(slices), false)),
            ..Self::direct()
        }
    }

    /// `None` unless there are too few slices to share weights, and a block's shadow fits a window.
    fn one_slice(problem: &Problem) -> Option<Self> {
        const SIDE: usize = 32;
        let widest = problem.maps.iter().map(|map| map.column[0].abs() + map.column[1].abs()).fold(0.0, f64::max);
        let window = [64, 128].into_iter().find(|&bins| widest * (SIDE - 1) as f64 + 3.0 < bins as f64)?;
        let (slices, columns) = (problem.volume[0], problem.detector[1] + 4);
        (slices < THIN && problem.sampling == Sampling::Linear).then(|| Self {
            module: radonite_kernels::BACKPROJECT_ONE_SLICE,
            name: "backproject_one_slice".into(),
            block: [1, SIDE, SIDE],
            threads: 128,
            windows: [window, 0, 0],
            packing: Some(PackedLayout {
                name: "pack_single_cells",
                makes_halves: false,
                is_by_slice: true,
                columns,
                layers: slices,
                words_per_view: columns * slices,
            }),
            ..Self::direct()
        })
    }

    /// `None` for voxels so wide that a tile of 4 × 4 spans more than 16 bins.
    fn tensor(gpu: &Gpu, problem: &Problem) -> Option<Self> {
        const TABLE_BYTES_PER_GROUP: usize = 5 << 10;
        let bytes = |window: usize, group: usize| 2 * group * window * 128;
        let widest = |x: f64, y: f64, hats: f64| {
            let span = |(view, map): (usize, &VoxelMap)| {
                x * map.column[0].abs() + y * map.column[1].abs() + hats * problem.sampling.hat(view)[1]
            };
            problem.maps.iter().enumerate().map(span).fold(0.0, f64::max)
        };
        let (tile_span, last_tile) = (widest(3.0, 3.0, 2.0), widest(28.0, 12.0, 0.0) + 1.01);
        let snaps = matches!(problem.sampling, Sampling::Snapped(_));
        // The bins of a window, the views that are fetched together, and the bins of a tile.
        let shapes: &[_] = if snaps { &[(56, 4, 8)] } else { &[(40, 8, 8), (56, 4, 8), (80, 4, 16), (120, 4, 16)] };
        let fits = |&&(window, group, bins): &&(usize, usize, usize)| {
            tile_span < bins as f64 - 0.01
                && last_tile < (window + 1 - bins) as f64
                && bytes(window, group) + group * TABLE_BYTES_PER_GROUP <= gpu.max_shared_bytes()
        };
        shapes.iter().find(fits).map(|&(window, group, _)| Self {
            module: radonite_kernels::BACKPROJECT_TENSOR,
            name: if snaps { "backproject_tensor_snapped".into() } else { format!("backproject_tensor_{window}") },
            block: [64, 16, 32],
            threads: THREADS,
            max_views: 128 * group,
            shared_bytes: bytes(window, group),
            windows: [0; 3],
            least_depth: 1.0,
            packing: Some(PackedLayout::cells(problem.detector, problem.volume[0].next_multiple_of(64), true)),
        })
    }

    /// `None` unless the detector is upright, and the voxels of most 4 × 4 tiles fall close enough together.
    fn upright_tensor(gpu: &Gpu, problem: &Problem) -> Option<Self> {
        const RUN: usize = 32;
        const ROW_BYTES: usize = 272;
        const TABLE_BYTES: usize = 46 << 10;
        /// The rows and columns that a tile may span, and by how much the worst may exceed them before the kernel,
        /// which then takes four passes, loses its lead.
        const TILE_SPAN: [f64; 2] = [1.0, 6.0];
        const MOST_EXCESS: f64 = 1.8;
        let (maps, shape) =
            (&problem.maps, [problem.volume[0].next_multiple_of(RUN), problem.volume[1], problem.volume[2]]);
        let footprint = Footprint::bound(maps, shape, [RUN, 16, 16])?;
        let [rows, columns] = footprint.extent;
        let rows = rows + footprint.rows_per_slice * (shape[0].min(4 * RUN) - RUN) as f64;
        let (rows, chunks) = ((rows + 0.05).min(256.0) as usize + 4, (columns + 0.05).min(256.0) as usize / 8 + 3);
        let excess = |shape| {
            let tile = Footprint::bound(maps, shape, [1, 4, 4]);
            tile.map_or(f64::MAX, |tile| (tile.extent[0] / TILE_SPAN[0]).max(tile.extent[1] / TILE_SPAN[1]))
        };
        let fits = rows <= 224 && chunks <= 8 && 2 * rows * ROW_BYTES + TABLE_BYTES <= gpu.max_shared_bytes();
        let suits = footprint.pose == Pose::Upright
            && problem.volume[0] > RUN / 2
            && footprint.depths[1] < 8.0 * footprint.depths[0]
            && excess(problem.volume) < MOST_EXCESS
            // A quarter spans a third as much.
            && excess(shape.map(|side| side.next_multiple_of(16))) < 2.9;
        (fits && suits).then(|| Self {
            module: radonite_kernels::BACKPROJECT_CONE_TENSOR,
            name: "backproject_upright_tensor".into(),
            block: [4 * RUN, 16, 16],
            threads: 512,
            max_views: 256,
            shared_bytes: 2 * rows * ROW_BYTES,
            windows: [0, rows, 2],
            // A power of two rounds the weights alike in any subset of the views.
            least_depth: footprint.depths[0].log2().floor().exp2() as f32,
            packing: Some(PackedLayout::row_pairs(problem.detector)),
        })
    }

    /// `None` if a block's window does not fit shared memory.
    fn columns(gpu: &Gpu, problem: &Problem, halves: bool) -> Option<Self> {
        const BLOCK: [usize; 3] = [32, 16, 16];
        const TABLE_BYTES: usize = 8 << 10;
        // Several blocks must share a multiprocessor, since each waits while it copies.
        const PREFERRED_BYTES: usize = 46 << 10;
        let footprint = Footprint::bound(&problem.maps, problem.volume, BLOCK)?;
        // Fixed-point positions have 8 whole bits.
        let [rows, columns] = footprint.extent.map(|extent| (extent + 0.05).min(256.0) as usize);
        // An odd multiple of 4 as the pitch puts the few rows that a warp reads in different banks.
        let (rows, pitch) = (rows + 2, (columns + 6 + 4).next_multiple_of(8) - 4);
        let window_bytes = rows * pitch * if halves { 4 } else { 8 };
        let count = [4, 2].into_iter().find(|count| count * window_bytes <= PREFERRED_BYTES).unwrap_or(1);
        let pose = match footprint.pose {
            Pose::Upright => "upright",
            Pose::Rolled => "rolled",
            Pose::Tilted => "tilted",
        };
        (rows.max(pitch) < 256 && window_bytes + TABLE_BYTES <= gpu.max_shared_bytes()).then(|| Self {
            module: radonite_kernels::BACKPROJECT_COLUMNS,
            name: format!("backproject_{pose}_{}", if halves { "f16" } else { "f32" }),
            block: BLOCK,
            threads: THREADS,
            max_views: 128,
            shared_bytes: count * window_bytes,
            windows: [pitch, rows, count],
            least_depth: 1.0,
            packing: Some(PackedLayout::texels(problem.detector, halves)),
        })
    }
}

impl PackedLayout {
    /// The most words that a packed view takes, in any kernel.
    pub(super) fn most_words(detector: [usize; 2], slices: usize, is_fast: bool) -> usize {
        let layouts = [
            Self::cells(detector, slices.next_multiple_of(if slices > 2 * THIN { 16 } else { 4 }), false),
            Self::cells(detector, if slices > 2 * THIN { slices.next_multiple_of(64) } else { 0 }, true),
            Self::row_pairs(detector),
            Self::texels(detector, is_fast),
        ];
        layouts.into_iter().fold(0, |most, layout| layout.words_per_view.max(most))
    }

    /// `slices` are whole blocks.
    fn cells(detector: [usize; 2], slices: usize, makes_halves: bool) -> Self {
        let (name, cell_slices) = if makes_halves { ("pack_cells_f16", 8) } else { ("pack_cells_f32", 4) };
        let (columns, layers) = (detector[1] + 4, slices / cell_slices);
        Self { name, makes_halves, is_by_slice: true, columns, layers, words_per_view: 4 * columns * layers }
    }

    fn row_pairs(detector: [usize; 2]) -> Self {
        let chunks = (detector[0] + 1) * (detector[1] / 8 + 1);
        Self {
            name: "pack_row_pairs",
            makes_halves: true,
            is_by_slice: false,
            columns: chunks,
            layers: 1,
            words_per_view: 8 * chunks,
        }
    }

    fn texels(detector: [usize; 2], makes_halves: bool) -> Self {
        let (name, texel_words) = if makes_halves { ("pack_texels_f16", 1) } else { ("pack_texels_f32", 2) };
        let (rows, columns) = (detector[0] + 1, detector[1].next_multiple_of(4));
        Self {
            name,
            makes_halves,
            is_by_slice: false,
            columns,
            layers: rows.div_ceil(8),
            words_per_view: texel_words * rows * columns,
        }
    }
}
