//! The lists of angles that a Nikon scanner leaves beside its `.xtekct`.

use std::path::{Path, PathBuf};

use radonite_geometry::Angle;

use super::series::stem;
use super::settings::Settings;
use crate::error::{Result, refuse};
use crate::pattern::{beside, name};
use crate::{Warning, angle_list, text};

/// Replaces the even `angles` by a list's, where the file asks for that, or is silent and they differ. Returns the list.
pub(super) fn take_listed_angles(
    path: &Path,
    scan_name: &str,
    angles: &mut [Angle],
    warnings: &mut Vec<Warning>,
) -> Result<Option<PathBuf>> {
    let is_wanted = Settings::from_ini(path, "Nikon", &["XTekCT", "CTPro"])?.flag("AngleFile_Use")?;
    let names = [".ang", "_ctdata.txt"].map(|end| [&stem(path), scan_name, ""].map(|start| format!("{start}{end}")));
    let Some(list) = names.iter().flatten().map(|name| beside(path, name)).find(|list| list.is_file()) else {
        let missing = || {
            Warning::Assumed("AngleFile_Use is on, but there is no .ang file, so the steps are taken to be even".into())
        };
        warnings.extend((is_wanted == Some(true)).then(missing));
        return Ok(None);
    };
    let turned = match read(&list, angles.len()) {
        Ok(turned) => turned,
        Err(fault) if is_wanted == Some(true) => return Err(fault),
        Err(fault) => {
            let passed_over = || Warning::Assumed(format!("the steps are taken to be even, since {fault}"));
            warnings.extend(is_wanted.is_none().then(passed_over));
            return Ok(None);
        }
    };
    let first = angles[0].to_degrees();
    let step = angles.get(1).map_or(0.0, |second| second.to_degrees() - first);
    let largest_miss = |sign: f64| {
        let miss = |(angle, turned): (&Angle, &f64)| {
            (angle.to_degrees() - first - sign * turned + 180.0).rem_euclid(360.0) - 180.0
        };
        angles.iter().zip(&turned).map(miss).fold(0.0, |most, miss| miss.abs().max(most))
    };
    // A list that agrees with the steps may count the other way.
    let sign = if largest_miss(1.0) < step.abs() / 2.0 { 1.0 } else { -1.0 };
    let (miss, list_name) = (largest_miss(sign), name(&list));
    let (differs, is_reliable) = (miss > step.abs() / 2.0, list_name.ends_with(".ang"));
    let is_used = is_wanted.unwrap_or(differs && is_reliable);
    if differs && is_wanted != Some(true) {
        let outcome = if is_used {
            "and are used; set AngleFile_Use=False to keep the steps"
        } else {
            "but are not used; set AngleFile_Use=True to use them"
        };
        warnings.push(Warning::Assumed(format!(
            "the angles in {list_name} are up to {miss:.2}° from even steps, {outcome}"
        )));
    }
    if is_used {
        angles.iter_mut().zip(turned).for_each(|(angle, turned)| *angle = Angle::degrees(first + sign * turned));
    }
    Ok(is_used.then_some(list))
}

/// The degrees from the first view to each.
fn read(list: &Path, views: usize) -> Result<Vec<f64>> {
    let text = text::read(list)?;
    // `_ctdata.txt` has a small table of its own first.
    let table = text.find("Angle").map_or(0, |at| text[..at].rfind('\n').map_or(0, |end| end + 1));
    let degrees = angle_list::parse(list, &("\n".repeat(text[..table].lines().count()) + &text[table..]))?;
    if !(views..=views + 1).contains(&degrees.len()) {
        refuse!(list, "has {} angles, but there are {views} views", degrees.len());
    }
    Ok(degrees[..views].iter().map(|angle| angle - degrees[0]).collect())
}
