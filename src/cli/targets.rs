//! The arguments that say which implementations to check.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::builtin::BUILT_IN;
use crate::findings::Kind;
use crate::setup::{self, FRAMEWORKS};
use crate::worker::Command;
use crate::{Campaign, Error, Implementation, Known, Severity};

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Implementations")]
pub(super) struct Targets {
    /// An implementation that `opdiff list` shows; wgpu:TEXT picks the adapter with TEXT in its name [default: scalar and simd]
    #[arg(long = "impl", value_name = "NAME", value_delimiter = ',')]
    names: Vec<String>,
    /// A shell command that starts a worker
    #[arg(long = "worker", value_name = "CMD")]
    workers: Vec<String>,
    /// Run built-in implementations in processes of their own, so that a crash or a hang is a finding
    #[arg(long)]
    isolate: bool,
    /// The time that a worker has for a small case; it grows with the case's size, and a hang is confirmed with ten times as much
    #[arg(long, value_parser = duration, default_value = "10s")]
    timeout: Duration,
    /// Have a worker run each case past element 2^31 of huge tensors, in this much memory; 18 is enough for all ops in 16 bits
    #[arg(long, value_name = "GIB", value_parser = clap::value_parser!(u16).range(3..))]
    offsets: Option<u16>,
    /// Fields of the arithmetic to judge by, in place of the declared ones, such as '{"factors": "tf32"}'
    #[arg(long, value_name = "JSON", value_parser = arithmetic)]
    arithmetic: Option<Map<String, Value>>,
    /// Whose f64 values to judge by
    #[arg(long, value_parser = ["reference", "libtorch"], default_value = "reference", ignore_case = true)]
    oracle: String,
    #[command(flatten)]
    accepted: Accepted,
}

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "What fails")]
pub(super) struct Accepted {
    /// The accepted findings [default: the nearest opdiff.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Fail only on findings of this severity or worse: wrong, fails, edge, slight, disputed [default: on all]
    #[arg(long, value_name = "SEVERITY", value_delimiter = ',')]
    fail_on: Vec<Severity>,
    /// Let a kind of finding through: empty, nonfinite, nan-in-maxima, ties, edge, slight, disputed
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    allow: Vec<Kind>,
}

impl Accepted {
    pub fn known(&self) -> Result<Known, Error> {
        let known = self.config.as_ref().map_or_else(Known::discover, Known::read)?;
        let known = self.fail_on.iter().copied().max().into_iter().fold(known, Known::fail_on);
        Ok(self.allow.iter().copied().fold(known, Known::allow))
    }
}

/// Reads `30s`, `5m` or `1h 30m`. A bare number is seconds.
pub(super) fn duration(text: &str) -> Result<Duration, String> {
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    }
}

fn arithmetic(text: &str) -> Result<Map<String, Value>, String> {
    let fields: Map<String, Value> = serde_json::from_str(text).map_err(|error| error.to_string())?;
    crate::implementation::redeclared(&Default::default(), &fields).map(|_| fields)
}

impl Targets {
    /// Whether the user named no implementation.
    pub fn are_default(&self) -> bool {
        self.names.is_empty() && self.workers.is_empty()
    }

    fn named(&self, name: &str) -> Result<Implementation, Error> {
        let name = name.trim().to_lowercase();
        let worker = |argv| self.started_by(Command::program(argv));
        if FRAMEWORKS.contains(&name.as_str()) {
            let missing = || Error::CouldNotRun(format!("{name} is not set up; run `opdiff setup {name}`"));
            return Ok(worker(setup::installed(&name).ok_or_else(missing)?.argv).named_by(&["--impl", &name]));
        }
        let implementation = Implementation::builtin_among(&name, FRAMEWORKS)?;
        if self.offsets.is_some() {
            return Err(Error::Usage(format!("--offsets is for frameworks and workers, and {name} is built in")));
        }
        if !self.isolate {
            return Ok(implementation);
        }
        let program = std::env::current_exe()
            .map_err(|error| Error::CouldNotRun(format!("cannot find the opdiff program: {error}")))?;
        Ok(worker(vec![program.into(), "serve".into(), (&name).into()]).named_by(&["--impl", &name, "--isolate"]))
    }

    pub fn implementations(&self) -> Result<Vec<Implementation>, Error> {
        let names = if self.are_default() { always_there().map(String::from).collect() } else { self.names.clone() };
        names.iter().map(|name| self.named(name)).chain(self.workers.iter().map(|line| Ok(self.worker(line)))).collect()
    }

    fn worker(&self, line: &str) -> Implementation {
        self.started_by(Command::shell(line)).named_by(&["--worker", line])
    }

    fn started_by(&self, command: Command) -> Implementation {
        Implementation::worker(match self.offsets {
            // The allowance grows with a case's inputs, which stay small here.
            Some(gibibytes) => command.timeout(self.timeout.saturating_mul(30)).memory(u64::from(gibibytes) << 30),
            None => command.timeout(self.timeout),
        })
    }

    /// The implementation of this name, or else the worker that this command starts.
    pub fn build(&self, text: &str) -> Result<Implementation, Error> {
        let stem = text.trim().split(':').next().unwrap_or_default().to_lowercase();
        let mut names =
            BUILT_IN.iter().map(|(name, _)| name).chain(FRAMEWORKS).chain(&["planted", "sound", "undeclared"]);
        if names.any(|name| *name == stem) { self.named(text) } else { Ok(self.worker(text)) }
    }

    pub fn known(&self) -> Result<Known, Error> {
        self.accepted.known()
    }

    /// A campaign on the implementations that were named.
    pub fn campaign(&self) -> Result<Campaign, Error> {
        self.campaign_on(self.implementations()?)
    }

    pub fn campaign_on(&self, implementations: Vec<Implementation>) -> Result<Campaign, Error> {
        let fields = self.arithmetic.clone().unwrap_or_default();
        let placed = |each| self.offsets.into_iter().fold(each, Implementation::at_far_offsets);
        let implementations = implementations.into_iter().map(|each| placed(each).redeclaring(&fields));
        let mut campaign = implementations.fold(Campaign::new().known(self.known()?), Campaign::implementation);
        if self.offsets.is_some() {
            // Each job would take that memory.
            campaign = campaign.jobs(1);
        }
        for name in always_there() {
            campaign = campaign.witness(Implementation::builtin(name)?);
        }
        if self.oracle.eq_ignore_ascii_case("libtorch") {
            campaign = campaign.oracle(libtorch_oracle()?);
        }
        Ok(campaign)
    }
}

fn always_there() -> impl Iterator<Item = &'static str> {
    BUILT_IN.into_iter().filter(|(_, feature)| feature.is_none()).map(|(name, _)| name)
}

fn libtorch_oracle() -> Result<Implementation, Error> {
    #[cfg(feature = "libtorch")]
    return Ok(Implementation::new(opdiff_libtorch::LibtorchOracle::default));
    #[cfg(not(feature = "libtorch"))]
    Err(crate::builtin::missing_feature("the libtorch oracle", "libtorch"))
}
