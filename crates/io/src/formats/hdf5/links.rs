//! Follows links by hand, because the library does not tell which file a dataset is in.

use std::path::{Path, PathBuf};

use rust_hdf5::{Hdf5Error, LinkClass};

use super::Hdf5File;
use crate::error::{Result, refuse};
use crate::pattern::folder_of;

/// HDF5's own limit.
const MAX_LINKS: usize = 16;

pub(super) struct Target {
    /// `None` for the file that the search began in.
    pub(super) file: Option<Hdf5File>,
    pub(super) name: String,
}

/// Where `name` leads, or `None` if there is no such name. A link that leads nowhere is an error.
pub(super) fn follow(start: &Hdf5File, name: &str, label: &Path) -> Result<Option<Target>> {
    let steps = |path: &str| -> Vec<String> {
        path.split('/').filter(|step| !["", "."].contains(step)).rev().map(str::to_owned).collect()
    };
    let (mut file, mut walked, mut ahead) = (None, Vec::new(), steps(name));
    // The last `own_steps` of `ahead` are the caller's; any others come from a link.
    let (mut own_steps, mut links) = (ahead.len(), 0);
    while let Some(step) = ahead.pop() {
        let is_own = ahead.len() < own_steps;
        own_steps = own_steps.min(ahead.len());
        let current: &Hdf5File = file.as_ref().unwrap_or(start);
        walked.push(step);
        let path = match current.file.root_group().link_class(&walked.join("/")) {
            Ok(LinkClass::Hard | LinkClass::UserDefined { .. }) => continue,
            Ok(LinkClass::Soft { path }) => {
                walked.truncate(if path.starts_with('/') { 0 } else { walked.len() - 1 });
                path
            }
            Ok(LinkClass::External { file: other, path }) => {
                file = Some(Hdf5File::open_after(&locate(&current.path, &other, label)?, &start.visited)?);
                walked.clear();
                path
            }
            Err(Hdf5Error::NotFound(_)) if is_own => return Ok(None),
            Err(Hdf5Error::NotFound(_)) => {
                refuse!(label, "links to /{} in {}, which does not exist", walked.join("/"), current.path.display())
            }
            Err(cause) => refuse!(label, "{cause}"),
        };
        links += 1;
        if links > MAX_LINKS {
            refuse!(label, "leads through more than {MAX_LINKS} links, which may form a loop");
        }
        ahead.extend(steps(&path));
    }
    Ok(Some(Target { file, name: walked.join("/") }))
}

/// Finds a file that `holder` names. As in HDF5, an absolute name that leads nowhere is tried beside `holder`.
pub(super) fn locate(holder: &Path, name: &str, label: &Path) -> Result<PathBuf> {
    let name = Path::new(name);
    let moved = if name.is_absolute() { name.file_name().map_or(name, Path::new) } else { name };
    let real_holder = holder.canonicalize().unwrap_or_else(|_| holder.into());
    let places = [folder_of(holder).join(name), folder_of(holder).join(moved), folder_of(&real_holder).join(moved)];
    match places.iter().find(|place| place.is_file()) {
        Some(place) => Ok(place.clone()),
        None => refuse!(label, "takes its data from {}, which is missing", places[0].display()),
    }
}
