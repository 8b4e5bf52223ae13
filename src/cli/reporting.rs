//! The arguments that say where a report goes.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::output::{self, Format};
use crate::files::write_atomically;
use crate::report::escape::plain_json;
use crate::{Error, Report};

#[derive(clap::Args, Debug)]
pub(super) struct Reporting {
    /// The form of standard output
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write a summary in Markdown, such as to "$GITHUB_STEP_SUMMARY"
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
}

impl Reporting {
    /// Does the work. If it fails, the files that were asked for hold its error, so that CI does not show an
    /// earlier run's results.
    pub fn guard<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        for path in self.junit.iter().chain(&self.summary) {
            check_writable(path).map_err(|error| Error::Usage(cannot_write(path, &error)))?;
        }
        work().inspect_err(|error| {
            let mut failed = Report::new(0, Vec::new());
            failed.problems.push(error.to_string());
            self.write(|| failed.to_junit(), || failed.to_markdown()).unwrap_or_else(|error| output::error(&error));
        })
    }

    /// Does the work, prints its report and writes the files that were asked for.
    pub fn deliver(&self, work: impl FnOnce() -> Result<Report, Error>) -> Result<Report, Error> {
        let report = self.guard(work)?;
        let written = self.write(|| report.to_junit(), || report.to_markdown());
        match self.format {
            Format::Text => output::print(report.summary())?,
            Format::Json => output::print(plain_json(report.to_json().trim_end()))?,
        }
        report.problems.iter().for_each(|problem| output::error(problem));
        written.map(|()| report)
    }

    pub fn write(&self, junit: impl Fn() -> String, markdown: impl Fn() -> String) -> Result<(), Error> {
        let save = |path: &Path, text: String| {
            save(path, text.as_bytes()).map_err(|error| Error::CouldNotRun(cannot_write(path, &error)))
        };
        let junit = self.junit.iter().try_for_each(|path| save(path, junit()));
        junit.and(self.summary.iter().try_for_each(|path| save(path, markdown())))
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

/// A long run should not learn of a mistyped path at its end.
fn check_writable(path: &Path) -> io::Result<()> {
    if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::Error::other("it names a folder"));
    }
    if is_appended_to(path) || path.is_symlink() {
        return Ok(());
    }
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(parent)?;
    tempfile::tempfile_in(parent).map(drop)
}

/// Other commands of the same step write to GitHub's summary too, and a pipe or a device cannot be replaced.
fn is_appended_to(path: &Path) -> bool {
    std::env::var_os("GITHUB_STEP_SUMMARY").is_some_and(|summary| path == Path::new(&summary))
        || path.starts_with("/dev/fd")
        || ["/dev/stdout", "/dev/stderr"].iter().any(|stream| path == Path::new(stream))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_appended_to(path) {
        File::options().create(true).append(true).open(path)?.write_all(bytes)
    } else {
        write_atomically(path, bytes)
    }
}
