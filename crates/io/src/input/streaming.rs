use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::Path;

use ndarray::Array2;

use super::Input;
use crate::error::{Error, Result};
use crate::frames::{Frames, check_range};
use crate::measurement::{FlatGroup, Reference, Values};

/// Reading by parts, for a pipeline that corrects the projections itself.
#[doc(hidden)]
impl Input {
    /// The raw projections.
    pub fn frames(&self) -> Result<Frames> {
        Ok(Frames::new(self.measurement()?.projections.clone()))
    }

    /// These rows of the mean flat and of the mean dark, or `None` if the frames are line integrals already.
    ///
    /// Averaging takes 8 bytes for each pixel of the rows, and 16 MiB or one block of frames, besides the result.
    pub fn mean_flat_and_dark(&self, rows: Range<usize>) -> Result<Option<[Array2<f32>; 2]>> {
        let Some(references) = self.references(&rows)? else { return Ok(None) };
        let projections = &self.measurement()?.projections;
        let [flat, dark] = references.map(|reference| reference.mean(projections, rows.clone()));
        Ok(Some([flat?, dark?]))
    }

    /// These rows of the mean of each group of flats, by rising position; none for line integrals.
    ///
    /// Either all groups have a position, or there is one group.
    pub fn flat_groups(&self, rows: Range<usize>) -> Result<Vec<FlatGroup>> {
        let Some([flats, _]) = self.references(&rows)? else { return Ok(Vec::new()) };
        flats.group_means(&self.measurement()?.projections, rows)
    }

    /// The positions of the [groups of flats](Self::flat_groups), without reading them; none if they are not known.
    pub fn flat_positions(&self) -> Vec<f64> {
        match self.contents.measurement.as_ref().map(|measurement| &measurement.values) {
            Some(Values::Intensities { flats, .. }) => flats.groups().into_iter().filter_map(|group| group.0).collect(),
            _ => Vec::new(),
        }
    }

    /// Changes with the geometry, the volume, the choice of frames, and the name, size or time of any file of frames.
    ///
    /// It reads no file, and does not depend on the working folder. Only fingerprints from one build compare.
    pub fn fingerprint(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        let scan = self.scan()?;
        scan.vectors().flatten().for_each(|number| number.to_bits().hash(&mut hasher));
        let physics = (self.length_unit(), self.energy_kev(), self.propagation_distance_m());
        format!("{:?}", (scan.beam(), self.shape, self.grid()?, physics)).hash(&mut hasher);

        let measurement = self.measurement()?;
        let mut stacks = vec![("projections", &measurement.projections)];
        for (role, reference) in
            ["flats", "darks"].into_iter().zip(measurement.references(&self.path)?.into_iter().flatten())
        {
            match reference {
                Reference::Constant(value) => (role, value.to_bits()).hash(&mut hasher),
                Reference::Frames(stack) => stacks.push((role, stack)),
            }
        }
        let mut seen = BTreeSet::new();
        for (role, part) in stacks.iter().flat_map(|(role, stack)| stack.parts().iter().map(move |part| (role, part))) {
            let array = &part.array;
            (role, &array.dataset, &part.frames, part.position.map(f64::to_bits), measurement.transposed)
                .hash(&mut hasher);
            array.path.file_name().hash(&mut hasher);
            for path in [&array.path].into_iter().chain(&array.linked_files).filter(|path| seen.insert(*path)) {
                let facts =
                    path.metadata().and_then(|facts| Ok((path.canonicalize()?, facts.len(), facts.modified()?)));
                facts.map_err(Error::reading(path))?.hash(&mut hasher);
            }
        }
        Ok(hasher.finish())
    }

    /// The file that was opened, and those that hold its frames.
    pub fn files(&self) -> Result<Vec<&Path>> {
        let measurement = self.measurement()?;
        let references = measurement.references(&self.path)?.into_iter().flatten();
        let stacks = references.filter_map(|reference| match reference {
            Reference::Frames(stack) => Some(stack),
            Reference::Constant(_) => None,
        });
        let arrays = stacks.chain([&measurement.projections]).flat_map(|stack| stack.parts()).map(|part| &part.array);
        let frames = arrays.flat_map(|array| [&array.path].into_iter().chain(&array.linked_files));
        Ok(frames.chain([&self.path]).map(AsRef::as_ref).collect())
    }

    fn references(&self, rows: &Range<usize>) -> Result<Option<[&Reference; 2]>> {
        check_range(&self.path, "rows", rows, 0..self.shape[1])?;
        self.measurement()?.references(&self.path)
    }
}
