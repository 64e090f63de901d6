//! A Zeiss Xradia scan, with the signs that CIL gives it.

use std::path::Path;

use radonite_geometry::{Angle, CircularScan, Detector, Scan};

use crate::error::{Error, Result, refuse};
use crate::formats::xradia::{Container, REFERENCE, REFERENCES};
use crate::measurement::{Measurement, Reference, Values};
use crate::part::Part;
use crate::setup::Contents;
use crate::stack::Stack;
use crate::{LengthUnit, Warning};

const NO_FLATS_REMEDY: &str = "the file holds no reference, so write the input as a scan file and give it `flats`, such \
                               as the reference's .xrm";

pub(crate) fn open(path: &Path) -> Result<Contents> {
    let file = Container::open(path)?;
    let projections = Stack::new(path, vec![Part::new(file.images(None)?)])?;
    let mut warnings = Vec::new();
    let circle = geometry(path, &file, projections.shape(), &mut warnings)?;
    let groups = [(REFERENCES, "Image1"), (REFERENCE, "Image")];
    let group = groups.into_iter().find(|(group, first)| file.length(&format!("{group}/{first}")).is_some());
    let measurement = match group {
        Some((group, _)) => {
            let flats = Reference::Frames(Stack::new(path, vec![Part::new(file.images(Some(group))?)])?);
            // The scanner has taken the dark off.
            let values = Values::Intensities { flats, darks: Reference::Constant(0.0) };
            Measurement { flat_scale: flat_scale(&file, group)?, ..Measurement::new(projections, values)? }
        }
        None => Measurement::new(projections, Values::IntensitiesWithoutFlats { remedy: NO_FLATS_REMEDY })?,
    };
    let contents = Contents::from_instrument("Zeiss", Some(measurement), circle, warnings);
    Ok(Contents { length_unit: Some(LengthUnit::Millimetre), ..contents })
}

fn geometry(
    path: &Path,
    file: &Container,
    [views, rows, columns]: [usize; 3],
    warnings: &mut Vec<Warning>,
) -> Result<CircularScan> {
    const CONE: usize = 1;
    let per_view = |name: &str| file.floats(name, views)?.ok_or_else(|| Error::invalid(path, format!("has no {name}")));
    let Some(voxel_um) = file.float("ImageInfo/PixelSize")?.filter(|&size| size > 0.0) else {
        refuse!(path, "has no positive ImageInfo/PixelSize");
    };
    let angles = per_view("ImageInfo/Angles")?.into_iter().map(|degrees| Angle::degrees(-degrees));
    let detector = |magnification: f64| Detector::new(rows, columns).pixel_size(voxel_um * magnification / 1000.0);
    let mut circle = if file.whole("ImageInfo/XrayGeometry")? == Some(CONE) {
        let mut distance = |name: &str| -> Result<f64> {
            let all = per_view(name)?;
            let moves = all.iter().any(|other| (other / all[0] - 1.0).abs() > 1e-3);
            warnings.extend(
                moves.then(|| Warning::Assumed(format!("{name} changes, and its first value is used for all views"))),
            );
            Ok(all[0].abs())
        };
        let to_axis = distance("ImageInfo/StoRADistance")?;
        let to_detector = to_axis + distance("ImageInfo/DtoRADistance")?;
        Scan::cone(detector(to_detector / to_axis), angles).source_to_axis(to_axis).source_to_detector(to_detector)
    } else {
        Scan::parallel(detector(1.0), angles)
    };
    // These move each image into line, so the axis lies the other way in it.
    let shifts = |name: &str| -> Result<_> {
        let moves = file.floats(name, views)?.filter(|moves| moves.iter().any(|&pixels| pixels != 0.0));
        Ok(moves.map(|moves| moves.iter().map(|pixels| -pixels).collect()))
    };
    (circle.center_shifts, circle.central_row_shifts) = (shifts("Alignment/X-Shifts")?, shifts("Alignment/Y-Shifts")?);
    let center_shift = file.float("AutoRecon/CenterShift")?.filter(|&columns| columns != 0.0);
    circle.center = center_shift.map(|columns| circle.detector.middle()[1] + columns);
    Ok(circle)
}

/// The projections' exposure over that of the reference, if the file has both and they differ.
fn flat_scale(file: &Container, group: &str) -> Result<Option<f32>> {
    let names = ["ImageInfo/ExpTimes", "ImageInfo/ExpTime", "ExpTime"];
    let seconds =
        |group: &str| names.iter().find_map(|name| file.float(&format!("{group}/{name}")).transpose()).transpose();
    let scale = seconds("")?.zip(seconds(group)?).map(|(of_views, of_flats)| (of_views / of_flats) as f32);
    Ok(scale.filter(|&scale| scale.is_normal() && scale > 0.0 && scale != 1.0))
}
