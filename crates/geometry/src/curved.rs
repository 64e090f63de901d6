//! Detectors that are part of a cylinder.

use crate::detector::middle;
use crate::error::{self, GeometryError, Result};
use crate::{Beam, MAX_SIDE, Scan, View};

const FIELD: &str = "detector_radius";

/// The cosine of 70°: no ray leaves the source further than that from the normal in the detector's middle.
const LEAST_COSINE: f64 = 0.342;

impl Scan {
    /// The same scan with each detector bent towards its source into a cylinder of this radius, about a line along v.
    ///
    /// The detector's middle stays where it is, and the column step becomes the length of an arc.
    pub fn with_detector_radius(&self, radius: f64) -> Result<Self> {
        let radius = Some(checked_radius(self.beam(), radius)?);
        let mut curved =
            self.with_views(self.detector_shape(), self.views().iter().map(|&view| View { radius, ..view }).collect());
        curved.warnings = self.warnings.clone();
        curved.check_curve()?;
        Ok(curved)
    }

    /// That of its detector, if it is curved.
    pub fn detector_radius(&self) -> Option<f64> {
        self.views()[0].radius
    }

    pub(crate) fn check_curve(&self) -> Result<()> {
        let Some(radius) = self.detector_radius() else { return Ok(()) };
        for (index, view) in self.views().iter().enumerate() {
            if let Some(fault) = fault(view, radius, self.detector_shape()[1]) {
                return Err(GeometryError::new(FIELD, format!("of {radius} does not suit view {index}: {fault}")));
            }
        }
        Ok(())
    }

    /// The flat detector that touches a curved one along its middle column, with the same pixels there, and wide enough
    /// for all its rays. A flat one stays as it is.
    #[doc(hidden)]
    pub fn flattened(&self) -> Self {
        if self.detector_radius().is_none() {
            return self.clone();
        }
        let ends: Vec<_> =
            self.views().iter().map(|view| self.ends_on_tangent(view).map(|(column, _)| column)).collect();
        let widest = ends.iter().map(|[first, last]| last - first).fold(0.0, f64::max);
        let flat = |(view, [first, last]): (&View, &[f64; 2])| {
            View { radius: None, ..*view }.moved_by(0.0, first.midpoint(*last))
        };
        let shape = [self.detector_shape()[0], (widest.ceil() as usize + 1).min(MAX_SIDE)];
        Self {
            warnings: self.warnings.clone(),
            ..self.with_views(shape, self.views().iter().zip(&ends).map(flat).collect())
        }
    }

    /// Where the rays of the first and the last column meet that flat detector, in columns from where it touches, and
    /// the share of the way there at which they meet the curved one.
    pub(crate) fn ends_on_tangent(&self, view: &View) -> [(f64, f64); 2] {
        let away = view.normal(self.beam());
        [-1.0, 1.0].map(|side| {
            let ray = view.moved_by(0.0, side * middle(self.detector_shape()[1])).detector - view.source;
            let depth = ray.dot(&away) / (view.detector - view.source).dot(&away);
            ((view.source + ray / depth - view.detector).dot(&view.u) / view.u.norm_squared(), depth)
        })
    }
}

pub(crate) fn checked_radius(beam: Beam, radius: f64) -> Result<f64> {
    if beam == Beam::Parallel {
        return Err(GeometryError::new(FIELD, "needs a cone beam, since the detector bends towards a source"));
    }
    error::length(FIELD, radius)
}

fn fault(view: &View, radius: f64, columns: usize) -> Option<&'static str> {
    let (along, away) = (view.u.normalize(), view.normal(Beam::Cone));
    let from_axis = view.source - (view.detector - radius * away);
    let is_too_wide = |side: f64| {
        let ray = view.moved_by(0.0, side * columns as f64 / 2.0).detector - view.source;
        ray.dot(&away) < LEAST_COSINE * ray.dot(&away).hypot(ray.dot(&along))
    };
    if along.dot(&view.v.normalize()).abs() > 1e-5 {
        Some("the column step and the row step of a curved detector must be at right angles")
    } else if from_axis.dot(&along).hypot(from_axis.dot(&away)) >= radius {
        Some(
            "the source lies outside the cylinder; the radius must be over half of the source's distance, in the same unit",
        )
    } else if columns as f64 * view.u.norm() > 5.0 * radius || is_too_wide(-1.0) || is_too_wide(1.0) {
        Some("its fan reaches more than 70° from its middle; check pixel_size, which is a length of arc")
    } else {
        None
    }
}
