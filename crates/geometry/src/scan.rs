use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::error::{self, GeometryError, Result};
use crate::{Angle, CircularScan, Detector, Grid, MAX_VIEWS, TigreScan, Vector, View, VoxelMap, Warning};

/// How the rays of a view lie.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
pub enum Beam {
    /// All rays share a direction.
    Parallel,
    /// All rays leave one point. With one detector row this is a fan.
    Cone,
}

impl fmt::Display for Beam {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parallel => "parallel",
            Self::Cone => "cone",
        })
    }
}

/// The rays of a measurement: a beam, a detector's shape and one pose per view. Cheap to clone.
///
/// ```
/// # use radonite_geometry::{Angle, Detector, Scan};
/// let scan = Scan::cone(Detector::new(100, 200).pixel_size(0.2), Angle::evenly(360, Angle::degrees(360.0)))
///     .source_to_axis(50.0)
///     .source_to_detector(200.0)
///     .center(101.5)
///     .build()?;
/// assert_eq!(scan.default_grid().shape(), [100, 200, 200]);
/// assert_eq!(scan.select((0..360).step_by(4))?.shape(), [90, 100, 200]);
/// # Ok::<(), radonite_geometry::GeometryError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Scan {
    pub(crate) beam: Beam,
    pub(crate) detector_shape: [usize; 2],
    pub(crate) views: Arc<[View]>,
    pub(crate) warnings: Vec<Warning>,
    /// What it was made from.
    pub(crate) circle: Option<Arc<CircularScan>>,
}

/// By the rays and the warnings, however they were described.
impl PartialEq for Scan {
    fn eq(&self, other: &Self) -> bool {
        (self.beam, self.detector_shape, &self.views, &self.warnings)
            == (other.beam, other.detector_shape, &other.views, &other.warnings)
    }
}

impl Scan {
    /// Starts a parallel-beam scan about the z axis.
    pub fn parallel(detector: Detector, angles: impl IntoIterator<Item = Angle>) -> CircularScan {
        CircularScan::new(Beam::Parallel, detector, collect_views(angles))
    }

    /// Starts a cone-beam or fan-beam scan about the z axis. It needs its two distances.
    pub fn cone(detector: Detector, angles: impl IntoIterator<Item = Angle>) -> CircularScan {
        CircularScan::new(Beam::Cone, detector, collect_views(angles))
    }

    /// Starts a cone-beam scan in TIGRE's terms, from one triple of ZYZ Euler angles per view.
    pub fn tigre(detector: Detector, angles: impl IntoIterator<Item = [Angle; 3]>) -> TigreScan {
        TigreScan::new(detector, collect_views(angles))
    }

    /// A scan from twelve numbers per view, in ASTRA's order: the source (or, for a parallel beam, the ray's
    /// direction), the middle of the detector, the step to the next column and the step to the next row.
    pub fn from_vectors(
        beam: Beam,
        detector_shape: [usize; 2],
        vectors: impl IntoIterator<Item = [f64; 12]>,
    ) -> Result<Self> {
        let views = vectors
            .into_iter()
            .map(|numbers| View::new([0, 3, 6, 9].map(|at| Vector::from_column_slice(&numbers[at..at + 3]))));
        Self::from_views(beam, detector_shape, collect_views(views), "vectors")
    }

    /// `field` names what the views were made from, for errors.
    pub(crate) fn from_views(
        beam: Beam,
        detector_shape: [usize; 2],
        views: Vec<View>,
        field: &'static str,
    ) -> Result<Self> {
        error::sides("detector_shape", &detector_shape)?;
        error::view_count(field, views.len())?;
        for (index, view) in views.iter().enumerate() {
            if let Some(fault) = fault(beam, view) {
                return Err(GeometryError::new(field, format!("of view {index}: {fault}")));
            }
        }
        Ok(Self { beam, detector_shape, views: views.into(), warnings: Vec::new(), circle: None })
    }

    /// Parallel or cone.
    pub fn beam(&self) -> Beam {
        self.beam
    }

    /// The shape of this scan's projections, `[views, rows, columns]`.
    pub fn shape(&self) -> [usize; 3] {
        [self.views.len(), self.detector_shape[0], self.detector_shape[1]]
    }

    /// The twelve numbers of each view, as [`Scan::from_vectors`] takes them. They leave out a
    /// [radius](Self::detector_radius).
    pub fn vectors(&self) -> impl ExactSizeIterator<Item = [f64; 12]> {
        self.views
            .iter()
            .map(|view| std::array::from_fn(|at| [view.source, view.detector, view.u, view.v][at / 3][at % 3]))
    }

    /// The scan made of these views, in this order.
    pub fn select(&self, views: impl IntoIterator<Item = usize>) -> Result<Self> {
        let count = self.views.len();
        let missing = |index| GeometryError::new("views", format!("name view {index} of a scan that has {count}"));
        let views = collect_views(views);
        let chosen = views.iter().map(|&index| self.views.get(index).copied().ok_or_else(|| missing(index)));
        let scan = Self::from_views(self.beam, self.detector_shape, chosen.collect::<Result<_>>()?, "views")?;
        Ok(Self { circle: self.circle.as_ref().map(|circle| circle.select(&views).into()), ..scan })
    }

    /// Doubts about how the scan was described, such as angles that seem to be in the other unit.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// An orbit that strays further along its axis than this, in rows seen at the axis, is no circle.
    #[doc(hidden)]
    pub fn most_wobble_rows(&self) -> f64 {
        (0.3 * self.detector_shape[0] as f64).max(3.0)
    }

    /// How much smaller than on the detector a length is at `point`; 1 where the point is not before the source.
    #[doc(hidden)]
    pub fn scale_at(&self, view: &View, point: Vector) -> f64 {
        let normal = view.normal(self.beam);
        let depth = (point - view.source).dot(&normal) / (view.detector - view.source).dot(&normal);
        if self.beam == Beam::Cone && depth > 1e-9 { depth } else { 1.0 }
    }

    #[doc(hidden)]
    pub fn detector_shape(&self) -> [usize; 2] {
        self.detector_shape
    }

    #[doc(hidden)]
    pub fn views(&self) -> &[View] {
        &self.views
    }

    /// The same beam on other views of another detector, which the caller derived from valid ones.
    #[doc(hidden)]
    pub fn with_views(&self, detector_shape: [usize; 2], views: Vec<View>) -> Self {
        Self { beam: self.beam, detector_shape, views: views.into(), warnings: Vec::new(), circle: None }
    }

    /// [`Self::select`], with the doubts about the whole.
    #[doc(hidden)]
    pub fn chosen(&self, views: &[usize]) -> Result<Self> {
        Ok(Self { warnings: self.warnings.clone(), ..self.select(views.iter().copied())? })
    }

    /// The same rays with every length this many times greater.
    #[doc(hidden)]
    pub fn scaled(&self, factor: f64) -> Self {
        let of_source = if self.beam == Beam::Cone { factor } else { 1.0 };
        let scaled = |&View { source, detector, u, v, radius }| View {
            source: of_source * source,
            detector: factor * detector,
            u: factor * u,
            v: factor * v,
            radius: radius.map(|radius| factor * radius),
        };
        let circle = self.circle.as_ref().map(|circle| circle.scaled(factor).into());
        Self { views: self.views.iter().map(scaled).collect(), circle, ..self.clone() }
    }

    /// The scan whose pixels lie in the middles of blocks of `[rows, columns]`, from a first pixel on.
    #[doc(hidden)]
    pub fn binned(&self, first: [usize; 2], bin: [usize; 2], shape: [usize; 2]) -> Self {
        let [row, column] = [0, 1].map(|axis| first[axis] as f64 + (shape[axis] * bin[axis] - 1) as f64 / 2.0);
        let views = self.views.iter().map(|view| {
            let view = view.centred_on(self.detector_shape, row, column);
            View { u: view.u * bin[1] as f64, v: view.v * bin[0] as f64, ..view }
        });
        self.with_views(shape, views.collect())
    }

    /// The scan that these views and rows measure.
    #[doc(hidden)]
    pub fn window(&self, views: Range<usize>, rows: &Range<usize>) -> Self {
        let shape @ [_, columns] = self.detector_shape;
        let [row, column] = [rows.start + rows.end - 1, columns - 1].map(|twice| twice as f64 / 2.0);
        let views = self.views[views].iter().map(|view| view.centred_on(shape, row, column));
        self.with_views([rows.len(), columns], views.collect())
    }

    #[doc(hidden)]
    pub fn voxel_maps(&self, grid: &Grid) -> Vec<VoxelMap> {
        self.views.iter().map(|view| view.voxel_map(self.beam, self.detector_shape, grid)).collect()
    }
}

/// Stops one past the limit, so that an endless iterator is refused too.
pub(crate) fn collect_views<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().take(MAX_VIEWS + 1).collect()
}

fn fault(beam: Beam, view: &View) -> Option<&'static str> {
    const SINE_OF_NO_ANGLE: f64 = 1e-6;
    let ray = view.ray(beam, view.detector);
    let spans = |sine: f64| sine.abs() > SINE_OF_NO_ANGLE;
    let is_short = |step: &Vector| step.norm() < 1e-13;
    if ![view.source, view.detector, view.u, view.v].iter().flatten().all(|number| number.abs() < 1e18) {
        Some("a number is not finite, or is past 1e18")
    } else if is_short(&view.u) || is_short(&view.v) {
        Some("the column step or the row step is zero")
    } else if !spans(view.u.normalize().cross(&view.v.normalize()).norm()) {
        Some("the column step and the row step are parallel")
    } else if is_short(&ray) || !spans(view.normal(beam).dot(&ray.normalize())) {
        Some(match beam {
            Beam::Parallel => "the ray is zero or lies in the detector's plane",
            Beam::Cone => "the source lies in the detector's plane",
        })
    } else {
        None
    }
}
