//! A scan as a value: the settings that it was made from, and its moves.

use crate::error::Result;
use crate::orbit::extremes;
use crate::{Angle, Beam, CircularScan, Grid, Isometry, Scan, View};

/// The settings of a scan from [`Scan::parallel`] or [`Scan::cone`]. One from vectors, matrices or TIGRE's terms has none.
impl Scan {
    /// The builder that makes this scan, to change a setting with.
    ///
    /// ```
    /// # use radonite_geometry::{Angle, Detector, Scan};
    /// let scan = Scan::parallel(Detector::new(1, 64), Angle::evenly(90, Angle::degrees(180.0))).build()?;
    /// let changed = scan.select((0..90).step_by(2))?.to_builder().unwrap().center(30.0).build()?;
    /// assert_eq!((changed.center(), changed.angles().unwrap()[1]), (Some(30.0), Angle::degrees(4.0)));
    /// # Ok::<(), radonite_geometry::GeometryError>(())
    /// ```
    pub fn to_builder(&self) -> Option<CircularScan> {
        self.circle.as_deref().cloned()
    }

    /// One for each view.
    pub fn angles(&self) -> Option<&[Angle]> {
        Some(&self.circle.as_ref()?.angles)
    }

    /// As [`CircularScan::source_to_axis`].
    pub fn source_to_axis(&self) -> Option<f64> {
        self.circle.as_ref()?.source_to_axis
    }

    /// As [`CircularScan::source_to_detector`].
    pub fn source_to_detector(&self) -> Option<f64> {
        self.circle.as_ref()?.source_to_detector
    }

    /// As [`CircularScan::center`].
    pub fn center(&self) -> Option<f64> {
        self.circle.as_ref().map(|circle| circle.center.unwrap_or(circle.detector.middle()[1]))
    }

    /// As [`CircularScan::central_row`].
    pub fn central_row(&self) -> Option<f64> {
        self.circle.as_ref().map(|circle| circle.central_row.unwrap_or(circle.detector.middle()[0]))
    }
}

impl Scan {
    /// The same scan with its sources and detectors moved. It keeps its settings, which then count from the moved axes.
    pub fn moved(&self, by: &Isometry) -> Result<Self> {
        if let Some(mut circle) = self.to_builder() {
            circle.pose = Some(circle.pose.map_or(*by, |pose| *by * pose));
            return circle.build();
        }
        Self::from_views(self.beam, self.detector_shape, self.moved_views(by), "shift")
    }

    pub(crate) fn moved_views(&self, by: &Isometry) -> Vec<View> {
        let moved = |view: &View| View {
            source: by.turn * view.source + if self.beam == Beam::Cone { by.shift } else { Default::default() },
            detector: by.turn * view.detector + by.shift,
            u: by.turn * view.u,
            v: by.turn * view.v,
            radius: view.radius,
        };
        self.views.iter().map(moved).collect()
    }

    /// Both, turned so that the grid lies along the world's axes. Every plan computes on these.
    #[doc(hidden)]
    pub fn with_upright(&self, grid: &Grid) -> (Self, Grid) {
        if grid.is_upright() {
            return (self.clone(), *grid);
        }
        let back = Isometry { turn: grid.pose().turn.transpose(), ..Isometry::default() };
        let scan = Self { views: self.moved_views(&back).into(), circle: None, ..self.clone() };
        (scan, grid.upright_at(back.apply(grid.center_xyz())))
    }
}

impl CircularScan {
    /// That of these views, which it has.
    pub(crate) fn select(&self, views: &[usize]) -> Self {
        let of_views =
            |shifts: &Option<Vec<f64>>| shifts.as_ref().map(|shifts| views.iter().map(|&view| shifts[view]).collect());
        Self {
            angles: views.iter().map(|&view| self.angles[view]).collect(),
            center_shifts: of_views(&self.center_shifts),
            central_row_shifts: of_views(&self.central_row_shifts),
            level_radians: (self.rise_per_turn != 0.0).then(|| self.level()),
            ..*self
        }
    }

    /// The angle, in radians, at which a helix is level with the origin.
    pub(crate) fn level(&self) -> f64 {
        self.level_radians.unwrap_or_else(|| {
            let [least, most] = extremes(self.angles.iter().map(|angle| angle.to_radians()));
            (least + most) / 2.0
        })
    }

    /// With every length this many times greater.
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        let [source_to_axis, source_to_detector, detector_radius] =
            [self.source_to_axis, self.source_to_detector, self.detector_radius].map(|length| Some(factor * length?));
        Self {
            detector: self.detector.pixel_sizes(self.detector.pixel_size.map(|size| factor * size)),
            source_to_axis,
            source_to_detector,
            detector_radius,
            rise_per_turn: factor * self.rise_per_turn,
            pose: self.pose.map(|pose| Isometry { shift: factor * pose.shift, ..pose }),
            ..self.clone()
        }
    }
}
