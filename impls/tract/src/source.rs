//! The calls of `runtime` as the source of a standalone test.

use opdiff_onnx::Written;
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Case, DType, Failure, Tensor};

use crate::onnx;
use crate::runtime::{Mode, datum_type};
use crate::rust_test::{Dialect, elements, outputs, primitive};

const VALUES: &str = "fn values(tensor: &Tensor) -> Vec<f64> {
    let tensor = tensor.cast_to::<f64>().unwrap();
    (0..tensor.len()).map(|at| f64::from_ne_bytes(tensor.as_bytes()[8 * at..][..8].try_into().unwrap())).collect()
}";

/// The test of a plan.
pub fn test(plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
    let dialect = Dialect {
        needs: "tract-onnx, and `model.onnx` beside it".into(),
        imports: &["tract_onnx::prelude::* for Tensor"],
        result: Some("TractResult<()>"),
        lengths: "shape",
        scalar: "[0usize; 0]",
        values: VALUES,
    };
    onnx::files(&dialect, plan, run)
}

fn run(case: &Case, model: &Written, file: &str) -> Vec<String> {
    let steps = match Mode::of(case) {
        Mode::Plain => "into_typed()?",
        Mode::Decluttered => "into_typed()?.into_decluttered()?",
        Mode::Optimized => "into_optimized()?",
    };
    let mut lines = vec![
        format!("let model = tract_onnx::onnx().model_for_read(&mut &include_bytes!({file:?})[..])?;"),
        format!("let mut state = model.{steps}.into_runnable()?.spawn()?;"),
    ];
    let calls = onnx::calls(model);
    for (at, feeds) in calls.iter().enumerate() {
        let names: Vec<String> = feeds.iter().map(|(name, _)| format!("{name}.into()")).collect();
        let result = if at + 1 == calls.len() { "let outputs = " } else { "" };
        lines.extend(feeds.iter().map(input).chain([format!("{result}state.run(tvec![{}])?;", names.join(", "))]));
    }
    for (at, (output, &dtype)) in outputs(case).iter().zip(&model.dtypes).enumerate() {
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

fn input(&(name, tensor): &(&str, &Tensor)) -> String {
    let cast = if tensor.dtype() == DType::F16 { ".cast_to::<f16>()?.into_owned()" } else { "" };
    format!(
        "let {name} = Tensor::from_shape(&{:?}, &{})?{cast};",
        tensor.shape(),
        elements(tensor, primitive(tensor.dtype()))
    )
}
