//! `diff` and `merge`: commands on stored runs.

use std::path::PathBuf;

use super::Status;
use super::output::{self, Format};
use super::reporting::Reporting;
use crate::diff::Diff;
use crate::merge::{Merged, Shard};
use crate::report::Folder;
use crate::report::escape::plain;
use crate::{Error, Known, Report};

#[derive(clap::Args, Debug)]
#[command(after_help = "\
Example:
  opdiff run --worker ./main/worker --seed 1 --cases 100000 --out old
  opdiff run --worker ./branch/worker --seed 1 --cases 100000 --out new
  opdiff diff old new

The exit status is 1 if there is a new finding that is not accepted, or a case that is no longer supported.")]
pub(super) struct Compare {
    /// The output folder or the JSON report of the earlier run or replay
    old: PathBuf,
    /// The same for the later one
    new: PathBuf,
    /// The form of standard output
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  opdiff merge shard-0 shard-1 shard-2 shard-3
  opdiff merge /shared/opdiff-out --seed 7 --out whole

The exit status is that of one whole run, or 3 if a shard is missing or has not ended.")]
pub(super) struct Merge {
    /// The shards' output folders or JSON reports. A folder may hold several shards
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Take only the runs with this seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The folder for the joined findings and reports
    #[arg(long, value_name = "DIR", default_value = "opdiff-out")]
    out: PathBuf,
    /// The accepted findings [default: the nearest opdiff.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    reporting: Reporting,
}

fn tell(notes: &[String]) {
    notes.iter().for_each(|note| output::note(format_args!("note: {}", plain(note))));
}

impl Compare {
    pub fn execute(self) -> Result<Status, Error> {
        let (old, new) = (Report::read(&self.old)?, Report::read(&self.new)?);
        let diff = Diff::between(&old, &new)?;
        match self.format {
            Format::Text => output::print(&diff)?,
            Format::Json => output::print(serde_json::to_string(&diff).expect("a diff is plain data"))?,
        }
        tell(&diff.notes);
        diff.problems.iter().for_each(|problem| output::error(problem));
        Ok(match (diff.problems.is_empty(), diff.is_worse()) {
            (false, _) => Status::CouldNotRun,
            (true, true) => Status::Findings,
            (true, false) => Status::Clean,
        })
    }
}

impl Merge {
    pub fn execute(self) -> Result<Status, Error> {
        let report = self.reporting.deliver(|| {
            let known = self.config.as_ref().map_or_else(Known::discover, Known::read)?;
            let mut merged = Merged::of(Shard::read_all(&self.paths, self.seed)?, &known)?;
            merged.store(&Folder(self.out.clone()))?;
            if self.reporting.format == Format::Text {
                merged
                    .report
                    .new_findings()
                    .try_for_each(|finding| output::print(format_args!("finding {finding}")))?;
            }
            tell(&merged.notes);
            Ok(merged.report)
        })?;
        Ok(Status::of(&report))
    }
}
