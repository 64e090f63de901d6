//! A reconstruction from disk to disk, and what is made of several: batches and sweeps.

mod batch;
mod choosing;
mod hardening;
mod planning;
mod trials;

use std::borrow::Cow;
use std::ops::{Bound, RangeBounds};

use radonite_algorithms::Algorithm;
use radonite_device::Device;
use radonite_geometry::{Setting, Span};
use radonite_io::{Input, Output};
use radonite_preprocess::Corrections;

use crate::budget::check_room;
use crate::compute::Method;
use crate::error::Result;
use crate::ranks::Ranks;
use crate::recipe::Recipe;
use crate::resolve::{Checking, FoundAxis, Request, bytes_to_find_axis};
use crate::warning::Warning;

pub use self::batch::{Batch, Event, Outcome};
pub use self::trials::Trials;

/// A reconstruction from disk to disk.
///
/// ```
/// # use radonite_io::{IfExists, Input, Output, read_array};
/// # use {radonite_device::Device, radonite_pipeline::{Algorithm, Job, Method}};
/// # let folder = tempfile::tempdir()?;
/// # let [views, scan_file, volume] = ["views.npy", "scan.toml", "volume.tif"].map(|name| folder.path().join(name));
/// # Output::new(views, IfExists::Refuse)?.write(ndarray::Array3::ones([90, 8, 32]).view(), [1.0; 3])?;
/// # let data = "version = 1\n[data]\nprojections = 'views.npy'\nvalues = 'line-integrals'";
/// # std::fs::write(&scan_file, format!("{data}\n[geometry]\nbeam = 'parallel'\nangles = {{ start = 0, step = 2 }}"))?;
/// let (input, output) = (Input::open(&scan_file)?, Output::new(&volume, IfExists::Refuse)?);
/// let job = Job::new(&[Device::auto()?], &input, output).method(Method::new(Algorithm::Cgls).iterations(5));
/// job.slices(2..6).memory_budget(1 << 30).plan()?.run()?;
/// assert_eq!(read_array(&volume)?.dim(), (4, 32, 32));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Job<'a> {
    request: Request<'a>,
    devices: Vec<Device>,
    outputs: Vec<Output>,
    memory: Option<usize>,
    resume: bool,
    strict: bool,
    ranks: Ranks,
}

impl<'a> Job<'a> {
    /// FBP of every slice. The devices take slabs from a queue, each within its own memory budget.
    pub fn new(devices: &[Device], input: &'a Input, output: Output) -> Self {
        Self::of_request(devices, Request::new(Cow::Borrowed(input)), output)
    }

    /// What the recipe says. Its plan finds the axis if the recipe asks for that, or the input leaves it open.
    pub fn from_recipe(devices: &[Device], recipe: &Recipe, output: Output) -> Result<Self> {
        let settings = recipe.settings();
        let output = settings
            .integer_form()?
            .into_iter()
            .try_fold(output, |output, (bits, range)| output.integers(bits, range))?;
        let output = if settings.pyramid { output.pyramid()? } else { output };
        if settings.number_in_volume {
            output.clone().numbered_within(0, 0)?;
        }
        let mut request = Request::of_recipe(recipe)?;
        if output.integer_form().is_some() && !output.has_record() {
            request.warnings.push(Warning::RangeNotStored);
        }
        Ok(Self::of_request(devices, request, output))
    }

    fn of_request(devices: &[Device], request: Request<'a>, output: Output) -> Self {
        Self {
            request,
            devices: devices.into(),
            outputs: vec![output],
            memory: None,
            resume: false,
            strict: false,
            ranks: Ranks::default(),
        }
    }

    /// Writes the volume to this too, such as a PNG of its middle slice.
    pub fn also_write(mut self, output: Output) -> Self {
        self.outputs.push(output);
        self
    }

    /// The algorithm and its settings.
    pub fn method(mut self, method: Method) -> Self {
        self.request.method = method;
        self
    }

    /// What to do to the frames. The input's own flats and darks are added, and if it has some, a flat here is an error.
    pub fn corrections(mut self, corrections: Corrections) -> Self {
        self.request.corrections = corrections;
        self
    }

    /// Blends the groups of flats on either side of each view, in place of using the mean of all.
    pub fn interpolate_flats(mut self, interpolate_flats: bool) -> Self {
        self.request.interpolate_flats = interpolate_flats;
        self
    }

    /// Only these slices, counted after any cropping and binning. Only the rows that they need are read.
    pub fn slices(mut self, slices: impl RangeBounds<usize>) -> Self {
        let first = match slices.start_bound() {
            Bound::Included(&slice) => slice,
            Bound::Excluded(slice) => slice.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match slices.end_bound() {
            Bound::Included(slice) => Some(slice.saturating_add(1)),
            Bound::Excluded(&slice) => Some(slice),
            Bound::Unbounded => None,
        };
        self.request.slices = Span { first, end };
        self
    }

    /// The bytes of host memory that the job may use, beyond 64 MiB for the program.
    ///
    /// Default: four fifths of what the machine, its control group and `ulimit -v` leave free, shared among the
    /// machine's ranks.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Goes on from the slabs that an earlier run finished or the checkpoint that it left, if any.
    /// It is an error if that was another job.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    /// Makes every doubt about the data or the geometry an error.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Shares the slabs among processes, which must all see the same files.
    pub fn ranks(self, ranks: Ranks) -> Self {
        Self { ranks, ..self }
    }
}

/// For the front ends, which report between the steps.
#[doc(hidden)]
impl Job<'_> {
    /// Takes from the data what the recipe leaves open, once all that can be refused without it has been.
    pub fn resolve(self) -> Result<Self> {
        self.check_data()?.choose_by_slices()
    }

    /// The part of that which needs only the CPU.
    fn check_data(mut self) -> Result<Self> {
        if self.request.checked.is_none() {
            let _turn = self.ranks.turn()?;
            self.checked_geometry()?;
            let (mut request, search) = (self.request.clone(), |input: &Input| self.find_axis(input));
            request.resolve(Checking {
                device: &self.devices[0],
                memory: self.budget(),
                ranks: self.ranks,
                search: &search,
            })?;
            self.request = request;
        }
        Ok(self)
    }

    fn find_axis(&self, input: &Input) -> Result<FoundAxis> {
        if let Some(axis) = self.earlier_run()?.as_ref().and_then(FoundAxis::of_first_run) {
            return Ok(axis);
        }
        // Where the scan allows no search, the search itself says why.
        let (needed, memory) = (bytes_to_find_axis(input).unwrap_or(0), self.budget());
        check_room(&format!("finding the axis, which {} would spare", Setting("center")), needed, memory)?;
        tracing::info!(needed, "finding the axis");
        FoundAxis::search(&self.devices[0], input, memory)
    }

    pub fn algorithm(&self) -> Algorithm {
        self.request.method.algorithm
    }

    pub fn input(&self) -> &Input {
        &self.request.input
    }

    pub fn axis(&self) -> Option<&FoundAxis> {
        self.request.axis.as_ref()
    }

    /// The range of the integers, if it came from the data.
    pub fn chosen_range(&self) -> Option<[f64; 2]> {
        Some(self.outputs[0].integer_form().filter(|_| self.request.chose_range)?.1)
    }

    /// The terms against beam hardening, if they came from the data.
    pub fn fitted_hardening(&self) -> Option<&[f32]> {
        self.request.fitted_hardening.as_deref()
    }

    /// Those that are known before it is planned.
    pub fn warnings(&self) -> Vec<Warning> {
        self.request.all_warnings()
    }
}
