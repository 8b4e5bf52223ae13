//! The worker's calls as the source of a standalone test. Each part here follows the module of the same name.

mod graph;
mod index;
mod math;
mod operand;
mod resize;
mod view;
mod window;

use burn::tensor::Device;
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Class, catch_panic};

use crate::Result;
use crate::graph::Ways;
use crate::rust_test::{self, Dialect, Script};

const IMPORTS: &[&str] = &[
    "burn::nn::interpolate::Interpolate1dConfig",
    "burn::nn::interpolate::Interpolate2dConfig",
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
    "burn::tensor::ops::AvgPoolOptions",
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
    pub needs: &'static str,
}

/// The test of the way that shows the fault. Where no run can tell which that is, each way gets a test.
pub fn test(plan: &TestPlan, device: &Device, source: &DeviceSource) -> Result<TestFile> {
    let case = &plan.case.case;
    let mut ways = Ways::default();
    let turns = match plan.class {
        None | Some(Class::Crash | Class::Timeout | Class::Flaky) => 0..Ways::MOST,
        Some(_) => {
            let _ = catch_panic(|| crate::graph::run(case, device, &mut ways));
            ways.turn..ways.turn + 1
        }
    };
    let mut script = |case, checks, turn| {
        ways.turn = turn;
        graph::script(case, checks, device, source.code, &mut ways)
    };
    let earlier: Vec<Script> = plan.case.before.iter().map(|case| script(case, &[][..], 0)).collect::<Result<_>>()?;
    let mut scripts: Vec<(String, Script)> = Vec::new();
    for turn in turns {
        let next = script(case, &plan.checks, turn)?;
        if scripts.iter().all(|(_, other)| *other != next) {
            scripts.push((if scripts.is_empty() { String::new() } else { format!("way_{}", scripts.len() + 1) }, next));
        }
    }
    let needs = format!("burn with {}", source.needs);
    let dialect = Dialect { needs, imports: IMPORTS, result: None, lengths: "dims", scalar: "[1]", values: VALUES };
    Ok(rust_test::file(&dialect, plan, &earlier, &scripts))
}
