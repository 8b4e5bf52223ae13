//! `softmax` and `log_softmax`.

use std::borrow::Cow;

use opdiff_oracle::Tensor;
use opdiff_scalar::shared::axis;
use pulp::{Arch, Simd};

use crate::call::{Call, Result};
use crate::elementary::exponential::exp_of_negative;
use crate::elementary::logarithmic::log;
use crate::fold::Join;
use crate::lane::Lane;
use crate::lines::{Lines, map_lines};
use crate::vector::{Vector, vectorized};

pub(crate) fn run<R: Lane>(call: &Call<R>, is_log: bool, stated_axis: i64) -> Result<Tensor> {
    let (arch, shape) = (call.arch, call.shape(0));
    let (lines, len) = Lines::along(shape, axis(stated_axis, shape.len())?);
    let softmax = Softmax { is_log, lines, len, is_by_row: lines.inner == 1 && len >= LONG_ROW };
    let values = match (call.upstream(shape)?, call.backward) {
        (Some((upstream, _)), Some(backward)) => {
            let output = if backward.output.spec() == call.args[0].spec() {
                R::widened(backward.output)
            } else {
                Cow::Owned(softmax.pass(arch, &call.values(0), &[]))
            };
            softmax.pass(arch, &output, &upstream)
        }
        _ => softmax.pass(arch, &call.values(0), &[]),
    };
    Ok(call.finish(values, shape))
}

/// From this length on, a contiguous line fills vectors by itself.
const LONG_ROW: usize = 6;

struct Softmax {
    is_log: bool,
    lines: Lines,
    len: usize,
    /// Whether all lanes hold parts of one line, and not a line each.
    is_by_row: bool,
}

impl Softmax {
    /// The forward pass on the logits, or with an `upstream` the backward pass on the result.
    fn pass<R: Lane>(&self, arch: Arch, values: &[R], upstream: &[R]) -> Vec<R> {
        if self.is_by_row {
            vectorized!(arch, |simd| self.each_row(simd, values, upstream))
        } else {
            map_lines!(arch, self.lines, [values, upstream], self.len, |simd, values, upstream, out| {
                self.line(simd, values, upstream, out)
            })
        }
    }

    #[inline(always)]
    fn each_row<R: Lane, S: Simd>(&self, simd: S, values: &[R], upstream: &[R]) -> Vec<R> {
        let (len, lanes, is_backward) = (self.len, Vector::<R, S>::LANES, !upstream.is_empty());
        let vectors = len.div_ceil(lanes);
        let mut buffer = vec![Vector::zero(simd); (2 + usize::from(is_backward)) * vectors];
        let (line, rest) = buffer.split_at_mut(vectors);
        let (out, arriving) = rest.split_at_mut(vectors);
        // Spare lanes stand for a probability of zero.
        let fill = if is_backward && !self.is_log { 0.0 } else { f64::NEG_INFINITY };
        let mut result = Vec::with_capacity(values.len() + lanes);
        for start in (0..values.len()).step_by(len) {
            for (at, vector) in (0..).step_by(lanes).zip(line.iter_mut()) {
                *vector = Vector::load(simd, &values[start + at..]).first(len - at, fill);
            }
            for (at, vector) in (0..).step_by(lanes).zip(arriving.iter_mut()) {
                *vector = Vector::load(simd, &upstream[start + at..]).first(len - at, 0.0);
            }
            self.line(simd, line, arriving, out);
            for vector in &*out {
                result.extend_from_slice(vector.elements());
            }
            result.truncate(start + len);
        }
        result
    }

    /// From the total of each lane to that of its whole line.
    #[inline(always)]
    fn whole<R: Lane, S: Simd>(&self, simd: S, join: Join, totals: Vector<R, S>) -> Vector<R, S> {
        if self.is_by_row { Vector::splat(simd, join.across_lanes(totals)) } else { totals }
    }

    #[inline(always)]
    fn line<R: Lane, S: Simd>(
        &self,
        simd: S,
        values: &[Vector<R, S>],
        upstream: &[Vector<R, S>],
        out: &mut [Vector<R, S>],
    ) {
        if upstream.is_empty() { self.forward(simd, values, out) } else { self.backward(simd, values, upstream, out) }
    }

    #[inline(always)]
    fn forward<R: Lane, S: Simd>(&self, simd: S, logits: &[Vector<R, S>], out: &mut [Vector<R, S>]) {
        // A NaN is passed over here, and reaches the whole line through the total.
        let mut top = Vector::splat(simd, R::of(f64::NEG_INFINITY));
        for &logit in logits {
            top = logit.greater(top).select(logit, top);
        }
        let (top, mut total) = (self.whole(simd, Join::Max, top), Vector::zero(simd));
        for (out, &logit) in out.iter_mut().zip(logits) {
            *out = exp_of_negative(logit - top);
            total = total + *out;
        }
        let total = self.whole(simd, Join::Sum, total);
        if self.is_log {
            let log_total = log(total);
            for (out, &logit) in out.iter_mut().zip(logits) {
                *out = logit - top - log_total;
            }
        } else {
            let scale = total.recip();
            for out in out {
                *out = *out * scale;
            }
        }
    }

    #[inline(always)]
    fn backward<R: Lane, S: Simd>(
        &self,
        simd: S,
        y: &[Vector<R, S>],
        upstream: &[Vector<R, S>],
        grad: &mut [Vector<R, S>],
    ) {
        let mut total = Vector::zero(simd);
        for ((own, &y), &arriving) in grad.iter_mut().zip(y).zip(upstream) {
            *own = if self.is_log { arriving } else { arriving * y };
            total = total + *own;
        }
        let total = -self.whole(simd, Join::Sum, total);
        for (grad, &y) in grad.iter_mut().zip(y) {
            *grad = if self.is_log { exp_of_negative(y) } else { y }.mul_add(total, *grad);
        }
    }
}
