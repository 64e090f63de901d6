//! What a few rows of a scan's frames show of its faults. It all works on small summaries in host memory.

mod air;
mod edges;
mod jitter;
mod lighting;
mod misfits;
mod profiles;
mod shifts;

pub use edges::{Edges, FAINTEST};
pub use jitter::jitter;
pub use lighting::Lighting;
pub use misfits::{odd_references, odd_views};
pub use profiles::Profiles;
pub use shifts::{factor_on_shifts, move_row};

/// The value below which this share of the finite ones lie; NaN if there is none.
fn quantile(values: impl IntoIterator<Item = f32>, share: f32) -> f32 {
    let mut values: Vec<f32> = values.into_iter().filter(|value| value.is_finite()).collect();
    let Some(last) = values.len().checked_sub(1) else { return f32::NAN };
    *values.select_nth_unstable_by((share * last as f32).round() as usize, f32::total_cmp).1
}

fn median(values: impl IntoIterator<Item = f32>) -> f32 {
    quantile(values, 0.5)
}

/// The mean of the finite values; NaN if there is none.
pub fn mean(values: impl IntoIterator<Item = f32>) -> f32 {
    let add = |(sum, count): (f64, f64), value: f32| (sum + f64::from(value), count + 1.0);
    let (sum, count) = values.into_iter().filter(|value| value.is_finite()).fold((0.0, 0.0), add);
    (sum / count) as f32
}
