//! Cumulative sums and products.

use opdiff_oracle::Tensor;
use opdiff_oracle::ops::Scan;
use opdiff_scalar::shared::axis;
use pulp::{Arch, Simd};

use crate::call::{Call, Result};
use crate::fold::Join;
use crate::lane::Lane;
use crate::lines::{Lines, map_lines};
use crate::vector::Vector;

pub(crate) fn run<R: Lane>(call: &Call<R>, multiplies: bool, attrs: &Scan) -> Result<Tensor> {
    let (arch, shape, &Scan { exclusive, reverse, .. }) = (call.arch, call.shape(0), attrs);
    let (lines, len) = Lines::along(shape, axis(attrs.axis, shape.len())?);
    let join = if multiplies { Join::Product } else { Join::Sum };
    let values = match call.upstream(shape)? {
        None => scanned(arch, join, (lines, len), &call.values(0), exclusive, reverse),
        Some((upstream, _)) if !multiplies => scanned(arch, join, (lines, len), &upstream, exclusive, !reverse),
        Some((upstream, _)) => {
            let x = call.values(0);
            map_lines!(arch, lines, [&x, &upstream], len, |simd, x, upstream, grad| {
                if reverse {
                    x.reverse();
                    upstream.reverse();
                }
                product_gradient(simd, x, upstream.get(usize::from(exclusive)..).unwrap_or_default(), grad);
                if reverse {
                    grad.reverse();
                }
            })
        }
    };
    Ok(call.finish(values, shape))
}

fn scanned<R: Lane>(
    arch: Arch,
    join: Join,
    (lines, len): (Lines, usize),
    values: &[R],
    exclusive: bool,
    reverse: bool,
) -> Vec<R> {
    map_lines!(arch, lines, [values, &[]], len, |simd, line, _, out| {
        let mut total = Vector::splat(simd, R::of(join.neutral()));
        for step in 0..len {
            let (at, before) = (if reverse { len - 1 - step } else { step }, total);
            total = join.of(total, line[at]);
            out[at] = if exclusive { before } else { total };
        }
    })
}

/// The gradient of `x[i]` is the product before it, times `g[i] + x[i+1]·(g[i+1] + …)`.
#[inline(always)]
fn product_gradient<R: Lane, S: Simd>(simd: S, x: &[Vector<R, S>], g: &[Vector<R, S>], grad: &mut [Vector<R, S>]) {
    let mut before = Vector::splat(simd, R::of(1.0));
    for (grad, &factor) in grad.iter_mut().zip(x) {
        (*grad, before) = (before, before * factor);
    }
    let mut later = Vector::zero(simd);
    for at in (0..x.len()).rev() {
        let tail = if at < g.len() { later + g[at] } else { later };
        (grad[at], later) = (grad[at] * tail, x[at] * tail);
    }
}
