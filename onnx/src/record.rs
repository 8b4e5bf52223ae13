//! ONNX ops that mean the same as a record of the oracle.

use std::collections::HashMap;
use std::sync::LazyLock;

use opdiff_oracle::{DType, Op, Tensor};
use serde_json::Value as Json;

use crate::graph::{Graph, Value};
use crate::node::{Outputs, Use};
use crate::proto::Attribute;
use crate::tensor;

/// The operands after the first that are attributes here. Every reduction has `axes` too.
const OPERANDS_AS_ATTRIBUTES: &[(&str, &[&str])] = &[
    ("Clip", &["min", "max"]),
    ("Col2Im", &["image_shape", "block_shape"]),
    ("CumProd", &["axis"]),
    ("CumSum", &["axis"]),
    ("Expand", &["shape"]),
    ("OneHot", &["depth"]),
    ("Pad", &["pads", "constant_value", "axes"]),
    ("Reshape", &["shape"]),
    ("Resize", &["roi", "scales", "sizes"]),
    ("Slice", &["starts", "ends", "axes", "steps"]),
    ("Split", &["split"]),
    ("Squeeze", &["axes"]),
    ("Tile", &["repeats"]),
    ("TopK", &["k"]),
    ("Trilu", &["k"]),
    ("Unsqueeze", &["axes"]),
];

pub fn operands_as_attributes(kind: &str) -> &'static [&'static str] {
    let listed = OPERANDS_AS_ATTRIBUTES.iter().find(|(own, _)| *own == kind).map(|(_, names)| *names);
    listed.unwrap_or(if kind.starts_with("Reduce") { &["axes"] } else { &[] })
}

/// Far more than any list of lengths or axes has.
const MAX_ATTRIBUTE_ELEMENTS: usize = 1 << 12;

/// The record of an ONNX op, with default attributes.
pub fn find(kind: &str) -> Option<Op> {
    static RECORDS: LazyLock<HashMap<&str, Op>> = LazyLock::new(|| {
        Op::NAMES.iter().flat_map(|name| Op::named(name)).filter_map(|op| Some((op.about().onnx?, op))).collect()
    });
    RECORDS.get(kind).cloned()
}

pub fn float(value: f64) -> Json {
    if value.is_finite() { value.into() } else { opdiff_oracle::internal::number(value, DType::F64).into() }
}

/// Whether a float attribute can hold each element.
pub fn fits_f32(tensor: &Tensor) -> bool {
    let most = if tensor.dtype().is_float() { f64::INFINITY } else { f64::from(1 << f32::MANTISSA_DIGITS) };
    tensor
        .to_vec::<f64>()
        .into_iter()
        .all(|value| value.is_nan() || (DType::F32.round(value) == value && value.abs() <= most))
}

fn set_from_attribute(op: &mut Op, name: &str, attr: &Attribute) -> Result<(), String> {
    let value = match attr.kind {
        Attribute::INT if op.attr_choices(name).contains(&DType::F32.name().into()) || name.ends_with("dtype") => {
            // ONNX writes 0 for a type that follows from the operands.
            if attr.i() == 0 { Json::Null } else { tensor::dtype(attr.i())?.name().into() }
        }
        Attribute::INT => attr.i().into(),
        Attribute::FLOAT => float(attr.f().into()),
        Attribute::STRING => String::from_utf8_lossy(&attr.s).into(),
        Attribute::INTS => attr.ints.clone().into(),
        Attribute::FLOATS => attr.floats.iter().map(|&value| float(value.into())).collect(),
        _ => return Err(format!("attribute {name} is of a type that it cannot have")),
    };
    op.set_attr(name, &value)
}

fn set_from_operand(op: &mut Op, name: &str, graph: &mut Graph, operand: Value) -> Result<(), String> {
    if graph.values[operand].spec.elements() > MAX_ATTRIBUTE_ELEMENTS {
        return Err(format!("its {name} has shape {:?}, which is too large", graph.shape(operand)));
    }
    let tensor = graph.tensor(operand)?;
    let mut items: Vec<Json> = match tensor.dtype().is_float() {
        true if !fits_f32(&tensor) => return Err(format!("its {name} has more digits than opdiff's f32 holds")),
        true => tensor.to_vec().into_iter().map(float).collect(),
        false => tensor.to_vec::<i64>().into_iter().map(Json::from).collect(),
    };
    // Exporters write one number and a list of one for each other.
    match op.set_attr(name, &items.clone().into()) {
        Err(_) if items.len() == 1 => op.set_attr(name, &items.remove(0)),
        outcome => outcome,
    }
}

/// The record's op with the node's attributes, and the operands that stay operands.
pub fn prepare(graph: &mut Graph, node: &mut Use) -> Result<(Op, Vec<Option<Value>>), String> {
    let mut op = find(node.kind).ok_or_else(|| format!("opdiff does not know the op {}", node.kind))?;
    for &name in op.attr_names() {
        // ONNX spells a few in camel case, such as `transA`.
        let is_same = |own: &&str| own.replace('_', "").eq_ignore_ascii_case(&name.replace('_', ""));
        if let Some(attr) = node.attrs.iter().map(|(own, _)| *own).find(is_same).and_then(|own| node.take(own)) {
            set_from_attribute(&mut op, name, attr)?;
        }
    }
    let names = operands_as_attributes(node.kind);
    let mut operands = Vec::new();
    for (position, &input) in node.inputs.iter().enumerate() {
        match (position.checked_sub(1).and_then(|at| names.get(at)), input) {
            (Some(name), Some(value)) => set_from_operand(&mut op, name, graph, value)?,
            (Some(_), None) => {}
            (None, _) => operands.push(input),
        }
    }
    while operands.pop_if(|operand| operand.is_none()).is_some() {}
    Ok((op, operands))
}

pub fn without_gaps(operands: Vec<Option<Value>>) -> Result<Vec<Value>, String> {
    operands.into_iter().collect::<Option<_>>().ok_or_else(|| "an input before the last is left out".into())
}

/// Adds the record's op, once `adjust` has changed what differs from ONNX.
pub fn apply_adjusted(
    graph: &mut Graph,
    node: &mut Use,
    adjust: impl FnOnce(&mut Op) -> Result<(), String>,
) -> Outputs {
    let (mut op, operands) = prepare(graph, node)?;
    adjust(&mut op)?;
    graph.call(op, &without_gaps(operands)?)
}

pub fn apply(graph: &mut Graph, node: &mut Use) -> Outputs {
    apply_adjusted(graph, node, |_| Ok(()))
}
