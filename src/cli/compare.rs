//! `diff`: two stored runs, or the same cases on two builds.

use std::path::PathBuf;

use super::Status;
use super::check::{Cases, interruption};
use super::output::{self, Format};
use super::reporting::Reporting;
use super::targets::Targets;
use crate::diff::{Diff, replay_witnesses};
use crate::implementation::Instance;
use crate::report::Folder;
use crate::report::escape::plain_json;
use crate::{Campaign, Error, Report};

/// The cases on each of two builds, where no limit is given.
const DEFAULT_CASES: u64 = 5000;

#[derive(clap::Args, Debug)]
#[command(mut_arg("seed", |arg| arg.help("The same seed gives the same cases and findings [default: 0]")))]
#[command(mut_arg("time", |arg| arg.help("Stop the earlier build after this time [default: after 5000 cases]")))]
#[command(after_help = "\
Examples:
  opdiff diff --old ./main/worker --new ./branch/worker --junit junit.xml
  opdiff diff last-night tonight --worker ./branch/worker

Two builds get the same cases: by default 5000, from seed 0. With two stored runs, --impl or --worker names the \
new build, and the old findings are replayed on it.

The exit status is 1 if a finding is new and not accepted, or has changed, or a case is no longer supported.")]
pub(super) struct Compare {
    /// The output folder or the JSON report of the earlier run or replay
    #[arg(value_name = "OLD", required_unless_present = "old", requires = "new_run", conflicts_with_all = ["old", "new", "Cases"])]
    old_run: Option<PathBuf>,
    /// The same for the later one
    #[arg(value_name = "NEW")]
    new_run: Option<PathBuf>,
    /// The earlier build: an implementation's name, or a shell command that starts a worker
    #[arg(long, value_name = "CMD", requires = "new", conflicts_with_all = ["names", "workers"])]
    old: Option<String>,
    /// The later build
    #[arg(long, value_name = "CMD", requires = "old")]
    new: Option<String>,
    /// The folder for the runs of the two builds, as old/ and new/
    #[arg(long, value_name = "DIR", default_value = "opdiff-out")]
    out: PathBuf,
    #[command(flatten)]
    cases: Cases,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    targets: Targets,
}

impl Compare {
    pub fn execute(self) -> Result<Status, Error> {
        let (old, new) = self.reporting.guard(|| match (&self.old, &self.new, &self.old_run, &self.new_run) {
            (Some(old), Some(new), ..) => self.run_both(old, new),
            (.., Some(old), Some(new)) => self.read_both(old, new),
            _ => Err(Error::Usage("name two stored runs, or two builds with --old and --new".into())),
        })?;
        let diff = self.reporting.guard(|| Diff::between(&old, &new))?;
        let written = self.reporting.write(|| diff.to_junit(), || diff.to_markdown());
        match self.reporting.format {
            Format::Text => output::print(&diff)?,
            Format::Json => output::print(plain_json(&serde_json::to_string(&diff).expect("a diff is plain data")))?,
        }
        output::notes(&diff.notes);
        diff.problems.iter().for_each(|problem| output::error(problem));
        written.map(|()| match (diff.problems.is_empty(), diff.is_worse()) {
            (false, _) => Status::CouldNotRun,
            (true, true) => Status::Findings,
            (true, false) => Status::Clean,
        })
    }

    fn read_both(&self, old: &PathBuf, new: &PathBuf) -> Result<(Report, Report), Error> {
        let (old, mut new, known) =
            (Folder(old.into()).last_run()?, Folder(new.into()).last_run()?, self.targets.known()?);
        for build in if self.targets.are_default() { Vec::new() } else { self.targets.implementations()? } {
            replay_witnesses(&old, &mut new, &mut Instance::start(&build, None).map_err(Error::CouldNotRun)?)?;
        }
        new.findings
            .iter_mut()
            .for_each(|finding| finding.known = finding.known.take().or_else(|| known.waiver(finding)));
        Ok((old, new))
    }

    /// The new build gets the cases of the old one, whatever it declares itself.
    fn run_both(&self, old: &str, new: &str) -> Result<(Report, Report), Error> {
        let (stop, old, new) = (interruption(), self.targets.build(old)?, self.targets.build(new)?);
        let campaign = |build, name: &str| -> Result<Campaign, Error> {
            let campaign = self.targets.campaign_on(vec![build])?.seed(0).stop_on(stop.clone());
            Ok(campaign.out(self.out.join(name)))
        };
        let limited =
            |campaign: Campaign| if self.cases.has_limit() { campaign } else { campaign.cases(DEFAULT_CASES) };
        let old = self.cases.limit(self.cases.choose(limited(campaign(old, "old")?))).run()?;
        let same_cases = campaign(new.drawn_for(old.impls[0].support.clone()), "new")?.cases(old.cases);
        let mut new = self.cases.choose(same_cases).run()?;
        if new.cases < old.cases && new.problems.is_empty() {
            new.problems.push(format!("it was stopped after {} of {} cases", new.cases, old.cases));
        }
        Ok((old, new))
    }
}
