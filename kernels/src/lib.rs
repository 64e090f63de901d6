//! Radonite's CUDA kernels as PTX, which the driver compiles for the GPU at hand. `generate.sh` makes it from `cuda/`.

pub mod sizes;

macro_rules! modules {
    ($($name:ident $file:literal,)*) => {$(
        #[doc = concat!("The kernels of `cuda/", $file, ".cu`.")]
        pub static $name: &str = include_str!(concat!("../ptx/", $file, ".ptx"));
    )*};
}

modules! {
    ADJOINT_GATHER "adjoint_gather",
    ADJOINT_UPRIGHT "adjoint_upright",
    BACKPROJECT_COLUMNS "backproject_columns",
    BACKPROJECT_CONE_TENSOR "backproject_cone_tensor",
    BACKPROJECT_DIRECT "backproject_direct",
    BACKPROJECT_MEMBERS "backproject_members",
    BACKPROJECT_ONE_SLICE "backproject_one_slice",
    BACKPROJECT_SLICES "backproject_slices",
    BACKPROJECT_TENSOR "backproject_tensor",
    BACKPROJECT_TRANSPOSED "backproject_transposed",
    BACKPROJECT_WEDGES "backproject_wedges",
    CORRECT_FRAMES "correct_frames",
    CORRECT_PHASE "correct_phase",
    CORRECT_RINGS "correct_rings",
    FILTER "filter",
    FOURIER "fourier",
    FOURIER_PROJECT "fourier_project",
    GRADIENT "gradient",
    HUBER_VARIATION "huber_variation",
    PACK "pack",
    PACK_VOLUME "pack_volume",
    PLAIN_FFT "plain_fft",
    PLANES_DETECTOR "planes_detector",
    PLANES_RESCALE "planes_rescale",
    PLANES_TENSOR "planes_tensor",
    PRECONDITION "precondition",
    PROJECT "project",
    PROJECT_SLICES "project_slices",
    PROJECT_SLOPES "project_slopes",
    PROJECT_TENSOR "project_tensor",
    RAY_WEIGHTS "ray_weights",
    REBIN "rebin",
    VECTOR "vector",
}
