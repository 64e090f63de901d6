//! What the plan hands to its back ends.

use std::ops::Range;

use radonite_device::{ArrayMut, ArrayRef, Store};
use radonite_geometry::VoxelMap;

use crate::{Pulse, Sampling};

/// What every kernel needs.
#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub(crate) maps: Vec<VoxelMap>,
    pub(crate) sampling: Sampling,
    pub(crate) detector: [usize; 2],
    pub(crate) volume: [usize; 3],
    /// The most views that are packed at once.
    pub(crate) batch: usize,
}

/// One batch of views on its way into the volume.
pub(crate) struct Pass<'a> {
    pub(crate) views: Range<usize>,
    pub(crate) projections: ArrayRef<'a>,
    pub(crate) volume: ArrayMut<'a>,
    pub(crate) store: Store,
    pub(crate) pulse: Option<&'a Pulse>,
}

/// Is told of slices whose last kernel has just been queued.
pub(crate) type Finished<'a> = &'a mut dyn FnMut(Range<usize>) -> radonite_device::Result<()>;
