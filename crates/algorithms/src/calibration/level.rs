//! The views at one binning, and what is left of them when a reconstruction is projected again.

use ndarray::{Array2, Array3, ArrayViewMut2, Axis, s};
use radonite_device::{Array, Error, Result, Store};
use radonite_filter::Window;
use radonite_geometry::{Beam, CircularScan, Grid, Scan, Vector, View};
use radonite_projector::{Projector, ProjectorModel};
use rayon::prelude::*;

use super::parameter::{FEWEST_ROWS, is_laminography};
use super::sampling::{Binned, binned, evenly, thinned};
use super::{Calibrator, filters};
use crate::{Fbp, VolumeOfInterest};

/// More views than this add nothing to the sums but time.
const MOST_JUDGED: usize = 128;

/// With fewer, what a reconstruction misses of sharp edges and noise draws the roll towards zero. But longer waves also
/// hold more of what passes for a yaw where a sample is cut off, and a narrow view has few of them.
const SMOOTHING_PASSES: usize = 5;
const COLUMNS_PER_PASS: usize = 16;

/// How the views are prepared and compared.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Treatment {
    /// Only detail along the rows counts. It is local, so a sample may be cut off, and every tilt and cone measures it.
    Geometry { is_cut_off: bool },
    /// For the shifts of a sample that may be cut off.
    ShiftsByDetail,
    /// For those of one with air on both sides, whose outline also fixes shifts that vary slowly.
    ShiftsByOutline,
}

pub(super) struct Level<'a> {
    pub(super) calibrator: &'a Calibrator<'a>,
    pub(super) bin: [usize; 2],
    /// Among the scan's own.
    pub(super) views: Vec<usize>,
    /// The places among those of the ones that are compared.
    pub(super) judged: Vec<usize>,
    pub(super) measured: Array,
    /// About the origin. Each geometry moves it to where its detector looks.
    grid: Grid,
    pub(super) treatment: Treatment,
    pub(super) window: Array2<f32>,
}

/// A geometry's projector and its FBP.
pub(super) struct Pair(Projector, Fbp);

impl<'a> Level<'a> {
    pub(super) fn new(
        calibrator: &'a Calibrator<'a>,
        (bin, all): &Binned,
        scan: &CircularScan,
        treatment: Treatment,
    ) -> Result<Self> {
        let (device, all_views, (_, rows, columns)) = (calibrator.device, &calibrator.sampling.views, all.dim());
        let is_for_shifts = !matches!(treatment, Treatment::Geometry { .. });
        let places: Vec<usize> =
            if is_for_shifts { (0..all_views.len()).collect() } else { thinned(scan, all_views, columns).collect() };
        let mut measured = all.select(Axis(0), &places).as_standard_layout().into_owned();
        // Views stay those of one volume under a filter that is alike in all directions, but not under one along rolled
        // rows, which would hide part of the roll. A laminography never measures what is smooth along its rows.
        let radius = (columns / 10).max(4);
        let radii = [if is_for_shifts || is_laminography(scan) { 0 } else { radius }, radius];
        let prepare = |mut image: ArrayViewMut2<'_, f32>| match treatment {
            Treatment::ShiftsByOutline => {
                let air = (image.slice(s![.., 0]).sum() + image.slice(s![.., -1]).sum()) / (2 * rows) as f32;
                image -= air;
            }
            _ => filters::keep_detail(image, radii),
        };
        device.in_threads(|| measured.outer_iter_mut().into_par_iter().for_each(prepare));

        let views: Vec<usize> = places.iter().map(|&place| all_views[place]).collect();
        let own = binned(&scan.build()?.select(views.iter().copied())?, *bin).default_grid();
        let [slices, height, width] = own.shape();
        let taller = slices + if rows > 1 { 2 * (rows / 10 + 1) } else { 0 };
        Ok(Self {
            calibrator,
            bin: *bin,
            judged: evenly(views.len(), if is_for_shifts { usize::MAX } else { MOST_JUDGED }).collect(),
            views,
            measured: Array::adopt(device, measured)?,
            grid: Grid::new([taller, height, width], own.voxel_size())?,
            treatment,
            window: filters::window([rows, columns]),
        })
    }

    pub(super) fn scan(&self, scan: &CircularScan) -> Result<Scan> {
        Ok(binned(&scan.build()?.select(self.views.iter().copied())?, self.bin))
    }

    fn geometry(&self, scan: &CircularScan) -> Result<(Scan, Grid)> {
        let scan = self.scan(scan)?;
        let height = mean_height(&scan);
        Ok((scan, self.grid.with_center_xyz([0.0, 0.0, height])?))
    }

    pub(super) fn projector(&self, scan: &CircularScan) -> Result<Projector> {
        let (scan, grid) = self.geometry(scan)?;
        let builder = Projector::builder(self.calibrator.device, &scan, &grid);
        // Its pixels are means, as binned ones are, so it changes smoothly with the geometry.
        let of_planes = (scan.shape()[1] >= FEWEST_ROWS).then(|| builder.clone().model(ProjectorModel::Planes).build());
        match of_planes {
            Some(Ok(projector)) => Ok(projector),
            _ => builder.build(),
        }
    }

    pub(super) fn pair(&self, scan: &CircularScan) -> Result<Pair> {
        self.calibrator.check_wanted()?;
        let (own, grid) = self.geometry(scan)?;
        let mut fbp = Fbp::builder(self.calibrator.device, &own, &grid).filter(Window::Cosine);
        if self.treatment == Treatment::ShiftsByOutline {
            fbp = fbp.volume_of_interest(VolumeOfInterest::FieldOfView);
        }
        Ok(Pair(self.projector(scan)?, fbp.build()?))
    }

    pub(super) fn new_volume(&self) -> Result<Array> {
        Array::zeros_for(self.calibrator.device, "a coarse volume", self.grid.shape())
    }

    /// Reconstructs from `rest` this many times, and takes the projection from it. The volumes are added to `sum`.
    pub(super) fn explain(
        &self,
        Pair(projector, fbp): &Pair,
        passes: usize,
        rest: &mut Array,
        mut sum: Option<&mut Array>,
    ) -> Result<()> {
        let mut volume = self.new_volume()?;
        for _ in 0..passes {
            fbp.run_into(rest.view(), volume.view_mut())?;
            sum.as_mut().map_or(Ok(()), |sum| sum.add_scaled(1.0, &volume))?;
            volume.scale(-1.0)?;
            projector.project_into(volume.view(), rest.view_mut(), Store::Add)?;
        }
        Ok(())
    }

    /// What this many passes leave of the views that are compared, in the band that counts.
    pub(super) fn unexplained(&self, scan: &CircularScan, passes: usize) -> Result<Array3<f32>> {
        let mut rest = self.measured.duplicate()?;
        self.explain(&self.pair(scan)?, passes, &mut rest, None)?;
        self.band_of(&rest)
    }

    /// The views that are compared, in the band that counts.
    pub(super) fn band_of(&self, rays: &Array) -> Result<Array3<f32>> {
        let mut views = if self.judged.len() == self.views.len() {
            rays.to_host()?
        } else {
            rays.select_views(&self.judged)?.into_host()?
        };
        let (passes, radii) = match self.treatment {
            Treatment::Geometry { is_cut_off: true } if self.calibrator.given.beam == Beam::Cone => (1, [0, 3]),
            Treatment::Geometry { .. } => ((views.dim().2 / COLUMNS_PER_PASS).clamp(1, SMOOTHING_PASSES), [0, 3]),
            Treatment::ShiftsByDetail => (1, [3, 3]),
            Treatment::ShiftsByOutline => (1, [(views.dim().2 / 6).max(4); 2]),
        };
        let filter = |mut image: ArrayViewMut2<'_, f32>| {
            filters::keep_band(image.view_mut(), passes, radii);
            if let Treatment::Geometry { .. } = self.treatment {
                image *= &self.window;
            }
        };
        self.calibrator.device.in_threads(|| views.outer_iter_mut().into_par_iter().for_each(filter));
        Ok(views)
    }

    /// The share of the views' detail that no volume explains.
    pub(super) fn mismatch(&self, scan: &CircularScan) -> Result<f64> {
        self.share_of_detail(&self.unexplained(scan, 2)?)
    }

    /// That of what is left of the views.
    pub(super) fn share_of_detail(&self, rest: &Array3<f32>) -> Result<f64> {
        let energy = |views: &Array3<f32>| views.fold(0.0, |sum, &value| sum + f64::from(value).powi(2));
        let detail = energy(&self.band_of(&self.measured)?);
        if detail < 1e-12 * self.measured.dot(&self.measured)? || detail < 1e-14 * self.window.len() as f64 {
            return Err(Error::Invalid("the views have no detail to calibrate by".into()));
        }
        Ok((energy(rest) / detail).sqrt())
    }
}

/// The point of the axis that the middle of a view's detector looks at.
pub(super) fn looked_at(scan: &Scan, view: &View) -> Vector {
    let ray = view.ray(scan.beam(), view.detector);
    Vector::z() * (view.detector.z - ray.z * view.detector.xy().dot(&ray.xy()) / ray.xy().norm_squared())
}

fn mean_height(scan: &Scan) -> f64 {
    scan.views().iter().map(|view| looked_at(scan, view).z).sum::<f64>() / scan.views().len() as f64
}
