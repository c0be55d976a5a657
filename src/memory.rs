//! Refusing an array that the machine cannot hold, before it is filled.

use sysinfo::{MemoryRefreshKind, System};

use crate::error::{Result, ensure};

/// Smaller arrays are not worth asking the system about.
const SMALL: usize = 1 << 28;

/// Fails unless this many more `f64` values fit in memory.
pub(crate) fn check(values: usize) -> Result<()> {
    let bytes = values.saturating_mul(size_of::<f64>());
    if bytes < SMALL {
        return Ok(());
    }
    let Ok(mut system) = System::new() else { return Ok(()) };
    system.refresh_memory_specifics(MemoryRefreshKind::everything());
    // A container's or a batch job's limit. Its cached files give way, so only its programs count.
    let allowed =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let free = Some(system.available_memory() + system.free_swap()).filter(|&free| free > 0);
    let is_free = allowed.into_iter().chain(free).all(|free| bytes as u64 <= free);
    // The allocator knows any limit on the address space.
    let mut probe = Vec::<u8>::new();
    let is_granted = is_free && probe.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(&mut probe);
    ensure!(
        is_granted,
        "the job needs {:.1} GB of memory, which is more than is free",
        bytes as f64 / 1e9
    );
    Ok(())
}

/// Makes room for more values in a vector that grows as a file is read.
pub(crate) fn reserve(values: &mut Vec<f64>, more: usize) -> Result<()> {
    if values.capacity() - values.len() < more {
        check(values.len() + more)?;
        let size = (values.len() + more) as f64 * 8e-9;
        ensure!(
            values.try_reserve(more).is_ok(),
            "it needs more memory than is free, past {size:.1} GB"
        );
    }
    Ok(())
}
