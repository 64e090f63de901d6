//! Finds how much each column of a sinogram reads too high, in each segment of the scan.

use super::lanes::{Lanes, running_max, running_mean, running_median, typical_size};

/// Stripes up to this wide get a pass of their own, which comes closer to the sample's edges than the wide one.
const NARROW: usize = 2;
/// The standard deviation of a normal distribution over the median of its sizes.
const SIGMA_PER_MEDIAN: f32 = 1.48;
/// Wide stripes come with narrow ones. A larger ratio of their strengths is the sample's own shape.
const MOST_WIDE_PER_NARROW: f32 = 8.0;

/// Adds to `offsets`. `means` has each column's mean in each segment, and is spoiled.
#[inline(always)]
pub(super) fn find(means: &mut [Lanes], widest: usize, detail: &mut Detail, offsets: &mut [Lanes]) {
    let narrow = detail.measure(means, NARROW.min(widest));
    detail.add_stripes(narrow, offsets);
    if widest > NARROW {
        for (mean, &offset) in means.iter_mut().zip(&*offsets) {
            *mean = *mean - offset;
        }
        let wide = detail.measure(means, widest);
        detail.add_stripes(wide.min(MOST_WIDE_PER_NARROW * narrow).hypot(narrow), offsets);
    }
}

/// What is narrower than some width in the means: stripes, and the tips of the sample's edges.
pub(super) struct Detail {
    passing: Vec<Lanes>,
    /// Without what moves on as the sample turns.
    lasting: Vec<Lanes>,
    /// How sharply the wider background bends near each column.
    edges: Vec<Lanes>,
}

impl Detail {
    pub(super) fn new(columns: usize) -> Self {
        let [passing, lasting, edges] = [(); 3].map(|()| vec![Lanes::default(); columns]);
        Self { passing, lasting, edges }
    }

    /// Returns the usual strength of what lasts.
    #[inline(always)]
    fn measure(&mut self, means: &[Lanes], width: usize) -> f32 {
        // A median cannot see a stripe on a slope that is steeper than it, so the trend goes first.
        let (background, trend) = (&mut self.lasting, &mut self.passing);
        running_median(means, width, background);
        running_mean(background, width, trend);
        for ((background, trend), &mean) in background.iter_mut().zip(trend.iter_mut()).zip(means) {
            (*background, *trend) = ((*background - *trend).abs(), mean - *trend);
        }
        let (bends, level) = (background, trend);
        running_max(bends, width, &mut self.edges);
        running_median(level, width, &mut self.lasting);
        for (passing, lasting) in self.passing.iter_mut().zip(&mut self.lasting) {
            *passing = *passing - *lasting;
            *lasting = passing.lasting();
        }
        SIGMA_PER_MEDIAN * typical_size(&self.lasting)
    }

    /// Adds the part of the detail that is taken for stripes, when the usual stripe has the strength `sigma`.
    ///
    /// Every threshold is a ramp, so that rounding cannot switch a stripe on or off.
    #[inline(always)]
    fn add_stripes(&self, sigma: f32, offsets: &mut [Lanes]) {
        for (column, offset) in offsets.iter_mut().enumerate() {
            let (lasting, edges, passing) = (self.lasting[column], self.edges[column], self.passing[column]);
            // An unusually strong stripe must last for most of the scan, and dwarf the bends about it.
            let strong_share = if passing.abs().0.iter().filter(|&&size| size > 3.0 * sigma).count() < 7 {
                0.0
            } else {
                let size = passing.median().abs();
                ramp(size, edges.median(), [6.0, 10.0]) * ramp(size, sigma, [3.0, 4.0])
            };
            let edges = edges.lasting();
            let usual = Lanes::from_fn(|lane| {
                lasting.0[lane].min(4.0 * sigma).max(-4.0 * sigma) * ramp(sigma, edges.0[lane], [1.0 / 6.0, 1.0 / 3.0])
            });
            *offset = *offset + (usual + (lasting - usual) * strong_share);
        }
    }
}

/// Rises from 0 to 1 as `value / unit` goes from `from` to `to`.
#[inline(always)]
fn ramp(value: f32, unit: f32, [from, to]: [f32; 2]) -> f32 {
    ((value / (unit + f32::MIN_POSITIVE) - from) / (to - from)).clamp(0.0, 1.0)
}
