//! Finds how much each column of a sinogram reads too high, in each segment of the scan.

use super::lanes::{Lanes, running_max, running_mean, running_median, typical_size};

/// Stripes up to this wide get a pass of their own, which comes closer to the sample's edges than the wide one.
const NARROW: usize = 2;
/// The standard deviation of a normal distribution over the median of its sizes.
const SIGMA_PER_MEDIAN: f32 = 1.48;
/// Wide stripes come with narrow ones. A larger ratio of their strengths is the sample's own shape.
const MOST_WIDE_PER_NARROW: f32 = 8.0;

/// `means` has each column's mean in each segment.
pub(super) fn find(means: &[Lanes], widest: usize) -> Vec<Lanes> {
    let narrow = Detail::new(means, NARROW.min(widest));
    let mut offsets = narrow.stripes(narrow.sigma);
    if widest > NARROW {
        let wide = Detail::new(&difference(means, &offsets), widest);
        let sigma = wide.sigma.min(MOST_WIDE_PER_NARROW * narrow.sigma).hypot(narrow.sigma);
        offsets.iter_mut().zip(wide.stripes(sigma)).for_each(|(offset, more)| *offset = *offset + more);
    }
    offsets
}

/// What is narrower than some width in the means: stripes, and the tips of the sample's edges.
struct Detail {
    passing: Vec<Lanes>,
    /// Without what moves on as the sample turns.
    lasting: Vec<Lanes>,
    /// How sharply the wider background bends near each column.
    edges: Vec<Lanes>,
    /// The usual strength of `lasting`.
    sigma: f32,
}

impl Detail {
    fn new(means: &[Lanes], width: usize) -> Self {
        // A median cannot see a stripe on a slope that is steeper than it, so the trend goes first.
        let background = running_median(means, width);
        let trend = running_mean(&background, width);
        let level = difference(means, &trend);
        let passing = difference(&level, &running_median(&level, width));
        let bends: Vec<Lanes> = background.iter().zip(&trend).map(|(&value, &trend)| (value - trend).abs()).collect();
        let lasting: Vec<Lanes> = passing.iter().map(|detail| detail.lasting()).collect();
        let sigma = SIGMA_PER_MEDIAN * typical_size(&lasting);
        Self { passing, lasting, edges: running_max(&bends, width), sigma }
    }

    /// The part of the detail that is taken for stripes, when the usual stripe has the strength `sigma`.
    ///
    /// Every threshold is a ramp, so that rounding cannot switch a stripe on or off.
    fn stripes(&self, sigma: f32) -> Vec<Lanes> {
        let stripe = |((&lasting, &edges), passing): ((&Lanes, &Lanes), &Lanes)| {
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
            usual + (lasting - usual) * strong_share
        };
        self.lasting.iter().zip(&self.edges).zip(&self.passing).map(stripe).collect()
    }
}

/// Rises from 0 to 1 as `value / unit` goes from `from` to `to`.
#[inline(always)]
fn ramp(value: f32, unit: f32, [from, to]: [f32; 2]) -> f32 {
    ((value / (unit + f32::MIN_POSITIVE) - from) / (to - from)).clamp(0.0, 1.0)
}

fn difference(values: &[Lanes], less: &[Lanes]) -> Vec<Lanes> {
    values.iter().zip(less).map(|(&value, &less)| value - less).collect()
}
