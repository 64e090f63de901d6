use cust_core::DeviceCopy;
use ndarray::{Axis, Slice, Zip};
use radonite_device::cuda::{Launch, Pointer};
use radonite_device::{Array, Device, Error, Result, Store};
use radonite_geometry::Grid;

use super::{LinearOperator, Stencil, Way, directions_through_run};

/// Forward differences, per unit length. From `[z, y, x]` it makes `[3 z, y, x]`: the slopes along z, then y, then x.
/// The last voxel of an axis has a slope of zero.
#[derive(Debug, Clone)]
pub struct Gradient {
    device: Device,
    shape: [usize; 3],
    gains: [f32; 3],
    stencil: Stencil,
}

/// `Differences` of `gradient.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Differences {
    volume: Pointer<f32>,
    field: Pointer<f32>,
    sides: [i32; 3],
    gains: [f32; 3],
    radius: f32,
    add: i32,
}

radonite_device::twin!(Differences, DIFFERENCES);

impl Gradient {
    /// The gradient of volumes on this grid.
    pub fn new(device: &Device, grid: &Grid) -> Self {
        let (shape, gains) = (grid.shape(), grid.voxel_size().map(|size| size.recip() as f32));
        Self { device: device.clone(), shape, gains, stencil: Stencil { slices: shape[0], neighbours: None } }
    }

    /// The gradient of the volumes that an operator takes, on voxels of these `[z, y, x]` sizes.
    pub(crate) fn in_domain(operator: &dyn LinearOperator, voxel_size: [f64; 3]) -> Result<Self> {
        let mut gradient = Self::new(operator.device(), &Grid::new(operator.domain(), voxel_size)?);
        gradient.stencil.neighbours = operator.neighbours();
        Ok(gradient)
    }

    /// A bound on ‖∇‖², for step sizes.
    pub fn squared_norm_bound(&self) -> f32 {
        let has_slope = [self.stencil.has_several_slices(), self.shape[1] > 1, self.shape[2] > 1];
        self.gains.iter().zip(has_slope).filter(|(_, has_slope)| *has_slope).map(|(gain, _)| 4.0 * gain * gain).sum()
    }

    /// Shortens each voxel's vector of three slopes to at most `radius`: the dual step of total variation.
    pub fn limit_lengths(&self, field: &mut Array, radius: f32) -> Result<()> {
        field.view().expect_shape("field of slopes", self.range())?;
        if radius.is_nan() || radius < 0.0 {
            return Err(Error::Invalid(format!("radius must not be negative, but is {radius}")));
        }
        self.stencil.run(&[], field, &|_, field| self.limit_in_memory(field, radius))
    }

    fn limit_in_memory(&self, field: &mut Array, radius: f32) -> Result<()> {
        if self.device.is_gpu() {
            return self.launch("limit_lengths", field, field, radius, Store::Set);
        }
        let slices = field.shape()[0] / 3;
        let (along_z, rest) = field.view_mut().into_host_view()?.split_at(Axis(0), slices);
        let (along_y, along_x) = rest.split_at(Axis(0), slices);
        self.device.in_threads(|| {
            Zip::from(along_z).and(along_y).and(along_x).par_for_each(|z, y, x| {
                let length = [*z, *y, *x].map(f64::from).iter().map(|part| part * part).sum::<f64>().sqrt() as f32;
                let scale = if length > radius { radius / length } else { 1.0 };
                (*z, *y, *x) = (*z * scale, *y * scale, *x * scale);
            });
        });
        Ok(())
    }

    fn run(&self, way: Way, from: &Array, to: &mut Array, store: Store) -> Result<()> {
        self.stencil.run(&[from], to, &|from, to| self.run_in_memory(way, from[0], to, store))
    }

    fn run_in_memory(&self, way: Way, from: &Array, to: &mut Array, store: Store) -> Result<()> {
        let slices = from.shape()[0].min(to.shape()[0]);
        match (self.device.is_gpu(), way) {
            (true, Way::Forward) => return self.launch("gradient", from, to, 0.0, store),
            (true, _) => return self.launch("gradient_adjoint", to, from, 0.0, store),
            (false, _) if store == Store::Set => to.fill(0.0)?,
            (false, _) => {}
        }
        let (from, mut to) = (from.view().as_host()?, to.view_mut().into_host_view()?);
        self.device.in_threads(|| {
            for (axis, gain) in self.gains.into_iter().enumerate() {
                let component = Slice::from(axis * slices..(axis + 1) * slices);
                let (axis, before, after) = (Axis(axis), Slice::from(..-1), Slice::from(1..));
                if way == Way::Forward {
                    let slopes = to.slice_axis_mut(Axis(0), component).slice_axis_move(axis, before);
                    let pairs = Zip::from(slopes).and(from.slice_axis(axis, before)).and(from.slice_axis(axis, after));
                    pairs.par_for_each(|slope, before, after| *slope += gain * (after - before));
                } else {
                    let slopes = from.slice_axis(Axis(0), component).slice_axis_move(axis, before);
                    for (side, gain) in [(before, -gain), (after, gain)] {
                        Zip::from(to.slice_axis_mut(axis, side))
                            .and(slopes)
                            .par_for_each(|voxel, slope| *voxel += gain * slope);
                    }
                }
            }
        });
        Ok(())
    }

    fn launch(&self, kernel: &str, volume: &Array, field: &Array, radius: f32, store: Store) -> Result<()> {
        const THREADS: usize = 128;
        let (device, [nz, ny, nx]) = (&self.device, self.shape);
        let job = Differences {
            volume: volume.view().gpu_pointer(device)?,
            field: field.view().gpu_pointer(device)?,
            sides: self.shape.map(|side| side as i32),
            gains: self.gains,
            radius,
            add: (store == Store::Add).into(),
        };
        let kernel = device.gpu().ok_or(Error::WrongDevice)?.kernel(radonite_kernels::GRADIENT, kernel)?;
        // SAFETY: callers checked the arrays' shapes, and hold the one that is written exclusively.
        unsafe { kernel.launch(Launch::new([nx.div_ceil(THREADS), ny, nz], THREADS), job) }
    }
}

impl LinearOperator for Gradient {
    fn device(&self) -> &Device {
        &self.device
    }

    fn domain(&self) -> [usize; 3] {
        self.shape
    }

    fn range(&self) -> [usize; 3] {
        [3 * self.shape[0], self.shape[1], self.shape[2]]
    }

    directions_through_run!();
}
