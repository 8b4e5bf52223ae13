//! A case through libtorch's autograd.

use opdiff_oracle::{Answer, Case, Op};
use tch::Tensor;

use crate::convert::from_torch;
use crate::error::{Result, invalid};

/// Runs `case`, with `load` to bring its tensors in and `apply` for each node. Views stay views between nodes.
pub(crate) fn run(
    case: &Case,
    load: impl Fn(&opdiff_oracle::Tensor) -> Result<Tensor>,
    apply: impl Fn(&Op, &[&Tensor]) -> Result<Tensor>,
) -> Result<Answer> {
    let mut values = Vec::with_capacity(case.inputs.len() + case.nodes.len());
    for input in &case.inputs {
        values.push(load(&input.tensor)?.f_set_requires_grad(input.grad && case.upstream.is_some())?);
    }
    for node in &case.nodes {
        let args: Option<Vec<&Tensor>> = node.args.iter().map(|&arg| values.get(arg)).collect();
        let args = args.filter(|args| node.op.arity().contains(&args.len()));
        let result = apply(&node.op, &args.ok_or_else(|| invalid(format!("wrong operands for {}", node.op.name())))?)?;
        values.push(result);
    }
    let (inputs, results) = values.split_at(case.inputs.len());
    let output = results.last().ok_or_else(|| invalid("a case needs at least one node"))?;
    let grads = match &case.upstream {
        Some(upstream) => gradients(inputs, output, &load(upstream)?)?,
        None => Vec::new(),
    };
    Ok(Answer::new(from_torch(output)?, grads))
}

fn gradients(inputs: &[Tensor], output: &Tensor, upstream: &Tensor) -> Result<Vec<Option<opdiff_oracle::Tensor>>> {
    // The judge then reports the output's shape, which says more than an error here would.
    if output.size() != upstream.size() {
        return Ok(Vec::new());
    }
    let tracked: Vec<&Tensor> = inputs.iter().filter(|input| input.requires_grad()).collect();
    let mut found = Vec::new().into_iter();
    if output.requires_grad() {
        // tch starts the backward pass from ones, so this product sends exactly `upstream` to the output.
        found = Tensor::f_run_backward(&[output.f_mul(upstream)?], &tracked, false, false)?.into_iter();
    }
    // Autograd leaves the gradient of an unused input undefined, and means zero by that.
    let mut next = |input: &Tensor| match found.next().filter(Tensor::defined) {
        Some(grad) => from_torch(&grad),
        None => from_torch(&input.f_zeros_like()?),
    };
    inputs.iter().map(|input| input.requires_grad().then(|| next(input)).transpose()).collect()
}
