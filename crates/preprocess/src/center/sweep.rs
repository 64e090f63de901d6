use ndarray::Array2;
use radonite_device::Error;
use radonite_geometry::{MAX_SIDE, Scan, View};

use super::turn::origin_pixel;
use super::{Doubt, sharpness, sheet};

const MOST_TRIALS: usize = 400;

/// One slice reconstructed with each of several centres.
#[derive(Debug, Clone)]
pub struct Sweep {
    centers: Vec<f64>,
    slices: Vec<Array2<f32>>,
    sharpness: Vec<f64>,
}

impl Sweep {
    /// Calls `reconstruct` with the scan's axis at each of `centers`, which are up to 400 columns.
    ///
    /// `reconstruct` returns one slice, always on the same grid. It is the caller's own reconstruction, so each slice
    /// is what a full run with that centre gives.
    pub fn run<E: From<Error>>(
        scan: &Scan,
        centers: impl IntoIterator<Item = f64>,
        mut reconstruct: impl FnMut(&Scan) -> Result<Array2<f32>, E>,
    ) -> Result<Self, E> {
        let refuse = |problem: String| Err(Error::Invalid(problem).into());
        let centers: Vec<f64> = centers.into_iter().take(MOST_TRIALS + 1).collect();
        if !(1..=MOST_TRIALS).contains(&centers.len()) {
            return refuse(format!("a sweep takes 1 to {MOST_TRIALS} trial centres"));
        }
        if let Some(center) = centers.iter().find(|center| center.is_nan() || center.abs() > MAX_SIDE as f64) {
            return refuse(format!("the trial centre {center} is not a column of a detector"));
        }
        let [given, _] = origin_pixel(scan)?;
        let mut slices: Vec<Array2<f32>> = Vec::new();
        for center in &centers {
            let moved = |view: &View| view.moved_by(0.0, given - center);
            let slice = reconstruct(&scan.with_views(scan.detector_shape(), scan.views().iter().map(moved).collect()))?;
            if slice.is_empty() || slices.first().is_some_and(|first| first.dim() != slice.dim()) {
                let shape = slice.shape();
                return refuse(format!(
                    "a sweep needs one grid for all slices, but that of centre {center} is {shape:?}"
                ));
            }
            if !slice.iter().all(|value| value.is_finite()) {
                return refuse(format!("the slice of centre {center} has values that are not finite"));
            }
            slices.push(slice);
        }
        let figures = sharpness::sharpness_of(scan, &slices);
        let largest = figures.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        Ok(Self { centers, slices, sharpness: figures.iter().map(|figure| figure / largest).collect() })
    }

    /// The trial centres, in the order given.
    pub fn centers(&self) -> &[f64] {
        &self.centers
    }

    /// The slice of each centre.
    pub fn slices(&self) -> &[Array2<f32>] {
        &self.slices
    }

    /// How few and steep each slice's edges are, as a share of the sharpest slice's figure.
    pub fn sharpness(&self) -> &[f64] {
        &self.sharpness
    }

    /// The index of the sharpest slice.
    pub fn sharpest(&self) -> usize {
        (0..self.centers.len()).max_by(|&a, &b| self.sharpness[a].total_cmp(&self.sharpness[b])).unwrap_or(0)
    }

    /// A reason not to take the sharpest trial for the centre.
    pub fn doubt(&self) -> Option<Doubt> {
        /// Of the sharpest slice's figure.
        const CLEARLY_LESS: f64 = 0.99;
        let best = self.centers[self.sharpest()];
        if !self.sharpness.iter().any(|&figure| figure < CLEARLY_LESS * self.sharpness[self.sharpest()]) {
            return (self.centers.len() > 1).then_some(Doubt::SweepIsFlat);
        }
        let is_between =
            self.centers.iter().any(|&other| other < best) && self.centers.iter().any(|&other| other > best);
        (!is_between).then_some(Doubt::SweepEndsSharpest)
    }

    /// All slices on one grey scale, each under its centre and its sharpness. The sharpest has its label on white.
    pub fn sheet(&self) -> Array2<u8> {
        let label = |(center, sharpness): (&f64, &f64)| format!("{center:.2}  {sharpness:.3}");
        sheet::draw_sheet(
            &self.slices,
            &self.centers.iter().zip(&self.sharpness).map(label).collect::<Vec<_>>(),
            Some(self.sharpest()),
        )
    }
}
