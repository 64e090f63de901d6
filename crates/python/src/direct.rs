//! FBP and Fourier inversion, which take the same settings and are run alike.

use pyo3::prelude::*;
use radonite::{Fbp, Filter, Fourier, Window};

use crate::device::Device;
use crate::error::{Result, warn};
use crate::grid::Grid;
use crate::interrupt::watched;
use crate::loan::{Loan, in_stream_order};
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
    #[allow(clippy::too_many_arguments, reason = "Python names them")]
    fn new(
        py: Python<'_>,
        is_fourier: bool,
        device: Device,
        scan: &Scan,
        grid: &Grid,
        precision: &str,
        filter: &str,
        cutoff: f64,
        padding: &str,
    ) -> Result<Self> {
        let (on, scan, grid, precision) = (device.get()?, &scan.0, &grid.0, precision.parse()?);
        let filter = Filter::new(filter.parse::<Window>()?).cutoff(cutoff).padding(padding.parse()?);
        let plan = py.detach(|| -> Result<_> {
            Ok(if is_fourier {
                Plan::Fourier(Fourier::builder(on, scan, grid).precision(precision).filter(filter).build()?.into())
            } else {
                Plan::Fbp(Fbp::builder(on, scan, grid).precision(precision).filter(filter).build()?.into())
            })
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
