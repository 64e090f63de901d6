//! Joseph's transpose for any pose, as a sum for each voxel over the pixels near its shadow.
//!
//! In a voxel's slab, the ray of a pixel misses it by `miss / pace` along each other axis. Both are linear in the pixel,
//! so the ray's weight is `(pace − |miss₁|) (pace − |miss₂|)`, times a factor that is packed with the pixel.

use radonite_geometry::{Beam, Vector, VoxelMap};

use crate::rays::{Problem, Rays};
use crate::sweep::may_dominate;

/// The terms in x, y, z and 1.
pub(crate) type Form = [f64; 4];

/// The rays of one view that run one way through the slabs of one axis.
#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub(crate) rays: Rays,
    pub(crate) axis: usize,
    pub(crate) map: VoxelMap,
    /// For each other axis, how a voxel's miss grows by the column and by the row from its shadow.
    pub(crate) misses: [[Form; 2]; 2],
    /// The terms in 1, column and row. It is at most 1, and positive for this pass's rays.
    pub(crate) pace: [f64; 3],
}

impl Pass {
    /// `None` if a source comes close to the volume, where a voxel's shadow has no bounds.
    pub(crate) fn all(problem: &Problem) -> Option<Vec<Self>> {
        let mut passes = Vec::new();
        for rays in &problem.rays {
            let (map, corners) = (voxel_map(problem.beam, rays), rays.direction.corners(problem.detector));
            let [nearest, furthest] = Shadow::new(&map, [0.0; 3], problem.sides).depths;
            if nearest < 0.02 * furthest.max(1e-6) {
                return None;
            }
            for (axis, sign) in
                (0..3).filter(|&axis| may_dominate(corners, axis)).flat_map(|axis| [(axis, 1.0), (axis, -1.0)])
            {
                let fastest = corners.iter().map(|ray| sign * ray[axis]).fold(0.0, f64::max);
                if fastest > 0.0 {
                    passes.push(Self::new(rays, map, axis, sign / fastest));
                }
            }
        }
        Some(passes)
    }

    fn new(rays: &Rays, map: VoxelMap, axis: usize, factor: f64) -> Self {
        let Rays { origin, direction, .. } = rays;
        let miss = |other: usize, origin_step: Vector, direction_step: Vector| {
            let mut per_voxel = Vector::zeros();
            (per_voxel[axis], per_voxel[other]) = (direction_step[other], -direction_step[axis]);
            let of_origin = origin_step[other] * direction.first[axis] - origin_step[axis] * direction.first[other];
            (per_voxel.push(of_origin - per_voxel.dot(&origin.first)) * factor).into()
        };
        let misses = [1, 2].map(|step| (axis + step) % 3).map(|other| {
            [miss(other, origin.per_column, direction.per_column), miss(other, origin.per_row, direction.per_row)]
        });
        let pace = [direction.first, direction.per_column, direction.per_row].map(|term| term[axis] * factor);
        Self { rays: *rays, axis, map, misses, pace }
    }

    /// How far from its own shadow a voxel of the box is felt, in columns and in rows.
    pub(crate) fn reach(&self, shadow: &Shadow) -> [f64; 2] {
        shadow.steps.map(|steps| steps.iter().sum::<f64>() - steps[self.axis])
    }
}

fn voxel_map(beam: Beam, Rays { origin, direction, .. }: &Rays) -> VoxelMap {
    let (u, v, ray) = (origin.per_column + direction.per_column, origin.per_row + direction.per_row, direction.first);
    let form = |dual: Vector| (dual.push(-dual.dot(&origin.first)) / u.cross(&v).dot(&ray)).into();
    let depth = if beam == Beam::Cone { form(u.cross(&v)) } else { [0.0, 0.0, 0.0, 1.0] };
    VoxelMap { column: form(v.cross(&ray)), row: form(ray.cross(&u)), depth }
}

/// Where a box of voxels falls, with those next to it. Pairs are columns and rows.
pub(crate) struct Shadow {
    pub(crate) low: [f64; 2],
    pub(crate) high: [f64; 2],
    /// The most that it moves for a voxel along x, y and z.
    pub(crate) steps: [[f64; 3]; 2],
    depths: [f64; 2],
}

impl Shadow {
    /// Both are `[x, y, z]`.
    pub(crate) fn new(map: &VoxelMap, first: [f64; 3], [nx, ny, nz]: [usize; 3]) -> Self {
        let corners = map.with_first_voxel(first.map(|place| place - 1.0)).corners([nz + 2, ny + 2, nx + 2]);
        let [columns, rows, depths] = [0, 1, 2].map(|entry| {
            let values = corners.iter().map(|corner| corner[entry]);
            [values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max)]
        });
        let steps = [(map.column, columns), (map.row, rows)].map(|(form, ends)| {
            [0, 1, 2].map(|axis| {
                ends.map(|end| (form[axis] - end * map.depth[axis]).abs()).into_iter().fold(0.0, f64::max) / depths[0]
            })
        });
        Self { low: [columns[0], rows[0]], high: [columns[1], rows[1]], steps, depths }
    }
}
