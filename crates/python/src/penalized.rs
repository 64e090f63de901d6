//! The solvers that take a data term and a prior by name.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use radonite::data_terms::{DataTerm, Huber, LeastSquares, Poisson};
use radonite::priors::{Denoiser, HuberVariation, Prior, Tikhonov, TotalVariation};
use radonite::{Array, ConjugateGradient, Error, Fista, Grid, PrimalDual, Problem, Solver};

use crate::error::{Result, invalid};
use crate::loan::Loan;

pub const ALGORITHMS: [&str; 3] = ["fista", "primal-dual", "cg"];

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Penalty {
    data_term: String,
    threshold: f32,
    prior: String,
    edge: f32,
    weight: f32,
    /// Takes a variance, and gives the loan of what it made of the volume that is shown.
    denoiser: Option<Py<PyAny>>,
}

/// An array of the caller's, through which Python sees a solver's volume.
pub struct Window<'a> {
    pub loan: Option<&'a Loan>,
    /// What stopped the solver, if Python did.
    pub raised: Mutex<Option<PyErr>>,
}

impl Window<'_> {
    pub fn show(&self, volume: &Array) -> radonite::Result<()> {
        self.loan.map_or(Ok(()), |loan| self.keeping_error(loan.copy_from(volume)))
    }

    fn keeping_error(&self, result: Result<()>) -> radonite::Result<()> {
        result.map_err(|raised| {
            *self.raised.lock().unwrap_or_else(PoisonError::into_inner) = Some(raised.into());
            Error::Cancelled
        })
    }
}

/// A solver that shows its volume after each step.
pub struct Shown<'a>(pub Box<dyn Solver + 'a>, pub Option<&'a Window<'a>>);

impl Solver for Shown<'_> {
    fn step(&mut self) -> radonite::Result<f64> {
        let residual = self.0.step()?;
        self.1.map_or(Ok(()), |window| window.show(self.0.volume())).map(|()| residual)
    }

    fn volume(&self) -> &Array {
        self.0.volume()
    }

    fn into_volume(self) -> Array {
        self.0.into_boxed_volume().expect("the built-in solvers give their volume up without a copy")
    }

    fn has_converged(&self) -> bool {
        self.0.has_converged()
    }
}

impl Penalty {
    pub fn solver<'a>(
        &'a self,
        algorithm: &str,
        problem: &Problem<'a>,
        grid: &Grid,
        window: &'a Window<'a>,
    ) -> Result<Box<dyn Solver + 'a>> {
        let data: Box<dyn DataTerm> = match &*self.data_term {
            "least-squares" => Box::new(LeastSquares::new()),
            "huber" => Box::new(Huber::new(self.threshold)?),
            "poisson" => Box::new(Poisson::new()),
            other => {
                return Err(invalid(format!(
                    "data_term must be 'least-squares', 'huber' or 'poisson', but is '{other}'"
                )));
            }
        };
        let prior: Box<dyn Prior + 'a> = match (&*self.prior, &self.denoiser) {
            (_, Some(denoiser)) => Box::new(Denoiser(move |noisy: &Array, variance: f32, clean: &mut Array| {
                window.show(noisy)?;
                window.keeping_error(Python::attach(|py| {
                    let loan: Py<Loan> = denoiser.call1(py, (variance,))?.extract(py).map_err(PyErr::from)?;
                    Ok(clean.assign(&loan.get().copy_to(noisy.device())?)?)
                }))
            })),
            ("tv", _) => Box::new(TotalVariation::new(problem)?.voxel_size(grid.voxel_size())?),
            ("huber", _) => Box::new(HuberVariation::new(problem, self.edge)?.voxel_size(grid.voxel_size())?),
            ("tikhonov", _) => Box::new(Tikhonov),
            (other, _) => {
                return Err(invalid(format!(
                    "prior must be 'tv', 'huber', 'tikhonov' or a function, but is '{other}'"
                )));
            }
        };
        Ok(match algorithm {
            "fista" => Box::new(Fista::new(problem, data, prior, self.weight)?),
            "primal-dual" => Box::new(PrimalDual::new(problem, data, prior, self.weight)?),
            _ => Box::new(ConjugateGradient::new(problem, data, prior, self.weight)?),
        })
    }
}
