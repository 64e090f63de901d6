use std::cmp::Ordering;
use std::f64::consts::TAU;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use crate::Warning;

/// An angle that knows its unit. Angles add, subtract, scale and compare.
///
/// ```
/// # use radonite_geometry::Angle;
/// assert_eq!(Angle::degrees(30.0) * 2.0 + Angle::degrees(120.0), Angle::radians(std::f64::consts::PI));
/// ```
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

impl Angle {
    /// Works in the unit that it was given in, so that round numbers stay round.
    fn map(self, other: Self, work: impl Fn(f64, f64) -> f64) -> Self {
        if self.given_in_radians {
            Self::radians(work(self.radians, other.radians))
        } else {
            Self::degrees(work(self.degrees, other.degrees))
        }
    }

    /// Degrees, with the radians that [`Self::evenly`] worked out beside them. Any that differ by more are not used.
    #[cfg(feature = "serde")]
    pub(crate) fn with_exact_radians(self, radians: f64) -> Self {
        if (radians - self.radians).abs() <= 1e-14 * radians.abs() { Self { radians, ..self } } else { self }
    }
}

impl PartialEq for Angle {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Angle {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.degrees.partial_cmp(&other.degrees)
    }
}

impl Add for Angle {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.map(other, f64::add)
    }
}

impl Sub for Angle {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.map(other, f64::sub)
    }
}

impl AddAssign for Angle {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Angle {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Neg for Angle {
    type Output = Self;

    fn neg(self) -> Self {
        self.reversed()
    }
}

impl Mul<f64> for Angle {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self.map(self, |own, _| own * factor)
    }
}

impl Mul<Angle> for f64 {
    type Output = Angle;

    fn mul(self, angle: Angle) -> Angle {
        angle * self
    }
}

impl Div<f64> for Angle {
    type Output = Self;

    fn div(self, divisor: f64) -> Self {
        self.map(self, |own, _| own / divisor)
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
