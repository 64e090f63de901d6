use std::path::Path;

use radonite_geometry::{Angle, Beam, CircularScan, Detector, MAX_VIEWS, Scan};

use super::schema::{AngleUnit, Angles, BeamName, Geometry};
use super::{beside, exactly, per_axis};
use crate::angle_list;
use crate::error::{Result, refuse};
use crate::formats::StoredArray;
use crate::formats::npy::NpyFile;
use crate::input::impossible;
use crate::setup::Trajectory;

/// Reads the `[geometry]` table of the scan file at `path`, and checks it against the shape of the data, if any.
pub(super) fn trajectory(path: &Path, geometry: &Geometry, data_shape: Option<[usize; 3]>) -> Result<Trajectory> {
    if geometry.matrices.is_some() {
        refuse!(path, "`matrices` is not supported; give `angles` or `vectors`");
    }
    let stated =
        geometry.detector_shape.as_ref().map(|shape| exactly(path, "detector_shape", "[rows, columns]", shape));
    let detector_shape = match (stated.transpose()?, data_shape) {
        (Some(stated), Some([_, rows, columns])) if stated != [rows, columns] => {
            refuse!(path, "`detector_shape` is {stated:?}, but the projections are {:?}", [rows, columns])
        }
        (_, Some([_, rows, columns])) | (Some([rows, columns]), None) => [rows, columns],
        (None, None) => refuse!(path, "needs [data] with `projections`, or `detector_shape` in [geometry]"),
    };
    let views = data_shape.map(|[views, ..]| views);
    match (&geometry.vectors, &geometry.angles) {
        (Some(name), _) => {
            check_vectors_stand_alone(path, geometry)?;
            let beam = match geometry.beam {
                BeamName::Parallel => Beam::Parallel,
                BeamName::Cone => Beam::Cone,
            };
            read_vectors(&beside(path, name), beam, detector_shape, views).map(Trajectory::Vectors)
        }
        (None, Some(angles)) => {
            let circle = circle(path, geometry, detector_shape, read_angles(path, angles, views)?)?;
            Ok(Trajectory::Circular { circle, center: geometry.center })
        }
        (None, None) => refuse!(path, "[geometry] needs `angles` or `vectors`"),
    }
}

fn circle(path: &Path, geometry: &Geometry, [rows, columns]: [usize; 2], angles: Vec<f64>) -> Result<CircularScan> {
    let mut detector = Detector::new(rows, columns);
    if let Some(size) = &geometry.pixel_size {
        detector = detector.pixel_sizes(per_axis(path, "pixel_size", "[row, column]", size)?);
    }
    let angles = angles.into_iter().map(match geometry.angle_unit {
        Some(AngleUnit::Radians) => Angle::radians,
        Some(AngleUnit::Degrees) | None => Angle::degrees,
    });
    let mut circle = match geometry.beam {
        BeamName::Parallel => Scan::parallel(detector, angles),
        BeamName::Cone => Scan::cone(detector, angles),
    };
    if let Some(distance) = geometry.source_to_axis {
        circle = circle.source_to_axis(distance);
    }
    if let Some(distance) = geometry.source_to_detector {
        circle = circle.source_to_detector(distance);
    }
    if let Some(row) = geometry.central_row {
        circle = circle.central_row(row);
    }
    Ok(circle.detector_roll(Angle::degrees(geometry.detector_roll.unwrap_or(0.0))))
}

fn read_angles(path: &Path, angles: &Angles, views: Option<usize>) -> Result<Vec<f64>> {
    let (origin, numbers) = match angles {
        Angles::List(numbers) => (path.to_owned(), numbers.clone()),
        Angles::File(name) => {
            let list = beside(path, name);
            let numbers = angle_list::read(&list)?;
            (list, numbers)
        }
        Angles::Even { start, step, count } => match count.or(views) {
            None => refuse!(path, "with no [data] to count, `angles` needs a count: {{ start, step, count }}"),
            Some(count) if count > MAX_VIEWS => refuse!(path, "gives {count} angles, past the limit of {MAX_VIEWS}"),
            Some(2..) if *step == 0.0 => refuse!(path, "`angles` has a step of 0, so the scan does not turn"),
            Some(count) => (path.to_owned(), (0..count).map(|view| start + step * view as f64).collect()),
        },
    };
    check_count(&origin, numbers.len(), "angles", views)?;
    Ok(numbers)
}

fn check_vectors_stand_alone(path: &Path, geometry: &Geometry) -> Result<()> {
    let replaced = [
        ("angles", geometry.angles.is_some()),
        ("angle_unit", geometry.angle_unit.is_some()),
        ("pixel_size", geometry.pixel_size.is_some()),
        ("source_to_axis", geometry.source_to_axis.is_some()),
        ("source_to_detector", geometry.source_to_detector.is_some()),
        ("center", geometry.center.is_some()),
        ("central_row", geometry.central_row.is_some()),
        ("detector_roll", geometry.detector_roll.is_some()),
    ];
    match replaced.into_iter().find(|&(_, is_given)| is_given) {
        Some((key, _)) => refuse!(path, "`{key}` has no use beside `vectors`, which give the whole geometry"),
        None => Ok(()),
    }
}

fn read_vectors(path: &Path, beam: Beam, detector_shape: [usize; 2], views: Option<usize>) -> Result<Scan> {
    let file = NpyFile::open(path)?;
    let [1, count @ 1..=MAX_VIEWS, 12] = file.shape() else {
        let shape = &file.shape()[3 - file.rank()..];
        refuse!(path, "has shape {shape:?}, but `vectors` must be views × 12, for 1 to {MAX_VIEWS} views");
    };
    check_count(path, count, "vectors", views)?;
    let numbers = file.read_f64()?;
    let vectors = (0..count).map(|view| std::array::from_fn(|at| numbers[[0, view, at]]));
    Scan::from_vectors(beam, detector_shape, vectors).map_err(impossible(path))
}

fn check_count(path: &Path, count: usize, what: &str, views: Option<usize>) -> Result<()> {
    match views {
        Some(views) if views != count => refuse!(path, "gives {count} {what}, but there are {views} views"),
        _ => Ok(()),
    }
}
