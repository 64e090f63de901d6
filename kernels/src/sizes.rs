//! The bytes of each struct that Rust and CUDA both declare.
//!
//! `generate.sh` hands these to nvcc as `SIZE_OF_…`, and both languages assert them when they compile.

#![allow(missing_docs, reason = "each is named after its struct in CUDA")]

pub const BACKPROJECTION: usize = 96;
pub const BOX: usize = 56;
pub const BOX_TRANSFER: usize = 80;
pub const CLEARING: usize = 32;
pub const COUNT: usize = 16;
pub const DIFFERENCES: usize = 48;
pub const FFT_PASS: usize = 48;
pub const FILTERING: usize = 112;
pub const FLAT_BLEND: usize = 12;
pub const FRAMES: usize = 112;
pub const GAIN: usize = 36;
pub const GATHERING: usize = 112;
pub const GATHER_JOB: usize = 120;
pub const GATHER_PASS: usize = 328;
pub const GRIDDING: usize = 160;
pub const LANE: usize = 48;
pub const LARGEST: usize = 24;
pub const LEVEL_RAYS: usize = 32;
pub const MEMBER_BACKPROJECTION: usize = 112;
pub const NEIGHBOURHOOD: usize = 80;
pub const PACKING: usize = 40;
pub const PHASE: usize = 80;
pub const PLANE: usize = 240;
pub const PLANES_JOB: usize = 160;
pub const POLYNOMIAL: usize = 48;
pub const PRECONDITIONING: usize = 48;
pub const PRODUCTS: usize = 40;
pub const RAYS: usize = 152;
pub const REAL_ROWS: usize = 40;
pub const REBINNING: usize = 80;
pub const RINGS: usize = 40;
pub const SIGHT: usize = 136;
pub const SMOOTHING: usize = 12;
pub const SPOKE: usize = 80;
pub const SQUARED_WEIGHTS: usize = 88;
pub const SWEEP: usize = 160;
pub const TENSOR_SWEEP: usize = 56;
pub const UPDATE: usize = 40;
pub const VIEW_WEIGHTS: usize = 52;
pub const VOLUME_PACKING: usize = 88;
pub const VOXEL_MAP: usize = 112;
pub const WEDGES: usize = 120;
pub const WEDGE_VIEW: usize = 104;
pub const WEIGHING: usize = 40;
pub const SLOPING: usize = 80;
pub const SPREADING: usize = 56;
