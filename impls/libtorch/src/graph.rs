//! A case through libtorch's autograd.

use opdiff_oracle::internal::calls;
use opdiff_oracle::{Answer, Case, Node};
use tch::Tensor;

use crate::convert::from_torch;
use crate::error::{Result, invalid, unsupported};

/// Runs `case`, with `load` to bring its tensors in. Views stay views between nodes.
///
/// `apply` runs each call. It gets the node of the last result that is needed, and gives the results up to that one.
pub(crate) fn run(
    case: &Case,
    load: impl Fn(&opdiff_oracle::Tensor) -> Result<Tensor>,
    apply: impl Fn(&Node, &[&Tensor]) -> Result<Vec<Tensor>>,
) -> Result<Answer> {
    let mut values = Vec::with_capacity(case.inputs.len() + case.nodes.len());
    for input in &case.inputs {
        values.push(load(&input.tensor)?.f_set_requires_grad(input.grad && case.upstream.is_some())?);
    }
    for call in calls(&case.nodes).map(|call| &case.nodes[call]) {
        let node = &call[0];
        let args: Option<Vec<&Tensor>> = node.args.iter().map(|&arg| values.get(arg)).collect();
        let args = args.filter(|args| node.op.arity().contains(&args.len()));
        let results = apply(node, &args.ok_or_else(|| invalid(format!("wrong operands for {}", node.op.name())))?)?;
        if node.result >= results.len() {
            return Err(unsupported(format!("this result of {}", node.op.name())));
        }
        values.extend(call.iter().map(|node| results[node.result].shallow_clone()));
    }
    let (inputs, results) = values.split_at(case.inputs.len());
    let mut arriving = Vec::new();
    for (position, upstream) in case.outputs().filter_map(|(position, upstream)| Some((position, upstream?))) {
        arriving.push((&results[position], load(upstream)?));
    }
    let grads = if arriving.is_empty() { Vec::new() } else { gradients(inputs, &arriving)? };
    let mut outputs = case.outputs().map(|(position, _)| from_torch(&results[position]));
    let output = outputs.next().ok_or_else(|| invalid("a case needs at least one node"))??;
    Ok(Answer::new(output, grads).with_more_outputs(outputs.collect::<Result<_>>()?))
}

/// `arriving` has outputs, each with its upstream gradient.
fn gradients(inputs: &[Tensor], arriving: &[(&Tensor, Tensor)]) -> Result<Vec<Option<opdiff_oracle::Tensor>>> {
    // The judge then reports the output's shape, which says more than an error here would.
    if arriving.iter().any(|(output, upstream)| output.size() != upstream.size()) {
        return Ok(Vec::new());
    }
    let tracked: Vec<&Tensor> = inputs.iter().filter(|input| input.requires_grad()).collect();
    // tch starts the backward pass from ones, so each product sends exactly `upstream` to its output.
    let products =
        arriving.iter().filter(|(output, _)| output.requires_grad()).map(|(output, upstream)| output.f_mul(upstream));
    let (products, mut found) = (products.collect::<std::result::Result<Vec<_>, _>>()?, Vec::new().into_iter());
    if !products.is_empty() {
        found = Tensor::f_run_backward(&products, &tracked, false, false)?.into_iter();
    }
    // Autograd leaves the gradient of an unused input undefined, and means zero by that.
    let mut next = |input: &Tensor| match found.next().filter(Tensor::defined) {
        Some(grad) => from_torch(&grad),
        None => from_torch(&input.f_zeros_like()?),
    };
    inputs.iter().map(|input| input.requires_grad().then(|| next(input)).transpose()).collect()
}
