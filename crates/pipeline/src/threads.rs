//! The threads that a job starts beside those of its devices.

use radonite_device::host::reserved_per_thread;

/// What a thread takes before it allocates: the stack that it touches, and its share of the allocator's heaps.
pub(crate) fn bytes_per_thread() -> usize {
    (256 << 10) + reserved_per_thread()
}

/// Gives each item a thread of its own, and waits for all. The error is that of the first item to have one.
pub(crate) fn on_own_threads<T: Send, E: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T) -> std::result::Result<(), E> + Sync,
) -> std::result::Result<(), E> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.map(|item| scope.spawn(|| work(item))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Lets other threads go before this one. Only Linux has a priority for each thread.
pub(crate) fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    // SAFETY: it touches no memory, and a refusal changes nothing.
    unsafe {
        libc::nice(10);
    }
}
