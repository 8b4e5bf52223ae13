//! `layer_norm` and `rms_norm` in one kernel, which finishes each row while it is in the cache.
//!
//! Both passes take the steps of the op's formula, and so keep to its bound.

use opdiff_oracle::{DType, Op, Shape, Tensor};
use opdiff_scalar::shared::{axis, elements};
use pulp::{Arch, Simd};

use crate::fold::Join;
use crate::lane::Lane;
use crate::vector::{Vector, vectorized};

const SCALE: usize = 1;
const BIAS: usize = 2;

pub(crate) struct Norm<'a> {
    args: &'a [&'a Tensor],
    /// Whether the mean is taken off.
    centres: bool,
    epsilon: f64,
    /// The first of the normalized axes.
    axis: usize,
    /// The elements of a row.
    len: usize,
}

/// What is known of one row. Each lane holds the same.
struct Moments<R: Lane, S: Simd> {
    mean: Vector<R, S>,
    /// The variance plus epsilon.
    spread: Vector<R, S>,
    inverse_root: Vector<R, S>,
}

impl<'a> Norm<'a> {
    /// `None` for other ops, and for operands that broadcast, are empty or are invalid. The formula takes those.
    pub fn new(op: &Op, args: &'a [&'a Tensor]) -> Option<Self> {
        let (Op::LayerNorm(attrs) | Op::RmsNorm(attrs)) = op else { return None };
        let (x, weights) = args.split_first().filter(|_| op.arity().contains(&args.len()))?;
        let axis = axis(attrs.axis, x.rank()).ok()?;
        let row = &x.shape()[axis..];
        let fits = weights.iter().all(|weight| weight.dtype() == x.dtype() && weight.shape() == row);
        let (centres, epsilon) = (matches!(op, Op::LayerNorm(_)), attrs.epsilon.into());
        (fits && DType::FLOATS.contains(&x.dtype()) && !x.is_empty()).then(|| Self {
            args,
            centres,
            epsilon,
            axis,
            len: elements(row),
        })
    }

    /// `x` starts with the row, and may go on after it.
    #[inline(always)]
    fn moments<R: Lane, S: Simd>(&self, simd: S, x: &[R]) -> Moments<R, S> {
        let mut mean = Vector::zero(simd);
        if self.centres {
            mean = self.sum(
                simd,
                #[inline(always)]
                |at| Vector::load(simd, &x[at..]),
            ) / self.len as f64;
        }
        let squares = self.sum(
            simd,
            #[inline(always)]
            |at| {
                let centred = Vector::load(simd, &x[at..]) - mean;
                centred * centred
            },
        );
        let spread = squares / self.len as f64 + self.epsilon;
        Moments { mean, spread, inverse_root: spread.sqrt().recip() }
    }

    #[inline(always)]
    fn sum<R: Lane, S: Simd>(&self, simd: S, terms: impl FnMut(usize) -> Vector<R, S>) -> Vector<R, S> {
        Vector::splat(simd, Join::Sum.over(simd, self.len, terms))
    }

    /// The result, and for `layer_norm` the mean and the inverse root of each row.
    pub fn results<R: Lane>(&self, arch: Arch) -> Vec<Tensor> {
        let (x, scale) = (R::widened(self.args[0]), R::widened(self.args[SCALE]));
        let bias = self.args.get(BIAS).map(|bias| R::widened(bias));
        let (y, statistics) = vectorized!(arch, |simd| self.forward(simd, &x, &scale, bias.as_deref()));
        let mut results = Vec::with_capacity(3);
        results.push(R::rounded(y, self.args[0].dtype(), self.args[0].shape()));
        if self.centres {
            let mut kept = Shape::from_slice(self.args[0].shape());
            kept[self.axis..].fill(1);
            results.extend(statistics.map(|values| Tensor::new(&kept, values)));
        }
        results
    }

    #[inline(always)]
    fn forward<R: Lane, S: Simd>(&self, simd: S, x: &[R], scale: &[R], bias: Option<&[R]>) -> (Vec<R>, [Vec<R>; 2]) {
        let (lanes, rows) = (Vector::<R, S>::LANES, x.len() / self.len);
        // The tail of a row spills into the next row, which is written later, or into the spare vector.
        let mut y = vec![R::default(); x.len() + lanes];
        let (mut means, mut inverse_roots) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        for row in 0..rows {
            let (x, y) = (&x[row * self.len..], &mut y[row * self.len..]);
            let Moments { mean, inverse_root, .. } = self.moments(simd, x);
            for at in (0..self.len).step_by(lanes) {
                let normalized = (Vector::load(simd, &x[at..]) - mean) * inverse_root;
                let scaled = normalized * Vector::load(simd, &scale[at..]);
                let shifted = if let Some(bias) = bias { scaled + Vector::load(simd, &bias[at..]) } else { scaled };
                shifted.store(&mut y[at..][..lanes]);
            }
            means.push(mean.elements()[0]);
            inverse_roots.push(inverse_root.elements()[0]);
        }
        y.truncate(x.len());
        (y, [means, inverse_roots])
    }

    /// `upstream` has the shape of the result.
    pub fn gradients<R: Lane>(&self, arch: Arch, upstream: &Tensor, wanted: &[bool]) -> Vec<Option<Tensor>> {
        let (x, scale, upstream) = (R::widened(self.args[0]), R::widened(self.args[SCALE]), R::widened(upstream));
        let grads = vectorized!(arch, |simd| self.backward(simd, &x, &scale, &upstream));
        let finished = |((mut grad, arg), &is_wanted): ((Vec<R>, &&Tensor), &bool)| {
            grad.truncate(arg.len());
            is_wanted.then(|| R::rounded(grad, arg.dtype(), arg.shape()))
        };
        grads.into_iter().zip(self.args).zip(wanted).map(finished).collect()
    }

    /// The gradients of `x`, the scale and the bias, each with a spare vector at its end.
    #[inline(always)]
    fn backward<R: Lane, S: Simd>(&self, simd: S, x: &[R], scale: &[R], upstream: &[R]) -> [Vec<R>; 3] {
        let (lanes, count) = (Vector::<R, S>::LANES, self.len as f64);
        let [mut of_x, mut of_scale, mut of_bias] =
            [x.len(), self.len, self.len].map(|len| vec![R::default(); len + lanes]);
        for start in (0..x.len()).step_by(self.len) {
            let (x, upstream, of_x) = (&x[start..], &upstream[start..], &mut of_x[start..]);
            let Moments { mean, spread, inverse_root } = self.moments(simd, x);
            let of_inverse_root = self.sum(
                simd,
                #[inline(always)]
                |at| {
                    let (centred, arriving) =
                        (Vector::load(simd, &x[at..]) - mean, Vector::load(simd, &upstream[at..]));
                    let (of_scale, of_bias) = (&mut of_scale[at..][..lanes], &mut of_bias[at..][..lanes]);
                    arriving.mul_add(centred * inverse_root, Vector::load(simd, of_scale)).store(of_scale);
                    (arriving + Vector::load(simd, of_bias)).store(of_bias);
                    arriving * Vector::load(simd, &scale[at..]) * centred
                },
            );
            let of_square = of_inverse_root * (inverse_root * -0.5 / spread) / count;
            let of_mean = self.sum(
                simd,
                #[inline(always)]
                |at| {
                    let through_square = (Vector::load(simd, &x[at..]) - mean) * of_square;
                    let of_normalized = Vector::load(simd, &upstream[at..]) * Vector::load(simd, &scale[at..]);
                    let of_centred = of_normalized.mul_add(inverse_root, through_square + through_square);
                    of_centred.store(&mut of_x[at..][..lanes]);
                    of_centred
                },
            );
            if self.centres {
                let through_mean = of_mean / count;
                for grad in of_x[..self.len.next_multiple_of(lanes)].chunks_exact_mut(lanes) {
                    (Vector::load(simd, grad) - through_mean).store(grad);
                }
            }
        }
        [of_x, of_scale, of_bias]
    }
}
