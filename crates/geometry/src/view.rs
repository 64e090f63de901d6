use crate::detector::middle;
use crate::{Beam, Grid};

/// A point or direction in the world.
pub type Vector = nalgebra::Vector3<f64>;

/// A first point, and the steps from it along three axes.
pub type Lattice = (Vector, [Vector; 3]);

/// One pose of source and detector.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct View {
    /// The source's position for a cone beam; the direction towards the source for a parallel beam.
    pub source: Vector,
    /// The middle of the detector.
    pub detector: Vector,
    /// The step to the next column, in the middle of the detector.
    pub u: Vector,
    /// The step to the next row.
    pub v: Vector,
    /// Of a detector that is a cylinder, bent towards the source about a line along `v`.
    pub radius: Option<f64>,
}

impl View {
    /// With a flat detector.
    pub fn new([source, detector, u, v]: [Vector; 4]) -> Self {
        Self { source, detector, u, v, radius: None }
    }

    /// The position of a (fractional) pixel on a detector of `[rows, columns]`.
    pub fn pixel(&self, shape: [usize; 2], row: f64, column: f64) -> Vector {
        self.centred_on(shape, row, column).detector
    }

    /// The same surface, with its middle at this pixel.
    pub fn centred_on(&self, [rows, columns]: [usize; 2], row: f64, column: f64) -> Self {
        self.moved_by(row - middle(rows), column - middle(columns))
    }

    /// The same surface, with its middle this many rows and columns further on.
    pub fn moved_by(&self, rows: f64, columns: f64) -> Self {
        let Some(radius) = self.radius else {
            return Self { detector: self.detector + columns * self.u + rows * self.v, ..*self };
        };
        let (width, along, away) = (self.u.norm(), self.u.normalize(), self.normal(Beam::Cone));
        let turn = columns * width / radius;
        let (sin, cos) = turn.sin_cos();
        // 1 − cos would lose its digits on a large radius.
        let sag = 2.0 * (turn / 2.0).sin().powi(2);
        let detector = self.detector + radius * (sin * along - sag * away) + rows * self.v;
        Self { detector, u: width * (cos * along - sin * away), ..*self }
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

    /// Where this view sees the voxels of `grid`. Its detector must be flat.
    pub fn voxel_map(&self, beam: Beam, shape: [usize; 2], grid: &Grid) -> VoxelMap {
        self.map(beam, shape, grid.lattice())
    }

    /// The same for the points `first + x · steps[0] + y · steps[1] + z · steps[2]`.
    pub(crate) fn map(&self, beam: Beam, [rows, columns]: [usize; 2], (first, steps): Lattice) -> VoxelMap {
        debug_assert!(self.radius.is_none(), "no matrix describes a curved detector");
        // The dual basis of (u, v, ray) splits any offset into columns, rows and depth.
        let ray = self.ray(beam, self.detector);
        let volume = self.u.cross(&self.v).dot(&ray);
        let form = |dual: Vector, origin: Vector| {
            [steps[0], steps[1], steps[2], first - origin].map(|step| dual.dot(&step) / volume)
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
pub(crate) fn evaluate(form: [f64; 4], [x, y, z]: [f64; 3]) -> f64 {
    form[0] * x + form[1] * y + form[2] * z + form[3]
}
