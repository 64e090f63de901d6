use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::schema::{Data, FilesOrNumber, Names, ValueKind};
use crate::error::{Error, Result, refuse};
use crate::formats::hdf5;
use crate::measurement::{Measurement, Reference, Values};
use crate::part::Part;
use crate::pattern::{self, beside};
use crate::stack::{Stack, check_alike, open_parts};

const NO_FLATS_REMEDY: &str = "give `flats` in [data], as files or as the counts in open beam (1 for transmissions), \
                               or `values = \"line-integrals\"` if the logarithm has been taken";

/// Opens the files of the `[data]` table of the scan file at `path`.
pub(super) fn open(path: &Path, data: &Data) -> Result<Measurement> {
    let mut flats = find_reference(path, "flats", &data.flats, data.values)?;
    let darks = find_reference(path, "darks", &data.darks, data.values)?;
    let mut views = find_all(path, "projections", &data.projections)?;
    check_apart(views.iter().chain(&flats).chain(&darks))?;
    for files in &mut views {
        files.paths = pattern::in_number_order(std::mem::take(&mut files.paths))?;
    }
    if let Some(positions) = &data.flat_positions {
        if positions.len() != flats.len() || !positions.is_sorted() || positions.iter().any(|at| !at.is_finite()) {
            refuse!(path, "`flat_positions` must be {} rising numbers, one for each name in `flats`", flats.len());
        }
        flats.iter_mut().zip(positions).for_each(|(files, &position)| files.position = Some(position));
    }

    let may_be_sinogram = matches!(data.projections, Names::One(_)) && !views[0].is_pattern;
    let projections = stack(&views, data.transpose, may_be_sinogram, check_alike)?;
    if let Some(array) = projections.parts().iter().map(|part| &part.array).find(|array| array.rank < 2) {
        refuse!(&array.label(), "holds a {}D array, but projections have two or three axes", array.rank);
    }
    let is_sinogram = projections.parts()[0].is_split();
    let reference = |value: &Option<FilesOrNumber>, files: &[Files]| match value {
        Some(FilesOrNumber::Files(_)) => stack(files, data.transpose, is_sinogram, Ok).map(Reference::Frames).map(Some),
        Some(FilesOrNumber::Number(number)) => Ok(Some(Reference::Constant(*number as f32))),
        None => Ok(None),
    };
    let values = match (reference(&data.flats, &flats)?, reference(&data.darks, &darks)?) {
        (Some(flats), darks) => Values::Intensities { flats, darks: darks.unwrap_or(Reference::Constant(0.0)) },
        (None, Some(_)) => refuse!(path, "`darks` has no use without `flats`; {NO_FLATS_REMEDY}"),
        (None, None) if data.values == ValueKind::LineIntegrals => Values::LineIntegrals,
        (None, None) => Values::IntensitiesWithoutFlats { remedy: NO_FLATS_REMEDY },
    };
    if data.flat_scale.is_some_and(|scale| !(scale > 0.0 && scale.is_finite()) || data.flats.is_none()) {
        refuse!(path, "`flat_scale` must be a positive number, and needs `flats`");
    }
    let count = projections.shape()[0];
    if let Some(monitor) = data.monitor.as_ref().filter(|monitor| monitor.len() != count) {
        refuse!(path, "gives {} values in `monitor`, but there are {count} views", monitor.len());
    }
    let measurement = Measurement::new(projections, values)?.flipped([data.flip_rows, data.flip_columns]);
    Ok(Measurement {
        transposed: data.transpose,
        flat_scale: data.flat_scale,
        monitor: data.monitor.clone(),
        ..measurement
    })
}

/// Checks the value of `flats` or `darks`, and finds its files if it names any.
fn find_reference(
    path: &Path,
    key: &'static str,
    value: &Option<FilesOrNumber>,
    values: ValueKind,
) -> Result<Vec<Files>> {
    match value {
        Some(_) if values == ValueKind::LineIntegrals => {
            refuse!(path, "`{key}` has no use with `values = \"line-integrals\"`; remove one of them")
        }
        Some(FilesOrNumber::Number(number)) if !(*number as f32).is_finite() => {
            refuse!(path, "`{key}` must be a finite number, but is {number:?}")
        }
        Some(FilesOrNumber::Files(names)) => find_all(path, key, names),
        _ => Ok(Vec::new()),
    }
}

fn find_all(path: &Path, key: &'static str, names: &Names) -> Result<Vec<Files>> {
    match names {
        Names::One(name) => Ok(vec![Files::find(path, key, name)?]),
        Names::List(names) if names.is_empty() => refuse!(path, "`{key}` lists no files"),
        Names::List(names) => names.iter().map(|name| Files::find(path, key, name)).collect(),
    }
}

/// `check` sees the files of each name.
fn stack(
    list: &[Files],
    transpose: bool,
    split_rows: bool,
    check: fn(Vec<Part>) -> Result<Vec<Part>>,
) -> Result<Stack> {
    // Many names may be ranges of one file, which is opened once.
    let (mut parts, mut opened) = (Vec::new(), HashMap::new());
    for files in list {
        let whole = match opened.entry((&files.paths, &files.dataset)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(check(open_parts(&files.paths, files.dataset.as_deref(), transpose)?)?)
            }
        };
        for mut part in whole.iter().cloned() {
            if split_rows {
                part.split_rows();
            }
            part.position = files.position;
            parts.push(files.select(part)?);
        }
    }
    Stack::new(&list[0].label, parts)
}

/// The files that one name stands for.
struct Files {
    key: &'static str,
    label: PathBuf,
    paths: Vec<PathBuf>,
    dataset: Option<String>,
    frames: Option<Range<usize>>,
    position: Option<f64>,
    is_pattern: bool,
}

impl Files {
    fn find(scan_file: &Path, key: &'static str, value: &str) -> Result<Self> {
        let (rest, frames) = split_frames(value).map_or((value, None), |(rest, frames)| (rest, Some(frames)));
        let (name, dataset) = pattern::split_dataset(Path::new(rest));
        let path = beside(scan_file, name);
        let has_wildcard = |name: &Path| pattern::has_wildcard(&name.to_string_lossy());
        if name.as_os_str().is_empty() || path.is_dir() {
            refuse!(scan_file, "`{key}` must name a file or a pattern such as \"views/p_*.tif\", but is {value:?}");
        } else if name.parent().is_some_and(has_wildcard) && !pattern::folder_of(&path).is_dir() {
            refuse!(scan_file, "`{key}` may have * and ? only in the file's name, not in its folders");
        }
        let is_pattern = has_wildcard(name) && !path.is_file();
        let paths = if is_pattern { pattern::expand(&path)? } else { vec![path] };
        let (label, dataset) = (beside(scan_file, value), dataset.map(str::to_owned));
        Ok(Self { key, label, paths, dataset, frames, position: None, is_pattern })
    }

    fn select(&self, part: Part) -> Result<Part> {
        let Some(frames) = self.frames.clone() else { return Ok(part) };
        crate::frames::check_range(&part.array.label(), "frames", &frames, part.frames.clone())?;
        Ok(part.select(frames))
    }
}

/// Parts `name[first:end]`.
fn split_frames(value: &str) -> Option<(&str, Range<usize>)> {
    let (name, frames) = value.strip_suffix(']')?.rsplit_once('[')?;
    let (first, end) = frames.split_once(':')?;
    Some((name, first.trim().parse().ok()?..end.trim().parse().ok()?))
}

/// Refuses frames that are named twice: a flat among the projections would shift every angle.
fn check_apart<'a>(list: impl Iterator<Item = &'a Files>) -> Result<()> {
    let mut owners = HashMap::<_, Vec<(Range<usize>, &str)>>::new();
    for files in list {
        let folder = pattern::folder_of(&files.paths[0]);
        let folder = folder.canonicalize().map_err(Error::reading(&files.paths[0]))?;
        let frames = files.frames.clone().unwrap_or(0..usize::MAX);
        for path in &files.paths {
            let taken = owners.entry((folder.clone(), path.file_name(), &files.dataset)).or_default();
            if let Some((_, owner)) =
                taken.iter().find(|(other, _)| other.start < frames.end && frames.start < other.end)
            {
                let label = files.dataset.as_ref().map_or_else(|| path.clone(), |dataset| hdf5::label(path, dataset));
                refuse!(&label, "is named by both `{owner}` and `{}`; narrow the pattern", files.key);
            }
            taken.push((frames.clone(), files.key));
        }
    }
    Ok(())
}
