//! Carrying balls through a program.

use smallvec::SmallVec;

use super::backward::{backward, has_open_indices, operands, stored, stored_in_range};
use super::{Program, Step};
use crate::bound::{Ball, Balls, Choices, Context, Decision, Link, Real, Share, Source, Store, Wide};
use crate::primitive::Definition;
use crate::{Arithmetic, Invalid, Spec, Tensor};

/// The number of a value that is an output, and the gradient that arrives at it.
pub(crate) type Output<'a> = (usize, Option<&'a Tensor>);

pub(crate) struct Evaluation<R = Wide> {
    pub values: Vec<Balls<R>>,
    /// For each input, its gradient if it takes one. Empty if the backward pass did not run.
    pub grads: Vec<Option<Balls<R>>>,
    /// Gradients that [`Evaluation::grads`] holds in equal parts, but that may be divided otherwise.
    pub shares: Vec<Share<R>>,
    pub met: Vec<Decision>,
    /// Whether a primitive has made use of [`Choices::quick`].
    pub is_quick: bool,
}

/// Evaluates a program on inputs, each with whether it takes a gradient.
///
/// # Errors
/// If an index is out of range. [`Invalid::node`] is then the step's node.
pub(crate) fn evaluate<'a, R: Real>(
    program: &Program,
    inputs: impl Iterator<Item = (&'a Tensor, bool)> + Clone,
    outputs: &[Output],
    arithmetic: &Arithmetic,
    choices: &Choices,
) -> Result<Evaluation<R>, Invalid> {
    let tracked = program.tracked(inputs.clone().map(|(_, takes_gradient)| takes_gradient));
    let mut cx = Context::new(arithmetic, choices, &tracked, program.inputs());
    let mut values = Vec::with_capacity(tracked.len());
    values.extend(inputs.map(|(tensor, _)| Balls::load(tensor, arithmetic)));
    for (position, step) in program.steps.iter().enumerate() {
        (cx.step, cx.is_inner) = (position, step.is_inner);
        // A length that is decided the other way changes the shapes after it.
        let out = choices.fixed.is_empty().then(|| &program.specs[values.len()]);
        let result = forward(&mut cx, step, &operands(&values, &step.args), out);
        values.push(result.map_err(|invalid| Invalid { node: Some(step.node), ..invalid })?);
    }
    // The shapes differ only where a length was decided the other way.
    let seeds = || outputs.iter().filter_map(|&(value, upstream)| Some((value, upstream?)));
    let runs_backward =
        seeds().next().is_some() && seeds().all(|(value, upstream)| *upstream.spec() == values[value].spec);
    let grads = if runs_backward { backward(&mut cx, program, &values, seeds()) } else { Vec::new() };
    Ok(Evaluation { values, grads, shares: cx.shares, met: cx.met, is_quick: cx.is_quick })
}

fn forward<'a, R: Real>(
    cx: &mut Context<'a, R>,
    step: &'a Step,
    args: &[&Balls<R>],
    out: Option<&Spec>,
) -> Result<Balls<R>, Invalid> {
    let out = match out {
        Some(out) => out.clone(),
        None => step.primitive.infer(&args.iter().map(|arg| &arg.spec).collect::<SmallVec<[_; 3]>>())?,
    };
    let sources = step.primitive.sources(args, &out)?;
    let result = match &sources {
        Some(sources) => moved(cx, args, sources, out),
        None => step.primitive.forward(cx, args, out)?,
    };
    let is_open = has_open_indices(step, args);
    cx.links.push(Link { args: &step.args, sources: sources.filter(|_| !is_open) });
    Ok(match result {
        _ if is_open => result.map(Ball::unknown),
        _ if step.is_inner && step.stores_value => stored(cx, result),
        _ if step.is_inner && step.rounds_in_range => stored_in_range(cx, result),
        _ => result,
    })
}

fn moved<R: Real>(cx: &Context<R>, args: &[&Balls<R>], sources: &[Source], spec: Spec) -> Balls<R> {
    let exact = |arg: &&Balls<R>| matches!(arg.store, Store::Exact(_));
    let is_plain = |source: &Source| !matches!(*source, Source::Constant(value) if value != 0.0);
    if args.iter().all(exact) && sources.iter().all(is_plain) {
        let value = |source: &Source| match *source {
            Source::Element(arg, at) => args[arg as usize].get(at as usize).mid.hi(),
            Source::Constant(_) => 0.0,
        };
        return Balls::exact(spec, sources.iter().map(value).collect());
    }
    let (dtype, rounding) = (spec.dtype, cx.tensor_rounding(spec.dtype));
    Balls::from_fn(spec, |at| match sources[at] {
        Source::Element(arg, at) => args[arg as usize].get(at as usize),
        Source::Constant(value) => rounding.constant(value.into(), dtype),
    })
}
