//! The models by name, and the choice among them.

use radonite_device::{Error, Result};
use radonite_fourier::PairOutline;
use radonite_geometry::{Grid, Scan, Setting, Shadows};

use crate::facets::Facets;
use crate::planes;
use crate::rays::Problem;

/// How a [`Projector`](crate::Projector) takes voxels to pixels. Each model's adjoint is its own exact transpose.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProjectorModel {
    /// Each ray steps through the slabs of the axis that it follows most closely, and interpolates bilinearly in each.
    /// It takes any geometry.
    #[default]
    Joseph,
    /// Runs of slabs are summed on planes, which each pixel then averages. It is as quick for any trajectory and pose
    /// as for a perfect circle, and needs the source outside the volume.
    Planes,
    /// By the Fourier slice theorem, for a parallel beam whose rays lie in the slices. It gains with the count of views.
    Fourier,
    /// The quickest of them that can serve. The choice rests on the geometry alone, so it is the same on every device.
    Auto,
}

radonite_device::named_variants!(ProjectorModel, "projector":
    Joseph "joseph", Planes "planes", Fourier "fourier", Auto "auto");

/// With fewer views at a time, a model's passes over the volume cost more than it gains.
const FOURIER_VIEWS: usize = 768;
const PLANES_VIEWS: usize = 48;

/// Smaller slices and thinner volumes are quick in any model.
const FOURIER_SIDE: usize = 256;
const PLANES_SIDE: usize = 32;

impl ProjectorModel {
    /// The model itself, or the one that `Auto` stands for if the views are dealt into this many subsets.
    #[doc(hidden)]
    pub fn chosen(self, scan: &Scan, grid: &Grid, detector_supersampling: usize, subsets: usize) -> Self {
        let ([views, rows, columns], [nz, ny, nx]) = (scan.shape(), grid.shape());
        let (views, is_thick) =
            (views / subsets.max(1), [rows, columns, nz, ny, nx].iter().all(|&side| side >= PLANES_SIDE));
        if self != Self::Auto {
            return self;
        }
        let scan = &Facets::scan(Facets::of(scan), scan);
        if detector_supersampling > 1 {
            Self::Joseph
        } else if views >= FOURIER_VIEWS && nx.min(ny) >= FOURIER_SIDE && PairOutline::new(scan, grid).is_ok() {
            Self::Fourier
        } else if views >= PLANES_VIEWS
            && is_thick
            && !Problem::new(scan, grid, 1, 1.0).rows_share_weights()
            && planes::Outline::new(scan, grid).is_ok()
        {
            Self::Planes
        } else {
            Self::Joseph
        }
    }

    /// The model that `Auto` would take, if a solver's steps would then be about twice as quick as Joseph's, or more.
    #[doc(hidden)]
    pub fn much_quicker(scan: &Scan, grid: &Grid, subsets: usize, needs_exact_adjoint: bool) -> Option<Self> {
        let model = Self::Auto.chosen(scan, grid, 1, subsets);
        let gains = match model {
            Self::Planes => {
                needs_exact_adjoint
                    || scan.detector_radius().is_none() && !Problem::new(scan, grid, 1, 1.0).is_upright_cone()
            }
            Self::Fourier => scan.shape()[0] / subsets >= 2 * FOURIER_VIEWS,
            Self::Joseph | Self::Auto => false,
        };
        gains.then_some(model)
    }

    /// Which views and rows have a weight on each slice.
    #[doc(hidden)]
    pub fn shadows(self, scan: &Scan, grid: &Grid) -> Shadows {
        Shadows::of_rays(scan, grid, if matches!(self, Self::Planes | Self::Auto) { planes::REACH } else { 1.0 })
    }
}

/// A model, with what it decided for a whole scan and grid. Their parts keep that, and so their weights.
#[derive(Debug, Clone)]
pub(crate) enum Choice {
    Joseph,
    Planes(planes::Outline),
    Fourier(PairOutline),
    /// A curved detector, and the choice for its facets.
    Faceted(Facets, Box<Choice>),
}

impl Choice {
    pub(crate) fn new(model: ProjectorModel, scan: &Scan, grid: &Grid, detector_supersampling: usize) -> Result<Self> {
        let (model, facets) = (model.chosen(scan, grid, detector_supersampling, 1), Facets::of(scan));
        let choice = Self::of_flat(model, &Facets::scan(facets, scan), grid, detector_supersampling)?;
        Ok(facets.into_iter().fold(choice, |choice, facets| Self::Faceted(facets, choice.into())))
    }

    fn of_flat(model: ProjectorModel, scan: &Scan, grid: &Grid, detector_supersampling: usize) -> Result<Self> {
        match model {
            ProjectorModel::Joseph | ProjectorModel::Auto => Ok(Self::Joseph),
            model if detector_supersampling > 1 => Err(Error::Invalid(format!(
                "the {model} projector averages over each pixel already, so it has no use for {}",
                Setting("supersampling")
            ))),
            ProjectorModel::Planes => planes::Outline::new(scan, grid).map(Self::Planes),
            ProjectorModel::Fourier => PairOutline::new(scan, grid).map(Self::Fourier),
        }
    }

    pub(crate) fn model(&self) -> ProjectorModel {
        match self {
            Self::Joseph => ProjectorModel::Joseph,
            Self::Planes(_) => ProjectorModel::Planes,
            Self::Fourier(_) => ProjectorModel::Fourier,
            Self::Faceted(_, of_facets) => of_facets.model(),
        }
    }

    /// For these views, and the slices from this one on.
    pub(crate) fn part(&self, views: &[usize], first_slice: usize) -> Self {
        match self {
            Self::Planes(outline) => Self::Planes(outline.part(views, first_slice)),
            Self::Faceted(facets, choice) => {
                Self::Faceted(*facets, choice.part(&facets.views(views), first_slice).into())
            }
            Self::Joseph | Self::Fourier(_) => self.clone(),
        }
    }
}
