//! One call of an op: by libtorch's own op where that is sound, and else by its formula.

use opdiff_oracle::internal::calls;
use opdiff_oracle::ops::Formula;
use opdiff_oracle::{DType, Node, Op, Spec};
use tch::Tensor;

use super::{adapted, integer, primitive, wide};
use crate::error::{Result, invalid};
use crate::{convert, native};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// libtorch's own ops, wherever they take the call.
    OwnOps,
    /// Only the primitives.
    Formulas,
}

/// The results of a valid node's call, at least up to the node's own. `specs` are those of the values before it.
pub(super) fn results(node: &Node, args: &[&Tensor], specs: &[Spec], route: Route) -> Result<Vec<Tensor>> {
    let specs: Vec<&Spec> = node.args.iter().map(|&arg| &specs[arg]).collect();
    if let Op::Custom(custom) = &node.op {
        return by_nodes(custom.formula(), args, &specs, route);
    }
    let mut found = Vec::new();
    if route == Route::OwnOps && !node.op.is_primitive() && are_ordinary(args, &specs)? {
        let wrapped = |(result, spec): (Tensor, Spec)| integer::wrapped(result, spec.dtype);
        // libtorch refuses some valid calls, such as an `index_add` with a negative index.
        let own = by_own_op(&node.op, args).unwrap_or_default();
        found = own.into_iter().zip(node.op.infer_all(&specs).map_err(invalid)?).map(wrapped).collect::<Result<_>>()?;
    }
    if found.len() <= node.result {
        found.extend(by_primitives(&node.op, args, &specs)?.into_iter().skip(found.len()));
    }
    Ok(found)
}

/// Beyond these sizes some fused kernels overflow early, or lose digits to a logarithm.
pub(super) fn is_ordinary(value: f64) -> bool {
    value == 0.0 || (1e-20..1e20).contains(&value.abs())
}

/// Whether no operand is empty, extreme, or a `u64` that libtorch would take for negative.
fn are_ordinary(args: &[&Tensor], specs: &[&Spec]) -> Result<bool> {
    for (arg, spec) in args.iter().zip(specs) {
        let is_safe = |value: f64| match spec.dtype {
            DType::U64 => value >= 0.0,
            // Masks hold −∞.
            _ => is_ordinary(value) || value == f64::NEG_INFINITY,
        };
        if arg.numel() == 0 || !convert::from_torch(arg)?.to_vec().into_iter().all(is_safe) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The first results, or none if libtorch has no op of the same meaning.
fn by_own_op(op: &Op, args: &[&Tensor]) -> Result<Vec<Tensor>> {
    // Its backward pass raises the divisor `x·(1 − x)` to 1e-12.
    if let (Op::BinaryCrossEntropy(_), [x, ..]) = (op, args)
        && wide::has_size_between(&x.f_sub(&x.f_square()?)?, 0.0, 1e-11)?
    {
        return Ok(Vec::new());
    }
    let dense = args.iter().map(|arg| row_major(arg)).collect::<Result<Vec<_>>>()?;
    let args: Vec<&Tensor> = dense.iter().collect();
    match adapted::apply(op, &args)? {
        Some(results) => Ok(results),
        None if native::takes(op, &args)? => native::apply(op, &args),
        None => Ok(Vec::new()),
    }
}

/// Some backward passes refuse other strides, and that of `group_norm` can crash on them, even on an axis of length 1.
///
/// The result is also a node of its own in autograd. An op's parts of a gradient are thus summed before they join those
/// of other users, as the bounds assume.
fn row_major(x: &Tensor) -> Result<Tensor> {
    Ok(x.f_contiguous()?.f_reshape(-1)?.f_reshape(x.size())?)
}

fn by_primitives(op: &Op, args: &[&Tensor], specs: &[&Spec]) -> Result<Vec<Tensor>> {
    let (program, results) = op.program(specs).map_err(invalid)?;
    let mut values: Vec<Tensor> = args.iter().map(|arg| arg.shallow_clone()).collect();
    for step in &program.steps {
        let operands: Vec<&Tensor> = step.args.iter().map(|&arg| &values[arg]).collect();
        let dtype = program.specs[values.len()].dtype;
        let first = step.args.first().map_or(dtype, |&arg| program.specs[arg].dtype);
        values.push(integer::wrapped(primitive::apply(&step.primitive, &operands, first)?, dtype)?);
    }
    Ok(results.iter().map(|&result| values[result].shallow_clone()).collect())
}

/// A user's formula, in which each node goes its own way.
fn by_nodes(formula: &Formula, args: &[&Tensor], specs: &[&Spec], route: Route) -> Result<Vec<Tensor>> {
    let mut values: Vec<Tensor> = args.iter().map(|arg| arg.shallow_clone()).collect();
    let mut specs: Vec<Spec> = specs.iter().map(|&spec| spec.clone()).collect();
    for call in calls(&formula.nodes).map(|call| &formula.nodes[call]) {
        let node = &call[0];
        let found = results(node, &node.args.iter().map(|&arg| &values[arg]).collect::<Vec<_>>(), &specs, route)?;
        let inferred =
            node.op.infer_all(&node.args.iter().map(|&arg| &specs[arg]).collect::<Vec<_>>()).map_err(invalid)?;
        values.extend(call.iter().map(|node| found[node.result].shallow_clone()));
        specs.extend(call.iter().map(|node| inferred[node.result].clone()));
    }
    Ok(formula.results.iter().map(|&result| values[result].shallow_clone()).collect())
}
