//! ONNX ops that have a record, but allow more than it does or once meant something else.

use opdiff_oracle::{DType, Op, json};
use serde_json::Value as Json;

use crate::attention::attention;
use crate::compose::{self, Rule, along_axis};
use crate::graph::{Graph, Value};
use crate::node::{Outputs, Use};
use crate::{record, tensor};

/// How an ONNX op becomes opdiff's ops, if it is known.
pub fn rule(kind: &str) -> Option<Rule> {
    let with_record: Rule = match kind {
        "Attention" => attention,
        "Clip" => clip,
        "ConvTranspose" => conv_transpose,
        "DequantizeLinear" => dequantize,
        "GroupNormalization" => group_norm,
        "Gemm" => gemm,
        "GridSample" => grid_sample,
        "LogSoftmax" => |graph, node| softmax(graph, node, "log_softmax"),
        "Pad" => pad,
        "Pow" => pow,
        "QuantizeLinear" => quantize,
        "Reshape" => reshape,
        "Resize" => resize,
        "Softmax" => |graph, node| softmax(graph, node, "softmax"),
        "BatchNormalization" | "LayerNormalization" | "RMSNormalization" => in_widest_float,
        "Einsum" | "MatMul" | "MaxPool" | "PRelu" | "Relu" => on_any_numbers,
        "MatMulInteger" => with_zero_points,
        "Split" => split,
        _ if kind.starts_with("Reduce") => reduce,
        _ => record::apply,
    };
    compose::find(kind).or(record::find(kind).map(|_| with_record))
}

fn softmax(graph: &mut Graph, node: &mut Use, op: &str) -> Outputs {
    along_axis(graph, node, |graph, x, axis| graph.apply_with(op, &[x], json!({"axis": axis})))
}

/// An input that is left out counts as empty.
fn is_empty(graph: &Graph, input: Option<Value>) -> bool {
    input.is_none_or(|value| graph.values[value].spec.elements() == 0)
}

/// Applies a record that takes no integers or bools to them too, by way of a dtype that holds them.
fn on_any_numbers(graph: &mut Graph, node: &mut Use) -> Outputs {
    let dtype = graph.dtype(node.input(0)?);
    let takes = |dtype: &DType| record::find(node.kind).is_some_and(|op| op.about().takes.has(*dtype));
    let stand_ins = [dtype, if dtype == DType::Bool { DType::U8 } else { dtype }, DType::F64];
    let wide = stand_ins.into_iter().find(takes).unwrap_or(dtype);
    let operands = if node.kind.starts_with("Reduce") { 1 } else { node.inputs.len() };
    for input in node.inputs[..operands].iter_mut().flatten().filter(|_| wide != dtype) {
        *input = graph.cast(*input, wide)?;
    }
    let y = record::apply(graph, node)?[0];
    Ok(vec![graph.cast(y, dtype)?])
}

/// No axes mean all of them, unless a flag says that each element is reduced alone.
fn reduce(graph: &mut Graph, node: &mut Use) -> Outputs {
    let x = node.input(0)?;
    if !(node.flag("noop_with_empty_axes")? && is_empty(graph, node.optional(1))) {
        return on_any_numbers(graph, node);
    }
    let column = graph.reshape(x, &[graph.values[x].spec.elements(), 1])?;
    node.inputs = vec![Some(column), Some(graph.number(DType::I64, 1.0)?)];
    let y = on_any_numbers(graph, node)?[0];
    Ok(vec![graph.reshape(y, &graph.shape(x))?])
}

/// From opset 29 on, the first operand may have any rank. Its vectors then count as the rows of a matrix.
fn gemm(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (mut a, b) = (node.input(0)?, node.input(1)?);
    let rank = graph.shape(a).len();
    if matches!(rank, 0 | 2) {
        return on_any_numbers(graph, node);
    }
    if node.flag("transA")? && rank > 1 {
        let order: Vec<usize> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
        a = graph.apply_with("permute", &[a], json!({"perm": order}))?;
    }
    let is_transposed = node.attrs.iter().any(|(name, attr)| *name == "transB" && attr.i() != 0);
    let columns = graph.shape(b).get(usize::from(!is_transposed)).copied().unwrap_or(1);
    let mut shape = graph.shape(a);
    let (rows, depth) = (shape[..rank - 1].iter().product(), std::mem::replace(&mut shape[rank - 1], columns));
    node.inputs[0] = Some(graph.reshape(a, &[rows, depth])?);
    if let Some(c) = node.optional(2).filter(|&c| graph.shape(c).len() > 1) {
        let c = graph.expand(c, &shape)?;
        node.inputs[2] = Some(graph.reshape(c, &[rows, columns])?);
    }
    let y = on_any_numbers(graph, node)?[0];
    Ok(vec![graph.reshape(y, &shape)?])
}

/// An `output_shape` beyond what the windows cover implies an `output_padding`.
fn conv_transpose(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (mut op, operands) = record::prepare(graph, node)?;
    let operands = record::without_gaps(operands)?;
    let mut unpadded = op.clone();
    ["output_shape", "pads", "auto_pad"].into_iter().try_for_each(|name| unpadded.set_attr(name, &Json::Null))?;
    let covered = unpadded.infer(&operands.iter().map(|&operand| &graph.values[operand].spec).collect::<Vec<_>>());
    if let (Op::ConvTranspose(attrs), Ok(covered)) = (&mut op, covered)
        && let Some(wanted) = attrs.output_shape.as_ref().filter(|_| attrs.output_padding.is_none())
    {
        let beyond = wanted.iter().zip(&covered.shape[2..]).map(|(&wanted, &covered)| wanted.max(0) - covered as i64);
        let padding: Vec<i64> = beyond.map(|beyond| beyond.max(0)).collect();
        attrs.output_padding = padding.iter().any(|&length| length > 0).then_some(padding);
    }
    graph.call(op, &operands)
}

fn reshape(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (x, stated, allows_zero) = (node.input(0)?, graph.integers(node.input(1)?)?, node.flag("allowzero")?);
    let (old, elements) = (graph.shape(x), graph.values[x].spec.elements());
    let misfit = || format!("shape {old:?} cannot become {:?}", &stated[..stated.len().min(16)]);
    let length = |(axis, &length): (usize, &i64)| match length {
        0 if !allows_zero => old.get(axis).copied(),
        -1 => Some(1),
        _ => usize::try_from(length).ok(),
    };
    let mut shape: Vec<usize> = stated.iter().enumerate().map(length).collect::<Option<_>>().ok_or_else(misfit)?;
    if let Some(free) = stated.iter().position(|&length| length == -1) {
        let others = shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
        shape[free] = elements.checked_div(others).filter(|_| !stated[free + 1..].contains(&-1)).ok_or_else(misfit)?;
    }
    Ok(vec![graph.reshape(x, &shape)?])
}

fn resize(graph: &mut Graph, node: &mut Use) -> Outputs {
    if node.opset < 11 {
        return Err(format!("it meant something else in opset {}; convert the model to opset 11 or later", node.opset));
    }
    // Opset 11 needs each input, so those that do not count are empty.
    node.inputs = node
        .inputs
        .iter()
        .enumerate()
        .map(|(at, &input)| input.filter(|_| at == 0 || !is_empty(graph, input)))
        .collect();
    record::apply_adjusted(graph, node, |op| if op.uses_attr("roi") { Ok(()) } else { op.set_attr("roi", &Json::Null) })
}

fn grid_sample(graph: &mut Graph, node: &mut Use) -> Outputs {
    // The modes were `bilinear` and `bicubic` before opset 20.
    let mode = node.text("mode")?.map(|mode| mode.trim_start_matches("bi").to_owned());
    record::apply_adjusted(graph, node, |op| op.set_attr("mode", &json!(mode)))
}

/// Whether an input can become a float attribute with no change in its value or in what is checked.
fn suits_attribute(graph: &mut Graph, input: Option<Value>) -> Result<bool, String> {
    let Some(value) = input else { return Ok(true) };
    let is_computed = graph.values[value].source.is_some() && !graph.values[value].is_constant;
    Ok(!is_computed && record::fits_f32(&*graph.tensor(value)?))
}

fn clip(graph: &mut Graph, node: &mut Use) -> Outputs {
    if suits_attribute(graph, node.optional(1))? && suits_attribute(graph, node.optional(2))? {
        return record::apply(graph, node);
    }
    let limits = [("maximum", node.optional(1)), ("minimum", node.optional(2))];
    let limit = |y, (op, limit): (&str, Option<Value>)| limit.map_or(Ok(y), |limit| graph.apply(op, &[y, limit]));
    Ok(vec![limits.into_iter().try_fold(node.input(0)?, limit)?])
}

fn pad(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (x, fill) = (node.input(0)?, node.optional(2).filter(|&fill| !is_empty(graph, Some(fill))));
    node.inputs.get_mut(2).into_iter().for_each(|input| *input = None);
    let (mut op, _) = record::prepare(graph, node)?;
    let Some(fill) = fill.filter(|_| op.uses_attr("constant_value")) else {
        // Before opset 11 the fill was an attribute.
        node.float("value")?.map_or(Ok(()), |fill| op.set_attr("constant_value", &record::float(fill)))?;
        return graph.call(op, &[x]);
    };
    if suits_attribute(graph, Some(fill))? {
        op.set_attr("constant_value", &record::float(graph.scalar(fill)?))?;
        return graph.call(op, &[x]);
    }
    let inside = graph.number(DType::Bool, 1.0)?;
    let inside = graph.expand(inside, &graph.shape(x))?;
    let (inside, padded) = (graph.call(op.clone(), &[inside])?[0], graph.call(op, &[x])?[0]);
    let fill = graph.reshape(fill, &[])?;
    Ok(vec![graph.apply("where", &[inside, padded, fill])?])
}

/// The narrowest float dtype that holds the values of all these.
fn widest_float(dtypes: impl IntoIterator<Item = DType>) -> DType {
    let wider = |a: DType, b: DType| match (a, b) {
        _ if a == b => a,
        (DType::F64, _) | (_, DType::F64) => DType::F64,
        _ => DType::F32,
    };
    dtypes.into_iter().map(|dtype| if dtype.is_float() { dtype } else { DType::F64 }).reduce(wider).unwrap_or_default()
}

/// For ops whose parameters may have another dtype than their data.
fn in_widest_float(graph: &mut Graph, node: &mut Use) -> Outputs {
    // The result of an RMS norm has the dtype of its scale.
    let dtype = graph.dtype(node.input(usize::from(node.kind == "RMSNormalization"))?);
    let wide = widest_float(node.inputs.iter().flatten().map(|&input| graph.dtype(input)));
    for input in node.inputs.iter_mut().flatten() {
        *input = graph.cast(*input, wide)?;
    }
    let mut results = record::apply(graph, node)?;
    results[0] = graph.cast(results[0], dtype)?;
    Ok(results)
}

fn pow(graph: &mut Graph, node: &mut Use) -> Outputs {
    let (base, exponent) = (node.input(0)?, node.input(1)?);
    let dtype = graph.dtype(base);
    // A whole exponent that the base's dtype holds needs no wider arithmetic.
    if dtype.is_float() && graph.dtype(exponent).is_integer() {
        let whole = graph.tensor(exponent)?;
        if whole.cast(dtype).cast(whole.dtype()) == *whole {
            node.inputs[1] = Some(graph.cast(exponent, dtype)?);
        }
    }
    in_widest_float(graph, node)
}

/// Before opset 18, the number of parts was that of the outputs.
fn split(graph: &mut Graph, node: &mut Use) -> Outputs {
    let outputs = node.outputs;
    record::apply_adjusted(graph, node, |op| match op.is_default("split") && op.is_default("num_outputs") {
        true => op.set_attr("num_outputs", &outputs.into()),
        false => Ok(()),
    })
}

/// The division is in the dtype of the scale.
fn quantize(graph: &mut Graph, node: &mut Use) -> Outputs {
    node.inputs[0] = Some(graph.cast(node.input(0)?, graph.dtype(node.input(1)?))?);
    record::apply(graph, node)
}

fn dequantize(graph: &mut Graph, node: &mut Use) -> Outputs {
    let Some(dtype) = node.int("output_dtype")?.filter(|&number| number != 0).map(tensor::dtype).transpose()? else {
        return record::apply(graph, node);
    };
    let scale = node.input(1)?;
    node.inputs[1] = Some(graph.cast(scale, widest_float([dtype, graph.dtype(scale)]))?);
    let y = record::apply(graph, node)?[0];
    Ok(vec![graph.cast(y, dtype)?])
}

/// Before opset 21, there was a scale and a bias for each group, not for each channel.
fn group_norm(graph: &mut Graph, node: &mut Use) -> Outputs {
    let channels = graph.shape(node.input(0)?).get(1).copied().unwrap_or(0);
    for input in node.inputs[1..].iter_mut().flatten().filter(|_| node.opset < 21) {
        let groups = graph.values[*input].spec.elements();
        let column = graph.reshape(*input, &[groups, 1])?;
        let repeated = graph.expand(column, &[groups, channels / groups.max(1)])?;
        *input = graph.reshape(repeated, &[channels])?;
    }
    record::apply(graph, node)
}

/// The first operand's zero point may be left out before the second's.
fn with_zero_points(graph: &mut Graph, node: &mut Use) -> Outputs {
    if node.optional(2).is_none() && node.optional(3).is_some() {
        node.inputs[2] = Some(graph.number(graph.dtype(node.input(0)?), 0.0)?);
    }
    record::apply(graph, node)
}
