//! NXtomo, and NeXus files that only share its idea: one stack of frames, sorted by an `image_key`.

use radonite_geometry::{Angle, CircularScan, Scan};

use super::hdf5_fields::{OptionalFields, angle_unit};
use super::nexus_layout::{Detector, choose_detector};
use crate::Warning;
use crate::error::{Result, refuse};
use crate::formats::hdf5::{Dataset, Hdf5File};
use crate::measurement::{Measurement, Reference, Values};
use crate::part::Part;
use crate::setup::Contents;
use crate::stack::Stack;
use crate::units::AngleUnit;

const NO_FLATS_REMEDY: &str = "no frame has an image_key of 1, so write the input as a scan file and give it `flats`";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Projection,
    Flat,
    Dark,
    Unused,
}

/// Opens the one scan that lies at or under the group `within`.
pub(crate) fn open(file: &Hdf5File, within: &str) -> Result<Contents> {
    let mut warnings = Vec::new();
    let (detector, data) = choose_detector(file, within, &mut warnings)?;
    let all = Part::new(data.into_array()?);
    let [frames, rows, columns] = all.shape();
    let roles = roles(file, &detector, frames)?;
    let Some(projections) = select(&all, &roles, Role::Projection)? else {
        refuse!(&all.array.label(), "has no projections: no frame has an image_key of 0");
    };
    let [flats, darks] = [Role::Flat, Role::Dark].map(|role| select(&all, &roles, role));
    let values = Values::intensities(
        flats?.map(Reference::Frames),
        darks?.map(Reference::Frames),
        NO_FLATS_REMEDY,
        &mut warnings,
    );

    let (angles, unit) = angles(file, &detector, &roles, &mut warnings)?;
    let mut circle = Scan::parallel(
        radonite_geometry::Detector::new(rows, columns),
        angles.into_iter().map(|angle| unit.angle(angle)),
    );
    let (flips, other_turns) = flips(file, &detector);
    let keys: Vec<_> = other_turns.into_iter().chain(translations(file, &detector, &roles)).collect();
    warnings.extend((!keys.is_empty()).then_some(Warning::NotHonoured { keys }));
    let monitor = monitor(file, &detector, &roles);
    let measurement = Measurement { monitor, ..Measurement::new(projections, values)? }.flipped(flips);
    let own = |name: &str| format!("{}/{}/{name}", detector.instrument, detector.name);
    let mut fields = OptionalFields { file, base: &detector.entry, warnings: &mut warnings };
    if let Some(position) = fields.number(&[&own("x_rotation_axis_pixel_position")]) {
        let is_from_esrf = file.members(&detector.path()).iter().any(|name| name == "image_key_control");
        circle.center = Some(axis_column(position, &circle, is_from_esrf, fields.warnings));
    }
    // A size under `sample` has the optics' magnification taken out.
    let [height, width] =
        ["y_pixel_size", "x_pixel_size"].map(|name| fields.length(&[&format!("sample/{name}"), &own(name)]));
    let length_unit = width.or(height).map(|(width, unit)| {
        circle.detector.pixel_size = [height.map_or(width, |(height, own_unit)| own_unit.convert(height, unit)), width];
        unit
    });
    let energies = [
        &format!("{}/beam/incident_energy", detector.instrument),
        "beam/incident_energy",
        "sample/beam/incident_energy",
        &format!("{}/monochromator/energy", detector.instrument),
    ];
    Ok(Contents {
        length_unit,
        energy_kev: fields.energy_kev(&energies),
        propagation_distance_m: fields.metres(&["sample/propagation_distance", &own("distance")]),
        ..Contents::from_instrument("NeXus", Some(measurement), circle, warnings)
    })
}

/// The definition counts from the first column, and ESRF from the middle. This takes the likelier, for the data to check.
fn axis_column(position: f64, circle: &CircularScan, is_from_esrf: bool, warnings: &mut Vec<Warning>) -> f64 {
    let middle = circle.detector.middle()[1];
    let (absolute, relative) = (position, middle + position);
    let degrees = |view: Option<&Angle>| view.map_or(0.0, |angle| angle.to_degrees());
    let may_be_offset = (degrees(circle.angles.last()) - degrees(circle.angles.first())).abs() > 270.0;
    let is_relative =
        if may_be_offset { is_from_esrf && position < middle || position <= 0.0 } else { position < middle / 2.0 };
    let [used, other] = if is_relative { [relative, absolute] } else { [absolute, relative] };
    let leeway = if may_be_offset { middle } else { 0.7 * middle };
    warnings.extend(((other - middle).abs() < leeway).then_some(Warning::CenterAmbiguous { used, other }));
    used
}

/// The beam in each projection, as a share of that in the flats.
fn monitor(file: &Hdf5File, detector: &Detector, roles: &[Role]) -> Option<Vec<f64>> {
    let readings = per_frame(&file.find(&format!("{}/control/data", detector.entry)).ok()??, roles.len()).ok()?;
    let of_role = |wanted| readings.iter().zip(roles).filter(move |(_, role)| **role == wanted).map(|pair| *pair.0);
    let mut of_flats: Vec<f64> = of_role(Role::Flat).collect();
    of_flats.sort_by(f64::total_cmp);
    // A flat that had no beam is left out of the mean flat too.
    let usual = *of_flats.get(of_flats.len() / 2).filter(|&&reading| reading > 0.0)?;
    of_flats.retain(|&reading| reading > usual / 2.0);
    let level = of_flats.iter().sum::<f64>() / of_flats.len() as f64;
    Some(of_role(Role::Projection).map(|reading| reading / level).collect())
}

fn per_frame(dataset: &Dataset, frames: usize) -> Result<Vec<f64>> {
    if dataset.len() != frames {
        refuse!(dataset.label(), "has {} values, but there are {frames} frames", dataset.len());
    }
    dataset.numbers()
}

fn roles(file: &Hdf5File, detector: &Detector, frames: usize) -> Result<Vec<Role>> {
    let dataset = file.require(&format!("{}/image_key", detector.path()))?;
    let mut keys = per_frame(&dataset, frames)?;
    if let Some(control) = file.find(&format!("{}/image_key_control", detector.path()))? {
        // Only this list tells alignment frames from projections.
        let controls = per_frame(&control, frames)?;
        keys.iter_mut().zip(controls).filter(|(_, control)| *control == -1.0).for_each(|(key, control)| *key = control);
    }
    let role = |(frame, key): (usize, f64)| match key {
        0.0 => Ok(Role::Projection),
        1.0 => Ok(Role::Flat),
        2.0 => Ok(Role::Dark),
        -1.0 | 3.0 => Ok(Role::Unused),
        _ => refuse!(dataset.label(), "is {key} for frame {frame}, but a key must be 0, 1, 2 or 3"),
    };
    keys.into_iter().enumerate().map(role).collect()
}

/// The frames that have a role, if any do. Flats get their place among the projections.
fn select(all: &Part, roles: &[Role], wanted: Role) -> Result<Option<Stack>> {
    let (mut parts, mut first, mut views) = (Vec::new(), 0, 0);
    for run in roles.chunk_by(|role, next| role == next) {
        if run[0] == wanted {
            let mut part = all.select(first..first + run.len());
            part.position = (wanted == Role::Flat).then_some(views as f64 - 0.5);
            parts.push(part);
        }
        first += run.len();
        views += if run[0] == Role::Projection { run.len() } else { 0 };
    }
    (!parts.is_empty()).then(|| Stack::new(&all.array.label(), parts)).transpose()
}

fn of_projections(dataset: &Dataset, roles: &[Role]) -> Result<Vec<f64>> {
    if dataset.len() == roles.iter().filter(|role| **role == Role::Projection).count() {
        return dataset.numbers();
    }
    let pairs = per_frame(dataset, roles.len())?.into_iter().zip(roles);
    Ok(pairs.filter(|(_, role)| **role == Role::Projection).map(|(value, _)| value).collect())
}

fn angles(
    file: &Hdf5File,
    detector: &Detector,
    roles: &[Role],
    warnings: &mut Vec<Warning>,
) -> Result<(Vec<f64>, AngleUnit)> {
    let entry = &detector.entry;
    // A sample may have any name.
    let has_angles =
        |group: &String| file.members(&format!("{entry}/{group}")).iter().any(|name| name == "rotation_angle");
    let group = ["sample".into(), "data".into()].into_iter().chain(file.members(entry)).find(has_angles);
    let dataset = file.find(&format!("{entry}/{}/rotation_angle", group.as_deref().unwrap_or("sample")))?;
    let is_standard = dataset.is_some();
    let Some(dataset) = dataset.or_else(|| motor_angles(file, detector, roles.len())) else {
        let name = &detector.name;
        refuse!(
            file.path(),
            "has no angles: neither {entry}/sample/rotation_angle nor a readable rotation motor in {entry}/{name}"
        );
    };
    let unit = angle_unit(&dataset)?;
    if unit.is_none() || !is_standard {
        let in_unit = if unit.is_none() { ", in degrees since it has no units" } else { "" };
        warnings.push(Warning::Assumed(format!("the angles are taken from {}{in_unit}", dataset.label().display())));
    }
    Ok((of_projections(&dataset, roles)?, unit.unwrap_or(AngleUnit::Degrees)))
}

/// Diamond lists the scanned motors in a group named after the detector. Measured angles win over those that were set.
fn motor_angles(file: &Hdf5File, detector: &Detector, frames: usize) -> Option<Dataset> {
    let group = format!("{}/{}", detector.entry, detector.name);
    let mut names = file.members(&group);
    names.retain(|name| ["theta", "rot", "angle"].iter().any(|word| name.to_lowercase().contains(word)));
    names.sort_by_key(|name| name.ends_with("_set"));
    names.iter().filter_map(|name| file.find(&format!("{group}/{name}")).ok()?).find(|found| found.sides() == [frames])
}

/// Whether the rows and the columns are flipped, and the detector's turns that are no flips.
///
/// As ESRF writes them, half a turn about x flips the rows, about y the columns, and about z both.
fn flips(file: &Hdf5File, detector: &Detector) -> ([bool; 2], Vec<String>) {
    let find = |name: &str| file.find(&format!("{}/{name}", detector.path())).ok().flatten();
    let (mut flips, mut others) = ([false; 2], Vec::new());
    for name in
        file.members(&format!("{}/transformations", detector.path())).iter().filter(|name| name.starts_with('r'))
    {
        let Some(turn) = find(&format!("transformations/{name}")) else { continue };
        let unit = angle_unit(&turn).ok().flatten().unwrap_or(AngleUnit::Degrees);
        let numbers = turn.numbers().unwrap_or_default();
        let is_at =
            |degrees: f64| numbers.iter().all(|&angle| (unit.angle(angle).to_degrees().abs() - degrees).abs() < 1e-3);
        match name.as_str() {
            _ if is_at(0.0) => {}
            "rx" if is_at(180.0) => flips[0] ^= true,
            "ry" if is_at(180.0) => flips[1] ^= true,
            "rz" if is_at(180.0) => flips = flips.map(|flip| !flip),
            _ => others.push(format!("{}/transformations/{name}", detector.path())),
        }
    }
    // Some files say it in both ways.
    let is_set = |name: &str| find(name).is_some_and(|flag| flag.is_set());
    ([flips[0] || is_set("y_flipped"), flips[1] || is_set("x_flipped")], others)
}

/// The moves of the sample during the projections.
fn translations(file: &Hdf5File, detector: &Detector, roles: &[Role]) -> Vec<String> {
    let moves = |name: &String| {
        let places = file.find(name).ok().flatten().and_then(|dataset| of_projections(&dataset, roles).ok());
        places.is_some_and(|places| places.iter().any(|&at| at != places[0]))
    };
    ["x", "y", "z"]
        .map(|axis| format!("{}/sample/{axis}_translation", detector.entry))
        .into_iter()
        .filter(moves)
        .collect()
}
