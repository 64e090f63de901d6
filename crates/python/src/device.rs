use std::collections::HashMap;
use std::path::PathBuf;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::error::{Result, invalid};

/// The CPU or one CUDA GPU, with its threads and its memory budget.
///
/// `name` is "auto", "cpu", "cuda" or "cuda:N". "auto" takes the first GPU if it can be used; "cuda" never falls back.
/// `threads` defaults to one per core, and `memory_budget`, in bytes, to the memory that is free.
#[pyclass(frozen, from_py_object, module = "radonite")]
#[derive(Clone)]
pub struct Device {
    device: radonite::Device,
    process: u32,
    /// The arguments that made it.
    recipe: (String, Option<usize>, Option<usize>),
}

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (name = "auto", *, threads = None, memory_budget = None))]
    fn new(py: Python<'_>, name: &str, threads: Option<usize>, memory_budget: Option<usize>) -> Result<Self> {
        let mut builder = radonite::Device::builder();
        builder = threads.into_iter().fold(builder, |builder, count| builder.threads(count));
        builder = memory_budget.into_iter().fold(builder, |builder, bytes| builder.memory_budget(bytes));
        if name != "cpu" {
            radonite_device::cuda::look_for_cufft_in(package_folders(py)?);
        }
        let device = py.detach(|| match (name, name.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Ok(builder.auto()?),
            ("cpu", _) => Ok(builder.cpu()?),
            ("cuda", _) => Ok(builder.cuda(0)?),
            (_, Some(Ok(ordinal))) => Ok(builder.cuda(ordinal)?),
            _ => Err(invalid(format!("device must be 'auto', 'cpu', 'cuda' or 'cuda:N', but is '{name}'"))),
        })?;
        Ok(Self { device, process: std::process::id(), recipe: (name.into(), threads, memory_budget) })
    }

    /// Itself, or after a fork a new one like it.
    fn _usable(&self, py: Python<'_>) -> Result<Self> {
        if self.device.is_gpu() || self.get().is_ok() {
            Ok(self.get().map(|_| self.clone())?)
        } else {
            Self::new(py, "cpu", self.recipe.1, self.recipe.2)
        }
    }

    fn __getnewargs_ex__(&self) -> ((&str,), HashMap<&str, Option<usize>>) {
        ((&self.recipe.0,), [("threads", self.recipe.1), ("memory_budget", self.recipe.2)].into())
    }

    /// Whether this is a GPU.
    #[getter]
    fn is_gpu(&self) -> bool {
        self.device.is_gpu()
    }

    /// Why "auto" chose the CPU, if it did.
    #[getter]
    fn why_no_gpu(&self) -> Option<&str> {
        self.device.why_no_gpu()
    }

    fn __repr__(&self) -> String {
        self.device.to_string()
    }
}

/// Where pip may have put cuFFT.
pub fn package_folders(py: Python<'_>) -> PyResult<Vec<PathBuf>> {
    let entries: Vec<Bound<'_, PyAny>> = py.import("sys")?.getattr("path")?.extract()?;
    Ok(entries
        .iter()
        .filter_map(|entry| entry.extract().ok())
        .filter(|folder: &PathBuf| folder.is_absolute())
        .collect())
}

impl Device {
    /// A forked process has none of the device's threads, and would wait for them for ever.
    pub fn get(&self) -> PyResult<&radonite::Device> {
        if self.process == std::process::id() {
            return Ok(&self.device);
        }
        Err(PyRuntimeError::new_err("a GPU, and kept views, cannot be used after a fork; start processes with 'spawn'"))
    }
}
