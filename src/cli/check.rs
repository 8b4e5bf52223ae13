//! `run` and `replay`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::Status;
use super::output::{self, Live};
use super::reporting::Reporting;
use super::targets::{Targets, duration};
use crate::generate::Options;
use crate::report::Folder;
use crate::report::escape::plain;
use crate::{Campaign, DType, Error, Report};

// Which cases are drawn, how many, and what is done with those that fail.
#[derive(clap::Args, Debug)]
pub(super) struct Cases {
    /// An op, or a family such as index, conv, norm or attention, that cases may hold [default: all]
    #[arg(long = "op", value_name = "OP", value_delimiter = ',', value_parser = op_name)]
    ops: Vec<String>,
    /// A dtype of the data [default: all]
    #[arg(long = "dtype", value_name = "T", value_delimiter = ',')]
    dtypes: Vec<DType>,
    /// The rank of the data
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=8))]
    rank: Option<u8>,
    /// The longest axis of inputs and outputs
    #[arg(long, value_name = "N")]
    max_len: Option<std::num::NonZeroUsize>,
    /// The most nodes in a case
    #[arg(long, value_name = "N")]
    max_nodes: Option<std::num::NonZeroUsize>,
    /// The most work in a model-sized case, in products; 0 draws none [default: 33554432]
    #[arg(long, value_name = "N")]
    max_work: Option<usize>,
    /// Also draw cases that must be rejected
    #[arg(long)]
    invalid: bool,
    /// The same seed gives the same cases and findings [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop after this many cases for each implementation, over all shards
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// Stop after this time [default: 3s, unless --cases is given]
    #[arg(long, value_name = "30s", value_parser = duration)]
    time: Option<Duration>,
    /// The number of threads [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Report failures as they are, and spend all time on the search
    #[arg(long)]
    no_shrink: bool,
}

impl Cases {
    /// The campaign with all of these settings but its limits.
    pub fn choose(&self, campaign: Campaign) -> Campaign {
        let options = Options {
            ops: self.ops.clone(),
            dtypes: self.dtypes.clone(),
            rank: self.rank.map(usize::from),
            max_len: self.max_len.map(usize::from),
            max_nodes: self.max_nodes.map(usize::from),
            invalid: self.invalid,
            max_work: self.max_work,
        };
        let campaign = self.seed.into_iter().fold(campaign.options(options).shrink(!self.no_shrink), Campaign::seed);
        self.jobs.into_iter().map(usize::from).fold(campaign, Campaign::jobs)
    }

    pub fn has_limit(&self) -> bool {
        self.cases.is_some() || self.time.is_some()
    }

    pub fn limit(&self, campaign: Campaign) -> Campaign {
        self.time.into_iter().fold(self.cases.into_iter().fold(campaign, Campaign::cases), Campaign::time)
    }
}

#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  opdiff run --impl candle --op resize --time 60s
  opdiff run --worker './my-worker' --dtype f16 --seed 7 --cases 100000
  opdiff run --impl onnxruntime --model model.onnx --dim sequence_length=77
  opdiff run --impl burn --time 8h --seed 1 --shard 3/16 --resume")]
pub(super) struct Run {
    #[command(flatten)]
    cases: Cases,
    /// Check the layers of this model, twice each unless --time or --cases is given
    #[arg(long, value_name = "FILE.onnx", conflicts_with_all = ["ops", "dtypes", "rank", "max_len", "max_nodes", "max_work", "invalid", "shard", "resume", "coverage"])]
    model: Option<PathBuf>,
    /// The length of an axis that the model names [default: 1 for a first axis, 128 for others]
    #[arg(long = "dim", value_name = "NAME=N", value_parser = named_length, requires = "model")]
    dims: Vec<(String, usize)>,
    /// Run the cases whose number is I modulo N, with I from 0
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(u64, u64)>,
    /// Go on from the last such run in the output folder
    #[arg(long)]
    resume: bool,
    /// List the features and pairs of attributes that the run never reached
    #[arg(long)]
    coverage: bool,
    /// The folder for findings and reports
    #[arg(long, value_name = "DIR", default_value = "opdiff-out")]
    out: PathBuf,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    targets: Targets,
}

#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  opdiff replay corpus --impl candle --junit junit.xml
  opdiff replay model.onnx inputs.npz --impl onnxruntime
  opdiff replay case.json --worker 'python my_worker.py'")]
pub(super) struct Replay {
    /// Case files, ONNX models each followed by its arrays, or folders to search
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A folder for findings and reports [default: nothing is stored]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Report failures as they are
    #[arg(long)]
    no_shrink: bool,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    targets: Targets,
}

fn op_name(text: &str) -> Result<String, String> {
    crate::Family::expand(text).map(|_| text.trim().to_lowercase())
}

fn named_length(text: &str) -> Result<(String, usize), String> {
    let parsed = text.rsplit_once('=').and_then(|(name, len)| Some((name.trim().to_owned(), len.trim().parse().ok()?)));
    parsed.ok_or_else(|| "expected NAME=N".into())
}

fn shard(text: &str) -> Result<(u64, u64), String> {
    let parsed =
        text.split_once('/').and_then(|(index, count)| Some((index.trim().parse().ok()?, count.trim().parse().ok()?)));
    parsed.filter(|(index, count)| index < count).ok_or_else(|| "expected I/N, with I from 0 to N - 1".into())
}

/// Set by the first Ctrl-C, which lets the run end with its report. The second ends it at once.
pub(super) fn interruption() -> Arc<AtomicBool> {
    let stop = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&stop);
    let handler = move || {
        if flag.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
    };
    if let Err(error) = ctrlc::set_handler(handler) {
        output::note(format_args!("Ctrl-C will end the run without a report: {error}"));
    }
    stop
}

/// Does the work, showing its progress and its findings as they come.
fn follow(
    reporting: &Reporting,
    campaign: Campaign,
    work: impl FnOnce(&Campaign) -> Result<Report, Error>,
) -> Result<Report, Error> {
    let live = Live::start(reporting.format);
    let observer = live.clone();
    let report = work(&campaign.stop_on(interruption()).observe(move |event| observer.show(event)));
    live.finish();
    report
}

/// After a problem, the page may be an earlier run's.
fn name_page(out: &Path, report: &Report) {
    if report.problems.is_empty() {
        output::note(format_args!("page: {}", plain(&Folder(out.into()).page().to_string_lossy())));
    }
}

impl Run {
    pub fn execute(self) -> Result<Status, Error> {
        if self.shard.is_some_and(|(_, count)| count > 1) && self.cases.seed.is_none() && !self.resume {
            return Err(Error::Usage("--shard needs --seed, so that all shards divide the same cases".into()));
        }
        let report = self.reporting.deliver(|| {
            let mut campaign =
                self.cases.limit(self.cases.choose(self.targets.campaign()?)).out(&self.out).resume(self.resume);
            campaign = self.shard.into_iter().fold(campaign, |campaign, (index, count)| campaign.shard(index, count));
            follow(&self.reporting, campaign, |campaign| match &self.model {
                Some(model) => campaign.run_model(model, &self.dims.iter().cloned().collect()),
                None => campaign.run(),
            })
        })?;
        name_page(&self.out, &report);
        if report.new_findings().next().is_some() {
            output::note(format_args!(
                "`opdiff accept` lists a finding as known, and `opdiff corpus add` keeps its case"
            ));
        }
        if self.model.is_none() && report.new_findings().any(|finding| finding.unfinished) {
            output::note("`opdiff run --resume`, with the same options, goes on shrinking the unfinished ones");
        }
        for each in report.impls.iter().filter(|_| self.coverage) {
            let missed = each.never_reached(&report.options);
            output::note(format_args!(
                "{}: {} pairs of features reached, {} never reached",
                plain(&each.name),
                each.pairs_reached(),
                missed.len()
            ));
            missed.iter().for_each(|missed| output::note(format_args!("  {missed}")));
        }
        Ok(Status::of(&report))
    }
}

impl Replay {
    pub fn execute(self) -> Result<Status, Error> {
        let mut bad_files = Vec::new();
        let report = self.reporting.deliver(|| {
            let campaign = self.out.iter().fold(self.targets.campaign()?.shrink(!self.no_shrink), Campaign::out);
            follow(&self.reporting, campaign, |campaign| {
                let report;
                (report, bad_files) = crate::campaign::replay(campaign, &self.paths)?;
                Ok(report)
            })
        })?;
        self.out.iter().for_each(|out| name_page(out, &report));
        Ok(if bad_files.is_empty() { Status::of(&report) } else { Status::BadInput })
    }
}
