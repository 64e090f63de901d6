use numpy::{IntoPyArray, PyArray3, PyReadonlyArray2};
use pyo3::prelude::*;
use radonite::Error;
use radonite::ndarray::{Array2, s};
use radonite::preprocess::{self, Corrections, Paganin, Rings};

use crate::arguments::named_settings;
use crate::device::Device;
use crate::error::{Result, warn_of};
use crate::interrupt::watched;
use crate::loan::Loan;
use crate::scan::Scan;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings<'py> {
    flat_and_dark: Option<[PyReadonlyArray2<'py, f32>; 2]>,
    zingers: Option<f32>,
    bin: Option<[usize; 2]>,
    rings: bool,
    ring_width: Option<usize>,
    /// In the order of the fields of Python's `Paganin`.
    paganin: Option<[f64; 4]>,
    beam_hardening: Option<Vec<f32>>,
    extrapolate: Option<f64>,
}

impl Settings<'_> {
    fn corrections(self) -> Corrections {
        let owned =
            |frame: PyReadonlyArray2<'_, f32>| -> Array2<f32> { frame.as_array().as_standard_layout().to_owned() };
        let mut all = Corrections::new();
        all = self.flat_and_dark.into_iter().fold(all, |all, [flat, dark]| all.flat(owned(flat), owned(dark)));
        all = self.zingers.into_iter().fold(all, Corrections::zingers);
        all = self.bin.into_iter().fold(all, Corrections::bin);
        let rings = self.ring_width.into_iter().fold(Rings::new(), Rings::widest_columns);
        all = self.rings.then_some(rings).into_iter().fold(all, Corrections::rings);
        all = self.paganin.into_iter().fold(all, |all, [energy, distance, ratio, unit]| {
            all.paganin(
                Paganin::new()
                    .energy_kev(energy)
                    .propagation_distance_m(distance)
                    .delta_over_beta(ratio)
                    .length_unit_m(unit),
            )
        });
        all = self.extrapolate.into_iter().fold(all, Corrections::extrapolate);
        self.beam_hardening.into_iter().fold(all, Corrections::beam_hardening)
    }
}

#[pyfunction]
pub fn correct<'py>(
    py: Python<'py>,
    device: &Device,
    frames: &Loan,
    scan: &Scan,
    #[pyo3(from_py_with = named_settings)] settings: Settings<'py>,
) -> Result<(Bound<'py, PyArray3<f32>>, Scan, usize)> {
    frames.expect_shape(scan.0.shape())?;
    let (device, frames, corrections) = (device.get()?, frames.frames()?, settings.corrections());
    let (projections, corrected, repaired) = py.detach(|| -> Result<_> {
        let plan = corrections.plan(device, &scan.0)?;
        let corrected = plan.run(frames)?;
        Ok((corrected.projections.into_host()?, plan.scan().clone(), corrected.repaired))
    })?;
    Ok((projections.into_pyarray(py), Scan(corrected, scan.1), repaired))
}

#[pyfunction]
pub fn find_center(
    py: Python<'_>,
    device: &Device,
    projections: &Loan,
    scan: &Scan,
) -> Result<(f64, f64, Option<f64>)> {
    projections.expect_shape(scan.0.shape())?;
    let (device, projections) = (device.get()?, projections.host_floats()?);
    let center = watched(py, |watch| {
        preprocess::find_center(device, &scan.0, |view, rows| {
            watch.signals().continue_value().ok_or(Error::Cancelled)?;
            Ok(projections.slice(s![view, rows, ..]).to_owned())
        })
    })?;
    warn_of(py, 2, center.doubt().map(radonite::pipeline::Warning::Center).as_slice(), str::to_owned)?;
    Ok((center.column(), center.error_columns(), center.detector_roll().map(|roll| roll.to_degrees())))
}
