//! The command line.

mod accept;
mod check;
mod compare;
mod conformance;
mod corpus;
mod formula;
mod inspect;
mod list;
mod merge;
mod output;
mod reporting;
mod targets;
mod workers;
mod write_test;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::setup::{self, SetupError};
use crate::{Error, Report};

const EXAMPLES: &str = "\
Examples:
  opdiff run                                        check the built-in kernels for a few seconds
  opdiff run --impl planted:resize-one-output       see what a finding looks like
  opdiff setup candle && opdiff run --impl candle   test a framework
  opdiff run --worker 'python my_worker.py'         test your own kernel
  opdiff corpus add --all                           keep the last run's findings in corpus/
  opdiff replay corpus --impl candle                check stored cases

Exit status: 0 no new finding, 1 findings, 2 bad arguments or a bad file, 3 could not run.";

/// A differential fuzzer for tensor kernels: finds wrong values and wrong gradients.
#[derive(Parser)]
#[command(name = "opdiff", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Generate cases, check them, and report each distinct fault
    Run(check::Run),
    /// Check stored cases
    Replay(check::Replay),
    /// Print the reference's answer to each case, with its bounds
    Eval(inspect::Eval),
    /// Show how the right value of one element comes about
    Explain(inspect::Explain),
    /// Print the smallest case with the same fault
    Shrink(inspect::Shrink),
    /// Write stored cases as tests in a framework's own terms
    WriteTest(write_test::WriteTest),
    /// Show each implementation, what it supports, and how to get one that is missing
    List(list::List),
    /// Build or install the worker for a framework
    Setup(setup::Args),
    /// List a finding in opdiff.toml, so that it no longer fails a run
    Accept(accept::Accept),
    /// Keep regression cases
    #[command(subcommand)]
    Corpus(corpus::Command),
    /// Compare two builds or two stored runs, case by case
    Diff(compare::Compare),
    /// Join the shards of a run
    Merge(merge::Merge),
    /// Make a page of stored runs: implementations against ops
    Conformance(conformance::Conformance),
    /// Tell what a worker gets wrong in the protocol
    CheckWorker(workers::CheckWorker),
    /// Answer cases as a worker, with a built-in implementation
    Serve(workers::Serve),
    /// Draw and judge the cases of the Python process that starts it
    #[command(hide = true)]
    CheckFormula,
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(opdiff completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    Clean = 0,
    Findings = 1,
    BadInput = 2,
    CouldNotRun = 3,
}

impl Status {
    fn of(report: &Report) -> Self {
        match (report.problems.is_empty(), report.new_findings().next()) {
            (false, _) => Status::CouldNotRun,
            (true, Some(_)) => Status::Findings,
            (true, None) => Status::Clean,
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let status = execute(Cli::parse().command).unwrap_or_else(|error| {
        output::error(&error);
        if matches!(error, Error::CouldNotRun(_)) { Status::CouldNotRun } else { Status::BadInput }
    });
    ExitCode::from(status as u8)
}

fn execute(command: Command) -> Result<Status, Error> {
    match command {
        Command::Run(args) => args.execute(),
        Command::Replay(args) => args.execute(),
        Command::Eval(args) => args.execute(),
        Command::Explain(args) => args.execute(),
        Command::Shrink(args) => args.execute(),
        Command::WriteTest(args) => args.execute(),
        Command::List(args) => args.execute(),
        Command::Accept(args) => args.execute(),
        Command::Corpus(command) => command.execute(),
        Command::Diff(args) => args.execute(),
        Command::Merge(args) => args.execute(),
        Command::Conformance(args) => args.execute(),
        Command::CheckWorker(args) => args.execute(),
        Command::Serve(args) => args.execute(),
        Command::CheckFormula => formula::execute(),
        Command::Setup(args) => setup::run(&args).map(|()| Status::Clean).map_err(|error| match error {
            SetupError::Usage(cause) => Error::Usage(cause),
            SetupError::Failed(cause) => Error::CouldNotRun(cause),
        }),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "opdiff", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end()).map(|()| Status::Clean)
        }
    }
}
