//! How a weighted sum of Joseph's line integrals changes with each view's vectors.
//!
//! A ray's integral is its length per plane times the sum of its bilinear samples. Moving the ray moves each sample along
//! the volume's slope, and turning it changes that length too. Within, all lengths are counted in voxels.

use cust_core::DeviceCopy;
use ndarray::{ArrayView3, Axis};
use radonite_device::cuda::{Gpu, Launch, Pointer};
use radonite_device::{Array, ArrayRef, Error, Result};
use radonite_geometry::{Beam, Vector};
use rayon::prelude::*;

use super::Projector;
use crate::path::dominant_axis;
use crate::settings::Settings;

/// The source, the first pixel, u and v.
type PosedView = [Vector; 4];

/// `Sloping` of `project_slopes.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Sloping {
    volume: Pointer<f32>,
    weights: Pointer<f32>,
    views: Pointer<f64>,
    slopes: Pointer<f32>,
    voxel_size: [f64; 3],
    sides: [i32; 3],
    detector: [i32; 2],
    is_cone: i32,
}

radonite_device::twin!(Sloping, SLOPING);

impl Projector {
    /// The gradient of ⟨`weights`, A x⟩ by the twelve [numbers](radonite_geometry::Scan::vectors) of each view. With the
    /// residual A x − b as the weights, that is the gradient of ½ ‖A x − b‖².
    ///
    /// It is that of Joseph's model with one ray for each pixel, whichever the projector has. The arrays may lie anywhere.
    pub fn vector_gradient(&self, volume: ArrayRef<'_>, weights: ArrayRef<'_>) -> Result<Vec<[f64; 12]>> {
        self.check_shapes(volume, weights)?;
        let Settings { device, scan, grid, scale, .. } = &self.0.settings;
        if scan.detector_radius().is_some() {
            return Err(Error::unsupported("the gradient by the views' vectors needs a flat detector"));
        }
        let ([dz, dy, dx], first, is_cone) =
            (grid.voxel_size(), Vector::from(grid.position_xyz([0; 3])), scan.beam() == Beam::Cone);
        let size = Vector::new(dx, dy, dz);
        let views = scan.views().iter().map(|view| {
            let source = if is_cone { view.source - first } else { view.source };
            [source, view.pixel(scan.detector_shape(), 0.0, 0.0) - first, view.u, view.v]
                .map(|vector| vector.component_div(&size))
        });
        let (rays, mut slopes) = (Rays { views: views.collect(), size, is_cone }, Vec::new());
        device.with_input(volume, |volume| {
            device.with_input(weights, |weights| {
                slopes = match device.gpu() {
                    Some(gpu) => rays.on_gpu(self, gpu, volume, weights)?,
                    None => {
                        let (volume, weights) = (volume.as_host()?, weights.as_host()?);
                        device.in_threads(|| {
                            (0..rays.views.len())
                                .into_par_iter()
                                .map(|view| rays.of_view(view, volume, weights))
                                .collect()
                        })
                    }
                };
                Ok(())
            })
        })?;
        let pose = self.grid().pose();
        let turn = |vector: Vector| Vector::from(pose.apply(vector.into())) - Vector::from(pose.apply([0.0; 3]));
        let in_world = |slopes: [Vector; 4]| slopes.map(|slope| f64::from(*scale) * turn(slope.component_div(&size)));
        Ok(slopes.into_iter().map(in_world).map(|slopes| std::array::from_fn(|at| slopes[at / 3][at % 3])).collect())
    }
}

struct Rays {
    views: Vec<PosedView>,
    size: Vector,
    is_cone: bool,
}

impl Rays {
    fn on_gpu(
        &self,
        projector: &Projector,
        gpu: &Gpu,
        volume: ArrayRef<'_>,
        weights: ArrayRef<'_>,
    ) -> Result<Vec<[Vector; 4]>> {
        let (device, [count, rows, columns], [nz, ny, nx]) = (projector.device(), weights.shape(), volume.shape());
        let views =
            gpu.table("the views' vectors", &self.views.iter().flatten().flatten().copied().collect::<Vec<f64>>())?;
        let slopes = Array::zeros_for(device, "the rows' slopes", [count, rows, 12])?;
        let job = Sloping {
            volume: volume.gpu_pointer(device)?,
            weights: weights.gpu_pointer(device)?,
            views: views.pointer(),
            slopes: slopes.view().gpu_pointer(device)?,
            voxel_size: self.size.into(),
            sides: [nx, ny, nz].map(|side| side as i32),
            detector: [rows as i32, columns as i32],
            is_cone: self.is_cone.into(),
        };
        // SAFETY: the arrays' shapes were checked against the scan and the grid.
        unsafe {
            gpu.kernel(radonite_kernels::PROJECT_SLOPES, "vector_slopes")?
                .launch(Launch::new([count, rows, 1], 32), job)
        }?;
        let sums = slopes.to_host()?.mapv(f64::from).sum_axis(Axis(1));
        Ok(sums.outer_iter().map(|view| [0, 3, 6, 9].map(|at| Vector::from_fn(|axis, _| view[at + axis]))).collect())
    }

    fn of_view(&self, view: usize, volume: ArrayView3<'_, f32>, weights: ArrayView3<'_, f32>) -> [Vector; 4] {
        let ([source, first_pixel, u, v], (_, rows, columns)) = (self.views[view], weights.dim());
        let mut sums = [Vector::zeros(); 4];
        for ((row, column), &weight) in weights.index_axis(Axis(0), view).indexed_iter() {
            let pixel = first_pixel + column as f64 * u + row as f64 * v;
            let (origin, direction) = if self.is_cone { (source, pixel - source) } else { (pixel, -source) };
            let [by_origin, by_direction] =
                self.of_ray(volume, origin, direction).map(|slope| f64::from(weight) * slope);
            let (by_source, by_pixel) =
                if self.is_cone { (by_origin - by_direction, by_direction) } else { (-by_direction, by_origin) };
            let [down, across] =
                [(row, rows), (column, columns)].map(|(at, count)| at as f64 - (count - 1) as f64 / 2.0);
            sums.iter_mut()
                .zip([by_source, by_pixel, across * by_pixel, down * by_pixel])
                .for_each(|(sum, slope)| *sum += slope);
        }
        sums
    }

    /// The slopes of its integral by its origin and by its direction.
    fn of_ray(&self, volume: ArrayView3<'_, f32>, origin: Vector, direction: Vector) -> [Vector; 2] {
        let a = dominant_axis(&direction);
        let (b, c) = (usize::from(a == 0), if a == 2 { 1 } else { 2 });
        let planes = volume.permuted_axes([2 - a, 2 - b, 2 - c]);
        let (_, count_b, count_c) = planes.dim();
        let (mut sum, mut along, mut moment) = (0.0, Vector::zeros(), Vector::zeros());
        for (index, plane) in planes.outer_iter().enumerate() {
            let t = (index as f64 - origin[a]) / direction[a];
            // Counted from the voxel before the first.
            let [at_b, at_c] = [b, c].map(|axis| origin[axis] + t * direction[axis] + 1.0);
            if self.is_cone && t <= 0.0
                || !(at_b > 0.0 && at_b < (count_b + 1) as f64 && at_c > 0.0 && at_c < (count_c + 1) as f64)
            {
                continue;
            }
            let (i, j) = (at_b as usize, at_c as usize);
            let voxel = |i: usize, j: usize| {
                plane.get([i.wrapping_sub(1), j.wrapping_sub(1)]).map_or(0.0, |&value| f64::from(value))
            };
            let (past_b, past_c, first, next) = (at_b - i as f64, at_c - j as f64, voxel(i, j), voxel(i, j + 1));
            let (step, next_step) = (voxel(i + 1, j) - first, voxel(i + 1, j + 1) - next);
            let (near, slope_b) = (first + past_b * step, step + past_c * (next_step - step));
            let slope_c = next + past_b * next_step - near;
            sum += near + past_c * slope_c;
            // A ray within a single slice sits on a ridge.
            for (axis, slope, _) in
                [(b, slope_b, count_b), (c, slope_c, count_c)].into_iter().filter(|&(.., count)| count > 1)
            {
                along[axis] += slope;
                moment[axis] += t * slope;
            }
        }
        along[a] = -along.dot(&direction) / direction[a];
        moment[a] = -(moment.dot(&direction) + sum) / direction[a];
        let in_world = direction.component_mul(&self.size);
        let of_length = sum * in_world.component_mul(&self.size) / in_world.norm_squared();
        [along, moment + of_length].map(|slope| in_world.norm() / direction[a].abs() * slope)
    }
}
