//! Reading and writing case files.

use std::path::Path;

use super::tensors::Elements;
use super::{BadFile, CaseFile, Expect, Source, json, kinds, read, read_bytes, write};
use crate::{Arithmetic, Case, Judge};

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
        f.write_str(&write::file(self, &mut Elements::Short))
    }
}

/// For `serde_json`, as an object inside another document.
impl serde::Serialize for CaseFile {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        write::embed(self, &mut Elements::Short, out)
    }
}

impl<'de> serde::Deserialize<'de> for CaseFile {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Box::<serde_json::value::RawValue>::deserialize(input)?.get().parse().map_err(serde::de::Error::custom)
    }
}
