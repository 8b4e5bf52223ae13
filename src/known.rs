//! `opdiff.toml`: the findings that a project has accepted.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::internal::{find, read_text};
use crate::triage::{Cause, gist};
use crate::{BadFile, Finding, VERSION};

/// The name of the file.
pub(crate) const FILE: &str = "opdiff.toml";

/// Findings that are counted, but do not fail a run.
#[derive(Clone, Debug, Default)]
pub struct Known {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(rename = "impl")]
    pub implementation: String,
    pub signature: Cause,
    pub reason: String,
}

/// The same table with its keys in lower case, all of which must be `known`.
fn lowered(table: toml::Table, known: &[&str]) -> Result<toml::Table, String> {
    let mut lowered = toml::Table::new();
    for (key, value) in table {
        if lowered.insert(known[find("key", &key, known)?].to_owned(), value).is_some() {
            return Err(format!("the key {key:?} is given twice, in different letter case"));
        }
    }
    Ok(lowered)
}

fn parse(text: &str) -> Result<Vec<Entry>, String> {
    // Text from a web page has no-break spaces, and some editors end a line with a carriage return alone.
    let text = text.replace('\u{a0}', " ").replace("\r\n", "\n").replace('\r', "\n");
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| error.to_string().trim_end().to_owned())?;
    let mut table = lowered(table, &["opdiff", "known"])?;
    if let Some(version) = table.get("opdiff").filter(|version| version.as_integer() != Some(VERSION.into())) {
        return Err(match version.as_integer() {
            Some(version) => format!("it has format version {version}, and this opdiff reads version {VERSION}"),
            None => format!("the key \"opdiff\" must be the number {VERSION}, without quotes"),
        });
    }
    let entries: Vec<toml::Table> = table
        .remove("known")
        .map_or(Ok(Vec::new()), |known| known.try_into())
        .map_err(|_| "each entry starts with a line [[known]]")?;
    let entry = |(at, table): (usize, toml::Table)| {
        let read = || {
            let mut entry: Entry = lowered(table, &["impl", "signature", "reason"])?
                .try_into()
                .map_err(|error: toml::de::Error| error.message().to_owned())?;
            // An error's whole message, pasted in, would otherwise match nothing.
            entry.signature.symptom.message = gist(&entry.signature.symptom.message);
            if entry.reason.trim().is_empty() { Err("the reason is empty".to_owned()) } else { Ok(entry) }
        };
        read().map_err(|cause| format!("[[known]] number {}: {cause}", at + 1))
    };
    entries.into_iter().enumerate().map(entry).collect()
}

impl Known {
    /// Reads this file.
    ///
    /// # Errors
    /// If it is missing or malformed.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, BadFile> {
        let path = path.as_ref();
        Ok(Self { entries: parse(&read_text(path)?).map_err(|cause| BadFile::new(path, cause))? })
    }

    /// Reads the file that `OPDIFF_CONFIG` names, or else the nearest `opdiff.toml` at or above the
    /// current folder. With neither, nothing is accepted.
    ///
    /// # Errors
    /// If the file is malformed.
    pub fn discover() -> Result<Self, BadFile> {
        Self::nearest().map_or_else(|| Ok(Self::default()), Self::read)
    }

    pub(crate) fn nearest() -> Option<PathBuf> {
        let above =
            || std::env::current_dir().ok()?.ancestors().map(|folder| folder.join(FILE)).find(|path| path.is_file());
        std::env::var_os("OPDIFF_CONFIG").map(PathBuf::from).or_else(above)
    }

    pub(crate) fn of<'a>(&'a self, implementation: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(move |entry| entry.implementation.trim().eq_ignore_ascii_case(implementation.trim()))
    }

    /// Appends each cause of `finding` that the file lacks, and gives their number. The rest of the file stays as it is.
    ///
    /// # Errors
    /// If the file is malformed or cannot be written.
    pub fn accept(path: &Path, finding: &Finding, reason: &str) -> Result<usize, BadFile> {
        let bad = |cause: String| BadFile::new(path, cause);
        let mut text = if path.exists() {
            read_text(path)?
        } else {
            format!("# Findings that are counted, but do not fail a run.\nopdiff = {VERSION}\n")
        };
        let known = Self { entries: parse(&text).map_err(bad)? };
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let new: Vec<&Cause> = finding
            .causes
            .iter()
            .map(|evidence| &evidence.signature)
            .filter(|&cause| known.of(&finding.implementation).all(|entry| entry.signature != *cause))
            .collect();
        for &signature in &new {
            let entry = Entry {
                implementation: finding.implementation.clone(),
                signature: signature.clone(),
                reason: reason.to_owned(),
            };
            let gap = if text.ends_with('\n') { "" } else { "\n" };
            text += &format!("{gap}\n[[known]]\n{}", toml::to_string(&entry).map_err(|error| bad(error.to_string()))?)
                .replace('\n', line_end);
        }
        parse(&text).map_err(bad)?;
        crate::report::write_atomically(path, text.as_bytes()).map_err(|error| bad(error.to_string()))?;
        Ok(new.len())
    }
}
