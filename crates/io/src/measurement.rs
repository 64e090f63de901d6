use std::path::Path;
use std::sync::{Mutex, PoisonError};

use ndarray::{Array2, Array3, Axis};
use radonite_preprocess::{FlatField, repair_line_integrals};

use crate::error::{Error, Result, refuse};
use crate::memory;
use crate::stack::Stack;

/// The projections of a scan, ready to reconstruct.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LineIntegrals {
    /// `[view, row, column]`, all finite.
    pub projections: Array3<f32>,
    /// How many pixels, over all views, had no valid value and were repaired.
    pub repaired: usize,
}

/// A flat or a dark.
pub(crate) enum Reference {
    Constant(f32),
    Frames(Stack),
}

impl Reference {
    pub(crate) fn frames(&self) -> usize {
        match self {
            Self::Constant(_) => 0,
            Self::Frames(stack) => stack.shape()[0],
        }
    }

    fn mean(&self, projections: &Stack) -> Result<Array2<f32>> {
        let [_, rows, columns] = projections.shape();
        match self {
            Self::Constant(value) => {
                Ok(memory::filled(projections.label(), [1, rows, columns], *value)?.remove_axis(Axis(0)))
            }
            Self::Frames(stack) => stack.mean(),
        }
    }
}

/// What the numbers in the projections are.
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

/// Projections, and what turns them into line integrals.
pub(crate) struct Measurement {
    pub(crate) projections: Stack,
    pub(crate) values: Values,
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
        Ok(Self { projections, values })
    }

    /// `path` is the file that describes the scan.
    pub(crate) fn read(&self, path: &Path, progress: &(dyn Fn(usize) + Sync)) -> Result<LineIntegrals> {
        let flat_field = match &self.values {
            Values::LineIntegrals => None,
            Values::Intensities { flats, darks } => {
                let (flat, dark) = (flats.mean(&self.projections)?, darks.mean(&self.projections)?);
                Some(
                    FlatField::new(flat.view(), dark.view())
                        .map_err(|cause| Error::Correction { path: path.into(), cause })?,
                )
            }
            Values::IntensitiesWithoutFlats { remedy } => {
                refuse!(path, "the projections are intensities, which mean nothing without flats; {remedy}")
            }
        };
        let totals = Mutex::new((0, 0));
        let projections = self.projections.read(|first_view, batch| {
            let views = batch.dim().0;
            let corrected = match &flat_field {
                Some(flat_field) => flat_field.apply(batch),
                None => repair_line_integrals(batch),
            };
            let path = self.projections.label().into();
            let repaired =
                corrected.map_err(|cause| Error::Correction { path, cause: cause.in_batch_from(first_view) })?;
            // Reporting under the lock keeps the counts rising.
            let (all_views, all_repaired) = &mut *totals.lock().unwrap_or_else(PoisonError::into_inner);
            *all_views += views;
            *all_repaired += repaired;
            progress(*all_views);
            Ok(())
        })?;
        let (_, repaired) = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(LineIntegrals { projections, repaired })
    }
}
