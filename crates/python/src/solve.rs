use pyo3::prelude::*;
use pyo3::types::PyDict;
use radonite::pipeline::Algorithm;
use radonite::{Problem, Solver, Stop};

use crate::arguments::{choice, named_settings};
use crate::error::{Result, invalid, log};
use crate::interrupt::watched;
use crate::loan::Loan;
use crate::penalized::{ALGORITHMS, Penalty, Shown, Window};
use crate::projector::Projector;
use crate::recipe::settings_of;

/// The arguments that a recipe has in another form, or not at all.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Parts {
    algorithm: String,
    bounds: Option<[Option<f32>; 2]>,
    mask: Option<Py<Loan>>,
    weights: Option<Py<Loan>>,
    start: Option<Py<Loan>>,
    callback: Option<Py<PyAny>>,
    penalty: Option<Penalty>,
    /// The array in which a denoiser sees the volume, and whether the callback does too.
    window: Option<Py<Loan>>,
    shows_each_step: bool,
}

#[pyfunction]
pub fn solve(
    py: Python<'_>,
    projector: &Projector,
    keywords: &Bound<'_, PyDict>,
    #[pyo3(from_py_with = named_settings)] parts: Parts,
    projections: &Loan,
    out: &Loan,
) -> Result<()> {
    let solvers = Algorithm::ALL.iter().filter(|algorithm| algorithm.is_iterative());
    // Those with a penalty are driven as TV is.
    let with_penalty = ALGORITHMS.map(|name| (name, Algorithm::Tv));
    let solvers: Vec<_> = solvers.map(|&algorithm| (algorithm.name(), algorithm)).chain(with_penalty).collect();
    let algorithm = choice("algorithm", &parts.algorithm, &solvers)?;
    let settings = settings_of(keywords)?.solver;
    if let Some(name) = settings.unused(algorithm).first() {
        return Err(invalid(format!("the algorithm {} has no use for {name}", parts.algorithm)));
    }
    if settings.iterations == Some(0) {
        return Err(invalid("iterations must be at least 1"));
    }
    let (device, projector) = (projector.device.get()?, &projector.whole);
    projections.expect_shape(projector.scan().shape())?;
    out.expect_shape(projector.grid().shape())?;
    // It is only checked here. The inputs are copied before it is written, so it may be one of them.
    out.output(device, &[])?;
    let window = Window { loan: parts.window.as_ref().map(Py::get), raised: Default::default() };
    let result = watched(py, |watch| {
        let copy = |loan: &Option<Py<Loan>>| loan.as_ref().map(|loan| loan.get().copy_to(device)).transpose();
        let (mask, weights, start) = (copy(&parts.mask)?, copy(&parts.weights)?, copy(&parts.start)?);
        let measured = projections.copy_to(device)?;
        let mut problem = Problem::new(projector, &measured);
        if let Some([low, high]) = parts.bounds {
            problem = problem.bounds(low.unwrap_or(f32::NEG_INFINITY), high.unwrap_or(f32::INFINITY));
        }
        problem = mask.iter().fold(problem, Problem::mask);
        problem = weights.iter().fold(problem, Problem::weights);
        problem = start.iter().fold(problem, Problem::start);

        let (geometry, mut lines) = ((projector.scan(), projector.grid()), Vec::new());
        let solver: Box<dyn Solver> = if let Some(penalty) = &parts.penalty {
            penalty.solver(&parts.algorithm, &problem, projector.grid(), &window)?
        } else if algorithm == Algorithm::Mbir {
            let mbir = settings.mbir(problem, geometry).build_watched(&mut || watch.signals())?;
            lines.push(mbir.choices().to_string());
            Box::new(mbir)
        } else {
            settings.solver((algorithm, None), problem, geometry)?
        };
        let mut solver = Shown(solver, parts.shows_each_step.then_some(&window));
        let outcome = settings.driver(algorithm).run_watched(&mut solver, |progress, residual| {
            let tell = |py: Python<'_>, callback: &Py<PyAny>| callback.call1(py, (progress.done, residual)).map(drop);
            watch.call(|py| parts.callback.iter().try_for_each(|callback| tell(py, callback)))
        })?;
        if outcome.stop == Stop::Cancelled {
            return Ok(());
        }
        let (steps, residual) = (outcome.residuals.len(), outcome.residuals.last().unwrap_or(&0.0));
        lines.push(format!("residual {residual:.3e} after pass {steps}; {}", outcome.stop));
        Python::attach(|py| log(py, lines))?;
        out.copy_from(solver.volume())
    });
    window.raised.into_inner().ok().flatten().map_or(result, |raised| Err(raised.into()))
}
