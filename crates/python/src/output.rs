use std::path::PathBuf;

use pyo3::prelude::*;
use radonite::Device;
use radonite::io::{LengthUnit, Output};
use radonite::pipeline::Warning;

use crate::arguments::{if_exists, named_settings};
use crate::error::{Result, invalid, warn, warn_of};
use crate::grid::Grid;
use crate::loan::Loan;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Form {
    unit: Option<String>,
    integers: Option<(u32, [f64; 2])>,
    pyramid: bool,
    overview: bool,
    overwrite: bool,
}

#[pyfunction]
pub fn write(
    py: Python<'_>,
    path: PathBuf,
    volume: &Loan,
    grid: &Grid,
    #[pyo3(from_py_with = named_settings)] form: Form,
) -> Result<()> {
    volume.expect_shape(grid.0.shape())?;
    let (values, mut output) =
        (volume.host_floats()?, Output::new(path, if_exists(form.overwrite))?.placed_as(&grid.0));
    if let Some(unit) = form.unit {
        output = output.length_unit(unit.parse::<LengthUnit>().map_err(|problem| invalid(format!("unit: {problem}")))?);
    }
    output = if form.pyramid { output.pyramid()? } else { output };
    output = if form.overview { output.overview()? } else { output };
    output = form.integers.into_iter().try_fold(output, |output, (bits, range)| output.integers(bits, range))?;
    warn(
        py,
        2,
        (!grid.0.is_upright()).then_some("no format holds a turned grid's pose, so only its voxels' size is written"),
    )?;
    let is_range_lost = form.integers.is_some() && !output.has_record();
    // Threads of its own, since rayon's global ones do not survive a fork.
    let cpu = Device::cpu()?;
    py.detach(|| cpu.in_threads(|| output.write(values, grid.0.voxel_size())))?;
    Ok(warn_of(py, 2, is_range_lost.then_some(Warning::RangeNotStored).as_slice(), str::to_owned)?)
}
