//! Running a case on burn's tensors and autodiff.

use burn::tensor::{Device, Gradients};
use opdiff_oracle::{self as oracle, Answer, Case, Failure, Op};

use crate::attrs::{refuse, require};
use crate::value::{Value, map_float, with_kind, with_rank};
use crate::{Result, index, math, quantized, resize, view, window};

/// Which way a run takes, wherever burn has several to say the same thing.
#[derive(Default)]
pub struct Ways {
    /// The number of the run.
    pub turn: usize,
    most: usize,
}

impl Ways {
    /// No op has more.
    pub const MOST: usize = 4;

    /// The one of `count` ways to take in this run.
    pub fn choose(&mut self, count: usize) -> usize {
        self.most = self.most.max(count);
        self.turn % count
    }
}

/// Runs `case` in every way. The first is the most explicit, so an answer that differs from it is the one to judge.
/// `ways` is left at the turn that gave the outcome.
pub fn run(case: &Case, device: &Device, ways: &mut Ways) -> Result<Answer> {
    let device = if case.upstream.is_some() { device.clone().autodiff() } else { device.clone() };
    let first = run_once(case, &device, ways)?;
    for turn in 1..ways.most {
        ways.turn = turn;
        let other = run_once(case, &device, ways)?;
        if other != first {
            return Ok(other);
        }
    }
    ways.turn = 0;
    Ok(first)
}

fn run_once(case: &Case, device: &Device, ways: &mut Ways) -> Result<Answer> {
    let (mut values, mut leaves) = (Vec::new(), Vec::new());
    for input in &case.inputs {
        let mut value = Value::upload(&input.tensor, device)?;
        let tracked = input.grad && case.upstream.is_some();
        if tracked {
            value = map_float!(value, x => x.require_grad())?;
        }
        leaves.push(tracked.then(|| value.share()).transpose()?);
        values.push(Some(value));
    }
    let mut later_uses: Vec<usize> = case.nodes.iter().flat_map(|node| node.args.iter().copied()).rev().collect();
    for node in &case.nodes {
        let mut args = Vec::with_capacity(node.args.len());
        for &arg in &node.args {
            later_uses.pop();
            // The last user gets the only handle, as in real code: burn then reuses the buffer in place.
            let slot = values.get_mut(arg).ok_or_else(|| Failure::error("an operand comes after its user"))?;
            let shared = later_uses.contains(&arg);
            args.extend(if shared { slot.as_ref().map(Value::share).transpose()? } else { slot.take() });
        }
        values.push(Some(apply(&node.op, args, device, ways)?));
    }
    let output = values.pop().flatten().ok_or_else(|| Failure::error("the case is empty"))?;
    let output = quantized::dequantize(output, ways)?;
    let mut grads = Vec::new();
    // With a wrong shape there is no backward pass to run, and the shape is the finding.
    if let Some(upstream) = case.upstream.as_ref().filter(|upstream| upstream.shape() == output.shape) {
        let gradients = backward(output.share()?, Value::upload(upstream, device)?)?;
        for leaf in leaves {
            grads.push(leaf.zip(gradients.as_ref()).map_or(Ok(None), |(leaf, all)| gradient(leaf, all))?);
        }
    }
    Ok(Answer::new(output.download()?, grads))
}

fn backward(output: Value, upstream: Value) -> Result<Option<Gradients>> {
    with_rank!(output.held_rank(), D => {
        // `backward` starts from ones, so the product hands the output exactly `upstream`.
        let product = output.float::<D>()? * upstream.float::<D>()?;
        Ok(product.is_tracked().then(|| product.backward()))
    })
}

fn gradient(leaf: Value, gradients: &Gradients) -> Result<Option<oracle::Tensor>> {
    let scalar = leaf.rank() == 0;
    let grad = with_rank!(leaf.held_rank(), D => Ok(leaf.float::<D>()?.grad(gradients).map(Value::new)))?;
    grad.map(|grad| grad.scalar_if(scalar).download()).transpose()
}

fn apply(op: &Op, mut args: Vec<Value>, device: &Device, ways: &mut Ways) -> Result<Value> {
    require(op.arity().contains(&args.len()), "the op has the wrong number of operands")?;
    if !quantized::is_kept_by(op, device) {
        args = args.into_iter().map(|arg| quantized::dequantize(arg, ways)).collect::<Result<_>>()?;
    }
    let x = args.remove(0);
    match op {
        Op::Resize(attrs) => resize::resize(attrs, x, ways),
        Op::Dequantize(attrs) => quantized::quantized(attrs, x, args, device),
        Op::Expand(_) | Op::Permute(_) | Op::Reshape(_) | Op::Slice(_) | Op::Flip(_) | Op::Concat(_) | Op::Tile(_) => {
            with_kind!(x.dtype, K => view::apply::<K>(op, x, args))
        }
        Op::Where(_) => with_kind!(args[0].dtype, K => view::choose::<K>(x, args.remove(0), args.remove(0))),
        Op::Pad(attrs) if x.dtype.is_float() => view::pad::<burn::tensor::Float>(attrs, x),
        Op::Pad(attrs) => view::pad::<burn::tensor::Int>(attrs, x),
        Op::MaxPool(_) | Op::AvgPool(_) | Op::AdaptiveAvgPool(_) | Op::Conv(_) | Op::ConvTranspose(_) => {
            window::apply(op, x, args)
        }
        Op::GridSample(attrs) => resize::grid_sample(attrs, x, args.remove(0)),
        _ if op.family() != oracle::Family::Index => math::apply(op, x, args.pop()),
        _ if x.dtype.is_float() => index::apply::<burn::tensor::Float>(op, x, args.remove(0), args.pop()),
        _ if x.dtype != oracle::DType::Bool => index::apply::<burn::tensor::Int>(op, x, args.remove(0), args.pop()),
        _ => refuse("indexing into bools"),
    }
}
