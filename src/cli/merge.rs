//! `merge`.

use std::path::PathBuf;

use super::Status;
use super::output::{self, Format};
use super::reporting::Reporting;
use super::targets::Accepted;
use crate::Error;
use crate::merge::{Merged, Shard};
use crate::report::Folder;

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
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    accepted: Accepted,
}

impl Merge {
    pub fn execute(self) -> Result<Status, Error> {
        let report = self.reporting.deliver(|| {
            let known = self.accepted.known()?;
            let mut merged = Merged::of(Shard::read_all(&self.paths, self.seed)?, &known)?;
            merged.store(&Folder(self.out.clone()))?;
            if self.reporting.format == Format::Text {
                merged
                    .report
                    .new_findings()
                    .try_for_each(|finding| output::print(format_args!("finding {finding}")))?;
            }
            output::notes(&merged.notes);
            Ok(merged.report)
        })?;
        Ok(Status::of(&report))
    }
}
