use std::ops::Range;
use std::path::Path;

use ndarray::{Array2, Axis};

use crate::error::{Result, refuse};
use crate::stack::Stack;
use crate::{Warning, memory};

/// Flats that were taken at one point of the scan.
#[doc(hidden)]
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FlatGroup {
    /// The index of the view at which they were taken, if known: −0.5 is before the first view.
    pub position: Option<f64>,
    /// How many frames were averaged; 0 for a constant.
    pub frames: usize,
    /// `[row, column]`.
    pub mean: Array2<f32>,
}

/// A flat or a dark.
#[derive(Clone)]
pub(crate) enum Reference {
    Constant(f32),
    Frames(Stack),
}

impl Reference {
    pub(crate) fn stack(&self) -> Option<&Stack> {
        match self {
            Self::Constant(_) => None,
            Self::Frames(stack) => Some(stack),
        }
    }

    pub(crate) fn frames(&self) -> usize {
        match self {
            Self::Constant(_) => 0,
            Self::Frames(stack) => stack.shape()[0],
        }
    }

    pub(crate) fn mean(&self, projections: &Stack, rows: Range<usize>) -> Result<Array2<f32>> {
        match self {
            Self::Constant(value) => {
                let shape = [1, rows.len(), projections.shape()[2]];
                Ok(memory::filled(projections.label(), shape, *value)?.remove_axis(Axis(0)))
            }
            Self::Frames(stack) => stack.mean(0..self.frames(), rows),
        }
    }

    /// The position and the frames of each group, by rising position.
    pub(crate) fn groups(&self) -> Vec<(Option<f64>, Range<usize>)> {
        let Self::Frames(stack) = self else { return vec![(None, 0..0)] };
        let mut end = 0;
        let groups = stack.parts().chunk_by(|part, next| part.position == next.position).map(|parts| {
            let first = end;
            end += parts.iter().map(|part| part.frames.len()).sum::<usize>();
            (parts[0].position, first..end)
        });
        groups.collect()
    }

    pub(crate) fn group_means(&self, projections: &Stack, rows: Range<usize>) -> Result<Vec<FlatGroup>> {
        let group = |(position, frames): (Option<f64>, Range<usize>)| {
            let mean = match self {
                Self::Frames(stack) => stack.mean(frames.clone(), rows.clone()),
                Self::Constant(_) => self.mean(projections, rows.clone()),
            };
            Ok(FlatGroup { position, frames: frames.len(), mean: mean? })
        };
        self.groups().into_iter().map(group).collect()
    }
}

/// What the numbers in the projections are.
#[derive(Clone)]
pub(crate) enum Values {
    LineIntegrals,
    Intensities {
        flats: Reference,
        darks: Reference,
    },
    /// The scan can be described but not read; `remedy` says how its format takes a flat.
    IntensitiesWithoutFlats {
        remedy: &'static str,
    },
}

impl Values {
    /// Intensities with whatever an instrument took, and a warning if that is flats without darks.
    pub(crate) fn intensities(
        flats: Option<Reference>,
        darks: Option<Reference>,
        remedy: &'static str,
        warnings: &mut Vec<Warning>,
    ) -> Self {
        let Some(flats) = flats else { return Self::IntensitiesWithoutFlats { remedy } };
        warnings.extend(darks.is_none().then_some(Warning::NoDarks));
        Self::Intensities { flats, darks: darks.unwrap_or(Reference::Constant(0.0)) }
    }
}

/// Projections, and what turns them into line integrals.
#[derive(Clone)]
pub(crate) struct Measurement {
    pub(crate) projections: Stack,
    pub(crate) values: Values,
    /// Whether the frames were transposed on reading.
    pub(crate) transposed: bool,
    /// What the flats, less the dark, are multiplied by to match the projections' exposure.
    pub(crate) flat_scale: Option<f32>,
    /// The strength of the beam in each view, as a share of that in the flats.
    pub(crate) monitor: Option<Vec<f64>>,
}

impl Measurement {
    pub(crate) fn new(projections: Stack, values: Values) -> Result<Self> {
        let [_, rows, columns] = projections.shape();
        if let Values::Intensities { flats, darks } = &values {
            for (name, reference) in [("flats", flats), ("darks", darks)] {
                if let Reference::Frames(stack) = reference
                    && let [_, height, width] = stack.shape()
                    && [height, width] != [rows, columns]
                {
                    refuse!(
                        stack.label(),
                        "the {name} are {height} × {width} pixels, but the projections are {rows} × {columns}"
                    );
                }
            }
        }
        Ok(Self { projections, values, transposed: false, flat_scale: None, monitor: None })
    }

    /// Reverses the rows or the columns of all its frames.
    pub(crate) fn flipped(mut self, flips: [bool; 2]) -> Self {
        self.projections.flip(flips);
        if let Values::Intensities { flats, darks } = &mut self.values {
            for reference in [flats, darks] {
                if let Reference::Frames(stack) = reference {
                    stack.flip(flips);
                }
            }
        }
        self
    }

    pub(crate) fn flips(&self) -> [bool; 2] {
        self.projections.parts()[0].flips
    }

    /// The flats and the darks, or `None` for line integrals. `path` is the file that describes the scan.
    pub(crate) fn references(&self, path: &Path) -> Result<Option<[&Reference; 2]>> {
        match &self.values {
            Values::LineIntegrals => Ok(None),
            Values::Intensities { flats, darks } => Ok(Some([flats, darks])),
            Values::IntensitiesWithoutFlats { remedy } => {
                refuse!(path, "the projections are intensities, which mean nothing without flats; {remedy}")
            }
        }
    }
}
