//! Which of a file's views, flats and darks are used.

use radonite_geometry::{Numbers, Setting};
use serde::{Deserialize, Serialize};

use super::Input;
use crate::error::{Result, refuse};
use crate::measurement::{Reference, Values};

/// Frames that were found not to belong. Each kind is counted from 0, as the file has them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "the three kinds of frame")]
pub struct LeftOut {
    pub views: Numbers,
    pub flats: Numbers,
    pub darks: Numbers,
}

#[doc(hidden)]
impl Input {
    /// The file's own number of each view that is in use.
    pub fn view_numbers(&self) -> Vec<usize> {
        self.contents.chosen_views.clone().unwrap_or_else(|| (0..self.shape[0]).collect())
    }

    pub(super) fn choose_views(&mut self, only: Option<&Numbers>, dropped: Option<&Numbers>) -> Result<()> {
        only.map_or(Ok(()), |only| self.keep_views("views", only, true))?;
        dropped.map_or(Ok(()), |dropped| self.keep_views("drop_views", dropped, false))?;
        self.overrides.views = only.cloned().or(self.overrides.views.take());
        self.overrides.drop_views = dropped.cloned().or(self.overrides.drop_views.take());
        Ok(())
    }

    /// Keeps those that are named, or those that are not.
    fn keep_views(&mut self, setting: &str, numbers: &Numbers, keeps_named: bool) -> Result<()> {
        let (setting, count) = (Setting(setting), self.shape[0]);
        let Some(marks) = numbers.marks(count) else {
            refuse!(&self.path, "{setting} is {numbers}, but must name some of the views 0:{count}");
        };
        let mut kept = self.view_numbers();
        kept.retain(|&view| marks[view] == keeps_named);
        if kept.is_empty() {
            refuse!(&self.path, "{setting} leaves no view");
        }
        self.contents.chosen_views = (kept.len() < count).then_some(kept);
        Ok(())
    }

    /// To be called once for each kind of frame, since it renumbers the flats and darks.
    pub fn leave_out(&mut self, frames: LeftOut) -> Result<()> {
        self.keep_views("drop_views", &frames.views, false)?;
        if let Some(Values::Intensities { flats, darks }) =
            self.contents.measurement.as_mut().map(|all| &mut all.values)
        {
            for (name, reference, numbers) in [("flats", flats, &frames.flats), ("darks", darks, &frames.darks)] {
                let (count, Reference::Frames(stack)) = (reference.frames(), reference) else { continue };
                let Some(marks) = numbers.marks(count).filter(|marks| marks.contains(&false)) else {
                    refuse!(&self.path, "has {count} {name}, of which {numbers} cannot be left out");
                };
                *stack = stack.select(&(0..count).filter(|&frame| !marks[frame]).collect::<Vec<_>>());
            }
        }
        let LeftOut { views, flats, darks } = &mut self.left_out;
        for (known, new) in [(views, frames.views), (flats, frames.flats), (darks, frames.darks)] {
            if !new.is_empty() {
                *known = new;
            }
        }
        Ok(())
    }

    /// Uses the same views as another opening of the same file.
    pub fn take_views_of(&mut self, other: &Self) {
        self.contents.chosen_views = other.contents.chosen_views.clone();
        self.left_out.views = other.left_out.views.clone();
    }

    pub fn left_out(&self) -> &LeftOut {
        &self.left_out
    }

    /// The place among the views in use of something that lies at this place among all. It keeps their order.
    pub(super) fn place_among_chosen(&self, place: f64) -> f64 {
        let Some(views) = &self.contents.chosen_views else { return place };
        let before = views.partition_point(|&view| view as f64 <= place).saturating_sub(1);
        let gap = views.get(before + 1).map_or(1, |next| next - views[before]);
        before as f64 + (place - views[before] as f64) / gap as f64
    }

    /// Those of a list with one value for each of the file's views that are in use.
    pub(super) fn of_chosen_views(&self, values: &[f64]) -> Vec<f64> {
        self.view_numbers().into_iter().map(|view| values[view]).collect()
    }
}
