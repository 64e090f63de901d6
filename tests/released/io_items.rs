use crate::*;

const _: () = {
    fn variants(it: io::Error) {
        match it {
            io::Error::Read { path, cause, .. } => drop::<(PathBuf, std::io::Error,)>((path, cause,)),
            io::Error::Write { path, cause, .. } => drop::<(PathBuf, std::io::Error,)>((path, cause,)),
            io::Error::Exists { path, .. } => drop::<(PathBuf,)>((path,)),
            io::Error::Invalid { path, problem, .. } => drop::<(PathBuf, String,)>((path, problem,)),
            io::Error::OutOfMemory { path, bytes, .. } => drop::<(PathBuf, u64,)>((path, bytes,)),
            io::Error::Geometry { path, cause, .. } => drop::<(PathBuf, GeometryError,)>((path, cause,)),
            _ => {}
        }
    }
    fn traits(it: io::Error) -> impl Send + Sync + Debug + std::error::Error + Display { it }
};

const _: () = {
    fn variants(it: io::CenterOrigin) {
        match it {
            io::CenterOrigin::Stated(field0) => drop::<(f64,)>((field0,)),
            io::CenterOrigin::Unknown => {}
            io::CenterOrigin::Default => {}
            io::CenterOrigin::PerView => {}
            _ => {}
        }
    }
    fn traits(it: io::CenterOrigin) -> impl Send + Sync + Debug + Clone + Copy + PartialEq { it }
};

const _: () = {
    fn set_center(it: &mut io::Input, column: f64) -> std::result::Result<(), io::Error> { io::Input::set_center(it, column) }
    fn set_central_row(it: &mut io::Input, row: f64) -> std::result::Result<(), io::Error> { io::Input::set_central_row(it, row) }
    fn set_detector_roll(it: &mut io::Input, roll: Angle) -> std::result::Result<(), io::Error> { io::Input::set_detector_roll(it, roll) }
    fn set_pixel_sizes(it: &mut io::Input, size: [f64; 2]) -> std::result::Result<(), io::Error> { io::Input::set_pixel_sizes(it, size) }
    fn set_source_distances(it: &mut io::Input, to_axis: Option<f64>, to_detector: Option<f64>) -> std::result::Result<(), io::Error> { io::Input::set_source_distances(it, to_axis, to_detector) }
    fn set_length_unit(it: &mut io::Input, unit: io::LengthUnit) { io::Input::set_length_unit(it, unit) }
    fn open(path: impl AsRef<Path>) -> std::result::Result<io::Input, io::Error> { io::Input::open(path) }
    fn path<'s>(it: &'s io::Input) -> &'s Path { io::Input::path(it) }
    fn shape(it: &io::Input) -> [usize; 3] { io::Input::shape(it) }
    fn has_data(it: &io::Input) -> bool { io::Input::has_data(it) }
    fn flat_count(it: &io::Input) -> usize { io::Input::flat_count(it) }
    fn dark_count(it: &io::Input) -> usize { io::Input::dark_count(it) }
    fn beam(it: &io::Input) -> Beam { io::Input::beam(it) }
    fn center(it: &io::Input) -> Option<f64> { io::Input::center(it) }
    fn center_origin(it: &io::Input) -> io::CenterOrigin { io::Input::center_origin(it) }
    fn pixel_size(it: &io::Input) -> Option<[f64; 2]> { io::Input::pixel_size(it) }
    fn detector_roll(it: &io::Input) -> Option<Angle> { io::Input::detector_roll(it) }
    fn length_unit(it: &io::Input) -> Option<io::LengthUnit> { io::Input::length_unit(it) }
    fn energy_kev(it: &io::Input) -> Option<f64> { io::Input::energy_kev(it) }
    fn propagation_distance_m(it: &io::Input) -> Option<f64> { io::Input::propagation_distance_m(it) }
    fn warnings<'s>(it: &'s io::Input) -> &'s [io::Warning] { io::Input::warnings(it) }
    fn scan(it: &io::Input) -> std::result::Result<Scan, io::Error> { io::Input::scan(it) }
    fn grid(it: &io::Input) -> std::result::Result<Grid, io::Error> { io::Input::grid(it) }
    fn write_scan_file(it: &io::Input, path: impl AsRef<Path>, if_exists: io::IfExists) -> std::result::Result<(), io::Error> { io::Input::write_scan_file(it, path, if_exists) }
    fn traits(it: io::Input) -> impl Send + Sync + Display + Debug { it }
};

const _: () = {
    fn variants(it: io::IfExists) {
        match it {
            io::IfExists::Refuse => {}
            io::IfExists::Overwrite => {}
            _ => {}
        }
    }
    fn traits(it: io::IfExists) -> impl Send + Sync + Debug + Clone + Copy + PartialEq + Eq { it }
};

const _: () = {
    fn new(path: impl AsRef<Path>, if_exists: io::IfExists) -> std::result::Result<io::Output, io::Error> { io::Output::new(path, if_exists) }
    fn length_unit(it: io::Output, unit: io::LengthUnit) -> io::Output { io::Output::length_unit(it, unit) }
    fn options(it: io::Output, options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> io::Output { io::Output::options(it, options) }
    fn integers(it: io::Output, bits: u32, arg2: [f64; 2]) -> std::result::Result<io::Output, io::Error> { io::Output::integers(it, bits, arg2) }
    fn write(it: &io::Output, volume: ndarray::ArrayView3<'_, f32>, voxel_size: [f64; 3]) -> std::result::Result<(), io::Error> { io::Output::write(it, volume, voxel_size) }
    fn traits(it: io::Output) -> impl Send + Sync + Debug + Clone { it }
};

const _: () = {
    fn variants(it: io::LengthUnit) {
        match it {
            io::LengthUnit::Nanometre => {}
            io::LengthUnit::Micrometre => {}
            io::LengthUnit::Millimetre => {}
            io::LengthUnit::Centimetre => {}
            io::LengthUnit::Metre => {}
            _ => {}
        }
    }
    fn metres(it: io::LengthUnit) -> f64 { io::LengthUnit::metres(it) }
    fn traits(it: io::LengthUnit) -> impl Send + Sync + Debug + Clone + Copy + PartialEq + Eq + Display + FromStr { it }
};

const _: () = {
    fn traits(it: io::UnknownUnit) -> impl Send + Sync + Debug + std::error::Error + Display { it }
};

const _: () = {
    fn read_array(path: impl AsRef<Path>) -> std::result::Result<ndarray::Array3<f32>, io::Error> { io::read_array(path) }
};

const _: () = {
    fn variants(it: io::Warning) {
        match it {
            io::Warning::NoAngles => {}
            io::Warning::NoCenter => {}
            io::Warning::NoFlats => {}
            io::Warning::NoDarks => {}
            io::Warning::ShiftsNotApplied => {}
            io::Warning::NoImages { pattern, .. } => drop::<(PathBuf,)>((pattern,)),
            io::Warning::NotHonoured { keys, .. } => drop::<(Vec<String>,)>((keys,)),
            io::Warning::VoxelSizesDiffer { stated_um, implied_um, .. } => drop::<(f64, f64,)>((stated_um, implied_um,)),
            io::Warning::Assumed(field0) => drop::<(String,)>((field0,)),
            _ => {}
        }
    }
    fn traits(it: io::Warning) -> impl Send + Sync + Debug + Clone + PartialEq + Display { it }
};
