//! `radonite._native`. The Python sources beside this crate allocate results and find the caller's CUDA stream.

mod arguments;
mod corrections;
mod device;
mod direct;
mod dlpack;
mod error;
mod grid;
mod input;
mod interrupt;
mod job;
mod loan;
mod phantom;
mod projector;
mod recipe;
mod scan;
mod solve;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        corrections::{correct, find_center},
        device::Device,
        direct::Direct,
        grid::Grid,
        input::Input,
        job::reconstruct,
        loan::Loan,
        phantom::Phantom,
        projector::Projector,
        scan::Scan,
        solve::solve,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
