//! Chooses how rays cross the volume on a GPU.

mod gather;
mod parameters;
mod pixel_weights;
mod route;
mod tensor;
mod upright;

use std::sync::OnceLock;

use radonite_device::cuda::{Buffer, Gpu, HalfScale, Pointer};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Scratch, Store};

use self::gather::Gather;
use self::parameters::{Arrays, MEMBERS};
pub(crate) use self::pixel_weights::{Gains, squared_weights};
use self::route::{Form, Route};
use self::tensor::Tensor;
use self::upright::Upright;
pub(crate) use self::upright::view_bytes;
use crate::rays::Problem;
use crate::turns::Turns;
use crate::voxel_driven::built_once;

/// The most blocks along a launch's y or z.
const MAX_BLOCKS: usize = 65535;

/// More rows than this make the kernels for shared weights pay.
const ENOUGH_ROWS: usize = 8;

/// The most that the packed volume takes, for `[x, y, z]` sides. On the way back it holds a view or more.
pub(crate) fn packed_bytes(sides: [usize; 3], detector: [usize; 2], may_share_rows: bool) -> usize {
    let in_slices = if may_share_rows && detector[0] > ENOUGH_ROWS {
        packed_words(Form::Slices { halves: false }, sides, detector)
    } else {
        0
    };
    size_of::<f32>() * in_slices.max(packed_words(Form::Rays { halves: false }, sides, detector))
}

fn packed_words(form: Form, sides: [usize; 3], [rows, columns]: [usize; 2]) -> usize {
    let other_use = match form {
        Form::Slices { .. } => tensor::words(sides, rows),
        Form::Members => MEMBERS * rows * columns,
        Form::Rays { .. } | Form::Turns(_) => rows * columns,
    };
    form.words(sides, rows).max(other_use)
}

pub(crate) struct Plan {
    form: Form,
    all: Route,
    /// In place of `all` when projecting: the views that come in turns, and any others.
    turned: Vec<Route>,
    /// In place of `all` too.
    tensor: Option<Tensor>,
    upright: Option<Upright>,
    gather: Option<Gather>,
    packed: Scratch<Packed>,
    members: OnceLock<Route>,
    packed_members: Scratch<Buffer<f32>>,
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
        let suits_tensor_cores = form == (Form::Slices { halves: true }) && gpu.has_tensor_cores();
        Ok(Self {
            form,
            all: Route::new(gpu, problem.with_views(|_| true), form)?,
            turned,
            tensor: if suits_tensor_cores { Tensor::new(gpu, problem)? } else { None },
            gather: if upright.is_none() && matches!(form, Form::Rays { .. }) {
                Gather::new(gpu, problem)?
            } else {
                None
            },
            upright,
            packed,
            members: OnceLock::new(),
            packed_members: Scratch::default(),
        })
    }

    fn routes(&self) -> &[Route] {
        if self.turned.is_empty() { std::slice::from_ref(&self.all) } else { &self.turned }
    }

    pub(crate) fn kernel_names(&self) -> [&str; 2] {
        let transpose = match (&self.upright, &self.gather) {
            (Some(_), _) => "adjoint_upright",
            (_, Some(_)) => "adjoint_gather",
            _ => "scatter_rays",
        };
        [if self.tensor.is_some() { "project_tensor" } else { &self.routes()[0].kernel_name }, transpose]
    }

    fn allocate(&self, gpu: &Gpu, problem: &Problem) -> Result<Packed> {
        let words = packed_words(self.form, problem.sides, problem.detector);
        Ok(Packed { volume: gpu.zeros("the packed volume", words)?, scale: HalfScale::new(gpu)? })
    }

    /// Adds to the projections.
    pub(crate) fn project(
        &self,
        device: &Device,
        problem: &Problem,
        volume: ArrayRef<'_>,
        to: ArrayMut<'_>,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let packed = self.packed.take(|| self.allocate(gpu, problem))?;
        let largest_bits = if self.form.holds_halves() { packed.scale.measure(device, volume)? } else { Pointer::NULL };
        let arrays = Arrays { largest_bits, ..arrays(device, problem, volume, &packed.volume, to.view())? };
        // SAFETY: the arrays' shapes were checked against the problem, for which the packed copy was sized.
        unsafe {
            match &self.tensor {
                Some(tensor) => tensor.project(gpu, problem, arrays),
                None => self.routes().iter().try_for_each(|route| route.project(gpu, arrays)),
            }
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
        if let Some(upright) = &self.upright {
            let (volume, pixels) = (volume.view().gpu_pointer(device)?, projections.gpu_pointer(device)?);
            // SAFETY: the arrays' shapes were checked against the problem.
            return unsafe { upright.apply(gpu, problem, pixels, volume, store) };
        }
        let packed = self.packed.take(|| self.allocate(gpu, problem))?;
        let arrays = arrays(device, problem, volume.view(), &packed.volume, projections)?;
        // SAFETY: the arrays' shapes were checked against the problem, for which the packed copy was sized.
        unsafe {
            let Some(gather) = &self.gather else { return self.all.scatter(gpu, arrays, store == Store::Add) };
            device.prepare_to_add(volume, store)?;
            gather.apply(gpu, problem, arrays, packed_words(self.form, problem.sides, problem.detector))
        }
    }

    pub(crate) fn can_take_members(&self, device: &Device, problem: &Problem) -> bool {
        let bytes = size_of::<f32>() * packed_words(Form::Members, problem.sides, problem.detector);
        self.gather.is_some() && bytes <= device.available_memory()
    }

    pub(crate) fn project_members(
        &self,
        device: &Device,
        problem: &Problem,
        from: ArrayRef<'_>,
        to: ArrayMut<'_>,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let route = built_once(&self.members, || Route::new(gpu, problem.with_views(|_| true), Form::Members))?;
        // SAFETY: the arrays hold these members, and the packed copy is sized for them.
        self.for_each_launch(device, problem, from, to.view(), |arrays| unsafe { route.project(gpu, arrays) })
    }

    pub(crate) fn transpose_members(
        &self,
        device: &Device,
        problem: &Problem,
        from: ArrayRef<'_>,
        to: ArrayMut<'_>,
    ) -> Result<()> {
        let (Some(gpu), Some(gather)) = (device.gpu(), &self.gather) else { return Err(Error::WrongDevice) };
        let words = packed_words(Form::Members, problem.sides, problem.detector);
        // SAFETY: the arrays hold these members, and the packed copy is sized for them.
        self.for_each_launch(device, problem, to.view(), from, |arrays| unsafe {
            gather.apply(gpu, problem, arrays, words)
        })
    }

    /// Hands `work` as many of a batch's members at a time as go side by side.
    fn for_each_launch(
        &self,
        device: &Device,
        problem: &Problem,
        volumes: ArrayRef<'_>,
        projections: ArrayRef<'_>,
        work: impl Fn(Arrays) -> Result<()>,
    ) -> Result<()> {
        let (gpu, count) = (device.gpu().ok_or(Error::WrongDevice)?, volumes.shape()[0] / problem.sides[2]);
        let words = packed_words(Form::Members, problem.sides, problem.detector);
        let packed = self.packed_members.take(|| gpu.zeros("a packed batch", words))?;
        (0..count).step_by(MEMBERS).try_for_each(|first| {
            let arrays =
                arrays(device, problem, volumes.member(first, count), &packed, projections.member(first, count))?;
            work(Arrays { members: Some(MEMBERS.min(count - first)), ..arrays })
        })
    }

    pub(crate) fn release_memory(&self) {
        self.packed.release();
        self.packed_members.release();
        self.upright.iter().for_each(Upright::release_memory);
    }
}

fn arrays(
    device: &Device,
    problem: &Problem,
    volume: ArrayRef<'_>,
    packed: &Buffer<f32>,
    pixels: ArrayRef<'_>,
) -> Result<Arrays> {
    Ok(Arrays {
        volume: volume.gpu_pointer(device)?,
        volume_sides: problem.sides,
        packed: packed.pointer(),
        largest_bits: Pointer::NULL,
        pixels: pixels.gpu_pointer(device)?,
        members: None,
    })
}
