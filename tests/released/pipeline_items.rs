use crate::*;

const _: () = {
    fn place_axis(device: &Device, input: &mut io::Input) -> pipeline::Result<preprocess::Center> { pipeline::place_axis(device, input) }
};

const _: () = {
    fn sweep_centers(device: &Device, input: &io::Input, centers: impl IntoIterator<Item = f64>, slice: Option<usize>, precision: Precision) -> pipeline::Result<preprocess::Sweep> { pipeline::sweep_centers(device, input, centers, slice, precision) }
};

const _: () = {
    fn variants(it: pipeline::Error) {
        match it {
            pipeline::Error::File(field0) => drop::<(io::Error,)>((field0,)),
            pipeline::Error::Compute(field0) => drop::<(Error,)>((field0,)),
            pipeline::Error::DiskFull { folder, needed, free, .. } => drop::<(PathBuf, usize, usize,)>((folder, needed, free,)),
            pipeline::Error::Unfinished { cause, finished, slices, .. } => drop::<(Box<pipeline::Error>, usize, usize,)>((cause, finished, slices,)),
            _ => {}
        }
    }
    fn traits(it: pipeline::Error) -> impl Send + Sync + Debug + std::error::Error + Display + From<io::Error> + From<Error> + From<GeometryError> { it }
};

const _: () = {
    fn alias(it: pipeline::Result<u8>) -> std::result::Result<u8, pipeline::Error> { it }
};

const _: () = {
    fn new<'a>(devices: &[Device], input: &'a io::Input, output: io::Output) -> pipeline::Job<'a> { pipeline::Job::new(devices, input, output) }
    fn also_write<'a>(it: pipeline::Job<'a>, output: io::Output) -> pipeline::Job<'a> { pipeline::Job::also_write(it, output) }
    fn method<'a>(it: pipeline::Job<'a>, method: pipeline::Method) -> pipeline::Job<'a> { pipeline::Job::method(it, method) }
    fn corrections<'a>(it: pipeline::Job<'a>, corrections: preprocess::Corrections) -> pipeline::Job<'a> { pipeline::Job::corrections(it, corrections) }
    fn interpolate_flats<'a>(it: pipeline::Job<'a>, interpolate_flats: bool) -> pipeline::Job<'a> { pipeline::Job::interpolate_flats(it, interpolate_flats) }
    fn slices<'a>(it: pipeline::Job<'a>, slices: impl RangeBounds<usize>) -> pipeline::Job<'a> { pipeline::Job::slices(it, slices) }
    fn memory_budget<'a>(it: pipeline::Job<'a>, bytes: usize) -> pipeline::Job<'a> { pipeline::Job::memory_budget(it, bytes) }
    fn resume<'a>(it: pipeline::Job<'a>, resume: bool) -> pipeline::Job<'a> { pipeline::Job::resume(it, resume) }
    fn ranks<'a>(it: pipeline::Job<'a>, ranks: pipeline::Ranks) -> pipeline::Job<'a> { pipeline::Job::ranks(it, ranks) }
    fn plan<'a>(it: &pipeline::Job<'a>) -> pipeline::Result<pipeline::Plan> { pipeline::Job::plan(it) }
    fn traits<'a>(it: pipeline::Job<'a>) -> impl Send + Sync + Debug + Clone { it }
};

const _: () = {
    fn variants(it: pipeline::Algorithm) {
        match it {
            pipeline::Algorithm::Fbp => {}
            pipeline::Algorithm::Fourier => {}
            pipeline::Algorithm::Sirt => {}
            pipeline::Algorithm::OsSart => {}
            pipeline::Algorithm::Cgls => {}
            pipeline::Algorithm::Mlem => {}
            pipeline::Algorithm::Tv => {}
            _ => {}
        }
    }
    const _: &[pipeline::Algorithm] = pipeline::Algorithm::ALL;
    fn name(it: pipeline::Algorithm) -> &'static str { pipeline::Algorithm::name(it) }
    fn traits(it: pipeline::Algorithm) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq + Eq + Display + FromStr { it }
};

const _: () = {
    fn new(algorithm: pipeline::Algorithm) -> pipeline::Method { pipeline::Method::new(algorithm) }
    fn precision(it: pipeline::Method, precision: Precision) -> pipeline::Method { pipeline::Method::precision(it, precision) }
    fn row_normalized(it: pipeline::Method, row_normalized: bool) -> pipeline::Method { pipeline::Method::row_normalized(it, row_normalized) }
    fn filter(it: pipeline::Method, filter: impl Into<Filter>) -> pipeline::Method { pipeline::Method::filter(it, filter) }
    fn row_center_shifts(it: pipeline::Method, columns: impl IntoIterator<Item = f64>) -> pipeline::Method { pipeline::Method::row_center_shifts(it, columns) }
    fn gridding(it: pipeline::Method, gridding: impl Into<Gridding>) -> pipeline::Method { pipeline::Method::gridding(it, gridding) }
    fn bounds(it: pipeline::Method, low: f32, high: f32) -> pipeline::Method { pipeline::Method::bounds(it, low, high) }
    fn half_acquisition(it: pipeline::Method, half_acquisition: HalfAcquisition) -> pipeline::Method { pipeline::Method::half_acquisition(it, half_acquisition) }
    fn interpolation(it: pipeline::Method, interpolation: Interpolation) -> pipeline::Method { pipeline::Method::interpolation(it, interpolation) }
    fn volume_of_interest(it: pipeline::Method, volume_of_interest: VolumeOfInterest) -> pipeline::Method { pipeline::Method::volume_of_interest(it, volume_of_interest) }
    fn iterations(it: pipeline::Method, iterations: usize) -> pipeline::Method { pipeline::Method::iterations(it, iterations) }
    fn tolerance(it: pipeline::Method, tolerance: f64) -> pipeline::Method { pipeline::Method::tolerance(it, tolerance) }
    fn subsets(it: pipeline::Method, subsets: usize) -> pipeline::Method { pipeline::Method::subsets(it, subsets) }
    fn tv_strength(it: pipeline::Method, tv_strength: f32) -> pipeline::Method { pipeline::Method::tv_strength(it, tv_strength) }
    fn detector_supersampling(it: pipeline::Method, detector_supersampling: usize) -> pipeline::Method { pipeline::Method::detector_supersampling(it, detector_supersampling) }
    fn run_into(it: &pipeline::Method, devices: &[Device], scan: &Scan, grid: &Grid, projections: ndarray::ArrayView3<'_, f32>, volume: ndarray::ArrayViewMut3<'_, f32>) -> pipeline::Result<pipeline::Summary> { pipeline::Method::run_into(it, devices, scan, grid, projections, volume) }
    fn traits(it: pipeline::Method) -> impl Send + Sync + Debug + Clone + Default { it }
};

const _: () = {
    fn shape(it: &pipeline::Plan) -> [usize; 3] { pipeline::Plan::shape(it) }
    fn warnings<'s>(it: &'s pipeline::Plan) -> &'s [pipeline::Warning] { pipeline::Plan::warnings(it) }
    fn run(it: pipeline::Plan) -> pipeline::Result<pipeline::Summary> { pipeline::Plan::run(it) }
    fn run_watched(it: pipeline::Plan, watch: impl Fn(Progress) -> ControlFlow<()> + Sync) -> pipeline::Result<pipeline::Summary> { pipeline::Plan::run_watched(it, watch) }
    fn traits(it: pipeline::Plan) -> impl Send + Sync + Display + Debug { it }
};

const _: () = {
    fn fields(pipeline::Summary { resumed_slices, repaired, repaired_is_upper_bound, .. }: pipeline::Summary) -> (usize, usize, bool,) { (resumed_slices, repaired, repaired_is_upper_bound,) }
    fn traits(it: pipeline::Summary) -> impl Send + Sync + Debug + Clone + PartialEq + Eq { it }
};

const _: () = {
    fn join<T>(work: impl FnOnce(pipeline::Ranks) -> T) -> pipeline::Result<T> { pipeline::Ranks::join(work) }
    fn rank(it: &pipeline::Ranks) -> usize { pipeline::Ranks::rank(it) }
    fn count(it: &pipeline::Ranks) -> usize { pipeline::Ranks::count(it) }
    fn local_rank(it: &pipeline::Ranks) -> usize { pipeline::Ranks::local_rank(it) }
    fn local_count(it: &pipeline::Ranks) -> usize { pipeline::Ranks::local_count(it) }
    fn abort(it: &pipeline::Ranks) { pipeline::Ranks::abort(it) }
    fn traits(it: pipeline::Ranks) -> impl Send + Sync + Debug + Clone + Copy + Default { it }
};

const _: () = {
    fn fields(pipeline::LineIntegrals { projections, repaired, .. }: pipeline::LineIntegrals) -> (ndarray::Array3<f32>, usize,) { (projections, repaired,) }
    fn traits(it: pipeline::LineIntegrals) -> impl Send + Sync + Debug + Clone { it }
};

const _: () = {
    fn read_line_integrals(device: &Device, input: &io::Input) -> pipeline::Result<pipeline::LineIntegrals> { pipeline::read_line_integrals(device, input) }
};

const _: () = {
    fn builder(devices: &[Device], scan: &Scan, grid: &Grid) -> pipeline::SplitProjectorBuilder { pipeline::SplitProjector::builder(devices, scan, grid) }
    fn traits(it: pipeline::SplitProjector) -> impl Send + Sync + LinearOperator + Debug { it }
};

const _: () = {
    fn precision(it: pipeline::SplitProjectorBuilder, precision: Precision) -> pipeline::SplitProjectorBuilder { pipeline::SplitProjectorBuilder::precision(it, precision) }
    fn detector_supersampling(it: pipeline::SplitProjectorBuilder, n: usize) -> pipeline::SplitProjectorBuilder { pipeline::SplitProjectorBuilder::detector_supersampling(it, n) }
    fn ranks(it: pipeline::SplitProjectorBuilder, ranks: pipeline::Ranks) -> pipeline::SplitProjectorBuilder { pipeline::SplitProjectorBuilder::ranks(it, ranks) }
    fn build(it: &pipeline::SplitProjectorBuilder) -> Result<pipeline::SplitProjector> { pipeline::SplitProjectorBuilder::build(it) }
    fn traits(it: pipeline::SplitProjectorBuilder) -> impl Send + Sync + Debug + Clone { it }
};

const _: () = {
    fn variants(it: pipeline::Warning) {
        match it {
            pipeline::Warning::Scan(field0) => drop::<(Warning,)>((field0,)),
            pipeline::Warning::SolvedInSlabs(field0) => drop::<(pipeline::Algorithm,)>((field0,)),
            _ => {}
        }
    }
    fn traits(it: pipeline::Warning) -> impl Send + Sync + Debug + Clone + PartialEq + Display { it }
};
