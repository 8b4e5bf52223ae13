//! The calls of `runtime` as the source of a standalone test.

use opdiff_onnx::Written;
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Case, DType, Failure};

use crate::onnx;
use crate::runtime::Settings;
use crate::rust_test::{Dialect, elements, outputs, primitive};

const VALUES: &str = "fn values<T: Copy + Into<f64>>(tensor: &Tensor<T>) -> Vec<f64> {
    tensor.iter().map(|&value| value.into()).collect()
}";

/// The test of a plan.
pub fn test(plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
    let dialect = Dialect {
        needs: "rten with `onnx_format`, rten-tensor, and `model.onnx` beside it".into(),
        imports: &[
            "rten::ModelOptions",
            "rten::RunOptions",
            "rten::ThreadPool",
            "rten_tensor::Tensor",
            "rten_tensor::prelude::* for Tensor",
        ],
        result: Some("Result<(), Box<dyn std::error::Error>>"),
        lengths: "shape",
        scalar: "[0usize; 0]",
        values: VALUES,
    };
    onnx::files(&dialect, plan, run)
}

fn run(case: &Case, model: &Written, file: &str) -> Vec<String> {
    let Settings { optimizes, prepacks, threads } = Settings::of(case);
    let mut lines = vec![
        "let mut loader = ModelOptions::with_all_ops();".into(),
        format!("loader.enable_optimization({optimizes}).prepack_weights({prepacks});"),
        format!("let model = loader.load(include_bytes!({file:?}).to_vec())?;"),
        "let mut options = RunOptions::default();".into(),
        format!("options.thread_pool = Some(ThreadPool::with_num_threads({threads}).into());"),
    ];
    let calls = onnx::calls(model);
    for (call, feeds) in calls.iter().enumerate() {
        let mut inputs = Vec::new();
        for (at, (name, tensor)) in feeds.iter().enumerate() {
            let data = elements(tensor, held(tensor.dtype()));
            lines.push(format!("let {name} = Tensor::from_data(&{:?}, vec!{data});", tensor.shape()));
            inputs.push(format!("(model.input_ids()[{at}], {name}.into())"));
        }
        let (result, options) =
            if call + 1 == calls.len() { ("let mut outputs = ", "options") } else { ("", "options.clone()") };
        lines.push(format!("{result}model.run(vec![{}], model.output_ids(), Some({options}))?;", inputs.join(", ")));
    }
    let take = |(output, &dtype): (&&str, &DType)| {
        format!("let {output}: Tensor<{}> = outputs.remove(0).try_into()?;", held(dtype))
    };
    lines.extend(outputs(case).iter().zip(&model.dtypes).map(take));
    lines
}

/// rten holds `int64` and `bool` tensors as `i32`.
fn held(dtype: DType) -> &'static str {
    if matches!(dtype, DType::I64 | DType::Bool) { "i32" } else { primitive(dtype) }
}
