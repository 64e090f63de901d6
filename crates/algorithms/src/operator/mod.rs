//! Linear maps between arrays, and ways to build them from each other.

mod checks;
mod combined;
mod diagonal;
mod gradient;
mod stencil;
mod subset;

use std::sync::Arc;

use radonite_device::{Array, Device, Error, Result, Store};
use radonite_projector::{Projector, ProjectorModel};

pub use checks::{adjoint_mismatch, estimate_norm};
pub use combined::{Composed, Scaled, Stacked};
pub use diagonal::Diagonal;
pub use gradient::Gradient;
pub(crate) use stencil::Stencil;
pub use stencil::{Neighbours, stencil_bytes};

/// A matrix A that is never stored, from arrays of shape `domain` to arrays of shape `range`.
///
/// Solvers see nothing else of a scan, so one that is implemented elsewhere works with all of them.
///
/// ```
/// # use {radonite_algorithms::LinearOperator, radonite_device::{Array, Device, Store}, radonite_projector::Projector};
/// # use radonite_geometry::{Angle, Detector, Scan};
/// let (device, scan) = (Device::auto()?, Scan::parallel(Detector::new(1, 16), [Angle::degrees(0.0)]).build()?);
/// let projector = Projector::new(&device, &scan, &scan.default_grid())?;
/// let (mut x, mut y) = (Array::zeros(&device, projector.domain())?, Array::zeros(&device, projector.range())?);
/// x.fill(1.0)?;
/// projector.apply(&x, &mut y, Store::Set)?;
/// assert!((y.to_host()?[[0, 0, 8]] - 16.0).abs() < 0.01);
/// # Ok::<(), radonite_device::Error>(())
/// ```
pub trait LinearOperator: Send + Sync {
    /// Where its arrays live.
    fn device(&self) -> &Device;

    /// The shape of x.
    fn domain(&self) -> [usize; 3];

    /// The shape of A x.
    fn range(&self) -> [usize; 3];

    /// Sets `y` to A x, or adds that.
    fn apply(&self, x: &Array, y: &mut Array, store: Store) -> Result<()>;

    /// Sets `x` to Aᵀ y, or adds that. It must be the exact transpose.
    fn apply_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()>;

    /// Something quicker and close to [`Self::apply_adjoint`], for methods that tolerate it. Default: the adjoint itself.
    fn apply_approximate_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
        self.apply_adjoint(y, x, store)
    }

    /// The operator for these indices of the range's first axis. The default computes all of them and keeps those.
    fn select_views(&self, views: &[usize]) -> Result<Box<dyn LinearOperator + '_>> {
        Ok(Box::new(subset::Subset::new(self, views)?))
    }

    /// Sets `norms` to the diagonal of A Aᵀ. Default: an error.
    fn squared_row_norms(&self, norms: &mut Array) -> Result<()> {
        Err(Error::unsupported(format!("the operator onto {:?} does not know the norms of its rows", norms.shape())))
    }

    /// Where the domain is one process's share of a volume: each share's value of some measure, given this one's.
    #[doc(hidden)]
    fn of_each_share(&self, own: f64) -> Vec<f64> {
        vec![own]
    }

    /// Where the domain is such a share: the processes that hold the slices below and above it.
    #[doc(hidden)]
    fn neighbours(&self) -> Option<Arc<dyn Neighbours>> {
        None
    }

    /// Whether it is a projector whose interpolation overshoots, so that a positive volume may give negative pixels.
    #[doc(hidden)]
    fn has_negative_weights(&self) -> bool {
        false
    }
}

impl LinearOperator for Projector {
    fn device(&self) -> &Device {
        self.device()
    }

    fn domain(&self) -> [usize; 3] {
        self.grid().shape()
    }

    fn range(&self) -> [usize; 3] {
        self.scan().shape()
    }

    fn apply(&self, x: &Array, y: &mut Array, store: Store) -> Result<()> {
        self.project_into(x.view(), y.view_mut(), store)
    }

    fn apply_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
        self.adjoint_into(y.view(), x.view_mut(), store)
    }

    fn apply_approximate_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
        match self.model() {
            ProjectorModel::Joseph => self.backproject_into(y.view(), x.view_mut(), store),
            // Their own transposes are as quick.
            _ => self.adjoint_into(y.view(), x.view_mut(), store),
        }
    }

    fn select_views(&self, views: &[usize]) -> Result<Box<dyn LinearOperator + '_>> {
        Ok(Box::new(self.select(views.iter().copied())?))
    }

    fn squared_row_norms(&self, norms: &mut Array) -> Result<()> {
        self.squared_row_norms_into(norms.view_mut())
    }

    fn has_negative_weights(&self) -> bool {
        self.model() != ProjectorModel::Joseph
    }
}

macro_rules! forward_through {
    ($($pointer:ty),*) => {$(
        impl<A: LinearOperator + ?Sized> LinearOperator for $pointer {
            fn device(&self) -> &Device {
                A::device(self)
            }

            fn domain(&self) -> [usize; 3] {
                A::domain(self)
            }

            fn range(&self) -> [usize; 3] {
                A::range(self)
            }

            fn apply(&self, x: &Array, y: &mut Array, store: Store) -> Result<()> {
                A::apply(self, x, y, store)
            }

            fn apply_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
                A::apply_adjoint(self, y, x, store)
            }

            fn apply_approximate_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
                A::apply_approximate_adjoint(self, y, x, store)
            }

            fn select_views(&self, views: &[usize]) -> Result<Box<dyn LinearOperator + '_>> {
                A::select_views(self, views)
            }

            fn squared_row_norms(&self, norms: &mut Array) -> Result<()> {
                A::squared_row_norms(self, norms)
            }

            fn has_negative_weights(&self) -> bool {
                A::has_negative_weights(self)
            }

            fn of_each_share(&self, own: f64) -> Vec<f64> {
                A::of_each_share(self, own)
            }

            fn neighbours(&self) -> Option<Arc<dyn Neighbours>> {
                A::neighbours(self)
            }
        }
    )*};
}

forward_through!(&A, Box<A>, Arc<A>);

/// Which way an operator runs, so that one body serves all three.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Forward,
    Adjoint,
    Approximate,
}

impl Way {
    fn run(self, operator: &(impl LinearOperator + ?Sized), from: &Array, to: &mut Array, store: Store) -> Result<()> {
        match self {
            Self::Forward => operator.apply(from, to, store),
            Self::Adjoint => operator.apply_adjoint(from, to, store),
            Self::Approximate => operator.apply_approximate_adjoint(from, to, store),
        }
    }

    fn check(self, operator: &impl LinearOperator, from: &Array, to: &Array) -> Result<()> {
        let (x, y) = if self == Self::Forward { (from, to) } else { (to, from) };
        x.view().expect_shape("array in the operator's domain", operator.domain())?;
        y.view().expect_shape("array in the operator's range", operator.range())?;
        if x.device() == operator.device() && y.device() == operator.device() {
            Ok(())
        } else {
            Err(Error::WrongDevice)
        }
    }
}

/// Implements the three directions through `fn run(&self, Way, &Array, &mut Array, Store)`, after checking the arrays.
macro_rules! directions_through_run {
    () => {
        directions_through_run!(apply Forward, apply_adjoint Adjoint, apply_approximate_adjoint Approximate);
    };
    ($($method:ident $way:ident),*) => {$(
        fn $method(&self, from: &Array, to: &mut Array, store: Store) -> Result<()> {
            Way::$way.check(self, from, to)?;
            self.run(Way::$way, from, to, store)
        }
    )*};
}
use directions_through_run;

/// `to ← factor · from`, or `to += factor · from`.
fn store_scaled(factor: f32, from: &Array, to: &mut Array, store: Store) -> Result<()> {
    to.combine(if store == Store::Add { 1.0 } else { 0.0 }, factor, from)
}
