//! What the disk has to spare.

use std::path::Path;

/// The bytes that may still be written in a folder, if the system says.
#[cfg(unix)]
#[doc(hidden)]
pub fn free_disk(folder: &Path) -> Option<usize> {
    let name = std::ffi::CString::new(folder.as_os_str().as_encoded_bytes()).ok()?;
    let mut facts = std::mem::MaybeUninit::<libc::statvfs>::uninit();
    // SAFETY: the name ends in a zero byte, and the call fills `facts` when it succeeds.
    let facts = unsafe { (libc::statvfs(name.as_ptr(), facts.as_mut_ptr()) == 0).then(|| facts.assume_init()) }?;
    // A file system with no blocks at all does not keep count.
    (facts.f_blocks > 0).then(|| (facts.f_bavail as usize).saturating_mul(facts.f_frsize as usize))
}

#[cfg(not(unix))]
#[doc(hidden)]
pub fn free_disk(_: &Path) -> Option<usize> {
    None
}

/// The blocks that a file or a folder takes. A file that has only been given its length takes few.
#[cfg(unix)]
pub(crate) fn disk_used(path: &Path) -> usize {
    let own = path.symlink_metadata().map_or(0, |facts| 512 * std::os::unix::fs::MetadataExt::blocks(&facts) as usize);
    let entries = (!path.is_symlink()).then(|| path.read_dir().ok()).flatten();
    own + entries.into_iter().flatten().flatten().map(|entry| disk_used(&entry.path())).sum::<usize>()
}

#[cfg(not(unix))]
pub(crate) fn disk_used(_: &Path) -> usize {
    0
}
