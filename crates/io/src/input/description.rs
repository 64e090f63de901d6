use std::fmt;

use radonite_geometry::{Angle, CircularScan, Setting};

use super::{CenterOrigin, Input};
use crate::LengthUnit;
use crate::measurement::{Reference, Values};
use crate::setup::Trajectory;

/// One `name  value` line for each fact. The [warnings](Input::warnings) are not among them.
impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [views, rows, columns] = self.shape();
        let name = |unit: Option<LengthUnit>| unit.map(|unit| format!(" {unit}")).unwrap_or_default();
        let unit = name(self.length_unit());
        let mut facts = vec![
            ("format", self.contents.format.to_owned()),
            ("projections", format!("{views} views of {rows} rows × {columns} columns")),
        ];
        facts.extend(self.data_facts());
        facts.push(("beam", self.beam().to_string()));
        match &self.contents.trajectory {
            Trajectory::Circular(circle) => {
                facts.extend(circle_facts(circle, self.center_origin(), &name(self.contents.length_unit)))
            }
            Trajectory::Listed { scan, key, file } => {
                facts.push((key, file.display().to_string()));
                facts.extend(scan.detector_radius().map(|radius| ("detector radius", short(radius))));
            }
        }
        facts.extend(self.unused_pixel_note().map(|note| ("real pixel", note)));
        facts.extend(self.energy_kev().map(|energy| ("energy", format!("{} keV", short(energy)))));
        facts.extend(
            self.propagation_distance_m().map(|distance| ("sample to detector", format!("{} m", short(distance)))),
        );
        if let Ok(grid) = self.grid() {
            let [z, y, x] = grid.shape();
            facts.push(("volume", format!("{z} × {y} × {x} voxels of {}{unit}", sizes(&grid.voxel_size()))));
        }
        let lines: Vec<_> = facts.iter().map(|(name, value)| format!("{name:<20}{value}")).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl Input {
    /// What to tell people of a pixel size that the file states, and that the geometry does not use.
    #[doc(hidden)]
    pub fn unused_pixel_note(&self) -> Option<String> {
        let micrometres = short(1e6 * self.unused_pixel_m().filter(|_| self.length_unit().is_none())?);
        Some(format!("{micrometres} µm, but values are per pixel unless {} names a unit", Setting("output_unit")))
    }

    fn data_facts(&self) -> Vec<(&'static str, String)> {
        let Some(measurement) = &self.contents.measurement else { return vec![("data", "none".into())] };
        let turned = if measurement.transposed { ", transposed" } else { "" };
        let mut facts = vec![("data", format!("{}{turned}", measurement.projections.label().display()))];
        let describe = |reference: &Reference| match (reference, reference.groups().len()) {
            (Reference::Constant(value), _) => format!("constant {value}"),
            (_, 1) => reference.frames().to_string(),
            (_, groups) => format!("{} in {groups} groups", reference.frames()),
        };
        match &measurement.values {
            Values::LineIntegrals => facts.push(("values", "line integrals".into())),
            Values::IntensitiesWithoutFlats { .. } => facts.push(("flats", "none".into())),
            Values::Intensities { flats, darks } => {
                facts.extend([("flats", describe(flats)), ("darks", describe(darks))])
            }
        }
        facts.extend(measurement.flat_scale.map(|scale| ("flats scaled by", scale.to_string())));
        let flipped = ["rows", "columns"].into_iter().zip(measurement.flips()).filter(|(_, is_flipped)| *is_flipped);
        facts.extend(flipped.map(|(name, _)| ("flipped", name.into())));
        facts.extend(measurement.monitor.as_ref().map(|_| ("monitor", "one reading for each view".into())));
        facts
    }
}

fn circle_facts(circle: &CircularScan, center: CenterOrigin, unit: &str) -> Vec<(&'static str, String)> {
    let degrees = |angle: Option<&Angle>| short(angle.map_or(0.0, |angle| angle.to_degrees()));
    let [middle_row, middle_column] = circle.detector.middle();
    let mut facts = vec![
        ("angles", format!("{}° to {}°", degrees(circle.angles.first()), degrees(circle.angles.last()))),
        ("pixel size", format!("{}{unit}", sizes(&circle.detector.pixel_size))),
    ];
    for (name, distance) in [
        ("source to axis", circle.source_to_axis),
        ("source to detector", circle.source_to_detector),
        ("detector radius", circle.detector_radius),
    ] {
        facts.extend(distance.map(|distance| (name, format!("{}{unit}", short(distance)))));
    }
    let column = match center {
        CenterOrigin::Stated(column) => short(column),
        CenterOrigin::Unknown => "not in the file".into(),
        _ => format!("{middle_column} (the middle)"),
    };
    facts.push(("center", if circle.center_shifts.is_none() { column } else { column + ", shifted in each view" }));
    facts.push(("central row", circle.central_row.map_or(format!("{middle_row} (the middle)"), short)));
    facts.extend(
        (circle.rise_per_turn != 0.0).then(|| ("rise per turn", format!("{}{unit}", short(circle.rise_per_turn)))),
    );
    let turns = [
        ("tilt", circle.tilt.to_degrees()),
        ("detector roll", circle.detector_roll.to_degrees()),
        ("detector tilt", circle.detector_tilt.to_degrees()),
        ("detector yaw", circle.detector_yaw.to_degrees()),
    ];
    facts
        .extend(turns.into_iter().filter(|turn| turn.1 != 0.0).map(|(name, turn)| (name, format!("{}°", short(turn)))));
    facts
}

fn sizes(sizes: &[f64]) -> String {
    let texts: Vec<_> = sizes.iter().copied().map(short).collect();
    if texts.iter().all(|text| *text == texts[0]) { texts[0].clone() } else { texts.join(" × ") }
}

/// Seven significant digits at most.
fn short(number: f64) -> String {
    (format!("{number:.6e}").parse().unwrap_or(number) + 0.0).to_string()
}
