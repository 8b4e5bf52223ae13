//! A standalone test of a model.

use opdiff_onnx::{Written, tensor_file};
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Case, Failure, Tensor};

use crate::rust_test::{self, Dialect, Script, outputs};

/// The test with its models, and the data in the form of ONNX's own test suite.
///
/// For each of `ways`, `run` spells how to run a model in a file, with the outputs in variables of given names.
pub fn files(
    dialect: &Dialect,
    plan: &TestPlan,
    ways: &[&str],
    run: impl Fn(&str, &Written, &str, &[&str]) -> Vec<String>,
) -> Result<Vec<TestFile>, Failure> {
    let script = |way: &str, case: &Case, model: &Written, file: &str| {
        let is_fed = |at: usize| model.feeds.iter().any(|feed| feed.input == Some(at));
        let text = case.to_string();
        let inside = text.lines().enumerate().filter(|&(at, _)| !is_fed(at)).map(|(_, line)| format!("// {line}"));
        Script { forward: inside.chain(run(way, model, file, &outputs(case))).collect(), backward: Vec::new() }
    };
    let (mut files, mut earlier) = (Vec::new(), Vec::new());
    for (at, case) in plan.case.before.iter().enumerate() {
        let (model, file) = (Written::fixed(case)?, format!("earlier_{}.onnx", at + 1));
        earlier.push(script(ways[0], case, &model, &file));
        files.push(TestFile::new(file, model.bytes));
    }
    let (case, model) = (&plan.case.case, Written::fixed(&plan.case.case)?);
    let ways: Vec<_> = ways.iter().map(|&way| (way.to_owned(), script(way, case, &model, "model.onnx"))).collect();
    files.insert(0, rust_test::file(dialect, plan, &earlier, &ways));
    for (at, feed) in model.feeds.iter().enumerate() {
        files.push(TestFile::new(format!("input_{at}.pb"), tensor_file(&feed.name, &feed.tensor)));
    }
    for (at, ((check, name), &dtype)) in plan.checks.iter().zip(outputs(case)).zip(&model.dtypes).enumerate() {
        let output = Tensor::from_f64(dtype, &check.shape, &check.data);
        files.push(TestFile::new(format!("output_{at}.pb"), tensor_file(name, &output)));
    }
    files.push(TestFile::new("model.onnx", model.bytes));
    Ok(files)
}
