//! Faint stripes of a few columns in a row that has few others.

use ndarray::{ArrayView2, Axis};

use super::Finder;
use super::bump::{Bump, Candidate, clearest, ramp};

const GROUPS: usize = 6;
const WIDEST: usize = 3;
/// The columns on each side that give the background.
const FLANK: usize = 3;

pub(super) struct Lone {
    groups: Vec<Vec<usize>>,
    bumps: Vec<Bump>,
}

impl Lone {
    pub(super) fn new(views: usize, widest: usize) -> Self {
        let groups =
            (0..GROUPS).map(|group| (group * views / GROUPS..(group + 1) * views / GROUPS).collect()).collect();
        let bump = |width| Bump::new([vec![0.0; FLANK], vec![1.0; width], vec![0.0; FLANK]].concat());
        Self { groups, bumps: (1..=widest.min(WIDEST)).map(bump).collect() }
    }
}

impl Finder for Lone {
    fn groups(&self) -> &[Vec<usize>] {
        &self.groups
    }

    fn floats_per_column(&self) -> usize {
        4 * GROUPS
    }

    fn find(&self, means: ArrayView2<'_, f32>, offsets: &mut [f32]) {
        let of_groups: Vec<Vec<f32>> = means.outer_iter().map(|mean| mean.to_vec()).collect();
        let profile = (means.sum_axis(Axis(0)) / GROUPS as f32).to_vec();
        let mut candidates = Vec::new();
        for bump in &self.bumps {
            for first in 0..=profile.len() - bump.shape.len() {
                let clarity = bump.clarity(&profile, first);
                let share = ramp(clarity, [2.5, 4.0]);
                if share == 0.0 {
                    continue;
                }
                // What the sample's edges leave in the mean of all views, they leave in only some of the groups.
                let height = bump.height(&profile, first);
                let squares = of_groups.iter().map(|mean| (bump.height(mean, first) - height).powi(2));
                let share = share * ramp(height.abs() / (squares.sum::<f32>() / GROUPS as f32).sqrt(), [1.5, 2.5]);
                let core = first + FLANK..first + bump.shape.len() - FLANK;
                candidates.extend((share > 0.0).then(|| Candidate {
                    clarity,
                    core: core.clone(),
                    stripe: (core, share * height),
                }));
            }
        }
        clearest(candidates, profile.len()).for_each(|(core, height)| offsets[core].fill(height));
    }
}
