//! Reductions over axes.

use super::attrs::attrs;
use super::{Definition, shapes};
use crate::facts::Site;
use crate::reference::{self, Ball, Balls, Context, Extra, Extreme, Member, Rounding, Step, Sum};
use crate::{Facts, Feature, Invalid, Shape, Spec};

attrs! {
    /// The attributes of `sum`, `mean`, `prod`, `max` and `min`.
    pub struct Reduce {
        /// The axes to reduce. Left out or empty, all.
        axes: Option<Vec<i64>> = None,
        /// Whether they stay, with length 1.
        keepdims: bool = true,
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Fold {
    Sum,
    Mean,
    Prod,
    Max,
    Min,
}

pub(crate) struct Reducing<'a>(pub &'a Reduce, pub Fold);

impl Reducing<'_> {
    fn axes(&self, rank: usize) -> Result<Shape, Invalid> {
        shapes::axes(self.0.axes.as_deref().filter(|axes| !axes.is_empty()), rank)
    }

    /// The elements behind each element of the result, and the number of reduced axes.
    fn groups(&self, x: &Balls, out: &Spec) -> (Vec<Vec<Member>>, usize) {
        let axes = self.axes(x.spec.rank()).unwrap_or_default();
        let kept: Shape =
            x.shape().iter().enumerate().map(|(axis, &len)| if axes.contains(&axis) { 1 } else { len }).collect();
        let mut groups = vec![Vec::new(); out.elements()];
        shapes::stretched(&kept, x.shape()).into_iter().enumerate().for_each(|(at, group)| groups[group].push((0, at)));
        (groups, axes.len())
    }
}

/// The sum of `values` divided by `count`, over this many axes.
pub(super) fn average(rounding: &Rounding, values: &[Ball], count: usize, axes: usize) -> Ball {
    if count == 0 {
        return Ball::NAN.unknown();
    }
    let share = Ball::ONE / Ball::exact(count as f64);
    let mean = Sum::of(values.iter().map(|&value| value * share)).finish(rounding, Extra::averaged(rounding, axes));
    // The sum may be taken before it is divided.
    rounding.within_range(mean, mean.reach() * count as f64)
}

impl Definition for Reducing<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_float(args)?;
        let axes = self.axes(args[0].rank())?;
        let length =
            |(axis, &len): (usize, &usize)| if axes.contains(&axis) { self.0.keepdims.then_some(1) } else { Some(len) };
        Ok(Spec { dtype: args[0].dtype, shape: args[0].shape.iter().enumerate().filter_map(length).collect() })
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let shape = &site.args[0].shape;
        let axes = self.axes(shape.len()).unwrap_or_default();
        facts.axis_list(self.0.axes.as_deref(), shape.len());
        facts.flag(Feature::Keepdims, self.0.keepdims);
        facts.flag(Feature::EmptyReduction, axes.iter().any(|&axis| shape[axis] == 0));
        facts.flag(Feature::UnitInput, axes.iter().any(|&axis| shape[axis] == 1));
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let ((groups, axes), rounding) = (self.groups(args[0], &out), cx.rounding(out.dtype));
        let values = groups.iter().map(|group| group.iter().map(|member| args[0].get(member.1)).collect::<Vec<_>>());
        Ok(match self.1 {
            Fold::Sum => {
                Balls::new(out, values.map(|values| Sum::of(values).finish(&rounding, Extra::over_axes(axes))))
            }
            Fold::Mean => Balls::new(out, values.map(|values| average(&rounding, &values, values.len(), axes))),
            Fold::Prod => Balls::new(out, values.map(|values| reference::product(&rounding, &values, axes))),
            Fold::Max => Extreme::Max.forward(args, &groups, out).map(|ball| rounding.defined(ball)),
            Fold::Min => Extreme::Min.forward(args, &groups, out).map(|ball| rounding.defined(ball)),
        })
    }

    fn backward(&self, cx: &mut Context, step: &Step, arg: usize) -> Balls {
        let x = step.args[0];
        let ((groups, axes), rounding) = (self.groups(x, &step.output.spec), cx.rounding(x.dtype()));
        let mut grads = vec![Ball::ZERO; x.len()];
        for (group, upstream) in groups.iter().zip(step.upstream.iter()) {
            let parts = match self.1 {
                Fold::Sum => vec![upstream; group.len()],
                Fold::Mean => vec![average(&rounding, &[upstream], group.len(), axes); group.len()],
                Fold::Prod => reference::product_gradients(
                    &rounding,
                    &group.iter().map(|member| x.get(member.1)).collect::<Vec<_>>(),
                    upstream,
                ),
                Fold::Max => return Extreme::Max.backward(cx, step, &groups, arg),
                Fold::Min => return Extreme::Min.backward(cx, step, &groups, arg),
            };
            group.iter().zip(parts).for_each(|(member, part)| grads[member.1] = part);
        }
        Balls::new(x.spec.clone(), grads)
    }
}
