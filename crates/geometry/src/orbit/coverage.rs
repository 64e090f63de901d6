use super::median;

/// A gap narrower than this, in radians, is always bridged by its neighbours: a few dropped frames.
const WIDE_GAP: f64 = 10.0 * std::f64::consts::PI / 180.0;

/// A wide gap this many times the next largest is the open end of an arc, not sparse sampling.
const OPEN_END_RATIO: f64 = 2.5;

/// How a list of angles covers a period: half a turn for a parallel beam, a whole one for a cone.
#[derive(Debug, Clone)]
pub struct Coverage {
    /// The share of the period, in radians, that each view stands for.
    pub weights: Vec<f64>,
    /// The views before and after each one by angle; the view itself at an open end.
    pub neighbours: Vec<[usize; 2]>,
    /// The start and length of the covered arc, unless the views go all the way round.
    pub arc: Option<(f64, f64)>,
    /// A wide, unusual gap that its neighbours had to bridge.
    pub bridged_gap: Option<f64>,
}

impl Coverage {
    /// Gives each view half of the gap on either side. Views at one angle share their weight.
    pub fn new(angles: &[f64], period: f64) -> Self {
        Self::bridging(angles, period, WIDE_GAP)
    }

    /// The same, taking no gap up to `widest_bridged` for the end of an arc.
    pub fn bridging(angles: &[f64], period: f64, widest_bridged: f64) -> Self {
        let stops = distinct_stops(angles, period);
        let count = stops.len();
        let gap_after =
            |at: usize| stops[(at + 1) % count].0 - stops[at].0 + if at + 1 == count { period } else { 0.0 };
        let mut gaps: Vec<f64> = (0..count).map(gap_after).collect();
        let widest_of = |gaps: &[f64]| gaps.iter().copied().fold(0.0, f64::max);
        let end = (0..count).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b])).unwrap_or(0);
        let start = (end + 1) % count;
        let next_widest = widest_of(&gaps[..end]).max(widest_of(&gaps[end + 1..]));
        let is_open = count > 1 && gaps[end] > widest_bridged && gaps[end] > OPEN_END_RATIO * next_widest;

        let (mut weights, mut neighbours) = (vec![0.0; angles.len()], vec![[0; 2]; angles.len()]);
        for (at, (_, views)) in stops.iter().enumerate() {
            let (previous, next) = ((at + count - 1) % count, (at + 1) % count);
            // An end of an arc reaches as far outwards as inwards.
            let (weight, sides) = match (is_open && at == start, is_open && at == end) {
                (true, _) => (gaps[at], [at, next]),
                (_, true) => (gaps[previous], [previous, at]),
                _ => ((gaps[previous] + gaps[at]) / 2.0, [previous, next]),
            };
            for &view in views {
                weights[view] = weight / views.len() as f64;
                neighbours[view] = sides.map(|side| stops[side].1[0]);
            }
        }
        let arc = is_open.then(|| (stops[start].0 - gaps[start] / 2.0, weights.iter().sum()));
        if is_open {
            gaps.remove(end);
        }
        let widest = widest_of(&gaps);
        let bridged_gap = (count == 1 || widest > WIDE_GAP.max(5.0 * median(gaps.into_iter()))).then_some(widest);
        Self { weights, neighbours, arc, bridged_gap }
    }
}

/// The distinct angles within the period, rising, each with the views taken there.
fn distinct_stops(angles: &[f64], period: f64) -> Vec<(f64, Vec<usize>)> {
    let same = (0.01 * period / angles.len() as f64).min(1e-4);
    let mut sorted: Vec<(f64, usize)> = angles.iter().map(|angle| angle.rem_euclid(period)).zip(0..).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut stops: Vec<(f64, Vec<usize>)> = Vec::new();
    for (angle, view) in sorted {
        match stops.as_mut_slice() {
            [.., (at, views)] if angle - *at < same => views.push(view),
            [(at, views), ..] if *at + period - angle < same => views.push(view),
            _ => stops.push((angle, vec![view])),
        }
    }
    stops
}
