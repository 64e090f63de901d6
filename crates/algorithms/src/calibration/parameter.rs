use radonite_geometry::{Angle, Beam, CircularScan};

/// With fewer rows than this, a detector shows nothing of its pose along the axis.
pub(super) const FEWEST_ROWS: usize = 8;

/// A cone that is tilted by more degrees than this is a laminography.
pub(super) const LEAST_CONE_TILT: f64 = 10.0;

pub(super) fn is_laminography(scan: &CircularScan) -> bool {
    scan.tilt.to_degrees().abs() > LEAST_CONE_TILT
}

/// A number of a scan's geometry that its projections may show. Angles are in degrees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "as in `CircularScan`")]
pub enum Parameter {
    Center,
    CentralRow,
    DetectorRoll,
    DetectorYaw,
    Tilt,
}

impl Parameter {
    /// In the order in which they are told.
    pub const ALL: [Self; 5] = [Self::Center, Self::CentralRow, Self::DetectorRoll, Self::DetectorYaw, Self::Tilt];

    /// As a scan file has it.
    pub fn name(self) -> &'static str {
        ["center", "central_row", "detector_roll", "detector_yaw", "tilt"][self as usize]
    }

    /// Its value in a scan.
    pub fn of(self, scan: &CircularScan) -> f64 {
        let [middle_row, middle_column] = scan.detector.middle();
        match self {
            Self::Center => scan.center.unwrap_or(middle_column),
            Self::CentralRow => scan.central_row.unwrap_or(middle_row),
            Self::DetectorRoll => scan.detector_roll.to_degrees(),
            Self::DetectorYaw => scan.detector_yaw.to_degrees(),
            Self::Tilt => scan.tilt.to_degrees(),
        }
    }

    /// The scan with another value.
    pub fn with(self, scan: &CircularScan, value: f64) -> CircularScan {
        let scan = scan.clone();
        match self {
            Self::Center => scan.center(value),
            Self::CentralRow => scan.central_row(value),
            Self::DetectorRoll => scan.detector_roll(Angle::degrees(value)),
            Self::DetectorYaw => scan.detector_yaw(Angle::degrees(value)),
            Self::Tilt => scan.tilt(Angle::degrees(value)),
        }
    }

    pub(super) fn moved(self, scan: &CircularScan, by: f64) -> CircularScan {
        self.with(scan, self.of(scan) + by)
    }

    /// Whether any projections of such a scan could show it.
    ///
    /// In a parallel beam, the central row only moves the volume and a yaw only scales it. In a cone, a tilt and the
    /// central row give the same rays, so only one of them is sought.
    pub(super) fn can_show(self, scan: &CircularScan) -> bool {
        let (is_cone, has_rows) = (scan.beam == Beam::Cone, scan.detector.shape[0] >= FEWEST_ROWS);
        match self {
            Self::Center => true,
            Self::CentralRow => has_rows && is_cone && !is_laminography(scan),
            Self::DetectorRoll => has_rows,
            Self::DetectorYaw => is_cone,
            Self::Tilt => has_rows && scan.rise_per_turn == 0.0 && (!is_cone || is_laminography(scan)),
        }
    }
}
