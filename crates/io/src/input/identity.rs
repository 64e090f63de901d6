//! What an input must share with that of an earlier run, for the run to be resumed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use radonite_geometry::Fingerprint;

use super::Input;
use crate::error::{Error, Result};
use crate::measurement::Reference;
use crate::pattern::{folder_of, name};

impl Input {
    /// Named texts that change with the geometry, the volume, the choice of frames, and the path, size or time of any
    /// file of frames. It reads no file, and does not depend on the working folder.
    #[doc(hidden)]
    pub fn identity(&self) -> Result<Vec<(&'static str, String)>> {
        let first = canonical(&self.measurement()?.projections.parts()[0].array.path)?;
        let folder = folder_of(&first);
        Ok(vec![
            ("input's folder", folder.to_string_lossy().into()),
            ("input", self.frames_fingerprint(folder)?.to_string()),
            ("geometry", self.geometry_fingerprint()?.to_string()),
        ])
    }

    fn geometry_fingerprint(&self) -> Result<Fingerprint> {
        // Machines and releases may round the last digits differently.
        const STEPS_PER_PIXEL: f64 = (1 << 20) as f64;
        let (scan, grid) = (self.scan()?, self.grid()?);
        let pixel = f64::from(scan.views()[0].u.norm() as f32);
        let lengths =
            scan.vectors().flatten().chain(grid.voxel_size()).chain(grid.center_xyz()).chain(scan.detector_radius());
        Ok(Fingerprint::of(lengths.map(|length| (length / pixel * STEPS_PER_PIXEL).round()))
            .with("pixel", pixel)
            .with("beam", scan.beam())
            .with("shapes", Fingerprint::of_counts(self.shape().into_iter().chain(grid.shape())))
            .with_any("length_unit", self.length_unit()))
    }

    fn frames_fingerprint(&self, folder: &Path) -> Result<Fingerprint> {
        let measurement = self.measurement()?;
        let mut print = Fingerprint::default().with("transposed", measurement.transposed);
        let flips = Some(measurement.flips()).filter(|flips| flips.contains(&true));
        print = print.with_any("flips", flips.map(Fingerprint::of)).with_any("flat_scale", measurement.flat_scale);
        let mut stacks = vec![("projections", &measurement.projections)];
        let references = measurement.references(&self.path)?.into_iter().flatten();
        for (role, reference) in ["flats", "darks"].into_iter().zip(references) {
            match reference {
                Reference::Constant(value) => print = print.with(role, value),
                Reference::Frames(stack) => stacks.push((role, stack)),
            }
        }
        let mut seen = BTreeSet::new();
        for (role, part) in stacks.iter().flat_map(|(role, stack)| stack.parts().iter().map(move |part| (role, part))) {
            let array = &part.array;
            print = print
                .with(role, name(&array.path))
                .with_any("dataset", array.dataset.as_ref())
                .with("frames", Fingerprint::of_ranges([&part.frames]))
                .with_any("position", part.position);
            for path in [&array.path].into_iter().chain(&array.linked_files).filter(|path| seen.insert(*path)) {
                print = print.with("file", file_fingerprint(path, folder)?);
            }
        }
        Ok(print)
    }
}

fn file_fingerprint(path: &Path, folder: &Path) -> Result<Fingerprint> {
    let facts = path.metadata().map_err(Error::reading(path))?;
    let modified = facts.modified().map_err(Error::reading(path))?.duration_since(UNIX_EPOCH);
    let path = canonical(path)?;
    Ok(Fingerprint::default()
        .with("path", path.strip_prefix(folder).unwrap_or(&path).display())
        .with("bytes", facts.len())
        .with("modified", modified.unwrap_or_else(|before| before.duration()).as_nanos()))
}

fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(Error::reading(path))
}
