//! An offset for each detector pixel, the same in every view. For any volume the best offsets follow pixel by pixel, so
//! they are part of the data term and no unknowns of the solver.

use radonite_device::{Array, Result, Scratch};

use crate::Problem;
use crate::data_terms::DataTerm;

/// An offset o costs ½ μ o², with μ this many times the root of its pixel's summed weights. The prior's force on a ring
/// grows with that root too, so at any dose it can push about a tenth of a line integral into an offset.
const STIFFNESS: f64 = 100.0;

pub(super) struct RingOffsets {
    /// μ
    stiffness: Array,
    /// μ and the summed weights.
    curvature: Array,
    /// One step finds the offsets under least squares; other terms need more.
    steps: usize,
    shifted: Scratch<Array>,
    /// The offsets, and their gradient.
    planes: Scratch<[Array; 2]>,
}

/// A data term of the projections plus their offsets.
pub(super) struct WithOffsets<'a> {
    offsets: &'a RingOffsets,
    inner: &'a dyn DataTerm,
}

fn add_views(plane: &mut Array, rays: &Array) -> Result<()> {
    let mut views = 0..rays.shape()[0];
    views.try_for_each(|view| rays.device().add_scaled(plane.view_mut(), 1.0, Some(rays.view().part(view..view + 1))))
}

fn add_to_views(rays: &mut Array, plane: &Array) -> Result<()> {
    let mut views = 0..rays.shape()[0];
    views.try_for_each(|view| plane.device().add_scaled(rays.view_mut().part(view..view + 1), 1.0, Some(plane.view())))
}

impl RingOffsets {
    pub(super) fn new(weights: &Array, usual_integral: f64, is_robust: bool) -> Result<Self> {
        let [_, rows, columns] = weights.shape();
        let mut curvature = Array::zeros_for(weights.device(), "the ring offsets", [1, rows, columns])?;
        add_views(&mut curvature, weights)?;
        let mut stiffness = curvature.duplicate()?;
        stiffness.sqrt()?;
        // Line integrals far above 1 have been scaled, and so have their stripes.
        stiffness.scale((STIFFNESS / usual_integral.max(1.0)) as f32)?;
        curvature.add_scaled(1.0, &stiffness)?;
        let (shifted, planes) = Default::default();
        Ok(Self { stiffness, curvature, steps: if is_robust { 4 } else { 1 }, shifted, planes })
    }

    pub(super) fn around<'a>(&'a self, inner: &'a dyn DataTerm) -> WithOffsets<'a> {
        WithOffsets { offsets: self, inner }
    }

    /// Adds the best offsets to the projections, and returns what they cost.
    pub(super) fn shift(&self, problem: &Problem<'_>, inner: &dyn DataTerm, rays: &mut Array) -> Result<f64> {
        let mut shifted = self.shifted.take(|| problem.new_projections(problem.operator.range()))?;
        let mut planes = self.planes.take(|| Ok([self.stiffness.duplicate()?, self.stiffness.duplicate()?]))?;
        let [offsets, gradient] = &mut *planes;
        offsets.fill(0.0)?;
        for _ in 0..self.steps {
            shifted.assign(rays)?;
            inner.gradient(problem, &mut shifted)?;
            gradient.assign(offsets)?;
            gradient.multiply(&self.stiffness)?;
            add_views(gradient, &shifted)?;
            gradient.divide(&self.curvature)?;
            gradient.scale(-1.0)?;
            offsets.add_scaled(1.0, gradient)?;
            add_to_views(rays, gradient)?;
        }
        Ok(0.5 * offsets.weighted_dot(offsets, &self.stiffness)?)
    }
}

impl DataTerm for WithOffsets<'_> {
    fn cost(&self, problem: &Problem<'_>, projected: &Array) -> Result<f64> {
        let mut shifted = projected.duplicate()?;
        Ok(self.offsets.shift(problem, self.inner, &mut shifted)? + self.inner.cost(problem, &shifted)?)
    }

    fn gradient(&self, problem: &Problem<'_>, rays: &mut Array) -> Result<()> {
        self.offsets.shift(problem, self.inner, rays)?;
        self.inner.gradient(problem, rays)
    }
}
