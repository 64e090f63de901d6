use radonite_device::{Device, Precision};
use radonite_geometry::{Grid, Scan};

/// What a builder has gathered, and every model is made from.
#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) device: Device,
    pub(crate) scan: Scan,
    pub(crate) grid: Grid,
    pub(crate) precision: Precision,
    pub(crate) detector_supersampling: usize,
    pub(crate) voxel_supersampling: usize,
    pub(crate) scale: f32,
    pub(crate) batch: Option<usize>,
}
