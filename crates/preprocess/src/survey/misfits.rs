//! Frames that do not belong with the others.

use super::{median, quantile};

/// The flats and the darks to leave out, given the mean counts of each. A flat comes with its group's place.
pub fn odd_references(flats: &[(f32, Option<f64>)], darks: &[f32]) -> [Vec<usize>; 2] {
    let darkest = quantile(darks.iter().copied(), 0.0);
    let span = quantile(flats.iter().map(|flat| flat.0), 1.0) - darkest;
    if span.is_nan() || span <= 0.0 {
        return Default::default();
    }
    // Either fault may spoil most of the frames, so the usual level is that of the ones that could be right.
    let dark = quantile(darks.iter().copied().filter(|level| level - darkest < 0.1 * span), 0.49);
    let is_sound_dark = |level: f32| (level - dark).abs() < 0.01 * span;
    let brightness = |flat: &(f32, Option<f64>)| flat.0 - dark;
    let usual = median(flats.iter().map(brightness).filter(|&brightness| brightness > 0.1 * span));

    let mut is_sound_flat = Vec::new();
    for group in flats.chunk_by(|flat, next| flat.1 == next.1) {
        let is_lit = |flat: &(f32, Option<f64>)| (0.5..2.0).contains(&(brightness(flat) / usual));
        let lit = || group.iter().filter(|flat| is_lit(flat)).map(brightness);
        let own = median(lit());
        let leeway = (0.05 * own).max(8.0 * median(lit().map(|other| (other - own).abs())));
        // Many that stray together are flats from before and after the scan.
        let are_few = 3 * lit().filter(|other| (other - own).abs() > leeway).count() <= group.len();
        is_sound_flat
            .extend(group.iter().map(|flat| is_lit(flat) && !(are_few && (brightness(flat) - own).abs() > leeway)));
    }
    [is_sound_flat, darks.iter().map(|&level| is_sound_dark(level)).collect()].map(|are_sound: Vec<bool>| {
        (0..are_sound.len()).filter(|&frame| !are_sound[frame] && are_sound.contains(&true)).collect()
    })
}

/// The views to leave out, given each one's least line integral, its mean and its greatest, in the order of the scan.
pub fn odd_views([lows, means, highs]: [&[f32]; 3], are_transmissions: bool) -> Vec<usize> {
    /// The views on each side that one is compared with.
    const REACH: usize = 7;
    /// Line integrals: a change of the beam by 5%, and by 50 times.
    const LEAST_JUMP: f32 = 0.05;
    const NO_BEAM: f32 = 3.9;
    /// A smooth series strays from the median of its neighbours by up to `REACH` of its steps.
    const STEPS_IN_A_JUMP: f32 = 10.0;
    let count = lows.len();
    let brightest = quantile(lows.iter().copied(), 0.25);
    let has_beam = |view: usize| means[view].is_finite() && !(are_transmissions && lows[view] - brightest > NO_BEAM);
    let lit: Vec<usize> = (0..count).filter(|&view| has_beam(view)).collect();
    let is_odd = |place: usize| {
        let first = place.saturating_sub(REACH).min(lit.len().saturating_sub(2 * REACH + 1));
        let (view, near) = (lit[place], &lit[first..lit.len().min(first + 2 * REACH + 1)]);
        let jump = |series: &[f32]| {
            let excess = series[view] - median(near.iter().map(|&other| series[other]));
            let step = median(near.windows(2).map(|pair| (series[pair[1]] - series[pair[0]]).abs()));
            if excess.abs() > LEAST_JUMP + STEPS_IN_A_JUMP * step { excess.signum() } else { 0.0 }
        };
        let contrast = |view: usize| highs[view] - lows[view];
        let usual_contrast = quantile(near.iter().map(|&other| contrast(other)), 0.3);
        let lacks_sample = usual_contrast > 2.0 * LEAST_JUMP && contrast(view) < 0.15 * usual_contrast;
        near.len() > REACH && (jump(lows) * jump(means) > 0.0 || lacks_sample)
    };
    let mut odd: Vec<usize> = (0..lit.len()).filter(|&place| is_odd(place)).map(|place| lit[place]).collect();
    odd.extend((0..count).filter(|&view| !has_beam(view)));
    odd.sort_unstable();
    if odd.len() < count { odd } else { Vec::new() }
}
