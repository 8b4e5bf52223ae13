//! A standalone test of a model.

use opdiff_onnx::{Written, tensor_file};
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Case, Failure, Tensor};

use crate::rust_test::{self, Dialect, Script, outputs};

/// The tensors that each call of the loaded model is fed, by name. The last call is the case.
pub fn calls<'a>(model: &'a Written) -> Vec<Vec<(&'a str, &'a Tensor)>> {
    let names = || model.feeds.iter().map(|feed| feed.name.as_str());
    let own = names().zip(model.feeds.iter().map(|feed| &*feed.tensor)).collect();
    model.earlier.iter().map(|earlier| names().zip(earlier).collect()).chain([own]).collect()
}

/// The test with its models, and the data in the form of ONNX's own test suite.
///
/// `run` spells how to run a case's model, which lies in a file.
pub fn files(
    dialect: &Dialect,
    plan: &TestPlan,
    run: impl Fn(&Case, &Written, &str) -> Vec<String>,
) -> Result<Vec<TestFile>, Failure> {
    let script = |case: &Case, model: &Written, file: &str| {
        let is_fed = |at: usize| model.feeds.iter().any(|feed| feed.input == Some(at));
        let text = case.to_string();
        let inside = text.lines().enumerate().filter(|&(at, _)| !is_fed(at)).map(|(_, line)| format!("// {line}"));
        Script { forward: inside.chain(run(case, model, file)).collect(), backward: Vec::new() }
    };
    let (mut files, mut earlier) = (Vec::new(), Vec::new());
    for (at, case) in plan.case.before.iter().enumerate() {
        let (model, file) = (Written::new(case)?, format!("earlier_{}.onnx", at + 1));
        earlier.push(script(case, &model, &file));
        files.push(TestFile::new(file, model.bytes));
    }
    let (case, model) = (&plan.case.case, Written::new(&plan.case.case)?);
    files.insert(0, rust_test::file(dialect, plan, &earlier, &script(case, &model, "model.onnx")));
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
