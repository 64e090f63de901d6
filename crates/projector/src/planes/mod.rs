//! The planes model.
//!
//! Seen from a source, a slab of the volume falls on a parallel plane scaled and shifted, and nothing else. So each run
//! of slabs is summed on a plane through its middle, and only the step from that plane to the pixels knows the detector.

mod course;
mod cpu;
mod cuda;
mod layout;
mod plane;
pub mod reference;
mod warp;

use radonite_device::simd::MAX_LANES;
use radonite_device::{ArrayMut, ArrayRef, Device, Result, Store};
use radonite_geometry::{Grid, Scan};

use self::course::Course;
use self::layout::{Bound, Lengths, Run};
use self::plane::Plane;
use crate::rays::Problem;
use crate::settings::Settings;

/// A ray feels the voxels that lie nearer than this to its pixel's beam.
pub(crate) const REACH: f64 = 3.0;

/// What was decided for a whole scan and grid, as far as it concerns some of their views and slices.
#[derive(Debug, Clone)]
pub(crate) struct Outline {
    courses: Vec<Course>,
    first_slice: usize,
    bounds: Vec<Bound>,
    planes: usize,
    longest_line: usize,
}

impl Outline {
    /// An error says why the model cannot serve.
    pub(crate) fn new(scan: &Scan, grid: &Grid) -> Result<Self> {
        let problem = Problem::new(scan, grid, 1, 1.0);
        let courses = Course::of_views(&problem)?;
        let runs = Run::all(&problem, &courses, 0);
        runs.iter().try_for_each(Run::check)?;
        let planes = runs.iter().map(|run| run.planes.len()).sum();
        let longest_line = runs.iter().flat_map(|run| run.sizes().plane).chain(problem.detector).max().unwrap_or(0);
        Ok(Self { courses, first_slice: 0, bounds: runs.iter().map(Bound::new).collect(), planes, longest_line })
    }

    pub(crate) fn part(&self, views: &[usize], first_slice: usize) -> Self {
        let courses = views.iter().map(|&view| self.courses[view]).collect();
        Self { courses, first_slice: self.first_slice + first_slice, bounds: self.bounds.clone(), ..*self }
    }

    /// The planes of a projector with this many views, and of subsets of them.
    pub(crate) fn table_bytes(&self, views: usize) -> usize {
        2 * self.planes.min(views * self.bounds.len()) * (size_of::<Plane>() + size_of::<u32>())
            + 2 * self.bounds.len() * size_of::<u32>()
    }

    /// What a thread of the CPU holds of the lines that it resamples.
    pub(crate) fn strip_bytes(&self) -> usize {
        2 * size_of::<[f32; MAX_LANES]>() * self.longest_line
    }

    /// The working memory for this many slices and rows, and views at once.
    pub(crate) fn working_bytes(&self, device: &Device, [slices, rows]: [usize; 2], batch: usize) -> usize {
        let (lengths, most) = if device.is_gpu() {
            (cuda::lengths as fn(_) -> _, cuda::MOST_VIEWS)
        } else {
            (cpu::lengths as fn(_) -> _, cpu::most_views(device))
        };
        let all = Lengths::most(self.bounds.iter().map(|bound| lengths(bound.for_part(slices, rows))));
        all.bytes(batch.min(most).min(self.courses.len()))
    }
}

pub(crate) enum Planes {
    Cpu(cpu::Plan),
    Cuda(cuda::Plan),
}

impl Planes {
    /// With a `parent`, of which it holds some views, it shares that one's working memory.
    pub(crate) fn new(settings: &Settings, outline: &Outline, parent: Option<&Self>) -> Result<Self> {
        let problem = Problem::new(&settings.scan, &settings.grid, 1, settings.scale);
        let runs = Run::all(&problem, &outline.courses, outline.first_slice);
        Ok(match (parent, settings.device.gpu()) {
            (Some(Self::Cpu(parent)), _) => Self::Cpu(parent.select(runs)),
            (Some(Self::Cuda(parent)), Some(gpu)) => Self::Cuda(parent.select(gpu, runs)?),
            (_, Some(gpu)) => Self::Cuda(cuda::Plan::new(gpu, settings, runs)?),
            (_, None) => Self::Cpu(cpu::Plan::new(settings, runs)),
        })
    }

    pub(crate) fn kernel_names(&self) -> [&str; 2] {
        match self {
            Self::Cpu(_) => ["planes"; 2],
            Self::Cuda(plan) => plan.kernel_names(),
        }
    }

    /// Both arrays are on the device, and of the planned shapes.
    pub(crate) fn project(&self, device: &Device, volume: ArrayRef<'_>, to: ArrayMut<'_>, store: Store) -> Result<()> {
        match self {
            Self::Cpu(plan) => plan.project(device, volume, to, store),
            Self::Cuda(plan) => plan.project(device, volume, to, store),
        }
    }

    pub(crate) fn transpose(
        &self,
        device: &Device,
        from: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        match self {
            Self::Cpu(plan) => plan.transpose(device, from, volume, store),
            Self::Cuda(plan) => plan.transpose(device, from, volume, store),
        }
    }

    pub(crate) fn release_memory(&self) {
        match self {
            Self::Cpu(plan) => plan.release_memory(),
            Self::Cuda(plan) => plan.release_memory(),
        }
    }
}
