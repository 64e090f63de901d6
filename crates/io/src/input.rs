use std::fmt;
use std::path::{Path, PathBuf};

use radonite_geometry::{Beam, GeometryError, Grid, Scan};

use crate::error::{Error, Result, refuse};
use crate::formats::{ending, hdf5};
use crate::measurement::{LineIntegrals, Measurement, Values};
use crate::setup::{Trajectory, VolumeChoice};
use crate::{Warning, data_exchange, scan_file};

/// What the reader of each kind of input finds.
pub(crate) struct Contents {
    pub(crate) measurement: Option<Measurement>,
    pub(crate) trajectory: Trajectory,
    pub(crate) volume: VolumeChoice,
    pub(crate) warnings: Vec<Warning>,
}

/// A scan on disk: its geometry, and where its projections are.
pub struct Input {
    path: PathBuf,
    contents: Contents,
    shape: [usize; 3],
    beam: Beam,
}

impl Input {
    /// Opens a scan file (`.toml`) or a Data Exchange file (HDF5, under any name).
    ///
    /// It checks the geometry and the header of every file, and reads no projections.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir() {
            refuse!(path, "is a folder; describe the images in it with a scan file (.toml), and name that");
        }
        let mut contents = if hdf5::is_hdf5(path)? {
            data_exchange::open(path)?
        } else if ending(path) == "toml" {
            scan_file::open(path)?
        } else {
            refuse!(path, "is neither a scan file (.toml) nor an HDF5 file; images and arrays need a scan file");
        };
        if let Some(Measurement { values: Values::IntensitiesWithoutFlats { .. }, .. }) = contents.measurement {
            contents.warnings.push(Warning::NoFlats);
        }
        let scan = contents.trajectory.scan().map_err(impossible(path))?;
        contents.volume.grid(&scan).map_err(impossible(path))?;
        Ok(Self { path: path.into(), contents, shape: scan.shape(), beam: scan.beam() })
    }

    /// `[views, rows, columns]`, after any transposition.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The number of flat frames: 0 for a constant or for none.
    pub fn flats(&self) -> usize {
        self.reference_frames()[0]
    }

    /// The number of dark frames: 0 for a constant or for none.
    pub fn darks(&self) -> usize {
        self.reference_frames()[1]
    }

    /// Parallel or cone.
    pub fn beam(&self) -> Beam {
        self.beam
    }

    /// The column of the axis, if the file or [`set_center`](Self::set_center) stated it.
    pub fn center(&self) -> Option<f64> {
        match self.contents.trajectory {
            Trajectory::Circular { center, .. } => center,
            Trajectory::Vectors(_) => None,
        }
    }

    /// Puts the axis at this column, counted from the centre of column 0, whatever the file says.
    ///
    /// A scan given by `vectors` has no such setting, so there it is an error.
    pub fn set_center(&mut self, column: f64) -> Result<()> {
        let Trajectory::Circular { circle, center } = &mut self.contents.trajectory else {
            refuse!(&self.path, "--center cannot be used with `vectors`, which place the detector in each view");
        };
        circle.clone().center(column).build().map_err(impossible(&self.path))?;
        *center = Some(column);
        self.contents.warnings.retain(|warning| *warning != Warning::NoCenter);
        Ok(())
    }

    /// What the input leaves open. The scan has [warnings](Scan::warnings) of its own.
    pub fn warnings(&self) -> &[Warning] {
        &self.contents.warnings
    }

    /// The geometry.
    pub fn scan(&self) -> Result<Scan> {
        self.contents.trajectory.scan().map_err(impossible(&self.path))
    }

    /// The scan's [default grid](Scan::default_grid), changed by the scan file's `[volume]`.
    ///
    /// `shape` alone keeps the default voxel size, so it crops or widens the field of view. `voxel_size` alone keeps
    /// the field of view, so it changes the number of voxels; a scan of one row keeps its one slice.
    pub fn grid(&self) -> Result<Grid> {
        self.contents.volume.grid(&self.scan()?).map_err(impossible(&self.path))
    }

    /// Reads all projections, corrects them with the mean flat and the mean dark, and repairs invalid pixels.
    ///
    /// `progress` gets the rising number of views that are done, from any thread, one call at a time.
    pub fn read_line_integrals(&self, progress: &(dyn Fn(usize) + Sync)) -> Result<LineIntegrals> {
        match &self.contents.measurement {
            Some(measurement) => measurement.read(&self.path, progress),
            None => refuse!(&self.path, "describes a geometry only; add [data] with `projections` to read from it"),
        }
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
        f.debug_struct("Input").field("path", &self.path).field("shape", &self.shape).finish_non_exhaustive()
    }
}

pub(crate) fn impossible(path: &Path) -> impl Fn(GeometryError) -> Error {
    |cause| Error::Geometry { path: path.into(), cause }
}
