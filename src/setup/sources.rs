//! The sources that the command carries; `build.rs` lists them.

use std::path::Path;

use super::cache;

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// The text of the file at this path in the project.
pub(super) fn text(path: &str) -> Result<&'static str, String> {
    let file = FILES.iter().find(|(name, _)| *name == path);
    file.map(|(_, text)| *text).ok_or_else(|| format!("this opdiff was built without {path}"))
}

/// Writes the files under the project's `folder` into `to`.
pub(super) fn unpack(folder: &str, to: &Path) -> Result<(), String> {
    let mut inside = FILES.iter().filter_map(|(name, text)| Some((Path::new(name).strip_prefix(folder).ok()?, text)));
    inside.try_for_each(|(name, text)| cache::write(&to.join(name), text.as_bytes(), None))
}
