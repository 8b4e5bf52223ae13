//! The frame of a standalone test.

use opdiff_oracle::Case;
use opdiff_oracle::standalone::{Check, TestFile, TestPlan};

use crate::refusal::Result;
use crate::rows::{self, Row};
use crate::rust_test::{self, Dialect, Script};
use crate::value::{Operand, literal};
use crate::{device, graph};

const IMPORTS: &[&str] = &[
    "candle_core::DType",
    "candle_core::Device",
    "candle_core::Module for forward",
    "candle_core::ModuleT for forward_t",
    "candle_core::Result",
    "candle_core::Tensor",
    "candle_core::Var",
    "candle_nn::Activation",
    "candle_nn::BatchNorm",
    "candle_nn::Conv1d",
    "candle_nn::Conv1dConfig",
    "candle_nn::Conv2d",
    "candle_nn::Conv2dConfig",
    "candle_nn::ConvTranspose1d",
    "candle_nn::ConvTranspose1dConfig",
    "candle_nn::ConvTranspose2d",
    "candle_nn::ConvTranspose2dConfig",
    "candle_nn::Embedding",
    "candle_nn::GroupNorm",
    "candle_nn::LayerNorm",
    "candle_nn::Linear",
    "candle_nn::PReLU",
    "candle_nn::RmsNorm",
    "candle_nn::attention",
    "candle_nn::loss",
    "candle_nn::ops",
    "candle_nn::rotary_emb",
];

const VALUES: &str = "fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.flatten_all().and_then(|flat| flat.to_dtype(DType::F64)?.to_vec1()).unwrap()
}";

/// The test of a plan.
pub fn test(tables: &[&[Row]], plan: &TestPlan) -> Result<TestFile> {
    let dialect = Dialect {
        needs: "candle-core and candle-nn".into(),
        imports: IMPORTS,
        result: Some("Result<()>"),
        lengths: "dims",
        scalar: "[0usize; 0]",
        values: VALUES,
    };
    let earlier: Vec<Script> = plan.case.before.iter().map(|case| script(tables, case, &[])).collect::<Result<_>>()?;
    Ok(rust_test::file(&dialect, plan, &earlier, &script(tables, &plan.case.case, &plan.checks)?))
}

fn script(tables: &[&[Row]], case: &Case, checks: &[Check]) -> Result<Script> {
    let mut script = Script::default();
    script.forward.extend(device::opening());
    let values = graph::values(tables, case, literal, &mut script.forward)?;
    if let Some(objective) = graph::objective(case, &values, literal)? {
        let name = if checks.iter().any(|check| check.gradient_of.is_some()) { "grads" } else { "_" };
        script.backward.push(format!("let {name} = {}.backward()?;", objective.code()));
        let find = |input: &str| format!("grads.get(&{input}).cloned()");
        script.backward.extend(rows::gradients(checks, find, |input| format!("unwrap_or({input}.zeros_like()?)")));
    }
    Ok(script)
}
