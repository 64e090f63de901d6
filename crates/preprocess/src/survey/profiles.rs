//! Each surveyed row of each view, as the line integrals of a few dozen cells.

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis, Zip, s};

use super::{FAINTEST, Lighting, mean, quantile};

const CELLS: usize = 64;

/// Some columns of the surveyed rows and views.
pub struct Profiles {
    /// The detector's columns in each. Two at each end are narrow, to show the very edge.
    pub(super) cells: Vec<Range<usize>>,
    /// `[view, row, cell]`; NaN where no pixel is valid.
    pub(super) values: Array3<f32>,
}

impl Profiles {
    /// Empty, for these of the detector's columns.
    pub fn new([views, rows]: [usize; 2], columns: Range<usize>) -> Self {
        let (narrow, count) = ((columns.len() / (4 * CELLS)).max(1), CELLS.min(columns.len()));
        let even = (0..=count).map(|cell| cell * columns.len() / count);
        let at_ends = [narrow, 2 * narrow]
            .into_iter()
            .flat_map(|cut| [cut.min(columns.len()), columns.len().saturating_sub(cut)]);
        let mut cuts: Vec<usize> = even.chain(at_ends).map(|cut| columns.start + cut).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let cells: Vec<_> = cuts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        Self { values: Array3::from_elem([views, rows, cells.len()], f32::NAN), cells }
    }

    /// Fills the surveyed views from `first` on, in threads. `views` are their places in the scan.
    pub fn fill(&mut self, first: usize, views: &[usize], frames: ArrayView3<'_, f32>, lighting: &Lighting) {
        let mut values = self.values.slice_mut(s![first..first + views.len(), .., ..]);
        Zip::from(values.outer_iter_mut()).and(frames.outer_iter()).and(views).par_for_each(
            |mut values, frame, &view| {
                let lit = lighting.of_view(view);
                for (row, (values, counts)) in values.outer_iter_mut().zip(frame.outer_iter()).enumerate() {
                    let counts = counts.to_slice().expect("rows are contiguous");
                    values
                        .into_iter()
                        .zip(lit.mean_of_cells(row, counts, self.cells.iter().cloned()))
                        .for_each(|(to, from)| *to = from);
                }
            },
        );
    }

    /// Keeps these of the surveyed views.
    pub fn keep(&mut self, views: &[usize]) {
        self.values = self.values.select(Axis(0), views);
    }

    /// Takes a level from each view.
    pub fn subtract(&mut self, levels: &[f32]) {
        self.values.outer_iter_mut().zip(levels).for_each(|(mut view, level)| view -= *level);
    }

    /// The mean of each view.
    pub fn means(&self) -> Vec<f32> {
        self.values.outer_iter().map(|view| mean(view.iter().copied())).collect()
    }

    /// For each view, the value below which this share of its cells lie.
    pub fn quantiles(&self, share: f32) -> Vec<f32> {
        self.values.outer_iter().map(|view| quantile(view.iter().copied(), share)).collect()
    }

    /// The line integral of the sample's thick parts, on average. A small dense inclusion does not set it.
    pub fn peak(&self) -> f32 {
        let step = (3.0 * self.noise()).max(FAINTEST);
        let of_view = |view: ArrayView2<'_, f32>| {
            let low = quantile(view.iter().copied(), 0.1);
            let thick = quantile(view.iter().copied().filter(|&value| value > low + step), 0.8);
            if thick.is_nan() { quantile(view.iter().copied(), 1.0) } else { thick }
        };
        mean(self.values.outer_iter().step_by(self.values.dim().0.div_ceil(64)).map(of_view))
    }

    /// `[row, cell]`.
    pub(super) fn mean_view(&self) -> Array2<f32> {
        self.values.map_axis(Axis(0), |over_views| mean(over_views.iter().copied()))
    }

    /// The cells from the first column inwards, or from the last.
    pub(super) fn inwards(&self, side: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let count = self.cells.len();
        (0..count).map(move |step| if side == 0 { step } else { count - 1 - step })
    }

    /// The share of the sample's attenuation that falls outside a range of the detector's columns in each view.
    pub fn share_outside(&self, shadows: &[[f64; 2]]) -> f32 {
        let levels = self.air_levels().unwrap_or_else(|| vec![0.0; shadows.len()]);
        let faintest = (0.05 * self.peak()).max(4.0 * self.noise());
        let (mut outside, mut all) = (0.0, f64::MIN_POSITIVE);
        for ((view, [first, last]), level) in self.values.outer_iter().zip(shadows).zip(levels) {
            for ((_, cell), value) in view.indexed_iter().filter(|(_, value)| *value - level > faintest) {
                let cell = &self.cells[cell];
                let mass = f64::from(value - level) * cell.len() as f64;
                all += mass;
                outside += if (cell.end - 1) as f64 <= *first || cell.start as f64 >= *last { mass } else { 0.0 };
            }
        }
        (outside / all) as f32
    }

    /// Whether one of the surveyed rows holds more than air.
    pub fn shows_sample(&self, row: usize) -> bool {
        let highest = self.mean_view().row(row).fold(f32::NAN, |most, &value| most.max(value));
        highest - self.air_levels().map_or(0.0, mean) > (0.05 * self.peak()).max(4.0 * self.noise())
    }

    /// The standard deviation of a cell's noise and stripes, from how far it usually lies from its neighbours.
    pub fn noise(&self) -> f32 {
        const DEVIATION_PER_MEDIAN_BEND: f32 = 1.48 / 2.45;
        let views = self.values.slice(s![..;self.values.dim().0.div_ceil(32), .., ..]);
        let bends = views
            .windows((1, 1, 3))
            .into_iter()
            .map(|near| (near[[0, 0, 0]] - 2.0 * near[[0, 0, 1]] + near[[0, 0, 2]]).abs());
        (DEVIATION_PER_MEDIAN_BEND * super::median(bends)).max(0.0)
    }
}
