//! ONNX's Attention, whose inputs may have gaps and may say how many keys of each batch are valid.

use opdiff_oracle::{DType, Op, Tensor, json};

use crate::graph::{Graph, Value};
use crate::node::{Outputs, Use};
use crate::{record, tensor};

const MASK: usize = 3;
const PAST_KEY: usize = 4;
const VALID_LENGTHS: usize = 6;

pub fn attention(graph: &mut Graph, node: &mut Use) -> Outputs {
    let valid = node.optional(VALID_LENGTHS);
    let length = |position: usize| {
        let shape = node.optional(position).map(|value| graph.shape(value)).unwrap_or_default();
        shape.len().checked_sub(2).map_or(0, |axis| shape[axis])
    };
    let (queries, keys) = (length(0), length(1) + length(PAST_KEY));
    node.inputs.resize(VALID_LENGTHS, None);
    let (mut op, mut operands) = record::prepare(graph, node)?;
    if let Some(valid) = valid {
        if operands.len() > PAST_KEY {
            return Err("it cannot have both a past and nonpad_kv_seqlen".into());
        }
        let is_seen = seen(&mut op, &graph.integers(valid)?, queries, keys)?;
        let is_seen = graph.constant(is_seen)?;
        operands.resize(MASK + 1, None);
        operands[MASK] = Some(operands[MASK].map_or(Ok(is_seen), |mask| restricted(graph, mask, is_seen, keys))?);
    }
    if let Some(gap @ None) = operands.get_mut(MASK) {
        let all = graph.number(DType::Bool, 1.0)?;
        *gap = Some(graph.expand(all, &[queries, keys])?);
    }
    graph.call(op, &record::without_gaps(operands)?)
}

/// Which keys each query sees. The queries end where the valid keys do, so this takes over the op's windows too.
fn seen(op: &mut Op, valid: &[i64], queries: usize, keys: usize) -> Result<Tensor, String> {
    let mut take = |name: &str| {
        let value = op.attr(name).and_then(|value| value.as_i64()).unwrap_or_default();
        op.set_attr(name, &json!(null)).map(|()| value)
    };
    let (is_causal, behind, ahead) = (take("is_causal")? == 1, take("left_window_size")?, take("right_window_size")?);
    let ahead = if is_causal { 0 } else { ahead };
    let shape = tensor::shape(&[valid.len(), 1, queries, keys].map(|length| length as i64))?;
    let is_seen = |at: usize| {
        let (valid, query, key) = (valid[at / keys / queries].max(0), (at / keys % queries) as i64, (at % keys) as i64);
        let distance = key.saturating_sub(valid - (queries as i64 - query));
        key < valid && (ahead < 0 || distance <= ahead) && (behind < 0 || distance >= -behind)
    };
    Ok(Tensor::new(&shape, (0..shape.iter().product()).map(is_seen).collect()))
}

/// A mask that also hides the keys that are not seen, and those past its own end.
fn restricted(graph: &mut Graph, mask: Value, is_seen: Value, keys: usize) -> Result<Value, String> {
    let dtype = graph.dtype(mask);
    let hiding = if dtype == DType::Bool { 0.0 } else { f64::NEG_INFINITY };
    let missing = graph.shape(mask).last().filter(|width| (2..keys).contains(width)).map_or(0, |width| keys - width);
    let padding = json!({"pads": [0, missing], "axes": [-1], "constant_value": record::float(hiding)});
    let mask = if missing > 0 { graph.apply_with("pad", &[mask], padding)? } else { mask };
    let hiding = graph.number(dtype, hiding)?;
    graph.apply("where", &[is_seen, mask, hiding])
}
