//! A scan on disk, whatever its format.

mod choice;
mod description;
mod hints;
mod identity;
mod overrides;
mod recording;
mod streaming;

use std::fmt;
use std::path::{Path, PathBuf};

use radonite_geometry::{Angle, Beam, CircularScan, Grid, Scan};

pub use self::choice::LeftOut;
pub use self::overrides::Overrides;
pub use self::streaming::ReferenceFrames;
use crate::error::{Error, Result, refuse};
use crate::formats::{ending, hdf5, mrc};
use crate::instruments::{self, nikon, pyhst, skyscan, tilt_series, waygate, zeiss};
use crate::measurement::{Measurement, Values};
use crate::pattern::{folder_of, split_dataset};
use crate::setup::{Contents, Trajectory};
use crate::{IfExists, LengthUnit, Warning, scan_file};

/// A scan on disk: its geometry, and where its projections are. It displays as a description for people.
///
/// ```
/// # use radonite_io::Input;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("scan.toml");
/// let text = "version = 1
///     [geometry]
///     beam = 'parallel'
///     angles = [0, 60, 120]
///     detector_shape = [8, 64]";
/// std::fs::write(&path, text)?;
/// let mut input = Input::open(&path)?;
/// input.set_center(30.25)?;
/// assert_eq!((input.scan()?.shape(), input.grid()?.shape()), ([3, 8, 64], [8, 64, 64]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Input {
    path: PathBuf,
    /// Which of a NeXus file's scans was asked for.
    entry: Option<String>,
    overrides: Overrides,
    contents: Contents,
    left_out: LeftOut,
    /// Of all the views, chosen or not.
    shape: [usize; 3],
}

/// What places the axis on the detector.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum CenterOrigin {
    /// The file or [`Input::set_center`] gave this column.
    Stated(f64),
    /// An instrument's file leaves it open, so it should be found from the data. Until then it is the middle.
    Unknown,
    /// A scan file leaves it at its documented default, the middle.
    Default,
    /// Vectors or matrices place the detector in each view.
    PerView,
}

impl Input {
    /// Opens a scan file (`.toml`), a Data Exchange or NeXus file (HDF5, under any name), or a Nikon `.xtekct`,
    /// SkyScan `.log`, Zeiss `.txrm`, Waygate `.pca`, MRC or PyHST `.par` file. `scan.nx:/entry` picks one of several scans in a NeXus file.
    ///
    /// It checks the geometry and the header of every file, and reads no projections.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, entry) = split_dataset(path.as_ref());
        if path.is_dir() {
            refuse!(
                path,
                "is a folder; name the instrument's file in it, or describe its images in a scan file (.toml)"
            );
        }
        let mut contents = match ending(path).as_str() {
            _ if entry.is_some() || hdf5::is_hdf5(path)? => instruments::open_hdf5(path, entry)?,
            "toml" => scan_file::open(path)?,
            "xtekct" => nikon::open(path)?,
            "log" => skyscan::open(path)?,
            "par" => pyhst::open(path)?,
            "txrm" => zeiss::open(path)?,
            "pca" => waygate::open(path)?,
            other if mrc::ENDINGS.contains(&other) => tilt_series::open(path)?,
            _ => refuse!(
                path,
                "is neither HDF5 nor a .toml, .xtekct, .log, .txrm, .pca, .mrc or .par file; images and arrays need a scan file"
            ),
        };
        if let Some(Measurement { values: Values::IntensitiesWithoutFlats { .. }, .. }) = contents.measurement {
            contents.warnings.push(Warning::NoFlats);
        }
        let scan = contents.trajectory.scan().map_err(Error::impossible(path))?;
        let grid = contents.volume.grid(&scan).map_err(Error::impossible(path))?;
        if matches!(contents.trajectory, Trajectory::Listed { .. }) && contents.volume.center_xyz.is_none() {
            contents.warnings.extend(hints::missed_orbit(&scan, &grid));
        }
        Ok(Self {
            path: path.into(),
            entry: entry.map(Into::into),
            overrides: Overrides::default(),
            contents,
            left_out: LeftOut::default(),
            shape: scan.shape(),
        })
    }

    /// The file that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `[views, rows, columns]`, after any transposition and choice of views.
    pub fn shape(&self) -> [usize; 3] {
        let [views, rows, columns] = self.shape;
        [self.contents.chosen_views.as_ref().map_or(views, Vec::len), rows, columns]
    }

    /// Whether there are projections to read, and not just a geometry.
    pub fn has_data(&self) -> bool {
        self.contents.measurement.is_some()
    }

    /// The number of flat frames: 0 for a constant or for none.
    pub fn flat_count(&self) -> usize {
        self.reference_frames()[0]
    }

    /// The number of dark frames: 0 for a constant or for none.
    pub fn dark_count(&self) -> usize {
        self.reference_frames()[1]
    }

    /// Parallel or cone.
    pub fn beam(&self) -> Beam {
        match &self.contents.trajectory {
            Trajectory::Circular(circle) => circle.beam,
            Trajectory::Listed { scan, .. } => scan.beam(),
        }
    }

    /// The column of the axis, if the file or [`set_center`](Self::set_center) stated it.
    pub fn center(&self) -> Option<f64> {
        self.circle()?.center
    }

    /// Whether the centre was stated, and if not, why.
    pub fn center_origin(&self) -> CenterOrigin {
        match self.circle().map(|circle| circle.center) {
            None => CenterOrigin::PerView,
            Some(Some(column)) => CenterOrigin::Stated(column),
            Some(None) if self.warnings().contains(&Warning::NoCenter) => CenterOrigin::Unknown,
            Some(None) => CenterOrigin::Default,
        }
    }

    /// The `[row, column]` size of a detector pixel, unless vectors or matrices give the geometry.
    pub fn pixel_size(&self) -> Option<[f64; 2]> {
        Some(self.circle()?.detector.pixel_size.map(|size| size * self.scale()))
    }

    /// The turn of the detector in its plane, unless vectors or matrices give the geometry.
    pub fn detector_roll(&self) -> Option<Angle> {
        Some(self.circle()?.detector_roll)
    }

    /// The unit of the geometry's lengths, if it is known.
    pub fn length_unit(&self) -> Option<LengthUnit> {
        self.overrides.output_unit.or(self.contents.length_unit)
    }

    /// The energy of the beam, if the file has it.
    pub fn energy_kev(&self) -> Option<f64> {
        self.contents.energy_kev
    }

    /// The distance from the sample to the detector in metres, if the file has it or a cone's geometry gives it.
    pub fn propagation_distance_m(&self) -> Option<f64> {
        self.contents.propagation_distance_m.or_else(|| {
            let circle = self.circle()?;
            Some(
                self.contents
                    .length_unit?
                    .convert(circle.source_to_detector? - circle.source_to_axis?, LengthUnit::Metre),
            )
        })
    }

    /// What the input leaves open. The scan has [warnings](Scan::warnings) of its own.
    pub fn warnings(&self) -> &[Warning] {
        &self.contents.warnings
    }

    /// The geometry.
    pub fn scan(&self) -> Result<Scan> {
        self.scan_of(&self.contents.trajectory)
    }

    /// The scan's [default grid](Scan::default_grid), changed by what the file says of the volume.
    ///
    /// `shape` alone keeps the default voxel size, so it crops or widens the field of view. `voxel_size` alone keeps
    /// the field of view, so it changes the number of voxels; a scan of one row keeps its one slice.
    pub fn grid(&self) -> Result<Grid> {
        self.contents.volume.scaled(self.scale()).grid(&self.scan()?).map_err(Error::impossible(&self.path))
    }

    /// The grid of a volume of this shape that is to be projected. It is an error if the file states another shape.
    #[doc(hidden)]
    pub fn grid_of(&self, shape: [usize; 3]) -> Result<Grid> {
        if let Some(stated) = self.contents.volume.shape.filter(|&stated| stated != shape) {
            refuse!(&self.path, "gives the volume's shape as {stated:?}, but the volume is {shape:?}");
        }
        let grid = self.grid()?;
        let placed = Grid::new(shape, grid.voxel_size()).and_then(|own| own.with_center_xyz(grid.center_xyz()));
        placed.map_err(Error::impossible(&self.path))
    }

    /// Writes what was understood, overrides included, as a scan file that opens to the same scan and data.
    pub fn write_scan_file(&self, path: impl AsRef<Path>, if_exists: IfExists) -> Result<()> {
        self.check_scan_file(path.as_ref(), if_exists)?;
        scan_file::write(&self.contents, path.as_ref(), if_exists == IfExists::Overwrite)
    }

    /// Refuses now what would keep that from being written.
    #[doc(hidden)]
    pub fn check_scan_file(&self, path: &Path, if_exists: IfExists) -> Result<()> {
        if ending(path) != "toml" {
            refuse!(path, "a scan file's name must end in .toml");
        } else if self.overrides.output_unit.is_some() {
            let setting = radonite_geometry::Setting("output_unit");
            refuse!(path, "a scan file keeps the input's own lengths; give {setting} when reconstructing from it");
        }
        // A scan file may be rewritten in place, since the new one says all that the old one did.
        let rewritten = (self.contents.format == scan_file::FORMAT).then_some(self.path());
        let is_target =
            |file: &Path| file.canonicalize().is_ok_and(|file| path.canonicalize().is_ok_and(|path| path == file));
        if self.files()?.into_iter().any(|file| Some(file) != rewritten && is_target(file)) {
            refuse!(Exists: path, "is an input, so it is never replaced; give the output another name");
        } else if if_exists == IfExists::Refuse && path.exists() {
            return Err(Error::Exists { path: path.into() });
        }
        tempfile::tempfile_in(folder_of(path)).map(drop).map_err(Error::writing(path))
    }

    /// The chosen views of a trajectory, in the output's unit.
    fn scan_of(&self, trajectory: &Trajectory) -> Result<Scan> {
        let chosen =
            |scan: Scan| self.contents.chosen_views.as_ref().map_or(Ok(scan.clone()), |views| scan.chosen(views));
        let scan = trajectory.scan().and_then(chosen).map_err(Error::impossible(&self.path))?;
        Ok(if self.scale() == 1.0 { scan } else { scan.scaled(self.scale()) })
    }

    /// The metres in one of the file's own units of length.
    fn own_unit_m(&self) -> Option<f64> {
        self.contents.length_unit.map(LengthUnit::metres).or(self.unused_pixel_m())
    }

    /// What takes the file's lengths to the output's unit.
    fn scale(&self) -> f64 {
        match (self.overrides.output_unit, self.contents.length_unit, self.own_unit_m()) {
            (Some(to), Some(from), _) => from.convert(1.0, to),
            (Some(to), None, Some(metres)) => metres / to.metres(),
            _ => 1.0,
        }
    }

    fn circle(&self) -> Option<&CircularScan> {
        match &self.contents.trajectory {
            Trajectory::Circular(circle) => Some(circle),
            Trajectory::Listed { .. } => None,
        }
    }

    fn measurement(&self) -> Result<&Measurement> {
        self.contents.measurement.as_ref().ok_or_else(|| {
            match self.warnings().iter().find(|warning| matches!(warning, Warning::NoImages { .. })) {
                Some(warning) => Error::invalid(&self.path, warning),
                None => Error::invalid(
                    &self.path,
                    "describes a geometry only; add [data] with `projections` to read from it",
                ),
            }
        })
    }

    fn reference_frames(&self) -> [usize; 2] {
        match &self.contents.measurement {
            Some(Measurement { values: Values::Intensities { flats, darks }, .. }) => [flats.frames(), darks.frames()],
            _ => [0, 0],
        }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("path", &self.path).field("shape", &self.shape()).finish_non_exhaustive()
    }
}
