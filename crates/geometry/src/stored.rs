//! The forms in which serde stores the geometry. What is read is checked as what is built.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Result;
use crate::{Angle, Beam, CircularScan, Detector, Grid, Isometry, Scan};

macro_rules! stored_as {
    ($($own:ty: $stored:ty, $store:expr, $restore:expr;)*) => {$(
        impl Serialize for $own {
            fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
                let store: fn(&$own) -> $stored = $store;
                store(self).serialize(to)
            }
        }

        impl<'de> Deserialize<'de> for $own {
            fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                let restore: fn($stored) -> Result<$own> = $restore;
                restore(<$stored>::deserialize(from)?).map_err(D::Error::custom)
            }
        }
    )*};
}

stored_as! {
    Angle: InUnit<f64>, InUnit::of_angle, |stored| Ok(stored.angle());
    Isometry: [[f64; 4]; 3], Isometry::matrix, Isometry::from_matrix;
    Detector: StoredDetector, |own| StoredDetector { shape: own.shape, pixel_size: own.pixel_size }, StoredDetector::restore;
    Grid: StoredGrid, |own| StoredGrid { shape: own.shape(), voxel_size: own.voxel_size(), pose: own.pose() }, StoredGrid::restore;
    CircularScan: StoredCircle, StoredCircle::of, |stored| Ok(stored.restore());
    Scan: StoredScan, StoredScan::of, StoredScan::restore;
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum InUnit<T> {
    Degrees(T),
    Radians(T),
}

impl InUnit<f64> {
    fn of_angle(angle: &Angle) -> Self {
        if angle.was_given_in_radians() { Self::Radians(angle.to_radians()) } else { Self::Degrees(angle.to_degrees()) }
    }

    fn angle(self) -> Angle {
        match self {
            Self::Degrees(degrees) => Angle::degrees(degrees),
            Self::Radians(radians) => Angle::radians(radians),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredDetector {
    shape: [usize; 2],
    pixel_size: [f64; 2],
}

impl StoredDetector {
    fn restore(self) -> Result<Detector> {
        Ok(Detector { shape: self.shape, pixel_size: self.pixel_size })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredGrid {
    shape: [usize; 3],
    voxel_size: [f64; 3],
    #[serde(default)]
    pose: Isometry,
}

impl StoredGrid {
    fn restore(self) -> Result<Grid> {
        Grid::new(self.shape, self.voxel_size)?.moved(&self.pose)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredCircle {
    beam: Beam,
    detector: Detector,
    angles: InUnit<Vec<f64>>,
    /// Of evenly spaced degrees, whose radians differ in the last digit from those that the degrees would give.
    exact_radians: Option<Vec<f64>>,
    source_to_axis: Option<f64>,
    source_to_detector: Option<f64>,
    center: Option<f64>,
    central_row: Option<f64>,
    #[serde(default)]
    detector_roll: Angle,
    #[serde(default)]
    detector_tilt: Angle,
    #[serde(default)]
    detector_yaw: Angle,
    detector_radius: Option<f64>,
    center_shifts: Option<Vec<f64>>,
    central_row_shifts: Option<Vec<f64>>,
    #[serde(default)]
    rise_per_turn: f64,
    #[serde(default)]
    tilt: Angle,
    level_radians: Option<f64>,
    pose: Option<Isometry>,
}

/// Builds one struct from the fields of the same names in another, and from some more.
macro_rules! with_settings_of {
    ($from:expr => $to:ident { $($more:tt)* }) => {
        with_settings_of!($from => $to { $($more)* } beam detector source_to_axis source_to_detector center central_row
            detector_roll detector_tilt detector_yaw detector_radius center_shifts central_row_shifts rise_per_turn tilt
            level_radians pose)
    };
    ($from:expr => $to:ident { $($more:tt)* } $($field:ident)+) => {
        $to { $($field: $from.$field,)+ $($more)* }
    };
}

impl StoredCircle {
    fn of(circle: &CircularScan) -> Self {
        let (own, radians) = (circle.clone(), circle.angles.iter().map(|angle| angle.to_radians()).collect());
        let (angles, exact_radians) = if own.angles.iter().any(|angle| angle.was_given_in_radians()) {
            (InUnit::Radians(radians), None)
        } else {
            let differs = own.angles.iter().any(|angle| angle.to_degrees().to_radians() != angle.to_radians());
            (InUnit::Degrees(own.angles.iter().map(|angle| angle.to_degrees()).collect()), differs.then_some(radians))
        };
        with_settings_of!(own => Self { angles, exact_radians })
    }

    fn restore(self) -> CircularScan {
        let mut angles: Vec<_> = match self.angles {
            InUnit::Degrees(all) => all.into_iter().map(Angle::degrees).collect(),
            InUnit::Radians(all) => all.into_iter().map(Angle::radians).collect(),
        };
        for (angle, &radians) in angles.iter_mut().zip(self.exact_radians.iter().flatten()) {
            *angle = angle.with_exact_radians(radians);
        }
        with_settings_of!(self => CircularScan { angles })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum StoredScan {
    Circular(Box<CircularScan>),
    Listed { beam: Beam, detector_shape: [usize; 2], detector_radius: Option<f64>, vectors: Vec<[f64; 12]> },
}

impl StoredScan {
    fn of(scan: &Scan) -> Self {
        let (beam, detector_shape, detector_radius) = (scan.beam(), scan.detector_shape(), scan.detector_radius());
        let listed = || Self::Listed { beam, detector_shape, detector_radius, vectors: scan.vectors().collect() };
        scan.to_builder().map_or_else(listed, |circle| Self::Circular(circle.into()))
    }

    fn restore(self) -> Result<Scan> {
        match self {
            Self::Circular(circle) => circle.build(),
            Self::Listed { beam, detector_shape, detector_radius, vectors } => {
                let flat = Scan::from_vectors(beam, detector_shape, vectors)?;
                detector_radius.map(|radius| flat.with_detector_radius(radius)).unwrap_or(Ok(flat))
            }
        }
    }
}
