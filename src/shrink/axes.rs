//! Taking an axis out of a case, or putting one in, with the attributes that speak of it.

use serde_json::Value;

use super::edit::{entries, set};
use crate::{Case, Op, Spec, Tensor};

/// Lists with one entry for each listed axis, or two: all the starts, then all the ends.
const BY_LISTED_AXIS: [&str; 7] = ["sizes", "scales", "roi", "starts", "ends", "steps", "pads"];
/// The same for each axis after the batch and the channels.
const BY_SPATIAL_AXIS: [&str; 7] =
    ["kernel_shape", "strides", "dilations", "pads", "output_padding", "output_shape", "output_size"];

fn reshaped(tensor: &Tensor, shape: &[usize]) -> Tensor {
    tensor.take(shape, &(0..tensor.len()).collect::<Vec<_>>())
}

fn remove_entries(op: &mut Op, attrs: &[&str], at: usize, count: usize) {
    for attr in attrs {
        if let Some(items) = entries(op, attr) {
            set(
                op,
                attr,
                items
                    .into_iter()
                    .enumerate()
                    .filter(|(position, _)| position % count != at)
                    .map(|(_, item)| item)
                    .collect(),
            );
        }
    }
}

/// The axes that an op's lists speak of, as stated or implied.
fn listed(op: &Op, rank: usize) -> Option<Vec<i64>> {
    let implied = entries(op, "starts").map_or(rank, |starts| starts.len());
    op.attr("axes").map(|axes| serde_json::from_value(axes).unwrap_or_else(|_| (0..implied as i64).collect()))
}

/// Takes an axis off the op's lists. The tensor keeps it.
pub(crate) fn unlist(op: &mut Op, at: usize, rank: usize) {
    if let Some(mut axes) = listed(op, rank).filter(|axes| at < axes.len()) {
        remove_entries(op, &BY_LISTED_AXIS, at, axes.len());
        axes.remove(at);
        set(op, "axes", axes.into());
    }
}

/// Counts the op's axes from the front, or else from the back.
pub(crate) fn recount(op: &mut Op, rank: usize, from_back: bool) {
    let counted = |axis: i64| axis.rem_euclid(rank.max(1) as i64) - if from_back { rank as i64 } else { 0 };
    renumber(op, counted);
}

fn renumber(op: &mut Op, change: impl Fn(i64) -> i64) {
    for attr in ["axis", "axes", "perm"] {
        match op.attr(attr) {
            Some(Value::Array(axes)) => set(op, attr, axes.iter().filter_map(Value::as_i64).map(&change).collect()),
            Some(Value::Number(axis)) => set(op, attr, change(axis.as_i64().unwrap_or(0)).into()),
            _ => {}
        }
    }
}

fn forget(op: &mut Op, axis: usize, rank: usize) {
    let names = |stated: &i64| stated.rem_euclid(rank as i64) == axis as i64;
    if let Some(axes) = listed(op, rank) {
        let implied = entries(op, "axes").is_none();
        if let Some(at) = axes.iter().position(names) {
            unlist(op, at, rank);
        }
        if implied {
            set(op, "axes", Value::Null);
        }
    } else if axis >= 2 {
        remove_entries(op, &BY_SPATIAL_AXIS, axis - 2, rank - 2);
    }
    if let Some(perm) = entries(op, "perm") {
        set(op, "perm", perm.into_iter().filter(|from| !from.as_i64().is_some_and(|from| names(&from))).collect());
    }
    remove_entries(op, &["repeats"], axis, rank);
    if let Some(at) = entries(op, "shape")
        .filter(|_| matches!(op, Op::Expand(_)))
        .and_then(|shape| (shape.len() + axis).checked_sub(rank))
    {
        remove_entries(op, &["shape"], at, usize::MAX);
    }
    let (axis, rank) = (axis as i64, rank as i64);
    renumber(op, |stated| stated - i64::from(stated > axis) + i64::from(stated < axis - rank));
}

/// Rebuilds the attributes of each node whose first operand changed its rank.
fn adapted(old: &Case, mut case: Case, mut adapt: impl FnMut(&mut Op, usize)) -> Option<Case> {
    let before = Case::new(old.inputs.clone(), old.nodes.clone(), None).specs().ok()?;
    let mut specs: Vec<Spec> = case.inputs.iter().map(|input| input.tensor.spec().clone()).collect();
    for node in &mut case.nodes {
        let first = *node.args.first()?;
        if specs[first].rank() != before[first].rank() {
            adapt(&mut node.op, before[first].rank());
        }
        let results = node.op.infer_all(&node.args.iter().map(|&arg| &specs[arg]).collect::<Vec<_>>()).ok()?;
        specs.push(results.into_iter().nth(node.result)?);
    }
    Some(case)
}

/// The case without an axis of length 1 in these inputs. `axis` gives its place for a rank.
pub(crate) fn without_axis(old: &Case, inputs: &[usize], axis: impl Fn(usize) -> Option<usize>) -> Option<Case> {
    let mut case = old.clone();
    for &input in inputs {
        let tensor = &mut case.inputs[input].tensor;
        let mut shape = tensor.shape().to_vec();
        if let Some(at) = axis(shape.len()).filter(|&at| shape.get(at) == Some(&1)) {
            shape.remove(at);
            *tensor = reshaped(tensor, &shape);
        }
    }
    adapted(old, case, |op, rank| {
        axis(rank).filter(|&axis| axis < rank).into_iter().for_each(|axis| forget(op, axis, rank))
    })
}

/// The case with a new first axis of length 1 in these inputs.
pub(crate) fn with_first_axis(old: &Case, inputs: &[usize]) -> Option<Case> {
    let mut case = old.clone();
    for &input in inputs {
        let tensor = &mut case.inputs[input].tensor;
        *tensor = reshaped(tensor, &[&[1], tensor.shape()].concat());
    }
    adapted(old, case, |op, rank| {
        if let Some(axes) = listed(op, rank) {
            set(op, "axes", axes.into());
        }
        renumber(op, |axis| axis + i64::from(axis >= 0));
        for (attr, first) in [("perm", 0), ("repeats", 1)] {
            if let Some(items) = entries(op, attr) {
                set(op, attr, [first.into()].into_iter().chain(items).collect::<Vec<Value>>().into());
            }
        }
    })
}
