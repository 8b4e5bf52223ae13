//! The ways to make a case simpler. Each offers candidates until one is taken.

use serde_json::Value;

use super::axes::{recount, unlist, without_axis};
use super::edit::{self, Dimension, counting, entries, from_fn, set, set_entry, with_length};
use crate::internal::calls;
use crate::{Case, DType, Op, Tensor};

/// Returns true if it takes the candidate.
pub(super) type Offer<'a> = &'a mut dyn FnMut(Case) -> bool;

/// Cheap, large steps come first.
pub(super) const MOVES: &[fn(&Case, Offer) -> bool] = &[
    drop_nodes,
    drop_outputs,
    drop_operands,
    drop_gradients,
    shorten,
    drop_constants,
    keep_one_step,
    drop_axes,
    reset_attrs,
    simplify_entries,
    shorten_in_pairs,
    simplify_types,
    simplify_data,
];

fn edited(case: &Case, edit: impl FnOnce(&mut Case)) -> Case {
    let mut case = case.clone();
    edit(&mut case);
    case
}

fn drop_nodes(case: &Case, offer: Offer) -> bool {
    let (count, first) = (case.nodes.len(), case.inputs.len());
    let bypassed = |position: usize, arg: usize| {
        edited(case, |case| {
            case.nodes
                .iter_mut()
                .flat_map(|node| &mut node.args)
                .filter(|value| **value == first + position)
                .for_each(|value| *value = arg)
        })
    };
    let values = (count > 1).then(|| edit::node_values(case)).flatten();
    (1..count).any(|keep| offer(edited(case, |case| case.nodes.truncate(keep))))
        || values.is_some_and(|values| {
            (0..count - 1).rev().any(|position| offer(edit::materialized(case, &[position], &values)))
        })
        || (0..count - 1).any(|position| case.nodes[position].args.iter().any(|&arg| offer(bypassed(position, arg))))
}

/// Drops each further output, or else its upstream gradient.
fn drop_outputs(case: &Case, offer: Offer) -> bool {
    case.more_outputs().any(|position| {
        let without = |case: &mut Case| match std::mem::take(&mut case.nodes[position].is_output) {
            true => {}
            // Another result of the last call, which no node uses.
            false => _ = case.nodes.remove(position),
        };
        offer(edited(case, without))
            || (case.nodes[position].upstream.is_some()
                && offer(edited(case, |case| case.nodes[position].upstream = None)))
    })
}

/// Drops optional operands, and gives a user of a shared input a copy of its own.
fn drop_operands(case: &Case, offer: Offer) -> bool {
    let places = case
        .nodes
        .iter()
        .enumerate()
        .flat_map(|(position, node)| (0..node.args.len()).rev().map(move |arg| (position, arg)));
    places.into_iter().any(|(position, arg)| {
        let (node, value) = (&case.nodes[position], case.nodes[position].args[arg]);
        let shared = case.nodes.iter().flat_map(|node| &node.args).filter(|&&other| other == value).count() > 1;
        let own_copy = |input: &crate::Input| {
            edited(case, |case| {
                case.nodes[position].args[arg] = edit::add_input(case, input.tensor.clone(), input.grad)
            })
        };
        (node.args.len() > *node.op.arity().start()
            && offer(edited(case, |case| _ = case.nodes[position].args.remove(arg))))
            || case.inputs.get(value).is_some_and(|input| shared && offer(own_copy(input)))
    })
}

fn drop_gradients(case: &Case, offer: Offer) -> bool {
    let track_all =
        |case: &mut Case| case.inputs.iter_mut().for_each(|input| input.grad = input.tensor.dtype().is_float());
    case.upstream.is_some() && (offer(edited(case, |case| case.upstream = None)) || offer(edited(case, track_all)))
}

fn drop_constants(case: &Case, offer: Offer) -> bool {
    let mut constants = (0..case.inputs.len()).filter(|&input| case.inputs[input].constant);
    constants.any(|input| offer(edited(case, |case| case.inputs[input].constant = false)))
}

/// Lengths below `len` to try, far ones first. An empty axis may grow instead: emptiness is a cause of its own.
fn shorter(len: usize) -> Vec<usize> {
    let mut lengths: Vec<usize> = [1, 2, 3, 4, 5, 9, 17, 33, 65, 257, 65536]
        .into_iter()
        .chain((1..16).map(|halvings| len - (len >> halvings)))
        .collect();
    lengths.extend([len.saturating_sub(2), len.saturating_sub(1)]);
    lengths.retain(|&other| other > 0 && (other < len || (len, other) == (0, 1)));
    lengths.sort_unstable();
    lengths.dedup();
    lengths
}

/// The sets of dimensions that may have to keep one length between them, large sets first.
pub(crate) fn linked(case: &Case) -> Vec<(Vec<Dimension>, usize)> {
    let dimensions = edit::dimensions(case);
    let mut sets = Vec::new();
    for (at, &(dimension, len)) in dimensions.iter().enumerate() {
        let later: Vec<Dimension> =
            dimensions[at + 1..].iter().filter(|other| other.1 == len).map(|other| other.0).collect();
        let with = |keep: &dyn Fn(usize) -> bool| {
            (
                std::iter::once(dimension).chain((0..later.len()).filter(|&at| keep(at)).map(|at| later[at])).collect(),
                len,
            )
        };
        if later.len() <= 4 {
            sets.extend((0..1usize << later.len()).map(|mask| with(&|at| mask >> at & 1 == 1)));
        } else {
            sets.extend([with(&|_| true), with(&|_| false)]);
            sets.extend(
                (0..later.len().min(12))
                    .flat_map(|a| (0..=a).map(move |b| (a, b)))
                    .map(|(a, b)| with(&|at| at == a || at == b)),
            );
        }
    }
    sets.sort_by_key(|(set, len): &(Vec<Dimension>, usize)| std::cmp::Reverse((*len, set.len())));
    sets
}

fn shorten(case: &Case, offer: Offer) -> bool {
    linked(case).into_iter().any(|(dimensions, len)| {
        let holds_data = dimensions.iter().any(|dimension| matches!(dimension, Dimension::Axis { .. }));
        shorter(len).into_iter().any(|len| {
            offer(with_length(case, &dimensions, len, false))
                || (holds_data && offer(with_length(case, &dimensions, len, true)))
        })
    })
}

/// The element that shows a fault may lie in the middle of an axis, where cutting an end never reaches.
fn keep_one_step(case: &Case, offer: Offer) -> bool {
    linked(case).into_iter().filter(|&(_, len)| len > 2).any(|(dimensions, len)| {
        (1..len.min(24) - 1)
            .any(|step| offer(with_length(&with_length(case, &dimensions, step + 1, false), &dimensions, 1, true)))
    })
}

fn drop_axes(case: &Case, offer: Offer) -> bool {
    let all: Vec<usize> = (0..case.inputs.len()).collect();
    let mut sets: Vec<Vec<usize>> = vec![all.clone()];
    if all.len() > 1 {
        sets.extend(all.iter().flat_map(|&a| (0..=a.min(4)).map(move |b| if a == b { vec![a] } else { vec![b, a] })));
    }
    let rank = case.inputs.iter().map(|input| input.tensor.rank()).max().unwrap_or(0);
    let from_both_ends = |inputs: &[usize], axis| {
        [without_axis(case, inputs, |_| Some(axis)), without_axis(case, inputs, |rank| rank.checked_sub(axis + 1))]
    };
    sets.iter().any(|inputs| (0..rank).any(|axis| from_both_ends(inputs, axis).into_iter().flatten().any(&mut *offer)))
}

/// Offers each op that `change` makes of each node's, given the first operand's rank.
fn change_ops(case: &Case, offer: Offer, change: impl Fn(&Op, usize) -> Vec<Op>) -> bool {
    let specs = case.specs().unwrap_or_default();
    calls(&case.nodes).any(|call| {
        let node = &case.nodes[call.start];
        let rank = node.args.first().and_then(|&arg| specs.get(arg)).map_or(0, |spec| spec.rank());
        change(&node.op, rank).into_iter().filter(|op| *op != node.op).any(|op| {
            offer(edited(case, |case| case.nodes[call.clone()].iter_mut().for_each(|node| node.op = op.clone())))
        })
    })
}

fn changed(op: &Op, change: impl FnOnce(&mut Op)) -> Op {
    let mut op = op.clone();
    change(&mut op);
    op
}

/// Sets an attribute, and resets those that then have no effect.
pub(crate) fn with_attr(op: &Op, attr: &str, value: Value) -> Op {
    let mut op = changed(op, |op| set(op, attr, value));
    for &idle in op.attr_names() {
        if !op.uses_attr(idle) {
            set(&mut op, idle, Value::Null);
        }
    }
    op
}

/// The same resize with the lengths written out.
pub(crate) fn by_sizes(case: &Case, position: usize) -> Option<Case> {
    let output = case.specs().ok()?.swap_remove(case.inputs.len() + position);
    let mut case = case.clone();
    let Op::Resize(attrs) = &mut case.nodes[position].op else { return None };
    let axes = attrs.axes.clone().unwrap_or_else(|| (0..output.rank() as i64).collect());
    attrs.sizes =
        Some(axes.iter().map(|axis| output.shape[axis.rem_euclid(output.rank() as i64) as usize] as i64).collect());
    (attrs.scales, attrs.keep_aspect_ratio_policy) = (None, Default::default());
    Some(case)
}

fn reset_attrs(case: &Case, offer: Offer) -> bool {
    let resets = |op: &Op, rank: usize| {
        let mut ops = Vec::new();
        for (name, value) in op.stated_attrs() {
            ops.push(with_attr(op, name, Value::Null));
            ops.extend(
                op.attr_choices(name)
                    .into_iter()
                    .take_while(|choice| *choice != value)
                    .map(|choice| with_attr(op, name, choice)),
            );
        }
        // An implementation may take some attributes only together.
        let pairs =
            ops.iter().flat_map(|op| op.stated_attrs().into_iter().map(|(name, _)| with_attr(op, name, Value::Null)));
        ops.extend(pairs.collect::<Vec<_>>());
        ops.push(changed(op, |op| recount(op, rank, false)));
        ops.extend(
            (0..rank)
                .map(|at| changed(op, |op| unlist(op, at, rank)))
                .filter(|op| entries(op, "axes").is_some_and(|axes| !axes.is_empty())),
        );
        ops
    };
    (0..case.nodes.len()).filter_map(|position| by_sizes(case, position)).any(&mut *offer)
        || change_ops(case, offer, resets)
}

fn simpler_numbers(value: &Value) -> Vec<Value> {
    match (value.as_i64(), value.as_f64()) {
        (Some(whole), _) => [0, 1, 2, -1, whole / 2, whole - whole.signum()].map(Value::from).to_vec(),
        (_, Some(real)) => [
            1.0,
            0.0,
            2.0,
            0.5,
            1.5,
            -1.0,
            -0.5,
            real.round(),
            (real * 4.0).round() / 4.0,
            (real * 64.0).round() / 64.0,
        ]
        .map(Value::from)
        .to_vec(),
        _ if value.is_string() => vec![1.0.into()],
        _ => Vec::new(),
    }
}

fn simplify_entries(case: &Case, offer: Offer) -> bool {
    change_ops(case, offer, |op, _| {
        let mut ops = Vec::new();
        for (name, value) in op.stated_attrs() {
            let Value::Array(items) = &value else {
                ops.extend(simpler_numbers(&value).into_iter().map(|simpler| changed(op, |op| set(op, name, simpler))));
                continue;
            };
            for (at, item) in items.iter().enumerate() {
                // Some implementations take only pads or strides that are alike, so equal entries also move together.
                let alike = |simpler: &Value| {
                    items.iter().map(|other| if other == item { simpler } else { other }.clone()).collect()
                };
                ops.extend(simpler_numbers(item).iter().map(|simpler| changed(op, |op| set(op, name, alike(simpler)))));
                ops.extend(
                    simpler_numbers(item).into_iter().map(|simpler| changed(op, |op| set_entry(op, name, at, simpler))),
                );
            }
        }
        ops
    })
}

/// A fault may need a relation between a length and an attribute, which no step of one alone keeps.
fn shorten_in_pairs(case: &Case, offer: Offer) -> bool {
    const SCALES: [f64; 10] = [2.0, 0.5, 1.5, 1.25, 0.75, 2.5, 1.75, 2.25, 0.625, 3.0];
    let [.., node] = &case.nodes[..] else { return false };
    let Some((&input, data)) = node.args.first().and_then(|arg| Some((arg, case.inputs.get(*arg)?))) else {
        return false;
    };
    let shape = data.tensor.shape();
    let pair = |attr: &str, at: usize, axis: usize, offer: Offer| {
        let most = entries(&node.op, attr).and_then(|items| items[at].as_u64()).unwrap_or(0).clamp(4, 24);
        let long = shorter(shape[axis]).into_iter().filter(|&len| len > 16);
        (1..shape[axis].min(17)).chain(long).any(|len| {
            let values: Vec<Value> = match attr {
                "scales" => SCALES.map(Value::from).to_vec(),
                _ if len > 16 => vec![(len - 1).into(), (2 * len).into()],
                _ => (1..=most).map(Value::from).collect(),
            };
            let shorter = with_length(case, &[Dimension::Axis { input, axis }], len, false);
            values.iter().any(|value| {
                offer(edited(&shorter, |shorter| {
                    set_entry(&mut shorter.nodes[case.nodes.len() - 1].op, attr, at, value.clone())
                }))
            })
        })
    };
    ["sizes", "scales", "output_size", "kernel_shape"].into_iter().any(|attr| {
        let count = entries(&node.op, attr).map_or(0, |items| items.len());
        let axis_of = |at: usize| match entries(&node.op, "axes") {
            Some(axes) => crate::internal::axis(axes.get(at)?.as_i64()?, shape.len()).ok(),
            None => (shape.len() + at).checked_sub(count),
        };
        (0..count).any(|at| axis_of(at).is_some_and(|axis| pair(attr, at, axis, offer)))
    })
}

fn simplify_types(case: &Case, offer: Offer) -> bool {
    let retyped =
        |input: usize, dtype| edited(case, |case| case.inputs[input].tensor = case.inputs[input].tensor.cast(dtype));
    let mut integers = (0..case.inputs.len()).filter(|&input| !case.inputs[input].tensor.dtype().is_float());
    // In a graph, a node that only carries a value on may as well be an addition.
    let joining =
        |op: &Op, _| Op::named("add").into_iter().filter(|_| case.nodes.len() > 1 && op.arity().contains(&2)).collect();
    DType::FLOATS.iter().any(|&dtype| offer(edit::with_dtype(case, dtype)))
        || integers.any(|input| offer(retyped(input, DType::F32)) || offer(retyped(input, DType::I64)))
        || change_ops(case, offer, joining)
}

fn simpler_tensors(tensor: &Tensor) -> impl Iterator<Item = Tensor> + '_ {
    let (dtype, shape, len) = (tensor.dtype(), tensor.shape(), tensor.len());
    let with = move |range: std::ops::Range<usize>, new: fn(f64) -> f64| {
        from_fn(dtype, shape, |at| if range.contains(&at) { new(tensor.get(at)) } else { tensor.get(at) })
    };
    let tidy: [fn(f64) -> f64; 8] = [
        |_| 1.0,
        |_| 0.0,
        |_| 2.0,
        |_| -1.0,
        f64::round,
        f64::abs,
        |value| (value * 4.0).round() / 4.0,
        |value| (value * 64.0).round() / 64.0,
    ];
    // The whole, then halves, and so on; single elements only where there are few.
    let widths =
        (0..6).map(move |halvings| len.div_ceil(1 << halvings).max(1)).take_while(move |&width| width > 1 || len <= 32);
    let mut widths: Vec<usize> = widths.collect();
    widths.dedup();
    let ranges =
        widths.into_iter().flat_map(move |width| (0..len).step_by(width).map(move |start| start..start + width));
    let finite_ones = with(0..len, |value| if value.is_finite() { 1.0 } else { value });
    [counting(dtype, shape), finite_ones]
        .into_iter()
        .chain(ranges.flat_map(move |range| tidy.map(|new| with(range.clone(), new))))
}

fn simplify_data(case: &Case, offer: Offer) -> bool {
    let with_upstream =
        |position: usize, tensor| edited(case, |case| case.nodes[position].upstream = Some(Box::new(tensor)));
    let with_input = |input: usize, tensor| edited(case, |case| case.inputs[input].tensor = tensor);
    (0..case.inputs.len())
        .any(|input| simpler_tensors(&case.inputs[input].tensor).any(|tensor| offer(with_input(input, tensor))))
        || case
            .upstream
            .iter()
            .flat_map(simpler_tensors)
            .any(|tensor| offer(edited(case, |case| case.upstream = Some(tensor))))
        || case.outputs().skip(1).any(|(position, upstream)| {
            upstream.into_iter().flat_map(simpler_tensors).any(|tensor| offer(with_upstream(position, tensor)))
        })
}
