use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::beside;
use super::schema::{Data, FilesOrNumber, ValueKind};
use crate::error::{Error, Result, refuse};
use crate::formats::{self, hdf5};
use crate::measurement::{Measurement, Reference, Values};
use crate::pattern;
use crate::stack::{Part, Stack};

const NO_FLATS_REMEDY: &str = "give `flats` in [data], as files or as the counts in open beam (1 for transmissions), \
                               or `values = \"line-integrals\"` if the logarithm has been taken";

/// Opens the files of the `[data]` table of the scan file at `path`.
pub(super) fn open(path: &Path, data: &Data) -> Result<Measurement> {
    let flats = find_reference(path, "flats", &data.flats, data.values)?;
    let darks = find_reference(path, "darks", &data.darks, data.values)?;
    let mut views = Files::find(path, "projections", &data.projections)?;
    check_apart([Some(&views), flats.as_ref(), darks.as_ref()].into_iter().flatten())?;
    views.paths = pattern::in_number_order(views.paths)?;

    let parts = views.open(data.transpose)?;
    if let Some(part) = parts.iter().find(|part| part.rank() < 2) {
        refuse!(&views.label, "holds a {}D array, but projections have two or three axes", part.rank());
    }
    let is_sinogram = !views.is_pattern && parts[0].rank() == 2;
    let stack = |label: &Path, mut parts: Vec<Part>| {
        if is_sinogram {
            parts.iter_mut().for_each(Part::split_rows);
        }
        Stack::new(label, parts)
    };
    let projections = stack(&views.label, parts)?;

    let reference = |value: &Option<FilesOrNumber>, files: Option<Files>| match (value, files) {
        (_, Some(files)) => {
            stack(&files.label, files.open(data.transpose)?).map(|stack| Some(Reference::Frames(stack)))
        }
        (Some(FilesOrNumber::Number(number)), None) => Ok(Some(Reference::Constant(*number as f32))),
        _ => Ok(None),
    };
    let values = match (reference(&data.flats, flats)?, reference(&data.darks, darks)?) {
        (Some(flats), darks) => Values::Intensities { flats, darks: darks.unwrap_or(Reference::Constant(0.0)) },
        (None, Some(_)) => refuse!(path, "`darks` has no use without `flats`; {NO_FLATS_REMEDY}"),
        (None, None) if data.values == ValueKind::LineIntegrals => Values::LineIntegrals,
        (None, None) => Values::IntensitiesWithoutFlats { remedy: NO_FLATS_REMEDY },
    };
    Measurement::new(projections, values)
}

/// Checks the value of `flats` or `darks`, and finds its files if it names any.
fn find_reference<'a>(
    path: &Path,
    key: &'static str,
    value: &'a Option<FilesOrNumber>,
    values: ValueKind,
) -> Result<Option<Files<'a>>> {
    match value {
        Some(_) if values == ValueKind::LineIntegrals => {
            refuse!(path, "`{key}` has no use with `values = \"line-integrals\"`; remove one of them")
        }
        Some(FilesOrNumber::Number(number)) if !(*number as f32).is_finite() => {
            refuse!(path, "`{key}` must be a finite number, but is {number:?}")
        }
        Some(FilesOrNumber::Files(name)) => Files::find(path, key, name).map(Some),
        _ => Ok(None),
    }
}

/// The files that one key names.
struct Files<'a> {
    key: &'static str,
    label: PathBuf,
    paths: Vec<PathBuf>,
    dataset: Option<&'a str>,
    is_pattern: bool,
}

impl<'a> Files<'a> {
    fn find(scan_file: &Path, key: &'static str, value: &'a str) -> Result<Self> {
        // A colon after one letter belongs to a Windows drive.
        let (name, dataset) = match value.rfind(":/").filter(|&colon| colon > 1) {
            Some(colon) => (&value[..colon], Some(&value[colon + 1..])),
            None => (value, None),
        };
        let path = beside(scan_file, name);
        if name.is_empty() || path.is_dir() {
            refuse!(scan_file, "`{key}` must name a file or a pattern such as \"views/p_*.tif\", but is {value:?}");
        } else if Path::new(name).parent().is_some_and(|folder| pattern::has_wildcard(&folder.to_string_lossy())) {
            refuse!(scan_file, "`{key}` may have * and ? only in the file's name, not in its folders");
        }
        let is_pattern = pattern::has_wildcard(name);
        let paths = if is_pattern { pattern::expand(&path)? } else { vec![path] };
        Ok(Self { key, label: beside(scan_file, value), paths, dataset, is_pattern })
    }

    fn label_of(&self, path: &Path) -> PathBuf {
        self.dataset.map_or_else(|| path.into(), |dataset| hdf5::label(path, dataset))
    }

    fn open(&self, transpose: bool) -> Result<Vec<Part>> {
        let open = |path: &PathBuf| {
            let mut part = Part::new(&self.label_of(path), formats::open(path, self.dataset)?);
            if transpose {
                part.transpose();
            }
            Ok(part)
        };
        // Collected twice, so that the earliest of several faults is the one reported.
        self.paths.par_iter().map(open).collect::<Vec<_>>().into_iter().collect()
    }
}

/// Refuses a file that two keys name: a flat among the projections would shift every angle.
fn check_apart<'a>(groups: impl Iterator<Item = &'a Files<'a>>) -> Result<()> {
    let mut owners = HashMap::new();
    for files in groups {
        let folder = pattern::folder_of(&files.paths[0]);
        let folder = folder.canonicalize().map_err(Error::reading(&files.paths[0]))?;
        for path in &files.paths {
            if let Some(owner) = owners.insert((folder.clone(), path.file_name(), files.dataset), files.key) {
                refuse!(&files.label_of(path), "is named by both `{owner}` and `{}`; narrow the pattern", files.key);
            }
        }
    }
    Ok(())
}
