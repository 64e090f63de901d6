//! What the repair of invalid pixels works with.

/// Marks a pixel that no photon reached.
pub(crate) const STARVED: f32 = f32::INFINITY;
/// Marks a pixel that says nothing about its ray.
pub(crate) const UNKNOWN: f32 = f32::NAN;
/// An opaque area weakens the beam at least this many times.
pub(crate) const LEAST_OPAQUE_RATIO: f32 = 1000.0;

/// The median of up to nine values.
pub(crate) fn median(block: impl Iterator<Item = f32>) -> Option<f32> {
    let (mut values, mut count) = ([0.0; 9], 0);
    for value in block {
        values[count] = value;
        count += 1;
    }
    values[..count].sort_unstable_by(f32::total_cmp);
    (count > 0).then(|| values[(count - 1) / 2].midpoint(values[count / 2]))
}
