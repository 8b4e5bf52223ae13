//! The calls of `runtime` as the source of a standalone test.

use opdiff_onnx::Written;
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{DType, Failure};

use crate::onnx;
use crate::rust_test::{Dialect, elements, primitive};

const VALUES: &str = "fn values<T: Copy + Into<f64>>(tensor: &Tensor<T>) -> Vec<f64> {
    tensor.iter().map(|&value| value.into()).collect()
}";

/// The test of a plan.
pub fn test(plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
    let dialect = Dialect {
        needs: "rten with `onnx_format`, rten-tensor, and `model.onnx` beside it".into(),
        imports: &["rten::ModelOptions", "rten_tensor::Tensor", "rten_tensor::prelude::* for Tensor"],
        result: Some("Result<(), Box<dyn std::error::Error>>"),
        lengths: "shape",
        scalar: "[0usize; 0]",
        values: VALUES,
    };
    onnx::files(&dialect, plan, &[""], |_, model, file, outputs| run(model, file, outputs))
}

fn run(model: &Written, file: &str, outputs: &[&str]) -> Vec<String> {
    let mut lines = vec![format!("let model = ModelOptions::with_all_ops().load(include_bytes!({file:?}).to_vec())?;")];
    let mut feeds = Vec::new();
    for (at, feed) in model.feeds.iter().enumerate() {
        let (name, data) = (&feed.name, elements(&feed.tensor, held(feed.tensor.dtype())));
        lines.push(format!("let {name} = Tensor::from_data(&{:?}, vec!{data});", feed.tensor.shape()));
        feeds.push(format!("(model.input_ids()[{at}], {name}.into())"));
    }
    lines.push(format!("let inputs = vec![{}];", feeds.join(", ")));
    lines.push("let mut outputs = model.run(inputs, model.output_ids(), None)?;".into());
    let take = |(output, &dtype): (&&str, &DType)| {
        format!("let {output}: Tensor<{}> = outputs.remove(0).try_into()?;", held(dtype))
    };
    lines.extend(outputs.iter().zip(&model.dtypes).map(take));
    lines
}

/// rten holds `int64` and `bool` tensors as `i32`.
fn held(dtype: DType) -> &'static str {
    if matches!(dtype, DType::I64 | DType::Bool) { "i32" } else { primitive(dtype) }
}
