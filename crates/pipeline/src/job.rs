use std::ops::{Bound, Range, RangeBounds};
use std::path::{Path, PathBuf};

use radonite_device::Device;
use radonite_geometry::{Grid, Scan, Vector};
use radonite_io::{CenterOrigin, Input, Output};
use radonite_preprocess::{CorrectionPlan, Corrections};

use crate::axis::bytes_to_find_axis;
use crate::crew::{ALLOWANCE, cpu_like};
use crate::error::refuse;
use crate::plan::{Work, shadows};
use crate::source::Source;
use crate::split::{Bytes, shortfall};
use crate::{Error, Method, Plan, Ranks, Result, Warning, machine};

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
    devices: Vec<Device>,
    input: &'a Input,
    outputs: Vec<Output>,
    method: Method,
    corrections: Corrections,
    interpolate_flats: bool,
    slices: (Bound<usize>, Bound<usize>),
    memory: Option<usize>,
    resume: bool,
    ranks: Ranks,
}

impl<'a> Job<'a> {
    /// FBP of every slice. The devices take slabs from a queue, each within its own memory budget.
    pub fn new(devices: &[Device], input: &'a Input, output: Output) -> Self {
        Self {
            devices: devices.into(),
            input,
            outputs: vec![output],
            method: Method::default(),
            corrections: Corrections::new(),
            interpolate_flats: false,
            slices: (Bound::Unbounded, Bound::Unbounded),
            memory: None,
            resume: false,
            ranks: Ranks::default(),
        }
    }

    /// Writes the volume to this too, such as a PNG of its middle slice.
    pub fn also_write(mut self, output: Output) -> Self {
        self.outputs.push(output);
        self
    }

    /// The algorithm and its settings.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// What to do to the frames. The input's own flats and darks are added, and if it has some, a flat here is an error.
    pub fn corrections(self, corrections: Corrections) -> Self {
        Self { corrections, ..self }
    }

    /// Blends the groups of flats on either side of each view, in place of using the mean of all.
    pub fn interpolate_flats(self, interpolate_flats: bool) -> Self {
        Self { interpolate_flats, ..self }
    }

    /// Only these slices, counted after any cropping and binning. Only the rows that they need are read.
    pub fn slices(self, slices: impl RangeBounds<usize>) -> Self {
        Self { slices: (slices.start_bound().cloned(), slices.end_bound().cloned()), ..self }
    }

    /// The bytes of host memory that the job may use, beyond 64 MiB for the program.
    ///
    /// Default: four fifths of what the machine and its control group have free, shared among the machine's ranks.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Goes on from the slabs that an earlier run finished, if any. It is an error if that was another job.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    /// Shares the slabs among processes, which must all see the same files.
    pub fn ranks(self, ranks: Ranks) -> Self {
        Self { ranks, ..self }
    }

    /// Refuses now what would be refused wherever the axis lies, and a search for the axis that would not fit.
    #[doc(hidden)]
    pub fn check_before_finding_axis(&self) -> Result<()> {
        self.outline()?;
        // Where the scan allows no search, the search itself says why.
        let needed = bytes_to_find_axis(self.input).unwrap_or(0).saturating_sub(ALLOWANCE);
        if needed > self.budget() {
            let [needed, budget] = [needed, self.budget()].map(|host| Bytes { gpu: 0, host });
            return Err(shortfall("finding the axis, which --center would spare", needed, budget).into());
        }
        Ok(())
    }

    fn budget(&self) -> usize {
        self.memory.unwrap_or_else(|| machine::free_memory() / 5 * 4 / self.ranks.local_count())
    }

    /// The first device, the corrected geometry, the grid and its wanted slices. It reads no frames.
    fn outline(&self) -> Result<(&Device, CorrectionPlan, Grid, Range<usize>)> {
        let Some(device) = self.devices.first() else { refuse!("a job needs at least one device") };
        let (input, measured, files) = (self.input, self.input.scan()?, self.input.files()?);
        self.method.check(&measured)?;
        self.outputs.iter().try_for_each(|output| output.check_spares(files.iter().copied()))?;
        let geometry = self.corrections.plan(&cpu_like(device, usize::MAX)?, &measured)?;
        let grid = follow(input.grid()?, &measured, geometry.scan())?;
        let edge = |bound: Bound<usize>, open: usize, after_included: bool| match bound {
            Bound::Included(slice) => slice.saturating_add(after_included.into()),
            Bound::Excluded(slice) => slice.saturating_add((!after_included).into()),
            Bound::Unbounded => open,
        };
        let slices = edge(self.slices.0, 0, false)..edge(self.slices.1, grid.shape()[0], true);
        grid.slices(slices.clone())?;
        let middle = slices.start + slices.len() / 2;
        let slices = if self.outputs.iter().all(Output::is_picture) { middle..middle + 1 } else { slices };
        Ok((device, geometry, grid, slices))
    }

    /// Reads the flats and divides the work. A job that cannot fit is refused here, with the figures.
    ///
    /// So is one whose input leaves the axis open; [`place_axis`](crate::place_axis) finds it.
    pub fn plan(&self) -> Result<Plan> {
        if self.input.center_origin() == CenterOrigin::Unknown {
            let path = self.input.path().display();
            refuse!("{path} does not say where the axis is; call `place_axis` or `Input::set_center` first");
        }
        let (input, (device, geometry, grid, slices)) = (self.input, self.outline()?);
        let written = grid.slices(slices.clone())?;
        let (shadows, is_separable) = device.in_threads(|| shadows(&self.method, geometry.scan(), &grid));
        let iterates = self.method.algorithm.is_iterative();
        let rows =
            shadows.rows(&if iterates { self.method.solved(&slices, &grid, is_separable) } else { slices.clone() });
        // Cropping may have taken the axis off the detector.
        let is_circular = input.center_origin() != CenterOrigin::PerView;
        let unseen_axis = radonite_geometry::Warning::axis_off_detector(geometry.scan()).filter(|_| is_circular);
        if let Some(problem) = unseen_axis.as_ref().filter(|_| !iterates) {
            refuse!("{problem}");
        } else if rows.is_empty() {
            return Err(radonite_device::Error::OutsideBeam.into());
        }
        let rows = geometry.input_rows(rows)?;
        let memory = self.budget();
        let source = Source::open(input, &self.corrections, self.interpolate_flats, rows, (device, memory))?;
        let mut work = Work::new(&self.method, source, &self.devices, memory, (grid, slices.clone()), self.ranks)?;
        let unseen_axis = unseen_axis.map(Warning::Scan).filter(|warning| !work.warnings.contains(warning));
        work.warnings.extend(unseen_axis);

        let described = |output: &Output| {
            input.length_unit().into_iter().fold(output.clone().placed_as(&written), Output::length_unit)
        };
        let outputs: Vec<_> = self.outputs.iter().map(described).collect();
        let partial = outputs[0].partial_folder();
        let folder =
            partial.parent().filter(|folder| *folder != Path::new("")).map_or_else(|| PathBuf::from("."), Into::into);
        let disk_bytes = outputs[0].disk_bytes(written.shape())? as usize + work.spool_bytes().unwrap_or(0);
        // What an earlier run left is either kept or removed, and so counts as free.
        let free = machine::free_disk(&folder).map(|free| free.saturating_add(machine::disk_used(&partial)));
        if let Some(free) = free.filter(|&free| free < disk_bytes) {
            return Err(Error::DiskFull { folder, needed: disk_bytes, free });
        }
        let (mut identity, corrections) = (input.identity()?, self.corrections.fingerprint());
        identity.extend([
            ("method", self.method.fingerprint().to_string()),
            ("corrections", corrections.with("interpolate_flats", self.interpolate_flats).to_string()),
            ("slices", format!("{}:{}", slices.start, slices.end)),
        ]);
        Ok(Plan { work, outputs, identity, resume: self.resume, folder, disk_bytes })
    }
}

/// The grid after the detector has been cropped and binned. The default grid follows the detector; one that the input
/// states keeps its extent.
fn follow(grid: Grid, measured: &Scan, corrected: &Scan) -> Result<Grid> {
    if corrected.shape() == measured.shape() {
        return Ok(grid);
    }
    let (before, after) = (&measured.views()[0], &corrected.views()[0]);
    if grid == measured.default_grid() {
        let rise = (after.detector - before.detector).dot(&before.v) / before.v.norm_squared() * before.v.z;
        return Ok(corrected.default_grid().with_center_xyz([
            0.0,
            0.0,
            rise * measured.scale_at(before, Vector::zeros()),
        ])?);
    }
    let [rows, columns] = [after.v.norm() / before.v.norm(), after.u.norm() / before.u.norm()].map(f64::round);
    let bins = [rows, columns, columns];
    let shape = [0, 1, 2].map(|axis| (grid.shape()[axis] / bins[axis] as usize).max(1));
    Ok(Grid::new(shape, [0, 1, 2].map(|axis| grid.voxel_size()[axis] * bins[axis]))?
        .with_center_xyz(grid.center_xyz())?)
}
