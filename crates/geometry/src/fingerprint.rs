use std::fmt;
use std::ops::Range;

/// A 64-bit hash by which a resumed job knows its input and settings.
///
/// Partial outputs store these, so they must stay the same in every release, which `std::hash` does not promise. A
/// setting that is not given adds nothing, so that a new setting leaves the old fingerprints as they were. So a release
/// that changes a default, or retunes a correction, must add that here itself, or old slabs would join unlike ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// Of a list of numbers, in which both zeros are one.
    pub fn of(numbers: impl IntoIterator<Item = impl Into<f64>>) -> Self {
        Self::default().and(numbers)
    }

    /// Goes on with more of such a list.
    pub fn and(self, numbers: impl IntoIterator<Item = impl Into<f64>>) -> Self {
        numbers.into_iter().fold(self, |sum, number| sum.mix((number.into() + 0.0).to_bits()))
    }

    /// Of a list of counts.
    pub fn of_counts(counts: impl IntoIterator<Item = usize>) -> Self {
        Self::of(counts.into_iter().map(|count| count as f64))
    }

    /// Of a list of ranges.
    pub fn of_ranges<'a>(ranges: impl IntoIterator<Item = &'a Range<usize>>) -> Self {
        Self::of_counts(ranges.into_iter().flat_map(|range| [range.start, range.end]))
    }

    /// Adds a named value, as it displays.
    pub fn with(self, name: &str, value: impl fmt::Display) -> Self {
        format!("{name}={value}\0").bytes().fold(self, |sum, byte| sum.mix(byte.into()))
    }

    /// Adds a setting, if it was given.
    pub fn with_any(self, name: &str, value: Option<impl fmt::Display>) -> Self {
        value.map_or(self, |value| self.with(name, value))
    }

    fn mix(self, word: u64) -> Self {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let fold = |bits: u64| (bits ^ bits >> 32).wrapping_mul(GOLDEN_RATIO);
        Self(fold(fold(self.0.wrapping_add(GOLDEN_RATIO) ^ word)))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
