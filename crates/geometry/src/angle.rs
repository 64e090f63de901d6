use std::f64::consts::TAU;

use crate::Warning;

/// An angle that knows its unit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Angle {
    /// Both are kept, so that an angle comes back exactly as it was given.
    radians: f64,
    degrees: f64,
    given_in_radians: bool,
}

impl Angle {
    /// An angle in degrees.
    pub fn degrees(degrees: f64) -> Self {
        Self { radians: degrees.to_radians(), degrees, given_in_radians: false }
    }

    /// An angle in radians.
    pub fn radians(radians: f64) -> Self {
        Self { radians, degrees: radians.to_degrees(), given_in_radians: true }
    }

    /// `count` evenly spaced angles from zero up to `span`, which is left out.
    pub fn evenly(count: usize, span: Angle) -> impl ExactSizeIterator<Item = Angle> + Clone {
        (0..count).map(move |index| {
            let share = |whole: f64| whole * index as f64 / count as f64;
            Self { radians: share(span.radians), degrees: share(span.degrees), ..span }
        })
    }

    /// The value in degrees.
    pub fn to_degrees(self) -> f64 {
        self.degrees
    }

    /// The value in radians.
    pub fn to_radians(self) -> f64 {
        self.radians
    }

    /// The same turn the other way.
    #[doc(hidden)]
    pub fn reversed(self) -> Self {
        Self { degrees: 0.0 - self.degrees, radians: 0.0 - self.radians, ..self }
    }

    #[doc(hidden)]
    pub fn was_given_in_radians(self) -> bool {
        self.given_in_radians
    }
}

/// Notices view angles whose span is usual only in the other unit.
pub(crate) fn doubt_unit(angles: &[Angle]) -> Option<Warning> {
    let radians = angles.iter().map(|angle| angle.radians);
    let span = radians.clone().fold(f64::MIN, f64::max) - radians.fold(f64::MAX, f64::min);
    if angles.iter().all(|angle| angle.given_in_radians) {
        (60.0..=1081.0).contains(&span).then_some(Warning::AnglesLookLikeDegrees { span_radians: span })
    } else {
        let span_degrees = span.to_degrees();
        (2.0..=TAU * 1.05).contains(&span_degrees).then_some(Warning::AnglesLookLikeRadians { span_degrees })
    }
}
