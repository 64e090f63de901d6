//! What the machine has to spare.

use std::fs::read_to_string;
use std::path::Path;

/// The memory that can be used without swapping or passing a control group's limit.
pub(crate) fn free_memory() -> usize {
    /// For systems that do not say.
    const ASSUMED: usize = 4 << 30;
    let system = field(Path::new("/proc/meminfo"), "MemAvailable:").map_or(ASSUMED, |kibibytes| kibibytes << 10);
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    room_in_groups(Path::new("/sys/fs/cgroup"), &groups).map_or(system, |room| room.min(system))
}

/// Hands back to the system what the allocator would otherwise keep resident for later.
pub(crate) fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that has been freed.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The least room in the process's groups and their ancestors. Cached files count as room, since they give way.
fn room_in_groups(mount: &Path, groups: &str) -> Option<usize> {
    let rooms = groups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (root, [limit, usage, prefix]) = match controllers {
            "" => (mount.to_owned(), ["memory.max", "memory.current", ""]),
            "memory" => (mount.join("memory"), ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_"]),
            _ => return None,
        };
        let room = |group: &Path| {
            let folder = root.join(group);
            let stat = |name: &str| field(&folder.join("memory.stat"), &format!("{prefix}{name} ")).unwrap_or(0);
            let used = field(&folder.join(usage), "")?.saturating_sub(stat("active_file") + stat("inactive_file"));
            Some(field(&folder.join(limit), "")?.saturating_sub(used))
        };
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(room).min()
    });
    rooms.min()
}

/// The number that follows `key` at the start of a line.
fn field(path: &Path, key: &str) -> Option<usize> {
    read_to_string(path).ok()?.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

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

/// Lets other threads go before this one. Only Linux has a priority for each thread.
pub(crate) fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    // SAFETY: it touches no memory, and a refusal changes nothing.
    unsafe {
        libc::nice(10);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_ancestor_limits_a_group_of_either_version() {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("job/memory.max", "1000"),
            ("job/memory.current", "700"),
            ("job/memory.stat", "anon 400\nactive_file 100\ninactive_file 200"),
            ("job/step/memory.max", "max"),
            ("job/step/memory.current", "5"),
            ("memory/memory.limit_in_bytes", "90"),
            ("memory/memory.usage_in_bytes", "20"),
        ] {
            let path = mount.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        assert_eq!(room_in_groups(mount.path(), "0::/job/step"), Some(600));
        assert_eq!(room_in_groups(mount.path(), "3:cpu:/job\n4:memory:/container"), Some(70));
        assert_eq!(room_in_groups(mount.path(), "0::/"), None);
    }
}
