//! What `/proc` says of a worker's processes. Without `/proc` there are none, and no limit.

use std::fs::{read_dir, read_to_string};

use libc::pid_t;

/// The resident bytes that a worker may hold, unless its command says otherwise.
pub(super) fn default_limit() -> Result<u64, String> {
    const VARIABLE: &str = "OPDIFF_WORKER_MEMORY_MB";
    let Some(text) = std::env::var_os(VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(installed().map_or(u64::MAX, |bytes| bytes / 3));
    };
    match text.to_str().and_then(|text| text.trim().parse::<u64>().ok()) {
        Some(0) => Ok(u64::MAX),
        Some(megabytes) => Ok(megabytes.saturating_mul(1 << 20)),
        None => Err(format!("{VARIABLE} must be a whole number of MiB, or 0 for no limit, not {text:?}")),
    }
}

/// The memory of the machine, or of the container if that has less.
fn installed() -> Option<u64> {
    let meminfo = read_to_string("/proc/meminfo").ok()?;
    let kilobytes: u64 = meminfo.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .into_iter()
        .filter_map(|path| read_to_string(path).ok()?.trim().parse().ok())
        .chain([kilobytes << 10])
        .min()
}

/// The processes of `group`, and those of their descendants that have left it, as `timeout` does.
pub(super) fn members(group: pid_t, worker: Option<pid_t>) -> Vec<pid_t> {
    let describe = |entry: std::fs::DirEntry| {
        let id: pid_t = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // After the name, which may hold anything, come the state, the parent and the group.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1).map(str::parse::<pid_t>);
        Some((id, fields.next()?.ok()?, fields.next()?.ok()?))
    };
    let mut others: Vec<_> = read_dir("/proc").into_iter().flatten().flatten().filter_map(describe).collect();
    let mut members = Vec::new();
    loop {
        let belongs = |&mut (id, parent, of): &mut _| of == group || Some(id) == worker || members.contains(&parent);
        let found: Vec<pid_t> = others.extract_if(.., belongs).map(|(id, ..)| id).collect();
        if found.is_empty() {
            return members;
        }
        members.extend(found);
    }
}

/// The resident bytes of these processes.
pub(super) fn resident(processes: &[pid_t]) -> u64 {
    let pages = |id| read_to_string(format!("/proc/{id}/statm")).ok()?.split_whitespace().nth(1)?.parse::<u64>().ok();
    // SAFETY: sysconf only reads a number.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    processes.iter().filter_map(pages).sum::<u64>() * u64::try_from(page).unwrap_or(4096)
}
