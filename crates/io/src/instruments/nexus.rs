//! NXtomo, and NeXus files that only share its idea: one stack of frames, sorted by an `image_key`.

use radonite_geometry::Scan;

use super::hdf5_fields::{OptionalFields, angle_unit};
use crate::Warning;
use crate::error::{Error, Result, refuse};
use crate::formats::hdf5::{Dataset, Hdf5File, label};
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

/// A group with frames and their keys.
struct Detector {
    entry: String,
    name: String,
}

impl Detector {
    fn path(&self) -> String {
        format!("{}/instrument/{}", self.entry, self.name)
    }
}

/// Opens the one scan that lies at or under the group `within`.
pub(crate) fn open(file: &Hdf5File, within: &str) -> Result<Contents> {
    let mut warnings = Vec::new();
    let (detector, data) = choose_detector(file, within, &mut warnings)?;
    let array = data.into_array()?;
    let all = Stack::new(&array.label(), vec![Part::new(array)])?;
    let [frames, rows, columns] = all.shape();
    let roles = roles(file, &detector, frames)?;
    let Some(projections) = select(&all, &roles, Role::Projection)? else {
        refuse!(all.label(), "has no projections: no frame has an image_key of 0");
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
    warnings.extend(not_honoured(file, &detector, &roles));
    let own = |name: &str| format!("instrument/{}/{name}", detector.name);
    let mut fields = OptionalFields { file, base: &detector.entry, warnings: &mut warnings };
    circle.center = fields.number(&[&own("x_rotation_axis_pixel_position")]);
    // A size under `sample` has the optics' magnification taken out.
    let [height, width] =
        ["y_pixel_size", "x_pixel_size"].map(|name| fields.length(&[&format!("sample/{name}"), &own(name)]));
    let length_unit = width.or(height).map(|(width, unit)| {
        circle.detector.pixel_size = [height.map_or(width, |(height, own_unit)| own_unit.convert(height, unit)), width];
        unit
    });
    let energies = [
        "instrument/beam/incident_energy",
        "beam/incident_energy",
        "sample/beam/incident_energy",
        "instrument/monochromator/energy",
    ];
    Ok(Contents {
        length_unit,
        energy_kev: fields.energy_kev(&energies),
        propagation_distance_m: fields.metres(&["sample/propagation_distance", &own("distance")]),
        ..Contents::from_instrument("NeXus", Some(Measurement::new(projections, values)?), circle, warnings)
    })
}

fn choose_detector(file: &Hdf5File, within: &str, warnings: &mut Vec<Warning>) -> Result<(Detector, Dataset)> {
    let children = |group: &str| file.members(group).iter().map(|name| format!("{group}/{name}")).collect::<Vec<_>>();
    let mut entries = children("");
    entries.extend(entries.iter().flat_map(|entry| children(entry)).collect::<Vec<_>>());
    let wanted = format!("{}/", within.trim_end_matches('/'));
    let mut detectors = Vec::new();
    for entry in entries {
        let names = file.members(&format!("{entry}/instrument")).into_iter();
        detectors.extend(names.map(|name| Detector { entry: entry.clone(), name }).filter(|detector| {
            let (path, members) = (detector.path() + "/", file.members(&detector.path()));
            path.starts_with(&wanted)
                && ["data", "image_key"].iter().all(|name| members.iter().any(|member| member == name))
        }));
    }
    let is_nxtomo = |detector: &Detector| {
        let definition = file.find(&format!("{}/definition", detector.entry)).ok().flatten();
        definition.and_then(|dataset| dataset.text()).is_some_and(|name| name.trim() == "NXtomo")
    };
    if detectors.iter().any(is_nxtomo) {
        detectors.retain(is_nxtomo);
    }

    let several_entries = detectors.iter().any(|detector| detector.entry != detectors[0].entry);
    let paths: Vec<_> = detectors.iter().map(Detector::path).collect();
    let (mut usable, mut faults) = (Vec::new(), Vec::new());
    for detector in detectors {
        match file.require(&format!("{}/data", detector.path())) {
            Ok(data) if data.sides().len() == 3 => usable.push((detector, data)),
            Ok(data) => faults.push(Error::invalid(data.label(), "does not have the three axes of a stack of frames")),
            Err(fault) => faults.push(fault),
        }
    }
    let path = file.path();
    if several_entries || usable.len() > 1 {
        refuse!(
            path,
            "holds several scans ({}); name one, as in {}",
            paths.join(", "),
            label(path, &paths[0]).display()
        );
    }
    let faults: Vec<_> = faults.iter().map(Error::to_string).collect();
    match usable.pop() {
        Some(found) => {
            warnings.extend(faults.iter().map(|fault| Warning::Assumed(format!("a detector is passed over: {fault}"))));
            Ok(found)
        }
        None if faults.is_empty() => refuse!(
            path,
            "has no /exchange/data, and no NeXus detector with `data` and `image_key` under {wanted}; \
             a scan file can name any of its datasets"
        ),
        None => refuse!(path, "has no frames that can be read: {}", faults.join("; ")),
    }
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
fn select(all: &Stack, roles: &[Role], wanted: Role) -> Result<Option<Stack>> {
    let (mut parts, mut first, mut views) = (Vec::new(), 0, 0);
    for run in roles.chunk_by(|role, next| role == next) {
        if run[0] == wanted {
            let mut part = all.parts()[0].select(first..first + run.len());
            part.position = (wanted == Role::Flat).then_some(views as f64 - 0.5);
            parts.push(part);
        }
        first += run.len();
        views += if run[0] == Role::Projection { run.len() } else { 0 };
    }
    (!parts.is_empty()).then(|| Stack::new(all.label(), parts)).transpose()
}

fn of_projections(dataset: &Dataset, roles: &[Role]) -> Result<Vec<f64>> {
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
    let mut dataset = file.find(&format!("{entry}/sample/rotation_angle"))?;
    if dataset.is_none() {
        dataset = file.find(&format!("{entry}/data/rotation_angle"))?;
    }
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

/// Flips of the detector, and moves of the sample during the projections.
fn not_honoured(file: &Hdf5File, detector: &Detector, roles: &[Role]) -> Option<Warning> {
    let holds = |name: String, test: &dyn Fn(&Dataset) -> bool| file.find(&name).ok()?.filter(test).map(|_| name);
    let moves =
        |dataset: &Dataset| of_projections(dataset, roles).is_ok_and(|places| places.iter().any(|&at| at != places[0]));
    let flips = ["x", "y"].map(|axis| holds(format!("{}/{axis}_flipped", detector.path()), &Dataset::is_set));
    let translations =
        ["x", "y", "z"].map(|axis| holds(format!("{}/sample/{axis}_translation", detector.entry), &moves));
    let chain = format!("{}/transformations", detector.path());
    let turns = file.members(&chain).into_iter().filter(|name| name.starts_with('r')).map(|name| {
        holds(format!("{chain}/{name}"), &|turn| {
            turn.numbers().is_ok_and(|angles| angles.iter().any(|&angle| angle != 0.0))
        })
    });
    let keys: Vec<_> = flips.into_iter().chain(turns).chain(translations).flatten().collect();
    (!keys.is_empty()).then_some(Warning::NotHonoured { keys })
}
