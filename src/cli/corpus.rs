//! `corpus add`.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::accept::findings_named;
use super::targets::Targets;
use super::{Status, output};
use crate::corpus::Corpus;
use crate::generate::Options;
use crate::report::Folder;
use crate::report::escape::plain;
use crate::stored::{StoredCase, find_all, groups};
use crate::{BadFile, CaseFile, Error, Family, Finding, Known};

/// Far more than the generator reads of a fuzzer's input.
const MOST_BYTES: u64 = 1 << 24;

#[derive(clap::Subcommand, Debug)]
pub(super) enum Command {
    /// Keep findings, case files or libFuzzer artifacts as regression cases
    Add(Add),
}

#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  opdiff corpus add opdiff-out/findings/candle-resize-gradient-1a2b3c4d --name resize-gradient
  opdiff corpus add --all --to tests/corpus
  opdiff corpus add fuzz/artifacts/resize/crash-0a1b --worker './my-worker'

An artifact is bytes for the generator. It needs the implementation that was fuzzed, and is shrunk on it.")]
pub(super) struct Add {
    /// A finding's folder or signature, a case file, an ONNX test, a model followed by its arrays, or a libFuzzer
    /// artifact
    #[arg(value_name = "SOURCE", required_unless_present = "all")]
    sources: Vec<PathBuf>,
    /// Add every finding of the last run, accepted ones included
    #[arg(long)]
    all: bool,
    /// The corpus
    #[arg(long, value_name = "DIR", default_value = "corpus")]
    to: PathBuf,
    /// The name of the file [default: that of the finding or the case file]
    #[arg(long)]
    name: Option<String>,
    /// The output folder of the last run
    #[arg(long, value_name = "DIR", default_value = "opdiff-out")]
    out: PathBuf,
    /// For an artifact, the ops of its fuzz target [default: the family that its folder is named after, or all]
    #[arg(long = "op", value_name = "OP", value_delimiter = ',')]
    ops: Vec<String>,
    #[command(flatten)]
    targets: Targets,
}

/// A case, and a name for its file.
type Named = (String, CaseFile);

fn cases_of(findings: Vec<Finding>) -> Vec<Named> {
    findings.into_iter().map(|finding| (finding.id(), finding.case)).collect()
}

fn folder_name(path: &Path) -> Option<String> {
    Some(std::path::absolute(path).ok()?.parent()?.file_name()?.to_string_lossy().into_owned())
}

/// A stored case, with the reference's answer if it has none.
fn named(stored: StoredCase) -> Result<Named, BadFile> {
    let (mut file, path) = (stored.load()?, &stored.path);
    file.expect = file.expect.or_else(|| CaseFile::with_expectation(file.case.clone()).expect);
    Ok((folder_name(path).filter(|_| path.with_file_name("finding.json").is_file()).unwrap_or(stored.name()), file))
}

fn stored(paths: &[PathBuf]) -> Result<Vec<Named>, Error> {
    match find_all(paths)?.into_iter().map(named).collect::<Result<Vec<_>, _>>()? {
        cases if cases.is_empty() => Err(BadFile::new(&paths[0], "it holds no case file and no ONNX test").into()),
        cases => Ok(cases),
    }
}

impl Command {
    pub fn execute(self) -> Result<Status, Error> {
        let Self::Add(add) = self;
        add.execute()
    }
}

impl Add {
    fn execute(self) -> Result<Status, Error> {
        // All are read before any is stored, so that a bad one leaves the corpus as it was.
        let mut cases = if self.all { cases_of(Folder(self.out.clone()).last_run()?.findings) } else { Vec::new() };
        for group in groups(&self.sources) {
            cases.extend(self.read(group)?);
        }
        if cases.is_empty() {
            output::note("the last run has no finding, so there is nothing to add");
        }
        let mut corpus = Corpus::open(&self.to)?;
        for (own_name, file) in cases {
            let name = self.name.as_deref().map_or(own_name.as_str(), |name| name.trim_end_matches(".json"));
            let (verb, path) = match corpus.find(&file) {
                Some(path) => ("already there", path.to_owned()),
                None => ("added", corpus.add(name, file)?),
            };
            output::print(format_args!("{verb}: {}", plain(&path.display().to_string())))?;
        }
        Ok(Status::Clean)
    }

    fn read(&self, group: &[PathBuf]) -> Result<Vec<Named>, Error> {
        let source = &group[0];
        let is_json = source.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let has_known_kind = is_json || crate::internal::kinds::by_name(source).is_some();
        if source.join("case.json").is_file() {
            stored(&[source.join("case.json")])
        } else if !source.exists() && !has_known_kind {
            findings_named(&source.to_string_lossy(), &self.out).map(cases_of)
        } else if source.exists() && source.with_file_name("finding.json").is_file() {
            stored(&[source.with_file_name("case.json")])
        } else if source.is_dir() || has_known_kind || CaseFile::read(source).is_ok() {
            stored(group)
        } else {
            self.artifact(source)
        }
    }

    fn artifact(&self, path: &Path) -> Result<Vec<Named>, Error> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
        read.map_err(|error| BadFile::new(path, error))?;
        // cargo-fuzz keeps artifacts in a folder named after their target.
        let by_folder = folder_name(path).filter(|name| Family::expand(name).is_ok());
        let ops = if self.ops.is_empty() { by_folder.into_iter().collect() } else { self.ops.clone() };
        ops.iter().try_for_each(|op| Family::expand(op).map(drop)).map_err(Error::Usage)?;
        let asked = if ops.is_empty() { "all ops".to_owned() } else { ops.join(", ") };
        let campaign = self.targets.campaign()?.known(Known::default()).options(Options { ops, ..Options::default() });
        let report = campaign.replay_bytes(path, &bytes)?;
        if report.findings.is_empty() {
            let names: Vec<&str> = report.impls.iter().map(|each| each.name.as_str()).collect();
            let cause = format!(
                "it is no case file, and as a fuzzer's bytes for {asked} it shows no fault in {}. An artifact \
                 needs the --impl or --worker, the --op and the version of opdiff that it was found with",
                names.join(", ")
            );
            return Err(BadFile::new(path, cause).into());
        }
        report.findings.iter().for_each(output::note);
        Ok(cases_of(report.findings))
    }
}
