//! Writes any input as a scan file. Numbers keep all their digits, so the geometry comes back exactly.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use radonite_geometry::{Angle, CircularScan, Numbers};

use crate::Warning;
use crate::angle_list::even_steps;
use crate::error::{Error, Result};
use crate::measurement::{Measurement, Reference, Values};
use crate::output::write_text;
use crate::part::Part;
use crate::pattern::{self, folder_of};
use crate::setup::{Contents, Trajectory};
use crate::stack::Stack;

pub(crate) fn write(contents: &Contents, path: &Path, overwrite: bool) -> Result<()> {
    let folder = folder_of(path).canonicalize().map_err(Error::writing(path))?;
    let mut text = Text { folder, lines: vec!["version = 1".into()] };
    if let Some(measurement) = &contents.measurement {
        text.data(measurement)?;
        contents.chosen_views.iter().for_each(|views| text.words("views", Numbers::of(views.iter().copied())));
    }
    text.setup(contents)?;
    write_text(path, &(text.lines.join("\n") + "\n"), overwrite)
}

/// All the tables but `[data]`, with files under their full names. `path` is the input's.
pub(crate) fn setup_tables(contents: &Contents, path: &Path) -> Result<toml::Table> {
    let mut text = Text { folder: PathBuf::new(), lines: Vec::new() };
    text.setup(contents)?;
    text.lines.join("\n").parse().map_err(Error::undecodable(path, "TOML"))
}

struct Text {
    /// The real path of the scan file's folder.
    folder: PathBuf,
    lines: Vec<String>,
}

impl Text {
    fn table(&mut self, name: &str) {
        self.lines.push(format!("\n[{name}]"));
    }

    /// Rust prints numbers, and lists of them, as TOML spells them.
    fn numbers(&mut self, key: &str, value: Option<impl Debug>) {
        self.lines.extend(value.map(|value| format!("{key} = {value:?}")));
    }

    fn words(&mut self, key: &str, value: impl ToString) {
        self.lines.push(format!("{key} = {}", quoted(value.to_string())));
    }

    fn list(&mut self, key: &str, items: &[String], per_line: usize) {
        let rows: String = items.chunks(per_line).map(|row| format!("    {},\n", row.join(", "))).collect();
        self.lines.push(format!("{key} = [\n{rows}]"));
    }

    fn per_view(&mut self, key: &str, numbers: &[f64]) {
        self.list(key, &numbers.iter().map(|number| format!("{number:?}")).collect::<Vec<_>>(), 5);
    }

    fn data(&mut self, measurement: &Measurement) -> Result<()> {
        self.table("data");
        self.files("projections", &measurement.projections)?;
        match &measurement.values {
            Values::LineIntegrals => self.words("values", "line-integrals"),
            Values::IntensitiesWithoutFlats { .. } => {
                self.lines.push("# flats = files, or the counts in open beam".into())
            }
            Values::Intensities { flats, darks } => {
                for (key, reference) in [("flats", flats), ("darks", darks)] {
                    match reference {
                        Reference::Constant(value) => self.numbers(key, Some(f64::from(*value))),
                        Reference::Frames(stack) => self.files(key, stack)?,
                    }
                }
            }
        }
        self.numbers("transpose", measurement.transposed.then_some(true));
        for (key, is_flipped) in ["flip_rows", "flip_columns"].into_iter().zip(measurement.flips()) {
            self.numbers(key, is_flipped.then_some(true));
        }
        self.numbers("flat_scale", measurement.flat_scale);
        if let Some(monitor) =
            measurement.monitor.as_ref().filter(|monitor| monitor.iter().all(|level| level.is_finite()))
        {
            self.per_view("monitor", monitor);
        }
        Ok(())
    }

    fn files(&mut self, key: &str, stack: &Stack) -> Result<()> {
        let (parts, is_projections) = (stack.parts(), key == "projections");
        let positions: Option<Vec<f64>> = parts.iter().map(|part| part.position).collect();
        match (parts, pattern_of(parts, is_projections).filter(|_| positions.is_none())) {
            (_, Some(pattern)) => self.words(key, self.entry(&pattern, &parts[0])?),
            // One image that is named outside a list would be read as a sinogram.
            ([part], _) if !is_projections || part.array.rank == 3 || part.is_split() => {
                self.words(key, self.entry(&part.array.path, part)?);
            }
            _ => {
                let entries = parts.iter().map(|part| self.entry(&part.array.path, part).map(quoted));
                self.list(key, &entries.collect::<Result<Vec<_>>>()?, 1);
            }
        }
        self.numbers("flat_positions", positions);
        Ok(())
    }

    fn entry(&self, path: &Path, part: &Part) -> Result<String> {
        let dataset = part.array.dataset.as_ref().map(|name| format!(":/{}", name.trim_start_matches('/')));
        let frames = (!part.is_whole()).then(|| format!("[{}:{}]", part.frames.start, part.frames.end));
        Ok(self.name(path)? + &dataset.unwrap_or_default() + &frames.unwrap_or_default())
    }

    /// Relative if the file lies under the scan file's folder, so that the two can move together.
    fn name(&self, path: &Path) -> Result<String> {
        let folder = folder_of(path).canonicalize().map_err(Error::reading(path))?;
        let name = folder.strip_prefix(&self.folder).unwrap_or(&folder).join(path.file_name().unwrap_or_default());
        name.into_os_string()
            .into_string()
            .map_err(|_| Error::invalid(path, "has a name that is not UTF-8, which a scan file cannot hold"))
    }

    fn setup(&mut self, contents: &Contents) -> Result<()> {
        self.geometry(contents)?;
        if contents.energy_kev.or(contents.propagation_distance_m).is_some() {
            self.table("physics");
            self.numbers("energy_kev", contents.energy_kev);
            self.numbers("propagation_distance_m", contents.propagation_distance_m);
        }
        let volume = &contents.volume;
        if volume.shape.is_some() || volume.voxel_size.or(volume.center_xyz).is_some() {
            self.table("volume");
            self.numbers("shape", volume.shape);
            self.numbers("voxel_size", volume.voxel_size);
            self.numbers("center_xyz", volume.center_xyz);
        }
        Ok(())
    }

    fn geometry(&mut self, contents: &Contents) -> Result<()> {
        self.table("geometry");
        let (beam, shape) = match &contents.trajectory {
            Trajectory::Circular(circle) => (circle.beam, circle.detector.shape),
            Trajectory::Listed { scan, .. } => (scan.beam(), scan.detector_shape()),
        };
        self.words("beam", beam);
        self.numbers("detector_shape", contents.measurement.is_none().then_some(shape));
        if let Some(unit) = contents.length_unit {
            self.words("length_unit", unit);
        }
        match &contents.trajectory {
            Trajectory::Circular(circle) => self.circle(circle, contents.warnings.contains(&Warning::NoCenter)),
            Trajectory::Listed { scan, key, file } => {
                self.words(key, self.name(file)?);
                self.numbers("detector_radius", scan.detector_radius());
            }
        }
        Ok(())
    }

    fn circle(&mut self, circle: &CircularScan, wants_axis: bool) {
        self.numbers("pixel_size", Some(circle.detector.pixel_size));
        self.numbers("source_to_axis", circle.source_to_axis);
        self.numbers("source_to_detector", circle.source_to_detector);
        self.numbers("detector_radius", circle.detector_radius);
        match circle.center {
            Some(column) => self.numbers("center", Some(column)),
            None if wants_axis => self.words("center", "auto"),
            None => {
                self.lines.push(format!("# center = {:?}   # not stated, so the middle", circle.detector.middle()[1]))
            }
        }
        self.numbers("central_row", circle.central_row);
        for (key, value) in [
            ("detector_roll", circle.detector_roll.to_degrees()),
            ("detector_tilt", circle.detector_tilt.to_degrees()),
            ("detector_yaw", circle.detector_yaw.to_degrees()),
            ("rise_per_turn", circle.rise_per_turn),
            ("tilt", circle.tilt.to_degrees()),
        ] {
            self.numbers(key, (value != 0.0).then_some(value));
        }
        let in_radians = circle.angles.iter().any(|angle| angle.was_given_in_radians());
        if in_radians {
            self.words("angle_unit", "radians");
        }
        let as_given = if in_radians { Angle::to_radians } else { Angle::to_degrees };
        let angles: Vec<f64> = circle.angles.iter().copied().map(as_given).collect();
        match even_steps(&angles) {
            Some([start, step]) => {
                self.lines.push(format!("angles = {{ start = {start:?}, step = {step:?}, count = {} }}", angles.len()));
            }
            None => self.per_view("angles", &angles),
        }
        if let Some(shifts) = &circle.center_shifts {
            self.per_view("center_shifts", shifts);
        }
        if let Some(shifts) = &circle.central_row_shifts {
            self.per_view("central_row_shifts", shifts);
        }
    }
}

fn quoted(text: String) -> String {
    toml::Value::String(text).to_string()
}

/// A pattern that gives exactly the files of these parts, in their order.
fn pattern_of(parts: &[Part], in_number_order: bool) -> Option<PathBuf> {
    let [first, _, ..] = parts else { return None };
    if !parts.iter().all(|part| part.is_whole() && part.array.dataset == first.array.dataset) {
        return None;
    }
    let name = pattern::name(&first.array.path);
    let shared = parts
        .iter()
        .fold(name.as_str(), |shared, part| pattern::shared_start(shared, &pattern::name(&part.array.path)));
    let prefix = shared.trim_end_matches(|c: char| c.is_ascii_digit());
    let suffix = name[prefix.len()..].trim_start_matches(|c: char| c.is_ascii_digit());
    let numbers = ["*".into(), "?".repeat(name.len() - prefix.len() - suffix.len())];
    numbers.into_iter().map(|number| first.array.path.with_file_name(format!("{prefix}{number}{suffix}"))).find(
        |pattern| {
            let files = pattern::expand(pattern).and_then(if in_number_order { pattern::in_number_order } else { Ok });
            files.is_ok_and(|files| files.iter().eq(parts.iter().map(|part| &part.array.path)))
        },
    )
}
