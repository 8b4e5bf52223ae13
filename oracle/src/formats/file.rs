//! Reading and writing case files.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::{CaseFile, Expect, Source, json, kinds, read, write};
use crate::{Arithmetic, Case, Judge, MAX_BYTES};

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

fn parse(text: &str, source: &mut Source) -> Result<CaseFile, String> {
    let file = read::file(&json::quote_nonfinite(text.trim_start_matches('\u{feff}')), source)?;
    let over_limit = |case: &Case| case.specs().err().filter(|invalid| invalid.over_limit);
    let over = file.before.iter().chain([&file.case]).find_map(over_limit);
    over.map_or(Ok(file), |over| Err(over.message))
}

impl CaseFile {
    /// A file that holds `case` and what the reference says of it.
    pub fn with_expectation(case: Case) -> Self {
        let expect = Judge::new(&case, &Arithmetic::default()).answer().map_or(Expect::Invalid, Expect::Answer);
        Self { expect: Some(expect), ..Self::new(case) }
    }

    /// Reads a case file. The case in it may still be invalid.
    ///
    /// # Errors
    /// If the file is unreadable, malformed or over a limit.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, BadFile> {
        Self::read_with_warnings(path.as_ref()).map(|(file, _)| file)
    }

    /// The same, with what its writer should be told, such as the fields that were ignored.
    #[doc(hidden)]
    pub fn read_with_warnings(path: &Path) -> Result<(Self, Vec<String>), BadFile> {
        let (bytes, mut source) = (read_bytes(path)?, Source::File { folder: path.parent(), warnings: Vec::new() });
        let file =
            json::decode(&bytes).and_then(|text| parse(json::unfenced(&text), &mut source)).map_err(|cause| {
                let kind = kinds::other_than_case(path, &bytes);
                BadFile::new(path, kind.map_or(cause, |kind| format!("it is {kind}, not a case file in JSON")))
            })?;
        Ok((file, if let Source::File { warnings, .. } = source { warnings } else { Vec::new() }))
    }
}

impl std::str::FromStr for CaseFile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text, &mut Source::File { folder: None, warnings: Vec::new() })
    }
}

/// The text of the file.
impl std::fmt::Display for CaseFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&write::file(self))
    }
}

/// For `serde_json`, as an object inside another document.
impl serde::Serialize for CaseFile {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        // A line break in JSON text lies between tokens, so the lines can be joined.
        let line: Vec<String> = self.to_string().lines().map(|line| line.trim().to_owned()).collect();
        serde_json::value::RawValue::from_string(line.join(" ")).map_err(serde::ser::Error::custom)?.serialize(out)
    }
}

impl<'de> serde::Deserialize<'de> for CaseFile {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Box::<serde_json::value::RawValue>::deserialize(input)?.get().parse().map_err(serde::de::Error::custom)
    }
}
