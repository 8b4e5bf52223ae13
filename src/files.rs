//! Replacing a file so that it appears whole or not at all, and no draft of it stays behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

const DRAFT: &str = ".part";

/// The file that `path` leads to through any links. It need not exist.
fn followed(path: &Path) -> PathBuf {
    let target = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), target).take(40).last().unwrap_or_default()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes beside the file, then renames. A link to the file stays a link, and the file keeps its permissions.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = followed(path);
    let folder = folder_of(&path);
    fs::create_dir_all(folder)?;
    let fill = |mut file: &File| {
        // The lock tells `sweep` that the writer lives. Without locks, it sweeps nothing.
        let _ = file.lock();
        file.write_all(bytes)?;
        fs::metadata(&path).ok().map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        file.sync_data()
    };
    let replace = || {
        let draft = unnamed_draft(folder, fill).map_or_else(|| named_draft(folder, fill), Ok)?;
        draft.persist(&path).map(drop).map_err(|error| error.error)
    };
    // A named draft can be swept in the moment before it is locked.
    replace().or_else(|error| if error.kind() == io::ErrorKind::NotFound { replace() } else { Err(error) })
}

fn draft_in(folder: &Path, make: impl FnMut(&Path) -> io::Result<File>) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".").suffix(DRAFT).make_in(folder, make)
}

fn named_draft(folder: &Path, fill: impl Fn(&File) -> io::Result<()>) -> io::Result<NamedTempFile> {
    let draft = draft_in(folder, |path| File::create_new(path))?;
    fill(draft.as_file()).map(|()| draft)
}

/// A draft that gets its name only once it is written, so that a kill before then leaves nothing.
#[cfg(target_os = "linux")]
fn unnamed_draft(folder: &Path, fill: impl Fn(&File) -> io::Result<()>) -> Option<NamedTempFile> {
    use std::ffi::CString;
    use std::os::fd::AsRawFd;
    use std::os::unix::{ffi::OsStrExt, fs::OpenOptionsExt};

    let file = File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
    fill(&file).ok()?;
    let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
    let link = |name: &Path| {
        let (here, to) = (libc::AT_FDCWD, CString::new(name.as_os_str().as_bytes())?);
        // SAFETY: both strings end in a zero, and outlive the call.
        let status = unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) };
        if status == 0 { file.try_clone() } else { Err(io::Error::last_os_error()) }
    };
    draft_in(folder, link).ok()
}

#[cfg(not(target_os = "linux"))]
fn unnamed_draft(_: &Path, _: impl Fn(&File) -> io::Result<()>) -> Option<NamedTempFile> {
    None
}

/// Removes the drafts in a folder whose writers were killed.
pub(crate) fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.')
            && name.ends_with(DRAFT)
            && File::open(entry.path()).is_ok_and(|draft| draft.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Keeps others who also ask from changing the file until the result is dropped.
///
/// The file itself gets replaced, so the lock is on its folder. Where a folder cannot be locked, there is none.
pub(crate) fn lock(path: &Path) -> Option<File> {
    let path = followed(path);
    fs::create_dir_all(folder_of(&path)).ok()?;
    File::open(folder_of(&path)).ok().filter(|folder| folder.lock().is_ok())
}

/// FNV-1a. What is stored must not change with the standard library's hasher.
pub(crate) fn digest(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
