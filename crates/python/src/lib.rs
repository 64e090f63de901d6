//! `radonite._native`. The Python sources beside this crate allocate results and find the caller's CUDA stream.

mod arguments;
mod calibration;
mod corrections;
mod device;
mod direct;
mod dlpack;
mod error;
mod grid;
mod input;
mod interrupt;
mod isometry;
mod job;
mod loan;
mod output;
mod penalized;
mod phantom;
mod projector;
mod recipe;
mod scan;
mod scan_settings;
mod solve;
mod sweep;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        calibration::Calibration,
        corrections::{correct, find_center},
        device::Device,
        direct::{Direct, Filtered},
        grid::Grid,
        input::Input,
        isometry::Isometry,
        job::{command, reconstruct, reconstruct_batch, save_recipe},
        loan::Loan,
        output::write,
        phantom::{Phantom, with_poisson_noise},
        projector::Projector,
        scan::Scan,
        solve::solve,
        sweep::Sweep,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
