use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use ndarray::Array2;

use super::Input;
use crate::error::Result;
use crate::frames::{Frames, check_range};
use crate::measurement::{FlatGroup, Reference, Values};

/// The flats and the darks: their frames, or else the counts that stand for them.
#[allow(missing_docs, reason = "the two kinds")]
pub struct ReferenceFrames {
    pub flats: std::result::Result<Frames, f32>,
    pub darks: std::result::Result<Frames, f32>,
    /// Where among the views each flat was taken, if that is known.
    pub places: Vec<Option<f64>>,
    /// What the flats, less the dark, are multiplied by.
    pub flat_scale: f32,
}

/// Reading by parts, for a pipeline that corrects the projections itself.
#[doc(hidden)]
impl Input {
    /// The raw projections.
    pub fn frames(&self) -> Result<Frames> {
        let all = Frames::new(self.measurement()?.projections.clone());
        Ok(self.contents.chosen_views.iter().fold(all, |all, views| all.select(views)))
    }

    /// The raw flats and darks, or `None` if the frames are line integrals already.
    pub fn references_apart(&self) -> Result<Option<ReferenceFrames>> {
        let measurement = self.measurement()?;
        let Some(references) = measurement.references(&self.path)? else { return Ok(None) };
        let [flats, darks] = references.map(|reference| match reference {
            Reference::Frames(stack) => Ok(Frames::new(stack.clone())),
            Reference::Constant(counts) => Err(*counts),
        });
        let places =
            flats.iter().flat_map(Frames::positions).map(|place| Some(self.place_among_chosen(place?))).collect();
        Ok(Some(ReferenceFrames { flats, darks, places, flat_scale: measurement.flat_scale.unwrap_or(1.0) }))
    }

    /// These rows of the mean flat and of the mean dark, or `None` if the frames are line integrals already.
    ///
    /// Averaging takes 8 bytes for each pixel of the rows, and 16 MiB or one block of frames, besides the result.
    pub fn mean_flat_and_dark(&self, rows: Range<usize>) -> Result<Option<[Array2<f32>; 2]>> {
        let Some(references) = self.references(&rows)? else { return Ok(None) };
        let projections = &self.measurement()?.projections;
        let [flat, dark] = references.map(|reference| reference.mean(projections, rows.clone()));
        let (mut flat, dark) = (flat?, dark?);
        self.match_exposure(&mut flat, &dark)?;
        Ok(Some([flat, dark]))
    }

    fn match_exposure(&self, flat: &mut Array2<f32>, dark: &Array2<f32>) -> Result<()> {
        if let Some(scale) = self.measurement()?.flat_scale {
            flat.zip_mut_with(dark, |flat, dark| *flat = dark + (*flat - dark) * scale);
        }
        Ok(())
    }

    /// These rows of the mean of each group of flats, by rising position; none for line integrals.
    ///
    /// Either all groups have a position, or there is one group.
    pub fn flat_groups(&self, rows: Range<usize>) -> Result<Vec<FlatGroup>> {
        let Some([flats, darks]) = self.references(&rows)? else { return Ok(Vec::new()) };
        let measurement = self.measurement()?;
        let dark = measurement.flat_scale.map(|_| darks.mean(&measurement.projections, rows.clone())).transpose()?;
        let mut groups = flats.group_means(&measurement.projections, rows)?;
        for group in &mut groups {
            group.position = group.position.map(|place| self.place_among_chosen(place));
            dark.iter().try_for_each(|dark| self.match_exposure(&mut group.mean, dark))?;
        }
        Ok(groups)
    }

    /// The positions of the [groups of flats](Self::flat_groups), without reading them; none if they are not known.
    pub fn flat_positions(&self) -> Vec<f64> {
        match self.contents.measurement.as_ref().map(|measurement| &measurement.values) {
            Some(Values::Intensities { flats, .. }) => {
                flats.groups().into_iter().filter_map(|group| Some(self.place_among_chosen(group.0?))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The file that was opened, and all others that its frames or its geometry come from.
    pub fn files(&self) -> Result<Vec<&Path>> {
        let mut stacks = Vec::new();
        if let Some(measurement) = &self.contents.measurement {
            stacks.push(&measurement.projections);
            if let Values::Intensities { flats, darks } = &measurement.values {
                stacks.extend([flats, darks].into_iter().filter_map(Reference::stack));
            }
        }
        let arrays = stacks.into_iter().flat_map(|stack| stack.parts()).map(|part| &part.array);
        let frames = arrays.flat_map(|array| [&array.path].into_iter().chain(&array.linked_files));
        let files: BTreeSet<&Path> =
            frames.chain([&self.path]).chain(&self.contents.side_files).map(AsRef::as_ref).collect();
        Ok(files.into_iter().collect())
    }

    /// Whether the frames are intensities, which the input's own flats correct.
    pub fn has_flats(&self) -> Result<bool> {
        Ok(self.measurement()?.references(&self.path)?.is_some())
    }

    fn references(&self, rows: &Range<usize>) -> Result<Option<[&Reference; 2]>> {
        check_range(&self.path, "rows", rows, 0..self.shape[1])?;
        self.measurement()?.references(&self.path)
    }
}
