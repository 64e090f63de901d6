//! A scan's rays in voxel indices `(x, y, z)`.

use radonite_geometry::{Beam, Grid, Scan, Vector, View};

/// A movement of less than this many voxels counts as none.
pub(crate) const NEGLIGIBLE: f64 = 1e-5;

/// A point or direction that varies over the detector.
#[derive(Debug, Clone, Copy)]
pub(crate) struct OverDetector {
    pub(crate) first: Vector,
    pub(crate) per_column: Vector,
    pub(crate) per_row: Vector,
}

impl OverDetector {
    fn constant(first: Vector) -> Self {
        Self { first, per_column: Vector::zeros(), per_row: Vector::zeros() }
    }

    #[inline(always)]
    pub(crate) fn at(&self, row: usize, column: usize) -> Vector {
        self.first + column as f64 * self.per_column + row as f64 * self.per_row
    }

    pub(crate) fn corners(&self, [rows, columns]: [usize; 2]) -> [Vector; 4] {
        [(0, 0), (0, columns - 1), (rows - 1, 0), (rows - 1, columns - 1)].map(|(row, column)| self.at(row, column))
    }

    /// At the detector's own corners, half a pixel beyond those of [`Self::corners`].
    pub(crate) fn outer_corners(&self, [rows, columns]: [usize; 2]) -> [Vector; 4] {
        Self { first: self.first - (self.per_column + self.per_row) / 2.0, ..*self }.corners([rows + 1, columns + 1])
    }
}

/// One ray for each pixel of one view.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rays {
    pub(crate) origin: OverDetector,
    pub(crate) direction: OverDetector,
    /// Which of the projections these rays add to.
    pub(crate) image: usize,
}

/// All the rays of a projector, and the volume that they cross.
pub(crate) struct Problem {
    pub(crate) beam: Beam,
    pub(crate) detector: [usize; 2],
    pub(crate) sides: [usize; 3],
    pub(crate) voxel_size: Vector,
    /// `[view][subray]`.
    pub(crate) rays: Vec<Rays>,
    pub(crate) subrays: usize,
    /// The factor on each subray.
    pub(crate) scale: f32,
}

impl Problem {
    pub(crate) fn new(scan: &Scan, grid: &Grid, supersampling: usize, scale: f32) -> Self {
        let ([nz, ny, nx], [dz, dy, dx]) = (grid.shape(), grid.voxel_size());
        let (detector, voxel_size) = (scan.detector_shape(), Vector::new(dx, dy, dz));
        let first_voxel = Vector::from(grid.position_xyz([0; 3]));
        let in_voxels = |vector: Vector| vector.component_div(&voxel_size);
        let rays = |(index, view): (usize, View)| {
            let pixels = |from: Vector| OverDetector {
                first: in_voxels(view.pixel(detector, 0.0, 0.0) - from),
                per_column: in_voxels(view.u),
                per_row: in_voxels(view.v),
            };
            let (origin, direction) = match scan.beam() {
                Beam::Parallel => (pixels(first_voxel), OverDetector::constant(in_voxels(-view.source))),
                Beam::Cone => (OverDetector::constant(in_voxels(view.source - first_voxel)), pixels(view.source)),
            };
            Rays { origin, direction, image: index }
        };
        let views = scan.views().iter().enumerate();
        let subviews =
            views.flat_map(|(index, view)| subviews(view, detector, supersampling).map(move |sub| (index, sub)));
        let rays: Vec<Rays> = subviews.map(rays).collect();
        let subrays = rays.len() / scan.views().len();
        Self {
            beam: scan.beam(),
            detector,
            sides: [nx, ny, nz],
            voxel_size,
            rays,
            subrays,
            scale: scale / subrays as f32,
        }
    }

    pub(crate) fn views(&self) -> usize {
        self.rays.len() / self.subrays
    }

    /// The work of one view, whether rays visit voxels or voxels visit pixels.
    pub(crate) fn updates_per_view(&self) -> usize {
        let longest = self.sides.into_iter().max().unwrap_or(1);
        (self.detector[0] * self.detector[1] * longest).max(self.sides.iter().product())
    }

    /// Some of the views. Their rays keep their images.
    pub(crate) fn with_views(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        Self { rays: self.rays.iter().filter(|rays| is_kept(rays.image)).copied().collect(), ..*self }
    }

    /// One subray of every view.
    pub(crate) fn subray(&self, subray: usize) -> impl Iterator<Item = &Rays> {
        self.rays[subray..].iter().step_by(self.subrays)
    }

    /// Whether each row's rays are the first row's, raised to a height that is the same in every view.
    pub(crate) fn rows_share_weights(&self) -> bool {
        let [rows, columns] = self.detector.map(|count| (count - 1) as f64);
        let is_like = |Rays { origin, direction, .. }: &Rays, first: &Rays| {
            let reach = (self.sides[0] + self.sides[1]) as f64 + origin.first.xy().norm();
            let strays = [
                direction.first.z / direction.first.xy().amax() * reach,
                origin.per_column.z * columns,
                origin.per_row.xy().norm() * rows,
                origin.first.z - first.origin.first.z,
                (origin.per_row.z - first.origin.per_row.z) * rows,
            ];
            strays.iter().all(|stray| stray.abs() < NEGLIGIBLE)
        };
        self.beam == Beam::Parallel
            && self.rays.iter().zip(self.rays[..self.subrays].iter().cycle()).all(|(rays, first)| is_like(rays, first))
    }

    /// Whether a cone's detector columns are parallel to z.
    pub(crate) fn is_upright_cone(&self) -> bool {
        let lean = |rays: &Rays| rays.direction.per_row.xy().norm() * self.detector[0] as f64;
        self.beam == Beam::Cone && self.rays.iter().all(|rays| lean(rays) < NEGLIGIBLE)
    }
}

/// Evenly spread offsets within a pixel or voxel. An axis of one row or slice is 2D, and is not divided.
pub(crate) fn offsets(supersampling: usize, is_flat: bool) -> impl Iterator<Item = f64> + Clone {
    let count = if is_flat { 1 } else { supersampling };
    (0..count).map(move |index| (index as f64 + 0.5) / count as f64 - 0.5)
}

/// The view with its detector moved to each subray of a pixel.
pub(crate) fn subviews(view: &View, [rows, _]: [usize; 2], supersampling: usize) -> impl Iterator<Item = View> {
    offsets(supersampling, rows == 1).flat_map(move |row| {
        let moved = move |column: f64| view.moved_by(row, column);
        offsets(supersampling, false).map(moved)
    })
}
