use std::ops::Range;

use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use radonite::ndarray::Array2;
use radonite::{ArrayMut, ArrayRef, Error, ProjectorModel, Store};

use crate::device::Device;
use crate::error::Result;
use crate::grid::Grid;
use crate::interrupt::{Watch, watched};
use crate::loan::{Loan, in_stream_order};
use crate::scan::Scan;

/// The CPU looks for Ctrl-C after about this many voxel updates, or after enough views to repay packing the volume.
const UPDATES_PER_RUN: usize = 1 << 30;
const FEWEST_VIEWS_PER_RUN: usize = 128;

type Backward = fn(&radonite::Projector, ArrayRef<'_>, ArrayMut<'_>, Store) -> radonite::Result<()>;

#[pyclass(frozen, module = "radonite._native")]
pub struct Projector {
    pub device: Device,
    pub whole: radonite::Projector,
}

#[pymethods]
impl Projector {
    #[new]
    fn new(
        py: Python<'_>,
        device: Device,
        scan: &Scan,
        grid: &Grid,
        model_and_precision: (String, String),
        detector_supersampling: usize,
        voxel_supersampling: usize,
    ) -> Result<Self> {
        let (model, precision) = model_and_precision;
        let builder = radonite::Projector::builder(device.get()?, &scan.0, &grid.0)
            .model(model.parse()?)
            .precision(precision.parse()?)
            .detector_supersampling(detector_supersampling)
            .voxel_supersampling(voxel_supersampling);
        Ok(Self { whole: py.detach(|| builder.build())?, device })
    }

    #[getter]
    fn model(&self) -> &'static str {
        self.whole.model().name()
    }

    fn project(&self, py: Python<'_>, volume: &Loan, out: &Loan) -> Result<()> {
        let device = self.device.get()?;
        let (from, mut to) = (volume.input(device)?, out.output(device, &[volume])?);
        watched(py, |watch| {
            in_stream_order(device, &[volume, out], || {
                if volume.members(self.whole.grid().shape()) > 1 {
                    return self.whole.project_batch_into(from, to, Store::Set);
                }
                self.in_runs(watch, |run, views| run.project_into(from, to.view_mut().part(views), Store::Set))
            })
        })
    }

    fn adjoint(&self, py: Python<'_>, projections: &Loan, out: &Loan) -> Result<()> {
        if out.members(self.whole.grid().shape()) == 1 {
            return self.backward(py, radonite::Projector::adjoint_into, projections, out);
        }
        let device = self.device.get()?;
        let (from, to) = (projections.input(device)?, out.output(device, &[projections])?);
        py.detach(|| {
            in_stream_order(device, &[projections, out], || self.whole.adjoint_batch_into(from, to, Store::Set))
        })
    }

    fn backproject(&self, py: Python<'_>, projections: &Loan, out: &Loan) -> Result<()> {
        self.backward(py, radonite::Projector::backproject_into, projections, out)
    }

    /// Summed over a batch.
    fn vector_gradient<'py>(
        &self,
        py: Python<'py>,
        volume: &Loan,
        weights: &Loan,
    ) -> Result<Bound<'py, PyArray2<f64>>> {
        let (device, members) = (self.device.get()?, volume.members(self.whole.grid().shape()));
        let (volumes, all_weights, mut sums) =
            (volume.input(device)?, weights.input(device)?, Array2::zeros([self.whole.scan().shape()[0], 12]));
        let add = |member: usize| {
            sums += &Array2::from(
                self.whole.vector_gradient(volumes.member(member, members), all_weights.member(member, members))?,
            );
            Ok(())
        };
        py.detach(|| in_stream_order(device, &[volume, weights], || (0..members).try_for_each(add)))?;
        Ok(sums.into_pyarray(py))
    }
}

impl Projector {
    fn backward(&self, py: Python<'_>, method: Backward, projections: &Loan, out: &Loan) -> Result<()> {
        let (device, members) = (self.device.get()?, out.members(self.whole.grid().shape()));
        let (from, mut to) = (projections.input(device)?, out.output(device, &[projections])?);
        watched(py, |watch| {
            in_stream_order(device, &[projections, out], || {
                (0..members).try_for_each(|member| {
                    self.in_runs(watch, |run, views| {
                        let store = if views.start == 0 { Store::Set } else { Store::Add };
                        method(
                            run,
                            from.member(member, members).part(views),
                            to.view_mut().member(member, members),
                            store,
                        )
                    })
                })
            })
        })
    }

    /// A projection on the CPU can take minutes, so it is made in runs of views.
    fn in_runs(
        &self,
        watch: &mut Watch,
        mut work: impl FnMut(&radonite::Projector, Range<usize>) -> radonite::Result<()>,
    ) -> radonite::Result<()> {
        let (views, voxels) = (self.whole.scan().shape()[0], self.whole.grid().shape().iter().product::<usize>());
        let run = (UPDATES_PER_RUN / voxels).max(FEWEST_VIEWS_PER_RUN);
        // Fourier's model would transform the volume anew for each run, and is quick.
        if self.whole.device().is_gpu() || self.whole.model() == ProjectorModel::Fourier || views <= run {
            return work(&self.whole, 0..views);
        }
        (0..views).step_by(run).map(|first| first..views.min(first + run)).try_for_each(|views| {
            watch.signals().continue_value().ok_or(Error::Cancelled)?;
            work(&self.whole.select(views.clone())?, views)
        })
    }
}
