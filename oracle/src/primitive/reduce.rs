//! Reductions over axes.

use super::definition::Definition;
use super::integer;
use crate::bound::{self, Backward, Ball, Balls, Context, Extra, Extreme, Groups, Member, Real, Rounding, Sum, planes};
use crate::feature::Site;
use crate::tensor::attrs::attrs;
use crate::tensor::{require, shapes};
use crate::{Facts, Feature, Invalid, Shape, Spec};

attrs! {
    /// The attributes of `sum`, `mean`, `prod`, `max` and `min`.
    pub struct Reduce {
        /// The axes to reduce. Left out or empty, all.
        axes: Option<Vec<i64>> = None => Domain::Axes,
        /// Whether they stay, with length 1.
        keepdims: bool = true,
    }
}

/// How a reduction joins its elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    /// Their sum.
    Sum,
    /// Their mean.
    Mean,
    /// Their product.
    Prod,
    /// The greatest or the least.
    Extreme(Extreme),
}

/// The elements behind each element of the result: its start, plus each of the offsets.
struct Blocks {
    starts: Vec<u32>,
    offsets: Vec<u32>,
    axes: usize,
}

impl Blocks {
    fn values<'a, R: Real>(&'a self, x: &'a Balls<R>, at: usize) -> impl Iterator<Item = Ball<R>> + 'a {
        let start = self.starts[at];
        self.offsets.iter().map(move |offset| x.get((start + offset) as usize))
    }
}

impl Groups for Blocks {
    fn each(&self, mut visit: impl FnMut(usize, &[Member])) {
        let mut group = Vec::new();
        for (at, start) in self.starts.iter().enumerate() {
            group.clear();
            group.extend(self.offsets.iter().map(|offset| (0, (start + offset) as usize)));
            visit(at, &group);
        }
    }

    fn members(&self) -> usize {
        self.starts.len() * self.offsets.len()
    }
}

pub(crate) struct Reducing<'a>(pub &'a Reduce, pub Fold);

impl Reducing<'_> {
    fn axes(&self, rank: usize) -> Result<Shape, Invalid> {
        shapes::axes(self.0.axes.as_deref().filter(|axes| !axes.is_empty()), rank)
    }

    /// The shape of the result with `keepdims`.
    fn kept(&self, shape: &[usize]) -> Shape {
        let mut kept = Shape::from_slice(shape);
        self.axes(shape.len()).unwrap_or_default().iter().for_each(|&axis| kept[axis] = 1);
        kept
    }

    fn blocks(&self, shape: &[usize]) -> Blocks {
        let (axes, strides) = (self.axes(shape.len()).unwrap_or_default(), shapes::strides(shape));
        let [starts, offsets] = [false, true].map(|reduced| {
            let length = |axis: usize| if axes.contains(&axis) == reduced { shape[axis] } else { 1 };
            shapes::positions(&(0..shape.len()).map(length).collect::<Shape>(), |axis, step| step * strides[axis])
        });
        Blocks { starts, offsets, axes: axes.len() }
    }
}

/// The sum of `values` divided by `count`, over this many axes.
#[inline(always)]
pub(super) fn average<R: Real>(
    rounding: &Rounding,
    values: impl Iterator<Item = Ball<R>>,
    count: usize,
    axes: usize,
) -> Ball<R> {
    if count == 0 {
        return Ball::NAN.unknown();
    }
    let share = share(count);
    average_of_shares(rounding, Sum::of(values.map(|value| value * share)), count, axes)
}

#[inline(always)]
fn share<R: Real>(count: usize) -> Ball<R> {
    Ball::<R>::exact(R::ONE / (count as f64).into())
}

#[inline(always)]
fn average_of_shares<R: Real>(rounding: &Rounding, shares: Sum<R>, count: usize, axes: usize) -> Ball<R> {
    let mean = shares.finish(rounding, Extra::averaged(rounding, axes));
    // The sum may be taken before it is divided.
    rounding.within_range(mean, mean.reach() * count as f64)
}

impl Definition for Reducing<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        if self.1 == Fold::Mean { shapes::same_float(args) } else { shapes::same_number(args) }?;
        let axes = self.axes(args[0].rank())?;
        let has_none = matches!(self.1, Fold::Extreme(_)) && axes.iter().any(|&axis| args[0].shape[axis] == 0);
        require!(args[0].dtype.is_float() || !has_none, "no integer is the extreme of an empty axis");
        let length =
            |(axis, &len): (usize, &usize)| if axes.contains(&axis) { self.0.keepdims.then_some(1) } else { Some(len) };
        Ok(Spec { dtype: args[0].dtype, shape: args[0].shape.iter().enumerate().filter_map(length).collect() })
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let shape = &site.args[0].shape;
        let axes = self.axes(shape.len()).unwrap_or_default();
        facts.axis_list(self.0.axes.as_deref(), shape.len());
        facts.opt_in(Feature::IntegerMath, !site.out.dtype.is_float());
        facts.flag(Feature::Keepdims, self.0.keepdims);
        facts.flag(Feature::EmptyReduction, axes.iter().any(|&axis| shape[axis] == 0));
        facts.flag(Feature::UnitInput, axes.iter().any(|&axis| shape[axis] == 1));
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (x, dtype, rounding) = (args[0], out.dtype, &cx.rounding(out.dtype));
        let blocks @ Blocks { axes, .. } = self.blocks(x.shape());
        let values = |at: usize| blocks.values(x, at);
        let adds = dtype.is_float() && matches!(self.1, Fold::Sum | Fold::Mean);
        let sums = adds.then(|| planes::sums(x, &self.kept(x.shape()))).flatten();
        Ok(match self.1 {
            Fold::Extreme(extreme) => extreme.forward(args, &blocks, out).map(|ball| rounding.defined(ball)),
            fold if !dtype.is_float() => {
                let multiplies = fold == Fold::Prod;
                let join = |total, value| integer::folded(total, value, dtype, multiplies);
                Balls::from_fn(out, |at| values(at).fold(Ball::exact(f64::from(multiplies)), join))
            }
            Fold::Sum => Balls::from_fn(out, |at| {
                sums.as_ref()
                    .map_or_else(|| Sum::of(values(at)), |sums| sums[at])
                    .finish(rounding, Extra::over_axes(axes))
            }),
            Fold::Mean => {
                // A running mean, `m += (x − m)/k`, rounds at each element, zero or not, and its differences do too.
                let count = blocks.offsets.len() as f64;
                let running =
                    if count > 1.0 { count + 1.0 + (2.0 + rounding.division) * (1.0 + count.ln()) } else { 0.0 };
                Balls::from_fn(out, |at| {
                    let len = blocks.offsets.len();
                    let (mean, carried) = match &sums {
                        Some(sums) => {
                            (average_of_shares(rounding, sums[at].times(share(len)), len, axes), sums[at].carried())
                        }
                        None => (average(rounding, values(at), len, axes), values(at).map(|value| value.rad).sum()),
                    };
                    let by_running = rounding.round(Ball { rad: carried / count, ..mean }, running, 1);
                    match mean.is_finite() {
                        true if by_running.rad > mean.rad => by_running,
                        // Once it is infinite, its next step takes that off again.
                        _ => mean.tainted_if(count > 1.0 && mean.mid.hi().is_infinite()),
                    }
                })
            }
            Fold::Prod => Balls::from_fn(out, |at| bound::product(rounding, &values(at).collect::<Vec<_>>(), axes)),
        })
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let x = step.args[0];
        let (blocks, rounding) = (self.blocks(x.shape()), cx.rounding(x.dtype()));
        if let Fold::Extreme(extreme) = self.1 {
            return extreme.backward(cx, step, &blocks, arg);
        }
        if self.1 == Fold::Prod {
            let mut grads = vec![Ball::ZERO; x.len()];
            for (at, start) in blocks.starts.iter().enumerate() {
                let factors: Vec<_> = blocks.values(x, at).collect();
                let parts = bound::product_gradients(&rounding, &factors, step.upstream.get(at));
                blocks.offsets.iter().zip(parts).for_each(|(offset, part)| grads[(start + offset) as usize] = part);
            }
            return Balls::from_vec(x.spec.clone(), grads);
        }
        let mean = |upstream| average(&rounding, [upstream].into_iter(), blocks.offsets.len(), blocks.axes);
        let (means, kept) = ((self.1 == Fold::Mean).then(|| step.upstream.map(mean)), self.kept(x.shape()));
        let parts = means.as_ref().unwrap_or(step.upstream);
        planes::spread(parts, &kept, 1.0, &x.spec).unwrap_or_else(|| {
            let reads = shapes::Reads::new(&kept, x.shape());
            Balls::from_fn(x.spec.clone(), |at| parts.get(reads.get(at)))
        })
    }
}
