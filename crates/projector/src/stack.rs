//! A batch of parallel-beam images as the slices of one volume, which a GPU takes on its tensor cores.

use radonite_device::{Array, ArrayMut, ArrayRef, Precision, Result, Store, Transfer};
use radonite_geometry::{Grid, MAX_SIDE, Vector, View};

use crate::cuda::packed_bytes;
use crate::joseph::Joseph;
use crate::rays::{NEGLIGIBLE, Problem};
use crate::settings::Settings;

/// The tensor cores' kernels take about as long for fewer.
const FEWEST_MEMBERS: usize = 16;

pub(crate) struct Stack {
    model: Joseph,
    /// `[view, member, column]`.
    rays: Array,
}

impl Stack {
    /// Whether each ray would stay in its own slice, and a stack of this many is quicker and fits.
    pub(crate) fn suits(settings: &Settings, problem: &Problem, members: usize) -> bool {
        let ([nx, ny, slices], [rows, columns]) = (problem.sides, problem.detector);
        let has_tensor_cores = settings.device.gpu().is_some_and(|gpu| gpu.has_tensor_cores());
        // The rays, and as much again for their packed copy.
        let bytes = 2 * size_of::<f32>() * problem.views() * members * columns;
        has_tensor_cores
            && settings.precision == Precision::Fast
            && (FEWEST_MEMBERS..=MAX_SIDE).contains(&members)
            && [slices, rows, problem.subrays] == [1; 3]
            && problem.rows_share_weights()
            && problem.rays[0].origin.first.z.abs() < NEGLIGIBLE
            && bytes + packed_bytes([nx, ny, members], [members, columns], true)
                <= settings.device.available_memory() / 2
    }

    pub(crate) fn new(settings: &Settings, members: usize) -> Result<Self> {
        let Settings { scan, grid, .. } = settings;
        let ([views, _, columns], [_, ny, nx], voxel_size) = (scan.shape(), grid.shape(), grid.voxel_size());
        let with_rows = |view: &View| View { v: Vector::new(0.0, 0.0, voxel_size[0]), ..*view };
        let stacked = Settings {
            scan: scan.with_views([members, columns], scan.views().iter().map(with_rows).collect()),
            grid: Grid::new([members, ny, nx], voxel_size)?.with_center_xyz(grid.center_xyz())?,
            ..settings.clone()
        };
        let rays = Array::zeros_for(&settings.device, "a batch's projections", [views, members, columns])?;
        Ok(Self { model: Joseph::new(&stacked, None)?, rays })
    }

    pub(crate) fn members(&self) -> usize {
        self.rays.shape()[1]
    }

    /// Adds to the projections. Both arrays are on the device, and hold the members one after another.
    pub(crate) fn project(&mut self, images: ArrayRef<'_>, mut projections: ArrayMut<'_>) -> Result<()> {
        self.model.project(images, self.rays.view_mut(), Store::Set)?;
        let [views, members, columns] = self.rays.shape();
        (0..members).try_for_each(|member| {
            let (from, to) = ([0, member, 0], [member * views, 0, 0]);
            let sinogram = Transfer { shape: [views, 1, columns], from, to, store: Store::Add };
            self.rays.device().transfer(self.rays.view(), projections.view_mut(), sinogram)
        })
    }

    /// The transpose, which adds to the images.
    pub(crate) fn transpose(&mut self, projections: ArrayRef<'_>, images: ArrayMut<'_>) -> Result<()> {
        let (device, [views, members, columns]) = (self.rays.device().clone(), self.rays.shape());
        for member in 0..members {
            let (from, to) = ([member * views, 0, 0], [0, member, 0]);
            let sinogram = Transfer { shape: [views, 1, columns], from, to, store: Store::Set };
            device.transfer(projections, self.rays.view_mut(), sinogram)?;
        }
        self.model.transpose(self.rays.view(), images, Store::Add)
    }
}
