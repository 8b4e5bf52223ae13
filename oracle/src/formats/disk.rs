//! The bytes or the text of a file, or why there are none.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::{json, kinds};
use crate::MAX_BYTES;

/// A file that cannot be used, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {cause}", path.display())]
#[non_exhaustive]
pub struct BadFile {
    /// The file.
    pub path: PathBuf,
    /// The cause, in words.
    pub cause: String,
}

impl BadFile {
    /// This file, for this cause.
    pub fn new(path: impl Into<PathBuf>, cause: impl std::fmt::Display) -> Self {
        Self { path: path.into(), cause: cause.to_string() }
    }
}

/// The bytes of a file.
///
/// # Errors
/// If it cannot be read, or is over the limit of 1 GiB.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, BadFile> {
    let too_large = || BadFile::new(path, "it is over the limit of 1 GiB");
    let file = std::fs::File::open(path).map_err(|error| BadFile::new(path, error))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > MAX_BYTES as u64) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| BadFile::new(path, error))?;
    if bytes.len() > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// The text of a file as people save it: UTF-8 or UTF-16, with or without a byte order mark or a Markdown fence.
///
/// # Errors
/// If it cannot be read, is not text, or is over the limit of 1 GiB.
pub fn read_text(path: &Path) -> Result<String, BadFile> {
    let bytes = read_bytes(path)?;
    let text = json::decode(&bytes).map_err(|cause| {
        BadFile::new(path, kinds::by_content(&bytes).map_or(cause, |kind| format!("it is {kind}, not text")))
    })?;
    Ok(json::unfenced(&text).to_owned())
}
