use std::fmt;
use std::str::FromStr;

use radonite_geometry::Angle;
use serde::Deserialize;

/// The unit of a scan's lengths, and so of its voxel size. Reconstructed values are attenuation per this unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum LengthUnit {
    Nanometre,
    Micrometre,
    Millimetre,
    Centimetre,
    Metre,
}

impl LengthUnit {
    /// Its length in metres.
    pub fn metres(self) -> f64 {
        self.facts().0
    }

    /// A length in this unit, in another.
    pub(crate) fn convert(self, length: f64, unit: Self) -> f64 {
        // The ratio is a whole power of ten, which rounding makes exact.
        if self.metres() >= unit.metres() {
            length * (self.metres() / unit.metres()).round()
        } else {
            length / (unit.metres() / self.metres()).round()
        }
    }

    /// The name that OME-Zarr uses.
    pub(crate) fn american_name(self) -> &'static str {
        self.facts().2
    }

    fn facts(self) -> (f64, &'static str, &'static str) {
        match self {
            Self::Nanometre => (1e-9, "nm", "nanometer"),
            Self::Micrometre => (1e-6, "um", "micrometer"),
            Self::Millimetre => (1e-3, "mm", "millimeter"),
            Self::Centimetre => (1e-2, "cm", "centimeter"),
            Self::Metre => (1.0, "m", "meter"),
        }
    }
}

/// The symbol in ASCII: `nm`, `um`, `mm`, `cm` or `m`.
impl fmt::Display for LengthUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.facts().1)
    }
}

/// Takes a symbol or a name, in either spelling.
impl FromStr for LengthUnit {
    type Err = UnknownUnit;

    fn from_str(text: &str) -> Result<Self, UnknownUnit> {
        let name = text.trim().to_lowercase().replace(['µ', 'μ'], "u").replace("metre", "meter");
        let name = name.replace("micron", "micrometer").replace("meters", "meter");
        let units = [Self::Nanometre, Self::Micrometre, Self::Millimetre, Self::Centimetre, Self::Metre];
        let unit = units.into_iter().find(|unit| name == unit.facts().1 || name == unit.facts().2);
        unit.ok_or_else(|| UnknownUnit(text.into()))
    }
}

radonite_geometry::serde_as_text!(LengthUnit);

/// The text names no [`LengthUnit`].
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not one of the units nm, um, mm, cm and m")]
pub struct UnknownUnit(String);

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AngleUnit {
    Degrees,
    Radians,
}

impl AngleUnit {
    pub(crate) fn angle(self, value: f64) -> Angle {
        match self {
            Self::Degrees => Angle::degrees(value),
            Self::Radians => Angle::radians(value),
        }
    }
}
