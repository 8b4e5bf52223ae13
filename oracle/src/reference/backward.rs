//! Carrying gradients back through a program.

use smallvec::SmallVec;

use super::{Program, Step};
use crate::bound::{Backward, Ball, Balls, Context, Extra, Real, Rounding, Source, Store, Sum, Sums, planes};
use crate::primitive::{Definition, Primitive};
use crate::{Spec, Tensor};

/// What one user sends to a value, with the node inside whose formula that user lies.
type Part<R> = (Option<usize>, Balls<R>);
type Parts<R> = SmallVec<[Part<R>; 1]>;

pub(super) fn operands<'a, R>(values: &'a [Balls<R>], args: &[usize]) -> SmallVec<[&'a Balls<R>; 3]> {
    args.iter().map(|&arg| &values[arg]).collect()
}

/// Whether its indices come from a decision that is left open, so that nothing is known of what it moves.
pub(super) fn has_open_indices<R: Real>(step: &Step, args: &[&Balls<R>]) -> bool {
    step.primitive.takes_indices() && !args[1].is_exact()
}

/// Values from inside a formula, written to a tensor.
pub(super) fn stored<R: Real>(cx: &Context<R>, balls: Balls<R>) -> Balls<R> {
    stored_by(cx, cx.tensor_rounding(balls.dtype()), balls)
}

/// The same, where an overflow is no excuse.
pub(super) fn stored_in_range<R: Real>(cx: &Context<R>, balls: Balls<R>) -> Balls<R> {
    let mut rounding = cx.tensor_rounding(balls.dtype());
    rounding.max = cx.rounding(balls.dtype()).max;
    stored_by(cx, rounding, balls)
}

fn stored_by<R: Real>(cx: &Context<R>, rounding: Rounding, balls: Balls<R>) -> Balls<R> {
    let dtype = balls.dtype();
    if cx.arithmetic.working_dtype(dtype) == dtype || matches!(balls.store, Store::Exact(_)) {
        return balls;
    }
    balls.map(|ball| rounding.store(ball, dtype))
}

/// The gradient of a factor that a formula has computed, such as attention's weights.
///
/// The steps before it need its sum with that factor, which kernels take from the stored product instead. That is off
/// by one rounding of each term, whatever has cancelled among them.
fn by_way_of_the_product<R: Real>(cx: &Context<R>, factor: &Balls<R>, grad: Balls<R>) -> Balls<R> {
    let (dtype, roundoff) = (grad.dtype(), cx.tensor_rounding(grad.dtype()).stored);
    if cx.arithmetic.working_dtype(dtype) == dtype || factor.is_exact() {
        return grad;
    }
    Balls {
        terms: grad.terms,
        ..grad.map(|ball| if ball.is_finite() { ball.widened(roundoff * ball.reach()) } else { ball })
    }
}

/// The gradient of each input that takes one, from those that arrive at some values.
pub(super) fn backward<'a, R: Real>(
    cx: &mut Context<R>,
    program: &Program,
    values: &[Balls<R>],
    seeds: impl Iterator<Item = (usize, &'a Tensor)>,
) -> Vec<Option<Balls<R>>> {
    let (inputs, tracked) = (program.inputs(), cx.tracked);
    let mut arrived: SmallVec<[Parts<R>; 2]> = values.iter().map(|_| SmallVec::new()).collect();
    seeds.for_each(|(value, upstream)| arrived[value].push((None, Balls::load(upstream, cx.arithmetic))));
    for (position, step) in program.steps.iter().enumerate().rev().filter(|(position, _)| tracked[inputs + position]) {
        (cx.step, cx.is_inner) = (position, step.is_inner);
        let (value, within) = (inputs + position, step.is_inner.then_some(step.node));
        let Some(upstream) = joined(cx, std::mem::take(&mut arrived[value]), within) else { continue };
        let upstream = if step.is_inner && step.stores_gradient { stored(cx, upstream) } else { upstream };
        let pass = Backward { args: &operands(values, &step.args), output: &values[value], upstream: &upstream };
        for (arg, &operand) in step.args.iter().enumerate().filter(|&(_, &operand)| tracked[operand]) {
            let grad = match &cx.links[position].sources {
                Some(sources) => moved_back(cx, &step.primitive, &pass, sources, arg),
                None if has_open_indices(step, pass.args) => pass.args[arg].map(|_| Ball::ZERO.unknown()),
                None if step.is_inner && step.primitive.is_contraction() => {
                    let grad = step.primitive.backward(cx, &pass, arg);
                    by_way_of_the_product(cx, pass.args[arg], grad)
                }
                None => step.primitive.backward(cx, &pass, arg),
            };
            arrived[operand].push((within, grad));
        }
    }
    let nodes = program.steps.last().map_or(0, |step| step.node + 1);
    let grad = |(input, mut parts): (usize, Parts<R>)| {
        let spec = &values[input].spec;
        parts.extend(shared(cx, input, spec, nodes).map(|part| (None, part)));
        tracked[input].then(|| joined(cx, parts, None).unwrap_or_else(|| Balls::zeros(spec.clone())))
    };
    arrived.into_iter().take(inputs).enumerate().map(grad).collect()
}

/// Each element's gradient is the sum over its copies.
fn moved_back<R: Real>(
    cx: &Context<R>,
    primitive: &Primitive,
    step: &Backward<R>,
    sources: &[Source],
    arg: usize,
) -> Balls<R> {
    const NONE: u32 = u32::MAX;
    let spec = &step.args[arg].spec;
    let copies = || {
        sources.iter().enumerate().filter_map(|(out, source)| match *source {
            Source::Element(from, at) if from as usize == arg => Some((at as usize, out)),
            _ => None,
        })
    };
    // Where no element has two copies, the gradient only moves.
    let mut copy = vec![NONE; spec.elements()];
    let is_one_to_one = copies().all(|(at, out)| std::mem::replace(&mut copy[at], out as u32) == NONE);
    let grad = match &step.upstream.store {
        Store::Exact(values) if is_one_to_one => Balls::exact(
            spec.clone(),
            copy.iter().map(|&out| values.get(out as usize).copied().unwrap_or(0.0)).collect(),
        ),
        _ if is_one_to_one => Balls::from_fn(spec.clone(), |at| {
            if copy[at] == NONE { Ball::ZERO } else { step.upstream.get(copy[at] as usize) }
        }),
        _ => {
            let mut sums = Sums::new(spec);
            copies().for_each(|(at, out)| sums.at(at).add(step.upstream.get(out)));
            sums.finish(&cx.rounding(spec.dtype), Extra::over_axes(step.output.spec.rank()))
        }
    };
    // A selection's gradient is often a product with the mask, which passes a NaN to the other side.
    grad.tainted_if(matches!(primitive, Primitive::Where) && !step.upstream.is_finite())
}

/// The gradient of a value, from what each of its users sent. `within` is the node inside whose formula it lies.
fn joined<R: Real>(cx: &Context<R>, mut parts: Parts<R>, within: Option<usize>) -> Option<Balls<R>> {
    let dtype = parts.first()?.1.dtype();
    let working = cx.arithmetic.working_dtype(dtype);
    if working != dtype {
        // A formula adds up its own parts before it writes the gradient of an operand.
        let mut groups = Parts::new();
        while let Some(&(node, _)) = parts.last() {
            let first = parts.iter().rposition(|part| node.is_none() || part.0 != node).map_or(0, |other| other + 1);
            let group = total(&cx.tensor_rounding(working), parts.drain(first.min(parts.len() - 1)..).collect());
            groups.push((node, if node.is_some() && node != within { stored(cx, group) } else { group }));
        }
        parts = groups;
    }
    Some(total(&cx.tensor_rounding(dtype), parts))
}

fn total<R: Real>(rounding: &Rounding, mut parts: Parts<R>) -> Balls<R> {
    if parts.len() == 1 {
        return parts.swap_remove(0).1;
    }
    let interleaved: usize = parts.iter().map(|(_, part)| part.terms.saturating_sub(1)).sum();
    let extra = Extra { steps: interleaved as f64, stores: parts.len(), keeps_integers: true };
    let sum = |at: usize| Sum::interleaved(parts.iter().map(|(_, part)| part.get(at))).finish(rounding, extra);
    let on_planes = planes::total(rounding, &parts.iter().map(|(_, part)| part).collect::<SmallVec<[_; 4]>>(), extra);
    Balls { terms: parts.len(), ..on_planes.unwrap_or_else(|| Balls::from_fn(parts[0].1.spec.clone(), sum)) }
}

/// One input's part of the shares, each divided evenly. On its way it may be stored once by each node.
fn shared<R: Real>(cx: &Context<R>, input: usize, spec: &Spec, nodes: usize) -> Option<Balls<R>> {
    let widest = cx.shares.iter().map(|share| share.among.len()).max()?;
    let mut sums = Sums::new(spec);
    for share in &cx.shares {
        let part = Ball { mid: share.amount.mid / (share.among.len() as f64).into(), ..share.amount };
        share.among.iter().flatten().filter(|member| member.0 == input).for_each(|member| sums.at(member.1).add(part));
    }
    Some(sums.finish(&cx.tensor_rounding(spec.dtype), Extra::inexact(widest as f64 + 2.0, nodes + 2)))
}
