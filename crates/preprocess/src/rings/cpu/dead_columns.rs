//! Finds the columns of a sinogram that no offset can mend.

use super::SEGMENTS;
use super::lanes::{Lanes, typical_size};

const WIDEST_RUN: usize = 4;
/// A wider spike in only part of the scan may be a small dense grain, where its track turns round.
const WIDEST_SPIKE: usize = 2;
const HALF_THE_SCAN: u32 = SEGMENTS as u32 / 2;

/// Finds short runs of columns that are stuck, flicker, or stand far out for part of the scan, and interpolates
/// `means` across them. Returns each column's distances to the sound ones left and right, or zeros if it is sound.
#[inline(always)]
pub(super) fn bridge(means: &mut [Lanes], activities: &[Lanes], spare: &mut [Lanes]) -> Vec<[usize; 2]> {
    let bends = &mut spare[..means.len() - 2];
    for (bend, near) in bends.iter_mut().zip(means.windows(3)) {
        *bend = (near[0] - near[1]) - (near[1] - near[2]);
    }
    let rounding = 1e-5 * means.iter().fold(Lanes::default(), |most, mean| most.max(mean.abs())).median();
    let roughness = Lanes([typical_size(bends) + rounding; SEGMENTS]);
    let mut bridges = vec![[0; 2]; means.len()];
    let mut left = 1;
    while left < means.len() {
        let mut ends = left + 2..(means.len() - 1).min(left + 2 + WIDEST_RUN);
        let Some(right) = ends.find(
            #[inline(always)]
            |&right| is_dead_between(left, right, means, activities, roughness),
        ) else {
            left += 1;
            continue;
        };
        let slope = (means[right] - means[left]) * (1.0 / (right - left) as f32);
        for column in left + 1..right {
            means[column] = means[left] + slope * (column - left) as f32;
            bridges[column] = [column - left, right - column];
        }
        left = right;
    }
    bridges
}

#[inline(always)]
fn is_dead_between(left: usize, right: usize, means: &[Lanes], activities: &[Lanes], roughness: Lanes) -> bool {
    let slope = (means[right] - means[left]) * (1.0 / (right - left) as f32);
    // Interpolation errs by about this much, so a fault must be larger to be worth it.
    let misfit = (means[left] - means[left - 1] - slope).abs() + (means[right + 1] - means[right] - slope).abs();
    let doubt = misfit + roughness;
    let stuck_below = activities[left].min(activities[right]) * 0.02;
    let flickers_above = activities[left].max(activities[right]) * 4.0 + doubt;
    for column in left + 1..right {
        let spike = (means[column] - means[left] - slope * (column - left) as f32).abs();
        let is_dead = stuck_below.count_above(activities[column]) >= HALF_THE_SCAN
            || activities[column].count_above(flickers_above) >= HALF_THE_SCAN
            || (right - left <= WIDEST_SPIKE + 1 && spike.count_above(doubt * 4.0) >= HALF_THE_SCAN / 2);
        if !is_dead {
            return false;
        }
    }
    true
}
