//! PyHST's `.par` files, in micrometres and degrees.

use std::path::{Path, PathBuf};

use radonite_geometry::{Angle, Beam, CircularScan, Detector, MAX_VIEWS, Scan};

use super::par_syntax;
use super::series::check_shape;
use super::settings::Settings;
use crate::angle_list::even;
use crate::error::{Error, Result, refuse};
use crate::formats::ending;
use crate::frames::check_range;
use crate::measurement::{Measurement, Reference, Values};
use crate::part::Part;
use crate::pattern::{beside, folder_of};
use crate::setup::Contents;
use crate::stack::{Stack, check_alike, open_parts};
use crate::{LengthUnit, Warning, angle_list, text};

const MAX_NUMBER: usize = u32::MAX as usize;
const MAX_NAME_BYTES: usize = 1024;
/// Keys that name files. One that was not read belongs to a step that the file switches off, or to absent images.
const FILE_KEYS: [&str; 7] =
    ["FF_", "FLATFIELD_", "BACKGROUND_", "AXIS_CORRECTION_FILE", "FILE_POSTFIX", "LENGTH_OF_", "NUMBER_LENGTH_"];

pub(crate) fn open(path: &Path) -> Result<Contents> {
    let settings = par_syntax::read(path)?;
    let transposed = !settings.flag("ROTATION_VERTICAL")?.unwrap_or(true);
    let mut reader = Reader { settings, transposed, warnings: Vec::new(), side_files: Vec::new() };
    let numbers = reader.numbers("")?;
    let circle = reader.circle(numbers.len())?;
    let measurement = reader.measurement(&numbers)?;
    if let Some(measurement) = &measurement {
        check_shape(path, &measurement.projections, &circle)?;
    }
    let Reader { settings, mut warnings, side_files, .. } = reader;
    warnings.extend(settings.unread(|key| FILE_KEYS.iter().any(|start| key.starts_with(start))));
    let contents = Contents::from_instrument("PyHST", measurement, circle, warnings);
    Ok(Contents { length_unit: Some(LengthUnit::Micrometre), side_files, ..contents })
}

struct Reader<'a> {
    settings: Settings<'a>,
    transposed: bool,
    warnings: Vec<Warning>,
    side_files: Vec<PathBuf>,
}

impl Reader<'_> {
    fn is_on(&self, key: &str) -> Result<bool> {
        Ok(self.settings.flag(key)?.unwrap_or(false))
    }

    fn assume(&mut self, text: impl Into<String>) {
        self.warnings.push(Warning::Assumed(text.into()));
    }

    /// The numbers of the projections, or with `FF_` of the flats.
    fn numbers(&self, group: &str) -> Result<Vec<usize>> {
        let settings = &self.settings;
        let number =
            |key: &str, least| settings.require(|all, key| all.whole(key, least, MAX_NUMBER), &format!("{group}{key}"));
        let first = number("NUM_FIRST_IMAGE", 0)?;
        let interval = settings.whole(&format!("{group}FILE_INTERVAL"), 1, MAX_NUMBER)?.unwrap_or(1);
        let numbers = (first..number("NUM_LAST_IMAGE", first)?.saturating_add(1)).step_by(interval);
        if numbers.len() > MAX_VIEWS {
            refuse!(settings.path, "numbers {} images, past the limit of {MAX_VIEWS}", numbers.len());
        }
        Ok(numbers.collect())
    }

    fn circle(&mut self, views: usize) -> Result<CircularScan> {
        for key in ["DZPERPROJ", "DXPERPROJ"] {
            if self.is_on(key)? {
                refuse!(
                    self.settings.path,
                    "{key} makes this a helical scan; describe it with `vectors` in a scan file"
                );
            }
        }
        let (angles, center_shifts) = (self.angles(views)?, self.axis_corrections(views)?);
        let settings = &self.settings;
        let [down, across] = if self.transposed { [1, 2] } else { [2, 1] };
        let side = |axis: u8| settings.require(Settings::side, &format!("NUM_IMAGE_{axis}"));
        let size = |axis: u8| settings.require(Settings::length, &format!("IMAGE_PIXEL_SIZE_{axis}"));
        let detector = Detector::new(side(down)?, side(across)?).pixel_sizes([size(down)?, size(across)?]);
        let mut circle = Scan::parallel(detector, angles.into_iter().map(Angle::degrees));
        circle.center = settings.number("ROTATION_AXIS_POSITION")?;
        circle.center_shifts = Some(center_shifts).filter(|shifts| !shifts.is_empty());
        if self.is_on("CONICITY_FAN")? {
            return Err(Error::unsupported(settings.path, "CONICITY_FAN, a fan in every row, is not supported"));
        } else if self.is_on("CONICITY")? {
            let to_axis = 1e6 * settings.require(Settings::length, "SOURCE_DISTANCE")?;
            let beyond = 1e6 * settings.require(Settings::number, "DETECTOR_DISTANCE")?;
            (circle.source_to_axis, circle.source_to_detector) = (Some(to_axis), Some(to_axis + beyond));
            (circle.beam, circle.central_row) = (Beam::Cone, settings.number("SOURCE_Y")?);
        }
        Ok(circle)
    }

    /// PyHST turns the other way, so its angles change sign.
    fn angles(&mut self, views: usize) -> Result<Vec<f64>> {
        let offset = self.settings.number("ANGLE_OFFSET")?.unwrap_or(0.0);
        let Some(list) = self.path("ANGLES_FILE")? else {
            if self.settings.number("FILE_INTERVAL")?.is_some_and(|interval| interval > 1.0) {
                self.assume(
                    "ANGLE_BETWEEN_PROJECTIONS is taken as the step between the files that FILE_INTERVAL selects",
                );
            }
            return Ok(even(0.0 - offset, -self.settings.require(Settings::step, "ANGLE_BETWEEN_PROJECTIONS")?, views)
                .collect());
        };
        let angles = angle_list::read(&list)?;
        if angles.len() != views {
            refuse!(&list, "gives {} angles, but there are {views} views", angles.len());
        }
        self.side_files.push(list);
        Ok(angles.into_iter().map(|angle| 0.0 - offset - angle).collect())
    }

    fn axis_corrections(&mut self, views: usize) -> Result<Vec<f64>> {
        if !self.is_on("DO_AXIS_CORRECTION")? {
            return Ok(Vec::new());
        }
        let path = self.required_path("AXIS_CORRECTION_FILE")?;
        let (mut shifts, mut moves_vertically) = (Vec::new(), false);
        for (line, number) in text::read(&path)?.lines().zip(1..) {
            let words = line.split('#').next().unwrap_or_default().split_whitespace().take(3);
            match words.map(text::finite_number).collect::<Vec<_>>()[..] {
                [] => {}
                [Some(across)] => shifts.push(across),
                [Some(across), Some(down)] => {
                    shifts.push(across);
                    moves_vertically |= down != 0.0;
                }
                _ => refuse!(&path, "line {number} must be one or two numbers, but is {:?}", text::excerpt(line)),
            }
        }
        if shifts.len() != views {
            refuse!(&path, "gives {} corrections, but there are {views} views", shifts.len());
        } else if moves_vertically {
            self.assume(format!("the vertical corrections in {} are not applied", path.display()));
        }
        self.side_files.push(path);
        Ok(shifts)
    }

    /// Data often leaves the facility without its folders, so a name whose folder is gone is tried beside the file.
    fn path(&mut self, key: &str) -> Result<Option<PathBuf>> {
        let Some(name) = self.settings.text(key)? else { return Ok(None) };
        let path = beside(self.settings.path, &name);
        if folder_of(&path).is_dir() {
            return Ok(Some(path));
        }
        self.assume(format!(
            "{key} names a folder that does not exist, so its files are looked for beside the .par file"
        ));
        Ok(Some(beside(self.settings.path, path.file_name().unwrap_or_default())))
    }

    fn required_path(&mut self, key: &str) -> Result<PathBuf> {
        self.path(key)?.ok_or_else(|| Error::invalid(self.settings.path, format!("has no value for {key}")))
    }

    fn measurement(&mut self, numbers: &[usize]) -> Result<Option<Measurement>> {
        let (has_flats, has_darks) = (self.is_on("CORRECT_FLATFIELD")?, self.is_on("SUBTRACT_BACKGROUND")?);
        let takes_logarithm = self.settings.flag("TAKE_LOGARITHM")?.unwrap_or(true);
        if (has_darks && !has_flats) || (has_flats && !takes_logarithm) {
            refuse!(self.settings.path, "SUBTRACT_BACKGROUND needs CORRECT_FLATFIELD, and that needs TAKE_LOGARITHM");
        }
        let Some(projections) = self.projections(numbers)? else { return Ok(None) };
        let flats = if has_flats { Reference::Frames(self.flats(numbers)?) } else { Reference::Constant(1.0) };
        let darks = if has_darks {
            Reference::Frames(self.whole_file("BACKGROUND_FILE", "BACKGROUND_DS_NAME")?)
        } else {
            Reference::Constant(0.0)
        };
        let values = if takes_logarithm { Values::Intensities { flats, darks } } else { Values::LineIntegrals };
        Ok(Some(Measurement { transposed: self.transposed, ..Measurement::new(projections, values)? }))
    }

    fn projections(&mut self, numbers: &[usize]) -> Result<Option<Stack>> {
        let prefix = self.required_path("FILE_PREFIX")?;
        let is_one_file = self.is_on("MULTIFRAME")? || is_hdf5(&prefix);
        let (label, files) = match is_one_file {
            true if is_hdf5(&prefix) || prefix.is_file() => (prefix.clone(), vec![prefix]),
            true => {
                let file = joined(&prefix, &self.postfix("FILE_POSTFIX")?);
                (file.clone(), vec![file])
            }
            false => self.series(&prefix, "", "FILE_POSTFIX", numbers)?,
        };
        if !files.iter().any(|file| file.exists()) {
            self.warnings.push(Warning::NoImages { pattern: label });
            return Ok(None);
        }
        let mut parts = check_alike(self.open(&files, "PROJ_DS_NAME")?)?;
        if is_one_file {
            let whole = parts.remove(0);
            check_range(&label, "frames", &(numbers[0]..numbers[numbers.len() - 1] + 1), whole.frames.clone())?;
            parts.extend(
                numbers
                    .chunk_by(|number, next| number + 1 == *next)
                    .map(|run| whole.select(run[0]..run[0] + run.len())),
            );
        }
        Stack::new(&label, parts).map(Some)
    }

    /// Each flat bears the number of the projection at which it was taken.
    fn flats(&mut self, views: &[usize]) -> Result<Stack> {
        if !self.is_on("FLATFIELD_CHANGING")? {
            return self.whole_file("FLATFIELD_FILE", "FF_DS_NAME");
        }
        let prefix = self.required_path("FF_PREFIX")?;
        if is_hdf5(&prefix) {
            self.assume("the flats in an HDF5 file are averaged, wherever they were taken");
            return Stack::new(&prefix, self.open(std::slice::from_ref(&prefix), "FF_DS_NAME")?);
        }
        let numbers = self.numbers("FF_")?;
        let (label, files) = self.series(&prefix, "FF_", "FF_POSTFIX", &numbers)?;
        let mut parts = self.open(&files, "FF_DS_NAME")?;
        let interval = views.get(1).map_or(1, |second| second - views[0]) as f64;
        for (part, number) in parts.iter_mut().zip(numbers) {
            part.position = Some((number as f64 - views[0] as f64) / interval);
        }
        Stack::new(&label, parts)
    }

    fn whole_file(&mut self, key: &str, dataset_key: &str) -> Result<Stack> {
        let path = self.required_path(key)?;
        Stack::new(&path, self.open(std::slice::from_ref(&path), dataset_key)?)
    }

    /// A label for the series, and its files.
    fn series(
        &self,
        prefix: &Path,
        group: &str,
        postfix_key: &str,
        numbers: &[usize],
    ) -> Result<(PathBuf, Vec<PathBuf>)> {
        let postfix = self.postfix(postfix_key)?;
        let length = self.settings.whole(&format!("{group}LENGTH_OF_NUMERICAL_PART"), 0, 20)?.unwrap_or(4);
        let digits = if self.is_on(&format!("{group}NUMBER_LENGTH_VARIES"))? { 0 } else { length };
        // Checked before the names are made, of which there may be a million.
        if prefix.as_os_str().len() + postfix.len() > MAX_NAME_BYTES {
            refuse!(self.settings.path, "names images with more than {MAX_NAME_BYTES} characters");
        }
        let files = numbers.iter().map(|number| joined(prefix, &format!("{number:0digits$}{postfix}")));
        Ok((joined(prefix, &format!("*{postfix}")), files.collect()))
    }

    fn postfix(&self, key: &str) -> Result<String> {
        Ok(self.settings.text(key)?.unwrap_or(".edf".into()))
    }

    fn open(&self, files: &[PathBuf], dataset_key: &str) -> Result<Vec<Part>> {
        let dataset = is_hdf5(&files[0]).then(|| self.settings.require(Settings::text, dataset_key)).transpose()?;
        open_parts(files, dataset.as_deref(), self.transposed)
    }
}

fn is_hdf5(path: &Path) -> bool {
    matches!(&*ending(path), "h5" | "hdf5" | "nx" | "nxs")
}

fn joined(prefix: &Path, rest: &str) -> PathBuf {
    let mut name = prefix.as_os_str().to_owned();
    name.push(rest);
    name.into()
}
