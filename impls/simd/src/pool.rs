//! Pooling. A box is a product of intervals, so its mean or maximum is taken one axis at a time.

use opdiff_oracle::{Shape, Tensor};
use opdiff_scalar::shared::{Pooling, Window};
use pulp::{Arch, Simd};
use smallvec::SmallVec;

use crate::call::{Call, Result};
use crate::fold::Join;
use crate::lane::Lane;
use crate::lines::{Lines, map_lines};
use crate::vector::Vector;

/// The work on one axis.
struct AxisPass<'a> {
    /// A sum stands for the mean.
    join: Join,
    lines: Lines,
    len: usize,
    windows: &'a [Window],
}

pub(crate) fn run<R: Lane>(call: &Call<R>, join: Join, pooling: &Pooling) -> Result<Tensor> {
    let (arch, mut shape) = (call.arch, Shape::from_slice(call.shape(0)));
    // Axes that shrink come first, which keeps the values between the passes few.
    let mut order: Shape = (2..shape.len()).collect();
    order.sort_by_key(|&axis| pooling.shape[axis] > shape[axis]);
    let pass = |axis: usize| {
        let (lines, len) = Lines::along(&shape, axis);
        shape[axis] = pooling.shape[axis];
        AxisPass { join, lines, len, windows: &pooling.axes[axis - 2] }
    };
    let passes: SmallVec<[AxisPass; 3]> = order.into_iter().map(pass).collect();
    let values = match call.upstream(&pooling.shape)? {
        None => passes.iter().fold(call.values(0), |values, pass| pass.forward(arch, &values).into()).into_owned(),
        Some((upstream, _)) if join == Join::Sum => {
            passes.iter().rfold(upstream, |arriving, pass| pass.mean_gradient(arch, &arriving).into()).into_owned()
        }
        Some((upstream, _)) => max_gradient(arch, &passes, &call.values(0), &upstream),
    };
    Ok(call.finish(values, &pooling.shape))
}

fn max_gradient<R: Lane>(arch: Arch, passes: &[AxisPass], x: &[R], upstream: &[R]) -> Vec<R> {
    match passes {
        [] => upstream.to_vec(),
        [last] => last.winner_gradient(arch, x, upstream),
        [first, later @ ..] => {
            first.winner_gradient(arch, x, &max_gradient(arch, later, &first.forward(arch, x), upstream))
        }
    }
}

#[inline(always)]
fn joined<R: Lane, S: Simd>(simd: S, join: Join, window: &Window, line: &[Vector<R, S>]) -> Vector<R, S> {
    let mut total = Vector::splat(simd, R::of(join.neutral()));
    for at in window.reads.clone() {
        total = join.of(total, line[at]);
    }
    total
}

impl AxisPass<'_> {
    fn forward<R: Lane>(&self, arch: Arch, x: &[R]) -> Vec<R> {
        map_lines!(arch, self.lines, [x, &[]], self.windows.len(), |simd, line, _, out| {
            for (out, window) in out.iter_mut().zip(self.windows) {
                *out = match self.join {
                    Join::Sum => joined(simd, Join::Sum, window, line) / window.divisor as f64,
                    _ => joined(simd, Join::Max, window, line),
                };
            }
        })
    }

    fn mean_gradient<R: Lane>(&self, arch: Arch, upstream: &[R]) -> Vec<R> {
        map_lines!(arch, self.lines, [upstream, &[]], self.len, |simd, upstream, _, grad| {
            for (&arriving, window) in upstream.iter().zip(self.windows) {
                let share = arriving / window.divisor as f64;
                for at in window.reads.clone() {
                    grad[at] = grad[at] + share;
                }
            }
        })
    }

    /// The first of equal maxima takes all.
    fn winner_gradient<R: Lane>(&self, arch: Arch, x: &[R], upstream: &[R]) -> Vec<R> {
        map_lines!(arch, self.lines, [x, upstream], self.len, |simd, line, upstream, grad| {
            for (&arriving, window) in upstream.iter().zip(self.windows) {
                let (best, mut unclaimed) = (joined(simd, Join::Max, window, line), arriving);
                for at in window.reads.clone() {
                    let wins = line[at].equal(best);
                    grad[at] = grad[at] + wins.select(unclaimed, 0.0);
                    unclaimed = wins.select(0.0, unclaimed);
                }
            }
        })
    }
}
