use std::borrow::Cow;
use std::ops::{Bound, Range, RangeBounds};

use radonite_algorithms::{Algorithm, Findings, TvScale};
use radonite_device::Device;
use radonite_geometry::{Setting, Span};
use radonite_io::{CenterOrigin, Input, JobOutputs, Output};
use radonite_preprocess::Corrections;
use serde::Deserialize;

use crate::budget::{check_room, free_memory};
use crate::compute::Method;
use crate::error::{Result, refuse};
use crate::plan::{Means, Plan, Task, Work, check_task};
use crate::ranks::Ranks;
use crate::read::{Reading, Source};
use crate::recipe::Recipe;
use crate::resolve::{Checked, Checking, FoundAxis, Geometry, Request, bytes_to_find_axis, outside_warning};
use crate::warning::Warning;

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
        let (bits, range) = (Setting("bits"), Setting("range"));
        let output = match (recipe.settings().bits, recipe.settings().range) {
            (Some(bits), Some(range)) => output.integers(bits, range)?,
            (Some(_), None) => refuse!("{bits} needs {range}"),
            (None, Some(_)) => refuse!("{range} needs {bits}"),
            (None, None) => output,
        };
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

    /// Checks a few rows of the frames, reads the flats and divides the work. Frames that do not belong are left out.
    /// MBIR chooses its strength here, on a few slices.
    ///
    /// A job that cannot fit is refused here, with the figures.
    /// So is one from [`Self::new`] whose input leaves the axis open; [`place_axis`](crate::place_axis) finds it.
    pub fn plan(&self) -> Result<Plan> {
        let (request, input) = (&self.request, &*self.request.input);
        if input.center_origin() == CenterOrigin::Unknown && !request.must_find_axis() {
            let path = input.path().display();
            refuse!("{path} does not say where the axis is; call `place_axis` or `Input::set_center` first");
        } else if request.checked.is_none() {
            return self.clone().resolve()?.plan();
        }
        let _turn = self.ranks.turn()?;
        let (work, of_work) = match self.work(self.checked_geometry()?, request.margins) {
            // Ranks that had different margins could not work together.
            Err(cause) if request.margins.is_some() && self.ranks.count() == 1 => {
                let (work, warnings) = self.work(self.checked_geometry()?, None)?;
                (work, [warnings, vec![outside_warning(&format!("that fails ({cause})"))]].concat())
            }
            other => other?,
        };
        // The record and the key name the projector that was chosen.
        let method = Method { interest: request.method.interest.clone(), ..work.task.method.clone() };
        let margins = work.task.margins.as_ref().map(|margins| margins.voxels);
        let mut request = Request { method, margins, input: Cow::Borrowed(input), ..request.clone() };
        let (doubts, fingerprints) = ([request.all_warnings(), of_work].concat(), request.fingerprints()?);
        let (key, written) = (request.key(&work.task.slices, &fingerprints)?, work.task.written()?);
        // A caller that opened the input has its warnings.
        let is_news = |doubt: &&Warning| request.is_from_recipe || self.strict || !matches!(doubt, Warning::Input(_));
        let of_resuming = work.unusable_checkpoints(&self.outputs[0].checkpoint_folder()).filter(|_| self.resume);
        let warnings = doubts.iter().filter(is_news).cloned().chain(of_resuming).collect();
        let mut plan = Plan::new(work, JobOutputs::new(self.outputs.clone(), self.resume), key, warnings, self.strict)?;

        // Last, since it takes longest.
        request.findings = self.findings(&plan.work)?;
        plan.work.task.findings = request.findings;
        let provenance = request.provenance(&self.outputs[0], &fingerprints, &doubts, &self.devices)?;
        let described = |output: &Output| {
            let output = output.clone().placed_as(&written).made_from(provenance.clone());
            let output = output.more_options(request.axis.iter().flat_map(FoundAxis::options));
            input.length_unit().into_iter().fold(output, Output::length_unit)
        };
        plan.outputs = JobOutputs::new(self.outputs.iter().map(described).collect(), self.resume);
        Ok(plan)
    }

    /// Those of the run that is resumed or of the record, if it has them. Another machine would find them a little
    /// different.
    fn findings(&self, work: &Work<'_>) -> Result<Findings> {
        let earlier = JobOutputs::new(self.outputs.clone(), self.resume).earlier_run()?.map(|run| run.provenance);
        let of_earlier = earlier.as_ref().and_then(|record| Findings::deserialize(record.get("chosen")?).ok());
        let known = of_earlier.unwrap_or(self.request.findings);
        if self.ranks.all(known != Findings::default())? {
            return Ok(known);
        }
        let corrections = &work.workers[0].corrections;
        let open = |rows, memory| self.source(corrections.input_rows(rows)?, memory, false);
        let found = work.findings(self.means(), &open)?;
        let is_of_first_release = earlier.is_some_and(|record| !record.contains_key("recipe"));
        Ok(if is_of_first_release { Findings { tv: found.tv.map(TvScale::ignoring_noise), ..found } } else { found })
    }

    fn means(&self) -> Means<'_> {
        Means {
            devices: &self.devices,
            memory: self.budget(),
            ranks: self.ranks,
            folder: Some(self.outputs[0].folder()),
        }
    }

    /// For these rows of the detector.
    fn source(&self, rows: Range<usize>, memory: usize, watches_views: bool) -> Result<Source<'static>> {
        let (corrections, interpolate_flats) = (self.request.corrections.clone(), self.request.interpolate_flats);
        let reading = Reading { rows, corrections, interpolate_flats, watches_views };
        Source::open(&self.request.input, reading, &self.devices[0], memory)
    }

    fn budget(&self) -> usize {
        self.memory.unwrap_or_else(|| free_memory() / 5 * 4 / self.ranks.local_count())
    }

    /// Makes every check that reads no frames, those of the outputs included.
    fn checked_geometry(&self) -> Result<Geometry> {
        let Some(device) = self.devices.first() else { refuse!("a job needs at least one device") };
        let geometry = Geometry::new(&self.request, device)?;
        check_task(&self.request.method, geometry.corrections.scan(), &geometry.grid)?;
        JobOutputs::new(self.outputs.clone(), self.resume).check(&self.request.files()?)?;
        Ok(if self.outputs.iter().all(Output::is_picture) { geometry.middle_slice_alone() } else { geometry })
    }

    fn work(
        &self,
        Geometry { corrections, grid, slices }: Geometry,
        margins: Option<[usize; 3]>,
    ) -> Result<(Work<'static>, Vec<Warning>)> {
        let (request, device) = (&self.request, &self.devices[0]);
        let mut method = request.method.clone();
        if request.corrections.extrapolates() {
            method.interest =
                method.interest.map(|interest| interest.fixed_to(corrections.measured_scan(), &grid)).transpose()?;
        }
        let task = match margins {
            Some(voxels) => Task::with_margins(&method, device, (corrections.scan(), &grid), slices, voxels)?,
            None => Task::new(&method, device, corrections.scan(), &grid, slices)?,
        };
        // Cropping may have taken the axis off the detector.
        let is_circular = request.input.center_origin() != CenterOrigin::PerView;
        let unseen_axis = radonite_geometry::Warning::axis_off_detector(&task.scan).filter(|_| is_circular);
        if let Some(problem) = unseen_axis.as_ref().filter(|_| !task.iterates()) {
            refuse!("{problem}");
        }
        task.check_in_beam()?;
        let rows = corrections.input_rows(task.rows(&task.slices))?;
        drop(corrections);
        let source = self.source(rows, self.budget(), request.checked == Some(Checked::SomeViews))?;
        let work = Work::new(task, source, self.means())?;
        let mut warnings = work.warnings();
        warnings.extend(unseen_axis.map(Warning::Scan).filter(|warning| !work.warnings().contains(warning)));
        Ok((work, warnings))
    }
}

/// For the front ends, which report between the steps.
#[doc(hidden)]
impl Job<'_> {
    /// Takes from the data what the recipe leaves open, once all that can be refused without it has been.
    pub fn resolve(mut self) -> Result<Self> {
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
        let earlier = JobOutputs::new(self.outputs.clone(), self.resume).earlier_run()?;
        if let Some(axis) = earlier.as_ref().and_then(FoundAxis::of_first_run) {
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

    /// Those that are known before it is planned.
    pub fn warnings(&self) -> Vec<Warning> {
        self.request.all_warnings()
    }
}
