//! `eval`, `explain` and `shrink`: commands on single cases.

use std::path::PathBuf;

use super::targets::Targets;
use super::{Status, output};
use crate::stored::{find_all, find_one};
use crate::{Arithmetic, BadFile, Error, Judge};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  opdiff eval case.json")]
pub(super) struct Eval {
    /// Case files, ONNX models each followed by its arrays, or folders to search
    #[arg(required = true, value_name = "CASE")]
    paths: Vec<PathBuf>,
}

impl Eval {
    /// A bad file still gets its line, so that lines and cases stay in step.
    pub fn execute(self) -> Result<Status, Error> {
        let mut status = Status::Clean;
        for stored in find_all(&self.paths)? {
            output::print(match stored.read() {
                Ok(file) => Judge::new(&file.case, &Arithmetic::default()).to_json(),
                Err(bad) => {
                    output::error(&bad);
                    status = Status::BadInput;
                    crate::json!({"error": bad.to_string()}).to_string()
                }
            })?;
        }
        Ok(status)
    }
}

#[derive(clap::Args, Debug)]
#[command(after_help = "\
Example:
  opdiff shrink case.json --impl candle > small.json

The case goes to standard output and the finding to standard error. The exit status is 1 if the case \
shows a fault, and 0 if it passes.")]
pub(super) struct Shrink {
    /// The case file
    #[arg(value_name = "CASE")]
    path: PathBuf,
    #[command(flatten)]
    targets: Targets,
}

impl Shrink {
    pub fn execute(self) -> Result<Status, Error> {
        let report =
            self.targets.campaign()?.known(crate::Known::default()).replay(std::slice::from_ref(&self.path))?;
        if let Some(finding) = report.findings.first() {
            output::note(finding);
            return output::print(finding.case.to_string().trim_end()).map(|()| Status::Findings);
        }
        if !report.problems.is_empty() {
            return Err(Error::CouldNotRun(report.problems.join("\n")));
        }
        output::note(format_args!("{} shows no fault, so there is nothing to shrink", self.path.display()));
        Ok(Status::Clean)
    }
}

#[derive(clap::Args, Debug)]
#[command(
    after_help = "Examples:\n  opdiff explain case.json --index 0,0,1,2\n  opdiff explain case.json --grad x --index 3"
)]
pub(super) struct Explain {
    /// A case file, an ONNX test, or a model followed by its arrays
    #[arg(required = true, value_name = "CASE")]
    paths: Vec<PathBuf>,
    /// The element's index [default: the first element]
    #[arg(long, value_name = "I,J,…", value_delimiter = ',')]
    index: Option<Vec<usize>>,
    /// Explain the gradient of this input, not the output
    #[arg(long, value_name = "INPUT")]
    grad: Option<String>,
    /// Explain this node's value, such as another output
    #[arg(long, value_name = "NAME", conflicts_with = "grad")]
    node: Option<String>,
}

impl Explain {
    pub fn execute(self) -> Result<Status, Error> {
        let stored = find_one(&self.paths)?;
        let case = stored.read()?.case;
        let specs = case.specs().map_err(|invalid| BadFile::new(&stored.path, invalid))?;
        let named =
            (0..specs.len()).find(|&value| Some(case.name(value)) == self.grad.as_deref().or(self.node.as_deref()));
        let index = self.index.unwrap_or_else(|| vec![0; specs[named.unwrap_or(specs.len() - 1)].rank()]);
        let judge = Judge::new(&case, &Arithmetic::default());
        let lines = match &self.node {
            Some(node) => judge.explain_node(node, &index),
            None => judge.explain(self.grad.as_deref(), &index),
        };
        let lines = lines.map_err(|cause| BadFile::new(&stored.path, cause))?;
        output::print(format_args!("{case}\n\n{}", lines.join("\n"))).map(|()| Status::Clean)
    }
}
