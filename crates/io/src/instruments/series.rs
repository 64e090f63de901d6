//! The numbered images that a laboratory scanner leaves beside its settings.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Warning;
use crate::error::{Error, Result, refuse};
use crate::formats::ending;
use crate::measurement::{Measurement, Reference, Values};
use crate::pattern;
use crate::stack::{Stack, check_alike, open_parts};
use radonite_geometry::CircularScan;

/// Images named by a prefix and a number, which the scanner has already corrected to one white level.
pub(super) struct Series<'a> {
    pub(super) folder: &'a Path,
    pub(super) prefix: &'a str,
    pub(super) digits: Option<usize>,
    pub(super) white_level: f64,
}

impl Series<'_> {
    /// `None`, with a warning, if there is no image at all. `path` is the file that describes the scan.
    pub(super) fn open(
        &self,
        path: &Path,
        circle: &CircularScan,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Measurement>> {
        let (label, mut files) = (self.folder.join(format!("{}*.tif", self.prefix)), self.files()?);
        let count = files.len();
        if count == 0 {
            warnings.push(Warning::NoImages { pattern: label });
            return Ok(None);
        }
        files = pattern::in_number_order(files)?;
        // A scanner may take one more image, which closes the turn.
        files.pop_if(|_| circle.angles.len() + 1 == count);
        let projections = Stack::new(&label, check_alike(open_parts(&files, None, false)?)?)?;
        check_shape(path, &projections, circle)?;
        let flats = Reference::Constant(self.white_level as f32);
        Measurement::new(projections, Values::Intensities { flats, darks: Reference::Constant(0.0) }).map(Some)
    }

    pub(super) fn files(&self) -> Result<Vec<PathBuf>> {
        let (prefix, mut files) = (self.prefix.to_lowercase(), Vec::new());
        for entry in fs::read_dir(self.folder).map_err(Error::reading(self.folder))? {
            let file = entry.map_err(Error::reading(self.folder))?.path();
            let stem = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
            let is_numbered = stem.strip_prefix(&prefix).is_some_and(|number| {
                let has_length = self.digits.map_or(!number.is_empty(), |digits| number.len() == digits);
                has_length && number.bytes().all(|byte| byte.is_ascii_digit())
            });
            if is_numbered && matches!(&*ending(&file), "tif" | "tiff") {
                files.push(file);
            }
        }
        files.sort();
        Ok(files)
    }
}

/// Checks the images against the file at `path`, which describes them.
pub(super) fn check_shape(path: &Path, projections: &Stack, circle: &CircularScan) -> Result<()> {
    let ([views, rows, columns], [stated_rows, stated_columns]) = (projections.shape(), circle.detector.shape);
    let label = projections.label().display();
    if views != circle.angles.len() {
        refuse!(path, "describes {} views, but there are {views} in {label}", circle.angles.len());
    } else if [rows, columns] != circle.detector.shape {
        refuse!(path, "describes {stated_rows} × {stated_columns} pixels, but {label} has {rows} × {columns}");
    }
    Ok(())
}

pub(super) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
