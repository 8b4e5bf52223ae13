//! A whole case, and its quantized tensors.

use burn::tensor::Device;
use opdiff_oracle::ops::Dequantize;
use opdiff_oracle::standalone::Check;
use opdiff_oracle::{Case, Family, Op};

use super::operand::{Operand, upload};
use super::{index, math, resize, view, window};
use crate::graph::Ways;
use crate::rust_test::Script;
use crate::{Result, operands, quantized};

/// The statements that run `case` in the way whose turn it is.
pub fn script(case: &Case, checks: &[Check], device: &Device, device_code: &str, ways: &mut Ways) -> Result<Script> {
    let (specs, backward) = (operands::specs(case)?, case.upstream.is_some());
    let is_leaf = |value: usize| backward && case.inputs.get(value).is_some_and(|input| input.grad);
    let mut lines = vec![format!("let device = {device_code}{};", if backward { ".autodiff()" } else { "" })];
    for (value, input) in case.inputs.iter().enumerate() {
        let tracked = if is_leaf(value) { ".require_grad()" } else { "" };
        lines.push(format!("let {} = {}{tracked};", input.name, upload(&input.tensor)?));
    }
    let mut is_quantized = vec![false; case.inputs.len()];
    let mut later_uses: Vec<usize> = case.nodes.iter().flat_map(|node| node.args.iter().copied()).rev().collect();
    for node in &case.nodes {
        let mut args = Vec::new();
        for &arg in &node.args {
            later_uses.pop();
            let handle = if is_leaf(arg) || later_uses.contains(&arg) { ".clone()" } else { "" };
            let (code, spec) = (format!("{}{handle}", case.name(arg)), &specs[arg]);
            let mut operand =
                Operand { code, shape: spec.shape.to_vec(), dtype: spec.dtype, quantized: is_quantized[arg] };
            if operand.quantized && !quantized::is_kept_by(&node.op, device) {
                (operand.code, operand.quantized) = (dequantized(&operand.code, operand.rank(), ways), false);
            }
            args.push(operand);
        }
        let (code, stays_quantized) = match &node.op {
            Op::Dequantize(attrs) => quantize(attrs, &args, backward, &mut lines)?,
            op => (call(op, &args, ways, &mut lines)?, args[0].quantized),
        };
        lines.push(format!("let {} = {code};", node.name));
        is_quantized.push(stays_quantized);
    }
    let output = case.name(is_quantized.len() - 1);
    if let (Some(true), Some(check)) = (is_quantized.last(), checks.first()) {
        lines.push(format!("let {output} = {};", dequantized(output, check.shape.len(), ways)));
    }
    let mut script = Script { forward: lines, backward: Vec::new() };
    if let Some(upstream) = &case.upstream {
        script.backward.push(format!("let upstream = {};", upload(upstream)?));
        if checks.iter().skip(1).all(|check| check.may_be_missing && check.data.iter().all(|&right| right == 0.0)) {
            script.backward.push(format!("if !{output}.is_tracked() {{\n    return;\n}}"));
        }
        script.backward.push(format!("let grads = ({output}.clone() * upstream).backward();"));
        let or_zeros = |input: &str| format!("unwrap_or_else(|| {input}.zeros_like())");
        script.backward.extend(operands::gradients(checks, |input| format!("{input}.grad(&grads)"), or_zeros));
    }
    Ok(script)
}

/// The expression for a node. Statements that it needs first go to `lines`.
fn call(op: &Op, args: &[Operand], ways: &mut Ways, lines: &mut Vec<String>) -> Result<String> {
    match (op, op.family()) {
        (Op::Resize(attrs), _) => resize::resize(attrs, &args[0], ways, lines),
        (Op::GridSample(attrs), _) => Ok(resize::grid_sample(attrs, &args[0], &args[1], lines)),
        (Op::Cast(_), _) => math::call(op, args),
        (Op::Expand(_) | Op::Where(_) | Op::Pad(_), _) | (_, Family::View) => view::call(op, args),
        (_, Family::Pool | Family::Conv) => window::call(op, args, lines),
        (_, Family::Index) => index::call(op, args),
        _ => math::call(op, args),
    }
}

/// The expression for a `dequantize` node, and whether its tensor is still quantized.
fn quantize(attrs: &Dequantize, args: &[Operand], backward: bool, lines: &mut Vec<String>) -> Result<(String, bool)> {
    let (levels, scale) = (&args[0], &args[1]);
    let (store, block) = quantized::layout(attrs, &levels.shape, scale.shape.iter().product())?;
    let blocks = block.as_ref().map_or_else(String::new, |block| format!(".per_block({block:?}, ScaleDtype::F32)"));
    lines.extend([
        format!(
            "let scheme = QuantScheme::default().with_value(QuantValue::Q8F).with_store(QuantStore::{store:?}){blocks};"
        ),
        format!("let levels: Vec<i8> = {levels}.into_data().iter().collect();"),
        format!("let scales: Vec<f32> = {scale}.into_data().iter().collect();"),
        format!("let data = TensorData::quantized(levels, {:?}, scheme, &scales, None);", levels.shape),
    ]);
    let from_data = |device: &str| format!("Tensor::<{}>::from_data(data, {device})", levels.rank());
    Ok(match (backward, block) {
        (true, _) => (from_data("&device.clone().without_autodiff()") + ".dequantize().autodiff()", false),
        (false, None) => (from_data("&device"), true),
        (false, Some(_)) => (from_data("&device") + ".dequantize()", false),
    })
}

fn dequantized(x: &str, rank: usize, ways: &mut Ways) -> String {
    match ways.choose(2) {
        0 => format!("{x}.dequantize()"),
        _ => format!("Tensor::<{}>::from_data({x}.to_data(), &device).dequantize()", rank.max(1)),
    }
}
