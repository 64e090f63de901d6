use radonite_geometry::{Angle, Beam, Detector, GeometryError, Scan, Vector, View};

use crate::units::AngleUnit;

/// The settings of a scan about the z axis, kept as they were given so that they can be changed and written out.
#[derive(Debug, Clone)]
pub(crate) struct Circle {
    pub(crate) beam: Beam,
    pub(crate) detector_shape: [usize; 2],
    pub(crate) angles: Vec<f64>,
    pub(crate) angle_unit: AngleUnit,
    pub(crate) pixel_size: [f64; 2],
    pub(crate) source_to_axis: Option<f64>,
    pub(crate) source_to_detector: Option<f64>,
    pub(crate) center: Option<f64>,
    pub(crate) central_row: Option<f64>,
    /// Columns added to the centre: one for each view, or none.
    pub(crate) center_shifts: Vec<f64>,
    /// The detector turns about the pixel at the centre: first in its plane, then about x, then about z.
    pub(crate) roll_degrees: f64,
    pub(crate) tilt_degrees: f64,
    pub(crate) yaw_degrees: f64,
    /// For a helix, and for laminography.
    pub(crate) rise_per_turn: f64,
    pub(crate) beam_tilt_degrees: f64,
}

impl Circle {
    pub(crate) fn new(beam: Beam, detector_shape: [usize; 2], angles: Vec<f64>, angle_unit: AngleUnit) -> Self {
        Self {
            beam,
            detector_shape,
            angles,
            angle_unit,
            pixel_size: [1.0; 2],
            source_to_axis: None,
            source_to_detector: None,
            center: None,
            central_row: None,
            center_shifts: Vec::new(),
            roll_degrees: 0.0,
            tilt_degrees: 0.0,
            yaw_degrees: 0.0,
            rise_per_turn: 0.0,
            beam_tilt_degrees: 0.0,
        }
    }

    /// The `[row, column]` of the middle of the detector.
    pub(crate) fn middle(&self) -> [f64; 2] {
        self.detector_shape.map(|count| (count as f64 - 1.0) / 2.0)
    }

    /// The first angle and the step, if they give every angle exactly.
    pub(crate) fn even_steps(&self) -> Option<[f64; 2]> {
        let [start, second, ..] = self.angles[..] else { return None };
        // The difference has lost the last digits of a step that was typed, which rounding may bring back.
        let rounded = (0..17).filter_map(|digits| format!("{:.digits$e}", second - start).parse().ok());
        let mut steps = rounded.filter(|&step| step != 0.0);
        steps
            .find(|&step| even(start, step, self.angles.len()).eq(self.angles.iter().copied()))
            .map(|step| [start, step])
    }

    pub(crate) fn scan(&self) -> Result<Scan, GeometryError> {
        let [rows, columns] = self.detector_shape;
        let detector = Detector::new(rows, columns).pixel_sizes(self.pixel_size);
        let angles = self.angles.iter().map(|&angle| self.angle_unit.angle(angle));
        let mut circle = match self.beam {
            Beam::Parallel => Scan::parallel(detector, angles),
            Beam::Cone => Scan::cone(detector, angles),
        };
        if let Some(distance) = self.source_to_axis {
            circle = circle.source_to_axis(distance);
        }
        if let Some(distance) = self.source_to_detector {
            circle = circle.source_to_detector(distance);
        }
        if let Some(column) = self.center {
            circle = circle.center(column);
        }
        if let Some(row) = self.central_row {
            circle = circle.central_row(row);
        }
        if !self.center_shifts.is_empty() {
            circle = circle.center_shifts(self.center_shifts.clone());
        }
        circle = circle.rise_per_turn(self.rise_per_turn).tilt(Angle::degrees(self.beam_tilt_degrees));
        let square = circle.detector_roll(Angle::degrees(self.roll_degrees)).build()?;
        if self.tilt_degrees == 0.0 && self.yaw_degrees == 0.0 {
            return Ok(square);
        } else if self.rise_per_turn != 0.0 || self.beam_tilt_degrees != 0.0 {
            let problem = "cannot be combined with detector_tilt or detector_yaw; give `vectors`";
            return Err(GeometryError::new("rise_per_turn or tilt", problem));
        }
        for (field, degrees) in [("detector_tilt", self.tilt_degrees), ("detector_yaw", self.yaw_degrees)] {
            if !(-89.0..=89.0).contains(&degrees) {
                return Err(GeometryError::new(field, format!("must be within ±89 degrees, but is {degrees:?}")));
            }
        }
        let vectors = square.views().iter().map(|view| self.turned(view));
        Scan::from_vectors(self.beam, self.detector_shape, vectors)
    }

    fn turned(&self, view: &View) -> [f64; 12] {
        let along = -view.source.normalize();
        let across = along.cross(&Vector::z());
        let turn = |step: Vector, axis: Vector, degrees: f64| {
            let (sin, cos) = degrees.to_radians().sin_cos();
            step * cos + axis.cross(&step) * sin + axis * axis.dot(&step) * (1.0 - cos)
        };
        let turned = |step| turn(turn(step, across, self.tilt_degrees), Vector::z(), self.yaw_degrees);
        let pivot = along * view.detector.dot(&along);
        let detector = pivot + turned(view.detector - pivot);
        let vectors = [view.source, detector, turned(view.u), turned(view.v)];
        std::array::from_fn(|at| vectors[at / 3][at % 3])
    }
}

pub(crate) fn even(start: f64, step: f64, count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |view| start + step * view as f64)
}
