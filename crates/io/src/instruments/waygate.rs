//! The `.pca` of a Waygate (GE Phoenix) scanner, and the table of its views in the `.pcp`.

use std::path::Path;

use radonite_geometry::{Angle, Detector, Scan};

use super::series::{Series, stem};
use super::settings::Settings;
use crate::angle_list::even;
use crate::error::{Result, refuse};
use crate::pattern::folder_of;
use crate::setup::Contents;
use crate::{LengthUnit, Warning, text};

const FORMAT: &str = "Waygate";

/// Settings whose signs are not established, each with the value at which it has no effect.
const NOT_HONOURED: [(&str, f64); 3] = [("DetectorRot", 0.0), ("Tilt", 0.0), ("Rotation", 0.0)];

pub(crate) fn open(path: &Path) -> Result<Contents> {
    // Other sections repeat some of the keys with meanings of their own.
    let settings = Settings::from_ini(path, FORMAT, &["Geometry", "CT", "Image", "Detector"])?;
    if Settings::from_ini(path, FORMAT, &["Geometry", "Trajectory"])?.flag("Active")? == Some(true) {
        refuse!(Unsupported: path, "its [Trajectory] is active; describe other paths than a circle with `vectors` in a scan file");
    }
    let mut warnings = Vec::from_iter(settings.unless_neutral(&NOT_HONOURED));
    let (to_axis, to_detector) =
        (settings.require(Settings::length, "FOD")?, settings.require(Settings::length, "FDD")?);
    let (rows, columns) = (settings.require(Settings::side, "DimY")?, settings.require(Settings::side, "DimX")?);
    // The voxel allows for every kind of binning.
    let width = settings.require(Settings::length, "VoxelSizeX")?;
    let pixel_size =
        [settings.length("VoxelSizeY")?.unwrap_or(width), width].map(|voxel| voxel * to_detector / to_axis);
    let views = settings.require(Settings::views, "NumberImages")?;
    let step = settings.require(Settings::step, "RotationSector")? / views as f64;

    let table_path = ["pcp", "PCP"].map(|ending| path.with_extension(ending)).into_iter().find(|table| table.is_file());
    let table = table_path.as_deref().map(|table| Table::read(table, views)).transpose()?;
    let column = |name: &str| table.as_ref().and_then(|table| table.column(name));
    let degrees = column("RotPos").unwrap_or_else(|| even(0.0, step, views).collect());
    let mut circle =
        Scan::cone(Detector::new(rows, columns).pixel_sizes(pixel_size), degrees.into_iter().map(Angle::degrees))
            .source_to_axis(to_axis)
            .source_to_detector(to_detector);
    circle.central_row = settings.number("cy")?;

    let listed_shifts = column("XDShift").filter(|shifts| shifts.iter().any(|&shift| shift != shifts[0]));
    if let Some(shifts) = &listed_shifts {
        let range = shifts.iter().copied().fold(f64::MIN, f64::max) - shifts.iter().copied().fold(f64::MAX, f64::min);
        // Frames that are narrower than the panel by the shifts' range have been cut to line up.
        let is_cut = settings.side("NrPixelsX")?.is_some_and(|panel| panel as f64 - columns as f64 >= range);
        circle.center_shifts = (!is_cut).then(|| shifts.iter().map(|shift| -shift).collect());
        warnings.push(Warning::ShiftsUnchecked);
    }
    let white_level = settings.require(Settings::length, "FreeRay")?;
    let series = Series { folder: folder_of(path), prefix: &stem(path), digits: None, white_level };
    let mut measurement = series.open(path, &circle, &mut warnings)?;
    if let Some(measurement) = &mut measurement {
        measurement.monitor = column("MeanGV").map(|levels| levels.iter().map(|level| level / white_level).collect());
    }
    Ok(Contents {
        length_unit: Some(LengthUnit::Millimetre),
        listed_shifts,
        side_files: table_path.into_iter().collect(),
        ..Contents::from_instrument(FORMAT, measurement, circle, warnings)
    })
}

/// The columns of numbers in a `.pcp`, without the closing view.
struct Table(Vec<(String, Vec<f64>)>);

impl Table {
    fn read(path: &Path, views: usize) -> Result<Self> {
        let text = text::read_table(path)?;
        let mut lines = text.lines().zip(1..).skip_while(|(line, _)| !line.trim_start().starts_with("ImgNr"));
        let Some((heading, _)) = lines.next() else { refuse!(path, "has no heading that begins with ImgNr") };
        let rows: Vec<_> = lines.filter(|(line, _)| !line.trim().is_empty()).collect();
        if !(views..=views + 1).contains(&rows.len()) {
            refuse!(path, "lists {} views, but the .pca has {views}", rows.len());
        }
        let mut columns = Vec::new();
        let wanted =
            heading.split_whitespace().enumerate().filter(|(_, name)| ["RotPos", "MeanGV", "XDShift"].contains(name));
        for (place, name) in wanted {
            let value = |&(line, number): &(&str, usize)| match line
                .split_whitespace()
                .nth(place)
                .and_then(text::finite_number)
            {
                Some(value) => Ok(value),
                None => refuse!(path, "line {number}: {name} must be a number, with a point before any decimals"),
            };
            columns.push((name.into(), rows[..views].iter().map(value).collect::<Result<_>>()?));
        }
        Ok(Self(columns))
    }

    fn column(&self, wanted: &str) -> Option<Vec<f64>> {
        self.0.iter().find(|(name, _)| name == wanted).map(|(_, values)| values.clone())
    }
}
