//! The calls of `runtime` as the source of a standalone test.

use opdiff_onnx::{Feed, Written};
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{DType, Failure};

use crate::onnx;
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

fn run(way: &str, model: &Written, file: &str, outputs: &[&str]) -> Vec<String> {
    let step = if way == "plain" { "into_typed" } else { "into_optimized" };
    let feeds: Vec<String> = model.feeds.iter().map(|feed| format!("{}.into()", feed.name)).collect();
    let mut lines =
        vec![format!("let model = tract_onnx::onnx().model_for_read(&mut &include_bytes!({file:?})[..])?;")];
    lines.extend(model.feeds.iter().map(input));
    lines.push(format!("let outputs = model.{step}()?.into_runnable()?.run(tvec![{}])?;", feeds.join(", ")));
    for (at, (output, &dtype)) in outputs.iter().zip(&model.dtypes).enumerate() {
        match datum_type(dtype) {
            // tract holds some `int64` values as symbolic lengths.
            Ok(_) if dtype == DType::I64 => lines.push(format!("let {output} = outputs[{at}].cast_to::<i64>()?;")),
            Ok(declared) => lines.push(format!(
                "let {output} = &outputs[{at}];\nassert_eq!({output}.datum_type(), DatumType::{declared:?});"
            )),
            Err(_) => {}
        }
    }
    lines
}

fn input(Feed { name, tensor, .. }: &Feed) -> String {
    let cast = if tensor.dtype() == DType::F16 { ".cast_to::<f16>()?.into_owned()" } else { "" };
    format!(
        "let {name} = Tensor::from_shape(&{:?}, &{})?{cast};",
        tensor.shape(),
        elements(tensor, primitive(tensor.dtype()))
    )
}
