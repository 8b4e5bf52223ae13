//! Choosing between operands.

use super::arithmetic::{self, pairwise, unbroadcast};
use super::definition::{Definition, Sources};
use crate::bound::{Backward, Ball, Balls, Context, Extreme, Groups, Member, Real, Source};
use crate::feature::Site;
use crate::tensor::require;
use crate::tensor::shapes::{self, Reads};
use crate::{DType, Facts, Invalid, Spec};

/// `where`. It only moves data, unless a condition is open or lies on a kink.
pub(crate) struct Choosing;

fn is_plain<R: Real>(condition: Ball<R>) -> bool {
    condition.is_exact() && condition.mid.is_whole()
}

impl Definition for Choosing {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        require!(args[0].dtype == DType::Bool, "the condition is {}, and must be bool", args[0].dtype);
        shapes::same_dtype(&args[1..])?;
        let shape = shapes::broadcast(&args[0].shape, &shapes::broadcast(&args[1].shape, &args[2].shape)?)?;
        Ok(Spec { dtype: args[1].dtype, shape })
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.elementwise(site);
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], out: &Spec) -> Sources {
        let reads = [0, 1, 2].map(|arg| Reads::new(args[arg].shape(), &out.shape));
        let source = |at: usize| {
            let arg = 1 + usize::from(args[0].get(reads[0].get(at)).is_zero());
            Source::Element(arg as u32, reads[arg].get(at) as u32)
        };
        Ok(args[0].iter().all(is_plain).then(|| (0..out.elements()).map(source).collect()))
    }

    fn forward<R: Real>(&self, _: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let reads = Reads::new(args[0].shape(), &out.shape);
        Ok(pairwise(&args[1..], out, |at, a, b| {
            let condition = args[0].get(reads.get(at));
            let (own, other) = if condition.mid.hi() == 0.0 { (b, a) } else { (a, b) };
            // A value that may be NaN takes the piece that passes it on.
            let own = own.tainted_if(condition.tainted && other.tainted);
            if condition.rad == 0.0 && condition.mid.is_whole() { own } else { own.covering(other) }
        }))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let (reads, rounding) =
            (Reads::new(step.args[0].shape(), step.output.shape()), cx.rounding(step.output.dtype()));
        let terms = Balls::from_fn(step.output.spec.clone(), |at| {
            let (condition, upstream) = (step.args[0].get(reads.get(at)), step.upstream.get(at));
            let share = if arg == 1 { condition.mid.hi() } else { 1.0 - condition.mid.hi() };
            let own = match share {
                0.0 => Ball::ZERO,
                1.0 => upstream,
                _ => rounding.round(upstream * Ball::exact(share), 2.0, 1),
            };
            match condition {
                Ball { tainted: true, .. } => own.unknown(),
                Ball { rad: 0.0, .. } => own,
                _ => own.covering(upstream).covering(Ball::ZERO),
            }
        });
        // A selection's gradient is often a product with the mask, which passes a NaN to the other side.
        unbroadcast(&rounding, terms, &step.args[arg].spec).tainted_if(!step.upstream.is_finite())
    }
}

/// `maximum` and `minimum`.
pub(crate) struct Extremum(pub Extreme);

struct Pairs([Reads; 2], usize);

impl Pairs {
    fn new<R: Real>(args: &[&Balls<R>], out: &Spec) -> Self {
        Self([0, 1].map(|arg| Reads::new(args[arg].shape(), &out.shape)), out.elements())
    }
}

impl Groups for Pairs {
    fn each(&self, mut visit: impl FnMut(usize, &[Member])) {
        (0..self.1).for_each(|at| visit(at, &[(0, self.0[0].get(at)), (1, self.0[1].get(at))]));
    }

    fn members(&self) -> usize {
        2 * self.1
    }
}

impl Definition for Extremum {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_number(args)?;
        shapes::joined(args)
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        arithmetic::facts(site, facts);
    }

    fn forward<R: Real>(&self, _: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        Ok(self.0.forward(args, &Pairs::new(args, &out), out))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        self.0.backward(cx, step, &Pairs::new(step.args, &step.output.spec), arg)
    }
}
