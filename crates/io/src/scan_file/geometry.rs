use std::path::Path;

use ndarray::Array3;
use radonite_geometry::{Angle, Beam, CircularScan, Detector, MAX_VIEWS, Scan};

use super::matrix_text::{self, MatrixList};
use super::schema::{Angles, BeamName, Geometry};
use super::{exactly, per_axis};
use crate::angle_list::{self, even};
use crate::error::{Error, Result, refuse};
use crate::formats::{ending, npy};
use crate::memory;
use crate::pattern::beside;
use crate::setup::{CenterChoice, Trajectory};
use crate::units::AngleUnit;

/// Reads the `[geometry]` table of the scan file at `path`, and checks it against the shape of the data, if any.
pub(super) fn trajectory(path: &Path, geometry: &Geometry, data_shape: Option<[usize; 3]>) -> Result<Trajectory> {
    let views = data_shape.map(|[views, ..]| views);
    let beam = match geometry.beam {
        BeamName::Parallel => Beam::Parallel,
        BeamName::Cone => Beam::Cone,
    };
    let shape = |listed| detector_shape(path, geometry, data_shape, listed);
    match (&geometry.vectors, &geometry.matrices, &geometry.angles) {
        (Some(_), Some(_), _) => refuse!(path, "give `vectors` or `matrices`, not both"),
        (Some(name), None, _) => {
            check_stands_alone(path, geometry, "vectors")?;
            let file = beside(path, name);
            let vectors = read_twelves(&file, "vectors", &[12])?;
            check_count(&file, vectors.len(), "vectors", views)?;
            let flat = Scan::from_vectors(beam, shape(None)?, vectors).map_err(Error::impossible(&file))?;
            let curved = geometry.detector_radius.map(|radius| flat.with_detector_radius(radius));
            let scan = curved.unwrap_or(Ok(flat)).map_err(Error::impossible(path))?;
            Ok(Trajectory::Listed { scan, key: "vectors", file })
        }
        (None, Some(name), _) => {
            check_stands_alone(path, geometry, "matrices")?;
            let file = beside(path, name);
            let list = match ending(&file).as_str() {
                "npy" => MatrixList { matrices: read_twelves(&file, "matrices", &[3, 4])?, detector_shape: None },
                _ => matrix_text::read(&file)?,
            };
            check_count(&file, list.matrices.len(), "matrices", views)?;
            let matrices = list.matrices.into_iter().map(bytemuck::cast);
            let scan = Scan::from_matrices(shape(list.detector_shape)?, matrices).map_err(Error::impossible(&file))?;
            if scan.beam() != beam {
                refuse!(path, "`beam` is \"{beam}\", but the matrices are those of a {} beam", scan.beam());
            }
            Ok(Trajectory::Listed { scan, key: "matrices", file })
        }
        (None, None, Some(angles)) => {
            let unit = geometry.angle_unit.unwrap_or(AngleUnit::Degrees);
            let [rows, columns] = shape(None)?;
            let angles = read_angles(path, angles, views)?.into_iter().map(|angle| unit.angle(angle));
            let plain = match beam {
                Beam::Parallel => Scan::parallel(Detector::new(rows, columns), angles),
                Beam::Cone => Scan::cone(Detector::new(rows, columns), angles),
            };
            circle(path, geometry, plain).map(Trajectory::Circular)
        }
        (None, None, None) => refuse!(path, "[geometry] needs `angles`, `vectors` or `matrices`"),
    }
}

/// The shape that the scan file, the data and a list of matrices agree on.
fn detector_shape(
    path: &Path,
    geometry: &Geometry,
    data_shape: Option<[usize; 3]>,
    listed: Option<[usize; 2]>,
) -> Result<[usize; 2]> {
    let stated =
        geometry.detector_shape.as_ref().map(|shape| exactly(path, "detector_shape", "[rows, columns]", shape));
    let claims = [
        ("`detector_shape` is", stated.transpose()?),
        ("the matrices are for", listed),
        ("the projections are", data_shape.map(|[_, rows, columns]| [rows, columns])),
    ];
    let mut claims = claims.into_iter().filter_map(|(source, shape)| Some((source, shape?)));
    let Some((source, shape)) = claims.next() else {
        refuse!(path, "needs [data] with `projections`, or `detector_shape` in [geometry]");
    };
    match claims.find(|(_, other)| *other != shape) {
        Some((other_source, other)) => refuse!(path, "{source} {shape:?}, but {other_source} {other:?}"),
        None => Ok(shape),
    }
}

fn circle(path: &Path, geometry: &Geometry, plain: CircularScan) -> Result<CircularScan> {
    for (key, shifts) in
        [("`center_shifts`", &geometry.center_shifts), ("`central_row_shifts`", &geometry.central_row_shifts)]
    {
        shifts.iter().try_for_each(|shifts| check_count(path, shifts.len(), key, Some(plain.angles.len())))?;
    }
    let turn = |degrees: Option<f64>| Angle::degrees(degrees.unwrap_or(0.0));
    let mut circle = plain
        .detector_roll(turn(geometry.detector_roll))
        .detector_tilt(turn(geometry.detector_tilt))
        .detector_yaw(turn(geometry.detector_yaw))
        .rise_per_turn(geometry.rise_per_turn.unwrap_or(0.0))
        .tilt(turn(geometry.tilt));
    if let Some(size) = &geometry.pixel_size {
        circle.detector.pixel_size = per_axis(path, "pixel_size", "[row, column]", size)?;
    }
    circle.source_to_axis = geometry.source_to_axis;
    circle.source_to_detector = geometry.source_to_detector;
    circle.center = if let Some(CenterChoice::Column(column)) = geometry.center { Some(column) } else { None };
    circle.detector_radius = geometry.detector_radius;
    circle.central_row = geometry.central_row;
    circle.center_shifts = geometry.center_shifts.clone();
    circle.central_row_shifts = geometry.central_row_shifts.clone();
    Ok(circle)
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
            Some(count) => (path.to_owned(), even(*start, *step, count).collect()),
        },
    };
    check_count(&origin, numbers.len(), "angles", views)?;
    Ok(numbers)
}

fn check_stands_alone(path: &Path, geometry: &Geometry, list: &str) -> Result<()> {
    let replaced = [
        ("angles", geometry.angles.is_some()),
        ("angle_unit", geometry.angle_unit.is_some()),
        ("pixel_size", geometry.pixel_size.is_some()),
        ("source_to_axis", geometry.source_to_axis.is_some()),
        ("source_to_detector", geometry.source_to_detector.is_some()),
        ("center", geometry.center.is_some()),
        ("central_row", geometry.central_row.is_some()),
        ("detector_roll", geometry.detector_roll.is_some()),
        ("detector_tilt", geometry.detector_tilt.is_some()),
        ("detector_yaw", geometry.detector_yaw.is_some()),
        ("detector_radius", geometry.detector_radius.is_some() && list == "matrices"),
        ("rise_per_turn", geometry.rise_per_turn.is_some()),
        ("tilt", geometry.tilt.is_some()),
        ("center_shifts", geometry.center_shifts.is_some()),
        ("central_row_shifts", geometry.central_row_shifts.is_some()),
    ];
    match replaced.into_iter().find(|&(_, is_given)| is_given) {
        Some((key, _)) => refuse!(path, "`{key}` has no use beside `{list}`, which give the whole geometry"),
        None => Ok(()),
    }
}

/// Reads a `.npy` file that has, for each view, twelve numbers in the shape of `each`.
fn read_twelves(path: &Path, key: &str, each: &[usize]) -> Result<Vec<[f64; 12]>> {
    let array = npy::open(path)?;
    let shape = array.axes.map(|axis| array.shape[axis]);
    let sides = &shape[3 - array.rank..];
    if !matches!(sides, [1..=MAX_VIEWS, rest @ ..] if rest == each) {
        let each: Vec<_> = each.iter().map(usize::to_string).collect();
        refuse!(
            path,
            "has shape {sides:?}, but `{key}` must be views × {}, for 1 to {MAX_VIEWS} views",
            each.join(" × ")
        );
    }
    let mut numbers: Array3<f64> = memory::zeros(path, shape)?;
    array.read(array.axes, [0; 3], numbers.view_mut())?;
    Ok(numbers.into_raw_vec_and_offset().0.as_chunks().0.to_vec())
}

fn check_count(path: &Path, count: usize, what: &str, views: Option<usize>) -> Result<()> {
    match views {
        Some(views) if views != count => refuse!(path, "gives {count} {what}, but there are {views} views"),
        _ => Ok(()),
    }
}
