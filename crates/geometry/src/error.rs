/// A geometry that cannot exist, or that is past a limit.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{field} {problem}")]
pub struct GeometryError {
    field: &'static str,
    problem: String,
}

impl GeometryError {
    #[doc(hidden)]
    pub fn new(field: &'static str, problem: impl Into<String>) -> Self {
        Self { field, problem: problem.into() }
    }

    /// The name of the setting at fault, such as `source_to_axis`.
    pub fn field(&self) -> &str {
        self.field
    }

    /// Always [`Invalid`](crate::ErrorKind::Invalid).
    pub fn kind(&self) -> crate::ErrorKind {
        crate::ErrorKind::Invalid
    }
}

pub(crate) type Result<T> = std::result::Result<T, GeometryError>;

/// Lengths stay in this range so that their squares and inverses fit an `f32`.
const LENGTHS: std::ops::RangeInclusive<f64> = 1e-12..=1e12;

pub(crate) fn finite(field: &'static str, value: f64) -> Result<f64> {
    if value.abs() <= *LENGTHS.end() {
        Ok(value)
    } else {
        Err(GeometryError::new(field, format!("must be a finite number of at most 1e12, but is {value:?}")))
    }
}

pub(crate) fn length(field: &'static str, value: f64) -> Result<f64> {
    if LENGTHS.contains(&value) {
        Ok(value)
    } else {
        Err(GeometryError::new(field, format!("must be a positive length (1e-12 to 1e12), but is {value:?}")))
    }
}

pub(crate) fn sides(field: &'static str, shape: &[usize]) -> Result<()> {
    if shape.iter().all(|side| (1..=crate::MAX_SIDE).contains(side)) {
        Ok(())
    } else {
        Err(GeometryError::new(field, format!("must be 1 to {} on every axis, but is {shape:?}", crate::MAX_SIDE)))
    }
}

pub(crate) fn view_count(field: &'static str, count: usize) -> Result<()> {
    match count {
        0 => Err(GeometryError::new(field, "must give at least one view")),
        1..=crate::MAX_VIEWS => Ok(()),
        _ => Err(GeometryError::new(field, format!("must give at most {} views", crate::MAX_VIEWS))),
    }
}

/// The distances from the source to the axis and to the detector, checked against each other.
pub(crate) fn source_distances(to_axis: f64, to_detector: f64) -> Result<()> {
    if length("source_to_axis", to_axis)? <= length("source_to_detector", to_detector)? {
        return Ok(());
    }
    let problem = format!(
        "({to_detector}) is less than source_to_axis ({to_axis}); it is measured from the source, not from the axis"
    );
    Err(GeometryError::new("source_to_detector", problem))
}
