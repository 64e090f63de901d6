use crate::*;

const _: () = {
    fn new<'a>(problem: &Problem<'a>) -> Result<Cgls<'a>> { Cgls::new(problem) }
    fn traits<'a>(it: Cgls<'a>) -> impl Send + Sync { it }
    fn traits2(it: Cgls<'_>) -> impl Solver { it }
};

const _: () = {
    fn new<Outer: LinearOperator, Inner: LinearOperator>(outer: Outer, inner: Inner) -> Result<Composed<Outer, Inner>> { Composed::new(outer, inner) }
    fn traits<Outer: LinearOperator, Inner: LinearOperator>(it: Composed<Outer, Inner>) -> impl LinearOperator { it }
};

const _: () = {
    fn new(factors: Array) -> Diagonal { Diagonal::new(factors) }
    fn traits(it: Diagonal) -> impl Send + Sync + LinearOperator { it }
};

const _: () = {
    fn iterations(count: usize) -> Driver { Driver::iterations(count) }
    fn tolerance(it: Driver, relative_residual: f64) -> Driver { Driver::tolerance(it, relative_residual) }
    fn run(it: &Driver, solver: &mut dyn Solver) -> Result<Outcome> { Driver::run(it, solver) }
    fn run_watched(it: &Driver, solver: &mut dyn Solver, watch: impl FnMut(Progress, f64) -> ControlFlow<()>) -> Result<Outcome> { Driver::run_watched(it, solver, watch) }
    fn traits(it: Driver) -> impl Send + Sync + Debug + Clone + Copy { it }
};

const _: () = {
    fn stream(it: Fbp, capacity: usize) -> Result<FbpStream> { Fbp::stream(it, capacity) }
    fn new(device: &Device, scan: &Scan, grid: &Grid) -> Result<Fbp> { Fbp::new(device, scan, grid) }
    fn builder(device: &Device, scan: &Scan, grid: &Grid) -> FbpBuilder { Fbp::builder(device, scan, grid) }
    fn warnings<'s>(it: &'s Fbp) -> &'s [Warning] { Fbp::warnings(it) }
    fn run(it: &Fbp, projections: ndarray::ArrayView3<'_, f32>) -> Result<ndarray::Array3<f32>> { Fbp::run(it, projections) }
    fn run_into(it: &Fbp, projections: ArrayRef<'_>, volume: ArrayMut<'_>) -> Result<()> { Fbp::run_into(it, projections, volume) }
    fn run_watched(it: &Fbp, projections: ArrayRef<'_>, volume: ArrayMut<'_>, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<()> { Fbp::run_watched(it, projections, volume, watch) }
    fn traits(it: Fbp) -> impl Send + Sync + Debug { it }
};

const _: () = {
    fn filter(it: FbpBuilder, filter: impl Into<Filter>) -> FbpBuilder { FbpBuilder::filter(it, filter) }
    fn precision(it: FbpBuilder, precision: Precision) -> FbpBuilder { FbpBuilder::precision(it, precision) }
    fn interpolation(it: FbpBuilder, interpolation: Interpolation) -> FbpBuilder { FbpBuilder::interpolation(it, interpolation) }
    fn half_acquisition(it: FbpBuilder, choice: HalfAcquisition) -> FbpBuilder { FbpBuilder::half_acquisition(it, choice) }
    fn row_center_shifts(it: FbpBuilder, columns: impl IntoIterator<Item = f64>) -> FbpBuilder { FbpBuilder::row_center_shifts(it, columns) }
    fn volume_of_interest(it: FbpBuilder, interest: VolumeOfInterest) -> FbpBuilder { FbpBuilder::volume_of_interest(it, interest) }
    fn build(it: &FbpBuilder) -> Result<Fbp> { FbpBuilder::build(it) }
    fn traits(it: FbpBuilder) -> impl Send + Sync + Debug + Clone { it }
};

const _: () = {
    fn push(it: &FbpStream, view: usize, image: ndarray::ArrayView2<'_, f32>) -> Result<()> { FbpStream::push(it, view, image) }
    fn snapshot(it: &FbpStream) -> Result<ndarray::Array3<f32>> { FbpStream::snapshot(it) }
    fn finish(it: &FbpStream) -> Result<ndarray::Array3<f32>> { FbpStream::finish(it) }
    fn traits(it: FbpStream) -> impl Send + Sync { it }
};

const _: () = {
    fn new(device: &Device, scan: &Scan, grid: &Grid) -> Result<Fourier> { Fourier::new(device, scan, grid) }
    fn builder(device: &Device, scan: &Scan, grid: &Grid) -> FourierBuilder { Fourier::builder(device, scan, grid) }
    fn warnings<'s>(it: &'s Fourier) -> &'s [Warning] { Fourier::warnings(it) }
    fn run(it: &Fourier, projections: ndarray::ArrayView3<'_, f32>) -> Result<ndarray::Array3<f32>> { Fourier::run(it, projections) }
    fn run_into(it: &Fourier, projections: ArrayRef<'_>, volume: ArrayMut<'_>) -> Result<()> { Fourier::run_into(it, projections, volume) }
    fn run_watched(it: &Fourier, projections: ArrayRef<'_>, volume: ArrayMut<'_>, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<()> { Fourier::run_watched(it, projections, volume, watch) }
    fn traits(it: Fourier) -> impl Send + Sync + Debug { it }
};

const _: () = {
    fn filter(it: FourierBuilder, filter: impl Into<Filter>) -> FourierBuilder { FourierBuilder::filter(it, filter) }
    fn precision(it: FourierBuilder, precision: Precision) -> FourierBuilder { FourierBuilder::precision(it, precision) }
    fn gridding(it: FourierBuilder, gridding: impl Into<Gridding>) -> FourierBuilder { FourierBuilder::gridding(it, gridding) }
    fn half_acquisition(it: FourierBuilder, choice: HalfAcquisition) -> FourierBuilder { FourierBuilder::half_acquisition(it, choice) }
    fn row_center_shifts(it: FourierBuilder, columns: impl IntoIterator<Item = f64>) -> FourierBuilder { FourierBuilder::row_center_shifts(it, columns) }
    fn build(it: &FourierBuilder) -> Result<Fourier> { FourierBuilder::build(it) }
    fn traits(it: FourierBuilder) -> impl Send + Sync + Debug + Clone { it }
};

const _: () = {
    fn new(device: &Device, grid: &Grid) -> Gradient { Gradient::new(device, grid) }
    fn traits(it: Gradient) -> impl Send + Sync + Debug + Clone + LinearOperator { it }
};

const _: () = {
    fn variants(it: Interpolation) {
        match it {
            Interpolation::Linear => {}
            Interpolation::Nearest => {}
            Interpolation::OversampledNearest => {}
            _ => {}
        }
    }
    const _: &[Interpolation] = Interpolation::ALL;
    fn name(it: Interpolation) -> &'static str { Interpolation::name(it) }
    fn traits(it: Interpolation) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq + Eq + Display + FromStr { it }
};

const _: () = {
    struct Own;
    impl LinearOperator for Own {
        fn device(&self) -> &Device { unreachable!() }
        fn domain(&self) -> [usize; 3] { unreachable!() }
        fn range(&self) -> [usize; 3] { unreachable!() }
        fn apply(&self, _: &Array, _: &mut Array, _: Store) -> Result<()> { unreachable!() }
        fn apply_adjoint(&self, _: &Array, _: &mut Array, _: Store) -> Result<()> { unreachable!() }
    }
    fn device<'s>(it: &'s Own) -> &'s Device { LinearOperator::device(it) }
    fn domain(it: &Own) -> [usize; 3] { LinearOperator::domain(it) }
    fn range(it: &Own) -> [usize; 3] { LinearOperator::range(it) }
    fn apply(it: &Own, x: &Array, y: &mut Array, store: Store) -> Result<()> { LinearOperator::apply(it, x, y, store) }
    fn apply_adjoint(it: &Own, y: &Array, x: &mut Array, store: Store) -> Result<()> { LinearOperator::apply_adjoint(it, y, x, store) }
    fn apply_approximate_adjoint(it: &Own, y: &Array, x: &mut Array, store: Store) -> Result<()> { LinearOperator::apply_approximate_adjoint(it, y, x, store) }
    fn select_views<'s>(it: &'s Own, views: &[usize]) -> Result<Box<dyn LinearOperator + 's>> { LinearOperator::select_views(it, views) }
    fn squared_row_norms(it: &Own, norms: &mut Array) -> Result<()> { LinearOperator::squared_row_norms(it, norms) }
    fn as_object(_: &dyn LinearOperator) {}
};

const _: () = {
    fn new<'a>(problem: &Problem<'a>, subsets: usize) -> Result<Mlem<'a>> { Mlem::new(problem, subsets) }
    fn traits<'a>(it: Mlem<'a>) -> impl Send + Sync { it }
    fn traits2(it: Mlem<'_>) -> impl Solver { it }
};

const _: () = {
    fn new<'a>(problem: &Problem<'a>, subsets: usize) -> Result<OsSart<'a>> { OsSart::new(problem, subsets) }
    fn row_normalized<'a>(problem: &Problem<'a>, subsets: usize) -> Result<OsSart<'a>> { OsSart::row_normalized(problem, subsets) }
    fn relaxation<'a>(it: OsSart<'a>, relaxation: f32) -> Result<OsSart<'a>> { OsSart::relaxation(it, relaxation) }
    fn traits<'a>(it: OsSart<'a>) -> impl Send + Sync { it }
    fn traits2(it: OsSart<'_>) -> impl Solver { it }
};

const _: () = {
    fn fields(Outcome { residuals, stop, .. }: Outcome) -> (Vec<f64>, Stop,) { (residuals, stop,) }
    fn traits(it: Outcome) -> impl Send + Sync + Debug + Clone + PartialEq { it }
};

const _: () = {
    fn new<'a>(operator: &'a dyn LinearOperator, measured: &'a Array) -> Problem<'a> { Problem::new(operator, measured) }
    fn bounds<'a>(it: Problem<'a>, low: f32, high: f32) -> Problem<'a> { Problem::bounds(it, low, high) }
    fn mask<'a>(it: Problem<'a>, mask: &'a Array) -> Problem<'a> { Problem::mask(it, mask) }
    fn weights<'a>(it: Problem<'a>, weights: &'a Array) -> Problem<'a> { Problem::weights(it, weights) }
    fn start<'a>(it: Problem<'a>, volume: &'a Array) -> Problem<'a> { Problem::start(it, volume) }
    fn exact_adjoint<'a>(it: Problem<'a>) -> Problem<'a> { Problem::exact_adjoint(it) }
    fn traits<'a>(it: Problem<'a>) -> impl Send + Sync + Clone + Copy { it }
};

const _: () = {
    fn fields(Progress { done, total, .. }: Progress) -> (usize, usize,) { (done, total,) }
    fn traits(it: Progress) -> impl Send + Sync + Debug + Clone + Copy + PartialEq + Eq { it }
};

const _: () = {
    fn new<A: LinearOperator>(factor: f32, operator: A) -> Scaled<A> { Scaled::new(factor, operator) }
    fn traits<A: LinearOperator>(it: Scaled<A>) -> impl LinearOperator { it }
};

const _: () = {
    fn new<'a>(problem: &Problem<'a>) -> Result<Sirt<'a>> { Sirt::new(problem) }
    fn relaxation<'a>(it: Sirt<'a>, relaxation: f32) -> Result<Sirt<'a>> { Sirt::relaxation(it, relaxation) }
    fn traits<'a>(it: Sirt<'a>) -> impl Send + Sync { it }
    fn traits2(it: Sirt<'_>) -> impl Solver { it }
};

const _: () = {
    struct Own;
    impl Solver for Own {
        fn step(&mut self) -> Result<f64> { unreachable!() }
        fn volume(&self) -> &Array { unreachable!() }
        fn into_volume(self) -> Array where Self: Sized { unreachable!() }
    }
    fn step(it: &mut Own) -> Result<f64> { Solver::step(it) }
    fn volume<'s>(it: &'s Own) -> &'s Array { Solver::volume(it) }
    fn into_volume(it: Own) -> Array where Own: Sized { Solver::into_volume(it) }
    fn as_object(_: &dyn Solver) {}
};

const _: () = {
    fn new<Upper: LinearOperator, Lower: LinearOperator>(upper: Upper, lower: Lower) -> Result<Stacked<Upper, Lower>> { Stacked::new(upper, lower) }
    fn join<Upper: LinearOperator, Lower: LinearOperator>(it: &Stacked<Upper, Lower>, upper: &Array, lower: &Array) -> Result<Array> { Stacked::join(it, upper, lower) }
    fn traits<Upper: LinearOperator, Lower: LinearOperator>(it: Stacked<Upper, Lower>) -> impl LinearOperator { it }
};

const _: () = {
    fn variants(it: Stop) {
        match it {
            Stop::Iterations => {}
            Stop::Tolerance => {}
            Stop::Cancelled => {}
            _ => {}
        }
    }
    fn traits(it: Stop) -> impl Send + Sync + Debug + Clone + Copy + PartialEq + Eq { it }
};

const _: () = {
    fn new<'a>(problem: &Problem<'a>) -> Result<Tv<'a>> { Tv::new(problem) }
    fn strength<'a>(it: Tv<'a>, factor: f32) -> Result<Tv<'a>> { Tv::strength(it, factor) }
    fn weight<'a>(it: Tv<'a>, weight: f32) -> Result<Tv<'a>> { Tv::weight(it, weight) }
    fn voxel_size<'a>(it: Tv<'a>, sizes: [f64; 3]) -> Result<Tv<'a>> { Tv::voxel_size(it, sizes) }
    fn traits<'a>(it: Tv<'a>) -> impl Send + Sync { it }
    fn traits2(it: Tv<'_>) -> impl Solver { it }
};

const _: () = {
    fn variants(it: VolumeOfInterest) {
        match it {
            VolumeOfInterest::Box(field0) => drop::<([Range<usize>; 3],)>((field0,)),
            VolumeOfInterest::FieldOfView => {}
            VolumeOfInterest::Mask(field0) => drop::<(ndarray::Array3<bool>,)>((field0,)),
            _ => {}
        }
    }
    fn traits(it: VolumeOfInterest) -> impl Send + Sync + Debug + Clone + PartialEq + Eq + Hash { it }
};

const _: () = {
    fn adjoint_mismatch(operator: &dyn LinearOperator) -> Result<f64> { radonite::adjoint_mismatch(operator) }
};

const _: () = {
    fn estimate_norm(operator: &dyn LinearOperator, iterations: usize) -> Result<f64> { radonite::estimate_norm(operator, iterations) }
};

const _: () = {
    fn fill(it: &mut Array, value: f32) -> Result<()> { Array::fill(it, value) }
    fn assign(it: &mut Array, other: &Array) -> Result<()> { Array::assign(it, other) }
    fn scale(it: &mut Array, factor: f32) -> Result<()> { Array::scale(it, factor) }
    fn add_constant(it: &mut Array, value: f32) -> Result<()> { Array::add_constant(it, value) }
    fn add_scaled(it: &mut Array, factor: f32, other: &Array) -> Result<()> { Array::add_scaled(it, factor, other) }
    fn combine(it: &mut Array, a: f32, b: f32, other: &Array) -> Result<()> { Array::combine(it, a, b, other) }
    fn multiply(it: &mut Array, other: &Array) -> Result<()> { Array::multiply(it, other) }
    fn divide(it: &mut Array, other: &Array) -> Result<()> { Array::divide(it, other) }
    fn clamp(it: &mut Array, low: f32, high: f32) -> Result<()> { Array::clamp(it, low, high) }
    fn sum(it: &Array) -> Result<f64> { Array::sum(it) }
    fn dot(it: &Array, other: &Array) -> Result<f64> { Array::dot(it, other) }
    fn weighted_dot(it: &Array, other: &Array, weights: &Array) -> Result<f64> { Array::weighted_dot(it, other, weights) }
    fn norm(it: &Array) -> Result<f64> { Array::norm(it) }
    fn largest_magnitude(it: &Array) -> Result<f32> { Array::largest_magnitude(it) }
    fn zeros(device: &Device, shape: [usize; 3]) -> Result<Array> { Array::zeros(device, shape) }
    fn from_host(device: &Device, values: ndarray::ArrayView3<'_, f32>) -> Result<Array> { Array::from_host(device, values) }
    fn adopt(device: &Device, values: ndarray::Array3<f32>) -> Result<Array> { Array::adopt(device, values) }
    fn into_host(it: Array) -> Result<ndarray::Array3<f32>> { Array::into_host(it) }
    fn duplicate(it: &Array) -> Result<Array> { Array::duplicate(it) }
    fn to_host(it: &Array) -> Result<ndarray::Array3<f32>> { Array::to_host(it) }
    fn shape(it: &Array) -> [usize; 3] { Array::shape(it) }
    fn device<'s>(it: &'s Array) -> &'s Device { Array::device(it) }
    fn view<'s>(it: &'s Array) -> ArrayRef<'s> { Array::view(it) }
    fn view_mut<'s>(it: &'s mut Array) -> ArrayMut<'s> { Array::view_mut(it) }
    fn traits(it: Array) -> impl Send + Sync + Debug { it }
};

const _: () = {
    fn shape<'a>(it: &ArrayMut<'a>) -> [usize; 3] { ArrayMut::shape(it) }
    fn view<'s, 'a>(it: &'s ArrayMut<'a>) -> ArrayRef<'s> { ArrayMut::view(it) }
    fn view_mut<'s, 'a>(it: &'s mut ArrayMut<'a>) -> ArrayMut<'s> { ArrayMut::view_mut(it) }
    fn into_host_view<'a>(it: ArrayMut<'a>) -> Result<ndarray::ArrayViewMut3<'a, f32>> { ArrayMut::into_host_view(it) }
    fn from_cuda_address<'a>(device: &'a Device, address: u64, shape: [usize; 3]) -> Result<ArrayMut<'a>> { unsafe { ArrayMut::from_cuda_address(device, address, shape) } }
    fn traits<'a>(it: ArrayMut<'a>) -> impl Send + Sync + TryFrom<ndarray::ArrayBase<ndarray::ViewRepr<&'a mut f32>, ndarray::Dim<[usize; 3]>>> { it }
    fn traits2(it: ArrayMut<'_>) -> impl Debug { it }
};

const _: () = {
    fn shape<'a>(it: &ArrayRef<'a>) -> [usize; 3] { ArrayRef::shape(it) }
    fn as_host<'a>(it: &ArrayRef<'a>) -> Result<ndarray::ArrayView3<'a, f32>> { ArrayRef::as_host(it) }
    fn from_cuda_address<'a>(device: &'a Device, address: u64, shape: [usize; 3]) -> Result<ArrayRef<'a>> { unsafe { ArrayRef::from_cuda_address(device, address, shape) } }
    fn traits<'a>(it: ArrayRef<'a>) -> impl Send + Sync + Clone + Copy + TryFrom<ndarray::ArrayBase<ndarray::ViewRepr<&'a f32>, ndarray::Dim<[usize; 3]>>> { it }
    fn traits2(it: ArrayRef<'_>) -> impl Debug { it }
};

const _: () = {
    fn builder() -> DeviceBuilder { Device::builder() }
    fn auto() -> Result<Device> { Device::auto() }
    fn cpu() -> Result<Device> { Device::cpu() }
    fn cuda(ordinal: usize) -> Result<Device> { Device::cuda(ordinal) }
    fn is_gpu(it: &Device) -> bool { Device::is_gpu(it) }
    fn why_no_gpu<'s>(it: &'s Device) -> Option<&'s str> { Device::why_no_gpu(it) }
    fn available_memory(it: &Device) -> usize { Device::available_memory(it) }
    fn synchronize(it: &Device) -> Result<()> { Device::synchronize(it) }
    fn measure<T>(it: &Device, work: impl FnOnce() -> Result<T>) -> Result<(T, Timings)> { Device::measure(it, work) }
    fn copy(it: &Device, from: ArrayRef<'_>, to: ArrayMut<'_>) -> Result<()> { Device::copy(it, from, to) }
    fn on_cuda_stream<T>(it: &Device, stream: *mut std::ffi::c_void, work: impl FnOnce() -> Result<T>) -> Result<T> { unsafe { Device::on_cuda_stream(it, stream, work) } }
    fn traits(it: Device) -> impl Send + Sync + Clone + PartialEq + Display + Debug { it }
};

const _: () = {
    fn threads(it: DeviceBuilder, count: usize) -> DeviceBuilder { DeviceBuilder::threads(it, count) }
    fn memory_budget(it: DeviceBuilder, bytes: usize) -> DeviceBuilder { DeviceBuilder::memory_budget(it, bytes) }
    fn auto(it: &DeviceBuilder) -> Result<Device> { DeviceBuilder::auto(it) }
    fn cpu(it: &DeviceBuilder) -> Result<Device> { DeviceBuilder::cpu(it) }
    fn cuda(it: &DeviceBuilder, ordinal: usize) -> Result<Device> { DeviceBuilder::cuda(it, ordinal) }
    fn traits(it: DeviceBuilder) -> impl Send + Sync + Debug + Clone + Default { it }
};

const _: () = {
    fn variants(it: Error) {
        match it {
            Error::Geometry(field0) => drop::<(GeometryError,)>((field0,)),
            Error::Shape { array, expected, found, .. } => drop::<(String, [usize; 3], [usize; 3],)>((array, expected, found,)),
            Error::NotContiguous => {}
            Error::WrongDevice => {}
            Error::OutOfMemory { purpose, needed, available, .. } => drop::<(String, usize, usize,)>((purpose, needed, available,)),
            Error::Invalid(field0) => drop::<(String,)>((field0,)),
            Error::OutsideBeam => {}
            Error::Device(field0) => drop::<(String,)>((field0,)),
            Error::Cancelled => {}
            _ => {}
        }
    }
    fn traits(it: Error) -> impl Send + Sync + Debug + Clone + std::error::Error + Display + From<GeometryError> { it }
};

const _: () = {
    fn variants(it: Precision) {
        match it {
            Precision::Fast => {}
            Precision::Exact => {}
            _ => {}
        }
    }
    const _: &[Precision] = Precision::ALL;
    fn name(it: Precision) -> &'static str { Precision::name(it) }
    fn traits(it: Precision) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq + Eq + Display + FromStr { it }
};

const _: () = {
    fn alias(it: Result<u8>) -> std::result::Result<u8, Error> { it }
};

const _: () = {
    fn variants(it: Stage) {
        match it {
            Stage::Upload => {}
            Stage::Filter => {}
            Stage::Project => {}
            Stage::Backproject => {}
            Stage::Download => {}
            _ => {}
        }
    }
    fn traits(it: Stage) -> impl Send + Sync + Debug + Clone + Copy + PartialEq + Eq { it }
};

const _: () = {
    fn variants(it: Store) {
        match it {
            Store::Set => {}
            Store::Add => {}
        }
    }
    fn traits(it: Store) -> impl Send + Sync + Debug + Clone + Copy + PartialEq + Eq { it }
};

const _: () = {
    fn get(it: &Timings, stage: Stage) -> std::time::Duration { Timings::get(it, stage) }
    fn traits(it: Timings) -> impl Send + Sync + Debug + Clone + Default { it }
};

const _: () = {
    fn new(window: Window) -> Filter { Filter::new(window) }
    fn custom_window(window: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Filter { Filter::custom_window(window) }
    fn custom_response(response: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Filter { Filter::custom_response(response) }
    fn cutoff(it: Filter, share_of_nyquist: f64) -> Filter { Filter::cutoff(it, share_of_nyquist) }
    fn padding(it: Filter, padding: Padding) -> Filter { Filter::padding(it, padding) }
    fn traits(it: Filter) -> impl Send + Sync + Clone + Default + From<Window> + Debug { it }
};

const _: () = {
    fn variants(it: HalfAcquisition) {
        match it {
            HalfAcquisition::Auto => {}
            HalfAcquisition::On => {}
            HalfAcquisition::Off => {}
            _ => {}
        }
    }
    const _: &[HalfAcquisition] = HalfAcquisition::ALL;
    fn name(it: HalfAcquisition) -> &'static str { HalfAcquisition::name(it) }
    fn traits(it: HalfAcquisition) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq + Eq + Display + FromStr { it }
};

const _: () = {
    fn variants(it: Padding) {
        match it {
            Padding::Edge => {}
            Padding::Zero => {}
            _ => {}
        }
    }
    const _: &[Padding] = Padding::ALL;
    fn name(it: Padding) -> &'static str { Padding::name(it) }
    fn traits(it: Padding) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq + Eq + Display + FromStr { it }
};

const _: () = {
    fn variants(it: Window) {
        match it {
            Window::Ramp => {}
            Window::SheppLogan => {}
            Window::Cosine => {}
            Window::Hamming => {}
            Window::Hann => {}
            Window::Parzen => {}
            _ => {}
        }
    }
    const _: &[Window] = Window::ALL;
    fn name(it: Window) -> &'static str { Window::name(it) }
    fn traits(it: Window) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq + Eq + Display + FromStr { it }
    fn traits2(it: Filter) -> impl From<Window> { it }
};

const _: () = {
    fn new(kernel: GriddingKernel) -> Gridding { Gridding::new(kernel) }
    fn oversampling(it: Gridding, factor: f64) -> Gridding { Gridding::oversampling(it, factor) }
    fn width(it: Gridding, cells: usize) -> Gridding { Gridding::width(it, cells) }
    fn table_length(it: Gridding, entries: usize) -> Gridding { Gridding::table_length(it, entries) }
    fn traits(it: Gridding) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq + From<GriddingKernel> { it }
};

const _: () = {
    fn variants(it: GriddingKernel) {
        match it {
            GriddingKernel::KaiserBessel => {}
            GriddingKernel::HammingSinc => {}
            _ => {}
        }
    }
    const _: &[GriddingKernel] = GriddingKernel::ALL;
    fn name(it: GriddingKernel) -> &'static str { GriddingKernel::name(it) }
    fn traits(it: GriddingKernel) -> impl Send + Sync + Debug + Clone + Copy + Default + PartialEq + Eq + Display + FromStr { it }
    fn traits2(it: Gridding) -> impl From<GriddingKernel> { it }
};

const _: () = {
    fn degrees(degrees: f64) -> Angle { Angle::degrees(degrees) }
    fn radians(radians: f64) -> Angle { Angle::radians(radians) }
    fn evenly(count: usize, span: Angle) -> impl ExactSizeIterator<Item = Angle> + Clone { Angle::evenly(count, span) }
    fn to_degrees(it: Angle) -> f64 { Angle::to_degrees(it) }
    fn to_radians(it: Angle) -> f64 { Angle::to_radians(it) }
    fn traits(it: Angle) -> impl Send + Sync + Debug + Clone + Copy + Default { it }
};

const _: () = {
    fn variants(it: Beam) {
        match it {
            Beam::Parallel => {}
            Beam::Cone => {}
        }
    }
    fn traits(it: Beam) -> impl Send + Sync + Debug + Clone + Copy + PartialEq + Eq + Display { it }
};

const _: () = {
    fn source_to_axis(it: CircularScan, distance: f64) -> CircularScan { CircularScan::source_to_axis(it, distance) }
    fn source_to_detector(it: CircularScan, distance: f64) -> CircularScan { CircularScan::source_to_detector(it, distance) }
    fn center(it: CircularScan, column: f64) -> CircularScan { CircularScan::center(it, column) }
    fn central_row(it: CircularScan, row: f64) -> CircularScan { CircularScan::central_row(it, row) }
    fn detector_roll(it: CircularScan, roll: Angle) -> CircularScan { CircularScan::detector_roll(it, roll) }
    fn center_shifts(it: CircularScan, columns: impl IntoIterator<Item = f64>) -> CircularScan { CircularScan::center_shifts(it, columns) }
    fn rise_per_turn(it: CircularScan, distance: f64) -> CircularScan { CircularScan::rise_per_turn(it, distance) }
    fn tilt(it: CircularScan, tilt: Angle) -> CircularScan { CircularScan::tilt(it, tilt) }
    fn build(it: &CircularScan) -> std::result::Result<Scan, GeometryError> { CircularScan::build(it) }
    fn traits(it: CircularScan) -> impl Send + Sync + Debug + Clone { it }
};

const _: () = {
    fn new(rows: usize, columns: usize) -> Detector { Detector::new(rows, columns) }
    fn pixel_size(it: Detector, size: f64) -> Detector { Detector::pixel_size(it, size) }
    fn pixel_sizes(it: Detector, row_and_column: [f64; 2]) -> Detector { Detector::pixel_sizes(it, row_and_column) }
    fn traits(it: Detector) -> impl Send + Sync + Debug + Clone + Copy + PartialEq { it }
};

const _: () = {
    fn new(center_xyz: [f64; 3], half_axes_xyz: [f64; 3], attenuation: f64) -> std::result::Result<Ellipsoid, GeometryError> { Ellipsoid::new(center_xyz, half_axes_xyz, attenuation) }
    fn ball(center_xyz: [f64; 3], radius: f64, attenuation: f64) -> std::result::Result<Ellipsoid, GeometryError> { Ellipsoid::ball(center_xyz, radius, attenuation) }
    fn turned(it: Ellipsoid, euler_zyz: [Angle; 3]) -> std::result::Result<Ellipsoid, GeometryError> { Ellipsoid::turned(it, euler_zyz) }
    fn traits(it: Ellipsoid) -> impl Send + Sync + Debug + Clone + Copy + PartialEq { it }
};

const _: () = {
    fn field<'s>(it: &'s GeometryError) -> &'s str { GeometryError::field(it) }
    fn traits(it: GeometryError) -> impl Send + Sync + Debug + Clone + PartialEq + std::error::Error + Display { it }
};

const _: () = {
    fn new(shape: [usize; 3], voxel_size: [f64; 3]) -> std::result::Result<Grid, GeometryError> { Grid::new(shape, voxel_size) }
    fn with_center_xyz(it: Grid, center_xyz: [f64; 3]) -> std::result::Result<Grid, GeometryError> { Grid::with_center_xyz(it, center_xyz) }
    fn region(it: &Grid, ranges: [Range<usize>; 3]) -> std::result::Result<Grid, GeometryError> { Grid::region(it, ranges) }
    fn slices(it: &Grid, slices: Range<usize>) -> std::result::Result<Grid, GeometryError> { Grid::slices(it, slices) }
    fn shape(it: &Grid) -> [usize; 3] { Grid::shape(it) }
    fn voxel_size(it: &Grid) -> [f64; 3] { Grid::voxel_size(it) }
    fn center_xyz(it: &Grid) -> [f64; 3] { Grid::center_xyz(it) }
    fn position_xyz(it: &Grid, index: [usize; 3]) -> [f64; 3] { Grid::position_xyz(it, index) }
    fn traits(it: Grid) -> impl Send + Sync + Debug + Clone + Copy + PartialEq { it }
};

const _: () = {
    const _: usize = MAX_SIDE;
};

const _: () = {
    const _: usize = MAX_VIEWS;
};

const _: () = {
    fn new(ellipsoids: impl IntoIterator<Item = Ellipsoid>) -> Phantom { Phantom::new(ellipsoids) }
    fn shepp_logan(radius: f64) -> std::result::Result<Phantom, GeometryError> { Phantom::shepp_logan(radius) }
    fn project(it: &Phantom, scan: &Scan) -> std::result::Result<ndarray::Array3<f32>, GeometryError> { Phantom::project(it, scan) }
    fn sample(it: &Phantom, grid: &Grid) -> std::result::Result<ndarray::Array3<f32>, GeometryError> { Phantom::sample(it, grid) }
    fn traits(it: Phantom) -> impl Send + Sync + Debug + Clone + Default + PartialEq { it }
};

const _: () = {
    fn from_matrices(detector_shape: [usize; 2], matrices: impl IntoIterator<Item = [[f64; 4]; 3]>) -> std::result::Result<Scan, GeometryError> { Scan::from_matrices(detector_shape, matrices) }
    fn matrices(it: &Scan) -> impl ExactSizeIterator<Item = [[f64; 4]; 3]> { Scan::matrices(it) }
    fn parallel(detector: Detector, angles: impl IntoIterator<Item = Angle>) -> CircularScan { Scan::parallel(detector, angles) }
    fn cone(detector: Detector, angles: impl IntoIterator<Item = Angle>) -> CircularScan { Scan::cone(detector, angles) }
    fn tigre(detector: Detector, angles: impl IntoIterator<Item = [Angle; 3]>) -> TigreScan { Scan::tigre(detector, angles) }
    fn from_vectors(beam: Beam, detector_shape: [usize; 2], vectors: impl IntoIterator<Item = [f64; 12]>) -> std::result::Result<Scan, GeometryError> { Scan::from_vectors(beam, detector_shape, vectors) }
    fn beam(it: &Scan) -> Beam { Scan::beam(it) }
    fn shape(it: &Scan) -> [usize; 3] { Scan::shape(it) }
    fn vectors(it: &Scan) -> impl ExactSizeIterator<Item = [f64; 12]> { Scan::vectors(it) }
    fn select(it: &Scan, views: impl IntoIterator<Item = usize>) -> std::result::Result<Scan, GeometryError> { Scan::select(it, views) }
    fn warnings<'s>(it: &'s Scan) -> &'s [Warning] { Scan::warnings(it) }
    fn default_grid(it: &Scan) -> Grid { Scan::default_grid(it) }
    fn traits(it: Scan) -> impl Send + Sync + Debug + Clone + PartialEq { it }
};

const _: () = {
    fn source_to_axis(it: TigreScan, distances: impl IntoIterator<Item = f64>) -> TigreScan { TigreScan::source_to_axis(it, distances) }
    fn source_to_detector(it: TigreScan, distances: impl IntoIterator<Item = f64>) -> TigreScan { TigreScan::source_to_detector(it, distances) }
    fn origin_offset_xyz(it: TigreScan, offsets: impl IntoIterator<Item = [f64; 3]>) -> TigreScan { TigreScan::origin_offset_xyz(it, offsets) }
    fn detector_offset_uv(it: TigreScan, offsets: impl IntoIterator<Item = [f64; 2]>) -> TigreScan { TigreScan::detector_offset_uv(it, offsets) }
    fn detector_rotation(it: TigreScan, roll_pitch_yaw: impl IntoIterator<Item = [Angle; 3]>) -> TigreScan { TigreScan::detector_rotation(it, roll_pitch_yaw) }
    fn center_of_rotation(it: TigreScan, shifts: impl IntoIterator<Item = f64>) -> TigreScan { TigreScan::center_of_rotation(it, shifts) }
    fn build(it: &TigreScan) -> std::result::Result<Scan, GeometryError> { TigreScan::build(it) }
    fn traits(it: TigreScan) -> impl Send + Sync + Debug + Clone { it }
};

const _: () = {
    fn variants(it: Warning) {
        match it {
            Warning::AnglesLookLikeDegrees { span_radians, .. } => drop::<(f64,)>((span_radians,)),
            Warning::AnglesLookLikeRadians { span_degrees, .. } => drop::<(f64,)>((span_degrees,)),
            Warning::AxisOffDetector { columns, .. } => drop::<(usize,)>((columns,)),
            Warning::ShortArc { covered_degrees, needed_degrees, .. } => drop::<(f64, f64,)>((covered_degrees, needed_degrees,)),
            Warning::GapInAngles { gap_degrees, .. } => drop::<(f64,)>((gap_degrees,)),
            Warning::TiltedRays { tilt_degrees, .. } => drop::<(f64,)>((tilt_degrees,)),
            _ => {}
        }
    }
    fn traits(it: Warning) -> impl Send + Sync + Debug + Clone + PartialEq + Display { it }
};

const _: () = {
    fn new(device: &Device, scan: &Scan, grid: &Grid) -> Result<Projector> { Projector::new(device, scan, grid) }
    fn builder(device: &Device, scan: &Scan, grid: &Grid) -> ProjectorBuilder { Projector::builder(device, scan, grid) }
    fn select(it: &Projector, views: impl IntoIterator<Item = usize>) -> Result<Projector> { Projector::select(it, views) }
    fn device<'s>(it: &'s Projector) -> &'s Device { Projector::device(it) }
    fn scan<'s>(it: &'s Projector) -> &'s Scan { Projector::scan(it) }
    fn grid<'s>(it: &'s Projector) -> &'s Grid { Projector::grid(it) }
    fn project(it: &Projector, volume: ndarray::ArrayView3<'_, f32>) -> Result<ndarray::Array3<f32>> { Projector::project(it, volume) }
    fn project_into(it: &Projector, volume: ArrayRef<'_>, projections: ArrayMut<'_>, store: Store) -> Result<()> { Projector::project_into(it, volume, projections, store) }
    fn adjoint(it: &Projector, projections: ndarray::ArrayView3<'_, f32>) -> Result<ndarray::Array3<f32>> { Projector::adjoint(it, projections) }
    fn adjoint_into(it: &Projector, projections: ArrayRef<'_>, volume: ArrayMut<'_>, store: Store) -> Result<()> { Projector::adjoint_into(it, projections, volume, store) }
    fn backproject(it: &Projector, projections: ndarray::ArrayView3<'_, f32>) -> Result<ndarray::Array3<f32>> { Projector::backproject(it, projections) }
    fn backproject_into(it: &Projector, projections: ArrayRef<'_>, volume: ArrayMut<'_>, store: Store) -> Result<()> { Projector::backproject_into(it, projections, volume, store) }
    fn squared_row_norms_into(it: &Projector, sums: ArrayMut<'_>) -> Result<()> { Projector::squared_row_norms_into(it, sums) }
    fn traits(it: Projector) -> impl Send + Sync + Clone + Debug { it }
};

const _: () = {
    fn precision(it: ProjectorBuilder, precision: Precision) -> ProjectorBuilder { ProjectorBuilder::precision(it, precision) }
    fn detector_supersampling(it: ProjectorBuilder, n: usize) -> ProjectorBuilder { ProjectorBuilder::detector_supersampling(it, n) }
    fn voxel_supersampling(it: ProjectorBuilder, n: usize) -> ProjectorBuilder { ProjectorBuilder::voxel_supersampling(it, n) }
    fn scale(it: ProjectorBuilder, scale: f32) -> ProjectorBuilder { ProjectorBuilder::scale(it, scale) }
    fn build(it: &ProjectorBuilder) -> Result<Projector> { ProjectorBuilder::build(it) }
    fn traits(it: ProjectorBuilder) -> impl Send + Sync + Debug + Clone { it }
};
