//! How much host memory the process may still take.

use std::fs::read_to_string;
use std::path::Path;

/// Whether memory that the system would have to swap for counts as free.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "yes and no")]
pub enum Swap {
    Counts,
    IsLeftOut,
}

/// The least that the system, the control groups and the process's own limits leave; `None` if none of them says.
pub fn free_host_memory(swap: Swap) -> Option<usize> {
    let system = |key| kibibytes("/proc/meminfo", key);
    let swap = system("SwapFree:").filter(|_| swap == Swap::Counts).unwrap_or(0);
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let in_groups = room_in_groups(Path::new("/sys/fs/cgroup"), &groups);
    [system("MemAvailable:").map(|free| free + swap), in_groups, room_in_limits()].into_iter().flatten().min()
}

/// The soft limits of `ulimit -v` and `ulimit -d`, each with the name of what it limits in the process's status.
fn limits() -> impl Iterator<Item = (usize, &'static str)> {
    let limited = [("Max address space", "VmSize:"), ("Max data size", "VmData:")];
    limited.into_iter().filter_map(|(name, usage)| Some((field(Path::new("/proc/self/limits"), name)?, usage)))
}

fn room_in_limits() -> Option<usize> {
    limits().filter_map(|(limit, usage)| Some(limit.saturating_sub(kibibytes("/proc/self/status", usage)?))).min()
}

/// What a new thread takes of [`free_host_memory`] beyond what it touches: its whole stack, if `ulimit` counts that.
pub fn reserved_per_thread() -> usize {
    const STACK: usize = 2 << 20;
    if limits().next().is_some() { STACK } else { 0 }
}

/// glibc reserves 64 MiB of addresses for each thread's heap, which under `ulimit -v` soon leaves none for arrays.
pub(crate) fn spare_address_space() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if limits().any(|(_, usage)| usage == "VmSize:") {
        // SAFETY: it only changes which heap a later allocation comes from.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Hands back to the system what the allocator would otherwise keep resident for later.
pub fn return_freed_memory() {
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

fn kibibytes(path: &str, key: &str) -> Option<usize> {
    field(Path::new(path), key).map(|count| count.saturating_mul(1024))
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
