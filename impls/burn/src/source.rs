//! The frame of a standalone test.

use burn::tensor::Device;
use opdiff_oracle::Case;
use opdiff_oracle::standalone::{Check, TestFile, TestPlan};

use crate::context::Context;
use crate::rows::{self, Literal};
use crate::rust_test::{self, Dialect, Script};
use crate::{Result, graph};

const IMPORTS: &[&str] = &[
    "burn::nn::interpolate::Interpolate1dConfig",
    "burn::nn::interpolate::Interpolate2dConfig",
    "burn::nn::loss::KLDivLossConfig",
    "burn::nn::loss::MseLoss",
    "burn::nn::loss::Reduction",
    "burn::tensor::Bool",
    "burn::tensor::DType",
    "burn::tensor::Device",
    "burn::tensor::DeviceKind",
    "burn::tensor::IndexingUpdateOp",
    "burn::tensor::Int",
    "burn::tensor::Shape",
    "burn::tensor::Slice",
    "burn::tensor::Tensor",
    "burn::tensor::TensorData",
    "burn::tensor::activation",
    "burn::tensor::module",
    "burn::tensor::kind::Basic for values",
    "burn::tensor::ops::AttentionModuleOptions",
    "burn::tensor::ops::AvgPoolOptions",
    "burn::tensor::ops::CausalAlignment",
    "burn::tensor::ops::UnfoldOptions",
    "burn::tensor::ops::ConvOptions",
    "burn::tensor::ops::ConvTransposeOptions",
    "burn::tensor::ops::CoordinateTransformMode",
    "burn::tensor::ops::CubicOptions",
    "burn::tensor::ops::GridSampleOptions",
    "burn::tensor::ops::GridSamplePaddingMode",
    "burn::tensor::ops::InterpolateMode",
    "burn::tensor::ops::InterpolateOptions",
    "burn::tensor::ops::MaxPoolOptions",
    "burn::tensor::ops::NearestRoundingMode",
    "burn::tensor::ops::PadMode",
    "burn::tensor::quantization::QuantScheme",
    "burn::tensor::quantization::QuantStore",
    "burn::tensor::quantization::QuantValue",
    "burn::tensor::quantization::ScaleDtype",
];

const VALUES: &str = "fn values<const D: usize, K: Basic>(tensor: &Tensor<D, K>) -> Vec<f64> {
    tensor.to_data().iter::<f64>().collect()
}";

/// How a test gets the worker's device.
pub struct DeviceSource {
    /// The expression that makes it.
    pub code: &'static str,
    /// The features of burn that it needs, and anything else.
    pub needs: String,
}

/// The test of a plan.
pub fn test(plan: &TestPlan, device: &Device, source: &DeviceSource) -> Result<TestFile> {
    let write = |case: &Case, checks: &[Check]| {
        let mut cx = Context::new(device, case);
        let autodiff = if case.upstream.is_some() { ".autodiff()" } else { "" };
        cx.lines = Some(vec![format!("let device = {}{autodiff};", source.code)]);
        script(case, checks, cx)
    };
    let earlier: Vec<Script> = plan.case.before.iter().map(|case| write(case, &[])).collect::<Result<_>>()?;
    let needs = format!("burn with {}", source.needs);
    let dialect = Dialect { needs, imports: IMPORTS, result: None, lengths: "dims", scalar: "[1]", values: VALUES };
    Ok(rust_test::file(&dialect, plan, &earlier, &write(&plan.case.case, &plan.checks)?))
}

fn script(case: &Case, checks: &[Check], mut cx: Context) -> Result<Script> {
    let (outputs, mut backward) = (graph::forward(case, &mut cx)?.outputs, Vec::new());
    if let Some(objective) = graph::objective(case, &outputs, &cx)? {
        backward.push(format!("let objective = {};", objective.literal()));
        let mut gradients = checks.iter().filter(|check| check.gradient_of.is_some());
        let name = if gradients.clone().count() > 0 { "grads" } else { "_" };
        if gradients.all(|check| check.may_be_missing && check.data.iter().all(|&right| right == 0.0)) {
            backward.push("if !objective.is_tracked() {\n    return;\n}".into());
        }
        backward.push(format!("let {name} = objective.backward();"));
        let or_zeros = |input: &str| format!("unwrap_or_else(|| {input}.zeros_like())");
        backward.extend(rows::gradients(checks, |input| format!("{input}.grad(&grads)"), or_zeros));
    }
    Ok(Script { forward: cx.lines.unwrap_or_default(), backward })
}
