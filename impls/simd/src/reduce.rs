//! Reductions over axes, and the gradient of `expand`.

use opdiff_oracle::internal::{Extreme, Fold, Operator};
use opdiff_oracle::ops::Reduce;
use opdiff_oracle::{Shape, Tensor};
use opdiff_scalar::shared::{elements, expanded, reduced_shapes};
use pulp::Arch;

use crate::binary::arithmetic;
use crate::call::{Call, Result};
use crate::fold::{Join, fold, unbroadcast};
use crate::lane::Lane;
use crate::lines::{Lines, map_lines};
use crate::map::{map, map_broadcast};
use crate::vector::Vector;

pub(crate) fn run<R: Lane>(call: &Call<R>, how: Fold, attrs: &Reduce) -> Result<Tensor> {
    let (arch, from, x) = (call.arch, call.shape(0), &*call.values(0));
    let (kept, shape) = &reduced_shapes(attrs, call.args[0])?;
    let join = match how {
        Fold::Sum | Fold::Mean => Join::Sum,
        Fold::Prod => Join::Product,
        Fold::Extreme(Extreme::Max) => Join::Max,
        Fold::Extreme(Extreme::Min) => Join::Min,
    };
    let count = (x.len() / elements(kept).max(1)) as f64;
    let averaged = |sums: &[R]| map!(arch, sums, |sum| sum / count);
    let spread = |parts: &[R]| map_broadcast!(arch, from, [(parts, &kept[..])], |[part]| part);
    let values = match (call.upstream(shape)?, how) {
        (None, Fold::Mean) => averaged(&fold(arch, join, x, from, kept)),
        (None, _) => fold(arch, join, x, from, kept),
        (Some((upstream, _)), Fold::Sum) => spread(&upstream),
        (Some((upstream, _)), Fold::Mean) => spread(&averaged(&upstream)),
        (Some((upstream, _)), Fold::Prod) => product_gradient(arch, x, from, kept, &upstream),
        (Some((upstream, _)), Fold::Extreme(_)) => extreme_gradient(arch, join, x, from, kept, &upstream),
    };
    Ok(call.finish(values, shape))
}

pub(crate) fn expand_gradient<R: Lane>(call: &Call<R>, to: &[i64]) -> Result<Option<Tensor>> {
    let shape = &expanded(to, call.args[0])?;
    let summed = |(upstream, _)| call.finish(unbroadcast(call.arch, upstream, shape, call.shape(0)), shape);
    Ok(call.upstream(shape)?.map(summed))
}

/// Equal extremes share the gradient evenly.
fn extreme_gradient<R: Lane>(
    arch: Arch,
    join: Join,
    x: &[R],
    from: &[usize],
    kept: &[usize],
    upstream: &[R],
) -> Vec<R> {
    let best = fold(arch, join, x, from, kept);
    let wins = map_broadcast!(arch, from, [(x, from), (&best[..], kept)], |[x, best]| x.equal(best).select(1.0, 0.0));
    let winners = fold(arch, Join::Sum, &wins, from, kept);
    let shares = arithmetic(arch, Operator::Div, kept, [(upstream, kept), (&winners, kept)]);
    map_broadcast!(arch, from, [(&wins[..], from), (&shares[..], kept)], |[wins, share]| {
        wins.equal(0.0).select(0.0, share)
    })
}

/// The factors before times the factors after, one axis at a time. With no division, a zero needs no special case.
fn product_gradient<R: Lane>(arch: Arch, x: &[R], from: &[usize], kept: &[usize], upstream: &[R]) -> Vec<R> {
    let Some(axis) = (0..from.len()).rfind(|&axis| from[axis] != kept[axis]) else { return upstream.to_vec() };
    let mut shorter = Shape::from_slice(from);
    shorter[axis] = 1;
    let upstream = product_gradient(arch, &fold(arch, Join::Product, x, from, &shorter), &shorter, kept, upstream);
    let (lines, len) = Lines::along(from, axis);
    map_lines!(arch, lines, [x, &upstream], len, |simd, x, upstream, grad| {
        let (mut before, mut after) = (upstream[0], Vector::splat(simd, R::of(1.0)));
        for (grad, &factor) in grad.iter_mut().zip(&*x) {
            (*grad, before) = (before, before * factor);
        }
        for (grad, &factor) in grad.iter_mut().zip(&*x).rev() {
            (*grad, after) = (*grad * after, after * factor);
        }
    })
}
