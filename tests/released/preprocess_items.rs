use crate::*;

const _: () = {
    fn column(it: &preprocess::Center) -> f64 { preprocess::Center::column(it) }
    fn error_columns(it: &preprocess::Center) -> f64 { preprocess::Center::error_columns(it) }
    fn detector_roll(it: &preprocess::Center) -> Option<Angle> { preprocess::Center::detector_roll(it) }
    fn correlation(it: &preprocess::Center) -> f64 { preprocess::Center::correlation(it) }
    fn doubt(it: &preprocess::Center) -> Option<preprocess::Doubt> { preprocess::Center::doubt(it) }
    fn traits(it: preprocess::Center) -> impl Send + Sync + Debug + Clone + Copy { it }
};

const _: () = {
    fn variants(it: preprocess::Doubt) {
        match it {
            preprocess::Doubt::PoorMatch { correlation, .. } => drop::<(f64,)>((correlation,)),
            preprocess::Doubt::Rival { column, .. } => drop::<(f64,)>((column,)),
            preprocess::Doubt::Imprecise { error_columns, .. } => drop::<(f64,)>((error_columns,)),
            _ => {}
        }
    }
    fn traits(it: preprocess::Doubt) -> impl Send + Sync + Debug + Clone + Copy + PartialEq + Display { it }
};

const _: () = {
    fn run<E: From<Error>>(scan: &Scan, centers: impl IntoIterator<Item = f64>, reconstruct: impl FnMut(&Scan) -> std::result::Result<ndarray::Array2<f32>, E>) -> std::result::Result<preprocess::Sweep, E> { preprocess::Sweep::run(scan, centers, reconstruct) }
    fn centers<'s>(it: &'s preprocess::Sweep) -> &'s [f64] { preprocess::Sweep::centers(it) }
    fn slices<'s>(it: &'s preprocess::Sweep) -> &'s [ndarray::Array2<f32>] { preprocess::Sweep::slices(it) }
    fn sharpness<'s>(it: &'s preprocess::Sweep) -> &'s [f64] { preprocess::Sweep::sharpness(it) }
    fn sharpest(it: &preprocess::Sweep) -> usize { preprocess::Sweep::sharpest(it) }
    fn sheet(it: &preprocess::Sweep) -> ndarray::Array2<u8> { preprocess::Sweep::sheet(it) }
    fn traits(it: preprocess::Sweep) -> impl Send + Sync + Debug + Clone { it }
};

const _: () = {
    fn find_center<E: From<Error>>(device: &Device, scan: &Scan, read: impl FnMut(usize, Range<usize>) -> std::result::Result<ndarray::Array2<f32>, E>) -> std::result::Result<preprocess::Center, E> { preprocess::find_center(device, scan, read) }
};

const _: () = {
    fn variants<'a>(it: preprocess::Frames<'a>) {
        match it {
            preprocess::Frames::U16(field0) => drop::<(ndarray::ArrayView3<'a, u16>,)>((field0,)),
            preprocess::Frames::F32(field0) => drop::<(ndarray::ArrayView3<'a, f32>,)>((field0,)),
            _ => {}
        }
    }
    fn traits<'a>(it: preprocess::Frames<'a>) -> impl Send + Sync + Debug + Clone + Copy + From<ndarray::ArrayBase<ndarray::ViewRepr<&'a u16>, ndarray::Dim<[usize; 3]>>> + From<ndarray::ArrayBase<ndarray::ViewRepr<&'a f32>, ndarray::Dim<[usize; 3]>>> { it }
};

const _: () = {
    fn new() -> preprocess::Paganin { preprocess::Paganin::new() }
    fn energy_kev(it: preprocess::Paganin, energy: f64) -> preprocess::Paganin { preprocess::Paganin::energy_kev(it, energy) }
    fn propagation_distance_m(it: preprocess::Paganin, distance: f64) -> preprocess::Paganin { preprocess::Paganin::propagation_distance_m(it, distance) }
    fn delta_over_beta(it: preprocess::Paganin, ratio: f64) -> preprocess::Paganin { preprocess::Paganin::delta_over_beta(it, ratio) }
    fn length_unit_m(it: preprocess::Paganin, unit: f64) -> preprocess::Paganin { preprocess::Paganin::length_unit_m(it, unit) }
    fn traits(it: preprocess::Paganin) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq { it }
};

const _: () = {
    fn fields(preprocess::Corrected { projections, repaired, .. }: preprocess::Corrected) -> (Array, usize,) { (projections, repaired,) }
    fn traits(it: preprocess::Corrected) -> impl Send + Sync + Debug { it }
};

const _: () = {
    fn scan<'s>(it: &'s preprocess::CorrectionPlan) -> &'s Scan { preprocess::CorrectionPlan::scan(it) }
    fn run<'a>(it: &preprocess::CorrectionPlan, frames: impl Into<preprocess::Frames<'a>>) -> Result<preprocess::Corrected> { preprocess::CorrectionPlan::run(it, frames) }
    fn traits(it: preprocess::CorrectionPlan) -> impl Send + Sync + Debug { it }
};

const _: () = {
    fn new() -> preprocess::Rings { preprocess::Rings::new() }
    fn widest_columns(it: preprocess::Rings, columns: usize) -> preprocess::Rings { preprocess::Rings::widest_columns(it, columns) }
    fn traits(it: preprocess::Rings) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq + Eq { it }
};

const _: () = {
    fn new() -> preprocess::Corrections { preprocess::Corrections::new() }
    fn crop(it: preprocess::Corrections, rows: Range<usize>, columns: Range<usize>) -> preprocess::Corrections { preprocess::Corrections::crop(it, rows, columns) }
    fn flat(it: preprocess::Corrections, flat: ndarray::Array2<f32>, dark: ndarray::Array2<f32>) -> preprocess::Corrections { preprocess::Corrections::flat(it, flat, dark) }
    fn flat_groups(it: preprocess::Corrections, groups: impl IntoIterator<Item = (f64, ndarray::Array2<f32>)>, dark: ndarray::Array2<f32>) -> preprocess::Corrections { preprocess::Corrections::flat_groups(it, groups, dark) }
    fn zingers(it: preprocess::Corrections, threshold: f32) -> preprocess::Corrections { preprocess::Corrections::zingers(it, threshold) }
    fn bin(it: preprocess::Corrections, rows_and_columns: [usize; 2]) -> preprocess::Corrections { preprocess::Corrections::bin(it, rows_and_columns) }
    fn rings(it: preprocess::Corrections, rings: preprocess::Rings) -> preprocess::Corrections { preprocess::Corrections::rings(it, rings) }
    fn paganin(it: preprocess::Corrections, paganin: preprocess::Paganin) -> preprocess::Corrections { preprocess::Corrections::paganin(it, paganin) }
    fn beam_hardening(it: preprocess::Corrections, coefficients: impl IntoIterator<Item = f32>) -> preprocess::Corrections { preprocess::Corrections::beam_hardening(it, coefficients) }
    fn plan(it: &preprocess::Corrections, device: &Device, scan: &Scan) -> Result<preprocess::CorrectionPlan> { preprocess::Corrections::plan(it, device, scan) }
    fn traits(it: preprocess::Corrections) -> impl Send + Sync + Debug + Clone + Default { it }
};
