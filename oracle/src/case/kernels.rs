//! Running a graph through per-op kernels, for implementations that have no autodiff.

use smallvec::SmallVec;

use crate::ops::lower::calls;
use crate::{Answer, Case, Failure, Op, Tensor};

/// A forward and a backward function for each op. [`run_graph`] does the rest.
///
/// ```
/// # use opdiff_oracle::*;
/// # struct Mine;
/// # impl Kernels for Mine {
/// #     fn forward(&mut self, _: &Op, args: &[&Tensor]) -> Result<Tensor, Failure> { Ok(args[0].clone()) }
/// # }
/// impl Backend for Mine {
///     fn info(&self) -> Info {
///         Info::new("mine", "0.1", Support::of(&["gather"], &[DType::F32], false))
///     }
///     fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
///         run_graph(self, case)
///     }
/// }
/// ```
pub trait Kernels {
    /// The result of `op` on `args`.
    ///
    /// # Errors
    /// If the operands are invalid for the op, or it is not supported.
    fn forward(&mut self, op: &Op, args: &[&Tensor]) -> Result<Tensor, Failure>;

    /// The gradient of the operand at position `arg`, given the one that arrives at `output`.
    ///
    /// # Errors
    /// By default, [`Failure::Unsupported`].
    fn backward(
        &mut self,
        op: &Op,
        args: &[&Tensor],
        output: &Tensor,
        upstream: &Tensor,
        arg: usize,
    ) -> Result<Tensor, Failure> {
        let _ = (args, output, upstream, arg);
        Err(Failure::Unsupported(format!("the backward pass of {}", op.name())))
    }

    /// Every result of an op that is a formula. Only an op with several results needs this overridden.
    ///
    /// # Errors
    /// As for [`Kernels::forward`].
    fn forward_all(&mut self, op: &Op, args: &[&Tensor]) -> Result<Vec<Tensor>, Failure> {
        Ok(vec![self.forward(op, args)?])
    }

    /// For such an op, the gradient of each operand that is `wanted`, given those that arrive at some of its results.
    ///
    /// # Errors
    /// By default, [`Failure::Unsupported`] if one arrives at another result than the first.
    fn backward_all(
        &mut self,
        op: &Op,
        args: &[&Tensor],
        results: &[Tensor],
        upstreams: &[Option<Tensor>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Tensor>>, Failure> {
        let upstream = upstreams[0].as_ref().filter(|_| upstreams[1..].iter().all(Option::is_none));
        let upstream =
            upstream.ok_or_else(|| Failure::Unsupported(format!("a gradient from each result of {}", op.name())))?;
        (0..args.len())
            .map(|arg| wanted[arg].then(|| self.backward(op, args, &results[0], upstream, arg)).transpose())
            .collect()
    }

    /// Joins two gradients of a value that has several users.
    ///
    /// # Errors
    /// If their shapes differ.
    fn accumulate(&mut self, earlier: Tensor, later: Tensor) -> Result<Tensor, Failure> {
        if earlier.shape() != later.shape() {
            return Err(Failure::Error(format!(
                "one value got gradients of shapes {:?} and {:?}",
                earlier.shape(),
                later.shape()
            )));
        }
        let sums: Vec<f64> = earlier.to_vec::<f64>().iter().zip(later.to_vec::<f64>()).map(|(a, b)| a + b).collect();
        Ok(Tensor::from_f64(earlier.dtype(), earlier.shape(), &sums))
    }
}

/// Runs the nodes of `case` in order, then their backward kernels in reverse.
///
/// # Errors
/// The first failure of a kernel.
pub fn run_graph(kernels: &mut (impl Kernels + ?Sized), case: &Case) -> Result<Answer, Failure> {
    let mut values: Vec<Tensor> = Vec::with_capacity(case.nodes.len());
    // All the results of each call of a formula, since its backward pass may need those that no node names.
    let mut kept: Vec<Vec<Tensor>> = Vec::new();
    for call in calls(&case.nodes).map(|call| &case.nodes[call]) {
        let (op, args) = (&call[0].op, operands(case, &values, &call[0].args)?);
        if op.is_primitive() && call[0].result == 0 {
            let result = kernels.forward(op, &args)?;
            drop(args);
            values.push(result);
            continue;
        }
        let results = kernels.forward_all(op, &args)?;
        drop(args);
        if call[0].result >= results.len() {
            return Err(Failure::Error(format!(
                "{} gave {} results, not {}",
                op.name(),
                results.len(),
                call[0].result + 1
            )));
        }
        values.extend(call.iter().map(|node| results[node.result].clone()));
        kept.push(results);
    }
    let grads = if case.upstream.is_some() { run_backward(kernels, case, &values, kept)? } else { Vec::new() };
    let more_outputs = case.more_outputs().map(|position| values[position].clone()).collect();
    let output = values.pop().ok_or_else(|| Failure::error("a case needs at least one node"))?;
    Ok(Answer::new(output, grads).with_more_outputs(more_outputs))
}

fn run_backward(
    kernels: &mut (impl Kernels + ?Sized),
    case: &Case,
    values: &[Tensor],
    mut kept: Vec<Vec<Tensor>>,
) -> Result<Vec<Option<Tensor>>, Failure> {
    let (first, tracked) = (case.inputs.len(), case.tracked());
    let mut grads: Vec<Option<Tensor>> = vec![None; first + values.len()];
    for (position, upstream) in case.outputs().filter_map(|(position, upstream)| Some((position, upstream?))) {
        let (given, needed) = (upstream.shape(), values[position].shape());
        if given != needed {
            return Err(Failure::Error(format!("the output has shape {needed:?}, but upstream has {given:?}")));
        }
        // The last node's is read where it is.
        if position + 1 < values.len() || !case.nodes[position].op.is_primitive() {
            grads[first + position] = Some(upstream.clone());
        }
    }
    for call in calls(&case.nodes).rev() {
        let (node, position) = (&case.nodes[call.start], call.start);
        let (args, wanted) = (operands(case, values, &node.args)?, node.args.iter().map(|&value| tracked[value]));
        let mut parts: SmallVec<[Option<Tensor>; 3]> = SmallVec::new();
        if node.op.is_primitive() {
            let arrived = grads[first + position].take();
            let arrived = arrived.as_ref().or(case.upstream.as_ref().filter(|_| call.end == values.len()));
            let Some(arrived) = arrived.filter(|_| tracked[first + position]) else { continue };
            for (arg, is_wanted) in wanted.enumerate() {
                parts.push(
                    is_wanted
                        .then(|| kernels.backward(&node.op, &args, &values[position], arrived, arg))
                        .transpose()?,
                );
            }
        } else {
            let results = kept.pop().expect("each call of a formula has left its results");
            let mut upstreams = vec![None; results.len()];
            for position in call.filter(|position| tracked[first + position]) {
                upstreams[case.nodes[position].result] = grads[first + position].take();
            }
            if upstreams.iter().any(Option::is_some) {
                parts.extend(kernels.backward_all(
                    &node.op,
                    &args,
                    &results,
                    &upstreams,
                    &wanted.collect::<Vec<_>>(),
                )?);
            }
        }
        for (&value, part) in node.args.iter().zip(parts) {
            grads[value] = match (grads[value].take(), part) {
                (Some(earlier), Some(later)) => Some(kernels.accumulate(earlier, later)?),
                (earlier, later) => earlier.or(later),
            };
        }
    }
    grads.truncate(first);
    Ok(grads)
}

fn operands<'a>(case: &'a Case, results: &'a [Tensor], args: &[usize]) -> Result<SmallVec<[&'a Tensor; 3]>, Failure> {
    let value =
        |&arg: &usize| case.inputs.get(arg).map(|input| &input.tensor).or_else(|| results.get(arg - case.inputs.len()));
    args.iter()
        .map(value)
        .collect::<Option<_>>()
        .ok_or_else(|| Failure::error("an operand is not computed before its user"))
}
