//! `accept`.

use std::path::{Path, PathBuf};

use super::{Status, output};
use crate::internal::{printable, read_text};
use crate::report::Folder;
use crate::{BadFile, Error, Finding, Known};

#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  opdiff accept opdiff-out/findings/candle-resize-gradient-1a2b3c4d --reason 'fixed in the next release'
  opdiff accept --all --reason 'present when we started'")]
pub(super) struct Accept {
    /// A finding's folder or a file in it, or the signature of a finding of the last run
    #[arg(value_name = "FINDING", required_unless_present = "all")]
    findings: Vec<String>,
    /// Accept every new finding of the last run
    #[arg(long)]
    all: bool,
    /// Why it is accepted
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// The output folder of the last run
    #[arg(long, value_name = "DIR", default_value = "opdiff-out")]
    out: PathBuf,
    /// The file to add to [default: the nearest opdiff.toml, or a new one here]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Finding {
    /// Reads the finding that is stored in a folder, given that folder or a file in it.
    pub(crate) fn read(path: &Path) -> Result<Self, BadFile> {
        let path = if path.is_dir() { path.join("finding.json") } else { path.with_file_name("finding.json") };
        serde_json::from_str(&read_text(&path)?)
            .map_err(|error| BadFile::new(&path, format!("it is no finding: {error}")))
    }
}

/// The finding at a path, or those of the last run in `out` that have this signature or name.
pub(super) fn findings_named(name: &str, out: &Path) -> Result<Vec<Finding>, Error> {
    if Path::new(name).exists() {
        return Ok(vec![Finding::read(Path::new(name))?]);
    }
    let mut findings = Folder(out.into()).last_run().map(|report| report.findings).unwrap_or_default();
    findings.retain(|finding| finding.signature == name || finding.id() == name);
    if findings.is_empty() {
        return Err(Error::Usage(format!(
            "{name:?} is no file or folder, and no signature in the last run in {}",
            out.display()
        )));
    }
    Ok(findings)
}

impl Accept {
    pub fn execute(self) -> Result<Status, Error> {
        if self.reason.trim().is_empty() {
            return Err(Error::Usage("--reason is empty".into()));
        }
        let mut findings: Vec<Finding> =
            if self.all { Folder(self.out.clone()).last_run()?.new_findings().cloned().collect() } else { Vec::new() };
        for name in &self.findings {
            findings.extend(findings_named(name, &self.out)?);
        }
        let path = self.config.or_else(Known::nearest).unwrap_or_else(|| crate::findings::FILE.into());
        for finding in &findings {
            let verb = if Known::accept(&path, finding, &self.reason)? > 0 { "accepted" } else { "already" };
            output::print(format_args!(
                "{verb} in {}: {}",
                printable(&path.display().to_string()),
                finding.headline()
            ))?;
            if finding.unfinished {
                output::note(
                    "  it is unfinished, so this covers only its own case; `opdiff run --resume` goes on with it",
                );
            }
        }
        Ok(Status::Clean)
    }
}
