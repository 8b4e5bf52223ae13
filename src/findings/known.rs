//! `opdiff.toml`: the findings that a project has accepted, and the kinds that it lets through.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cause::Symptom;
use super::severity::Kind;
use super::witness::Witness;
use super::{Cause, Finding, Severity};
use crate::internal::{find, read_text};
use crate::{BadFile, Fault, Info, Support, VERSION, files};

/// The name of the file.
pub(crate) const FILE: &str = "opdiff.toml";

/// Findings that are counted, but do not fail a run.
#[derive(Clone, Debug, Default)]
pub struct Known {
    entries: Vec<Entry>,
    /// The mildest severity that fails a run.
    fail_on: Option<Severity>,
    allowed: Vec<Kind>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(rename = "impl")]
    implementation: String,
    pub signature: Cause,
    /// Further signatures of the same fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<Cause>,
    pub reason: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "as_json")]
    pub(super) witness: Option<Witness>,
}

/// A witness stands in the file as one line of JSON.
mod as_json {
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    use super::Witness;

    pub fn serialize<S: Serializer>(witness: &Option<Witness>, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&serde_json::to_string(witness).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Witness>, D::Error> {
        serde_json::from_str(&String::deserialize(input)?)
            .map_err(|error| de::Error::custom(format!("the witness is damaged: {error}")))
    }
}

impl Entry {
    /// `IMPL: SIGNATURE`.
    pub fn label(&self) -> String {
        format!("{}: {}", self.implementation, self.signature)
    }

    /// The case and the fault that were accepted, if it has them.
    pub fn witnessed(&self) -> Option<(&crate::Case, &Fault)> {
        self.witness.as_ref().map(|witness| (&witness.case.case, &witness.fault))
    }

    pub fn has_witness(&self) -> bool {
        self.witness.is_some()
    }

    /// The accepted finding, if there is a witness. `now` is what that gives today, where it differs.
    pub(super) fn finding(&self, info: &Info, now: Option<Fault>) -> Option<Finding> {
        let witness = self.witness.as_ref()?;
        let current = |cause: &Cause| match &now {
            Some(fault) if cause.symptom == self.signature.symptom => {
                Cause { symptom: Symptom::of(fault), ..cause.clone() }
            }
            _ => cause.clone(),
        };
        let fault = now.as_ref().unwrap_or(&witness.fault);
        let mut finding = Finding::new(info, current(&self.signature), &witness.case, fault.clone());
        self.also.iter().for_each(|cause| finding.add_cause(&current(cause)));
        (finding.known, finding.unfinished) = (Some(self.reason.clone()), self.unfinished);
        finding.observed = Some(witness.observed(info.arithmetic));
        Some(finding)
    }

    /// Whether it accepts a stored finding, as far as that shows without a run.
    pub fn accepts(&self, finding: &Finding) -> bool {
        match self.finding(&Info::new("", "", Support::of(&[], &[], false)), None) {
            Some(accepted) => accepted.is_same_fault(finding) && !accepted.has_changed_in(finding),
            None => self.signature.stands_for(Severity::Wrong, &finding.sighting()),
        }
    }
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

/// The word, or the list of words, under a key.
fn words<T: std::str::FromStr<Err = String>>(table: &toml::Table, key: &str) -> Result<Vec<T>, String> {
    let values =
        table.get(key).map_or(&[][..], |value| value.as_array().map_or(std::slice::from_ref(value), |all| all));
    let word = |value: &toml::Value| value.as_str().ok_or("expected a word in quotes")?.parse();
    values.iter().map(word).collect::<Result<_, String>>().map_err(|cause| format!("{key}: {cause}"))
}

fn parse(text: &str) -> Result<Known, String> {
    // Text from a web page has no-break spaces, and some editors end a line with a carriage return alone.
    let text = text.replace('\u{a0}', " ").replace("\r\n", "\n").replace('\r', "\n");
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| error.to_string().trim_end().to_owned())?;
    let mut table = lowered(table, &["opdiff", "known", "fail_on", "allow"])?;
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
            if let Some(key) = ["fail_on", "allow"].into_iter().find(|&key| table.contains_key(key)) {
                return Err(format!("{key} belongs above the first [[known]]"));
            }
            let entry: Entry = lowered(table, &["impl", "signature", "also", "reason", "unfinished", "witness"])?
                .try_into()
                .map_err(|error: toml::de::Error| error.message().to_owned())?;
            if entry.reason.trim().is_empty() { Err("the reason is empty".to_owned()) } else { Ok(entry) }
        };
        read().map_err(|cause| format!("[[known]] number {}: {cause}", at + 1))
    };
    Ok(Known {
        entries: entries.into_iter().enumerate().map(entry).collect::<Result<_, _>>()?,
        fail_on: words(&table, "fail_on")?.into_iter().max(),
        allowed: words(&table, "allow")?,
    })
}

impl Known {
    /// Reads this file.
    ///
    /// # Errors
    /// If it is missing or malformed.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, BadFile> {
        let path = path.as_ref();
        parse(&read_text(path)?).map_err(|cause| BadFile::new(path, cause))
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

    /// Lets each finding through that is milder than this.
    #[must_use]
    pub fn fail_on(self, mildest: Severity) -> Self {
        Self { fail_on: Some(mildest), ..self }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn allow(mut self, kind: Kind) -> Self {
        self.allowed.push(kind);
        self
    }

    /// Why a finding is let through with all of its kind, if it is.
    pub(crate) fn waiver(&self, finding: &Finding) -> Option<String> {
        let kind = self.allowed.iter().find(|kind| (kind.holds)(finding));
        let milder = self.fail_on.filter(|&mildest| finding.severity > mildest);
        let by_kind = kind.map(|kind| format!("the kind {} is allowed", kind.name));
        by_kind.or_else(|| milder.map(|mildest| format!("it is milder than {mildest}")))
    }

    pub(crate) fn of<'a>(&'a self, implementation: &str) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let name = implementation.trim().to_owned();
        self.entries.iter().filter(move |entry| entry.implementation.trim().eq_ignore_ascii_case(&name))
    }

    /// Appends `finding` with its witness unless the file has it, and gives the number of entries added.
    /// The rest of the file stays as it is, and others may add to it at the same time.
    ///
    /// # Errors
    /// If the file is malformed or cannot be written.
    pub fn accept(path: &Path, finding: &Finding, reason: &str) -> Result<usize, BadFile> {
        let (bad, _lock) = (|cause: String| BadFile::new(path, cause), files::lock(path));
        let mut text = if path.exists() {
            read_text(path)?
        } else {
            format!("# Findings that are counted, but do not fail a run.\nopdiff = {VERSION}\n")
        };
        let mut causes = finding.causes().cloned();
        let entry = Entry {
            implementation: finding.implementation.clone(),
            signature: causes.next().ok_or_else(|| bad("the finding has no cause".into()))?,
            also: causes.collect(),
            reason: reason.to_owned(),
            unfinished: finding.unfinished,
            witness: Some(Witness::of(finding)),
        };
        let content = |entry: &Entry| {
            toml::to_string(&Entry { implementation: String::new(), reason: String::new(), ..entry.clone() }).ok()
        };
        if parse(&text).map_err(bad)?.of(&finding.implementation).any(|old| content(old) == content(&entry)) {
            return Ok(0);
        }
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let gap = if text.ends_with('\n') { "" } else { "\n" };
        text += &format!("{gap}\n[[known]]\n{}", toml::to_string(&entry).map_err(|error| bad(error.to_string()))?)
            .replace('\n', line_end);
        parse(&text).map_err(bad)?;
        files::write_atomically(path, text.as_bytes()).map_err(|error| bad(error.to_string()))?;
        Ok(1)
    }
}
