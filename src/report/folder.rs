//! The output folder. Each file in it appears whole or not at all, so runs may share it and may be killed.

use std::path::{Path, PathBuf};

use super::Report;
use super::escape::shell_word;
use crate::files::{digest, sweep, write_atomically};
use crate::{Error, Finding};

/// What the stored state says until the run ends, and so for good if it is killed.
pub(crate) const UNFINISHED: &str = "the run has not ended; if it was killed, --resume goes on";
pub(super) const LAST_REPORT: &str = "report.json";
pub(super) const CASE: &str = "case.json";
const FINDING: &str = "finding.json";
pub(super) const BUG_REPORT: &str = "report.md";

#[derive(Clone, Debug)]
pub(crate) struct Folder(pub PathBuf);

/// A name for a file, from text that a worker may have chosen.
fn slug(text: &str, most: usize) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase().chars().take(most).collect()
}

impl Finding {
    /// What its id is a digest of.
    pub(crate) fn identity(&self) -> (&str, &str, &crate::CaseFile) {
        (&self.implementation, &self.signature, &self.case)
    }

    /// A name that is safe for a file, and the same for the same cause and case.
    pub(crate) fn id(&self) -> String {
        let (implementation, signature, case) = self.identity();
        let identity = format!("{implementation}\n{signature}\n{case}");
        let op = slug(&self.op, 32).replace('-', "_");
        format!("{}-{op}-{}-{:08x}", slug(&self.implementation, 24), self.class, digest(&identity))
            .trim_start_matches('-')
            .to_owned()
    }
}

fn replay_command(case: &Path, flags: &[String]) -> Option<String> {
    let case = case.to_string_lossy();
    let case = if case.starts_with('-') { format!("./{case}") } else { case.into_owned() };
    let words = ["opdiff", "replay", &case].into_iter().chain(flags.iter().map(String::as_str));
    (!flags.is_empty()).then(|| words.map(shell_word).collect::<Vec<_>>().join(" "))
}

/// The files that were put into a finding's folder for its test, in order.
fn test_files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let is_test_file = |entry: &std::fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        entry.file_type().is_ok_and(|kind| kind.is_file())
            && !name.starts_with('.')
            && ![CASE, FINDING, BUG_REPORT].contains(&name.as_str())
    };
    let mut files: Vec<PathBuf> = entries.filter(is_test_file).map(|entry| entry.path()).collect();
    files.sort();
    files
}

impl Folder {
    pub fn write(&self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
        write_atomically(path, bytes.as_ref())
            .map_err(|error| Error::CouldNotRun(format!("cannot write {}: {error}", path.display())))
    }

    /// Leaves a file alone that already holds these bytes.
    fn update(&self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
        if std::fs::read(path).is_ok_and(|old| old == bytes.as_ref()) { Ok(()) } else { self.write(path, bytes) }
    }

    /// Stores a finding, and notes in it where. `flags` name its implementation on the command line.
    pub fn store(&self, finding: &mut Finding, flags: &[String]) -> Result<(), Error> {
        let folder = self.0.join("findings").join(finding.id());
        let case = folder.join(CASE);
        self.update(&case, finding.case.to_string())?;
        #[cfg(feature = "onnx")]
        if let Some(Ok(written)) = (!finding.nodes.is_empty()).then(|| opdiff_onnx::Written::new(&finding.case.case)) {
            self.update(&folder.join("layer.onnx"), &written.bytes)?;
        }
        (finding.folder, finding.replay) = (Some(folder.clone()), replay_command(&case, flags));
        self.update(&folder.join(BUG_REPORT), finding.bug_report(&test_files(&folder)))?;
        let mut brief = finding.clone();
        brief.failures.clear();
        // This one comes last, so the files that it names are there.
        self.update(
            &folder.join(FINDING),
            serde_json::to_string_pretty(&brief).expect("a finding is plain data") + "\n",
        )
    }

    /// Removes a finding that another has superseded. If it stays, it is still a failing case.
    pub fn remove(&self, finding: &Finding) {
        let _ = std::fs::remove_dir_all(self.0.join("findings").join(finding.id()));
    }

    /// Removes the drafts of files that killed runs were writing.
    pub fn sweep(&self) {
        let findings = std::fs::read_dir(self.0.join("findings")).into_iter().flatten().flatten();
        findings.map(|entry| entry.path()).chain([self.runs(), self.0.clone()]).for_each(|folder| sweep(&folder));
    }

    /// The report of the last run here, or its state if it was killed or is still running. A report file stands for itself.
    #[cfg(feature = "cli")]
    pub fn last_run(&self) -> Result<Report, crate::BadFile> {
        let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        let latest = self.stored_runs().into_iter().next();
        let state = latest.filter(|state| modified(state) >= modified(&self.0.join(LAST_REPORT))).map(Report::read);
        let unended = state.transpose()?.filter(|state| state.problems.iter().any(|problem| problem == UNFINISHED));
        unended.map_or_else(|| Report::read(&self.0), Ok)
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

    /// Where the page of the last run that ended here is.
    #[cfg(feature = "reports")]
    pub fn page(&self) -> PathBuf {
        self.0.join("report.html")
    }

    /// Stores the report of a run that has ended, and its page.
    pub fn finish(&self, report: &Report) -> Result<(), Error> {
        self.write(&self.0.join(LAST_REPORT), report.to_json())?;
        #[cfg(feature = "reports")]
        self.write(&self.page(), report.to_html())?;
        Ok(())
    }
}

impl Report {
    /// The report as one line of JSON.
    pub fn to_json(&self) -> String {
        let mut brief = self.clone();
        brief.queues.clear();
        brief.impls.iter_mut().for_each(|each| each.coverage = Default::default());
        brief.to_whole_json()
    }

    fn to_whole_json(&self) -> String {
        serde_json::to_string(self).expect("a report is plain data") + "\n"
    }
}

#[cfg(all(test, feature = "builtin"))]
mod tests {
    use super::*;
    use crate::{Campaign, Implementation};

    #[test]
    fn a_bug_report_quotes_a_test_that_lies_in_its_folder() {
        let faulty = Implementation::builtin("planted:tile-interleaves").unwrap();
        let mut finding = Campaign::new().implementation(faulty).seed(1).cases(100).run().unwrap().findings.remove(0);
        let place = tempfile::tempdir().unwrap();
        let (out, folder) = (Folder(place.path().into()), place.path().join("findings").join(finding.id()));
        let mut report = |test: &str, source: &str| {
            out.write(&folder.join("model.onnx"), [0xff]).unwrap();
            out.write(&folder.join("test.py"), source).unwrap();
            finding.test = Some(test.into());
            out.store(&mut finding, &[]).unwrap();
            std::fs::read_to_string(folder.join(BUG_REPORT)).unwrap()
        };
        let quoted = report("test.py", "if True:\n\tprint('```')\n");
        assert!(quoted.contains("`model.onnx`.\n\n````python\nif True:\n\tprint('```')\n````\n"), "{quoted}");
        assert!(report("test.py", "print('\x1b[2J')").contains("cannot be quoted"));
        out.write(&place.path().join("other.py"), "pass").unwrap();
        assert!(!report("../../other.py", "").contains("## Test"));
    }
}
