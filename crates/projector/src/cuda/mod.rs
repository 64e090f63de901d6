//! Chooses how rays cross the volume on a GPU.

mod parameters;
mod pixel_weights;
mod route;
mod upright;

use radonite_device::cuda::{Buffer, Gpu, HalfScale, Pointer};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Scratch, Store};

pub(crate) use self::pixel_weights::{Gains, squared_weights};
use self::route::{Arrays, Form, Route};
use self::upright::Upright;
pub(crate) use self::upright::view_bytes;
use crate::rays::Problem;
use crate::turns::Turns;

/// The most blocks along a launch's y or z.
const MAX_BLOCKS: usize = 65535;

/// More rows than this make the kernel for shared weights pay.
const ENOUGH_ROWS: usize = 8;

/// The most that the packed volume takes, for `[x, y, z]` sides and this many rows.
pub(crate) fn packed_bytes(sides: [usize; 3], rows: usize, may_share_rows: bool) -> usize {
    let words = |form: Form| form.words(sides, rows);
    let in_slices = if may_share_rows && rows > ENOUGH_ROWS { words(Form::Slices { halves: false }) } else { 0 };
    size_of::<f32>() * in_slices.max(words(Form::Rays { halves: false }))
}

pub(crate) struct Plan {
    form: Form,
    all: Route,
    /// In place of `all` when projecting: the views that come in turns, and any others.
    turned: Vec<Route>,
    upright: Option<Upright>,
    packed: Scratch<Packed>,
}

struct Packed {
    volume: Buffer<f32>,
    scale: HalfScale,
}

impl Plan {
    pub(crate) fn new(
        gpu: &Gpu,
        problem: &Problem,
        shared_rows: bool,
        precision: Precision,
        batch: Option<usize>,
    ) -> Result<Self> {
        let (in_slices, halves) = (shared_rows && problem.detector[0] > ENOUGH_ROWS, precision != Precision::Exact);
        let form = if in_slices { Form::Slices { halves } } else { Form::Rays { halves } };
        Self::in_form(gpu, problem, form, Upright::new(gpu, problem, batch)?, Scratch::default())
    }

    /// The plan for some of the same views, sharing this one's working memory.
    pub(crate) fn select(&self, gpu: &Gpu, problem: &Problem) -> Result<Self> {
        let upright = self.upright.as_ref().map(|parent| parent.select(gpu, problem)).transpose()?;
        Self::in_form(gpu, problem, self.form, upright.flatten(), self.packed.clone())
    }

    fn in_form(
        gpu: &Gpu,
        problem: &Problem,
        form: Form,
        upright: Option<Upright>,
        packed: Scratch<Packed>,
    ) -> Result<Self> {
        let mut turned = Vec::new();
        if form == (Form::Rays { halves: true })
            && let Some(turns) = Turns::find(problem)
            && let Some(route) = Route::in_turns(gpu, problem, &turns)?
        {
            turned = vec![route, Route::new(gpu, turns.rest(problem), form)?];
        }
        Ok(Self { form, all: Route::new(gpu, problem.with_views(|_| true), form)?, turned, upright, packed })
    }

    fn routes(&self) -> &[Route] {
        if self.turned.is_empty() { std::slice::from_ref(&self.all) } else { &self.turned }
    }

    pub(crate) fn kernel_names(&self) -> [&str; 2] {
        [&self.routes()[0].kernel_name, if self.upright.is_some() { "adjoint_upright" } else { "scatter_rays" }]
    }

    fn allocate(&self, gpu: &Gpu, problem: &Problem) -> Result<Packed> {
        Ok(Packed {
            volume: gpu.zeros("the packed volume", self.form.words(problem.sides, problem.detector[0]))?,
            scale: HalfScale::new(gpu)?,
        })
    }

    pub(crate) fn project(
        &self,
        device: &Device,
        problem: &Problem,
        volume: ArrayRef<'_>,
        projections: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let packed = self.packed.take(|| self.allocate(gpu, problem))?;
        let arrays = Arrays {
            volume: volume.gpu_pointer(device)?,
            volume_sides: problem.sides,
            packed: packed.volume.pointer(),
            largest_bits: if self.form.holds_halves() { packed.scale.measure(device, volume)? } else { Pointer::NULL },
            pixels: projections.view().gpu_pointer(device)?,
        };
        // SAFETY: the arrays' shapes were checked against the problem, for which the packed copy was sized.
        unsafe {
            if store == Store::Set {
                gpu.clear(arrays.pixels, projections.shape().iter().product())?;
            }
            self.routes().iter().try_for_each(|route| route.project(gpu, arrays))
        }
    }

    /// Not for rows that share their weights, whose transpose is voxel-driven.
    pub(crate) fn transpose(
        &self,
        device: &Device,
        problem: &Problem,
        projections: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let (volume, pixels) = (volume.view().gpu_pointer(device)?, projections.gpu_pointer(device)?);
        if let Some(upright) = &self.upright {
            // SAFETY: the arrays' shapes were checked against the problem.
            return unsafe { upright.apply(gpu, problem, pixels, volume, store) };
        }
        let copy = self.packed.take(|| self.allocate(gpu, problem))?;
        let packed = copy.volume.pointer();
        let arrays = Arrays { volume, volume_sides: problem.sides, packed, largest_bits: Pointer::NULL, pixels };
        // SAFETY: the arrays' shapes were checked against the problem, for which the packed copy was sized.
        unsafe { self.all.scatter(gpu, arrays, store == Store::Add) }
    }
}
