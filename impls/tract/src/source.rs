//! The calls of `runtime` as the source of a standalone test.

use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{DType, Failure, Input};

use crate::onnx::{self, Model};
use crate::runtime::{Mode, datum_type};
use crate::rust_test::{Dialect, elements, primitive};

const VALUES: &str = "fn values(tensor: &Tensor) -> Vec<f64> {
    let tensor = tensor.cast_to::<f64>().unwrap();
    (0..tensor.len()).map(|at| f64::from_ne_bytes(tensor.as_bytes()[8 * at..][..8].try_into().unwrap())).collect()
}";

/// One test for the plain model and one for the optimized, or only that of `mode`.
pub fn test(plan: &TestPlan, mode: Option<Mode>) -> Result<Vec<TestFile>, Failure> {
    let dialect = Dialect {
        needs: "tract-onnx, and `model.onnx` beside it".into(),
        imports: &["tract_onnx::prelude::* for Tensor"],
        result: Some("TractResult<()>"),
        lengths: "shape",
        scalar: "[0usize; 0]",
        values: VALUES,
    };
    let ways: &[&str] = match mode {
        Some(Mode::Plain) => &["plain"],
        Some(Mode::Optimized) => &["optimized"],
        None => &["plain", "optimized"],
    };
    onnx::files(&dialect, plan, ways, run)
}

fn run(way: &str, model: &Model, file: &str, output: &str) -> Vec<String> {
    let step = if way == "plain" { "into_typed" } else { "into_optimized" };
    let feeds: Vec<String> = model.feeds.iter().map(|feed| format!("{}.into()", feed.name)).collect();
    let mut lines =
        vec![format!("let model = tract_onnx::onnx().model_for_read(&mut &include_bytes!({file:?})[..])?;")];
    lines.extend(model.feeds.iter().copied().map(input));
    lines.push(format!("let {output} = model.{step}()?.into_runnable()?.run(tvec![{}])?.remove(0);", feeds.join(", ")));
    match datum_type(model.dtype) {
        // tract holds some `int64` values as symbolic lengths.
        Ok(_) if model.dtype == DType::I64 => lines.push(format!("let {output} = {output}.cast_to::<i64>()?;")),
        Ok(declared) => lines.push(format!("assert_eq!({output}.datum_type(), DatumType::{declared:?});")),
        Err(_) => {}
    }
    lines
}

fn input(Input { name, tensor, .. }: &Input) -> String {
    let cast = if tensor.dtype() == DType::F16 { ".cast_to::<f16>()?.into_owned()" } else { "" };
    format!(
        "let {name} = Tensor::from_shape(&{:?}, &{})?{cast};",
        tensor.shape(),
        elements(tensor, primitive(tensor.dtype()))
    )
}
