//! Ops that choose between their operands.

use super::{Definition, elementwise, shapes};
use crate::case::require;
use crate::facts::Site;
use crate::reference::{Balls, Context, Extreme, Member, Source, Step};
use crate::{DType, Facts, Invalid, Shape, Spec};

/// `where`.
pub(crate) struct Choosing;

impl Definition for Choosing {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        require!(args[0].dtype == DType::Bool, "the condition is {}, and must be bool", args[0].dtype);
        shapes::same_dtype(&args[1..])?;
        let shape = shapes::broadcast(&args[0].shape, &shapes::broadcast(&args[1].shape, &args[2].shape)?)?;
        Ok(Spec { dtype: args[1].dtype, shape })
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        elementwise::facts(site, facts);
    }

    fn sources(&self, args: &[&Balls], out: &Spec) -> Result<Option<Vec<Source>>, Invalid> {
        let conditions = shapes::stretched(args[0].shape(), &out.shape);
        let source = |(condition, at): (usize, [usize; 2])| {
            if args[0].get(condition).is_zero() { Source::Element(2, at[1]) } else { Source::Element(1, at[0]) }
        };
        Ok(Some(conditions.into_iter().zip(elementwise::pairs(&args[1..], &out.shape)).map(source).collect()))
    }
}

/// `maximum` and `minimum`.
pub(crate) struct Extremum(pub Extreme);

fn groups(args: &[&Balls], out: &Shape) -> Vec<Vec<Member>> {
    elementwise::pairs(args, out).map(|[a, b]| vec![(0, a), (1, b)]).collect()
}

impl Definition for Extremum {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        elementwise::infer(args)
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        elementwise::facts(site, facts);
    }

    fn forward(&self, _: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        Ok(self.0.forward(args, &groups(args, &out.shape), out))
    }

    fn backward(&self, cx: &mut Context, step: &Step, arg: usize) -> Balls {
        self.0.backward(cx, step, &groups(step.args, &step.output.spec.shape), arg)
    }
}
