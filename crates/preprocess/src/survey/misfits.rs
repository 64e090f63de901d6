//! Frames that do not belong with the others.

use super::{median, quantile};

/// The line integral of a change of the beam by 5%.
const LEAST_JUMP: f32 = 0.05;
/// A view with less than this share of the others' contrast shows no sample.
const BLANK_SHARE: f32 = 0.15;

/// The flats and the darks to leave out, given the mean counts of each. A flat comes with its group's place.
pub fn odd_references(flats: &[(f32, Option<f64>)], darks: &[f32]) -> [Vec<usize>; 2] {
    // A few frames of zeros were never written, and a few flats far above the lit ones are saturated.
    let darkest = quantile(darks.iter().copied(), if darks.contains(&0.0) { 0.26 } else { 0.0 });
    let [most, greatest] = [0.74, 1.0].map(|share| quantile(flats.iter().map(|flat| flat.0), share) - darkest);
    let span = if most > (0.01 * greatest).max(0.5 * darkest) { most } else { greatest };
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
    /// The line integral of a beam that is 50 times weaker.
    const NO_BEAM: f32 = 3.9;
    /// A smooth series strays from the median of its neighbours by up to `REACH` of its steps.
    const STEPS_IN_A_JUMP: f32 = 10.0;
    let count = lows.len();
    let brightest = quantile(lows.iter().copied(), 0.25).min(quantile(lows.iter().copied(), 0.02).max(0.0));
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
        let lacks_sample = usual_contrast > 2.0 * LEAST_JUMP && contrast(view) < BLANK_SHARE * usual_contrast;
        near.len() > REACH && (jump(lows) * jump(means) > 0.0 || lacks_sample)
    };
    let mut odd: Vec<usize> = (0..lit.len()).filter(|&place| is_odd(place)).map(|place| lit[place]).collect();
    odd.extend((0..count).filter(|&view| !has_beam(view)));
    let of_sample = |&view: &usize| [highs[view] - lows[view], means[view] - lows[view]];
    let mut shown: Vec<[f32; 2]> = lit.iter().map(of_sample).collect();
    odd.extend(after_the_sample_leaves(&shown).into_iter().map(|place| lit[place]));
    shown.reverse();
    odd.extend(after_the_sample_leaves(&shown).into_iter().map(|place| lit[lit.len() - 1 - place]));
    odd.sort_unstable();
    odd.dedup();
    if odd.len() < count { odd } else { Vec::new() }
}

/// The runs of blank views that begin abruptly, given each view's contrast and its mean above air.
fn after_the_sample_leaves(shown: &[[f32; 2]]) -> Vec<usize> {
    /// A plate that is seen edge on stands out for fewer.
    const STEADY_VIEWS: usize = 4;
    let (mut blank, mut place) = (Vec::new(), STEADY_VIEWS);
    while place < shown.len() {
        let before = &shown[place - STEADY_VIEWS..place];
        let least = [0, 1].map(|figure| before.iter().map(|view| view[figure]).fold(f32::MAX, f32::min));
        let is_blank = |view: &&[f32; 2]| view[0] < BLANK_SHARE * least[0] && view[1] < BLANK_SHARE * least[1];
        let run = if least[0] > 2.0 * LEAST_JUMP { shown[place..].iter().take_while(is_blank).count() } else { 0 };
        blank.extend(place..place + run);
        place += run + 1;
    }
    blank
}
