//! FBP and Fourier inversion, which are run alike.

use numpy::{IntoPyArray, PyArray3, PyReadonlyArray3};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use radonite::pipeline::Algorithm;
use radonite::{Fbp, FbpBuilder, Filter, Fourier, FourierBuilder, VolumeOfInterest};

use crate::device::Device;
use crate::error::{Result, invalid, with_keywords};
use crate::grid::Grid;
use crate::interrupt::watched;
use crate::loan::{Loan, in_stream_order};
use crate::recipe::settings_of;
use crate::scan::Scan;

#[pyclass(frozen, module = "radonite._native")]
pub struct Direct {
    device: Device,
    volume_shape: [usize; 3],
    #[pyo3(get)]
    warnings: Vec<String>,
    plan: Plan,
}

enum Plan {
    Fbp(Box<(Fbp, FbpBuilder)>),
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
        own_filter: Option<(Vec<f64>, bool)>,
    ) -> Result<Self> {
        let (on, scan, grid, settings) = (device.get()?, &scan.0, &grid.0, settings_of(keywords)?);
        let mask = mask.map(|mask| VolumeOfInterest::Mask(mask.as_array().to_owned()));
        let mut interests: Vec<_> = settings.volumes_of_interest().chain(mask).collect();
        if interests.len() > 1 {
            return Err(invalid("give only one of field_of_view, box and mask"));
        }
        let (direct, precision) = (&settings.direct, settings.precision.unwrap_or_default());
        let filter = own_filter.map(|(gains, is_window)| {
            let filter = if is_window {
                Filter::custom_window(move |x| between(&gains, x))
            } else {
                Filter::custom_response(move |f| between(&gains, 2.0 * f))
            };
            filter.cutoff(direct.cutoff.unwrap_or(1.0)).padding(direct.padding.unwrap_or_default())
        });
        let plan = py.detach(|| -> Result<_> {
            if settings.algorithm == Some(Algorithm::Fourier) {
                let builder = filter.into_iter().fold(direct.fourier(on, scan, grid), FourierBuilder::filter);
                return Ok(Plan::Fourier(builder.precision(precision).build()?.into()));
            }
            let builder = filter.into_iter().fold(direct.fbp(on, scan, grid), FbpBuilder::filter).precision(precision);
            let builder = interests.pop().into_iter().fold(builder, FbpBuilder::volume_of_interest);
            Ok(Plan::Fbp((builder.build()?, builder).into()))
        })?;
        let warnings = match &plan {
            Plan::Fbp(plan) => plan.0.warnings(),
            Plan::Fourier(plan) => plan.warnings(),
        };
        // The scan gave its own when it was made.
        let warnings =
            warnings.iter().filter(|warning| !scan.warnings().contains(warning)).map(with_keywords).collect();
        Ok(Self { device, volume_shape: grid.shape(), plan, warnings })
    }

    fn run(&self, py: Python<'_>, projections: &Loan, out: &Loan) -> Result<()> {
        let (device, members) = (self.device.get()?, out.members(self.volume_shape));
        let (from, mut to) = (projections.input(device)?, out.output(device, &[projections])?);
        watched(py, |watch| {
            in_stream_order(device, &[projections, out], || match &self.plan {
                Plan::Fbp(plan) if members > 1 => plan.0.run_batch_into(from, to),
                Plan::Fbp(plan) => plan.0.run_watched(from, to, |_| watch.signals()),
                Plan::Fourier(plan) => (0..members).try_for_each(|member| {
                    plan.run_watched(from.member(member, members), to.view_mut().member(member, members), |_| {
                        watch.signals()
                    })
                }),
            })
        })
    }

    fn adjoint(&self, py: Python<'_>, volume: &Loan, out: &Loan) -> Result<()> {
        let (device, (plan, _)) = (self.device.get()?, self.fbp()?);
        let (from, to) = (volume.input(device)?, out.output(device, &[volume])?);
        py.detach(|| in_stream_order(device, &[volume, out], || plan.adjoint_into(from, to)))
    }

    fn filter_views(&self, py: Python<'_>, projections: &Loan) -> Result<Filtered> {
        let (device, (_, builder), mut views) = (self.device.get()?, self.fbp()?, None);
        let from = projections.input(device)?;
        py.detach(|| {
            in_stream_order(device, &[projections], || builder.filter_views(from).map(|own| views = Some(own)))
        })?;
        Ok(Filtered { device: self.device.clone(), views: views.ok_or(radonite::Error::Cancelled)? })
    }
}

impl Direct {
    fn fbp(&self) -> Result<&(Fbp, FbpBuilder)> {
        if let Plan::Fbp(plan) = &self.plan {
            Ok(plan)
        } else {
            Err(invalid("Fourier inversion has no parts and no transpose; use Fbp"))
        }
    }
}

/// Reads a table that runs evenly from 0 to 1.
fn between(table: &[f64], share: f64) -> f64 {
    let at = share * (table.len() - 1) as f64;
    let [before, after] = [at as usize, at as usize + 1].map(|index| table[index.min(table.len() - 1)]);
    before + (after - before) * at.fract()
}

#[pyclass(frozen, module = "radonite._native")]
pub struct Filtered {
    device: Device,
    views: radonite::Filtered,
}

#[pymethods]
impl Filtered {
    fn views<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArray3<f32>>> {
        self.device.get()?;
        Ok(self.views.views().to_host()?.into_pyarray(py))
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.views)
    }

    fn backproject(&self, py: Python<'_>, grid: &Grid, center_shift: f64, out: &Loan) -> Result<()> {
        let views =
            if center_shift == 0.0 { self.views.clone() } else { self.views.with_center_shift(center_shift)? };
        let device = self.device.get()?;
        let to = out.output(device, &[])?;
        watched(py, |watch| {
            in_stream_order(device, &[out], || views.backproject_watched(&grid.0, to, |_| watch.signals()))
        })
    }
}
