/// Data that cannot be corrected.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CorrectionError {
    /// The dark or the projections have another shape than the flat.
    #[error("the flat is {} × {} pixels, but {other} is {} × {}", flat[0], flat[1], shape[0], shape[1])]
    #[non_exhaustive]
    ShapeMismatch {
        /// The flat's rows and columns.
        flat: [usize; 2],
        /// What differs from it.
        other: &'static str,
        /// The rows and columns of that.
        shape: [usize; 2],
    },
    /// No pixel of the flat is finite and above the dark.
    #[error("the flat is not brighter than the dark in any pixel; are they swapped, or was the beam off?")]
    UnlitFlat,
    /// A view has no pixel to repair the others from.
    #[error("view {view} has no valid pixel: all are {cause}")]
    #[non_exhaustive]
    BlankView {
        /// The first such view.
        view: usize,
        /// What is wrong with its pixels.
        cause: &'static str,
    },
}

impl CorrectionError {
    /// The same error for a batch of views that starts at `first_view` of its scan.
    #[doc(hidden)]
    pub fn in_batch_from(mut self, first_view: usize) -> Self {
        if let Self::BlankView { view, .. } = &mut self {
            *view += first_view;
        }
        self
    }
}

/// Returns from the function with an error that says what is wrong with the caller's input.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err(radonite_device::Error::Invalid(format!($($message)*)))
    };
}
pub(crate) use refuse;
