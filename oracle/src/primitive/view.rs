//! Ops that rearrange data without indices.

use super::definition::{Definition, Sources, from_first};
use crate::bound::{Balls, Real, Source};
use crate::feature::Site;
use crate::tensor::attrs::attrs;
use crate::tensor::{require, shapes};
use crate::{Facts, Feature, Invalid, Shape, Spec};

attrs! {
    /// The attributes of `expand` and `reshape`.
    pub struct TargetShape {
        /// The lengths to go to.
        shape: Vec<i64> = Vec::new() => Domain::Lengths,
    } requires shape
}

attrs! {
    /// The attributes of `permute`.
    pub struct Permute {
        /// For each axis of the result, the operand's axis. Left out, the axes are reversed.
        perm: Option<Vec<i64>> = None,
    }
}

attrs! {
    /// The attributes of `slice`.
    pub struct Slice {
        /// The first index on each axis; clamped, and negative from the end.
        starts: Vec<i64> = Vec::new(),
        /// The index at which to stop; clamped, and negative from the end.
        ends: Vec<i64> = Vec::new(),
        /// The axes. Left out, the first ones.
        axes: Option<Vec<i64>> = None,
        /// The steps, which may be negative. Left out, 1.
        steps: Option<Vec<i64>> = None,
    } requires starts, ends
}

attrs! {
    /// The attributes of `flip`.
    pub struct Flip {
        /// The axes to reverse.
        axes: Vec<i64> = Vec::new(),
    } requires axes
}

attrs! {
    /// The attributes of `concat`.
    pub struct Concat {
        /// The axis along which the operands are joined.
        axis: i64 = 0,
    } requires axis
}

attrs! {
    /// The attributes of `tile`.
    pub struct Tile {
        /// The number of copies along each axis.
        repeats: Vec<i64> = Vec::new(),
    } requires repeats
}

/// Sources of an op that treats each axis alone: `read(axis, step)` is where that step reads.
fn per_axis(x: &[usize], out: &Spec, read: impl Fn(usize, usize) -> usize) -> Sources {
    let strides = shapes::strides(x);
    from_first(shapes::positions(&out.shape, |axis, step| read(axis, step) * strides[axis]))
}

pub(crate) struct Copying;

impl Definition for Copying {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        Ok(args[0].clone())
    }

    fn sources<R: Real>(&self, _: &[&Balls<R>], out: &Spec) -> Sources {
        from_first((0..out.elements() as u32).collect())
    }
}

pub(crate) struct Expanding<'a>(pub &'a TargetShape);

impl Definition for Expanding<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        Ok(Spec::new(args[0].dtype, &shapes::broadcast(&args[0].shape, &shapes::counts("shape", &self.0.shape, 0)?)?))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let target: Shape = self.0.shape.iter().map(|&len| len as usize).collect();
        facts.broadcast(&[&site.args[0].shape, &target], &site.out.shape);
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], out: &Spec) -> Sources {
        from_first(shapes::stretched(args[0].shape(), &out.shape))
    }
}

pub(crate) struct Reshaping<'a>(pub &'a TargetShape);

impl Definition for Reshaping<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let out = Spec::new(args[0].dtype, &shapes::counts("shape", &self.0.shape, 0)?);
        require!(out.elements() == args[0].elements(), "shape {:?} cannot become {:?}", args[0].shape, out.shape);
        Ok(out)
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.flag(Feature::RanksDiffer, site.args[0].rank() != site.out.rank());
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], out: &Spec) -> Sources {
        Copying.sources(args, out)
    }
}

pub(crate) struct Permuting<'a>(pub &'a Permute);

impl Permuting<'_> {
    fn order(&self, rank: usize) -> Result<Shape, Invalid> {
        let Some(perm) = &self.0.perm else { return Ok((0..rank).rev().collect()) };
        require!(perm.len() == rank, "perm has {} entries for rank {rank}", perm.len());
        shapes::axes(Some(perm), rank)
    }
}

impl Definition for Permuting<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let shape: Shape = self.order(args[0].rank())?.iter().map(|&axis| args[0].shape[axis]).collect();
        Ok(Spec::new(args[0].dtype, &shape))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let order = self.order(site.out.rank()).unwrap_or_default();
        facts.flag(Feature::NegativeAxis, self.0.perm.iter().flatten().any(|&axis| axis < 0));
        // More than one swap: only then does a permutation differ from its inverse.
        facts.flag(Feature::SeveralAxes, order.iter().enumerate().filter(|&(to, &from)| to != from).count() > 2);
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], out: &Spec) -> Sources {
        let (order, strides) = (self.order(out.rank())?, shapes::strides(args[0].shape()));
        from_first(shapes::positions(&out.shape, |axis, step| step * strides[order[axis]]))
    }
}

pub(crate) struct Slicing<'a>(pub &'a Slice);

/// The indices that a slice keeps on one axis.
#[derive(Clone, Copy)]
struct Run {
    first: i128,
    step: i128,
    count: usize,
    clamped: bool,
}

impl Slicing<'_> {
    fn runs(&self, shape: &[usize]) -> Result<Vec<Run>, Invalid> {
        let Slice { starts, ends, axes, steps } = self.0;
        let first_axes: Vec<i64> = (0..starts.len() as i64).collect();
        let axes = shapes::axes(Some(axes.as_ref().unwrap_or(&first_axes)), shape.len())?;
        let same = |len: usize| len == starts.len();
        require!(
            same(ends.len()) && same(axes.len()) && steps.as_ref().is_none_or(|steps| same(steps.len())),
            "starts, ends, axes and steps differ in length"
        );
        let mut runs: Vec<Run> = shape.iter().map(|&count| Run { first: 0, step: 1, count, clamped: false }).collect();
        for (at, &axis) in axes.iter().enumerate() {
            let (len, step) = (shape[axis] as i128, steps.as_ref().map_or(1, |steps| i128::from(steps[at])));
            require!(step != 0, "a step is 0");
            let from_front = |index: i64| i128::from(index) + if index < 0 { len } else { 0 };
            let (start, stop) = (from_front(starts[at]), from_front(ends[at]));
            let (first, end) = if step > 0 {
                (start.clamp(0, len), stop.clamp(0, len))
            } else {
                (start.max(0).min(len - 1), stop.clamp(-1, len - 1))
            };
            let count = (((end - first) * step.signum() + step.abs() - 1) / step.abs()).max(0) as usize;
            runs[axis] = Run { first, step, count, clamped: (first, end) != (start, stop) };
        }
        Ok(runs)
    }
}

impl Definition for Slicing<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let shape: Shape = self.runs(&args[0].shape)?.iter().map(|run| run.count).collect();
        Ok(Spec::new(args[0].dtype, &shape))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let runs = self.runs(&site.args[0].shape).unwrap_or_default();
        let first_axes: Vec<i64> = (0..self.0.starts.len() as i64).collect();
        facts.axis_list(Some(self.0.axes.as_ref().unwrap_or(&first_axes)), site.out.rank());
        facts.flag(Feature::Strided, runs.iter().any(|run| run.step.abs() > 1));
        facts.flag(Feature::NegativeStep, runs.iter().any(|run| run.step < 0));
        facts.flag(Feature::Clamped, runs.iter().any(|run| run.clamped));
        facts.flag(Feature::NegativeIndex, self.0.starts.iter().chain(&self.0.ends).any(|&index| index < 0));
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], out: &Spec) -> Sources {
        let runs = self.runs(args[0].shape())?;
        per_axis(args[0].shape(), out, |axis, step| (runs[axis].first + runs[axis].step * step as i128) as usize)
    }
}

pub(crate) struct Flipping<'a>(pub &'a Flip);

impl Definition for Flipping<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::axes(Some(&self.0.axes), args[0].rank()).map(|_| args[0].clone())
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.axis_list(Some(&self.0.axes), site.out.rank());
    }

    fn sources<R: Real>(&self, _: &[&Balls<R>], out: &Spec) -> Sources {
        let flipped = shapes::axes(Some(&self.0.axes), out.rank())?;
        per_axis(&out.shape, out, |axis, step| if flipped.contains(&axis) { out.shape[axis] - 1 - step } else { step })
    }
}

pub(crate) struct Joining<'a>(pub &'a Concat);

impl Definition for Joining<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_dtype(args)?;
        let axis = shapes::axis(self.0.axis, args[0].rank())?;
        let mut out = args[0].clone();
        for other in &args[1..] {
            let fits =
                other.rank() == out.rank() && (0..out.rank()).all(|at| at == axis || other.shape[at] == out.shape[at]);
            require!(fits, "shapes {:?} and {:?} cannot be joined along axis {axis}", args[0].shape, other.shape);
            out.shape[axis] += other.shape[axis];
        }
        Ok(out)
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.axes(&[self.0.axis], site.out.rank());
        facts.flag(Feature::ManyOperands, site.args.len() > 2);
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], out: &Spec) -> Sources {
        let axis = shapes::axis(self.0.axis, out.rank())?;
        let (outer, _, inner) = shapes::split(&out.shape, axis);
        let mut sources = Vec::with_capacity(out.elements());
        for row in 0..outer {
            for (arg, part) in args.iter().enumerate() {
                let width = part.shape()[axis] * inner;
                sources.extend((row * width..(row + 1) * width).map(|at| Source::Element(arg as u32, at as u32)));
            }
        }
        Ok(Some(sources))
    }
}

pub(crate) struct Tiling<'a>(pub &'a Tile);

impl Definition for Tiling<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let repeats = shapes::counts("repeats", &self.0.repeats, 0)?;
        require!(repeats.len() == args[0].rank(), "repeats has {} entries for rank {}", repeats.len(), args[0].rank());
        let shape: Shape = repeats.iter().zip(&args[0].shape).map(|(times, len)| times.saturating_mul(*len)).collect();
        Ok(Spec::new(args[0].dtype, &shape))
    }

    fn facts(&self, _: &Site, facts: &mut Facts) {
        facts.flag(Feature::SeveralAxes, self.0.repeats.iter().filter(|&&times| times != 1).count() > 1);
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], out: &Spec) -> Sources {
        per_axis(args[0].shape(), out, |axis, step| step % args[0].shape()[axis])
    }
}
