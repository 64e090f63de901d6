use std::any::Any;
use std::sync::Arc;

use radonite_device::{Array, Result};

use super::{Solver, State};

/// A solver together with the operator and the arrays that it borrows, so that it can be stored or sent to a thread.
///
/// ```
/// # use {radonite_algorithms::{Cgls, Owning, Problem, Solver}, radonite_projector::Projector};
/// # use {radonite_device::{Array, Device}, radonite_geometry::{Angle, Detector, Phantom, Scan}};
/// # let scan = Scan::parallel(Detector::new(1, 32), Angle::evenly(30, Angle::degrees(180.0))).build()?;
/// # let projector = Projector::new(&Device::auto()?, &scan, &scan.default_grid())?;
/// # let measured = Array::adopt(projector.device(), Phantom::shepp_logan(15.0)?.project(&scan)?)?;
/// let mut solver = Owning::new((projector, measured), |(a, b)| Ok(Box::new(Cgls::new(&Problem::new(a, b))?)))?;
/// assert!(std::thread::spawn(move || solver.step()).join().unwrap()? < 1.0);
/// # Ok::<(), radonite_device::Error>(())
/// ```
pub struct Owning {
    /// It borrows from the parts, and is dropped first because it stands first.
    solver: Box<dyn Solver + Send>,
    /// Unlike a `Box`, an `Arc` may be moved while what it holds is borrowed.
    _parts: Arc<dyn Any + Send + Sync>,
}

impl Owning {
    /// Keeps `parts`, and the solver that `make` builds on them.
    pub fn new<Parts: Send + Sync + 'static>(
        parts: Parts,
        make: impl for<'a> FnOnce(&'a Parts) -> Result<Box<dyn Solver + Send + 'a>>,
    ) -> Result<Self> {
        let parts = Arc::new(parts);
        // SAFETY: the parts neither move nor change until the solver has been dropped. `make` works for any lifetime,
        // so it cannot keep the reference elsewhere, and no method of a solver hands it out.
        let solver = make(unsafe { &*Arc::as_ptr(&parts) })?;
        Ok(Self { solver, _parts: parts })
    }
}

impl Solver for Owning {
    fn step(&mut self) -> Result<f64> {
        self.solver.step()
    }

    fn volume(&self) -> &Array {
        self.solver.volume()
    }

    /// # Panics
    /// If the solver must copy its volume to give it up, and the memory is short. Those of this crate never copy.
    fn into_volume(self) -> Array {
        Box::new(self).into_boxed_volume().expect("there is no memory for a copy of the solver's volume")
    }

    fn into_boxed_volume(self: Box<Self>) -> Result<Array> {
        self.solver.into_boxed_volume()
    }

    fn cost(&self) -> Result<f64> {
        self.solver.cost()
    }

    fn set_weight(&mut self, weight: f32) -> Result<()> {
        self.solver.set_weight(weight)
    }

    fn has_converged(&self) -> bool {
        self.solver.has_converged()
    }

    fn state(&mut self) -> Result<State<'_>> {
        self.solver.state()
    }
}
