//! The output folder. Each file in it appears whole or not at all, so runs may share it and may be killed.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::text::shell_word;
use super::{Finding, Report};
use crate::Error;

pub(super) const LAST_REPORT: &str = "report.json";

#[derive(Clone, Debug)]
pub(crate) struct Folder(pub PathBuf);

/// Writes beside `path`, then renames.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(parent)?;
    let create = |path: &Path| std::fs::File::create_new(path);
    let mut file = tempfile::Builder::new().prefix(".").suffix(".part").make_in(parent, create)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// A name for a file, from text that a worker may have chosen.
fn slug(text: &str, most: usize) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase().chars().take(most).collect()
}

/// FNV-1a. Names on disk must not change with the standard library's hasher.
fn digest(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

impl Finding {
    /// A name that is safe for a file, and the same for the same cause and case.
    pub(crate) fn id(&self) -> String {
        let identity = format!("{}\n{}\n{}", self.implementation, self.signature, self.case);
        format!("{}-{}-{}-{:08x}", slug(&self.implementation, 24), self.op, self.class, digest(&identity))
            .trim_start_matches('-')
            .to_owned()
    }
}

impl Folder {
    pub fn write(&self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
        write_atomically(path, bytes.as_ref())
            .map_err(|error| Error::CouldNotRun(format!("cannot write {}: {error}", path.display())))
    }

    /// Stores a finding, and notes in it where. `flags` name its implementation on the command line.
    pub fn store(&self, finding: &mut Finding, flags: &[String]) -> Result<(), Error> {
        let folder = self.0.join("findings").join(finding.id());
        let case = folder.join("case.json");
        self.write(&case, finding.case.to_string())?;
        let words = ["opdiff", "replay", &case.to_string_lossy()]
            .into_iter()
            .chain(flags.iter().map(String::as_str))
            .map(shell_word)
            .collect::<Vec<_>>();
        (finding.folder, finding.replay) = (Some(folder.clone()), (!flags.is_empty()).then(|| words.join(" ")));
        self.write(
            &folder.join("finding.json"),
            serde_json::to_string_pretty(finding).expect("a finding is plain data") + "\n",
        )
    }

    fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    /// Stores the state of a run under a name of its own, from which it can go on.
    pub fn checkpoint(&self, report: &Report) -> Result<(), Error> {
        let names: Vec<&str> = report.impls.iter().map(|each| each.name.as_str()).collect();
        let shard = report.shard.map_or_else(String::new, |(index, count)| format!("-shard-{index}-of-{count}"));
        let kind = digest(&crate::json!([names, report.options]).to_string());
        self.write(&self.runs().join(format!("seed-{}{shard}-{kind:08x}.json", report.seed)), report.to_whole_json())
    }

    /// The stored runs, latest first.
    pub fn stored_runs(&self) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> =
            std::fs::read_dir(self.runs()).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort_by_cached_key(|path| {
            std::cmp::Reverse(path.metadata().and_then(|metadata| metadata.modified()).ok())
        });
        paths
    }

    /// Stores the report of a run that has ended.
    pub fn finish(&self, report: &Report) -> Result<(), Error> {
        self.write(&self.0.join(LAST_REPORT), report.to_json())
    }
}

impl Report {
    /// The report as one line of JSON.
    pub fn to_json(&self) -> String {
        let mut brief = self.clone();
        brief.impls.iter_mut().for_each(|each| each.coverage = Default::default());
        brief.to_whole_json()
    }

    fn to_whole_json(&self) -> String {
        serde_json::to_string(self).expect("a report is plain data") + "\n"
    }
}
