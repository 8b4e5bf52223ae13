//! Carrying balls through a graph, forward and back.

use smallvec::SmallVec;

use super::{Ball, Balls, Choices, Context, Decision, Extra, Share, Source, Step, Store, Sums};
use crate::{Arithmetic, Case, Invalid, Op, Spec};

pub(crate) struct Evaluation {
    /// Each value of the case; the last is the output.
    pub values: Vec<Balls>,
    /// For each input, its gradient if it takes one. Empty if the backward pass did not run.
    pub grads: Vec<Option<Balls>>,
    /// Gradients that [`Evaluation::grads`] holds in equal parts, but that may be divided otherwise.
    pub shares: Vec<Share>,
    pub met: Vec<Decision>,
    /// Whether an op has made use of [`Choices::hasty`].
    pub hastened: bool,
}

impl Evaluation {
    pub fn output(&self) -> &Balls {
        self.values.last().expect("a case has a node")
    }
}

/// Evaluates a valid case, whose [`Case::specs`] are `specs`.
pub(crate) fn evaluate(
    case: &Case,
    specs: &[Spec],
    arithmetic: &Arithmetic,
    choices: &Choices,
) -> Result<Evaluation, Invalid> {
    let tracked = case.tracked();
    let mut cx = Context::new(case, arithmetic, choices, &tracked);
    let mut values = Vec::with_capacity(tracked.len());
    values.extend(case.inputs.iter().map(|input| Balls::load(&input.tensor, arithmetic)));
    for (position, node) in case.nodes.iter().enumerate() {
        cx.node = position;
        // A length that is decided the other way changes the shapes after it.
        let out = choices.fixed.is_empty().then(|| &specs[values.len()]);
        let result = forward(&mut cx, &node.op, &operands(&values, &node.args), out)
            .map_err(|invalid| invalid.at(position, node))?;
        values.push(result);
    }
    // The shapes differ only where a length was decided the other way.
    let upstream =
        case.upstream.as_ref().filter(|upstream| Some(upstream.spec()) == values.last().map(|output| &output.spec));
    let grads =
        upstream.map_or_else(Vec::new, |upstream| backward(&mut cx, &values, Balls::load(upstream, arithmetic)));
    Ok(Evaluation { values, grads, shares: cx.shares, met: cx.met, hastened: cx.hastened })
}

fn operands<'a>(values: &'a [Balls], args: &[usize]) -> SmallVec<[&'a Balls; 3]> {
    args.iter().map(|&arg| &values[arg]).collect()
}

fn forward(cx: &mut Context, op: &Op, args: &[&Balls], out: Option<&Spec>) -> Result<Balls, Invalid> {
    let out = match out {
        Some(out) => out.clone(),
        None => op.infer(&args.iter().map(|arg| &arg.spec).collect::<SmallVec<[_; 3]>>())?,
    };
    op.with_definition(|op| {
        let sources = op.sources(args, &out)?;
        let result = match &sources {
            Some(sources) => moved(cx, args, sources, out),
            None => op.forward(cx, args, out)?,
        };
        cx.sources.push(sources);
        Ok(result)
    })
}

fn moved(cx: &Context, args: &[&Balls], sources: &[Source], spec: Spec) -> Balls {
    let exact = |source: &Source| match *source {
        Source::Element(arg, at) => {
            if let Store::Exact(values) = &args[arg].store {
                Some(values[at])
            } else {
                None
            }
        }
        Source::Constant(value) => (value == 0.0).then_some(0.0),
    };
    if let Some(values) = sources.iter().map(exact).collect() {
        return Balls { spec, store: Store::Exact(values), terms: 1 };
    }
    let dtype = spec.dtype;
    let ball = |source: &Source| match *source {
        Source::Element(arg, at) => args[arg].get(at),
        Source::Constant(value) => cx.rounding(dtype).constant(value, dtype),
    };
    Balls::new(spec, sources.iter().map(ball))
}

fn backward(cx: &mut Context, values: &[Balls], upstream: Balls) -> Vec<Option<Balls>> {
    let (case, tracked) = (cx.case, cx.tracked);
    let mut arrived: SmallVec<[SmallVec<[Balls; 1]>; 2]> = values.iter().map(|_| SmallVec::new()).collect();
    arrived[values.len() - 1].push(upstream);
    for (position, node) in case.nodes.iter().enumerate().rev() {
        cx.node = position;
        let value = case.inputs.len() + position;
        let Some(upstream) = joined(cx, std::mem::take(&mut arrived[value])) else { continue };
        let step = Step { args: &operands(values, &node.args), output: &values[value], upstream: &upstream };
        for (arg, &operand) in node.args.iter().enumerate().filter(|&(_, &operand)| tracked[operand]) {
            let grad = match &cx.sources[position] {
                Some(sources) => moved_back(cx, &node.op, &step, sources, arg),
                None => node.op.with_definition(|op| op.backward(cx, &step, arg)),
            };
            arrived[operand].push(grad);
        }
    }
    let grad = |(input, mut parts): (usize, SmallVec<[Balls; 1]>)| {
        let spec = &values[input].spec;
        parts.extend(shared(cx, input, spec));
        tracked[input].then(|| joined(cx, parts).unwrap_or_else(|| Balls::from_fn(spec.clone(), |_| Ball::ZERO)))
    };
    arrived.into_iter().take(case.inputs.len()).enumerate().map(grad).collect()
}

/// Each element's gradient is the sum over its copies.
fn moved_back(cx: &Context, op: &Op, step: &Step, sources: &[Source], arg: usize) -> Balls {
    let spec = &step.args[arg].spec;
    let mut sums = Sums::new(spec);
    for (out, source) in sources.iter().enumerate() {
        match *source {
            Source::Element(from, at) if from == arg => sums.at(at).add(step.upstream.get(out)),
            _ => {}
        }
    }
    // A selection's gradient is often a product with the mask, which passes a NaN to the other side.
    let masked = matches!(op, Op::Where(_)) && !step.upstream.is_tame();
    sums.finish(&cx.rounding(spec.dtype), Extra::over_axes(step.output.spec.rank())).tainted(masked)
}

/// The gradient of a value, from what each of its users sent.
fn joined(cx: &Context, mut parts: SmallVec<[Balls; 1]>) -> Option<Balls> {
    if parts.len() < 2 {
        return parts.pop();
    }
    let mut sums = Sums::new(&parts[0].spec);
    for part in &parts {
        part.iter().enumerate().for_each(|(at, ball)| sums.at(at).add(ball));
    }
    let interleaved: usize = parts.iter().map(|part| part.terms.saturating_sub(1)).sum();
    let extra = Extra { steps: interleaved as f64, stores: parts.len(), keeps_integers: true };
    Some(sums.finish(&cx.rounding(parts[0].dtype()), extra))
}

/// One input's part of the shares, each divided evenly.
fn shared(cx: &Context, input: usize, spec: &Spec) -> Option<Balls> {
    let widest = cx.shares.iter().map(|share| share.among.len()).max()?;
    let mut sums = Sums::new(spec);
    for share in &cx.shares {
        let part = Ball { mid: share.amount.mid / (share.among.len() as f64).into(), ..share.amount };
        share.among.iter().flatten().filter(|member| member.0 == input).for_each(|member| sums.at(member.1).add(part));
    }
    Some(sums.finish(&cx.rounding(spec.dtype), Extra::inexact(widest as f64 + 2.0, cx.case.nodes.len() + 2)))
}
