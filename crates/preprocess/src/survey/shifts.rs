//! Views that are shifted along their rows.

use ndarray::{ArrayView2, ArrayViewMut1};

/// Brings what lies this many columns past each place to that place. The ends are repeated.
pub fn move_row(mut row: ArrayViewMut1<'_, f32>, columns: f64) {
    let (before, last) = (row.to_vec(), row.len() - 1);
    for (column, value) in row.iter_mut().enumerate() {
        let at = (column as f64 + columns).clamp(0.0, last as f64);
        let [below, above] = [at as usize, last.min(at as usize + 1)].map(|column| before[column]);
        *value = below + (above - below) * at.fract() as f32;
    }
}

/// Whether the sample moves with these shifts (1), against them (−1) or not at all (0), if the sinogram shows it.
///
/// Of its views, those in `pairs` directly follow the one before them in the scan.
pub fn factor_on_shifts(sinogram: ArrayView2<'_, f32>, shifts: &[f64], pairs: &[usize]) -> Option<f64> {
    /// Differences are summed over this many columns, which damps stripes that stay with the detector.
    const BLUR: usize = 4;
    let roughness = |factor: f64| {
        let of_pair = |&view: &usize| {
            let mut moved = sinogram.row(view).to_owned();
            move_row(moved.view_mut(), factor * (shifts[view] - shifts[view - 1]));
            let change = moved - sinogram.row(view - 1);
            let flicker = change.mean().unwrap_or(0.0);
            change
                .exact_chunks(BLUR)
                .into_iter()
                .map(|run| f64::from(run.sum() - BLUR as f32 * flicker).powi(2))
                .sum::<f64>()
        };
        (pairs.iter().map(of_pair).sum::<f64>(), factor)
    };
    let mut trials = [0.0, 1.0, -1.0].map(roughness);
    trials.sort_by(|a, b| a.0.total_cmp(&b.0));
    (trials[0].0 < 0.9 * trials[1].0).then_some(trials[0].1)
}
