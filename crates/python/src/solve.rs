use pyo3::prelude::*;
use radonite::{Cgls, Driver, Mlem, OsSart, Problem, Sirt, Solver, Stop, Tv};

use crate::arguments::{choice, named_settings};
use crate::error::{Result, invalid};
use crate::interrupt::watched;
use crate::loan::{Loan, in_stream_order};
use crate::projector::Projector;

#[derive(Clone, Copy, PartialEq)]
enum Algorithm {
    Sirt,
    OsSart,
    Cgls,
    Mlem,
    Tv,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    algorithm: String,
    iterations: usize,
    tolerance: f64,
    bounds: Option<[Option<f32>; 2]>,
    subsets: Option<usize>,
    relaxation: Option<f32>,
    tv_strength: Option<f32>,
    mask: Option<Py<Loan>>,
    weights: Option<Py<Loan>>,
    start: Option<Py<Loan>>,
    callback: Option<Py<PyAny>>,
}

#[pyfunction]
pub fn solve(
    py: Python<'_>,
    projector: &Projector,
    #[pyo3(from_py_with = named_settings)] settings: Settings,
    projections: &Loan,
    out: &Loan,
) -> Result<()> {
    let (algorithm, device, projector) = (settings.checked()?, projector.device.get()?, &projector.whole);
    projections.expect_shape(projector.scan().shape())?;
    out.expect_shape(projector.grid().shape())?;
    // It is only checked here. The inputs are copied before it is written, so it may be one of them.
    out.output(device, &[])?;
    watched(py, |watch| {
        let copy = |loan: &Option<Py<Loan>>| loan.as_ref().map(|loan| loan.get().copy_to(device)).transpose();
        let (mask, weights, start) = (copy(&settings.mask)?, copy(&settings.weights)?, copy(&settings.start)?);
        let measured = projections.copy_to(device)?;
        let mut problem = Problem::new(projector, &measured);
        problem = settings.bounds.iter().fold(problem, |problem, &[low, high]| {
            problem.bounds(low.unwrap_or(f32::NEG_INFINITY), high.unwrap_or(f32::INFINITY))
        });
        problem = mask.iter().fold(problem, Problem::mask);
        problem = weights.iter().fold(problem, Problem::weights);
        problem = start.iter().fold(problem, Problem::start);

        let mut solver = settings.solver(algorithm, &problem, projector)?;
        let driver = Driver::iterations(settings.iterations).tolerance(settings.tolerance);
        let outcome = driver.run_watched(&mut *solver, |progress, residual| {
            let tell = |py: Python<'_>, callback: &Py<PyAny>| callback.call1(py, (progress.done, residual)).map(drop);
            watch.call(|py| settings.callback.iter().try_for_each(|callback| tell(py, callback)))
        })?;
        if outcome.stop == Stop::Cancelled {
            return Ok(());
        }
        let result = out.output(device, &[])?;
        in_stream_order(device, &[out], || device.copy(solver.volume().view(), result))
    })
}

impl Settings {
    fn checked(&self) -> Result<Algorithm> {
        use Algorithm::{Cgls, Mlem, OsSart, Sirt, Tv};
        let names = [("sirt", Sirt), ("os-sart", OsSart), ("cgls", Cgls), ("mlem", Mlem), ("tv", Tv)];
        let algorithm = choice("algorithm", &self.algorithm, &names)?;
        let unused = [
            ("subsets", self.subsets.is_some() && !matches!(algorithm, OsSart | Mlem)),
            ("relaxation", self.relaxation.is_some() && !matches!(algorithm, Sirt | OsSart)),
            ("tv_strength", self.tv_strength.is_some() && algorithm != Tv),
        ];
        if let Some((name, _)) = unused.into_iter().find(|&(_, is_unused)| is_unused) {
            Err(invalid(format!("the algorithm {} has no use for {name}", self.algorithm)))
        } else if self.iterations == 0 {
            Err(invalid("iterations must be at least 1"))
        } else {
            Ok(algorithm)
        }
    }

    fn solver<'a>(
        &self,
        algorithm: Algorithm,
        problem: &Problem<'a>,
        projector: &radonite::Projector,
    ) -> Result<Box<dyn Solver + 'a>> {
        let (relaxation, views) = (self.relaxation.unwrap_or(1.0), projector.scan().shape()[0]);
        Ok(match algorithm {
            Algorithm::Sirt => Box::new(Sirt::new(problem)?.relaxation(relaxation)?),
            Algorithm::OsSart => {
                Box::new(OsSart::new(problem, self.subsets.unwrap_or(views.min(10)))?.relaxation(relaxation)?)
            }
            Algorithm::Cgls => Box::new(Cgls::new(problem)?),
            Algorithm::Mlem => Box::new(Mlem::new(problem, self.subsets.unwrap_or(1))?),
            Algorithm::Tv => {
                let strength = self.tv_strength.unwrap_or(1.0);
                Box::new(Tv::new(problem)?.strength(strength)?.voxel_size(projector.grid().voxel_size())?)
            }
        })
    }
}
