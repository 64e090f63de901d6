//! What a row should have computed, by its model's `f64` reference, at some of its outputs.

use std::collections::{BTreeMap, BTreeSet};

use radonite::ndarray::ArrayView3;
use radonite::{Filter, Grid, ProjectorModel, Scan};
use radonite_algorithms::reference::{fbp_voxels, fourier_voxels};
use radonite_fourier::reference::{project_row, transpose_voxels};
use radonite_projector::PlanesMatrix;
use radonite_projector::reference::{project_pixel, transpose_voxel};
use rayon::prelude::*;

use super::random;
use super::workloads::{Task, Workload};
use crate::Result;

const SAMPLES: usize = 128;

/// The references in Fourier space work on a whole slice or detector row at a time, so they get few of those.
pub fn samples(row: &Workload, shape: [usize; 3]) -> Vec<[usize; 3]> {
    let mut samples = random::indices(shape, SAMPLES);
    for (number, [first, second, _]) in samples.iter_mut().enumerate() {
        match (row.task, row.model) {
            (Task::Forward, ProjectorModel::Fourier) => {
                (*first, *second) = (shape[0] * (1 + 2 * (number % 2)) / 5, shape[1] - 1)
            }
            (Task::Fourier, _) | (_, ProjectorModel::Fourier) => *first = shape[0] - 1,
            _ => {}
        }
    }
    samples
}

pub fn at(
    samples: &[[usize; 3]],
    row: &Workload,
    (scan, grid): (&Scan, &Grid),
    input: ArrayView3<'_, f32>,
) -> Result<Vec<f64>> {
    let each = |value: &(dyn Fn([usize; 3]) -> f64 + Sync)| samples.par_iter().map(|&index| value(index)).collect();
    Ok(match (row.task, row.model) {
        (Task::Fourier, _) => fourier_voxels(scan, grid, &Filter::default(), input, samples)?,
        (Task::Fbp(_), _) => fbp_voxels(scan, grid, &Filter::default(), input, samples)?,
        (Task::Forward, ProjectorModel::Fourier) => {
            let mut lines = BTreeMap::new();
            for line in samples.iter().map(|&[view, row, _]| [view, row]).collect::<BTreeSet<_>>() {
                lines.insert(line, project_row(scan, grid, input, line)?);
            }
            each(&|[view, row, column]| lines[&[view, row]][column])
        }
        (_, ProjectorModel::Fourier) => transpose_voxels(scan, grid, input, samples)?,
        (task, ProjectorModel::Planes) => {
            let matrix = PlanesMatrix::new(scan, grid)?;
            each(&|index| {
                if task == Task::Forward {
                    matrix.project_pixel(input, index)
                } else {
                    matrix.transpose_voxel(input, index)
                }
            })
        }
        (Task::Forward, _) => each(&|pixel| project_pixel(scan, grid, input, pixel)),
        _ => each(&|voxel| transpose_voxel(scan, grid, input, voxel)),
    })
}
