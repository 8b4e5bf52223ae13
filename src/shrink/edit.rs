//! Changes to a case that keep it in one piece. The shrinker and the search for a cause share them.

use serde_json::Value;

use crate::internal::Domain;
use crate::{Arithmetic, Case, DType, Input, Judge, Node, Op, Shape, Spec, Tensor};

/// A place that holds a length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dimension {
    Axis { input: usize, axis: usize },
    Entry { node: usize, attr: &'static str, at: usize },
}

pub(crate) fn entries(op: &Op, attr: &str) -> Option<Vec<Value>> {
    if let Value::Array(items) = op.attr(attr)? { Some(items) } else { None }
}

/// Each dimension with its length.
pub(crate) fn dimensions(case: &Case) -> Vec<(Dimension, usize)> {
    let mut dimensions = Vec::new();
    for (input, tensor) in case.inputs.iter().map(|input| &input.tensor).enumerate() {
        dimensions.extend(tensor.shape().iter().enumerate().map(|(axis, &len)| (Dimension::Axis { input, axis }, len)));
    }
    for (node, op) in case.nodes.iter().map(|node| &node.op).enumerate() {
        for &attr in op.attr_names().iter().filter(|attr| op.attr_domain(attr) == Domain::Lengths) {
            let lengths =
                entries(op, attr).unwrap_or_default().into_iter().map(|len| len.as_u64().unwrap_or(0) as usize);
            dimensions.extend(lengths.enumerate().map(|(at, len)| (Dimension::Entry { node, attr, at }, len)));
        }
    }
    dimensions
}

/// `tensor` in another shape of the same rank: each axis starts at its `skip` and wraps around.
pub(crate) fn window(tensor: &Tensor, shape: &[usize], skip: &[usize]) -> Tensor {
    if tensor.is_empty() {
        return counting(tensor.dtype(), shape);
    }
    let mut positions = vec![0];
    for ((&len, &skip), &old) in shape.iter().zip(skip).zip(tensor.shape()) {
        let steps: Vec<usize> = (0..len).map(|step| (step + skip) % old).collect();
        let mut longer = Vec::with_capacity(positions.len() * len);
        positions.iter().for_each(|start| longer.extend(steps.iter().map(|step| start * old + step)));
        positions = longer;
    }
    tensor.take(shape, &positions)
}

/// 1, 2, 3, … in floats, which tells the elements apart at a glance; zeros in other types.
pub(crate) fn counting(dtype: DType, shape: &[usize]) -> Tensor {
    from_fn(dtype, shape, |at| counted(dtype, at))
}

/// One element of [`counting`].
pub(crate) fn counted(dtype: DType, at: usize) -> f64 {
    if dtype.is_float() { (at % 251 + 1) as f64 } else { 0.0 }
}

pub(crate) fn from_fn(dtype: DType, shape: &[usize], value: impl FnMut(usize) -> f64) -> Tensor {
    Tensor::from_f64(dtype, shape, &(0..shape.iter().product()).map(value).collect::<Vec<_>>())
}

/// Values with nothing special about them.
pub(crate) fn ordinary(spec: &Spec, rng: &mut fastrand::Rng) -> Tensor {
    from_fn(spec.dtype, &spec.shape, |_| (0.05 + 1.2 * rng.f64()) * if rng.bool() { 1.0 } else { -1.0 })
}

/// The case with ordinary values in each float tensor.
pub(crate) fn refilled(case: &Case, rng: &mut fastrand::Rng) -> Case {
    let mut case = case.clone();
    for tensor in case.inputs.iter_mut().map(|input| &mut input.tensor).chain(&mut case.upstream) {
        if tensor.dtype().is_float() {
            *tensor = ordinary(tensor.spec(), rng);
        }
    }
    case
}

/// The case with these dimensions at length `len`. Cut axes keep their start, or else their end.
pub(crate) fn with_length(case: &Case, dimensions: &[Dimension], len: usize, keep_end: bool) -> Case {
    let mut case = case.clone();
    for &dimension in dimensions {
        match dimension {
            Dimension::Axis { input, axis } => {
                let tensor = &case.inputs[input].tensor;
                let (mut shape, mut skip) = (Shape::from_slice(tensor.shape()), vec![0; tensor.rank()]);
                (skip[axis], shape[axis]) = (if keep_end { shape[axis].saturating_sub(len) } else { 0 }, len);
                case.inputs[input].tensor = window(tensor, &shape, &skip);
            }
            Dimension::Entry { node, attr, at } => set_entry(&mut case.nodes[node].op, attr, at, len.into()),
        }
    }
    case
}

/// The elements of the largest input of [`with_length`], with an empty axis counted as 1.
pub(crate) fn largest_input(case: &Case, dimensions: &[Dimension], len: usize) -> usize {
    let elements = |input: usize| {
        let lengths = case.inputs[input].tensor.shape().iter().enumerate();
        let changed =
            lengths.map(|(axis, &old)| if dimensions.contains(&Dimension::Axis { input, axis }) { len } else { old });
        changed.fold(1, |count: usize, len| count.saturating_mul(len.max(1)))
    };
    (0..case.inputs.len()).map(elements).max().unwrap_or(0)
}

pub(crate) fn set_entry(op: &mut Op, attr: &str, at: usize, value: Value) {
    if let Some(mut items) = entries(op, attr).filter(|items| at < items.len()) {
        items[at] = value;
        set(op, attr, items.into());
    }
}

/// Sets an attribute, if the op has it, it may change, and the value fits.
pub(crate) fn set(op: &mut Op, attr: &str, value: Value) {
    if op.attr_domain(attr) != Domain::Fixed {
        let _ = op.set_attr(attr, &value);
    }
}

/// The case with every float in `dtype`.
pub(crate) fn with_dtype(case: &Case, dtype: DType) -> Case {
    let mut case = case.clone();
    case.inputs
        .iter_mut()
        .filter(|input| input.tensor.dtype().is_float())
        .for_each(|input| input.tensor = input.tensor.cast(dtype));
    case
}

/// The case without the values that no output needs.
pub(crate) fn pruned(case: Case) -> Case {
    let first = case.inputs.len();
    let mut needed = vec![false; first + case.nodes.len()];
    case.outputs().for_each(|(position, _)| needed[first + position] = true);
    for (position, node) in case.nodes.iter().enumerate().rev() {
        if needed[first + position] {
            node.args.iter().for_each(|&arg| needed[arg] = true);
        }
    }
    if needed.iter().all(|&kept| kept) {
        return case;
    }
    let renumbered = |value: usize| needed[..value].iter().filter(|&&kept| kept).count();
    let inputs = case.inputs.into_iter().zip(&needed).filter(|&(_, &kept)| kept).map(|(input, _)| input);
    let nodes = case.nodes.into_iter().zip(&needed[first..]).filter(|&(_, &kept)| kept);
    let nodes = nodes.map(|(mut node, _)| {
        node.args.iter_mut().for_each(|arg| *arg = renumbered(*arg));
        node
    });
    let mut kept = Case::new(inputs.collect(), nodes.collect(), case.upstream);
    kept.variant = case.variant;
    kept
}

/// Adds an input, and gives its number.
pub(crate) fn add_input(case: &mut Case, tensor: Tensor, grad: bool) -> usize {
    let number = case.inputs.len();
    let taken = |name: &String| (0..number + case.nodes.len()).any(|value| case.name(value) == name);
    let name = (0..).map(|count| format!("x{count}")).find(|name| !taken(name)).unwrap_or_default();
    case.nodes.iter_mut().flat_map(|node| &mut node.args).filter(|arg| **arg >= number).for_each(|arg| *arg += 1);
    case.inputs.push(Input::new(name, tensor, grad));
    number
}

/// The case with these nodes replaced by inputs that hold their right values.
pub(crate) fn materialized(case: &Case, positions: &[usize], values: &[Tensor]) -> Case {
    let (tracked, first, mut case) = (case.tracked(), case.inputs.len(), case.clone());
    for &position in positions {
        let input = add_input(&mut case, values[position].clone(), tracked[first + position]);
        let value = case.inputs.len() + position;
        case.nodes.iter_mut().flat_map(|node| &mut node.args).filter(|arg| **arg == value).for_each(|arg| *arg = input);
    }
    case
}

pub(crate) fn node_values(case: &Case) -> Option<Vec<Tensor>> {
    Judge::new(case, &Arithmetic::default()).node_values().ok()
}

/// The input that a value is, or is a view of.
pub(crate) fn root(case: &Case, value: usize) -> Option<usize> {
    match case.producer(value) {
        None => Some(value),
        Some(node) if node.op.is_view() => root(case, *node.args.first()?),
        Some(_) => None,
    }
}

/// For a node that takes indices: the input that holds them, and the length that each entry of a tuple counts along.
pub(crate) fn index_limits(case: &Case, specs: &[Spec], node: &Node) -> Option<(usize, Vec<usize>)> {
    let (data, indices) = (specs.get(*node.args.first()?)?, specs.get(*node.args.get(1)?)?);
    let number = |attr| node.op.attr(attr).and_then(|value| value.as_i64());
    let lengths = match node.op {
        Op::GatherNd(_) | Op::ScatterNd(_) => data
            .shape
            .iter()
            .skip(number("batch_dims").unwrap_or(0) as usize)
            .take(*indices.shape.last()?)
            .copied()
            .collect(),
        Op::Gather(_) | Op::IndexSelect(_) | Op::GatherElements(_) | Op::ScatterElements(_) => {
            vec![data.shape[crate::internal::axis(number("axis")?, data.rank()).ok()?]]
        }
        _ => return None,
    };
    Some((root(case, node.args[1])?, lengths)).filter(|(_, lengths): &(_, Vec<usize>)| !lengths.is_empty())
}

/// A convolution's channels follow from its weight and its groups.
fn fit_channels(case: &mut Case, position: usize) -> Option<()> {
    let groups = case.nodes[position].op.attr("group")?.as_u64().filter(|&groups| groups > 0)? as usize;
    let node = case.nodes[position].clone();
    let weight = case.inputs.get(*node.args.get(1)?)?.tensor.shape();
    let (whole, grouped) = (weight.first()?.next_multiple_of(groups), weight.get(1)? * groups);
    let (inputs, outputs) = if matches!(node.op, Op::Conv(_)) { (grouped, whole) } else { (whole, grouped) };
    for (&input, (axis, len)) in node.args.iter().zip([(1, inputs), (0, whole), (0, outputs)]) {
        if case.inputs.get(input).and_then(|input| input.tensor.shape().get(axis)).is_some_and(|&old| old != len) {
            *case = with_length(case, &[Dimension::Axis { input, axis }], len, false);
        }
    }
    Some(())
}

/// A reshape whose operand has changed its size becomes a flattening.
fn fit_reshape(case: &mut Case, position: usize) -> Option<()> {
    let Op::Reshape(attrs) = &case.nodes[position].op else { return None };
    let operand = *case.nodes[position].args.first()?;
    let elements = case.specs_so_far().0.get(operand)?.elements();
    (attrs.shape.iter().fold(1, |count: i64, &len| count.saturating_mul(len)) != elements as i64)
        .then(|| set(&mut case.nodes[position].op, "shape", vec![elements].into()))
}

/// Mends what follows from an edit: channels, reshapes, indices and the upstream gradient. `None` if the case is invalid all the same.
pub(crate) fn refit(case: Case) -> Option<Case> {
    refit_within(case, usize::MAX)
}

/// The same, and `None` too if a tensor has over `most` elements. That is seen before an upstream gradient is made.
pub(crate) fn refit_within(case: Case, most: usize) -> Option<Case> {
    let mut case = pruned(case);
    let upstream = case.upstream.take();
    for position in 0..case.nodes.len() {
        fit_channels(&mut case, position).or_else(|| fit_reshape(&mut case, position));
    }
    let specs = case.specs().ok().filter(|specs| specs.iter().all(|spec| spec.elements() <= most))?;
    for (input, lengths) in case.nodes.iter().filter_map(|node| index_limits(&case, &specs, node)).collect::<Vec<_>>() {
        let tensor = &case.inputs[input].tensor;
        let inside = |at: usize| match (tensor.get(at), lengths[at % lengths.len()] as f64) {
            (index, len) if index < 0.0 => index.max(-len),
            (index, len) => index.min(len - 1.0),
        };
        if lengths.contains(&0) && !tensor.is_empty() {
            return None;
        }
        case.inputs[input].tensor = from_fn(tensor.dtype(), tensor.shape(), inside);
    }
    let output = specs.last()?;
    let wanted = DType::FLOATS.contains(&output.dtype) && case.inputs.iter().any(|input| input.grad);
    case.upstream = upstream.filter(|_| wanted).map(|old| fitted(old, output));
    let more: Vec<usize> = case.more_outputs().collect();
    for (position, (node, spec)) in case.nodes.iter_mut().zip(&specs[case.inputs.len()..]).enumerate() {
        let takes_one = case.upstream.is_some() && more.contains(&position) && spec.dtype.is_float();
        node.upstream = node.upstream.take().filter(|_| takes_one).map(|old| Box::new(fitted(*old, spec)));
        node.is_output &= more.contains(&position);
    }
    let backward = case.upstream.is_some();
    for input in &mut case.inputs {
        input.grad &= backward;
        input.constant &= !input.grad;
    }
    Some(case)
}

/// An upstream gradient for an output that has changed.
fn fitted(old: Tensor, output: &Spec) -> Tensor {
    if old.spec() == output {
        return old;
    }
    let cut = if old.rank() == output.rank() {
        window(&old, &output.shape, &vec![0; old.rank()])
    } else {
        window(&old.take(&[old.len()], &(0..old.len()).collect::<Vec<_>>()), &[output.elements()], &[0])
    };
    Tensor::from_f64(output.dtype, &output.shape, &cut.to_vec())
}
