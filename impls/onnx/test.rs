//! A standalone test of a model.

use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Case, Failure, Tensor};

use super::{Model, proto};
use crate::rust_test::{self, Dialect, Script};

/// The test with its models, and the data in the form of ONNX's own test suite.
///
/// For each of `ways`, `run` spells how to run a model in a file, with the output in a variable of a given name.
pub fn files(
    dialect: &Dialect,
    plan: &TestPlan,
    ways: &[&str],
    run: impl Fn(&str, &Model, &str, &str) -> Vec<String>,
) -> Result<Vec<TestFile>, Failure> {
    let script = |way: &str, case: &Case, model: &Model, file: &str| {
        let is_fed =
            |at: usize| case.inputs.get(at).is_some_and(|input| model.feeds.iter().any(|feed| feed.name == input.name));
        let text = case.to_string();
        let inside = text.lines().enumerate().filter(|&(at, _)| !is_fed(at)).map(|(_, line)| format!("// {line}"));
        let output = case.name(case.inputs.len() + case.nodes.len() - 1);
        Script { forward: inside.chain(run(way, model, file, output)).collect(), backward: Vec::new() }
    };
    let (mut files, mut earlier) = (Vec::new(), Vec::new());
    for (at, case) in plan.case.before.iter().enumerate() {
        let (model, file) = (Model::of(case)?, format!("earlier_{}.onnx", at + 1));
        earlier.push(script(ways[0], case, &model, &file));
        files.push(TestFile::new(file, model.bytes));
    }
    let (case, model) = (&plan.case.case, Model::of(&plan.case.case)?);
    let ways: Vec<_> = ways.iter().map(|&way| (way.to_owned(), script(way, case, &model, "model.onnx"))).collect();
    files.insert(0, rust_test::file(dialect, plan, &earlier, &ways));
    for (at, feed) in model.feeds.iter().enumerate() {
        files.push(TestFile::new(format!("input_{at}.pb"), proto::tensor(&feed.name, &feed.tensor).0));
    }
    if let (Some(check), Some(last)) = (plan.checks.first(), case.nodes.last()) {
        let output = Tensor::from_f64(model.dtype, &check.shape, &check.data);
        files.push(TestFile::new("output_0.pb", proto::tensor(&last.name, &output).0));
    }
    files.push(TestFile::new("model.onnx", model.bytes));
    Ok(files)
}
