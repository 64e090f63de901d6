//! FBP and Fourier inversion, which are run alike.

use numpy::PyReadonlyArray3;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use radonite::pipeline::Algorithm;
use radonite::{Fbp, FbpBuilder, Fourier, VolumeOfInterest};

use crate::device::Device;
use crate::error::{Result, invalid, warn};
use crate::grid::Grid;
use crate::interrupt::watched;
use crate::loan::{Loan, in_stream_order};
use crate::recipe::settings_of;
use crate::scan::Scan;

#[pyclass(frozen, module = "radonite._native")]
pub struct Direct {
    device: Device,
    shapes: [[usize; 3]; 2],
    plan: Plan,
}

enum Plan {
    Fbp(Box<Fbp>),
    Fourier(Box<Fourier>),
}

#[pymethods]
impl Direct {
    #[new]
    fn new(
        py: Python<'_>,
        device: Device,
        scan: &Scan,
        grid: &Grid,
        keywords: &Bound<'_, PyDict>,
        mask: Option<PyReadonlyArray3<'_, bool>>,
    ) -> Result<Self> {
        let (on, scan, grid, settings) = (device.get()?, &scan.0, &grid.0, settings_of(keywords)?);
        let mask = mask.map(|mask| VolumeOfInterest::Mask(mask.as_array().to_owned()));
        let mut interests: Vec<_> = settings.volumes_of_interest().chain(mask).collect();
        if interests.len() > 1 {
            return Err(invalid("give only one of field_of_view, box and mask"));
        }
        let (direct, precision) = (&settings.direct, settings.precision.unwrap_or_default());
        let plan = py.detach(|| -> Result<_> {
            if settings.algorithm == Some(Algorithm::Fourier) {
                return Ok(Plan::Fourier(direct.fourier(on, scan, grid).precision(precision).build()?.into()));
            }
            let builder = direct.fbp(on, scan, grid).precision(precision);
            Ok(Plan::Fbp(interests.pop().into_iter().fold(builder, FbpBuilder::volume_of_interest).build()?.into()))
        })?;
        let warnings = match &plan {
            Plan::Fbp(plan) => plan.warnings(),
            Plan::Fourier(plan) => plan.warnings(),
        };
        // The scan gave its own when it was made.
        warn(py, 2, warnings.iter().filter(|warning| !scan.warnings().contains(warning)))?;
        Ok(Self { device, shapes: [scan.shape(), grid.shape()], plan })
    }

    fn run(&self, py: Python<'_>, projections: &Loan, out: &Loan) -> Result<()> {
        projections.expect_shape(self.shapes[0])?;
        out.expect_shape(self.shapes[1])?;
        let device = self.device.get()?;
        let (from, to) = (projections.input(device)?, out.output(device, &[projections])?);
        watched(py, |watch| {
            in_stream_order(device, &[projections, out], || match &self.plan {
                Plan::Fbp(plan) => plan.run_watched(from, to, |_| watch.signals()),
                Plan::Fourier(plan) => plan.run_watched(from, to, |_| watch.signals()),
            })
        })
    }
}
