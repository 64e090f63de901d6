use crate::detector::middle;
use crate::{Beam, Grid};

/// A point or direction in the world.
pub type Vector = nalgebra::Vector3<f64>;

/// One pose of source and detector.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct View {
    /// The source's position for a cone beam; the direction towards the source for a parallel beam.
    pub source: Vector,
    /// The middle of the detector.
    pub detector: Vector,
    /// The step to the next column.
    pub u: Vector,
    /// The step to the next row.
    pub v: Vector,
}

impl View {
    /// The position of a (fractional) pixel on a detector of `[rows, columns]`.
    pub fn pixel(&self, [rows, columns]: [usize; 2], row: f64, column: f64) -> Vector {
        self.detector + (column - middle(columns)) * self.u + (row - middle(rows)) * self.v
    }

    /// The direction, of any length, in which the ray that reaches `pixel` travels.
    pub fn ray(&self, beam: Beam, pixel: Vector) -> Vector {
        match beam {
            Beam::Parallel => -self.source,
            Beam::Cone => pixel - self.source,
        }
    }

    /// The detector's unit normal, pointing away from the source.
    pub fn normal(&self, beam: Beam) -> Vector {
        let normal = self.u.cross(&self.v).normalize();
        normal * normal.dot(&self.ray(beam, self.detector)).signum()
    }

    /// Where this view sees the voxels of `grid`.
    pub fn voxel_map(&self, beam: Beam, [rows, columns]: [usize; 2], grid: &Grid) -> VoxelMap {
        // The dual basis of (u, v, ray) splits any offset into columns, rows and depth.
        let ray = self.ray(beam, self.detector);
        let volume = self.u.cross(&self.v).dot(&ray);
        let first_voxel = Vector::from(grid.position_xyz([0; 3]));
        let [dz, dy, dx] = grid.voxel_size();
        let form = |dual: Vector, origin: Vector| {
            [dual.x * dx, dual.y * dy, dual.z * dz, dual.dot(&(first_voxel - origin))].map(|term| term / volume)
        };
        let (origin, depth) = match beam {
            Beam::Parallel => (self.detector, [0.0, 0.0, 0.0, 1.0]),
            Beam::Cone => (self.source, form(self.u.cross(&self.v), self.source)),
        };
        let centred =
            VoxelMap { column: form(self.v.cross(&ray), origin), row: form(ray.cross(&self.u), origin), depth };
        centred.with_first_pixel(-middle(rows), -middle(columns))
    }
}

/// A projection matrix from voxel indices `(x, y, z, 1)` to `depth · (column, row, 1)`.
///
/// Depth is 0 at the source and 1 in the detector's plane; in a parallel beam it is 1 everywhere.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "the three rows of the matrix")]
pub struct VoxelMap {
    pub column: [f64; 4],
    pub row: [f64; 4],
    pub depth: [f64; 4],
}

impl VoxelMap {
    /// `[column, row, depth]` of the voxel at `[x, y, z]`.
    #[inline]
    pub fn project(&self, voxel: [f64; 3]) -> [f64; 3] {
        let [column, row, depth] = [self.column, self.row, self.depth].map(|form| evaluate(form, voxel));
        [column / depth, row / depth, depth]
    }

    /// The same map with pixels counted from this one.
    #[inline]
    pub fn with_first_pixel(&self, row: f64, column: f64) -> Self {
        let shifted = |form: [f64; 4], by: f64| std::array::from_fn(|term| form[term] - by * self.depth[term]);
        Self { column: shifted(self.column, column), row: shifted(self.row, row), depth: self.depth }
    }

    /// The same map with voxels counted from the one at `[x, y, z]`.
    #[inline]
    pub fn with_first_voxel(&self, voxel: [f64; 3]) -> Self {
        let moved = |form: [f64; 4]| [form[0], form[1], form[2], evaluate(form, voxel)];
        Self { column: moved(self.column), row: moved(self.row), depth: moved(self.depth) }
    }

    /// `[column, row, depth]` of the eight corner voxels of a `[z, y, x]` box.
    pub fn corners(&self, [nz, ny, nx]: [usize; 3]) -> [[f64; 3]; 8] {
        let end = |count: usize, bit: usize| ((count - 1) * (bit & 1)) as f64;
        std::array::from_fn(|corner| self.project([end(nx, corner), end(ny, corner >> 1), end(nz, corner >> 2)]))
    }
}

#[inline]
fn evaluate(form: [f64; 4], [x, y, z]: [f64; 3]) -> f64 {
    form[0] * x + form[1] * y + form[2] * z + form[3]
}
