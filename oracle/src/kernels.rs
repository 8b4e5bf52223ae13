//! Running a graph through per-op kernels, for implementations that have no autodiff.

use smallvec::SmallVec;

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
    let first = case.inputs.len();
    let mut results: Vec<Tensor> = Vec::with_capacity(case.nodes.len());
    for node in &case.nodes {
        let result = kernels.forward(&node.op, &operands(case, &results, &node.args)?)?;
        results.push(result);
    }
    let mut grads = Vec::new();
    if let (Some(upstream), Some(output)) = (&case.upstream, results.last()) {
        if upstream.shape() != output.shape() {
            return Err(Failure::Error(format!(
                "the output has shape {:?}, but upstream has {:?}",
                output.shape(),
                upstream.shape()
            )));
        }
        let tracked = case.tracked();
        grads.resize(first + results.len(), None);
        for (position, node) in case.nodes.iter().enumerate().rev() {
            let arrived: Option<Tensor> = grads[first + position].take();
            let is_last = position + 1 == results.len();
            let Some(arrived) = is_last.then_some(upstream).or(arrived.as_ref()) else { continue };
            let args = operands(case, &results, &node.args)?;
            for (arg, &value) in node.args.iter().enumerate().filter(|&(_, &value)| tracked[value]) {
                let grad = kernels.backward(&node.op, &args, &results[position], arrived, arg)?;
                grads[value] = Some(match grads[value].take() {
                    Some(earlier) => kernels.accumulate(earlier, grad)?,
                    None => grad,
                });
            }
        }
        grads.truncate(first);
    }
    let output = results.pop().ok_or_else(|| Failure::error("a case needs at least one node"))?;
    Ok(Answer::new(output, grads))
}

fn operands<'a>(case: &'a Case, results: &'a [Tensor], args: &[usize]) -> Result<SmallVec<[&'a Tensor; 3]>, Failure> {
    let value =
        |&arg: &usize| case.inputs.get(arg).map(|input| &input.tensor).or_else(|| results.get(arg - case.inputs.len()));
    args.iter()
        .map(value)
        .collect::<Option<_>>()
        .ok_or_else(|| Failure::error("an operand is not computed before its user"))
}
