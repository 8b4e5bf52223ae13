//! Ops that rearrange data without indices.

use opdiff_oracle::ops::Slice;
use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, ensure, one_dtype};
use crate::moves::{Moves, Source};
use crate::shape::{self, axes, broadcast, counts, elements, limited, positions, split, stretched, strides};

/// An op under which `step` on an axis of the result reads `read(axis, step)` on that axis of `x`.
fn by_axis(x: &Tensor, shape: Shape, read: impl Fn(usize, usize) -> usize) -> Moves {
    let strides = strides(x.shape());
    let positions = positions(&shape, |axis, step| read(axis, step) * strides[axis]);
    Moves::reading(shape, positions)
}

pub(crate) fn expand(to: &[i64], x: &Tensor) -> Result<Moves> {
    let shape = broadcast(x.shape(), &counts("a length", to, 0)?)?;
    let positions = stretched(x.shape(), &shape);
    Ok(Moves::reading(shape, positions))
}

pub(crate) fn reshape(to: &[i64], x: &Tensor) -> Result<Moves> {
    let shape = limited(counts("a length", to, 0)?)?;
    ensure!(elements(&shape) == x.len(), "shape {:?} cannot be read as {shape:?}", x.shape());
    Ok(Moves { run: x.len(), ..Moves::reading(shape, [0]) })
}

pub(crate) fn permute(perm: Option<&[i64]>, x: &Tensor) -> Result<Moves> {
    let order = if perm.is_some() { axes(perm, x.rank())? } else { (0..x.rank()).rev().collect() };
    ensure!(order.len() == x.rank(), "perm names {} of {} axes", order.len(), x.rank());
    let (shape, strides): (Shape, _) = (order.iter().map(|&axis| x.shape()[axis]).collect(), strides(x.shape()));
    let positions = positions(&shape, |axis, step| step * strides[order[axis]]);
    Ok(Moves::reading(shape, positions))
}

pub(crate) fn slice(attrs: &Slice, x: &Tensor) -> Result<Moves> {
    let listed = attrs.starts.len();
    let steps = attrs.steps.clone().unwrap_or_else(|| vec![1; listed]);
    let axes = axes(Some(&attrs.axes.clone().unwrap_or_else(|| (0..listed as i64).collect())), x.rank())?;
    ensure!(
        [attrs.ends.len(), axes.len(), steps.len()] == [listed; 3],
        "starts, ends, axes and steps differ in length"
    );
    let mut kept: Vec<Vec<usize>> = x.shape().iter().map(|&len| (0..len).collect()).collect();
    for (at, &axis) in axes.iter().enumerate() {
        let (len, step) = (x.shape()[axis] as i64, steps[at]);
        ensure!(step != 0, "a step cannot be 0");
        let [start, end] = [attrs.starts[at], attrs.ends[at]].map(|index| if index < 0 { index + len } else { index });
        let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
        kept[axis] = if step > 0 {
            (start.max(0)..end.min(len)).step_by(stride).map(|index| index as usize).collect()
        } else {
            (end.clamp(-1, len) + 1..=start.max(0).min(len - 1)).rev().step_by(stride).map(|at| at as usize).collect()
        };
    }
    Ok(by_axis(x, kept.iter().map(Vec::len).collect(), |axis, step| kept[axis][step]))
}

pub(crate) fn flip(flipped: &[i64], x: &Tensor) -> Result<Moves> {
    let (flipped, shape) = (axes(Some(flipped), x.rank())?, x.shape());
    Ok(by_axis(x, shape.into(), |axis, step| if flipped.contains(&axis) { shape[axis] - 1 - step } else { step }))
}

pub(crate) fn tile(repeats: &[i64], x: &Tensor) -> Result<Moves> {
    ensure!(repeats.len() == x.rank(), "{} repeats do not fit rank {}", repeats.len(), x.rank());
    let shape = counts("repeats", repeats, 0)?.iter().zip(x.shape()).map(|(times, len)| times * len).collect();
    Ok(by_axis(x, limited(shape)?, |axis, step| step % x.shape()[axis]))
}

pub(crate) fn concat(axis: i64, args: &[&Tensor]) -> Result<Moves> {
    one_dtype(args)?;
    let (first, axis) = (args[0].shape(), shape::axis(axis, args[0].rank())?);
    let mut shape = Shape::from_slice(first);
    for other in args[1..].iter().map(|arg| arg.shape()) {
        ensure!(
            other.len() == first.len() && other[..axis] == first[..axis] && other[axis + 1..] == first[axis + 1..],
            "shapes {first:?} and {other:?} differ off axis {axis}"
        );
        shape[axis] += other[axis];
    }
    let shape = limited(shape)?;
    let (outer, _, inner) = split(&shape, axis);
    let mut sources = Vec::new();
    for block in 0..outer {
        for (arg, part) in args.iter().enumerate() {
            let len = part.shape()[axis];
            sources.extend((0..len).map(|step| Some(Source { arg, at: (block * len + step) * inner })));
        }
    }
    Ok(Moves { run: inner, ..Moves::new(shape, sources) })
}
