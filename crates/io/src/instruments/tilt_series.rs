//! An electron microscope's tilt series: an MRC stack, with its tilts beside it or in its extended header.

use std::path::{Path, PathBuf};

use radonite_geometry::{Angle, Detector, Scan};

use crate::error::{Error, Result, refuse};
use crate::formats::mrc::{self, Mrc};
use crate::measurement::{Measurement, Values};
use crate::part::Part;
use crate::setup::{Contents, Trajectory};
use crate::stack::Stack;
use crate::{LengthUnit, Warning, angle_list, text};

const ASSUMED: &str = "an MRC file does not say how it was measured, so its values are taken as line integrals, and its \
                       frames as aligned about an upright axis in their middle; for anything else, write it as a scan \
                       file and give `flats`, `transpose` or `center`";

pub(crate) fn open(path: &Path) -> Result<Contents> {
    let Mrc { frames, degrees, pixel_nm } = mrc::open(path)?;
    let projections = Stack::new(path, vec![Part::new(frames)])?;
    let [views, rows, columns] = projections.shape();
    let list = list_beside(path);
    let degrees = match (&list, degrees) {
        (Some(list), _) => read_list(list, views)?,
        (None, Some(degrees)) => degrees,
        (None, None) => refuse!(path, "has no tilts in its header, and no .tlt, .rawtlt or .mdoc file beside it"),
    };
    let detector = Detector::new(rows, columns).pixel_size(pixel_nm.unwrap_or(1.0));
    let circle = Scan::parallel(detector, degrees.into_iter().map(Angle::degrees));
    let measurement = Measurement::new(projections, Values::LineIntegrals)?;
    Ok(Contents {
        length_unit: pixel_nm.map(|_| LengthUnit::Nanometre),
        warnings: vec![Warning::Assumed(ASSUMED.into())],
        side_files: list.into_iter().collect(),
        ..Contents::new("MRC tilt series", Some(measurement), Trajectory::Circular(circle))
    })
}

/// Tilts that were refined come before those that the stage reported.
fn list_beside(path: &Path) -> Option<PathBuf> {
    let lists = ["tlt", "rawtlt", "mdoc"].map(|ending| path.with_extension(ending));
    lists.into_iter().chain([path.with_added_extension("mdoc")]).find(|list| list.is_file())
}

fn read_list(list: &Path, views: usize) -> Result<Vec<f64>> {
    let degrees = if list.extension().is_some_and(|ending| ending == "mdoc") {
        let text = text::read_table(list)?;
        let values = text.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "TiltAngle");
        let degrees: Option<_> = values.map(|(_, value)| text::finite_number(value.trim())).collect();
        degrees.ok_or_else(|| Error::invalid(list, "has a TiltAngle that is not a number"))?
    } else {
        angle_list::read(list)?
    };
    if degrees.len() != views {
        refuse!(list, "gives {} tilts, but there are {views} views", degrees.len());
    }
    Ok(degrees)
}
