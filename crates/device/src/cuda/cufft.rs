//! Finds cuFFT when a transform is first planned, and plans with it.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Buffer, Gpu, Pointer, Stream};
use crate::{Error, Result, lock};

type Status = c_int;
type Handle = c_int;
/// `cufftMakePlanMany`.
type MakePlan = unsafe extern "C" fn(
    Handle,
    c_int,
    *mut c_int,
    *mut c_int,
    c_int,
    c_int,
    *mut c_int,
    c_int,
    c_int,
    Kind,
    c_int,
    *mut usize,
) -> Status;

/// `cufftType`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) enum Kind {
    Complex = 0x29,
    FromReal = 0x2a,
    ToReal = 0x2c,
}

pub(super) struct Cufft {
    create: unsafe extern "C" fn(*mut Handle) -> Status,
    destroy: unsafe extern "C" fn(Handle) -> Status,
    set_auto_allocation: unsafe extern "C" fn(Handle, c_int) -> Status,
    make_plan: MakePlan,
    set_work_area: unsafe extern "C" fn(Handle, u64) -> Status,
    set_stream: unsafe extern "C" fn(Handle, *mut c_void) -> Status,
    complex: unsafe extern "C" fn(Handle, u64, u64, c_int) -> Status,
    from_real: unsafe extern "C" fn(Handle, u64, u64) -> Status,
    to_real: unsafe extern "C" fn(Handle, u64, u64) -> Status,
    _library: libloading::Library,
}

static FOUND: OnceLock<Option<Cufft>> = OnceLock::new();
static PACKAGE_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Names the folders of Python's packages, in which pip may have put cuFFT.
pub fn look_for_cufft_in(folders: impl IntoIterator<Item = PathBuf>) {
    *lock(&PACKAGE_FOLDERS) = folders.into_iter().collect();
}

/// Whether a transform has had to do without it.
pub fn has_missed_cufft() -> bool {
    FOUND.get().is_some_and(Option::is_none)
}

/// The packages of the Python environment at `root`.
fn site_packages(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let versions = root.join("lib").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    versions.chain([root.join("Lib")]).map(|folder| folder.join("site-packages")).filter(|folder| folder.is_dir())
}

/// The files to try, best first, for a driver of this CUDA version. cuFFT's own version is one less than its CUDA's.
fn candidates(cuda_major: i32, package_folders: &[PathBuf]) -> Vec<PathBuf> {
    const OLDEST: i32 = 10;
    let binaries = if cfg!(windows) { "bin" } else { "lib" };
    let mut files = Vec::new();
    for major in (OLDEST..cuda_major).rev() {
        let name = if cfg!(windows) { format!("cufft64_{major}.dll") } else { format!("libcufft.so.{major}") };
        files.push(PathBuf::from(&name));
        for package in [format!("cu{}", major + 1), "cufft".into()] {
            let in_folder = |folder: &PathBuf| folder.join("nvidia").join(&package).join(binaries).join(&name);
            files.extend(package_folders.iter().map(in_folder).filter(|file| file.is_file()));
        }
    }
    files
}

impl Cufft {
    pub(super) fn find(gpu: &Gpu) -> Option<&'static Self> {
        let search = || {
            let mut folders = lock(&PACKAGE_FOLDERS).clone();
            let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os);
            folders.extend(environments.flat_map(|root| site_packages(root.as_ref())));
            let found = candidates(gpu.context.cuda_major, &folders).iter().find_map(|file| Self::load(file).ok());
            if found.is_none() {
                tracing::warn!("found no cuFFT that the driver can run, so Fourier transforms on the GPU are slower");
            }
            found
        };
        gpu.card.may_use_cufft.then(|| FOUND.get_or_init(search).as_ref()).flatten()
    }

    fn load(file: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: loading NVIDIA's own library is sound, these are its documented signatures, and it stays loaded.
        unsafe {
            let library = libloading::Library::new(file)?;
            let found = Self {
                create: *library.get("cufftCreate")?,
                destroy: *library.get("cufftDestroy")?,
                set_auto_allocation: *library.get("cufftSetAutoAllocation")?,
                make_plan: *library.get("cufftMakePlanMany")?,
                set_work_area: *library.get("cufftSetWorkArea")?,
                set_stream: *library.get("cufftSetStream")?,
                complex: *library.get("cufftExecC2C")?,
                from_real: *library.get("cufftExecR2C")?,
                to_real: *library.get("cufftExecC2R")?,
                _library: library,
            };
            tracing::debug!(?file, "loaded cuFFT");
            Ok(found)
        }
    }

    /// The work area is ours rather than cuFFT's, so that the budget counts it.
    pub(super) fn plan(&'static self, gpu: &Gpu, kind: Kind, shape: &[usize], batch: usize) -> Result<Plan> {
        gpu.context.bind()?;
        let (mut handle, mut work_bytes, count) = (0, 0, batch as c_int);
        let mut shape: Vec<c_int> = shape.iter().map(|&side| side as c_int).collect();
        let (rank, shape) = (shape.len() as c_int, shape.as_mut_ptr());
        // SAFETY: each call writes only to the locals that it is given; the plan keeps its stream and work area alive.
        unsafe {
            check((self.create)(&mut handle))?;
            let mut plan = Plan { library: self, kind, handle, stream: gpu.compute.clone(), work_area: None };
            check((self.set_auto_allocation)(handle, 0))?;
            let work = &mut work_bytes;
            check((self.make_plan)(handle, rank, shape, null_mut(), 1, 0, null_mut(), 1, 0, kind, count, work))?;
            let work_area = plan.work_area.insert(gpu.zeros("cuFFT's work area", work_bytes)?);
            check((self.set_work_area)(handle, work_area.pointer().0))?;
            check((self.set_stream)(handle, gpu.compute.handle.cast()))?;
            Ok(plan)
        }
    }
}

pub(super) struct Plan {
    library: &'static Cufft,
    kind: Kind,
    handle: Handle,
    stream: Arc<Stream>,
    work_area: Option<Buffer<u8>>,
}

impl Plan {
    /// Queues the transform. Only a complex one takes `sign`.
    ///
    /// # Safety
    /// Both must be live buffers of the types and sizes that the plan was made for.
    pub(super) unsafe fn run<From, To>(&self, from: Pointer<From>, to: Pointer<To>, sign: i32) -> Result<()> {
        self.stream.context.bind()?;
        // SAFETY: the caller's promise.
        check(unsafe {
            match self.kind {
                Kind::Complex => (self.library.complex)(self.handle, from.0, to.0, sign),
                Kind::FromReal => (self.library.from_real)(self.handle, from.0, to.0),
                Kind::ToReal => (self.library.to_real)(self.handle, from.0, to.0),
            }
        })
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: the plan is ours, and no transform is still running.
        self.stream.context.release_when_idle(|| unsafe { (self.library.destroy)(self.handle) });
    }
}

fn check(status: Status) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::Device(format!("cuFFT failed with cufftResult {status}"))) }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn pips_copies_are_found_and_one_too_new_for_the_driver_is_passed_over() {
        let root = tempfile::tempdir().unwrap();
        let packages = root.path().join("lib/python3.12/site-packages");
        let [new, old] = ["cu13/lib/libcufft.so.12", "cufft/lib/libcufft.so.11"].map(|name| {
            let file = packages.join("nvidia").join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(&file, "").unwrap();
            file
        });
        let folders: Vec<_> = site_packages(root.path()).collect();
        let for_cuda_12 = ["libcufft.so.11".into(), old, "libcufft.so.10".into()];
        assert_eq!(candidates(12, &folders), for_cuda_12);
        assert_eq!(candidates(13, &folders), [&["libcufft.so.12".into(), new][..], &for_cuda_12].concat());
    }
}
