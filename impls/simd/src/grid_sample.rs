//! `grid_sample`, with one channel in each lane.

use opdiff_oracle::Tensor;
use opdiff_oracle::ops::{GridSample, SampleMode};
use opdiff_scalar::shared::{Sampler, elements};
use pulp::Simd;

use crate::call::{Call, Result};
use crate::lane::Lane;
use crate::lines::{Lines, map_lines};
use crate::vector::Vector;

const GRID: usize = 1;

pub(crate) fn run<R: Lane>(call: &Call<R>, attrs: &GridSample) -> Result<Tensor> {
    let (arch, sampler) = (call.arch, Sampler::new(attrs, call.args)?);
    let (shape, x, grid) = (&sampler.shape, call.values(0), call.values(GRID));
    let (channels, axes, upstream) = (shape[1], shape.len() - 2, call.upstream(shape)?);
    let (pixels, points) = (elements(&call.shape(0)[2..]), elements(&shape[2..]));
    let (lines, mut values) = (Lines { outer: channels, inner: 1 }, Vec::new());
    for batch in 0..shape[0] {
        let (x, grid) = (part(&x, batch, channels * pixels), part(&grid, batch, points * axes));
        values.extend(
            match upstream.as_ref().map(|(upstream, arg)| (part(upstream, batch, channels * points), *arg)) {
                None => map_lines!(arch, lines, [x, &[]], points, |simd, image, _, out| {
                    for (out, point) in out.iter_mut().zip(grid.chunks_exact(axes)) {
                        *out = weighed(simd, &sampler.taps(point, None), image);
                    }
                }),
                Some((_, GRID)) if attrs.mode == SampleMode::Nearest => vec![R::default(); grid.len()],
                Some((upstream, GRID)) => {
                    let mut grad = vec![R::default(); grid.len()];
                    map_lines!(arch, lines, [x, upstream], 0, |simd, image, upstream, _| {
                        for ((grad, point), &arriving) in
                            grad.chunks_exact_mut(axes).zip(grid.chunks_exact(axes)).zip(&*upstream)
                        {
                            // The grid lists the last axis first.
                            for (axis, grad) in grad.iter_mut().rev().enumerate() {
                                *grad += (arriving * weighed(simd, &sampler.taps(point, Some(axis)), image)).sum();
                            }
                        }
                    });
                    grad
                }
                Some((upstream, _)) => map_lines!(arch, lines, [upstream, &[]], pixels, |simd, upstream, _, grad| {
                    for (&arriving, point) in upstream.iter().zip(grid.chunks_exact(axes)) {
                        for &(at, weight) in &sampler.taps(point, None) {
                            grad[at] = arriving.mul_add(weight, grad[at]);
                        }
                    }
                }),
            },
        );
    }
    Ok(call.finish(values, shape))
}

/// The part of one image of the batch.
fn part<R>(values: &[R], batch: usize, len: usize) -> &[R] {
    &values[batch * len..][..len]
}

#[inline(always)]
fn weighed<R: Lane, S: Simd>(simd: S, taps: &[(usize, f64)], image: &[Vector<R, S>]) -> Vector<R, S> {
    let mut sum = Vector::zero(simd);
    for &(at, weight) in taps {
        sum = image[at].mul_add(weight, sum);
    }
    sum
}
